//! Errors as RFC 9457 problem documents.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{registry, ring, store};

pub const CONTENT_TYPE: &str = "application/problem+json";

pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// What went wrong, for programs. A code never changes its meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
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
    MethodNotAllowed,
    RequestTimeout,
    NoNodes,
    RemapRequired,
    VersionGone,
    PreconditionFailed,
    RequestTooLarge,
    InvalidInput,
    LimitExceeded,
    TooManyWrites,
    TooManyWatchers,
    Internal,
    Overloaded,
    NotReady,
    ReplicaBehind,
    RingUnreadable,
    StoreUnavailable,
}

impl Code {
    pub fn status(self) -> StatusCode {
        use Code::*;
        match self {
            MalformedJson | MalformedRequest => StatusCode::BAD_REQUEST,
            Unauthorized => StatusCode::UNAUTHORIZED,
            Forbidden | CrossOrigin => StatusCode::FORBIDDEN,
            NotFound | RingNotFound | NodeNotFound | VersionNotFound => StatusCode::NOT_FOUND,
            MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            RequestTimeout => StatusCode::REQUEST_TIMEOUT,
            NoNodes | RemapRequired => StatusCode::CONFLICT,
            VersionGone => StatusCode::GONE,
            PreconditionFailed => StatusCode::PRECONDITION_FAILED,
            RequestTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            InvalidInput | LimitExceeded => StatusCode::UNPROCESSABLE_ENTITY,
            TooManyWrites | TooManyWatchers => StatusCode::TOO_MANY_REQUESTS,
            Internal => StatusCode::INTERNAL_SERVER_ERROR,
            Overloaded | NotReady | ReplicaBehind | RingUnreadable | StoreUnavailable => {
                StatusCode::SERVICE_UNAVAILABLE
            }
        }
    }
}

/// An error, as RFC 9457 describes.
#[derive(Debug, Serialize, ToSchema)]
pub struct Problem {
    /// The HTTP status in words.
    #[schema(example = "Not Found")]
    title: &'static str,
    /// The HTTP status.
    #[schema(example = 404)]
    status: u16,
    /// What went wrong, for programs. Each response lists its codes; later releases may add more.
    #[schema(value_type = String, example = "ring_not_found")]
    code: Code,
    /// What went wrong and how to fix it, for people.
    #[schema(example = "there is no ring \"cache\"; create it with PUT")]
    detail: String,
    /// With `store_unavailable`: whether the write may have been applied. Repeating it is safe either way.
    #[serde(skip_serializing_if = "Option::is_none")]
    may_have_applied: Option<bool>,
}

impl Problem {
    pub fn new(code: Code, detail: impl Into<String>) -> Problem {
        let status = code.status();
        let title = status.canonical_reason().unwrap_or_default();
        Problem { title, status: status.as_u16(), code, detail: detail.into(), may_have_applied: None }
    }

    pub fn invalid(detail: impl Into<String>) -> Problem {
        Problem::new(Code::InvalidInput, detail)
    }

    pub fn over_limit(detail: impl Into<String>) -> Problem {
        Problem::new(Code::LimitExceeded, detail)
    }

    /// serde's complaint about some input, with a hint where the name is another ring's.
    pub fn unexpected(complaint: &str) -> Problem {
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
        let in_words = [
            ("expected u32", "expected a whole number from 0 to 4294967295"),
            ("expected u64", "expected a whole number, not negative"),
            ("expected i32", "expected a whole number of 32 bits"),
            ("expected f64", "expected a number"),
        ];
        Problem::invalid(in_words.into_iter().fold(complaint, |text, (rust, words)| text.replace(rust, words)) + hint)
    }

    pub fn code(&self) -> Code {
        self.code
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = self.code.status();
        let mut response = (status, [(header::CONTENT_TYPE, CONTENT_TYPE)], axum::Json(self)).into_response();
        let extra = match status {
            StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, "Bearer"),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => (header::RETRY_AFTER, "1"),
            _ => return response,
        };
        response.headers_mut().insert(extra.0, HeaderValue::from_static(extra.1));
        response
    }
}

impl From<ring::Error> for Problem {
    fn from(error: ring::Error) -> Problem {
        let code = match error {
            ring::Error::Invalid(_) => Code::InvalidInput,
            ring::Error::OverLimit(_) => Code::LimitExceeded,
            ring::Error::RemapRequired(_) => Code::RemapRequired,
            ring::Error::NodeNotFound(_) => Code::NodeNotFound,
            ring::Error::NodeExists(_) => Code::PreconditionFailed,
            ring::Error::OutOfScope(_) => Code::Forbidden,
        };
        Problem::new(code, error.to_string())
    }
}

impl From<registry::Error> for Problem {
    fn from(error: registry::Error) -> Problem {
        use registry::Error::*;
        let code = match error {
            Ring(error) => return error.into(),
            Store(error) => {
                let unconfirmed = matches!(error, store::Error::Unconfirmed(_));
                let outcome = if unconfirmed { "The write may have been applied" } else { "Nothing was changed" };
                let detail = format!("the store failed: {error}. {outcome}; repeating the request is safe");
                return Problem { may_have_applied: Some(unconfirmed), ..Problem::new(Code::StoreUnavailable, detail) };
            }
            RingNotFound(_) => Code::RingNotFound,
            Unreadable(..) => Code::RingUnreadable,
            VersionNotFound { .. } => Code::VersionNotFound,
            VersionGone(_) => Code::VersionGone,
            Behind { .. } => Code::ReplicaBehind,
            PreconditionFailed(_) => Code::PreconditionFailed,
            QueueFull(_) => Code::TooManyWrites,
            NotLoaded => Code::NotReady,
            Interrupted => Code::Internal,
        };
        Problem::new(code, error.to_string())
    }
}
