//! What the requests for one version of a ring share.

use std::sync::{Arc, Weak};

use bytes::Bytes;
use tokio::sync::{Mutex, OnceCell};

use super::account::Account;
use super::budget::{Charge, SharedCharge, charged};
use super::problem::Result;
use crate::catalog::Snapshot;
use crate::workers::{Cost, Interrupted};

#[derive(Default)]
pub struct Memo {
    /// The version as a server-sent event, and as a line of the feed.
    pub event: Rendering,
    pub whole: Rendering,
    pub points: BriefRendering,
    /// A request that waits for a worker keeps a past version's layout alive outside the cache.
    pub layout_charge: SharedCharge,
}

/// Text that is made once, however many read it.
#[derive(Default)]
pub struct Rendering {
    text: OnceCell<Bytes>,
    /// A reader that stalls keeps the text alive after the version is replaced.
    charge: SharedCharge,
}

/// Text too large to keep, which those who read it at the same time share.
#[derive(Default)]
pub struct BriefRendering(Mutex<Weak<(Bytes, Charge)>>);

#[derive(Clone, Copy, PartialEq)]
pub enum WhenBusy {
    Refuse,
    /// For the answer to a write that is done.
    Overdraw,
}

impl Memo {
    pub fn of(snapshot: &Snapshot) -> Result<&Memo> {
        Ok(snapshot.memo().ok_or(Interrupted)?)
    }
}

impl Rendering {
    pub async fn get(
        &self,
        account: &Account,
        snapshot: &Arc<Snapshot>,
        when_busy: WhenBusy,
        render: fn(&Snapshot) -> Result<Vec<u8>>,
    ) -> Result<Bytes> {
        let make = || {
            let (snapshot, definition) = (snapshot.clone(), snapshot.definition());
            let cost = Cost::writing(definition.nodes.len()) + Cost::parsing(definition.table.owners.len());
            account.compute(cost, move |_| Ok(Bytes::from(render(&snapshot)?.into_boxed_slice())))
        };
        let text = self.text.get_or_try_init(make).await?;
        let charge = self.charge.join_or(|| match when_busy {
            WhenBusy::Refuse => account.charge_shared(text.len()),
            WhenBusy::Overdraw => Ok(account.budget.overdraw(text.len())),
        })?;
        Ok(charged(text.clone(), charge))
    }
}

impl BriefRendering {
    pub async fn get(
        &self,
        account: &Account,
        snapshot: &Arc<Snapshot>,
        render: fn(&Snapshot) -> Result<Vec<u8>>,
    ) -> Result<Bytes> {
        // Held while it is made, so that a crowd takes one place in the workers' queue.
        let mut shared = self.0.lock().await;
        let text = match shared.upgrade() {
            Some(text) => text,
            None => {
                let (cost, snapshot) = (Cost::surveying(&snapshot.ring), snapshot.clone());
                // It takes at least this, and a refusal should cost no work.
                drop(account.charge_shared(snapshot.memory as usize / 2)?);
                let text = account.compute(cost, move |_| render(&snapshot)).await?;
                let charge = account.charge_shared(text.capacity())?;
                Arc::new((text.into(), charge))
            }
        };
        *shared = Arc::downgrade(&text);
        Ok(charged(text.0.clone(), text))
    }
}
