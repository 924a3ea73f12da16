//! Keys, each with the server that other software has put it on.

use std::borrow::Cow;

use anyhow::{bail, ensure};
use foldhash::HashMap;
use indexmap::IndexMap;

use crate::files::servers::Server;
use crate::ring::Quoted;

/// The likeliest first.
const SEPARATORS: [u8; 4] = *b"\t,; ";
/// How many lines show how all are laid out.
const LINES_TRIED: usize = 100;

pub struct Samples<'a> {
    pub keys: Vec<Cow<'a, [u8]>>,
    /// For each key, an index into the servers.
    pub holders: Vec<usize>,
}

/// How a line is cut into a key and a server.
#[derive(Clone, Copy)]
struct Columns {
    separator: u8,
    is_key_first: bool,
}

/// Each way to name a server, with its index, or with `None` if it could be several.
struct Spellings(HashMap<String, Option<usize>>);

impl<'a> Samples<'a> {
    /// Lines of a key and a server, in either order. Comments and a header are passed over.
    pub fn parse(text: &'a [u8], servers: &[Server]) -> anyhow::Result<Samples<'a>> {
        let spellings = Spellings::of(servers);
        let lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end).zip(1..);
        let lines = lines.filter(|(line, _)| !line.iter().all(|byte| SEPARATORS.contains(byte)));
        let columns = Columns::likeliest(&Vec::from_iter(lines.clone().take(LINES_TRIED)), &spellings);

        let mut samples = IndexMap::new();
        for (line, number) in lines {
            ensure!(
                !line.contains(&b'\r'),
                "line {number} has a carriage return in it; save the file with LF or CRLF line ends"
            );
            let Some((key, named)) = columns.split(line) else {
                ensure!(line.starts_with(b"#"), "line {number} has no tab between its key and its server");
                continue;
            };
            let is_header = samples.is_empty() && key.to_ascii_lowercase().starts_with(b"key");
            let holder = match spellings.find(&named) {
                Some(Some(holder)) => holder,
                Some(None) => bail!("line {number}: {} could be several of the servers", Quoted(&named)),
                // A key may start with this mark too, so only a line that names no server is a comment.
                None if line.starts_with(b"#") => continue,
                None if is_header && named.chars().all(char::is_alphabetic) => continue,
                None => bail!("line {number}: {} is not in the list of servers", Quoted(&named)),
            };
            ensure!(
                samples.insert(key, holder).is_none_or(|earlier| earlier == holder),
                "line {number}: an earlier line has this key on another server"
            );
        }
        ensure!(!samples.is_empty(), "there are none; give lines of a key, a tab and the server that holds it");
        let are_quoted = samples.keys().all(|key| in_quotes(key).is_some());
        ensure!(!are_quoted, "every key is in quotes; give the keys as they are hashed");
        let (keys, holders) = samples.into_iter().unzip();
        Ok(Samples { keys, holders })
    }
}

impl Columns {
    /// Those under which the most lines name a server.
    fn likeliest(lines: &[(&[u8], usize)], spellings: &Spellings) -> Columns {
        let all = SEPARATORS.map(|separator| [true, false].map(|is_key_first| Columns { separator, is_key_first }));
        let misread = |columns: &&Columns| {
            let named = |line| columns.split(line).and_then(|(_, server)| spellings.find(&server));
            lines.iter().filter(|(line, _)| named(line).is_none()).count()
        };
        *all.as_flattened().iter().min_by_key(misread).unwrap_or(&all[0][0])
    }

    /// A key may hold the separator. Beside a tab it is taken byte for byte, and otherwise as a field of CSV.
    fn split(self, line: &[u8]) -> Option<(Cow<'_, [u8]>, Cow<'_, str>)> {
        let (key, server) = match self.is_key_first {
            true => {
                let line = line.strip_suffix(&[self.separator]).unwrap_or(line);
                memchr::memrchr(self.separator, line).map(|at| (&line[..at], &line[at + 1..]))?
            }
            false => memchr::memchr(self.separator, line).map(|at| (&line[at + 1..], &line[..at]))?,
        };
        let key = match in_quotes(key.trim_ascii()).and_then(|key| str::from_utf8(key).ok()) {
            _ if self.separator == b'\t' => key.into(),
            Some(key) => key.replace("\"\"", "\"").into_bytes().into(),
            None => key.trim_ascii().into(),
        };
        let server = server.trim_ascii();
        Some((key, String::from_utf8_lossy(in_quotes(server).unwrap_or(server))))
    }
}

fn in_quotes(field: &[u8]) -> Option<&[u8]> {
    field.strip_prefix(b"\"")?.strip_suffix(b"\"")
}

impl Spellings {
    fn of(servers: &[Server]) -> Spellings {
        let mut known = HashMap::<String, Option<usize>>::default();
        for (index, server) in servers.iter().enumerate() {
            let (host, port) = server.host_and_port();
            let usual_port = port.is_none().then(|| format!("{host}:11211"));
            let spellings = [&server.address, server.authority(), host, server.id()].map(str::to_owned);
            for spelling in spellings.into_iter().chain(usual_port) {
                let found = known.entry(spelling).or_insert(Some(index));
                *found = found.filter(|&found| found == index);
            }
        }
        Spellings(known)
    }

    fn find(&self, named: &str) -> Option<Option<usize>> {
        let named = named.trim_matches([',', ';', '\'']);
        // Java prints an address as `host/ip:port`, in which the host may be empty.
        let from_java = || {
            let (host, address) = named.split_once('/')?;
            self.0.get(address).or_else(|| self.0.get(&format!("{host}:{}", address.rsplit_once(':')?.1)))
        };
        self.0.get(named).or_else(from_java).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::servers;

    #[test]
    fn every_way_to_write_samples_gives_the_same() {
        let servers = servers::parse("10.0.0.1:11211 a\nmc.example:11211").unwrap();
        for text in [
            "#1\t10.0.0.1:11211\nk, \"2\tmc.example:11211\n",
            "# from the app\r\n\r\nKey\tServer\r\n#1\ta\r\nk, \"2\tmc.example\r\n",
            "a\t#1\nmc.example:11211\tk, \"2",
            "key,server\n#1, a,\n,\n\"k, \"\"2\",\"mc.example\"",
            "server;key\na;#1\nmc.example;k, \"2",
            "#1   a\nk, \"2 mc.example",
            "#1\t/10.0.0.1:11211\nk, \"2\tmc.example/10.0.0.2:11211",
        ] {
            let Samples { keys, holders } = Samples::parse(text.as_bytes(), &servers).unwrap();
            assert_eq!((keys, holders), (vec![b"#1".into(), b"k, \"2".into()], vec![0, 1]), "{text}");
        }
    }
}
