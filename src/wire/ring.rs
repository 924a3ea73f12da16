use std::fmt;

use indexmap::IndexMap;
use serde::de::{Error, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use super::values::Capped;
use super::{Node, NodeEntry, NodeInput, Problem, Result, node};
use crate::catalog::Snapshot;
use crate::ring::{self, Accepts, PlacementSpec, Quoted, Setting, SettingValue, Settings};
use crate::rules::RingSpec;

/// One version of a ring. It has the settings that its algorithm takes, and no others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Ring {
    #[schema(example = "cache")]
    pub name: String,
    /// Rises with every change.
    #[schema(example = 7)]
    pub version: u64,
    #[schema(value_type = Algorithm)]
    pub algorithm: String,
    /// In JSON, each is a field of the ring itself.
    #[serde(flatten, deserialize_with = "known_settings")]
    #[schema(ignore)]
    pub settings: Settings,
    /// The two characters that enclose the part of a key to hash.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hash_tag: Option<String>,
    /// How many nodes hold a key.
    #[schema(example = 1)]
    pub copies: u32,
    pub nodes: Vec<Node>,
}

/// A ring to write. A field that is left out keeps its value, or starts at the algorithm's default.
/// A setting that the algorithm does not take is refused.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct RingInput {
    /// `ketama` for a new ring. A new algorithm starts from its own defaults.
    #[schema(value_type = Option<Algorithm>)]
    pub algorithm: Option<String>,
    /// In JSON, each is a field of the ring itself.
    #[serde(flatten)]
    #[schema(ignore)]
    pub settings: Settings,
    /// Two characters, such as `{}`: where a key has text between them, only that is hashed.
    pub hash_tag: Option<String>,
    /// How many nodes hold a key, which is the default `n` of a list lookup. It starts at 1.
    pub copies: Option<u32>,
    /// Replaces the list, except that an unlisted node with a TTL stays. A node may be just its id.
    #[schema(value_type = Option<Vec<NodeInput>>)]
    pub nodes: Option<Vec<NodeEntry>>,
    /// If given, it must be the name in the path.
    pub name: Option<String>,
    /// Ignored, so that what was read can be sent back. Use `If-Match` for a conditional write.
    pub version: Option<u64>,
}

/// The rings that the caller may read, by name.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RingList {
    pub rings: Vec<RingSummary>,
}

/// A ring without its nodes.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RingSummary {
    #[schema(example = "cache")]
    pub name: String,
    #[schema(value_type = Algorithm)]
    pub algorithm: String,
    #[schema(example = 7)]
    pub version: u64,
    /// Counts nodes in every state.
    #[schema(example = 3)]
    pub node_count: u64,
}

/// The schema of an algorithm's name.
struct Algorithm;

impl utoipa::PartialSchema for Algorithm {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        let description =
            "How keys are placed. Each but `balanced` gives the answers of the software it is named after.";
        let text = utoipa::openapi::ObjectBuilder::new().schema_type(utoipa::openapi::Type::String);
        text.description(Some(description)).enum_values(Some(ring::Algorithm::names())).into()
    }
}

impl ToSchema for Algorithm {}

impl From<&Snapshot> for Ring {
    fn from(snapshot: &Snapshot) -> Ring {
        let definition = snapshot.definition();
        let placement = &definition.placement;
        Ring {
            name: snapshot.name.to_string(),
            version: snapshot.head.version,
            algorithm: placement.algorithm().name.to_owned(),
            settings: placement.settings().clone(),
            hash_tag: placement.hash_tag.map(|tag| tag.to_string()),
            copies: definition.copies,
            nodes: Node::all(definition),
        }
    }
}

impl RingSummary {
    pub(crate) fn new(name: &str, version: u64, definition: &ring::Definition) -> RingSummary {
        let (algorithm, node_count) = (definition.placement.algorithm().name.to_owned(), definition.nodes.len() as u64);
        RingSummary { name: name.to_owned(), algorithm, version, node_count }
    }
}

impl RingInput {
    const FIELDS: [&str; 6] = ["algorithm", "hash_tag", "copies", "nodes", "name", "version"];

    pub(crate) fn into_spec_of(self, path_name: &str) -> Result<RingSpec> {
        if let Some(name) = self.name.filter(|name| name != path_name) {
            let (name, path_name) = (Quoted(&name), Quoted(path_name));
            return Err(Problem::invalid(format!(
                "name {name} differs from {path_name} in the path; leave it out to copy a ring"
            )));
        }
        let algorithm = self.algorithm.as_deref().map(ring::Algorithm::named).transpose();
        let algorithm = algorithm.map_err(|invalid| Problem::invalid(format!("algorithm: {invalid}")))?;
        Ok(RingSpec {
            placement: PlacementSpec { algorithm, settings: self.settings, hash_tag: self.hash_tag },
            copies: self.copies,
            nodes: self.nodes.map(|nodes| node::specs("nodes", nodes)).transpose()?,
        })
    }
}

/// Written out because the settings are not fields of the type, and serde cannot both flatten and refuse unknown fields.
impl<'de> Deserialize<'de> for RingInput {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(RingInput::default())
    }
}

impl<'de> Visitor<'de> for RingInput {
    type Value = RingInput;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<RingInput, A::Error> {
        let mut seen = Vec::new();
        while let Some(field) = map.next_key::<String>()? {
            match (field.as_str(), Setting::named(&field)) {
                _ if seen.contains(&field) => return Err(Error::custom(format!("duplicate field `{field}`"))),
                ("algorithm", _) => self.algorithm = map.next_value()?,
                ("hash_tag", _) => self.hash_tag = map.next_value()?,
                ("copies", _) => self.copies = map.next_value()?,
                ("nodes", _) => self.nodes = map.next_value::<Option<_>>()?.map(|Capped(nodes)| nodes),
                ("name", _) => self.name = map.next_value()?,
                ("version", _) => drop(map.next_value::<IgnoredAny>()?),
                (_, Some(setting)) => {
                    self.settings.0.extend(next_setting(&mut map, setting)?.map(|value| (setting.name, value)))
                }
                (_, None) => {
                    let known: Vec<_> =
                        Self::FIELDS.into_iter().chain(Setting::all().iter().map(|known| known.name)).collect();
                    return Err(Error::custom(format!(
                        "unknown field `{field}`, expected one of `{}`",
                        known.join("`, `")
                    )));
                }
            }
            seen.push(field);
        }
        Ok(self)
    }
}

fn next_setting<'de, A: MapAccess<'de>>(map: &mut A, setting: &Setting) -> Result<Option<SettingValue>, A::Error> {
    Ok(match setting.accepts {
        Accepts::Whole { .. } => map.next_value::<Option<_>>()?.map(SettingValue::Whole),
        Accepts::OneOf(_) => map.next_value::<Option<_>>()?.map(SettingValue::Name),
        Accepts::Indexes { .. } => map.next_value::<Option<_>>()?.map(|Capped(indexes)| SettingValue::Indexes(indexes)),
    })
}

/// Passes over the fields of a later release.
fn known_settings<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Settings, D::Error> {
    let known = |(name, value): (String, serde_json::Value)| {
        Some((Setting::named(&name)?.name, serde_json::from_value(value).ok()?))
    };
    Ok(Settings(IndexMap::<_, _>::deserialize(deserializer)?.into_iter().filter_map(known).collect()))
}
