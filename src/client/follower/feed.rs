//! One connection to a server's feed.

use std::time::Duration;

use bytes::BytesMut;
use reqwest::{Method, Response};
use tokio::time::timeout;

use crate::client::server::Server;
use crate::client::{Error, Result, staleness_of};
use crate::wire::{FeedLine, FeedRequest};

/// A server sends something at least every 2 s.
const SILENCE: Duration = Duration::from_secs(4);
/// More than the largest ring that any server's limits allow.
const MAX_LINE_BYTES: usize = 1 << 30;

pub struct Feed<'a> {
    server: &'a Server,
    response: Response,
    buffer: BytesMut,
    /// How much of the buffer is known to hold no newline.
    searched: usize,
}

impl<'a> Feed<'a> {
    pub async fn open(server: &'a Server, request: &FeedRequest) -> Result<Feed<'a>> {
        let opening = server.send(server.request(Method::POST, &["v1", "feed"])?.json(request));
        let response = timeout(SILENCE, opening).await.map_err(|_| silent(server))??;
        Ok(Feed { server, response, buffer: BytesMut::new(), searched: 0 })
    }

    /// How stale the server said it was when the feed opened, if it was.
    pub fn staleness(&self) -> Option<Duration> {
        staleness_of(&self.response)
    }

    pub async fn next(&mut self) -> Result<FeedLine> {
        let server = self.server;
        loop {
            if let Some(length) = memchr::memchr(b'\n', &self.buffer[self.searched..]) {
                let line = self.buffer.split_to(std::mem::take(&mut self.searched) + length + 1);
                if self.buffer.is_empty() {
                    // Or the memory for the largest ring would stay in use.
                    self.buffer = BytesMut::new();
                }
                if line.trim_ascii().is_empty() {
                    continue;
                }
                return serde_json::from_slice(&line)
                    .map_err(|error| server.not_ringway(format_args!("sent a strange feed ({error})")).into());
            }
            self.searched = self.buffer.len();
            if self.searched > MAX_LINE_BYTES {
                return Err(server.not_ringway(format_args!("sent a line that does not end")).into());
            }
            let chunk = timeout(SILENCE, self.response.chunk()).await.map_err(|_| silent(server))?;
            let chunk = chunk.map_err(|error| server.unreachable(&error, false))?;
            self.buffer.extend_from_slice(&chunk.ok_or_else(|| lost(server, "it closed the feed"))?);
        }
    }
}

fn silent(server: &Server) -> Error {
    lost(server, &format!("it was silent for {SILENCE:?}"))
}

pub fn lost(server: &Server, cause: &str) -> Error {
    Error::Unreachable { server: server.name.clone(), cause: cause.to_owned(), was_sent: false }
}
