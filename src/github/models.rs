//! What GitHub sends, in the API's replies and in events, with only the fields that Foreman reads.
//!
//! octocrab's own models are strict: in 0.55, `Issue` requires 18 fields and its `Author` 19. With
//! them, one missing field in the reply to a write would make a request that succeeded look like
//! one that failed. So nearly every field here may be absent or `null`.

use std::fmt;

use octocrab::models::{CheckRunId, CommentId, IssueState, ReviewId};
use serde::{Deserialize, Deserializer, Serialize, de::IgnoredAny};

use crate::model::CommitId;

/// The number of an issue, as in `#12`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct IssueNumber(pub u64);

/// The number of a pull request, as in `#12`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullNumber(pub u64);

// Every pull request is an issue of the same number, and its comments and labels are that issue's.
impl From<PullNumber> for IssueNumber {
    fn from(pull: PullNumber) -> Self {
        Self(pull.0)
    }
}

impl fmt::Display for IssueNumber {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for PullNumber {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A person's or an app's account. The login is empty if the account was deleted.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct GitHubUser {
    pub login: String,
    #[serde(rename = "type")]
    kind: Option<String>,
}

impl GitHubUser {
    /// Whether the account is an app's.
    pub fn is_bot(&self) -> bool {
        self.kind.as_deref() == Some("Bot") || self.login.ends_with("[bot]")
    }

    pub(super) fn is_an_organization(&self) -> bool {
        self.kind.as_deref() == Some("Organization")
    }
}

/// How the author of a text is related to the repository, as far as the token can see. No value
/// proves write access.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub enum Association {
    #[serde(
        rename = "NONE",
        alias = "FIRST_TIMER",
        alias = "FIRST_TIME_CONTRIBUTOR"
    )]
    Outsider,
    /// An outsider who has a commit in the repository.
    #[serde(rename = "CONTRIBUTOR")]
    Contributor,
    /// The owner, a member or a collaborator, or GitHub has not said.
    #[default]
    #[serde(other)]
    Other,
}

/// An issue. GitHub also presents each pull request as one.
#[derive(Clone, Debug, Deserialize)]
pub struct Issue {
    pub number: IssueNumber,
    #[serde(default, deserialize_with = "null_as_default")]
    pub title: String,
    #[serde(default, deserialize_with = "null_as_default")]
    pub body: String,
    #[serde(default, deserialize_with = "null_as_default")]
    pub user: GitHubUser,
    #[serde(default, deserialize_with = "null_as_default")]
    pub html_url: String,
    state: Option<IssueState>,
    /// The API's address of the repository that has the issue.
    repository_url: Option<String>,
    /// Who closed it. A list of issues may lack this.
    pub closed_by: Option<GitHubUser>,
    /// Present only if the issue is a pull request (REST API, "List repository issues").
    pull_request: Option<IgnoredAny>,
}

impl Issue {
    pub fn is_open(&self) -> bool {
        self.state == Some(IssueState::Open)
    }

    /// Whether GitHub says that the issue is in another repository than `owner/name`.
    pub(super) fn is_outside(&self, repository: &str) -> bool {
        let end = format!("/{repository}").to_lowercase();
        let url = self.repository_url.as_ref();
        url.is_some_and(|url| !url.to_lowercase().ends_with(&end))
    }

    pub fn is_pull_request(&self) -> bool {
        self.pull_request.is_some()
    }
}

/// Something that happened to an issue or a pull request (GitHub docs, "Issue event types").
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct IssueEvent {
    /// The event's type, such as `closed`.
    pub event: String,
    pub actor: Option<GitHubUser>,
    /// For `closed`, the commit that closed it, if one did.
    pub commit_id: Option<CommitId>,
}

/// A comment on an issue, or on a pull request as a whole. A later comment has a higher id.
#[derive(Clone, Debug, Deserialize)]
pub struct Comment {
    pub id: CommentId,
    #[serde(default, deserialize_with = "null_as_default")]
    pub body: String,
    #[serde(default, deserialize_with = "null_as_default")]
    pub user: GitHubUser,
    #[serde(default, deserialize_with = "null_as_default")]
    pub author_association: Association,
    #[serde(default, deserialize_with = "null_as_default")]
    pub html_url: String,
    pub created_at: Option<jiff::Timestamp>,
}

