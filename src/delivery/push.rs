//! Pushes the work, on every way out of a run.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail, ensure};

use super::{
    branches::{Destination, WorkBranch},
    error::RemoteError,
    history::{History, StartingPoint, Tip, WORKFLOWS_DIR, WorkflowFiles},
    remote::Remote,
};
use crate::{
    github::{Client, PullNumber},
    model::{CommitId, Outcome, TreeId, TreeState},
    process::ExecEnv,
    repo::{Git, Repo},
    secrets::Redactor,
    supervisor::Deliver,
};

/// The means to push one run's work, and afterwards the record of where it went.
pub struct Delivery {
    remote: Remote,
    client: Arc<Client>,
    destination: Destination,
    start: StartingPoint,
    /// For a commit that holds all of the work.
    subject: String,
    pushed: OnceLock<Pushed>,
}

/// Work that has reached GitHub.
#[derive(Clone, Debug)]
pub struct Pushed {
    pub branch: String,
    /// The branch that a pull request for it goes into.
    pub target: String,
    pub commit: CommitId,
    pub tree: TreeId,
    /// Nothing was redacted or held back.
    pub is_whole: bool,
}

impl Delivery {
    pub fn new(
        remote: Remote,
        client: Arc<Client>,
        destination: Destination,
        start: StartingPoint,
        subject: String,
    ) -> Self {
        Self {
            remote,
            client,
            destination,
            start,
            subject,
            pushed: OnceLock::new(),
        }
    }

    pub fn pushed(&self) -> Option<&Pushed> {
        self.pushed.get()
    }

    fn push(&self, history: &History, work: &TreeState, outcome: Outcome) -> Result<()> {
        let tip = history.build(work)?;
        if tip.commit == self.start.head && matches!(self.destination.branch, WorkBranch::New(_)) {
            return Ok(());
        }
        let exec = ExecEnv::inheriting(|name| name.starts_with("GIT_CONFIG"));
        let git = history.repo.store.git_as(&exec);
        self.remote
            .upload_lfs_objects(&git, &history.lfs_objects(&tip.commit)?)
            .context("cannot upload the Git LFS files")?;

        let is_whole = history.workflow_files == WorkflowFiles::Include && !tip.is_redacted;
        let mut target = self.destination.target.clone();
        let mut branch = None;
        // Only the whole of finished work may move a pull request's branch.
        if let Some(pull) = self.destination.pull
            && outcome == Outcome::Finish
            && is_whole
        {
            match self.base_if_closed(pull) {
                Some(base) => target = base,
                None => branch = self.push_to_pull(&git, &tip),
            }
        }
        let branch = match branch {
            Some(branch) => branch,
            None => self
                .push_to_own_branch(&git, &tip)
                .map_err(RemoteError::with_push_advice)?,
        };
        let tree = history.objects.tree_of(&tip.commit)?;
        self.pushed.get_or_init(|| Pushed {
            branch,
            target,
            commit: tip.commit,
            tree,
            is_whole,
        });
        Ok(())
    }

    /// What is pushed for a FINISH must be the work that passed the gates.
    fn require_unredacted(&self) -> Result<()> {
        ensure!(
            self.pushed().is_none_or(|pushed| pushed.is_whole),
            "a file that the worker edited held a secret from before the run, so what is pushed is redacted: have git ignore that file"
        );
        Ok(())
    }

    /// Returns the branch, or `None` if it has moved or is protected.
    fn push_to_pull(&self, git: &Git, tip: &Tip) -> Option<String> {
        let branch = &self.destination.target;
        match self.remote.push(git, &tip.commit, branch) {
            Ok(()) => Some(branch.clone()),
            Err(error) => {
                tracing::debug!("the pull request's branch did not take the work: {error}");
                None
            }
        }
    }

    /// Returns the branch that took the work.
    fn push_to_own_branch(&self, git: &Git, tip: &Tip) -> Result<String, RemoteError> {
        let branch = self.destination.branch.name();
        match self.remote.push(git, &tip.commit, branch) {
            Ok(()) => Ok(branch.to_owned()),
            Err(RemoteError::NonFastForward(_)) => {
                let spare = &self.destination.spare_branch;
                self.remote.push(git, &tip.commit, spare)?;
                Ok(spare.clone())
            }
            Err(error) => Err(error),
        }
    }

    /// Work pushed to a pull request that has been merged meanwhile would go nowhere.
    fn base_if_closed(&self, pull: PullNumber) -> Option<String> {
        let request = self.client.get_pull_status(pull);
        // If GitHub cannot say, the pull request counts as open.
        let status = tokio::runtime::Handle::current().block_on(request).ok()?;
        status.is_closed().then_some(status.base.name)
    }
}

impl Deliver for Delivery {
    fn deliver(
        &self,
        repo: &Repo,
        redactor: &Redactor,
        work: &TreeState,
        outcome: Outcome,
    ) -> Result<()> {
        // Commits that cancel out are no result, but after any other ending they may be worth a look.
        if work.files == 0 && (outcome == Outcome::Finish || work.commits == 0) {
            return Ok(());
        }
        let mut history = History {
            repo,
            objects: &repo.objects()?,
            redactor,
            start: &self.start,
            subject: &self.subject,
            workflow_files: WorkflowFiles::Include,
        };
        let refusal = match self.push(&history, work, outcome) {
            Err(error)
                if error
                    .downcast_ref()
                    .is_some_and(RemoteError::is_about_workflows) =>
            {
                error
            }
            Ok(()) if outcome == Outcome::Finish => return self.require_unredacted(),
            result => return result,
        };
        history.workflow_files = WorkflowFiles::HoldBack;
        if let Err(error) = self.push(&history, work, outcome) {
            tracing::debug!("the push without workflow files failed too: {error:#}");
            return Err(refusal);
        }
        bail!(
            "the token may not change {WORKFLOWS_DIR}, so those edits are only in `work.patch`, and the rest is pushed: set `push-token` to a token that may"
        )
    }
}
