//! Envoy's clusters.

mod read;
mod write;

pub use read::read;
pub use write::write;

use super::harmless::Names;

/// Of a cluster's fields.
const HARMLESS: Names = Names(
    "alt_stat_name circuit_breakers cleanup_interval close_connections_on_host_health_failure
     common_http_protocol_options connect_timeout connection_pool_per_downstream_connection dns_* filters health_checks
     http2_protocol_options http_protocol_options ignore_health_on_host_removal lrs_* max_requests_per_connection
     metadata outlier_detection per_connection_buffer_* preconnect_policy protocol_selection respect_dns_ttl
     track_cluster_stats track_timeout_budgets transport_socket* typed_dns_resolver_config
     typed_extension_protocol_options upstream_* use_tcp_for_dns_lookups wait_for_warm_on_init",
);

/// Envoy takes each name in camel case too.
fn snake_case(name: &str) -> String {
    let underscored = |c: char| c.is_ascii_uppercase().then_some('_').into_iter().chain([c.to_ascii_lowercase()]);
    name.chars().flat_map(underscored).collect()
}

fn parse<T: serde::de::DeserializeOwned>(text: &str) -> anyhow::Result<T> {
    // A snippet could show a secret.
    Ok(serde_saphyr::from_str_with_options(text, serde_saphyr::options! { with_snippet: false })?)
}
