//! Keeps a ring's nodes in step with a fleet. It is a client, and speaks only registration and heartbeats.
//!
//! A source lists the nodes and probes check them. `fleet` compares what they say with the ring, and this
//! loop carries out its plan.

mod check;
mod fleet;
mod health;
mod labels;
mod names;
mod plan;
mod source;
mod status;
mod tracked;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

pub use check::{Check, Checker};
pub use names::Names;
pub use plan::{Plan, Reason, Rules};
pub use source::Source;
pub use status::Status;

use crate::catalog::{Selection, Snapshot, Subscription};
use crate::client::{self, Change, Client, Condition, Follower, LiveRing, RingClient, WriteOptions};
use crate::ring::Mode;
use crate::wire::{Code, Heartbeats, NodeChanges};
use fleet::Fleet;
use source::Listing;
use status::Trouble;

/// The longest that a check's verdict waits to be acted on.
const PASS_EVERY: Duration = Duration::from_millis(500);
/// Lets a burst of news make one version.
const PAUSE: Duration = Duration::from_millis(50);
const CALL_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Settings {
    /// `None` for the ring's own nodes.
    pub source: Option<Source>,
    pub checker: Option<Arc<Checker>>,
    pub names: Arc<Names>,
    pub rules: Rules,
    pub status: Arc<Status>,
}

pub struct Syncer {
    client: Client,
    ring: RingClient,
    copy: LiveRing,
    changes: Subscription,
    listings: watch::Receiver<Option<Listing>>,
    fleet: Fleet,
    checker: Option<Arc<Checker>>,
    status: Arc<Status>,
    next_beat: Instant,
    /// How many nodes to register at once. It halves at each refusal, to find the node at fault.
    batch_size: usize,
    /// The last write was refused, so the nodes that went with the one at fault are still waiting.
    was_refused: bool,
    _running: (Follower, Option<AbortOnDropHandle<()>>),
}

impl Syncer {
    /// Waits for a server. It fails if the ring does not exist, or the token cannot read it.
    pub async fn start(client: &Client, ring: &str, settings: Settings) -> client::Result<Syncer> {
        let Settings { source, checker, names, rules, status } = settings;
        // It routes no key, so no handoff need wait for it.
        let follower = client.follower().id(None).start()?;
        let copy = loop {
            match follower.ring(ring).await {
                Err(error) if error.is_temporary() && !rules.is_dry_run => status.note(Trouble::Server, Err(error)),
                copy => break copy?,
            }
            sleep(Duration::from_secs(1)).await;
        };
        let algorithm = copy.snapshot().map_or("", |snapshot| snapshot.definition().placement.algorithm().name);
        let source = source.map(|source| source.for_algorithm(algorithm));
        status.expect_a_listing(source.is_some());
        let (sender, listings) = watch::channel(None);
        let fleet = Fleet::new(rules, source.as_ref(), checker.clone());
        let listing =
            source.map(|source| tokio::spawn(source.keep_listing(names, rules.interval, status.clone(), sender)));
        Ok(Syncer {
            client: client.clone(),
            ring: client.ring(ring),
            copy,
            changes: follower.catalog().subscribe(Selection::new([ring])),
            listings,
            fleet,
            checker,
            status,
            next_beat: Instant::now(),
            batch_size: usize::MAX,
            was_refused: false,
            _running: (follower, listing.map(AbortOnDropHandle::new)),
        })
    }

    /// The ring's mode as it is now.
    pub fn mode(&self) -> Option<Mode> {
        self.copy.snapshot().ok()?.definition().mode
    }

    /// What it would do, once the source has answered and each node has had one check.
    pub async fn rehearse(&mut self) -> anyhow::Result<Plan> {
        if self.fleet.has_source() && self.listings.changed().await.is_ok() {
            self.listings.mark_changed();
        }
        if let Some(cause) = self.status.trouble(Trouble::Source) {
            anyhow::bail!("it would change nothing: {cause}");
        }
        loop {
            let plan = self.plan(&*self.copy.snapshot()?);
            if plan.unchecked == 0 {
                return Ok(plan);
            }
            sleep(PAUSE).await;
        }
    }

    /// Why the ring would not take all of a plan's nodes. It is empty if it would.
    pub async fn objections(&self, plan: &Plan) -> client::Result<Vec<String>> {
        // A preview would show a data ring's nodes being added, where registering only makes them pending.
        if plan.register.is_empty() || self.mode() == Some(Mode::Data) {
            return Ok(plan.stranded.iter().map(|node| format!("node {node:?}: {}", status::STRANDED)).collect());
        }
        let add = plan.register.iter().map(|entry| entry.node.clone().into()).collect();
        match self.ring.preview(&Change::Nodes(NodeChanges { add: Some(add), remove: None }), None).await {
            Ok(diff) => Ok(diff.value.doubts),
            Err(error) if error.is_temporary() => Err(error),
            Err(error) => Ok(vec![status::cause_of(&error)]),
        }
    }

