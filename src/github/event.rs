//! The event that started the workflow.

use serde::Deserialize;

use super::models::{Branch, Comment, Issue, PullNumber, Repository, User, null_as_default};

/// An event's payload, with only the parts that Foreman reads.
#[derive(Debug)]
pub struct Event {
    /// Empty if the payload names none, as for a schedule.
    pub default_branch: String,
    pub kind: EventKind,
}

/// What happened.
#[derive(Debug)]
pub enum EventKind {
    Schedule,
    Push,
    /// `workflow_dispatch` or `repository_dispatch`.
    Dispatch,
    WorkflowRun,
    /// A pull request was opened or changed, but not closed.
    Pull(PullEvent),
    IssueLabeled(LabelEvent),
    CommentCreated(CommentEvent),
    /// Any other event, by its name and action, such as `release published`.
    Other(String),
}

/// The payload of `pull_request` or `pull_request_target`.
#[derive(Clone, Debug, Deserialize)]
pub struct PullEvent {
    pub pull_request: PullRequest,
    /// Whether the event is for a push to the pull request's branch.
    #[serde(skip)]
    pub has_new_commits: bool,
    /// Whether it is `pull_request_target`, which gives even a fork's run a token that can write.
    #[serde(skip)]
    pub is_privileged: bool,
}

/// A pull request, as its event describes it.
#[derive(Clone, Debug, Deserialize)]
pub struct PullRequest {
    pub number: PullNumber,
    #[serde(default, deserialize_with = "null_as_default")]
    pub title: String,
    #[serde(default, deserialize_with = "null_as_default")]
    pub body: String,
    pub head: Branch,
    pub base: Branch,
}

/// The payload of `issues`, for a label that was added.
#[derive(Clone, Debug, Deserialize)]
pub struct LabelEvent {
    pub issue: Issue,
    #[serde(default)]
    pub label: Label,
    #[serde(default)]
    pub sender: User,
}

/// A label of an issue.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Label {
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

impl Event {
    /// `name` is the event's name in a workflow file, and `payload` is its JSON.
    pub fn parse(name: &str, payload: &[u8]) -> serde_json::Result<Self> {
        let common: Option<Common> = serde_json::from_slice(payload)?;
        let Common { action, repository } = common.unwrap_or_default();
        let kind = match (name, action.as_str()) {
            ("schedule", _) => EventKind::Schedule,
            ("push", _) => EventKind::Push,
            ("workflow_dispatch" | "repository_dispatch", _) => EventKind::Dispatch,
            ("workflow_run", _) => EventKind::WorkflowRun,
            ("pull_request" | "pull_request_target", action) if action != "closed" => {
                EventKind::Pull(PullEvent {
                    has_new_commits: action == "synchronize",
                    is_privileged: name == "pull_request_target",
                    ..serde_json::from_slice(payload)?
                })
            }
            ("issues", "labeled") => EventKind::IssueLabeled(serde_json::from_slice(payload)?),
            ("issue_comment", "created") => {
                EventKind::CommentCreated(serde_json::from_slice(payload)?)
            }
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
        let event = Event::parse("pull_request_target", payload).unwrap();
        let EventKind::Pull(event) = event.kind else {
            panic!("not a pull request: {event:?}");
        };
        assert!(event.has_new_commits && event.is_privileged);
        assert_eq!(event.pull_request.body, "");
        assert!(!event.pull_request.head.is_in("octo/demo"));
    }

    #[test]
    fn an_action_that_foreman_ignores_needs_no_other_field() {
        let event = Event::parse("pull_request", br#"{"action": "closed"}"#).unwrap();
        assert!(matches!(event.kind, EventKind::Other(name) if name == "pull_request closed"));
    }

    #[test]
    fn a_payload_without_its_subject_names_what_is_missing() {
        let error = Event::parse("issues", br#"{"action": "labeled"}"#).unwrap_err();
        assert!(error.to_string().contains("`issue`"), "{error}");
    }
}
