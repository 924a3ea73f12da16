//! Files of rings, in YAML or JSON.

use anyhow::{Context, anyhow, bail, ensure};
use serde_json::{Map, Value};

use crate::files::yaml;
use crate::ring::{Definition, Quoted};
use crate::rules::{Change, Draft, Limits, RingSpec, Scope, check_ring_name};
use crate::wire::{self, RingInput};

/// Each ring's name and definition. A document is one ring, a list of them, or `rings:` with a
/// list or a map by name.
pub fn parse(text: &str) -> anyhow::Result<Vec<(String, Value)>> {
    let mut entries = Vec::new();
    for mut document in yaml::documents(text)? {
        if let Some(fields) = document.as_object().filter(|fields| fields.contains_key("rings")) {
            if let Some(stray) = fields.keys().find(|&name| name != "rings") {
                bail!(
                    "{} stands beside `rings`; indent it under a ring, or start its name with x- to have it ignored",
                    Quoted(stray)
                );
            }
            document = document["rings"].take();
            if let Value::Object(by_name) = document {
                if let Some((name, _)) = by_name.iter().find(|(name, ring)| is_holder(name, ring)) {
                    bail!(
                        "{} under `rings` would be made a ring; if it only holds an anchor, move it to the top level, \
                         and otherwise give it `name: {name}`",
                        Quoted(name)
                    );
                }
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

/// Whether an entry under `rings` is named as the keys that hold anchors are, and does not say that it is a ring.
fn is_holder(name: &str, ring: &Value) -> bool {
    name.starts_with("x-") && ring["name"] != name
}

/// What a server with the default limits would make of a new ring.
pub fn define(name: &str, ring: Value) -> anyhow::Result<Definition> {
    check_ring_name(name)?;
    let spec = wire::parse_value(ring).and_then(|ring: RingInput| ring.into_spec_of(name));
    define_spec(spec.map_err(|problem| anyhow!(problem.detail))?)
}

pub fn define_spec(spec: RingSpec) -> anyhow::Result<Definition> {
    let lapsed = Default::default();
    let mut draft = Draft::new(None, Limits::default(), &lapsed);
    draft.apply(&Change::Define { spec, remap: true }, Scope::AllNodes)?;
    draft.finish().context("it defines no ring")
}

/// Says so if the nodes were edited after the table was written. Servers that had different nodes in between then disagree.
pub fn outdated_table(name: &str, ring: &Value) -> Option<String> {
    ring.get("table")?;
    let table = wire::parse_value::<RingInput>(ring.clone()).ok()?.into_spec_of(name).ok()?.table?;
    (!table.is_that_of(&define(name, ring.clone()).ok()?)).then(|| {
        format!(
            "Note: the file's table for {name} is older than its nodes, so another server could place keys differently. \
             Once it is applied, export the ring again."
        )
    })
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
    fn a_ring_may_be_named_like_a_holder_if_it_says_so() {
        assert_eq!(parse("rings: {x-ray: {name: x-ray}}").unwrap()[0].0, "x-ray");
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
            ("rings:\n  x-common: &common {copies: 2}\n  a: {<<: *common}", "move it to the top level"),
        ] {
            let error = parse(text).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
