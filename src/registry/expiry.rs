//! Sweeping for nodes whose heartbeats have stopped. Every replica does so; the commit decides.

use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use super::listening::STALL;
use super::{Result, Shared, Write, Writer};
use crate::catalog::Snapshot;
use crate::rules::{Change, Silences};
use crate::store::AgeingLeases;

const SWEEP_EVERY: Duration = Duration::from_millis(250);
/// So that expiries in many rings at once leave room for callers' writes.
const MOST_AT_ONCE: usize = 64;

pub struct Expiry {
    shared: Arc<Shared>,
    writer: Arc<Writer>,
    /// When the store last answered, on our clock and on its own.
    last_contact: Option<(Instant, i64)>,
    /// For a ring that has lapsed leases, when all its nodes were last silent.
    blackouts: HashMap<String, Instant>,
    under_way: HashMap<String, JoinHandle<()>>,
}

impl Expiry {
    pub fn new(shared: Arc<Shared>, writer: Arc<Writer>) -> Expiry {
        Expiry { shared, writer, last_contact: None, blackouts: HashMap::default(), under_way: HashMap::default() }
    }

    pub async fn run(mut self) {
        loop {
            if self.sweep().await.is_err() {
                self.shared.listening.note_outage();
            }
            sleep(SWEEP_EVERY).await;
        }
    }

    async fn sweep(&mut self) -> Result<()> {
        let Shared { store, listening, .. } = &*self.shared;
        let now = store.time().await?;
        // A gap on our clock means that we or the database paused. A gap on the database's clock
        // alone means that someone set it.
        if let Some((ours, theirs)) = self.last_contact.replace((Instant::now(), now))
            && ours.elapsed().max(Duration::from_millis(now.abs_diff(theirs))) > STALL
        {
            listening.note_outage();
        }
        // Read first, so that a pause from here on does not count as listening.
        let listened = listening.listened();
        let rings = store.ageing_leases(now, None).await?;
        self.act_on(rings, listened);
        Ok(())
    }

    fn act_on(&mut self, rings: AgeingLeases, listened: Duration) {
        self.under_way.retain(|_, write| !write.is_finished());
        self.blackouts.retain(|name, _| rings.contains_key(name));
        for (name, nodes) in rings {
            let Ok(snapshot) = self.shared.catalog.get(&name) else { continue };
            let since_blackout = self.blackouts.get(&name).map_or(Duration::MAX, Instant::elapsed);
            let silences = Silences { nodes, listened, since_blackout };
            let verdict = silences.judge(snapshot.definition());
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
    }
}

/// The down nodes whose heartbeats have stopped. They are not marked expired, which would make a
/// version in which nothing looks different.
pub async fn lapsed_while_down(shared: &Shared, snapshot: &Snapshot) -> Result<HashSet<String>> {
    let nodes = &snapshot.definition().nodes;
    if !nodes.values().any(|node| node.down && node.has_ttl()) {
        return Ok(HashSet::default());
    }
    let listened = shared.listening.listened();
    let lapsed = |(id, silence): &(String, Duration)| {
        nodes.get(id.as_str()).is_some_and(|node| node.down && node.outlived_ttl(listened.min(*silence)))
    };
    let ageing = shared.store.ageing_leases(shared.store.time().await?, Some(snapshot.head)).await?;
    Ok(ageing.into_values().flatten().filter(lapsed).map(|(id, _)| id).collect())
}
