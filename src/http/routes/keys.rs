//! Tracked keys, and who holds them.

use std::borrow::Cow;
use std::sync::Arc;

use axum::Json;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::IntoParams;

use super::cursor::Cursor;
use super::key_page::Page;
use super::{GONE, IfMatch, NOT_AS_EXPECTED, NOT_FOUND};
use crate::catalog::Snapshot;
use crate::http::auth::{Reader, Writer};
use crate::http::batch::{Ids, Keys};
use crate::http::call::Call;
use crate::http::etag;
use crate::http::problem::{Code, Problem, Result};
use crate::ring::{Head, NodeIndex, Quoted, Ring};
use crate::rules;
use crate::wire::{self, Encoding, KeyChanges, KeyPage, KeysChanged, MovePage};

/// A [`crate::wire::TrackedKey`] that borrows its text.
#[derive(Serialize)]
struct TrackedKey<'a> {
    key: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    encoding: Option<Encoding>,
    nodes: Ids<'a>,
}

/// A [`crate::wire::Move`] that borrows its text.
#[derive(Serialize)]
pub struct Move<'a> {
    pub key: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<Encoding>,
    pub from: Ids<'a>,
    pub to: Ids<'a>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct KeysQuery {
    /// Only the keys that this node holds a copy of.
    node: Option<String>,
    /// Give the holders as of this past version.
    version: Option<u64>,
    /// Write every key this way. If left out, only a key that is not text is encoded, in `base64`.
    encoding: Option<Encoding>,
    /// The most keys on a page; 1,000 if left out.
    #[param(minimum = 1, maximum = 10000)]
    limit: Option<u64>,
    /// The `next` of the page before. Send the other parameters again with it.
    after: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct MovesQuery {
    /// The version to start from.
    #[param(required = true, example = 1)]
    from: Option<u64>,
    /// The version to end at; the present one if left out.
    to: Option<u64>,
    /// Write every key this way. If left out, only a key that is not text is encoded, in `base64`.
    encoding: Option<Encoding>,
    /// The most keys on a page; 1,000 if left out.
    #[param(minimum = 1, maximum = 10000)]
    limit: Option<u64>,
    /// The `next` of the page before.
    after: Option<String>,
}

/// Track and untrack keys
///
/// All of it happens or none of it does. Keys are not part of a version, so the ring's stays as it is.
#[utoipa::path(
    patch, path = "/v1/rings/{ring}/keys", tag = "keys", operation_id = "changeKeys", security(("token" = ["write"])),
    params(IfMatch),
    request_body(content = KeyChanges, example = json!({"add": ["user:42", "user:43"]})),
    responses((status = 200, description = "The counts.", body = KeysChanged), (status = 412, description = NOT_AS_EXPECTED)),
)]
pub async fn change_keys(call: Call<Writer>) -> Result<Json<KeysChanged>> {
    let [add, remove] = call.parse(|app, text| sorted_keys(wire::parse(text)?, app.limits.batch_keys)).await?;
    call.account.keep(call.account.charge(size_of_val(&*add) + size_of_val(&*remove))?);
    let snapshot = call.app.fresh(&call.ring).await?;
    let condition = etag::condition(&call.headers)?;
    let (registry, author) = (call.app.registry()?.clone(), call.token.author());
    let [added, removed, total] = call
        .run_to_the_end(async move { registry.keys.change(&snapshot, &author, &condition, &add, &remove).await })
        .await??;
    Ok(Json(KeysChanged { added, removed, total }))
}

/// List tracked keys
///
/// Holders are worked out from the ring, so they cannot go stale. A cursor keeps to the version it started on.
#[utoipa::path(
    get, path = "/v1/rings/{ring}/keys", tag = "keys", operation_id = "listKeys", security(("token" = ["read"])),
    params(KeysQuery),
    responses(
        (status = 200, description = "A page of keys.", body = KeyPage),
        (status = 404, description = NOT_FOUND), (status = 410, description = GONE),
    ),
)]
pub async fn list_keys(call: Call<Reader, KeysQuery>) -> Result<Response> {
    let query = &call.query;
    let (page, cursor) = (Page::new(&call.app, "keys", query.limit)?, Cursor::<1>::decode(query.after.as_deref())?);
    let current = call.app.fresh(&call.ring).await?;
    let snapshot = pinned(&call, current, query.version, cursor.as_ref().map(|cursor| cursor.heads[0])).await?;
    let index_of = |id: &str| {
        snapshot.definition().nodes.get_index_of(id).ok_or_else(|| rules::Error::NodeNotFound(id.to_owned()))
    };
    let wanted = query.node.as_deref().map(index_of).transpose()?.map(|index| index as NodeIndex);

    let asked = query.encoding;
    let fill = move |[ring]: [&Ring; 1], keys: &[Vec<u8>], page: &mut Page| {
        let mut holders = ring.holders();
        keys.iter().zip(ring.places(keys)).try_for_each(|(key, place)| match holders.list(place) {
            nodes if wanted.is_none_or(|node| nodes.contains(&node)) => {
                let (text, encoding) = Encoding::written(key, asked);
                page.push(key, &TrackedKey { key: text, encoding, nodes: Ids(ring, nodes) })
            }
            _ => Ok(()),
        })
    };
    page.scan(&call.account, [snapshot], cursor, fill).await
}

