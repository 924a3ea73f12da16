use std::fmt;

use super::without_password;

/// A value that a ring cannot take. The message names the field, the value and the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

/// Shows a caller's text in a message: quoted, escaped, cut to a readable length, and with no password.
pub struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A password is known by what follows it, so more is searched than is shown.
        let text = without_password(&self.0[..self.0.floor_char_boundary(2048)]);
        let shown = &text[..text.floor_char_boundary(80)];
        let ellipsis = if shown.len() < text.len() || self.0.len() > 2048 { "…" } else { "" };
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
