//! Finding the version of a ring that a request asks for.

use std::sync::Arc;
use std::time::Duration;

use super::App;
use super::call::Call;
use super::problem::{Code, Problem, Result};
use crate::catalog::{self, Snapshot};
use crate::registry;

const CATCH_UP_TIMEOUT: Duration = Duration::from_secs(2);

impl App {
    /// A ring as the store has it now.
    pub(super) async fn fresh(&self, name: &str) -> Result<Arc<Snapshot>> {
        Ok(self.registry()?.writer.fresh(name).await?)
    }

    /// A ring at `version` or later, after a short wait if this replica is behind.
    pub(super) async fn at_least(&self, name: &str, version: u64) -> Result<Arc<Snapshot>> {
        let held = || self.catalog.head(name).map(|head| head.version);
        let caught_up = async {
            // Only the store can say that the ring does not exist.
            if held() < Some(version)
                && let Ok(registry) = self.registry()
                && let Err(missing @ registry::Error::Catalog(catalog::Error::RingNotFound(_))) =
                    registry.writer.fresh(name).await
            {
                return Err(missing.into());
            }
            Ok(self.catalog.reaching(name, version).await?)
        };
        tokio::time::timeout(CATCH_UP_TIMEOUT, caught_up).await.unwrap_or_else(|_| {
            let held = held().unwrap_or(0);
            let detail = format!("this replica is at version {held}, and did not reach min_version {version} in time");
            Err(Problem::new(Code::ReplicaBehind, detail))
        })
    }

    /// `current`, or the same ring as it was at `version`.
    pub(super) async fn as_of(&self, current: Arc<Snapshot>, version: Option<u64>) -> Result<Arc<Snapshot>> {
        match version.filter(|&version| version != current.head.version) {
            Some(version) => Ok(self.registry()?.past.version(current, version).await?),
            None => Ok(current),
        }
    }
}

impl<R, Q> Call<R, Q> {
    /// The ring as this process has it, or as it was at `version`.
    pub async fn snapshot(&self, version: Option<u64>) -> Result<Arc<Snapshot>> {
        self.charged_as_of(self.app.catalog.get(&self.ring)?, version).await
    }

    /// [`App::as_of`], with a past version charged to the request.
    pub async fn charged_as_of(&self, current: Arc<Snapshot>, version: Option<u64>) -> Result<Arc<Snapshot>> {
        let head = current.head;
        let snapshot = self.app.as_of(current, version).await?;
        if snapshot.head != head {
            self.account.hold(&snapshot)?;
        }
        Ok(snapshot)
    }
}
