//! Finds a password in an id or an address, so that no log or history repeats it.

use std::borrow::Cow;
use std::ops::Range;

/// How the names of parameters and labels that hold one end.
const NAMES: [&str; 13] = [
    "password",
    "passwd",
    "passphrase",
    "pass",
    "pwd",
    "auth",
    "secret",
    "token",
    "credentials",
    "apikey",
    "accesskey",
    "privatekey",
    "secretkey",
];

pub const HIDDEN: &str = "***";

/// The text with any password in it hidden. It is borrowed if there is none.
pub fn without_password(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    if let Some(password) = before_host(&text) {
        text.to_mut().replace_range(password, HIDDEN);
    }
    let names: Vec<usize> =
        text.rmatch_indices('=').map(|(at, _)| at).filter(|&at| names_a_password(&text[..at])).collect();
    for start in names.into_iter().map(|at| at + 1) {
        let end = text[start..].find(['&', ',', ';', ' ']).map_or(text.len(), |length| start + length);
        text.to_mut().replace_range(start..end, HIDDEN);
    }
    text
}

pub fn names_a_password(name: &str) -> bool {
    // Only the end matters, and a text with many `=` would otherwise be gone over for each.
    let end = &name[name.floor_char_boundary(name.len().saturating_sub(32))..];
    let letters = end.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphabetic(), "");
    NAMES.iter().any(|ending| letters.ends_with(ending)) && !letters.ends_with("bypass")
}

/// The password in `scheme://user:password@host`, or in the same without a scheme.
fn before_host(text: &str) -> Option<Range<usize>> {
    let end = text.rfind('@')?;
    let start = text[..end].find("://").map_or(0, |scheme| scheme + 3);
    let Some((user, password)) = text[start..end].split_once(':') else {
        // Redis clients take a lone name for the password.
        return (text.starts_with("redis") && (1..end).contains(&start)).then_some(start..end);
    };
    // A port, as in `host:6379@16379` or `http://host:80/@name`.
    let after_digits = password.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_port = if start == 0 { after_digits.is_empty() } else { after_digits.starts_with('/') };
    (!password.is_empty() && !is_port && !user.starts_with('[')).then_some(start + user.len() + 1..end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_are_hidden_and_nothing_else_is() {
        for (text, shown) in [
            ("redis://:hunter2@h:6379/0", "redis://:***@h:6379/0"),
            ("rediss://hunter2@h", "rediss://***@h"),
            ("amqp://u:123456@h", "amqp://u:***@h"),
            ("u:p@ss/é@h:1", "u:***@h:1"),
            ("tcp://h:6379?weight=1&AUTH=hunter2&db=1", "tcp://h:6379?weight=1&AUTH=***&db=1"),
            ("h?sslPassword=a&api_key=b&requirepass=c&key=d", "h?sslPassword=***&api_key=***&requirepass=***&key=d"),
            ("h:6379,password=a=b,auth[pass]=c", "h:6379,password=***,auth[pass]=***"),
        ] {
            assert_eq!(without_password(text), shown);
        }
        for text in ["rabbit@h", "redis@h", "10.0.0.1:6379@16379", "[::1]:6379@16379", "http://h:80/@me", "bypass=1"] {
            assert_eq!(without_password(text), text);
        }
    }
}
