//! Flags for a ring's own fields, with one for each setting of any algorithm.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};

use crate::ring::{Accepts, Algorithm, Setting, SettingValue, Settings};
use crate::wire::{Mode, RingInput};

#[derive(Args)]
pub struct RingFlags {
    /// What its nodes hold: what can be fetched again, or what must not be lost. A new ring has none
    #[arg(long, ignore_case = true, value_parser = mode())]
    mode: Option<Mode>,
    #[command(flatten)]
    placement: PlacementFlags,
}

#[derive(Args)]
pub struct PlacementFlags {
    /// How keys are placed; ketama for a new ring
    #[arg(long, ignore_case = true, value_parser = PossibleValuesParser::new(Algorithm::names()))]
    algorithm: Option<String>,
    /// How many nodes hold a key; 1 for a new ring
    #[arg(long, value_name = "N")]
    copies: Option<u32>,
    #[command(flatten)]
    settings: SettingFlags,
    /// Two characters, such as {}, that enclose the part of a key to hash
    #[arg(long, value_name = "TAG")]
    hash_tag: Option<String>,
}

struct SettingFlags(Settings);

impl RingFlags {
    pub fn are_left_out(&self) -> bool {
        self.mode.is_none() && self.placement.are_left_out()
    }

    pub fn to_input(&self) -> RingInput {
        RingInput { mode: self.mode, ..self.placement.to_input() }
    }
}

impl PlacementFlags {
    pub fn are_left_out(&self) -> bool {
        self.algorithm.is_none() && self.copies.is_none() && self.settings.0.0.is_empty() && self.hash_tag.is_none()
    }

    pub fn to_input(&self) -> RingInput {
        RingInput {
            algorithm: self.algorithm.clone(),
            settings: self.settings.0.clone(),
            hash_tag: self.hash_tag.clone(),
            copies: self.copies,
            ..RingInput::default()
        }
    }
}

fn mode() -> impl TypedValueParser<Value = Mode> {
    PossibleValuesParser::new(Mode::NAMES.map(|(name, _)| name))
        .try_map(|name| serde_json::from_value::<Mode>(name.into()))
}

impl Args for SettingFlags {
    fn augment_args(command: Command) -> Command {
        command.args(Setting::all().into_iter().map(|setting| {
            let flag = Arg::new(setting.name).long(setting.name.replace('_', "-")).help(setting.description());
            match setting.accepts {
                Accepts::Whole { .. } => flag.value_name("N").value_parser(value_parser!(u32)),
                Accepts::Flag { .. } => flag.value_name("BOOL").value_parser(clap::builder::BoolishValueParser::new()),
                // The server checks it, since the names depend on the algorithm.
                Accepts::OneOf(_) => flag.value_name("NAME"),
                Accepts::Indexes { .. } => {
                    let list = flag.value_name("INDEXES").action(ArgAction::Append).value_delimiter(',');
                    list.allow_hyphen_values(true).value_parser(value_parser!(i32))
                }
            }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for SettingFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |&Setting { name, accepts, .. }: &Setting| {
            let value = match accepts {
                Accepts::Whole { .. } => SettingValue::Whole(*matches.get_one(name)?),
                Accepts::Flag { .. } => SettingValue::Flag(*matches.get_one(name)?),
                Accepts::OneOf(_) => SettingValue::Name(matches.get_one::<String>(name)?.clone()),
                Accepts::Indexes { .. } => SettingValue::Indexes(matches.get_many(name)?.copied().collect()),
            };
            Some((name, value))
        };
        Ok(SettingFlags(Settings(Setting::all().into_iter().filter_map(given).collect())))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
