//! HAProxy's `backend` and `listen` sections.

use anyhow::{Context, bail, ensure};
use foldhash::{HashMap, HashSet};
use serde_json::{Value, json};

use super::endpoint::Endpoint;
use super::{Choices, Pool, each, up, whole};
use crate::ring::Definition;

const OTHER_SECTIONS: [&str; 17] = [
    "global",
    "frontend",
    "resolvers",
    "peers",
    "userlist",
    "mailers",
    "cache",
    "program",
    "http-errors",
    "ring",
    "log-forward",
    "fcgi-app",
    "crt-store",
    "traces",
    "acme",
    "log-profile",
    "healthcheck",
];
/// The directives that have a say in where a key goes.
const PLACING: [&str; 6] =
    ["balance", "hash-type", "hash-balance-factor", "server", "default-server", "server-template"];
/// Those that can choose a server before the hash does.
const OVERRIDING: [&str; 4] = ["cookie", "stick", "use-server", "persist"];
/// The options of a server whose value is free text, which must not be taken for another option.
const WITH_TEXT: [&str; 10] =
    ["cookie", "sni", "check-sni", "track", "agent-send", "resolvers", "redir", "verifyhost", "guid", "namespace"];

#[derive(Clone)]
struct Directive {
    line: usize,
    words: Vec<String>,
    is_conditional: bool,
}

#[derive(Clone, Default)]
struct Server {
    name: String,
    address: String,
    number: Option<u32>,
    weight: Option<u32>,
    hash_key: Option<String>,
    is_disabled: bool,
    is_backup: bool,
}

pub fn read(text: &str) -> anyhow::Result<Vec<Pool>> {
    // Each section starts with the directives of its defaults.
    let mut sections: Vec<(Option<String>, Vec<Directive>)> = vec![(None, Vec::new())];
    let (mut named_defaults, mut last_defaults, mut conditions) = (HashMap::<String, usize>::default(), None, 0usize);
    for (text, line) in text.lines().zip(1..) {
        let words = words(text);
        match &Vec::from_iter(words.iter().map(String::as_str))[..] {
            [".if", ..] => conditions += 1,
            [".endif", ..] => conditions = conditions.saturating_sub(1),
            [kind @ ("defaults" | "backend" | "listen"), rest @ ..] => {
                let parent = match rest {
                    [.., "from", parent] => Some(
                        *named_defaults
                            .get(*parent)
                            .with_context(|| format!("line {line}: there are no defaults {parent:?}"))?,
                    ),
                    _ => last_defaults.filter(|_| *kind != "defaults"),
                };
                let (inherited, mut name) =
                    (parent.map(|parent| sections[parent].1.clone()), rest.first().map(|&name| name.to_owned()));
                if *kind == "defaults" {
                    last_defaults = Some(sections.len());
                    named_defaults.extend(name.take().map(|name| (name, sections.len())));
                }
                sections.push((name, inherited.unwrap_or_default()));
            }
            [kind, ..] if OTHER_SECTIONS.contains(kind) => sections.push((None, Vec::new())),
            [keyword, ..] if PLACING.contains(keyword) || OVERRIDING.contains(keyword) => {
                let directive = Directive { line, words, is_conditional: conditions > 0 };
                sections.last_mut().into_iter().for_each(|(_, directives)| directives.push(directive.clone()));
            }
            _ => {}
        }
    }
    let pool = |(name, directives): (Option<String>, Vec<Directive>)| {
        let (name, mut notes) = (name?, Vec::new());
        Some(Pool { name, ring: ring_of(&directives, &mut notes), notes })
    };
    Ok(sections.into_iter().filter_map(pool).collect())
}

