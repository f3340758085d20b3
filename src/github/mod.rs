//! A typed client for GitHub's API, and the events that start a workflow.
//!
//! Nothing here decides what to post, and nothing here redacts: text is sent as it is given.

mod artifact;
mod client;
mod error;
mod event;
mod models;
mod requests;
mod transport;

pub use octocrab::{
    models::{CheckRunId, issues::IssueStateReason},
    params::checks::{CheckRunConclusion, CheckRunOutputAnnotation, CheckRunOutputAnnotationLevel},
};

pub use self::{
    artifact::ArtifactService,
    client::{Client, Server, Tokens},
    error::ApiError,
    event::{CommentEvent, Event, EventKind, LabelEvent, PullEvent},
    models::{CheckRun, Issue, IssueNumber, PullNumber, User},
    requests::{CheckState, CheckText, NewCheckRun, NewIssue, NewPull},
    transport::http_client,
};
