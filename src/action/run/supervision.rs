//! The run itself: isolate the worker, set it up, supervise it, and restore the checkout.
//!
//! The worker is the coding agent that does the job. This turns the action's plan into the options
//! of the same supervisor that `foreman run` uses, and gives it the means to push the work. What
//! comes back is the timeline, the record of every event and decision, from which the result is
//! published. `setup` is the user's script that installs the project. The sandbox is the worker's
//! account, home and network limits.

use std::{
    fs::File,
    path::Path,
    sync::{Arc, Mutex},
};

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::preparation::Preparation;
use crate::{
    action::{
        failures::{StepWarnings, outage_or_bad_setup},
        plan::run_plan::{RunKind, RunPlan},
        runner::{
            output::{self, SavedState},
            workspace::Workspace,
        },
    },
    delivery::{
        CommitMsgHook, Delivery, Destination, Messages, PushListener, Pushed, Rules, StartingPoint,
    },
    error::SetupError,
    evidence::PullRequestContext,
    github::GitHubClient,
    model::{CommitId, Mode, Outcome, TreeId},
    process::{interruptible, reaper},
    repo::Repo,
    report::DisplayStatus,
    sandbox::{self, HostJob, Isolation, Sandbox},
    secrets::Redacted,
    session::{PeoplesCommits, Session},
    settings::Variables,
    supervisor::{self, Deliver, RestrictedNetwork, RunContext, RunOptions},
    timeline::Timeline,
};

/// A planned run, with the commit for the user's `setup` script checked out.
pub struct Run {
    pub plan: RunPlan,
    pub workspace: Workspace,
    /// The commit that the run starts from. On a resumed run it is later than the plan's base.
    pub start: CommitId,
    /// The commit that `setup` runs on: `start`, or the last one before a worker's commits.
    pub setup_commit: CommitId,
    /// Whether `start` may run outside the sandbox, since no worker and no fork wrote it.
    pub is_start_trusted: bool,
    /// Where the work goes. `None` if nothing is to be pushed: in a dry run, or when there is no
    /// worker.
    pub destination: Option<Destination>,
    /// What the repository's rulesets demand of the commits.
    pub rules: Rules,
    /// The repository's template for pull requests. Empty if it has none.
    pub template: Redacted,
}

/// A run that has an ending in its timeline.
pub struct FinishedRun {
    pub timeline: Timeline,
    /// Where the work went, if any was pushed.
    pub pushed: Option<Pushed>,
    /// Kept until the result is published. Dropping it deletes the copy of the project that the
    /// checks ran in, which can take seconds that a cancel does not have.
    _context: Arc<RunContext>,
}

/// The checkout as `setup` left it.
struct SetUpCheckout {
    /// The run's directory and its view of the repository.
    session: Session,
    /// Whether the run does a job, only checks existing work, or carries out an approval.
    mode: Mode,
    /// The files as `setup` left them, if it ran on another commit than the run starts from.
    set_up_on: Option<TreeId>,
    /// What was there before the worker started, which is left out of the pushed commits.
    starting_point: StartingPoint,
}

impl Run {
    /// Prepares and supervises the run, whose files go to `run_dir`.
    ///
    /// Whatever happens, no process is left, and the checkout has its owner and configuration back.
    pub async fn carry_out(
        &self,
        preparation: &Preparation<'_>,
        run_dir: &Path,
        client: &Arc<GitHubClient>,
        warnings: &StepWarnings,
    ) -> Result<FinishedRun> {
        let (variables, cancel) = (preparation.variables, preparation.cancel);
        let isolation = self
            .record_isolation(variables, preparation.host.as_deref())
            .map_err(outage_or_bad_setup)?;
        // The file has the checkout's original owners and configuration. Its path is saved before
        // anything is changed, so that the action's post step can restore them after a kill.
        let saved = output::save_state(SavedState::Isolation, &isolation.file());
        warnings.warn_on_error("The post step cannot tidy up after this run", saved);

        let finished = match preparation.carry_out(&isolation, &self.start).await {
            Ok(sandbox) => {
                self.supervise(&sandbox, run_dir, variables, client, cancel)
                    .await
            }
            Err(error) => Err(outage_or_bad_setup(error)),
        };
        // The processes go first, so that none can change the checkout once it is restored.
        reaper::kill_all().await;
        warnings.warn_on_error("The checkout was not restored", isolation.restore());
        finished
    }

