//! Finds what fails in the CI of a pull request, for a run that is to work on it.
//!
//! CI is the repository's other workflows, as far as a commit starts them. A job that also fails on the
//! pull request's base branch is not this work's doing, and is left out. Whatever a job printed is data:
//! it never becomes a part of the job, the coding agent's task, and no marker keeps it.

use std::{collections::HashSet, time::Duration};

use crate::{
    action::runner::workflow::RunningWorkflow,
    clock,
    github::{ApiError, GitHubClient, Pull, WorkflowJob, WorkflowRun, Workflows},
    model::CommitId,
    secrets::{Redacted, Redactor},
    text,
};

/// The events for which a workflow tests a branch's code. One that answers a review or a comment fails for
/// reasons that no commit mends.
const CI_EVENTS: [&str; 3] = ["pull_request", "push", "workflow_dispatch"];
/// How long a repair waits for the commit's other workflows, so that it can mend all that fails.
const MAX_WAIT: Duration = Duration::from_secs(10 * 60);
pub(super) const LOOK_EVERY: Duration = Duration::from_secs(30);
const MAX_LOGS: usize = 5;
const BYTES_FOR_LOGS: usize = 30_000;
const MAX_BYTES_OF_ONE_LOG: usize = 12_000;
const MAX_NAMED_JOBS: usize = 30;
const MAX_NAME_BYTES: usize = 150;

/// The jobs that fail on a pull request's head commit, and not on its base branch.
#[derive(Clone, Debug, Default)]
pub struct FailedCi {
    pub jobs: Vec<FailedJob>,
    /// Whether any job was left out because it fails on the base branch too.
    pub has_old_failures: bool,
}

/// One failed job of a workflow.
#[derive(Clone, Debug)]
pub struct FailedJob {
    /// The names of its workflow and of itself, as in `CI / lint`.
    pub name: Redacted,
    pub url: String,
    pub step: Option<Redacted>,
    /// The telling part of its log, or why there is none. `None` if it was not asked for.
    pub log: Option<Redacted>,
}

/// What it takes to read a pull request's CI.
pub struct CiReader<'a> {
    pub client: &'a GitHubClient,
    /// The workflow that Foreman runs in, which is no part of CI.
    pub own: &'a RunningWorkflow,
    pub redactor: Redactor,
}

