use crate::ring::{Invalid, Phase, Quoted};

/// Why a change was refused. Where the fix depends on how the caller got here, the edge adds it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("{0}")]
    OverLimit(String),
    #[error("the ring would need {needed} bytes, and {left} are left of the memory budget of {} MiB for all rings", .budget >> 20)]
    OverMemory { needed: u64, left: u64, budget: u64 },
    /// Holds the names of the settings.
    #[error("changing {} moves nearly every key", .0.join(" and "))]
    RemapRequired(Vec<&'static str>),
    #[error("its table moves more keys than its nodes call for; to keep the ring's own table, export the ring again")]
    OtherTable,
    #[error("{}", in_one_line(.0))]
    Doubtful(Vec<String>),
    #[error("the ring has no node {}", Quoted(.0))]
    NodeNotFound(String),
    #[error("node {} exists already", Quoted(.0))]
    NodeExists(String),
    #[error("{0}")]
    OutOfScope(String),
    #[error("a handoff is under way, and until it ends the ring's nodes, weights, zones and settings cannot change")]
    HandoffUnderWay,
    #[error("the ring has no handoff under way")]
    NoHandoff,
    #[error("{0}")]
    WrongPhase(String),
    #[error("the phase {0} has not settled")]
    NotSettled(Phase),
    #[error("the side that would be read has no node that is up")]
    NoNodesToRead,
}

/// Doubts that have the same fix are told once.
fn in_one_line(doubts: &[String]) -> String {
    let mut by_fix = indexmap::IndexMap::<_, Vec<&str>>::new();
    doubts.iter().for_each(|doubt| by_fix.entry(doubt.rsplit("; ").next()).or_default().push(doubt));
    let tell = |alike: Vec<&str>| match alike.len() - 1 {
        0 => alike[0].to_owned(),
        more => format!("{} (and {more} more like it)", alike[0]),
    };
    by_fix.into_values().map(tell).collect::<Vec<_>>().join(". Also, ")
}
