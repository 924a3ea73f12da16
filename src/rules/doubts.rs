//! Changes that are legal, but almost surely mistakes.
//!
//! Only what a change brings in is judged, so that a stored ring never becomes unwritable.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use icu_normalizer::ComposingNormalizer;
use icu_properties::CodePointSetData;
use icu_properties::props::DefaultIgnorableCodePoint;

use super::{Change, pasted};
use crate::ring::{Definition, Delta, Node, NodeDelta, Quoted, without_password};

const MOST_DOUBTS: usize = 10;

/// What a change is judged on.
#[derive(Clone, Copy)]
pub struct Scrutiny {
    nodes: bool,
    outage: bool,
}

impl Scrutiny {
    pub const FULL: Scrutiny = Scrutiny { nodes: true, outage: true };

    /// The most that any of these changes to `before` calls for.
    pub(super) fn of<'a>(changes: impl Iterator<Item = &'a Change> + Clone, before: Option<&Definition>) -> Scrutiny {
        let has_ttl = |id: &str| before.and_then(|before| before.nodes.get(id)).is_some_and(|node| node.has_ttl());
        // One node may always leave or be taken out, even if it is the last.
        let is_about_one_node = |change: &Change| match change {
            Change::Define { .. } | Change::Restore(_) => false,
            Change::Nodes { add, remove } => matches!((&add[..], &remove[..]), ([], [id]) if has_ttl(id)),
            _ => true,
        };
        Scrutiny {
            // What a rollback brings back was accepted once.
            nodes: changes.clone().any(|change| !matches!(change, Change::Restore(_))),
            outage: !changes.clone().all(is_about_one_node),
        }
    }
}

/// Each names a cause and the likely fix.
pub fn doubts(before: Option<&Definition>, after: &Definition, scrutiny: Scrutiny) -> Vec<String> {
    let mut doubts = Vec::new();
    let can_answer = |definition: &Definition| definition.answering().contains(&true);
    if scrutiny.outage && !can_answer(after) && before.is_some_and(can_answer) {
        doubts.push(
            "the ring would be left with no node to answer, so every lookup would fail; keep one that is up and has weight"
                .to_owned(),
        );
    }
    if scrutiny.nodes {
        let delta = Delta::between(before, after);
        let is_remap = before.is_some_and(|before| before.placement != after.placement);
        doubts.extend(delta.nodes.iter().filter_map(|&node| about_texts(node)));
        doubts.extend(about_ids(before, after, &delta));
        doubts.extend(about_zones(before, after, &delta));
        if is_remap || delta.nodes.iter().any(|&node| brings(node, |node| Some(&node.weight)).is_some()) {
            doubts.extend(about_weights(before, after));
        }
    }
    at_most_a_few(doubts)
}

pub(super) fn at_most_a_few(mut doubts: Vec<String>) -> Vec<String> {
    if let Some(more @ 2..) = doubts.len().checked_sub(MOST_DOUBTS - 1) {
        doubts.truncate(MOST_DOUBTS - 1);
        doubts.push(format!("there are {more} more doubts"));
    }
    doubts
}

/// A field's value, if the change gives it to the node.
fn brings<'a, T: PartialEq + ?Sized>(delta: NodeDelta<'a>, field: impl Fn(&'a Node) -> Option<&'a T>) -> Option<&'a T> {
    match delta {
        NodeDelta::Added(node) => field(node),
        NodeDelta::Changed { before, after } => field(after).filter(|&value| field(before) != Some(value)),
        NodeDelta::Removed(_) => None,
    }
}

pub(super) fn shown(text: &str) -> String {
    Quoted(&without_password(text)).to_string()
}

