//! The files of a configuration: one, or all that `nginx -T` prints.

use std::cell::Cell;
use std::collections::BTreeMap;

use anyhow::{Context, bail, ensure};
use foldhash::HashSet;
use wildmatch::WildMatch;

use super::syntax::{Statement, statements};
use crate::proxies::harmless::shown;

/// How many statements and paths all includes together may go through, so that a small text cannot become a huge one.
const MOST_INCLUDED: usize = 200_000;

pub struct Files<'a> {
    /// In the order of the text.
    pub statements: Vec<Vec<Statement>>,
    /// Empty unless the text is from `nginx -T`. They are sorted, as nginx sorts those that match a pattern.
    by_path: BTreeMap<&'a str, usize>,
    /// That of the main file, where relative paths start.
    folder: &'a str,
    included: Cell<usize>,
}

impl<'a> Files<'a> {
    pub fn parse(text: &'a str) -> anyhow::Result<Files<'a>> {
        let mut files = Files { statements: Vec::new(), by_path: BTreeMap::new(), folder: "", included: Cell::new(0) };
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
                self.count(self.statements[file].len())?;
                ahead.extend(self.statements[file].iter().rev());
            }
        }
        Ok(expanded)
    }

    fn matching(&self, pattern: &str) -> anyhow::Result<Vec<usize>> {
        let whole = if pattern.starts_with('/') { pattern.to_owned() } else { format!("{}{pattern}", self.folder) };
        if let Some(&file) = self.by_path.get(whole.as_str()) {
            return Ok(vec![file]);
        }
        if self.by_path.is_empty() || !whole.contains(['*', '?']) || whole.contains('[') {
            bail!("`include` names {}, which is not in this text; import what `nginx -T` prints", shown(pattern));
        }
        self.count(self.by_path.len())?;
        // A wildcard stands for no slash, and for no dot that starts a name.
        let (matcher, shape) =
            (WildMatch::new(&whole), |path: &str| ["/", "/."].map(|part| path.matches(part).count()));
        let found = self.by_path.iter().filter(|(path, _)| shape(path) == shape(&whole) && matcher.matches(path));
        Ok(found.map(|(_, &file)| file).collect())
    }

    fn count(&self, more: usize) -> anyhow::Result<()> {
        self.included.update(|included| included + more);
        ensure!(self.included.get() <= MOST_INCLUDED, "the pools' includes come to over {MOST_INCLUDED} lines");
        Ok(())
    }
}
