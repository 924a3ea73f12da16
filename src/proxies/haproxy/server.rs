//! The options of `server` and `default-server`.

use anyhow::Context;
use foldhash::HashSet;
use indexmap::IndexSet;

use crate::proxies::harmless::{Names, shown, unknown};
use crate::proxies::whole;

const HARMLESS_FLAGS: Names = Names(
    "allow-0rtt check check-reuse-pool check-send-proxy check-sni-auto check-ssl check-via-socks4 force-* no-*
     non-stick renegotiate send-proxy* sni-auto ssl ssl-reuse stick strict-maxconn tfo tls-tickets",
);

const HARMLESS_WITH_A_VALUE: Names = Names(
    "addr agent-addr agent-inter agent-port agent-send alpn ca-file check-alpn check-pool-conn-name check-proto
     check-sni ciphers ciphersuites client-sigalgs cookie crl-file crt curves downinter error-limit fall fastinter guid
     idle-ping init-addr init-state inter interface log-bufsize log-proto max-reuse maxconn maxqueue minconn namespace
     npn observe on-error on-marked-down on-marked-up pool-* port proto proxy-v2-options redir resolve-* resolvers rise
     set-proxy-v2-tlv-fmt* shard sigalgs slowstart sni socks4 source ssl-max-ver ssl-min-ver tcp-md5sig tcp-ut track
     usesrc verify verifyhost ws",
);

/// Those that have a say in where keys go.
#[derive(Clone, Copy, Default)]
pub struct Options {
    pub number: Option<u32>,
    pub weight: Option<u32>,
    pub hash_key: Option<&'static str>,
    pub is_disabled: bool,
    pub is_backup: bool,
}

pub struct Server {
    pub name: String,
    pub address: String,
    pub options: Options,
}

impl Options {
    /// Adds the names of the harmless ones to `left_out`.
    pub fn with(mut self, words: &[&str], left_out: &mut IndexSet<String>) -> anyhow::Result<Options> {
        let mut words = words.iter().copied();
        while let Some(option) = words.next() {
            let mut value = || words.next().with_context(|| format!("{} has no value", shown(option)));
            match option {
                "id" => self.number = Some(whole("id", value()?)?),
                "weight" => self.weight = Some(whole("weight", value()?)?),
                "hash-key" => {
                    let given = value()?;
                    let known = ["id", "addr", "addr-port"].into_iter().find(|&known| known == given);
                    self.hash_key = Some(known.ok_or_else(|| unknown(&format!("hash-key {given}")))?);
                }
                "disabled" | "enabled" => self.is_disabled = option == "disabled",
                "backup" | "no-backup" => self.is_backup = option == "backup",
                _ if HARMLESS_FLAGS.has(option) => _ = left_out.insert(option.to_owned()),
                _ if HARMLESS_WITH_A_VALUE.has(option) => {
                    value()?;
                    left_out.insert(option.to_owned());
                }
                _ => return Err(unknown(option)),
            }
        }
        Ok(self)
    }
}

/// A server without an `id` takes its place in the list, or the next number after that which none has claimed.
pub fn numbers(servers: &[Server]) -> impl Iterator<Item = u32> {
    let (claimed, mut counter) = (HashSet::from_iter(servers.iter().filter_map(|server| server.options.number)), 0);
    servers.iter().map(move |server| {
        counter += 1;
        while server.options.number.is_none() && claimed.contains(&counter) {
            counter += 1;
        }
        server.options.number.unwrap_or(counter)
    })
}
