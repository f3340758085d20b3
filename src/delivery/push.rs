//! Pushes a run's work to GitHub, however the run ends.
//!
//! The supervisor, which drives the run, calls [`Delivery`] through the trait `Deliver`. At the
//! start it asks for the *terms*, which tell the worker (the coding agent) how to hand in its work.
//! After a turn it asks for a review, whose *findings* say what is not ready. At the end it gives
//! an *order* to push, with the work and the run's outcome.
//!
//! Finished work, a FINISH, goes to the pull request that the run is about, if there is one. All
//! else goes to a branch of Foreman's own. If GitHub refuses some files, they are held back and the
//! rest is pushed. That is reported as an error, so that partial work is never a FINISH. "Upstream"
//! is the branch that the work is to be merged into.

use std::{
    cell::RefCell,
    sync::{Arc, Mutex},
};

use anyhow::{Error, Result, bail, ensure};

use super::{
    branches::{Destination, Rules, WorkBranch},
    error::RemoteError,
    history::{HeldBack, History, StartingPoint, Tip, WORKFLOWS_DIR},
    mergeability,
    message::{self, Messages},
    overlaps::OverlapSearch,
    pusher::Pusher,
    readiness,
    remote::Remote,
    remote_history::RemoteHistory,
    route::{PlannedRoute, WorkRoute},
    upstream::{self, git_on_store},
};
use crate::{
    github::{GitData, GitHubClient},
    model::{CommitId, Finding, Mergeability, Outcome, TreeId, TreeState},
    process::ExecEnv,
    repo::{Change, Repo, SMALL_FILE_BYTES},
    secrets::{Redacted, Redactor},
    supervisor::{Deliver, DeliveryOrder},
    text,
    util::lock,
};

/// GitHub refuses a larger file (GitHub docs, "About large files on GitHub").
const GITHUB_FILE_BYTES: u64 = 100 << 20;
/// An error names this many of the files that were held back.
const MAX_NAMED_FILES: usize = 10;

/// The means to push one run's work, and afterwards the record of where it went.
pub struct Delivery {
    pub remote: Remote,
    pub client: Arc<GitHubClient>,
    pub destination: Destination,
    /// What the repository's rulesets demand of the commits.
    pub rules: Rules,
    /// What was in the checkout before the worker started.
    pub start: StartingPoint,
    pub messages: Messages,
    /// The worker's account and environment, for running git in its checkout.
    pub worker: ExecEnv,
    /// Where the work went. It is set as soon as a push succeeds, even if the delivery then fails.
    pub pushed: Mutex<Option<Pushed>>,
    pub on_push: PushListener,
}

/// Is told of each push that succeeds.
pub type PushListener = Box<dyn Fn(&Pushed) -> Result<()> + Send + Sync>;

/// Work that has reached GitHub.
#[derive(Clone, Debug)]
pub struct Pushed {
    pub branch: String,
    /// After a FINISH: where the work goes, now that it is pushed.
    pub route: WorkRoute,
    /// The branch's new tip.
    pub commit: CommitId,
    /// The same commit as the store has it, without any signature of GitHub's.
    pub(super) local_commit: CommitId,
    pub tree: TreeId,
    /// Whether all of the work was pushed, with nothing redacted or held back.
    pub is_whole: bool,
    /// One line about the work.
    pub subject: Redacted,
    /// After a FINISH: how the work fits upstream.
    pub mergeability: Mergeability,
    /// After a FINISH: what the repository has against the messages of its commits.
    pub refused_messages: Vec<Finding>,
}

/// A branch that has taken the work.
struct UpdatedBranch {
    name: String,
    /// Its new tip, which is a copy of the local commit if GitHub had to sign it.
    commit: CommitId,
}

/// The Git LFS objects that could not be uploaded.
struct RefusedLfsObjects {
    ids: Vec<String>,
    why: RemoteError,
}

impl Delivery {
    /// Where the work went, if any has been pushed.
    pub fn last_pushed(&self) -> Option<Pushed> {
        lock(&self.pushed).clone()
    }

