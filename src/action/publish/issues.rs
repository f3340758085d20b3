//! Posts on issues after a run: the question of an escalation, its result later on, and reports.
//!
//! An escalation is a run's end in a question for a person. Each job (the coding agent's task) is
//! known by a name, its key, and has at most one such issue open: a new question replaces the old
//! one, and finished work closes it. If the job was asked for on an issue or a pull request, all
//! goes there as comments.

use std::ops::Range;

use anyhow::Result;

use super::posts::MAX_BODY_BYTES;
use crate::{
    action::{
        failures::{StepWarnings, WorkflowPermission, with_permission_hint},
        marker::Marker,
        plan::{question_comments, run_plan::RunPlan},
        questions::{self, QuestionPost},
        tags::{self, IssueTag, OWN_TAG, Purpose},
    },
    github::{ApiError, Comment, GitHubClient, Issue, IssueNumber, IssueStateReason, NewIssue},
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

/// Comments on a pull request, unless Foreman has done so already with a tag that begins with `about`.
/// Returns the comment's URL if it is the first of its kind.
///
/// Several steps or runs may get the same event, and this settles which of them acts on it.
pub async fn comment_once(
    client: &GitHubClient,
    pull: IssueNumber,
    about: &str,
    text: &str,
) -> Result<Option<String>> {
    let first_of_its_kind = async || {
        let own = question_comments::list_own(client, pull).await?;
        let is_about_it =
            |it: &Comment| tags::comment_tag(&it.body).is_some_and(|tag| tag.starts_with(about));
        anyhow::Ok(own.into_iter().find(is_about_it))
    };
    if first_of_its_kind().await?.is_some() {
        return Ok(None);
    }
    let tag = format!("{OWN_TAG}{about}{} -->", uuid::Uuid::new_v4());
    let own = client.create_comment(pull, &tag, text).await;
    let own = with_permission_hint(WorkflowPermission::PullRequests, own)?;
    // Two may have commented at the same moment, and the earlier comment wins.
    let is_first = first_of_its_kind()
        .await?
        .is_none_or(|first| first.id == own.id);
    Ok(is_first.then_some(own.html_url))
}

/// Where a question was posted.
pub struct Asked {
    pub issue: IssueNumber,
    /// The page on which to answer.
    pub url: String,
}

/// Posts `question` where the job's questions go.
pub async fn ask(
    client: &GitHubClient,
    question: &QuestionPost,
    warnings: &StepWarnings,
) -> Result<Asked> {
    let marker = &question.marker;
    if let Some(issue) = marker.job_issue {
        let body = format!("{}\n{}", question.text, marker.clone().into_line()?);
        let url = comment(client, issue, Purpose::Escalation, &body).await?;
        return Ok(Asked { issue, url });
    }
    let issue = match with_hint(questions::oldest_open(client, &marker.key).await)? {
        Some(issue) => issue,
        None => {
            let created = open(client, question, warnings).await?;
            close_if_duplicate(client, &marker.key, created).await?
        }
    };
    let asked = Asked {
        issue: issue.number,
        url: issue.html_url,
    };
    if Marker::find(&issue.body, |it| it.run == marker.run).is_ok() {
        // The issue was just opened. Without its number in the marker, only a copy goes unnoticed.
        if let Err(error) = add_number(client, issue.number, marker).await {
            tracing::debug!("the marker does not name its issue: {error:#}");
        }
        return Ok(asked);
    }
    let (old, new) = (&issue.body, question.issue_body(Some(issue.number))?);
    let start = IssueTag::Question.find(old, &marker.key);
    let end = match Marker::find(old, |it| it.is_for_issue(issue.number)) {
        Ok(found) => Some(found.range),
        Err(_) => tags::markers_in(old).last().map(|damaged| damaged.range),
    };
    let body = replace_own_text(old, start, end, &new, warnings);
    let title = Some(question.title.as_str());
    with_hint(client.edit_issue(issue.number, title, &body).await)?;
    // An edit notifies nobody, so a comment points to the new question.
    let notice = comment(client, issue.number, Purpose::Escalation, &question.notice).await;
    warnings.warn_on_error("Nobody was notified of the new question", notice);
    Ok(asked)
}

/// Writes the `number` of a new issue into its `marker`, so that a copy can be told from it.
async fn add_number(client: &GitHubClient, number: IssueNumber, marker: &Marker) -> Result<()> {
    // Apps often edit an issue as soon as it is opened.
    let mut body = client.get_issue(number).await?.body;
    let mut found = Marker::find(&body, |it| it.run == marker.run)?;
    found.marker.question_issue = Some(number);
    body.replace_range(found.range, &found.marker.into_line()?);
    Ok(client.edit_issue(number, None, &body).await?)
}

/// `body` with `new` in place of Foreman's own text, which reaches from the tag at `start` to that
/// at `end`. What others have written around it stays. Where a tag is missing, the text is taken to
/// reach to that end of `body`.
fn replace_own_text(
    body: &str,
    start: Option<Range<usize>>,
    end: Option<Range<usize>>,
    new: &str,
    warnings: &StepWarnings,
) -> String {
    let start = start.map_or(0, |tag| tag.start);
    let end = end.map(|tag| tag.end).filter(|end| *end > start);
    let whole = format!(
        "{}{new}{}",
        &body[..start],
        &body[end.unwrap_or(body.len())..]
    );
    if whole.len() <= MAX_BODY_BYTES {
        return whole;
    }
    warnings.add(
        "What others had added to the issue's description no longer fits, and is in the history of its edits",
    );
    new.to_owned()
}

/// Closes the key's escalations, because the job is finished.
///
/// Each gets `result` as a comment, except `replied_on`, which has it already.
pub async fn close_escalations(
    client: &GitHubClient,
    key: &str,
    replied_on: Option<IssueNumber>,
    result: &str,
    warnings: &StepWarnings,
) -> Result<()> {
    for open in with_hint(questions::list_open(client, key).await)? {
        let issue = open.number;
        if Some(issue) != replied_on {
            // A locked issue takes no comment, and must still be closed.
            let told = comment(client, issue, Purpose::Result, result).await;
            warnings.warn_on_error("The issue was not told the result", told);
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
    warnings: &StepWarnings,
) -> Result<String> {
    let (start, end, key) = (IssueTag::ReportStart, IssueTag::ReportEnd, &plan.key);
    let body = &format!("{}\n{text}\n{}", start.for_key(key), end.for_key(key));
    let find = async || find_report(client, key).await;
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
    let old = &issue.body;
    let body = replace_own_text(
        old,
        start.find(old, key),
        end.find(old, key),
        body,
        warnings,
    );
    with_hint(client.edit_issue(issue.number, Some(title), &body).await)?;
    // People have to be notified of this edit too.
    let notice = "The description has the latest report.";
    comment(client, issue.number, Purpose::Result, notice).await?;
    Ok(issue.html_url)
}

/// The open issue of Foreman's own that has the report of `key`.
///
/// Either tag is enough. Of several issues, a copy is likely to be the later one or to lack a tag.
async fn find_report(client: &GitHubClient, key: &str) -> Result<Option<Issue>, ApiError> {
    let login = client.login().await?;
    let tags = [IssueTag::ReportStart, IssueTag::ReportEnd];
    let missing_tags = |issue: &Issue| {
        let missing = tags
            .iter()
            .filter(|tag| tag.find(&issue.body, key).is_none());
        missing.count()
    };
    let mut issues = client.list_open_issues(login).await?;
    issues.retain(|it| {
        let is_a_question = matches!(questions::marker_of(it), Some(Ok(_)));
        it.user.login == login && missing_tags(it) < tags.len() && !is_a_question
    });
    Ok(issues
        .into_iter()
        .min_by_key(|it| (missing_tags(it), it.number)))
}

/// Opens the issue of an escalation.
async fn open(
    client: &GitHubClient,
    question: &QuestionPost,
    warnings: &StepWarnings,
) -> Result<Issue> {
    let new = NewIssue {
        title: &question.title,
        body: &question.issue_body(None)?,
        labels: &question.labels,
        assignees: &question.assignees,
    };
    let find = async || questions::oldest_open(client, &question.marker.key).await;
    with_hint(match client.create_issue(&new, &find).await {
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
    })
}

/// Closes the issue that was just `created` if the key has an older one. Returns the one that stays
/// open.
///
/// Another run may have opened an issue at the same moment, or the list may have lagged behind a
/// try that only seemed to fail (max-sixty/tend#744).
async fn close_if_duplicate(client: &GitHubClient, key: &str, created: Issue) -> Result<Issue> {
    match questions::oldest_open(client, key).await {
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
