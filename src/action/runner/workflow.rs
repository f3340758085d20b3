//! What the runner's variables say about this job.

use std::path::PathBuf;

use anyhow::{Context, Result};
use secrecy::SecretString;

use crate::{
    github::{PullNumber, Server, Tokens, WorkflowEvent, encode_ref},
    model::CommitId,
    settings::{
        Variables,
        credentials::{GITHUB_TOKEN, PUSH_TOKEN},
    },
};

/// The run of a workflow that this step is part of.
pub struct RunningWorkflow {
    pub server: Server,
    pub tokens: Tokens,
    /// `owner/name`.
    pub repository: String,
    pub workspace: PathBuf,
    /// The commit that GitHub shows this run on.
    pub commit: Option<CommitId>,
    /// The branch that the workflow runs on, if it runs on one.
    pub branch: Option<String>,
    event_name: String,
    event_file: Option<PathBuf>,
    run_id: String,
    attempt: String,
}

impl RunningWorkflow {
    pub fn read(variables: &Variables) -> Result<Self> {
        let reference = variables.get("GITHUB_REF").unwrap_or_default();
        Ok(Self {
            repository: required(variables, "GITHUB_REPOSITORY")?.into(),
            server: Server {
                web_url: required(variables, "GITHUB_SERVER_URL")?
                    .trim_end_matches('/')
                    .into(),
                api_url: required(variables, "GITHUB_API_URL")?
                    .trim_end_matches('/')
                    .into(),
                graphql_url: variables.get("GITHUB_GRAPHQL_URL").map(String::from),
            },
            tokens: Tokens {
                workflow: variables.get(GITHUB_TOKEN).map(SecretString::from),
                push: variables.get(PUSH_TOKEN).map(SecretString::from),
            },
            workspace: required(variables, "GITHUB_WORKSPACE")?.into(),
            commit: variables.get("GITHUB_SHA").map(CommitId::new),
            branch: reference.strip_prefix("refs/heads/").map(String::from),
            event_name: required(variables, "GITHUB_EVENT_NAME")?.into(),
            event_file: variables.get("GITHUB_EVENT_PATH").map(PathBuf::from),
            run_id: variables.get("GITHUB_RUN_ID").unwrap_or("0").into(),
            attempt: variables.get("GITHUB_RUN_ATTEMPT").unwrap_or("1").into(),
        })
    }

    pub fn read_event(&self) -> Result<WorkflowEvent> {
        let payload = match &self.event_file {
            Some(path) => fs_err::read(path).context("cannot read the event")?,
            None => b"{}".to_vec(),
        };
        WorkflowEvent::parse(&self.event_name, &payload).with_context(|| {
            format!(
                "cannot read the `{}` event: check the file in GITHUB_EVENT_PATH",
                self.event_name
            )
        })
    }

    /// Such as `123`, or `123-2` when the run is started a second time.
    pub fn attempt_name(&self) -> String {
        match self.attempt.as_str() {
            "1" => self.run_id.clone(),
            attempt => format!("{}-{attempt}", self.run_id),
        }
    }

    pub fn is_first_attempt(&self) -> bool {
        self.attempt == "1"
    }

    pub fn follows_another(&self) -> bool {
        self.event_name == "workflow_run"
    }

    pub fn run_url(&self) -> String {
        self.page(&format!("actions/runs/{}", self.run_id))
    }

    pub fn pull_url(&self, pull: PullNumber) -> String {
        self.page(&format!("pull/{pull}"))
    }

    /// The page that offers to open a pull request from `branch` into `target`.
    pub fn compare_url(&self, target: &str, branch: &str) -> String {
        self.page(&format!(
            "compare/{}...{}?expand=1",
            encode_ref(target),
            encode_ref(branch)
        ))
    }

    fn page(&self, path: &str) -> String {
        format!("{}/{}/{path}", self.server.web_url, self.repository)
    }
}

fn required<'a>(variables: &'a Variables, name: &str) -> Result<&'a str> {
    variables.get(name).with_context(|| {
        format!("{name} is not set: `foreman action` runs in a GitHub workflow. Elsewhere, use `foreman run`")
    })
}
