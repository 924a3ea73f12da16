use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use serde_json::json;

use super::change::{Caution, Report};
use super::{Session, drift, settling};
use crate::client::{self, Change};
use crate::files::{rings, text};
use crate::wire;

#[derive(Args)]
pub struct ApplyOptions {
    /// Rings in YAML or JSON; - for standard input. Rings that it does not name are left alone
    file: PathBuf,
    /// Allow changes to placement settings, which move nearly every key
    #[arg(long)]
    remap: bool,
    /// Change nothing: print each difference, and exit with 7 if there is any
    #[arg(long, conflicts_with_all = ["dry_run", "max_moved"])]
    check: bool,
    /// Apply nothing if, in any ring, more than this share of the keys would change holders
    #[arg(long, value_name = "PERCENT", value_parser = share)]
    max_moved: Option<f64>,
    #[command(flatten)]
    caution: Caution,
}

pub async fn run(
    session: &Session,
    ApplyOptions { file, remap, check, max_moved, caution }: &ApplyOptions,
) -> anyhow::Result<()> {
    let definitions =
        rings::parse(&text::read_file(file)?).with_context(|| format!("cannot use {}", file.display()))?;
    if *check {
        return drift::check(session, definitions).await;
    }
    let notes = Vec::from_iter(definitions.iter().filter_map(|(name, ring)| rings::outdated_table(name, ring)));
    let (mut caution, has_several, mut rings) = (*caution, definitions.len() > 1, Vec::new());
    (caution.remap, caution.most_moved) = (*remap, *max_moved);
    // A mistake in the last ring must not leave the first ones changed.
    for (name, definition) in definitions {
        let ring = session.client.ring(&name);
        let checked = async {
            let change = Change::Ring(wire::parse_value(definition)?);
            if has_several && !caution.dry_run {
                caution.check(&ring, &change.clone().into()).await?;
            }
            Ok::<_, client::Error>(change)
        };
        let change = checked.await.with_context(|| format!("nothing was applied: ring {name:?}"))?;
        rings.push((ring, change));
    }

    let mut reports = Vec::new();
    let apply_all = async {
        for (ring, change) in &rings {
            let report = caution.make(ring, async || Ok(change.clone().into())).await;
            reports.push(report.with_context(|| format!("ring {:?}", ring.name()))?);
        }
        Ok(())
    };
    let outcome = apply_all.await;
    if !reports.is_empty() {
        session.print(&json!({"rings": reports}), || {
            reports.iter().map(Report::describe).collect::<Vec<_>>().join("\n")
        })?;
        notes.iter().try_for_each(|note| writeln!(io::stderr(), "{note}"))?;
    }
    for report in reports.iter().filter(|report| report.made_it_data()) {
        settling::await_mode(&session.client.ring(report.ring())).await?;
    }
    outcome
}

fn share(percent: &str) -> Result<f64, &'static str> {
    let percent = percent.trim_end_matches('%').trim().parse().ok().filter(|percent| (0.0..=100.0).contains(percent));
    percent.map(|percent: f64| percent / 100.0).ok_or("write a percentage from 0 to 100, such as 12.5")
}
