//! The entry to the checks of the agent's work, with one method for each that a run can ask for.
//!
//! All of them use the *room*, a clean copy of the project, and most run `verify`, the user's check
//! command, in it. The *base* is the code that the agent started from, and the *work* is its git
//! tree now.
//!
//! - The *baseline* runs `verify` on the base, before the agent starts.
//! - An *inspection* runs it on the work at the end of a turn, and looks for suspicious changes.
//! - A *proof* looks for a test that passes on the work and fails on the old code.
//! - A *review* lends the room to the *verifier*, a second agent that reads and tries the work.
//! - *Probes* are the verifier's scripts, which run on the work and on the old code.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow};
use tokio::sync::Mutex;

use super::{
    baseline, checkout_install, checks,
    deciding_run::Earlier,
    inspection::{self, Inspected},
    probes::{self, ProbeLauncher},
    project::{Project, PullRequestContext},
    proof,
    safeguards::Safeguards,
    verifier::{self, ReviewAids},
    verify::{CheckedWork, Obstacle, Target, TestRun, VerifyRunner},
};
use crate::{
    clock,
    model::{
        BaselineRun, Inspection, Probe, ProbeFault, Proof, TestId, TestStatus, TreeId, TreeState,
        TurnId, VerifierVerdict, VerifyCost,
    },
    policy::VerifierOrder,
    process::ExecEnv,
    test_results::TestResults,
    util::blocking,
    worker::PromptFiles,
};

/// Checks the trees of one run, one check at a time.
///
/// Call [`Self::run_baseline`] first, since it makes the room. Then for each tree call
/// [`Self::inspect`], and after that ask for its proof and its review.
pub struct Inspector {
    project: Arc<Project>,
    safeguards: Arc<Safeguards>,
    state: Mutex<InspectorState>,
}

/// What one check leaves for the next.
struct InspectorState {
    /// What runs `verify` in the room, or why there is no room. Without one from before the agent
    /// started, nothing can be run.
    runner: Result<VerifyRunner, Obstacle>,
    /// The baseline, if `verify` is set and could be run.
    base: Option<TestRun>,
    /// The tree that `base` is a run on.
    base_tree: TreeId,
    /// The last inspection. Only its tree can be proven.
    latest: Option<Inspected>,
}

/// A room that is ready for the verifier.
pub struct PreparedReview {
    order: VerifierOrder,
    /// The room's directory, in which the verifier is to start.
    pub dir: PathBuf,
    /// The agent's environment, as it is in the room.
    pub exec: ExecEnv,
    pub prompt: String,
    /// What did not fit in the prompt.
    pub files: PromptFiles,
}

impl Inspector {
    /// Notes the state of the checkout, so call it before the agent starts. It runs no check yet.
    pub fn new(project: Project) -> Self {
        Self {
            safeguards: Arc::new(Safeguards::record(&project)),
            state: Mutex::new(InspectorState {
                base_tree: project.repo.old_tree(),
                runner: Err(Obstacle::Room("no baseline was run".into())),
                base: None,
                latest: None,
            }),
            project: Arc::new(project),
        }
    }

    /// What a shallow, partial or sparse checkout lacks, in sentences for the agents.
    pub fn not_fetched(&self) -> Option<&str> {
        self.project.not_fetched.as_deref()
    }

    /// What is known of the pull request that the work is for, if it is for one.
    pub fn proposal(&self) -> Option<&PullRequestContext> {
        self.project.proposal.as_ref()
    }

    /// Makes the room from the checkout, and runs `verify` on the base for at most `within`.
    ///
    /// A failure is part of the result: the policy, Foreman's code for decisions, says whether the
    /// run can go on.
    pub async fn run_baseline(&self, within: Duration) -> BaselineRun {
        let (project, state) = (&self.project, &mut *self.state.lock().await);
        let root = &project.repo.checkout.root;
        let missing = checks::not_on_path(&project.verify_command(), &project.exec, root);
        let deadline = clock::now() + within;
        let shared = project.clone();
        let created = blocking(move || VerifyRunner::create(shared)).await;
        state.runner = created.map_err(Obstacle::from);
        let record = if let Some(program) = missing {
            BaselineRun {
                missing_program: Some(project.sentence(&program)),
                ..BaselineRun::default()
            }
        } else if project.settings.verify.is_some() {
            let result = match &mut state.runner {
                Ok(runner) => baseline::run_first(project, runner, deadline).await,
                Err(obstacle) => Err(obstacle.clone()),
            };
            let record = baseline::record(project, &result);
            state.base = result.ok();
            record
        } else {
            // Only a verifier can pass the work then, and it needs the room and the services.
            let result = match &mut state.runner {
                Ok(runner) => runner.reset_on(&Target::base(&project.repo)).await,
                Err(obstacle) => Err(obstacle.clone()),
            };
            BaselineRun {
                not_run: result.err().map(|obstacle| obstacle.to_record(project)),
                ..BaselineRun::default()
            }
        };
        state.close_room().await;
        // Without a room nothing has been built.
        let runner = state.runner.as_ref().ok();
        BaselineRun {
            failed_build: runner.and_then(|it| it.outputs.failure_on_the_base(project)),
            cost: state.take_cost(),
            ..record
        }
    }

