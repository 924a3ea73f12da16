//! What a ring's nodes hold, and what a change moves.

use axum::response::Response;
use serde::ser::SerializeSeq;
use serde::{Deserialize, Serialize, Serializer};
use utoipa::IntoParams;

use super::batches::within_limit_of_work;
use super::keys::for_each_move;
use super::{GONE, IfMatch, NOT_AS_EXPECTED, NOT_FOUND, VersionQuery};
use crate::http::account::Account;
use crate::http::auth::Reader;
use crate::http::batch::{Ids, Keys};
use crate::http::call::Call;
use crate::http::problem::{Problem, Result};
use crate::http::{App, etag};
use crate::registry::{Author, Operation, Preview};
use crate::ring::{self, Definition, Delta, Ring};
use crate::rules::{self, Change, Scope, Scrutiny};
use crate::wire::{self, Balance, Diff, Encoding, FieldChange, NodeChanges, NodeShare, PreviewRequest, Transfer};
use crate::workers::{Cost, Interrupted};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PreviewQuery {
    /// Has no effect: a preview never needs it, and says whether the write will.
    #[serde(rename = "remap")]
    _remap: Option<bool>,
    /// Has no effect either: a preview lists its `doubts`.
    #[serde(rename = "force")]
    _force: Option<bool>,
    /// Preview a handoff of the change. It shows no change if the ring has it already, or is handing it off.
    handoff: Option<bool>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct DiffQuery {
    /// The version to start from.
    #[param(example = 1)]
    from: u64,
    /// The version to end at; the present one if left out.
    to: Option<u64>,
}

/// Preview a change
///
/// Runs the code of the real write and stops before the commit. Send the answer's ETag as `If-Match` on that
/// write to apply exactly this plan or nothing. A `ring` can be previewed before it exists; there is then no ETag.
///
/// On a data ring, a change that moves keys is previewed as its handoff would make it, with `handoff_required`.
#[utoipa::path(
    post, path = "/v1/rings/{ring}/preview", tag = "changes", operation_id = "preview", security(("token" = ["read"])),
    params(PreviewQuery, IfMatch),
    request_body(content = PreviewRequest, example = json!({"add": [{"id": "cache-d"}], "keys": ["user:42", "user:43"]})),
    responses(
        (status = 200, description = "What would move.", body = Diff, headers(("ETag" = String, description = "The ring's present ETag."))),
        (status = 409, description = "`handoff_under_way`: it would move keys during a handoff. `mode_required`, `handoff_required` or `no_nodes`: no handoff could make it."),
        (status = 404, description = NOT_FOUND), (status = 410, description = GONE), (status = 412, description = NOT_AS_EXPECTED),
    ),
)]
pub async fn preview(call: Call<Reader, PreviewQuery>) -> Result<Response> {
    let (writer, name) = (&call.app.registry()?.writer, call.ring.clone());
    let (operation, keys, encoding) =
        call.parse(move |app, text| operation_and_keys(wire::parse(text)?, app, &name)).await?;
    let mut write = call.prepare(operation, etag::condition(&call.headers)?, Some(true))?;
    // Anyone who may read may see what any change would do.
    write.author = Author { scope: Scope::AllNodes, ..write.author };
    write.handoff = (call.query.handoff == Some(true)).then_some(0);
    let Preview { before, after, is_handoff, needs_handoff, doubts, undeletion, remaps_table } =
        writer.preview(&call.ring, write).await?;
    after.as_ref().map(|after| call.account.reserve_for(after)).transpose()?;
    call.account
        .compute(Cost::LONG, move |account| {
            let present = before.as_ref().map(|before| &before.ring);
            let built = after.map(|after| Ring::build(after, present));
            let after = built.as_ref().or(present).ok_or(Interrupted)?;
            let mut nothing = Definition {
                placement: after.definition().placement.clone(),
                copies: after.definition().copies,
                ..Definition::default()
            };
            nothing.deal_from(&Definition::default());
            let nothing = Ring::build(nothing, None);
            let old = present.unwrap_or(&nothing);
            let count = keys.as_ref().map_or(0, Vec::len);
            for ring in [old, after].into_iter().filter(|ring| ring.layout().cycle().is_none()) {
                within_limit_of_work(Cost::lookups(ring, count, ring.definition().copies as usize).times(2), count)?;
            }
            let mut diff = diff_between(old, after, before.is_some(), doubts);
            if let Some(summary) = undeletion {
                (diff.changed, diff.summary) = (true, summary);
            }
            diff.handoff_required = needs_handoff;
            if is_handoff && diff.changed {
                diff.gaining = after.gaining_over(old).into_iter().map(Into::into).collect();
            }
            if remaps_table {
                diff.remap = true;
                diff.changes.push(FieldChange::of_table());
            }
            let response = account.answer(&PreviewAnswer {
                diff,
                moves: keys.as_deref().map(|keys| Moves { before: old, after, keys, encoding }),
                holders: keys.as_deref().map(|keys| Holders { ring: after, keys }),
            })?;
            Ok(match &before {
                Some(before) => etag::with_etag(response, before.head),
                None => response,
            })
        })
        .await
}

