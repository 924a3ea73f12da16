use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use arc_swap::{ArcSwap, ArcSwapOption};
use ringway::catalog::Catalog;
use ringway::wire::NodeInput;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use crate::engine::{Engine, Options, Start};
use crate::events::Event;
use crate::{Error, Events, Kind, Pending, Reply, Result, Ring, fork};

/// Most children go on to run another program, or close every file that they inherited. Both take less than this.
const AFTER_FORK: Duration = Duration::from_millis(50);
/// How long a program's exit may wait for the service to hear of it.
const AT_EXIT: Duration = Duration::from_millis(250);

/// Following stops when it is closed, or when its last clone and ring are dropped and it sends no heartbeats.
///
/// Nothing in it is behind a lock, since a fork could leave one held.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    options: Options,
    listen: Box<dyn Fn(Events) + Send + Sync>,
    /// The names that have been asked for.
    rings: ArcSwap<Vec<String>>,
    engine: ArcSwap<Engine>,
    /// The count of forks when the engine started.
    forks: AtomicU32,
    is_closed: AtomicBool,
}

/// A node whose heartbeats go on until it leaves, it is stopped, or its client is. Only the process that registered it sends them.
pub struct Registration {
    /// `None` to stop, or else to leave.
    orders: ArcSwapOption<UnboundedSender<Option<Reply<()>>>>,
    forks: u32,
}

impl Client {
    /// `options` is JSON. `listen` is given the events of this process, and again those of each that is forked from it.
    pub fn open(options: &str, listen: impl Fn(Events) + Send + Sync + 'static) -> Result<Client> {
        fork::watch();
        let (options, (queue, events)) = (parse::<Options>(options)?.with_absolute_paths(), Events::new());
        let start = Start {
            options: options.clone(),
            catalog: Catalog::new(),
            rings: Vec::new(),
            events: queue,
            delay: Duration::ZERO,
        };
        let (started, outcome) = Pending::new();
        let engine = Engine::start(start, started);
        outcome.wait()?;
        listen(events);
        Ok(Client(Arc::new(Shared {
            options,
            listen: Box::new(listen),
            rings: ArcSwap::default(),
            engine: ArcSwap::from_pointee(engine),
            forks: fork::count().into(),
            is_closed: false.into(),
        })))
    }

    /// Replies once there is a copy of the ring, from a server or from disk.
    pub fn ring<V: Default + Send + Sync + 'static>(&self, name: String, reply: Reply<Ring<V>>) {
        if let Err(invalid) = ringway::rules::check_ring_name(&name) {
            return reply.send(Err(Kind::InvalidArgument.because(invalid)));
        }
        if !self.0.rings.load().contains(&name) {
            self.0.rings.rcu(|rings| [rings.as_slice(), std::slice::from_ref(&name)].concat());
        }
        let client = self.clone();
        self.engine().run(async move |parts| {
            let first = async { Ok(parts.follower.ring(&name).await?.snapshot()?) };
            reply.send(first.await.map(|snapshot| Ring::new(client, snapshot)));
        });
    }

    /// `node` is JSON, as the API takes it.
    pub fn register(&self, ring: String, node: &str, reply: Reply<Registration>) {
        let node: NodeInput = match parse(node) {
            Ok(node) => node,
            Err(invalid) => return reply.send(Err(invalid)),
        };
        let (orders, mut received) = unbounded_channel();
        let handle = Registration { orders: ArcSwapOption::from_pointee(orders), forks: fork::count() };
        let client = self.clone();
        self.engine().run(async move |parts| {
            // Otherwise the heartbeats would stop when the program's garbage is collected.
            let _kept = client;
            let registration = match parts.client.ring(&ring).register(node).await {
                Ok(registration) => registration,
                Err(refusal) => return reply.send(Err(refusal.into())),
            };
            reply.send(Ok(handle));
            match received.recv().await {
                Some(Some(left)) => left.send(registration.leave().await.map_err(Error::from)),
                Some(None) => {}
                // A program need not keep the handle.
                None => std::future::pending().await,
            }
        });
    }

    /// Saves the copies and leaves the lists of followers. Every later call fails, but closing again does not.
    pub fn close(&self, reply: Reply<()>) {
        self.0.is_closed.store(true, Relaxed);
        self.0.engine.load().stop(Reply::to(|_| reply.send(Ok(()))));
    }

    /// The same for a program that is exiting. It waits only briefly, and lookups still answer.
    pub fn stop_at_exit(&self) {
        Pending::of(|stopped| self.0.engine.load().stop(stopped)).wait_for(AT_EXIT);
    }

    /// Starts following again if this is a forked process, and fails if the client is closed.
    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.0.is_closed.load(Relaxed) {
            return Err(Error::closed());
        }
        if self.0.forks.load(Relaxed) != fork::count() {
            self.restart();
        }
        Ok(())
    }

    pub(crate) fn engine(&self) -> arc_swap::Guard<Arc<Engine>> {
        // A closed engine drops what it is sent, and each reply then says so.
        _ = self.check();
        self.0.engine.load()
    }

    #[cold]
    fn restart(&self) {
        let Shared { options, listen, rings, engine, forks, .. } = &*self.0;
        if forks.swap(fork::count(), Relaxed) == fork::count() {
            return;
        }
        let ((queue, events), catalog) = (Events::new(), engine.load().catalog.inherited());
        let start = Start {
            options: options.clone(),
            catalog,
            rings: rings.load().to_vec(),
            events: queue.clone(),
            delay: AFTER_FORK,
        };
        let started = Reply::to(move |outcome| {
            if let Err(Error { message, .. }) = outcome {
                _ = queue.try_send(Event::Warning(format!("cannot follow after a fork: {message}")));
            }
        });
        engine.store(Arc::new(Engine::start(start, started)));
        listen(events);
    }
}

impl Registration {
    /// Stops the heartbeats. The node expires, and keeps its place for its return.
    pub fn stop(&self) {
        if let Some(orders) = self.take_orders() {
            _ = orders.send(None);
        }
    }

    /// Stops the heartbeats and removes the node. It does nothing once they have stopped.
    pub fn leave(&self, reply: Reply<()>) {
        match self.take_orders() {
            Some(orders) => drop(orders.send(Some(reply))),
            None => reply.send(Ok(())),
        }
    }

    fn take_orders(&self) -> Option<Arc<UnboundedSender<Option<Reply<()>>>>> {
        let orders = self.orders.swap(None);
        if self.forks == fork::count() {
            return orders;
        }
        // The node and its channel are the parent's.
        std::mem::forget(orders);
        None
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.take_orders();
    }
}

fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    let value: serde_json::Value = serde_json::from_str(json)
        .map_err(|_| Kind::InvalidArgument.because("a text is not valid Unicode, or a number is not finite"))?;
    serde_path_to_error::deserialize(value).map_err(|error| Kind::InvalidArgument.because(error))
}
