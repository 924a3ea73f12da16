use std::fmt;

/// A value that a ring cannot take. The message names the field, the value and the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

/// Shows a caller's text in a message: quoted, escaped and cut to a readable length.
pub struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = &self.0[..self.0.floor_char_boundary(80)];
        let ellipsis = if shown.len() < self.0.len() { "…" } else { "" };
        write!(f, "{shown:?}{ellipsis}")
    }
}

/// Returns [`Invalid`] with a formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::ring::Invalid(format!($($message)+)).into());
        }
    };
}
pub(crate) use require;
