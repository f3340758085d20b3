//! Runs `verify`, the user's check command, on a git tree in the room.
//!
//! The *room* is one clean copy of the project, made before the agent starts. For each run, a
//! [`VerifyRunner`] takes the steps of a CI job: it sets the room up for the tree, builds what the
//! install builds, resets the services, and attaches the *hooks* that record each test's result.
//! The room is closed to the agent's Unix account between checks. A *target* is a tree to run on,
//! and an *obstacle* is what kept a run from being made.

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use anyhow::Result;

use super::{
    forecast::{self, Forecast},
    in_the_checkout,
    meter::RunMeter,
    outputs::{BuiltOutput, FailedRebuild},
    proxy_choice::ProxyChoice,
    reset::Resetter,
    set_up::RoomSetUp,
    test_run::{Obstacle, Target, TestRun},
};
use crate::{
    clock,
    evidence::{
        checks,
        project::Project,
        room::Room,
        runners::{self, Collector, REPORT_EXTENSIONS, ResultSources, TestScope},
    },
    model::{Exit, TreeId},
    process::{ExecEnv, reaper},
    test_results::{PrintedResults, TestResults},
};

/// How far a file's time may lag behind the clock. Without this margin, a report that a run wrote
/// at once could look older than the run.
const FILE_TIME_LAG: Duration = Duration::from_millis(20);

/// The room, with what it takes to run `verify` there.
pub struct VerifyRunner {
    project: Arc<Project>,
    pub set_up: RoomSetUp,
    pub outputs: BuiltOutput,
    collector: Arc<Collector>,
    resetter: Resetter,
    forecast: Forecast,
    pub meter: RunMeter,
    /// The tree whose code was the last to use the services, such as a database.
    services_used_by: Option<TreeId>,
    /// `None` unless the network is restricted.
    proxy_choice: Option<ProxyChoice>,
    /// False once the hooks have been seen to change the verdict.
    pub uses_hooks: bool,
    /// Whether `verify` has been seen to fail on the base in the room, and to pass in the checkout.
    pub fails_only_in_foreman: bool,
    /// Whether it has failed on the base, and there was no time to find out why.
    pub is_base_too_slow_to_retry: bool,
}

impl VerifyRunner {
    /// Makes the room from the checkout as it is now.
    pub fn create(project: Arc<Project>) -> Result<Self> {
        let mut set_up = RoomSetUp::create(project.clone())?;
        let files = project.repo.objects()?.files(&set_up.first_tree)?;
        let files: Vec<_> = files.iter().map(|file| file.relative_path()).collect();
        let start = project.settings.working_dir(&set_up.path);
        let hooks = set_up.peek(|room| room.scratch_dir()).join("hooks");
        let collector = Collector::new(hooks, &set_up.path, &start, &project.exec, &files)?;
        collector.redirect_imports(&mut set_up.exec, &project.repo.checkout.root);
        runners::turn_off_task_caches(&mut set_up.exec);
        Ok(Self {
            proxy_choice: project.sandbox.as_ref().and_then(ProxyChoice::new),
            meter: RunMeter::new(!project.settings.mutation_seconds.duration().is_zero()),
            forecast: Forecast::default(),
            project,
            set_up,
            outputs: BuiltOutput::default(),
            collector: Arc::new(collector),
            resetter: Resetter::default(),
            services_used_by: None,
            uses_hooks: true,
            fails_only_in_foreman: false,
            is_base_too_slow_to_retry: false,
        })
    }

    pub fn room_path(&self) -> &Path {
        &self.set_up.path
    }

    /// Whether the room was made while the checkout held the base, the code with none of the
    /// agent's work.
    pub fn was_made_at_the_base(&self) -> bool {
        self.set_up.first_tree == self.project.repo.old_tree()
    }

    /// Whether a run for a few tests has been seen to leave others out.
    pub fn can_narrow(&self) -> bool {
        self.forecast.can_narrow
    }