/// Compare two versions
///
/// The shares are exact: they come from the arcs of the two circles.
#[utoipa::path(
    get, path = "/v1/rings/{ring}/diff", tag = "changes", operation_id = "getDiff", security(("token" = ["read"])),
    params(DiffQuery),
    responses(
        (status = 200, description = "What moved.", body = Diff),
        (status = 404, description = NOT_FOUND), (status = 410, description = GONE),
    ),
)]
pub async fn get_diff(call: Call<Reader, DiffQuery>) -> Result<Response> {
    let before = call.snapshot(Some(call.query.from)).await?;
    let after = call.snapshot(call.query.to).await?;
    let answer = move |account: &Account| {
        let doubts = rules::doubts(Some(before.definition()), after.definition(), Scrutiny::FULL);
        account.answer(&diff_between(&before.ring, &after.ring, true, doubts))
    };
    call.account.compute(Cost::LONG, answer).await
}

/// See how even a ring is
///
/// Gives each node's exact share of the hash space and of the copies, beside the share that its weight asks for.
#[utoipa::path(
    get, path = "/v1/rings/{ring}/balance", tag = "changes", operation_id = "getBalance", security(("token" = ["read"])),
    params(VersionQuery),
    responses(
        (status = 200, description = "The shares.", body = Balance, headers(("ETag" = String))),
        (status = 404, description = NOT_FOUND), (status = 410, description = GONE),
    ),
)]
pub async fn get_balance(call: Call<Reader, VersionQuery>) -> Result<Response> {
    let snapshot = call.snapshot(call.query.version).await?;
    let cost = Cost::surveying(&snapshot.ring);
    let answer = move |account: &Account| {
        let balance = snapshot.ring.balance();
        let shares = snapshot.definition().nodes.keys().zip(balance.shares);
        let nodes = shares
            .map(|(id, node)| NodeShare { id: id.to_string(), share: node.share, holds: node.holds, ideal: node.ideal })
            .collect();
        let balance = Balance {
            max_load: balance.max_load,
            nodes,
            zone_skew: snapshot.ring.zone_skew(),
            version: snapshot.head.version,
        };
        Ok(etag::with_etag(account.answer(&balance)?, snapshot.head))
    };
    call.account.compute(cost, answer).await
}

type KeysToFollow = Option<Vec<Vec<u8>>>;

fn operation_and_keys(
    mut request: PreviewRequest,
    app: &App,
    name: &str,
) -> Result<(Operation, KeysToFollow, Option<Encoding>)> {
    let (keys, encoding) = (request.keys.take(), request.encoding);
    let operation = operation_of(request, name, true)?;
    let keys =
        keys.as_deref().map(|list| Keys::parse("keys", Some(list), encoding, app.limits.batch_keys)).transpose()?;
    Ok((operation, keys.map(Keys::into_owned), encoding))
}

