//! Runs a connection's HTTP/2 streams within its own task, so that closing it frees them at once.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use parking_lot::Mutex;

use super::activity::Activity;

#[derive(Clone)]
pub struct Streams {
    /// Those that have begun since the last poll, and have to wait.
    new: Arc<Mutex<Vec<BoxFuture<'static, ()>>>>,
    activity: Arc<Activity>,
}

impl Streams {
    pub fn new(activity: Arc<Activity>) -> Streams {
        Streams { new: Arc::default(), activity }
    }

    pub async fn run_beside<T>(&self, connection: impl Future<Output = T>) -> T {
        let (mut connection, mut waiting) = (pin!(connection), None::<FuturesUnordered<_>>);
        poll_fn(|cx| {
            let ended = connection.as_mut().poll(cx);
            for stream in self.new.lock().drain(..) {
                waiting.get_or_insert_default().push(stream);
            }
            while waiting.as_mut().is_some_and(|waiting| waiting.poll_next_unpin(cx) == Poll::Ready(Some(()))) {}
            ended
        })
        .await
    }
}

impl<F: Future<Output = ()> + Send + 'static> hyper::rt::Executor<F> for Streams {
    fn execute(&self, stream: F) {
        let mut stream = Box::pin(stream);
        // A lookup is answered at its first poll. Any other stream is soon polled again, with a real waker.
        if stream.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
            let activity = self.activity.clone();
            self.new.lock().push(Box::pin(poll_fn(move |cx| {
                activity.note_stream_woke();
                stream.as_mut().poll(cx)
            })));
        }
    }
}
