//! The post step, which tidies up after a main step that was killed.
//!
//! The runner starts it at the end of the job, however the main step ended (GitHub docs, "Metadata
//! syntax"). It finds what is left to do in the state that the main step saved: give the checkout,
//! which was handed to the coding agent's account, back to its owner, and complete the check run,
//! which would otherwise stay in progress. It can run any number of times.

use std::path::PathBuf;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::{
    failures::StepWarnings,
    publish::check::{Check, CheckCompletion},
    runner::{
        inputs,
        output::{self, SavedState},
        workflow::RunningWorkflow,
    },
    step_lock::StepLock,
};
use crate::{
    error::SetupError,
    github::{self, CheckRunConclusion, CheckText, GitHubClient},
    sandbox::Isolation,
    text::escape,
};

/// Restores the checkout and completes the check, if the main step did not. Taking `lock` has
/// given that step the time to end.
pub async fn post_step(lock: &StepLock, cancel: &CancellationToken) -> Result<()> {
    // `None` takes the variables from this process's own environment.
    let variables = inputs::variables_with_credentials(None);
    output::hide_secrets(&variables);
    let workflow = RunningWorkflow::read(&variables).map_err(SetupError::from)?;
    // The file records the original owners, modes and git configuration. A failure here is returned
    // last, so that the check is completed all the same.
    let restored = match output::load_state::<PathBuf>(SavedState::Isolation, &variables) {
        Some(file) => Isolation::restore_from(&file),
        None => Ok(()),
    };
    // There is no saved check after a dry run, or if the main step completed it.
    if let Some(check) = output::load_state(SavedState::Check, &variables) {
        let branch = output::load_state(SavedState::Branch, &variables);
        let text = check_text(lock, branch, &workflow);
        let cancelled = cancel_check(&check, text, &workflow, cancel).await;
        StepWarnings::new(variables.redactor())
            .warn_on_error("The check run was not completed", cancelled);
    }
    restored
}

/// Says what is known of a main step that has not reported. `branch` is where it had pushed to.
fn check_text(lock: &StepLock, branch: Option<String>, workflow: &RunningWorkflow) -> CheckText {
    let what = if lock.is_earlier_step_running {
        "Foreman had not reported yet when the job had to end."
    } else {
        "Foreman was stopped before it could report."
    };
    let pushed = branch.map(|branch| {
        let branch = escape::span(&branch);
        format!(" It had pushed work to {branch}, which may lack large files.")
    });
    CheckText {
        title: "CANCELLED: Foreman was stopped".into(),
        summary: format!(
            "{what}{} [The run]({}) has its log.",
            pushed.unwrap_or_default(),
            workflow.run_url()
        ),
    }
}

/// Completes `check` as cancelled, if GitHub has it and it is still open.
async fn cancel_check(
    check: &Check,
    text: CheckText,
    workflow: &RunningWorkflow,
    cancel: &CancellationToken,
) -> Result<()> {
    let http = github::http_client()?;
    let client = GitHubClient::new(
        &http,
        &workflow.server,
        &workflow.repository,
        &workflow.tokens,
        cancel,
    )?;
    if !check.is_open(&client).await? {
        return Ok(());
    }
    let completion = CheckCompletion {
        conclusion: CheckRunConclusion::Cancelled,
        text,
        annotations: Vec::new(),
    };
    check.complete(&client, completion).await?;
    Ok(())
}