fn about_texts(delta: NodeDelta) -> Option<String> {
    let id = &delta.node().id;
    let is_invisible = |&c: &char| {
        !c.is_ascii() && (c.is_whitespace() || CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c))
    };
    let texts = [
        ("id", brings(delta, |node| Some(&*node.id))),
        ("address", brings(delta, |node| node.address.as_deref())),
        ("zone", brings(delta, |node| node.zone.as_deref())),
    ];
    let invisible = texts.into_iter().find_map(|(field, text)| Some((field, text?.chars().find(is_invisible)?)));
    if let Some((field, character)) = invisible {
        let code = u32::from(character);
        return Some(format!(
            "the {field} of node {} holds the invisible character U+{code:04X}; type it again",
            shown(id)
        ));
    }
    let NodeDelta::Added(_) = delta else { return None };
    let mistake = match without_password(id) != **id {
        true => "seems to hold a password, which every answer would repeat; give only host:port or a name as the id",
        false => pasted::mistake_in(id)?,
    };
    Some(format!("node id {} {mistake}", shown(id)))
}

/// The algorithm's own doubts, about the nodes that are new to it.
fn about_ids<'a>(
    before: Option<&Definition>,
    after: &'a Definition,
    delta: &Delta<'a>,
) -> impl Iterator<Item = String> + use<'a> {
    let ids: Vec<&Arc<str>> =
        match before.is_some_and(|before| before.placement.algorithm() == after.placement.algorithm()) {
            true => delta.nodes.iter().filter_map(|&node| brings(node, |node| Some(&node.id))).collect(),
            false => after.nodes.keys().collect(),
        };
    ids.into_iter()
        .filter_map(|id| after.placement.recipe().doubt_id(id).map(|doubt| format!("node id {} {doubt}", shown(id))))
}

fn about_zones(before: Option<&Definition>, after: &Definition, delta: &Delta) -> Vec<String> {
    fn zones(definition: &Definition) -> impl Iterator<Item = &str> {
        definition.nodes.values().filter_map(|node| node.zone.as_deref())
    }
    if delta.nodes.iter().all(|&node| brings(node, |node| node.zone.as_deref()).is_none()) {
        return Vec::new();
    }
    let (known, mut seen): (HashSet<_>, HashSet<_>) =
        (before.into_iter().flat_map(zones).collect(), HashSet::default());
    let mut spellings = HashMap::default();
    let doubt = |zone| {
        let first = *spellings.entry(ComposingNormalizer::new_nfkc().normalize(zone).to_lowercase()).or_insert(zone);
        (first != zone && !(known.contains(first) && known.contains(zone))).then(|| {
            format!(
                "zones {} and {} differ only in case or Unicode form, and would count as two; spell them alike",
                Quoted(first),
                Quoted(zone)
            )
        })
    };
    zones(after).filter(|zone| seen.insert(*zone)).filter_map(doubt).collect()
}

fn about_weights(before: Option<&Definition>, after: &Definition) -> Vec<String> {
    let mut left_out = too_light(after);
    if let Some(before) = before.filter(|_| !left_out.is_empty()) {
        let known: HashMap<_, _> = too_light(before).into_iter().map(|node| (&node.id, node.weight)).collect();
        left_out.retain(|node| known.get(&node.id) != Some(&node.weight));
    }
    let (unit, fix) = match after.table.owners.len() {
        0 if after.placement.settings().0.contains_key("table_size") => ("slot", "give the ring a larger table_size"),
        0 => ("point", "raise it, or lower the others"),
        _ => ("slot", "raise it, or give the ring more slots"),
    };
    let doubt = |node: &Node| {
        format!("node {} would get no {unit}, and so no key, with weight {}; {fix}", shown(&node.id), node.weight)
    };
    left_out.into_iter().map(doubt).collect()
}

/// The nodes that have weight, and would take no key even if all were up.
fn too_light(definition: &Definition) -> Vec<&Node> {
    let nodes = definition.nodes.values().zip(definition.as_if_all_up().answering());
    nodes.filter(|(node, answers)| node.weight > 0.0 && !answers).map(|(node, _)| &**node).collect()
}
