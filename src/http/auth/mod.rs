//! Who is calling, and what they may do.

mod tokens;
mod web_guard;

use std::sync::Arc;

use axum::http::{Request, header};

pub use tokens::{Role, Token, Tokens, TokensError};
pub use web_guard::WebGuard;

use super::App;
use super::problem::{Code, Problem, Result};

/// The least role that may call a route.
pub trait Needs: Send + Sync {
    const ROLE: Role;
}

pub struct Reader;
pub struct Member;
pub struct Writer;

impl Needs for Reader {
    const ROLE: Role = Role::Read;
}

impl Needs for Member {
    const ROLE: Role = Role::Member;
}

impl Needs for Writer {
    const ROLE: Role = Role::Write;
}

impl App {
    /// Lets a request in, and returns its token if its path needs one.
    #[inline]
    pub(super) fn admit<'a, B>(&self, tokens: &'a Tokens, request: &Request<B>) -> Result<Option<&'a Arc<Token>>> {
        let path = request.uri().path();
        let is_data = path.starts_with("/v1") || path == "/metrics";
        if let Some(anyone) = tokens.anyone() {
            if !matches!(path, "/healthz" | "/readyz") {
                self.web_guard.check(request, is_data)?;
            }
            return Ok(Some(anyone));
        }
        if !is_data {
            return Ok(None);
        }
        let unauthorized = |detail| Problem::new(Code::Unauthorized, detail);
        let credentials = request.headers().get(header::AUTHORIZATION).map(|value| value.as_bytes());
        match credentials.and_then(|value| value.split_at_checked("Bearer ".len())) {
            Some((scheme, secret)) if scheme.eq_ignore_ascii_case(b"Bearer ") => {
                tokens.identify(secret.trim_ascii()).map(Some).ok_or_else(|| unauthorized("the token is not valid"))
            }
            _ => Err(unauthorized("a token is needed").advise("send the header Authorization: Bearer TOKEN")),
        }
    }
}
