//! The run itself: isolate the worker, set it up, supervise it, and restore the checkout.

use std::{
    path::Path,
    sync::{Arc, OnceLock},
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
    delivery::{CommitMsgHook, Delivery, Destination, Messages, Pushed, Rules, StartingPoint},
    error::SetupError,
    evidence::PullRequestContext,
    github::GitHubClient,
    model::{CommitId, Continues, Mode, TreeId},
    process::{interruptible, reaper},
    repo::Repo,
    report::DisplayStatus,
    sandbox::{self, HostJob, Isolation, Sandbox},
    secrets::Redacted,
    session::Session,
    settings::Variables,
    supervisor::{self, Deliver, RestrictedNetwork, RunContext, RunOptions},
    timeline::Timeline,
};

/// A planned run, with the commit for `setup` checked out.
pub struct Run {
    pub plan: RunPlan,
    pub workspace: Workspace,
    /// The commit that the run starts from. On a resumed run it is later than the plan's base.
    pub start: CommitId,
    /// That, or the last one before a worker's commits.
    pub setup_commit: CommitId,
    /// `None` if nothing is to be pushed: in a dry run, or when there is no worker.
    pub destination: Option<Destination>,
    pub rules: Rules,
    /// The repository's, for pull requests. Empty if it has none.
    pub template: Redacted,
}

/// A run that has an ending in its timeline.
pub struct FinishedRun {
    pub timeline: Timeline,
    pub pushed: Option<Pushed>,
    /// Dropping it deletes the clean room. That can take seconds, which a cancel does not have.
    _context: Arc<RunContext>,
}

/// The checkout as `setup` left it.
struct SetUpCheckout {
    session: Session,
    mode: Mode,
    set_up_on: Option<TreeId>,
    starting_point: StartingPoint,
}

impl Run {
    /// Whatever happens, no process is left and the checkout has its owner and configuration back.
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
        let saved = output::save_state(SavedState::Isolation, &isolation.file());
        warnings.warn_on_error("The post step cannot tidy up after this run", saved);

        let finished = match preparation.carry_out(&isolation, &self.start).await {
            Ok(sandbox) => {
                self.supervise(&sandbox, run_dir, variables, client, cancel)
                    .await
            }
            Err(error) => Err(outage_or_bad_setup(error)),
        };
        reaper::kill_all().await;
        warnings.warn_on_error("The checkout was not restored", isolation.restore());
        finished
    }

    fn record_isolation(&self, variables: &Variables, host: Option<&HostJob>) -> Result<Isolation> {
        let worker = sandbox::worker_account(self.plan.settings.worker_user.as_deref(), host)?;
        if worker.is_none() {
            output::warn(
                "Foreman is not root here, so the worker shares its account, and can reach the runner's files.",
            );
        }
        Isolation::record(&self.workspace.checkout, worker, variables, &self.plan.run)
    }

    async fn open_repo(
        &self,
        sandbox: &Sandbox,
        run_dir: &Path,
        cancel: &CancellationToken,
    ) -> Result<SetUpCheckout> {
        let checkout = self.workspace.checkout.clone();
        let reader = sandbox.reader.clone();
        let base = self.plan.base.to_string();
        let kind = self.plan.kind.clone();
        let (start, setup_commit) = (self.start.clone(), self.setup_commit.clone());
        let (id, run_dir) = (self.plan.run.clone(), run_dir.to_owned());
        let upstream = self.plan.upstream.clone();
        interruptible(cancel, move || {
            let repo = Repo::open(checkout, &reader, &base)?;
            if let Some(branch) = upstream
                && let Ok(tip) = repo
                    .checkout
                    .resolve(&format!("refs/remotes/origin/{branch}"))
            {
                repo.upstream.set_tip(tip);
                // The work so far may have merged some of it.
                repo.capture()?;
            }
            let starting_point = StartingPoint::record(&repo, &start)?;
            Ok(SetUpCheckout {
                mode: mode(kind, &start, &repo)?,
                set_up_on: starting_point.as_set_up_on(&repo, &setup_commit)?,
                starting_point,
                session: Session::temporary(id, &run_dir, repo)?,
            })
        })
        .await
    }

    fn messages(&self, sandbox: &Sandbox) -> Messages {
        Messages {
            given: self.plan.settings.commit_message.clone(),
            title: self.plan.title.as_ref().map(|_| self.plan.subject()),
            patterns: self.rules.message_patterns.clone(),
            hook: Some(CommitMsgHook {
                exec: sandbox.exec.clone(),
                root: self.workspace.checkout.root.clone(),
            }),
            has_fallbacks: false,
        }
    }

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
                pushed: OnceLock::new(),
            })
        });
        let options = RunOptions {
            session: opened.session,
            settings: self.plan.settings.clone(),
            variables: sandbox.with_its_secrets(variables),
            exec: sandbox.exec.clone(),
            network: sandbox
                .boundary
                .proxy
                .clone()
                .map(|proxy| RestrictedNetwork {
                    proxy,
                    trusts_the_base: self.plan.base == self.setup_commit,
                }),
            mode: opened.mode,
            continues: self.plan.kind.continues().map(Continues::run),
            proposal: Some(PullRequestContext {
                template: self.template.to_string(),
                rejected: self.plan.rejected.clone(),
                delivered: self.plan.delivered.clone(),
            }),
            set_up_on: opened.set_up_on,
            delivery: delivery
                .clone()
                .map(|delivery| delivery as Arc<dyn Deliver>),
        };
        let context = interruptible(cancel, move || RunContext::new(options)).await;
        let context = Arc::new(context.map_err(outage_or_bad_setup)?);
        let supervised = supervisor::supervise(context.clone(), cancel.clone()).await;
        let pushed = delivery.and_then(|delivery| delivery.pushed.get().cloned());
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

fn mode(kind: RunKind, start: &CommitId, repo: &Repo) -> Result<Mode> {
    match kind {
        RunKind::Job(_) | RunKind::Resume(_) | RunKind::FollowUp { .. } => Ok(Mode::Work),
        RunKind::PullCheck { .. } => Ok(Mode::GatesOnly {
            work: repo.capture()?,
        }),
        RunKind::Approve { by, approved, .. } => {
            let is_unchanged = repo.objects()?.tree_of(start)? == approved.tree;
            Ok(approved.approved_by(by, repo.capture()?, is_unchanged))
        }
    }
}

/// After Foreman's own failure the timeline usually records it, and says what became of the work.
fn timeline_after_failure(
    error: anyhow::Error,
    run_dir: &Path,
    pushed: Option<&Pushed>,
) -> Result<Timeline> {
    if error.is::<SetupError>() {
        return Err(error);
    }
    if let Ok(timeline) = Timeline::open(run_dir)
        && DisplayStatus::of(&timeline) == DisplayStatus::Error
    {
        return Ok(timeline);
    }
    Err(error.context(match pushed {
        Some(pushed) => format!("the work is on the branch {}", pushed.branch),
        None => "no work was pushed".to_owned(),
    }))
}
