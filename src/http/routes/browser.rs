//! What people open in a browser. All of it is in the binary, and none of it needs a network.

use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::http::{StatusCode, Uri, header};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use bytes::Bytes;
use utoipa_swagger_ui::{Config, SwaggerUi};

use crate::http::{App, answer, openapi};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

const HTML: &str = "text/html; charset=utf-8";
const CSS: &str = "text/css; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";
const SVG: &str = "image/svg+xml";

macro_rules! asset {
    ($file:literal, $content_type:expr) => {
        (concat!("/assets/", $file), $content_type, include_str!(concat!("../../dashboard/", $file)))
    };
}

/// Each file's path, content type and text.
const DASHBOARD: &[(&str, &str, &str)] = &[
    ("/", HTML, include_str!("../../dashboard/index.html")),
    asset!("icon.svg", SVG),
    asset!("dialog.css", CSS),
    asset!("page.css", CSS),
    asset!("ring.css", CSS),
    asset!("theme.css", CSS),
    asset!("api.js", SCRIPT),
    asset!("change-dialog.js", SCRIPT),
    asset!("circle.js", SCRIPT),
    asset!("create-ring.js", SCRIPT),
    asset!("dialog.js", SCRIPT),
    asset!("diff.js", SCRIPT),
    asset!("dom.js", SCRIPT),
    asset!("event-stream.js", SCRIPT),
    asset!("format.js", SCRIPT),
    asset!("geometry.js", SCRIPT),
    asset!("history.js", SCRIPT),
    asset!("key-finder.js", SCRIPT),
    asset!("live-ring.js", SCRIPT),
    asset!("main.js", SCRIPT),
    asset!("node-actions.js", SCRIPT),
    asset!("node-table.js", SCRIPT),
    asset!("palette.js", SCRIPT),
    asset!("points.js", SCRIPT),
    asset!("ring-list.js", SCRIPT),
    asset!("ring-view.js", SCRIPT),
    asset!("route.js", SCRIPT),
    asset!("sign-in.js", SCRIPT),
    asset!("timing.js", SCRIPT),
    asset!("token.js", SCRIPT),
    asset!("welcome.js", SCRIPT),
    asset!("widgets.js", SCRIPT),
];

pub fn pages() -> Router<Arc<App>> {
    static DOCUMENT: LazyLock<Bytes> = LazyLock::new(|| openapi::document().to_string().into());
    // Without "none", the page sends the document's address to a validator on the internet.
    let swagger = Config::new(["../openapi.json"]).validator_url("none").use_base_layout().try_it_out_enabled(true);
    let router = Router::from(SwaggerUi::new("/docs").config(swagger))
        .route_layer(map_response(missing_file_as_problem))
        .route("/openapi.json", get(async || answer::json(DOCUMENT.clone())));
    DASHBOARD.iter().fold(router, |router, &(path, content_type, text)| {
        router.route(
            path,
            get(async move || {
                ([(header::CONTENT_TYPE, content_type), (header::CONTENT_SECURITY_POLICY, POLICY)], text)
            }),
        )
    })
}

async fn missing_file_as_problem(uri: Uri, response: Response) -> Response {
    match response.status() {
        StatusCode::NOT_FOUND => super::no_such_route(uri).await.into_response(),
        _ => response,
    }
}
