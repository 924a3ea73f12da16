//! nginx's words, quotes and braces.

use anyhow::{Context, bail, ensure};

use crate::proxies::harmless::shown;

/// Words up to a `;`, `{` or `}`.
pub struct Statement {
    pub line: usize,
    pub words: Vec<String>,
    /// `None` if the text ends first.
    pub end: Option<char>,
}

impl Statement {
    pub fn name(&self) -> &str {
        self.words.first().map_or("", String::as_str)
    }

    /// Refuses what is not a directive that ends in a semicolon.
    pub fn check_simple(&self) -> anyhow::Result<()> {
        match (self.name(), self.end) {
            ("", Some(end)) => bail!("`{end}` is out of place; if this is a template, fill it in first"),
            (_, Some(';')) => Ok(()),
            (name, Some('{')) => bail!("{} opens a block, which is not known to be harmless", shown(name)),
            (name, _) => bail!("{} lacks its semicolon", shown(name)),
        }
    }
}

/// The Lua in a block is left out. `line` is the number of the text's first.
pub fn statements(text: &str, mut line: usize) -> anyhow::Result<Vec<Statement>> {
    let (mut all, mut words, mut word) = (Vec::new(), Vec::<String>::new(), None::<String>);
    let (mut first_line, mut quote, mut chars) = (line, None, text.chars());
    while let Some(c) = chars.next() {
        line += usize::from(c == '\n');
        first_line = if words.is_empty() && word.is_none() { line } else { first_line };
        // A brace belongs to a word in `${name}`, and a closing one does anywhere.
        let is_in_word = word.as_ref().is_some_and(|word| c == '}' || (c == '{' && word.ends_with('$')));
        let rest = chars.as_str();
        match c {
            '\\' => {
                line += usize::from(rest.starts_with('\n'));
                word.get_or_insert_default().extend(chars.next());
            }
            _ if quote == Some(c) => {
                // nginx asks this too. Without it, a stray quote would turn the pools that follow into text.
                let is_word_end = rest.chars().next().is_none_or(|next| next.is_whitespace() || ";{)".contains(next));
                ensure!(is_word_end, "line {first_line}: a quote is not closed where its word ends");
                quote = None;
                words.extend(word.take());
            }
            _ if quote.is_some() || is_in_word => word.get_or_insert_default().push(c),
            '"' | '\'' if word.is_none() => (quote, word) = (Some(c), Some(String::new())),
            '#' if word.is_none() => chars = rest_of_line(rest).chars(),
            ';' | '{' | '}' => {
                words.extend(word.take());
                let statement = Statement { line: first_line, words: std::mem::take(&mut words), end: Some(c) };
                if c == '{' && statement.name().ends_with("_by_lua_block") {
                    let after = past_lua(rest).with_context(|| format!("line {line}: the Lua block is not closed"))?;
                    line += rest[..rest.len() - after.len()].matches('\n').count();
                    chars = after.chars();
                }
                all.push(statement);
            }
            _ if c.is_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(c),
        }
    }
    ensure!(quote.is_none(), "line {first_line}: a quote is not closed");
    words.extend(word);
    all.extend((!words.is_empty()).then_some(Statement { line: first_line, words, end: None }));
    Ok(all)
}

/// The text from its first line break on.
fn rest_of_line(text: &str) -> &str {
    text.find('\n').map_or("", |end| &text[end..])
}

/// The text from the brace that closes a block of Lua, whose strings and comments may hold anything.
fn past_lua(mut text: &str) -> Option<&str> {
    let mut depth = 0usize;
    loop {
        let comment = text.strip_prefix("--");
        let long_bracket = comment.unwrap_or(text).strip_prefix('[').and_then(|rest| {
            let inside = rest.trim_start_matches('=');
            Some((format!("]{}]", &rest[..rest.len() - inside.len()]), inside.strip_prefix('[')?))
        });
        if let Some((closing, inside)) = long_bracket {
            text = inside.split_once(&closing)?.1;
            continue;
        }
        let mut chars = comment.map_or(text, rest_of_line).chars();
        let from_here = chars.as_str();
        match chars.next()? {
            '}' if depth == 0 => return Some(from_here),
            '}' => depth -= 1,
            '{' => depth += 1,
            quote @ ('"' | '\'') => loop {
                match chars.next()? {
                    '\\' => _ = chars.next(),
                    c if c == quote => break,
                    _ => {}
                }
            },
            _ => {}
        }
        text = chars.as_str();
    }
}
