//! From the workflow's event to a run that is ready to start, or to a skip.
//!
//! This is the main step's first half. It gathers what `plan/` needs, has the plan made, and then
//! fetches and checks out the commit on which the user's `setup` script, which installs the
//! project, is to run. It posts nothing on GitHub, and only stores a long job there.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use tokio_util::sync::CancellationToken;

use super::{
    failures::StepWarnings,
    plan::{
        base::{self, Base},
        conversation::CommandReader,
        decide::{self, PlanFacts, Planned},
        facts::{self, FactFinder},
        failed_ci::CiReader,
        repair::{RepairReader, RepairRound},
        request::RunRequest,
        run_plan::{RunKind, RunPlan},
        trigger::{self, SkipReason, Trigger},
        writers::Writers,
    },
    run::{setup_commit, supervision::Run},
    runner::{
        inputs::{self, Inputs},
        key::StepIdentity,
        workflow::RunningWorkflow,
        workspace::{Workspace, read_template},
    },
    stored_request,
    unposted::Unposted,
};
use crate::{
    delivery::{PlannedRoute, Remote, RemoteError, Rules, WorkRoute, is_own_branch},
    github::{GitHubClient, WorkflowEvent},
    model::{CommitId, RunId},
    repo::Checkout,
    settings::{Settings, Variables},
};

/// What the step is to do.
pub enum StartOutcome {
    Run(Box<Run>),
    Skip(SkipReason),
    /// No run starts, and what an earlier one could not post is tried again.
    PostAgain(Unposted, Box<Workspace>),
    /// No run starts, and a person is asked about CI.
    RepairsSpent(RepairRound),
}

/// What it takes to prepare a run.
pub struct Starter<'a> {
    pub variables: &'a Variables,
    pub inputs: &'a Inputs,
    pub workflow: &'a RunningWorkflow,
    /// The client for GitHub's API, which is made read-only if the settings ask for a dry run.
    pub client: &'a Arc<GitHubClient>,
    /// Tells who has write access to the repository.
    pub writers: &'a Writers<'a>,
    pub warnings: &'a StepWarnings,
    pub cancel: &'a CancellationToken,
}

