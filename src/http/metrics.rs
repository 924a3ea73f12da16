//! Prometheus metrics. Recording is a few atomic additions; all else happens at the scrape.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use axum::http::{Method, StatusCode};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType;
use tokio::time::Instant;

use super::App;
use super::routes::Operation;
use crate::catalog::Snapshot;
use crate::registry::{FollowerCount, Progress};
use crate::ring::State;

const BUCKET_MICROS: [u64; 12] =
    [10, 25, 100, 250, 1_000, 2_500, 10_000, 25_000, 100_000, 250_000, 1_000_000, 5_000_000];

/// Has a series for each documented route and one for all else, so no request can add a label.
pub struct Metrics {
    routes: Vec<RouteMetrics>,
    other: RouteMetrics,
    /// Indexes of the routes that are answered without routing.
    direct: [usize; super::routes::lookups::DIRECT_ROUTES.len()],
}

pub struct RouteMetrics {
    method: String,
    route: String,
    by_status: [AtomicU64; 512],
    /// The last is for what is slower than every bound.
    by_latency: [AtomicU64; BUCKET_MICROS.len() + 1],
    nanos: AtomicU64,
}

impl RouteMetrics {
    fn new(method: &str, route: &str) -> RouteMetrics {
        RouteMetrics {
            method: method.to_owned(),
            route: route.to_owned(),
            by_status: [const { AtomicU64::new(0) }; _],
            by_latency: Default::default(),
            nanos: AtomicU64::new(0),
        }
    }

    #[inline]
    pub fn record(&self, status: StatusCode, started: Instant) {
        let nanos = started.elapsed().as_nanos() as u64;
        self.by_status.get(usize::from(status.as_u16())).map(|count| count.fetch_add(1, Relaxed));
        self.by_latency[BUCKET_MICROS.iter().take_while(|&&bound| nanos > bound * 1000).count()].fetch_add(1, Relaxed);
        self.nanos.fetch_add(nanos, Relaxed);
    }
}

impl Metrics {
    pub fn new(operations: &[Operation]) -> Metrics {
        let routes: Vec<_> =
            operations.iter().map(|operation| RouteMetrics::new(operation.method.as_str(), &operation.path)).collect();
        let index = |last: &str| routes.iter().position(|route| route.method == "GET" && route.route.ends_with(last));
        let direct = super::routes::lookups::DIRECT_ROUTES.map(|last| index(last).unwrap_or(usize::MAX));
        Metrics { routes, other: RouteMetrics::new("other", "other"), direct }
    }

    pub fn route(&self, method: &Method, route: Option<&str>) -> &RouteMetrics {
        self.routes
            .iter()
            .find(|known| Some(known.route.as_str()) == route && known.method == method.as_str())
            .unwrap_or(&self.other)
    }

    /// The series of one of [`super::routes::lookups::DIRECT_ROUTES`].
    #[inline]
    pub fn direct_route(&self, number: usize) -> &RouteMetrics {
        self.routes.get(self.direct[number]).unwrap_or(&self.other)
    }
}

/// The text of a scrape that may see `rings`.
pub fn render(app: Arc<App>, rings: Vec<Arc<Snapshot>>, followers: Arc<[FollowerCount]>) -> Result<String, fmt::Error> {
    let mut registry = prometheus_client::registry::Registry::with_prefix("ringway");
    registry.register_collector(Box::new(Scrape { app, rings, followers }));
    let mut text = String::new();
    prometheus_text::encode(&mut text, &registry).map(|()| text)
}

struct Scrape {
    app: Arc<App>,
    /// By name.
    rings: Vec<Arc<Snapshot>>,
    followers: Arc<[FollowerCount]>,
}

impl fmt::Debug for Scrape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scrape").finish_non_exhaustive()
    }
}

impl Collector for Scrape {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        self.encode_requests(&mut encoder)?;
        self.encode_rings(&mut encoder)?;
        self.encode_followers(&mut encoder)?;
        self.encode_handoffs(&mut encoder)?;
        self.encode_vitals(&mut encoder)
    }
}

impl Scrape {
    fn encode_requests(&self, encoder: &mut DescriptorEncoder) -> fmt::Result {
        let Metrics { routes, other, .. } = &self.app.metrics;
        let mut family = encoder.encode_descriptor("http_requests", "Requests answered.", None, MetricType::Counter)?;
        for route in routes.iter().chain([other]) {
            for (status, count) in
                route.by_status.iter().map(|count| count.load(Relaxed)).enumerate().filter(|&(_, count)| count > 0)
            {
                let labels = [("method", &route.method), ("route", &route.route), ("status", &status.to_string())];
                let labels = labels.map(|(name, value)| (name, value.as_str()));
                family.encode_family(&labels)?.encode_counter::<NoLabelSet, _, u64>(&count, None)?;
            }
        }
        let help = "Time from a request's head to its answer's.";
        let mut family =
            encoder.encode_descriptor("http_request_duration_seconds", help, None, MetricType::Histogram)?;
        for route in routes.iter().chain([other]) {
            let bounds = BUCKET_MICROS.iter().map(|&micros| micros as f64 / 1e6).chain([f64::MAX]);
            let buckets: Vec<_> = bounds.zip(route.by_latency.iter().map(|count| count.load(Relaxed))).collect();
            let count @ 1.. = buckets.iter().map(|(_, count)| count).sum::<u64>() else { continue };
            let (labels, seconds) =
                ([("method", &*route.method), ("route", &*route.route)], route.nanos.load(Relaxed) as f64 / 1e9);
            family.encode_family(&labels)?.encode_histogram::<NoLabelSet>(seconds, count, &buckets, None)?;
        }
        Ok(())
    }

