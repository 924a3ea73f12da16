//! What people open in a browser. All of it is in the binary, and none of it needs a network.

use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::http::{Uri, header};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use bytes::Bytes;
use include_dir::{Dir, include_dir};

use crate::http::{App, answer, openapi};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
const SWAGGER_POLICY: &str = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

static DASHBOARD: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/dashboard");

pub fn pages() -> Router<Arc<App>> {
    static DOCUMENT: LazyLock<Bytes> = LazyLock::new(|| openapi::document().to_string().into());
    let router = Router::new()
        // Relative, so that it holds behind a path prefix.
        .route("/docs", get(async || Redirect::to("docs/")))
        .route("/docs/{file}", get(swagger_file))
        .route("/openapi.json", get(async || answer::json(DOCUMENT.clone())));
    let router = DASHBOARD.files().fold(router, |router, file| {
        let name = file.path().to_string_lossy();
        let Some(content_type) = content_type_of(&name) else { return router };
        let (path, policy) = match &*name {
            "index.html" => ("/".to_owned(), POLICY),
            "swagger.html" => ("/docs/".to_owned(), SWAGGER_POLICY),
            _ => (format!("/assets/{name}"), POLICY),
        };
        let headers = [(header::CONTENT_TYPE, content_type), (header::CONTENT_SECURITY_POLICY, policy)];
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

/// Swagger UI's own scripts and styles. The page that loads them is ours.
async fn swagger_file(uri: Uri) -> Response {
    let name = uri.path().trim_start_matches("/docs/");
    if name == "index.html" {
        return Redirect::to("./").into_response();
    }
    let Ok(Some(file)) = utoipa_swagger_ui::serve(name, Arc::default()) else {
        return super::no_such_route(uri).await.into_response();
    };
    let encoding = file.gzpipped.then_some([(header::CONTENT_ENCODING, "gzip")]);
    ([(header::CONTENT_TYPE, file.content_type)], encoding, file.bytes).into_response()
}
