//! The feed: one stream that keeps a follower's copies of any number of rings current.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use axum::response::Response;
use bytes::Bytes;
use foldhash::HashMap;
use futures_util::{StreamExt, stream};
use tokio::sync::{OwnedSemaphorePermit, watch};
use tokio::time::{Instant, sleep, timeout};

use crate::catalog::{self, Selection, Snapshot, Subscription};
use crate::http::account::Account;
use crate::http::auth::{Reader, Token};
use crate::http::budget::{Charge, Urgency};
use crate::http::call::Call;
use crate::http::memo::{Memo, WhenBusy};
use crate::http::problem::{Code, Problem, Result};
use crate::http::{App, answer};
use crate::ring::Head;
use crate::rules::check_ring_pattern;
use crate::wire::{self, FeedLine, FeedRequest, RingChange, WholeRing};

/// Often enough that a follower can give up on a silent server, and find another, before its copy is stale.
const CONFIRM_EVERY: Duration = Duration::from_millis(1500);
const RETRY_WHEN_BUSY: Duration = Duration::from_millis(250);
/// A feed that cannot go on for this long ends, so that its follower tries another server.
const BUSY_AT_MOST: Duration = Duration::from_secs(10);
/// Each is tried at every change to any ring.
const MAX_PATTERNS: usize = 64;
/// What a feed keeps for each ring that it follows.
const RING_BYTES: usize = 160;

/// Follow rings
///
/// What sidecars and libraries read; other programs are better served by `watch`. The answer is a line of JSON for
/// each ring that differs from what the follower holds, then one for each change, each batch ending in a `current`
/// line. That line also comes every 1.5 s of quiet. Empty lines mean nothing. Only rings that the token covers are sent.
///
/// The answer never ends, so Swagger UI and a generated client's plain call would wait for ever.
#[utoipa::path(
    post, path = "/v1/feed", tag = "followers", operation_id = "openFeed", security(("token" = ["read"])),
    request_body(content = FeedRequest, example = json!({"rings": ["cache*"]})),
    responses(
        (status = 200, description = "The stream.", content_type = "application/x-ndjson", body = FeedLine),
        (status = 429, description = "`too_many_watchers`: the server is at its limit. Retry after `Retry-After` seconds."),
    ),
)]
pub async fn open_feed(call: Call<Reader>) -> Result<Response> {
    let (selection, told) = call.parse(|_, text| selection_and_held(wire::parse(text)?)).await?;
    let Call { app, account, token, .. } = call;
    let place = app.watcher_place()?;
    let charge = app
        .feed_budget
        .charge(RING_BYTES * told.len().max(selection.names().count()), Urgency::Urgent)
        .map_err(too_many_rings)?;
    // Copies from disk are not all the rings, so they cannot say which do not exist.
    if !app.catalog.is_loaded() || app.catalog.is_partial() {
        return Err(catalog::Error::NotLoaded.into());
    }
    // A follower that comes from a quicker replica must not be sent back in time. If the store
    // agrees with us, though, it was rewound, and so must the follower be.
    let is_ahead =
        |(name, held): (&Arc<str>, &Head)| app.catalog.head(name).is_none_or(|ours| ours.version < held.version);
    if let Ok(registry) = app.registry()
        && told.iter().any(is_ahead)
    {
        registry.catch_up().await?;
    }

    let subscription = app.catalog.subscribe(selection);
    let as_of = Staleness::now(&app);
    let selection = subscription.selection();
    let existing: Vec<_> = match selection.has_patterns() {
        true => app.catalog.heads().into_keys().filter(|name| selection.contains(name)).collect(),
        false => selection.names().cloned().collect(),
    };
    let feed = Feed {
        queue: told.keys().cloned().chain(existing).collect(),
        as_of: Some(as_of),
        opened: as_of.at,
        tokens_changed: app.tokens_changed.subscribe(),
        _place: place,
        account: account.urgent(),
        token,
        subscription,
        told,
        charge,
    };
    let lines = stream::unfold(feed, async |mut feed| Some((feed.next().await?, feed))).boxed();
    // A large ring can wait a while for a worker, and the follower must not take that for a dead server.
    let never_silent = stream::unfold(lines, async |mut lines| {
        let line = timeout(CONFIRM_EVERY + RETRY_WHEN_BUSY, lines.next()).await.unwrap_or(Some("\n".into()));
        Some((line?, lines))
    });
    Ok(answer::stream("application/x-ndjson", never_silent))
}

fn too_many_rings(_: Problem) -> Problem {
    let detail = "the server's feeds follow as many rings as it has room for";
    Problem::new(Code::TooManyWatchers, detail).advise("follow fewer rings, or raise --max-in-flight-mib")
}

fn selection_and_held(request: FeedRequest) -> Result<(Selection, HashMap<Arc<str>, Head>)> {
    let rings = request.rings.unwrap_or_else(|| vec!["*".to_owned()]);
    rings.iter().try_for_each(|pattern| check_ring_pattern(pattern))?;
    if rings.iter().filter(|name| name.contains('*')).count() > MAX_PATTERNS {
        return Err(Problem::over_limit(format!("rings has more than the limit of {MAX_PATTERNS} patterns")));
    }
    let selection = Selection::new(rings);
    let held = request.held.into_iter().flatten().filter(|(name, _)| selection.contains(name));
    let held = held.map(|(name, id)| (name.into(), id.into())).collect();
    Ok((selection, held))
}

