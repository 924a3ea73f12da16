//! A version as JSON, made once however many read or watch it.

use std::sync::Arc;

use axum::response::Response;
use bytes::Bytes;

use crate::catalog::Snapshot;
use crate::http::account::Account;
use crate::http::memo::{Memo, WhenBusy};
use crate::http::problem::Result;
use crate::http::{answer, etag};
use crate::wire;

const EVENT_END: &[u8] = b"\n\n";

/// The ring as a server-sent event.
pub async fn event(account: &Account, snapshot: &Arc<Snapshot>, when_busy: WhenBusy) -> Result<Bytes> {
    let render = |snapshot: &Snapshot| {
        let mut event = event_start(snapshot).into_bytes();
        // The limits on a ring already bound this.
        answer::append(&mut event, &wire::Ring::from(snapshot), usize::MAX)?;
        event.extend(EVENT_END);
        Ok(event)
    };
    Memo::of(snapshot)?.event.get(account, snapshot, when_busy, render).await
}

/// The ring as an answer, with its ETag.
pub async fn answer(account: &Account, snapshot: &Arc<Snapshot>, when_busy: WhenBusy) -> Result<Response> {
    let event = event(account, snapshot, when_busy).await?;
    let json = event.slice(event_start(snapshot).len()..event.len() - EVENT_END.len());
    Ok(etag::with_etag(answer::json(json), snapshot.head))
}

fn event_start(snapshot: &Snapshot) -> String {
    format!("event: ring\nid: {}\ndata: ", snapshot.head.tag())
}
