//! `foreman hook`: answers one event of a person's own agent.
//!
//! Foreman's plugins start this for each prompt, tool call and reply, with the event on stdin, and
//! pass what it prints to the agent. Most events are answered at once. A reply may need a review,
//! which calls the judge and runs the checks.

use std::{io, process::ExitCode};

use anyhow::Result;

use super::{
    output::{ExitStatus, print},
    runtime::until_done,
};
use crate::{
    attached::{self, Dialect, HookAnswer, HookOutcome},
    process::SUPERVISED,
};

/// The arguments of `foreman hook`.
#[derive(clap::Args)]
pub struct HookArgs {
    /// The plugin that sends the event on stdin
    plugin: Dialect,
}

/// Answers the event on stdin.
///
/// It always succeeds, since an agent takes another status for an order or shows it as an error.
pub fn main(args: &HookArgs) -> ExitCode {
    // An agent that Foreman itself has started is supervised already, so its hooks do nothing.
    if std::env::var_os(SUPERVISED).is_some() {
        // An agent complains of a hook that leaves its input unread.
        args.plugin.read(io::stdin().lock());
    } else {
        // No failure of Foreman's, not even a panic, may disturb the person's session.
        std::panic::catch_unwind(|| answer(args.plugin)).ok();
    }
    ExitCode::SUCCESS
}

fn answer(plugin: Dialect) -> Result<()> {
    let Some(hook) = plugin.read(io::stdin().lock()) else {
        return Ok(());
    };
    let say = |answer: HookAnswer| attached::reply(&hook, &answer).map_or(Ok(()), |it| print(&it));
    match attached::handle(&hook)? {
        HookOutcome::Answer(answer) => say(answer),
        HookOutcome::Review(review) => {
            let reviewed = until_done(async |cancel| {
                say(review.carry_out(&cancel).await?)?;
                Ok(ExitStatus::Success)
            });
            reviewed.map(drop)
        }
    }
}
