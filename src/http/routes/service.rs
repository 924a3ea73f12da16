use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderValue, header};
use axum::response::Response;

use crate::catalog;
use crate::http::auth::Reader;
use crate::http::call::Call;
use crate::http::problem::{Code, Problem, Result};
use crate::http::{App, metrics};
use crate::workers::Cost;

const SERIES_PER_RING: usize = 8;

impl App {
    pub(in crate::http) fn is_ready(&self) -> bool {
        self.catalog.is_loaded() && !self.stopping.is_cancelled()
    }
}

/// Liveness
///
/// Passes while the process can answer at all.
#[utoipa::path(
    get, path = "/healthz", tag = "service", operation_id = "health",
    responses((status = 200, description = "Alive.", body = String, example = "ok\n")),
)]
pub async fn health() -> &'static str {
    "ok\n"
}

/// Readiness
///
/// Passes once the rings are loaded, until the server starts to stop. It keeps passing while the database is
/// away, because lookups go on from memory.
#[utoipa::path(
    get, path = "/readyz", tag = "service", operation_id = "readiness",
    responses(
        (status = 200, description = "Ready.", body = String, example = "ok\n"),
        (status = 503, description = "`not_ready`: still loading, or stopping."),
    ),
)]
pub async fn readiness(State(app): State<Arc<App>>) -> Result<&'static str> {
    match (app.is_ready(), app.catalog.is_loaded()) {
        (true, _) => Ok("ok\n"),
        (false, true) => Err(Problem::new(Code::NotReady, "this replica is stopping")),
        (false, false) => Err(catalog::Error::NotLoaded.into()),
    }
}

/// Prometheus metrics
///
/// A ring's series appear only if the token covers it.
#[utoipa::path(
    get, path = "/metrics", tag = "service", operation_id = "metrics", security(("token" = ["read"])),
    responses((status = 200, description = "The text format.", body = String, example = "ringway_watchers 0.0\n")),
)]
pub async fn metrics(Call { app, account, token, .. }: Call<Reader>) -> Result<Response> {
    let followers = match app.registry() {
        Ok(registry) => registry.followers.counts().await,
        Err(_) => Arc::default(),
    };
    let scraped = app.clone();
    account
        .urgent()
        .compute(Cost::writing(SERIES_PER_RING * app.catalog.totals().rings), move |account| {
            let rings = account.catalog.list().into_iter().flatten().filter(|ring| token.sees(&ring.name)).collect();
            let text = metrics::render(scraped, rings, followers)
                .map_err(|error| Problem::new(Code::Internal, error.to_string()))?;
            let mut response = account.answer_with(text.into())?;
            response
                .headers_mut()
                .insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8"));
            Ok(response)
        })
        .await
}
