//! Every change from the command line is previewed, and then made only if the preview still holds.

use std::time::Duration;

use clap::Args;
use serde::Serialize;

use super::failure::refusal;
use super::output::{percent, printable, table};
use crate::client::{Change, Condition, Error, Etag, RingClient, Tagged, WriteOptions};
use crate::wire::{Code, Diff, FieldChange};

const ATTEMPTS: u64 = 25;
const TRANSFERS_SHOWN: usize = 10;

#[derive(Args, Clone, Copy)]
pub struct Caution {
    /// Show what would move, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Go ahead with a change that looks like a mistake
    #[arg(long)]
    force: bool,
    #[arg(skip)]
    pub remap: bool,
    /// The largest share of the keys whose holders may change.
    #[arg(skip)]
    pub most_moved: Option<f64>,
    /// Begin a handoff with this many seconds to settle, in place of making the change at once.
    #[arg(skip)]
    pub handoff: Option<u32>,
}

/// A change, with what it takes for granted about the ring.
pub struct Plan {
    pub change: Change,
    pub based_on: Condition,
}

#[derive(Serialize)]
pub struct Report {
    ring: String,
    dry_run: bool,
    created: bool,
    /// The ring's after the write, if there was one.
    version: Option<u64>,
    #[serde(skip)]
    is_handoff: bool,
    #[serde(flatten)]
    diff: Diff,
}

impl Plan {
    /// One that holds only for the version that was read.
    pub fn after_reading(etag: Option<Etag>, change: Change) -> Plan {
        Plan { change, based_on: etag.map_or(Condition::None, Condition::At) }
    }
}

impl From<Change> for Plan {
    fn from(change: Change) -> Plan {
        Plan { change, based_on: Condition::None }
    }
}

impl Caution {
    /// Makes a change. `plan` is asked again whenever someone else changes the ring first.
    pub async fn make(self, ring: &RingClient, plan: impl AsyncFn() -> Result<Plan, Error>) -> Result<Report, Error> {
        until_undisturbed(plan, async |plan| self.attempt(ring, plan).await).await
    }

    /// The same as far as the preview.
    pub async fn preview(self, ring: &RingClient, plan: impl AsyncFn() -> Result<Plan, Error>) -> Result<Diff, Error> {
        until_undisturbed(plan, async |plan| Ok(self.check(ring, &plan).await?.value)).await
    }

    /// Previews a change, and refuses it as the server would refuse the write.
    pub async fn check(self, ring: &RingClient, plan: &Plan) -> Result<Tagged<Diff>, Error> {
        let read_at = if let Condition::At(etag) = &plan.based_on { Some(etag) } else { None };
        let preview = match self.handoff {
            Some(_) => ring.preview_handoff(&plan.change, read_at).await?,
            None => ring.preview(&plan.change, read_at).await?,
        };
        let Diff { remap, summary, moved, holders_moved, doubts, changes, handoff_required, .. } = &preview.value;
        let too_many = self.most_moved.filter(|&most| preview.etag.is_some() && moved.max(*holders_moved) > most);
        match plan.change {
            _ if matches!(plan.based_on, Condition::Absent) && preview.etag.is_some() => {
                Err(refusal(Code::PreconditionFailed, "the ring was created meanwhile"))
            }
            _ if let Some(most) = too_many => {
                let (moved, most) = (percent(moved.max(*holders_moved)), percent(most));
                Err(refusal(
                    Code::InvalidInput,
                    format!("this ({summary}) moves {moved} of the keys, and --max-moved allows {most}"),
                ))
            }
            _ if self.dry_run => Ok(preview),
            _ if *handoff_required && self.handoff.is_none() => {
                let cause = crate::rules::Error::HandoffRequired { change: summary.clone(), changes_mode: false };
                Err(refusal(Code::HandoffRequired, cause.to_string()))
            }
            Change::Ring(_) if !self.remap && changes.contains(&FieldChange::of_table()) => {
                Err(refusal(Code::RemapRequired, crate::rules::Error::OtherTable.to_string()))
            }
            Change::Ring(_) if *remap && !self.remap => {
                let cause =
                    format!("this changes a placement setting ({summary}) and moves {} of the keys", percent(*moved));
                Err(refusal(Code::RemapRequired, cause))
            }
            _ if !doubts.is_empty() && !self.force => {
                Err(refusal(Code::ConfirmationRequired, crate::rules::Error::Doubtful(doubts.clone()).to_string()))
            }
            _ => Ok(preview),
        }
    }

