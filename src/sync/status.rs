//! What `sync` tells its operators: its log, its metrics and its health.

use std::convert::Infallible;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use http::{Request, Response, StatusCode, header};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::time::{sleep, timeout};

use super::Plan;
use crate::client;
use crate::server::Listener;

pub const STRANDED: &str = "the file gives it a new address, and its data does not follow; if the data is there, set the \
    address with `ringway node set --force`, and otherwise list the new server under another id";

#[derive(Clone, Copy)]
pub enum Trouble {
    Source,
    Server,
}

pub struct Status {
    registry: Registry,
    /// For each kind of [`Trouble`], what is wrong now, and how often anything has been.
    troubles: [(Mutex<Option<String>>, Counter); 2],
    /// For each kind, whether there is yet to be any outcome.
    awaited: [AtomicBool; 2],
    pub check_failures: Counter,
    pub flushes: Counter,
    pub flush_failures: Counter,
    refusals: Counter,
    ready: Gauge,
    fit: Gauge,
    unfit: Gauge,
    held_back: Gauge,
    /// The nodes that the last plan took out, so that each is logged once.
    reported: Mutex<foldhash::HashSet<String>>,
    /// The same for those whose new address it refused.
    stranded: Mutex<foldhash::HashSet<String>>,
}

impl Status {
    pub fn new(ring: &str) -> Arc<Status> {
        let mut registry =
            Registry::with_prefix_and_labels("ringway_sync", [("ring".into(), ring.to_owned().into())].into_iter());
        let [source_errors, server_errors, check_failures, flushes, flush_failures, refusals] = [
            ("source_errors", "Times that the source failed or listed nothing"),
            ("server_errors", "Calls to ringway that failed"),
            ("check_failures", "Checks that failed"),
            ("flushes", "Nodes emptied on their return"),
            ("flush_failures", "Nodes that could not be emptied, and so stayed out"),
            ("refusals", "Nodes that the ring would not take"),
        ]
        .map(|(name, help)| {
            let counter = Counter::default();
            registry.register(name, help, counter.clone());
            counter
        });
        let [ready, fit, unfit, held_back] = [
            ("ready", "1 while /readyz passes"),
            ("fit_nodes", "Nodes that are ready and pass their check"),
            ("unfit_nodes", "Nodes that have left, are not ready, or fail their check"),
            ("held_back_nodes", "Nodes that stay in because too many were lost at once"),
        ]
        .map(|(name, help)| {
            let gauge = Gauge::default();
            registry.register(name, help, gauge.clone());
            gauge
        });
        let troubles = [(Mutex::default(), source_errors), (Mutex::default(), server_errors)];
        let reported = Mutex::default();
        Arc::new(Status {
            registry,
            troubles,
            awaited: [true, true].map(AtomicBool::new),
            check_failures,
            flushes,
            flush_failures,
            refusals,
            ready,
            fit,
            unfit,
            held_back,
            reported,
            stranded: Mutex::default(),
        })
    }

    pub fn expect_a_listing(&self, has_source: bool) {
        self.awaited[Trouble::Source as usize].store(has_source, Relaxed);
    }

    /// Counts every failure, and logs when the cause changes.
    pub fn note<E: Display>(&self, about: Trouble, outcome: Result<(), E>) {
        let (now, errors) = &self.troubles[about as usize];
        let cause = outcome.err().map(|error| format!("{error:#}"));
        errors.inc_by(cause.is_some().into());
        if std::mem::replace(&mut *now.lock(), cause.clone()) != cause {
            match (about, cause) {
                (Trouble::Source, Some(cause)) => {
                    tracing::warn!(cause, "the source is in trouble; its last list stands")
                }
                (Trouble::Source, None) => tracing::info!("the source is back"),
                (Trouble::Server, Some(cause)) => tracing::warn!(cause, "cannot keep the ring in step"),
                (Trouble::Server, None) => tracing::info!("the ring is in step again"),
            }
        }
        self.awaited[about as usize].store(false, Relaxed);
        let has_heard = !self.awaited.iter().any(|awaited| awaited.load(Relaxed));
        self.ready.set((has_heard && self.troubles.iter().all(|(now, _)| now.lock().is_none())).into());
    }

    pub fn trouble(&self, about: Trouble) -> Option<String> {
        self.troubles[about as usize].0.lock().clone()
    }

    pub fn note_refusal(&self, node: &str, error: &client::Error) {
        self.refusals.inc();
        tracing::warn!(node, cause = cause_of(error), "the ring will not take a node");
    }

    pub fn note_plan(&self, plan: &Plan) {
        self.fit.set(plan.counts.0 as i64);
        self.unfit.set(plan.counts.1 as i64);
        let held_back = plan.held_back.len();
        if self.held_back.set(held_back as i64) == 0 && held_back > 0 {
            tracing::warn!(nodes = held_back, "too many nodes are lost at once; they stay in for now");
        }
        let mut reported = self.reported.lock();
        let earlier = std::mem::replace(&mut *reported, plan.gone.iter().chain(&plan.failing).cloned().collect());
        reported.difference(&earlier).for_each(|node| tracing::info!(node, "taking out"));
        let mut stranded = self.stranded.lock();
        let earlier = std::mem::replace(&mut *stranded, plan.stranded.iter().cloned().collect());
        stranded
            .difference(&earlier)
            .for_each(|node| tracing::warn!(node, cause = STRANDED, "leaving a node as it is"));
        self.refusals.inc_by(stranded.difference(&earlier).count() as u64);
    }

    /// Answers `/healthz`, `/readyz` and `/metrics`, for ever.
    pub async fn serve(self: Arc<Self>, listener: Listener) {
        loop {
            let Ok(stream) = listener.accept().await else {
                sleep(Duration::from_millis(50)).await;
                continue;
            };
            let this = self.clone();
            let service = hyper::service::service_fn(move |request| {
                std::future::ready(Ok::<_, Infallible>(this.answer(&request)))
            });
            let connection = hyper::server::conn::http1::Builder::new()
                .keep_alive(false)
                .serve_connection(TokioIo::new(stream), service);
            tokio::spawn(timeout(Duration::from_secs(10), connection));
        }
    }

    fn answer(&self, request: &Request<Incoming>) -> Response<String> {
        let mut text = String::new();
        let (status, text) = match request.uri().path() {
            "/healthz" => (StatusCode::OK, "ok\n".to_owned()),
            "/readyz" if self.ready.get() == 1 => (StatusCode::OK, "ok\n".to_owned()),
            "/readyz" => (
                StatusCode::SERVICE_UNAVAILABLE,
                "the source or the server has not answered well; see the log\n".to_owned(),
            ),
            "/metrics" if prometheus_text::encode(&mut text, &self.registry).is_ok() => (StatusCode::OK, text),
            _ => (StatusCode::NOT_FOUND, "try /healthz, /readyz or /metrics\n".to_owned()),
        };
        let mut response = Response::new(text);
        *response.status_mut() = status;
        response
            .headers_mut()
            .insert(header::CONTENT_TYPE, header::HeaderValue::from_static("text/plain; version=0.0.4"));
        response
    }
}

/// What was wrong, without the advice that is meant for HTTP callers.
pub fn cause_of(error: &client::Error) -> String {
    match error {
        client::Error::Refused(problem) if !problem.doubts.is_empty() => problem.doubts.join("; "),
        client::Error::Refused(problem) => problem.cause.clone().unwrap_or_else(|| error.to_string()),
        _ => error.to_string(),
    }
}
