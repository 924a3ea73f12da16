//! From a ring to a file for Envoy's cluster discovery service.

use std::net::IpAddr;

use anyhow::{Context, bail};
use serde_json::{Map, Value, json};

use super::{HARMLESS, parse, snake_case};
use crate::proxies::endpoint::Endpoint;
use crate::proxies::harmless::{moves_keys, unknown};
use crate::proxies::{Choices, WITH_EXTRA, each, up};
use crate::ring::Definition;

pub fn write(name: &str, ring: &Definition, choices: &Choices) -> anyhow::Result<String> {
    let endpoints = each(up(ring), |node| {
        let address = match Endpoint::parse(node.address())? {
            Endpoint::Host(host, Some(port)) if host.parse::<IpAddr>().is_ok() => {
                json!({"socket_address": {"address": host, "port_value": port}})
            }
            Endpoint::Socket(path) => json!({"pipe": {"path": path}}),
            // Envoy would make an endpoint of each address that a name has, in the order that they resolve.
            Endpoint::Host(..) => bail!("give it an address that is an IP address and a port"),
        };
        Ok(json!({
            "endpoint": {"address": address},
            "load_balancing_weight": node.weight as u32,
            "metadata": {"filter_metadata": {"envoy.lb": {"hash_key": node.id}}},
        }))
    })?;
    let setting = |name| ring.placement.settings().whole(name);
    let (policy, field, settings) = match ring.placement.algorithm().name {
        "maglev" => ("MAGLEV", "maglev_lb_config", json!({"table_size": setting("table_size")})),
        _ => (
            "RING_HASH",
            "ring_hash_lb_config",
            json!({"minimum_ring_size": setting("min_ring_size"), "maximum_ring_size": setting("max_ring_size")}),
        ),
    };
    let mut cluster = json!({
        "@type": "type.googleapis.com/envoy.config.cluster.v3.Cluster",
        "name": name,
        "type": "STATIC",
        "lb_policy": policy,
        field: settings,
        "common_lb_config": {"healthy_panic_threshold": {"value": 0}},
        "load_assignment": {"cluster_name": name, "endpoints": [{"lb_endpoints": endpoints}]},
    });
    add_extra(&mut cluster, choices.extra()).context(WITH_EXTRA)?;
    Ok(format!("{:#}\n", json!({"resources": [cluster]})))
}

fn add_extra(cluster: &mut Value, extra: &str) -> anyhow::Result<()> {
    let fields: Option<Map<String, Value>> = parse(extra).context("it is not a map of a cluster's fields")?;
    for (field, value) in fields.into_iter().flatten() {
        match snake_case(&field) {
            name if HARMLESS.has(&name) => cluster[field] = value,
            name if cluster.get(&name).is_some() => return Err(moves_keys(&field)),
            _ => return Err(unknown(&field)),
        }
    }
    Ok(())
}
