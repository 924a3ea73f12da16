use std::path::PathBuf;

use anyhow::{Context, bail};
use clap::Args;
use reqwest::Method;
use serde_json::{Value, json};

use super::change::{DryRun, describe};
use super::output::{percent, plain};
use super::{Client, Refusal, ring_file};
use crate::cli::text;

#[derive(Args)]
pub struct ApplyOptions {
    /// Rings in YAML or JSON; - for standard input. Rings that it does not name are left alone
    file: PathBuf,
    /// Allow changes to placement settings, which move nearly every key
    #[arg(long)]
    remap: bool,
    #[command(flatten)]
    when: DryRun,
}

pub fn run(client: &Client, ApplyOptions { file, remap, when }: &ApplyOptions) -> anyhow::Result<()> {
    let rings = ring_file::parse(&text::read_file(file)?).with_context(|| format!("cannot use {}", file.display()))?;
    let plan = |name: &str, ring: &Value| {
        let preview = client.preview(name, &json!({"ring": ring}))?;
        if preview.diff["remap"] == true && !remap && !when.dry_run {
            let (summary, moved) = (plain(&preview.diff["summary"]), percent(&preview.diff["moved"]));
            let detail = format!(
                "this changes a placement setting ({summary}) and moves {moved} of the keys; pass --remap to allow it"
            );
            bail!(Refusal { status: 409, code: "remap_required".into(), detail });
        }
        Ok((preview, client.request(Method::PUT, &[name])?.query(&[("remap", remap)]).json(ring)))
    };
    // A mistake in the last ring must not leave the first ones changed.
    if rings.len() > 1 && !when.dry_run {
        for (name, ring) in &rings {
            plan(name, ring).map(drop).with_context(|| format!("nothing was applied: ring {name:?}"))?;
        }
    }
    let mut reports = Vec::new();
    let outcome = rings.iter().try_for_each(|(name, ring)| {
        reports.push(client.change(*when, || plan(name, ring)).with_context(|| format!("ring {name:?}"))?);
        Ok(())
    });
    if !reports.is_empty() {
        client.print(&json!({"rings": reports}), || reports.iter().map(describe).collect::<Vec<_>>().join("\n"))?;
    }
    outcome
}
