use super::algorithm::{Algorithm, Recipe};
use super::error::{Error, Quoted, require};
use super::hash::{HashName, HashTag};

const MAX_ARGUMENTS: usize = 255;

/// Everything besides the nodes that decides where keys go.
///
/// A setting is `Some` exactly when the algorithm takes it; `hash_tag` is optional everywhere.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    pub algorithm: Algorithm,
    pub points: Option<u32>,
    pub hash: Option<HashName>,
    pub hash_tag: Option<HashTag>,
    pub arguments: Option<Vec<i32>>,
    pub slots: Option<u32>,
}

/// The placement settings that a caller gave.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub algorithm: Option<Algorithm>,
    pub points: Option<u32>,
    pub hash: Option<HashName>,
    pub hash_tag: Option<String>,
    pub arguments: Option<Vec<i32>>,
    pub slots: Option<u32>,
}

impl Placement {
    pub fn defaults(algorithm: Algorithm) -> Placement {
        Placement { algorithm, ..algorithm.recipe().defaults() }
    }

    /// Applies `settings`. A new algorithm starts from its own defaults.
    pub fn with(&self, settings: &Settings) -> Result<Placement, Error> {
        let base = match settings.algorithm {
            Some(algorithm) if algorithm != self.algorithm => Placement::defaults(algorithm),
            _ => self.clone(),
        };
        let algorithm = base.algorithm;
        let placement = Placement {
            algorithm,
            points: overlay(algorithm, "points", base.points, settings.points)?,
            hash: overlay(algorithm, "hash", base.hash, settings.hash)?,
            arguments: overlay(algorithm, "arguments", base.arguments, settings.arguments.clone())?,
            slots: overlay(algorithm, "slots", base.slots, settings.slots)?,
            hash_tag: match settings.hash_tag.as_deref() {
                None => base.hash_tag,
                Some("") => None,
                Some(text) => Some(parse_hash_tag(text)?),
            },
        };
        placement.check()?;
        Ok(placement)
    }

    fn check(&self) -> Result<(), Error> {
        require!(self.points != Some(0), "points must be at least 1");
        if let Some(arguments) = &self.arguments {
            require!(
                (1..=MAX_ARGUMENTS).contains(&arguments.len()),
                "arguments lists {} indexes; give from 1 to {MAX_ARGUMENTS}, such as [0]",
                arguments.len()
            );
        }
        let hashes = self.recipe().hashes();
        if let Some(hash) = self.hash {
            let names: Vec<_> = hashes.iter().map(|hash| hash.name()).collect();
            require!(
                hashes.contains(&hash),
                "{} does not take hash {:?}; use one of {}",
                self.algorithm.name(),
                hash.name(),
                names.join(", ")
            );
        }
        self.recipe().check_settings(self)
    }

    /// The names of the settings in which two placements differ.
    pub fn differences(&self, other: &Placement) -> Vec<&'static str> {
        if self.algorithm != other.algorithm {
            return vec!["algorithm"];
        }
        let settings = [
            ("points", self.points != other.points),
            ("hash", self.hash != other.hash),
            ("hash_tag", self.hash_tag != other.hash_tag),
            ("arguments", self.arguments != other.arguments),
            ("slots", self.slots != other.slots),
        ];
        settings.into_iter().filter_map(|(name, differs)| differs.then_some(name)).collect()
    }

    pub(super) fn recipe(&self) -> &'static dyn Recipe {
        self.algorithm.recipe()
    }

    /// `points`, for the recipes that take it.
    pub(super) fn points(&self) -> u32 {
        self.points.unwrap_or_default()
    }
}

fn overlay<T>(algorithm: Algorithm, setting: &str, base: Option<T>, given: Option<T>) -> Result<Option<T>, Error> {
    require!(
        base.is_some() || given.is_none(),
        "algorithm {} does not take the setting `{setting}`; leave it out",
        algorithm.name()
    );
    Ok(given.or(base))
}

fn parse_hash_tag(text: &str) -> Result<HashTag, Error> {
    match *text.as_bytes() {
        [open, close] if text.is_ascii() => Ok(HashTag { open, close }),
        _ => Err(Error::Invalid(format!(
            "hash_tag {} must be two ASCII characters, open and close, such as \"{{}}\"",
            Quoted(text)
        ))),
    }
}
