//! What one request may take of the server's memory and workers.

use std::ops::Deref;
use std::sync::Arc;

use parking_lot::Mutex;

use super::App;
use super::auth::Token;
use super::budget::{Budget, Charge, Urgency};
use super::memo::Memo;
use super::problem::{Problem, Result};
use crate::catalog::Snapshot;
use crate::ring::Definition;
use crate::workers::Cost;

/// The charges that it keeps last until the request has ended, and any work that it left running.
#[derive(Clone)]
pub struct Account {
    app: Arc<App>,
    /// Its token's share of the server's budget.
    share: Arc<Budget>,
    urgency: Urgency,
    kept: Arc<Mutex<Vec<Arc<Charge>>>>,
}

impl Deref for Account {
    type Target = App;

    fn deref(&self) -> &App {
        &self.app
    }
}

impl Account {
    pub fn new(app: Arc<App>, token: &Token, urgency: Urgency) -> Account {
        let share = if app.tokens.load().are_several() { token.share_of(&app.budget) } else { &app.budget }.clone();
        Account { app, share, urgency, kept: Arc::default() }
    }

    pub fn urgent(self) -> Account {
        Account { urgency: Urgency::Urgent, ..self }
    }

    pub fn charge(&self, bytes: usize) -> Result<Charge> {
        self.share.charge(bytes, self.urgency)
    }

    /// For memory that many requests hold, which is no one token's.
    pub fn charge_shared(&self, bytes: usize) -> Result<Charge> {
        self.budget.charge(bytes, self.urgency)
    }

    pub fn keep(&self, charge: impl Into<Arc<Charge>>) {
        self.kept.lock().push(charge.into());
    }

    /// Charges for a version that is not the published one, and that the request keeps alive.
    pub fn hold(&self, snapshot: &Snapshot) -> Result<()> {
        // Any two fit, or a diff of large versions would stand in its own way for ever.
        let bytes = (snapshot.memory as usize).min(self.limits.bytes_in_flight / 3);
        Memo::of(snapshot)?.layout_charge.join_or(|| self.charge_shared(bytes)).map(|charge| self.keep(charge))
    }

    /// Charges for a ring that the request is about to build.
    pub fn reserve_for(&self, definition: &Definition) -> Result<()> {
        let (bytes, limit) = (definition.size().memory() as usize, self.limits.bytes_in_flight);
        if bytes > limit {
            let (needed, limit) = (bytes.div_ceil(1 << 20), limit >> 20);
            let detail = format!("the ring takes {needed} MiB to build, and the limit is {limit} MiB in flight");
            return Err(Problem::over_limit(detail).advise("raise --max-in-flight-mib"));
        }
        // The largest must fit beside its own body and answer. No second one then does.
        self.charge_shared(bytes.min(limit / 2)).map(|charge| self.keep(charge))
    }

    /// Runs `work` on a worker if it is long, and otherwise here.
    pub async fn compute<T: Send + 'static>(
        &self,
        cost: Cost,
        work: impl FnOnce(&Account) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if !cost.is_long() {
            return work(self);
        }
        let workers = if self.urgency == Urgency::Urgent { &self.urgent_workers } else { &self.workers };
        let account = self.clone();
        workers.run(move || work(&account)).await?
    }
}