    /// The ways in which a run falls short of one on a fresh clone, as sentences for
    /// the report.
    pub fn gaps(&self) -> Vec<String> {
        let mut gaps = self.set_up.peek(|room| gaps_of(room));
        gaps.extend(self.outputs.gaps(&self.project));
        if self.is_base_too_slow_to_retry {
            gaps.push(
                "Whether `verify` fails on the base in your checkout too: it takes too long to run \
                 twice."
                    .into(),
            );
        }
        if self.fails_only_in_foreman {
            gaps.push(
                "The tests that failed at the base pass in the checkout, and fail only in \
                 Foreman's copy, so they checked nothing."
                    .into(),
            );
        }
        if !self.uses_hooks {
            gaps.push(
                "`verify` fails while its results are recorded, so it ran without that.".into(),
            );
        }
        gaps
    }

    /// Runs `verify` on `target`, for the tests in `scope`, and gives up at `deadline`. A run
    /// that is unlikely to end by then is not started.
    pub async fn run(
        &mut self,
        target: &Target,
        scope: TestScope<'_>,
        deadline: Instant,
    ) -> Result<TestRun, Obstacle> {
        if self.forecast.of(scope) >= clock::until(deadline) {
            return Err(Obstacle::WouldNotFit);
        }
        let running = self.run_and_try_the_proxy(target, scope, Some(deadline));
        let result = clock::timeout_at(deadline, running).await;
        if result.is_none() {
            // The command was dropped in the middle, so its processes are still there.
            reaper::kill_orphans().await;
        }
        result.unwrap_or_else(|| Err(self.resetter.obstacle_at_the_deadline()))
    }

    /// As [`Self::run`], for a run that only adds detail to an earlier result. If it cannot be
    /// made, that result stands, so the obstacle is only logged.
    pub async fn try_run(
        &mut self,
        target: &Target,
        scope: TestScope<'_>,
        deadline: Instant,
    ) -> Option<TestRun> {
        self.run(target, scope, deadline)
            .await
            .inspect_err(|obstacle| tracing::debug!("an extra run was given up: {obstacle}"))
            .ok()
    }

    /// If `run` stopped at its first failure, this gives it the results of a run that goes on.
    ///
    /// They are taken only if they include every test that failed before.
    pub async fn complete_results(
        &mut self,
        target: &Target,
        run: &mut TestRun,
        deadline: Instant,
    ) {
        let failing: Vec<_> = run.results.failing().cloned().collect();
        if run.results.is_cut_short
            && let Some(mut whole) = self.try_run(target, TestScope::All, deadline).await
            && whole.results.are_known()
            && whole.results.has_all_of(&failing)
        {
            whole.results.compare_with(&run.results);
            run.results = whole.results;
        }
    }

    /// Makes the room hold `target` for the agent that reviews it, and returns that agent's
    /// environment.
    ///
    /// If the dependencies cannot be installed, it can still read the code, and gets the original
    /// ones.
    pub async fn prepare_for_reading(&mut self, target: &Target) -> Result<ExecEnv, Obstacle> {
        match self.prepare_and_build(target).await {
            Ok(exec) => {
                self.reset_for_any_code(target, &exec).await?;
                Ok(exec)
            }
            Err(Obstacle::Install { .. }) => self.set_up.prepare_without_an_install(target).await,
            Err(obstacle) => Err(obstacle),
        }
    }

    /// Runs `reset` in the room, which holds `target`, for an agent or a script that may then do
    /// anything to the services.
    pub async fn reset_for_any_code(
        &mut self,
        target: &Target,
        exec: &ExecEnv,
    ) -> Result<(), Obstacle> {
        self.reset(target, exec).await?;
        self.services_used_by = None;
        Ok(())
    }

    /// Gives the shell `script` the way to a restricted network that `verify` has been found to need.
    pub fn confine_as_verify(&mut self, script: &str, exec: &mut ExecEnv) {
        if let Some(choice) = &mut self.proxy_choice {
            choice.begin_run(script, exec);
        }
    }

    /// Runs `reset` on `target`, without `verify`.
    pub async fn reset_on(&mut self, target: &Target) -> Result<(), Obstacle> {
        if self.project.settings.reset.is_none() {
            return Ok(());
        }
        let exec = self.prepare_and_build(target).await?;
        self.reset(target, &exec).await
    }

    /// Runs `reset` on `work` if other code has used the services since, so that the agent does not
    /// go on with the database of the old code or of a mutant.
    pub async fn hand_services_back(&mut self, work: &Target) {
        // The checks that have just ended are still valid, and the next ones meet the same fault.
        if self.services_used_by.as_ref() != Some(&work.tree)
            && let Err(obstacle) = self.reset_on(work).await
        {
            tracing::debug!("the services were not reset for the agent: {obstacle}");
        }
    }

