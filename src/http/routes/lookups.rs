//! Lookups of one key.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, Request, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use tokio::time::Instant;
use utoipa::ToSchema;

use super::holders::HoldersQuery;
use super::{GONE, NO_NODES, NOT_FOUND};
use crate::catalog::{JsonStrings, Snapshot, Uptime};
use crate::http::account::Account;
use crate::http::auth::Reader;
use crate::http::call::Call;
use crate::http::problem::{Code, Problem, Result};
use crate::http::query::{self, RawBytes};
use crate::http::{App, answer};
use crate::ring::{NodeIndex, Quoted};
use crate::wire::{Lookup, LookupDetails, LookupList, MAX_KEY_BYTES};
use crate::workers::Cost;

/// The ends of the paths that [`answer_at_once`] takes.
pub const DIRECT_ROUTES: [&str; 4] = ["/lookup", "/lookup-list", "/route", "/holders"];

const KEY_HEADER: HeaderName = HeaderName::from_static("ringway-key");

/// What stands for a node in an answer.
#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum NodeField {
    #[default]
    Id,
    Address,
}

impl NodeField {
    pub fn strings(self, snapshot: &Snapshot) -> &JsonStrings {
        match self {
            NodeField::Id => snapshot.ids(),
            NodeField::Address => snapshot.addresses(),
        }
    }
}

/// Declares a query with the options that every lookup takes. serde cannot both flatten a struct
/// and refuse unknown fields.
macro_rules! lookup_query {
    ($name:ident { $($(#[$attribute:meta])* $field:ident: $outer:ident<$inner:ident>,)* }) => {
        #[derive(serde::Deserialize, utoipa::IntoParams)]
        #[serde(deny_unknown_fields)]
        #[into_params(parameter_in = Query)]
        pub struct $name {
            $($(#[$attribute])* $field: $outer<$inner>,)*
            /// Answer with addresses in place of ids.
            #[serde(rename = "as")]
            field: Option<NodeField>,
            /// Answer as this past version did: where a key used to live.
            pub(super) version: Option<u64>,
            /// Wait up to 2 s for this replica to reach this version, then fail with 503.
            pub(super) min_version: Option<u64>,
        }
    };
}
pub(super) use lookup_query;

lookup_query!(LookupQuery {
    /// The key, which may be empty. In a URL built by hand, `+` is a space and `%FF` is the byte FF.
    #[param(value_type = String, required = true, example = "user:42")]
    key: Option<RawBytes>,
    /// Also give the key as received, its position and the full nodes.
    detail: Option<bool>,
});

lookup_query!(ListQuery {
    /// The key, which may be empty. In a URL built by hand, `+` is a space and `%FF` is the byte FF.
    #[param(value_type = String, required = true, example = "user:42")]
    key: Option<RawBytes>,
    /// How many nodes; the ring's `copies` if left out.
    #[param(minimum = 1, example = 2)]
    n: Option<u64>,
    /// Also give the key as received, its position and the full nodes.
    detail: Option<bool>,
});

/// Find the owner of a key
///
/// The answer is bit for bit the one that the ring's algorithm gives elsewhere.
#[utoipa::path(
    get, path = "/v1/rings/{ring}/lookup", tag = "lookups", operation_id = "lookup", security(("token" = ["read"])),
    params(LookupQuery),
    responses(
        (status = 200, description = "The owner.", body = Lookup),
        (status = 404, description = NOT_FOUND), (status = 409, description = NO_NODES), (status = 410, description = GONE),
    ),
)]
pub async fn lookup(call: Call<Reader, LookupQuery>) -> Result<Response> {
    let snapshot = snapshot_for(&call, call.query.version, call.query.min_version).await?;
    counted(&call.account, &snapshot, call.query.answer(&call.app, &snapshot)?, 1)
}

/// List the nodes for a key
///
/// Gives `n` distinct nodes, or all that can answer if they are fewer. The list starts with the key's owner
/// and is a prefix of every longer one. It takes one node from each zone before a second from any.
#[utoipa::path(
    get, path = "/v1/rings/{ring}/lookup-list", tag = "lookups", operation_id = "lookupList", security(("token" = ["read"])),
    params(ListQuery),
    responses(
        (status = 200, description = "The nodes.", body = LookupList),
        (status = 404, description = NOT_FOUND), (status = 409, description = NO_NODES), (status = 410, description = GONE),
    ),
)]
pub async fn lookup_list(call: Call<Reader, ListQuery>) -> Result<Response> {
    let snapshot = snapshot_for(&call, call.query.version, call.query.min_version).await?;
    let Call { account, query, .. } = call;
    account
        .compute(query.cost(&snapshot), move |account| {
            counted(account, &snapshot, query.answer(account, &snapshot)?, 1)
        })
        .await
}

/// Route a proxied request
///
/// A lookup in headers alone, for a proxy's sub-request such as nginx's `auth_request`.
#[utoipa::path(
    get, path = "/v1/rings/{ring}/route", tag = "lookups", operation_id = "route", security(("token" = ["read"])),
    params(("Ringway-Key" = String, Header, description = "The key, as it is: nothing is decoded.", example = "user:42")),
    responses(
        (status = 204, description = "The owner is in the headers.", headers(
            ("Ringway-Node" = String, description = "Its id."),
            ("Ringway-Address" = String, description = "Its address."),
            ("Ringway-Version" = u64, description = "The ring's version."),
        )),
        (status = 409, description = NO_NODES),
    ),
)]
pub async fn route(call: Call<Reader>) -> Result<Response> {
    call.app.catalog.read(&call.ring, |snapshot| answer_in_headers(snapshot, &call.headers))?
}

