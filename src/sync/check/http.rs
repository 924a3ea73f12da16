use anyhow::ensure;
use http::uri::PathAndQuery;
use http::{HeaderValue, Request, Uri, header};
use http_body_util::{BodyExt, Empty, Limited};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;

use crate::sync::names::authority_of;

/// A longer body is not read, and costs its connection.
const LONGEST_BODY: usize = 64 << 10;

pub struct Connection {
    sender: SendRequest<Empty<bytes::Bytes>>,
    path: Uri,
    host: HeaderValue,
    _task: AbortOnDropHandle<hyper::Result<()>>,
}

impl Connection {
    pub async fn open(stream: TcpStream, address: &str, path: &PathAndQuery) -> anyhow::Result<Connection> {
        let (sender, connection) = handshake(TokioIo::new(stream)).await?;
        let (path, host) = (path.clone().into(), authority_of(address).try_into()?);
        Ok(Connection { sender, path, host, _task: AbortOnDropHandle::new(tokio::spawn(connection)) })
    }

    /// As in Kubernetes, any status from 200 to 399 passes. No redirect is followed.
    pub async fn get(&mut self) -> anyhow::Result<()> {
        let request = Request::get(self.path.clone()).header(header::HOST, &self.host);
        let request = request.header(header::USER_AGENT, "ringway-sync").body(Empty::new())?;
        self.sender.ready().await?;
        let response = self.sender.send_request(request).await?;
        let status = response.status();
        _ = Limited::new(response.into_body(), LONGEST_BODY).collect().await;
        ensure!(status.is_success() || status.is_redirection(), "it answered {status}");
        Ok(())
    }
}
