use std::io::{BufRead, BufReader};
use std::time::Duration;

use reqwest::blocking::{Client, Response};
use reqwest::header::{HeaderMap, HeaderName};
use serde_json::Value;

/// A client. A path that does not start with `/` is under `/v1/rings/`.
#[derive(Clone)]
pub struct Api {
    pub url: String,
    client: Client,
    headers: HeaderMap,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    /// A string if the body is not JSON.
    pub body: Value,
}

impl Api {
    pub fn new(url: &str) -> Api {
        let client = Client::builder().no_proxy().tls_certs_only([]).timeout(Duration::from_secs(60));
        Api { url: url.to_owned(), client: client.build().unwrap(), headers: HeaderMap::new() }
    }

    pub fn with(&self, header: &str, value: &str) -> Api {
        let mut api = self.clone();
        api.headers.insert(header.parse::<HeaderName>().unwrap(), value.parse().unwrap());
        api
    }

    pub fn with_token(&self, token: &str) -> Api {
        self.with("authorization", &format!("Bearer {token}"))
    }

    pub fn open(
        &self,
        method: &str,
        path: &str,
        body: impl Into<reqwest::blocking::Body>,
    ) -> reqwest::Result<Response> {
        let url = format!("{}{}{path}", self.url, if path.starts_with('/') { "" } else { "/v1/rings/" });
        self.client.request(method.parse().unwrap(), url).headers(self.headers.clone()).body(body).send()
    }

    pub fn try_send(
        &self,
        method: &str,
        path: &str,
        body: impl Into<reqwest::blocking::Body>,
    ) -> reqwest::Result<Reply> {
        let response = self.open(method, path, body)?;
        let (status, headers, text) = (response.status().as_u16(), response.headers().clone(), response.text()?);
        Ok(Reply { status, headers, body: serde_json::from_str(&text).unwrap_or(Value::String(text)) })
    }

    #[track_caller]
    pub fn send(&self, method: &str, path: &str, body: impl Into<reqwest::blocking::Body>) -> Reply {
        self.try_send(method, path, body).unwrap()
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, "")
    }

    pub fn delete(&self, path: &str) -> Reply {
        self.send("DELETE", path, "")
    }

    pub fn put(&self, path: &str, body: Value) -> Reply {
        self.send("PUT", path, body.to_string())
    }

    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.send("POST", path, body.to_string())
    }

    pub fn patch(&self, path: &str, body: Value) -> Reply {
        self.send("PATCH", path, body.to_string())
    }

    /// Every entry of a paged list. `path` must have a query.
    pub fn all_pages(&self, path: &str, field: &str) -> Value {
        let (mut entries, mut after) = (Vec::new(), String::new());
        loop {
            let page = self.get(&format!("{path}{after}")).ok();
            entries.extend_from_slice(super::items(&page[field]));
            match page["next"].as_str() {
                Some(next) => after = format!("&after={next}"),
                None => return entries.into(),
            }
        }
    }

    pub fn watch(&self, ring: &str) -> Events {
        let response = self.open("GET", &format!("{ring}/watch"), "").unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Events(BufReader::new(response))
    }

    /// The value of the series that starts with this text.
    pub fn metric(&self, series: &str) -> Option<f64> {
        let text = self.get("/metrics").ok();
        text.as_str()?.lines().find(|line| line.starts_with(series))?.rsplit(' ').next()?.parse().ok()
    }
}

impl Reply {
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!((200..300).contains(&self.status), "{} {}", self.status, self.body);
        self.body
    }

    #[track_caller]
    pub fn is(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        self.body
    }

    /// Checks that this is a whole problem document, and that its detail names the cause.
    #[track_caller]
    pub fn problem(&self, status: u16, code: &str, cause: &str) {
        assert_eq!((self.status, self.body["code"].as_str()), (status, Some(code)), "{}", self.body);
        assert_eq!(self.header("content-type"), "application/problem+json");
        assert_eq!(self.body["status"], status);
        assert_eq!(self.headers.contains_key("retry-after"), matches!(status, 429 | 503));
        assert!(self.body["detail"].as_str().unwrap().contains(cause), "no {cause:?} in {}", self.body);
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> String {
        String::from_utf8(self.headers[name].as_bytes().to_vec()).unwrap()
    }
}

pub struct Events(BufReader<Response>);

#[derive(Debug, Default)]
pub struct Event {
    pub kind: String,
    pub id: String,
    pub data: Value,
}

impl Iterator for Events {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        let mut event = Event::default();
        for line in (&mut self.0).lines().map(Result::unwrap) {
            match line.split_once(": ") {
                Some(("event", kind)) => event.kind = kind.to_owned(),
                Some(("id", id)) => event.id = id.to_owned(),
                Some(("data", data)) => event.data = serde_json::from_str(data).unwrap(),
                _ if line.is_empty() && !event.kind.is_empty() => return Some(event),
                _ => {}
            }
        }
        None
    }
}
