use std::panic::{AssertUnwindSafe, catch_unwind};

use ringway::catalog;
use ringway::client::{self, LookupError};
use ringway::wire::Code;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The message gives only the cause. Each library adds advice in its own language's terms.
#[derive(Debug)]
pub struct Error {
    pub kind: Kind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    InvalidArgument,
    UnknownRing,
    TokenRefused,
    NoNodes,
    /// No server answered, and there is no copy to answer from.
    Unavailable,
    /// A handoff may have gone on without this process.
    LeaseLapsed,
    /// The ring gives no holders until it has a mode.
    ModeRequired,
    /// A restored or undeleted data ring gives none until it is confirmed.
    Unconfirmed,
    /// A registration would move a data ring's keys.
    HandoffRequired,
    /// Any other refusal by the server.
    Refused,
    Closed,
    Internal,
}

impl Kind {
    /// By which a library chooses its exception.
    pub fn name(self) -> &'static str {
        match self {
            Kind::InvalidArgument => "invalid_argument",
            Kind::UnknownRing => "unknown_ring",
            Kind::TokenRefused => "token_refused",
            Kind::NoNodes => "no_nodes",
            Kind::Unavailable => "unavailable",
            Kind::LeaseLapsed => "lease_lapsed",
            Kind::ModeRequired => "mode_required",
            Kind::Unconfirmed => "ring_unconfirmed",
            Kind::HandoffRequired => "handoff_required",
            Kind::Refused => "refused",
            Kind::Closed => "closed",
            Kind::Internal => "internal",
        }
    }

    #[cold]
    pub fn because(self, message: impl ToString) -> Error {
        Error { kind: self, message: message.to_string() }
    }
}

impl Error {
    pub(crate) fn closed() -> Error {
        Kind::Closed.because("the client is closed")
    }

    pub(crate) fn bug(text: &str) -> Error {
        Kind::Internal.because(format_args!("a bug in ringway: {text}"))
    }
}

impl From<client::Error> for Error {
    fn from(error: client::Error) -> Error {
        let kind = match error.code() {
            Some(Code::RingNotFound) => Kind::UnknownRing,
            Some(Code::Unauthorized | Code::Forbidden) => Kind::TokenRefused,
            Some(Code::InvalidInput) => Kind::InvalidArgument,
            Some(Code::HandoffRequired) => Kind::HandoffRequired,
            _ if error.is_temporary() => Kind::Unavailable,
            Some(_) => Kind::Refused,
            None => Kind::InvalidArgument,
        };
        match error {
            // The rest of the detail is advice for callers of the REST API.
            client::Error::Refused(problem) => kind.because(problem.cause.unwrap_or(problem.detail)),
            other => kind.because(other),
        }
    }
}

impl From<LookupError> for Error {
    #[cold]
    fn from(error: LookupError) -> Error {
        let kind = match error {
            LookupError::Gone(catalog::Error::RingNotFound(_)) => Kind::UnknownRing,
            LookupError::NoNodes(_) => Kind::NoNodes,
            LookupError::LeaseLapsed(_) => Kind::LeaseLapsed,
            LookupError::ModeRequired(_) => Kind::ModeRequired,
            LookupError::Unconfirmed(_) => Kind::Unconfirmed,
            LookupError::KeyTooLong(_) => Kind::InvalidArgument,
            _ => Kind::Unavailable,
        };
        kind.because(error)
    }
}

/// Turns a panic into an error, so that it reaches the caller as an ordinary exception.
#[inline]
pub fn guarded<T, E: From<Error>>(work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Error::bug(text.unwrap_or("it panicked")).into())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_error_with_its_text() {
        let error = guarded::<(), Error>(|| panic!("node {}", 7)).unwrap_err();
        assert_eq!((error.kind, &*error.message), (Kind::Internal, "a bug in ringway: node 7"));
    }
}
