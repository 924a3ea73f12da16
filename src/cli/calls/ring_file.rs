//! Files of rings, in YAML or JSON.

use std::fmt;

use anyhow::{Context, anyhow, bail, ensure};
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use serde_saphyr::Spanned;

use crate::ring::Quoted;

/// Every other scalar is text, exactly as typed. YAML would make the id `0x10` into 16, the zone
/// `no` into false and the label `1.10` into 1.1.
const TYPED_FIELDS: [&str; 9] =
    ["points", "arguments", "slots", "copies", "weight", "ttl_seconds", "forget_seconds", "version", "self_registered"];

const REPEATED_BYTES: usize = 64 << 20;
const REPEATED_EVENTS: usize = 1_000_000;

/// Each ring's name and definition. A document is one ring, a list of them, or `rings:` with a
/// list or a map by name.
pub fn parse(text: &str) -> anyhow::Result<Vec<(String, Value)>> {
    // The parser's default budget is less than the server's limits allow. Only what anchors and aliases add needs a bound.
    let (bytes, events) = (text.len() + REPEATED_BYTES, text.len() + REPEATED_EVENTS);
    let budget = serde_saphyr::budget! {
        max_total_scalar_bytes: bytes, max_recorded_anchor_bytes: bytes,
        max_events: events, max_nodes: events, max_recorded_anchor_events: events,
        max_aliases: events, max_anchors: events, max_merge_keys: events, max_documents: events,
        max_reader_input_bytes: None, enforce_alias_anchor_ratio: false,
    };
    let options = serde_saphyr::options! { budget: budget, with_snippet: false };
    let mut entries = Vec::new();
    let documents =
        serde_saphyr::from_multiple_with_options::<Spanned<Yaml>>(text, options).map_err(|error| {
            match error.budget_breach().is_some() {
                true => {
                    anyhow!("it is nested too deeply, or its anchors and aliases add over 64 MiB or a million values")
                }
                false => error.into(),
            }
        });
    for document in documents? {
        let mut document = to_json(without_extensions(document), text, Place::Text)?;
        if let Some(fields) = document.as_object().filter(|fields| fields.contains_key("rings")) {
            if let Some(stray) = fields.keys().find(|&name| name != "rings") {
                bail!(
                    "{} stands beside `rings`; indent it under a ring, or start its name with x- to have it ignored",
                    Quoted(stray)
                );
            }
            document = document["rings"].take();
            if let Value::Object(by_name) = document {
                entries.extend(by_name.into_iter().map(|(name, ring)| (Some(name), ring)));
                continue;
            }
        }
        match document {
            Value::Array(rings) => entries.extend(rings.into_iter().map(|ring| (None, ring))),
            Value::Null => {}
            ring => entries.push((None, ring)),
        }
    }

    let mut rings = indexmap::IndexMap::new();
    for ((name, ring), number) in entries.into_iter().zip(1..) {
        let name = name.or_else(|| ring["name"].as_str().map(str::to_owned));
        let name = name.with_context(|| {
            let stray = ring.as_object().and_then(|fields| fields.iter().find(|(_, value)| value.is_object()));
            let stray =
                stray.map(|(key, _)| format!(", and {} is no field of a ring", Quoted(key))).unwrap_or_default();
            format!("ring {number} has no `name`{stray}; give each ring one, or list them by name under `rings:`")
        })?;
        if rings.insert(name.clone(), if ring.is_null() { Map::new().into() } else { ring }).is_some() {
            bail!("ring {name:?} is there twice");
        }
    }
    ensure!(!rings.is_empty(), "it holds no ring");
    Ok(rings.into_iter().collect())
}

/// Top-level keys that start with `x-` are there to hold anchors, as in a Compose file.
fn without_extensions(mut document: Spanned<Yaml>) -> Spanned<Yaml> {
    if let Yaml::Map(fields) = &mut document.value {
        fields.retain(|(name, _)| !name.starts_with("x-"));
    }
    document
}

enum Yaml {
    Null,
    Text(String),
    /// A number or a boolean, as YAML sees it.
    Typed(Value),
    List(Vec<Spanned<Yaml>>),
    Map(Vec<(String, Spanned<Yaml>)>),
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Text,
    Typed,
    Meta,
}

