//! One line of a list: a server as some program's configuration has it, or several with commas between.

use std::net::Ipv6Addr;

use anyhow::{Context, bail, ensure};

use super::Server;
use crate::ring::Quoted;
use crate::wire::NodeState;

/// After a host with no port, a number below these is a weight, and one above them is a port.
const PORT_OR_WEIGHT: std::ops::Range<f64> = 80.0..1025.0;
/// nginx's options that have no value. Any other second word is the address in a line of HAProxy's.
const NGINX_FLAGS: [&str; 4] = ["backup", "down", "drain", "resolve"];

pub fn servers(line: &str) -> anyhow::Result<Vec<Server>> {
    if line.split_whitespace().next() == Some("server") && line.contains(char::is_whitespace) {
        let statements = line.split(';').map(words).filter(|words| !words.is_empty());
        return statements.map(|words| from_proxy(&words)).collect();
    }
    let mut items: Vec<Vec<&str>> = Vec::new();
    for item in line.split([',', ';']).map(words).filter(|item| !item.is_empty()) {
        match (items.last_mut(), &item[..]) {
            // A port or a weight, as a spreadsheet saves it.
            (Some(last), [number]) if is_number(number) && !is_number(last[0]) => last.push(number),
            _ if item.iter().all(|word| split_port(word).is_some()) => {
                items.extend(item.iter().map(|&word| vec![word]))
            }
            _ => items.push(item),
        }
    }
    let servers: Vec<_> = items.iter().map(|words| from_words(words)).collect::<anyhow::Result<_>>()?;
    if let Some(name) = servers.iter().find(|server| !is_address(&server.address)) {
        ensure!(
            !servers.iter().any(|server| is_address(&server.address)),
            "{} could be a server, or the name of one; give each server a line, with a space before its name",
            Quoted(&name.address)
        );
    }
    Ok(servers)
}

fn words(text: &str) -> Vec<&str> {
    text.split_whitespace().map(unquoted).filter(|word| !word.is_empty()).collect()
}

/// nginx's `server ADDRESS OPTION…`, or HAProxy's `server NAME ADDRESS OPTION…`.
fn from_proxy(words: &[&str]) -> anyhow::Result<Server> {
    let (address, name, options) = match *words {
        ["server", name, address, ref options @ ..] if !address.contains('=') && !NGINX_FLAGS.contains(&address) => {
            (address, Some(name), options)
        }
        ["server", address, ref options @ ..] if !is_number(address) => (address, None, options),
        _ => bail!(not_a_server(words)),
    };
    let (mut server, mut options) = (checked(address, name, words)?, options.iter().copied());
    while let Some(option) = options.next() {
        match option.split_once('=').unwrap_or((option, "")) {
            ("weight", "") => server.fields.weight = Some(weight(options.next().unwrap_or_default())?),
            ("weight", given) => server.fields.weight = Some(weight(given)?),
            ("id", "") => server.number = options.next().map(str::to_owned),
            ("down" | "disabled", "") => server.fields.state = Some(NodeState::Down),
            ("backup", "") => bail!("{} is a backup, which has no share of the keys; take it out", Quoted(address)),
            _ => {}
        }
    }
    Ok(server)
}

