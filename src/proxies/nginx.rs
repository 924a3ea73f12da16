//! nginx's `upstream` blocks.

use anyhow::{Context, bail, ensure};
use foldhash::HashSet;
use serde_json::{Value, json};

use super::endpoint::Endpoint;
use super::{Choices, Pool, each, up, whole};
use crate::ring::algorithm::Shape;
use crate::ring::{Definition, Node};

/// Words up to a `;`, `{` or `}`.
struct Statement {
    line: usize,
    words: Vec<String>,
    end: char,
}

pub fn read(text: &str) -> anyhow::Result<Vec<Pool>> {
    let (mut statements, mut pools) = (statements(text)?.into_iter(), Vec::new());
    while let Some(Statement { line, words, end }) = statements.next() {
        let ([keyword, name], '{') = (&words[..], end) else { continue };
        if keyword == "upstream" {
            let length = statements.as_slice().iter().position(|statement| statement.end != ';');
            let length = length.with_context(|| format!("line {line}: the upstream has no closing brace"))?;
            let mut notes = Vec::new();
            let ring = ring_of(&statements.as_slice()[..=length], &mut notes);
            pools.push(Pool { name: name.clone(), ring, notes });
        }
    }
    Ok(pools)
}

/// `body` ends with the block's first brace.
fn ring_of(body: &[Statement], notes: &mut Vec<String>) -> anyhow::Result<Option<Value>> {
    let named = |names: &'static [&str]| {
        body.iter().filter(|statement| statement.words.first().is_some_and(|word| names.contains(&&**word)))
    };
    if let Some(Statement { line, .. }) = named(&["include"]).next() {
        bail!("line {line}: `include` is not followed; put that file's lines in its place");
    }
    if let Some(Statement { line, words, .. }) = body.last().filter(|last| !last.words.is_empty()) {
        bail!("line {line}: `{}` lacks its semicolon, or opens a block that is not understood", words[0]);
    }
    // The last method given is the one that counts.
    let Some(Statement { line, words, .. }) =
        named(&["hash", "ip_hash", "least_conn", "least_time", "random"]).next_back()
    else {
        return Ok(None);
    };
    match &words[..] {
        [hash, key, consistent] if hash == "hash" && consistent == "consistent" => {
            notes.push(format!("The key is {key}."))
        }
        [hash, _] if hash == "hash" => bail!("line {line}: `hash` without `consistent` cannot be reproduced"),
        [hash, ..] if hash == "hash" => bail!("line {line}: `hash` takes a key and `consistent`, and then a semicolon"),
        [hash, ..] if hash == "ip_hash" => bail!("line {line}: `ip_hash` cannot be reproduced"),
        _ => return Ok(None),
    }
    if let Some(Statement { line, .. }) = named(&["sticky"]).next() {
        bail!("line {line}: `sticky` cannot be reproduced, as it overrides the hash");
    }
    let nodes =
        named(&["server"]).map(|server| node_of(&server.words[1..]).with_context(|| format!("line {}", server.line)));
    Ok(Some(json!({"algorithm": "nginx", "nodes": nodes.collect::<anyhow::Result<Value>>()?})))
}

fn node_of(words: &[String]) -> anyhow::Result<Value> {
    let (address, options) = words.split_first().context("`server` has no address")?;
    ensure!(!address.contains(['$', '{']), "{address} is a template; fill it in first");
    let mut node = json!({"id": address});
    for option in options {
        match option.split_once('=').unwrap_or((option, "")) {
            ("weight", weight) => node["weight"] = whole("weight", weight)?.into(),
            ("down", _) => node["state"] = "down".into(),
            ("max_fails" | "fail_timeout" | "max_conns" | "slow_start" | "route" | "sid", _) => {}
            ("server", _) => bail!("the semicolon is missing"),
            (other, _) => bail!("`{other}` on a server cannot be reproduced"),
        }
    }
    Ok(node)
}

fn statements(text: &str) -> anyhow::Result<Vec<Statement>> {
    let (mut all, mut words, mut word) = (Vec::new(), Vec::new(), None::<String>);
    let (mut line, mut first_line, mut quote, mut chars) = (1, 1, None, text.chars().peekable());
    while let Some(c) = chars.next() {
        line += usize::from(c == '\n');
        first_line = if words.is_empty() && word.is_none() { line } else { first_line };
        // A brace belongs to a word in `${name}`, and a closing one does anywhere.
        let is_in_word = word.as_ref().is_some_and(|word| c == '}' || (c == '{' && word.ends_with('$')));
        match c {
            '\\' => word.get_or_insert_default().extend(chars.next()),
            _ if quote == Some(c) => {
                quote = None;
                words.extend(word.take());
            }
            _ if quote.is_some() || is_in_word => word.get_or_insert_default().push(c),
            '"' | '\'' if word.is_none() => (quote, word) = (Some(c), Some(String::new())),
            '#' if word.is_none() => while chars.next_if(|&c| c != '\n').is_some() {},
            ';' | '{' | '}' => {
                words.extend(word.take());
                all.push(Statement { line: first_line, words: std::mem::take(&mut words), end: c });
            }
            _ if c.is_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(c),
        }
    }
    ensure!(quote.is_none(), "line {first_line}: a quote is not closed");
    Ok(all)
}

pub fn write(name: &str, ring: &Definition, choices: &Choices) -> anyhow::Result<Vec<String>> {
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
    let servers = each(listed, |node| {
        let (hashed, address) = (Endpoint::parse(&node.id).ok(), Endpoint::parse(node.address())?);
        ensure!(
            hashed.map(|hashed| hashed.or_port(80)) == Some(address.or_port(80))
                && !node.id.starts_with("http://")
                && !node.id.starts_with('/'),
            "nginx hashes a server's address, so the id must be that address as a `server` line has it"
        );
        let weight = if node.weight == 1.0 { String::new() } else { format!(" weight={}", node.weight) };
        Ok(format!("    server {}{weight}{};", node.id, if node.is_up() { "" } else { " down" }))
    })?;
    let key = choices.key.as_deref().unwrap_or("$request_uri");
    let head = vec![format!("upstream {name} {{"), format!("    hash \"{key}\" consistent;")];
    Ok([head, choices.extra_lines("    "), servers, vec!["}".to_owned()]].concat())
}