fn to_json(node: Spanned<Yaml>, source: &str, place: Place) -> anyhow::Result<Value> {
    let (span, line) = (node.defined.span(), node.defined.line());
    let as_typed = span
        .byte_offset()
        .zip(span.byte_len())
        .and_then(|(start, length)| source.get(start as usize..(start + length) as usize));
    Ok(match node.value {
        Yaml::Null => Value::Null,
        // YAML joins a list item that is indented too far to the one before it.
        Yaml::Text(text) if place != Place::Meta && as_typed.is_some_and(|typed| typed.trim().contains('\n')) => {
            bail!("line {line}: {text:?} runs over several lines; check the indentation")
        }
        // Templates often put numbers in quotes.
        Yaml::Text(text) if place == Place::Typed => text.parse().map_or_else(|_| text.into(), Value::Number),
        Yaml::Text(text) => text.into(),
        Yaml::Typed(value) if place == Place::Typed && !value.is_null() => value,
        Yaml::Typed(value) => as_typed.map_or(value, Value::from),
        Yaml::List(items) => {
            items.into_iter().map(|item| to_json(item, source, place)).collect::<anyhow::Result<_>>()?
        }
        Yaml::Map(fields) => {
            let is_node = fields.iter().any(|(name, _)| name == "id");
            let convert = |(name, value): (String, Spanned<Yaml>)| {
                let line = value.defined.line();
                let inner = match (name.as_str(), &value.value) {
                    _ if place == Place::Meta => Place::Meta,
                    ("meta", _) if is_node => Place::Meta,
                    ("nodes", Yaml::Null) => {
                        bail!("line {line}: `nodes` has no value; write [] for none, or leave it out to keep them")
                    }
                    ("hash_tag", Yaml::Map(_) | Yaml::List(_)) => {
                        bail!("line {line}: put `hash_tag` in quotes, as in \"{{}}\"")
                    }
                    (name, _) if TYPED_FIELDS.contains(&name) => Place::Typed,
                    _ => Place::Text,
                };
                Ok((name, to_json(value, source, inner)?))
            };
            fields.into_iter().map(convert).collect::<anyhow::Result<Map<_, _>>>()?.into()
        }
    })
}

impl<'de> Deserialize<'de> for Yaml {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Yaml, D::Error> {
        deserializer.deserialize_any(AnyYaml)
    }
}

struct AnyYaml;

macro_rules! typed {
    ($($visit:ident: $type:ty),*) => {$(
        fn $visit<E>(self, value: $type) -> Result<Yaml, E> {
            Ok(Yaml::Typed(value.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for AnyYaml {
    type Value = Yaml;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("YAML")
    }

    typed!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64);

    // Too large for JSON. Their text is taken from the source, as for the others.
    fn visit_i128<E: serde::de::Error>(self, value: i128) -> Result<Yaml, E> {
        self.visit_f64(value as f64)
    }

    fn visit_u128<E: serde::de::Error>(self, value: u128) -> Result<Yaml, E> {
        self.visit_f64(value as f64)
    }

    fn visit_unit<E>(self) -> Result<Yaml, E> {
        Ok(Yaml::Null)
    }

    fn visit_str<E>(self, text: &str) -> Result<Yaml, E> {
        Ok(Yaml::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Yaml, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose()).collect::<Result<_, _>>().map(Yaml::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Yaml, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Yaml::Map)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn ids_and_labels_stay_as_typed() {
        let text = "# 缓存\nname: 2024\npoints: '40'\nnodes:\n- 0x10\n- 007\n- &n 1e3\n- 123456789012345678901234567890\n\
                    - {id: 1.10, zone: no, weight: 0.5, address: *n, meta: {version: 1.10, ssd: true, 7: off}}";
        let last = json!({"id": "1.10", "zone": "no", "weight": 0.5, "address": "1e3", "meta": {"version": "1.10", "ssd": "true", "7": "off"}});
        let ring = json!({"name": "2024", "points": 40, "nodes": ["0x10", "007", "1e3", "123456789012345678901234567890", last]});
        assert_eq!(parse(text).unwrap(), [("2024".to_owned(), ring)]);
    }

    #[test]
    fn every_layout_gives_the_same_rings() {
        for text in [
            "rings:\n  a: {nodes: [😀]}\n  b: {}",
            "x-common: &common\n  nodes: [😀]\nrings:\n  a:\n    <<: *common\n  b: {}",
            "x-ids: &ids [😀]\nname: a\nnodes: *ids\n---\nname: b",
            "rings:\n- {name: a, nodes: [😀]}\n- name: b",
            "---\nname: a\nnodes: [😀]\n---\nname: b\n---\n",
            "[\r\n\t{\"name\":\"a\",\"nodes\":[\"\\ud83d\\ude00\"]},\r\n\t{\"name\":\"b\"}\r\n]",
        ] {
            let rings = parse(text).unwrap();
            assert_eq!(rings.iter().map(|(name, _)| name).collect::<Vec<_>>(), ["a", "b"], "{text}");
            assert_eq!(rings[0].1["nodes"], json!(["😀"]));
        }
    }

    #[test]
    fn anchors_and_aliases_cannot_make_a_small_file_huge() {
        let aliased = format!("x-id: &id {}\nname: r\nnodes: [{}]", "a".repeat(100_000), "*id,".repeat(30_000));
        let anchors: String = (0..60).map(|depth| format!("&a{depth} [")).collect();
        let nested = format!("name: r\nnodes: {anchors}{}{}", "a,".repeat(90_000), "]".repeat(60));
        for text in [aliased, nested] {
            let error = parse(&text).unwrap_err().to_string();
            assert!(error.contains("anchors and aliases"), "{error}");
        }
    }

    #[test]
    fn what_is_ambiguous_is_refused() {
        for (text, cause) in [
            ("", "no ring"),
            ("nodes: [a]", "no `name`"),
            ("sessions:\n  hash: md5", "\"sessions\" is no field"),
            ("- name: a\n- name: a", "twice"),
            ("name: a\nname: b", "duplicate"),
            ("name: r\nnodes:\n  - a\n   - b", "line 3"),
            ("name: r\nnodes:\n# - a", "[]"),
            ("name: r\nhash_tag: {}", "quotes"),
            ("common: {copies: 2}\nrings: {a: {}}", "\"common\" stands beside"),
        ] {
            let error = parse(text).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
