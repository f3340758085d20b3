//! Prepares the room for a git tree, and runs `verify`, the user's check command, in it.
//!
//! The *room* is one clean copy of the project, made before the agent starts. Its *original*
//! dependencies are those that the checkout had then. For each run, a [`VerifyRunner`] switches the
//! room to the tree, installs dependencies if the tree needs others, and attaches the *hooks* that
//! record each test's result. The room is closed to the agent's Unix account between checks. A
//! *target* is a tree to run on, and an *obstacle* is what kept a run from being made.

use std::{
    collections::BTreeSet,
    path::Path,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Context, Result};

use super::{
    environment,
    reset::Resetter,
    test_run::{Obstacle, Target, TestRun},
};
use crate::{
    clock,
    evidence::{
        checks,
        dependencies::{self, Install},
        project::Project,
        room::{Relocation, Room},
        runners::{self, Collector, REPORT_EXTENSIONS, ResultSources, TestScope},
    },
    model::TreeId,
    process::{Captured, Child, ExecEnv, reaper},
    test_results::{PrintedResults, TestResults},
    util::blocking,
};

/// How far a file's time may lag behind the clock. Without this margin, a report that a run wrote
/// at once could look older than the run.
const FILE_TIME_LAG: Duration = Duration::from_millis(20);

/// The room, with what it takes to run `verify` there.
pub struct VerifyRunner {
    project: Arc<Project>,
    /// The room is shared only with the thread that works on its files.
    room: Arc<Mutex<Room>>,
    /// Replaces the checkout's path with the room's.
    relocation: Relocation,
    /// The tree that the checkout held when the room was made.
    first_tree: TreeId,
    /// The tree that the original dependencies were installed for.
    installed_for: TreeId,
    /// The environment from which that of each command in the room is made.
    exec: ExecEnv,
    collector: Arc<Collector>,
    resetter: Resetter,
    /// The tree whose code was the last to use the services, such as a database.
    services_used_by: Option<TreeId>,
    /// The latest install that a tree has needed. The room keeps only one beside the original.
    installed: Option<InstalledFor>,
    /// The trees for which the original dependencies will do.
    needs_no_install: BTreeSet<TreeId>,
    /// False once the hooks have been seen to change the verdict.
    pub uses_hooks: bool,
    /// A sentence for each ignored file that `verify` sees as an agent left it.
    gaps_of_room: Vec<String>,
}

/// An install that has run, and the tree whose dependencies it installed.
struct InstalledFor {
    tree: TreeId,
    install: Install,
}

impl VerifyRunner {
    /// Makes the room from the checkout as it is now.
    pub fn create(project: Arc<Project>) -> Result<Self> {
        let (repo, earlier) = (&project.repo, project.earlier_workers.clone());
        let room = Room::create(
            repo.clone(),
            &project.exec,
            &project.run_dir,
            earlier.as_ref(),
        )?;
        // `set_up_on` is the tree on which the user's `setup` script installed the dependencies, if
        // that is not the one checked out. `earlier` is set if this run resumes another.
        let installed_for = match (&project.set_up_on, earlier) {
            // An earlier agent changed installed packages, which the room leaves out. Compared with
            // an empty tree, every manifest has changed, so all are installed.
            _ if room.lacks_dependencies() => repo.store.empty_tree()?,
            (Some(tree), _) => tree.clone(),
            // A resumed run's room has the dependencies from before the first agent.
            (None, Some(_)) => repo.start_tree.clone(),
            (None, None) => room.first_tree().clone(),
        };
        room.open()?;
        let mut exec = environment::for_room(&project, &room)?;
        let files = project.repo.objects()?.files(room.first_tree())?;
        let has_file = |name: &str| {
            files
                .iter()
                .any(|file| file.relative_path().ends_with(name))
        };
        let hooks = room.scratch_dir().join("hooks");
        // The room's own virtual environment is not in place yet, but the checkout's is.
        let collector = Collector::new(hooks, room.path(), &project.exec, has_file)?;
        collector.redirect_imports(&mut exec, &project.repo.checkout.root);
        Ok(Self {
            project,
            relocation: room.relocation().clone(),
            first_tree: room.first_tree().clone(),
            installed_for,
            gaps_of_room: gaps_of(&room),
            room: Arc::new(Mutex::new(room)),
            exec,
            collector: Arc::new(collector),
            resetter: Resetter::default(),
            services_used_by: None,
            installed: None,
            needs_no_install: BTreeSet::new(),
            uses_hooks: true,
        })
    }

