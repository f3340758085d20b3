//! The run's check on GitHub: opened at the start, kept up to date, and completed on every way out.
//!
//! It shows the run's report, with the findings (the problems found in the work) as annotations on
//! their lines. A check run belongs to one commit, so there is one on the commit that the run
//! started from, and another on the commit that it pushed.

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
    clock,
    github::{
        ApiError, CheckRun, CheckRunConclusion, CheckRunId, CheckRunOutputAnnotation,
        CheckRunOutputAnnotationLevel, CheckState, CheckText, GitHubClient, NewCheckRun,
    },
    model::{CommitId, RunId},
    report::{
        Annotation, DisplayStatus, annotations,
        markdown::{self, Page},
    },
    text::{self, escape},
    timeline::Timeline,
};

/// GitHub's limit is 65,535 bytes, though it is documented as characters (github/docs#35252).
pub const MAX_SUMMARY_BYTES: usize = 65_000;
/// The wait between updates starts here, and doubles up to the maximum.
///
/// That keeps a matrix of twenty jobs within the 1,000 requests an hour that a repository's
/// workflows share (GitHub docs, "Rate limits for the REST API").
const FIRST_UPDATE_WAIT: Duration = Duration::from_secs(60);
const MAX_UPDATE_WAIT: Duration = Duration::from_secs(300);
/// Updates stop at this many requests left, to leave them for the results of this run and of
/// others.
const RESERVED_REQUESTS: u64 = 300;

/// A run's check, on the commit that it started from. It is saved as JSON for the post step, which
/// completes it if the main step is killed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub commit: CommitId,
    run: RunId,
    /// The page of the workflow run.
    run_url: String,
    /// `None` until GitHub has confirmed that the check run exists.
    pub id: Option<CheckRunId>,
    /// Whether a refusal is to be expected, and so is worth no warning.
    ///
    /// The token for a fork's pull request is read-only, as a rule, whatever the workflow asks for
    /// (GitHub docs, "Events that trigger workflows").
    pub may_be_refused: bool,
}

/// How a check ends.
pub struct CheckCompletion {
    pub conclusion: CheckRunConclusion,
    pub text: CheckText,
    pub annotations: Vec<CheckRunOutputAnnotation>,
}

