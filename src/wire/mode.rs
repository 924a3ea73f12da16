use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use super::values;
use crate::ring;

/// What a ring's nodes hold. A `cache` holds what can be fetched again: its keys move at once, and while a node is out the
/// next one stands in. `data` must not be lost: its keys move only by a handoff, and stay with a node that is out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Cache,
    Data,
}

impl Mode {
    pub(crate) const NAMES: [(&str, Mode); 2] = [("cache", Mode::Cache), ("data", Mode::Data)];
}

impl From<ring::Mode> for Mode {
    fn from(mode: ring::Mode) -> Mode {
        match mode {
            ring::Mode::Cache => Mode::Cache,
            ring::Mode::Data => Mode::Data,
        }
    }
}

impl From<Mode> for ring::Mode {
    fn from(mode: Mode) -> ring::Mode {
        match mode {
            Mode::Cache => ring::Mode::Cache,
            Mode::Data => ring::Mode::Data,
        }
    }
}

impl<'de> Deserialize<'de> for Mode {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        values::one_of(deserializer, &Mode::NAMES)
    }
}

impl std::fmt::Display for Mode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}
