//! Pushes the work, on every way out of a run.

use std::sync::{Arc, OnceLock};

use anyhow::{Error, Result, bail, ensure};

use super::{
    branches::{Destination, WorkBranch},
    error::RemoteError,
    history::{HeldBack, History, StartingPoint, Tip, WORKFLOWS_DIR},
    remote::Remote,
};
use crate::{
    github::{Client, PullNumber},
    model::{CommitId, Outcome, TreeId},
    process::ExecEnv,
    repo::{Change, Git, Repo, SMALL_FILE_BYTES},
    supervisor::{Deliver, DeliveryOrder},
    text,
};

/// GitHub refuses a larger file.
const GITHUB_FILE_BYTES: u64 = 100 << 20;
const MAX_NAMED_FILES: usize = 10;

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

    /// Holds back more and more, until GitHub takes the rest. Returns what it had to hold back for.
    fn push_what_github_takes(
        &self,
        history: &mut History,
        order: &DeliveryOrder,
    ) -> Result<Vec<String>> {
        let mut causes = Vec::new();
        let mut first_refusal = None;
        loop {
            let tip = history.build(order.work)?;
            let (failed, why) = self.upload_lfs_objects(history, &tip)?;
            if !failed.is_empty() {
                causes.push(format!("Git LFS did not take them ({why})"));
                history.held_back.lfs_objects.extend(failed);
                continue;
            }
            let Err(refusal) = self.push(history, tip.clone(), order) else {
                return Ok(causes);
            };
            tracing::debug!("the push failed: {refusal:#}");
            let cause = hold_back_more(history, &tip, &refusal)?;
            let first = first_refusal.take().unwrap_or(refusal);
            let Some(cause) = cause else {
                return Err(first);
            };
            causes.push(cause);
            first_refusal = Some(first);
        }
    }

    /// Returns the objects that could not be uploaded, and why.
    fn upload_lfs_objects(&self, history: &History, tip: &Tip) -> Result<(Vec<String>, String)> {
        let git = git_on_store(history.repo);
        let mut ids = history.lfs_objects(&tip.commit)?;
        let Err(error) = self.remote.upload_lfs_objects(&git, &ids) else {
            return Ok((Vec::new(), String::new()));
        };
        ids.retain(|id| !self.remote.takes_lfs_object(&git, id));
        // They cannot be held back a second time, if a commit that is not the worker's has them.
        ensure!(
            !ids.iter()
                .any(|id| history.held_back.lfs_objects.contains(id)),
            "cannot upload the Git LFS files: {error}"
        );
        Ok((ids, error.to_string()))
    }

    fn push(&self, history: &History, tip: Tip, order: &DeliveryOrder) -> Result<()> {
        if tip.commit == self.start.head && matches!(self.destination.branch, WorkBranch::New(_)) {
            return Ok(());
        }
        let git = git_on_store(history.repo);
        let is_whole = !tip.is_redacted && history.held_back_of(&order.work.tree)?.is_empty();
        let mut target = self.destination.target.clone();
        let mut branch = None;
        // Only the whole of finished work may move a pull request's branch.
        if let Some(pull) = self.destination.pull
            && order.outcome == Outcome::Finish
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
    fn deliver(&self, order: &DeliveryOrder) -> Result<()> {
        let DeliveryOrder {
            repo,
            work,
            outcome,
            ..
        } = *order;
        // Commits that cancel out are no result, but after any other ending they may be worth a look.
        if work.files == 0 && (outcome == Outcome::Finish || work.commits == 0) {
            return Ok(());
        }
        let mut history = History {
            repo,
            objects: &repo.objects()?,
            redactor: order.redactor,
            start: &self.start,
            subject: &self.subject,
            held_back: HeldBack {
                over: order.max_file_bytes,
                ..HeldBack::default()
            },
        };
        let causes = self.push_what_github_takes(&mut history, order)?;
        let held_back = history.held_back_of(&work.tree)?;
        if causes.is_empty() || held_back.is_empty() {
            let must_be_whole = outcome == Outcome::Finish && held_back.is_empty();
            return if must_be_whole {
                self.require_unredacted()
            } else {
                Ok(())
            };
        }
        let names: Vec<_> = held_back
            .iter()
            .take(MAX_NAMED_FILES)
            .map(Change::name)
            .collect();
        bail!(
            "the work is pushed without {} ({}), because {}",
            text::count(held_back.len(), "file"),
            names.join(", "),
            causes.join(", and ")
        )
    }
}

/// Returns the cause of the `refusal` of `tip`, or `None` if nothing more can be held back for it.
fn hold_back_more(history: &mut History, tip: &Tip, refusal: &Error) -> Result<Option<String>> {
    let held_back = &mut history.held_back;
    if refusal
        .downcast_ref()
        .is_some_and(RemoteError::is_about_workflows)
    {
        let is_new = !std::mem::replace(&mut held_back.workflow_files, true);
        return Ok(is_new.then(|| format!(
            "the token may not change {WORKFLOWS_DIR}. Those edits are only in `work.patch`: set `push-token` to a token that may"
        )));
    }
    for limit in [GITHUB_FILE_BYTES, SMALL_FILE_BYTES] {
        if held_back.over.is_none_or(|over| limit < over)
            && history
                .repo
                .commits_have_a_file_over(&history.start.head, &tip.commit, limit)?
        {
            held_back.over = Some(limit);
            return Ok(Some(format!(
                "the push failed with files of over {} MiB. Those are only in `work.patch` ({refusal:#})",
                limit >> 20
            )));
        }
    }
    Ok(None)
}

fn git_on_store(repo: &Repo) -> Git {
    let exec = ExecEnv::inheriting(|name| name.starts_with("GIT_CONFIG"));
    repo.store.git_as(&exec)
}
