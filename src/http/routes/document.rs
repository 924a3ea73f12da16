//! A version as JSON, made once however many read or watch it.

use std::sync::Arc;

use axum::response::Response;
use bytes::Bytes;

use crate::catalog::Snapshot;
use crate::http::budget::charged;
use crate::http::memo::Memo;
use crate::http::problem::Result;
use crate::http::{App, answer, etag};
use crate::wire;
use crate::workers::Cost;

const EVENT_END: &[u8] = b"\n\n";

pub struct Document {
    pub event: Bytes,
    json_start: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum WhenBusy {
    Refuse,
    /// For the answer to a write that is done.
    Overdraw,
}

impl Document {
    pub async fn of(app: &Arc<App>, snapshot: &Arc<Snapshot>, when_busy: WhenBusy) -> Result<Document> {
        let memo = Memo::of(snapshot)?;
        let render = || {
            let snapshot = snapshot.clone();
            app.compute(Cost::writing(snapshot.definition().nodes.len()), move |_| {
                let mut event = format!("event: ring\nid: {}\ndata: ", etag::tag(snapshot.head)).into_bytes();
                let json_start = event.len();
                // The limits on a ring already bound this.
                answer::append(&mut event, &wire::Ring::from(&*snapshot), usize::MAX)?;
                event.extend(EVENT_END);
                Ok((Bytes::from(event.into_boxed_slice()), json_start))
            })
        };
        let (event, json_start) = memo.event.get_or_try_init(render).await?;

        let charge = memo.event_charge.join_or(|| match when_busy {
            WhenBusy::Refuse => app.budget.charge(event.len()),
            WhenBusy::Overdraw => Ok(app.budget.overdraw(event.len())),
        })?;
        Ok(Document { event: charged(event.clone(), charge), json_start: *json_start })
    }

    /// The ring as an answer, with its ETag.
    pub async fn answer(app: &Arc<App>, snapshot: &Arc<Snapshot>, when_busy: WhenBusy) -> Result<Response> {
        let Document { event, json_start } = Document::of(app, snapshot, when_busy).await?;
        Ok(etag::with_etag(answer::json(event.slice(json_start..event.len() - EVENT_END.len())), snapshot.head))
    }
}
