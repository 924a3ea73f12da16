//! What the requests for one version of a ring share.

use bytes::Bytes;
use tokio::sync::OnceCell;

use super::budget::SharedCharge;
use super::problem::Result;
use crate::catalog::Snapshot;
use crate::workers::Interrupted;

#[derive(Default)]
pub struct Memo {
    /// The version as a whole server-sent event, and where in it the JSON starts.
    pub event: OnceCell<(Bytes, usize)>,
    /// A reader that stalls keeps that text alive after the version is replaced.
    pub event_charge: SharedCharge,
    /// A request that waits for a worker keeps a past version's layout alive outside the cache.
    pub layout_charge: SharedCharge,
}

impl Memo {
    pub fn of(snapshot: &Snapshot) -> Result<&Memo> {
        Ok(snapshot.memo().ok_or(Interrupted)?)
    }
}
