//! Accepting connections, and letting them go in good order.
//!
//! This drives hyper itself, because `axum::serve` has no time-outs and no limit on connections.

mod activity;
mod connection;
mod socket;
mod tls;

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use tls::{Tls, TlsFiles};

use crate::http::Api;

/// How many connections beyond the limit may be waiting for their 503.
pub const OVERFLOW_CONNECTIONS: usize = 256;
/// How long requests under way get to finish.
const FINISH_TIMEOUT: Duration = Duration::from_millis(4500);

pub struct Server {
    pub api: Api,
    pub tls: Option<Arc<Tls>>,
    pub max_connections: usize,
}

pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    // On Windows this would let another process take the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    // Room for a whole fleet that connects at once.
    socket.listen(4096)
}

impl Server {
    /// Serves until `shutdown` resolves, then finishes the requests under way.
    pub async fn serve(self, listener: TcpListener, shutdown: impl Future<Output = ()>) {
        let server = Arc::new(self);
        let places = Arc::new(Semaphore::new(server.max_connections));
        let overflow = Arc::new(Semaphore::new(OVERFLOW_CONNECTIONS));
        let (connections, closing) = (TaskTracker::new(), CancellationToken::new());
        let mut shutdown = pin!(shutdown);
        loop {
            let accepted = tokio::select! {
                accepted = listener.accept() => accepted,
                () = &mut shutdown => break,
            };
            let stream = match accepted {
                Ok((stream, _)) => stream,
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
                let (server, closing) = (server.clone(), closing.child_token());
                connections.spawn(async move {
                    connection::serve(&server, stream, is_overflow, closing).await;
                    drop(place);
                });
            }
        }

        drop(listener);
        server.api.begin_stopping();
        closing.cancel();
        connections.close();
        if timeout(FINISH_TIMEOUT, connections.wait()).await.is_err() {
            tracing::warn!(connections = connections.len(), "cutting off connections that did not finish");
        }
    }
}
