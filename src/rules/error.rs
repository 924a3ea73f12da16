use crate::ring::{Invalid, Mode, Phase, Quoted};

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
    #[error("{}", Mode::CHOICE)]
    ModeRequired,
    #[error(
        "this ({change}) could move keys away from their data, and a data ring's keys move only by a handoff{}",
        if *.changes_mode { ". The mode must change in a write of its own" } else { "" }
    )]
    HandoffRequired { change: String, changes_mode: bool },
    #[error("{0}")]
    HolderOut(String),
    #[error(
        "some keys would have no holder that is not down. Bring one back, or remove the dead ones by a handoff, which \
         gives up the keys that only they hold"
    )]
    KeyWithoutHolder,
    #[error("a handoff is under way, and until it ends the ring's mode and the holders of its keys cannot change")]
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
