//! The flags of `serve`, `backup` and `restore`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use clap::Args;
use clap::builder::{BoolishValueParser, RangedU64ValueParser};

use super::logging::LogOptions;
use crate::ring::MAX_NODES;
use crate::rules;
use crate::store::{Location, Retention};
use crate::wire::{DEFAULT_LEASE_SECONDS, MAX_LEASE_SECONDS};
use crate::{http, registry};

pub const DEFAULT_LISTEN: &str = "127.0.0.1:7464";

#[derive(Args)]
pub struct StoreOptions {
    /// The folder of the embedded SQLite store, or of a follower's copies [default: the per-user data folder]
    #[arg(long, env = "RINGWAY_DATA_DIR", value_name = "DIR", conflicts_with = "database_url")]
    data_dir: Option<PathBuf>,
    /// A PostgreSQL database, which any number of replicas can share: postgres://USER:PASSWORD@HOST/DATABASE
    // Parsed later, because clap would repeat a value that it rejects, password and all.
    #[arg(long, env = "RINGWAY_DATABASE_URL", value_name = "URL", hide_env_values = true)]
    database_url: Option<String>,
}

impl StoreOptions {
    pub fn location(&self) -> anyhow::Result<Location> {
        if let Some(url) = &self.database_url {
            return Ok(Location::Postgres(Box::new(url.trim().parse()?)));
        }
        self.folder().map(Location::DataDir)
    }

    pub fn folder(&self) -> anyhow::Result<PathBuf> {
        let per_user = || Some(dirs::data_local_dir()?.join("ringway"));
        let folder =
            self.data_dir.clone().or_else(per_user).context("this user has no data folder; pass --data-dir")?;
        Ok(std::path::absolute(folder)?)
    }
}

#[derive(Args)]
#[command(after_help = "Tokens come from RINGWAY_ADMIN_TOKEN and RINGWAY_READ_TOKEN, and from --tokens-file.")]
pub struct ServeOptions {
    /// Where to listen: ADDRESS:PORT or unix:PATH, or several with commas between. Off loopback, a token is required
    #[arg(long, env = "RINGWAY_LISTEN", value_name = "ADDRESS", default_value = DEFAULT_LISTEN, value_delimiter = ',')]
    pub listen: Vec<String>,
    /// The permissions of a Unix socket, in octal. Connecting takes the permission to write
    #[arg(long, env = "RINGWAY_SOCKET_MODE", value_name = "MODE", default_value = "660", value_parser = mode)]
    pub socket_mode: u32,
    #[command(flatten)]
    pub store: StoreOptions,
    #[command(flatten)]
    pub logging: LogOptions,
    /// On SIGTERM, go on serving for this long after turning unready, so that load balancers can move away
    #[arg(long, env = "RINGWAY_DRAIN_SECONDS", value_name = "N", default_value_t = 1, value_parser = count(0, 3))]
    pub drain_seconds: u64,
    /// Close a connection that has been idle for this long. Keep it above your proxy's own, so that the two never race
    #[arg(long, env = "RINGWAY_IDLE_SECONDS", value_name = "N", default_value_t = 75, value_parser = count(20, 86_400))]
    pub idle_seconds: u64,
    #[command(flatten, next_help_heading = "Following")]
    pub following: FollowOptions,
    #[command(flatten, next_help_heading = "Access")]
    pub access: AccessOptions,
    #[command(flatten, next_help_heading = "Limits")]
    pub limits: LimitOptions,
}

#[derive(Args)]
pub struct FollowOptions {
    /// Have no database, and answer reads from copies of these servers' rings: URLs with commas between. Their token comes from RINGWAY_FOLLOW_TOKEN
    #[arg(long, env = "RINGWAY_FOLLOW", value_name = "URL", hide_env_values = true, conflicts_with = "database_url")]
    pub follow: Option<String>,
    /// The rings to follow, with commas between; * stands for any text [default: all]
    #[arg(long, env = "RINGWAY_RINGS", value_name = "PATTERN", value_delimiter = ',', requires = "follow")]
    pub rings: Vec<String>,
    /// For how long this process stays on the lists of followers after it was last heard from
    #[arg(long, env = "RINGWAY_LEASE_SECONDS", value_name = "N", default_value_t = DEFAULT_LEASE_SECONDS.into(), value_parser = count(1, MAX_LEASE_SECONDS.into()))]
    pub lease_seconds: u64,
}

#[derive(Args)]
pub struct AccessOptions {
    /// Named tokens with roles and ring patterns, in YAML or JSON. It is read again when it changes
    #[arg(long, env = "RINGWAY_TOKENS_FILE", value_name = "FILE")]
    pub tokens_file: Option<PathBuf>,
    /// Start off loopback without an admin token. With no token set, anyone who can connect can change every ring
    #[arg(long, env = "RINGWAY_NO_AUTH", value_parser = BoolishValueParser::new())]
    pub no_auth: bool,
    /// Dotted names to accept as the Host on loopback while no token is set
    #[arg(long, env = "RINGWAY_ALLOW_HOST", value_name = "NAME", value_delimiter = ',')]
    pub allow_host: Vec<String>,
    /// Serve HTTPS with this PEM certificate chain. It is read again when it changes
    #[arg(long, env = "RINGWAY_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, env = "RINGWAY_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
}

