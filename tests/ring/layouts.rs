//! The layouts that no released algorithm makes, each under an algorithm defined here.

use std::sync::Arc;

use ringway::ring::algorithm::{Loser, Points, Recipe, Scorer, Shape, Ties, Weights, Winner};
use ringway::ring::layout::ScoreKey;

use super::lists::spread_over_zones;
use super::*;

const WIDE: Algorithm =
    Algorithm { name: "wide", about: "", weights: Weights::Any, settings: &[], recipe: |_| Arc::new(Wide) };
const SCORED: Algorithm =
    Algorithm { name: "scored", about: "", weights: Weights::None, settings: &[], recipe: |_| Arc::new(Scored) };

fn hash(text: impl AsRef<[u8]>) -> u64 {
    KeyHash::Xxh64.one(text.as_ref())
}

#[derive(Debug)]
struct Wide;

impl Recipe for Wide {
    fn key_hash(&self) -> KeyHash {
        KeyHash::Xxh64
    }

    fn shape(&self) -> Shape<'_> {
        Shape::WideCircle(self)
    }
}

impl Points<u64> for Wide {
    fn ties(&self) -> Ties {
        Ties { winner: Winner::SmallerId, loser: Loser::Follows }
    }

    fn point_count(&self, weight: f64) -> u64 {
        (20.0 * weight) as u64
    }

    fn points(&self, id: &str, count: u64) -> Vec<u64> {
        (0..count).map(|i| hash(format!("{id}_{i}"))).collect()
    }
}

#[derive(Debug)]
struct Scored;

impl Recipe for Scored {
    fn key_hash(&self) -> KeyHash {
        KeyHash::Xxh64
    }

    fn shape(&self) -> Shape<'_> {
        Shape::Scores(self)
    }
}

/// Few enough values that ties are common.
fn score(id: &str, key: &[u8]) -> u64 {
    hash([id.as_bytes(), key].concat()) % 64
}

impl Scorer for Scored {
    fn prepare(&self, nodes: &[&Node]) -> Box<ScoreKey> {
        let ids: Vec<_> = nodes.iter().map(|node| node.id.clone()).collect();
        Box::new(move |key, scores| scores.extend(ids.iter().map(|id| score(id, key))))
    }
}

/// A key's sequence, straight from the algorithm's definition.
fn naive_sequence(ring: &Ring, key: &str) -> Vec<NodeIndex> {
    let up = (0..).zip(ring.definition().nodes.values()).filter(|(_, node)| node.is_up());
    let ranks = |node: &Node| match ring.definition().placement.algorithm().name {
        "scored" => vec![!score(&node.id, key.as_bytes())],
        _ => Wide
            .points(&node.id, Wide.point_count(node.weight))
            .iter()
            .map(|point| point.wrapping_sub(hash(key)))
            .collect(),
    };
    let mut ranked: Vec<_> =
        up.filter_map(|(index, node)| Some((ranks(node).into_iter().min()?, &node.id, index))).collect();
    ranked.sort();
    ranked.into_iter().map(|(.., index)| index).collect()
}

/// A ring that has been through a change, and the ring before it.
fn any_pair() -> impl Strategy<Value = (PlacementSpec, Vec<Vec<NodeSpec>>)> {
    prop::sample::select(&[&WIDE, &SCORED][..]).prop_flat_map(|algorithm| {
        let settings = PlacementSpec { algorithm: Some(algorithm), ..PlacementSpec::default() };
        (Just(settings.clone()), prop::collection::vec(any_nodes(&settings), 2))
    })
}

#[test]
fn owners_lists_and_assignments_follow_each_keys_sequence() {
    let keys = keys(30);
    check(150, any_pair(), |(settings, lists)| {
        let ring = changed(&create(settings, lists[0].clone()), &listing(lists[1].clone()));
        let sequences: Vec<_> = keys.iter().map(|key| naive_sequence(&ring, key)).collect();
        assert_eq!(ring.owners(&keys), sequences.iter().map(|sequence| sequence.first().copied()).collect());
        for (place, sequence) in ring.places(&keys).zip(&sequences) {
            let full = spread_over_zones(&ring, sequence.iter().copied());
            (1..=IDS.len()).for_each(|n| assert_eq!(ring.lister(n).list(place), &full[..n.min(full.len())]));
        }

        let Some(assigned) = ring.assign(&keys, 1.0).unwrap() else { return assert!(sequences[0].is_empty()) };
        let total: f64 = sequences[0].iter().map(|&node| ring.node(node).weight).sum();
        let room = |node: NodeIndex| {
            let load = assigned.iter().filter(|&&other| other == node).count();
            (30.0 * ring.node(node).weight / total - 1e-9).ceil() - load as f64
        };
        for (sequence, &node) in sequences.iter().zip(&assigned) {
            assert!(room(node) >= 0.0);
            assert!(sequence.iter().take_while(|&&other| other != node).all(|&passed| room(passed) == 0.0));
        }
    });
}

#[test]
fn shares_are_exact_on_a_wide_circle_and_sampled_from_scores() {
    let keys = keys(20_000);
    check(12, any_pair(), |(settings, lists)| {
        let before = create(settings.clone(), lists[0].clone());
        let after = changed(&before, &listing(lists[1].clone()));
        let (old, new) = (owner_ids(&before, &keys), owner_ids(&after, &keys));
        let is_near = |share: f64, count: usize| (share - count as f64 / 20_000.0).abs() < 0.02;

        let diff = before.diff(&after);
        assert_eq!(diff.sampled, name_of(&settings) == "scored");
        assert!(is_near(diff.moved, old.iter().zip(&new).filter(|(from, to)| from != to).count()));
        for (id, node) in before.definition().nodes.keys().zip(before.balance().shares) {
            assert!(is_near(node.share, old.iter().filter(|owner| **owner == Some(id)).count()));
        }
    });
}
