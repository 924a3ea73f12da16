use crate::wire::{Code, Problem};

/// Why a call failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The client cannot be set up as asked.
    #[error("{0}")]
    Setup(String),
    /// No answer came.
    #[error("no answer from {server} ({cause})")]
    Unreachable {
        /// The last that was tried.
        server: String,
        /// What went wrong with it.
        cause: String,
        /// The request may have reached the server. Repeating it is safe either way.
        was_sent: bool,
    },
    /// The server said no. An answer that is not ringway's has the code [`Code::Other`].
    #[error(transparent)]
    Refused(Box<Problem>),
}

impl Error {
    /// The server's code for a refusal.
    pub fn code(&self) -> Option<Code> {
        if let Error::Refused(problem) = self { Some(problem.code) } else { None }
    }

    /// Whether the same call may work later.
    pub fn is_temporary(&self) -> bool {
        match self {
            Error::Setup(_) => false,
            Error::Unreachable { .. } => true,
            Error::Refused(problem) => matches!(problem.status, 408 | 429 | 500..),
        }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Error {
        Error::Refused(Box::new(problem))
    }
}
