//! An algorithm's settings by name, as the API, the command line and the store pass them around.

use std::fmt;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Invalid, Quoted};

/// A setting that an algorithm takes. A name has the same type of value in every algorithm.
#[derive(Debug)]
pub struct Setting {
    pub name: &'static str,
    pub about: &'static str,
    pub accepts: Accepts,
}

/// The values that a setting takes, and its default.
#[derive(Clone, Copy, Debug)]
pub enum Accepts {
    Whole {
        default: u32,
    },
    Flag {
        default: bool,
    },
    /// The first is the default.
    OneOf(&'static [&'static str]),
    Indexes {
        default: &'static [i32],
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum SettingValue {
    Whole(u32),
    Flag(bool),
    Name(String),
    Indexes(Vec<i32>),
}

/// Values by the name of their setting.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Settings(pub IndexMap<&'static str, SettingValue>);

impl Setting {
    pub fn default(&self) -> SettingValue {
        match self.accepts {
            Accepts::Whole { default } => SettingValue::Whole(default),
            Accepts::Flag { default } => SettingValue::Flag(default),
            Accepts::OneOf(names) => SettingValue::Name(names[0].to_owned()),
            Accepts::Indexes { default } => SettingValue::Indexes(default.to_vec()),
        }
    }

    /// The names that it takes, if it takes a name.
    pub fn choices(&self) -> &'static [&'static str] {
        if let Accepts::OneOf(names) = self.accepts { names } else { &[] }
    }

    /// `given` as it is stored, if it is of a kind that this setting of `algorithm` takes.
    pub(super) fn accept(&self, algorithm: &str, given: &SettingValue) -> Result<SettingValue, Invalid> {
        let name = self.name;
        match (self.accepts, given) {
            (Accepts::Whole { .. }, SettingValue::Whole(_))
            | (Accepts::Flag { .. }, SettingValue::Flag(_))
            | (Accepts::Indexes { .. }, SettingValue::Indexes(_)) => Ok(given.clone()),
            (Accepts::OneOf(names), SettingValue::Name(given)) => {
                let known = names.iter().find(|known| known.eq_ignore_ascii_case(given));
                known.map(|&known| SettingValue::Name(known.to_owned())).ok_or_else(|| {
                    Invalid(format!(
                        "{algorithm} does not take {name} {}; use one of {}",
                        Quoted(given),
                        names.join(", ")
                    ))
                })
            }
            _ => Err(Invalid(format!("{name} takes a value such as {}", self.default()))),
        }
    }
}

/// A placement holds a value for each setting of its algorithm, so these find what they ask for.
impl Settings {
    pub fn whole(&self, name: &str) -> u32 {
        if let Some(SettingValue::Whole(number)) = self.0.get(name) { *number } else { 0 }
    }

    pub fn flag(&self, name: &str) -> bool {
        self.0.get(name) == Some(&SettingValue::Flag(true))
    }

    pub fn name(&self, name: &str) -> &str {
        if let Some(SettingValue::Name(text)) = self.0.get(name) { text } else { "" }
    }

    pub fn indexes(&self, name: &str) -> &[i32] {
        if let Some(SettingValue::Indexes(indexes)) = self.0.get(name) { indexes } else { &[] }
    }
}

impl fmt::Display for SettingValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole(number) => number.fmt(f),
            Self::Flag(flag) => flag.fmt(f),
            Self::Name(name) => name.fmt(f),
            Self::Indexes(indexes) => write!(f, "{indexes:?}"),
        }
    }
}
