//! Keeps web pages away from a server that has no tokens.

use std::net::Ipv4Addr;

use axum::http::{HeaderName, HeaderValue, Request, header};

use crate::http::problem::{Code, Problem, Result};
use crate::ring::Quoted;

const FETCH_SITE: HeaderName = HeaderName::from_static("sec-fetch-site");

#[derive(Clone, Debug)]
pub struct WebGuard {
    /// On loopback, the dotted names that may be the `Host`. Any other could be a page's own
    /// domain, pointed at 127.0.0.1 so that the browser sees one origin.
    pub allowed_hosts: Option<Vec<String>>,
}

impl WebGuard {
    #[inline]
    pub(super) fn check<B>(&self, request: &Request<B>, is_data: bool) -> Result<()> {
        let headers = request.headers();
        let authority = match request.uri().authority() {
            Some(authority) => authority.as_str().as_bytes(),
            None => headers.get(header::HOST).map(HeaderValue::as_bytes).unwrap_or_default(),
        };
        if let Some(allowed) = &self.allowed_hosts {
            let authority = str::from_utf8(authority).unwrap_or(".");
            let host = authority.split(':').next().unwrap_or_default();
            let is_named = host.contains('.') && host.parse::<Ipv4Addr>().is_err();
            if is_named && !allowed.iter().any(|name| name.eq_ignore_ascii_case(host)) {
                let detail = format!(
                    "Host {} is refused while no token is set; use localhost, set a token, or pass --allow-host",
                    Quoted(host)
                );
                return Err(Problem::new(Code::CrossOrigin, detail));
            }
        }

        let is_foreign = |origin: &HeaderValue| {
            let origin = origin.to_str().unwrap_or_default().split_once("://");
            !origin.is_some_and(|(_, from)| from.as_bytes().eq_ignore_ascii_case(authority))
        };
        // Images, scripts and links carry no `Origin`. A link to a page of ours does no harm.
        let from_elsewhere = |site: &HeaderValue| is_data && site != "same-origin" && site != "none";
        if headers.get(header::ORIGIN).is_some_and(is_foreign) || headers.get(FETCH_SITE).is_some_and(from_elsewhere) {
            return Err(Problem::new(
                Code::CrossOrigin,
                "requests from another origin are refused while no token is set",
            ));
        }
        Ok(())
    }
}
