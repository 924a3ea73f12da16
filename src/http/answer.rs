//! JSON answers, kept within the limits on their size.

use std::convert::Infallible;
use std::io;

use axum::body::Body;
use axum::http::{HeaderValue, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use serde::Serialize;

use super::account::Account;
use super::budget::charged;
use super::problem::{Code, Problem, Result};

/// Less than a connection's own buffers hold, which the limit on connections covers.
pub const UNCHARGED_BYTES: usize = 4096;

pub fn json(body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    response.headers_mut().insert(header::CONTENT_TYPE, const { HeaderValue::from_static("application/json") });
    response
}

/// An answer that never ends, and that nginx must not buffer.
pub fn stream(content_type: &'static str, chunks: impl Stream<Item = Bytes> + Send + 'static) -> Response {
    let body = Body::from_stream(chunks.map(Ok::<_, Infallible>));
    ([("content-type", content_type), ("x-accel-buffering", "no")], body).into_response()
}

/// Appends a value, unless that takes `out` past `limit`.
pub fn append(out: &mut Vec<u8>, value: &impl Serialize, limit: usize) -> Result<()> {
    struct Limited<'a>(&'a mut Vec<u8>, usize);
    impl io::Write for Limited<'_> {
        #[inline]
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            if self.0.len() + bytes.len() > self.1 {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            self.0.extend_from_slice(bytes);
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    serde_json::to_writer(Limited(out, limit), value).map_err(|error| match error.is_io() {
        true => too_large(limit),
        false => Problem::new(Code::Internal, error.to_string()),
    })
}

pub fn too_large(limit: usize) -> Problem {
    Problem::over_limit(format!("the answer would be over the limit of {} MiB; ask for less at a time", limit >> 20))
}

impl Account {
    pub(super) fn answer(&self, value: &impl Serialize) -> Result<Response> {
        let mut out = Vec::new();
        append(&mut out, value, self.limits.answer_bytes)?;
        self.answer_with(out)
    }

    /// The answer to a write that is done, which no limit may turn into an error.
    pub(super) fn answer_write(&self, value: &impl Serialize) -> Result<Response> {
        let mut out = Vec::new();
        append(&mut out, value, usize::MAX)?;
        let charge = self.budget.overdraw(out.capacity());
        Ok(json(charged(out, charge)))
    }

    #[inline]
    pub(super) fn answer_with(&self, out: Vec<u8>) -> Result<Response> {
        self.charged(out).map(json)
    }

    /// Text that counts against the budget until the socket has taken it.
    #[inline]
    pub(super) fn charged(&self, mut out: Vec<u8>) -> Result<Bytes> {
        if out.len() <= UNCHARGED_BYTES {
            return Ok(out.into());
        }
        if out.capacity() > out.len() + out.len() / 2 {
            out.shrink_to_fit();
        }
        let charge = self.charge(out.capacity())?;
        Ok(charged(out, charge))
    }
}
