//! What names, ids and other texts may hold.

use super::Error;
use crate::ring::{Quoted, require};

const MAX_TEXT_BYTES: usize = 255;

pub fn check_ring_name(name: &str) -> Result<(), Error> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "._:/-".contains(c);
    require!(name.chars().all(allowed), "ring name {} may hold only letters, digits and . _ : / -", Quoted(name));
    check_path_segment("ring name", name)
}

/// A ring's name in which `*` may stand for any text.
pub fn check_ring_pattern(pattern: &str) -> Result<(), Error> {
    require!(
        check_ring_name(&pattern.replace('*', "x")).is_ok(),
        "{} is neither a ring's name nor a pattern such as cache-*",
        Quoted(pattern)
    );
    Ok(())
}

pub fn check_follower_id(id: &str) -> Result<(), Error> {
    check_path_segment("follower id", id)
}

/// Text that names something in a URL.
pub fn check_path_segment(field: &str, text: &str) -> Result<(), Error> {
    require!(!text.is_empty(), "{field} is empty");
    require!(!matches!(text, "." | ".."), "{field} cannot be {text:?}, which clients drop from a URL's path");
    check_text(field, text)
}

/// Text that ends up in headers, logs and terminals.
pub fn check_text(field: &str, text: &str) -> Result<(), Error> {
    let shown = Quoted(text);
    if text.len() > MAX_TEXT_BYTES {
        let length = text.len();
        return Err(Error::OverLimit(format!("{field} {shown} is {length} bytes; the limit is {MAX_TEXT_BYTES}")));
    }
    require!(!text.contains(char::is_control), "{field} {shown} holds a control character; remove it");
    let blank = |c: char| c.is_whitespace() || c == '\u{feff}';
    require!(text.trim_matches(blank) == text, "{field} {shown} has a space at one end; remove it");
    Ok(())
}
