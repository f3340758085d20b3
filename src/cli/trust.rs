//! `foreman trust`: lets Foreman's plugins use a repository's settings, and run its tests.
//!
//! A plugin is Foreman inside a person's own coding agent, and is active in whatever repository
//! that is started in. That repository's settings file can name any command as `verify`, the test
//! command, so a plugin uses it only after the user has trusted the repository here.

use anyhow::Result;

use super::{
    flags::InRepo,
    output::{ExitStatus, print},
};
use crate::{
    attached::trust,
    error::SetupError,
    repo::Checkout,
    settings::{self, SettingsLayer, Sources},
    text::escape,
};

/// The arguments of `foreman trust`.
#[derive(clap::Args)]
pub struct TrustArgs {
    #[command(flatten)]
    place: InRepo,
    /// Take the trust back
    #[arg(long)]
    remove: bool,
    /// List the trusted repositories, and change nothing
    #[arg(long, conflicts_with = "remove")]
    list: bool,
}

pub fn main(args: &TrustArgs) -> Result<ExitStatus> {
    print(&escape::log(&run(args).map_err(SetupError::from)?))?;
    Ok(ExitStatus::Success)
}

/// Lists, gives or takes back trust, and returns what to print.
fn run(args: &TrustArgs) -> Result<String> {
    if args.list {
        let roots = trust::list()?;
        return Ok(roots
            .iter()
            .map(|it| format!("{}\n", it.display()))
            .collect());
    }
    let given = std::path::absolute(&args.place.repo)?;
    // A repository may be gone by the time that its trust is taken back, so a path that is on the
    // list is used as it was given.
    let root = if args.remove && trust::is_trusted(&given) {
        given
    } else {
        fs_err::canonicalize(Checkout::find(&given)?.root)?
    };
    if args.remove {
        trust::set(&root, false)?;
        return Ok(format!("{} is not trusted.", root.display()));
    }
    // The settings are read first, so that a repository with bad ones is not left trusted.
    let settings = Sources::read(Some(&root), SettingsLayer::new())?.settings(&root)?;
    trust::set(&root, true)?;
    // Findings are faults in the agent's change, such as a skipped test or a secret.
    let checks = match (settings.verify, settings.reset) {
        (Some(verify), Some(reset)) => {
            format!("Foreman looks for findings and runs: {reset}\nand then: {verify}")
        }
        (Some(verify), None) => format!("Foreman looks for findings and runs: {verify}"),
        (None, _) => format!(
            "Foreman looks for findings. To have it run your tests too, set `verify` in {}.",
            settings::FILE
        ),
    };
    Ok(format!(
        "{} is trusted. When your agent says that it is done, {checks}",
        root.display()
    ))
}
