//! One page of a list that is derived from the tracked keys.

use std::sync::Arc;

use axum::response::Response;
use serde::Serialize;

use super::cursor::{Cursor, page_limit};
use crate::http::problem::{Problem, Result};
use crate::http::{App, answer};
use crate::registry::Snapshot;
use crate::ring::Ring;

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
    Before(String),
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

    pub fn push(&mut self, key: &str, entry: &impl Serialize) -> Result<(), Stop> {
        if self.count == self.limit || self.out.len() > self.most_bytes {
            return Err(Stop::Before(key.to_owned()));
        }
        self.out.extend((self.count > 0).then_some(b','));
        self.count += 1;
        answer::append(&mut self.out, entry, 2 * self.most_bytes).map_err(Stop::Failed)
    }

    /// Reads keys in growing chunks until the page is full, so that paging stays linear however few match.
    pub async fn scan<const N: usize>(
        mut self,
        app: &Arc<App>,
        rings: [Arc<Snapshot>; N],
        cursor: Option<Cursor<N>>,
        fill: impl Fn([&Ring; N], &[String], &mut Page) -> Result<(), Stop> + Copy + Send + 'static,
    ) -> Result<Response> {
        let (mut place, mut wanted) = (cursor.map(|cursor| cursor.place).unwrap_or_default(), self.limit + 1);
        let mut charge = app.budget.charge(0)?;
        let next = loop {
            let asked = wanted.min(CHUNK);
            let keys = app.registry.keys_from(&rings[0], &place, asked).await?;
            charge.raise_to(self.out.capacity() + keys.iter().map(String::len).sum::<usize>())?;
            let more = keys.last().filter(|_| keys.len() == asked).cloned();
            let (rings, filled) = (rings.clone(), self.count);
            let is_long = rings.iter().any(|ring| keys.len() * ring.ring.holders().length() > 2048);
            let work = move |_: &App| {
                let outcome = fill(rings.each_ref().map(|ring| &ring.ring), &keys, &mut self);
                Ok((self, outcome))
            };
            let outcome;
            (self, outcome) = app.compute(is_long, work).await?;
            match (outcome, more) {
                (Err(Stop::Failed(problem)), _) => return Err(problem),
                (Err(Stop::Before(key)), _) => break Some(key),
                (Ok(()), None) => break None,
                (Ok(()), Some(last)) => place = (last + "\0").into(),
            }
            // As many as should fill the page, going by how many of the last ones matched.
            wanted = (self.limit + 1 - self.count) * asked / (self.count - filled).max(1) + 16;
        };
        let next = next.map(|key| Cursor { heads: rings.each_ref().map(|ring| ring.head), place: key.into() }.encode());
        let end = format!("],\"next\":{},\"version\":{}}}", serde_json::Value::from(next), rings[N - 1].head.version);
        self.out.extend(end.bytes());
        drop(charge);
        app.answer_with(self.out)
    }
}
