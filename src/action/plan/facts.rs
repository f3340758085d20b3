//! Asks git and GitHub for what the plan needs to know. Only what the trigger needs is fetched.

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};

use super::{
    decide::{self, PlanFacts},
    request::Writers,
    trigger::Trigger,
};
use crate::{
    action::{
        failures::{StepWarnings, WorkflowPermission, with_permission_hint},
        marker::{self, Marker},
        runner::workspace::Workspace,
        tags::{CheckRole, check_name},
    },
    delivery::branch_prefix_for,
    evidence::RejectedChange,
    github::{ApiError, GitHubClient, IssueNumber, Pull, Pulls},
    model::CommitId,
    settings::{CREDENTIALS, Settings, Variables, credentials::GITHUB_TOKEN},
    text,
};

const MAX_DISCUSSION_BYTES: usize = 30_000;

/// Fills in the facts that only GitHub knows.
pub struct FactFinder<'a> {
    pub client: &'a GitHubClient,
    pub writers: &'a Writers<'a>,
    pub workspace: &'a Workspace,
    pub settings: &'a Settings,
    pub warnings: &'a StepWarnings,
}

impl FactFinder<'_> {
    pub async fn add_to(&self, facts: &mut PlanFacts, trigger: &Trigger) -> Result<()> {
        let client = self.client;
        match trigger {
            Trigger::Dispatch | Trigger::Push(_) | Trigger::AfterWorkflow(_) => {
                self.add_rejections(facts).await;
            }
            Trigger::Schedule => self.add_for_a_schedule(facts).await?,
            Trigger::Label(event) if decide::is_a_job_label(event, self.settings) => {
                self.add_open_pull(facts).await;
                if facts.open_pull_url.is_none() {
                    let discussion = self.discussion(event.issue.number).await;
                    facts.discussion = discussion.context("cannot read the issue's comments")?;
                    self.add_rejections(facts).await;
                }
            }
            Trigger::Pull(event) if self.settings.job.is_empty() => {
                let merge_base = merge_base(client, &event.pull_request).await;
                facts.merge_base =
                    Some(merge_base.context("cannot find the pull request's merge base")?);
            }
            Trigger::Pull(event) if event.has_new_commits => {
                let head = &event.pull_request.head.sha;
                facts.head_is_foremans = was_pushed_by_foreman(client, &facts.key, head).await;
            }
            Trigger::MergeGroup(group) => {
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
            Trigger::Reply(reply) => match (reply.earlier(), &reply.pull) {
                (Some(marker), None) if marker.pull.is_none() => self.add_rejections(facts).await,
                (None, Some(pull)) => {
                    let text = format!("{}\n\n{}", pull.title, pull.body);
                    facts
                        .discussion
                        .extend(self.writers.quote(&pull.user, &text).await?);
                }
                _ => {}
            },
            Trigger::Pull(_) | Trigger::Label(_) => {}
        }
        Ok(())
    }

    /// A schedule that cannot look still runs, or a missing permission would stop it for good.
    async fn add_for_a_schedule(&self, facts: &mut PlanFacts) -> Result<()> {
        self.add_open_pull(facts).await;
        if facts.open_pull_url.is_some() {
            return Ok(());
        }
        let open = marker::list_open(self.client, &facts.key).await;
        let open = with_permission_hint(WorkflowPermission::Issues, open);
        let what = "Cannot tell whether a question awaits its answer";
        for open in self.warnings.warn_on_error(what, open).unwrap_or_default() {
            if open.marker.pauses {
                facts.open_question_url = Some(open.issue.html_url);
                return Ok(());
            }
            if let Some(branch) = &open.marker.branch
                && open.marker.target == facts.branch
                && self.workspace.refs().await?.branch(branch).is_some()
            {
                facts.unfinished = Some((open.issue.number, open.marker));
            }
        }
        self.add_rejections(facts).await;
        Ok(())
    }

    async fn add_open_pull(&self, facts: &mut PlanFacts) {
        let pulls = Pulls(self.client).list_open().await;
        let pulls = with_permission_hint(WorkflowPermission::PullRequests, pulls);
        let what = "Cannot tell whether earlier work awaits review";
        let pulls = self.warnings.warn_on_error(what, pulls).unwrap_or_default();
        let own = pulls.into_iter().find(|pull| self.is_own(pull, facts));
        facts.open_pull_url = own.map(|pull| pull.html_url);
    }

    async fn add_rejections(&self, facts: &mut PlanFacts) {
        let is_own = |pull: &Pull| self.is_own(pull, facts);
        let rejections = recall(self.client, self.writers, is_own).await;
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
                Err(error) => tracing::debug!("#{} was not fetched: {error:#}", change.number),
            }
        }
    }

    /// Anyone can give a fork's branch such a name.
    fn is_own(&self, pull: &Pull, facts: &PlanFacts) -> bool {
        let prefix = branch_prefix_for(&self.settings.branch_prefix, &facts.key);
        pull.head.name.starts_with(&prefix) && pull.head.is_in(&facts.repository)
    }

    async fn discussion(&self, issue: IssueNumber) -> Result<String> {
        let mut said = Vec::new();
        for comment in self.client.list_comments(issue).await? {
            said.extend(self.writers.quote(&comment.user, &comment.body).await?);
        }
        Ok(text::truncate_middle(&said.join("\n\n"), MAX_DISCUSSION_BYTES).into_owned())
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

/// The event's base commit can be older than what the pull request has merged of that branch. It
/// still serves once the branch is gone, or has the whole pull request.
async fn merge_base(client: &GitHubClient, pull: &Pull) -> Result<CommitId, ApiError> {
    let head = &pull.head.sha;
    match client.merge_base(&pull.base.name, head).await {
        Ok(base) if base != *head => Ok(base),
        _ => client.merge_base(pull.base.sha.as_str(), head).await,
    }
}

/// Whether a run with this `key` pushed `commit`. If GitHub cannot say, the answer is no.
async fn was_pushed_by_foreman(client: &GitHubClient, key: &str, commit: &CommitId) -> bool {
    let runs = client
        .list_check_runs(commit, &check_name(key))
        .await
        .unwrap_or_default();
    runs.iter()
        .any(|run| CheckRole::of(run) == CheckRole::Pushed)
}

const MAX_PULLS: usize = 5;
const MAX_AGE: SignedDuration = SignedDuration::from_hours(90 * 24);
const MAX_DESCRIPTION_BYTES: usize = 600;
const MAX_REASONS_BYTES: usize = 3000;

/// The recent pull requests of one key that were closed unmerged.
#[derive(Default)]
pub struct Rejections {
    pub changes: Vec<RejectedChange>,
    /// To go after the job. Empty if there are none.
    pub text: String,
}

/// `is_own` says whether a pull request is from one of the key's branches.
pub async fn recall(
    client: &GitHubClient,
    writers: &Writers<'_>,
    is_own: impl Fn(&Pull) -> bool,
) -> Result<Rejections> {
    let mut pulls = Pulls(client).list_recently_closed().await?;
    pulls.retain(|pull| {
        let is_old = pull
            .closed_at
            .is_some_and(|at| Timestamp::now().duration_since(at) > MAX_AGE);
        is_own(pull) && pull.is_closed() && !pull.is_merged() && !is_old
    });
    let mut rejections = Rejections::default();
    for pull in pulls.iter().take(MAX_PULLS) {
        if rejections.text.is_empty() {
            rejections.text += "\n\nEarlier runs of this job opened the pull requests below, and they were closed unmerged. Do not make the same change again. If nothing else is left to do, change nothing and say so.";
        }
        rejections.text += &format!(
            "\n\n{}\n{}",
            summary(pull),
            reasons(client, writers, pull).await?
        );
        match client
            .merge_base(pull.base.sha.as_str(), &pull.head.sha)
            .await
        {
            Ok(base) => rejections.changes.push(RejectedChange {
                number: pull.number.0,
                base,
                head: pull.head.sha.clone(),
            }),
            Err(error) => tracing::debug!("the change of #{} is not known: {error}", pull.number),
        }
    }
    Ok(rejections)
}

/// A worker wrote this, so it is quoted.
fn summary(pull: &Pull) -> String {
    let marker = Marker::first_line_in(&pull.body).and_then(|line| Marker::read(line).ok()?);
    let description = marker
        .and_then(|marker| marker.description)
        .unwrap_or_default();
    let text = text::one_line(
        &format!("{}. {description}", pull.title),
        MAX_DESCRIPTION_BYTES,
    );
    format!("Pull request {}:\n> {text}", pull.number)
}

async fn reasons(client: &GitHubClient, writers: &Writers<'_>, pull: &Pull) -> Result<String> {
    let mut said = Vec::new();
    for comment in Pulls(client).list_review_comments(pull.number).await? {
        said.extend(writers.quote(&comment.user, &comment.body).await?);
    }
    for review in Pulls(client).list_reviews(pull.number).await? {
        said.extend(writers.quote(&review.user, &review.body).await?);
    }
    for comment in client.list_comments(pull.number.into()).await? {
        said.extend(writers.quote(&comment.user, &comment.body).await?);
    }
    if said.is_empty() {
        return Ok("No maintainer gave a reason.".into());
    }
    // The reason for closing comes last.
    Ok(text::tail(&said.join("\n"), MAX_REASONS_BYTES).into_owned())
}
