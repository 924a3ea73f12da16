//! Rings and nodes in YAML or JSON, as the JSON that the API takes.

use std::fmt;

use anyhow::{anyhow, bail};
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use serde_saphyr::Spanned;

use crate::ring::Setting;

/// Every other scalar is text, exactly as typed. YAML would make the id `0x10` into 16, the zone
/// `no` into false and the label `1.10` into 1.1.
fn is_typed(field: &str) -> bool {
    [
        "copies",
        "weight",
        "ttl_seconds",
        "forget_seconds",
        "version",
        "redis_db",
        "self_registered",
        "checked",
        "pending",
    ]
    .contains(&field)
        || Setting::named(field).is_some_and(|setting| setting.choices().is_empty())
}

const REPEATED_BYTES: usize = 64 << 20;
const REPEATED_EVENTS: usize = 1_000_000;

pub fn documents(text: &str) -> anyhow::Result<Vec<Value>> {
    // The parser's default budget is less than the server's limits allow. Only what anchors and aliases add needs a bound.
    let (bytes, events) = (text.len() + REPEATED_BYTES, text.len() + REPEATED_EVENTS);
    let budget = serde_saphyr::budget! {
        max_total_scalar_bytes: bytes, max_recorded_anchor_bytes: bytes,
        max_events: events, max_nodes: events, max_recorded_anchor_events: events,
        max_aliases: events, max_anchors: events, max_merge_keys: events, max_documents: events,
        max_reader_input_bytes: None, enforce_alias_anchor_ratio: false,
    };
    let options = serde_saphyr::options! { budget: budget, with_snippet: false };
    let documents =
        serde_saphyr::from_multiple_with_options::<Spanned<Yaml>>(text, options).map_err(|error| {
            match error.budget_breach().is_some() {
                true => {
                    anyhow!("it is nested too deeply, or its anchors and aliases add over 64 MiB or a million values")
                }
                false => error.into(),
            }
        });
    documents?.into_iter().map(|document| to_json(without_extensions(document), text, Place::Text)).collect()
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
        // Templates often put numbers and booleans in quotes.
        Yaml::Text(text) if let (Place::Typed, Ok(flag)) = (place, text.parse::<bool>()) => flag.into(),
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
                    (name, _) if is_typed(name) => Place::Typed,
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
