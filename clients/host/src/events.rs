//! What a client has to tell its program: changes to rings, and lines for its log.
//!
//! They are queued, so that a slow callback never holds up the following.

use std::cell::RefCell;
use std::fmt::{Debug, Write};
use std::sync::Arc;

use tokio::sync::mpsc::{Receiver, Sender, channel};
use tracing::field::Field;
use tracing::{Level, Metadata, span};

const QUEUED: usize = 256;

pub enum Event {
    /// The ring of this name has a new version, or is gone.
    Changed(Arc<str>),
    Info(String),
    Warning(String),
}

/// Blocks for each event, and ends when the client stops.
pub struct Events(Receiver<Event>);

thread_local! {
    static LOG: RefCell<Option<Sender<Event>>> = const { RefCell::new(None) };
}

impl Event {
    /// Its kind, and its ring's name or its message.
    pub fn parts(&self) -> (&'static str, &str) {
        match self {
            Event::Changed(ring) => ("changed", ring),
            Event::Info(message) => ("info", message),
            Event::Warning(message) => ("warning", message),
        }
    }
}

impl Events {
    pub(crate) fn new() -> (Sender<Event>, Events) {
        let (sender, receiver) = channel(QUEUED);
        (sender, Events(receiver))
    }

    /// Hands each to `deliver`, on a thread of their own.
    pub fn deliver_to(self, deliver: impl FnMut(Event) + Send + 'static) {
        _ = std::thread::Builder::new().name("ringway-events".into()).spawn(|| self.for_each(deliver));
    }
}

impl Iterator for Events {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        self.0.blocking_recv()
    }
}

/// Sends what ringway logs on this thread to one client's queue.
pub fn capture_log(queue: Sender<Event>) {
    // Each library has its own copy of `tracing`, so this takes nothing from the program.
    _ = tracing::subscriber::set_global_default(ToQueue);
    LOG.set(Some(queue));
}

struct ToQueue;

impl tracing::Subscriber for ToQueue {
    fn enabled(&self, about: &Metadata<'_>) -> bool {
        about.is_event() && *about.level() <= Level::INFO && about.target().starts_with("ringway")
    }

    fn event(&self, event: &tracing::Event<'_>) {
        let mut line = String::new();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            _ = match field.name() {
                "message" => write!(line, "{value:?}"),
                name => write!(line, " {name}={value:?}"),
            }
        });
        let line = line.replace(char::is_control, " ");
        let event = if *event.metadata().level() == Level::INFO { Event::Info(line) } else { Event::Warning(line) };
        LOG.with_borrow(|queue| queue.as_ref().map(|queue| queue.try_send(event).is_ok()));
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}
