//! Asking a node whether it is well.

mod http;
mod lines;
mod memcached;
mod redis;

use std::net::SocketAddr;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::health::{Health, Verdict};
use super::{Names, Status};
use lines::Lines;

/// Checks happen in this many bursts in each interval. Waking for each by itself would cost more than the check.
const BURSTS: f64 = 40.0;
/// After this many checks a probe connects anew, which shows a server that takes no more connections.
const CHECKS_PER_CONNECTION: u32 = 60;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Debug)]
pub enum Check {
    Tcp,
    Http(::http::uri::PathAndQuery),
    Redis,
    Memcached,
}

pub struct Checker {
    check: Check,
    interval: Duration,
    /// The arguments of Redis's `AUTH`.
    login: Vec<String>,
    names: Arc<Names>,
    status: Arc<Status>,
    started: Instant,
}

/// Checks one node until it is dropped.
pub struct Probe {
    health: Arc<Mutex<Health>>,
    _task: AbortOnDropHandle<()>,
}

enum Connection {
    Http(http::Connection),
    Redis(Lines),
    Memcached(Lines),
}

/// One node, and what is kept from check to check.
struct Target {
    address: String,
    located: Vec<SocketAddr>,
    connection: Option<Connection>,
}

impl FromStr for Check {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Check> {
        Ok(match (text.trim().to_ascii_lowercase().as_str(), text.trim().split_once(':')) {
            ("tcp", _) => Check::Tcp,
            ("redis", _) => Check::Redis,
            ("memcached", _) => Check::Memcached,
            (_, Some(("http", path))) if path.starts_with('/') && !path.starts_with("//") => Check::Http(path.parse()?),
            _ => bail!("give tcp, http:/PATH, redis or memcached; the host and port are each node's own"),
        })
    }
}

impl Check {
    pub fn is_of_a_cache(&self) -> bool {
        matches!(self, Check::Redis | Check::Memcached)
    }
}

impl Checker {
    pub fn new(
        check: Check,
        interval: Duration,
        login: Vec<String>,
        names: Arc<Names>,
        status: Arc<Status>,
    ) -> Arc<Checker> {
        Arc::new(Checker { check, interval, login, names, status, started: Instant::now() })
    }

    /// `place`, from 0 to 1, is when in each interval its turn comes.
    pub(super) fn probe(self: &Arc<Self>, id: &str, address: &str, place: f64) -> Probe {
        let health = Arc::<Mutex<Health>>::default();
        let checking = self.clone().keep_checking(id.to_owned(), Target::at(address), place, health.clone());
        Probe { health, _task: AbortOnDropHandle::new(tokio::spawn(checking)) }
    }

    /// Empties a cache. Returns whether it did.
    pub(super) async fn flush(&self, node: &str, address: &str) -> bool {
        let flush = async {
            match self.connect(&mut Target::at(address)).await? {
                Some(Connection::Redis(mut lines)) => redis::flush(&mut lines).await,
                Some(Connection::Memcached(mut lines)) => memcached::flush(&mut lines).await,
                _ => bail!("this check cannot flush"),
            }
        };
        match within(FLUSH_TIMEOUT, flush).await {
            Ok(()) => {
                tracing::info!(node, "flushed");
                self.status.flushes.inc();
                true
            }
            Err(error) => {
                tracing::warn!(node, cause = format!("{error:#}"), "cannot flush a node, so it stays out");
                self.status.flush_failures.inc();
                false
            }
        }
    }

    async fn keep_checking(self: Arc<Self>, node: String, mut target: Target, place: f64, health: Arc<Mutex<Health>>) {
        let burst = (place * BURSTS).floor() / BURSTS;
        // The first check is soon, and each later one is in the node's burst.
        sleep(Duration::from_millis(200).mul_f64(burst)).await;
        let intervals = (self.started.elapsed().div_duration_f64(self.interval) - burst + 0.25).ceil() + burst;
        let mut ticks = interval_at(self.started + self.interval.mul_f64(intervals.max(0.0)), self.interval);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        for turn in (0..CHECKS_PER_CONNECTION).cycle().skip(fastrand::usize(..CHECKS_PER_CONNECTION as usize)) {
            let outcome = within(self.interval.mul_f64(0.75), self.check(&mut target, turn == 0)).await;
            let before = health.lock().verdict();
            health.lock().record(outcome.is_ok(), Instant::now());
            if let Err(error) = outcome {
                self.status.check_failures.inc();
                if matches!(before, Verdict::Unchecked | Verdict::Passing(_)) {
                    tracing::warn!(node, address = target.address, cause = format!("{error:#}"), "a check failed");
                }
            }
            ticks.tick().await;
        }
    }

    /// What `target` keeps is taken out meanwhile, so that a check which fails or times out starts afresh.
    async fn check(&self, target: &mut Target, is_due_anew: bool) -> anyhow::Result<()> {
        if is_due_anew {
            *target = Target::at(&target.address);
        }
        if let Some(mut kept) = target.connection.take() {
            match kept.ask().await {
                // The server may only have closed an idle connection.
                Err(error) if error.is::<std::io::Error>() || error.is::<hyper::Error>() => {}
                answer => return answer.map(|()| target.connection = Some(kept)),
            }
        }
        if let Some(mut new) = self.connect(target).await? {
            new.ask().await?;
            target.connection = Some(new);
        }
        Ok(())
    }

    /// `None` if connecting is all that the check does.
    async fn connect(&self, target: &mut Target) -> anyhow::Result<Option<Connection>> {
        let mut located = std::mem::take(&mut target.located);
        if located.is_empty() {
            located = self.names.locate(&target.address).await?;
        }
        let stream = TcpStream::connect(&*located).await.context("cannot connect")?;
        target.located = located;
        Ok(match &self.check {
            // A reset leaves no port waiting, of which thousands of checks a second would use up all.
            Check::Tcp => socket2::SockRef::from(&stream).set_linger(Some(Duration::ZERO)).map(|()| None)?,
            Check::Http(path) => Some(Connection::Http(http::Connection::open(stream, &target.address, path).await?)),
            Check::Redis => Some(Connection::Redis(redis::log_in(Lines::over(stream), &self.login).await?)),
            Check::Memcached => Some(Connection::Memcached(Lines::over(stream))),
        })
    }
}

impl Probe {
    pub(super) fn verdict(&self) -> Verdict {
        self.health.lock().verdict()
    }
}

impl Connection {
    async fn ask(&mut self) -> anyhow::Result<()> {
        match self {
            Connection::Http(connection) => connection.get().await,
            Connection::Redis(lines) => redis::ping(lines).await,
            Connection::Memcached(lines) => memcached::ping(lines).await,
        }
    }
}

impl Target {
    fn at(address: &str) -> Target {
        Target { address: address.to_owned(), located: Vec::new(), connection: None }
    }
}

async fn within(limit: Duration, work: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    timeout(limit, work).await.map_err(|_| anyhow!("no answer within {limit:?}"))?
}
