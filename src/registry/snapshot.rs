use std::any::Any;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crate::ring::{Definition, NodeIndex, Ring};
use crate::store::{Head, Record, Unreadable};

/// One version of one ring, with everything an answer needs. It never changes.
#[derive(Debug)]
pub struct Snapshot {
    pub name: Arc<str>,
    pub head: Head,
    pub ring: Ring,
    pub build_time: Duration,
    /// Keys looked up in this ring. Its versions share the count.
    pub lookups: Arc<AtomicU64>,
    memo: OnceLock<Box<dyn Any + Send + Sync>>,
    /// An estimate, in bytes.
    pub memory: u64,
    ids: JsonStrings,
    /// `None` when every address is the id.
    addresses: Option<JsonStrings>,
}

impl Snapshot {
    /// `related` is another version of the ring, whose points are reused.
    pub(super) fn build(name: Arc<str>, head: Head, definition: Definition, related: Option<&Snapshot>) -> Snapshot {
        let started = Instant::now();
        let nodes = || definition.nodes.values();
        let ids = JsonStrings::new(nodes().map(|node| &*node.id));
        let addresses =
            nodes().any(|node| node.address.is_some()).then(|| JsonStrings::new(nodes().map(|node| node.address())));
        let memory = definition.memory();
        let ring = Ring::build(definition, related.map(|related| &related.ring));
        let lookups = related.map(|related| related.lookups.clone()).unwrap_or_default();
        Snapshot {
            name,
            head,
            ring,
            build_time: started.elapsed(),
            lookups,
            memo: OnceLock::new(),
            memory,
            ids,
            addresses,
        }
    }

    pub(super) fn decode(
        name: Arc<str>,
        record: &Record,
        related: Option<&Snapshot>,
    ) -> Result<Arc<Snapshot>, Unreadable> {
        Ok(Arc::new(Snapshot::build(name, record.head, record.decode()?, related)))
    }

    /// A place for callers to share what they derive from this version. It holds one type: the first asked for.
    pub fn memo<T: Any + Default + Send + Sync>(&self) -> Option<&T> {
        self.memo.get_or_init(|| Box::new(T::default())).downcast_ref()
    }

    pub fn ids(&self) -> &JsonStrings {
        &self.ids
    }

    pub fn addresses(&self) -> &JsonStrings {
        self.addresses.as_ref().unwrap_or(&self.ids)
    }
}

/// A text for each node, escaped ahead of time, so that an answer is only copying.
#[derive(Debug)]
pub struct JsonStrings {
    /// Each string in its quotes and followed by a comma; then padding.
    text: Vec<u8>,
    /// Where each starts, and its length.
    spans: Vec<(u32, u32)>,
    length_range: (usize, usize),
}

impl JsonStrings {
    /// Copying this many bytes is one instruction or two, where a varying count is a call.
    pub const STRIDE: usize = 32;

    fn new<'a>(strings: impl Iterator<Item = &'a str>) -> JsonStrings {
        let mut text = Vec::new();
        let append = |string: &str| {
            let start = text.len();
            // Writing a string to memory cannot fail.
            _ = serde_json::to_writer(&mut text, string);
            text.push(b',');
            (start as u32, (text.len() - start) as u32)
        };
        let spans: Vec<_> = strings.map(append).collect();
        let lengths = || spans.iter().map(|&(_, length)| length as usize);
        let length_range = (lengths().min().unwrap_or(0), lengths().max().unwrap_or(0));
        text.extend([0; Self::STRIDE]);
        JsonStrings { text, spans, length_range }
    }

    /// How many bytes [`JsonStrings::append`] adds for these nodes.
    pub fn length(&self, nodes: &[NodeIndex]) -> usize {
        nodes.iter().map(|&node| self.spans[usize::from(node)].1 as usize).sum()
    }

    /// The least and the most that [`JsonStrings::append`] adds for one node.
    pub fn length_range(&self) -> (usize, usize) {
        self.length_range
    }

    /// Appends each node's string and a comma. It is fastest with [`Self::STRIDE`] bytes of capacity to spare.
    #[inline]
    pub fn append(&self, nodes: &[NodeIndex], out: &mut Vec<u8>) {
        for &node in nodes {
            let (start, length) = self.spans[usize::from(node)];
            let (text, end) = (&self.text[start as usize..], out.len() + length as usize);
            match text.first_chunk::<{ Self::STRIDE }>() {
                Some(stride) if length as usize <= Self::STRIDE => out.extend_from_slice(stride),
                _ => out.extend_from_slice(&text[..length as usize]),
            }
            out.truncate(end);
        }
    }
}
