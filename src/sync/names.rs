//! Looking up names.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, anyhow};
use hickory_resolver::TokioResolver;
use hickory_resolver::config::{ConnectionConfig, NameServerConfig, ResolveHosts, ResolverConfig};
use hickory_resolver::net::NetError;
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::proto::rr::{Name, RData, RecordType};
use tokio::sync::OnceCell;

pub struct Names {
    /// `None` for the system's.
    server: Option<SocketAddr>,
    resolver: OnceCell<TokioResolver>,
}

impl Names {
    pub fn new(server: Option<SocketAddr>) -> Names {
        Names { server, resolver: OnceCell::new() }
    }

    /// The name is taken as complete, since a search domain can turn a server's failure into another name's answer.
    pub async fn records(&self, name: &str, kind: RecordType) -> anyhow::Result<Vec<RData>> {
        let mut full = Name::from_str_relaxed(name)?;
        full.set_fqdn(true);
        match self.resolver().await?.lookup(full, kind).await {
            Ok(found) => Ok(found
                .answers()
                .iter()
                .map(|record| record.data.clone())
                .filter(|data| data.record_type() == kind)
                .collect()),
            Err(error) if error.is_nx_domain() => {
                Err(anyhow!("there is no name {name}; give it in full, as no search domain is tried"))
            }
            Err(error) if error.is_no_records_found() => Ok(Vec::new()),
            Err(error) => Err(anyhow!("cannot look up {name} over TCP: {error}")),
        }
    }

    /// Those of one family, so that a host with both counts once.
    pub async fn addresses(&self, name: &str, port: u16) -> anyhow::Result<Vec<SocketAddr>> {
        let mut records = self.records(name, RecordType::A).await?;
        if records.is_empty() {
            records = self.records(name, RecordType::AAAA).await?;
        }
        Ok(records.iter().filter_map(RData::ip_addr).map(|ip| SocketAddr::new(ip, port)).collect())
    }

    /// Where to reach a node, as its other callers would find it.
    pub async fn locate(&self, address: &str) -> anyhow::Result<Vec<SocketAddr>> {
        let authority = authority_of(address);
        if let Ok(address) = authority.parse() {
            return Ok(vec![address]);
        }
        let (host, port) = authority
            .rsplit_once(':')
            .and_then(|(host, port)| Some((host, port.parse().ok()?)))
            .context("its address has no port")?;
        match self.server {
            Some(_) => self.addresses(host, port).await,
            None => Ok(tokio::net::lookup_host((host, port)).await?.collect()),
        }
    }

    /// It asks over TCP, since Consul cuts an answer over UDP short and does not say so.
    async fn resolver(&self) -> Result<&TokioResolver, NetError> {
        let build = async || {
            let servers = match self.server {
                Some(server) => vec![server],
                None => {
                    let (system, _) = hickory_resolver::system_conf::read_system_conf()?;
                    system.name_servers().iter().map(|server| SocketAddr::new(server.ip, 53)).collect()
                }
            };
            let over_tcp = |server: SocketAddr| {
                let mut connection = ConnectionConfig::tcp();
                connection.port = server.port();
                NameServerConfig::new(server.ip(), true, vec![connection])
            };
            let config = ResolverConfig::from_name_servers(servers.into_iter().map(over_tcp).collect());
            let mut builder = TokioResolver::builder_with_config(config, TokioRuntimeProvider::default());
            let options = builder.options_mut();
            (options.cache_size, options.timeout, options.use_hosts_file) =
                (0, Duration::from_secs(2), ResolveHosts::Never);
            builder.build()
        };
        self.resolver.get_or_try_init(build).await
    }
}

/// The `host:port` of an address, which may be a URL.
pub fn authority_of(address: &str) -> &str {
    address.split_once("://").map_or(address, |(_, rest)| rest.split('/').next().unwrap_or(rest))
}