    async fn attempt(self, ring: &RingClient, plan: Plan) -> Result<Report, Error> {
        let preview = self.check(ring, &plan).await?;
        let options = WriteOptions { remap: self.remap, force: self.force, ..WriteOptions::as_previewed(&preview) };
        let version = match self.handoff {
            _ if self.dry_run => None,
            Some(settle_seconds) => Some(ring.begin_handoff(&plan.change, settle_seconds, &options).await?.version),
            None => Some(ring.apply(&plan.change, &options).await?),
        };
        let (dry_run, created) = (self.dry_run, preview.etag.is_none());
        Ok(Report {
            ring: ring.name().to_owned(),
            dry_run,
            created,
            version,
            is_handoff: self.handoff.is_some(),
            diff: preview.value,
        })
    }
}

async fn until_undisturbed<T>(
    plan: impl AsyncFn() -> Result<Plan, Error>,
    attempt: impl AsyncFn(Plan) -> Result<T, Error>,
) -> Result<T, Error> {
    for number in 1..=ATTEMPTS {
        match attempt(plan().await?).await {
            Err(error) if error.code() == Some(Code::PreconditionFailed) => {
                tokio::time::sleep(Duration::from_millis(fastrand::u64(..20 * number))).await
            }
            outcome => return outcome,
        }
    }
    let cause = "the ring kept changing between the preview and the write; nothing was changed, so try again";
    Err(refusal(Code::PreconditionFailed, cause))
}

impl Report {
    /// Whether the ring has just become a data ring.
    pub fn made_it_data(&self) -> bool {
        let is_it = |change: &FieldChange| {
            change.node.is_none() && change.field == "mode" && change.to.as_deref() == Some("data")
        };
        !self.dry_run && self.diff.changes.iter().any(is_it)
    }

    pub fn ring(&self) -> &str {
        &self.ring
    }

    pub fn describe(&self) -> String {
        let Report { ring, diff, .. } = self;
        let state = self.version.map_or_else(|| "dry run".to_owned(), |version| format!("version {version}"));
        let summary = if self.is_handoff && !self.dry_run { "began a handoff" } else { &diff.summary };
        let mut lines = vec![printable(&format!("{ring}: {summary} ({state})")).into_owned()];
        if diff.changed && !self.created {
            lines.extend(self.movement());
        }
        let note = |kind: &str, text: &String| format!("{kind}: {}", printable(text));
        lines.extend(diff.zone_skew.iter().filter(|_| diff.changed).map(|skew| note("Note", skew)));
        if self.dry_run {
            lines.extend(diff.doubts.iter().map(|doubt| note("Needs --force", doubt)));
            lines.extend(diff.remap.then(|| "This changes the placement itself, which needs --remap.".to_owned()));
            let needs_handoff = diff.handoff_required && !self.is_handoff;
            lines.extend(needs_handoff.then(|| "The ring holds data, so this needs `ringway handoff run`.".to_owned()));
        }
        lines.join("\n")
    }

    fn movement(&self) -> Vec<String> {
        let Diff { moved, holders_moved, copies, transfers, sampled, .. } = &self.diff;
        let about = if *sampled { "About " } else { "" };
        let verb = match (self.dry_run, self.is_handoff) {
            (true, _) => "would change",
            (false, true) => "will change",
            (false, false) => "changed",
        };
        let mut lines = vec![match copies {
            1 => format!("{about}{} of the keys {verb} owner.", percent(*moved)),
            _ => format!(
                "{about}{} of the keys {verb} holders, and {} their owner.",
                percent(*holders_moved),
                percent(*moved)
            ),
        }];
        if !transfers.is_empty() {
            let node = |id: &Option<String>| id.clone().unwrap_or_else(|| "(none)".to_owned());
            let largest = transfers.iter().take(TRANSFERS_SHOWN);
            let rows = largest.map(|transfer| [node(&transfer.from), node(&transfer.to), percent(transfer.share)]);
            lines.push(table(["FROM", "TO", "SHARE"], rows));
        }
        if let Some(more @ 1..) = transfers.len().checked_sub(TRANSFERS_SHOWN) {
            lines.push(format!("and {more} smaller transfers, which --json lists"));
        }
        lines
    }
}