/// The one change that a preview or a handoff is asked for.
pub fn operation_of(request: PreviewRequest, name: &str, remap: bool) -> Result<Operation> {
    let PreviewRequest { add, remove, patch, ring, version, .. } = request;
    Ok(match (add.is_some() || remove.is_some(), patch, ring, version) {
        (_, None, None, None) => Operation::Change(NodeChanges { add, remove }.into_change()?),
        (false, Some(node), None, None) => {
            let (id, fields) = node.into_parts("patch")?;
            Operation::Change(Change::PatchNode { id, fields })
        }
        (false, None, Some(ring), None) => Operation::Change(Change::Define { spec: ring.into_spec_of(name)?, remap }),
        (false, None, None, Some(version)) => Operation::Rollback(version),
        _ => {
            Err(Problem::invalid("give one change at a time: `add` and `remove`, or `patch`, or `ring`, or `version`"))?
        }
    })
}

fn diff_between(before: &Ring, after: &Ring, existed: bool, doubts: Vec<String>) -> Diff {
    let diff = before.diff(after);
    let transfers = diff.transfers.iter().map(|transfer| Transfer {
        from: transfer.from.map(|node| before.node(node).id.to_string()),
        to: transfer.to.map(|node| after.node(node).id.to_string()),
        share: transfer.share,
    });
    let (old, new) = (before.definition(), after.definition());
    let changed = !existed || old != new;
    let delta = Delta::between(existed.then_some(old), new);
    let of_nodes =
        delta.nodes.iter().flat_map(|&node| node.fields().into_iter().map(move |field| (Some(&node.node().id), field)));
    let changes = delta.fields().into_iter().chain(delta.reordering()).map(|field| (None, field)).chain(of_nodes);
    let changes = changes.map(|(id, ring::FieldChange { field, from, to })| FieldChange {
        node: id.map(ToString::to_string),
        field,
        from,
        to,
    });
    let ids = |is_wanted: fn(&&ring::NodeDelta) -> bool| {
        delta.nodes.iter().filter(is_wanted).map(|node| node.node().id.to_string()).collect()
    };
    Diff {
        moved: diff.moved,
        holders_moved: diff.holders_moved,
        copies: old.copies.max(new.copies),
        transfers: transfers.collect(),
        sampled: diff.sampled,
        truncated: diff.truncated,
        changed,
        added: ids(|node| matches!(node, ring::NodeDelta::Added(_))),
        removed: ids(|node| matches!(node, ring::NodeDelta::Removed(_))),
        remap: old.placement != new.placement,
        handoff_required: false,
        gaining: Vec::new(),
        summary: if changed { delta.summary() } else { "no change".to_owned() },
        changes: changes.collect(),
        doubts,
        zone_skew: after.zone_skew(),
        moves: None,
        holders: None,
    }
}

/// A [`Diff`] whose lists of keys are not made ahead.
#[derive(Serialize)]
struct PreviewAnswer<'a> {
    #[serde(flatten)]
    diff: Diff,
    #[serde(skip_serializing_if = "Option::is_none")]
    moves: Option<Moves<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    holders: Option<Holders<'a>>,
}

/// Worked out while it is written, so that the limit on an answer also bounds the memory.
struct Moves<'a> {
    before: &'a Ring,
    after: &'a Ring,
    keys: &'a [Vec<u8>],
    encoding: Option<Encoding>,
}

impl Serialize for Moves<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(None)?;
        for_each_move(self.before, self.after, self.keys, self.encoding, |_, moved| list.serialize_element(&moved))?;
        list.end()
    }
}

struct Holders<'a> {
    ring: &'a Ring,
    keys: &'a [Vec<u8>],
}

impl Serialize for Holders<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut list, mut holders) = (serializer.serialize_seq(None)?, self.ring.holders());
        for place in self.ring.places(self.keys) {
            list.serialize_element(&Ids(self.ring, holders.list(place)))?;
        }
        list.end()
    }
}
