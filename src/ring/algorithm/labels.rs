//! Points made by hashing numbered labels, such as `cache-a-0`, `cache-a-1` and so on.

use crate::ring::hash::{KeyHash, md5_many};

/// The labels `{before}{i}{after}`, for each i below `count`.
pub struct Labels<'a> {
    pub before: &'a str,
    pub after: &'a str,
    pub count: u64,
}

impl Labels<'_> {
    /// One point for each label, from a hash of up to 32 bits.
    pub fn hashed(&self, hash: KeyHash) -> Vec<u32> {
        let mut points = Vec::with_capacity(self.count as usize);
        self.in_groups(|labels| points.extend(hash.many(labels).into_iter().map(|position| position as u32)));
        points
    }

    /// What `point` makes of each label.
    pub fn mapped<T>(&self, point: impl Fn(&[u8]) -> T) -> Vec<T> {
        let mut points = Vec::with_capacity(self.count as usize);
        self.in_groups(|labels| points.extend(labels.iter().map(|label| point(label))));
        points
    }

    /// Four points for each label: the words of its MD5 digest.
    pub fn md5_words(&self) -> Vec<u32> {
        let mut points = Vec::with_capacity(4 * self.count as usize);
        self.in_groups(|labels| points.extend(md5_many(labels, |digest, _| digest).as_flattened()));
        points
    }

    /// Spells the labels out a few at a time, since one node may have millions.
    fn in_groups(&self, mut take: impl FnMut(&[&[u8]])) {
        const GROUP: usize = 256;
        let (mut text, mut spans) = (Vec::new(), Vec::new());
        for first in (0..self.count).step_by(GROUP) {
            text.clear();
            for number in (first..self.count).take(GROUP) {
                let start = text.len();
                for part in [self.before, itoa::Buffer::new().format(number), self.after] {
                    text.extend_from_slice(part.as_bytes());
                }
                spans.push(start..text.len());
            }
            take(&spans.drain(..).map(|span| &text[span]).collect::<Vec<_>>());
        }
    }
}
