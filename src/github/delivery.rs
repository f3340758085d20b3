//! Pushes the work, on every way out.

use std::sync::{Mutex, PoisonError};

use anyhow::{Result, bail};

use super::{
    Assignment, GitHub,
    history::{History, WORKFLOWS},
    remote::Remote,
};
use crate::{
    process::Runner,
    repo::{Change, Repo},
    secrets::Redactor,
    supervisor::Courier,
    text,
    timeline::{Outcome, Work},
};

pub const BRANCH_PREFIX: &str = "foreman/";

pub struct Delivery {
    remote: Remote,
    redactor: Redactor,
    from: String,
    not_the_workers: Vec<Change>,
    subject: String,
    branch: String,
    /// The branch is there already, with work of an earlier run.
    is_resumed: bool,
    /// For when the branch has moved meanwhile.
    spare_branch: String,
    /// A pull request's branch, which only a FINISH may move.
    pull_branch: Option<String>,
    pushed: Mutex<Option<Pushed>>,
}

#[derive(Clone)]
pub(super) struct Pushed {
    pub branch: String,
    pub commit: String,
    pub tree: String,
    /// Nothing was redacted or held back.
    pub is_whole: bool,
}

impl GitHub {
    pub(super) fn new_branch(&self, assignment: &Assignment) -> String {
        let attempt =
            Some(&self.workflow.attempt).filter(|attempt| *attempt != "1").map(|attempt| format!("-{attempt}"));
        format!("{BRANCH_PREFIX}{}/{}{}", assignment.marker.key, self.workflow.run_id, attempt.unwrap_or_default())
    }

    /// `None` when nothing is to be pushed. Call it before the worker starts.
    pub fn delivery(&self, assignment: &Assignment, repo: &Repo) -> Result<Option<Delivery>> {
        if assignment.settings.dry_run || !assignment.has_worker {
            return Ok(None);
        }
        let (marker, objects) = (&assignment.marker, repo.objects()?);
        Ok(Some(Delivery {
            remote: assignment.remote.clone(),
            redactor: self.redactor.clone(),
            from: assignment.head.clone(),
            not_the_workers: objects.changes(&objects.tree_of(&assignment.head)?, &repo.capture()?.tree)?,
            subject: subject(marker.job.as_deref().unwrap_or_default()),
            branch: marker.branch.clone().unwrap_or_else(|| self.new_branch(assignment)),
            is_resumed: marker.branch.is_some(),
            spare_branch: format!("{BRANCH_PREFIX}{}/{}", marker.key, marker.run),
            pull_branch: marker.pull.map(|_| marker.target.clone()),
            pushed: Mutex::default(),
        }))
    }
}

/// The job's first line.
pub(super) fn subject(job: &str) -> String {
    let first = job.lines().map(|line| line.trim_start_matches(['#', ' ', '-', '*'])).find(|line| !line.is_empty());
    crate::report::escape::plain(&text::line(first.unwrap_or_default(), 100))
}

impl Courier for Delivery {
    fn deliver(&self, repo: &Repo, work: &Work, outcome: Outcome) -> Result<()> {
        if work.files == 0 && (outcome == Outcome::Finish || work.commits == 0) {
            return Ok(());
        }
        let objects = &repo.objects()?;
        let (redactor, from, not_the_workers, subject) =
            (&self.redactor, self.from.as_str(), self.not_the_workers.as_slice(), self.subject.as_str());
        let history = History { repo, objects, redactor, from, not_the_workers, subject, without_workflows: false };
        let pull_branch = self.pull_branch.as_deref().filter(|_| outcome == Outcome::Finish);
        let refused = match self.push(&history, work, pull_branch) {
            Err(error) if format!("{error:#}").contains("workflow") => error,
            pushed => return pushed,
        };
        // Part of the work is no FINISH, so it stays off a pull request's branch.
        if self.push(&History { without_workflows: true, ..history }, work, None).is_err() {
            return Err(refused.context("GitHub takes this push only from a `push-token` that may change workflows"));
        }
        bail!(
            "the token may not change {WORKFLOWS}, so those edits are only in `work.patch`, and the rest is pushed: set `push-token` to a token that may"
        )
    }
}

impl Delivery {
    pub(super) fn pushed(&self) -> Option<Pushed> {
        self.pushed.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn whereabouts(&self) -> Option<String> {
        self.pushed().map(|pushed| format!("the work is on the branch {}", pushed.branch))
    }

    fn push(&self, history: &History, work: &Work, pull_branch: Option<&str>) -> Result<()> {
        let commit = history.build(work)?;
        if commit == self.from && !self.is_resumed {
            return Ok(());
        }
        let git = history.repo.git_as(&Runner::inheriting(|name| name.starts_with("GIT_CONFIG")));
        let lfs_objects = history.lfs_objects(&commit)?;
        let push = |branch: &str| self.remote.push(&git, &commit, branch, &lfs_objects).map(|()| branch.to_owned());
        let has_moved = |error: &anyhow::Error| format!("{error:#}").contains("[rejected]");
        let branch = match pull_branch.map(push) {
            Some(Ok(branch)) => branch,
            _ => push(&self.branch)
                .or_else(|error| if has_moved(&error) { push(&self.spare_branch) } else { Err(error) })?,
        };
        let is_whole = !history.without_workflows && !history.holds_a_secret(work)?;
        let pushed = Pushed { branch, tree: history.objects.tree_of(&commit)?, commit, is_whole };
        *self.pushed.lock().unwrap_or_else(PoisonError::into_inner) = Some(pushed);
        Ok(())
    }
}
