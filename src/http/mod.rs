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
use std::time::Duration;

use arc_swap::ArcSwap;
use axum::Router;
use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderValue, Version, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub use answer::UNCHARGED_BYTES;
pub use auth::{Role, Tokens, TokensError, WebGuard};
pub use budget::charged;
use problem::{Code, Problem, Result};

use crate::catalog::{Catalog, FRESH_FOR, Selection, Snapshot};
use crate::registry::Registry;
use crate::ring::Quoted;
use crate::wire::STALENESS;
use crate::workers::Workers;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub batch_keys: usize,
    pub request_bytes: usize,
    pub answer_bytes: usize,
    pub bytes_in_flight: usize,
    pub watchers: usize,
}

/// What fills the catalog.
pub enum Source {
    Registry(Arc<Registry>),
    /// A follower of other servers, which has only the present version of each ring.
    Follower {
        catalog: Arc<Catalog>,
        servers: String,
        rings: Selection,
    },
}

/// What every handler shares.
pub struct App {
    catalog: Arc<Catalog>,
    source: Source,
    workers: Workers,
    /// Apart from the others, so that no write, watch or scrape queues behind previews and batches.
    urgent_workers: Workers,
    limits: Limits,
    tokens: ArcSwap<Tokens>,
    tokens_changed: watch::Sender<()>,
    web_guard: WebGuard,
    budget: Arc<budget::Budget>,
    /// What feeds keep for as long as they last. It is apart, so that idle followers cannot crowd out requests.
    feed_budget: Arc<budget::Budget>,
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
    pub fn new(source: Source, workers: Workers, limits: Limits, tokens: Tokens, web_guard: WebGuard) -> Api {
        let operations = routes::operations();
        let app = Arc::new(App {
            catalog: match &source {
                Source::Registry(registry) => registry.catalog().clone(),
                Source::Follower { catalog, .. } => catalog.clone(),
            },
            source,
            workers,
            urgent_workers: Workers::bounded(),
            limits,
            tokens: ArcSwap::from_pointee(tokens),
            tokens_changed: watch::Sender::default(),
            web_guard,
            budget: budget::Budget::new(limits.bytes_in_flight),
            feed_budget: budget::Budget::new(limits.bytes_in_flight / 2),
            watcher_places: Arc::new(Semaphore::new(limits.watchers)),
            metrics: metrics::Metrics::new(&operations),
            stopping: CancellationToken::new(),
        });
        let router = operations
            .into_iter()
            .fold(Router::new(), |router, operation| router.route(&operation.path, operation.handler))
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

    pub fn max_watchers(&self) -> usize {
        self.app.limits.watchers
    }

    /// The answer for a connection beyond the limit.
    pub fn too_many_connections(limit: usize) -> Response {
        Problem::new(Code::Overloaded, format!("the server is at its limit of {limit} connections")).into_response()
    }
}

impl App {
    /// For whatever needs the store.
    fn registry(&self) -> Result<&Arc<Registry>> {
        match &self.source {
            Source::Registry(registry) => Ok(registry),
            Source::Follower { servers, .. } => Err(Problem::new(
                Code::ReadOnly,
                format!("this follower only reads each ring's present version; send this request to {servers}"),
            )),
        }
    }

    /// Room for one watch or feed.
    fn watcher_place(&self) -> Result<OwnedSemaphorePermit> {
        self.watcher_places.clone().try_acquire_owned().map_err(|_| {
            Problem::new(
                Code::TooManyWatchers,
                format!("the server is at its limit of {} watchers", self.limits.watchers),
            )
        })
    }

    /// Tells a ring that is not followed from one that does not exist.
    fn check_followed(&self, ring: &str) -> Result<()> {
        match &self.source {
            Source::Follower { servers, rings, .. } if !rings.contains(ring) => Err(Problem::new(
                Code::RingNotFound,
                format!("ring {} is not among this follower's --rings; add it there, or ask {servers}", Quoted(ring)),
            )),
            _ => Ok(()),
        }
    }

    /// For how long the copy of a ring, or of all of them, has gone unconfirmed, if that makes it stale.
    #[inline]
    fn staleness(&self, snapshot: Option<&Snapshot>, now: Instant) -> Option<Duration> {
        let outdated = snapshot.and_then(|snapshot| snapshot.outdated_since.get()).map(|&since| now - since);
        outdated.max(Some(self.catalog.staleness(now)).filter(|&age| age > FRESH_FOR && self.catalog.is_loaded()))
    }

    /// Gives any answer, routed or not, the headers that all have, and counts it.
    #[inline]
    fn finish(
        &self,
        mut response: Response,
        route: &metrics::RouteMetrics,
        started: Instant,
        staleness: Option<Duration>,
    ) -> Response {
        let headers = response.headers_mut();
        headers.insert(header::CACHE_CONTROL, const { HeaderValue::from_static("no-cache") });
        headers.insert(header::X_CONTENT_TYPE_OPTIONS, const { HeaderValue::from_static("nosniff") });
        if let Some(age) = staleness {
            headers.insert(STALENESS, (age.as_secs_f64().ceil() as u64).into());
        }
        route.record(response.status(), started);
        response
    }
}

/// Runs around every routed request, matched or not, so that no route can be reached unchecked.
async fn admit_and_measure(State(app): State<Arc<App>>, mut request: Request, next: Next) -> Response {
    let started = Instant::now();
    let route = request.extensions().get::<MatchedPath>().map(MatchedPath::as_str);
    let route = app.metrics.route(request.method(), route);
    let admitted = app.admit(&app.tokens.load(), &request).map(|token| token.cloned());
    let ring = routes::split_ring_path(request.uri().path()).map(|(ring, _)| ring.into_owned());
    let (body, version) = (body::RequestBody::take_from(&mut request), request.version());
    let mut response = match admitted {
        Ok(token) => {
            token.map(|token| request.extensions_mut().insert(token));
            next.run(request).await
        }
        Err(problem) => problem.into_response(),
    };
    // hyper closes a connection whose body was left unread, and would not tell the client so.
    if version < Version::HTTP_2 && !body.discard().await {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    let snapshot = ring.and_then(|ring| app.catalog.get(&ring).ok());
    app.finish(response, route, started, app.staleness(snapshot.as_deref(), Instant::now()))
}
