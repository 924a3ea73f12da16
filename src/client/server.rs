//! One server, and one request to it.

use std::net::IpAddr;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Certificate, Method, RequestBuilder, Response, Url};
use serde::Deserialize;

use super::{Builder, Error, Result};
use crate::certificate;
use crate::wire::{Code, Problem};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const READ_TIMEOUT: Duration = Duration::from_secs(45);
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');

pub struct Server {
    /// Its URL, or `unix:` and its socket.
    pub name: String,
    /// Has no trailing slash.
    base: String,
    http: reqwest::Client,
}

/// The body of an answer.
pub struct Unparsed<'a> {
    server: &'a Server,
    body: bytes::Bytes,
}

impl Unparsed<'_> {
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        let strange =
            |error: &dyn std::fmt::Display| self.server.not_ringway(format_args!("gave a strange answer ({error})"));
        // Checking the whole text at once is quicker than checking each string.
        let text = str::from_utf8(&self.body).map_err(|error| strange(&error))?;
        Ok(serde_json::from_str(text).map_err(|error| strange(&error))?)
    }
}

impl Server {
    pub fn new(given: &str, settings: &Builder) -> Result<Server> {
        let setup = |error: reqwest::Error| Error::Setup(root_cause(&error));
        let socket = given.strip_prefix("unix:").filter(|_| cfg!(unix)).map(|path| path.trim_start_matches("//"));
        let url = if socket.is_some() { parse("localhost")? } else { parse(given)? };

        let mut headers = HeaderMap::new();
        if let Some(token) = settings.token.as_deref().map(str::trim).filter(|token| !token.is_empty()) {
            let value = HeaderValue::try_from(format!("Bearer {token}"));
            let mut value = value.map_err(|_| Error::Setup("the token is not printable text".to_owned()))?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        let mut http = reqwest::Client::builder().default_headers(headers).redirect(reqwest::redirect::Policy::none());
        http = http.connect_timeout(CONNECT_TIMEOUT).read_timeout(READ_TIMEOUT);
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        http = http.tls_danger_accept_invalid_certs(settings.is_probe);
        if settings.is_probe || host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
        {
            http = http.no_proxy();
        }
        if let Some(pem) = &settings.certificates {
            http = http.tls_certs_only(Certificate::from_pem_bundle(pem).map_err(setup)?);
        } else if url.scheme() == "http" {
            // Loading the system's certificates takes longer than a request.
            http = http.tls_certs_only([]);
        }
        #[cfg(unix)]
        if let Some(path) = socket {
            http = http.unix_socket(path);
        }
        let base = url.as_str().trim_end_matches('/').to_owned();
        let name = socket.map_or_else(|| base.clone(), |path| format!("unix:{path}"));
        Ok(Server { name, base, http: http.build().map_err(setup)? })
    }

    pub fn request(&self, method: Method, segments: &[&str]) -> Result<RequestBuilder> {
        let mut url = self.base.clone();
        for &segment in segments {
            // A URL would swallow these, and the request would go to another route.
            if matches!(segment, "" | "." | "..") {
                return Err(Problem::invalid(format!("{segment:?} cannot be a name or an id")).into());
            }
            url.extend(["/"].into_iter().chain(utf8_percent_encode(segment, ESCAPED)));
        }
        Ok(self.http.request(method, url))
    }

    pub async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let response = request.send().await.map_err(|error| self.unreachable(&error, !error.is_connect()))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let foreign = || Problem { status: status.as_u16(), ..self.not_ringway(format_args!("answered {status}")) };
        Err(response.json().await.unwrap_or_else(|_| foreign()).into())
    }

    pub async fn receive(&self, response: Response) -> Result<Unparsed<'_>> {
        Ok(Unparsed { server: self, body: response.bytes().await.map_err(|error| self.unreachable(&error, true))? })
    }

    pub fn unreachable(&self, error: &dyn std::error::Error, was_sent: bool) -> Error {
        let cause = root_cause(error);
        match certificate::explain(&cause) {
            Some(advice) => Error::Setup(format!("cannot trust {}: {advice} ({cause})", self.name)),
            None => Error::Unreachable { server: self.name.clone(), cause, was_sent },
        }
    }

    pub fn not_ringway(&self, what: std::fmt::Arguments) -> Problem {
        Problem::new(Code::Other, format!("{} {what}", self.name)).advise("check that it is a ringway server")
    }
}

/// The message never repeats the URL, which may hold a secret.
fn parse(given: &str) -> Result<Url> {
    let url = if given.contains("://") { Url::parse(given) } else { Url::parse(&format!("http://{given}")) };
    let problem = match url.ok().filter(|url| matches!(url.scheme(), "http" | "https") && url.query().is_none()) {
        None => "a server's URL must look like http://127.0.0.1:7464 or unix:/run/ringway.sock",
        Some(url) if !url.username().is_empty() || url.password().is_some() => "the token must not be in the URL",
        Some(url) => return Ok(url),
    };
    Err(Error::Setup(problem.to_owned()))
}

fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(cause) = error.source() {
        error = cause;
    }
    error.to_string()
}
