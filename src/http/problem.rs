//! The inner layers' errors, worded for HTTP callers.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};

pub use crate::wire::{Code, Problem};
use crate::workers::Interrupted;
use crate::{catalog, registry, ring, rules, store};

pub const CONTENT_TYPE: &str = "application/problem+json";

pub type Result<T, E = Problem> = std::result::Result<T, E>;

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let (status, is_read_only) = (self.code.status(), self.code == Code::ReadOnly);
        // Behind a balancer of connections, the caller may then reach a replica that has the store.
        let closing = (self.code == Code::StoreUnavailable).then_some([(header::CONNECTION, "close")]);
        let mut response = (status, [(header::CONTENT_TYPE, CONTENT_TYPE)], closing, axum::Json(self)).into_response();
        let extra = match status {
            StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, "Bearer"),
            StatusCode::METHOD_NOT_ALLOWED if is_read_only => (header::ALLOW, ""),
            StatusCode::UNSUPPORTED_MEDIA_TYPE => (header::ACCEPT_ENCODING, "identity"),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => (header::RETRY_AFTER, "1"),
            _ => return response,
        };
        response.headers_mut().insert(extra.0, HeaderValue::from_static(extra.1));
        response
    }
}

impl From<ring::Invalid> for Problem {
    fn from(invalid: ring::Invalid) -> Problem {
        Problem::invalid(invalid.0)
    }
}

impl From<Interrupted> for Problem {
    fn from(interrupted: Interrupted) -> Problem {
        Problem::new(Code::Internal, interrupted.to_string())
    }
}

impl From<rules::Error> for Problem {
    fn from(error: rules::Error) -> Problem {
        use rules::Error::*;
        let problem = |code| Problem::new(code, error.to_string());
        match error {
            Invalid(_) => problem(Code::InvalidInput),
            OverLimit(_) => problem(Code::LimitExceeded),
            OverMemory { .. } => {
                problem(Code::LimitExceeded).advise("delete or shrink a ring, or raise --memory-budget-mib")
            }
            RemapRequired(_) | OtherTable => {
                problem(Code::RemapRequired).advise("preview it, then repeat the request with ?remap=true")
            }
            Doubtful(ref doubts) => Problem { doubts: doubts.clone(), ..problem(Code::ConfirmationRequired) }
                .advise("or, if you do mean it, repeat the request with ?force=true"),
            NodeNotFound(_) => problem(Code::NodeNotFound).advise("check the id, or register the node"),
            NodeExists(_) => problem(Code::PreconditionFailed).advise("leave out If-None-Match to replace it"),
            OutOfScope(_) => problem(Code::Forbidden),
            ModeRequired => catalog::HoldersRefused::ModeRequired.into(),
            HandoffRequired { .. } => problem(Code::HandoffRequired).advise("POST the change to the ring's /handoff"),
            HolderOut(_) => problem(Code::HolderOut).advise("to accept the risk, repeat the request with ?force=true"),
            HandoffUnderWay => {
                problem(Code::HandoffUnderWay).advise("try again once it has; GET its /handoff to see how far it is")
            }
            NoHandoff => problem(Code::NoHandoff),
            WrongPhase(_) => problem(Code::WrongPhase),
            NotSettled(_) => problem(Code::NotSettled).advise("GET the ring's /handoff to see whom it waits for"),
            NoNodesToRead | KeyWithoutHolder => problem(Code::NoNodes),
        }
    }
}

impl From<catalog::HoldersRefused> for Problem {
    fn from(refusal: catalog::HoldersRefused) -> Problem {
        use catalog::HoldersRefused::*;
        let (code, advice) = match refusal {
            ModeRequired => (Code::ModeRequired, r#"PUT the ring with {"mode": "cache"} or {"mode": "data"}"#),
            Unconfirmed => {
                (Code::RingUnconfirmed, "check that it places the keys where they are, and then POST its /confirm")
            }
            LeaseLapsed => (Code::LeaseLapsed, "ask another, or try again; lookups still answer"),
        };
        Problem::new(code, refusal.to_string()).advise(advice)
    }
}

impl From<catalog::Error> for Problem {
    fn from(error: catalog::Error) -> Problem {
        let problem = |code| Problem::new(code, error.to_string());
        match error {
            catalog::Error::NotLoaded => problem(Code::NotReady),
            catalog::Error::RingNotFound(_) => problem(Code::RingNotFound).advise("create it with PUT"),
            catalog::Error::Unreadable(..) => problem(Code::RingUnreadable),
        }
    }
}

impl From<registry::Error> for Problem {
    fn from(error: registry::Error) -> Problem {
        use registry::Error::*;
        let text = error.to_string();
        let failed_condition = |cause: &str, advice| Problem::new(Code::PreconditionFailed, cause).advise(advice);
        match error {
            Refused(error) => error.into(),
            Catalog(error) => error.into(),
            Interrupted(error) => error.into(),
            Store(error) => {
                let unconfirmed = matches!(error, store::Error::Unconfirmed(_));
                let outcome = if unconfirmed { "The write may have been applied" } else { "Nothing was changed" };
                let detail = format!("the store failed: {error}. {outcome}; repeating the request is safe");
                Problem { may_have_applied: Some(unconfirmed), ..Problem::new(Code::StoreUnavailable, detail) }
            }
            VersionNotFound { .. } => Problem::new(Code::VersionNotFound, text),
            VersionGone(_) => Problem::new(Code::VersionGone, text).advise("the ring's history lists those that are"),
            RingExists => failed_condition(&text, "leave out If-None-Match to change it"),
            NotAsExpected(None) => {
                failed_condition("the ring does not exist, so If-Match cannot hold", "leave it out to create the ring")
            }
            NotAsExpected(Some(version)) => failed_condition(
                &format!("If-Match is not the ring's ETag, which is now that of version {version}"),
                "read or preview it again, and send that ETag, without any W/ that a compressing proxy put before it",
            ),
            TooManyFollowers { .. } => {
                Problem::new(Code::TooManyFollowers, text).advise("an admin can list and forget them at /v1/followers")
            }
            QueueFull(_) => Problem::new(Code::TooManyWrites, text),
        }
    }
}
