//! Errors as RFC 9457 problem documents.

use http::StatusCode;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// What went wrong, for programs. A code never changes its meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    MalformedJson,
    MalformedRequest,
    Unauthorized,
    Forbidden,
    CrossOrigin,
    NotFound,
    RingNotFound,
    NodeNotFound,
    VersionNotFound,
    FollowerNotFound,
    NoHandoff,
    MethodNotAllowed,
    ReadOnly,
    RequestTimeout,
    NoNodes,
    RemapRequired,
    ConfirmationRequired,
    ModeRequired,
    HandoffRequired,
    HandoffUnderWay,
    HolderOut,
    RingUnconfirmed,
    NotSettled,
    WrongPhase,
    VersionGone,
    PreconditionFailed,
    RequestTooLarge,
    UnsupportedEncoding,
    InvalidInput,
    LimitExceeded,
    TooManyWrites,
    TooManyWatchers,
    TooManyFollowers,
    Internal,
    Overloaded,
    NotReady,
    ReplicaBehind,
    LeaseLapsed,
    RingUnreadable,
    StoreUnavailable,
    /// A code from a later release, or an answer that is not ringway's.
    #[serde(other)]
    Other,
}

impl Code {
    pub fn status(self) -> StatusCode {
        use Code::*;
        match self {
            MalformedJson | MalformedRequest => StatusCode::BAD_REQUEST,
            Unauthorized => StatusCode::UNAUTHORIZED,
            Forbidden | CrossOrigin => StatusCode::FORBIDDEN,
            NotFound | RingNotFound | NodeNotFound | VersionNotFound | FollowerNotFound | NoHandoff => {
                StatusCode::NOT_FOUND
            }
            MethodNotAllowed | ReadOnly => StatusCode::METHOD_NOT_ALLOWED,
            RequestTimeout => StatusCode::REQUEST_TIMEOUT,
            NoNodes | RemapRequired | ConfirmationRequired | ModeRequired | HandoffRequired | HandoffUnderWay
            | HolderOut | RingUnconfirmed | NotSettled | WrongPhase => StatusCode::CONFLICT,
            VersionGone => StatusCode::GONE,
            PreconditionFailed => StatusCode::PRECONDITION_FAILED,
            RequestTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            UnsupportedEncoding => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            InvalidInput | LimitExceeded => StatusCode::UNPROCESSABLE_ENTITY,
            TooManyWrites | TooManyWatchers | TooManyFollowers => StatusCode::TOO_MANY_REQUESTS,
            Internal | Other => StatusCode::INTERNAL_SERVER_ERROR,
            Overloaded | NotReady | ReplicaBehind | LeaseLapsed | RingUnreadable | StoreUnavailable => {
                StatusCode::SERVICE_UNAVAILABLE
            }
        }
    }
}

/// An error, as RFC 9457 describes.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{detail}")]
pub struct Problem {
    /// The HTTP status in words.
    #[schema(example = "Not Found")]
    pub title: String,
    /// The HTTP status.
    #[schema(example = 404)]
    pub status: u16,
    /// What went wrong, for programs. Each response lists its codes; later releases may add more.
    #[schema(value_type = String, example = "ring_not_found")]
    pub code: Code,
    /// What went wrong and how to fix it, for people.
    #[schema(example = "there is no ring \"cache\"; create it with PUT")]
    pub detail: String,
    /// What went wrong by itself, where `detail` goes on to advise HTTP callers. It is for tools with advice of their own.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(example = "there is no ring \"cache\"")]
    pub cause: Option<String>,
    /// With `confirmation_required`: each doubt, as a preview lists them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub doubts: Vec<String>,
    /// With `store_unavailable`: whether the write may have been applied. Repeating it is safe either way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub may_have_applied: Option<bool>,
}

impl Problem {
    pub fn new(code: Code, detail: impl Into<String>) -> Problem {
        let status = code.status();
        let title = status.canonical_reason().unwrap_or_default().to_owned();
        Problem {
            title,
            status: status.as_u16(),
            code,
            detail: detail.into(),
            cause: None,
            doubts: Vec::new(),
            may_have_applied: None,
        }
    }

    /// Ends the detail with this advice, in place of any it had.
    pub fn advise(self, advice: &str) -> Problem {
        let cause = self.cause.unwrap_or(self.detail);
        Problem { detail: format!("{cause}; {advice}"), cause: Some(cause), ..self }
    }

    pub fn invalid(detail: impl Into<String>) -> Problem {
        Problem::new(Code::InvalidInput, detail)
    }

    pub fn over_limit(detail: impl Into<String>) -> Problem {
        Problem::new(Code::LimitExceeded, detail)
    }

    /// serde's complaint about some input, with a hint where the name is another ring's.
    pub(crate) fn unexpected(complaint: &str) -> Problem {
        const OTHER_RINGS_NAMES: [&str; 6] =
            ["replicas", "vnodes", "virtual_nodes", "hash.nodes", "hash_nodes", "replication"];
        let names = |name: &str| complaint.contains(&format!("unknown field `{name}`"));
        let hint = if OTHER_RINGS_NAMES.into_iter().any(names) {
            ". Here a ring's `points` is how many points each node has, and its `copies` is how many nodes hold a key"
        } else if names("hash.arguments") {
            ". Dubbo's hash.arguments is `arguments` here, as a list such as [0, 1]"
        } else {
            ""
        };
        // serde repeats the input whole, and that may be megabytes.
        let (head, tail) =
            (complaint.floor_char_boundary(200), complaint.ceil_char_boundary(complaint.len().saturating_sub(300)));
        let complaint =
            if head < tail { format!("{}…{}", &complaint[..head], &complaint[tail..]) } else { complaint.to_owned() };
        Problem::invalid(complaint.replace("expected f64", "expected a number") + hint)
    }
}
