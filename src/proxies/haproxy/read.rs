//! From `backend` and `listen` sections to rings.

use std::rc::Rc;

use anyhow::{Context, anyhow, bail, ensure};
use foldhash::HashMap;
use indexmap::IndexSet;
use rpds::HashTrieMap;
use serde_json::{Value, json};

use super::balance::{Balance, rewritten_by};
use super::directives::{OTHER_SECTIONS, is_harmless, name_of, words};
use super::server::{Options, Server, numbers};
use crate::proxies::harmless::{filled_in, shown, unknown};
use crate::proxies::{Pool, Reading};

/// Every pool that inherits a `balance` repeats it.
const LONGEST_BALANCE: usize = 255;

/// What a section takes from its defaults. A copy costs the same however many lines went into it.
#[derive(Clone, Default)]
struct Settings {
    balance: Option<Rc<str>>,
    /// Whether `balance` is in doubt, so that the pool cannot be passed over as one that does not hash.
    may_hash: bool,
    /// `None` in a pool with no defaults, which may be in another file.
    mode: Option<&'static str>,
    /// The function, and whether it is mixed. `None` for `map-based`.
    hash: Option<(&'static str, bool)>,
    server: Options,
    /// The first line that cannot be reproduced, and why.
    refusal: Option<Rc<str>>,
    /// For each directive that a later line can undo, why it cannot be reproduced.
    refusals_by_name: HashTrieMap<String, String>,
    /// For each part of a request, a line that changes it.
    rewrites: HashTrieMap<String, usize>,
}

#[derive(Default)]
struct Section {
    name: String,
    is_defaults: bool,
    settings: Settings,
    has_own_balance: bool,
    servers: Vec<Server>,
    left_out: IndexSet<String>,
}

pub fn read(text: &str) -> anyhow::Result<Vec<Pool>> {
    let (mut sections, mut is_in_section, mut conditions) = (Vec::<Section>::new(), false, 0usize);
    let (mut named_defaults, mut last_defaults) = (HashMap::<String, usize>::default(), None);
    for (text, line) in text.lines().zip(1..) {
        match &Vec::from_iter(words(text).iter().map(String::as_str))[..] {
            [] | [".elif" | ".else" | ".diag" | ".notice" | ".warning" | ".alert", ..] => {}
            [".if", ..] => conditions += 1,
            [".endif", ..] => conditions = conditions.saturating_sub(1),
            [kind @ ("defaults" | "backend" | "listen"), rest @ ..] => {
                let (is_defaults, name) = (*kind == "defaults", rest.first().copied().unwrap_or_default().to_owned());
                let parent = match rest {
                    [.., "from", parent] => Some(
                        *named_defaults
                            .get(*parent)
                            .with_context(|| format!("line {line}: there are no defaults {}", shown(parent)))?,
                    ),
                    _ => last_defaults.filter(|_| !is_defaults),
                };
                let fresh = || Settings { mode: is_defaults.then_some("tcp"), ..Settings::default() };
                let settings = parent.map_or_else(fresh, |parent| sections[parent].settings.clone());
                if is_defaults {
                    last_defaults = Some(sections.len());
                    named_defaults.insert(name.clone(), sections.len());
                }
                sections.push(Section { name, is_defaults, settings, ..Section::default() });
                is_in_section = true;
            }
            [kind, ..] if OTHER_SECTIONS.has(kind) => is_in_section = false,
            words => {
                // Wherever it stands, a template's line may add or hide a pool.
                filled_in(words[0]).with_context(|| format!("line {line}"))?;
                if let Some(section) = sections.last_mut().filter(|_| is_in_section)
                    && let Err(error) = section.take(words, line, conditions > 0)
                {
                    section.settings.may_hash |= words[0] == "balance";
                    section.settings.refusal.get_or_insert_with(|| format!("line {line}: {error:#}").into());
                }
            }
        }
    }
    let pools = sections.into_iter().filter(|section| !section.is_defaults);
    Ok(pools.map(|section| Pool { name: section.name.clone(), reading: section.into_reading() }).collect())
}

impl Section {
    fn take(&mut self, words: &[&str], line: usize, is_conditional: bool) -> anyhow::Result<()> {
        let settings = &mut self.settings;
        if is_harmless(words) {
            rewritten_by(words).into_iter().for_each(|part| settings.rewrites.insert_mut(part, line));
            if !is_conditional {
                settings.refusals_by_name.remove_mut(words[0]);
            }
            self.left_out.insert(name_of(words));
            return Ok(());
        }
        ensure!(!is_conditional, "what `.if` decides cannot be known; leave only the lines that apply");
        words.iter().take(3).try_for_each(|word| filled_in(word).map(drop))?;
        let one_of = |names: &[&'static str], given: &str| {
            names.iter().copied().find(|&name| name == given).ok_or_else(|| unknown(&words.join(" ")))
        };
        match *words {
            ["balance", ref method @ ..] => {
                // With no method, it is round robin.
                let method = if method.is_empty() { "roundrobin".to_owned() } else { method.join(" ") };
                ensure!(method.len() <= LONGEST_BALANCE, "`balance` is over {LONGEST_BALANCE} bytes long");
                Balance(&method).hashes().ok_or_else(|| unknown(&words.join(" ")))?;
                (settings.balance, self.has_own_balance) = (Some(method.into()), true);
            }
            ["mode", mode] => settings.mode = Some(one_of(&["http", "tcp"], mode)?),
            ["hash-type", "map-based", ..] => settings.hash = None,
            ["hash-type", "consistent"] => settings.hash = Some(("sdbm", true)),
            ["hash-type", "consistent", hash] | ["hash-type", "consistent", hash, "avalanche"] => {
                settings.hash = Some((one_of(&["sdbm", "djb2", "wt6", "crc32", "none"], hash)?, words.len() == 4));
            }
            [name @ ("hash-balance-factor" | "hash-preserve-affinity"), ..] => {
                let refusal = format!("line {line}: `{name}` cannot be reproduced, as it goes by load");
                settings.refusals_by_name.insert_mut(name.to_owned(), refusal);
            }
            ["default-server", ref options @ ..] => {
                settings.server = settings.server.with(options, &mut self.left_out)?;
            }
            ["server", name, address, ref options @ ..] => {
                let options = settings.server.with(options, &mut self.left_out)?;
                ensure!(!options.is_backup, "`backup` cannot be reproduced");
                self.servers.push(Server { name: name.to_owned(), address: address.to_owned(), options });
            }
            ["server", ..] => bail!("`server` takes a name and an address"),
            _ => return Err(unknown(&name_of(words))),
        }
        Ok(())
    }

