use std::io::{self, IsTerminal, Read, Write};
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use clap::Args;
use clap::builder::PossibleValuesParser;

use super::calls::failure::BadUsage;
use super::calls::{percent, printable};
use crate::files::{ring_text, servers, text};
use crate::identify::{Finding, Rival, Samples, identify};
use crate::ring::{Algorithm, Definition, MAX_NODES, Quoted};
use crate::rules::check_ring_name;

const RIVALS_SHOWN: usize = 3;

#[derive(Args)]
pub struct IdentifyOptions {
    /// The list of servers, in the order configured
    #[arg(long, value_name = "FILE")]
    nodes: PathBuf,
    /// Try only this algorithm, for when several fit
    #[arg(long, ignore_case = true, value_parser = PossibleValuesParser::new(algorithms().map(|algorithm| algorithm.name)))]
    algorithm: Option<String>,
    /// What to call the ring
    #[arg(long, default_value = "cache")]
    name: String,
}

/// Those that other software has.
fn algorithms() -> impl Iterator<Item = &'static Algorithm> {
    Algorithm::ALL.iter().copied().filter(|algorithm| algorithm.name != "balanced")
}

pub fn run(IdentifyOptions { nodes, algorithm, name }: &IdentifyOptions) -> anyhow::Result<()> {
    check_ring_name(name)?;
    ensure!(
        !io::stdin().is_terminal(),
        BadUsage("give the samples on standard input: lines of a key, a tab and its server")
    );
    let servers = servers::read_file(nodes)?;
    let listed = servers.len();
    ensure!(
        (2..=MAX_NODES).contains(&listed),
        "{} must list from 2 to {MAX_NODES} servers, not {listed}",
        nodes.display()
    );
    let mut input = Vec::new();
    text::decoded(io::stdin()).read_to_end(&mut input)?;
    let samples = Samples::parse(&input, &servers).context("cannot use the samples")?;
    let tried = algorithm.as_deref().map(Algorithm::named).transpose()?;
    let tried = tried.map_or_else(|| algorithms().collect(), |only| vec![only]);
    let (found, count) = (identify(&tried, &servers, &samples)?, samples.keys.len());
    check_reproduces_all(&found, count, listed)?;
    check_one_algorithm_fits(&found, count)?;

    let mut warnings = Vec::from_iter(found.rivals.iter().take(RIVALS_SHOWN).map(|Rival { ring, differs }| {
        let (rival, differs) = (describe(ring), percent(*differs));
        format!("the sample is too small to tell this from {rival}, which places {differs} of keys elsewhere")
    }));
    warnings.extend(
        (found.may_be_chance && warnings.is_empty())
            .then(|| "the sample is so small that this may be chance".to_owned()),
    );
    let mut notes = vec![format!("This reproduces all {count} samples.")];
    notes.extend(warnings.iter().map(|warning| format!("Warning: {warning}.")));
    write!(io::stdout(), "{}", ring_text::document(name, &found.ring, &notes))?;
    warnings
        .iter()
        .try_for_each(|warning| Ok(writeln!(io::stderr(), "warning: {}; give more keys", printable(warning))?))
}

fn check_reproduces_all(
    Finding { ring, reproduced, .. }: &Finding,
    count: usize,
    servers: usize,
) -> anyhow::Result<()> {
    let share = *reproduced as f64 / count as f64;
    let advice = match share > 2.0 / servers as f64 || share > 0.75 {
        true => {
            "check the weights, the order and which servers are down, and that no sample is left from an earlier list"
        }
        false => {
            "that is no better than chance, so check that the servers are spelled as configured, and that the keys are what is hashed"
        }
    };
    ensure!(
        *reproduced == count,
        "no ring reproduces every sample. The nearest is {}, with {reproduced} of {count}; {advice}",
        describe(ring)
    );
    Ok(())
}

/// Only the user can say which software it is, and a wrong choice would not show until keys go astray.
fn check_one_algorithm_fits(found: &Finding, count: usize) -> anyhow::Result<()> {
    let likeliest = found.ring.placement.algorithm();
    let others = Vec::from_iter(found.rivals.iter().filter(|rival| rival.ring.placement.algorithm() != likeliest));
    if others.is_empty() {
        return Ok(());
    }
    writeln!(io::stderr(), "These all reproduce the {count} samples:")?;
    for Algorithm { name, about, .. } in
        [likeliest].into_iter().chain(others.iter().map(|rival| rival.ring.placement.algorithm()))
    {
        writeln!(io::stderr(), "  {name}: {about}")?;
    }
    match others.iter().any(|rival| rival.differs > 0.0) {
        true => bail!("the sample is too small to tell them apart; give more keys, or name yours with --algorithm"),
        false => bail!("they would disagree once the servers change; name your software's with --algorithm"),
    }
}

/// Such as `ketama (points 160, ids such as "a:11211")`.
fn describe(ring: &Definition) -> String {
    let placement = &ring.placement;
    let mut parts = Vec::from_iter(placement.settings().0.iter().map(|(name, value)| format!("{name} {value}")));
    parts.extend(placement.hash_tag.map(|tag| format!("hash_tag {tag}")));
    parts.extend(ring.weights().any(|weight| weight != 1.0).then(|| "weighted".to_owned()));
    parts.extend(ring.nodes.keys().next().map(|id| format!("ids such as {}", Quoted(id))));
    format!("{} ({})", placement.algorithm().name, parts.join(", "))
}
