use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use clap::{ArgGroup, Args, ValueEnum};
use serde_json::json;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::Session;
use super::failure::{BadUsage, refusal};
use super::output::table;
use crate::cli::logging::LogOptions;
use crate::cli::signals::{Signal, Signals};
use crate::ring::Mode;
use crate::server::Address;
use crate::sync::{Check, Checker, Names, Plan, Reason, Rules, Settings, Source, Status, Syncer};
use crate::wire::Code;

#[derive(Args)]
#[command(group = ArgGroup::new("work").args(["from", "check"]).required(true).multiple(true))]
#[command(
    after_help = "Redis's password comes from RINGWAY_REDIS_PASSWORD, and its user from RINGWAY_REDIS_USERNAME. \
    Consul is found by CONSUL_HTTP_ADDR and CONSUL_HTTP_TOKEN, and Kubernetes by KUBECONFIG or the pod's account."
)]
pub struct SyncOptions {
    ring: String,
    /// Where the nodes come from: kubernetes:NAMESPACE/SERVICE[:PORT], srv:NAME, dns:NAME:PORT, consul:SERVICE or file:PATH [default: the ring's own]
    #[arg(long, value_name = "SOURCE")]
    from: Option<Source>,
    /// How to check each node: tcp, http:/PATH, redis or memcached
    #[arg(long)]
    check: Option<Check>,
    /// What to do with a cache that returns, whose values may be stale. It is required with redis and memcached, except on a data ring, which is never flushed
    #[arg(long, value_name = "ACTION", requires = "check", ignore_case = true)]
    on_return: Option<OnReturn>,
    /// The time between checks
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = seconds(0.1, 3600.0))]
    interval: Duration,
    /// What a node's id is
    #[arg(long, default_value = "name", requires = "from", ignore_case = true)]
    id: Id,
    /// For how long a node that the source no longer lists keeps its place
    #[arg(long, value_name = "N", default_value = "600", value_parser = seconds(0.0, 1e9))]
    forget_seconds: Duration,
    /// For how long the loss of over half the nodes must last to be believed
    #[arg(long, value_name = "N", default_value = "30", value_parser = seconds(0.0, 1e9))]
    patience_seconds: Duration,
    /// Ask this DNS server, in place of the system's
    #[arg(long, value_name = "ADDRESS[:PORT]", value_parser = dns_server)]
    dns_server: Option<SocketAddr>,
    /// Serve /healthz, /readyz and /metrics here
    #[arg(long, env = "RINGWAY_SYNC_LISTEN", value_name = "ADDRESS:PORT")]
    listen: Option<Address>,
    /// Print what it would do after one check of each node, and exit
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    logging: LogOptions,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum OnReturn {
    /// Leave its data as it is
    Keep,
    /// Delete all its data before it takes keys again
    Flush,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Id {
    /// Its name in the source, which outlasts a change of address
    Name,
    /// Its address, for a ring that must match software which hashes that
    Address,
}

pub async fn run(session: &Session, options: &SyncOptions) -> anyhow::Result<()> {
    let settings = options.settings()?;
    // Each node keeps a connection.
    _ = rlimit::increase_nofile_limit(1 << 17);
    if options.dry_run {
        return rehearse(session, options, settings).await;
    }
    let _flush_logs = options.logging.start();
    let mut signals = Signals::listen()?;
    if let Some(address) = &options.listen {
        let listener = address.bind(0o660).with_context(|| format!("cannot listen on {address}"))?;
        tracing::info!(address = %listener.address()?, "listening");
        tokio::spawn(settings.status.clone().serve(listener));
    }
    let sync = async { anyhow::Ok(options.start(session, settings).await?.run().await?) };
    let stop = async { while let Signal::Reload = signals.next().await {} };
    tokio::select! {
        Err(error) = sync => Err(error),
        () = stop => Ok(()),
    }
}

async fn rehearse(session: &Session, options: &SyncOptions, settings: Settings) -> anyhow::Result<()> {
    // Only why a check failed is of use beside the plan.
    let warnings = tracing_subscriber::fmt().with_writer(std::io::stderr).with_ansi(false).without_time();
    let ours = Targets::new().with_target("ringway::sync::check", tracing::Level::WARN);
    warnings.with_target(false).finish().with(ours).init();
    let mut syncer = options.start(session, settings).await?;
    let plan = syncer.rehearse().await?;
    let objections = syncer.objections(&plan).await?;
    print(session, &options.ring, &plan)?;
    ensure!(objections.is_empty(), "the ring would not take every node: {}", objections.join("; "));
    Ok(())
}

impl SyncOptions {
    /// What may be done with a node that returns depends on the ring's mode.
    async fn start(&self, session: &Session, settings: Settings) -> anyhow::Result<Syncer> {
        let syncer = Syncer::start(&session.client, &self.ring, settings).await?;
        match (syncer.mode(), self.on_return) {
            (Some(Mode::Data), Some(OnReturn::Flush)) => {
                tracing::warn!("the ring holds data, so no node will be flushed")
            }
            (Some(Mode::Data), _) => {}
            (None, Some(OnReturn::Keep)) => bail!(refusal(Code::ModeRequired, Mode::CHOICE)),
            (_, None) if self.check.as_ref().is_some_and(Check::is_of_a_cache) => bail!(BadUsage(
                "a cache that returns still has values that were changed elsewhere meanwhile; pass --on-return flush \
                 to empty it first, or --on-return keep if stale values do no harm. If the nodes hold data that must \
                 not be lost, run `ringway ring set RING --mode data` instead"
            )),
            _ => {}
        }
        Ok(syncer)
    }

    fn settings(&self) -> anyhow::Result<Settings> {
        let (is_of_a_cache, flushes) =
            (self.check.as_ref().is_some_and(Check::is_of_a_cache), self.on_return == Some(OnReturn::Flush));
        ensure!(is_of_a_cache || !flushes, BadUsage("--on-return flush needs --check redis or --check memcached"));
        let variable = |name| {
            std::env::var(name)
                .ok()
                .map(|value| value.trim_end_matches(['\r', '\n']).to_owned())
                .filter(|value| !value.is_empty())
        };
        let login = variable("RINGWAY_REDIS_PASSWORD")
            .map(|password| variable("RINGWAY_REDIS_USERNAME").into_iter().chain([password]).collect());
        let (names, status) = (Arc::new(Names::new(self.dns_server)), Status::new(&self.ring));
        let checker =
            |check| Checker::new(check, self.interval, login.unwrap_or_default(), names.clone(), status.clone());
        Ok(Settings {
            source: self.from.clone().map(|source| source.with_addresses_as_ids(self.id == Id::Address)),
            checker: self.check.clone().map(checker),
            rules: Rules {
                interval: self.interval,
                keep_place_for: self.forget_seconds,
                patience: self.patience_seconds,
                flushes,
                is_dry_run: self.dry_run,
            },
            names,
            status,
        })
    }
}

fn print(session: &Session, ring: &str, plan: &Plan) -> anyhow::Result<()> {
    let registering = plan.register.iter().map(|entry| {
        let action = match entry.reason {
            Reason::Add => "add",
            Reason::BringBack if entry.needs_flush => "flush and bring back",
            Reason::BringBack => "bring back",
            Reason::TakeOver => "take over",
            Reason::Update => "update",
        };
        let node = &entry.node;
        let (weight, zone) = (node.weight.map(|weight| weight.to_string()), node.zone.clone());
        [
            action.to_owned(),
            entry.id.clone(),
            entry.address.clone(),
            weight.unwrap_or_default(),
            zone.unwrap_or_default(),
        ]
    });
    let lists = [
        ("expire", &plan.gone),
        ("expire", &plan.failing),
        ("expire if this lasts", &plan.held_back),
        ("leave out until it passes", &plan.kept_out),
        ("remove", &plan.remove),
    ];
    let others = lists
        .into_iter()
        .flat_map(|(action, ids)| ids.iter().map(move |id| [action, id, "", "", ""].map(str::to_owned)));
    let rows = Vec::from_iter(registering.chain(others));
    let actions = rows.iter().map(|[action, id, address, weight, zone]| {
        let [address, zone] = [address, zone].map(|text| Some(text).filter(|text| !text.is_empty()));
        json!({"action": action, "id": id, "address": address, "weight": weight.parse::<f64>().ok(), "zone": zone})
    });
    session.print(&json!({"ring": ring, "actions": Vec::from_iter(actions)}), || match rows.is_empty() {
        true => format!("{ring}: in step; nothing to do (dry run)"),
        false => format!("{ring}: dry run\n{}", table(["WOULD", "NODE", "ADDRESS", "WEIGHT", "ZONE"], rows.clone())),
    })
}

fn seconds(least: f64, most: f64) -> impl Fn(&str) -> Result<Duration, String> + Clone {
    move |text| {
        let seconds = text.trim().trim_end_matches('s').parse().ok().filter(|seconds| (least..=most).contains(seconds));
        seconds.map(Duration::from_secs_f64).ok_or_else(|| format!("give a number of seconds from {least} to {most}"))
    }
}

fn dns_server(text: &str) -> Result<SocketAddr, &'static str> {
    text.parse()
        .or_else(|_| text.parse::<IpAddr>().map(|ip| (ip, 53).into()))
        .or(Err("give an IP address, with a port if it is not 53"))
}
