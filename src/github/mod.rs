//! Everything that knows about GitHub: the event, the container, and each report that goes out.

mod api;
mod artifact;
mod assignment;
mod boundary;
mod check;
mod client;
pub mod commands;
mod delivery;
mod error;
mod event;
mod git_controls;
mod history;
pub mod inputs;
mod issue;
mod key;
mod marker;
mod models;
mod post;
mod publish;
mod pull;
mod remote;
mod requests;
mod setup;
mod transport;
mod trigger;
mod workflow;

pub use octocrab::{
    models::{CheckRunId, issues::IssueStateReason},
    params::checks::{CheckRunConclusion, CheckRunOutputAnnotation, CheckRunOutputAnnotationLevel},
};

pub use self::{
    client::{Client, Server, Tokens},
    error::ApiError,
    event::{CommentEvent, Event, EventKind, LabelEvent, PullEvent},
    models::{CheckRun, Issue, IssueNumber, PullNumber, User},
    requests::{CheckState, CheckText, NewCheckRun, NewIssue, NewPull},
    transport::http_client,
};

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use self::{api::Api, workflow::Workflow};
pub use self::{
    assignment::{Assignment, Skip},
    boundary::Boundary,
    check::Check,
    delivery::Delivery,
    publish::Outputs,
    setup::Setup,
};
use crate::{
    secrets::Redactor,
    settings::{
        Layer, Variables,
        credentials::{GITHUB_TOKEN, PUSH_TOKEN},
    },
    text,
};

/// One run of the action's step.
pub struct GitHub {
    pub variables: Variables,
    /// An error waits until it can be reported.
    inputs: Result<Layer>,
    workflow: Workflow,
    api: Arc<Api>,
    /// Opens pull requests, so that they can start the repository's own workflows.
    pull_api: Api,
    redactor: Redactor,
    cancel: CancellationToken,
    /// What went wrong without ending the run, each with its fix.
    problems: Mutex<Vec<String>>,
}

impl GitHub {
    pub fn from_environment(cancel: &CancellationToken) -> Result<Self> {
        let mut variables = Variables::of_process();
        let inputs = inputs::read(&mut variables);
        commands::mask(&variables.secrets());
        let workflow = Workflow::read(&variables)?;
        let redactor = variables.redactor();
        crate::logging::set_redactor(redactor.clone());
        let connect = |token| Api::new(&workflow, token, &redactor, cancel);
        let token = variables.get(GITHUB_TOKEN);
        let (api, pull_api) = (
            Arc::new(connect(token)?),
            connect(variables.get(PUSH_TOKEN).or(token))?,
        );
        Ok(Self {
            inputs,
            variables,
            workflow,
            api,
            pull_api,
            redactor,
            cancel: cancel.clone(),
            problems: Mutex::default(),
        })
    }

    /// Names a failure in the log and in the reports, and lets the run go on.
    pub fn tolerate<T>(&self, what: &str, result: Result<T>) -> Option<T> {
        let problem = |error| {
            let problem = text::one_line(&self.redactor.clean(&format!("{what}: {error:#}")), 700);
            commands::annotate("warning", &[], &problem);
            self.problems
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push(problem);
        };
        result.map_err(problem).ok()
    }
}
