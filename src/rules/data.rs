//! What keeps a data ring's promise: every node that is read has every acknowledged write.
//!
//! A key's holders come from placement alone, so no outage moves it. [`check_nothing_moves`] stops every write that
//! could, which leaves only handoffs. Their steps must pass [`check_kept_side`] before anything is deleted.

use std::sync::Arc;

use foldhash::HashSet;

use super::doubts::shown;
use super::{Error, ListedFollower};
use crate::ring::{Definition, Delta, Node, Phase, Ring};

/// How many nodes or followers a message names.
const NAMED: usize = 5;

/// The one gate for every write but a handoff. It goes by the inputs of placement, since a diff may be only a sample.
pub fn check_nothing_moves(before: Option<&Definition>, after: &Definition) -> Result<(), Error> {
    // A ring with no nodes has no data yet.
    let has_data = |before: &&Definition| !before.nodes.is_empty() || before.handoff.is_some();
    let Some(before) = before.filter(|before| before.is_data() || after.is_data()).filter(has_data) else {
        return Ok(());
    };
    let other_sides = before.other_side().zip(after.other_side());
    if before.holds_like(after) && other_sides.is_none_or(|(before, after)| before.holds_like(after)) {
        return Ok(());
    }
    if before.handoff.is_some() {
        return Err(Error::HandoffUnderWay);
    }
    let change =
        Delta::between(Some(&before.own_side()), &Definition { mode: before.mode, ..after.own_side() }).summary();
    Err(Error::HandoffRequired { change, changes_mode: before.mode != after.mode })
}

/// Refuses to give up the side `dropped` while an expired node of `kept` holds some key that moves.
///
/// `phase` is the one that the handoff is in, which decides the way on.
pub fn check_kept_side(kept: &Ring, dropped: &Ring, phase: Phase, keeps_old: bool) -> Result<(), Error> {
    let (expired, has_no_other) = kept.expired_holders_of_moves(dropped);
    // A side that gave no node a key has nothing to delete, as when a node was only to be taken down.
    if expired.is_empty() || (keeps_old && dropped.gaining_over(kept).is_empty()) {
        return Ok(());
    }
    let risk = match has_no_other {
        true => "some of those keys have no other holder there, so deleting the other side's copies may lose them",
        false => "deleting the other side's copies would leave those keys with fewer copies that are within reach",
    };
    let way_on = match phase {
        Phase::Cleaning => "end the cleaning without deleting anything",
        _ if keeps_old => "abort by force, end the cleaning without deleting anything",
        // Going back would give up the only copies that are left.
        Phase::Switched if !has_no_other && dropped.expired_holders_of_moves(kept).1 => {
            "advance by force, end the cleaning without deleting anything"
        }
        _ => "abort the handoff",
    };
    Err(Error::HolderOut(format!(
        "the side to be kept has an expired holder of keys that move ({}); {risk}. Bring it back first. If it is gone \
         for good, {way_on}, and then take it down or remove it, if the ring still has it",
        some_ids(&expired)
    )))
}

/// Deleting a data ring is doubted.
pub fn check_deletion(ring: &Definition, force: bool) -> Result<(), Error> {
    let doubt = "the ring holds data, and without it nobody could tell which node has a key; empty its nodes first";
    if ring.is_data() && !force { Err(Error::Doubtful(vec![doubt.to_owned()])) } else { Ok(()) }
}

