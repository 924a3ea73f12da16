//! How a line stands for a key, and lines that are more likely a dump or a table than keys.

use std::borrow::Cow;

use clap::ValueEnum;

use crate::wire::Encoding;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Decode {
    /// Each line of text is a key as it stands, even if it looks like a table or a dump
    None,
    Base64,
    Hex,
    Percent,
    /// In double quotes with backslash escapes, as `redis-cli --no-raw` prints
    Redis,
}

impl Decode {
    /// Where every key is in quotes, a blank line is not the empty key.
    pub fn passes_over(self, line: &str) -> bool {
        self == Decode::Redis && line.trim_ascii().is_empty()
    }

    /// The key, or what the line should have been.
    pub fn key(self, line: &str) -> Result<Cow<'_, [u8]>, &'static str> {
        let bytes = line.as_bytes();
        // Spaces at the ends are dropped only where they cannot be part of the key.
        let key = match self {
            Decode::None => return Ok(bytes.into()),
            Decode::Base64 => Encoding::Base64.decode(bytes.trim_ascii()).ok_or("base64"),
            Decode::Hex => Encoding::Hex.decode(bytes.trim_ascii()).ok_or("hex"),
            Decode::Percent => Encoding::Percent.decode(bytes).ok_or("percent-encoded"),
            Decode::Redis => unquote(line.trim_ascii()).ok_or("quoted as `redis-cli --no-raw` does"),
        };
        key.map(Cow::Owned)
    }
}

/// What the first line shows the input to be, if not keys, and how to get keys from it.
pub fn mistaken_format(line: &str, decode: Option<Decode>) -> Option<&'static str> {
    let cells = |separator| line.split(separator).map(|cell| cell.trim().trim_matches('"')).collect::<Vec<_>>();
    let is_table = |separator: char| {
        let cells = cells(separator);
        let is_heading = |cell: &&str| ["key", "keys", "name", "id"].contains(&cell.to_lowercase().as_str());
        let is_number = |cell: &&str| {
            cell.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit()) && cell.parse::<f64>().is_ok()
        };
        let starts_quoted = line.starts_with('"') && line.contains(&format!("\"{separator}"));
        cells.len() > 1
            && (separator == '\t' || starts_quoted || cells.iter().any(is_heading) || cells[1..].iter().all(is_number))
    };
    Some(match decode {
        Some(Decode::None | Decode::Redis) => return None,
        _ if line.starts_with("key=") && line.contains(" exp=") => {
            "memcached's metadump; take the keys out with `sed -n 's/^key=\\([^ ]*\\).*/\\1/p'`, and pass --decode percent"
        }
        _ if line.starts_with("ITEM ") && line.ends_with(" s]") => {
            "memcached's cachedump; take the keys out with `cut -d' ' -f2`"
        }
        _ if unquote(line).is_some() => "a key in the quotes of redis-cli; pass --decode redis",
        _ if line == "[" || line.starts_with("[\"") => "a JSON list; take the keys out with `jq -r '.[]'`",
        _ if [',', ';', '\t'].into_iter().any(is_table) => {
            "a row of a table, such as CSV; give only the column of keys, with no heading and no quotes"
        }
        _ => return None,
    })
}

/// Reads `"a\xFF"`, which a listing may number as `1) "a\xFF"`.
fn unquote(line: &str) -> Option<Vec<u8>> {
    let (number, quoted) = line.split_once('"')?;
    let is_numbered = number.trim().strip_suffix(')').is_some_and(|digits| digits.parse::<u64>().is_ok());
    let mut bytes = quoted.strip_suffix('"').filter(|_| number.is_empty() || is_numbered)?.bytes();
    let mut key = Vec::new();
    while let Some(byte) = bytes.next() {
        key.push(match byte {
            b'"' => return None,
            b'\\' => match bytes.next()? {
                b'x' => *Encoding::Hex.decode(&[bytes.next()?, bytes.next()?])?.first()?,
                b'n' => b'\n',
                b'r' => b'\r',
                b't' => b'\t',
                b'a' => 7,
                b'b' => 8,
                escaped @ (b'"' | b'\\') => escaped,
                _ => return None,
            },
            plain => plain,
        });
    }
    Some(key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn redis_quoting_gives_back_the_bytes() {
        assert_eq!(unquote(r#""\xac\xed\x00 a\"\\\n\r\t\a\b""#).unwrap(), b"\xac\xed\x00 a\"\\\n\r\t\x07\x08");
        assert_eq!(unquote(r#" 12) """#).unwrap(), b"");
        for line in ["a", "\"", r#""a"b""#, r#""\xZZ""#, r#""\q""#, r#"x "a""#, r#""a\""#] {
            assert_eq!(unquote(line), None, "{line}");
        }
    }

    #[test]
    fn dumps_and_tables_are_told_from_keys() {
        for (line, format) in [
            ("key=user%3A0 exp=-1 la=1798889980 cas=1", "metadump"),
            ("ITEM user:1 [5 b; 0 s]", "cachedump"),
            ("\"user:1\"", "redis-cli"),
            ("1) \"user:1\"", "redis-cli"),
            ("[\"a\",\"b\"]", "JSON"),
            ("key,hits", "table"),
            ("Hits;\"Key\"", "table"),
            ("\"user:1\",hot", "table"),
            ("user:1,40,1.5", "table"),
            ("user:1\tcache-a", "table"),
        ] {
            assert!(mistaken_format(line, None).is_some_and(|found| found.contains(format)), "{line}");
            assert_eq!(mistaken_format(line, Some(Decode::None)), None);
        }
        for key in
            ["user:1", "key", "a,b", "two words", "key=value", "{\"id\":1}", "[::1]:80", "/a?b=1;c=2", "a,inf", ""]
        {
            assert_eq!(mistaken_format(key, None), None, "{key}");
        }
    }
}