fn ring_of(directives: &[Directive], notes: &mut Vec<String>) -> anyhow::Result<Option<Value>> {
    let last = |keyword: &str| directives.iter().rfind(|directive| directive.words[0] == keyword);
    let hashes = |method: &String| {
        ["uri", "url_param", "hash", "source", "hdr(", "rdp-cookie", "$"].iter().any(|start| method.starts_with(start))
    };
    let Some(balance) =
        last("balance").filter(|balance| balance.is_conditional || balance.words.get(1).is_some_and(hashes))
    else {
        return Ok(None);
    };
    let (mut defaults, mut servers) = (Server::default(), Vec::new());
    for Directive { line, words, is_conditional } in directives {
        let mut take = || {
            ensure!(!is_conditional, "what `.if` decides cannot be known; leave only the lines that apply");
            ensure!(
                !words.iter().take(3).any(|word| word.contains('$')),
                "an environment variable cannot be known; fill it in first"
            );
            match &words[..] {
                [keyword, name, address, options @ ..] if keyword == "server" => servers
                    .push(Server { name: name.clone(), address: address.clone(), ..defaults.clone() }.with(options)?),
                [keyword, options @ ..] if keyword == "default-server" => defaults = defaults.clone().with(options)?,
                [keyword, ..] if keyword == "server" => bail!("`server` takes a name and an address"),
                [keyword, ..] if keyword == "server-template" => bail!("`server-template` cannot be reproduced"),
                [keyword, ..] if OVERRIDING.contains(&keyword.as_str()) => {
                    bail!("`{keyword}` cannot be reproduced, as it overrides the hash")
                }
                _ => {}
            }
            Ok(())
        };
        take().with_context(|| format!("line {line}"))?;
    }
    ensure!(balance.words[1..] != ["source"], "line {}: `balance source` cannot be reproduced", balance.line);
    if let Some(Directive { line, .. }) = last("hash-balance-factor").filter(|factor| factor.words[1..] != ["0"]) {
        bail!("line {line}: `hash-balance-factor` cannot be reproduced, as it goes by load");
    }
    let (hash, avalanche) = match last("hash-type").map_or(&[][..], |directive| &directive.words[1..]) {
        [method] if method == "consistent" => ("sdbm", true),
        [method, hash, modifier @ ..] if method == "consistent" => (hash.as_str(), modifier == ["avalanche"]),
        _ => bail!("`hash-type map-based`, which is HAProxy's default, cannot be reproduced"),
    };
    if let Some(backup) = servers.iter().find(|server| server.is_backup) {
        bail!("`backup` on server {:?} cannot be reproduced", backup.name);
    }
    let hash_keys = Vec::from_iter(servers.iter().map(|server| server.hash_key.as_deref().unwrap_or("id")));
    let hash_key = hash_keys.first().copied().unwrap_or("id");
    ensure!(hash_keys.iter().all(|&other| other == hash_key), "servers that differ in `hash-key` cannot be reproduced");

    notes.push(format!("The key is that of `{}`.", balance.words.join(" ")));
    notes.extend(
        (hash_key == "id").then(|| "For HAProxy 3.0 to 3.2 from before October 2025, make hash_key id-3.0.".to_owned()),
    );
    let nodes = servers.iter().zip(numbers(&servers)).map(|(server, number)| {
        let id = match hash_key {
            "addr" => server.address.split(':').next().unwrap_or_default().to_owned(),
            "addr-port" => server.address.clone(),
            _ => number.to_string(),
        };
        let state = server.is_disabled.then_some("down");
        json!({"id": id, "address": server.address, "weight": server.weight, "state": state, "meta": {"name": server.name}})
    });
    Ok(Some(
        json!({"algorithm": "haproxy", "hash": hash, "avalanche": avalanche, "hash_key": hash_key, "nodes": Value::from_iter(nodes)}),
    ))
}

impl Server {
    fn with(mut self, options: &[String]) -> anyhow::Result<Server> {
        let mut options = options.iter().map(String::as_str);
        while let Some(option) = options.next() {
            let mut value = || options.next().unwrap_or_default();
            match option {
                "id" => self.number = Some(whole("id", value())?),
                "weight" => self.weight = Some(whole("weight", value())?),
                "hash-key" => self.hash_key = Some(value().to_owned()),
                "disabled" | "enabled" => self.is_disabled = option == "disabled",
                "backup" | "no-backup" => self.is_backup = option == "backup",
                _ if WITH_TEXT.contains(&option) => _ = value(),
                _ => {}
            }
        }
        Ok(self)
    }
}

/// A server without an `id` takes its place in the list, or the next number after that which none has claimed.
fn numbers(servers: &[Server]) -> impl Iterator<Item = u32> {
    let (claimed, mut counter) = (HashSet::from_iter(servers.iter().filter_map(|server| server.number)), 0);
    servers.iter().map(move |server| {
        counter += 1;
        while server.number.is_none() && claimed.contains(&counter) {
            counter += 1;
        }
        server.number.unwrap_or(counter)
    })
}

fn words(line: &str) -> Vec<String> {
    let (mut words, mut word, mut quote, mut chars) = (Vec::new(), None::<String>, None, line.chars());
    while let Some(c) = chars.next() {
        match c {
            '\\' if quote != Some('\'') => word.get_or_insert_default().extend(chars.next()),
            _ if quote == Some(c) => quote = None,
            '"' | '\'' if quote.is_none() => quote = Some(c),
            '#' if quote.is_none() => break,
            _ if quote.is_none() && c.is_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    words
}

pub fn write(name: &str, ring: &Definition, choices: &Choices) -> anyhow::Result<Vec<String>> {
    let settings = ring.placement.settings();
    let hash_key = settings.name("hash_key");
    ensure!(hash_key != "id-3.0", "its hash_key is id-3.0, which is a fault of some releases and no setting");
    // The algorithm takes only numbers and IPv4 addresses as ids, so an id is safe to write.
    let servers = each(up(ring), |node| {
        let address = Endpoint::parse(node.address())?;
        let place = match (hash_key, address) {
            (_, Endpoint::Host(_, None)) => bail!("give it an address with a port"),
            ("id", _) => format!("id {}", node.id),
            ("addr", Endpoint::Host(host, _)) if *host == *node.id => "hash-key addr".to_owned(),
            ("addr-port", _) if address.to_string() == *node.id => "hash-key addr-port".to_owned(),
            _ => bail!("HAProxy hashes its address, so that must agree with its id"),
        };
        Ok(format!("    server node-{} {address} {place} weight {}", node.id, node.weight))
    })?;
    let (key, avalanche) =
        (choices.key.as_deref().unwrap_or("pathq"), if settings.flag("avalanche") { " avalanche" } else { "" });
    let head = vec![
        format!("backend {name}"),
        format!("    balance hash {key}"),
        format!("    hash-type consistent {}{avalanche}", settings.name("hash")),
    ];
    Ok([head, choices.extra_lines("    "), servers].concat())
}
