//! twemproxy's pools.

use anyhow::{Context, bail, ensure};
use serde_json::{Value, json};

use super::endpoint::Endpoint;
use super::{Choices, Pool, each, up, whole};
use crate::files::ring_text::quoted;
use crate::files::yaml;
use crate::ring::{Definition, Quoted};

const MEMCACHED_PORT: u16 = 11211;

pub fn read(text: &str) -> anyhow::Result<Vec<Pool>> {
    let mut pools = Vec::new();
    for document in yaml::documents(text)? {
        let Value::Object(by_name) = document else { bail!("it is not a map of pools by name") };
        pools.extend(by_name.into_iter().map(|(name, pool)| Pool { name, ring: ring_of(&pool), notes: Vec::new() }));
    }
    Ok(pools)
}

fn ring_of(pool: &Value) -> anyhow::Result<Option<Value>> {
    match pool["distribution"].as_str().unwrap_or("ketama") {
        "ketama" => {}
        "random" => return Ok(None),
        other => bail!("`distribution: {other}` cannot be reproduced"),
    }
    let servers = pool["servers"].as_array().context("it has no list of `servers`")?;
    let node = |server: &Value| {
        let server = server.as_str().context("each server must be HOST:PORT:WEIGHT, and then perhaps a name")?;
        node_of(server).with_context(|| format!("server {}", Quoted(server)))
    };
    let nodes = servers.iter().map(node).collect::<anyhow::Result<Value>>()?;
    Ok(Some(json!({"algorithm": "twemproxy", "hash": pool["hash"], "hash_tag": pool["hash_tag"], "nodes": nodes})))
}

fn node_of(server: &str) -> anyhow::Result<Value> {
    const FORM: &str = "it must be HOST:PORT:WEIGHT, and then perhaps a name";
    let (place, name) = server.rsplit_once(' ').map_or((server, None), |(place, name)| (place.trim_end(), Some(name)));
    let (address, weight) = place.rsplit_once(':').context(FORM)?;
    // A socket has no port, and is hashed with the colon that would come before one.
    let unnamed = match address.rsplit_once(':') {
        _ if address.starts_with('/') => &place[..=address.len()],
        Some((host, port)) if whole("port", port)? == u32::from(MEMCACHED_PORT) => host,
        split => split.map(|_| address).context(FORM)?,
    };
    // twemproxy writes an IPv6 address without brackets.
    let address = match address.rsplit_once(':') {
        Some((host, port)) if host.contains(':') && !host.starts_with(['/', '[']) => format!("[{host}]:{port}"),
        _ => address.to_owned(),
    };
    Ok(json!({"id": name.unwrap_or(unnamed), "address": address, "weight": whole("weight", weight)?}))
}

pub fn write(name: &str, ring: &Definition, choices: &Choices) -> anyhow::Result<Vec<String>> {
    // Every server is named, so that what is hashed does not depend on its address.
    let servers = each(up(ring), |node| {
        ensure!(node.id.chars().all(|c| c.is_ascii_graphic()), "a server's name must be ASCII, with no spaces");
        let place = match Endpoint::parse(node.address())? {
            Endpoint::Host(_, None) if choices.redis => bail!("give it an address with a port"),
            Endpoint::Host(host, port) => format!("{host}:{}", port.unwrap_or(MEMCACHED_PORT)),
            Endpoint::Socket(path) => path.to_owned(),
        };
        Ok(format!("    - {}", quoted(&format!("{place}:{} {}", node.weight, node.id))))
    })?;
    let mut lines = vec![
        format!("{}:", quoted(name)),
        format!("  listen: {}", quoted(choices.listen.as_deref().unwrap_or("127.0.0.1:22121"))),
        format!("  redis: {}", choices.redis),
        "  distribution: ketama".to_owned(),
        format!("  hash: {}", ring.placement.settings().name("hash")),
    ];
    lines.extend(ring.placement.hash_tag.map(|tag| format!("  hash_tag: {}", quoted(&tag.to_string()))));
    lines.extend(choices.extra_lines("  "));
    lines.extend(["  auto_eject_hosts: false", "  servers:"].map(str::to_owned));
    Ok([lines, servers].concat())
}
