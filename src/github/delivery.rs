//! Pushes the work, on every way out.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, bail, ensure};

use super::{
    Assignment, GitHub,
    api::Api,
    history::{History, WORKFLOWS},
    remote::Remote,
};
use crate::model::{CommitId, TreeId};
use crate::{
    model::{Outcome, TreeState},
    process::ExecEnv,
    repo::{Change, Repo},
    secrets::Redactor,
    supervisor::Deliver,
    text,
};

pub const BRANCH_PREFIX: &str = "foreman/";

pub struct Delivery {
    remote: Remote,
    redactor: Redactor,
    from: CommitId,
    not_the_workers: Vec<Change>,
    subject: String,
    branch: String,
    /// The branch is there already, with work of an earlier run.
    is_resumed: bool,
    /// For when the branch has moved meanwhile.
    spare_branch: String,
    /// The branch that the work is meant for.
    target: String,
    /// The pull request of that branch, which only a FINISH may move.
    pull: Option<u64>,
    api: Arc<Api>,
    /// The tips of the remote's branches at the start.
    published: Vec<CommitId>,
    pushed: Mutex<Option<Pushed>>,
}

#[derive(Clone)]
pub(super) struct Pushed {
    pub branch: String,
    /// The branch that a pull request for it goes into.
    pub target: String,
    pub commit: CommitId,
    pub tree: TreeId,
    /// Nothing was redacted or held back.
    pub is_whole: bool,
}

impl GitHub {
    pub(super) fn new_branch(&self, assignment: &Assignment) -> String {
        let attempt = Some(&self.workflow.attempt)
            .filter(|attempt| *attempt != "1")
            .map(|attempt| format!("-{attempt}"));
        format!(
            "{BRANCH_PREFIX}{}/{}{}",
            assignment.marker.key,
            self.workflow.run_id,
            attempt.unwrap_or_default()
        )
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
            not_the_workers: objects
                .changes(&objects.tree_of(&assignment.head)?, &repo.capture()?.tree)?,
            subject: subject(marker.job.as_deref().unwrap_or_default()),
            branch: marker
                .branch
                .clone()
                .unwrap_or_else(|| self.new_branch(assignment)),
            is_resumed: marker.branch.is_some(),
            spare_branch: format!("{BRANCH_PREFIX}{}/{}", marker.key, marker.run),
            target: marker.target.clone(),
            pull: marker.pull,
            api: self.api.clone(),
            published: assignment
                .checkout
                .git
                .text(&["for-each-ref", "--format=%(objectname)", "refs/remotes"])?
                .lines()
                .map(CommitId::new)
                .collect(),
            pushed: Mutex::default(),
        }))
    }
}

/// The job's first line.
pub(super) fn subject(job: &str) -> String {
    let first = job
        .lines()
        .map(|line| line.trim_start_matches(['#', ' ', '-', '*']))
        .find(|line| !line.is_empty());
    crate::text::escape::plain(&text::one_line(first.unwrap_or_default(), 100))
}

impl Deliver for Delivery {
    fn deliver(&self, repo: &Repo, work: &TreeState, outcome: Outcome) -> Result<()> {
        if work.files == 0 && (outcome == Outcome::Finish || work.commits == 0) {
            return Ok(());
        }
        let history = History {
            repo,
            objects: &repo.objects()?,
            redactor: &self.redactor,
            from: &self.from,
            published: &self.published,
            not_the_workers: &self.not_the_workers,
            subject: &self.subject,
            without_workflows: false,
        };
        let refused = match self.push(&history, work, outcome == Outcome::Finish) {
            Err(error) if format!("{error:#}").contains("workflow") => error,
            pushed => return pushed,
        };
        // Part of the work is no FINISH.
        if self
            .push(
                &History {
                    without_workflows: true,
                    ..history
                },
                work,
                false,
            )
            .is_err()
        {
            return Err(refused.context(
                "GitHub takes this push only from a `push-token` that may change workflows",
            ));
        }
        bail!(
            "the token may not change {WORKFLOWS}, so those edits are only in `work.patch`, and the rest is pushed: set `push-token` to a token that may"
        )
    }
}

impl Delivery {
    pub(super) fn pushed(&self) -> Option<Pushed> {
        self.pushed
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    pub fn whereabouts(&self) -> Option<String> {
        self.pushed()
            .map(|pushed| format!("the work is on the branch {}", pushed.branch))
    }

    fn push(&self, history: &History, work: &TreeState, is_finished: bool) -> Result<()> {
        let (commit, is_redacted) = history.build(work)?;
        if commit == self.from && !self.is_resumed {
            return Ok(());
        }
        let git = history
            .repo
            .store
            .git_as(&ExecEnv::inheriting(|name| name.starts_with("GIT_CONFIG")));
        let lfs_objects = history.lfs_objects(&commit)?;
        let push = |branch: &str| {
            self.remote
                .push(&git, &commit, branch, &lfs_objects)
                .map(|()| branch.to_owned())
        };
        let has_moved = |error: &anyhow::Error| format!("{error:#}").contains("[rejected]");
        let pull = self.pull.filter(|_| is_finished && !is_redacted);
        let merged_into = pull.and_then(|number| self.base_if_closed(number));
        let branch = match pull
            .filter(|_| merged_into.is_none())
            .map(|_| push(&self.target))
        {
            Some(Ok(branch)) => branch,
            _ => push(&self.branch).or_else(|error| {
                if has_moved(&error) {
                    push(&self.spare_branch)
                } else {
                    Err(error)
                }
            })?,
        };
        let (target, tree) = (
            merged_into.unwrap_or(self.target.clone()),
            history.objects.tree_of(&commit)?,
        );
        let is_whole = !history.without_workflows && !is_redacted;
        *self.pushed.lock().unwrap_or_else(PoisonError::into_inner) = Some(Pushed {
            branch,
            target,
            commit,
            tree,
            is_whole,
        });
        ensure!(
            !(is_finished && is_redacted),
            "a file that the worker edited held a secret from before the run, so what is pushed is redacted: have git ignore that file"
        );
        Ok(())
    }

    /// Work pushed to a pull request that has been merged meanwhile would go nowhere.
    fn base_if_closed(&self, number: u64) -> Option<String> {
        let pull = tokio::runtime::Handle::current()
            .block_on(self.api.get(&format!("pulls/{number}")))
            .ok()?;
        pull["base"]["ref"]
            .as_str()
            .filter(|_| pull["state"] == "closed")
            .map(String::from)
    }
}