    /// Delivers work that went on from the saved `branch`, to which someone may have pushed since.
    ///
    /// Their commits must not be left behind, so they are merged. Nothing has checked the result,
    /// and so it is never a FINISH.
    fn deliver_after_saved_work(&self, branch: &str, order: &DeliveryOrder) -> Result<()> {
        // After a failure, a branch that has moved still shows by refusing the push.
        if let Err(error) = self.look_for_a_newer_head(order.repo, branch) {
            tracing::debug!("cannot tell what is new on {branch}: {error:#}");
        }
        let has_moved = self.start.newer_head.get().is_some();
        let is_held_up = has_moved && order.outcome == Outcome::Finish;
        let outcome = if is_held_up {
            Outcome::Escalate
        } else {
            order.outcome
        };
        self.deliver_as_it_is(&DeliveryOrder { outcome, ..*order })?;
        let spare = &self.destination.spare_branch;
        ensure!(
            self.last_pushed().is_none_or(|it| it.branch != *spare),
            "someone pushed to `{branch}` during the run, and the work on `{spare}` lacks their commits: merge them into that branch before you answer"
        );
        ensure!(
            !is_held_up,
            "someone pushed to `{branch}` during the run, and the work was checked without their commits: answer to have both checked together"
        );
        Ok(())
    }

    /// Fetches the tip of the saved `branch` and notes it, if that is not where the run began.
    fn look_for_a_newer_head(&self, repo: &Repo, branch: &str) -> Result<()> {
        // After a first push of this run's, the branch has moved by that.
        if self.last_pushed().is_some() {
            return Ok(());
        }
        let tip = self.remote.tip_of(&git_on_store(repo), branch)?;
        if let Some(tip) = tip.filter(|tip| *tip != self.start.head) {
            upstream::fetch(&self.remote, repo, &tip)?;
            self.start.newer_head.get_or_init(|| tip);
        }
        Ok(())
    }

