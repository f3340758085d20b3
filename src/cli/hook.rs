//! `foreman hook`: answers one event of a person's own agent.
//!
//! That is a coding agent, such as Claude Code, which the person runs with Foreman's plugin
//! installed. The plugins start this for each prompt, tool call and reply, with the event on stdin,
//! and pass what it prints to the agent. Most events are answered at once. A reply may need a
//! review, which decides whether to send the agent back to work. A review asks the judge, a model
//! that answers yes/no questions, whether work is left. It may also run the user's test command and
//! search the change for faults such as a skipped test.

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
/// It always succeeds, since an agent takes any other exit status for an order, such as to block a
/// tool call, or shows it as an error.
pub fn main(args: &HookArgs) -> ExitCode {
    // An agent that Foreman itself has started is supervised already, so its hooks do nothing.
    // Foreman sets this variable for each such agent.
    if std::env::var_os(SUPERVISED).is_some() {
        // An agent complains of a hook that leaves its input unread.
        args.plugin.read(io::stdin().lock());
    } else {
        // No failure of Foreman's, not even a panic, may disturb the person's session. So errors
        // are dropped too.
        std::panic::catch_unwind(|| answer(args.plugin)).ok();
    }
    ExitCode::SUCCESS
}

/// Reads the event in the format of `plugin`, and prints the answer if there is one.
fn answer(plugin: Dialect) -> Result<()> {
    let Some(hook) = plugin.read(io::stdin().lock()) else {
        return Ok(());
    };
    let say = |answer: HookAnswer| attached::reply(&hook, &answer).map_or(Ok(()), |it| print(&it));
    match attached::handle(&hook)? {
        HookOutcome::Answer(answer) => say(answer),
        HookOutcome::Review(review) => {
            // A signal only sets `cancel`, so that the review can still record its end. Any process
            // that the review leaves running is then ended.
            let reviewed = until_done(async |cancel| {
                say(review.carry_out(&cancel).await?)?;
                Ok(ExitStatus::Success)
            });
            reviewed.map(drop)
        }
    }
}