    /// Gets the checkout and the services ready for an agent that goes on with earlier work, in at
    /// most `within` for the install.
    ///
    /// This runs that work's code. So call it after the baseline, when nothing that it does gets
    /// into the room or among the hosts that a restricted network allows.
    pub async fn get_ready_for_earlier_work(&self, within: Duration) {
        checkout_install::run(&self.project, clock::now() + within).await;
        let state = &mut *self.state.lock().await;
        if let Ok(runner) = &mut state.runner
            && self.project.settings.reset.is_some()
        {
            let work = Target::opened(&self.project.repo);
            runner.hand_services_back(&work).await;
            state.close_room().await;
        }
    }

    /// Why the baseline gave no result for each test, as a clause that follows "because". `None` if
    /// it did, or never ran.
    pub async fn why_baseline_results_are_unknown(&self) -> Option<String> {
        let state = self.state.lock().await;
        state.base.as_ref()?.results.why_unknown().map(String::from)
    }

    /// Runs `verify` on `work` as `turn` left it, and looks for suspicious changes. The checkout
    /// must hold that work. Any further run of `verify` ends `within` this time.
    pub async fn inspect(
        &self,
        turn: TurnId,
        work: &TreeState,
        within: Duration,
    ) -> Result<Inspection> {
        let state = &mut *self.state.lock().await;
        let deadline = clock::now() + within;
        let new_baseline = state.follow_the_base(&self.project, deadline).await;
        let on_same_tree = match &state.latest {
            Some(latest) if latest.work.tree == work.tree => latest.run.as_ref(),
            // Work that changes no file is the base's tree.
            _ if work.files == 0 => state.base.as_ref(),
            _ => None,
        };
        let earlier = Earlier {
            base: state.base.as_ref(),
            on_same_tree,
        };
        let runner = state.runner.as_mut().map_err(|obstacle| obstacle.clone());
        let result = inspection::inspect(
            &self.project,
            &self.safeguards,
            runner,
            work,
            earlier,
            clock::until(deadline),
        )
        .await;
        let record = result.map(|(record, inspected)| {
            state.latest = Some(inspected);
            record
        });
        state.end_check().await;
        Ok(Inspection {
            turn,
            new_baseline,
            cost: state.take_cost(),
            ..record?
        })
    }

    /// Tries for a proof of `tree`. It is an error if `verify` has not just run on that tree.
    pub async fn prove(&self, tree: &TreeId, within: Duration) -> Result<Proof> {
        let state = &mut *self.state.lock().await;
        let inspected = state.latest.as_ref().filter(|it| it.work.tree == *tree);
        let (Ok(runner), Some(inspected @ Inspected { run: Some(run), .. })) =
            (&mut state.runner, inspected)
        else {
            return Err(anyhow!("a proof was asked for before `verify` had run"));
        };
        let work = CheckedWork {
            target: &Target::work(&inspected.work),
            diff: &inspected.diff,
            run,
        };
        let (base, deadline) = (state.base.as_ref(), clock::now() + within);
        let proof = proof::prove(&self.project, runner, work, inspected, base, deadline).await;
        state.end_check().await;
        Ok(Proof {
            cost: state.take_cost(),
            ..proof
        })
    }

    /// Opens the room on the work of `order`, the request for a review, and writes the verifier's
    /// prompt. An error says why there can be no review.
    ///
    /// The room stays open until [`Self::end_review`].
    pub async fn begin_review(&self, order: VerifierOrder) -> Result<PreparedReview> {
        let state = &mut *self.state.lock().await;
        let runner = state.runner.as_mut().map_err(|obstacle| obstacle.clone())?;
        let exec = runner
            .prepare_for_reading(&Target::work(&order.work))
            .await
            .map_err(|obstacle| anyhow!(obstacle.to_record(&self.project).with_last_words()))?;
        let (project, work) = (self.project.clone(), order.work.tree.clone());
        let rebuilds = runner.outputs.rebuilds_in_use();
        let on_old_code = if order.work.files == 0 {
            None
        } else {
            let installing = runner.set_up.with_room(move |room| {
                verifier::install_on_old_code(&project, room, &work, &rebuilds)
            });
            Some(installing.await?)
        };
        let dir = runner.room_path().into();
        let aids = ReviewAids {
            on_old_code,
            passed: state.passed_tests(&order.work.tree),
            probe_time_limit: state.probe_time_limit(&self.project),
        };
        let project = self.project.clone();
        blocking(move || {
            let mut files = PromptFiles::new(&exec);
            Ok(PreparedReview {
                prompt: verifier::prompt(&project, &order, &aids, &mut files)?,
                files,
                order,
                dir,
                exec,
            })
        })
        .await
    }