/// The routes above, for the common case in which nothing is wrong and nothing needs waiting for.
#[inline]
pub fn answer_at_once<B>(app: &App, request: &Request<B>) -> Option<Response> {
    if request.method() != Method::GET {
        return None;
    }
    let (name, last) = super::split_ring_path(request.uri().path())?;
    let route = DIRECT_ROUTES.iter().position(|route| *route == last)?;
    let started = Instant::now();
    app.admit(&app.tokens.load(), request).ok()?.filter(|token| token.sees(&name))?;

    let query = request.uri().query();
    let answer = |snapshot: &Arc<Snapshot>| {
        let is_ready = |version: Option<u64>, min_version: Option<u64>| {
            version.is_none_or(|version| version == snapshot.head.version) && min_version <= Some(snapshot.head.version)
        };
        // A long answer needs an account to be charged to.
        let if_short = |out: Result<Vec<u8>>| {
            let out = out.ok().filter(|out| out.len() <= answer::UNCHARGED_BYTES)?;
            snapshot.lookups.fetch_add(1, Relaxed);
            Some(answer::json(out))
        };
        match last {
            "/lookup" => {
                let query: LookupQuery = query::parse(query).ok()?;
                is_ready(query.version, query.min_version).then(|| query.answer(app, snapshot)).and_then(if_short)
            }
            "/lookup-list" => {
                let query: ListQuery = query::parse(query).ok()?;
                (is_ready(query.version, query.min_version) && !query.cost(snapshot).is_long())
                    .then(|| query.answer(app, snapshot))
                    .and_then(if_short)
            }
            "/holders" => {
                let query: HoldersQuery = query::parse(query).ok()?;
                let is_quick = snapshot.check_holders(Uptime::now()).is_ok() && !HoldersQuery::cost(snapshot).is_long();
                (is_quick && is_ready(query.version, query.min_version))
                    .then(|| query.answer(snapshot))
                    .and_then(if_short)
            }
            _ => query.is_none().then(|| answer_in_headers(snapshot, request.headers()))?.ok(),
        }
    };
    let finished = |snapshot: &Arc<Snapshot>| {
        let staleness = app.staleness(Some(snapshot), started);
        Some(app.finish(answer(snapshot)?, app.metrics.direct_route(route), started, staleness))
    };
    app.catalog.read(&name, finished).ok()?
}

impl LookupQuery {
    #[inline]
    fn answer(&self, app: &App, snapshot: &Snapshot) -> Result<Vec<u8>> {
        let key = key_in(&self.key)?;
        let owner = snapshot.ring.owner(key).ok_or_else(|| no_nodes(snapshot))?;
        let mut out = Vec::with_capacity(128);
        out.extend_from_slice(b"{\"node\":");
        self.field.unwrap_or_default().strings(snapshot).append(&[owner], &mut out);
        finish(app, snapshot, out, self.detail.unwrap_or_default().then_some((key, &[owner])))
    }
}

impl ListQuery {
    fn cost(&self, snapshot: &Snapshot) -> Cost {
        // A long list passes many points for each node that it finds.
        let length = list_length(snapshot, self.n).unwrap_or(0);
        Cost::writing(length) + Cost::lookups(&snapshot.ring, 1, length)
    }

    #[inline]
    fn answer(&self, app: &App, snapshot: &Snapshot) -> Result<Vec<u8>> {
        let key = key_in(&self.key)?;
        let mut lister = snapshot.ring.lister(list_length(snapshot, self.n)?);
        let nodes = lister.list(snapshot.ring.place(key));
        nodes.first().ok_or_else(|| no_nodes(snapshot))?;
        let mut out = Vec::with_capacity(96 + nodes.len() * JsonStrings::STRIDE);
        out.extend_from_slice(b"{\"nodes\":");
        append_list(&mut out, self.field.unwrap_or_default().strings(snapshot), nodes);
        finish(app, snapshot, out, self.detail.unwrap_or_default().then_some((key, nodes)))
    }
}