/// The doubts about a change of mode, a data ring's first nodes, and its addresses.
///
/// `returned` has the nodes that were expired and registered again. Those may bring a new address.
pub(super) fn doubts(before: Option<&Definition>, after: &Definition, returned: &HashSet<Arc<str>>) -> Vec<String> {
    let was_data = before.is_some_and(Definition::is_data);
    if !after.is_data() {
        let doubt = "as a cache, the ring would let any change or outage move keys away from their data; keep its mode";
        return Vec::from_iter(was_data.then(|| doubt.to_owned()));
    }
    let mut doubts = Vec::new();
    let out = Vec::from_iter(after.nodes.values().filter(|node| !node.is_up()).map(|node| &**node));
    // An undeleted ring is confirmed instead.
    if !was_data && !after.is_unconfirmed && !out.is_empty() {
        doubts.push(format!(
            "some nodes are out ({}), so their keys have gone to others, where a data ring does not look; \
             bring them back with their data, or remove them, first",
            some_ids(&out)
        ));
    }
    if before.is_none_or(|before| before.nodes.is_empty()) && !after.is_unconfirmed {
        let (count, copies) = (after.answering().iter().filter(|&&answers| answers).count(), after.copies as usize);
        doubts.extend((1..copies).contains(&count).then(|| {
            format!(
                "the ring is to keep {copies} copies, and would start with only {count} to hold them; \
                 give it all its first nodes at once"
            )
        }));
    }
    let moved = |node: &Arc<Node>| {
        let old = before?.member(&node.id).filter(|old| !old.pending && old.address() != node.address())?;
        (!returned.contains(&node.id)).then(|| {
            format!(
                "node {} holds data at {}, which does not follow it to {}; add the new server as another node, by a handoff",
                shown(&node.id),
                shown(old.address()),
                shown(node.address())
            )
        })
    };
    doubts.extend(after.members().filter_map(moved));
    doubts
}

/// Refuses a handoff from `old` to `new` that would leave a key with no holder, and gives the doubts about any other.
pub(super) fn judge_handoff(
    old: &Definition,
    new: &Definition,
    followers: &[ListedFollower],
) -> Result<Vec<String>, Error> {
    let mut doubts = Vec::new();
    let exports = Vec::from_iter(followers.iter().filter(|follower| follower.is_export).map(|export| &*export.id));
    if !exports.is_empty() {
        doubts.push(format!(
            "a proxy is configured from this ring ({}), and writes to one side only, so its writes would be lost; \
             stop the writes through it, and its export, first",
            some_of(&exports)
        ));
    }
    if old.placement.proxy != new.placement.proxy {
        doubts.push(
            "`proxy` would change, so a proxy would look for data under other keys or in another database, and no \
             handoff sees that move; keep it as it is"
                .to_owned(),
        );
    }
    // Building takes a while, and with every node up there is nothing to look for.
    if old.nodes.values().chain(new.nodes.values()).all(|node| node.is_up()) {
        return Ok(doubts);
    }
    let old = Ring::build(old.own_side(), None);
    let new = Ring::build(new.own_side(), Some(&old));
    if new.leaves_a_key_unheld() {
        return Err(Error::KeyWithoutHolder);
    }
    let gaining = new.gaining_over(&old);
    let (sources, has_no_other) = old.expired_holders_of_moves(&new);
    if has_no_other && !gaining.is_empty() {
        doubts.push(format!(
            "some keys that move are held only by nodes that are expired (among {}), so they cannot be copied, and \
             cleaning the nodes that gain them may delete their last copies; bring those holders back first, unless \
             their keys are to be given up",
            some_ids(&sources)
        ));
    }
    let expired = Vec::from_iter(gaining.into_iter().filter(|node| node.expired));
    if !expired.is_empty() {
        doubts.push(format!(
            "keys would go to nodes that are expired ({}), so writes to them would fail, and what those nodes still \
             hold of them cannot be cleaned; bring them back first",
            some_ids(&expired)
        ));
    }
    Ok(doubts)
}

fn some_ids(nodes: &[&Node]) -> String {
    some_of(&Vec::from_iter(nodes.iter().map(|node| &*node.id)))
}

pub(super) fn some_of(ids: &[&str]) -> String {
    let named = Vec::from_iter(ids.iter().take(NAMED).map(|id| shown(id))).join(", ");
    match ids.len().saturating_sub(NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
