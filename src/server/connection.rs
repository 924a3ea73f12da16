//! One connection, in HTTP/1.1 or HTTP/2, with or without TLS.

use std::convert::Infallible;
use std::future::{Ready, poll_fn, ready};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::http::{HeaderValue, Request, Version, header};
use axum::response::Response;
use futures_util::future::{BoxFuture, Either};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;
use tower_service::Service as _;

use super::activity::Activity;
use super::backlog::{Backlog, Backlogs};
use super::listener::Stream;
use super::socket::Socket;
use super::streams::Streams;
use super::{Server, Tls};
use crate::http::Api;

/// Bounds a request's head, and what one connection buffers in each direction.
const BUFFER_BYTES: usize = 64 << 10;
const REQUEST_STREAMS: usize = 200;
const OVERFLOW_TIMEOUT: Duration = Duration::from_secs(2);

type Error = Box<dyn std::error::Error + Send + Sync>;

pub async fn serve(
    server: &Arc<Server>,
    backlogs: &Backlogs,
    stream: Box<dyn Stream>,
    tls: Option<&Tls>,
    is_overflow: bool,
    closing: CancellationToken,
) {
    let activity = Arc::new(Activity::default());
    let (backlog, mut claim) = (Arc::new(Backlog::default()), backlogs.claim());
    let service = Service { server: server.clone(), activity: activity.clone(), backlog: backlog.clone(), is_overflow };
    let socket = Socket::new(stream, activity.clone());
    let conversation = async {
        let socket = socket.clone();
        match tls {
            // Boxed, so that plain connections do not carry room for TLS.
            Some(tls) => {
                Box::pin(async { converse(tls.acceptor().accept(socket).await?, service, closing).await }).await
            }
            None => converse(socket, service, closing).await,
        }
    };
    let overdue = async {
        if is_overflow {
            tokio::time::sleep(OVERFLOW_TIMEOUT).await
        } else {
            activity.stalled(server.idle_timeout).await
        }
    };
    tokio::select! {
        biased;
        ended = socket.drive(conversation) => ended.unwrap_or_else(|error| tracing::debug!(%error, "a connection failed")),
        () = poll_fn(|cx| claim.poll_excess(cx, &backlog, activity.is_handling())) => {
            tracing::debug!("closing a connection with too many streams that wait");
        }
        () = overdue => tracing::debug!("a connection timed out"),
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    service: Service,
    closing: CancellationToken,
) -> Result<(), Error> {
    let streams = Streams::new(service.activity.clone());
    let mut builder = auto::Builder::new(streams.clone());
    builder.http1().max_buf_size(BUFFER_BYTES);
    // However many watches share the connection, they leave streams for its lookups.
    builder
        .http2()
        .max_concurrent_streams(service.server.api.max_watchers().saturating_add(REQUEST_STREAMS).try_into().ok());
    builder.http2().max_send_buf_size(BUFFER_BYTES).max_header_list_size(BUFFER_BYTES as u32);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    let to_the_end = async {
        tokio::select! {
            biased;
            ended = &mut connection => return ended,
            () = closing.cancelled() => connection.as_mut().graceful_shutdown(),
        }
        connection.await
    };
    streams.run_beside(to_the_end).await
}

struct Service {
    server: Arc<Server>,
    activity: Arc<Activity>,
    backlog: Arc<Backlog>,
    is_overflow: bool,
}

type Answer = Result<Response, Infallible>;

impl hyper::service::Service<Request<Incoming>> for Service {
    type Response = Response;
    type Error = Infallible;
    type Future = Either<Ready<Answer>, BoxFuture<'static, Answer>>;

    fn call(&self, request: Request<Incoming>) -> Self::Future {
        let multiplexed = request.version() == Version::HTTP_2;
        self.activity.note_request(multiplexed);
        let at_once = match self.is_overflow {
            false => self.server.api.answer_at_once(&request),
            // A full server is alive, and must not be restarted for it.
            true if request.uri().path() == "/healthz" => None,
            true => Some(Api::too_many_connections(self.server.max_connections)),
        };
        let closes = self.is_overflow && !multiplexed;
        let unanswered = multiplexed.then(|| self.backlog.add(&request));
        let finish = move |mut response: Response| {
            if closes {
                response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
            }
            match unanswered {
                Some(stream) => stream.until_sent(response),
                None => response,
            }
        };
        if let Some(response) = at_once {
            return Either::Left(ready(Ok(finish(response))));
        }
        let (handling, routed) = (self.activity.handling(), self.server.api.router().call(request));
        Either::Right(Box::pin(async move {
            let _handling = handling;
            routed.await.map(finish)
        }))
    }
}
