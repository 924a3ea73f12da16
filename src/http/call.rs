//! The one extractor of the `/v1` routes. A handler gets nothing of a request until its token is checked.

use std::marker::PhantomData;
use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use axum::http::HeaderMap;
use serde::de::DeserializeOwned;

use super::App;
use super::account::Account;
use super::auth::{Needs, Role, Token};
use super::body::RequestBody;
use super::budget::Urgency;
use super::problem::{Code, Problem, Result};
use super::query::{self, NoQuery};
use crate::workers::Interrupted;

/// A request from a caller with the role `R`, whose query is a `Q`.
pub struct Call<R, Q = NoQuery> {
    pub app: Arc<App>,
    pub token: Arc<Token>,
    /// The path's `{ring}` and `{id}`; empty on a route that has none.
    pub ring: String,
    pub id: String,
    pub query: Q,
    pub headers: HeaderMap,
    pub body: RequestBody,
    pub account: Account,
    role: PhantomData<R>,
}

impl<R: Needs, Q: DeserializeOwned + Send> FromRequest<Arc<App>> for Call<R, Q> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self> {
        let (mut parts, _) = request.into_parts();
        let token: Arc<Token> =
            parts.extensions.remove().ok_or_else(|| Problem::new(Code::Unauthorized, "a token is needed"))?;
        if R::ROLE > Role::Read {
            // No other token would help on a follower, so that is said first.
            app.registry()?;
        }
        token.check_role(R::ROLE)?;
        let path = RawPathParams::from_request_parts(&mut parts, app).await;
        let path = path.map_err(|_| Problem::invalid("the path is not UTF-8 once its % escapes are decoded"))?;
        let segment = |wanted| path.iter().find(|&(name, _)| name == wanted).map(|(_, value)| value);
        segment("ring").map(|ring| token.check_ring(ring).and_then(|()| app.check_followed(ring))).transpose()?;
        Ok(Call {
            app: app.clone(),
            account: Account::new(
                app.clone(),
                &token,
                if R::ROLE > Role::Read { Urgency::Urgent } else { Urgency::Ordinary },
            ),
            token,
            ring: segment("ring").unwrap_or_default().to_owned(),
            id: segment("id").unwrap_or_default().to_owned(),
            query: query::parse(parts.uri.query())?,
            headers: parts.headers,
            body: parts.extensions.remove().ok_or(Interrupted)?,
            role: PhantomData,
        })
    }
}

impl<R, Q> Call<R, Q> {
    /// Reads the body and turns its text into something owned.
    pub async fn parse<T: Send + 'static>(
        &self,
        parse: impl FnOnce(&App, &str) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let body = self.body.read(&self.account).await?;
        let cost = body.cost();
        let work = move |account: &Account| {
            let parsed = parse(account, &body.text()?)?;
            Ok((parsed, body.charge))
        };
        let (parsed, charge) = self.account.compute(cost, work).await?;
        self.account.keep(charge);
        Ok(parsed)
    }
}
