//! The check run: opened at the start, kept up to date, and completed on every way out.

use std::{convert::Infallible, path::Path, time::Duration};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{
    advice::{Permission, with_permission_hint},
    run_plan::{RunKind, RunPlan},
    workflow::Workflow,
};
use crate::{
    github::{
        ApiError, CheckRun, CheckRunConclusion, CheckRunId, CheckRunOutputAnnotation, CheckState,
        CheckText, Client, NewCheckRun,
    },
    model::{CommitId, RunId},
    report::markdown::{self, Page},
    text,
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
pub struct Completion {
    pub conclusion: CheckRunConclusion,
    pub text: CheckText,
    pub annotations: Vec<CheckRunOutputAnnotation>,
}

/// A run can make up to three check runs, and this tells them apart. It ends the external id.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// Opened when the run starts.
    Main,
    /// Created complete, because GitHub refused to update the main one.
    Replacement,
    /// On the commit that Foreman pushed.
    Pushed,
}

impl Role {
    fn external_id(self, run: &RunId) -> String {
        match self {
            Self::Main => run.to_string(),
            Self::Replacement => format!("{run}/again"),
            Self::Pushed => format!("{run}/pushed"),
        }
    }

    fn of(check_run: &CheckRun) -> Self {
        match check_run.external_id.rsplit_once('/') {
            Some((_, "again")) => Self::Replacement,
            Some((_, "pushed")) => Self::Pushed,
            _ => Self::Main,
        }
    }
}

impl Check {
    /// Sends nothing yet. `start` is the commit that the run starts from.
    pub fn new(plan: &RunPlan, start: &CommitId, workflow: &Workflow) -> Self {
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
            name: name(&plan.key),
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

    pub async fn open(&mut self, client: &Client) -> Result<()> {
        let text = CheckText {
            title: "Starting".into(),
            summary: self.link(),
        };
        let state = CheckState::in_progress(&text);
        self.id = Some(
            self.create(client, Role::Main, &self.commit, &state)
                .await?
                .id,
        );
        Ok(())
    }

    /// Shows the timeline in `run_dir` as it grows, until the future is dropped.
    pub async fn keep_up_to_date(&self, client: &Client, run_dir: &Path) -> Infallible {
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
    pub async fn is_open(&self, client: &Client) -> Result<bool> {
        Ok(self
            .find(client)
            .await?
            .is_some_and(|run| !run.is_completed()))
    }

    /// Returns the check's page.
    pub async fn complete(&self, client: &Client, completion: Completion) -> Result<String> {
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
                self.create(client, Role::Main, &self.commit, &state)
                    .await?
            }
            Some(id) => match client.update_check_run(id, &state).await {
                Err(ApiError::Forbidden(_) | ApiError::NotFound(_)) => {
                    self.create(client, Role::Replacement, &self.commit, &state)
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
        client: &Client,
        commit: &CommitId,
        completion: Completion,
    ) -> Result<String> {
        let state = CheckState::completed(completion.conclusion, &completion.text);
        let run = self.create(client, Role::Pushed, commit, &state).await?;
        client
            .add_annotations(run.id, &completion.text, completion.annotations)
            .await?;
        Ok(run.html_url)
    }

    async fn create(
        &self,
        client: &Client,
        role: Role,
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
        with_permission_hint(Permission::Checks, client.create_check_run(&new).await)
    }

    async fn find(&self, client: &Client) -> Result<Option<CheckRun>, ApiError> {
        let external_id = Role::Main.external_id(&self.run);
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

/// Whether a run with this `key` pushed `commit`. If GitHub cannot say, the answer is no.
pub async fn was_pushed_by_foreman(client: &Client, key: &str, commit: &CommitId) -> bool {
    let runs = client
        .list_check_runs(commit, &name(key))
        .await
        .unwrap_or_default();
    runs.iter().any(|run| Role::of(run) == Role::Pushed)
}

fn name(key: &str) -> String {
    format!("Foreman ({key})")
}
