//! twemproxy's pools.

use anyhow::{Context, bail, ensure};
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::endpoint::Endpoint;
use super::harmless::{Names, filled_in, moves_keys, shown, unknown};
use super::{Choices, Pool, Reading, WITH_EXTRA, each, up, whole};
use crate::files::ring_text::quoted;
use crate::files::yaml;
use crate::ring::{Definition, Quoted};

const MEMCACHED_PORT: u16 = 11211;
/// Each `distribution` that hashes, with its algorithm. The default is first.
const ALGORITHMS: [(&str, &str); 2] = [("ketama", "twemproxy"), ("modula", "twemproxy-modula")];
const PLACING: Names = Names("distribution hash hash_tag servers");
const KEPT: Names = Names("redis redis_db");
const HARMLESS: Names = Names(
    "auto_eject_hosts backlog client_connections listen preconnect redis redis_auth redis_db reuseport
     server_connections server_failure_limit server_retry_timeout tcpkeepalive timeout",
);

pub fn read(text: &str) -> anyhow::Result<Vec<Pool>> {
    let mut pools = Vec::new();
    for document in yaml::documents(text)? {
        let Value::Object(by_name) = document else { bail!("it is not a map of pools by name") };
        pools.extend(by_name.into_iter().map(|(name, pool)| Pool { name, reading: reading_of(&pool) }));
    }
    Ok(pools)
}

fn reading_of(pool: &Value) -> anyhow::Result<Option<Reading>> {
    let distribution = pool["distribution"].as_str().unwrap_or(ALGORITHMS[0].0);
    let algorithm = match ALGORITHMS.into_iter().find(|&(name, _)| name == distribution) {
        Some((_, algorithm)) => algorithm,
        None if distribution == "random" => return Ok(None),
        None => return Err(unknown(&format!("distribution: {distribution}"))),
    };
    let servers = pool["servers"].as_array().context("it has no list of `servers`")?;
    let names = pool.as_object().into_iter().flat_map(|fields| fields.keys());
    let left_out = IndexSet::from_iter(names.filter(|name| !PLACING.has(name) && !KEPT.has(name)).cloned());
    if let Some(name) = left_out.iter().find(|name| !HARMLESS.has(name)) {
        return Err(unknown(name));
    }
    let node = |server: &Value| {
        let server = server.as_str().context("each server must be HOST:PORT:WEIGHT, and then perhaps a name")?;
        node_of(server).with_context(|| format!("server {}", Quoted(server)))
    };
    let nodes = servers.iter().map(node).collect::<anyhow::Result<Value>>()?;
    let ring = json!({
        "algorithm": algorithm, "hash": pool["hash"], "hash_tag": pool["hash_tag"], "proxy": proxy_of(pool)?,
        "nodes": nodes,
    });
    Ok(Some(Reading { ring, left_out, ..Reading::default() }))
}

fn proxy_of(pool: &Value) -> anyhow::Result<Value> {
    Ok(match pool["redis"].as_str() {
        Some("true") => {
            json!({"protocol": "redis", "redis_db": Some(&pool["redis_db"]).filter(|number| **number != 0)})
        }
        Some("false") | None => json!({}),
        Some(other) => bail!("`redis` is {}, and must be true or false", shown(other)),
    })
}

fn node_of(server: &str) -> anyhow::Result<Value> {
    const FORM: &str = "it must be HOST:PORT:WEIGHT, and then perhaps a name";
    let (place, name) = server.rsplit_once(' ').map_or((server, None), |(place, name)| (place.trim_end(), Some(name)));
    let (address, weight) = filled_in(place)?.rsplit_once(':').context(FORM)?;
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
    let placement = &ring.placement;
    let is_redis = choices.redis || placement.proxy.is_redis();
    // Every server is named, so that what is hashed does not depend on its address.
    let mut servers = each(up(ring), |node| {
        ensure!(node.id.chars().all(|c| c.is_ascii_graphic()), "a server's name must be ASCII, with no spaces");
        let place = match Endpoint::parse(node.address())? {
            Endpoint::Host(_, None) if is_redis => bail!("give it an address with a port"),
            Endpoint::Host(host, port) => format!("{host}:{}", port.unwrap_or(MEMCACHED_PORT)),
            Endpoint::Socket(path) => path.to_owned(),
        };
        Ok(format!("    - {}", quoted(&format!("{place}:{} {}", node.weight, node.id))))
    })?;
    if servers.is_empty() {
        // twemproxy does not start with a pool that has none.
        servers.push("    - /dev/null:1 none".to_owned());
    }
    let is_modula = placement.algorithm().name == ALGORITHMS[1].1;
    let settings = [
        ("listen", choices.listen.as_deref().unwrap_or("127.0.0.1:22121").to_owned()),
        ("redis", is_redis.to_string()),
        ("distribution", ALGORITHMS[usize::from(is_modula)].0.to_owned()),
        ("hash", placement.settings().name("hash").to_owned()),
    ];
    let settings = settings.into_iter().chain(placement.hash_tag.map(|tag| ("hash_tag", tag.to_string())));
    let settings = settings.chain(placement.proxy.redis_db.map(|number| ("redis_db", number.to_string())));
    let settings = settings.chain([("auto_eject_hosts", "false".to_owned())]);
    let mut settings = IndexMap::from_iter(settings.map(|(name, value)| (name.to_owned(), value)));
    add_extra(&mut settings, choices.extra()).context(WITH_EXTRA)?;

    let is_plain = |value: &str| !value.is_empty() && value.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let line = |(name, value): (String, String)| {
        format!("  {name}: {}", if is_plain(&value) { value } else { quoted(&value) })
    };
    let head = [format!("{}:", quoted(name))].into_iter().chain(settings.into_iter().map(line));
    Ok(head.chain(["  servers:".to_owned()]).chain(servers).collect())
}

fn add_extra(settings: &mut IndexMap<String, String>, extra: &str) -> anyhow::Result<()> {
    // Lines copied from a pool come with any indentation.
    let extra = Vec::from_iter(extra.lines().map(str::trim)).join("\n");
    for document in yaml::documents(&extra)?.into_iter().filter(|document| !document.is_null()) {
        let Value::Object(fields) = document else { bail!("it is not a map of a pool's settings") };
        for (name, value) in fields {
            let value = match value {
                Value::String(text) => Some(text),
                Value::Number(number) => Some(number.to_string()),
                _ => None,
            };
            match (name.as_str(), settings.get(&name)) {
                (_, written @ Some(_)) if written == value.as_ref() => {}
                ("auto_eject_hosts", _) => bail!(
                    "`auto_eject_hosts` would have twemproxy move a dead server's keys without the ring; \
                     leave it out, and let `ringway sync --check` take such a server out"
                ),
                ("listen" | "redis", _) => bail!("`{name}` is set by --{name}; leave it out"),
                (name, written) if written.is_some() || PLACING.has(name) => return Err(moves_keys(name)),
                (name, _) if !HARMLESS.has(name) => return Err(unknown(name)),
                _ => {
                    let value = value.with_context(|| format!("{} takes one value", shown(&name)))?;
                    settings.insert(name, value);
                }
            }
        }
    }
    Ok(())
}
