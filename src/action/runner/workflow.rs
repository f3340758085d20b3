//! What the runner's `GITHUB_*` variables say about this job: the repository, the event and the
//! run.
//!
//! They are read once, at the start of the action's main step, and of its post step, which tidies
//! up. GitHub's addresses are taken from them and never derived, since GitHub Enterprise Server has
//! its own.

use std::path::PathBuf;

use anyhow::{Context, Result};
use secrecy::SecretString;

use crate::{
    github::{PullNumber, Server, Tokens, WorkflowEvent, WorkflowRun, encode_ref},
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
    /// This repository, as `owner/name`.
    pub repository: String,
    /// The job's working directory, which usually holds the checkout.
    pub workspace: PathBuf,
    /// The commit that GitHub shows this run on. For a pull request it is the test merge, and for a
    /// comment the default branch's tip (GitHub docs, "Events that trigger workflows").
    pub commit: Option<CommitId>,
    /// The branch that the workflow runs on, if it runs on one.
    pub branch: Option<String>,
    /// The workflow's name.
    name: String,
    /// The workflow's file and the ref that it was read from, as in `o/r/.github/workflows/a.yml@REF`.
    file_and_ref: String,
    event_name: String,
    /// The file with the event's JSON.
    event_file: Option<PathBuf>,
    run_id: String,
    /// The number of this attempt, which rises when a person runs the workflow again.
    attempt: String,
}

impl RunningWorkflow {
    /// Fails if a variable is missing that every workflow has.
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
                // The optional token for pushing, and for opening pull requests.
                push: variables.get(PUSH_TOKEN).map(SecretString::from),
            },
            workspace: required(variables, "GITHUB_WORKSPACE")?.into(),
            commit: variables.get("GITHUB_SHA").map(CommitId::new),
            branch: reference.strip_prefix("refs/heads/").map(String::from),
            name: variables.get("GITHUB_WORKFLOW").unwrap_or_default().into(),
            file_and_ref: variables
                .get("GITHUB_WORKFLOW_REF")
                .unwrap_or_default()
                .into(),
            event_name: required(variables, "GITHUB_EVENT_NAME")?.into(),
            event_file: variables.get("GITHUB_EVENT_PATH").map(PathBuf::from),
            run_id: variables.get("GITHUB_RUN_ID").unwrap_or("0").into(),
            attempt: variables.get("GITHUB_RUN_ATTEMPT").unwrap_or("1").into(),
        })
    }

    /// Reads the event that started the workflow. With no file, its payload counts as empty.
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

    /// A name for this attempt of the run, such as `123`, or `123-2` when it is run a second time.
    pub fn attempt_name(&self) -> String {
        match self.attempt.as_str() {
            "1" => self.run_id.clone(),
            attempt => format!("{}-{attempt}", self.run_id),
        }
    }

    pub fn is_first_attempt(&self) -> bool {
        self.attempt == "1"
    }

    /// Whether the run of another workflow started this one.
    pub fn follows_another(&self) -> bool {
        self.event_name == "workflow_run"
    }

    /// Whether `run` is one of this same workflow, or of another that is named as `foreman init` names
    /// Foreman's.
    pub fn is_foremans(&self, run: &WorkflowRun) -> bool {
        if run.path.starts_with(".github/workflows/foreman") {
            return true;
        }
        if run.path.is_empty() || self.file_and_ref.is_empty() {
            return run.name == self.name;
        }
        // GitHub may give the path with its ref, too.
        let file = run.path.split('@').next().unwrap_or_default();
        self.file_and_ref.contains(&format!("/{file}@"))
    }

    /// The page of this workflow run.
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

    /// The address of a page under the repository's.
    fn page(&self, path: &str) -> String {
        format!("{}/{}/{path}", self.server.web_url, self.repository)
    }
}

fn required<'a>(variables: &'a Variables, name: &str) -> Result<&'a str> {
    variables.get(name).with_context(|| {
        format!("{name} is not set: `foreman action` runs in a GitHub workflow. Elsewhere, use `foreman run`")
    })
}
