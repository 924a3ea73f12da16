//! Small input types that accept what people mean and refuse the rest.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde::{Serialize, Serializer};
use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};

use crate::ring::{self, MAX_NODES, Quoted};

/// A struct that must be written as an object. serde would also fill one from an array.
pub struct Object<T>(pub T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Fields<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Fields<T> {
            type Value = T;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a JSON object")
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
                T::deserialize(MapAccessDeserializer::new(map))
            }
        }
        deserializer.deserialize_map(Fields(PhantomData)).map(Object)
    }
}

/// An id: a string, or an integer standing for its decimal text.
pub struct Text(pub String);

/// An id by itself, or an object.
pub enum IdOr<T> {
    Id(String),
    Object(T),
}

struct IdVisitor<T>(&'static str, PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for IdVisitor<T> {
    type Value = IdOr<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0)
    }

    fn visit_str<E>(self, text: &str) -> Result<IdOr<T>, E> {
        Ok(IdOr::Id(text.to_owned()))
    }

    fn visit_u64<E>(self, integer: u64) -> Result<IdOr<T>, E> {
        Ok(IdOr::Id(integer.to_string()))
    }

    fn visit_i64<E>(self, integer: i64) -> Result<IdOr<T>, E> {
        Ok(IdOr::Id(integer.to_string()))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<IdOr<T>, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(IdOr::Object)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for IdOr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(IdVisitor("an id as a string, or a node as an object", PhantomData))
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // No object is a string, so asking for one refuses it in the usual words.
        let (IdOr::Id(text) | IdOr::Object(text)) =
            deserializer.deserialize_any(IdVisitor("an id as a string", PhantomData))?;
        Ok(Text(text))
    }
}

/// A list of nodes or ids. Parsing stops at more than any ring can hold, which bounds its memory.
pub struct Capped<T>(pub Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Capped<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Items<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a list")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Vec<T>, A::Error> {
                let mut items = Vec::new();
                while let Some(item) = list.next_element()? {
                    if items.len() == MAX_NODES {
                        let usual = ring::Limits::default().nodes;
                        return Err(Error::custom(format!(
                            "too many entries; the limit is {usual} nodes by default, and never over {MAX_NODES}"
                        )));
                    }
                    items.push(item);
                }
                Ok(items)
            }
        }
        deserializer.deserialize_seq(Items(PhantomData)).map(Capped)
    }
}

/// A node's `meta`. A plain map would keep the last of two equal names without a word.
pub struct Meta(pub BTreeMap<String, String>);

impl<'de> Deserialize<'de> for Meta {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entries;
        impl<'de> Visitor<'de> for Entries {
            type Value = Meta;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an object of strings")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Meta, A::Error> {
                let mut meta = BTreeMap::new();
                while let Some((name, value)) = map.next_entry::<String, String>()? {
                    if meta.contains_key(&name) {
                        return Err(Error::custom(format!("{} is a duplicate", Quoted(&name))));
                    }
                    if meta.len() > ring::MAX_META_BYTES {
                        return Err(Error::custom(format!("meta is over the limit of {} bytes", ring::MAX_META_BYTES)));
                    }
                    meta.insert(name, value);
                }
                Ok(Meta(meta))
            }

            /// PHP encodes an empty map as `[]`.
            fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Meta, A::Error> {
                match list.next_element::<serde::de::IgnoredAny>()? {
                    None => Ok(Meta(BTreeMap::new())),
                    Some(_) => Err(Error::invalid_type(serde::de::Unexpected::Seq, &self)),
                }
            }
        }
        deserializer.deserialize_any(Entries)
    }
}

/// A weight. A whole one is written without a fraction, as it was most likely given.
pub struct Weight(pub f64);

impl Serialize for Weight {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.fract() == 0.0 { serializer.serialize_u64(self.0 as u64) } else { serializer.serialize_f64(self.0) }
    }
}

/// Gives a core enum its wire form: its name, read in any letter case.
macro_rules! by_name {
    ($name:ident, $core:ty, $description:literal) => {
        #[derive(Clone, Copy)]
        pub struct $name(pub $core);

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.0.name())
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let given = String::deserialize(deserializer)?;
                let found = <$core>::ALL.into_iter().find(|value| value.name().eq_ignore_ascii_case(&given));
                found.map($name).ok_or_else(|| {
                    Error::custom(format!(
                        "{} is not one of {}",
                        Quoted(&given),
                        <$core>::ALL.map(<$core>::name).join(", ")
                    ))
                })
            }
        }

        impl utoipa::PartialSchema for $name {
            fn schema() -> RefOr<Schema> {
                let names = <$core>::ALL.map(<$core>::name);
                ObjectBuilder::new()
                    .schema_type(Type::String)
                    .description(Some($description))
                    .enum_values(Some(names))
                    .into()
            }
        }

        impl utoipa::ToSchema for $name {}
    };
}

by_name!(
    Algorithm,
    ring::Algorithm,
    "How keys are placed. Each but `balanced` gives the answers of the software it is named after."
);
by_name!(
    HashFunction,
    ring::HashName,
    "`flexihash` takes `crc32`, `md5`, `djbx33a` or `djbx33a-php64`. `twemproxy` takes `fnv1a_64` or `md5`."
);
by_name!(
    NodeState,
    ring::State,
    "`up` or `down` as an operator set it; `expired` while an `up` node's heartbeats have stopped. Only `up` nodes are answers."
);
