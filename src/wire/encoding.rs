use std::borrow::Cow;

use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use super::values;

/// How keys that are not text are written in JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    /// Either alphabet, with or without padding.
    Base64,
    Hex,
    /// `%FF` is the byte FF, and `+` is itself.
    Percent,
}

impl Encoding {
    pub const NAMES: [(&str, Encoding); 3] = [("base64", Self::Base64), ("hex", Self::Hex), ("percent", Self::Percent)];

    /// `None` if the text is not in this encoding.
    pub fn decode(self, text: &[u8]) -> Option<Vec<u8>> {
        const ANY_PADDING: GeneralPurposeConfig =
            GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
        const ALPHABETS: [GeneralPurpose; 2] = [
            GeneralPurpose::new(&base64::alphabet::STANDARD, ANY_PADDING),
            GeneralPurpose::new(&base64::alphabet::URL_SAFE, ANY_PADDING),
        ];
        match self {
            Self::Base64 => ALPHABETS.iter().find_map(|alphabet| alphabet.decode(text).ok()),
            Self::Hex => hex::decode(text).ok(),
            Self::Percent => Some(percent_encoding::percent_decode(text).collect()),
        }
    }

    pub fn encode(self, key: &[u8]) -> String {
        match self {
            Self::Base64 => BASE64_STANDARD.encode(key),
            Self::Hex => hex::encode(key),
            Self::Percent => percent_encoding::percent_encode(key, percent_encoding::NON_ALPHANUMERIC).to_string(),
        }
    }

    /// A key in the encoding that was asked for. With none, it is itself if it is text, and else in base64.
    pub fn written(key: &[u8], asked: Option<Encoding>) -> (Cow<'_, str>, Option<Encoding>) {
        match (asked, str::from_utf8(key)) {
            (None, Ok(text)) => (text.into(), None),
            _ => {
                let encoding = asked.unwrap_or(Self::Base64);
                (encoding.encode(key).into(), Some(encoding))
            }
        }
    }
}

impl std::fmt::Display for Encoding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl<'de> Deserialize<'de> for Encoding {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        values::one_of(deserializer, &Self::NAMES)
    }
}
