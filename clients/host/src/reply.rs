//! The outcome of a call that takes a while.

use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use crate::{Error, Result};

/// Is called exactly once: if the work is dropped, it hears of the panic, or else that the client is closed.
pub struct Reply<T>(Option<Box<dyn FnOnce(Result<T>) + Send>>);

/// For a caller that blocks.
pub struct Pending<T>(Receiver<Result<T>>);

impl<T: Send + 'static> Reply<T> {
    pub fn to(callback: impl FnOnce(Result<T>) + Send + 'static) -> Reply<T> {
        Reply(Some(Box::new(callback)))
    }

    pub(crate) fn send(mut self, outcome: Result<T>) {
        if let Some(callback) = self.0.take() {
            callback(outcome);
        }
    }
}

impl<T> Drop for Reply<T> {
    fn drop(&mut self) {
        if let Some(callback) = self.0.take() {
            callback(Err(if std::thread::panicking() { Error::bug("it panicked") } else { Error::closed() }));
        }
    }
}

impl<T: Send + 'static> Pending<T> {
    pub(crate) fn new() -> (Reply<T>, Pending<T>) {
        let (sender, receiver) = channel();
        (Reply::to(move |outcome| drop(sender.send(outcome))), Pending(receiver))
    }

    pub fn of(call: impl FnOnce(Reply<T>)) -> Pending<T> {
        let (reply, pending) = Pending::new();
        call(reply);
        pending
    }

    pub fn wait(self) -> Result<T> {
        self.0.recv().unwrap_or_else(|_| Err(Error::closed()))
    }

    pub fn wait_for(&mut self, limit: Duration) -> Option<Result<T>> {
        self.0.recv_timeout(limit).ok()
    }
}
