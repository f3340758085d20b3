//! A typed client for GitHub's API, and the events that start a workflow.
//!
//! Begin with `client.rs`. `transport.rs` has the retries, and `artifact.rs` talks to a separate
//! service. Nothing here decides what to post, and nothing here redacts: text is sent as it is
//! given.
//!
//! A source such as `REST API, "Create a tree"` names an operation in
//! <https://docs.github.com/rest>.

mod actions;
mod artifact;
mod client;
mod error;
mod event;
mod git_data;
mod job_log;
mod models;
mod pulls;
mod requests;
mod transport;

pub use octocrab::{
    models::{CheckRunId, CommentId, ReviewId, issues::IssueStateReason},
    params::checks::{CheckRunConclusion, CheckRunOutputAnnotation, CheckRunOutputAnnotationLevel},
};

pub use self::{
    actions::{WorkflowJob, WorkflowRun, Workflows},
    artifact::ArtifactService,
    client::{GitHubClient, Server, Tokens, encode_ref},
    error::ApiError,
    event::{EventKind, LabelEvent, MERGE_QUEUE_PREFIX, MergeGroup, PullEvent, WorkflowEvent},
    git_data::{EntrySource, GitData, NewCommit, TreeEntry},
    models::{
        Association, BranchRule, CheckRun, Comment, GitHubUser, Issue, IssueEvent, IssueNumber,
        Pull, PullNumber, ReviewComment,
    },
    pulls::Pulls,
    requests::{CheckState, CheckText, NewCheckRun, NewIssue, NewPull, Reactable, Reaction},
    transport::http_client,
};
