use ringway::ring::{Algorithm, Definition, PlacementSpec, Ring};
use ringway::rules::{Change, Draft, Limits, NodeSpec, RingSpec, Scope};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

pub fn address(node: usize) -> String {
    format!("10.0.{}.{}:20880", node / 250, node % 250 + 1)
}

pub fn keys(count: usize) -> Vec<String> {
    (0..count).map(|i| format!("user:{}:profile", i * 7919 + 1_000_003)).collect()
}

/// All that a write computes: checking the change, the next definition and its circle.
pub fn changed(ring: Option<&Ring>, change: &Change) -> Ring {
    let lapsed = Default::default();
    let mut draft = Draft::new(ring.map(Ring::definition), Limits::default(), &lapsed);
    draft.apply(change, Scope::AllNodes).unwrap();
    let next: Definition = draft.finish().unwrap();
    Ring::build(next, ring)
}

pub fn using(algorithm: &str) -> PlacementSpec {
    PlacementSpec { algorithm: Algorithm::named(algorithm).ok(), ..PlacementSpec::default() }
}

pub fn create(placement: PlacementSpec, nodes: impl Iterator<Item = NodeSpec>) -> Ring {
    let spec = RingSpec { mode: None, placement, copies: None, table: None, nodes: Some(nodes.collect()) };
    changed(None, &Change::Define { spec, remap: false })
}

pub fn plain_nodes(count: usize) -> impl Iterator<Item = NodeSpec> {
    (0..count).map(|node| NodeSpec::bare(address(node)))
}

pub fn add_node(node: usize) -> Change {
    Change::PutNode { node: NodeSpec::bare(address(node)), create_only: true }
}
