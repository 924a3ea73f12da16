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
    tallies: Mutex<HashMap<String, Tally>>,
    warned: Mutex<HashMap<String, Instant>>,
}

/// Of one token.
#[derive(Clone, Copy, Default)]
struct Tally {
    /// At least what the store has or is about to get, but for what other replicas have added since the last count.
    taken: Count,
    /// All that was ever admitted, and the part of that which is no longer on its way to the store.
    admitted: Count,
    finished: Count,
}

/// To be kept until the report has been stored, since no count of the store sees it before.
#[must_use]
pub struct Admission<'a> {
    places: &'a Places,
    token: &'a str,
    count: Count,
}

impl Drop for Admission<'_> {
    fn drop(&mut self) {
        if let Some(tally) = self.places.tallies.lock().get_mut(self.token) {
            tally.finished = add(tally.finished, self.count);
        }
    }
}

impl Places {
    pub fn new(most: usize) -> Places {
        Places { most, tallies: Mutex::default(), warned: Mutex::default() }
    }

    pub async fn recount(&self, store: &Store) -> Result<()> {
        let before = self.tallies.lock().clone();
        let totals = store.follower_totals().await?;
        let mut tallies = self.tallies.lock();
        for (token, tally) in tallies.iter_mut() {
            let finished = before.get(token).copied().unwrap_or_default().finished;
            tally.taken = (tally.admitted.0 - finished.0, tally.admitted.1 - finished.1);
        }
        for (token, followers, rings) in totals {
            let tally = tallies.entry(token).or_default();
            tally.taken = add(tally.taken, (followers as usize, rings as usize));
        }
        Ok(())
    }

    /// Counting takes a while, so each report is taken to be all new until that would pass a limit.
    pub async fn admit<'a>(
        &'a self,
        store: &Store,
        key: &str,
        token: &'a str,
        is_shared: bool,
        (followers, rings): Count,
    ) -> Result<Admission<'a>> {
        // As with the bytes in flight, no token can take all.
        let share = if is_shared { (2 * self.most).div_ceil(3) } else { self.most };
        if let Some(admission) = self.take(token, share, (followers, rings)) {
            return Ok(admission);
        }
        // One that is listed already may go on reporting what it holds.
        let held = store.rings_held_by(key).await?.len();
        let wanted = if followers > 0 { ((held == 0).into(), rings.saturating_sub(held)) } else { (0, rings) };
        self.recount(store).await?;
        if let Some(admission) = self.take(token, share, wanted) {
            return Ok(admission);
        }
        let mut warned = self.warned.lock();
        if warned.get(token).is_none_or(|at| at.elapsed() > WARN_EVERY) {
            warned.insert(token.to_owned(), Instant::now());
            let listed = self.tallies.lock().get(token).map_or(0, |tally| tally.taken.0);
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
        let mut tallies = self.tallies.lock();
        let (left, _) = &mut tallies.entry(LEFT.to_owned()).or_default().taken;
        *left += 1;
        *left <= self.most
    }

    fn take<'a>(&'a self, token: &'a str, share: usize, wanted: Count) -> Option<Admission<'a>> {
        let fits = |(followers, rings): Count, most: usize| {
            (wanted.0 == 0 || followers <= most) && (wanted.1 == 0 || rings <= most * RINGS_PER_FOLLOWER)
        };
        let mut tallies = self.tallies.lock();
        let all = tallies.iter().filter(|(token, _)| *token != LEFT).map(|(_, tally)| tally.taken).fold(wanted, add);
        let own = tallies.entry(token.to_owned()).or_default();
        (fits(all, self.most) && fits(add(own.taken, wanted), share)).then(|| {
            (own.taken, own.admitted) = (add(own.taken, wanted), add(own.admitted, wanted));
            Admission { places: self, token, count: wanted }
        })
    }
}

fn add(a: Count, b: Count) -> Count {
    (a.0 + b.0, a.1 + b.1)
}
