//! Three replicas under writes and lookups, while they and their database fail.
//!
//! Every write adds or removes a node that no other write names, so a set of nodes is a model of
//! which writes took effect.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, RwLock};

use crate::support::*;

struct Attempt {
    node: String,
    adds: bool,
    /// The version, if the write was acknowledged.
    acknowledged: Option<u64>,
    /// It was refused with a promise that nothing changed.
    denied: bool,
}

/// The nodes of each version, along one line of the database's history.
type Timeline = BTreeMap<u64, Value>;

struct Cluster {
    replicas: [Mutex<Server>; 3],
    /// Writers hold this for reading, so that they can be held still.
    gate: RwLock<()>,
    attempts: Mutex<Vec<Attempt>>,
    acknowledged: AtomicUsize,
    done: AtomicBool,
    keys: Vec<String>,
}

impl Cluster {
    fn api(&self, replica: usize) -> Api {
        Api::clone(&self.replicas[replica].lock().unwrap())
    }

    fn write(&self, writer: u64) {
        let (mut random, mut mine) = (fastrand::Rng::with_seed(writer), Vec::new());
        for serial in (0..).take_while(|_| !self.done.load(Relaxed)) {
            sleep(Duration::from_millis(10));
            let _gate = self.gate.read().unwrap();
            let adds = mine.len() < 4;
            let node = if adds { format!("w{writer}-{serial}") } else { mine.remove(0) };
            let change = json!({if adds { "add" } else { "remove" }: [node]});
            let reply = self.api(random.usize(..3)).try_send("PATCH", "r/nodes", change.to_string()).ok();
            assert!(reply.as_ref().is_none_or(|reply| matches!(reply.status, 200 | 503)), "{reply:?}");
            let body = reply.map(|reply| reply.body).unwrap_or_default();
            let acknowledged = body["version"].as_u64();
            self.acknowledged.fetch_add(acknowledged.is_some().into(), Relaxed);
            mine.extend(acknowledged.filter(|_| adds).map(|_| node.clone()));
            self.attempts.lock().unwrap().push(Attempt {
                node,
                adds,
                acknowledged,
                denied: body["may_have_applied"] == false,
            });
        }
    }

    fn read(&self) -> Vec<Value> {
        let batch = json!({"keys": self.keys}).to_string();
        let replies = (0..3).cycle().take_while(|_| !self.done.load(Relaxed)).filter_map(|replica| {
            sleep(Duration::from_millis(3));
            self.api(replica).try_send("POST", "r/lookup", batch.clone()).ok()
        });
        replies.map(Reply::ok).collect()
    }

    fn make_progress(&self) {
        let goal = self.acknowledged.load(Relaxed) + 40;
        within(Duration::from_secs(60), "writes succeed", || self.acknowledged.load(Relaxed) >= goal);
    }

    /// Reads the whole history, and checks against it the writes since the last call.
    fn audit(&self, since_version: u64) -> Timeline {
        let api = self.api(0);
        eventually("the store answers", || api.get("r/history").status == 200);
        let versions = column(&api.all_pages("r/history?limit=10000", "versions"), "version");
        let read = |version: &Value| {
            (version.as_u64().unwrap(), api.get(&format!("r?version={version}")).ok()["nodes"].clone())
        };
        let timeline: Timeline = items(&versions).iter().map(read).collect();
        assert!(timeline.keys().copied().eq(1..=timeline.len() as u64), "a version is missing");

        let ids = |version| {
            items(&timeline[&version]).iter().map(|node| node["id"].as_str().unwrap()).collect::<BTreeSet<_>>()
        };
        let attempts = std::mem::take(&mut *self.attempts.lock().unwrap());
        for attempt in &attempts {
            let holds = |version| ids(version).contains(attempt.node.as_str()) == attempt.adds;
            assert!(
                attempt.acknowledged.is_none_or(holds),
                "the write of {} is not in the version it was told",
                attempt.node
            );
        }
        for version in since_version + 1..=timeline.len() as u64 {
            let (before, after) = (ids(version - 1), ids(version));
            assert_ne!(before, after);
            for node in before.symmetric_difference(&after) {
                let caused = |attempt: &Attempt| {
                    attempt.node == *node
                        && attempt.adds == after.contains(node)
                        && !attempt.denied
                        && attempt.acknowledged.is_none_or(|at| at == version)
                };
                assert!(attempts.iter().any(caused), "no write explains {node} at version {version}");
            }
        }
        timeline
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_acknowledged_write_is_lost_and_no_answer_is_wrong() {
    let store = Store::postgres();
    let database = store.database();
    let cluster = &Cluster {
        replicas: [(); 3].map(|()| Mutex::new(store.serve())),
        gate: RwLock::default(),
        attempts: Mutex::default(),
        acknowledged: AtomicUsize::new(0),
        done: AtomicBool::new(false),
        keys: numbered("key-", 30),
    };
    cluster.api(0).put("r", json!({"nodes": ["first"]})).ok();
    (0..3).for_each(|replica| drop(cluster.api(replica).get("r/lookup?key=k&min_version=1").ok()));

    let disrupt = || {
        for replica in &cluster.replicas {
            cluster.make_progress();
            replica.lock().unwrap().signal(Signal::KILL);
            let fresh = store.serve();
            *replica.lock().unwrap() = fresh;
        }
        cluster.make_progress();
        database.kill();
        database.resume();
        cluster.make_progress();
        database.signal(Signal::STOP);
        sleep(Duration::from_secs(5));
        database.signal(Signal::CONT);
        cluster.make_progress();

        let still = cluster.gate.write().unwrap();
        database.keep_copy();
        let copied = cluster.audit(1);
        drop(still);
        cluster.make_progress();
        let still = cluster.gate.write().unwrap();
        let lost = cluster.audit(copied.len() as u64);
        database.rewind();
        drop(still);
        cluster.make_progress();
        cluster.make_progress();
        (copied, lost)
    };
    let ((copied, lost), answers) = scope(|threads| {
        (0..4).for_each(|writer| drop(threads.spawn(move || cluster.write(writer))));
        let reader = threads.spawn(|| cluster.read());
        let timelines = threads.spawn(disrupt).join();
        cluster.done.store(true, Relaxed);
        (timelines.unwrap(), reader.join().unwrap())
    });

    let last = cluster.audit(copied.len() as u64);
    assert!(copied.iter().all(|(version, nodes)| last[version] == *nodes));
    let owners =
        |timeline: &Timeline| timeline.values().map(|nodes| fresh_owners(nodes, &cluster.keys)).collect::<Vec<_>>();
    let models = [owners(&lost), owners(&last)];
    assert!(answers.len() > 100);
    for answer in &answers {
        let index = answer["version"].as_u64().unwrap() as usize - 1;
        assert!(models.iter().any(|model| model.get(index) == Some(&answer["nodes"])), "{answer}");
    }
    for replica in 0..3 {
        eventually("it converges", || Some(&cluster.api(replica).get("r").body["nodes"]) == last.values().next_back());
    }
}
