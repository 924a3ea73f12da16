//! A list that is not YAML: lines of servers, a table with a header, or a variable.

use anyhow::{Context, bail, ensure};

use super::Server;
use super::line::{self, is_address, unquoted};
use crate::ring::Quoted;

#[derive(Clone, Copy, PartialEq)]
enum Column {
    Address,
    Name,
    Port,
    Weight,
    Zone,
}

pub fn servers(text: &str) -> anyhow::Result<Vec<Server>> {
    let lines = text.lines().flat_map(|line| line.split('\r')).map(without_comment);
    let mut lines = Vec::from_iter(lines.zip(1..).filter(|(line, _)| cells(line).iter().any(|cell| !cell.is_empty())));
    let mut columns = Vec::new();
    match &mut lines[..] {
        [(only, _)] => *only = without_variable(only),
        [(first, number), rest @ ..] if is_heading(first, rest.iter().map(|(line, _)| *line)) => {
            columns = header(first).with_context(|| format!("line {number}"))?;
            lines.remove(0);
        }
        _ => {}
    }
    let (mut servers, mut stray) = (Vec::new(), None);
    for (line, number) in lines {
        let read = if columns.len() > 1 { row(&columns, line).map(|server| vec![server]) } else { line::servers(line) };
        let read = read.with_context(|| format!("line {number}"))?;
        let word = read.iter().find(|server| is_words(&server.address) && !line.starts_with("server "));
        stray = stray.or(word.map(|word| (word.address.clone(), number)));
        servers.extend(read);
    }
    if let Some((word, number)) = stray.filter(|_| servers.iter().any(|server| server.host_and_port().1.is_some())) {
        bail!("line {number}: {} looks like a title or a total; if it is a server, give its port", Quoted(&word));
    }
    Ok(servers)
}

fn without_comment(line: &str) -> &str {
    let starts_word = |at: &usize| line[..*at].chars().next_back().is_none_or(|c| c.is_whitespace() || c == ';');
    let starts = ["#", "//"].map(|mark| line.match_indices(mark).map(|(at, _)| at).find(starts_word));
    line[..starts.into_iter().flatten().min().unwrap_or(line.len())].trim()
}

/// The value in `SERVERS=a:1,b:1`. A name in small letters may be a shard's, so it stays and is refused.
fn without_variable(line: &str) -> &str {
    let is_variable = |name: &str| name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    match line.trim_start_matches("export ").split_once('=') {
        Some((name, value)) if is_variable(name.trim()) => unquoted(value),
        _ => line,
    }
}

fn cells(line: &str) -> Vec<&str> {
    match [',', ';', '\t'].into_iter().find(|&separator| line.contains(separator)) {
        Some(separator) => line.split(separator).map(unquoted).collect(),
        None => line.split_whitespace().map(unquoted).collect(),
    }
}

/// Only words, where each line below has an address or a number beside a name.
fn is_heading<'a>(line: &str, mut below: impl Iterator<Item = &'a str>) -> bool {
    let has_server = |line: &str| is_address(line) || cells(line).into_iter().any(line::is_number);
    is_words(line) && !line.starts_with("server ") && below.all(has_server)
}

fn is_words(text: &str) -> bool {
    !is_address(text) && !text.contains(|c: char| c.is_ascii_digit() || c == '{') && text != "localhost"
}

fn header(line: &str) -> anyhow::Result<Vec<Column>> {
    let column = |name: &str| {
        Ok(match name.to_lowercase().as_str() {
            "address" | "host" | "hostname" | "hosts" | "ip" | "node" | "nodes" | "server" | "servers" => {
                Column::Address
            }
            "id" | "name" => Column::Name,
            "port" => Column::Port,
            "weight" => Column::Weight,
            "zone" => Column::Zone,
            _ => bail!(
                "{} looks like a heading, and the columns can be address, port, name, weight and zone; \
                 take it out, or if it is a server, give its port",
                Quoted(name)
            ),
        })
    };
    let columns: Vec<_> =
        cells(line).into_iter().filter(|name| !name.is_empty()).map(column).collect::<anyhow::Result<_>>()?;
    let addresses = columns.iter().filter(|&&column| column == Column::Address).count();
    ensure!(addresses == 1 || columns.len() == 1, "one column must be the address, and a second one the name");
    Ok(columns)
}

fn row(columns: &[Column], line: &str) -> anyhow::Result<Server> {
    let cells = cells(line);
    let is_filled = |cell: &&str| !cell.is_empty();
    ensure!(!cells.iter().skip(columns.len()).any(is_filled), "it has more columns than the header");
    let cell = |wanted| cells.get(columns.iter().position(|&column| column == wanted)?).copied().filter(is_filled);
    let mut server = Server::at(cell(Column::Address).context("it has no address")?);
    if let Some(port) = cell(Column::Port) {
        server.address = line::with_port(&server.address, port)?;
    }
    server.name = cell(Column::Name).map(str::to_owned);
    server.fields.weight = cell(Column::Weight).map(line::weight).transpose()?;
    server.fields.zone = cell(Column::Zone).map(str::to_owned);
    Ok(server)
}
