//! A version as JSON, made once however many read or watch it.

use std::sync::{Arc, Weak};

use axum::response::Response;
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::http::budget::{Charge, charged};
use crate::http::problem::Result;
use crate::http::{App, answer, etag, wire};
use crate::registry::{self, Snapshot};

const EVENT_END: &[u8] = b"\n\n";

#[derive(Default)]
struct Memo {
    /// A whole server-sent event, and where in it the JSON starts.
    event: OnceCell<(Bytes, usize)>,
    /// A reader that stalls keeps an old version alive. All who hold this one share a charge.
    charge: Mutex<Weak<Charge>>,
}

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
        let memo: &Memo = snapshot.memo().ok_or(registry::Error::Interrupted)?;
        let render = || {
            let snapshot = snapshot.clone();
            app.compute(snapshot.ring.definition().nodes.len() > 2000, move |_| {
                let mut event = format!("event: ring\nid: {}\ndata: ", etag::tag(snapshot.head)).into_bytes();
                let json_start = event.len();
                // The limits on a ring already bound this.
                answer::append(&mut event, &wire::Ring::new(&snapshot), usize::MAX)?;
                event.extend(EVENT_END);
                Ok((Bytes::from(event.into_boxed_slice()), json_start))
            })
        };
        let (event, json_start) = memo.event.get_or_try_init(render).await?;

        let mut shared = memo.charge.lock();
        let charge = match (shared.upgrade(), when_busy) {
            (Some(charge), _) => charge,
            (None, WhenBusy::Refuse) => Arc::new(app.budget.charge(event.len())?),
            (None, WhenBusy::Overdraw) => Arc::new(app.budget.overdraw(event.len())),
        };
        *shared = Arc::downgrade(&charge);
        Ok(Document { event: charged(event.clone(), charge), json_start: *json_start })
    }

    /// The ring as an answer, with its ETag.
    pub async fn answer(app: &Arc<App>, snapshot: &Arc<Snapshot>, when_busy: WhenBusy) -> Result<Response> {
        let Document { event, json_start } = Document::of(app, snapshot, when_busy).await?;
        Ok(etag::with_etag(answer::json(event.slice(json_start..event.len() - EVENT_END.len())), snapshot.head))
    }
}
