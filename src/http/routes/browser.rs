//! What people open in a browser. All of it is in the binary, and none of it needs a network.

use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::http::{StatusCode, Uri, header};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use bytes::Bytes;
use include_dir::{Dir, include_dir};
use utoipa_swagger_ui::{Config, SwaggerUi};

use crate::http::{App, answer, openapi};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

static DASHBOARD: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/dashboard");

pub fn pages() -> Router<Arc<App>> {
    static DOCUMENT: LazyLock<Bytes> = LazyLock::new(|| openapi::document().to_string().into());
    // Without "none", the page sends the document's address to a validator on the internet.
    let swagger = Config::new(["../openapi.json"]).validator_url("none").use_base_layout().try_it_out_enabled(true);
    let router = Router::from(SwaggerUi::new("/docs").config(swagger))
        .route_layer(map_response(missing_file_as_problem))
        .route("/openapi.json", get(async || answer::json(DOCUMENT.clone())));
    let router = DASHBOARD.files().fold(router, |router, file| {
        let name = file.path().to_string_lossy();
        let Some(content_type) = content_type_of(&name) else { return router };
        let path = if name == "index.html" { "/".to_owned() } else { format!("/assets/{name}") };
        let headers = [(header::CONTENT_TYPE, content_type), (header::CONTENT_SECURITY_POLICY, POLICY)];
        router.route(&path, get(async move || (headers, file.contents())))
    });
    router.route_layer(map_response(async |response: Response| ([(header::X_FRAME_OPTIONS, "DENY")], response)))
}

/// `None` for the files that only the type checker reads.
fn content_type_of(name: &str) -> Option<&'static str> {
    match name.rsplit_once('.')?.1 {
        "html" => Some("text/html; charset=utf-8"),
        "css" => Some("text/css; charset=utf-8"),
        "js" => Some("text/javascript; charset=utf-8"),
        "svg" => Some("image/svg+xml"),
        _ => None,
    }
}

async fn missing_file_as_problem(uri: Uri, response: Response) -> Response {
    match response.status() {
        StatusCode::NOT_FOUND => super::no_such_route(uri).await.into_response(),
        _ => response,
    }
}