    pub fn room_path(&self) -> &Path {
        &self.relocation.to
    }

    /// Whether the room was made while the checkout held the base, the code with none of the
    /// agent's work.
    pub fn was_made_at_the_base(&self) -> bool {
        self.first_tree == self.project.repo.old_tree()
    }

    /// The ways in which a run on `target` falls short of one on a fresh clone, as sentences for
    /// the report.
    pub fn gaps(&self, target: &Target) -> Vec<String> {
        let mut gaps = self.gaps_of_room.clone();
        for name in self
            .install_for(target)
            .iter()
            .flat_map(|it| &it.left_installed)
        {
            gaps.push(format!(
                "Whether the work still needs `{name}`, which is installed outside the project."
            ));
        }
        if !self.uses_hooks {
            gaps.push(
                "`verify` fails while its results are recorded, so it ran without that.".into(),
            );
        }
        gaps
    }

    /// Runs `verify` on `target`, for the tests in `scope`, and gives up at `deadline`.
    pub async fn run(
        &mut self,
        target: &Target,
        scope: TestScope<'_>,
        deadline: Instant,
    ) -> Result<TestRun, Obstacle> {
        let running = clock::timeout_at(deadline, self.run_to_the_end(target, scope));
        let result = running.await;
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
        match self.prepare(target).await {
            Ok(exec) => {
                self.reset(target, &exec).await?;
                // The agent may run any code against the services.
                self.services_used_by = None;
                Ok(exec)
            }
            Err(Obstacle::Install { .. }) => {
                self.switch(target, false).await?;
                Ok(environment::for_checks(
                    self.exec.clone(),
                    self.room_path(),
                    None,
                ))
            }
            Err(obstacle) => Err(obstacle),
        }
    }

    /// Runs `reset` on `target`, without `verify`.
    pub async fn reset_on(&mut self, target: &Target) -> Result<(), Obstacle> {
        if self.project.settings.reset.is_none() {
            return Ok(());
        }
        let exec = self.prepare(target).await?;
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
            .run_in_room(&self.project, exec, &self.relocation, &room)
            .await
    }

    /// Makes the room hold `target`. Returns the environment for a program that runs there.
    async fn prepare(&mut self, target: &Target) -> Result<ExecEnv, Obstacle> {
        if self.install_for(target).is_none()
            && !self.needs_no_install.contains(&target.dependencies)
        {
            self.install_if_changed(target).await?;
        }
        let install = self.install_for(target);
        self.switch(target, install.is_some()).await?;
        Ok(environment::for_checks(
            self.exec.clone(),
            self.room_path(),
            install,
        ))
    }

    /// Keeps the agent's account out of the room until the next run.
    pub async fn close(&self) {
        // The check that has just ended is still valid, so this does not fail it.
        if let Err(error) = self.with_room(|room| room.close()).await {
            tracing::debug!("the room was not closed: {error:#}");
        }
    }

    /// Installs what the checkout has plainly never had, as if it had been there from the start.
    /// Returns whether there was any such thing.
    pub async fn install_what_is_missing(&mut self) -> Result<bool, Obstacle> {
        let target = Target::base(&self.project.repo).with_tree(&self.installed_for);
        self.switch(&target, false).await?;
        let missing = {
            let objects = self.project.repo.objects()?;
            dependencies::uninstalled_manifests(&objects, &self.installed_for, self.room_path())
        };
        let own = self.project.install_command();
        let Some(install) = Install::plan(&missing, own.as_deref(), self.room_path()) else {
            return Ok(false);
        };
        self.install(&install).await?;
        self.with_room(Room::make_installed_the_original).await?;
        Ok(true)
    }

    /// The install that has run for the dependencies of `target`, if it was the latest.
    fn install_for(&self, target: &Target) -> Option<&Install> {
        let InstalledFor { tree, install } = self.installed.as_ref()?;
        (*tree == target.dependencies).then_some(install)
    }

    /// Installs the dependencies of `target`, if its manifests differ from those of the original
    /// ones.
    ///
    /// Each tree gets an install of its own, since an install script may build its source.
    async fn install_if_changed(&mut self, target: &Target) -> Result<(), Obstacle> {
        let changed = {
            let objects = self.project.repo.objects()?;
            dependencies::changed_manifests(&objects, &self.installed_for, &target.dependencies)?
        };
        if !changed.is_empty() {
            self.switch(&target.with_tree(&target.dependencies), false)
                .await?;
        }
        let (tree, own) = (target.dependencies.clone(), self.project.install_command());
        if let Some(install) = Install::plan(&changed, own.as_deref(), self.room_path()) {
            self.install(&install).await?;
            self.installed = Some(InstalledFor { tree, install });
        } else {
            self.needs_no_install.insert(tree);
        }
        Ok(())
    }

