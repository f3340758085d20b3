//! Runs probes, the verifier's short scripts, one after the other on one git tree.
//!
//! Each starts from the same files and the same services in the *room*, the clean copy of the
//! project, and is confined as `verify`, the user's check command, is. A probe that misbehaves gets a
//! [`ProbeFault`], and costs no other probe its result.

use std::{
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context;

use crate::{
    clock,
    evidence::{
        project::Project,
        room::{Leftovers, RoomListing},
        verify::{Obstacle, Target, VerifyRunner},
    },
    model::{Exit, Probe, ProbeFault, ProbeRun},
    process::{Child, ExecEnv, Output, Tail, reaper},
};

/// A probe that prints more than this many bytes is stopped.
const MAX_OUTPUT_BYTES: u64 = 1 << 20;
/// How many bytes of its output are recorded.
const OUTPUT_KEPT: usize = 2000;
const BASE_TIME_LIMIT: Duration = Duration::from_secs(30);
const TIME_LIMIT_WITHOUT_VERIFY: Duration = Duration::from_secs(120);

/// How long one run of a probe may take. It may have to compile the project, as `verify` had to in
/// the time that it took. Without a `verify`, nothing says how long that is.
pub fn time_limit(project: &Project, verify_took: Option<Duration>) -> Duration {
    let longest_silence = project.settings.idle_seconds.for_a_tool().duration();
    let limit = verify_took.map_or(TIME_LIMIT_WITHOUT_VERIFY, |took| BASE_TIME_LIMIT + took * 3);
    limit.min(longest_silence)
}

/// Runs probes in the room, and sets it up only as often as they make necessary.
pub struct ProbeLauncher<'a> {
    project: &'a Project,
    runner: &'a mut VerifyRunner,
    time_limit: Duration,
    deadline: Instant,
    /// Each word of the probes that could be the name of a program.
    names: Arc<HashSet<String>>,
    room: RoomState,
}

/// What the room is ready for.
enum RoomState {
    Unknown,
    Ready(ReadyRoom),
    /// It could not be set up for this target, which is not tried again.
    Unfit(Target),
}

/// The room as it was just after it had been set up.
struct ReadyRoom {
    target: Target,
    exec: ExecEnv,
    listing: Arc<RoomListing>,
}

impl<'a> ProbeLauncher<'a> {
    pub fn new(
        project: &'a Project,
        runner: &'a mut VerifyRunner,
        probes: &[Probe],
        time_limit: Duration,
        deadline: Instant,
    ) -> Self {
        let ends_a_name = |it: char| !it.is_alphanumeric() && !"_-".contains(it);
        let words = probes.iter().flat_map(|it| it.script.split(ends_a_name));
        let names = words.filter(|word| !word.is_empty()).map(String::from);
        Self {
            project,
            runner,
            time_limit,
            deadline,
            names: Arc::new(names.collect()),
            room: RoomState::Unknown,
        }
    }

    /// Runs `script` on `target`. An error is the reason why the run counts for nothing.
    pub async fn run(&mut self, target: &Target, script: &str) -> Result<ProbeRun, ProbeFault> {
        if matches!(&self.room, RoomState::Unfit(unfit) if unfit.tree == target.tree) {
            return Err(ProbeFault::NotPrepared);
        }
        if clock::now() >= self.deadline {
            return Err(ProbeFault::OutOfTime);
        }
        match clock::timeout_at(self.deadline, self.try_to_run(target, script)).await {
            Some(Ok(result)) => result,
            Some(Err(obstacle)) => {
                tracing::debug!("no probe can run on {}: {obstacle}", target.tree);
                self.room = RoomState::Unfit(target.clone());
                Err(ProbeFault::NotPrepared)
            }
            None => {
                // The command was dropped in the middle, so its processes are still there.
                reaper::kill_orphans().await;
                Err(ProbeFault::OutOfTime)
            }
        }
    }

    async fn try_to_run(
        &mut self,
        target: &Target,
        script: &str,
    ) -> Result<Result<ProbeRun, ProbeFault>, Obstacle> {
        let ready = self.set_up(target).await?;
        let mut exec = ready.exec.clone();
        self.runner.confine_as_verify(script, &mut exec);
        let result = self.run_script(&exec, script).await?;
        let listing = ready.listing.clone();
        let tidying = self
            .runner
            .set_up
            .with_room(move |room| room.go_back_to(&listing));
        // A probe may leave a directory that cannot be read. A whole set-up mends that too.
        match tidying.await.unwrap_or(Leftovers::ChangedFiles) {
            Leftovers::None => self.room = RoomState::Ready(ready),
            Leftovers::ChangedFiles => {}
            Leftovers::EditedSource => return Ok(Err(ProbeFault::EditedFiles)),
        }
        Ok(result)
    }

    /// Makes the room hold `target`, with fresh services and an empty temporary directory.
    async fn set_up(&mut self, target: &Target) -> Result<ReadyRoom, Obstacle> {
        let earlier = match std::mem::replace(&mut self.room, RoomState::Unknown) {
            RoomState::Ready(ready) if ready.target.tree == target.tree => Some(ready),
            _ => None,
        };
        let exec = match earlier {
            Some(ready) => {
                self.project.enter_the_checks_sandbox()?;
                if self.project.settings.reset.is_none() {
                    return Ok(ready);
                }
                ready.exec
            }
            None => {
                let (set_up, names) = (&self.runner.set_up, self.names.clone());
                set_up
                    .with_room(move |room| room.remove_built_programs(&names))
                    .await?;
                self.runner.prepare_and_build(target).await?
            }
        };
        self.runner.reset_for_any_code(target, &exec).await?;
        let listing = self.runner.set_up.with_room(|room| room.list()).await?;
        Ok(ReadyRoom {
            target: target.clone(),
            exec,
            listing: Arc::new(listing),
        })
    }

    async fn run_script(
        &self,
        exec: &ExecEnv,
        script: &str,
    ) -> anyhow::Result<Result<ProbeRun, ProbeFault>> {
        let set_up = &self.runner.set_up;
        // The verifier has tried its script in an ordinary shell, which goes on after a failure.
        let shell = exec.bash(&set_up.relocation.in_text(script), &set_up.path);
        let mut child = Child::spawn(shell).context("cannot start `bash`")?;
        child.close_stdin();
        let mut output = Tail::default();
        let exit = clock::timeout(self.time_limit, read_to_the_end(&mut child, &mut output)).await;
        child.end_with_descendants().await;

        let exit = match exit {
            Some(Ok(exit)) => exit,
            Some(Err(fault)) => return Ok(Err(fault)),
            None => return Ok(Err(ProbeFault::Hung)),
        };
        let output = set_up.relocation.undone_in(&output.text());
        let redactor = &self.project.redactor;
        if redactor.has_a_secret(&output) {
            return Ok(Err(ProbeFault::Secret));
        }
        let output = redactor
            .clean(&output)
            .trimmed()
            .truncate_middle(OUTPUT_KEPT);
        Ok(Ok(ProbeRun { exit, output }))
    }
}

/// Adds all that `child` prints to `output`, until it exits or has printed too much.
async fn read_to_the_end(child: &mut Child, output: &mut Tail) -> Result<Exit, ProbeFault> {
    while output.total() <= MAX_OUTPUT_BYTES {
        match child.next().await {
            Output::Stdout(bytes) | Output::Stderr(bytes) => output.push(bytes),
            Output::Exited(exit) => return Ok(exit),
        }
    }
    Err(ProbeFault::Flooded)
}
