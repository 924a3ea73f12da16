use std::any::Any;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::time::Instant;

use super::holders::OtherSide;
use super::{JsonStrings, Lease};
use crate::ring::{Definition, Edit, Head, Record, Ring, Unreadable};

/// How far back a follower can be, and still be sent only what changed.
const MOST_STEPS: usize = 16;
const MOST_STEP_BYTES: usize = 64 << 10;

/// One version of one ring, with everything an answer needs. It never changes.
#[derive(Debug)]
pub struct Snapshot {
    pub name: Arc<str>,
    pub head: Head,
    pub ring: Ring,
    pub build_time: Duration,
    /// Keys looked up in this ring. Its versions share the count.
    pub lookups: Arc<AtomicU64>,
    pub lease: Arc<Lease>,
    pub(super) other: Option<OtherSide>,
    memo: OnceLock<Box<dyn Any + Send + Sync>>,
    /// An estimate, in bytes.
    pub memory: u64,
    /// When it became known that there is a later version, which this process cannot read.
    pub outdated_since: OnceLock<Instant>,
    pub(super) is_replaced: AtomicBool,
    /// The last steps that led here, newest first, each with the version that it started from.
    steps: Vec<Arc<(Head, Edit)>>,
    /// Of all the members.
    ids: JsonStrings,
    /// `None` when every address is the id.
    addresses: Option<JsonStrings>,
}

impl Snapshot {
    /// `related` is another version of the ring, whose points are reused.
    pub fn build(name: Arc<str>, head: Head, definition: Definition, related: Option<&Snapshot>) -> Snapshot {
        let started = Instant::now();
        let nodes = || definition.members();
        let ids = JsonStrings::new(nodes().map(|node| &*node.id));
        let addresses =
            nodes().any(|node| node.address.is_some()).then(|| JsonStrings::new(nodes().map(|node| node.address())));
        let memory = definition.size().memory();
        let earlier = related.filter(|related| related.head.version < head.version);
        let steps = earlier.and_then(|earlier| earlier.steps_to(&definition)).unwrap_or_default();
        // A step of a handoff may have swapped the sides.
        let reads_new = |definition: &Definition| definition.handoff.as_ref().map(|handoff| handoff.reads_new);
        let mut sides = [related, related.and_then(|related| related.other_side().map(|other| &**other)).or(related)];
        if reads_new(&definition)
            .zip(related.and_then(|related| reads_new(related.definition())))
            .is_some_and(|(a, b)| a != b)
        {
            sides.reverse();
        }
        let other = definition.other_side().map(|other| Snapshot::build(name.clone(), head, other.clone(), sides[1]));
        let other = other.map(|other| OtherSide::new(&definition, Arc::new(other)));
        let ring = Ring::build(definition, sides[0].map(|related| &related.ring));
        let lookups = related.map(|related| related.lookups.clone()).unwrap_or_default();
        let lease = earlier.filter(|earlier| earlier.head.ring_id == head.ring_id).map(|earlier| earlier.lease.clone());
        Snapshot {
            name,
            head,
            ring,
            build_time: started.elapsed(),
            lookups,
            lease: lease.unwrap_or_default(),
            other,
            memo: OnceLock::new(),
            memory,
            outdated_since: OnceLock::new(),
            is_replaced: AtomicBool::new(true),
            steps,
            ids,
            addresses,
        }
    }

    pub fn decode(name: Arc<str>, record: &Record, related: Option<&Snapshot>) -> Result<Arc<Snapshot>, Unreadable> {
        Ok(Arc::new(Snapshot::build(name, record.head, record.decode()?, related)))
    }

    fn steps_to(&self, next: &Definition) -> Option<Vec<Arc<(Head, Edit)>>> {
        let newest = Arc::new((self.head, Edit::between(self.definition(), next)?));
        let mut bytes = 0;
        let fits = |step: &Arc<(Head, Edit)>| {
            bytes += step.1.bytes();
            bytes <= MOST_STEP_BYTES
        };
        Some([newest].into_iter().chain(self.steps.iter().cloned()).take(MOST_STEPS).take_while(fits).collect())
    }

    /// The edits that lead here from an earlier version, in order, if they are still known.
    pub fn edits_since(&self, earlier: Head) -> Option<Vec<Edit>> {
        let oldest = self.steps.iter().position(|step| step.0 == earlier)?;
        Some(self.steps[..=oldest].iter().rev().map(|step| step.1.clone()).collect())
    }

    /// A place for callers to share what they derive from this version. It holds one type: the first asked for.
    pub fn memo<T: Any + Default + Send + Sync>(&self) -> Option<&T> {
        self.memo.get_or_init(|| Box::new(T::default())).downcast_ref()
    }

    /// False only while a catalog answers from it. That is quicker to ask than the catalog is.
    #[inline]
    pub fn may_be_replaced(&self) -> bool {
        self.is_replaced.load(SeqCst)
    }

    pub fn definition(&self) -> &Definition {
        self.ring.definition()
    }

    pub fn ids(&self) -> &JsonStrings {
        &self.ids
    }

    pub fn addresses(&self) -> &JsonStrings {
        self.addresses.as_ref().unwrap_or(&self.ids)
    }
}
