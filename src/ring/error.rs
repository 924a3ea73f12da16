use std::fmt;

/// Why a change was refused. Each message names the field, the value and the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    OverLimit(String),
    #[error("changing {0} moves nearly every key; preview it, then repeat the request with ?remap=true")]
    RemapRequired(String),
    #[error("the ring has no node {}; check the id, or register the node", Quoted(.0))]
    NodeNotFound(String),
    #[error("node {} exists already; leave out If-None-Match to replace it", Quoted(.0))]
    NodeExists(String),
    #[error("{0}")]
    OutOfScope(String),
}

/// Shows a caller's text in a message: quoted, escaped and cut to a readable length.
pub struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = &self.0[..self.0.floor_char_boundary(80)];
        let ellipsis = if shown.len() < self.0.len() { "…" } else { "" };
        write!(f, "{shown:?}{ellipsis}")
    }
}

/// Returns [`Error::Invalid`] with a formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::ring::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(super) use require;
