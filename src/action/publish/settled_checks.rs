//! Ends the `action_required` of the check runs whose question is settled.
//!
//! A run that asks a question leaves that conclusion on the commit that it started from, which is
//! usually the tip of the base branch. The run that takes the answer reports on another commit, so
//! nothing else would replace it.

use anyhow::Result;
use tokio::sync::OnceCell;

use super::check::MAX_SUMMARY_BYTES;
use crate::{
    action::{
        questions::{self, OpenQuestion},
        tags::{self, CheckRole},
    },
    github::{
        ApiError, CheckRun, CheckRunConclusion, CheckRunId, CheckState, CheckText, GitHubClient,
        NewCheckRun,
    },
    model::{CommitId, RunId},
    text,
};

/// A run whose result replaces the earlier questions of its job.
pub struct LaterResult<'a> {
    /// The name of the job's check runs.
    pub name: &'a str,
    pub run: &'a RunId,
    /// The run's own check run, if GitHub has confirmed it.
    pub id: Option<CheckRunId>,
}

impl LaterResult<'_> {
    /// Whether `check` is that of an earlier run of the same job.
    fn replaces(&self, check: &CheckRun) -> bool {
        check.name == self.name
            && !check.external_id.starts_with(self.run.as_str())
            && self.id.is_none_or(|own| check.id < own)
    }
}

/// Makes each check run on `commit` neutral whose question `later` replaces, or whose issue is no
/// longer open. `run_url` is the page of this workflow run.
pub async fn settle(
    client: &GitHubClient,
    commit: &CommitId,
    later: Option<&LaterResult<'_>>,
    run_url: &str,
) -> Result<()> {
    let mut checks = client.list_check_runs(commit, None).await?;
    checks.retain(|it| it.head_sha == *commit && tags::is_check_of_a_base(&it.name));
    let open = OnceCell::new();
    for check in checks.iter().filter(|it| it.requires_action()) {
        if !later.is_some_and(|it| it.replaces(check)) && !is_closed(client, check, &open).await {
            continue;
        }
        let summary = format!(
            "Nothing is left to do here, as [a later run]({run_url}) has found. This was the report:\n\n{}",
            check.summary()
        );
        let text = CheckText {
            title: "The question is settled".into(),
            summary: text::head(&summary, MAX_SUMMARY_BYTES).into_owned(),
        };
        let state = CheckState::completed(CheckRunConclusion::Neutral, &text);
        match client.update_check_run(check.id, &state).await {
            // GitHub may refuse to update the check run of an earlier workflow run. It shows only
            // the latest of a name, so a new one serves too, unless it would hide a later result.
            Err(ApiError::Forbidden(_) | ApiError::NotFound(_)) => {
                let is_later = |it: &CheckRun| it.name == check.name && it.id > check.id;
                if !checks.iter().any(is_later) {
                    let new = NewCheckRun {
                        name: &check.name,
                        head_sha: commit,
                        external_id: &CheckRole::Replacement
                            .external_id(&RunId::new(&check.external_id)),
                        details_url: run_url,
                        state: &state,
                    };
                    client.create_check_run(&new).await?;
                }
            }
            updated => _ = updated?,
        }
    }
    Ok(())
}

/// Whether the issue that `check` links to has been closed, deleted or transferred.
///
/// `open` keeps the list of open questions, so that a matrix costs no request for each of its jobs.
async fn is_closed(
    client: &GitHubClient,
    check: &CheckRun,
    open: &OnceCell<Vec<OpenQuestion>>,
) -> bool {
    let Some(number) = tags::linked_question(check) else {
        return false;
    };
    // An issue that the list lacks, for whatever reason, is asked for below.
    let list = async || questions::list_all_open(client).await.unwrap_or_default();
    let open = open.get_or_init(list).await;
    if open.iter().any(|it| it.issue.number == number) {
        return false;
    }
    match client.get_issue(number).await {
        Ok(issue) => !issue.is_open(),
        Err(ApiError::IssueGone(_)) => true,
        Err(error) => {
            tracing::debug!("cannot tell whether #{number} is open: {error}");
            false
        }
    }
}
