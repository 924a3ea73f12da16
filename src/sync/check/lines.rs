use std::io;

use anyhow::anyhow;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::ring::Quoted;

const LONGEST_LINE: usize = 512;

/// A connection on which each request is answered by one short line.
pub struct Lines(BufReader<TcpStream>);

impl Lines {
    pub fn over(stream: TcpStream) -> Lines {
        Lines(BufReader::with_capacity(LONGEST_LINE, stream))
    }

    /// Fails unless the answer starts with one of `good`.
    pub async fn expect(&mut self, request: &[u8], good: &[&str]) -> anyhow::Result<()> {
        self.0.write_all(request).await?;
        let mut line = Vec::new();
        (&mut self.0).take(LONGEST_LINE as u64).read_until(b'\n', &mut line).await?;
        if line.is_empty() {
            return Err(io::Error::other("it closed the connection").into());
        }
        match good.iter().any(|start| line.starts_with(start.as_bytes())) {
            true => Ok(()),
            false => Err(anyhow!("it answered {}", Quoted(String::from_utf8_lossy(&line).trim_end()))),
        }
    }
}
