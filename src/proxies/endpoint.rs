//! Where a node is. Members choose their own addresses, so only what parses here is written into a configuration.

use std::fmt;
use std::net::Ipv6Addr;

use anyhow::{Context, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endpoint<'a> {
    /// An IPv6 address is without its brackets.
    Host(&'a str, Option<u16>),
    Socket(&'a str),
}

impl<'a> Endpoint<'a> {
    pub fn parse(address: &'a str) -> anyhow::Result<Endpoint<'a>> {
        const FORMS: &str =
            "its address must be HOST, HOST:PORT, http://HOST:PORT or unix:/PATH, in letters, digits and . _ -";
        let is_plain = |text: &str, others: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c));
        if let Some(path) = Some(address.strip_prefix("unix:").unwrap_or(address)).filter(|path| path.starts_with('/'))
        {
            ensure!(is_plain(path, "._-/"), FORMS);
            return Ok(Endpoint::Socket(path));
        }
        let authority = address.strip_prefix("http://").map_or(address, |rest| rest.strip_suffix('/').unwrap_or(rest));
        let (host, port) = match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
            Some((host, port)) => {
                (host, Some(port.parse().ok().filter(|&number| number > 0 && is_plain(port, "")).context(FORMS)?))
            }
            None => (authority, None),
        };
        let ipv6 = host
            .strip_prefix('[')
            .and_then(|host| host.strip_suffix(']'))
            .filter(|host| host.parse::<Ipv6Addr>().is_ok());
        ensure!(
            ipv6.is_some() || (host.starts_with(|c: char| c.is_ascii_alphanumeric()) && is_plain(host, "._-")),
            FORMS
        );
        Ok(Endpoint::Host(ipv6.unwrap_or(host), port))
    }

    pub fn or_port(self, default: u16) -> Endpoint<'a> {
        if let Endpoint::Host(host, None) = self { Endpoint::Host(host, Some(default)) } else { self }
    }
}

impl fmt::Display for Endpoint<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Endpoint::Socket(path) => f.write_str(path),
            Endpoint::Host(host, port) => {
                if host.contains(':') { write!(f, "[{host}]") } else { f.write_str(host) }?;
                port.map_or(Ok(()), |port| write!(f, ":{port}"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_address_is_taken() {
        for (address, written) in
            [("a", "a"), ("http://a.b:80/", "a.b:80"), ("[::1]:80", "[::1]:80"), ("[::1]", "[::1]"), ("unix:/a", "/a")]
        {
            assert_eq!(Endpoint::parse(address).unwrap().to_string(), written);
        }
        for address in [
            "",
            "a;b",
            "a:80 down",
            "a\nb",
            "a}",
            "$HOME",
            "fd@3",
            "*:80",
            "a:+1",
            "a:0",
            "-a",
            "/a b",
            "[a]",
            "https://a:1",
            "a#",
            "é",
        ] {
            assert!(Endpoint::parse(address).is_err(), "{address}");
        }
    }
}