impl Starter<'_> {
    /// Plans a run for `event`, and readies the checkout for it. `request` is set if a person asked
    /// for the run.
    pub async fn prepare(
        &self,
        event: WorkflowEvent,
        request: Option<&RunRequest>,
    ) -> Result<StartOutcome> {
        inputs::refuse_unknown_inputs(self.variables)?;
        let workflow = self.workflow;
        let step = StepIdentity::read(self.variables);
        let reader = CommandReader {
            client: self.client,
            writers: self.writers,
            repository: &workflow.repository,
            step_id: &step.id,
        };
        let trigger = trigger::from_event(event.kind, request, workflow.branch.as_deref(), &reader);
        let trigger = match trigger.await? {
            Ok(trigger) => trigger,
            Err(reason) => return Ok(StartOutcome::Skip(reason)),
        };
        let remote = Remote::new(
            &workflow.server,
            &workflow.repository,
            &workflow.tokens,
            self.cancel,
        );
        let workspace = Workspace::find(&self.inputs.dir, remote, self.cancel).await?;
        // A schedule's payload names no default branch, but GitHub runs a schedule only on that
        // one. The checkout may still be of another.
        let default_branch = match (&trigger, &workflow.branch) {
            (Trigger::Schedule, Some(branch)) => branch,
            _ => &event.default_branch,
        };
        let start = self.prepare_in(workspace.clone(), trigger, request, step, default_branch);
        let start = start.await;
        // The fetches may have left files of root's, even if the result is a skip or an error.
        self.warnings.warn_on_error(
            "The checkout was not restored",
            workspace.give_back_to_its_owner(),
        );
        start
    }

    async fn prepare_in(
        &self,
        workspace: Workspace,
        mut trigger: Trigger,
        request: Option<&RunRequest>,
        step: StepIdentity,
        default_branch: &str,
    ) -> Result<StartOutcome> {
        if self
            .is_about_own_branch(&trigger, default_branch, &workspace)
            .await?
        {
            let Trigger::AfterWorkflow(run) = &trigger else {
                return Ok(StartOutcome::Skip(SkipReason::OwnBranch));
            };
            let reader = RepairReader {
                ci: self.ci_reader(),
                step_id: &step.id,
                cancel: self.cancel,
            };
            trigger = match reader
                .read(run)
                .await
                .context("cannot tell what fails in CI")?
            {
                Ok(context) => Trigger::Repair(Box::new(context)),
                Err(reason) => return Ok(StartOutcome::Skip(reason)),
            };
        }
        match self.plan(trigger, request, step, &workspace).await? {
            Planned::Run(mut plan) => {
                if plan.kind.has_worker() && !plan.settings.dry_run {
                    plan.stored_request =
                        stored_request::store_if_long(&workspace, &plan.job, &plan.answers).await?;
                }
                let run = self.check_out(*plan, default_branch, workspace).await?;
                Ok(StartOutcome::Run(Box::new(run)))
            }
            Planned::Skip(SkipReason::Unposted(unposted)) => {
                Ok(StartOutcome::PostAgain(unposted, Box::new(workspace)))
            }
            Planned::Skip(reason) => Ok(StartOutcome::Skip(reason)),
            Planned::RepairsSpent(round) => Ok(StartOutcome::RepairsSpent(round)),
        }
    }

    fn ci_reader(&self) -> CiReader<'_> {
        CiReader {
            client: self.client,
            own: self.workflow,
            redactor: self.variables.redactor(),
        }
    }

    /// Whether the event came from new commits on one of Foreman's own branches. A job on those
    /// would start the next one without end.
    async fn is_about_own_branch(
        &self,
        trigger: &Trigger,
        default_branch: &str,
        workspace: &Workspace,
    ) -> Result<bool> {
        let Some(branch) = trigger.moved_branch() else {
            return Ok(false);
        };
        // Foreman's branches end in `KEY/RUN`, the names of the job and of its run, so a name
        // without a slash needs no fetch to rule out.
        if branch == default_branch || !branch.contains('/') {
            return Ok(false);
        }
        if is_own_branch(branch, &Settings::default().branch_prefix) {
            return Ok(true);
        }
        // The agent may have written this branch's own settings, so `branch-prefix` is read from
        // the default branch.
        let refs = workspace.refs().await?;
        let tip = refs
            .default_branch
            .as_ref()
            .and_then(|name| refs.branch(name));
        let settings = workspace
            .settings(self.inputs.clone(), tip.cloned())
            .await?;
        Ok(is_own_branch(branch, &settings.branch_prefix))
    }

    /// Reads the settings, gathers the facts, and has the plan made from them.
    async fn plan(
        &self,
        mut trigger: Trigger,
        request: Option<&RunRequest>,
        step: StepIdentity,
        workspace: &Workspace,
    ) -> Result<Planned> {
        let (workflow, client) = (self.workflow, self.client);
        if let Some(marker) = trigger.earlier_mut() {
            stored_request::restore(workspace, marker).await?;
        }
        let head = workspace.head().await?;
        // This stays empty for a pull request, a merge group or a `/foreman` comment, which name
        // their own base.
        let mut base = Base::default();
        if trigger.works_on_a_branch() {
            base = match base::choose(&trigger, &head, workflow, workspace, client).await? {
                Ok(base) => base,
                Err(reason) => return Ok(Planned::Skip(reason)),
            };
        }
        let settings_from = trigger.settings_commit().cloned();
        let mut settings = workspace
            .settings(self.inputs.clone(), settings_from)
            .await?;
        // Either source makes it a dry run: the checkout's own settings, which have made the client
        // read-only already, or these, which may be an earlier commit's.
        settings.dry_run |= client.is_read_only();
        if settings.dry_run {
            client.make_read_only();
        }
        let mut facts = PlanFacts {
            run: RunId::generate(),
            key: decide::key_for(&trigger, &settings, &step.key(&settings)),
            step_id: step.id,
            repository: workflow.repository.clone(),
            request: request.cloned(),
            head: head.commit,
            base: base.commit,
            branch: base.branch,
            has_secrets: facts::has_secrets(self.variables, &settings),
            ..PlanFacts::default()
        };
        let finder = FactFinder {
            client,
            writers: self.writers,
            workspace,
            settings: &settings,
            variables: self.variables,
            ci: &self.ci_reader(),
            warnings: self.warnings,
        };
        finder.add_to(&mut facts, &trigger).await?;
        if let Some(warning) = self.writers.warning_of_unheard() {
            self.warnings.add(&warning);
        }
        decide::plan(trigger, settings, facts, &self.variables.redactor())
    }

    /// Gives `plan` the branch that its work is merged into by now, and returns whether that is
    /// another. It fails if the work has nowhere to go.
    async fn update_upstream(&self, plan: &mut RunPlan, workspace: &Workspace) -> Result<bool> {
        let planned = PlannedRoute {
            target: plan.target.clone(),
            pull: plan.kind.pull(),
            commit: plan.base.clone(),
            branch_prefix: plan.settings.branch_prefix.clone(),
        };
        let route = workspace.route(self.client, planned).await?;
        if let WorkRoute::Deleted(branch) = &route {
            bail!(
                "the work is meant for the branch `{branch}`, which is gone and is not known to be merged: if it was deleted by mistake, restore it, or else close this and run the job again"
            );
        }
        let now = route.upstream().filter(|branch| !branch.is_empty());
        let has_moved = now.is_some() && now != plan.upstream.as_deref();
        if has_moved {
            plan.upstream = now.map(String::from);
        }
        Ok(has_moved)
    }

    /// Fetches what the run needs, and checks out the commit on which `setup` is to run.
    async fn check_out(
        &self,
        mut plan: RunPlan,
        default_branch: &str,
        workspace: Workspace,
    ) -> Result<Run> {
        tracing::debug!(key = plan.key, base = %plan.base, "planned {:?}", plan.kind);
        let (workflow, client) = (self.workflow, self.client);
        // A run will push if it has a worker (a coding agent) and is no dry run. It is refused here
        // if the push cannot work, before any money is spent.
        let (mut destination, mut rules) = (None, Rules::default());
        let mut has_moved = false;
        if plan.kind.has_worker() && !plan.settings.dry_run {
            workspace
                .require_pushable(&workflow.repository, &plan.settings.branch_prefix)
                .await?;
            has_moved = self.update_upstream(&mut plan, &workspace).await?;
            let to = destination.insert(plan.destination(&workflow.attempt_name()));
            // A pull request may come from the default branch, which takes no work without a
            // review. Without `pull`, the work goes to a branch of Foreman's own.
            if plan.target == default_branch {
                to.pull = None;
            }
            // What the repository's rulesets demand of the commits.
            rules = Rules::read(client, to).await?;
        }
        let planned = plan.clone();
        let start = workspace
            .run_git(move |checkout, remote| fetch_start(&planned, checkout, remote))
            .await?;
        // A pull request or a resumed job may be far behind the branch that it goes into. Any other
        // run starts at that branch's tip, or what was its tip a moment ago.
        let is_behind = plan.kind.pull().is_some() || plan.kind.continues().is_some();
        if (is_behind || has_moved)
            && let Some(branch) = &plan.upstream
            && let Err(error) = workspace.fetch_upstream(branch, &plan.base, client).await
        {
            // The job can be done without that branch, which is looked at again after each of the
            // agent's replies.
            tracing::debug!("{branch} was not fetched: {error:#}");
        }
        // The pull request may have moved on since unfinished work was saved beside it.
        if let (Some(tip), Some(_)) = (&plan.delivered, plan.kind.saved_branch())
            && let Err(error) = workspace.fetch_history(&plan.base, tip).await
        {
            tracing::debug!("nothing in the pull request counts as approved: {error:#}");
        }
        let setup_commit = setup_commit::choose(&plan, default_branch, &workspace, client).await?;
        let is_start_trusted = start == plan.base
            && setup_commit::is_base_trusted(&plan, default_branch, &workspace, client).await?;
        workspace.check_out(&setup_commit).await?;
        // This comes last, since a fetch to a given depth would cut the history short again.
        if plan.kind.has_worker()
            && let Err(error) = workspace.fetch_recent_history(&start).await
        {
            // The worker is told what the checkout still lacks.
            tracing::debug!("some of the history was not fetched: {error:#}");
        }
        let base = plan.base.clone();
        let template =
            workspace.run_git(move |checkout, remote| read_template(checkout, remote, &base));
        let template = self
            .warnings
            .warn_on_error("The template was not read", template.await);
        Ok(Run {
            plan,
            workspace,
            start,
            setup_commit,
            is_start_trusted,
            destination,
            rules,
            template: self
                .variables
                .redactor()
                .clean(&template.unwrap_or_default()),
        })
    }
}

/// Fetches the commit that `plan` starts from, and returns it. That is the head of a pull request
/// to check, the tip of a branch with the job's earlier work, or else the base, the commit that the
/// work is measured from. The history back to the base comes with it.
fn fetch_start(plan: &RunPlan, checkout: &Checkout, remote: &Remote) -> Result<CommitId> {
    let base = &plan.base;
    if let RunKind::PullCheck { head, .. } = &plan.kind {
        return remote.fetch_history(checkout, base, head.as_str());
    }
    let Some(branch) = plan.start_branch() else {
        remote.fetch_commit(checkout, base)?;
        return Ok(base.clone());
    };
    let tip = remote.fetch_history(checkout, base, &format!("refs/heads/{branch}"));
    tip.map_err(|error| match error.downcast_ref() {
        Some(RemoteError::NotFound(_)) => anyhow::anyhow!(
            "GitHub has no branch `{branch}`, which held the work: if it was deleted by mistake, restore it, or else close this and run the job again"
        ),
        _ => error,
    })
}
