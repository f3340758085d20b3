//! A flag for each setting.

use std::path::Path;

use anyhow::Result;
use clap::{Arg, ArgAction, ArgMatches, Command};

use crate::{
    settings::{self, Given, JOB_LIMIT, Kind, Layer, Settings, Spec},
    text,
};

pub struct Flags(Layer);

impl Flags {
    /// The defaults, under the file of the checkout at `root`, under these flags.
    pub fn settings(&self, root: &Path) -> Result<Settings> {
        let file = settings::read_file(root)?;
        settings::load(
            Settings::default(),
            root,
            file.as_deref(),
            &self.0,
            |path| text::read_file(path, JOB_LIMIT),
        )
    }
}

fn specs() -> impl Iterator<Item = Spec> {
    Settings::specs()
        .into_iter()
        .filter(|spec| spec.scope.has_flag())
}

fn flag(spec: &Spec) -> Arg {
    let choices = if let Kind::Choice(choices) = spec.kind {
        format!(" [one of: {}]", choices.join(", "))
    } else {
        String::new()
    };
    let default = if spec.default.is_empty() {
        String::new()
    } else {
        format!(" [default: {}]", spec.default)
    };
    let flag = Arg::new(&spec.name)
        .long(&spec.name)
        .help(format!("{}{choices}{default}", spec.help))
        .help_heading("Settings");
    let flag = flag.action(ArgAction::Append);
    match spec.kind {
        Kind::Switch => flag
            .value_name("BOOL")
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true"),
        Kind::Count | Kind::Number => flag.value_name("N").allow_negative_numbers(true),
        Kind::Choice(_) => flag.value_name("NAME"),
        Kind::List => flag.value_name("LIST").allow_hyphen_values(true),
        // A job may well begin with the dash of a list.
        Kind::Text => flag
            .value_name("TEXT")
            .allow_hyphen_values(spec.name == "job"),
    }
}

impl clap::Args for Flags {
    fn augment_args(command: Command) -> Command {
        command.args(specs().map(|spec| flag(&spec)))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Flags {
    /// A repeated flag adds to a list, and otherwise the last one holds.
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |spec: Spec| {
            let mut values: Vec<_> = matches.get_many::<String>(&spec.name)?.cloned().collect();
            Some((
                spec.name,
                Given::Text(if spec.kind == Kind::List {
                    values.join("\n")
                } else {
                    values.pop()?
                }),
            ))
        };
        Ok(Self(specs().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