impl CiReader<'_> {
    /// Whether `run` is a part of its commit's CI.
    pub fn is_ci(&self, run: &WorkflowRun) -> bool {
        CI_EVENTS.contains(&run.event.as_str()) && !self.own.is_foremans(run)
    }

    /// Waits until no workflow of CI is under way on `commit`, for [`MAX_WAIT`] at most.
    pub async fn wait_for_the_rest(&self, commit: &CommitId) -> Result<(), ApiError> {
        let deadline = clock::now() + clock::pause(MAX_WAIT);
        while clock::now() < deadline {
            let runs = Workflows(self.client).list_runs_on(commit).await?;
            if !runs.iter().any(|run| self.is_ci(run) && run.is_under_way()) {
                break;
            }
            tokio::time::sleep(clock::pause(LOOK_EVERY)).await;
        }
        Ok(())
    }

    /// What fails on the head of `pull`. `ended` is a run that an event has told of.
    pub async fn read(
        &self,
        pull: &Pull,
        ended: Option<&WorkflowRun>,
    ) -> Result<FailedCi, ApiError> {
        let workflows = Workflows(self.client);
        let mut runs = workflows.list_runs_on(&pull.head.sha).await?;
        // The list may lag behind the event. If it has that run, it knows of any later attempt too.
        let unlisted = ended.filter(|ended| runs.iter().all(|run| run.id != ended.id));
        runs.splice(..0, unlisted.cloned());
        // Only the latest run of a workflow counts, as after a pull request was reopened.
        let mut seen = HashSet::new();
        runs.retain(|run| seen.insert((run.workflow_id, run.event.clone())));

        let mut failed = FailedCi::default();
        let mut jobs = Vec::new();
        for run in runs
            .iter()
            .filter(|run| self.is_ci(run) && run.has_failed())
        {
            let on_the_base = self.jobs_of_last_failure(&pull.base.name, run).await?;
            for job in causes_of_failure(&workflows.list_jobs(run).await?) {
                let described = self.describe(run, job);
                if is_an_old_failure(job, &on_the_base) {
                    failed.has_old_failures = true;
                } else if failed.jobs.iter().all(|it| it.name != described.name) {
                    failed.jobs.push(described);
                    jobs.push(job.clone());
                }
            }
        }
        self.add_logs(&mut failed.jobs, &jobs).await;
        Ok(failed)
    }

    /// The jobs of the workflow of `run`, if that failed when it last ran on `branch`.
    async fn jobs_of_last_failure(
        &self,
        branch: &str,
        run: &WorkflowRun,
    ) -> Result<Vec<WorkflowJob>, ApiError> {
        let workflows = Workflows(self.client);
        let last = workflows.last_result_on(run.workflow_id, branch).await?;
        match last.filter(WorkflowRun::has_failed) {
            Some(last) => workflows.list_jobs(&last).await,
            None => Ok(Vec::new()),
        }
    }

    fn describe(&self, run: &WorkflowRun, job: &WorkflowJob) -> FailedJob {
        let name = |name: &str| self.redactor.clean(name).one_line(MAX_NAME_BYTES);
        FailedJob {
            name: self
                .redactor
                .redact(&format!("{} / {}", name(&run.name), name(&job.name))),
            url: job.html_url.clone(),
            step: job.failed_step().map(name),
            log: None,
        }
    }

    /// Gives some of the `failed` jobs their logs. `jobs` are the same ones, as GitHub has them.
    async fn add_logs(&self, failed: &mut [FailedJob], jobs: &[WorkflowJob]) {
        // The jobs of a matrix mostly fail alike, so each failed step gets a log before any gets a second.
        let mut steps = HashSet::new();
        let (mut chosen, repeats): (Vec<_>, Vec<_>) =
            (0..jobs.len()).partition(|index| steps.insert(jobs[*index].failed_step()));
        chosen.extend(repeats);
        chosen.truncate(MAX_LOGS);
        let limit = (BYTES_FOR_LOGS / chosen.len().max(1)).min(MAX_BYTES_OF_ONE_LOG);
        for index in chosen {
            let log = match Workflows(self.client).read_log(&jobs[index]).await {
                Ok(log) => log.excerpt(&self.redactor, limit),
                Err(error) => {
                    tracing::debug!("the log of {} was not read: {error}", failed[index].name);
                    "(Its log could not be read, and may have expired. The workflow's file has the step's command.)".into()
                }
            };
            failed[index].log = Some(self.redactor.redact(&log));
        }
    }
}

/// Those `jobs` of a failed run that made it fail. GitHub calls one that ran out of time cancelled.
fn causes_of_failure(jobs: &[WorkflowJob]) -> impl Iterator<Item = &WorkflowJob> {
    let has_a_failed_job = jobs.iter().any(WorkflowJob::has_failed);
    jobs.iter()
        .filter(move |job| job.has_failed() || (!has_a_failed_job && job.was_cancelled()))
}

/// Whether the failed `job` does not pass `on_the_base` either, where the same step fails.
fn is_an_old_failure(job: &WorkflowJob, on_the_base: &[WorkflowJob]) -> bool {
    let fails_alike = |it: &WorkflowJob| it.failed_step() == job.failed_step();
    let mut namesakes = on_the_base.iter().filter(|old| old.name == job.name);
    namesakes.any(|old| {
        // The first job of a matrix to fail cancels the others, and which is first is chance.
        if old.was_cancelled() {
            return causes_of_failure(on_the_base).any(fails_alike);
        }
        old.has_failed() && fails_alike(old)
    })
}

impl FailedCi {
    /// The jobs that are named anywhere, and words for the rest.
    pub fn named_jobs(&self) -> (&[FailedJob], Option<String>) {
        let named = &self.jobs[..self.jobs.len().min(MAX_NAMED_JOBS)];
        (named, text::and_more(self.jobs.len(), MAX_NAMED_JOBS))
    }

    /// The jobs and their logs, as the agents are shown them. It is empty if nothing fails.
    pub fn for_the_agents(&self) -> String {
        let mut jobs: Vec<_> = self.jobs.iter().collect();
        jobs.sort_by_key(|job| job.log.is_none());
        let mut parts = Vec::new();
        for job in jobs.into_iter().take(MAX_NAMED_JOBS) {
            let mut part = format!("Failed job: {}", job.name);
            part.extend(job.step.iter().map(|step| format!("\nFailed step: {step}")));
            part.extend(job.log.iter().map(|log| format!("\n{log}")));
            parts.push(part);
        }
        parts.extend(text::and_more(self.jobs.len(), MAX_NAMED_JOBS));
        parts.join("\n\n")
    }
}