/// List the keys that move
///
/// The work list of a data migration: every tracked key whose holders differ between two versions.
#[utoipa::path(
    get, path = "/v1/rings/{ring}/moves", tag = "keys", operation_id = "listMoves", security(("token" = ["read"])),
    params(MovesQuery),
    responses(
        (status = 200, description = "A page of moves.", body = MovePage),
        (status = 404, description = NOT_FOUND), (status = 410, description = GONE),
    ),
)]
pub async fn list_moves(call: Call<Reader, MovesQuery>) -> Result<Response> {
    let query = &call.query;
    let (page, cursor) = (Page::new(&call.app, "moves", query.limit)?, Cursor::<2>::decode(query.after.as_deref())?);
    if query.from.is_none() && cursor.is_none() {
        return Err(Problem::invalid("query: `from` is missing; give the version that the keys move from"));
    }
    let current = call.app.fresh(&call.ring).await?;
    let before = pinned(&call, current.clone(), query.from, cursor.as_ref().map(|cursor| cursor.heads[0])).await?;
    let after = pinned(&call, current, query.to, cursor.as_ref().map(|cursor| cursor.heads[1])).await?;
    let asked = query.encoding;
    let fill = move |[before, after]: [&Ring; 2], keys: &[Vec<u8>], page: &mut Page| {
        for_each_move(before, after, keys, asked, |key, moved| page.push(key, &moved))
    };
    page.scan(&call.account, [before, after], cursor, fill).await
}

pub fn for_each_move<E>(
    before: &Ring,
    after: &Ring,
    keys: &[Vec<u8>],
    asked: Option<Encoding>,
    mut take: impl FnMut(&[u8], Move) -> Result<(), E>,
) -> Result<(), E> {
    let (mut old, mut new) = (before.holders(), after.holders());
    for ((key, was), is) in keys.iter().zip(before.places(keys)).zip(after.places(keys)) {
        let (from, to) = (Ids(before, old.list(was)), Ids(after, new.list(is)));
        if from != to {
            let (text, encoding) = Encoding::written(key, asked);
            take(key, Move { key: text, encoding, from, to })?;
        }
    }
    Ok(())
}

/// The version that a cursor started on or, without one, the version asked for.
async fn pinned<Q>(
    call: &Call<Reader, Q>,
    current: Arc<Snapshot>,
    asked: Option<u64>,
    pin: Option<Head>,
) -> Result<Arc<Snapshot>> {
    let Some(pin) = pin else { return call.charged_as_of(current, asked).await };
    if let Some(asked) = asked.filter(|&asked| asked != pin.version) {
        return Err(Problem::invalid(format!("query: the cursor is for version {}, not {asked}", pin.version)));
    }
    match call.charged_as_of(current, Some(pin.version)).await {
        Ok(snapshot) if snapshot.head == pin => Ok(snapshot),
        Err(problem) if problem.code != Code::VersionNotFound => Err(problem),
        _ => {
            Err(Problem::new(Code::VersionGone, "the cursor's version is not one of this ring's any more; start again"))
        }
    }
}

/// The keys to add and to remove, each once and in byte order.
fn sorted_keys(changes: KeyChanges, limit: usize) -> Result<[Vec<Vec<u8>>; 2]> {
    let sorted = |field, list: Option<&RawValue>| {
        let mut keys = Keys::parse(field, list, changes.encoding, limit)?;
        keys.0.sort_unstable();
        keys.0.dedup();
        Ok::<_, Problem>(keys.into_owned())
    };
    let (add, remove) = (sorted("add", changes.add.as_deref())?, sorted("remove", changes.remove.as_deref())?);
    if add.len() + remove.len() > limit {
        return Err(Problem::over_limit(format!("add and remove have more than the limit of {limit} keys together")));
    }
    match remove.iter().find(|key| add.binary_search(key).is_ok()) {
        Some(key) => Err(Problem::invalid(format!(
            "key {} is in both add and remove; keep one",
            Quoted(&Encoding::written(key, changes.encoding).0)
        ))),
        None => Ok([add, remove]),
    }
}