/// A pull request.
#[derive(Clone, Debug, Deserialize)]
pub struct Pull {
    pub number: PullNumber,
    #[serde(default, deserialize_with = "null_as_default")]
    pub title: String,
    #[serde(default, deserialize_with = "null_as_default")]
    pub body: String,
    #[serde(default, deserialize_with = "null_as_default")]
    pub user: GitHubUser,
    #[serde(default, deserialize_with = "null_as_default")]
    pub author_association: Association,
    #[serde(default, deserialize_with = "null_as_default")]
    pub html_url: String,
    /// The branch with the changes.
    #[serde(default)]
    pub head: Branch,
    /// The branch that they are to be merged into.
    #[serde(default)]
    pub base: Branch,
    state: Option<IssueState>,
    pub closed_at: Option<jiff::Timestamp>,
    pub updated_at: Option<jiff::Timestamp>,
    merged_at: Option<IgnoredAny>,
    /// For a merged pull request, the commit that its base was moved to.
    pub merge_commit_sha: Option<CommitId>,
}

impl Pull {
    /// Whether the pull request is closed, with or without a merge.
    pub fn is_closed(&self) -> bool {
        self.state == Some(IssueState::Closed)
    }

    pub fn is_merged(&self) -> bool {
        self.merged_at.is_some()
    }
}

/// A review of a pull request, without its comments.
#[derive(Clone, Debug, Deserialize)]
pub struct PullReview {
    pub id: ReviewId,
    #[serde(default, deserialize_with = "null_as_default")]
    pub body: String,
    #[serde(default, deserialize_with = "null_as_default")]
    pub user: GitHubUser,
    #[serde(default, deserialize_with = "null_as_default")]
    pub author_association: Association,
    #[serde(default, deserialize_with = "null_as_default")]
    state: String,
    pub submitted_at: Option<jiff::Timestamp>,
}

impl PullReview {
    /// Whether the reviewer chose "Request changes".
    pub fn requests_changes(&self) -> bool {
        // An event has the state in lower case, and the API in upper case.
        self.state.eq_ignore_ascii_case("changes_requested")
    }
}

/// A comment on a line or a file of a pull request.
#[derive(Clone, Debug, Deserialize)]
pub struct ReviewComment {
    pub id: CommentId,
    #[serde(default, deserialize_with = "null_as_default")]
    pub body: String,
    #[serde(default, deserialize_with = "null_as_default")]
    pub user: GitHubUser,
    #[serde(default, deserialize_with = "null_as_default")]
    pub author_association: Association,
    #[serde(default, deserialize_with = "null_as_default")]
    pub path: String,
    /// The last line that the comment is on. `None` if it is on a whole file, or on a line that has
    /// changed since.
    pub line: Option<u64>,
    /// The first line, if the comment is on several.
    pub start_line: Option<u64>,
    /// The last line, in the version of the file that was commented on.
    pub original_line: Option<u64>,
    /// The hunk of the diff that leads up to the comment's line.
    #[serde(default, deserialize_with = "null_as_default")]
    pub diff_hunk: String,
    pub created_at: Option<jiff::Timestamp>,
    in_reply_to_id: Option<CommentId>,
    /// The review that the comment is part of.
    pub pull_request_review_id: Option<ReviewId>,
}

impl ReviewComment {
    /// The id of the first comment in this comment's thread, which stands for the thread.
    pub fn thread(&self) -> CommentId {
        self.in_reply_to_id.unwrap_or(self.id)
    }
}

/// One rule of a ruleset (REST API, "Get rules for a branch").
#[derive(Clone, Debug, Deserialize)]
pub struct BranchRule {
    /// The rule's type, such as `required_signatures`.
    #[serde(rename = "type")]
    pub kind: String,
    /// The rule's settings, whose shape depends on its type.
    #[serde(default)]
    pub parameters: serde_json::Value,
}

/// A branch of the repository (REST API, "Get a branch").
#[derive(Deserialize)]
pub(super) struct NamedBranch {
    pub name: String,
}

