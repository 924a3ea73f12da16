//! What one request holds of the budget.

use std::sync::Arc;

use parking_lot::Mutex;

use super::App;
use super::budget::Charge;
use super::memo::Memo;
use super::problem::Result;
use crate::catalog::Snapshot;

/// Its charges last until the request has ended, and any work that it left running.
#[derive(Clone)]
pub struct Account {
    app: Arc<App>,
    charges: Arc<Mutex<Vec<Arc<Charge>>>>,
}

impl Account {
    pub fn new(app: Arc<App>) -> Account {
        Account { app, charges: Arc::default() }
    }

    pub fn keep(&self, charge: Arc<Charge>) {
        self.charges.lock().push(charge);
    }

    pub fn charge(&self, bytes: usize) -> Result<()> {
        self.app.budget.charge(bytes).map(|charge| self.keep(Arc::new(charge)))
    }

    /// Charges for a version that is not the published one, and that the request keeps alive.
    pub fn hold(&self, snapshot: &Snapshot) -> Result<()> {
        // Any two fit, or a diff of large versions would stand in its own way for ever.
        let bytes = (snapshot.memory as usize).min(self.app.limits.bytes_in_flight / 3);
        Memo::of(snapshot)?.layout_charge.join_or(|| self.app.budget.charge(bytes)).map(|charge| self.keep(charge))
    }
}
