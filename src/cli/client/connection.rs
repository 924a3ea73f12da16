//! Requests, and what their failures mean to someone at a terminal.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use clap::Args;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::blocking::{RequestBuilder, Response};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Certificate, Method, Url};
use serde::Deserialize;
use serde_json::Value;

/// Longer than the pause between a watch's keep-alive comments.
const TIMEOUT: Duration = Duration::from_secs(45);
const READ_ATTEMPTS: usize = 4;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');

#[derive(Args)]
pub struct ClientOptions {
    /// The server to call. Its token, if it needs one, comes from RINGWAY_TOKEN
    #[arg(long, global = true, env = "RINGWAY_URL", hide_env_values = true, default_value = "http://127.0.0.1:7464")]
    url: String,
    /// Trust the certificates in this PEM file, in place of the system's
    #[arg(long, global = true, env = "RINGWAY_CA_CERT", value_name = "FILE")]
    ca_cert: Option<PathBuf>,
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    json: bool,
}

/// A request that was refused or got no answer.
#[derive(Debug, Deserialize, thiserror::Error)]
#[error("{detail}")]
pub struct Refusal {
    /// 0 if there was no answer.
    pub status: u16,
    pub code: String,
    pub detail: String,
}

impl Refusal {
    pub fn code_of(error: &anyhow::Error) -> Option<&str> {
        error.downcast_ref::<Refusal>().map(|refusal| refusal.code.as_str())
    }

    pub fn is_passing(&self) -> bool {
        matches!(self.status, 0 | 408 | 429 | 500..)
    }

    pub fn exit_code(&self) -> u8 {
        match self.status {
            404 | 410 => 3,
            401 | 403 => 5,
            _ if self.is_passing() => 6,
            _ => 4,
        }
    }
}

pub struct Client {
    http: reqwest::blocking::Client,
    /// Has no trailing slash.
    base: String,
    pub json: bool,
}

impl Client {
    pub fn new(options: &ClientOptions) -> anyhow::Result<Client> {
        let given = options.url.trim();
        let url = if given.contains("://") { Url::parse(given) } else { Url::parse(&format!("http://{given}")) };
        let url = url.ok().filter(|url| matches!(url.scheme(), "http" | "https") && url.query().is_none());
        let url = url.context("--url or RINGWAY_URL must look like http://127.0.0.1:7464")?;
        ensure!(
            url.username().is_empty() && url.password().is_none(),
            "put the token in RINGWAY_TOKEN, not in the URL"
        );

        let mut headers = HeaderMap::new();
        if let Some(token) = std::env::var("RINGWAY_TOKEN").ok().filter(|token| !token.trim().is_empty()) {
            let mut value = HeaderValue::try_from(format!("Bearer {}", token.trim()))
                .context("RINGWAY_TOKEN is not printable text")?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        let builder =
            reqwest::blocking::Client::builder().default_headers(headers).redirect(reqwest::redirect::Policy::none());
        let mut builder = builder.timeout(TIMEOUT).connect_timeout(Duration::from_secs(5));
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        if host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback()) {
            builder = builder.no_proxy();
        }
        if let Some(file) = &options.ca_cert {
            let pem = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
            builder = builder.tls_certs_only(Certificate::from_pem_bundle(&pem)?);
        } else if url.scheme() == "http" {
            // Loading the system's certificates takes longer than the request.
            builder = builder.tls_certs_only([]);
        }
        Ok(Client { http: builder.build()?, base: url.as_str().trim_end_matches('/').to_owned(), json: options.json })
    }

    /// A request for `/v1/rings` followed by these segments.
    pub fn request(&self, method: Method, segments: &[&str]) -> anyhow::Result<RequestBuilder> {
        let mut url = format!("{}/v1/rings", self.base);
        for &segment in segments {
            // A URL would swallow these, and the request would go to another route.
            if matches!(segment, "" | "." | "..") {
                bail!(Refusal {
                    status: 422,
                    code: "invalid_input".into(),
                    detail: format!("{segment:?} cannot be a name or an id")
                });
            }
            url.extend(["/"].into_iter().chain(utf8_percent_encode(segment, ESCAPED)));
        }
        Ok(self.http.request(method, url))
    }

    pub fn get(&self, segments: &[&str]) -> anyhow::Result<Value> {
        json_of(self.read(self.request(Method::GET, segments)?)?)
    }

    /// Sends a request that changes nothing, again if the server is busy.
    pub fn read(&self, request: RequestBuilder) -> Result<Response, Refusal> {
        for copy in (1..READ_ATTEMPTS).map_while(|_| request.try_clone()) {
            match self.send(copy) {
                Err(refusal) if refusal.code == "overloaded" => std::thread::sleep(Duration::from_secs(1)),
                answer => return answer,
            }
        }
        self.send(request)
    }

    pub fn send(&self, request: RequestBuilder) -> Result<Response, Refusal> {
        let response = request.send().map_err(|error| {
            let advice = match error.is_connect() {
                true => "start it with `ringway serve`, or set --url or RINGWAY_URL",
                false => "a change may have been applied, and repeating it is safe",
            };
            let detail =
                format!("no answer from {} ({}); {advice}", self.base, anyhow::Error::from(error).root_cause());
            Refusal { status: 0, code: "unreachable".into(), detail }
        })?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let mut refusal = response.json().unwrap_or_else(|_| Refusal {
            status: status.as_u16(),
            code: "unexpected_answer".into(),
            detail: format!("{} answered {status}; check that --url or RINGWAY_URL is a ringway server", self.base),
        });
        // A place in the request that we built is no place in the user's file.
        if let Some((cause, rest)) = refusal.detail.rsplit_once(" at line 1 column ") {
            refusal.detail = [cause, rest.trim_start_matches(|c: char| c.is_ascii_digit())].concat();
        }
        // The server's advice, after the semicolon, is for HTTP clients.
        let advice = match refusal.code.as_str() {
            "unauthorized" => "set RINGWAY_TOKEN to a token that the server accepts",
            "ring_not_found" => "see `ringway ring list`, or create it with `ringway ring create`",
            "node_not_found" => "see `ringway ring show`, or add it with `ringway node add`",
            "version_gone" | "version_not_found" => "see `ringway ring history`",
            _ => return Err(refusal),
        };
        let cause = refusal.detail.rsplit_once("; ").map_or(refusal.detail.as_str(), |(cause, _)| cause);
        refusal.detail = format!("{cause}; {advice}");
        Err(refusal)
    }
}

pub fn json_of(response: Response) -> anyhow::Result<Value> {
    response.json().context("the answer is not JSON; check that --url or RINGWAY_URL is a ringway server")
}
