//! `foreman hook`.

use std::{io, process::ExitCode};

use anyhow::Result;

use super::{exit_status::ExitStatus, output::print, runtime::until_done};
use crate::{
    attached::{self, Answer, Dialect, Handled},
    process::SUPERVISED,
};

/// The arguments of `foreman hook`.
#[derive(clap::Args)]
pub struct Args {
    /// The plugin that sends the event on stdin
    plugin: Dialect,
}

/// It always succeeds, since an agent takes another status for an order or shows it as an error.
pub fn main(args: &Args) -> ExitCode {
    if std::env::var_os(SUPERVISED).is_some() {
        // An agent complains of a hook that leaves its input unread.
        args.plugin.read(io::stdin().lock());
    } else {
        std::panic::catch_unwind(|| answer(args.plugin)).ok();
    }
    ExitCode::SUCCESS
}

fn answer(plugin: Dialect) -> Result<()> {
    let Some(hook) = plugin.read(io::stdin().lock()) else {
        return Ok(());
    };
    let say = |answer: Answer| attached::reply(&hook, &answer).map_or(Ok(()), |it| print(&it));
    match attached::handle(&hook)? {
        Handled::Answer(answer) => say(answer),
        Handled::Review(review) => {
            let reviewed = until_done(async |cancel| {
                say(review.carry_out(&cancel).await?)?;
                Ok(ExitStatus::Success)
            });
            reviewed.map(drop)
        }
    }
}
