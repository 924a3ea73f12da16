use crate::ring::NodeIndex;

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

    pub(super) fn new<'a>(strings: impl Iterator<Item = &'a str>) -> JsonStrings {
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
