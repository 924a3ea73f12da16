//! Copies of `sync` against the real rules of a ring, on a clock that is stepped by hand.

use foldhash::HashMap;

use super::*;
use crate::ring::State;
use crate::rules::{Change, Draft, Limits, NodeFields, Scope};
use crate::wire::NodeChanges;

const RULES: Rules = Rules {
    interval: Duration::from_secs(2),
    keep_place_for: Duration::from_secs(600),
    patience: Duration::from_secs(30),
    flushes: true,
    is_dry_run: false,
};

struct World {
    ring: Definition,
    copies: Vec<Fleet>,
    now: Instant,
    vouched: HashMap<String, Instant>,
    versions: usize,
    flushed: Vec<String>,
}

impl World {
    /// Each copy has registered `a` to `d`.
    fn of(source: &str, copies: usize) -> World {
        let copies = (0..copies).map(|_| Fleet::new(RULES, Some(&source.parse().unwrap()), None)).collect();
        let (ring, now) = (Definition::default(), Instant::now());
        let mut world = World { ring, copies, now, vouched: HashMap::default(), versions: 0, flushed: Vec::new() };
        (0..world.copies.len()).for_each(|copy| world.tell(copy, "a b c d"));
        world.run(1);
        assert_eq!((world.up(), std::mem::take(&mut world.versions)), ("abcd".into(), 1));
        world
    }

    /// Each node is `ID`, `ID@ADDRESS` or `ID*WEIGHT`.
    fn tell(&mut self, copy: usize, nodes: &str) {
        let candidate = |node: &str| {
            let (node, weight) = node.split_once('*').unwrap_or((node, "1"));
            let (id, address) = node.split_once('@').unwrap_or((node, node));
            Candidate { weight: weight.parse().unwrap(), ..Candidate::at(id, address) }
        };
        self.copies[copy].hear(Some(&nodes.split(' ').map(candidate).collect()), self.now);
    }

    fn run(&mut self, seconds: u32) {
        for copy in (0..2 * seconds).flat_map(|_| 0..self.copies.len()).collect::<Vec<_>>() {
            let plan = self.copies[copy].plan(&self.ring, self.now);
            let beating = plan.alive.iter().chain(plan.register.iter().map(|entry| &entry.id));
            self.vouched.extend(beating.map(|id| (id.clone(), self.now)));
            let lapsed = plan.failing.into_iter().filter(|id| self.now - self.vouched[id] > Duration::from_secs(5));
            self.apply(Change::Eject(lapsed.chain(plan.gone).collect()), Scope::NodesWithTtl);
            let add = plan.register.iter().map(|entry| entry.node.clone().into()).collect();
            let change = NodeChanges { add: Some(add), remove: Some(plan.remove) }.into_change().unwrap();
            self.apply(change, Scope::NodesWithTtl);
            for entry in plan.register {
                self.copies[copy].registered(&entry.id);
                self.flushed.extend(entry.needs_flush.then_some(entry.id));
            }
            self.now += Duration::from_millis(500) / self.copies.len() as u32;
        }
    }

    fn apply(&mut self, change: Change, scope: Scope) {
        let lapsed = HashSet::default();
        let mut draft = Draft::new(Some(&self.ring), Limits::default(), &lapsed);
        draft.apply(&change, scope).unwrap();
        if let Some(next) = draft.finish() {
            (self.ring, self.versions) = (next, self.versions + 1);
        }
    }

    fn patch(&mut self, id: &str, fields: NodeFields) {
        self.apply(Change::PatchNode { id: id.into(), fields }, Scope::AllNodes);
    }

    fn up(&self) -> String {
        self.ring.nodes.values().filter(|node| node.is_up()).map(|node| &*node.id).collect()
    }

    fn weights(&self) -> Vec<f64> {
        self.ring.nodes.values().map(|node| node.weight).collect()
    }
}

#[test]
fn a_node_that_leaves_is_out_at_once_keeps_its_place_and_is_flushed_on_its_return() {
    let mut world = World::of("consul:s", 1);
    world.tell(0, "a c d");
    world.run(1);
    assert_eq!(world.up(), "acd");
    world.run(500);
    world.tell(0, "a c d b@new");
    world.run(700);
    assert_eq!((world.up(), world.ring.nodes["b"].address(), world.versions), ("abcd".into(), "new", 2));

    world.tell(0, "a c d");
    world.run(601);
    assert_eq!(world.ring.nodes.len(), 3);
    world.tell(0, "a b c d e");
    world.run(1);
    assert_eq!((world.up(), world.flushed), ("acdbe".into(), vec!["b".to_owned(); 2]));
}

#[test]
fn a_node_that_moves_is_flushed_only_where_it_has_been_before() {
    let mut world = World::of("consul:s", 1);
    for (address, flushes) in [("spare", 0), ("other", 0), ("b", 1), ("spare", 2)] {
        world.tell(0, &format!("a b@{address} c d"));
        world.run(1);
        assert_eq!((world.ring.nodes["b"].address(), world.flushed.len()), (address, flushes));
    }
}

