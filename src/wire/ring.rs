use std::fmt;

use indexmap::IndexMap;
use serde::de::{Error, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use super::values::{Capped, Whole};
use super::{HandoffSummary, Mode, Node, NodeEntry, NodeInput, Problem, Result, Table, node};
use crate::catalog::Snapshot;
use crate::ring::algorithm::Weights;
use crate::ring::{self, Accepts, PlacementSpec, ProxySettings, Quoted, Setting, SettingValue, Settings};
use crate::rules::RingSpec;

/// One version of a ring. It has the settings that its algorithm takes, and no others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Ring {
    #[schema(example = "cache")]
    pub name: String,
    /// Rises with every change.
    #[schema(example = 7)]
    pub version: u64,
    /// Left out until someone says. Until then, the ring gives no holders and takes no handoff.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    #[schema(value_type = Algorithm)]
    pub algorithm: String,
    /// In JSON, each is a field of the ring itself.
    #[serde(flatten, deserialize_with = "known_settings")]
    #[schema(ignore)]
    pub settings: Settings,
    /// The two characters that enclose the part of a key to hash.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hash_tag: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy: Option<ProxySettings>,
    /// How many nodes hold a key.
    #[schema(example = 1)]
    pub copies: u32,
    /// In the ring's order, and then those that are pending.
    pub nodes: Vec<Node>,
    /// Present during a handoff.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handoff: Option<HandoffSummary>,
    /// True if it is a data ring that has been restored or undeleted. It gives no holders until it is confirmed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unconfirmed: bool,
}

/// A ring to write. A field that is left out keeps its value, or starts at the algorithm's default.
/// A setting that the algorithm does not take is refused.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct RingInput {
    /// A new ring has none. Changing it from `data`, or to `data` while a node is out, is doubted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// `ketama` for a new ring. A new algorithm starts from its own defaults.
    #[schema(value_type = Option<Algorithm>)]
    pub algorithm: Option<String>,
    /// In JSON, each is a field of the ring itself.
    #[serde(flatten)]
    #[schema(ignore)]
    pub settings: Settings,
    /// Two characters, such as `{}`: where a key has text between them, only that is hashed.
    pub hash_tag: Option<String>,
    /// Replaces them all, so `{}` leaves none. Changing them is a remap.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy: Option<ProxySettings>,
    /// How many nodes hold a key, which is the default `n` of a list lookup. It starts at 1.
    pub copies: Option<u32>,
    /// Replaces the list, except that an unlisted node that is `self_registered` stays. A node may be just its id.
    #[schema(value_type = Option<Vec<NodeInput>>)]
    pub nodes: Option<Vec<NodeEntry>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<Table>,
    /// If given, it must be the name in the path.
    pub name: Option<String>,
    /// Ignored, so that what was read can be sent back. Use `If-Match` for a conditional write.
    pub version: Option<u64>,
}

/// The rings that the caller may read, by name.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RingList {
    pub rings: Vec<RingSummary>,
    /// With `deleted=true`: the deleted rings that a rollback can still bring back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deleted: Option<Vec<DeletedRing>>,
}

/// A deleted ring that is still kept, with its history and tracked keys.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct DeletedRing {
    #[schema(example = "cache")]
    pub name: String,
    /// Its last version. Roll back to it to bring the ring back as it was.
    #[schema(example = 7)]
    pub version: u64,
    /// When it was deleted.
    #[schema(format = DateTime, example = "2027-01-02T09:30:00.123Z")]
    pub at: String,
}

/// The algorithms that this server has.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AlgorithmList {
    /// The default is first.
    pub algorithms: Vec<AlgorithmSummary>,
}

/// An algorithm, and what it takes.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AlgorithmSummary {
    #[schema(value_type = Algorithm)]
    pub name: String,
    /// When to choose it, in a few words.
    #[schema(example = "the usual choice")]
    pub about: String,
    /// The weights that it can honour: `any`, `whole` or `none`.
    #[schema(example = "any")]
    pub weights: String,
    pub settings: Vec<SettingSummary>,
}

/// A setting of an algorithm, which is a field of its rings.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SettingSummary {
    #[schema(example = "points")]
    pub name: String,
    #[schema(example = "how many points a node of weight 1 has")]
    pub about: String,
    /// A number, a boolean, a name or a list of numbers, as any other value must be.
    #[schema(value_type = Value, example = 160)]
    pub default: SettingValue,
    /// The names that it takes, if it takes a name.
    pub choices: Vec<String>,
}

