//! Query strings, decoded to bytes. axum's extractor would turn `%FF` into U+FFFD, changing a key.

use std::borrow::Cow;
use std::str::FromStr;

use serde::de::value::{Error, MapDeserializer};
use serde::de::{self, Deserialize, Deserializer, IntoDeserializer, Visitor};

use super::problem::{Problem, Result};
use crate::ring::Quoted;

/// For routes that take no parameters.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoQuery {}

/// A parameter's exact bytes.
pub struct RawBytes(pub Vec<u8>);

#[inline]
pub fn parse<'a, T: Deserialize<'a>>(query: Option<&'a str>) -> Result<T> {
    let pairs = query.unwrap_or_default().split('&').filter(|pair| !pair.is_empty()).map(|pair| {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        (percent_encoding::percent_decode_str(name).decode_utf8_lossy(), Value { name, encoded: value })
    });
    T::deserialize(MapDeserializer::new(pairs)).map_err(|error: Error| Problem::unexpected(&format!("query: {error}")))
}

struct Value<'a> {
    name: &'a str,
    encoded: &'a str,
}

impl Value<'_> {
    #[inline]
    fn bytes(&self) -> Vec<u8> {
        let spaced =
            if self.encoded.contains('+') { self.encoded.replace('+', " ").into() } else { Cow::from(self.encoded) };
        let mut bytes = Vec::with_capacity(spaced.len());
        bytes.extend(percent_encoding::percent_decode_str(&spaced));
        bytes
    }

    fn text(&self) -> Result<String, Error> {
        String::from_utf8(self.bytes()).map_err(|_| self.expected("UTF-8 text"))
    }

    fn parsed<T: FromStr>(&self, expected: &str) -> Result<T, Error> {
        self.text()?.to_ascii_lowercase().parse().map_err(|_| self.expected(expected))
    }

    fn expected(&self, expected: &str) -> Error {
        de::Error::custom(format!("`{}` must be {expected}, not {}", self.name, Quoted(self.encoded)))
    }
}

impl<'de> IntoDeserializer<'de, Error> for Value<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Value<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_string(self.text()?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_byte_buf(self.bytes())
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_bool(self.parsed("true or false")?)
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let text = self.text()?;
        let digits = text.split_once('.').filter(|(_, fraction)| fraction.bytes().all(|digit| digit == b'0'));
        let number = digits.map_or(text.as_str(), |(whole, _)| whole).parse();
        visitor.visit_u64(number.map_err(|_| self.expected("a whole number, not negative"))?)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, names: &[&str], visitor: V) -> Result<V::Value, Error> {
        let text = self.text()?;
        let name = names.iter().find(|name| name.eq_ignore_ascii_case(&text));
        visitor.visit_enum(name.copied().ok_or_else(|| self.expected(&names.join(" or ")))?.into_deserializer())
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 u32 f32 f64 char str string bytes unit unit_struct newtype_struct seq tuple
        tuple_struct map struct identifier ignored_any
    }
}

impl<'de> Deserialize<'de> for RawBytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Taker;
        impl Visitor<'_> for Taker {
            type Value = RawBytes;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("bytes")
            }

            fn visit_byte_buf<E>(self, bytes: Vec<u8>) -> Result<RawBytes, E> {
                Ok(RawBytes(bytes))
            }
        }
        deserializer.deserialize_byte_buf(Taker)
    }
}
