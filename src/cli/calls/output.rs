//! Text for people. Nothing that came from a server or a file can steer the terminal.

use std::borrow::Cow;

use crate::files::text::is_unprintable;

/// Shows the characters that are not printable as escapes.
pub fn printable(text: &str) -> Cow<'_, str> {
    escaping(text, is_unprintable, |c| c.escape_default().collect())
}

/// The same for JSON or a line of a log, whose own line ends and colours must stay. JSON means the same after it.
pub fn printable_json(text: &str) -> Cow<'_, str> {
    let escape = |c: char| c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect();
    escaping(text, |c| c > '~' && is_unprintable(c), escape)
}

fn escaping(text: &str, is_escaped: impl Fn(char) -> bool, escape: impl Fn(char) -> String) -> Cow<'_, str> {
    if !text.contains(&is_escaped) {
        return text.into();
    }
    text.chars().map(|c| if is_escaped(c) { escape(c) } else { c.to_string() }).collect()
}

pub fn percent(fraction: f64) -> String {
    match 100.0 * fraction {
        0.0 => "0%".to_owned(),
        ..0.01 => "<0.01%".to_owned(),
        percent => format!("{percent:.2}%"),
    }
}

/// Aligned columns, less those that are empty in every row.
pub fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let shown: Vec<usize> = (0..N).filter(|&column| rows.iter().any(|row| !row[column].is_empty())).collect();
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(shown.iter().map(|&column| headings[column]));
    table.add_rows(rows.iter().map(|row| shown.iter().map(|&column| printable(&row[column]))));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

/// The first few, and how many more there are.
pub fn some_of(ids: &[String]) -> String {
    const NAMED: usize = 10;
    match ids.split_at_checked(NAMED) {
        Some((named, rest @ [_, ..])) => format!("{} and {} more", named.join(", "), rest.len()),
        _ => ids.join(", "),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_reorders_or_hides_text_is_printed() {
        let text = "é\u{202e}\u{200b}\u{e0041}\u{9b}😀";
        assert_eq!(printable(text), r"é\u{202e}\u{200b}\u{e0041}\u{9b}😀");
        let json = serde_json::to_string(text).unwrap();
        assert_eq!(printable_json(&json), r#""é\u202e\u200b\udb40\udc41\u009b😀""#);
    }
}
