//! The flags that several commands share.
//!
//! Most are settings. Those are not declared here, but built from the table in `settings/table.rs`,
//! so that a flag, an action's input and a key in the settings file cannot drift apart.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Arg, ArgAction, ArgMatches, Command};

use crate::settings::{Given, SettingKind, Settings, SettingsLayer, Sources, Spec};

/// The flag that names the checkout.
#[derive(clap::Args)]
pub struct InRepo {
    /// The git checkout
    #[arg(long, value_name = "DIR", default_value = ".")]
    pub repo: PathBuf,
}

/// The flags that say where a run's results go.
#[derive(clap::Args)]
pub struct OutputFlags {
    /// A new directory for the timeline, the report and the patch [default: under the git directory]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Print the result on stdout, as one JSON object
    #[arg(long)]
    pub json: bool,
}

/// The settings that were given as flags. There is a flag for each entry of the settings table.
pub struct Flags(SettingsLayer);

impl Flags {
    /// The settings for the checkout at `root`: these flags, over its settings file and the user's
    /// own.
    pub fn settings(&self, root: &Path) -> Result<Settings> {
        self.sources(root)?.settings(root)
    }

    /// The flags and the two settings files, not yet merged.
    pub fn sources(&self, root: &Path) -> Result<Sources> {
        Sources::read(Some(root), self.0.clone())
    }

    /// The flags alone, as a map from a setting's name to its unparsed value.
    pub fn layer(&self) -> &SettingsLayer {
        &self.0
    }
}

/// The entries of the settings table that have a flag.
fn specs() -> impl Iterator<Item = Spec> {
    Settings::specs()
        .into_iter()
        .filter(|spec| spec.scope.has_flag())
}

fn flag(spec: &Spec) -> Arg {
    // Clap only collects the text. The settings parse it, as they do an input or a key in a file.
    let flag = Arg::new(&spec.name)
        .long(&spec.name)
        .help(help(spec))
        .help_heading("Settings")
        .action(ArgAction::Append);
    match spec.kind {
        // `--flag` alone means true. A value needs `=`, so that the next argument is not taken for
        // one.
        SettingKind::Switch => flag
            .value_name("BOOL")
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true"),
        SettingKind::Count | SettingKind::Number => {
            flag.value_name("N").allow_negative_numbers(true)
        }
        SettingKind::Choice(_) => flag.value_name("NAME"),
        SettingKind::List => flag.value_name("LIST").allow_hyphen_values(true),
        // A job, the text that says what to do, may well begin with the dash of a list.
        SettingKind::Text => flag
            .value_name("TEXT")
            .allow_hyphen_values(spec.name == "job"),
    }
}

fn help(spec: &Spec) -> String {
    let mut help = spec.help.to_owned();
    if let SettingKind::Choice(choices) = spec.kind {
        help += &format!(" [one of: {}]", choices.join(", "));
    }
    if !spec.default.is_empty() {
        help += &format!(" [default: {}]", spec.default);
    }
    help
}

/// The value that was given for `spec`. A repeated flag adds to a list, and otherwise the last one
/// holds.
fn given(matches: &ArgMatches, spec: &Spec) -> Option<Given> {
    let mut values: Vec<_> = matches.get_many::<String>(&spec.name)?.cloned().collect();
    let text = if spec.kind == SettingKind::List {
        values.join("\n")
    } else {
        values.pop()?
    };
    Some(Given::Text(text))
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
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let flags = specs().filter_map(|spec| Some((spec.name.clone(), given(matches, &spec)?)));
        Ok(Self(flags.collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
