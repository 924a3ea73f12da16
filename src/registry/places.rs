//! The limits on followers: how many the service lists, and how many of those one token may have.

use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{Error, Result};
use crate::store::Store;

/// On average. It bounds the rows that followers of very many rings can make.
const RINGS_PER_FOLLOWER: usize = 50;
const WARN_EVERY: Duration = Duration::from_secs(60);
/// The followers that have left are counted as if they had a token of this name, and take nobody's place.
const LEFT: &str = "";

/// Followers, and the rings that they hold between them.
type Count = (usize, usize);

pub struct Places {
    most: usize,
    /// By token: at least what the store has, but for what other replicas have added since the last count.
    taken: Mutex<HashMap<String, Count>>,
    warned: Mutex<HashMap<String, Instant>>,
}

impl Places {
    pub fn new(most: usize) -> Places {
        Places { most, taken: Mutex::default(), warned: Mutex::default() }
    }

    pub async fn recount(&self, store: &Store) -> Result<()> {
        let totals = store.follower_totals().await?.into_iter();
        *self.taken.lock() =
            totals.map(|(token, followers, rings)| (token, (followers as usize, rings as usize))).collect();
        Ok(())
    }

    /// Counting takes a while, so each report is taken to be all new until that would pass a limit.
    pub async fn admit(
        &self,
        store: &Store,
        key: &str,
        token: &str,
        is_shared: bool,
        (followers, rings): Count,
    ) -> Result<()> {
        // As with the bytes in flight, no token can take all.
        let share = if is_shared { (2 * self.most).div_ceil(3) } else { self.most };
        if self.take(token, share, (followers, rings)) {
            return Ok(());
        }
        self.recount(store).await?;
        // One that is listed already may go on reporting what it holds.
        let held = store.rings_held_by(key).await?.len();
        if self.take(
            token,
            share,
            if followers > 0 { ((held == 0).into(), rings.saturating_sub(held)) } else { (0, rings) },
        ) {
            return Ok(());
        }
        let mut warned = self.warned.lock();
        if warned.get(token).is_none_or(|at| at.elapsed() > WARN_EVERY) {
            warned.insert(token.to_owned(), Instant::now());
            let listed = self.taken.lock().get(token).map_or(0, |taken| taken.0);
            tracing::warn!(
                token,
                listed,
                share,
                "refusing followers of this token; `ringway followers` lists them all"
            );
        }
        Err(Error::TooManyFollowers { most: self.most, share })
    }

    /// Whether there is room to remember one more goodbye.
    pub fn admit_goodbye(&self) -> bool {
        let mut taken = self.taken.lock();
        let (left, _) = taken.entry(LEFT.to_owned()).or_default();
        *left += 1;
        *left <= self.most
    }

    fn take(&self, token: &str, share: usize, wanted: Count) -> bool {
        let add = |a: Count, b: &Count| (a.0 + b.0, a.1 + b.1);
        let fits = |(followers, rings): Count, most: usize| {
            (wanted.0 == 0 || followers <= most) && (wanted.1 == 0 || rings <= most * RINGS_PER_FOLLOWER)
        };
        let mut taken = self.taken.lock();
        let all = taken.iter().filter(|(token, _)| *token != LEFT).map(|(_, count)| count).fold(wanted, add);
        let own = taken.get(token).into_iter().fold(wanted, add);
        (fits(all, self.most) && fits(own, share)).then(|| taken.insert(token.to_owned(), own)).is_some()
    }
}
