//! Runs `reset`, the user's command that returns databases and other services to their starting
//! state.
//!
//! The *room*, the clean copy of the project, gives each run of `verify` fresh files, but it cannot
//! hold a database. So `reset` runs there first. A *leftover* is a process that `reset` leaves
//! running, such as a server that it has restarted. Those live until the next `reset` replaces them
//! or the run ends, since `verify` and the agent both need them.

use std::path::Path;

use anyhow::{Context, Result};

use super::test_run::Obstacle;
use crate::{
    evidence::{project::Project, room::Relocation},
    process::{Captured, Child, ExecEnv, reaper::Services},
};

/// Runs `reset`, and keeps track of its leftovers.
#[derive(Default)]
pub struct Resetter {
    leftovers: Services,
    /// Whether `reset` has been seen to let its earlier leftovers live, so that Foreman must end
    /// them.
    ends_leftovers_first: bool,
    /// Whether a `reset` has begun and not ended. It stays set if that one was given up.
    is_running: bool,
}

impl Resetter {
    /// Runs `reset`, if it is set, in the room that `relocation` leads to.
    pub async fn run_in_room(
        &mut self,
        project: &Project,
        exec: &ExecEnv,
        relocation: &Relocation,
        room: &Path,
    ) -> Result<(), Obstacle> {
        let Some(script) = project.reset_command() else {
            return Ok(());
        };
        let captured = self
            .run_script(project, exec, &relocation.in_text(&script), room)
            .await?;
        if captured.exit.passed() {
            return Ok(());
        }
        Err(Obstacle::Reset {
            exit: captured.exit,
            output: relocation.undone_in(&captured.all.text()),
            is_the_works_doing: false,
        })
    }

    /// The obstacle of a run that has just been given up at its deadline.
    ///
    /// Callers take a `verify` that runs out of time for an endless loop, and so for a failure of
    /// the tests. A slow `reset` says nothing about them.
    pub fn obstacle_at_the_deadline(&mut self) -> Obstacle {
        if std::mem::take(&mut self.is_running) {
            Obstacle::SlowReset
        } else {
            Obstacle::OutOfTime
        }
    }

    /// Runs `script`, which is `reset`, in `dir`, so that no earlier leftover outlives it.
    ///
    /// Such a leftover would hold the port that its successor needs, and go on serving old data or
    /// old code. Yet a script that stops its server itself may fail if there is none. So the
    /// leftovers are ended only once the script has shown that it does not end them.
    async fn run_script(
        &mut self,
        project: &Project,
        exec: &ExecEnv,
        script: &str,
        dir: &Path,
    ) -> Result<Captured> {
        self.is_running = true;
        let captured = loop {
            if self.ends_leftovers_first {
                std::mem::take(&mut self.leftovers).end().await;
            }
            let mut child =
                Child::spawn(exec.strict_shell(script, dir)).context("cannot start `bash`")?;
            let silence = project.settings.idle_seconds.for_a_tool().duration();
            let captured = child.capture("", silence).await;
            let has_survivors = self.leftovers.are_running();
            if captured.exit.passed() && !has_survivors {
                self.leftovers.adopt_orphans();
                if self.leftovers.are_running() {
                    // A leftover may go on printing, and must not meet a closed pipe.
                    tokio::spawn(child.discard_output());
                }
            } else {
                child.end_with_descendants().await;
            }
            if !has_survivors || self.ends_leftovers_first {
                break captured;
            }
            self.ends_leftovers_first = true;
        };
        self.is_running = false;
        Ok(captured)
    }
}
