//! The bodies of the requests that Foreman sends to GitHub's API.
//!
//! The fields have the API's own names. Nothing is shortened or redacted here, so the caller keeps
//! each text within GitHub's limits.

use octocrab::{
    models::{CommentId, IssueState, issues::IssueStateReason},
    params::checks::{CheckRunConclusion, CheckRunOutput, CheckRunStatus},
};
use serde::{Deserialize, Serialize};

use crate::model::CommitId;

/// The title and the Markdown that a check run shows.
#[derive(Clone)]
pub struct CheckText {
    pub title: String,
    pub summary: String,
}

impl CheckText {
    /// The text as the API's `output` object, with no annotations.
    pub(super) fn to_output(&self) -> CheckRunOutput {
        CheckRunOutput {
            title: self.title.clone(),
            summary: self.summary.clone(),
            text: None,
            annotations: Vec::new(),
            images: Vec::new(),
        }
    }
}

/// A check run's status with its text: for a new check run, or for an update.
#[derive(Serialize)]
pub struct CheckState {
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<CheckRunStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    conclusion: Option<CheckRunConclusion>,
    output: CheckRunOutput,
}

impl CheckState {
    /// The state of a check run that is still running.
    pub fn in_progress(text: &CheckText) -> Self {
        Self {
            status: Some(CheckRunStatus::InProgress),
            conclusion: None,
            output: text.to_output(),
        }
    }

    /// The state of a check run that has ended.
    pub fn completed(conclusion: CheckRunConclusion, text: &CheckText) -> Self {
        Self {
            status: Some(CheckRunStatus::Completed),
            conclusion: Some(conclusion),
            output: text.to_output(),
        }
    }

    /// An update that changes the text or adds annotations, and leaves the status as it is.
    pub(super) fn with_output_only(output: CheckRunOutput) -> Self {
        Self {
            status: None,
            conclusion: None,
            output,
        }
    }
}

/// A check run to create.
#[derive(Serialize)]
pub struct NewCheckRun<'a> {
    pub name: &'a str,
    pub head_sha: &'a CommitId,
    /// An id that is unique on the commit, by which the check run is found if the reply is lost.
    pub external_id: &'a str,
    /// The workflow run's page. GitHub ignores it from the workflow's token
    /// (actions/github-script#143), so the summary needs a link too.
    pub details_url: &'a str,
    #[serde(flatten)]
    pub state: &'a CheckState,
}

/// An issue to open.
#[derive(Serialize)]
pub struct NewIssue<'a> {
    pub title: &'a str,
    pub body: &'a str,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub labels: &'a [String],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub assignees: &'a [String],
}

/// A pull request to open, from the branch `head` of the same repository.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NewPull {
    pub title: String,
    pub head: String,
    pub base: String,
    pub body: String,
    pub draft: bool,
}

/// The text of a new comment, or a pull request's new description.
#[derive(Serialize)]
pub(super) struct TextBody<'a> {
    pub body: &'a str,
}

/// An issue's new text.
#[derive(Serialize)]
pub(super) struct IssueText<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<&'a str>,
    pub body: &'a str,
}

/// A comment that can take a reaction. The REST API has no call to react to a review.
#[derive(Clone, Copy)]
pub enum Reactable {
    /// A comment on an issue, or on a pull request as a whole.
    Comment(CommentId),
    /// A comment on a line or a file of a pull request.
    ReviewComment(CommentId),
}

/// The emoji that Foreman reacts with.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Reaction {
    Eyes,
    Rocket,
}

/// A reaction to add.
#[derive(Serialize)]
pub(super) struct NewReaction {
    pub content: Reaction,
}

/// Who is asked to review a pull request.
#[derive(Default, Serialize)]
pub(super) struct Reviewers<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reviewers: Vec<&'a str>,
    /// The names of teams, without their organisation.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub team_reviewers: Vec<&'a str>,
}

/// A change of an issue's state.
#[derive(Serialize)]
pub(super) struct StateChange {
    pub state: IssueState,
    pub state_reason: IssueStateReason,
}

/// A label to create in the repository.
#[derive(Serialize)]
pub(super) struct NewLabel<'a> {
    pub name: &'a str,
    pub color: &'a str,
}

/// Labels to add to a pull request.
#[derive(Serialize)]
pub(super) struct Labels<'a> {
    pub labels: &'a [String],
}

/// A GraphQL query.
#[derive(Serialize)]
pub(super) struct Query {
    pub query: &'static str,
}
