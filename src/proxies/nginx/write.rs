//! From a ring to an `upstream` block.

use anyhow::{Context, ensure};
use foldhash::HashSet;

use super::read::check_one_directive;
use super::syntax::statements;
use super::{DEFAULT_KEY, HARMLESS, METHODS};
use crate::proxies::endpoint::Endpoint;
use crate::proxies::harmless::{moves_keys, unknown};
use crate::proxies::{Choices, WITH_EXTRA, each, key, up};
use crate::ring::algorithm::Shape;
use crate::ring::{Definition, Node};

pub fn write(name: &str, ring: &Definition, choices: &Choices) -> anyhow::Result<Vec<String>> {
    check_extra(choices.extra()).context(WITH_EXTRA)?;
    let points = |node: &Node| match ring.placement.recipe().shape() {
        Shape::Circle(circle) => circle.points(&node.id, circle.point_count(node.weight)),
        _ => Vec::new(),
    };
    // nginx gives up on the circle after 21 points of servers that are down. So one is listed only if it may hide another's point.
    let has_down = up(ring).count() < ring.nodes.len();
    let taken: HashSet<u32> = up(ring).filter(|_| has_down).flat_map(points).collect();
    let listed = ring
        .nodes
        .values()
        .map(|node| &**node)
        .filter(|node| node.is_up() || points(node).iter().any(|point| taken.contains(point)));
    // Otherwise nginx passes over a server that has failed, and sends its keys to one that does not hold them.
    let failover = if ring.is_data() { " max_fails=0" } else { "" };
    let mut servers = each(listed, |node| {
        let (hashed, address) = (Endpoint::parse(&node.id).ok(), Endpoint::parse(node.address())?);
        ensure!(
            hashed.map(|hashed| hashed.or_port(80)) == Some(address.or_port(80))
                && !node.id.starts_with("http://")
                && !node.id.starts_with('/'),
            "nginx hashes a server's address, so the id must be that address as a `server` line has it"
        );
        let weight = if node.weight == 1.0 { String::new() } else { format!(" weight={}", node.weight) };
        Ok(format!("    server {}{weight}{failover}{};", node.id, if node.is_up() { "" } else { " down" }))
    })?;
    if servers.is_empty() {
        // nginx does not start with an upstream that has none.
        servers.push("    server unix:/dev/null down;".to_owned());
    }
    let key = key(ring, choices.key.as_deref(), DEFAULT_KEY)?;
    let mut head = vec![format!("upstream {name} {{"), format!("    hash \"{key}\" consistent;")];
    if ring.is_data() {
        head.push("    # These servers hold data. Set `proxy_next_upstream off` wherever they are used.".to_owned());
    }
    Ok([head, choices.extra_lines(), servers, vec!["}".to_owned()]].concat())
}

fn check_extra(text: &str) -> anyhow::Result<()> {
    statements(text, 1)?.iter().try_for_each(|statement| {
        let checked = statement.check_simple().and_then(|()| match statement.name() {
            name if HARMLESS.has(name) => check_one_directive(statement),
            name if name == "server" || METHODS.has(name) => Err(moves_keys(name)),
            name => Err(unknown(name)),
        });
        checked.with_context(|| format!("line {}", statement.line))
    })
}