    fn into_reading(self) -> anyhow::Result<Option<Reading>> {
        let Section { settings, servers, left_out, .. } = self;
        let balance = Balance(settings.balance.as_deref().unwrap_or_default());
        if !settings.may_hash && balance.hashes() != Some(true) {
            return Ok(None);
        }
        if let Some(refusal) = settings.refusal.as_deref().or(settings.refusals_by_name.values().min().map(|s| &**s)) {
            bail!("{refusal}");
        }
        // A page of statistics or a redirect inherits `balance`, and has nothing to use it on.
        if servers.is_empty() && !self.has_own_balance {
            return Ok(None);
        }
        if let Some(line) = balance.inputs().find_map(|part| settings.rewrites.get(&part)) {
            bail!(
                "line {line} changes what `balance` hashes, which a ring cannot keep; \
                 take the line out, and give it to `export` with --extra"
            );
        }
        let map_based = || anyhow!("`hash-type map-based`, which is HAProxy's default, cannot be reproduced");
        let (hash, avalanche) = settings.hash.ok_or_else(map_based)?;
        let hash = if balance.method() == Balance::SOURCE { "source" } else { hash };
        settings.mode.map_or(Ok(()), |mode| balance.check_mode(mode))?;
        let mut hash_keys = servers.iter().map(|server| server.options.hash_key.unwrap_or("id"));
        let hash_key = hash_keys.next().unwrap_or("id");
        ensure!(hash_keys.all(|other| other == hash_key), "servers that differ in `hash-key` cannot be reproduced");

        let mut notes = vec![match hash {
            "source" => "The key is the client's IP address, with no port.".to_owned(),
            _ => format!("The key is that of `balance {}`.", balance.0),
        }];
        if hash_key == "id" {
            notes.push("For HAProxy 3.0 to 3.2 from before October 2025, make hash_key id-3.0.".to_owned());
        }
        let nodes = servers.iter().zip(numbers(&servers)).map(|(Server { name, address, options }, number)| {
            let id = match hash_key {
                "addr" => address.split(':').next().unwrap_or_default().to_owned(),
                "addr-port" => address.clone(),
                _ => number.to_string(),
            };
            let state = options.is_disabled.then_some("down");
            json!({"id": id, "address": address, "weight": options.weight, "state": state, "meta": {"name": name}})
        });
        // `hash: source` says what is hashed, and a key that is part of a request says what is spoken.
        let proxy = json!({
            "key": (![Balance::DEFAULT, Balance::SOURCE].contains(&balance.0)).then_some(balance.0),
            "protocol": settings.mode.filter(|_| !balance.needs_http()),
        });
        let ring = json!({
            "algorithm": "haproxy", "hash": hash, "avalanche": avalanche, "hash_key": hash_key, "proxy": proxy,
            "nodes": Value::from_iter(nodes),
        });
        Ok(Some(Reading { ring, notes, left_out, ..Reading::default() }))
    }
}