    /// Runs `reset` in the room, which holds `target`.
    async fn reset(&mut self, target: &Target, exec: &ExecEnv) -> Result<(), Obstacle> {
        self.services_used_by = Some(target.tree.clone());
        let room = self.room_path().to_owned();
        self.resetter
            .run_in_room(&self.project, exec, &self.set_up.relocation, &room)
            .await
    }

    /// Makes the room hold `target` and what its install builds, as far as that can be built.
    /// Returns the environment for a program that runs there.
    pub async fn prepare_and_build(&mut self, target: &Target) -> Result<ExecEnv, Obstacle> {
        let exec = self.set_up.prepare(target).await?;
        self.outputs
            .rebuild(&self.project, &self.set_up, target, &exec)
            .await?;
        Ok(exec)
    }

    /// Keeps the agent's account out of the room until the next run.
    pub async fn close(&self) {
        // The check that has just ended is still valid, so this does not fail it.
        if let Err(error) = self.set_up.with_room(Room::close).await {
            tracing::debug!("the room was not closed: {error:#}");
        }
        self.project.leave_the_checks_sandbox();
    }

    /// Runs `verify` on the base as the user would, after it has `failed` in the room.
    ///
    /// Returns `None` if that is not allowed, if the checkout does not hold the base, or if there is
    /// no time for it before `deadline`.
    pub async fn run_in_the_checkout(
        &mut self,
        failed: &TestRun,
        deadline: Instant,
    ) -> Result<Option<TestRun>, Obstacle> {
        let project = self.project.clone();
        let Some(exec) = &project.users_exec else {
            return Ok(None);
        };
        // Earlier workers may have left their code among the ignored files.
        let holds_the_base = self.was_made_at_the_base() && project.earlier_workers.is_none();
        if !holds_the_base || failed.took > clock::until(deadline) {
            return Ok(None);
        }
        // In the checkout, `reset` might delete a file of the user's, such as their own database.
        let base = Target::base(&project.repo);
        let resetting = clock::timeout_at(deadline, self.reset_on(&base));
        if resetting.await.transpose()?.is_none() {
            return Ok(None);
        }
        // This run may change the originals of the files that the failed one has changed.
        self.set_up.tidy().await?;
        let running = in_the_checkout::run(&project, exec, deadline);
        Ok(self.meter.measure(running).await??)
    }

    /// Runs `verify` on `target`, for as long as it takes.
    pub async fn run_to_the_end(
        &mut self,
        target: &Target,
        scope: TestScope<'_>,
    ) -> Result<TestRun, Obstacle> {
        self.run_and_try_the_proxy(target, scope, None).await
    }

    /// Runs `verify` with the variables of a restricted network's proxy, after it has `failed`
    /// without them. Returns that run if it did better, and the variables then stay.
    pub async fn try_with_the_proxy(
        &mut self,
        target: &Target,
        failed: &TestRun,
        deadline: Instant,
    ) -> Option<TestRun> {
        if !self.proxy_choice.as_mut()?.insist_on_a_trial() {
            return None;
        }
        let with = self.try_run(target, TestScope::AsWritten, deadline).await?;
        self.proxy_choice
            .as_mut()?
            .settle(&with, failed)
            .then_some(with)
    }

    /// Runs `verify`. If it misses a host on a restricted network, and there is time before
    /// `deadline`, it runs again with the proxy's variables. The better run counts.
    async fn run_and_try_the_proxy(
        &mut self,
        target: &Target,
        scope: TestScope<'_>,
        deadline: Option<Instant>,
    ) -> Result<TestRun, Obstacle> {
        let without = self.run_on_a_sound_build(target, scope).await?;
        let is_the_work = target.is_delivered() && target.tree != self.project.repo.old_tree();
        let failed_work = (is_the_work && !without.exit.passed()).then_some(&target.tree);
        if deadline.is_some_and(|it| without.took > clock::until(it))
            || !self
                .proxy_choice
                .as_mut()
                .is_some_and(|it| it.ask_for_a_trial(failed_work))
        {
            return Ok(without);
        }
        let with = self.run_on_a_sound_build(target, scope).await?;
        let choice = self.proxy_choice.as_mut();
        let has_helped = choice.is_some_and(|it| it.settle(&with, &without));
        Ok(if has_helped { with } else { without })
    }

