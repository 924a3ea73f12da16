//! Sweeping for nodes whose heartbeats have stopped. Every replica does so; the commit decides.

use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use super::heartbeats::STALL;
use super::{Registry, Result, Snapshot, Write};
use crate::ring::{Change, Silences};
use crate::store::AgeingLeases;

const SWEEP_EVERY: Duration = Duration::from_millis(250);
/// So that expiries in many rings at once leave room for callers' writes.
const MOST_AT_ONCE: usize = 64;

/// What one sweep remembers for the next.
#[derive(Default)]
struct Sweeper {
    /// When the store last answered, on our clock and on its own.
    last_contact: Option<(Instant, i64)>,
    /// For a ring that has lapsed leases, when all its nodes were last silent.
    blackouts: HashMap<String, Instant>,
    under_way: HashMap<String, JoinHandle<()>>,
}

impl Registry {
    pub(super) async fn expire_silent_nodes(self: &Arc<Self>) {
        let mut sweeper = Sweeper::default();
        loop {
            if sweeper.sweep(self).await.is_err() {
                self.heartbeats.note_outage();
            }
            sleep(SWEEP_EVERY).await;
        }
    }

    /// The down nodes whose heartbeats have stopped. They are not marked expired, which would
    /// make a version in which nothing looks different.
    pub(super) async fn lapsed_while_down(&self, ring: &Snapshot) -> Result<HashSet<String>> {
        let nodes = &ring.ring.definition().nodes;
        if !nodes.values().any(|node| node.down && node.has_ttl()) {
            return Ok(HashSet::default());
        }
        let listened = self.heartbeats.listened();
        let lapsed = |(id, silence): &(String, Duration)| {
            nodes.get(id.as_str()).is_some_and(|node| node.down && node.outlived_ttl(listened.min(*silence)))
        };
        let ageing = self.store.ageing_leases(self.store.time().await?, Some(ring.head)).await?;
        Ok(ageing.into_values().flatten().filter(lapsed).map(|(id, _)| id).collect())
    }
}

impl Sweeper {
    async fn sweep(&mut self, registry: &Arc<Registry>) -> Result<()> {
        let now = registry.store.time().await?;
        // A gap on our clock is a pause or a frozen database. One on its clock alone is a step.
        if let Some((ours, theirs)) = self.last_contact.replace((Instant::now(), now))
            && ours.elapsed().max(Duration::from_millis(now.abs_diff(theirs))) > STALL
        {
            registry.heartbeats.note_outage();
        }
        // Read first, so that a pause from here on does not count as listening.
        let listened = registry.heartbeats.listened();
        self.act_on(registry, registry.store.ageing_leases(now, None).await?, listened);
        Ok(())
    }

    fn act_on(&mut self, registry: &Arc<Registry>, rings: AgeingLeases, listened: Duration) {
        self.under_way.retain(|_, write| !write.is_finished());
        self.blackouts.retain(|name, _| rings.contains_key(name));
        for (name, nodes) in rings {
            let Ok(ring) = registry.get(&name) else { continue };
            let since_blackout = self.blackouts.get(&name).map_or(Duration::MAX, Instant::elapsed);
            let silences = Silences { nodes, listened, since_blackout };
            let verdict = silences.judge(ring.ring.definition());
            if verdict.is_blackout {
                self.blackouts.insert(name.clone(), Instant::now());
            }
            if verdict.expire.len() + verdict.forget.len() > 0 && self.under_way.len() < MOST_AT_ONCE {
                let (registry, write) = (registry.clone(), Write::by_service(Change::Lapse(silences)));
                // The lane reports a failure, and the next sweep tries again.
                let expire = async move { drop(registry.write(&ring.name, write).await) };
                self.under_way.entry(name).or_insert_with(|| tokio::spawn(expire));
            }
        }
    }
}
