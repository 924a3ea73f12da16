//! What the requests for one version of a ring share.

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::OnceCell;

use super::App;
use super::budget::{SharedCharge, charged};
use super::problem::Result;
use crate::catalog::Snapshot;
use crate::workers::{Cost, Interrupted};

#[derive(Default)]
pub struct Memo {
    /// The version as a server-sent event, and as a line of the feed.
    pub event: Rendering,
    pub whole: Rendering,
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
        app: &Arc<App>,
        snapshot: &Arc<Snapshot>,
        when_busy: WhenBusy,
        render: fn(&Snapshot) -> Result<Vec<u8>>,
    ) -> Result<Bytes> {
        let make = || {
            let (snapshot, definition) = (snapshot.clone(), snapshot.definition());
            let cost = Cost::writing(definition.nodes.len()) + Cost::parsing(definition.table.owners.len());
            app.compute(cost, move |_| Ok(Bytes::from(render(&snapshot)?.into_boxed_slice())))
        };
        let text = self.text.get_or_try_init(make).await?;
        let charge = self.charge.join_or(|| match when_busy {
            WhenBusy::Refuse => app.budget.charge(text.len()),
            WhenBusy::Overdraw => Ok(app.budget.overdraw(text.len())),
        })?;
        Ok(charged(text.clone(), charge))
    }
}
