//! Pushes the work, on every way out of a run.

use std::{
    cell::RefCell,
    sync::{Arc, OnceLock},
};

use anyhow::{Error, Result, bail, ensure};

use super::{
    branches::{Destination, WorkBranch},
    error::RemoteError,
    history::{HeldBack, History, StartingPoint, Tip, WORKFLOWS_DIR},
    message::{self, Messages},
    pusher::Pusher,
    readiness,
    remote::Remote,
    rules::Rules,
    upstream::{self, git_on_store},
};
use crate::{
    github::{GitData, GitHubClient, PullNumber, Pulls},
    model::{CommitId, Finding, Outcome, TreeId, TreeState},
    process::ExecEnv,
    repo::{Change, Repo, SMALL_FILE_BYTES},
    secrets::{Redacted, Redactor},
    supervisor::{Deliver, DeliveryOrder},
    text,
};

/// GitHub refuses a larger file.
const GITHUB_FILE_BYTES: u64 = 100 << 20;
const MAX_NAMED_FILES: usize = 10;

/// The means to push one run's work, and afterwards the record of where it went.
pub struct Delivery {
    pub remote: Remote,
    pub client: Arc<GitHubClient>,
    pub destination: Destination,
    pub rules: Rules,
    pub start: StartingPoint,
    pub messages: Messages,
    pub worker: ExecEnv,
    pub pushed: OnceLock<Pushed>,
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
    /// One line about the work.
    pub subject: Redacted,
    /// After a FINISH: the files in which the work conflicts with upstream.
    pub conflicts: Vec<Redacted>,
    /// After a FINISH: what the repository has against the messages of its commits.
    pub refused_messages: Vec<Finding>,
}

impl Delivery {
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
            let Err(refusal) = self.push(history, &tip, order) else {
                if let Some(refusal) = tip.refusal.filter(|_| order.outcome == Outcome::Finish) {
                    bail!(
                        "the work is pushed, but the commit message {refusal}\nSet `commit-message` to one that the repository accepts"
                    );
                }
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

    fn push(&self, history: &History, tip: &Tip, order: &DeliveryOrder) -> Result<()> {
        if tip.commit == self.start.head && matches!(self.destination.branch, WorkBranch::New(_)) {
            return Ok(());
        }
        let pusher = Pusher {
            remote: &self.remote,
            api: GitData(&self.client),
            history,
            commit: &tip.commit,
            // After a cancel there is no time for a request for each commit.
            needs_signatures: self.rules.needs_signatures && order.outcome != Outcome::Cancelled,
            may_go_unsigned: order.outcome != Outcome::Finish,
            signed: RefCell::default(),
        };
        let is_whole = !tip.is_redacted && history.held_back_of(&order.work.tree)?.is_empty();
        let mut target = self.destination.target.clone();
        let mut branch = None;
        // Only the whole of finished work may move a pull request's branch.
        if let Some(pull) = self.destination.pull
            && order.outcome == Outcome::Finish
            && is_whole
            && tip.refusal.is_none()
        {
            match self.base_if_closed(pull) {
                Some(base) => target = base,
                None => branch = self.push_to_pull(&pusher),
            }
        }
        let (branch, commit) = match branch {
            Some(pushed) => pushed,
            None => self
                .push_to_own_branch(&pusher)
                .map_err(RemoteError::with_push_advice)?,
        };
        let (mut conflicts, mut refused_messages) = (Vec::new(), Vec::new());
        if order.outcome == Outcome::Finish {
            conflicts = self.conflicts_now(history.repo, &tip.commit);
            refused_messages = readiness::refused_messages(history, tip).unwrap_or_default();
            refused_messages
                .extend(readiness::refused_earlier_messages(history).unwrap_or_default());
        }
        let pushed = Pushed {
            branch,
            target,
            commit,
            tree: history.objects.tree_of(&tip.commit)?,
            is_whole,
            refused_messages,
            subject: order.redactor.clean(&subject(history, &tip.commit)?),
            conflicts: conflicts
                .iter()
                .map(|path| order.redactor.redact(path))
                .collect(),
        };
        self.pushed.get_or_init(|| pushed);
        Ok(())
    }

    /// If that cannot be told, there are none: GitHub shows them too.
    fn conflicts_now(&self, repo: &Repo, commit: &CommitId) -> Vec<String> {
        self.follow_upstream(repo);
        upstream::conflicts(repo, commit).unwrap_or_else(|error| {
            tracing::debug!("cannot look for conflicts: {error:#}");
            Vec::new()
        })
    }

    /// Whether the run has anything for GitHub.
    fn has_news(&self, order: &DeliveryOrder) -> Result<bool> {
        let DeliveryOrder { repo, work, .. } = *order;
        // Commits that cancel out are no result, but after any other ending they may be worth a look.
        if work.files > 0 || (order.outcome != Outcome::Finish && work.commits > 0) {
            return Ok(true);
        }
        // For a pull request, a merge of its base is a result, and so is undoing all of it.
        let objects = repo.objects()?;
        let merged = work.merged.as_ref();
        let has_merged = merged.is_some_and(|it| !objects.has_in_history(&self.start.head, it));
        let is_resumed = matches!(self.destination.branch, WorkBranch::Saved(_));
        let has_moved =
            has_merged || work.tree != repo.opened.tree || (is_resumed && merged.is_some());
        Ok(self.destination.pull.is_some() && has_moved)
    }

    /// What is pushed for a FINISH must be the work that passed the gates.
    fn require_unredacted(&self) -> Result<()> {
        ensure!(
            self.pushed.get().is_none_or(|pushed| pushed.is_whole),
            "a file that the worker edited held a secret from before the run, so what is pushed is redacted: have git ignore that file"
        );
        Ok(())
    }

    /// Returns the branch and its commit, or `None` if it has moved or is protected.
    fn push_to_pull(&self, pusher: &Pusher) -> Option<(String, CommitId)> {
        let branch = &self.destination.target;
        match pusher.push(branch) {
            Ok(commit) => Some((branch.clone(), commit)),
            Err(error) => {
                tracing::debug!("the pull request's branch did not take the work: {error}");
                None
            }
        }
    }

    /// Returns the branch that took the work, and its commit.
    fn push_to_own_branch(&self, pusher: &Pusher) -> Result<(String, CommitId), RemoteError> {
        let branch = self.destination.branch.name();
        match pusher.push(branch) {
            Ok(commit) => Ok((branch.to_owned(), commit)),
            Err(RemoteError::NonFastForward(_)) => {
                let spare = &self.destination.spare_branch;
                Ok((spare.clone(), pusher.push(spare)?))
            }
            Err(error) => Err(error),
        }
    }

    /// Work pushed to a pull request that has been merged meanwhile would go nowhere.
    fn base_if_closed(&self, pull: PullNumber) -> Option<String> {
        let request = Pulls(&self.client).get(pull);
        // If GitHub cannot say, the pull request counts as open.
        let status = tokio::runtime::Handle::current().block_on(request).ok()?;
        status.is_closed().then_some(status.base.name)
    }
}

impl Deliver for Delivery {
    fn terms(&self) -> Vec<String> {
        readiness::terms(&self.messages)
    }

