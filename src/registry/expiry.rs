//! Sweeping for nodes whose heartbeats have stopped. Every replica does so; the commit decides.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use super::listening::CONTACT_EVERY;
use super::{Result, Shared, Write, Writer};
use crate::catalog::Snapshot;
use crate::ring::Node;
use crate::rules::{Change, Silence, Silences};
use crate::store::AgeingLeases;

/// So that expiries in many rings at once leave room for callers' writes.
const MOST_AT_ONCE: usize = 64;

pub struct Expiry {
    shared: Arc<Shared>,
    writer: Arc<Writer>,
    /// Whether the store has this replica among those that take heartbeats.
    is_listed: bool,
    may_have_future_leases: bool,
    /// For a ring that has lapsed leases, when all its nodes were last silent.
    blackouts: HashMap<String, Instant>,
    under_way: HashMap<String, JoinHandle<()>>,
}

impl Expiry {
    pub fn new(shared: Arc<Shared>, writer: Arc<Writer>) -> Expiry {
        Expiry {
            shared,
            writer,
            is_listed: false,
            may_have_future_leases: false,
            blackouts: HashMap::default(),
            under_way: HashMap::default(),
        }
    }

    pub async fn run(mut self) {
        loop {
            let started = Instant::now();
            if self.sweep().await.is_err() {
                self.shared.listening.lock().note_outage(started);
            }
            sleep(CONTACT_EVERY).await;
        }
    }

    async fn sweep(&mut self) -> Result<()> {
        let Shared { id, store, listening, .. } = &*self.shared;
        let takes_heartbeats = listening.lock().takes_heartbeats();
        let delay = listening.lock().delay();
        let contact = store.contact(takes_heartbeats.then_some((id, delay))).await?;
        self.may_have_future_leases |= listening.lock().note_contact(contact);
        if self.may_have_future_leases {
            store.restart_future_leases().await?;
            self.may_have_future_leases = false;
        }
        if self.is_listed && !takes_heartbeats {
            store.remove_listener(id).await?;
        }
        self.is_listed = takes_heartbeats;
        let rings = store.ageing_leases(contact.now, None).await?;
        self.act_on(rings);
        Ok(())
    }

    fn act_on(&mut self, rings: AgeingLeases) {
        let mut held_back = 0;
        self.under_way.retain(|_, write| !write.is_finished());
        self.blackouts.retain(|name, _| rings.contains_key(name));
        for (name, nodes) in rings {
            let Ok(snapshot) = self.shared.catalog.get(&name) else { continue };
            let since_blackout = self.blackouts.get(&name).map_or(Duration::MAX, Instant::elapsed);
            let silences = Silences { nodes: silences(&self.shared, nodes), since_blackout };
            let verdict = silences.judge(snapshot.definition());
            held_back += verdict.held_back;
            if verdict.is_blackout {
                self.blackouts.insert(name.clone(), Instant::now());
            }
            if verdict.expire.len() + verdict.forget.len() > 0 && self.under_way.len() < MOST_AT_ONCE {
                let (writer, write) = (self.writer.clone(), Write::by_service(Change::Lapse(silences)));
                // The lane reports a failure, and the next sweep tries again.
                let expire = async move { drop(writer.write(&snapshot.name, write).await) };
                self.under_way.entry(name).or_insert_with(|| tokio::spawn(expire));
            }
        }
        self.shared.expiries_held_back.store(held_back, Relaxed);
    }
}

/// The down nodes whose heartbeats have stopped. They are not marked expired, which would make a
/// version in which nothing looks different.
pub async fn lapsed_while_down(shared: &Shared, snapshot: &Snapshot) -> Result<HashSet<String>> {
    lapsed(shared, snapshot, |node| node.down && !node.checked).await
}

/// Those of the chosen nodes that have had no heartbeat for their TTL.
pub async fn lapsed(
    shared: &Shared,
    snapshot: &Snapshot,
    is_chosen: impl Fn(&Node) -> bool,
) -> Result<HashSet<String>> {
    let ring = snapshot.definition();
    let now = shared.listening.lock().now();
    let Some(now) = now.filter(|_| ring.members().any(|node| node.has_ttl() && is_chosen(node))) else {
        return Ok(HashSet::default());
    };
    let lapsed = |silence: &Silence| {
        ring.member(&silence.node).is_some_and(|node| is_chosen(node) && node.outlived_ttl(silence.listened))
    };
    let ageing = shared.store.ageing_leases(now, Some(snapshot.head)).await?;
    Ok(silences(shared, ageing.into_values().flatten())
        .into_iter()
        .filter(lapsed)
        .map(|silence| silence.node)
        .collect())
}

fn silences(shared: &Shared, leases: impl IntoIterator<Item = (String, i64)>) -> Vec<Silence> {
    let listening = shared.listening.lock();
    leases.into_iter().map(|(node, since)| listening.silence(node, since)).collect()
}