/// An address with perhaps a port, a weight and a name, as in `10.0.0.1:11211:2 shard-a` or `10.0.0.1 11211 2`.
fn from_words(words: &[&str]) -> anyhow::Result<Server> {
    let (mut texts, mut numbers, mut named_weight, mut is_down) = (Vec::new(), Vec::new(), None, false);
    let mut rest = words.iter().copied();
    texts.extend(rest.next());
    while let Some(word) = rest.next() {
        match word.split_once('=').unwrap_or((word, "")) {
            ("weight", "") => named_weight = Some(rest.next().unwrap_or_default()),
            ("weight", given) => named_weight = Some(given),
            ("down" | "disabled", "") => is_down = true,
            _ if is_number(word) => numbers.push(word),
            _ => texts.push(word),
        }
    }
    let likeness = |word: &str| (word.contains([':', '/']), word.contains('.'));
    let (mut address, name) = match texts[..] {
        [only] if is_address(only) || numbers.first().is_none_or(|number| is_port(number)) => (only, None),
        [name, address] if likeness(address) > likeness(name) => (address, Some(name)),
        [address, name] if likeness(address) > likeness(name) => (address, Some(name)),
        _ => bail!(not_a_server(words)),
    };
    if let Some((shorter, number)) = address.rsplit_once(':').filter(|(_, number)| is_number(number))
        && (split_port(shorter).is_some() || (shorter.starts_with('/') && number != "0"))
    {
        address = shorter;
        numbers.insert(0, number);
    }

    let mut server = checked(address, name, words)?;
    if let Some(&number) = numbers.first().filter(|_| split_port(address).is_none() && !address.contains('/')) {
        if is_port(number) || numbers.len() > 1 || named_weight.is_some() {
            server.address = with_port(address, numbers.remove(0))?;
        } else if PORT_OR_WEIGHT.contains(&weight(number)?) {
            bail!("{number} could be a port or a weight; write {address}:{number}, or weight={number}");
        }
    }
    numbers.extend(named_weight);
    ensure!(numbers.len() <= 1, "{} has more than one weight", Quoted(&words.join(" ")));
    server.fields.weight = numbers.pop().map(weight).transpose()?;
    server.fields.state = is_down.then_some(NodeState::Down);
    Ok(server)
}

/// Refuses the punctuation of a configuration file or of code.
fn checked(address: &str, name: Option<&str>, words: &[&str]) -> anyhow::Result<Server> {
    let is_clean = |text: &str| {
        let before_query = text.split('?').next().unwrap_or(text);
        let in_brackets = text.split_once('[').and_then(|(_, rest)| rest.split_once(']'));
        !before_query.contains(['=', '$', '{', '}', '(', ')', '<', '>', '"', '\'', '|'])
            && text.contains(char::is_alphanumeric)
            && (!text.contains(['[', ']']) || in_brackets.is_some_and(|(ip, _)| ip.matches(':').count() > 1))
    };
    ensure!(is_clean(address) && name.is_none_or(is_clean), not_a_server(words));
    Ok(Server { name: name.map(str::to_owned), ..Server::at(address) })
}

fn not_a_server(words: &[&str]) -> String {
    format!(
        "{} is not clearly a server; give an address such as 10.0.0.1:11211, and perhaps a weight and a name. \
         Any other id goes in a list such as [{{id: \"rack 4\"}}], and a proxy's configuration to `ringway import`",
        Quoted(&words.join(" "))
    )
}

pub fn weight(text: &str) -> anyhow::Result<f64> {
    let weight = text.parse().ok().filter(|_| is_number(text));
    weight.filter(|weight: &f64| weight.is_finite()).with_context(|| format!("weight {} is not a number", Quoted(text)))
}

pub fn with_port(host: &str, port: &str) -> anyhow::Result<String> {
    ensure!(split_port(host).is_none(), "{} has two ports", Quoted(host));
    let port: u16 = port.parse().ok().with_context(|| format!("{} is not a port", Quoted(port)))?;
    Ok(if host.parse::<Ipv6Addr>().is_ok() { format!("[{host}]:{port}") } else { format!("{host}:{port}") })
}

/// An IPv6 host must be in brackets, or its last group would pass for a port.
pub fn split_port(address: &str) -> Option<(&str, &str)> {
    address.rsplit_once(':').filter(|(host, port)| is_number(port) && (!host.contains(':') || host.ends_with(']')))
}

/// As against a bare name.
pub fn is_address(text: &str) -> bool {
    text.contains([':', '.', '/'])
}

fn is_port(number: &str) -> bool {
    number.parse().is_ok_and(|number: f64| number >= PORT_OR_WEIGHT.end)
}

/// Such as `2` or `0.5`, but not `10.0.0.1`.
pub fn is_number(text: &str) -> bool {
    text.splitn(2, '.').all(|digits| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()))
}

pub fn unquoted(text: &str) -> &str {
    text.trim().trim_matches(['"', '\'', '“', '”', '‘', '’']).trim()
}
