//! A ring as tidy YAML, which `apply` reads back to the same answers.

use super::text;
use crate::ring::{Definition, Node, ProxySettings, SettingValue};
use crate::wire::Table;

/// One document, which starts with the notes as comments.
pub fn document(name: &str, ring: &Definition, notes: &[String]) -> String {
    let placement = &ring.placement;
    let mut lines = Vec::from_iter(notes.iter().map(|note| format!("# {}", note.replace(needs_escape, " "))));
    lines.push(format!("name: {}", scalar(name)));
    lines.extend(ring.mode.map(|mode| format!("mode: {}", mode.name())));
    lines.push(format!("algorithm: {}", placement.algorithm().name));
    lines.extend(placement.settings().0.iter().map(|(name, value)| match value {
        SettingValue::Name(text) => format!("{name}: {}", scalar(text)),
        value => format!("{name}: {value}"),
    }));
    // Left out, these would keep whatever the ring has there.
    lines.push(format!("hash_tag: {}", quoted(&placement.hash_tag.map(|tag| tag.to_string()).unwrap_or_default())));
    lines.extend(ProxySettings::apply_to(placement.algorithm().name).then(|| format!("proxy: {}", placement.proxy)));
    lines.push(format!("copies: {}", ring.copies));
    lines.push(if ring.nodes.is_empty() { "nodes: []" } else { "nodes:" }.to_owned());
    lines.extend(ring.nodes.values().map(|node| format!("  - {}", node_text(node))));
    if let Some(Table { nodes, owners }) = Table::of(ring) {
        let nodes = Vec::from_iter(nodes.iter().map(|id| quoted(id))).join(", ");
        lines.push(
            "# Which node holds each slot. After you change the nodes above, apply the file and export it again."
                .to_owned(),
        );
        lines.push(format!("table:\n  nodes: [{nodes}]\n  owners: \"{owners}\""));
    }
    lines.join("\n") + "\n"
}

/// Only the fields that are not at their defaults.
fn node_text(node: &Node) -> String {
    let seconds = |seconds: u32| (seconds > 0).then(|| seconds.to_string());
    let labels = node.meta.iter().map(|(name, value)| format!("\n      {}: {}", scalar(name), scalar(value)));
    let fields = [
        ("address", node.address.as_deref().map(scalar)),
        ("weight", (node.weight != 1.0).then(|| node.weight.to_string())),
        ("zone", node.zone.as_deref().map(scalar)),
        ("state", node.down.then(|| "down".to_owned())),
        ("ttl_seconds", seconds(node.ttl_seconds)),
        ("forget_seconds", seconds(node.forget_seconds)),
        ("self_registered", node.self_registered.then(|| "true".to_owned())),
        ("checked", node.checked.then(|| "true".to_owned())),
    ];
    let mut text: String =
        fields.into_iter().filter_map(|(name, value)| Some(format!("\n    {name}: {}", value?))).collect();
    if !node.meta.is_empty() {
        text += "\n    meta:";
        text.extend(labels);
    }
    format!("{}{}{text}", if text.is_empty() { "" } else { "id: " }, scalar(&node.id))
}

/// Without quotes only where every YAML reader takes it as that text.
fn scalar(text: &str) -> String {
    let is_word = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && !["null", "true", "false", "yes", "no", "on", "off", "y", "n"].contains(&&*text.to_ascii_lowercase());
    let is_address = text.starts_with(|c: char| c.is_ascii_digit()) && text.matches('.').count() >= 3;
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "._-:/".contains(c)) && !text.ends_with(':');
    if is_plain && (is_word || is_address) { text.to_owned() } else { quoted(text) }
}

pub fn quoted(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        ..='\u{ffff}' if needs_escape(c) => format!("\\u{:04x}", u32::from(c)),
        _ if needs_escape(c) => format!("\\U{:08x}", u32::from(c)),
        _ => c.to_string(),
    };
    format!("\"{}\"", String::from_iter(text.chars().map(escape)))
}

/// YAML also refuses the last two code points of the first plane.
fn needs_escape(c: char) -> bool {
    text::is_unprintable(c) || matches!(c, '\u{fffe}' | '\u{ffff}')
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::files::rings;

    #[test]
    fn whatever_is_written_reads_back_the_same() {
        let texts = [
            "null",
            "~",
            "No",
            "0x10",
            "1e3",
            "12:30",
            "a:",
            "a: b",
            "a #b",
            "- a",
            "*a",
            "[::1]:80",
            "'",
            "\"\\",
            "é\u{2028}😀",
            "<<",
            "a\u{202e}b\u{e0041}",
        ];
        let nodes = texts.map(|text| json!({"id": text, "address": format!("{text}."), "zone": text, "weight": 0.25, "meta": {text: text}}));
        for ring in [
            json!({"algorithm": "balanced", "slots": 64, "hash_tag": "{}", "nodes": nodes}),
            json!({"algorithm": "dubbo", "arguments": [1, 0], "copies": 2, "nodes": texts}),
            json!({"algorithm": "haproxy", "avalanche": false, "nodes": [{"id": "1", "state": "down", "ttl_seconds": 5}]}),
            json!({"algorithm": "balanced", "nodes": []}),
        ] {
            let ring = rings::define("r", ring).unwrap();
            let text = document("r", &ring, &["a\nname: b".to_owned()]);
            let (name, read) = rings::parse(&text).unwrap().remove(0);
            assert_eq!(rings::define(&name, read).unwrap(), ring, "{text}");
        }
    }
}
