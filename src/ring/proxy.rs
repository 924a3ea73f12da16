//! What a proxy's configuration says about keys, beyond where they go.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Invalid, Quoted, require};

const LONGEST_KEY: usize = 255;

/// What a proxy hashes, and what it speaks to the nodes, where that is not what `ringway export` would assume.
/// Lookups do not use it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ProxySettings {
    /// The key of nginx's `hash`, or the words after HAProxy's `balance`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(example = "$arg_room")]
    pub key: Option<String>,
    /// HAProxy's `http` or `tcp`, or twemproxy's `redis`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protocol: Option<String>,
    /// twemproxy's setting of that name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub redis_db: Option<u32>,
}

impl ProxySettings {
    /// Whether a ring under this algorithm may have any.
    pub fn apply_to(algorithm: &str) -> bool {
        Self::takes(algorithm).is_some()
    }

    pub fn is_empty(&self) -> bool {
        *self == ProxySettings::default()
    }

    /// Refuses what the algorithm's proxy has no place for, and a key that would not stay a key in its configuration.
    pub(super) fn check(&self, algorithm: &str) -> Result<(), Invalid> {
        let (syntax, protocols) = Self::takes(algorithm).unwrap_or_default();
        if let Some(key) = &self.key {
            let shown = Quoted(key);
            let syntax = syntax.ok_or_else(|| Invalid(format!("algorithm {algorithm} takes no proxy.key")))?;
            let fits = |c: char| (c == ' ' || c.is_ascii_graphic()) && !syntax.contains(c);
            require!(key.chars().all(fits), "proxy.key {shown} must be printable ASCII, with none of {syntax}");
            require!(
                !key.trim().is_empty() && key.len() <= LONGEST_KEY,
                "proxy.key {shown} must be 1 to {LONGEST_KEY} bytes"
            );
        }
        if let Some(protocol) = self.protocol.as_deref().filter(|protocol| !protocols.contains(protocol)) {
            let fix = if protocols.is_empty() {
                "leave it out".to_owned()
            } else {
                format!("use {}", protocols.join(" or "))
            };
            return Err(Invalid(format!(
                "algorithm {algorithm} does not take proxy.protocol {}; {fix}",
                Quoted(protocol)
            )));
        }
        require!(self.redis_db.is_none() || self.is_redis(), "proxy.redis_db needs the protocol redis");
        Ok(())
    }

    pub fn is_redis(&self) -> bool {
        self.protocol.as_deref() == Some("redis")
    }

    /// If the proxy has a key, the characters that would be syntax in it; and its protocols.
    fn takes(algorithm: &str) -> Option<(Option<&'static str>, &'static [&'static str])> {
        match algorithm {
            "nginx" => Some((Some("\"\\"), &[])),
            "haproxy" => Some((Some("\"'\\#$"), &["http", "tcp"])),
            "twemproxy" | "twemproxy-modula" => Some((None, &["redis"])),
            _ => None,
        }
    }
}

/// As JSON, which is YAML too.
impl fmt::Display for ProxySettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}