    fn encode_rings(&self, encoder: &mut DescriptorEncoder) -> fmt::Result {
        let mut family = encoder.encode_descriptor("ring_lookups", "Keys looked up.", None, MetricType::Counter)?;
        for ring in &self.rings {
            let count = ring.lookups.load(Relaxed);
            family.encode_family(&[("ring", &*ring.name)])?.encode_counter::<NoLabelSet, _, u64>(&count, None)?;
        }
        let mut gauge = |name, help, value: fn(&Snapshot) -> f64| {
            let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            self.rings
                .iter()
                .try_for_each(|ring| family.encode_family(&[("ring", &*ring.name)])?.encode_gauge(&value(ring)))
        };
        gauge("ring_version", "The version being served.", |ring| ring.head.version as f64)?;
        gauge("ring_build_seconds", "How long that version took to build.", |ring| ring.build_time.as_secs_f64())?;

        let mut family = encoder.encode_descriptor("ring_nodes", "Nodes by state.", None, MetricType::Gauge)?;
        for ring in &self.rings {
            for state in State::ALL {
                let count = match state {
                    State::Pending if !ring.definition().is_data() => continue,
                    State::Pending => ring.definition().pending.len(),
                    _ => ring.definition().nodes.values().filter(|node| node.state() == state).count(),
                };
                family
                    .encode_family(&[("ring", &*ring.name), ("state", state.name())])?
                    .encode_gauge(&(count as i64))?;
            }
        }
        let help = "1 while a data ring that was restored or undeleted gives no holders.";
        let mut family = encoder.encode_descriptor("ring_unconfirmed", help, None, MetricType::Gauge)?;
        self.rings.iter().filter(|ring| ring.definition().is_data()).try_for_each(|ring| {
            family.encode_family(&[("ring", &*ring.name)])?.encode_gauge(&i64::from(ring.definition().is_unconfirmed))
        })
    }

    fn encode_followers(&self, encoder: &mut DescriptorEncoder) -> fmt::Result {
        let is_visible =
            |count: &&FollowerCount| self.rings.binary_search_by(|ring| (*ring.name).cmp(&count.ring)).is_ok();
        let mut gauge = |name, help, value: fn(&FollowerCount) -> i64| {
            let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            self.followers.iter().filter(is_visible).try_for_each(|count| {
                family.encode_family(&[("ring", &*count.ring), ("kind", &*count.kind)])?.encode_gauge(&value(count))
            })
        };
        gauge("ring_followers", "Replicas, sidecars and libraries that hold the ring.", |count| count.all)?;
        gauge("ring_followers_behind", "Those that last reported another version than the present one.", |count| {
            count.behind
        })
    }

    fn encode_handoffs(&self, encoder: &mut DescriptorEncoder) -> fmt::Result {
        let Ok(registry) = self.app.registry() else { return Ok(()) };
        let progress = |ring: &Arc<Snapshot>| {
            Some((ring.name.clone(), ring.definition().phase()?.to_string(), registry.handoffs.last_seen(&ring.name)?))
        };
        let handoffs: Vec<_> = self.rings.iter().filter_map(progress).collect();
        let mut gauge = |name, help, value: fn(&Progress) -> f64| {
            let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            handoffs.iter().try_for_each(|(ring, phase, progress)| {
                family.encode_family(&[("ring", &**ring), ("phase", phase)])?.encode_gauge(&value(progress))
            })
        };
        gauge("handoff_phase_seconds", "Time since the handoff's phase began.", |progress| progress.age.as_secs_f64())?;
        gauge("handoff_settled", "1 once the phase has settled.", |progress| progress.is_settled.into())?;
        gauge("handoff_waiting_followers", "Followers that have yet to report the phase.", |progress| {
            progress.waiting_for.len() as f64
        })
    }

    fn encode_vitals(&self, encoder: &mut DescriptorEncoder) -> fmt::Result {
        let app = &self.app;
        let mut gauge = |name, help, value: f64| {
            encoder.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(&value)
        };
        gauge("ready", "1 while /readyz passes.", app.is_ready().into())?;
        let now = Instant::now();
        let outdated = self.rings.iter().filter_map(|ring| app.staleness(Some(ring), now));
        let staleness = outdated.fold(app.catalog.staleness(now), Ord::max);
        gauge("staleness_seconds", "Time since the rings were last known to be current.", staleness.as_secs_f64())?;
        gauge(
            "watchers",
            "Open watches and feeds.",
            (app.limits.watchers - app.watcher_places.available_permits()) as f64,
        )?;
        gauge("in_flight_bytes", "Bytes held by requests and answers.", app.budget.used() as f64)?;

        let Ok(vitals) = app.registry().map(|registry| registry.vitals()) else { return Ok(()) };
        gauge("queued_writes", "Writes waiting their turn.", vitals.queued_writes as f64)?;
        gauge(
            "expiry_held_back_nodes",
            "Nodes that stay up though their TTL has passed.",
            vitals.expiries_held_back as f64,
        )?;
        gauge("memory_budget_used_ratio", "The part of the memory budget that all rings take.", vitals.memory_used)?;
        let help = "Exchanges with the store that failed or timed out.";
        let mut counter = encoder.encode_descriptor("store_errors", help, None, MetricType::Counter)?;
        counter.encode_counter::<NoLabelSet, _, u64>(&vitals.store_failures, None)
    }
}