    fn follow_upstream(&self, repo: &Repo) {
        if let Some(branch) = &self.destination.upstream
            && let Err(error) = upstream::follow(&self.remote, repo, branch)
        {
            tracing::debug!("cannot tell what is new on {branch}: {error:#}");
        }
    }

    fn review(&self, repo: &Repo, redactor: &Redactor, work: &TreeState) -> Result<Vec<Finding>> {
        let history = History {
            repo,
            objects: &repo.objects()?,
            redactor,
            start: &self.start,
            messages: &self.messages,
            held_back: HeldBack::default(),
        };
        let tip = history.build(work)?;
        let mut notes = readiness::refused_messages(&history, &tip)?;
        let may_merge = !self.destination.is_a_persons_pull && !self.rules.forbids_merges;
        if let Some(branch) = self.destination.upstream.as_ref().filter(|_| may_merge) {
            let paths = upstream::conflicts(repo, &tip.commit)?;
            if !paths.is_empty() {
                upstream::hand_to_worker(repo, branch, &self.worker)?;
            }
            notes.extend(
                paths
                    .iter()
                    .map(|path| readiness::conflict(redactor, path, branch)),
            );
        }
        Ok(notes)
    }

    fn deliver(&self, order: &DeliveryOrder) -> Result<()> {
        let DeliveryOrder {
            repo,
            work,
            outcome,
            ..
        } = *order;
        if !self.has_news(order)? {
            return Ok(());
        }
        let mut messages = self.messages.clone();
        messages.title = messages.title.or(order.title.map(String::from));
        messages.has_fallbacks = true;
        messages.hook.take_if(|_| outcome == Outcome::Cancelled);
        let mut history = History {
            repo,
            objects: &repo.objects()?,
            redactor: order.redactor,
            start: &self.start,
            messages: &messages,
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

/// That of the work's only commit, or else one that is written from the change.
fn subject(history: &History, tip: &CommitId) -> Result<String> {
    let (repo, objects) = (history.repo, history.objects);
    let mut commits = repo.own_commits(objects, tip);
    commits.retain(|commit| objects.parent(commit, 1).is_none());
    if let [only] = commits.as_slice() {
        return objects.subject(only);
    }
    let changes = objects.changes(&repo.old_committed_tree(objects)?, &objects.tree_of(tip)?)?;
    Ok(history
        .messages
        .title
        .clone()
        .unwrap_or(message::subject_of(&changes)))
}
