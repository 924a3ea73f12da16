//! The thread that follows rings and makes calls. Each process has its own for each client.

use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use ringway::catalog::{Catalog, Selection};
use ringway::client::{Client, Follower};
use ringway::wire::DEFAULT_LEASE_SECONDS;
use serde::Deserialize;
use tokio::sync::mpsc::{Sender, UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;

use crate::events::{Event, capture_log};
use crate::{Kind, Reply, Result, fork};

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Options {
    url: String,
    token: Option<String>,
    cache_dir: Option<PathBuf>,
    ca_cert: Option<PathBuf>,
    lease_seconds: Option<u32>,
}

pub struct Engine {
    pub catalog: Arc<Catalog>,
    /// `None` only while it is dropped.
    orders: Option<UnboundedSender<Order>>,
    forks: u32,
}

/// What an engine starts with.
pub struct Start {
    pub options: Options,
    pub catalog: Arc<Catalog>,
    pub rings: Vec<String>,
    pub events: Sender<Event>,
    /// For this long, the thread opens no file or socket.
    pub delay: Duration,
}

/// What a job works with.
pub struct Parts {
    pub client: Client,
    pub follower: Follower,
}

type Job = Box<dyn FnOnce(Arc<Parts>) -> Pin<Box<dyn Future<Output = ()> + Send>> + Send>;

enum Order {
    Run(Job),
    Stop(Reply<()>),
}

impl Options {
    /// So that a program which changes its folder and then forks finds the same files.
    pub fn with_absolute_paths(self) -> Options {
        let absolute = |path: Option<PathBuf>| path.map(|path| std::path::absolute(&path).unwrap_or(path));
        Options { cache_dir: absolute(self.cache_dir), ca_cert: absolute(self.ca_cert), ..self }
    }
}

impl Engine {
    /// `started` hears whether the options are usable. No server is called for that.
    pub fn start(start: Start, started: Reply<()>) -> Engine {
        let (orders, received) = unbounded_channel();
        let engine = Engine { catalog: start.catalog.clone(), orders: Some(orders), forks: fork::count() };
        _ = std::thread::Builder::new().name("ringway".into()).spawn(|| start.run(received, started));
        engine
    }

    /// A job that is still running when the engine stops is dropped.
    pub fn run<F: Future<Output = ()> + Send + 'static>(&self, job: impl FnOnce(Arc<Parts>) -> F + Send + 'static) {
        self.send(Order::Run(Box::new(|parts| Box::pin(job(parts)))));
    }

    pub fn stop(&self, stopped: Reply<()>) {
        self.send(Order::Stop(stopped));
    }

    fn send(&self, order: Order) {
        if let Some(orders) = self.orders.as_ref().filter(|_| self.forks == fork::count()) {
            _ = orders.send(order);
        }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        if self.forks != fork::count() {
            // Closing the channel would wake a runtime that is the parent's.
            std::mem::forget(self.orders.take());
        }
    }
}

impl Start {
    fn run(self, orders: UnboundedReceiver<Order>, started: Reply<()>) {
        std::thread::sleep(self.delay);
        let events = self.events.clone();
        capture_log(events.clone());
        let mut builder = tokio::runtime::Builder::new_current_thread();
        builder.enable_all().thread_name("ringway-build").on_thread_start(move || capture_log(events.clone()));
        let runtime = match builder.build() {
            Ok(runtime) => runtime,
            Err(error) => return started.send(Err(Kind::Internal.because(format_args!("cannot start: {error}")))),
        };
        runtime.block_on(async {
            match self.parts() {
                Ok(parts) => {
                    started.send(Ok(()));
                    serve(parts, orders, self.events).await;
                }
                Err(error) => started.send(Err(error)),
            }
        });
        // A name lookup that hangs must not keep the thread.
        runtime.shutdown_background();
    }

    fn parts(&self) -> Result<Parts> {
        let Options { url, token, cache_dir, ca_cert, lease_seconds } = &self.options;
        let mut client = Client::builder(url).token(token.clone().unwrap_or_default());
        if let Some(file) = ca_cert {
            let unreadable =
                |error| Kind::InvalidArgument.because(format_args!("cannot read {}: {error}", file.display()));
            client = client.trust(std::fs::read(file).map_err(unreadable)?);
        }
        let client = client.build()?;
        let mut follower = client.follower().filling(self.catalog.clone()).rings(&self.rings);
        if let Some(folder) = cache_dir {
            follower = follower.cache_dir(folder);
        }
        Ok(Parts { follower: follower.lease_seconds(lease_seconds.unwrap_or(DEFAULT_LEASE_SECONDS)).start()?, client })
    }
}

/// Runs jobs until it is told to stop, or the engine is dropped.
async fn serve(parts: Parts, mut orders: UnboundedReceiver<Order>, events: Sender<Event>) {
    let (mut jobs, changes) = (JoinSet::new(), parts.follower.catalog().subscribe(Selection::new(["*"])));
    jobs.spawn(async move {
        loop {
            changes.changed().await;
            for ring in changes.take_changed() {
                _ = events.send(Event::Changed(ring)).await;
            }
        }
    });
    let parts = Arc::new(parts);
    let stopped = loop {
        match orders.recv().await {
            Some(Order::Run(job)) => drop(jobs.spawn(job(parts.clone()))),
            Some(Order::Stop(stopped)) => break Some(stopped),
            None => break None,
        }
        while jobs.try_join_next().is_some() {}
    };
    drop(orders);
    jobs.shutdown().await;
    if let Some(parts) = Arc::into_inner(parts) {
        parts.follower.close().await;
    }
    if let Some(stopped) = stopped {
        stopped.send(Ok(()));
    }
}
