//! A node that keeps itself in a ring.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};
use tokio_util::task::AbortOnDropHandle;

use super::{Change, Error, Result, RingClient, Tagged, WriteOptions};
use crate::wire::{Code, Mode, Node, NodeChanges, NodeInput, NodeState};

/// The TTL of a node that registers without giving one.
pub const DEFAULT_TTL_SECONDS: u32 = 15;
/// Two in a row can be lost, or go to a replica that is away, and the third is still in time.
const BEATS_PER_TTL: u32 = 4;
const LONGEST_CALL: Duration = Duration::from_secs(5);

/// Sends a node's heartbeats until it is dropped. The node then expires, and keeps its place for its return.
#[must_use = "dropping it stops the heartbeats"]
pub struct Registration {
    ring: RingClient,
    id: String,
    heartbeats: AbortOnDropHandle<()>,
}

struct Member {
    ring: RingClient,
    id: String,
    node: NodeInput,
    interval: Duration,
    is_registered: bool,
}

impl RingClient {
    /// Registers a node, sends its heartbeats, and registers it again if the ring forgets it.
    ///
    /// It fails if the server refuses the node. If no server answers, it succeeds and keeps trying,
    /// so that a program can start while ringway is away. The same goes for a new node during a handoff, and for a
    /// data ring's node that returns at a new address before it has expired.
    pub async fn register(&self, mut node: NodeInput) -> Result<Registration> {
        let id = node.id.clone().ok_or_else(|| Error::Setup("a node needs an id".to_owned()))?;
        let ttl = Duration::from_secs((*node.ttl_seconds.get_or_insert(DEFAULT_TTL_SECONDS)).into());
        if ttl.is_zero() {
            return Err(Error::Setup("a node that sends heartbeats needs a TTL of 2 seconds or more".to_owned()));
        }
        let interval = ttl / BEATS_PER_TTL;
        let mut member = Member { ring: self.clone(), id: id.clone(), node, interval, is_registered: false };
        match member.beat(LONGEST_CALL).await {
            Err(error) if !member.may_be_taken_later(&error).await => return Err(error),
            Err(error) => tracing::warn!(ring = self.name(), node = id, %error, "cannot register yet"),
            Ok(()) => {}
        }
        Ok(Registration {
            ring: self.clone(),
            id,
            heartbeats: AbortOnDropHandle::new(tokio::spawn(member.keep_beating())),
        })
    }
}

impl Registration {
    /// Stops the heartbeats and removes the node, so that its keys move at once. A data ring's holder only expires.
    pub async fn leave(self) -> Result<()> {
        self.heartbeats.abort();
        _ = self.heartbeats.await;
        let removal = Change::Nodes(NodeChanges { add: None, remove: Some(vec![self.id]) });
        // The last node may leave too.
        let options = WriteOptions { force: true, ..WriteOptions::default() };
        self.ring.client.within(LONGEST_CALL, self.ring.apply(&removal, &options)).await.map(drop)
    }
}

impl Member {
    async fn may_be_taken_later(&self, refusal: &Error) -> bool {
        match refusal.code() {
            Some(Code::HandoffUnderWay) => true,
            Some(Code::ConfirmationRequired) => {
                self.ring.read(None).await.is_ok_and(|Tagged { value: ring, .. }| {
                    let is_elsewhere =
                        |node: &Node| self.node.address.as_ref().is_some_and(|ours| *ours != node.address);
                    let is_about_to_expire =
                        |node: &Node| node.state != NodeState::Expired && node.ttl_seconds.is_some();
                    ring.mode == Some(Mode::Data)
                        && ring
                            .members()
                            .any(|node| node.id == self.id && is_elsewhere(node) && is_about_to_expire(node))
                })
            }
            _ => refusal.is_temporary(),
        }
    }

    async fn keep_beating(mut self) {
        let (mut began, mut is_failing) = (Instant::now(), !self.is_registered);
        loop {
            sleep_until(began + self.interval).await;
            began = Instant::now();
            let (outcome, ring, node) = (self.beat(self.interval.min(LONGEST_CALL)).await, self.ring.name(), &self.id);
            match (&outcome, is_failing) {
                (Err(error), false) => tracing::warn!(ring, node, %error, "heartbeats are failing"),
                (Ok(()), true) => tracing::info!(ring, node, "heartbeats are getting through"),
                _ => {}
            }
            is_failing = outcome.is_err();
        }
    }

    async fn beat(&mut self, limit: Duration) -> Result<()> {
        let (ring, client) = (&self.ring, &self.ring.client);
        if self.is_registered {
            match client.within(limit, ring.heartbeat(&self.id)).await {
                Err(error) if error.code() == Some(Code::NodeNotFound) => self.is_registered = false,
                outcome => return outcome,
            }
        }
        let addition = Change::Nodes(NodeChanges { add: Some(vec![self.node.clone().into()]), remove: None });
        client.within(LONGEST_CALL, ring.apply(&addition, &WriteOptions::default())).await?;
        self.is_registered = true;
        Ok(())
    }
}