#[inline]
fn finish(
    app: &App,
    snapshot: &Snapshot,
    mut out: Vec<u8>,
    details_of: Option<(&[u8], &[NodeIndex])>,
) -> Result<Vec<u8>> {
    if let Some((key, nodes)) = details_of {
        let details = LookupDetails {
            key: String::from_utf8_lossy(key).into_owned(),
            key_hex: hex::encode(key),
            position: snapshot.ring.position(key),
            nodes: nodes.iter().map(|&node| snapshot.ring.node(node).into()).collect(),
        };
        out.extend_from_slice(b"\"details\":");
        answer::append(&mut out, &details, app.limits.answer_bytes)?;
        out.push(b',');
    }
    Ok(close(snapshot, out))
}

/// Ends an answer with the version it came from.
#[inline]
pub(super) fn close(snapshot: &Snapshot, mut out: Vec<u8>) -> Vec<u8> {
    out.extend_from_slice(b"\"version\":");
    out.extend_from_slice(itoa::Buffer::new().format(snapshot.head.version).as_bytes());
    out.push(b'}');
    out
}

/// The answer for `keys` keys, which count as looked up unless it is refused.
pub(super) fn counted(account: &Account, snapshot: &Snapshot, out: Vec<u8>, keys: usize) -> Result<Response> {
    account.answer_with(out).inspect(|_| _ = snapshot.lookups.fetch_add(keys as u64, Relaxed))
}

fn answer_in_headers(snapshot: &Snapshot, headers: &HeaderMap) -> Result<Response> {
    let mut keys = headers.get_all(KEY_HEADER).iter();
    let (Some(key), None) = (keys.next(), keys.next()) else {
        return Err(Problem::invalid("send the key in exactly one Ringway-Key header"));
    };
    let node =
        snapshot.ring.node(snapshot.ring.owner(within_limit(key.as_bytes())?).ok_or_else(|| no_nodes(snapshot))?);
    // No id or address holds a control character, so each is a valid header.
    let value = |text: &str| {
        HeaderValue::from_bytes(text.as_bytes()).map_err(|error| Problem::new(Code::Internal, error.to_string()))
    };
    let headers = [
        (const { HeaderName::from_static("ringway-node") }, value(&node.id)?),
        (const { HeaderName::from_static("ringway-address") }, value(node.address())?),
        (const { HeaderName::from_static("ringway-version") }, snapshot.head.version.into()),
    ];
    snapshot.lookups.fetch_add(1, Relaxed);
    Ok((StatusCode::NO_CONTENT, headers).into_response())
}

/// The version of the ring that a lookup's options ask for.
pub(super) async fn snapshot_for<Q>(
    call: &Call<Reader, Q>,
    version: Option<u64>,
    min_version: Option<u64>,
) -> Result<Arc<Snapshot>> {
    let current = match min_version {
        Some(least) => call.app.at_least(&call.ring, least).await?,
        None => call.app.catalog.get(&call.ring)?,
    };
    // Not charged to the budget, so that reads from an old owner go on under load.
    call.app.as_of(current, version).await
}

/// How many nodes a list for `n` holds: at least one.
pub(super) fn list_length(snapshot: &Snapshot, n: Option<u64>) -> Result<usize> {
    match (n.unwrap_or(snapshot.definition().copies.into()), snapshot.ring.answering_count()) {
        (0, _) => Err(Problem::invalid("n must be at least 1, not 0")),
        (_, 0) => Err(no_nodes(snapshot)),
        (n, most) => Ok(n.min(most as u64) as usize),
    }
}

/// Appends a JSON list and a comma.
#[inline]
pub(super) fn append_list(out: &mut Vec<u8>, strings: &JsonStrings, nodes: &[NodeIndex]) {
    out.push(b'[');
    strings.append(nodes, out);
    end_list(out);
}

#[inline]
pub(super) fn end_list(out: &mut Vec<u8>) {
    out.pop_if(|last| *last == b',');
    out.extend_from_slice(b"],");
}

pub(super) fn no_nodes(snapshot: &Snapshot) -> Problem {
    let name = Quoted(&snapshot.name);
    let detail = match snapshot.definition().is_data() && snapshot.ring.answering_count() > 0 {
        true => format!("all the nodes of ring {name} that hold a key are down; bring one up, by a handoff"),
        false => format!("ring {name} has no node that is up and weighs enough for a point; add one, or mark one up"),
    };
    Problem::new(Code::NoNodes, detail)
}

#[inline]
pub(super) fn key_in(parameter: &Option<RawBytes>) -> Result<&[u8]> {
    within_limit(&parameter.as_ref().ok_or_else(|| Problem::invalid("query: `key` is missing; add ?key=user:42"))?.0)
}

#[inline]
fn within_limit(key: &[u8]) -> Result<&[u8]> {
    match key.len() {
        0..=MAX_KEY_BYTES => Ok(key),
        length => Err(Problem::over_limit(format!("the key is {length} bytes; the limit is {MAX_KEY_BYTES}"))),
    }
}
