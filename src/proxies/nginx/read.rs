//! From `upstream` blocks to rings.

use std::net::IpAddr;

use anyhow::{Context, bail, ensure};
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::dump::Files;
use super::syntax::Statement;
use super::{DEFAULT_KEY, HARMLESS, METHODS};
use crate::proxies::endpoint::Endpoint;
use crate::proxies::harmless::{Names, filled_in, shown, unknown};
use crate::proxies::{Pool, Reading, whole};

const HARMLESS_ON_A_SERVER: Names = Names("max_fails fail_timeout max_conns slow_start route sid");

struct Server {
    weight: u32,
    is_down: bool,
}

pub fn read(text: &str) -> anyhow::Result<Vec<Pool>> {
    let (files, mut pools) = (Files::parse(text)?, Vec::new());
    for statements in &files.statements {
        for (at, Statement { line, words, end }) in statements.iter().enumerate() {
            let name = match (&words[..], end) {
                ([upstream, name], Some('{')) if upstream == "upstream" => name,
                ([.., upstream, _] | [upstream], Some('{')) if upstream == "upstream" => bail!(
                    "line {line}: an upstream cannot be made out; add the semicolon before it, or fill in the template"
                ),
                _ => continue,
            };
            let rest = &statements[at + 1..];
            let last = rest.iter().position(|statement| statement.end != Some(';'));
            let last = last.with_context(|| format!("line {line}: the upstream has no closing brace"))?;
            // Anything but a lone closing brace stays in the body, and is refused there.
            let is_closed = rest[last].words.is_empty() && rest[last].end == Some('}');
            let body = files.expand(&rest[..last + usize::from(!is_closed)]);
            files.check_size()?;
            pools.push(Pool { name: name.clone(), reading: body.and_then(|body| reading_of(&body)) });
        }
    }
    Ok(pools)
}

fn reading_of(body: &[&Statement]) -> anyhow::Result<Option<Reading>> {
    let mut reading = Reading::default();
    // Even a pool with no `hash` is held to this, as a module's directive may hash in its place.
    for statement in body {
        let checked = statement.check_simple().and_then(|()| match statement.name() {
            name if name == "server" || METHODS.has(name) => Ok(()),
            name if HARMLESS.has(name) => {
                reading.left_out.insert(name.to_owned());
                check_one_directive(statement)
            }
            name => Err(unknown(name)),
        });
        checked.with_context(|| format!("line {}", statement.line))?;
    }
    let Some(Statement { line, words, .. }) = body.iter().rfind(|statement| METHODS.has(statement.name())) else {
        return Ok(None);
    };
    let key = match &words[..] {
        [hash, key, consistent] if hash == "hash" && consistent == "consistent" => key,
        [hash, _] if hash == "hash" => bail!("line {line}: `hash` without `consistent` cannot be reproduced"),
        [hash, ..] if hash == "hash" => bail!("line {line}: `hash` takes a key and `consistent`, and then a semicolon"),
        [hash, ..] if hash == "ip_hash" => bail!("line {line}: `ip_hash` cannot be reproduced"),
        _ => return Ok(None),
    };
    reading.notes.push(format!("The key is {key}."));

    let mut servers = IndexMap::<&str, Server>::new();
    for Statement { line, words, .. } in body.iter().filter(|statement| statement.name() == "server") {
        let (address, server) = server_of(&words[1..], &mut reading).with_context(|| format!("line {line}"))?;
        // Repeats make the same points, so only the heaviest counts; and any that is up serves them all.
        let first = servers.entry(address).or_insert(Server { weight: 0, is_down: true });
        if first.weight > 0 {
            reading
                .notes
                .push(format!("Line {line} repeats {address}, which gives it no more keys than its heaviest line."));
        }
        *first = Server { weight: first.weight.max(server.weight), is_down: first.is_down && server.is_down };
    }
    reading.warnings.extend(servers.keys().find(|address| is_host_name(address)).map(|name| {
        format!(
            "nginx hashes a host name such as {name} as one server, and takes its addresses in turn whatever the key. \
             If a name has several, give each a `server` line."
        )
    }));
    let node =
        |(id, Server { weight, is_down })| json!({"id": id, "weight": weight, "state": is_down.then_some("down")});
    let proxy = json!({"key": (key != DEFAULT_KEY).then_some(key)});
    reading.ring =
        json!({"algorithm": "nginx", "proxy": proxy, "nodes": Value::from_iter(servers.into_iter().map(node))});
    Ok(Some(reading))
}

/// Without its semicolon, a harmless directive would swallow the next.
pub(super) fn check_one_directive(statement: &Statement) -> anyhow::Result<()> {
    let is_directive = |word: &String| word == "server" || METHODS.has(word) || HARMLESS.has(word);
    // A zone may have any name.
    let arguments = statement.words.iter().skip(if statement.name() == "zone" { 2 } else { 1 });
    ensure!(!arguments.into_iter().any(is_directive), "{} lacks its semicolon", shown(statement.name()));
    Ok(())
}

fn server_of<'a>(words: &'a [String], reading: &mut Reading) -> anyhow::Result<(&'a str, Server)> {
    let (address, options) = words.split_first().context("`server` has no address")?;
    let (address, mut server) = (filled_in(address)?, Server { weight: 1, is_down: false });
    for option in options {
        match option.split_once('=').unwrap_or((option, "")) {
            ("weight", weight) => server.weight = whole("weight", weight)?,
            ("down", _) => server.is_down = true,
            ("server", _) => bail!("`server` lacks its semicolon"),
            (name, _) if HARMLESS_ON_A_SERVER.has(name) => _ = reading.left_out.insert(name.to_owned()),
            (name, _) => return Err(unknown(name)),
        }
    }
    Ok((address, server))
}

fn is_host_name(address: &str) -> bool {
    matches!(Endpoint::parse(address), Ok(Endpoint::Host(host, _)) if host.parse::<IpAddr>().is_err())
}
