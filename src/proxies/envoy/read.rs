//! From the clusters of a bootstrap file, or of a file for cluster discovery, to rings.

use std::net::{IpAddr, SocketAddr};

use anyhow::{Context, bail, ensure};
use serde_json::{Map, Value, json};

use super::{HARMLESS, parse, snake_case};
use crate::proxies::harmless::{Names, shown, unknown};
use crate::proxies::{Pool, Reading, whole};

const NO_HASH: Names = Names("ROUND_ROBIN LEAST_REQUEST RANDOM CLUSTER_PROVIDED LOAD_BALANCING_POLICY_CONFIG");

/// The fields of a message that have not been read yet.
struct Fields(Map<String, Value>);

pub fn read(text: &str) -> anyhow::Result<Vec<Pool>> {
    let mut file = Fields::of(parse(text)?)?;
    let clusters = [file.message("static_resources")?.list("clusters")?, file.list("resources")?];
    let pool = |mut cluster: Fields| {
        Ok(Pool { name: cluster.text("name").context("a cluster has no `name`")?, reading: reading_of(cluster) })
    };
    clusters.into_iter().flatten().map(pool).collect()
}

fn reading_of(mut cluster: Fields) -> anyhow::Result<Option<Reading>> {
    if let Some(policy) = cluster.0.get("load_balancing_policy").map(Value::to_string) {
        ensure!(
            !["RingHash", "Maglev"].iter().any(|name| policy.contains(name)),
            "`load_balancing_policy` is not read; say the same with `lb_policy`"
        );
        return Ok(None);
    }
    let mut ring = match cluster.text("lb_policy").map(|policy| policy.to_ascii_uppercase()).as_deref() {
        Some("RING_HASH") => {
            let mut config = cluster.message("ring_hash_lb_config")?;
            config.only("hash_function", &["XX_HASH"])?;
            let (least, most) = (config.whole("minimum_ring_size")?, config.whole("maximum_ring_size")?);
            config.finish("")?;
            json!({"algorithm": "envoy", "min_ring_size": least, "max_ring_size": most})
        }
        Some("MAGLEV") => {
            let mut config = cluster.message("maglev_lb_config")?;
            let size = config.whole("table_size")?;
            config.finish("")?;
            json!({"algorithm": "maglev", "table_size": size})
        }
        Some(policy) if !NO_HASH.has(policy) => return Err(unknown(&format!("lb_policy: {policy}"))),
        _ => return Ok(None),
    };
    cluster.only("type", &["STATIC"]).context("only a static cluster lists what is hashed; try `ringway identify`")?;
    let mut common = cluster.message("common_lb_config")?;
    common.message("consistent_hashing_lb_config")?.finish("")?;
    common.finish("healthy_panic_threshold update_merge_window ignore_new_hosts_* close_connections_*")?;

    let (mut assignment, mut nodes) = (cluster.message("load_assignment")?, Vec::new());
    for mut group in assignment.list("endpoints")? {
        group.only("priority", &["0"])?;
        for endpoint in group.list("lb_endpoints")? {
            nodes.push(node_of(endpoint).with_context(|| format!("endpoint {}", nodes.len() + 1))?);
        }
        // A locality's weight counts only under `locality_weighted_lb_config`, which is refused.
        group.finish("locality load_balancing_weight")?;
    }
    assignment.finish("cluster_name")?;
    ring["nodes"] = nodes.into();
    cluster.0.shift_remove("@type");
    let left_out = cluster.0.keys().cloned().collect();
    cluster.finish(HARMLESS.0)?;
    let notes = vec!["The key is that of the route's hash_policy.".to_owned()];
    Ok(Some(Reading { ring, notes, left_out, ..Reading::default() }))
}

fn node_of(mut member: Fields) -> anyhow::Result<Value> {
    member.only("health_status", &["UNKNOWN", "HEALTHY"])?;
    let mut endpoint = member.message("endpoint")?;
    let mut place = endpoint.message("address")?;
    let address = match place.message("pipe")?.text("path") {
        Some(path) => path,
        None => {
            let mut socket = place.message("socket_address")?;
            let host = socket.text("address").context("it has no address")?;
            let ip: IpAddr = host.parse().ok().with_context(|| format!("{} is not an IP address", shown(&host)))?;
            let port = socket.whole("port_value")?.and_then(|port| port.try_into().ok());
            socket.finish("protocol ipv4_compat")?;
            SocketAddr::new(ip, port.context("it has no `port_value` that is a port")?).to_string()
        }
    };
    endpoint.finish("hostname health_check_config")?;
    // Envoy passes over a key that is empty, or not a string.
    let metadata = member.message("metadata")?.take("filter_metadata");
    let hash_key = metadata["envoy.lb"]["hash_key"].as_str().filter(|key| !key.is_empty());
    let weight = member.whole("load_balancing_weight")?;
    member.finish("")?;
    Ok(json!({"id": hash_key.unwrap_or(&address), "address": address, "weight": weight}))
}

impl Fields {
    fn of(message: Value) -> anyhow::Result<Fields> {
        match message {
            Value::Null => Ok(Fields(Map::new())),
            Value::Object(fields) => {
                Ok(Fields(fields.into_iter().map(|(name, value)| (snake_case(&name), value)).collect()))
            }
            _ => bail!("it is not a map of fields"),
        }
    }

    fn take(&mut self, name: &str) -> Value {
        self.0.shift_remove(name).unwrap_or_default()
    }

    fn message(&mut self, name: &str) -> anyhow::Result<Fields> {
        Fields::of(self.take(name)).with_context(|| shown(name))
    }

    /// Envoy takes a lone message for a list of one.
    fn list(&mut self, name: &str) -> anyhow::Result<Vec<Fields>> {
        let items = match self.take(name) {
            Value::Null => Vec::new(),
            Value::Array(items) => items,
            lone => vec![lone],
        };
        items.into_iter().map(Fields::of).collect::<anyhow::Result<_>>().with_context(|| shown(name))
    }

    fn text(&mut self, name: &str) -> Option<String> {
        match self.take(name) {
            Value::Null => None,
            Value::String(text) => Some(text),
            other => Some(other.to_string()),
        }
    }

    fn whole(&mut self, name: &str) -> anyhow::Result<Option<u32>> {
        self.text(name).map(|text| whole(name, &text)).transpose()
    }

    /// Refuses any other value of the field.
    fn only(&mut self, name: &str, values: &[&str]) -> anyhow::Result<()> {
        match self.text(name).filter(|given| !values.contains(&given.to_ascii_uppercase().as_str())) {
            Some(given) => bail!("{} cannot be reproduced", shown(&format!("{name}: {given}"))),
            None => Ok(()),
        }
    }

    /// Refuses any field that is left, unless it is one of these.
    fn finish(self, harmless: &'static str) -> anyhow::Result<()> {
        self.0.keys().find(|name| !Names(harmless).has(name)).map_or(Ok(()), |name| Err(unknown(name)))
    }
}
