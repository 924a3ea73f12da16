use crate::ring::{Invalid, Quoted};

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
    #[error("{}", .0.join(". Also, "))]
    Doubtful(Vec<String>),
    #[error("the ring has no node {}", Quoted(.0))]
    NodeNotFound(String),
    #[error("node {} exists already", Quoted(.0))]
    NodeExists(String),
    #[error("{0}")]
    OutOfScope(String),
}
