//! The one extractor of the `/v1` routes. A handler gets nothing of a request until its role is checked.

use std::marker::PhantomData;
use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use axum::http::HeaderMap;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use super::auth::{Role, Token};
use super::body::{Body, Unread};
use super::budget::Charge;
use super::memo::Memo;
use super::problem::{Code, Problem, Result};
use super::query::{self, NoQuery};
use super::{App, etag};
use crate::registry::{Condition, Operation, Snapshot, Write, Written};
use crate::ring::{Change, NodeSpec, RingSpec};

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

pub struct Call<R, Q = NoQuery> {
    pub app: Arc<App>,
    pub token: Arc<Token>,
    /// The path's `{ring}` and `{id}`; empty on a route that has none.
    pub ring: String,
    pub node: String,
    pub query: Q,
    pub headers: HeaderMap,
    body: Unread,
    /// Covers the body, and what it was parsed into, for as long as a write holds that.
    charge: Option<Charge>,
    /// Covers the circles, other than the published one, that the request keeps alive.
    circles: Mutex<Vec<Arc<Charge>>>,
    role: PhantomData<R>,
}

impl<R: Needs, Q: DeserializeOwned + Send> FromRequest<Arc<App>> for Call<R, Q> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self> {
        let (mut parts, _) = request.into_parts();
        let token: Arc<Token> =
            parts.extensions.remove().ok_or_else(|| Problem::new(Code::Unauthorized, "a token is needed"))?;
        token.check_role(R::ROLE)?;
        let path = RawPathParams::from_request_parts(&mut parts, app).await;
        let path = path.map_err(|_| Problem::invalid("the path is not UTF-8 once its % escapes are decoded"))?;
        let segment = |wanted| path.iter().find(|&(name, _)| name == wanted).map(|(_, value)| value);
        segment("ring").map(|ring| token.check_ring(ring)).transpose()?;
        Ok(Call {
            app: app.clone(),
            token,
            ring: segment("ring").unwrap_or_default().to_owned(),
            node: segment("id").unwrap_or_default().to_owned(),
            query: query::parse(parts.uri.query())?,
            headers: parts.headers,
            body: parts.extensions.remove().ok_or(crate::registry::Error::Interrupted)?,
            charge: None,
            circles: Mutex::default(),
            role: PhantomData,
        })
    }
}

impl<R, Q> Call<R, Q> {
    /// The ring as this replica has it, or as it was at `version`.
    pub async fn ring_at(&self, version: Option<u64>) -> Result<Arc<Snapshot>> {
        self.rewound(self.app.registry.get(&self.ring)?, version).await
    }

    pub async fn rewound(&self, ring: Arc<Snapshot>, version: Option<u64>) -> Result<Arc<Snapshot>> {
        let Some(version) = version.filter(|&version| version != ring.head.version) else { return Ok(ring) };
        let past = self.app.registry.at_version(ring, version).await?;
        self.hold(&past).map(|()| past)
    }

    /// Counts a circle that is not the published one against the budget until the request ends.
    pub fn hold(&self, ring: &Snapshot) -> Result<()> {
        // Any two fit, or a diff of large versions would stand in its own way for ever.
        let bytes = (ring.memory as usize).min(self.app.limits.bytes_in_flight / 3);
        let charge = Memo::of(ring)?.circle_charge.join_or(|| self.app.budget.charge(bytes))?;
        self.circles.lock().push(charge);
        Ok(())
    }

    pub async fn body(&self) -> Result<Body> {
        self.body.read(&self.app).await
    }

    /// Reads the body and turns its text into something owned.
    pub async fn parse<T: Send + 'static>(
        &mut self,
        parse: impl FnOnce(&App, &str) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let body = self.body().await?;
        let body_is_long = body.is_long();
        let work = move |app: &App| {
            let parsed = parse(app, &body.text()?)?;
            Ok((parsed, body.charge))
        };
        let (parsed, charge) = self.app.compute(body_is_long, work).await?;
        self.charge = Some(charge);
        Ok(parsed)
    }

    /// The condition of a write that cannot create anything.
    pub fn condition(&self) -> Result<Condition> {
        match etag::create_only(&self.headers)? {
            true => Err(Problem::invalid("If-None-Match: * means create only, so it goes only with PUT")),
            false => Ok(etag::if_match(&self.headers)),
        }
    }

    /// Counts what the body was parsed into against the budget.
    pub fn charge_more(&mut self, bytes: usize) -> Result<()> {
        self.charge.as_mut().map_or(Ok(()), |charge| charge.raise_to(charge.bytes() + bytes))
    }

    pub fn prepare(&mut self, operation: Operation, condition: Condition) -> Result<Write> {
        self.charge_more(parsed_overhead(&operation))?;
        Ok(Write { operation, condition, author: self.token.author() })
    }

    pub async fn write(&mut self, operation: Operation, condition: Condition) -> Result<Written> {
        let write = self.prepare(operation, condition)?;
        let (registry, ring) = (self.app.registry.clone(), self.ring.clone());
        Ok(self.run_to_the_end(async move { registry.write(&ring, write).await }).await??)
    }

    /// Runs a write that a disconnect must not cut short, and keeps its body counted until it ends.
    pub async fn run_to_the_end<T: Send + 'static>(
        &mut self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Result<T> {
        let charge = self.charge.take();
        let task = tokio::spawn(async move {
            let _charge = charge;
            work.await
        });
        Ok(task.await.map_err(|_| crate::registry::Error::Interrupted)?)
    }
}

/// Short ids and `meta` entries take many times their text once parsed.
fn parsed_overhead(operation: &Operation) -> usize {
    let (nodes, ids): (&[NodeSpec], usize) = match operation {
        Operation::Change(Change::Define { spec: RingSpec { nodes: Some(nodes), .. }, .. }) => (nodes, 0),
        Operation::Change(Change::Nodes { add, remove }) => (add, remove.len()),
        _ => (&[], 0),
    };
    let meta = nodes.iter().filter_map(|node| node.fields.as_ref()?.meta.as_ref());
    size_of_val(nodes) + ids * size_of::<String>() + meta.map(|meta| 500 + 100 * meta.len()).sum::<usize>()
}
