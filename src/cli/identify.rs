use std::io::{self, IsTerminal, Read, Write};
use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::Args;

use super::calls::failure::BadUsage;
use super::calls::{percent, printable};
use crate::files::{ring_text, text};
use crate::identify::{identify, servers};
use crate::ring::Definition;
use crate::rules::check_ring_name;

const RIVALS_SHOWN: usize = 3;

#[derive(Args)]
pub struct IdentifyOptions {
    /// The servers, one to a line in the order configured: an address, and perhaps a weight and a name
    #[arg(long, value_name = "FILE")]
    nodes: PathBuf,
    /// What to call the ring
    #[arg(long, default_value = "cache")]
    name: String,
}

pub fn run(IdentifyOptions { nodes, name }: &IdentifyOptions) -> anyhow::Result<()> {
    check_ring_name(name)?;
    ensure!(
        !io::stdin().is_terminal(),
        BadUsage("give the samples on standard input: lines of a key, a tab and its server")
    );
    let servers =
        servers::servers(&text::read_file(nodes)?).with_context(|| format!("cannot use {}", nodes.display()))?;
    let mut input = Vec::new();
    text::decoded(io::stdin()).read_to_end(&mut input)?;
    let samples = servers::samples(&input, &servers).context("cannot use the samples")?;
    let (found, count) = (identify(&servers, &samples)?, samples.keys.len());

    let share = found.reproduced as f64 / count as f64;
    let advice = match share > 2.0 / servers.len() as f64 || share > 0.75 {
        true => {
            "check the weights, the order and which servers are down, and that no sample is left from an earlier list"
        }
        false => {
            "that is no better than chance, so check that the servers are spelled as configured, and that the keys are what is hashed"
        }
    };
    ensure!(
        found.reproduced == count,
        "no ring reproduces every sample. The nearest is {}, with {} of {count}; {advice}",
        describe(&found.ring),
        found.reproduced
    );

    let mut warnings = Vec::from_iter(found.rivals.iter().take(RIVALS_SHOWN).map(|(rival, differs)| {
        format!(
            "the sample is too small to tell this from {}, which places {} of keys elsewhere",
            describe(rival),
            percent(*differs)
        )
    }));
    warnings.extend(
        (found.may_be_chance && warnings.is_empty())
            .then(|| "the sample is so small that this may be chance".to_owned()),
    );
    let mut notes = vec![format!("This reproduces all {count} samples.")];
    notes.extend(warnings.iter().map(|warning| format!("Warning: {warning}.")));
    if !found.twins.is_empty() {
        notes.push(format!("On these servers so would {}. They may differ after a change,", found.twins.join(", ")));
        notes.push("so check which is your software's in docs/algorithms.md.".to_owned());
    }
    write!(io::stdout(), "{}", ring_text::document(name, &found.ring, &notes))?;
    warnings
        .iter()
        .try_for_each(|warning| Ok(writeln!(io::stderr(), "warning: {}; give more keys", printable(warning))?))
}

/// Such as `ketama (points 160, ids such as "a:11211")`.
fn describe(ring: &Definition) -> String {
    let placement = &ring.placement;
    let mut parts = Vec::from_iter(placement.settings().0.iter().map(|(name, value)| format!("{name} {value}")));
    parts.extend(placement.hash_tag.map(|tag| format!("hash_tag {tag}")));
    parts.extend(ring.weights().any(|weight| weight != 1.0).then(|| "weighted".to_owned()));
    parts.extend(ring.nodes.keys().next().map(|id| format!("ids such as {id:?}")));
    format!("{} ({})", placement.algorithm().name, parts.join(", "))
}
