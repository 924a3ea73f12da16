//! A bound on what HTTP/2 streams hold while they wait for their peers.
//!
//! One connection carries many streams, and its peer decides when each answer may be sent. So the
//! limit on connections does not bound them.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::Request;
use axum::response::Response;
use futures_util::FutureExt;
use http_body_util::BodyExt;
use tokio::time::{Sleep, sleep};

use crate::http::{UNCHARGED_BYTES, charged};

/// What hyper keeps for a stream, besides its head and its answer.
const STREAM_BYTES: usize = 2 << 10;
/// For each connection, whatever the others hold.
const OWN_BYTES: usize = 8 << 10;
const SHARED_BYTES: usize = 64 << 20;
/// Once half of that is held, a connection that takes none of its answers for this long makes room for the rest.
const PATIENCE: Duration = Duration::from_secs(1);

/// What all connections hold beyond their own allowance.
#[derive(Default)]
pub struct Backlogs(AtomicUsize);

/// What one connection's streams hold.
#[derive(Default)]
pub struct Backlog(AtomicUsize);

/// One stream's part of a backlog.
pub struct Unanswered {
    backlog: Arc<Backlog>,
    bytes: usize,
}

/// One connection's part of the shared allowance.
pub struct Claim<'a> {
    all: &'a Backlogs,
    bytes: usize,
    /// Runs while the claim does not shrink.
    patience: Option<Pin<Box<Sleep>>>,
}

impl Backlogs {
    pub fn claim(&self) -> Claim<'_> {
        Claim { all: self, bytes: 0, patience: None }
    }
}

impl Backlog {
    pub fn add<B>(self: &Arc<Self>, request: &Request<B>) -> Unanswered {
        let fields: usize = request.headers().iter().map(|(name, value)| name.as_str().len() + value.len()).sum();
        let bytes = STREAM_BYTES + fields + request.uri().path_and_query().map_or(0, |path| path.as_str().len());
        self.0.fetch_add(bytes, Relaxed);
        Unanswered { backlog: self.clone(), bytes }
    }
}

impl Unanswered {
    /// Lasts until the answer is sent. An endless one is not held to it, as watches have their own limit.
    pub fn until_sent(mut self, response: Response) -> Response {
        response.map(|mut body| {
            let Some(length @ 1..) = body.size_hint().exact() else { return body };
            let Some(Some(Ok(frame))) = body.frame().now_or_never() else { return body };
            // A longer answer is charged to the requests' budget.
            let more = UNCHARGED_BYTES.min(length as usize);
            self.backlog.0.fetch_add(more, Relaxed);
            self.bytes += more;
            Body::from(charged(frame.into_data().unwrap_or_default(), self))
        })
    }
}

impl Drop for Unanswered {
    fn drop(&mut self) {
        self.backlog.0.fetch_sub(self.bytes, Relaxed);
    }
}

impl Claim<'_> {
    /// To be asked once all that can be sent has been, so that a burst of lookups claims nothing.
    /// Is ready if the connection must go. While `is_handling`, it may be us that its streams wait for.
    #[inline]
    pub fn poll_excess(&mut self, cx: &mut Context<'_>, backlog: &Backlog, is_handling: bool) -> Poll<()> {
        let (all, needed) = (&self.all.0, backlog.0.load(Relaxed).saturating_sub(OWN_BYTES));
        let held = std::mem::replace(&mut self.bytes, needed);
        if held < needed && all.fetch_add(needed - held, Relaxed) + needed - held > SHARED_BYTES {
            return Poll::Ready(());
        }
        if held > needed {
            all.fetch_sub(held - needed, Relaxed);
            self.patience = None;
        }
        while needed > 0 && self.patience.get_or_insert_with(|| Box::pin(sleep(PATIENCE))).poll_unpin(cx).is_ready() {
            if !is_handling && all.load(Relaxed) > SHARED_BYTES / 2 {
                return Poll::Ready(());
            }
            self.patience = None;
        }
        Poll::Pending
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.all.0.fetch_sub(self.bytes, Relaxed);
    }
}
