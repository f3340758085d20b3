//! What the runner says about this job.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::Value;

use super::inputs::{MATRIX, input};
use crate::model::CommitId;
use crate::settings::Variables;

pub struct Workflow {
    pub server_url: String,
    pub api_url: String,
    pub graphql_url: Option<String>,
    /// `owner/name`.
    pub repository: String,
    pub workspace: PathBuf,
    pub event_name: String,
    pub event: Value,
    pub sha: Option<CommitId>,
    /// The branch that the workflow runs on, if it runs on one.
    pub branch: Option<String>,
    pub job: String,
    /// The values of this leg of a matrix.
    pub matrix: Value,
    /// The workflow's file, without the ref that it was read from.
    pub file: String,
    pub step: String,
    pub run_id: String,
    pub attempt: String,
}

impl Workflow {
    pub fn read(variables: &Variables) -> Result<Self> {
        let optional = |name| variables.get(name).map(String::from);
        let required = |name| {
            optional(name).with_context(|| {
                format!("{name} is not set: `foreman action` runs in a GitHub workflow. Elsewhere, use `foreman run`")
            })
        };
        let event = match variables.get("GITHUB_EVENT_PATH") {
            Some(path) => std::fs::read(path)
                .map_err(anyhow::Error::from)
                .and_then(|bytes| Ok(serde_json::from_slice(&bytes)?))
                .with_context(|| format!("cannot read the event in {path}"))?,
            None => Value::Null,
        };
        let mut matrix: Value = input(variables, MATRIX)
            .map(|text| serde_json::from_str(text).unwrap_or(text.into()))
            .unwrap_or_default();
        matrix.sort_all_objects();
        let file = variables
            .get("GITHUB_WORKFLOW_REF")
            .and_then(|reference| reference.split('@').next())
            .or(variables.get("GITHUB_WORKFLOW"));
        Ok(Self {
            repository: required("GITHUB_REPOSITORY")?,
            server_url: required("GITHUB_SERVER_URL")?.trim_end_matches('/').into(),
            api_url: required("GITHUB_API_URL")?.trim_end_matches('/').into(),
            graphql_url: optional("GITHUB_GRAPHQL_URL"),
            workspace: required("GITHUB_WORKSPACE")?.into(),
            event_name: required("GITHUB_EVENT_NAME")?,
            event,
            sha: optional("GITHUB_SHA").map(CommitId::new),
            branch: variables
                .get("GITHUB_REF")
                .and_then(|reference| reference.strip_prefix("refs/heads/"))
                .map(String::from),
            job: optional("GITHUB_JOB").unwrap_or("job".into()),
            matrix,
            file: file.unwrap_or_default().into(),
            step: optional("GITHUB_ACTION").unwrap_or_default(),
            run_id: optional("GITHUB_RUN_ID").unwrap_or("0".into()),
            attempt: optional("GITHUB_RUN_ATTEMPT").unwrap_or("1".into()),
        })
    }

    /// A page of this repository.
    pub fn url(&self, path: &str) -> String {
        format!("{}/{}/{path}", self.server_url, self.repository)
    }

    pub fn run_url(&self) -> String {
        self.url(&format!("actions/runs/{}", self.run_id))
    }

    /// A string in the event, by its JSON pointer. Empty if there is none.
    pub fn text(&self, pointer: &str) -> &str {
        self.event
            .pointer(pointer)
            .and_then(Value::as_str)
            .unwrap_or_default()
    }
}