#[test]
fn a_copy_that_lags_undoes_nothing() {
    let mut world = World::of("consul:s", 2);
    for nodes in ["a c d", "a b@new c d", "a b@newer c d"] {
        for copy in [0, 1] {
            world.tell(copy, nodes);
            world.run(6);
        }
    }
    assert_eq!((world.up(), world.ring.nodes["b"].address(), world.versions), ("abcd".into(), "newer", 3));
}

#[test]
fn copies_that_never_agree_come_to_rest() {
    let mut world = World::of("consul:s", 2);
    world.tell(0, "a c d");
    world.run(3600);
    assert_eq!((world.up(), world.versions), ("abcd".into(), 2));

    world.tell(0, "a@elsewhere c d");
    world.run(3600);
    assert!(world.versions < 25, "{}", world.versions);
}

#[test]
fn a_copy_whose_source_is_in_trouble_brings_nobody_back() {
    let mut world = World::of("consul:s", 2);
    world.copies[1].hear(None, world.now);
    world.tell(0, "a c d");
    world.run(300);
    assert_eq!((world.up(), world.versions), ("acd".into(), 1));
}

#[test]
fn losing_most_nodes_is_believed_only_if_it_lasts() {
    let mut world = World::of("consul:s", 1);
    world.tell(0, "a");
    world.run(29);
    world.tell(0, "a b c d");
    world.run(60);
    assert_eq!(world.versions, 0);

    // Nor does it count as lasting while the source fails.
    world.tell(0, "a");
    world.copies[0].hear(None, world.now);
    world.run(60);
    assert_eq!(world.versions, 0);
    world.tell(0, "a b");
    world.run(1);
    assert_eq!(world.up(), "ab");
    world.run(60);
    world.tell(0, "a b c d");
    world.run(1);
    world.tell(0, "a");
    world.run(31);
    assert_eq!(world.up(), "a");
}

#[test]
fn an_operators_weight_and_down_outlast_the_source_and_a_restart() {
    let mut world = World::of("consul:s", 1);
    world.patch("a", NodeFields { weight: Some(0.5), ..NodeFields::default() });
    world.patch("b", NodeFields { down: Some(true), ..NodeFields::default() });
    world.copies[0] = Fleet::new(RULES, Some(&"consul:s".parse().unwrap()), None);
    world.tell(0, "a*2 b c*2 d");
    world.run(1);
    world.tell(0, "c*3 d");
    world.run(700);
    world.tell(0, "a*3 b c*3 d");
    world.run(20);
    assert_eq!((world.up(), world.weights()), ("acd".into(), vec![0.5, 1.0, 3.0, 1.0]));

    world.patch("b", NodeFields { down: Some(false), ..NodeFields::default() });
    assert_eq!(world.ring.nodes["b"].state(), State::Expired);
    world.run(1);
    assert_eq!((world.up(), world.flushed), ("abcd".into(), vec!["a".to_owned(), "b".to_owned()]));
}

#[test]
fn a_new_copy_finds_who_left_meanwhile_and_leaves_other_nodes_alone() {
    let mut world = World::of("consul:s", 1);
    let fixed = NodeChanges { add: Some(vec!["x".into()]), remove: None };
    world.apply(fixed.into_change().unwrap(), Scope::AllNodes);
    world.copies[0] = Fleet::new(RULES, Some(&"consul:s".parse().unwrap()), None);
    world.tell(0, "a b c");
    world.run(7);
    assert_eq!((world.up(), &*world.ring.nodes["x"]), ("abcx".into(), &Node::new("x")));
}

#[test]
fn equal_srv_weights_mean_nothing_until_some_have_differed() {
    let mut world = World::of("srv:s", 1);
    for (nodes, weights) in
        [("a*25 b*25 c*25 d*25", [1.0; 4]), ("a*2 b*4 c*2 d*2", [2.0, 4.0, 2.0, 2.0]), ("a*2 b*2 c*2 d*2", [2.0; 4])]
    {
        world.tell(0, nodes);
        world.run(1);
        assert_eq!(world.weights(), weights);
    }
}

#[test]
fn during_a_handoff_states_and_addresses_go_on_and_the_rest_waits() {
    let mut world = World::of("consul:s", 1);
    let mut new = world.ring.clone();
    new.nodes.shift_remove("a");
    world.ring = crate::rules::handoff::begin(&world.ring, new, 0).unwrap();
    std::mem::swap(&mut world.ring.nodes, &mut world.ring.handoff.as_mut().unwrap().other.nodes);
    // The rules would refuse a join, a removal or a new weight, and that would fail the test.
    world.tell(0, "a@moved b*3 c e");
    world.run(700);
    assert_eq!((world.up(), world.weights()), ("bc".into(), vec![1.0; 3]));
    assert_eq!((world.ring.member("a").unwrap().address(), world.versions), ("moved", 2));

    world.ring.handoff = None;
    world.tell(0, "b*3 c e");
    world.run(1);
    assert_eq!((world.up(), world.weights()), ("bce".into(), vec![3.0, 1.0, 1.0]));
}
