//! Posts on issues: the question of an escalation, and later the result.
//!
//! Each key has at most one open issue. If the job was asked for on an issue or a pull request, all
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

/// Returns the comment's page.
pub async fn comment(
    client: &GitHubClient,
    issue: IssueNumber,
    purpose: Purpose,
    text: &str,
) -> Result<String> {
    let comment = with_hint(client.create_comment(issue, &purpose.new_tag(), text).await)?;
    Ok(comment.html_url)
}

/// Returns the page on which to answer.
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
    let has_older_question =
        Marker::read(&issue.body)?.is_some_and(|marker| marker.run != plan.run);
    if has_older_question {
        with_hint(
            client
                .edit_issue(issue.number, &question.title, &question.body)
                .await,
        )?;
        comment(client, issue.number, Purpose::Escalation, &question.notice).await?;
    }
    Ok(issue.html_url)
}

/// Closes the key's escalations, because work was delivered. Each gets `result` as a comment, except
/// the one that started the run, which has it already.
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

/// Keeps the reply of a job that changed nothing in the key's one report. Returns its page.
pub async fn keep_report(
    client: &GitHubClient,
    plan: &RunPlan,
    title: &str,
    text: &str,
) -> Result<String> {
    let tag = format!("{OWN_TAG}report {} -->", plan.key);
    let body = &format!("{text}\n{tag}");
    let find = async || {
        let login = client.login().await?;
        let mut issues = client.list_open_issues(login).await?;
        issues.retain(|it| it.user.login == login && it.body.trim_end().ends_with(&tag));
        Ok(issues.into_iter().min_by_key(|issue| issue.number))
    };
    let Some(issue) = with_hint(find().await)? else {
        let new = NewIssue {
            title,
            body,
            // One of these may be the label that makes an issue a job.
            labels: &[],
            assignees: &[],
        };
        return Ok(with_hint(client.create_issue(&new, find).await)?.html_url);
    };
    with_hint(client.edit_issue(issue.number, title, body).await)?;
    // A new description notifies nobody.
    let notice = "The description has the latest report.";
    comment(client, issue.number, Purpose::Result, notice).await?;
    Ok(issue.html_url)
}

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

/// Another run may have opened an issue at the same moment, or the list may have lagged behind a
/// try that only seemed to fail. Returns the issue that stays open.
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
        _ => Ok(created),
    }
}

fn with_hint<T>(result: Result<T, ApiError>) -> Result<T> {
    with_permission_hint(WorkflowPermission::Issues, result)
}
