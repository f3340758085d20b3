//! Posts on issues after a run: the question of an escalation, its result later on, and reports.
//!
//! An escalation is a run's end in a question for a person. Each job (the coding agent's task) is
//! known by a name, its key, and has at most one such issue open: a new question replaces the old
//! one, and finished work closes it. If the job was asked for on an issue or a pull request, all
//! goes there as comments.

use anyhow::Result;

use super::posts::QuestionPost;
use crate::{
    action::{
        failures::{StepWarnings, WorkflowPermission, with_permission_hint},
        marker::{self, Marker},
        plan::run_plan::RunPlan,
        tags::{OWN_TAG, Purpose},
    },
    github::{ApiError, GitHubClient, Issue, IssueNumber, IssueStateReason, NewIssue},
};

/// Posts a comment, with a hidden tag for its `purpose`. Returns the comment's URL.
pub async fn comment(
    client: &GitHubClient,
    issue: IssueNumber,
    purpose: Purpose,
    text: &str,
) -> Result<String> {
    let comment = with_hint(client.create_comment(issue, &purpose.new_tag(), text).await)?;
    Ok(comment.html_url)
}

/// Posts `question` where the job's questions go. Returns the page on which to answer.
pub async fn ask(
    client: &GitHubClient,
    plan: &RunPlan,
    question: &QuestionPost,
    warnings: &StepWarnings,
) -> Result<String> {
    if let Some(issue) = plan.kind.asks_on() {
        return comment(client, issue, Purpose::Escalation, &question.body).await;
    }
    let issue = match with_hint(marker::oldest_open(client, &plan.key).await)? {
        Some(issue) => issue,
        None => {
            let created = with_hint(open(client, plan, question, warnings).await)?;
            close_if_duplicate(client, &plan.key, created).await?
        }
    };
    // The marker, the hidden last line of a question, names the run that wrote the issue, which is
    // this one if it was just opened.
    let has_older_question =
        Marker::read(&issue.body)?.is_some_and(|marker| marker.run != plan.run);
    if has_older_question {
        with_hint(
            client
                .edit_issue(issue.number, &question.title, &question.body)
                .await,
        )?;
        // An edit notifies nobody, so a comment points to the new question.
        comment(client, issue.number, Purpose::Escalation, &question.notice).await?;
    }
    Ok(issue.html_url)
}

/// Closes the key's escalations, because the job is finished.
///
/// Each gets `result` as a comment, except the one that started the run, which has it already.
pub async fn close_escalations(client: &GitHubClient, plan: &RunPlan, result: &str) -> Result<()> {
    for open in with_hint(marker::list_open(client, &plan.key).await)? {
        let issue = open.issue.number;
        if Some(issue) != plan.request.as_ref().map(|it| it.issue) {
            comment(client, issue, Purpose::Result, result).await?;
        }
        with_hint(client.close_issue(issue, IssueStateReason::Completed).await)?;
    }
    Ok(())
}

/// Posts the agent's last message in a job that changed nothing, for the setting `report-issue`.
/// Returns the issue's page.
///
/// Each key has one such issue, known by a hidden tag, and each run replaces its text.
pub async fn keep_report(
    client: &GitHubClient,
    plan: &RunPlan,
    title: &str,
    text: &str,
) -> Result<String> {
    let tag = format!("{OWN_TAG}report {} -->", plan.key);
    let body = &format!("{text}\n{tag}");
    let find = async || find_report(client, &tag).await;
    let Some(issue) = with_hint(find().await)? else {
        let new = NewIssue {
            title,
            body,
            // The issue gets none of `labels`, since one of them may be what makes an issue a job.
            labels: &[],
            assignees: &[],
        };
        return Ok(with_hint(client.create_issue(&new, find).await)?.html_url);
    };
    with_hint(client.edit_issue(issue.number, title, body).await)?;
    // People have to be notified of this edit too.
    let notice = "The description has the latest report.";
    comment(client, issue.number, Purpose::Result, notice).await?;
    Ok(issue.html_url)
}

/// The oldest open issue of Foreman's own that ends in `tag`.
async fn find_report(client: &GitHubClient, tag: &str) -> Result<Option<Issue>, ApiError> {
    let login = client.login().await?;
    let mut issues = client.list_open_issues(login).await?;
    issues.retain(|it| it.user.login == login && it.body.trim_end().ends_with(tag));
    Ok(issues.into_iter().min_by_key(|issue| issue.number))
}

/// Opens the issue of an escalation.
async fn open(
    client: &GitHubClient,
    plan: &RunPlan,
    question: &QuestionPost,
    warnings: &StepWarnings,
) -> Result<Issue, ApiError> {
    let new = NewIssue {
        title: &question.title,
        body: &question.body,
        labels: &plan.settings.labels,
        assignees: &plan.settings.assignees,
    };
    let find = async || marker::oldest_open(client, &plan.key).await;
    match client.create_issue(&new, &find).await {
        // GitHub refuses the whole issue for one unknown assignee, and the question matters more.
        Err(error @ ApiError::Invalid(_)) => {
            warnings.add(&format!(
                "The issue has no labels or assignees, so check `labels` and `assignees`: {error}"
            ));
            let plain = NewIssue {
                labels: &[],
                assignees: &[],
                ..new
            };
            client.create_issue(&plain, &find).await
        }
        created => created,
    }
}

/// Closes the issue that was just `created` if the key has an older one. Returns the one that stays
/// open.
///
/// Another run may have opened an issue at the same moment, or the list may have lagged behind a
/// try that only seemed to fail (max-sixty/tend#744).
async fn close_if_duplicate(client: &GitHubClient, key: &str, created: Issue) -> Result<Issue> {
    match marker::oldest_open(client, key).await {
        Ok(Some(older)) if older.number < created.number => {
            with_hint(
                client
                    .close_issue(created.number, IssueStateReason::Duplicate)
                    .await,
            )?;
            Ok(older)
        }
        Ok(_) => Ok(created),
        // The question is posted, and at worst it is there twice.
        Err(error) => {
            tracing::debug!("cannot look for an older issue: {error}");
            Ok(created)
        }
    }
}

/// Adds to an error the advice for a call that needs `issues: write`.
fn with_hint<T>(result: Result<T, ApiError>) -> Result<T> {
    with_permission_hint(WorkflowPermission::Issues, result)
}
