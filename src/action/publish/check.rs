//! The check run: opened at the start, kept up to date, and completed on every way out.

use std::{convert::Infallible, path::Path, time::Duration};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::report::{StepReport, within};
use crate::{
    action::{
        failures::{WorkflowPermission, with_permission_hint},
        plan::run_plan::{RunKind, RunPlan},
        runner::workflow::RunningWorkflow,
        tags::{CheckRole, check_name},
    },
    github::{
        ApiError, CheckRun, CheckRunConclusion, CheckRunId, CheckRunOutputAnnotation,
        CheckRunOutputAnnotationLevel, CheckState, CheckText, GitHubClient, NewCheckRun,
    },
    model::{CommitId, Finding, RunId},
    report::{
        DisplayStatus,
        markdown::{self, Page},
    },
    text::{self, escape},
    timeline::Timeline,
};

/// GitHub's limit is 65,535 bytes.
pub const MAX_SUMMARY_BYTES: usize = 65_000;
/// The wait between updates doubles up to the maximum, so that a matrix of twenty jobs stays within
/// the token's requests for an hour.
const FIRST_UPDATE_WAIT: Duration = Duration::from_secs(60);
const MAX_UPDATE_WAIT: Duration = Duration::from_secs(300);
/// Updates stop at this many requests left, to leave them for the results of this run and of others.
const RESERVED_REQUESTS: u64 = 300;

/// A run's check, on the commit that it started from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    name: String,
    pub commit: CommitId,
    run: RunId,
    run_url: String,
    /// `None` until GitHub has confirmed that the check run exists.
    id: Option<CheckRunId>,
    /// The token for a fork's pull request is read-only, as a rule, whatever the workflow asks for.
    pub may_be_refused: bool,
}

/// How a check ends.
pub struct CheckCompletion {
    pub conclusion: CheckRunConclusion,
    pub text: CheckText,
    pub annotations: Vec<CheckRunOutputAnnotation>,
}

impl Check {
    /// Sends nothing yet. `start` is the commit that the run starts from.
    pub fn new(plan: &RunPlan, start: &CommitId, workflow: &RunningWorkflow) -> Self {
        // The workflow's commit is then a test merge or the default branch, where nobody would look.
        let has_own_commit = plan.kind.pull().is_some()
            || plan.kind.saved_branch().is_some()
            || !plan.kind.has_worker()
            || workflow.follows_another();
        let commit = match &workflow.commit {
            Some(commit) if !has_own_commit => commit,
            _ => start,
        };
        Self {
            name: check_name(&plan.key),
            commit: commit.clone(),
            run: plan.run.clone(),
            run_url: workflow.run_url(),
            id: None,
            may_be_refused: matches!(
                plan.kind,
                RunKind::PullCheck {
                    is_from_a_fork: true,
                    ..
                }
            ),
        }
    }

    pub async fn open(&mut self, client: &GitHubClient) -> Result<()> {
        let text = CheckText {
            title: "Starting".into(),
            summary: self.link(),
        };
        let state = CheckState::in_progress(&text);
        self.id = Some(
            self.create(client, CheckRole::Main, &self.commit, &state)
                .await?
                .id,
        );
        Ok(())
    }

    /// Shows the timeline in `run_dir` as it grows, until the future is dropped.
    pub async fn keep_up_to_date(&self, client: &GitHubClient, run_dir: &Path) -> Infallible {
        let mut wait = FIRST_UPDATE_WAIT;
        loop {
            tokio::time::sleep(wait).await;
            wait = (wait * 2).min(MAX_UPDATE_WAIT);
            if let Some(id) = self.id
                && client.requests_left() > RESERVED_REQUESTS
                && let Ok(timeline) = Timeline::open(run_dir)
                && let Err(error) = client.show_progress(id, &self.progress(&timeline)).await
            {
                tracing::debug!("the check was not updated: {error}");
            }
        }
    }

    /// Whether GitHub has the check run, and it is not completed.
    pub async fn is_open(&self, client: &GitHubClient) -> Result<bool> {
        Ok(self
            .find(client)
            .await?
            .is_some_and(|run| !run.is_completed()))
    }

    /// Returns the check's page.
    pub async fn complete(
        &self,
        client: &GitHubClient,
        completion: CheckCompletion,
    ) -> Result<String> {
        let state = CheckState::completed(completion.conclusion, &completion.text);
        let id = match self.id {
            Some(id) => Some(id),
            // It may exist all the same, if only the reply was lost.
            None => self
                .find(client)
                .await
                .unwrap_or_default()
                .map(|run| run.id),
        };
        let run = match id {
            None => {
                self.create(client, CheckRole::Main, &self.commit, &state)
                    .await?
            }
            Some(id) => match client.update_check_run(id, &state).await {
                Err(ApiError::Forbidden(_) | ApiError::NotFound(_)) => {
                    self.create(client, CheckRole::Replacement, &self.commit, &state)
                        .await?
                }
                updated => updated?,
            },
        };
        client
            .add_annotations(run.id, &completion.text, completion.annotations)
            .await?;
        Ok(run.html_url)
    }

