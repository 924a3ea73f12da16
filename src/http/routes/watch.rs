//! A ring's versions as server-sent events.

use std::sync::Arc;
use std::time::Duration;

use axum::response::Response;
use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, watch};
use tokio::time::{Instant, sleep_until};

use super::document;
use crate::catalog::{self, FRESH_FOR, Selection, Subscription};
use crate::http::account::Account;
use crate::http::answer;
use crate::http::auth::Reader;
use crate::http::auth::Token;
use crate::http::call::Call;
use crate::http::memo::WhenBusy;
use crate::http::problem::Result;
use crate::ring::Head;

/// Well inside the minute after which proxies close a silent stream.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
const RETRY_WHEN_BUSY: Duration = Duration::from_millis(250);

/// Watch a ring
///
/// Server-sent events. `ring` carries the whole ring on one `data` line: first the present version, then each
/// new one. A slow reader skips to the newest. `deleted` says that the ring is gone; the stream stays open, and
/// goes on if the ring is created again. A comment is sent after 15 s of quiet. While the server's copy is
/// stale, it reads `: stale SECONDS`, and the first is sent at once.
///
/// The answer never ends, so Swagger UI and a generated client's plain call would wait for ever. Read it as a
/// stream, as `curl -N` does.
#[utoipa::path(
    get, path = "/v1/rings/{ring}/watch", tag = "rings", operation_id = "watchRing", security(("token" = ["read"])),
    params(("Last-Event-ID" = Option<String>, Header, description = "The id of the last event received. That version is not sent again.")),
    responses(
        (status = 200, description = "The stream.", content_type = "text/event-stream", body = String,
         example = "event: ring\nid: 7-1f0c3a9be2d84c56\ndata: {\"name\":\"cache\",\"version\":7,…}\n\n"),
        (status = 429, description = "`too_many_watchers`: the server is at its limit. Retry after `Retry-After` seconds."),
    ),
)]
pub async fn watch_ring(Call { app, account, token, ring: name, headers, .. }: Call<Reader>) -> Result<Response> {
    let place = app.watcher_place()?;
    // A browser never reconnects after a 404, so it must not come from a replica that lags.
    let snapshot = match app.catalog.get(&name) {
        Err(catalog::Error::RingNotFound(_)) if app.registry().is_ok() => app.fresh(&name).await?,
        found => found?,
    };
    let has_it = headers
        .get("last-event-id")
        .is_some_and(|id| id.to_str().is_ok_and(|id| id.trim_matches('"') == snapshot.head.tag()));
    let watcher = Watcher {
        subscription: app.catalog.subscribe(Selection::new([&name])),
        tokens_changed: app.tokens_changed.subscribe(),
        told: has_it.then_some(snapshot.head),
        exists: true,
        knows_of_staleness: false,
        _place: place,
        account: account.urgent(),
        token,
        name,
    };
    let events = futures_util::stream::unfold(watcher, async |mut watcher| Some((watcher.next().await?, watcher)));
    Ok(answer::stream("text/event-stream", events))
}

struct Watcher {
    account: Account,
    token: Arc<Token>,
    name: String,
    subscription: Subscription,
    tokens_changed: watch::Receiver<()>,
    /// The version that the client has.
    told: Option<Head>,
    /// Whether the client thinks that the ring exists.
    exists: bool,
    knows_of_staleness: bool,
    _place: OwnedSemaphorePermit,
}

impl Watcher {
    /// The next thing to send, chosen only when the connection can take it. `None` ends the stream.
    async fn next(&mut self) -> Option<Bytes> {
        let mut comment_due = Instant::now() + KEEP_ALIVE;
        loop {
            if self.account.stopping.is_cancelled() || !self.account.tokens.load().still_allows(&self.token, &self.name)
            {
                return None;
            }
            match self.account.catalog.get(&self.name) {
                Ok(snapshot) if self.told == Some(snapshot.head) => {}
                Ok(snapshot) if self.told.is_some_and(|told| told.ring_id != snapshot.head.ring_id) => {
                    return Some(self.deleted());
                }
                Ok(snapshot) => match document::event(&self.account, &snapshot, WhenBusy::Refuse).await {
                    Ok(event) => {
                        (self.told, self.exists) = (Some(snapshot.head), true);
                        return Some(event);
                    }
                    Err(_) => comment_due = Instant::now() + RETRY_WHEN_BUSY,
                },
                Err(catalog::Error::RingNotFound(_)) if self.exists => return Some(self.deleted()),
                Err(catalog::Error::RingNotFound(_)) => {}
                Err(_) => return None,
            }
            let now = Instant::now();
            let staleness = self.account.staleness(self.account.catalog.get(&self.name).ok().as_deref(), now);
            let has_turned_stale = staleness.is_some() && !self.knows_of_staleness;
            self.knows_of_staleness = staleness.is_some();
            if has_turned_stale || now >= comment_due {
                let stale = staleness.map(|age| format!(" stale {}", age.as_secs_f64().ceil())).unwrap_or_default();
                return Some(format!(":{stale}\n\n").into());
            }
            let may_turn_stale =
                now + FRESH_FOR.saturating_sub(self.account.catalog.staleness(now)) + Duration::from_secs(1);
            tokio::select! {
                () = self.subscription.changed() => {}
                _ = self.tokens_changed.changed() => {}
                () = self.account.stopping.cancelled() => {}
                () = sleep_until(comment_due.min(may_turn_stale)) => {}
            }
        }
    }

    fn deleted(&mut self) -> Bytes {
        (self.told, self.exists) = (None, false);
        format!("event: deleted\nid: deleted\ndata: {}\n\n", serde_json::json!({"name": self.name})).into()
    }
}
