//! Small input types that accept what people mean and refuse the rest.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use serde::Serializer;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Unexpected, Visitor};

use crate::ring::{MAX_NODES, Quoted};
use crate::rules::{Limits, MAX_META_BYTES};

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
                        let usual = Limits::default().nodes;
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
                    if meta.len() > MAX_META_BYTES {
                        return Err(Error::custom(format!("meta is over the limit of {MAX_META_BYTES} bytes")));
                    }
                    meta.insert(name, value);
                }
                Ok(Meta(meta))
            }

            /// PHP encodes an empty map as `[]`.
            fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Meta, A::Error> {
                match list.next_element::<serde::de::IgnoredAny>()? {
                    None => Ok(Meta(BTreeMap::new())),
                    Some(_) => Err(Error::invalid_type(Unexpected::Seq, &self)),
                }
            }
        }
        deserializer.deserialize_any(Entries)
    }
}

/// An integer, which may be written as `2.0`. Languages with one type of number print it so.
pub struct Whole<T>(pub T);

impl<'de, T: TryFrom<i128> + Bounded> Deserialize<'de> for Whole<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Number<T>(PhantomData<T>);
        impl<T: TryFrom<i128> + Bounded> Visitor<'_> for Number<T> {
            type Value = T;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str(T::RANGE)
            }

            fn visit_i64<E: Error>(self, number: i64) -> Result<T, E> {
                T::try_from(number.into()).map_err(|_| E::invalid_value(Unexpected::Signed(number), &self))
            }

            fn visit_u64<E: Error>(self, number: u64) -> Result<T, E> {
                T::try_from(number.into()).map_err(|_| E::invalid_value(Unexpected::Unsigned(number), &self))
            }

            fn visit_f64<E: Error>(self, number: f64) -> Result<T, E> {
                // Beyond this, a double no longer tells one integer from the next.
                let is_exact = number.fract() == 0.0 && number.abs() <= 2f64.powi(53);
                let whole = T::try_from(number as i128).ok().filter(|_| is_exact);
                whole.ok_or_else(|| E::invalid_value(Unexpected::Float(number), &self))
            }
        }
        deserializer.deserialize_any(Number(PhantomData)).map(Whole)
    }
}

pub trait Bounded {
    const RANGE: &str;
}

impl Bounded for u32 {
    const RANGE: &str = "a whole number from 0 to 4294967295";
}

impl Bounded for u64 {
    const RANGE: &str = "a whole number, not negative";
}

impl Bounded for i32 {
    const RANGE: &str = "a whole number of 32 bits";
}

/// Reads one of these names, in any letter case.
pub fn one_of<'de, D: Deserializer<'de>, T: Copy>(deserializer: D, names: &[(&str, T)]) -> Result<T, D::Error> {
    let given = String::deserialize(deserializer)?;
    let found = names.iter().find(|(name, _)| name.eq_ignore_ascii_case(&given));
    found.map(|&(_, value)| value).ok_or_else(|| {
        let names: Vec<_> = names.iter().map(|&(name, _)| name).collect();
        Error::custom(format!("{} is not one of {}", Quoted(&given), names.join(", ")))
    })
}

pub fn required_whole<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    Whole::deserialize(deserializer).map(|Whole(number)| number)
}

/// Writes a whole weight without a fraction, as it was most likely given.
pub fn weight<S: Serializer>(&weight: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    if weight.fract() == 0.0 { serializer.serialize_u64(weight as u64) } else { serializer.serialize_f64(weight) }
}

// These read fields that may be left out or null, so that the public types can hold plain values.

pub fn whole<'de, D: Deserializer<'de>, T: TryFrom<i128> + Bounded>(deserializer: D) -> Result<Option<T>, D::Error> {
    Ok(Option::deserialize(deserializer)?.map(|Whole(number)| number))
}

pub fn id<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(Option::deserialize(deserializer)?.map(|Text(id)| id))
}

pub fn ids<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    Ok(list(deserializer)?.map(|ids| ids.into_iter().map(|Text(id)| id).collect()))
}

pub fn list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<Vec<T>>, D::Error> {
    Ok(Option::deserialize(deserializer)?.map(|Capped(items)| items))
}

pub fn object<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    Ok(Option::deserialize(deserializer)?.map(|Object(fields)| fields))
}

pub fn meta<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<BTreeMap<String, String>>, D::Error> {
    Ok(Option::deserialize(deserializer)?.map(|Meta(meta)| meta))
}
