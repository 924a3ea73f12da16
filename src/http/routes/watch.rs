//! A ring's versions as server-sent events.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, watch};
use tokio::time::sleep;

use super::document::{Document, WhenBusy};
use crate::catalog::{self, Selection, Subscription};
use crate::http::auth::Reader;
use crate::http::auth::Token;
use crate::http::call::Call;
use crate::http::problem::{Code, Problem, Result};
use crate::http::{App, etag};
use crate::ring::Head;

/// Well inside the minute after which proxies close a silent stream.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
const RETRY_WHEN_BUSY: Duration = Duration::from_millis(250);

/// Watch a ring
///
/// Server-sent events. `ring` carries the whole ring on one `data` line: first the present version, then each
/// new one. A slow reader skips to the newest. `deleted` says that the ring is gone; the stream stays open, and
/// goes on if the ring is created again. A comment is sent after 15 s of quiet.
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
pub async fn watch_ring(Call { app, token, ring: name, headers, .. }: Call<Reader>) -> Result<Response> {
    let place = app.watcher_places.clone().try_acquire_owned().map_err(|_| {
        Problem::new(Code::TooManyWatchers, format!("the server is at its limit of {} watchers", app.limits.watchers))
    })?;
    // A browser never reconnects after a 404, so it must not come from a replica that lags.
    let snapshot = match app.catalog.get(&name) {
        Err(catalog::Error::RingNotFound(_)) => app.fresh(&name).await?,
        found => found?,
    };
    let has_it = headers
        .get("last-event-id")
        .is_some_and(|id| id.to_str().is_ok_and(|id| id.trim_matches('"') == etag::tag(snapshot.head)));
    let watcher = Watcher {
        subscription: app.catalog.subscribe(Selection::new([&name])),
        tokens_changed: app.tokens_changed.subscribe(),
        told: has_it.then_some(snapshot.head),
        exists: true,
        _place: place,
        app,
        token,
        name,
    };
    let events = futures_util::stream::unfold(watcher, async |mut watcher| {
        Some((Ok::<_, Infallible>(watcher.next().await?), watcher))
    });
    Ok(([("content-type", "text/event-stream"), ("x-accel-buffering", "no")], Body::from_stream(events))
        .into_response())
}

struct Watcher {
    app: Arc<App>,
    token: Arc<Token>,
    name: String,
    subscription: Subscription,
    tokens_changed: watch::Receiver<()>,
    /// The version that the client has.
    told: Option<Head>,
    /// Whether the client thinks that the ring exists.
    exists: bool,
    _place: OwnedSemaphorePermit,
}

impl Watcher {
    /// The next thing to send, chosen only when the connection can take it. `None` ends the stream.
    async fn next(&mut self) -> Option<Bytes> {
        loop {
            if self.app.stopping.is_cancelled() || !self.app.tokens.load().still_allows(&self.token, &self.name) {
                return None;
            }
            let mut quiet = KEEP_ALIVE;
            match self.app.catalog.get(&self.name) {
                Ok(snapshot) if self.told == Some(snapshot.head) => {}
                Ok(snapshot) if self.told.is_some_and(|told| told.ring_id != snapshot.head.ring_id) => {
                    return Some(self.deleted());
                }
                Ok(snapshot) => match Document::of(&self.app, &snapshot, WhenBusy::Refuse).await {
                    Ok(document) => {
                        (self.told, self.exists) = (Some(snapshot.head), true);
                        return Some(document.event);
                    }
                    Err(_) => quiet = RETRY_WHEN_BUSY,
                },
                Err(catalog::Error::RingNotFound(_)) if self.exists => return Some(self.deleted()),
                Err(catalog::Error::RingNotFound(_)) => {}
                Err(_) => return None,
            }
            tokio::select! {
                () = self.subscription.changed() => {}
                _ = self.tokens_changed.changed() => {}
                () = self.app.stopping.cancelled() => {}
                () = sleep(quiet) => return Some(Bytes::from_static(b":\n\n")),
            }
        }
    }

    fn deleted(&mut self) -> Bytes {
        (self.told, self.exists) = (None, false);
        format!("event: deleted\nid: deleted\ndata: {}\n\n", serde_json::json!({"name": self.name})).into()
    }
}
