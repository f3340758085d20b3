//! Asks git and GitHub for what the plan needs to know, so that deciding takes no I/O.
//!
//! Only what the trigger, the event that asks for the run, needs is fetched. Most of it is about
//! earlier runs of the same job (the coding agent's task), which are known by their key, the name
//! in their branches and issues: whether a pull request or a question of theirs is still open, and
//! which of their pull requests people closed unmerged. The agent is told of those, so that a
//! rejected change does not come back.
//!
//! A fact that the job can do without becomes a warning if it cannot be fetched.
//!
//! A marker is the hidden line in which an earlier run stored its state, in its question or its
//! pull request. Writers are the people with write access, and `Writers::quote` drops what anybody
//! else said.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::{
    checked_change,
    command::CommentCommand,
    conversation::CommandContext,
    decide::{self, PlanFacts},
    discussion::DiscussionReader,
    failed_ci::CiReader,
    rejections,
    schedule::ScheduleReader,
    trigger::Trigger,
    writers::Writers,
};
use crate::{
    action::{
        failures::{StepWarnings, WorkflowPermission, with_permission_hint},
        runner::workspace::Workspace,
        tags::{CheckRole, check_name},
    },
    delivery::branch_prefix_for,
    github::{ApiError, GitHubClient, IssueNumber, Pull, Pulls},
    model::CommitId,
    settings::{CREDENTIALS, Settings, Variables, credentials::GITHUB_TOKEN},
};

/// Fills in the facts that only GitHub knows.
pub struct FactFinder<'a> {
    pub client: &'a Arc<GitHubClient>,
    pub writers: &'a Writers<'a>,
    pub workspace: &'a Workspace,
    pub settings: &'a Settings,
    pub variables: &'a Variables,
    pub ci: &'a CiReader<'a>,
    pub warnings: &'a StepWarnings,
}

