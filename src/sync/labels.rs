//! What a node's labels remember, so that any copy of `sync` can tell its own work from an operator's.

use crate::ring::Node;
use crate::wire::NodeInput;

use super::source::Candidate;

/// The source that the node came from.
const SOURCE: &str = "ringway.sync";
/// The weight that the source last gave it, unless that was 1.
const WEIGHT: &str = "ringway.sync.weight";

pub fn source_of(node: &Node) -> Option<&str> {
    node.meta.get(SOURCE).map(String::as_str)
}

pub fn source_weight(node: &Node) -> f64 {
    node.meta.get(WEIGHT).and_then(|weight| weight.parse().ok()).unwrap_or(1.0)
}

pub fn is_reweighted(node: &Node) -> bool {
    node.weight != source_weight(node)
}

/// The fields in which `node` differs from what `source` says of it. The weight is left to an operator who has set one.
pub fn differences(node: &Node, source: &str, candidate: &Candidate, weight: f64) -> NodeInput {
    let mut meta = node.meta.clone();
    meta.extend(candidate.meta.clone());
    meta.insert(SOURCE.to_owned(), source.to_owned());
    meta.remove(WEIGHT);
    meta.extend((weight != 1.0).then(|| (WEIGHT.to_owned(), weight.to_string())));
    NodeInput {
        address: (node.address() != candidate.address).then(|| candidate.address.clone()),
        weight: Some(weight).filter(|&weight| weight != node.weight && !is_reweighted(node)),
        zone: candidate.zone.clone().filter(|zone| node.zone.as_ref() != Some(zone)),
        meta: Some(meta).filter(|meta| *meta != node.meta),
        ..NodeInput::default()
    }
}
