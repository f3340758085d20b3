//! The event that started the workflow, parsed from the JSON file in `GITHUB_EVENT_PATH`.
//!
//! The GitHub Action reads it first of all, to decide whether there is anything to do. The events
//! and their activity types are those of GitHub's docs, "Events that trigger workflows".

use serde::Deserialize;
use serde_json::from_slice;

use super::{
    actions::WorkflowRun,
    models::{
        Comment, GitHubUser, Issue, Pull, PullNumber, PullReview, Repository, ReviewComment,
        null_as_default,
    },
};
use crate::model::CommitId;

/// How the names of the merge queue's temporary branches begin (GitHub docs, "Managing a merge
/// queue").
pub const MERGE_QUEUE_PREFIX: &str = "gh-readonly-queue/";

/// An event's payload, with only the parts that Foreman reads.
#[derive(Debug)]
pub struct WorkflowEvent {
    /// The repository's default branch. Empty if the payload names none, as for a schedule.
    pub default_branch: String,
    pub kind: EventKind,
}

/// What happened, with the payload if Foreman needs it.
#[derive(Debug)]
pub enum EventKind {
    Schedule,
    Push,
    /// `workflow_dispatch` or `repository_dispatch`.
    Dispatch,
    /// Another workflow ran. `None` if the payload does not describe that run.
    WorkflowRun(Option<WorkflowRun>),
    /// The merge queue asks for checks.
    MergeGroup(MergeGroup),
    /// A pull request was opened or changed, but not closed.
    Pull(PullEvent),
    IssueLabeled(LabelEvent),
    /// Someone commented on an issue, or on a pull request as a whole.
    CommentCreated(CommentEvent),
    ReviewSubmitted(ReviewEvent),
    /// Someone commented on a line or a file of a pull request.
    ReviewCommentCreated(ReviewCommentEvent),
    /// Any other event, by its name and action, such as `release published`.
    Other(String),
}

/// The payload of `pull_request` or `pull_request_target`.
#[derive(Clone, Debug, Deserialize)]
pub struct PullEvent {
    pub pull_request: Pull,
    /// Whether the event is for a push to the pull request's branch.
    #[serde(skip)]
    pub has_new_commits: bool,
    /// Whether it is `pull_request_target`, which gives even a fork's run a token that can write.
    #[serde(skip)]
    pub is_privileged: bool,
}

/// The payload of `pull_request_review`.
#[derive(Debug, Deserialize)]
pub struct ReviewEvent {
    pub pull_request: Pull,
    pub review: PullReview,
}

/// The payload of `pull_request_review_comment`.
#[derive(Debug, Deserialize)]
pub struct ReviewCommentEvent {
    pub pull_request: Pull,
    pub comment: ReviewComment,
}

/// A pull request in the merge queue, on top of those before it.
#[derive(Clone, Debug, Deserialize)]
pub struct MergeGroup {
    pub head_sha: CommitId,
    pub base_sha: CommitId,
    #[serde(default)]
    head_ref: String,
    #[serde(default)]
    base_ref: String,
}

impl MergeGroup {
    /// The branch that the queue merges into.
    pub fn base_branch(&self) -> &str {
        self.base_ref.trim_start_matches("refs/heads/")
    }

    /// The pull request that this group tests, read from the name of the queue's branch, which ends
    /// in `/pr-NUMBER-COMMIT`. `None` for a name of any other form.
    pub fn pull(&self) -> Option<PullNumber> {
        let (_, rest) = self.head_ref.rsplit_once("/pr-")?;
        Some(PullNumber(rest.split('-').next()?.parse().ok()?))
    }
}

/// The payload of `workflow_run`.
#[derive(Deserialize)]
struct WorkflowRunEvent {
    workflow_run: Option<WorkflowRun>,
}

/// The payload of `merge_group`.
#[derive(Deserialize)]
struct MergeGroupEvent {
    merge_group: MergeGroup,
}

/// The payload of `issues`, for a label that was added.
#[derive(Clone, Debug, Deserialize)]
pub struct LabelEvent {
    pub issue: Issue,
    #[serde(default)]
    pub label: IssueLabel,
    /// The account that added the label.
    #[serde(default)]
    pub sender: GitHubUser,
}

/// A label of an issue.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct IssueLabel {
    pub name: String,
}

/// The payload of `issue_comment`. `issue` is as it was when the comment was written.
#[derive(Debug, Deserialize)]
pub struct CommentEvent {
    pub issue: Issue,
    pub comment: Comment,
}

/// The fields that any payload may have.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Common {
    #[serde(deserialize_with = "null_as_default")]
    action: String,
    #[serde(deserialize_with = "null_as_default")]
    repository: Repository,
}

impl WorkflowEvent {
    /// Parses `payload`, the JSON of the event that a workflow file calls `name`.
    ///
    /// An event that Foreman does not act on is never an error for want of a field.
    pub fn parse(name: &str, payload: &[u8]) -> serde_json::Result<Self> {
        // The whole payload may be `null`.
        let common: Option<Common> = from_slice(payload)?;
        let Common { action, repository } = common.unwrap_or_default();
        let kind = match (name, action.as_str()) {
            ("schedule", _) => EventKind::Schedule,
            ("push", _) => EventKind::Push,
            ("workflow_dispatch" | "repository_dispatch", _) => EventKind::Dispatch,
            ("workflow_run", _) => {
                EventKind::WorkflowRun(from_slice::<WorkflowRunEvent>(payload)?.workflow_run)
            }
            ("merge_group", "checks_requested") => {
                EventKind::MergeGroup(from_slice::<MergeGroupEvent>(payload)?.merge_group)
            }
            ("pull_request_review", "submitted") => {
                EventKind::ReviewSubmitted(from_slice(payload)?)
            }
            ("pull_request_review_comment", "created") => {
                EventKind::ReviewCommentCreated(from_slice(payload)?)
            }
            ("pull_request" | "pull_request_target", action) if action != "closed" => {
                EventKind::Pull(PullEvent {
                    has_new_commits: action == "synchronize",
                    is_privileged: name == "pull_request_target",
                    ..from_slice(payload)?
                })
            }
            ("issues", "labeled") => EventKind::IssueLabeled(from_slice(payload)?),
            ("issue_comment", "created") => EventKind::CommentCreated(from_slice(payload)?),
            _ => EventKind::Other(format!("{name} {action}").trim().to_owned()),
        };
        Ok(Self {
            default_branch: repository.default_branch,
            kind,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pull_request_may_have_no_description_and_a_deleted_fork() {
        let payload = br#"{"action": "synchronize", "pull_request": {
            "number": 7, "body": null, "head": {"sha": "a", "ref": "x", "repo": null}, "base": {"sha": "b"}}}"#;
        let event = WorkflowEvent::parse("pull_request_target", payload).unwrap();
        let EventKind::Pull(event) = event.kind else {
            panic!("not a pull request: {event:?}");
        };
        assert!(event.has_new_commits && event.is_privileged);
        assert_eq!(event.pull_request.body, "");
        assert!(!event.pull_request.head.is_in("octo/demo"));
    }

    #[test]
    fn an_action_that_foreman_ignores_needs_no_other_field() {
        let event = WorkflowEvent::parse("pull_request", br#"{"action": "closed"}"#).unwrap();
        assert!(matches!(event.kind, EventKind::Other(name) if name == "pull_request closed"));
    }

    #[test]
    fn a_payload_without_its_subject_names_what_is_missing() {
        let error = WorkflowEvent::parse("issues", br#"{"action": "labeled"}"#).unwrap_err();
        assert!(error.to_string().contains("`issue`"), "{error}");
    }
}
