//! The REST API: routes, their documentation, errors and access.

mod account;
mod answer;
mod auth;
mod batch;
mod body;
mod budget;
mod call;
mod etag;
mod memo;
mod metrics;
mod openapi;
mod problem;
mod query;
mod routes;
mod versions;
mod writes;

use std::sync::Arc;

use arc_swap::ArcSwap;
use axum::Router;
use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderValue, Version, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use tokio::sync::{Semaphore, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub use auth::{Role, Tokens, TokensError, WebGuard};
use problem::{Code, Problem, Result};

use crate::catalog::Catalog;
use crate::registry::Registry;
use crate::workers::Workers;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub batch_keys: usize,
    pub request_bytes: usize,
    pub answer_bytes: usize,
    pub bytes_in_flight: usize,
    pub watchers: usize,
}

/// What every handler shares.
pub struct App {
    catalog: Arc<Catalog>,
    registry: Arc<Registry>,
    workers: Workers,
    limits: Limits,
    tokens: ArcSwap<Tokens>,
    tokens_changed: watch::Sender<()>,
    web_guard: WebGuard,
    budget: Arc<budget::Budget>,
    watcher_places: Arc<Semaphore>,
    metrics: metrics::Metrics,
    /// Cancelled when the server starts to stop.
    stopping: CancellationToken,
}

/// The whole API, ready to be served.
#[derive(Clone)]
pub struct Api {
    app: Arc<App>,
    router: Router,
}

impl Api {
    pub fn new(registry: Arc<Registry>, workers: Workers, limits: Limits, tokens: Tokens, web_guard: WebGuard) -> Api {
        let (router, paths) = routes::documented().split_for_parts();
        let app = Arc::new(App {
            catalog: registry.catalog().clone(),
            registry,
            workers,
            limits,
            tokens: ArcSwap::from_pointee(tokens),
            tokens_changed: watch::Sender::default(),
            web_guard,
            budget: budget::Budget::new(limits.bytes_in_flight),
            watcher_places: Arc::new(Semaphore::new(limits.watchers)),
            metrics: metrics::Metrics::new(&paths),
            stopping: CancellationToken::new(),
        });
        let router = router
            .merge(routes::pages())
            .fallback(routes::no_such_route)
            .method_not_allowed_fallback(routes::no_such_method)
            .layer(middleware::from_fn_with_state(app.clone(), admit_and_measure))
            .with_state(app.clone());
        Api { app, router }
    }

    /// Answers a single lookup that needs no waiting, without the cost of routing and extractors.
    /// Anything else, errors included, is left to [`Api::router`].
    #[inline]
    pub fn answer_at_once<B>(&self, request: &axum::http::Request<B>) -> Option<Response> {
        routes::lookups::answer_at_once(&self.app, request)
    }

    pub fn router(&self) -> Router {
        self.router.clone()
    }

    /// Puts new tokens in force, and ends the watches that they no longer allow.
    pub fn set_tokens(&self, tokens: Tokens) {
        self.app.tokens.store(Arc::new(tokens));
        self.app.tokens_changed.send_replace(());
    }

    /// Turns unready and ends every watch. Other requests are still served.
    pub fn begin_stopping(&self) {
        self.app.stopping.cancel();
    }

    /// The answer for a connection beyond the limit.
    pub fn too_many_connections(limit: usize) -> Response {
        Problem::new(Code::Overloaded, format!("the server is at its limit of {limit} connections")).into_response()
    }
}

impl App {
    /// For whatever needs the store.
    fn registry(&self) -> Result<&Arc<Registry>> {
        Ok(&self.registry)
    }
}

/// Runs around every routed request, matched or not, so that no route can be reached unchecked.
async fn admit_and_measure(State(app): State<Arc<App>>, mut request: Request, next: Next) -> Response {
    let started = Instant::now();
    let route = request.extensions().get::<MatchedPath>().map(MatchedPath::as_str);
    let route = app.metrics.route(request.method(), route);
    let admitted = app.admit(&app.tokens.load(), &request).map(|token| token.cloned());
    let (body, version) = (body::RequestBody::take_from(&mut request), request.version());
    let mut response = match admitted {
        Ok(token) => {
            token.map(|token| request.extensions_mut().insert(token));
            next.run(request).await
        }
        Err(problem) => problem.into_response(),
    };
    let headers = response.headers_mut();
    // hyper closes a connection whose body was left unread, and would not tell the client so.
    if version < Version::HTTP_2 && !body.discard().await {
        headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::X_FRAME_OPTIONS, HeaderValue::from_static("DENY"));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    route.record(response.status(), started);
    response
}