    /// It ends only if the token is not good enough from the start.
    pub async fn run(mut self) -> client::Result<Infallible> {
        let mut has_worked = false;
        loop {
            match self.copy.snapshot() {
                Ok(snapshot) => match self.pass(&snapshot).await {
                    Err(error) if !has_worked && is_about_the_token(&error) => return Err(error),
                    Err(error) => self.status.note(Trouble::Server, Err(error)),
                    Ok(plan) => has_worked |= plan.unchecked == 0,
                },
                Err(gone) => {
                    self.status.note(Trouble::Server, Err(gone));
                    self.next_beat = Instant::now() + PASS_EVERY;
                }
            }
            sleep(PAUSE).await;
            if std::mem::take(&mut self.was_refused) {
                continue;
            }
            let news = async {
                tokio::select! {
                    Ok(()) = self.listings.changed() => self.listings.mark_changed(),
                    () = self.changes.changed() => {}
                }
            };
            _ = timeout(PASS_EVERY.min(self.next_beat.saturating_duration_since(Instant::now())), news).await;
        }
    }

    fn plan(&mut self, snapshot: &Snapshot) -> Plan {
        let now = Instant::now();
        if self.listings.has_changed().unwrap_or(false) {
            self.fleet.hear(self.listings.borrow_and_update().as_ref(), now);
        }
        self.fleet.plan(snapshot.definition(), now)
    }

    async fn pass(&mut self, snapshot: &Snapshot) -> client::Result<Plan> {
        let mut plan = self.plan(snapshot);
        self.status.note_plan(&plan);
        let is_beat_due = Instant::now() >= self.next_beat;
        if plan.register.is_empty() {
            self.batch_size = usize::MAX;
        }
        let has_writes = !(plan.register.is_empty() && plan.remove.is_empty());
        if !is_beat_due && !has_writes && plan.failing.is_empty() && plan.gone.is_empty() {
            return Ok(plan);
        }
        if is_beat_due {
            self.next_beat = Instant::now() + self.fleet.rules.interval;
        }
        let heartbeats = Heartbeats {
            alive: is_beat_due.then(|| std::mem::take(&mut plan.alive)),
            failing: Some(plan.failing.clone()),
            gone: Some(plan.gone.clone()),
        };
        let recorded = self.client.within(CALL_TIMEOUT, self.ring.heartbeats(&heartbeats)).await?;
        // A plan made from an old copy could flush a node that is taking keys, or a ring that now holds data.
        if has_writes && recorded.etag == Some(snapshot.head.into()) {
            self.write(&plan, snapshot).await?;
        }
        self.status.note::<Infallible>(Trouble::Server, Ok(()));
        Ok(plan)
    }

    /// Registers and removes nodes, if the ring is still as it was planned from.
    async fn write(&mut self, plan: &Plan, snapshot: &Snapshot) -> client::Result<()> {
        let batch = &plan.register[..plan.register.len().min(self.batch_size)];
        let flush = async |entry: &plan::Entry| match &self.checker {
            Some(checker) if entry.needs_flush => checker.flush(&entry.id, &entry.address).await,
            _ => true,
        };
        let flushed = join_all(batch.iter().map(flush)).await;
        let (ready, unflushed): (Vec<_>, Vec<_>) = batch.iter().zip(flushed).partition(|&(_, flushed)| flushed);
        unflushed.iter().for_each(|(entry, _)| self.fleet.put_off(&entry.id, Instant::now()));

        // Removals go by themselves, so that a refusal is never blamed on the wrong node.
        let remove = if ready.is_empty() { &plan.remove[..] } else { &[] };
        if ready.is_empty() && remove.is_empty() {
            return Ok(());
        }
        let add = ready.iter().map(|(entry, _)| entry.node.clone().into()).collect();
        let change = Change::Nodes(NodeChanges { add: Some(add), remove: Some(remove.to_vec()) });
        let options = WriteOptions { condition: Condition::At(snapshot.head.into()), ..WriteOptions::default() };
        match self.client.within(CALL_TIMEOUT, self.ring.apply(&change, &options)).await {
            Ok(version) => {
                for (entry, _) in &ready {
                    tracing::info!(node = entry.id, address = entry.address, version, "{}", entry.reason.done());
                    self.fleet.registered(&entry.id);
                }
                remove.iter().for_each(|node| tracing::info!(node, version, "removed"));
                self.batch_size = self.batch_size.saturating_mul(2);
            }
            Err(error) if error.code() == Some(Code::PreconditionFailed) => {}
            Err(error) if error.is_temporary() || (is_about_the_token(&error) && !self.fleet.has_source()) => {
                return Err(error);
            }
            Err(error) => {
                match ready[..] {
                    [] => return Err(error),
                    [(entry, _)] => {
                        self.status.note_refusal(&entry.id, &error);
                        self.fleet.put_off(&entry.id, Instant::now());
                    }
                    _ => self.batch_size = ready.len() / 2,
                }
                self.was_refused = true;
            }
        }
        Ok(())
    }
}

fn is_about_the_token(error: &client::Error) -> bool {
    matches!(error.code(), Some(Code::Unauthorized | Code::Forbidden | Code::ReadOnly))
}