/// The head or the base of a pull request.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Branch {
    #[serde(rename = "ref")]
    pub name: String,
    pub sha: CommitId,
    /// The repository that has the branch. `None` if that was a fork, and was deleted.
    repo: Option<Repository>,
}

impl Branch {
    /// Whether it is a branch of `owner/name`, and not of a fork.
    pub fn is_in(&self, repository: &str) -> bool {
        let repo = self.repo.as_ref();
        repo.is_some_and(|repo| repo.is(repository))
    }
}

/// A repository, as an event or a pull request names it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Repository {
    full_name: String,
    #[serde(deserialize_with = "null_as_default")]
    pub default_branch: String,
}

impl Repository {
    /// Whether this is the repository `owner/name`, in any case of letters.
    pub fn is(&self, full_name: &str) -> bool {
        self.full_name.eq_ignore_ascii_case(full_name)
    }
}

/// A check run on a commit.
#[derive(Clone, Debug, Deserialize)]
pub struct CheckRun {
    pub id: CheckRunId,
    #[serde(default, deserialize_with = "null_as_default")]
    pub name: String,
    #[serde(default, deserialize_with = "null_as_default")]
    pub head_sha: CommitId,
    /// The id that the check run's creator chose for it.
    #[serde(default, deserialize_with = "null_as_default")]
    pub external_id: String,
    #[serde(default, deserialize_with = "null_as_default")]
    pub html_url: String,
    status: Option<String>,
    conclusion: Option<String>,
    #[serde(default, deserialize_with = "null_as_default")]
    output: CheckRunOutput,
}

/// What a check run shows.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct CheckRunOutput {
    annotations_count: usize,
    summary: Option<String>,
}

impl CheckRun {
    pub fn is_completed(&self) -> bool {
        self.status.as_deref() == Some("completed")
    }

    pub fn requires_action(&self) -> bool {
        self.conclusion.as_deref() == Some("action_required")
    }

    pub fn summary(&self) -> &str {
        self.output.summary.as_deref().unwrap_or_default()
    }

    pub(super) fn annotation_count(&self) -> usize {
        self.output.annotations_count
    }
}

/// The check runs of a commit. octocrab's `Page` cannot read this list.
#[derive(Deserialize)]
pub(super) struct CheckRunList {
    /// How many there are on all pages.
    #[serde(default)]
    pub total_count: usize,
    pub check_runs: Vec<CheckRun>,
}

/// How two commits are related.
#[derive(Deserialize)]
pub(super) struct CommitComparison {
    pub merge_base_commit: MergeBaseCommit,
}

/// The merge base in a comparison of two commits.
#[derive(Deserialize)]
pub(super) struct MergeBaseCommit {
    pub sha: CommitId,
}

/// An account's access to the repository.
#[derive(Deserialize)]
pub(super) struct Access {
    pub permission: AccessLevel,
}

/// An entry in the list of a repository's collaborators.
#[derive(Deserialize)]
pub(super) struct Collaborator {
    pub login: String,
    #[serde(default, deserialize_with = "null_as_default")]
    pub permissions: CollaboratorRights,
}

/// What a [`Collaborator`] may do.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct CollaboratorRights {
    pub push: bool,
}

/// Who owns a repository (REST API, "Get a repository").
#[derive(Deserialize)]
pub(super) struct Ownership {
    #[serde(default, deserialize_with = "null_as_default")]
    pub owner: GitHubUser,
}

/// A level of access. GitHub reports "maintain" as `Write`, and "triage" as less (REST API, "Get
/// repository permissions for a user").
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum AccessLevel {
    Admin,
    Write,
    #[serde(other)]
    Less,
}

/// The reply to the GraphQL query for the token's own account.
#[derive(Deserialize)]
pub(super) struct ViewerReply {
    pub data: Option<ViewerData>,
}

/// The `data` of a [`ViewerReply`].
#[derive(Deserialize)]
pub(super) struct ViewerData {
    pub viewer: Option<GitHubUser>,
}

/// Reads `null` as the type's default. GitHub writes it for an empty body, a deleted account and
/// the like.
pub(super) fn null_as_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Default + Deserialize<'de>,
{
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}