impl From<&ring::Algorithm> for AlgorithmSummary {
    fn from(algorithm: &ring::Algorithm) -> AlgorithmSummary {
        let setting = |setting: &Setting| SettingSummary {
            name: setting.name.to_owned(),
            about: setting.about.to_owned(),
            default: setting.default(),
            choices: setting.choices().iter().map(|&name| name.to_owned()).collect(),
        };
        let weights = match algorithm.weights {
            Weights::None => "none",
            Weights::Whole | Weights::UpTo256 => "whole",
            Weights::Any => "any",
        };
        AlgorithmSummary {
            name: algorithm.name.to_owned(),
            about: algorithm.about.to_owned(),
            weights: weights.to_owned(),
            settings: algorithm.settings.iter().map(setting).collect(),
        }
    }
}

/// A ring without its nodes.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RingSummary {
    #[schema(example = "cache")]
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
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
        let description = "How keys are placed. Each but `balanced` gives the answers of some other software.";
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
            mode: definition.mode.map(Mode::from),
            algorithm: placement.algorithm().name.to_owned(),
            settings: placement.settings().clone(),
            hash_tag: placement.hash_tag.map(|tag| tag.to_string()),
            proxy: Some(placement.proxy.clone()).filter(|proxy| !proxy.is_empty()),
            copies: definition.copies,
            nodes: Node::all(definition),
            handoff: HandoffSummary::of(definition),
            unconfirmed: definition.is_unconfirmed,
        }
    }
}

impl Ring {
    /// Its nodes, and those that only the other side of its handoff has.
    pub fn members(&self) -> impl Iterator<Item = &Node> {
        self.nodes.iter().chain(self.handoff.iter().flat_map(|handoff| &handoff.other_nodes))
    }
}

impl RingSummary {
    pub(crate) fn new(name: &str, version: u64, definition: &ring::Definition) -> RingSummary {
        let algorithm = definition.placement.algorithm().name.to_owned();
        let node_count = (definition.nodes.len() + definition.pending.len()) as u64;
        RingSummary { name: name.to_owned(), mode: definition.mode.map(Mode::from), algorithm, version, node_count }
    }
}

impl RingInput {
    const FIELDS: [&str; 9] = ["mode", "algorithm", "hash_tag", "proxy", "copies", "nodes", "table", "name", "version"];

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
            mode: self.mode.map(Into::into),
            placement: PlacementSpec { algorithm, settings: self.settings, hash_tag: self.hash_tag, proxy: self.proxy },
            copies: self.copies,
            table: self.table.map(Table::into_spec).transpose()?.map(Box::new),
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
                ("mode", _) => self.mode = map.next_value()?,
                ("algorithm", _) => self.algorithm = map.next_value()?,
                ("hash_tag", _) => self.hash_tag = map.next_value()?,
                ("proxy", _) => self.proxy = map.next_value()?,
                ("copies", _) => self.copies = map.next_value::<Option<_>>()?.map(|Whole(copies)| copies),
                ("nodes", _) => self.nodes = map.next_value::<Option<_>>()?.map(|Capped(nodes)| nodes),
                ("table", _) => self.table = map.next_value()?,
                ("name", _) => self.name = map.next_value()?,
                ("version" | "handoff" | "unconfirmed", _) => drop(map.next_value::<IgnoredAny>()?),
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
        Accepts::Whole { .. } => map.next_value::<Option<_>>()?.map(|Whole(number)| SettingValue::Whole(number)),
        Accepts::Flag { .. } => map.next_value::<Option<_>>()?.map(SettingValue::Flag),
        Accepts::OneOf(_) => map.next_value::<Option<_>>()?.map(SettingValue::Name),
        Accepts::Indexes { .. } => map
            .next_value::<Option<_>>()?
            .map(|Capped(indexes)| SettingValue::Indexes(indexes.into_iter().map(|Whole(index)| index).collect())),
    })
}

/// Passes over the fields of a later release.
fn known_settings<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Settings, D::Error> {
    let known = |(name, value): (String, serde_json::Value)| {
        Some((Setting::named(&name)?.name, serde_json::from_value(value).ok()?))
    };
    Ok(Settings(IndexMap::<_, _>::deserialize(deserializer)?.into_iter().filter_map(known).collect()))
}