impl FactFinder<'_> {
    /// Adds to `facts` what the plan for `trigger` depends on.
    pub async fn add_to(&self, facts: &mut PlanFacts, trigger: &Trigger) -> Result<()> {
        let client = self.client;
        match trigger {
            Trigger::Dispatch | Trigger::Push(_) | Trigger::AfterWorkflow(_) => {
                self.add_other_pulls(facts).await;
            }
            Trigger::Schedule => self.add_for_a_schedule(facts).await?,
            Trigger::Label(event) if decide::is_a_job_label(event, self.settings) => {
                self.add_open_pull(facts).await?;
                // With a pull request open the run is skipped, and needs no more facts.
                if facts.open_pull_url.is_none() {
                    let discussion = self.discussions().whole(event.issue.number).await;
                    facts.discussion = discussion.context("cannot read the issue's comments")?;
                    self.add_other_pulls(facts).await;
                }
            }
            // With no job, the pull request is only checked.
            Trigger::Pull(event) if self.settings.job.is_empty() => {
                self.add_for_a_check(facts, &event.pull_request).await?;
            }
            Trigger::Pull(event) if event.has_new_commits => {
                let head = &event.pull_request.head.sha;
                facts.head_is_foremans = was_pushed_by_foreman(client, &facts.key, head).await;
            }
            Trigger::MergeGroup(group) => {
                // The queued change is checked against its pull request's description.
                if let Some(number) = group.pull() {
                    let pull = Pulls(client).get(number).await;
                    let pull = with_permission_hint(WorkflowPermission::PullRequests, pull);
                    let pull = self
                        .warnings
                        .warn_on_error("The pull request was not read", pull);
                    facts
                        .discussion
                        .extend(pull.map(|it| decide::described(&it.title, &it.body)));
                }
            }
            Trigger::Command(context) => self.add_for_a_command(facts, context).await?,
            Trigger::Pull(_) | Trigger::Label(_) | Trigger::Repair(_) => {}
        }
        Ok(())
    }

    /// Adds what the check of somebody else's `pull` needs.
    async fn add_for_a_check(&self, facts: &mut PlanFacts, pull: &Pull) -> Result<()> {
        let merge_base = merge_base(self.client, pull).await;
        facts.merge_base = Some(merge_base.context("cannot find the pull request's merge base")?);
        facts.has_verifier = pull.head.is_in(&facts.repository)
            && checked_change::can_run_a_verifier(self.settings, self.variables, facts.has_secrets);
        if facts.has_verifier {
            facts.discussion =
                checked_change::closed_issues(self.client, pull, self.warnings).await;
        }
        Ok(())
    }

    /// Adds what a `/foreman` command needs beside its own text.
    async fn add_for_a_command(
        &self,
        facts: &mut PlanFacts,
        context: &CommandContext,
    ) -> Result<()> {
        if let CommentCommand::Answer(_) = context.command {
            let above = self.discussions().above(context).await;
            facts.comments_above = above.context("cannot read the comments above the command")?;
        }
        // A request such as "make CI pass" means little to an agent that cannot see GitHub.
        if let Some(pull) = &context.pull {
            match self.ci.read(pull, None).await {
                Ok(failed) => facts.failed_ci = failed,
                // Only a workflow that repairs CI needs the permission for this.
                Err(error) => tracing::debug!("the pull request's CI was not read: {error}"),
            }
        }
        // `earlier` is the marker of the run that the command continues.
        match (context.earlier(), &context.pull) {
            // This job will open a pull request.
            (Some(marker), None) if marker.pull.is_none() => {
                // A pull request that is newer than the question has overtaken it, and somebody has
                // reopened the issue since. An older one was there when the question came.
                let mut open = self.open_pulls(facts).await?.into_iter();
                let newer = open.find(|it| IssueNumber::from(it.number) > context.request.issue);
                facts.open_pull_url = newer.map(|pull| pull.html_url);
                self.add_other_pulls(facts).await;
            }
            // A new job on a person's pull request gets its description, if a writer wrote that.
            (None, Some(pull)) => {
                let text = format!("{}\n\n{}", pull.title, pull.body);
                let quoted = self
                    .writers
                    .quote(&pull.user, pull.author_association, &text);
                facts.discussion.extend(quoted.await?);
            }
            _ => {}
        }
        Ok(())
    }

    /// Looks for an open pull request or question of this key, which a schedule waits for, and for
    /// unfinished work to go on with.
    async fn add_for_a_schedule(&self, facts: &mut PlanFacts) -> Result<()> {
        self.add_open_pull(facts).await?;
        if facts.open_pull_url.is_some() {
            return Ok(());
        }
        let reader = ScheduleReader {
            client: self.client,
            workspace: self.workspace,
            settings: self.settings,
            warnings: self.warnings,
        };
        reader.add_to(facts).await?;
        if facts.waits_for.is_none() {
            self.add_other_pulls(facts).await;
        }
        Ok(())
    }

    /// Looks for an open pull request of this key.
    async fn add_open_pull(&self, facts: &mut PlanFacts) -> Result<()> {
        let first = self.open_pulls(facts).await?.into_iter().next();
        facts.open_pull_url = first.map(|pull| pull.html_url);
        Ok(())
    }

    /// This key's open pull requests.
    async fn open_pulls(&self, facts: &PlanFacts) -> Result<Vec<Pull>> {
        let mut pulls = self.warnings.warn_unless_outage(
            "Cannot tell whether earlier work awaits review",
            WorkflowPermission::PullRequests,
            Pulls(self.client).list_open().await,
        )?;
        pulls.retain(|pull| self.is_own(pull, facts));
        Ok(pulls)
    }

    /// Adds what keeps a job that will open a pull request from repeating another.
    async fn add_other_pulls(&self, facts: &mut PlanFacts) {
        match Pulls(self.client).list_latest_from_own_branches().await {
            Ok(open) => facts.open_pulls = open,
            // The search for rejected ones meets the same fault, and warns of it.
            Err(error) => tracing::debug!("the open pull requests were not listed: {error}"),
        }
        self.add_rejections(facts).await;
    }

    /// Adds this key's rejected pull requests, and fetches their commits so that new work can be
    /// compared with them.
    async fn add_rejections(&self, facts: &mut PlanFacts) {
        let is_own = |pull: &Pull| self.is_own(pull, facts);
        let rejections =
            rejections::recall(self.client, self.writers, self.workspace, is_own).await;
        let what = "Cannot tell whether earlier work was rejected";
        let rejections = self
            .warnings
            .warn_on_error(what, rejections)
            .unwrap_or_default();
        facts.rejections = rejections.text;
        for change in rejections.changes {
            let commits = [change.base.clone(), change.head.clone()];
            match self.workspace.fetch_commits(commits).await {
                Ok(()) => facts.rejected.push(change),
                // The agent is still told of it, and only the comparison is lost.
                Err(error) => tracing::debug!("#{} was not fetched: {error:#}", change.number),
            }
        }
    }

    /// Whether `pull` is from one of this key's branches. The name is not enough, since anyone can
    /// give it to a fork's branch.
    fn is_own(&self, pull: &Pull, facts: &PlanFacts) -> bool {
        let prefix = branch_prefix_for(&self.settings.branch_prefix, &facts.key);
        pull.head.name.starts_with(&prefix) && pull.head.is_in(&facts.repository)
    }

    fn discussions(&self) -> DiscussionReader<'_> {
        DiscussionReader {
            client: self.client,
            writers: self.writers,
        }
    }
}

/// Whether the step was given any secret besides the workflow's token.
pub fn has_secrets(variables: &Variables, settings: &Settings) -> bool {
    let has_key = CREDENTIALS
        .iter()
        .filter(|credential| credential.variable != GITHUB_TOKEN)
        .any(|credential| variables.get(credential.variable).is_some());
    has_key || !variables.secrets_in(&settings.pass_env).is_empty()
}

/// The commit that the change of `pull` is measured from.
///
/// The base branch is asked first, because the event's base commit can be older than what the pull
/// request has merged of that branch. That commit still serves once the branch is gone, or has the
/// whole pull request.
async fn merge_base(client: &GitHubClient, pull: &Pull) -> Result<CommitId, ApiError> {
    let head = &pull.head.sha;
    match client.merge_base(&pull.base.name, head).await {
        Ok(base) if base != *head => return Ok(base),
        Ok(_) => {}
        Err(error) => tracing::debug!("the base branch gave no merge base: {error}"),
    }
    client.merge_base(pull.base.sha.as_str(), head).await
}

/// Whether a run with this `key` pushed `commit`, which it would have left a check run on.
async fn was_pushed_by_foreman(client: &GitHubClient, key: &str, commit: &CommitId) -> bool {
    match client.list_check_runs(commit, Some(&check_name(key))).await {
        Ok(runs) => runs
            .iter()
            .any(|run| CheckRole::of(run) == CheckRole::Pushed),
        // The token may lack the permission for checks, which must not stop every job.
        Err(error) => {
            tracing::debug!("cannot tell who pushed {commit}: {error}");
            false
        }
    }
}
