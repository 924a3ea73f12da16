//! The flags of `export --format`.

use clap::Args;

use super::Format;

/// What a configuration needs that a ring does not say.
#[derive(Args, Clone)]
pub struct Choices {
    /// For nginx and HAProxy: what to hash, in the proxy's own terms [default: the ring's proxy.key, or else $request_uri or pathq]
    #[arg(long, requires = "format")]
    pub(super) key: Option<String>,
    /// For twemproxy: where the pool listens [default: 127.0.0.1:22121]
    #[arg(long, value_name = "ADDRESS", requires = "format")]
    pub(super) listen: Option<String>,
    /// For twemproxy: the servers speak Redis, not memcached, if the ring does not say so itself
    #[arg(long, requires = "format")]
    pub(super) redis: bool,
    /// A file of further settings for the pool, in the proxy's own syntax, such as keepalive or timeout
    #[arg(long, value_name = "FILE", requires = "format", value_parser = read_extra)]
    extra: Option<String>,
}

impl Format {
    /// Refuses flags that the format has no place for, and a key that would not stay one word.
    pub fn check(self, choices: &Choices) -> Result<(), &'static str> {
        let is_word =
            |key: &String| !key.is_empty() && key.chars().all(|c| c.is_ascii_graphic() && !"\"'\\#;".contains(c));
        match self {
            Format::Twemproxy | Format::Envoy if choices.key.is_some() => Err("--key is only for nginx and HAProxy"),
            _ if self != Format::Twemproxy && (choices.redis || choices.listen.is_some()) => {
                Err("--listen and --redis are only for twemproxy")
            }
            _ if !choices.key.iter().all(is_word) => Err("--key must be one word, with no quotes, backslash, # or ;"),
            _ => Ok(()),
        }
    }
}

impl Choices {
    pub(super) fn extra(&self) -> &str {
        self.extra.as_deref().unwrap_or_default()
    }

    pub(super) fn extra_lines(&self) -> Vec<String> {
        self.extra().lines().map(str::trim).filter(|line| !line.is_empty()).map(|line| format!("    {line}")).collect()
    }
}

fn read_extra(path: &str) -> anyhow::Result<String> {
    Ok(crate::files::text::read_file(path.as_ref())?.replace("\r\n", "\n").replace('\r', "\n"))
}
