//! Request bodies: read within limits, and taken as JSON whatever their `Content-Type`.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::Request;
use axum::http::header::CONTENT_ENCODING;
use bytes::Bytes;
use http_body_util::BodyExt;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout, timeout_at};

use super::account::Account;
use super::budget::Charge;
use super::problem::{Code, Problem, Result};
use crate::workers::Cost;

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const PAUSE_TIMEOUT: Duration = Duration::from_secs(15);
const TOTAL_TIMEOUT: Duration = Duration::from_secs(60);

/// A body that may not have been read yet. The handler and the layer around it share it.
#[derive(Clone)]
pub struct RequestBody {
    stream: Arc<Mutex<axum::body::Body>>,
    is_compressed: bool,
}

impl RequestBody {
    pub fn take_from(request: &mut Request) -> RequestBody {
        let encoding = request.headers().get(CONTENT_ENCODING).map(|name| name.to_str().unwrap_or("?").to_lowercase());
        // Some clients send their character set under this name, which does no harm.
        let is_compressed = encoding.is_some_and(|name| !["", "identity", "utf-8", "utf8"].contains(&name.as_str()));
        let body = RequestBody { stream: Arc::new(Mutex::new(std::mem::take(request.body_mut()))), is_compressed };
        request.extensions_mut().insert(body.clone());
        body
    }

    pub async fn read(&self, account: &Account) -> Result<Body> {
        let mut body = self.stream.lock().await;
        let read = Body::read(account, &mut body).await.inspect(|_| *body = Default::default())?;
        if self.is_compressed || read.bytes.starts_with(GZIP_MAGIC) {
            return Err(Problem::new(
                Code::UnsupportedEncoding,
                "the body is compressed; send it as plain JSON, not gzip",
            ));
        }
        Ok(read)
    }

    /// Reads what is left if that is short, and says whether the connection can take another request.
    pub async fn discard(self) -> bool {
        const SHORT: u64 = 64 << 10;
        let mut body = self.stream.lock().await;
        if body.is_end_stream() {
            return true;
        }
        let is_short = body.size_hint().exact().is_some_and(|length| length <= SHORT);
        let to_the_end = async { while let Some(Ok(_)) = body.frame().await {} };
        is_short && timeout(Duration::from_millis(500), to_the_end).await.is_ok()
    }
}

pub struct Body {
    bytes: Bytes,
    pub charge: Charge,
}

impl Body {
    async fn read(account: &Account, body: &mut axum::body::Body) -> Result<Body> {
        let limit = account.limits.request_bytes;
        let within_limit = |length: usize| match length <= limit {
            true => Ok(length),
            false => Err(Problem::new(
                Code::RequestTooLarge,
                format!("the request is over the limit of {} MiB; send less at a time", limit >> 20),
            )),
        };
        let declared = within_limit(usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX))?;
        // One that cannot fit is refused unread, but room is held only as bytes arrive.
        drop(account.charge(declared)?);
        let mut charge = account.charge(0)?;

        let (deadline, mut gathered) = (Instant::now() + TOTAL_TIMEOUT, Vec::new());
        while let Some(frame) =
            timeout_at(deadline.min(Instant::now() + PAUSE_TIMEOUT), body.frame()).await.map_err(|_| too_slow())?
        {
            let frame = frame
                .map_err(|error| Problem::new(Code::MalformedRequest, format!("cannot read the body: {error}")))?;
            let Ok(bytes) = frame.into_data() else { continue };
            let length = within_limit(gathered.len() + bytes.len())?;
            charge.raise_to(length)?;
            if gathered.is_empty() && body.is_end_stream() {
                return Ok(Body { bytes, charge });
            }
            if length > gathered.capacity() {
                let capacity = (2 * length).min(if length <= declared { declared } else { limit });
                charge.raise_to(capacity)?;
                gathered.reserve_exact(capacity - gathered.len());
            }
            gathered.extend_from_slice(&bytes);
        }
        Ok(Body { bytes: gathered.into(), charge })
    }

    pub fn cost(&self) -> Cost {
        Cost::parsing(self.bytes.len())
    }

    /// UTF-8, or whatever a byte-order mark says.
    pub fn text(&self) -> Result<Cow<'_, str>> {
        let (encoding, mark) = encoding_rs::Encoding::for_bom(&self.bytes).unwrap_or((encoding_rs::UTF_8, 0));
        let text = encoding.decode_without_bom_handling_and_without_replacement(&self.bytes[mark..]);
        text.ok_or_else(|| {
            Problem::new(Code::MalformedJson, format!("the body is not valid {}; send it as UTF-8", encoding.name()))
        })
    }
}

fn too_slow() -> Problem {
    let detail = format!("the body paused for {PAUSE_TIMEOUT:?}, or took over {TOTAL_TIMEOUT:?} in all");
    Problem::new(Code::RequestTimeout, detail)
}