    /// Pushes the work, if it has anything for GitHub. It fails if any had to be held back.
    fn deliver_as_it_is(&self, order: &DeliveryOrder) -> Result<()> {
        let DeliveryOrder {
            repo,
            work,
            outcome,
            ..
        } = *order;
        // A cancel may come just as all of the work arrives. Its large files must then stay.
        let has_more_already = order.max_file_bytes.is_some() && self.last_pushed().is_some();
        if has_more_already || !self.has_news(order)? {
            return Ok(());
        }
        let mut messages = self.messages.clone();
        messages.title = messages.title.or(order.title.map(String::from));
        // The worker can no longer correct a refused message, so others are tried.
        messages.has_fallbacks = true;
        // A cancel leaves only seconds, and the `commit-msg` hook may take minutes.
        if outcome == Outcome::Cancelled {
            messages.hook = None;
        }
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
        if held_back.is_empty() {
            if outcome == Outcome::Finish {
                self.require_unredacted()?;
            }
            return Ok(());
        }
        // GitHub refused nothing, so these are the large files that the order itself left out.
        if causes.is_empty() {
            return Ok(());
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

    /// Pushes the work, holding back more and more until GitHub takes the rest.
    ///
    /// Returns the causes for which something was held back. Each round holds back something new,
    /// so the loop ends.
    fn push_what_github_takes(
        &self,
        history: &mut History,
        order: &DeliveryOrder,
    ) -> Result<Vec<String>> {
        let mut causes = Vec::new();
        let mut first_refusal = None;
        loop {
            // `tip` is the last commit to push. Its `refusal` is what the repository has against
            // the message of Foreman's own commit.
            let tip = match self.last_pushed() {
                // After a cancel the small files go first. The rest follows them, as no push is
                // forced.
                Some(first) => history.build_on(&first.local_commit, order.work)?,
                None => history.merge_newer_head(history.build(order.work)?)?,
            };
            // The objects go first, so that no pushed commit points to one that GitHub lacks.
            if let Some(RefusedLfsObjects { ids, why }) = self.upload_lfs_objects(history, &tip)? {
                history.held_back.lfs_objects.extend(ids);
                let kept = match history.copy_lfs_objects(&order.work.tree, order.run_dir) {
                    Ok(()) => "Their content is in the run directory, as `lfs-OID`".into(),
                    Err(error) => format!("Their content could not be kept: {error:#}"),
                };
                causes.push(format!("Git LFS did not take them ({why}). {kept}"));
                continue;
            }
            let Err(refusal) = self.push(history, &tip, order) else {
                if order.outcome == Outcome::Finish
                    && let Some(refusal) = tip.refusal
                {
                    bail!(
                        "the work is pushed, but the commit message {refusal}\nSet `commit-message` to one that the repository accepts"
                    );
                }
                return Ok(causes);
            };
            tracing::debug!("the push failed: {refusal:#}");
            let cause = hold_back_more(history, &tip, &refusal)?;
            // If nothing helps, the refusal of the whole work is the one to report.
            let first = first_refusal.take().unwrap_or(refusal);
            let Some(cause) = cause else {
                return Err(first);
            };
            causes.push(cause);
            first_refusal = Some(first);
        }
    }

    /// Uploads the Git LFS objects that the commits up to `tip` point to. Returns those that were
    /// refused, if any.
    fn upload_lfs_objects(
        &self,
        history: &History,
        tip: &Tip,
    ) -> Result<Option<RefusedLfsObjects>> {
        // The store is Foreman's own git directory, where the commits were built.
        let git = git_on_store(history.repo);
        let mut ids = history.lfs_objects(&tip.commit)?;
        let Err(error) = self.remote.upload_lfs_objects(&git, &ids) else {
            return Ok(None);
        };
        // The upload failed as a whole, so each object is tried alone to find those at fault.
        ids.retain(|id| !self.remote.takes_lfs_object(&git, id));
        // Each object went through on its own, so all are uploaded.
        if ids.is_empty() {
            return Ok(None);
        }
        // An object that is held back already is still here if a commit that is not the worker's
        // has it. Another round would change nothing.
        ensure!(
            !ids.iter()
                .any(|id| history.held_back.lfs_objects.contains(id)),
            "cannot upload the Git LFS files: {error}"
        );
        Ok(Some(RefusedLfsObjects { ids, why: error }))
    }

    /// Pushes `tip` to the branch that it belongs on, and records the result in `pushed`.
    fn push(&self, history: &History, tip: &Tip, order: &DeliveryOrder) -> Result<()> {
        // A new branch with no commit of its own would show nothing.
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
            // Unfinished work is better saved unsigned than lost.
            may_go_unsigned: order.outcome != Outcome::Finish,
            signed: RefCell::default(),
        };
        let is_whole = !tip.is_redacted && history.held_back_of(&order.work.tree)?.is_empty();
        let is_finished = order.outcome == Outcome::Finish;
        let remote_history = RemoteHistory {
            remote: &self.remote,
            client: &self.client,
            git: git_on_store(history.repo),
            objects: history.repo.objects()?,
        };
        // Unfinished work is only saved, and the run that goes on with it asks where it goes.
        let route = if is_finished {
            self.planned_route(history.repo).now(&remote_history)
        } else {
            WorkRoute::Unchanged
        };
        let mut branch = None;
        // Only the whole of finished work may move a pull request's branch.
        if self.destination.pull.is_some()
            && matches!(route, WorkRoute::Unchanged | WorkRoute::PullInto(_))
            && is_finished
            && is_whole
            && tip.refusal.is_none()
        {
            branch = self.push_to_pull(&pusher);
        }
        let UpdatedBranch {
            name: branch,
            commit,
        } = match branch {
            Some(pushed) => pushed,
            None => self
                .push_to_own_branch(&pusher)
                .map_err(RemoteError::with_push_advice)?,
        };
        let (mut mergeability, mut refused_messages) = Default::default();
        if is_finished {
            mergeability = self.mergeability(&remote_history, &route, &tip.commit, &commit, order);
            refused_messages = refused_messages_after_push(history, tip);
        }
        let pushed = Pushed {
            branch,
            route,
            commit,
            local_commit: tip.commit.clone(),
            tree: history.objects.tree_of(&tip.commit)?,
            is_whole,
            refused_messages,
            subject: order.redactor.clean(&subject(history, &tip.commit)?),
            mergeability,
        };
        self.record(&pushed);
        // This takes further requests, so it waits until the push is on record.
        if is_finished {
            self.record_overlaps(&remote_history, pushed, order);
        }
        Ok(())
    }

    /// Adds to the record of `pushed` what it has in common with other open pull requests.
    fn record_overlaps(&self, history: &RemoteHistory, mut pushed: Pushed, order: &DeliveryOrder) {
        let search = OverlapSearch {
            history,
            destination: &self.destination,
            pushed: &pushed,
            order,
        };
        pushed.mergeability.overlaps = search.run();
        *lock(&self.pushed) = Some(pushed);
    }

    /// Notes that the work has reached GitHub, for the report and for a step that outlives this one.
    fn record(&self, pushed: &Pushed) {
        // The work is on GitHub, and must not look lost for want of a note.
        if let Err(error) = (self.on_push)(pushed) {
            tracing::debug!("the push was not noted: {error:#}");
        }
        *lock(&self.pushed) = Some(pushed.clone());
    }

    /// Where the work was meant to go.
    fn planned_route(&self, repo: &Repo) -> PlannedRoute {
        let to = &self.destination;
        // The base may be a commit that an earlier step made, which the target never had.
        let is_upstream = to.upstream.as_ref() == Some(&to.target);
        let last_seen = repo.upstream.tip().filter(|_| is_upstream);
        PlannedRoute {
            target: to.target.clone(),
            pull: to.pull,
            commit: last_seen.unwrap_or(repo.base.clone()),
            branch_prefix: to.branch_prefix.clone(),
        }
    }

    /// How the work fits upstream as it is now. `local` is its last commit, and `pushed` is that
    /// commit on GitHub, where it has another id if it was signed.
    fn mergeability(
        &self,
        history: &RemoteHistory,
        route: &WorkRoute,
        local: &CommitId,
        pushed: &CommitId,
        order: &DeliveryOrder,
    ) -> Mergeability {
        let (repo, to) = (order.repo, &self.destination);
        let Some(branch) = route.upstream().or(to.upstream.as_deref()) else {
            return Mergeability::default();
        };
        let redacted = |paths: Vec<String>| {
            let paths = paths.iter();
            paths.map(|path| order.redactor.redact(path)).collect()
        };
        let is_followed = to.upstream.as_deref() == Some(branch);
        if is_followed {
            self.follow_upstream(repo);
        }
        let commit = if is_followed { local } else { pushed };
        let conflicts = mergeability::conflicts(history, repo, commit, branch, is_followed);
        let has_the_base = |tip: CommitId| history.objects.has_in_history(&tip, &repo.base);
        let may_show_more = match route {
            WorkRoute::Moved(_) => true,
            // GitHub may have given Foreman's own pull request another base since it was opened.
            WorkRoute::PullInto(_) if !to.is_a_persons_pull => {
                !is_followed || !repo.upstream.tip().is_some_and(has_the_base)
            }
            _ => false,
        };
        let mut foreign_files = Vec::new();
        if may_show_more {
            foreign_files = mergeability::foreign_files(history, repo, pushed, branch);
        }
        Mergeability {
            upstream: branch.to_owned(),
            conflicts: redacted(conflicts),
            foreign_files: redacted(foreign_files),
            overlaps: Vec::new(),
        }
    }

    /// Whether the run has anything for GitHub.
    fn has_news(&self, order: &DeliveryOrder) -> Result<bool> {
        let DeliveryOrder { repo, work, .. } = *order;
        // Commits that cancel out are no result, but after any other ending they may be worth a
        // look.
        if work.files > 0 || (order.outcome != Outcome::Finish && work.commits > 0) {
            return Ok(true);
        }
        // The work changes no file. For a pull request, a merge of its base is still a result, and
        // so is undoing all of it.
        let objects = repo.objects()?;
        let merged = work.merged.as_ref();
        let has_merged = merged.is_some_and(|it| !objects.has_in_history(&self.start.head, it));
        let is_resumed = matches!(self.destination.branch, WorkBranch::Saved(_));
        // A resumed run starts from an earlier run's commits, which may have the merge already.
        let has_moved =
            has_merged || work.tree != repo.opened.tree || (is_resumed && merged.is_some());
        Ok(self.destination.pull.is_some() && has_moved)
    }

    /// Fails if the work was pushed with a secret redacted. What is pushed for a FINISH must be the
    /// very work that was checked.
    fn require_unredacted(&self) -> Result<()> {
        ensure!(
            self.last_pushed().is_none_or(|pushed| pushed.is_whole),
            "a file that the worker edited held a secret from before the run, so what is pushed is redacted: have git ignore that file"
        );
        Ok(())
    }

    /// Pushes to the pull request's branch. `None` if that fails, as when the branch has moved or
    /// is protected. The work then goes to Foreman's own branch.
    fn push_to_pull(&self, pusher: &Pusher) -> Option<UpdatedBranch> {
        let branch = &self.destination.target;
        match pusher.push(branch) {
            Ok(commit) => Some(UpdatedBranch {
                name: branch.clone(),
                commit,
            }),
            Err(error) => {
                tracing::debug!("the pull request's branch did not take the work: {error}");
                None
            }
        }
    }

    /// Pushes to Foreman's own branch, or to the spare one if someone else has pushed there.
    fn push_to_own_branch(&self, pusher: &Pusher) -> Result<UpdatedBranch, RemoteError> {
        let branch = self.destination.branch.name();
        match pusher.push(branch) {
            Ok(commit) => Ok(UpdatedBranch {
                name: branch.to_owned(),
                commit,
            }),
            Err(RemoteError::NonFastForward(_)) => {
                let spare = &self.destination.spare_branch;
                Ok(UpdatedBranch {
                    name: spare.clone(),
                    commit: pusher.push(spare)?,
                })
            }
            Err(error) => Err(error),
        }
    }
}

impl Deliver for Delivery {
    fn terms(&self) -> Vec<String> {
        readiness::terms(&self.messages)
    }

