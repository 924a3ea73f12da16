//! From a ring to a `backend` section.

use anyhow::{Context, anyhow, bail, ensure};

use super::balance::Balance;
use super::directives::{is_harmless, name_of, words};
use super::server::Options;
use crate::proxies::endpoint::Endpoint;
use crate::proxies::harmless::{moves_keys, unknown};
use crate::proxies::{Choices, WITH_EXTRA, each, key, up};
use crate::ring::Definition;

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
    let (flag, is_by_source) =
        (choices.key.as_ref().map(|key| format!("hash {key}")), settings.name("hash") == "source");
    let balance = Balance(key(ring, flag.as_deref(), if is_by_source { Balance::SOURCE } else { Balance::DEFAULT })?);
    ensure!(balance.hashes() == Some(true), "`balance {}` does not hash; change its proxy.key", balance.0);
    ensure!(
        is_by_source == (balance.method() == Balance::SOURCE),
        "`balance {}` does not go with the hash {}, as only `balance source` uses the hash source",
        balance.0,
        settings.name("hash")
    );
    // HAProxy takes `avalanche`, or its absence, only after a function, though `balance source` uses none.
    let hash = if is_by_source { "sdbm" } else { settings.name("hash") };
    // Left to the defaults, the mode could be one in which the key is never found.
    let mode = ring.placement.proxy.protocol.as_deref().or(balance.needs_http().then_some("http"));
    mode.map_or(Ok(()), |mode| balance.check_mode(mode))?;
    check_extra(choices.extra(), balance, mode).context(WITH_EXTRA)?;
    let mut head = vec![format!("backend {name}")];
    head.extend(mode.map(|mode| format!("    mode {mode}")));
    head.push(format!("    balance {}", balance.0));
    head.push(format!("    hash-type consistent {hash}{}", if settings.flag("avalanche") { " avalanche" } else { "" }));
    Ok([head, choices.extra_lines(), servers].concat())
}

fn check_extra(text: &str, balance: Balance, mode: Option<&str>) -> anyhow::Result<()> {
    let check = |words: &[&str]| match words {
        ["mode", given] => {
            balance.check_mode(given).map_err(|error| anyhow!("{error}; give a --key such as src"))?;
            ensure!(mode.is_none_or(|mode| mode == *given), "`mode` differs from the ring's proxy.protocol");
            Ok(())
        }
        ["default-server", options @ ..] => match Options::default().with(options, &mut Default::default())? {
            Options { is_backup: true, .. } => Err(moves_keys("backup")),
            Options { is_disabled: true, .. } => Err(moves_keys("disabled")),
            Options { hash_key: Some("addr" | "addr-port"), .. } => Err(moves_keys("hash-key")),
            _ => Ok(()),
        },
        [name @ ("balance" | "hash-type" | "server"), ..] => Err(moves_keys(name)),
        _ if is_harmless(words) => Ok(()),
        _ => Err(unknown(&name_of(words))),
    };
    text.lines().zip(1..).try_for_each(|(text, line)| {
        check(&Vec::from_iter(words(text).iter().map(String::as_str))).with_context(|| format!("line {line}"))
    })
}
