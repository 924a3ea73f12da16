//! A list of servers as people keep it, and samples that name them.

use anyhow::{Context, bail, ensure};
use foldhash::HashMap;
use indexmap::IndexMap;

use crate::ring::{MAX_NODES, Quoted};

#[derive(Debug, Default, PartialEq)]
pub struct Server {
    pub address: String,
    pub name: Option<String>,
    /// HAProxy's `id`.
    pub number: Option<String>,
    pub weight: Option<f64>,
    pub is_down: bool,
}

/// Keys, each with the index of the server that holds it.
pub struct Samples<'a> {
    pub keys: Vec<&'a [u8]>,
    pub holders: Vec<usize>,
}

impl Server {
    /// Its address without a scheme.
    pub fn authority(&self) -> &str {
        self.address.split_once("://").map_or(&*self.address, |(_, rest)| rest.trim_end_matches('/'))
    }

    pub fn host_and_port(&self) -> (&str, Option<&str>) {
        let authority = self.authority();
        let split = authority
            .rsplit_once(':')
            .filter(|(host, port)| is_number(port) && (!host.contains(':') || host.ends_with(']')));
        split.map_or((authority, None), |(host, port)| (host, Some(port)))
    }

    /// An address, perhaps with a weight and a name, as in `10.0.0.1:11211:2 shard-a` or `server a 10.0.0.1:80 weight 2`.
    fn parse(words: &[&str]) -> anyhow::Result<Server> {
        let (mut server, mut plain, mut words) = (Server::default(), Vec::new(), words.iter().copied());
        let weight =
            |text: &str| text.parse().map(Some).with_context(|| format!("weight {} is not a number", Quoted(text)));
        while let Some(word) = words.next() {
            match word.split_once('=').unwrap_or((word, "")) {
                ("weight", "") => server.weight = weight(words.next().unwrap_or_default())?,
                ("weight", given) => server.weight = weight(given)?,
                ("id", "") if !plain.is_empty() => server.number = words.next().map(str::to_owned),
                ("down" | "disabled", "") if !plain.is_empty() => server.is_down = true,
                _ if !plain.is_empty() && (word == "check" || word.contains('=')) => {}
                _ if plain.len() == 1 && is_number(word) => server.weight = weight(word)?,
                _ => plain.push(word),
            }
        }
        let likeness = |word: &str| (word.contains([':', '/']), word.contains('.'));
        let (address, name) = match plain[..] {
            [address] => (address, None),
            [first, second] if likeness(second) > likeness(first) => (second, Some(first)),
            [address, name] => (address, Some(name)),
            _ => bail!("give one server to a line: its address, and perhaps a weight and a name"),
        };
        (server.address, server.name) = (address.to_owned(), name.map(str::to_owned));
        if let Some((address, given)) = address.rsplit_once(':').filter(|(_, weight)| is_number(weight)) {
            let shorter = Server { address: address.to_owned(), ..Server::default() };
            if shorter.host_and_port().1.is_some() || address.starts_with('/') {
                (server.address, server.weight) = (shorter.address, weight(given)?);
            }
        }
        Ok(server)
    }
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn unquoted(word: &str) -> &str {
    word.trim_matches([',', ';', '"', '\''])
}

pub fn servers(text: &str) -> anyhow::Result<Vec<Server>> {
    let mut servers = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        let words = line.split_whitespace().take_while(|word| !word.starts_with('#')).map(unquoted);
        let words =
            Vec::from_iter(words.skip_while(|word| ["-", "server"].contains(word)).filter(|word| !word.is_empty()));
        let is_list =
            words.iter().filter(|word| word.contains(':')).count() > 1 || words.iter().any(|word| word.contains(','));
        ensure!(!is_list, "line {number}: give one server to a line");
        if !words.is_empty() {
            servers.push(Server::parse(&words).with_context(|| format!("line {number}"))?);
        }
    }
    ensure!(
        (2..=MAX_NODES).contains(&servers.len()),
        "it must list from 2 to {MAX_NODES} servers, not {}",
        servers.len()
    );
    Ok(servers)
}

/// Lines of a key, a tab, and a server: by its address, its name, or its host if no other has that.
pub fn samples<'a>(text: &'a [u8], servers: &[Server]) -> anyhow::Result<Samples<'a>> {
    let mut known = HashMap::<String, Option<usize>>::default();
    for (index, server) in servers.iter().enumerate() {
        let (host, port) = server.host_and_port();
        let usual_port = port.is_none().then(|| format!("{host}:11211"));
        let spellings = [&server.address, server.authority(), host]
            .map(str::to_owned)
            .into_iter()
            .chain(server.name.clone())
            .chain(usual_port);
        for spelling in spellings {
            known
                .entry(spelling)
                .and_modify(|found| *found = found.filter(|&found| found == index))
                .or_insert(Some(index));
        }
    }
    let mut samples = IndexMap::new();
    for (line, number) in
        text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end).zip(1..).filter(|(line, _)| !line.is_empty())
    {
        ensure!(
            !line.contains(&b'\r'),
            "line {number} has a carriage return in it; save the file with LF or CRLF line ends"
        );
        let tab = memchr::memrchr(b'\t', line)
            .with_context(|| format!("line {number} has no tab between its key and its server"))?;
        let named = String::from_utf8_lossy(&line[tab + 1..]);
        let holder = match known.get(unquoted(named.trim())) {
            Some(Some(holder)) => *holder,
            Some(None) => bail!("line {number}: {} could be several of the servers", Quoted(&named)),
            None if number == 1 && line[..tab].eq_ignore_ascii_case(b"key") => continue,
            None => bail!("line {number}: {} is not in the list of servers", Quoted(&named)),
        };
        let earlier = samples.insert(&line[..tab], holder);
        ensure!(
            earlier.is_none_or(|earlier| earlier == holder),
            "line {number}: an earlier line has this key on another server"
        );
    }
    ensure!(!samples.is_empty(), "there are none; give lines of a key, a tab and the server that holds it");
    let is_quoted = |key: &&[u8]| key.starts_with(b"\"") && key.ends_with(b"\"");
    ensure!(!samples.keys().all(is_quoted), "every key is in quotes; give the keys as they are hashed");
    let (keys, holders) = samples.into_iter().unzip();
    Ok(Samples { keys, holders })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_is_read_from_each_program_s_line() {
        for line in ["a:1:2", "  - 'a:1:2' # old", "a:1 2", "server a:1 weight=2 max_fails=3;", "\"a:1:2\","] {
            let expected = Server { address: "a:1".into(), weight: Some(2.0), ..Server::default() };
            assert_eq!(servers(&format!("{line}\r\n\nb")).unwrap()[0], expected, "{line}");
        }
        for line in ["- [::1]:80:2 x", "server x [::1]:80 check weight 2"] {
            let expected =
                Server { address: "[::1]:80".into(), name: Some("x".into()), weight: Some(2.0), ..Server::default() };
            assert_eq!(servers(&format!("{line}\nb")).unwrap()[0], expected, "{line}");
        }
        for text in ["a:1, b:1\nc", "a,b\nc", "a b c\nd", "a"] {
            assert!(servers(text).is_err(), "{text}");
        }
    }
}
