//! The files of a configuration: one, or all that `nginx -T` prints.

use std::cell::Cell;
use std::collections::BTreeMap;

use anyhow::{Context, bail, ensure};
use foldhash::HashSet;
use wildmatch::WildMatch;

use super::syntax::{Statement, statements};
use crate::proxies::harmless::shown;

/// How many bytes the pools' includes may go through beyond the text's own, so that a small text cannot become a huge one.
const SPARE_BYTES: usize = 1 << 20;

pub struct Files<'a> {
    /// In the order of the text.
    pub statements: Vec<Vec<Statement>>,
    /// Empty unless the text is from `nginx -T`. They are sorted, as nginx sorts those that match a pattern.
    by_path: BTreeMap<&'a str, usize>,
    /// That of the main file, where relative paths start.
    folder: &'a str,
    bytes_left: Cell<usize>,
}

impl<'a> Files<'a> {
    pub fn parse(text: &'a str) -> anyhow::Result<Files<'a>> {
        let bytes_left = Cell::new(text.len() + SPARE_BYTES);
        let mut files = Files { statements: Vec::new(), by_path: BTreeMap::new(), folder: "", bytes_left };
        let (mut start, mut first_line, mut end) = (0, 1, 0);
        for (line, number) in text.split_inclusive('\n').zip(1..) {
            let path = line.trim().strip_prefix("# configuration file ").and_then(|rest| rest.strip_suffix(':'));
            // What `nginx -T 2>&1` says of the test comes first.
            let is_report = start == end && line.starts_with("nginx: ");
            if let Some(path) = path {
                files.statements.push(statements(&text[start..end], first_line)?);
                if files.by_path.is_empty() {
                    files.folder = path.rfind('/').map_or("", |slash| &path[..=slash]);
                }
                files.by_path.insert(path, files.statements.len());
            }
            end += line.len();
            if path.is_some() || is_report {
                (start, first_line) = (end, number + 1);
            }
        }
        files.statements.push(statements(&text[start..], first_line)?);
        Ok(files)
    }

    /// The statements, with those of the files that they include in place of each `include`.
    pub fn expand<'s>(&'s self, body: &'s [Statement]) -> anyhow::Result<Vec<&'s Statement>> {
        let (mut expanded, mut seen, mut ahead) = (Vec::new(), HashSet::default(), Vec::from_iter(body.iter().rev()));
        while let Some(statement) = ahead.pop() {
            let (line, pattern) = match (&statement.words[..], statement.end) {
                ([include, pattern], Some(';')) if include == "include" => (statement.line, pattern),
                _ => {
                    expanded.push(statement);
                    continue;
                }
            };
            for file in self.matching(pattern).with_context(|| format!("line {line}"))?.into_iter().rev() {
                ensure!(seen.insert(file), "line {line}: {} includes a file for the second time", shown(pattern));
                let words = self.statements[file].iter().flat_map(|statement| &statement.words);
                self.spend(self.statements[file].len() + words.map(String::len).sum::<usize>())?;
                ahead.extend(self.statements[file].iter().rev());
            }
        }
        Ok(expanded)
    }

    fn matching(&self, pattern: &str) -> anyhow::Result<Vec<usize>> {
        self.spend(self.folder.len())?;
        let whole = if pattern.starts_with('/') { pattern.to_owned() } else { format!("{}{pattern}", self.folder) };
        if let Some(&file) = self.by_path.get(whole.as_str()) {
            return Ok(vec![file]);
        }
        if self.by_path.is_empty() || !whole.contains(['*', '?']) || whole.contains('[') {
            bail!("`include` names {}, which is not in this text; import what `nginx -T` prints", shown(pattern));
        }
        let (start, wild) = whole.split_at(whole.find(['*', '?']).unwrap_or(0));
        // A wildcard stands for no slash, and for no dot that starts a name.
        let shape = |path: &str| ["/", "/."].map(|part| path.matches(part).count());
        let (matcher, wanted, mut found) = (WildMatch::new(wild), shape(&whole), Vec::new());
        for (path, &file) in self.by_path.range(start..) {
            let Some(end) = path.strip_prefix(start) else { break };
            self.spend(path.len() + end.len().saturating_mul(wild.len()))?;
            found.extend((shape(path) == wanted && matcher.matches(end)).then_some(file));
        }
        Ok(found)
    }

    /// Once they have run out, the text is refused whole.
    fn spend(&self, bytes: usize) -> anyhow::Result<()> {
        self.bytes_left.update(|left| left.saturating_sub(bytes));
        self.check_size()
    }

    pub fn check_size(&self) -> anyhow::Result<()> {
        ensure!(self.bytes_left.get() > 0, "its pools' includes add over 1 MiB to it; import a part at a time");
        Ok(())
    }
}
