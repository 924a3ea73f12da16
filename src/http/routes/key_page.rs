//! One page of a list that is derived from the tracked keys.

use std::sync::Arc;

use axum::response::Response;
use serde::Serialize;

use super::cursor::{Cursor, page_limit};
use crate::catalog::Snapshot;
use crate::http::account::Account;
use crate::http::problem::{Problem, Result};
use crate::http::{App, answer};
use crate::ring::Ring;
use crate::workers::Cost;

/// The most keys read from the store at once.
const CHUNK: usize = 8192;

/// An answer that fills as the store's keys are read.
pub struct Page {
    out: Vec<u8>,
    count: usize,
    limit: usize,
    /// A page of very long entries ends early.
    most_bytes: usize,
}

pub enum Stop {
    /// The page is full, and this key starts the next.
    Before(Vec<u8>),
    Failed(Problem),
}

impl Page {
    pub fn new(app: &App, field: &str, limit: Option<u64>) -> Result<Page> {
        Ok(Page {
            out: format!("{{\"{field}\":[").into(),
            count: 0,
            limit: page_limit(limit)?,
            most_bytes: app.limits.answer_bytes / 2,
        })
    }

    pub fn push(&mut self, key: &[u8], entry: &impl Serialize) -> Result<(), Stop> {
        if self.count == self.limit || self.out.len() > self.most_bytes {
            return Err(Stop::Before(key.to_owned()));
        }
        self.out.extend((self.count > 0).then_some(b','));
        self.count += 1;
        answer::append(&mut self.out, entry, 2 * self.most_bytes).map_err(Stop::Failed)
    }

    /// Offers the tracked keys from the cursor on to `fill`, a chunk at a time, until it has filled the page.
    pub async fn scan<const N: usize>(
        mut self,
        account: &Account,
        snapshots: [Arc<Snapshot>; N],
        cursor: Option<Cursor<N>>,
        fill: impl Fn([&Ring; N], &[Vec<u8>], &mut Page) -> Result<(), Stop> + Copy + Send + 'static,
    ) -> Result<Response> {
        let is_first_page = cursor.is_none();
        let mut first = cursor.map(|cursor| cursor.place).unwrap_or_default();
        let (mut charge, mut offered) = (account.charge(0)?, 0);
        let first_of_next_page = loop {
            let chunk_size = self.chunk_size(offered);
            let keys = account.registry()?.keys.from(&snapshots[0], &first, chunk_size).await?;
            charge.raise_to(self.out.capacity() + keys.iter().map(Vec::len).sum::<usize>())?;
            offered += keys.len();
            // The least key above the last, unless a short chunk shows that there is none.
            let after_chunk = keys.last().filter(|_| keys.len() == chunk_size).map(|last| [last, &[0][..]].concat());

            let (ring, snapshots) = (&snapshots[0].ring, snapshots.clone());
            let cost = Cost::lookups(ring, N * keys.len(), ring.holders().length()) + Cost::writing(keys.len());
            let fill_page = move |_: &Account| {
                let filled = fill(snapshots.each_ref().map(|snapshot| &snapshot.ring), &keys, &mut self);
                Ok((self, filled))
            };
            let (page, filled) = account.compute(cost, fill_page).await?;
            self = page;
            match (filled, after_chunk) {
                (Err(Stop::Failed(problem)), _) => return Err(problem),
                (Err(Stop::Before(key)), _) => break Some(key),
                (Ok(()), None) => break None,
                (Ok(()), Some(key)) => first = key,
            }
        };
        drop(charge);
        let heads = snapshots.each_ref().map(|snapshot| snapshot.head);
        let next = first_of_next_page.map(|place| Cursor { heads, place }.encode());
        let note = if is_first_page && offered == 0 { ",\"tracks_no_keys\":true" } else { "" };
        let end = format!("],\"next\":{},\"version\":{}{note}}}", serde_json::Value::from(next), heads[N - 1].version);
        self.out.extend(end.bytes());
        account.answer_with(self.out)
    }

    /// How many keys should fill the page and start the next, going by how many of those offered
    /// so far were taken. Paging then stays linear however few match.
    fn chunk_size(&self, offered: usize) -> usize {
        let missing = self.limit + 1 - self.count;
        let expected = if offered == 0 { missing } else { missing * offered / self.count.max(1) + 16 };
        expected.min(CHUNK)
    }
}