    /// The verdict in the verifier's `reply`, or why there is none. A test that it cites is looked
    /// up in the latest inspection, if that was of the same tree.
    pub async fn read_verdict(
        &self,
        review: &PreparedReview,
        reply: &str,
    ) -> Result<VerifierVerdict, String> {
        let (project, state) = (&self.project, self.state.lock().await);
        let runner = state.runner.as_ref().map_err(Obstacle::to_string)?;
        let unknown = TestResults::default();
        let run = state.run_on(&review.order.work.tree);
        let results = run.map_or(&unknown, |run| &run.results);
        let mut verdict =
            verifier::read_verdict(project, &runner.set_up.relocation, reply, results)?;
        verifier::set_late_findings_aside(&project.repo, &review.order, &mut verdict)
            .map_err(|error| format!("It could not be compared with the last one: {error:#}"))?;
        Ok(verdict)
    }

    /// Returns `probes` with their results on `tree` and on the old code, as far as those can be had
    /// `within` this time. It is an error if `tree` has not just been inspected.
    pub async fn run_probes(
        &self,
        tree: &TreeId,
        mut probes: Vec<Probe>,
        within: Duration,
    ) -> Result<Vec<Probe>> {
        let state = &mut *self.state.lock().await;
        let time_limit = state.probe_time_limit(&self.project);
        let inspected = state.latest.as_ref().filter(|it| it.work.tree == *tree);
        let inspected = inspected.context("probes were asked for before an inspection")?;
        if let Ok(runner) = &mut state.runner {
            let (work, deadline) = (Target::work(&inspected.work), clock::now() + within);
            let launcher = ProbeLauncher::new(&self.project, runner, &probes, time_limit, deadline);
            probes::run(&self.project, launcher, &work, &inspected.diff, &mut probes).await?;
        } else {
            for probe in &mut probes {
                probe.discarded = Some(ProbeFault::NotPrepared);
            }
        }
        state.end_check().await;
        Ok(probes)
    }

    /// Gives the agent its own home back, after a check that may have been cut short.
    pub fn restore_the_workers_home(&self) {
        self.project.leave_the_checks_sandbox();
    }

    /// Closes the room again to the Unix account that the agents run as, if they have their own.
    pub async fn end_review(&self) {
        let state = &mut *self.state.lock().await;
        if let Ok(runner) = &state.runner {
            let removing = runner
                .set_up
                .with_room(|room| verifier::remove_on_old_code(room));
            // The review that has just ended is still valid, so this does not fail it.
            if let Err(error) = removing.await {
                tracing::debug!("the old code was not removed: {error:#}");
            }
        }
        state.end_check().await;
    }
}

impl InspectorState {
    /// The run of `verify` that decided on `tree`, if that was the latest to be inspected.
    fn run_on(&self, tree: &TreeId) -> Option<&TestRun> {
        let latest = self.latest.as_ref().filter(|it| it.work.tree == *tree)?;
        latest.run.as_ref()
    }

    /// The tests that passed on `tree`. Those that did not pass on the base come first.
    fn passed_tests(&self, tree: &TreeId) -> Vec<TestId> {
        let results = self.run_on(tree).into_iter().map(|run| &run.results);
        let passed = results.flat_map(|it| it.with_status(TestStatus::Passed));
        let mut passed: Vec<_> = passed.cloned().collect();
        let at_base = |test: &TestId| self.base.as_ref()?.results.status(test);
        passed.sort_by_cached_key(|test| at_base(test) == Some(TestStatus::Passed));
        passed
    }

    fn probe_time_limit(&self, project: &Project) -> Duration {
        let on_the_work = self.latest.as_ref().and_then(|it| it.run.as_ref());
        // Only the first of the two may have had to compile everything.
        let runs = on_the_work.into_iter().chain(&self.base);
        probes::time_limit(project, runs.map(|run| run.took).max())
    }

    /// Runs the baseline again if the work has merged newer commits of its base, and returns its
    /// record.
    async fn follow_the_base(
        &mut self,
        project: &Project,
        deadline: Instant,
    ) -> Option<BaselineRun> {
        // This is the base's tree, with all that the work has merged from its target branch.
        let tree = project.repo.old_tree();
        if tree == self.base_tree || project.settings.verify.is_none() {
            return None;
        }
        self.base_tree = tree;
        let runner = self.runner.as_mut().ok()?;
        let result = baseline::run_again(project, runner, deadline).await;
        let record = baseline::record(project, &result);
        self.base = result.ok();
        Some(record)
    }

    /// Leaves the services fit for the latest work, and closes the room.
    async fn end_check(&mut self) {
        if let (Ok(runner), Some(latest)) = (&mut self.runner, &self.latest) {
            runner.hand_services_back(&Target::work(&latest.work)).await;
        }
        self.close_room().await;
    }

    /// The runs of `verify` since the last check ended.
    fn take_cost(&self) -> VerifyCost {
        match &self.runner {
            Ok(runner) => runner.meter.take_cost(),
            // Without a room nothing has run.
            Err(_) => VerifyCost::default(),
        }
    }

    async fn close_room(&self) {
        if let Ok(runner) = &self.runner {
            runner.close().await;
        }
    }
}