    /// Chooses the worker's account, and notes how the checkout is to be restored.
    fn record_isolation(&self, variables: &Variables, host: Option<&HostJob>) -> Result<Isolation> {
        let worker = sandbox::worker_account(self.plan.settings.worker_user.as_deref(), host)?;
        if worker.is_none() {
            output::warn(
                "Foreman is not root here, so the worker shares its account, and can reach the runner's files.",
            );
        }
        Isolation::record(&self.workspace.checkout, worker, variables, &self.plan.run)
    }

    /// The newest commit that has no work of a run which did not finish. Whatever it lacks of a
    /// person's commits, a person has removed or approved.
    fn last_accepted_commit(&self) -> CommitId {
        match (self.plan.kind.saved_branch(), &self.plan.delivered) {
            (None, _) => self.start.clone(),
            (Some(_), Some(pull_requests_tip)) => pull_requests_tip.clone(),
            (Some(_), None) => self.plan.base.clone(),
        }
    }

    /// Records the checkout's state after `setup`, against which the work is measured.
    async fn open_repo(
        &self,
        sandbox: &Sandbox,
        run_dir: &Path,
        cancel: &CancellationToken,
    ) -> Result<SetUpCheckout> {
        let checkout = self.workspace.checkout.clone();
        // The environment in which git reads the worker's files.
        let reader = sandbox.reader.clone();
        let base = self.plan.base.to_string();
        let kind = self.plan.kind.clone();
        let (start, setup_commit) = (self.start.clone(), self.setup_commit.clone());
        let (id, run_dir) = (self.plan.run.clone(), run_dir.to_owned());
        let upstream = self.plan.upstream.clone();
        let accepted = kind.has_worker().then(|| self.last_accepted_commit());
        interruptible(cancel, move || {
            let repo = Repo::open(checkout, &reader, &base)?;
            // The checkout may lack the branch that the work goes into. Its tip is then learned
            // from GitHub after the worker's first reply.
            if let Some(branch) = upstream
                && let Ok(tip) = repo
                    .checkout
                    .resolve(&format!("refs/remotes/origin/{branch}"))
            {
                repo.upstream.set_tip(tip);
                // The work so far may have merged some of that branch, so it is measured again.
                repo.capture()?;
            }
            let starting_point = StartingPoint::record(&repo, &start)?;
            let peoples_commits = match &accepted {
                Some(accepted) => PeoplesCommits::record(&repo, accepted)?,
                None => PeoplesCommits::default(),
            };
            Ok(SetUpCheckout {
                mode: mode(kind, &start, &repo)?,
                set_up_on: starting_point.as_set_up_on(&repo, &setup_commit)?,
                starting_point,
                session: Session::temporary(id, &run_dir, repo, peoples_commits)?,
            })
        })
        .await
    }

    /// What decides the message of the commit that Foreman makes for uncommitted work.
    fn messages(&self, sandbox: &Sandbox) -> Messages {
        // Without a title, the subject is the job's first line, which does not describe a commit.
        let title = if self.plan.title.is_some() {
            Some(self.plan.subject())
        } else {
            None
        };
        Messages {
            // The setting `commit-message` rules out any other message.
            given: self.plan.settings.commit_message.clone(),
            title,
            patterns: self.rules.message_patterns.clone(),
            hook: Some(CommitMsgHook {
                exec: sandbox.exec.clone(),
                root: self.workspace.checkout.root.clone(),
            }),
            // Until the push, a refused message sends the worker back to write another.
            has_fallbacks: false,
        }
    }

    /// What the agents and the checks are told of the pull request that the work is for.
    fn pull_request_context(&self) -> PullRequestContext {
        PullRequestContext {
            template: self.template.to_string(),
            rejected: self.plan.rejected.clone(),
            delivered: self.plan.delivered.clone(),
            open_pulls: self.plan.titles_of_open_pulls(),
            failed_ci: self.plan.failed_ci.for_the_agents(),
        }
    }