    /// Runs `verify` on `target`, and again if a build that was kept may have made it fail.
    async fn run_on_a_sound_build(
        &mut self,
        target: &Target,
        scope: TestScope<'_>,
    ) -> Result<TestRun, Obstacle> {
        let run = self.run_once(target, scope).await?;
        // A build that was kept may be in the way, as it is for `mkdir build`. That fails before
        // any test does.
        let has_failed_early = matches!(run.exit, Exit::Code(1..)) && run.results.is_empty();
        if !(has_failed_early && target.is_delivered() && self.set_up.discard_builds()) {
            return Ok(run);
        }
        let afresh = self.run_once(target, scope).await?;
        if afresh.exit.passed() || !afresh.results.is_empty() {
            self.set_up.peek(|room| room.builds().turn_off());
        }
        Ok(afresh)
    }

    /// Takes each step of a CI job on `target`.
    async fn run_once(
        &mut self,
        target: &Target,
        scope: TestScope<'_>,
    ) -> Result<TestRun, Obstacle> {
        let scope = if self.uses_hooks {
            scope
        } else {
            TestScope::Plain
        };
        self.outputs
            .try_the_install_for(&self.project, &mut self.set_up, target)
            .await?;
        let mut exec = self.set_up.prepare(target).await?;
        // Later runs get their time limits from this one, so its time includes each step of it.
        let began = clock::now();
        let rebuilding = self
            .outputs
            .rebuild(&self.project, &self.set_up, target, &exec);
        if let Some(failed) = rebuilding.await? {
            return Ok(self.after_a_failed_rebuild(&failed, clock::since(began)));
        }
        self.reset(target, &exec).await?;
        let records = self
            .set_up
            .with_room(|room| room.fresh_dir("results"))
            .await?;
        self.collector.attach(&mut exec, scope, &records)?;
        let began_at = SystemTime::now() - FILE_TIME_LAG;
        let mut printed = PrintedResults::default();
        let mut command = self.project.verify_command();
        if scope.goes_on_after_a_failure() {
            // Such a run is for the tests' results, and a linter that failed would stop it before
            // them.
            command = checks::without_linters(&command);
        }
        let command = command.as_str();
        self.confine_as_verify(command, &mut exec);
        let running = self
            .set_up
            .run_script(&exec, command, |bytes| printed.push(bytes));
        let captured = self.meter.measure(running).await??;
        let took = clock::since(began);
        let in_runners = forecast::time_in_runners(&records);

        let (collector, goes_on) = (self.collector.clone(), scope.goes_on_after_a_failure());
        let named = runners::reports_named_in(command, began_at);
        let has_passed = captured.exit.passed();
        let gather = move |room: &mut Room| -> Result<TestResults> {
            let mut reports = room.written_since(began_at, &REPORT_EXTENSIONS);
            reports.extend(named);
            let output = ResultSources {
                records,
                reports,
                printed,
                has_passed,
            };
            Ok(collector.gather(&output, goes_on))
        };
        let run = TestRun {
            exit: captured.exit,
            took,
            output: self.set_up.as_in_the_checkout(&captured),
            output_bytes: captured.all.total(),
            results: self.set_up.with_room(gather).await?,
            is_flaky: false,
        };
        self.forecast.note(target, scope, &run, in_runners);
        Ok(run)
    }

    /// The run that stands for a build that failed before `verify`, as a CI job would have.
    fn after_a_failed_rebuild(&self, failed: &FailedRebuild, took: Duration) -> TestRun {
        TestRun {
            exit: failed.captured.exit,
            took,
            output: failed.output(&self.set_up),
            output_bytes: failed.captured.all.total(),
            results: TestResults::default(),
            is_flaky: false,
        }
    }
}

/// A sentence for each path in the room that an agent may have changed although git does not show
/// it.
fn gaps_of(room: &Room) -> Vec<String> {
    let changed = room.changed_by_a_worker().map(|path| {
        let path = path.display();
        format!("`verify` saw `{path}`, which git does not track here, as the agent left it.")
    });
    changed.collect()
}