#[derive(Args)]
pub struct LimitOptions {
    /// Rings
    #[arg(long, env = "RINGWAY_MAX_RINGS", value_name = "N", default_value_t = 10_000, value_parser = count(1, 1_000_000))]
    max_rings: u64,
    /// Nodes in a ring
    #[arg(long, env = "RINGWAY_MAX_NODES", value_name = "N", default_value_t = rules::Limits::default().nodes, value_parser = count(1, MAX_NODES as u64))]
    max_nodes: u64,
    /// Points or slots in a ring
    #[arg(long, env = "RINGWAY_MAX_POINTS", value_name = "N", default_value_t = rules::Limits::default().points, value_parser = count(1, 1 << 30))]
    max_points: u64,
    /// Tracked keys in a ring
    #[arg(long, env = "RINGWAY_MAX_TRACKED_KEYS", value_name = "N", default_value_t = 1_000_000)]
    max_tracked_keys: u64,
    /// Memory for all rings together
    #[arg(long, env = "RINGWAY_MEMORY_BUDGET_MIB", value_name = "MIB", default_value_t = rules::Limits::default().memory >> 20, value_parser = count(1, 1 << 24))]
    memory_budget_mib: u64,
    /// Keys in a batch
    #[arg(long, env = "RINGWAY_MAX_BATCH_KEYS", value_name = "N", default_value_t = 100_000, value_parser = count(1, 1 << 24))]
    max_batch_keys: u64,
    /// The size of a request's body
    #[arg(long, env = "RINGWAY_MAX_REQUEST_MIB", value_name = "MIB", default_value_t = 16, value_parser = count(1, 1024))]
    max_request_mib: u64,
    /// The size of an answer
    #[arg(long, env = "RINGWAY_MAX_ANSWER_MIB", value_name = "MIB", default_value_t = 64, value_parser = count(1, 1024))]
    max_answer_mib: u64,
    /// Memory held by all requests and answers at once
    #[arg(long, env = "RINGWAY_MAX_IN_FLIGHT_MIB", value_name = "MIB", default_value_t = 192, value_parser = count(1, 1 << 24))]
    max_in_flight_mib: u64,
    /// Open connections
    #[arg(long, env = "RINGWAY_MAX_CONNECTIONS", value_name = "N", default_value_t = 16_384, value_parser = count(1, 1 << 24))]
    pub max_connections: u64,
    /// Sidecars and libraries that are listed as followers
    #[arg(long, env = "RINGWAY_MAX_FOLLOWERS", value_name = "N", default_value_t = 20_000, value_parser = count(0, 1 << 24))]
    max_followers: u64,
    /// Open watches and feeds
    #[arg(long, env = "RINGWAY_MAX_WATCHERS", value_name = "N", default_value_t = 10_000, value_parser = count(0, 1 << 24))]
    max_watchers: u64,
    /// Writes waiting their turn
    #[arg(long, env = "RINGWAY_MAX_QUEUED_WRITES", value_name = "N", default_value_t = 4096, value_parser = count(1, 1 << 24))]
    max_queued_writes: u64,
    /// Versions of a ring that are always kept
    #[arg(long, env = "RINGWAY_HISTORY_VERSIONS", value_name = "N", default_value_t = Retention::default().versions.into(), value_parser = count(1, 1 << 24))]
    history_versions: u64,
    /// Deleted rings are kept for this long, and so are older versions, within --history-mib
    #[arg(long, env = "RINGWAY_HISTORY_HOURS", value_name = "N", default_value_t = Retention::default().age.as_secs() / 3600, value_parser = count(0, 1 << 24))]
    history_hours: u64,
    /// The stored size of those versions, for each ring
    #[arg(long, env = "RINGWAY_HISTORY_MIB", value_name = "MIB", default_value_t = Retention::default().bytes >> 20, value_parser = count(0, 1 << 24))]
    history_mib: u64,
}

fn mode(text: &str) -> Result<u32, &'static str> {
    u32::from_str_radix(text, 8).ok().filter(|&mode| mode <= 0o777).ok_or("give three octal digits, such as 660")
}

fn count(least: u64, most: u64) -> RangedU64ValueParser {
    RangedU64ValueParser::new().range(least..=most)
}

impl LimitOptions {
    pub fn for_registry(&self, lease: Duration) -> registry::Config {
        registry::Config {
            limits: rules::Limits {
                nodes: self.max_nodes,
                points: self.max_points,
                memory: self.memory_budget_mib << 20,
                memory_elsewhere: 0,
            },
            max_rings: self.max_rings as usize,
            max_tracked_keys: self.max_tracked_keys,
            max_queued_writes: self.max_queued_writes as usize,
            max_followers: self.max_followers as usize,
            lease,
            retention: Retention {
                versions: self.history_versions as u32,
                age: Duration::from_secs(self.history_hours * 3600),
                bytes: self.history_mib << 20,
            },
        }
    }

    pub fn for_http(&self) -> http::Limits {
        http::Limits {
            batch_keys: self.max_batch_keys as usize,
            request_bytes: (self.max_request_mib << 20) as usize,
            answer_bytes: (self.max_answer_mib << 20) as usize,
            bytes_in_flight: (self.max_in_flight_mib << 20) as usize,
            watchers: self.max_watchers as usize,
        }
    }
}
