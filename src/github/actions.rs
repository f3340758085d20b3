//! The runs of a repository's workflows, their jobs and their logs.
//!
//! The GitHub Action reads these to learn what fails in the CI of a pull request. In a private
//! repository, each call takes the permission `actions: read`.

use serde::Deserialize;

use super::{
    client::{GitHubClient, PER_PAGE, Result, encode},
    job_log::JobLog,
    models::{Repository, null_as_default},
    transport::ApiRequest,
};
use crate::model::CommitId;

/// A matrix makes at most 256 jobs (GitHub docs, "Workflow syntax"), and a workflow may have several.
const MAX_JOBS: usize = 1000;
/// How many of a branch's latest runs are searched for one that passed or failed.
const RECENT_RUNS: usize = 30;

/// One run of a workflow, as an event or the API describes it.
#[derive(Clone, Debug, Deserialize)]
pub struct WorkflowRun {
    #[serde(default)]
    pub id: u64,
    #[serde(default)]
    pub workflow_id: u64,
    /// The workflow's name, or the run's own if the workflow sets `run-name`.
    #[serde(default, deserialize_with = "null_as_default")]
    pub name: String,
    /// The workflow's file, such as `.github/workflows/ci.yml`.
    #[serde(default, deserialize_with = "null_as_default")]
    pub path: String,
    /// The event that started it, such as `pull_request`.
    #[serde(default, deserialize_with = "null_as_default")]
    pub event: String,
    /// The branch or the tag that it ran on. Empty if GitHub names neither.
    #[serde(default, deserialize_with = "null_as_default")]
    pub head_branch: String,
    /// The commit that it ran on.
    pub head_sha: CommitId,
    pub created_at: Option<jiff::Timestamp>,
    status: Option<String>,
    /// `None` until the run has ended.
    pub conclusion: Option<RunConclusion>,
    head_repository: Option<Repository>,
}

/// How a run, a job or a step ended.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunConclusion {
    Success,
    #[serde(alias = "timed_out")]
    Failure,
    Cancelled,
    /// It was skipped, could not start, or awaits an approval.
    #[serde(other)]
    Other,
}

impl WorkflowRun {
    /// Whether it ran on a commit of `owner/name`, and not of a fork.
    pub fn is_in(&self, repository: &str) -> bool {
        let head = self.head_repository.as_ref();
        head.is_some_and(|head| head.is(repository))
    }

    pub fn has_failed(&self) -> bool {
        self.conclusion == Some(RunConclusion::Failure)
    }

    /// Whether it will end by itself. One that waits for a person's approval will not.
    pub fn is_under_way(&self) -> bool {
        matches!(
            self.status.as_deref(),
            Some("requested" | "pending" | "queued" | "in_progress")
        )
    }
}

/// One job of a workflow's run.
#[derive(Clone, Debug, Deserialize)]
pub struct WorkflowJob {
    pub id: u64,
    #[serde(default, deserialize_with = "null_as_default")]
    pub name: String,
    #[serde(default, deserialize_with = "null_as_default")]
    pub html_url: String,
    conclusion: Option<RunConclusion>,
    #[serde(default, deserialize_with = "null_as_default")]
    steps: Vec<WorkflowStep>,
}

/// One step of a job.
#[derive(Clone, Debug, Deserialize)]
struct WorkflowStep {
    #[serde(default, deserialize_with = "null_as_default")]
    name: String,
    conclusion: Option<RunConclusion>,
}

impl WorkflowJob {
    pub fn has_failed(&self) -> bool {
        self.conclusion == Some(RunConclusion::Failure)
    }

    pub fn was_cancelled(&self) -> bool {
        self.conclusion == Some(RunConclusion::Cancelled)
    }

    /// The name of the first step that failed, if one did.
    pub fn failed_step(&self) -> Option<&str> {
        let mut steps = self.steps.iter();
        let failed = steps.find(|it| it.conclusion == Some(RunConclusion::Failure))?;
        Some(&failed.name)
    }
}

/// One page of runs.
#[derive(Deserialize)]
struct RunList {
    workflow_runs: Vec<WorkflowRun>,
}

/// One page of jobs.
#[derive(Deserialize)]
struct JobList {
    jobs: Vec<WorkflowJob>,
}

/// A repository's workflows.
#[derive(Clone, Copy)]
pub struct Workflows<'a>(pub &'a GitHubClient);

impl Workflows<'_> {
    fn request(self, rest: &str) -> ApiRequest<()> {
        ApiRequest::get(self.0.path(&format!("actions/{rest}")))
    }

    /// The latest hundred runs on `commit`, newest first.
    pub async fn list_runs_on(self, commit: &CommitId) -> Result<Vec<WorkflowRun>> {
        let request = self.request(&format!("runs?head_sha={commit}&per_page={PER_PAGE}"));
        let RunList { mut workflow_runs } = self.0.rest.send(&request).await?;
        workflow_runs.retain(|run| run.head_sha == *commit);
        Ok(workflow_runs)
    }

    /// The latest run of a workflow on the repository's own `branch` that passed or failed.
    pub async fn last_result_on(
        self,
        workflow_id: u64,
        branch: &str,
    ) -> Result<Option<WorkflowRun>> {
        let query = format!(
            "branch={}&status=completed&per_page={RECENT_RUNS}",
            encode(branch)
        );
        let request = self.request(&format!("workflows/{workflow_id}/runs?{query}"));
        let RunList { workflow_runs } = self.0.rest.send(&request).await?;
        // A fork's pull request may come from a branch of the same name.
        let is_a_forks =
            |run: &WorkflowRun| run.head_repository.is_some() && !run.is_in(&self.0.repository);
        Ok(workflow_runs.into_iter().find(|run| {
            !is_a_forks(run)
                && matches!(
                    run.conclusion,
                    Some(RunConclusion::Success | RunConclusion::Failure)
                )
        }))
    }

    /// The jobs of the latest attempt of `run`.
    pub async fn list_jobs(self, run: &WorkflowRun) -> Result<Vec<WorkflowJob>> {
        let mut all = Vec::new();
        for page in 1..=MAX_JOBS / PER_PAGE {
            let request = self.request(&format!(
                "runs/{}/jobs?per_page={PER_PAGE}&page={page}",
                run.id
            ));
            let JobList { jobs } = self.0.rest.send(&request).await?;
            let is_last = jobs.len() < PER_PAGE;
            all.extend(jobs);
            if is_last {
                break;
            }
        }
        Ok(all)
    }

    /// What the log of `job` says about its failure.
    ///
    /// GitHub redirects to another host for the text, and reqwest does not send the token there.
    pub async fn read_log(self, job: &WorkflowJob) -> Result<JobLog> {
        let request = self.request(&format!("jobs/{}/logs", job.id));
        self.0.rest.send(&request).await
    }
}
