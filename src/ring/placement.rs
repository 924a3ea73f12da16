use std::sync::Arc;

use super::algorithm::{Algorithm, Recipe, Weights};
use super::{HashTag, Invalid, Node, ProxySettings, Quoted, Settings};

/// Everything besides the nodes that decides where keys go.
#[derive(Clone, Debug)]
pub struct Placement {
    algorithm: &'static Algorithm,
    /// A value for each of the algorithm's settings, in its order.
    settings: Settings,
    pub hash_tag: Option<HashTag>,
    /// No lookup depends on them, but under others a proxy sends the same requests elsewhere.
    pub proxy: ProxySettings,
    /// The settings, as the algorithm's own type.
    recipe: Arc<dyn Recipe>,
}

/// The parts of a placement that a caller gave.
#[derive(Clone, Debug, Default)]
pub struct PlacementSpec {
    pub algorithm: Option<&'static Algorithm>,
    pub settings: Settings,
    /// Empty for none.
    pub hash_tag: Option<String>,
    pub proxy: Option<ProxySettings>,
}

impl Placement {
    pub fn defaults(algorithm: &'static Algorithm) -> Placement {
        let settings = Settings(algorithm.settings.iter().map(|setting| (setting.name, setting.default())).collect());
        Placement {
            algorithm,
            recipe: (algorithm.recipe)(&settings),
            settings,
            hash_tag: None,
            proxy: ProxySettings::default(),
        }
    }

    /// Applies `spec`. A new algorithm starts from its own defaults.
    ///
    /// This asks only that the values be of the right kinds, so that a stored ring always reads.
    /// New settings must also pass [`Recipe::check_settings`].
    pub fn with(&self, spec: &PlacementSpec) -> Result<Placement, Invalid> {
        let Placement { algorithm, mut settings, hash_tag, proxy, .. } = match spec.algorithm {
            Some(algorithm) if algorithm != self.algorithm => Placement::defaults(algorithm),
            _ => self.clone(),
        };
        for (&name, given) in &spec.settings.0 {
            let setting = algorithm.settings.iter().find(|setting| setting.name == name).ok_or_else(|| {
                Invalid(format!("algorithm {} does not take the setting `{name}`; leave it out", algorithm.name))
            })?;
            settings.0.insert(name, setting.accept(algorithm.name, given)?);
        }
        let hash_tag = match spec.hash_tag.as_deref() {
            None => hash_tag,
            Some("") => None,
            Some(text) => Some(parse_hash_tag(text)?),
        };
        let proxy = spec.proxy.clone().unwrap_or(proxy);
        // Even a stored ring is held to this, as the text goes into a proxy's configuration.
        proxy.check(algorithm.name)?;
        Ok(Placement { algorithm, recipe: (algorithm.recipe)(&settings), settings, hash_tag, proxy })
    }

    pub fn algorithm(&self) -> &'static Algorithm {
        self.algorithm
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn recipe(&self) -> &dyn Recipe {
        &*self.recipe
    }

    /// Refuses a node that the algorithm cannot honour.
    pub fn check_node(&self, node: &Node) -> Result<(), Invalid> {
        self.recipe.check_id(&node.id)?;
        let (id, name, weight) = (Quoted(&node.id), self.algorithm.name, node.weight);
        let taken = match self.weights() {
            weights if weights.nearest(weight) == weight => return Ok(()),
            Weights::UpTo256 => "from 0 to 256",
            Weights::Whole => "of 1 or more",
            _ => {
                let with = if self.recipe.ignores_weights() { " with this hash" } else { "" };
                return Err(Invalid(format!(
                    "node {id}: {name}{with} has no weights, so weight {weight:?} cannot be honoured; leave it out"
                )));
            }
        };
        Err(Invalid(format!("node {id}: {name} takes whole weights {taken}, not weight {weight:?}")))
    }

    /// The weights that it can honour.
    pub fn weights(&self) -> Weights {
        if self.recipe.ignores_weights() { Weights::None } else { self.algorithm.weights }
    }

    /// The names of the settings in which two placements differ.
    pub fn differences(&self, other: &Placement) -> Vec<&'static str> {
        if self.algorithm != other.algorithm {
            return vec!["algorithm"];
        }
        let settings = self.settings.0.iter().filter(|&(name, value)| other.settings.0.get(name) != Some(value));
        let others =
            [(self.hash_tag != other.hash_tag).then_some("hash_tag"), (self.proxy != other.proxy).then_some("proxy")];
        settings.map(|(&name, _)| name).chain(others.into_iter().flatten()).collect()
    }
}

impl PartialEq for Placement {
    fn eq(&self, other: &Placement) -> bool {
        self.differences(other).is_empty()
    }
}

fn parse_hash_tag(text: &str) -> Result<HashTag, Invalid> {
    match *text.as_bytes() {
        [open, close] if text.is_ascii() => Ok(HashTag { open, close }),
        _ => Err(Invalid(format!(
            "hash_tag {} must be two ASCII characters, open and close, such as \"{{}}\"",
            Quoted(text)
        ))),
    }
}