    /// Runs `install` in the room, and has the room keep what it leaves.
    async fn install(&mut self, install: &Install) -> Result<(), Obstacle> {
        // The earlier install is about to be overwritten, even if this one fails.
        self.installed = None;
        // The user's own install command gets the environment as it is.
        let exec = match self.project.settings.install {
            Some(_) => self.exec.clone(),
            None => environment::for_usual_install(self.exec.clone()),
        };
        let captured = self.run_script(&exec, &install.script, |_| {}).await?;
        if !captured.exit.passed() {
            return Err(Obstacle::Install {
                script: install.script.replace('\n', "; "),
                exit: captured.exit,
                output: self.as_in_the_checkout(&captured),
            });
        }
        Ok(self.with_room(Room::keep_installed).await?)
    }

    /// Opens the room, and makes it hold `target`. `installed` chooses the latest install over the
    /// original dependencies.
    async fn switch(&self, target: &Target, installed: bool) -> Result<()> {
        let target = target.clone();
        self.with_room(move |room| {
            room.open()?;
            room.switch(&target.tree, &target.parent, installed)
        })
        .await
    }

    /// Runs `verify` on `target`, for as long as it takes.
    pub async fn run_to_the_end(
        &mut self,
        target: &Target,
        scope: TestScope<'_>,
    ) -> Result<TestRun, Obstacle> {
        let scope = if self.uses_hooks {
            scope
        } else {
            TestScope::Plain
        };
        let mut exec = self.prepare(target).await?;
        // Later runs get their time limits from this one, so its time includes that of `reset`.
        let began = clock::now();
        self.reset(target, &exec).await?;
        let records = self.with_room(|room| room.fresh_dir("results")).await?;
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
        let captured = self
            .run_script(&exec, command, |bytes| printed.push(bytes))
            .await?;
        let took = clock::since(began);

        let (collector, goes_on) = (self.collector.clone(), scope.goes_on_after_a_failure());
        let named = runners::reports_named_in(command, began_at);
        let gather = move |room: &mut Room| -> Result<TestResults> {
            let mut reports = room.written_since(began_at, &REPORT_EXTENSIONS);
            reports.extend(named);
            let output = ResultSources {
                records,
                reports,
                printed,
            };
            Ok(collector.gather(&output, goes_on))
        };
        Ok(TestRun {
            exit: captured.exit,
            took,
            output: self.as_in_the_checkout(&captured),
            output_bytes: captured.all.total(),
            results: self.with_room(gather).await?,
            is_flaky: false,
        })
    }

    /// Runs `script` in the room, and then ends all that it has started. `watch` gets its output as
    /// it comes.
    async fn run_script(
        &self,
        exec: &ExecEnv,
        script: &str,
        watch: impl FnMut(&[u8]),
    ) -> Result<Captured> {
        let shell = exec.strict_shell(&self.relocation.in_text(script), self.room_path());
        let mut child = Child::spawn(shell).context("cannot start `bash`")?;
        let silence = self.project.settings.idle_seconds.for_a_tool().duration();
        // The script gets no input, and is stopped if it prints nothing for `silence`.
        let captured = child.capture_and_watch("", silence, watch).await;
        child.end_with_descendants().await;
        Ok(captured)
    }

    /// The output with the checkout's path in place of the room's, so that the agent looks for the
    /// fault in its own files.
    fn as_in_the_checkout(&self, captured: &Captured) -> String {
        self.relocation.reversed().in_text(&captured.all.text())
    }

    /// Runs `work` on the room, off the async thread, since it may copy many files.
    async fn with_room<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Room) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let room = self.room.clone();
        blocking(move || work(&mut room.lock().unwrap_or_else(PoisonError::into_inner))).await
    }
}

/// A sentence for each path in the room that an agent may have changed although git does not show
/// it.
fn gaps_of(room: &Room) -> Vec<String> {
    let shared = room.shared_with_checkout().iter().map(|path| {
        let path = path.display();
        format!("`{path}` is too large to copy, so `verify` saw it as the worker left it.")
    });
    let changed = room.changed_by_a_worker().map(|path| {
        let path = path.display();
        format!("`verify` saw `{path}`, which git does not track here, as the agent left it.")
    });
    shared.chain(changed).collect()
}
