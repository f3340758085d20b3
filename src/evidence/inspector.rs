//! The way in: one method for each of the policy's tasks.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Result, anyhow};
use tokio::sync::Mutex;

use super::{
    baseline, checkout_install, checks,
    inspection::{self, Earlier, Inspected},
    project::Project,
    proof,
    safeguards::Safeguards,
    verifier,
    verify::{Obstacle, Target, TestRun, VerifyRunner},
};
use crate::{
    clock,
    model::{BaselineRun, Inspection, Proof, TreeId, TreeState, TurnId, VerifierVerdict},
    policy::VerifierOrder,
    process::ExecEnv,
    test_results::TestResults,
    util::blocking,
};

/// Checks the trees of one run, in the order: the baseline, and then for each tree an inspection,
/// a proof and a review.
pub struct Inspector {
    project: Arc<Project>,
    safeguards: Arc<Safeguards>,
    state: Mutex<State>,
}

/// What one check leaves for the next.
struct State {
    /// Without a room from before the worker started, nothing can be run.
    runner: Result<VerifyRunner, Obstacle>,
    base: Option<TestRun>,
    /// The tree that `base` is a run on.
    base_tree: TreeId,
    latest: Option<Inspected>,
}

/// A room that is ready for the verifier.
pub struct Review {
    /// The work that the room holds.
    tree: TreeId,
    pub dir: PathBuf,
    /// The worker's environment, as it is in the room.
    pub exec: ExecEnv,
    pub prompt: String,
}

impl Inspector {
    pub fn new(project: Project) -> Self {
        Self {
            safeguards: Arc::new(Safeguards::record(&project)),
            state: Mutex::new(State {
                base_tree: project.repo.old_tree(),
                runner: Err(Obstacle::Room("no baseline was run".into())),
                base: None,
                latest: None,
            }),
            project: Arc::new(project),
        }
    }

    /// Makes the room from the checkout, and runs `verify` on the base.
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
                Ok(runner) => baseline::run(project, runner, deadline).await,
                Err(obstacle) => Err(obstacle.clone()),
            };
            let record = baseline::record(project, &result);
            state.base = result.ok();
            record
        } else {
            BaselineRun::default()
        };
        state.close_room().await;
        // Only now, so that nothing which the work's install scripts do gets into the room.
        checkout_install::run(project, clock::now() + within).await;
        record
    }

    /// It reads on from "because".
    pub async fn why_baseline_results_are_unknown(&self) -> Option<String> {
        let state = self.state.lock().await;
        state.base.as_ref()?.results.why_unknown().map(String::from)
    }

    /// Runs `verify` on `work`, and looks for findings. The checkout must hold that work. Any
    /// further run of `verify` ends `within` this time.
    pub async fn inspect(
        &self,
        turn: TurnId,
        work: &TreeState,
        within: Duration,
    ) -> Result<Inspection> {
        let state = &mut *self.state.lock().await;
        let new_baseline = state.follow_the_base(&self.project, within).await;
        let on_same_tree = match &state.latest {
            Some(latest) if latest.work.tree == work.tree => latest.run.as_ref(),
            _ => state.base.as_ref().filter(|_| work.files == 0),
        };
        let earlier = Earlier {
            base: state.base.as_ref(),
            on_same_tree,
        };
        let runner = state.runner.as_mut().map_err(|obstacle| obstacle.clone());
        let parts = (&self.project, &self.safeguards);
        let (record, inspected) = inspection::inspect(parts, runner, work, earlier, within).await?;
        state.latest = Some(inspected);
        state.close_room().await;
        Ok(Inspection {
            turn,
            new_baseline,
            ..record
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
        let (base, deadline) = (state.base.as_ref(), clock::now() + within);
        let proof = proof::prove(&self.project, runner, (inspected, run), base, deadline).await;
        state.close_room().await;
        Ok(proof)
    }

    /// Opens the room on the work of `order`. An error says why there can be no review.
    pub async fn begin_review(&self, order: VerifierOrder) -> Result<Review> {
        let state = &mut *self.state.lock().await;
        let runner = state.runner.as_mut().map_err(|obstacle| obstacle.clone())?;
        let exec = runner
            .prepare_for_reading(&Target::work(&order.work))
            .await?;
        let project = self.project.clone();
        Ok(Review {
            tree: order.work.tree.clone(),
            dir: runner.room_path().into(),
            exec,
            prompt: blocking(move || verifier::prompt(&project, &order)).await?,
        })
    }

    /// The verdict in the verifier's `reply`, or why there is none.
    pub async fn read_verdict(
        &self,
        review: &Review,
        reply: &str,
    ) -> Result<VerifierVerdict, String> {
        let state = self.state.lock().await;
        let run = match &state.latest {
            Some(latest) if latest.work.tree == review.tree => latest.run.as_ref(),
            _ => None,
        };
        let unknown = TestResults::default();
        let reply = reply.replace(&format!("{}/", review.dir.display()), "");
        verifier::read_verdict(
            &self.project,
            &reply,
            run.map_or(&unknown, |run| &run.results),
        )
    }

    pub async fn end_review(&self) {
        self.state.lock().await.close_room().await;
    }
}

impl State {
    /// Runs the baseline again if the work has merged newer commits of its base.
    async fn follow_the_base(
        &mut self,
        project: &Project,
        within: Duration,
    ) -> Option<BaselineRun> {
        let tree = project.repo.old_tree();
        if tree == self.base_tree || project.settings.verify.is_none() {
            return None;
        }
        self.base_tree = tree;
        let runner = self.runner.as_mut().ok()?;
        let result = baseline::run(project, runner, clock::now() + within / 2).await;
        let record = baseline::record(project, &result);
        self.base = result.ok();
        Some(record)
    }

    async fn close_room(&self) {
        if let Ok(runner) = &self.runner {
            runner.close().await;
        }
    }
}
