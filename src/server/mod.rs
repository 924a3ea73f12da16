//! Accepting connections, and letting them go in good order.
//!
//! This drives hyper itself, because `axum::serve` has no time-outs and no limit on connections.

mod activity;
mod backlog;
mod connection;
mod listener;
mod socket;
mod streams;
mod tls;
#[cfg(unix)]
mod unix;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use listener::{Address, Listener};
pub use tls::{Tls, TlsFiles};

use crate::http::Api;

/// How many connections beyond the limit may be waiting for their 503.
pub const OVERFLOW_CONNECTIONS: usize = 256;
/// How long requests under way get to finish.
const FINISH_TIMEOUT: Duration = Duration::from_millis(4500);

pub struct Server {
    pub api: Api,
    /// For TCP only.
    pub tls: Option<Arc<Tls>>,
    pub max_connections: usize,
    pub idle_timeout: Duration,
}

impl Server {
    /// Serves until `shutdown` resolves, then finishes the requests under way.
    pub async fn serve(self, listeners: Vec<Listener>, shutdown: impl Future<Output = ()>) {
        let server = Arc::new(self);
        let places = Arc::new(Semaphore::new(server.max_connections));
        let overflow = Arc::new(Semaphore::new(OVERFLOW_CONNECTIONS));
        let backlogs = Arc::new(backlog::Backlogs::default());
        let (connections, closing) = (TaskTracker::new(), CancellationToken::new());
        let mut shutdown = pin!(shutdown);
        let mut arrivals = stream::select_all(listeners.into_iter().map(|listener| {
            let is_tcp = matches!(listener, Listener::Tcp(_));
            stream::unfold(listener, move |listener| async move { Some(((listener.accept().await, is_tcp), listener)) })
                .boxed()
        }));
        loop {
            let (accepted, is_tcp) = tokio::select! {
                Some(arrival) = arrivals.next() => arrival,
                () = &mut shutdown => break,
            };
            let stream = match accepted {
                Ok(stream) => stream,
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(Duration::from_millis(50)).await;
                    continue;
                }
            };
            let (place, is_overflow) = match places.clone().try_acquire_owned() {
                Ok(place) => (Ok(place), false),
                Err(_) => (overflow.clone().try_acquire_owned(), true),
            };
            if let Ok(place) = place {
                let (server, backlogs, closing) = (server.clone(), backlogs.clone(), closing.child_token());
                connections.spawn(async move {
                    let tls = server.tls.as_deref().filter(|_| is_tcp);
                    connection::serve(&server, &backlogs, stream, tls, is_overflow, closing).await;
                    drop(place);
                });
            }
        }

        drop(arrivals);
        server.api.begin_stopping();
        closing.cancel();
        connections.close();
        if timeout(FINISH_TIMEOUT, connections.wait()).await.is_err() {
            tracing::warn!(connections = connections.len(), "cutting off connections that did not finish");
        }
    }
}
