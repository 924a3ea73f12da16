//! The rule for what a pool may hold: whatever is neither understood nor known to be harmless is refused by name.

use anyhow::anyhow;

use crate::ring::Quoted;

/// Names, with white space between them. One that ends in `*` stands for all that start so.
#[derive(Clone, Copy)]
pub struct Names(pub &'static str);

impl Names {
    pub fn has(self, name: &str) -> bool {
        let fits = |known: &str| known.strip_suffix('*').map_or(known == name, |start| name.starts_with(start));
        self.0.split_ascii_whitespace().any(fits)
    }
}

/// A word of a configuration, as a message shows it.
pub fn shown(word: &str) -> String {
    format!("`{}`", Quoted(word).to_string().replace('"', ""))
}

pub fn unknown(name: &str) -> anyhow::Error {
    anyhow!("{} is not known to be harmless, and may change where keys go", shown(name))
}

/// For what `--extra` may not hold.
pub fn moves_keys(name: &str) -> anyhow::Error {
    anyhow!("{} would change where keys go, which is for the ring to say", shown(name))
}

/// Refuses a name or an address that still has the marks of a template or an environment variable.
pub fn filled_in(word: &str) -> anyhow::Result<&str> {
    match word.contains(['$', '{', '}', '<', '>']) {
        true => Err(anyhow!("{} is a template or an environment variable; fill it in first", shown(word))),
        false => Ok(word),
    }
}
