//! What a failure means to someone at a terminal.

use crate::client::Error;
use crate::wire::{Code, Problem};

/// A command line that cannot be carried out as it stands.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadUsage(pub &'static str);

#[derive(Debug, thiserror::Error)]
#[error("the server differs from the file")]
pub struct Drifted;

/// A refusal that a command makes itself, as the server would.
pub fn refusal(code: Code, cause: impl Into<String>) -> Error {
    Problem::new(code, cause).into()
}

/// The error and its causes, with advice for the command line in place of the server's for HTTP callers.
pub fn explain(failure: &anyhow::Error) -> String {
    let explain_one = |cause: &(dyn std::error::Error + 'static)| match cause.downcast_ref() {
        Some(Error::Unreachable { was_sent: false, .. }) => {
            format!("{cause}; start it with `ringway serve`, or set --url or RINGWAY_URL")
        }
        Some(Error::Unreachable { .. }) => format!("{cause}; a change may have been applied, and repeating it is safe"),
        Some(Error::Refused(problem)) if let Some(advice) = advice(problem.code) => {
            problem.clone().advise(advice).detail
        }
        _ => cause.to_string(),
    };
    failure.chain().map(explain_one).collect::<Vec<_>>().join(": ")
}

fn advice(code: Code) -> Option<&'static str> {
    Some(match code {
        Code::Unauthorized => "set RINGWAY_TOKEN to a token that the server accepts",
        Code::RingNotFound => "see `ringway ring list --deleted`, or create it with `ringway ring create`",
        Code::NodeNotFound => "see `ringway ring show`, or add it with `ringway node add`",
        Code::VersionGone | Code::VersionNotFound => "see `ringway ring history`",
        Code::RemapRequired => "pass --remap to allow it",
        Code::ConfirmationRequired => "or, if you do mean it, pass --force",
        Code::ModeRequired => "run `ringway ring set RING --mode cache`, or `--mode data`",
        Code::HandoffRequired => "make the change with `ringway handoff run`",
        Code::HolderOut => "to accept the risk, pass --force to `ringway handoff advance`, `abort` or `moves`",
        Code::RingUnconfirmed => "check that it places the keys where they are, and then run `ringway ring confirm`",
        Code::HandoffUnderWay => "see `ringway handoff status`",
        Code::NoHandoff => "`ringway handoff begin` starts one",
        Code::NotSettled => "`ringway handoff status --wait` waits for that",
        Code::Other => "check that --url or RINGWAY_URL is a ringway server",
        _ => return None,
    })
}

pub fn exit_code(failure: &anyhow::Error) -> u8 {
    match failure.downcast_ref::<Error>() {
        _ if failure.is::<BadUsage>() => 2,
        _ if failure.is::<Drifted>() => 7,
        // An answer that makes no sense has the status 500, and trying again will not mend it.
        Some(Error::Refused(problem)) if problem.code == Code::Other && problem.status == 500 => 1,
        Some(error) if error.is_temporary() => 6,
        Some(Error::Refused(problem)) => match problem.status {
            404 | 410 => 3,
            401 | 403 => 5,
            _ => 4,
        },
        _ => 1,
    }
}
