//! Waiting for every caller to take up a phase, and saying who is waited for.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::ensure;
use clap::Args;
use tokio::time::{Instant, sleep};

use super::failure::refusal;
use super::output::{printable, some_of};
use crate::client::{Error, RingClient};
use crate::wire::{Code, DEFAULT_SETTLE_SECONDS, Handoff};

pub const POLL_EVERY: Duration = Duration::from_millis(200);
/// A follower that is alive reports a change well within this.
const SUSPECT_AFTER: Duration = Duration::from_secs(3);
/// A mode holds whether or not anyone waits for it, so a dead follower need not hold up the command.
const MODE_TIMEOUT_SECONDS: u64 = 3 * DEFAULT_SETTLE_SECONDS as u64;

#[derive(Args, Clone, Copy)]
pub struct Patience {
    /// Give up waiting for a phase to settle after this long
    #[arg(long, value_name = "N")]
    timeout_seconds: Option<u64>,
}

/// What keeps a phase from settling.
struct Unsettled {
    phase: String,
    followers: Vec<String>,
    settle_seconds: u32,
}

impl Patience {
    /// Waits for the phase of the ring's handoff.
    pub async fn until_settled(self, ring: &RingClient) -> anyhow::Result<Handoff> {
        let look = async || {
            Ok(match ring.handoff().await? {
                settled @ Handoff { settled: true, .. } => Ok(settled),
                Handoff { phase, waiting_for: followers, settle_seconds, .. } => {
                    Err(Unsettled { phase: phase.to_string(), followers, settle_seconds })
                }
            })
        };
        self.wait(ring, look).await
    }

    /// Waits for a data ring with no handoff, and returns the version that began its last phase. A cache has none.
    pub async fn until_mode_settles(self, ring: &RingClient) -> anyhow::Result<Option<u64>> {
        let look = async || {
            Ok(match ring.followers().await?.phase {
                Some(phase) if !phase.settled => Err(Unsettled {
                    phase: "its mode".to_owned(),
                    followers: phase.waiting_for,
                    settle_seconds: DEFAULT_SETTLE_SECONDS,
                }),
                phase => Ok(phase.map(|phase| phase.since)),
            })
        };
        self.wait(ring, look).await
    }

    pub fn has_run_out(self, began: Instant) -> bool {
        self.timeout_seconds.is_some_and(|limit| began.elapsed().as_secs() >= limit)
    }

    /// Says whom it waits for whenever that changes, once the wait is long enough to wonder about.
    async fn wait<T>(
        self,
        ring: &RingClient,
        look: impl AsyncFn() -> Result<Result<T, Unsettled>, Error>,
    ) -> anyhow::Result<T> {
        let (began, mut told) = (Instant::now(), String::new());
        loop {
            let waiting = match look().await {
                Ok(Ok(settled)) => return Ok(settled),
                Ok(Err(Unsettled { phase, followers, settle_seconds })) => {
                    let advice =
                        forgetting(ring.name(), &followers, began.elapsed()).map(|advice| format!(". {advice}"));
                    format!(
                        "{phase} has not settled: {}{}",
                        waiting_for(&followers, settle_seconds),
                        advice.unwrap_or_default()
                    )
                }
                // A restart or a failover is no reason to give up.
                Err(error) if error.is_temporary() && began.elapsed() > POLL_EVERY => error.to_string(),
                Err(error) => return Err(error.into()),
            };
            ensure!(!self.has_run_out(began), refusal(Code::NotSettled, waiting));
            if waiting != told && began.elapsed() > 3 * POLL_EVERY {
                writeln!(io::stderr(), "{}: {}", ring.name(), printable(&waiting))?;
                told = waiting;
            }
            sleep(POLL_EVERY).await;
        }
    }
}

/// Waits a while for a ring that has just become a data ring, and says whether its promise has started.
pub async fn await_mode(ring: &RingClient) -> io::Result<()> {
    let name = ring.name();
    match (Patience { timeout_seconds: Some(MODE_TIMEOUT_SECONDS) }).until_mode_settles(ring).await {
        Ok(_) => writeln!(io::stderr(), "{name}: every caller now treats it as data"),
        Err(_) => writeln!(
            io::stderr(),
            "{name}: the mode is set, but has not settled; `ringway followers {name}` says when it has"
        ),
    }
}

pub fn waiting_for(followers: &[String], settle_seconds: u32) -> String {
    match followers {
        [] => format!("waiting {settle_seconds} s for operations under way"),
        _ => format!("waiting for {}", some_of(followers)),
    }
}

/// How to stop waiting for followers, once they have had time to report.
pub fn forgetting(ring: &str, followers: &[String], waited: Duration) -> Option<String> {
    let id = followers.first().filter(|_| waited > SUSPECT_AFTER)?;
    // The line is there to be pasted into a shell, and a follower chooses its own id.
    let id = if id.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) { id } else { "ID" };
    Some(format!("If a follower is dead, `ringway followers {ring} --forget {id}` saves waiting for its lease"))
}