    /// Runs the supervisor in the prepared `sandbox` until the run has an outcome.
    async fn supervise(
        &self,
        sandbox: &Sandbox,
        run_dir: &Path,
        variables: &Variables,
        client: &Arc<GitHubClient>,
        cancel: &CancellationToken,
    ) -> Result<FinishedRun> {
        let opened = self
            .open_repo(sandbox, run_dir, cancel)
            .await
            .map_err(outage_or_bad_setup)?;
        let delivery = self.destination.clone().map(|destination| {
            Arc::new(Delivery {
                remote: self.workspace.remote.clone(),
                client: client.clone(),
                destination,
                rules: self.rules.clone(),
                start: opened.starting_point,
                messages: self.messages(sandbox),
                worker: sandbox.exec.clone(),
                pushed: Mutex::default(),
                on_push: tell_the_runner(cancel.clone()),
            })
        });
        let is_trusted = is_the_jobs_first_run(variables) && self.is_start_trusted;
        let options = RunOptions {
            session: opened.session,
            settings: self.plan.settings.clone(),
            variables: sandbox.with_its_secrets(variables),
            exec: sandbox.exec.clone(),
            checks_sandbox: Some(sandbox.checks.clone()),
            users_exec: is_trusted.then(|| sandbox.unconfined.clone()),
            network: sandbox
                .boundary
                .proxy
                .clone()
                .map(|proxy| RestrictedNetwork {
                    proxy,
                    // If `setup` could run on the base, no worker wrote it, so the hosts that the
                    // base's tests reach may stay allowed.
                    trusts_the_base: self.plan.base == self.setup_commit,
                }),
            mode: opened.mode,
            continues: self.plan.continues(),
            needs_a_green_base: self.plan.red_base_question_url.is_some(),
            is_a_repair: self.plan.repair.is_some(),
            proposal: Some(self.pull_request_context()),
            set_up_on: opened.set_up_on,
            may_outlast_a_cancel: output::has_a_post_step(variables),
            delivery: delivery
                .clone()
                .map(|delivery| delivery as Arc<dyn Deliver>),
        };
        let context = interruptible(cancel, move || RunContext::new(options)).await;
        let context = Arc::new(context.map_err(outage_or_bad_setup)?);
        let supervised = supervisor::supervise(context.clone(), cancel.clone()).await;
        let pushed = delivery.and_then(|delivery| delivery.last_pushed());
        let timeline = match supervised {
            Ok(timeline) => timeline,
            Err(error) => timeline_after_failure(error, run_dir, pushed.as_ref())?,
        };
        Ok(FinishedRun {
            timeline,
            pushed,
            _context: context,
        })
    }
}

/// Returns a function that tells the runner of a push at once. After a cancel, the runner may stop
/// reading the step's outputs and state before the run has ended.
fn tell_the_runner(cancel: CancellationToken) -> PushListener {
    Box::new(move |pushed| {
        output::save_state(SavedState::Branch, &pushed.branch)?;
        if cancel.is_cancelled() {
            output::set_output("outcome", &Outcome::Cancelled.to_string())?;
            output::set_output("branch", &pushed.branch)?;
        }
        Ok(())
    })
}

/// Whether no earlier step of this workflow job was Foreman's, whose worker may have left its code
/// anywhere in the checkout. Each call leaves a mark, in a directory that the runner empties between
/// jobs and that no worker can reach.
fn is_the_jobs_first_run(variables: &Variables) -> bool {
    let dir = variables.get("RUNNER_TEMP").map(Path::new);
    dir.is_some_and(|dir| File::create_new(dir.join("foreman-has-run")).is_ok())
}

/// What the supervisor is to do for a run of this `kind`, which starts from the commit `start`.
fn mode(kind: RunKind, start: &CommitId, repo: &Repo) -> Result<Mode> {
    match kind {
        RunKind::Job(_) | RunKind::Resume(_) | RunKind::FollowUp { .. } => Ok(Mode::Work),
        // No worker runs. The work only goes through the gates, the conditions for finishing.
        RunKind::PullCheck { has_verifier, .. } => Ok(Mode::GatesOnly {
            work: repo.capture()?,
            has_verifier,
        }),
        RunKind::Approve { by, approved, .. } => {
            // An approval holds for one exact tree, and someone may have pushed to the branch
            // since.
            let is_unchanged = repo.objects()?.tree_of(start)? == approved.tree;
            Ok(approved.approved_by(by, repo.capture()?, is_unchanged))
        }
    }
}

/// The timeline to report from after the supervisor failed with `error`.
///
/// The timeline usually records the failure, and says what became of the work. If it does not, the
/// error is passed on, with where the work is.
fn timeline_after_failure(
    error: anyhow::Error,
    run_dir: &Path,
    pushed: Option<&Pushed>,
) -> Result<Timeline> {
    // This is the user's to correct, and is reported as it is.
    if error.is::<SetupError>() {
        return Err(error);
    }
    match Timeline::open(run_dir) {
        Ok(timeline) if DisplayStatus::of(&timeline) == DisplayStatus::Error => {
            return Ok(timeline);
        }
        Ok(_) => {}
        // The supervisor's error is the cause, and so is the one to report.
        Err(unreadable) => tracing::debug!("the timeline cannot be read: {unreadable:#}"),
    }
    Err(error.context(match pushed {
        Some(pushed) => format!("the work is on the branch {}", pushed.branch),
        None => "no work was pushed".to_owned(),
    }))
}
