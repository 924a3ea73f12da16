//! What people open in a browser. All of it is in the binary, and none of it needs a network.

use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::http::header;
use axum::routing::get;
use bytes::Bytes;
use utoipa_swagger_ui::{Config, SwaggerUi};

use crate::http::{App, answer, openapi};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

macro_rules! dashboard_file {
    ($path:literal, $file:literal, $content_type:literal) => {
        ($path, $content_type, include_str!(concat!("../../dashboard/", $file)))
    };
}

const DASHBOARD: &[(&str, &str, &str)] = &[dashboard_file!("/", "index.html", "text/html; charset=utf-8")];

pub fn pages() -> Router<Arc<App>> {
    static DOCUMENT: LazyLock<Bytes> = LazyLock::new(|| openapi::document().to_string().into());
    // Without "none", the page sends the document's address to a validator on the internet.
    let swagger = Config::new(["../openapi.json"]).validator_url("none").use_base_layout().try_it_out_enabled(true);
    let router = Router::from(SwaggerUi::new("/docs").config(swagger))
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
