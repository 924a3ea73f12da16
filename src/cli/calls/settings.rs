//! A flag for each setting of any algorithm.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};

use crate::ring::{Accepts, Setting, SettingValue, Settings};

pub struct SettingFlags(pub Settings);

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