impl Check {
    /// Chooses the check's name and commit, and sends nothing yet. `start` is the commit that the
    /// run starts from.
    pub fn new(plan: &RunPlan, start: &CommitId, workflow: &RunningWorkflow) -> Self {
        // For a pull request, saved work that is resumed, a run with no coding agent, or one that
        // follows another workflow, the workflow's commit is a test merge or the default branch's
        // tip, where nobody would look for the check.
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

    /// Creates the check run, as in progress.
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

    /// Shows the timeline in `run_dir`, the record of the run, as it grows. This goes on until the
    /// future is dropped.
    pub async fn keep_up_to_date(&self, client: &GitHubClient, run_dir: &Path) -> Infallible {
        let mut wait = FIRST_UPDATE_WAIT;
        loop {
            clock::sleep_until(clock::now() + wait).await;
            wait = (wait * 2).min(MAX_UPDATE_WAIT);
            // Progress is a courtesy, and there is no timeline yet while the user's `setup` script
            // runs.
            if let Some(id) = self.id
                && client.requests_left() > RESERVED_REQUESTS
                && let Err(error) = self.update(client, id, run_dir).await
            {
                tracing::debug!("the check was not updated: {error:#}");
            }
        }
    }

    async fn update(&self, client: &GitHubClient, id: CheckRunId, run_dir: &Path) -> Result<()> {
        let timeline = Timeline::open(run_dir)?;
        Ok(client.show_progress(id, &self.progress(&timeline)).await?)
    }

    /// Whether GitHub has the check run, and it is not completed.
    pub async fn is_open(&self, client: &GitHubClient) -> Result<bool> {
        Ok(self
            .find(client)
            .await?
            .is_some_and(|run| !run.is_completed()))
    }

    /// Completes the check run, or creates it complete if it was never opened. Returns its page.
    pub async fn complete(
        &self,
        client: &GitHubClient,
        completion: CheckCompletion,
    ) -> Result<String> {
        let state = CheckState::completed(completion.conclusion, &completion.text);
        let id = match self.id {
            Some(id) => Some(id),
            // It may exist all the same, if only the reply was lost.
            None => match self.find(client).await {
                Ok(run) => run.map(|run| run.id),
                // A second check run is better than no result.
                Err(error) => {
                    tracing::debug!("cannot tell whether the check run exists: {error}");
                    None
                }
            },
        };
        let run = match id {
            None => {
                self.create(client, CheckRole::Main, &self.commit, &state)
                    .await?
            }
            Some(id) => match client.update_check_run(id, &state).await {
                // Since March 2025 GitHub refuses a workflow's token some updates of check runs
                // (imjohnbo/ok-to-test#24).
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

    /// Creates a completed check run on the `commit` that Foreman pushed, and returns its page.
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

    /// Looks for this run's main check run on GitHub.
    async fn find(&self, client: &GitHubClient) -> Result<Option<CheckRun>, ApiError> {
        let external_id = CheckRole::Main.external_id(&self.run);
        client
            .find_check_run(&self.commit, &self.name, &external_id)
            .await
    }

    /// The check's text while the run goes on.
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

    /// A link to the workflow run. It is in the text because GitHub ignores a `details_url` from
    /// the workflow's token (actions/github-script#143).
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

/// Composes the final state of the run's check runs. `checked` is the commit that the main one is
/// on.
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
    // `target` is then the pull request's branch. One that did not get the work must not look ready
    // to merge.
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

/// The conclusion, the text and the annotations for `report`. Remarks, such as that no test
/// protects a line, hold nothing up, so they are only notices.
fn completion(report: &StepReport) -> CheckCompletion {
    let level = annotation_level(report.status);
    CheckCompletion {
        // `has_failed` means that the work is finished, but its pull request could not be opened.
        conclusion: if report.has_failed {
            CheckRunConclusion::Failure
        } else {
            conclusion(report.status)
        },
        text: CheckText {
            title: report.title(),
            summary: report.render(within(MAX_SUMMARY_BYTES)),
        },
        annotations: annotations(report.timeline)
            .into_iter()
            .map(|it| for_github(it, level))
            .collect(),
    }
}

fn conclusion(status: DisplayStatus) -> CheckRunConclusion {
    match status {
        DisplayStatus::Finish => CheckRunConclusion::Success,
        // The run ended in a question for a person. `neutral` would satisfy a required check
        // (GitHub docs, "Troubleshooting required status checks"), and work that awaits an answer
        // must not.
        DisplayStatus::Escalate => CheckRunConclusion::ActionRequired,
        // `CheckNeutral` is somebody else's work with findings for a reviewer to weigh. `Ended` is
        // a run in a person's own agent, which has no verdict.
        DisplayStatus::CheckNeutral | DisplayStatus::Ended => CheckRunConclusion::Neutral,
        DisplayStatus::Cancelled => CheckRunConclusion::Cancelled,
        // `CheckFailed` is somebody else's work that fails the tests or holds a secret. `Running`
        // here is a run that never recorded its end.
        DisplayStatus::CheckFailed | DisplayStatus::Error | DisplayStatus::Running => {
            CheckRunConclusion::Failure
        }
    }
}

/// How prominently the findings of a run with this `status` are shown.
pub fn annotation_level(status: DisplayStatus) -> CheckRunOutputAnnotationLevel {
    match conclusion(status) {
        CheckRunConclusion::Success => CheckRunOutputAnnotationLevel::Notice,
        CheckRunConclusion::Failure => CheckRunOutputAnnotationLevel::Failure,
        _ => CheckRunOutputAnnotationLevel::Warning,
    }
}

/// `annotation` as GitHub takes it. `level` is that of the run's findings.
fn for_github(
    annotation: Annotation,
    level: CheckRunOutputAnnotationLevel,
) -> CheckRunOutputAnnotation {
    let line = u32::try_from(annotation.line).unwrap_or(1);
    CheckRunOutputAnnotation {
        path: annotation.path,
        start_line: line,
        end_line: line,
        start_column: None,
        end_column: None,
        annotation_level: if annotation.is_a_finding {
            level
        } else {
            CheckRunOutputAnnotationLevel::Notice
        },
        message: escape::plain(&annotation.message),
        title: Some(annotation.title),
        raw_details: None,
    }
}