    /// Reports on the commit that Foreman pushed too, since a check belongs to one commit. Returns
    /// that check's page.
    pub async fn add_to_pushed(
        &self,
        client: &GitHubClient,
        commit: &CommitId,
        completion: CheckCompletion,
    ) -> Result<String> {
        let state = CheckState::completed(completion.conclusion, &completion.text);
        let run = self
            .create(client, CheckRole::Pushed, commit, &state)
            .await?;
        client
            .add_annotations(run.id, &completion.text, completion.annotations)
            .await?;
        Ok(run.html_url)
    }

    async fn create(
        &self,
        client: &GitHubClient,
        role: CheckRole,
        commit: &CommitId,
        state: &CheckState,
    ) -> Result<CheckRun> {
        let new = NewCheckRun {
            name: &self.name,
            head_sha: commit,
            external_id: &role.external_id(&self.run),
            details_url: &self.run_url,
            state,
        };
        with_permission_hint(
            WorkflowPermission::Checks,
            client.create_check_run(&new).await,
        )
    }

    async fn find(&self, client: &GitHubClient) -> Result<Option<CheckRun>, ApiError> {
        let external_id = CheckRole::Main.external_id(&self.run);
        client
            .find_check_run(&self.commit, &self.name, &external_id)
            .await
    }

    fn progress(&self, timeline: &Timeline) -> CheckText {
        let page = Page {
            lead: &self.link(),
            limit: Some(MAX_SUMMARY_BYTES),
            ..Page::default()
        };
        CheckText {
            title: format!("Running for {}", text::duration(timeline.duration_ms())),
            summary: markdown::render(timeline, page),
        }
    }

    fn link(&self) -> String {
        format!("[Follow the run]({}).", self.run_url)
    }
}

/// The final state of a run's check runs: one on the starting commit, and one on the pushed commit.
pub struct CheckCompletions {
    pub main: CheckCompletion,
    pub pushed: Option<PushedCompletion>,
}

/// The final state of the check run on the pushed commit.
pub struct PushedCompletion {
    pub commit: CommitId,
    pub completion: CheckCompletion,
}

/// `checked` is the commit that the run's check is on.
pub fn check_completions(report: &StepReport, checked: &CommitId) -> CheckCompletions {
    let mut main = completion(report);
    let mut on_pushed = None;
    if let Some(pushed) = report.pushed
        && pushed.commit != *checked
    {
        // A finding's line is a line of the work, so its annotation goes where the work is.
        main.annotations.clear();
        on_pushed = Some(PushedCompletion {
            commit: pushed.commit.clone(),
            completion: completion(report),
        });
    }
    // A pull request that did not get the work must not look ready to merge.
    if report.plan.kind.pull().is_some()
        && report
            .finished_work()
            .is_some_and(|pushed| pushed.branch != report.plan.target)
    {
        main.conclusion = CheckRunConclusion::ActionRequired;
        main.text.title = "The work is finished, but on a branch of its own".into();
    }
    CheckCompletions {
        main,
        pushed: on_pushed,
    }
}

fn completion(report: &StepReport) -> CheckCompletion {
    let level = annotation_level(report.status);
    CheckCompletion {
        conclusion: if report.has_failed {
            CheckRunConclusion::Failure
        } else {
            conclusion(report.status)
        },
        text: CheckText {
            title: report.title(),
            summary: report.render(within(MAX_SUMMARY_BYTES)),
        },
        annotations: report
            .located_findings()
            .filter_map(|finding| annotation(finding, level))
            .chain(
                report
                    .located_remarks()
                    .filter_map(|it| annotation(it, CheckRunOutputAnnotationLevel::Notice)),
            )
            .collect(),
    }
}

fn conclusion(status: DisplayStatus) -> CheckRunConclusion {
    match status {
        DisplayStatus::Finish => CheckRunConclusion::Success,
        DisplayStatus::Escalate => CheckRunConclusion::ActionRequired,
        DisplayStatus::CheckNeutral | DisplayStatus::Ended => CheckRunConclusion::Neutral,
        DisplayStatus::Cancelled => CheckRunConclusion::Cancelled,
        DisplayStatus::CheckFailed | DisplayStatus::Error | DisplayStatus::Running => {
            CheckRunConclusion::Failure
        }
    }
}

pub fn annotation_level(status: DisplayStatus) -> CheckRunOutputAnnotationLevel {
    match conclusion(status) {
        CheckRunConclusion::Success => CheckRunOutputAnnotationLevel::Notice,
        CheckRunConclusion::Failure => CheckRunOutputAnnotationLevel::Failure,
        _ => CheckRunOutputAnnotationLevel::Warning,
    }
}

fn annotation(
    finding: &Finding,
    level: CheckRunOutputAnnotationLevel,
) -> Option<CheckRunOutputAnnotation> {
    let location = finding.location()?;
    let line = u32::try_from(location.line).unwrap_or(1);
    Some(CheckRunOutputAnnotation {
        path: location.path.to_string(),
        start_line: line,
        end_line: line,
        start_column: None,
        end_column: None,
        annotation_level: level,
        message: escape::plain(&finding.message),
        title: Some(finding.kind.to_string()),
        raw_details: None,
    })
}