/// How stale the catalog was at one moment.
#[derive(Clone, Copy)]
struct Staleness {
    was: Duration,
    at: Instant,
}

impl Staleness {
    fn now(app: &App) -> Staleness {
        let at = Instant::now();
        Staleness { was: app.catalog.staleness(at), at }
    }
}

struct Feed {
    account: Account,
    token: Arc<Token>,
    tokens_changed: watch::Receiver<()>,
    subscription: Subscription,
    /// The version of each ring that the follower has.
    told: HashMap<Arc<str>, Head>,
    /// The rings of this batch that are still to be looked at.
    queue: VecDeque<Arc<str>>,
    /// From when the batch was taken. `None` between batches.
    as_of: Option<Staleness>,
    opened: Instant,
    charge: Charge,
    _place: OwnedSemaphorePermit,
}

impl Feed {
    /// The next line, chosen only when the connection can take it. `None` ends the stream.
    async fn next(&mut self) -> Option<Bytes> {
        let asked = Instant::now();
        loop {
            if self.account.stopping.is_cancelled() || !self.account.tokens.load().still_has(&self.token) {
                return None;
            }
            if let Some(name) = self.queue.pop_front() {
                match self.news_of(&name).await {
                    Ok(None) => {}
                    Ok(line) => return line,
                    Err(problem) if problem.code == Code::Overloaded && asked.elapsed() < BUSY_AT_MOST => {
                        self.queue.push_front(name);
                        sleep(RETRY_WHEN_BUSY).await;
                    }
                    Err(_) => return None,
                }
            } else if let Some(Staleness { was, at }) = self.as_of.take() {
                let current = Some((was + at.elapsed()).as_millis() as u64);
                let open_for = Some(self.opened.elapsed().as_millis() as u64);
                return line(&FeedLine { current, open_for, ..FeedLine::default() }).ok().map(Bytes::from);
            } else {
                tokio::select! {
                    () = self.subscription.changed() => {}
                    () = sleep(CONFIRM_EVERY) => {}
                    _ = self.tokens_changed.changed() => {}
                    () = self.account.stopping.cancelled() => {}
                }
                self.as_of = Some(Staleness::now(&self.account));
                self.queue.extend(self.subscription.take_changed());
            }
        }
    }

    /// The line that brings the follower's copy of a ring up to date, if it needs one.
    async fn news_of(&mut self, name: &Arc<str>) -> Result<Option<Bytes>> {
        let mut news = FeedLine::default();
        let found = if self.token.sees(name) {
            self.account.catalog.get(name)
        } else {
            Err(catalog::Error::RingNotFound(String::new()))
        };
        match (found, self.told.get(name).copied()) {
            (Ok(snapshot), _) if snapshot.outdated_since.get().is_some() => news.unreadable = Some(name.to_string()),
            (Err(catalog::Error::Unreadable(..)), _) => news.unreadable = Some(name.to_string()),
            (Ok(snapshot), Some(told)) if told == snapshot.head => return Ok(None),
            (Ok(snapshot), told) => {
                self.charge
                    .raise_to(RING_BYTES * (self.told.len() + usize::from(told.is_none())))
                    .map_err(too_many_rings)?;
                let line = self.way_to(&snapshot, told).await?;
                self.told.insert(name.clone(), snapshot.head);
                return Ok(Some(line));
            }
            (Err(_), Some(_)) if !self.knows_it_is_gone(name).await? => news.unreadable = Some(name.to_string()),
            (Err(_), Some(_)) => {
                self.told.remove(name);
                news.deleted = Some(name.to_string());
            }
            (Err(_), None) => return Ok(None),
        }
        // The follower now doubts its copy, so even the same version must be sent again.
        self.told.get_mut(name).into_iter().for_each(|told| told.digest = 0);
        Ok(Some(line(&news)?.into()))
    }

    /// A store that has never had a follower's ring has most likely been lost, and awaits its restore.
    /// Calling the ring deleted would erase the last copies.
    async fn knows_it_is_gone(&self, name: &str) -> Result<bool> {
        match self.account.registry() {
            _ if !self.token.sees(name) => Ok(true),
            Ok(registry) => Ok(registry.past.has_had(name).await?),
            Err(_) => Ok(self.account.check_followed(name).is_ok()),
        }
    }

    async fn way_to(&self, snapshot: &Arc<Snapshot>, told: Option<Head>) -> Result<Bytes> {
        if let Some(edits) = told.and_then(|told| snapshot.edits_since(told)) {
            let change = RingChange { name: snapshot.name.to_string(), to: snapshot.head.into(), edits };
            return self.account.charged(line(&FeedLine { change: Some(change), ..FeedLine::default() })?);
        }
        let render = |snapshot: &Snapshot| {
            let whole = WholeRing::of(snapshot).map_err(|error| Problem::new(Code::Internal, error.to_string()))?;
            line(&FeedLine { whole: Some(whole), ..FeedLine::default() })
        };
        Memo::of(snapshot)?.whole.get(&self.account, snapshot, WhenBusy::Refuse, render).await
    }
}

fn line(news: &FeedLine) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    // The limits on a ring already bound this.
    answer::append(&mut text, news, usize::MAX)?;
    text.push(b'\n');
    Ok(text)
}