    fn follow_upstream(&self, repo: &Repo) {
        // After a failure the run goes on with upstream as it was last seen.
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
        // The commits are built as for the push, so that their problems show while the worker can
        // still correct them.
        let tip = history.build(work)?;
        let mut notes = readiness::refused_messages(&history, &tip)?;
        // A person keeps their own pull request up to date, so the worker is not asked to merge.
        let may_merge = !self.destination.is_a_persons_pull && !self.rules.forbids_merges;
        if may_merge && let Some(branch) = &self.destination.upstream {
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
        match &self.destination.branch {
            // A cancel has no time to look, and leaves the next run on the saved branch.
            WorkBranch::Saved(branch) if order.outcome != Outcome::Cancelled => {
                self.deliver_after_saved_work(branch, order)
            }
            _ => self.deliver_as_it_is(order),
        }
    }

    fn last_mergeability(&self) -> Mergeability {
        let pushed = self.last_pushed();
        pushed.map(|it| it.mergeability).unwrap_or_default()
    }
}

/// What the repository has against the messages of this run's commits, and of earlier runs'.
fn refused_messages_after_push(history: &History, tip: &Tip) -> Vec<Finding> {
    let mut findings = Vec::new();
    for refused in [
        readiness::refused_messages(history, tip),
        readiness::refused_earlier_messages(history),
    ] {
        match refused {
            Ok(refused) => findings.extend(refused),
            // The work is on GitHub, and a missing remark must not make the push look failed.
            Err(error) => tracing::debug!("cannot check the commit messages: {error:#}"),
        }
    }
    findings
}

/// Holds back the files that may have caused the `refusal` of `tip`.
///
/// Returns that cause in words, or `None` if nothing more can be held back for it.
fn hold_back_more(history: &mut History, tip: &Tip, refusal: &Error) -> Result<Option<String>> {
    let held_back = &mut history.held_back;
    if refusal
        .downcast_ref()
        .is_some_and(RemoteError::is_about_workflows)
    {
        if held_back.workflow_files {
            return Ok(None);
        }
        held_back.workflow_files = true;
        return Ok(Some(format!(
            "the token may not change {WORKFLOWS_DIR}. Those edits are only in `work.patch`: set `push-token` to a token that may"
        )));
    }
    // Any other failure may be due to size. The files that GitHub never takes go first, and then
    // all large ones.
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

/// One line about the work: the subject of its only commit, or else its title, or else a line about
/// the changed files.
fn subject(history: &History, tip: &CommitId) -> Result<String> {
    let (repo, objects) = (history.repo, history.objects);
    let mut commits = repo.own_commits(objects, tip);
    // A merge, which has a second parent, is not counted as a commit of the work.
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
