//! A checkout together with the state that its work is measured from.
//!
//! A run opens one [`Repo`] before the worker (the coding agent) starts, and then asks it again and
//! again for a *capture*: the working files as one git tree, kept in the *store*, Foreman's own git
//! directory. The *work* is what a capture has beyond the *start tree*, which is the *base* commit
//! with the changes that the user had not committed. So it does not matter whether the worker
//! commits, amends or switches branches.
//!
//! *Upstream* is the branch that the work is meant for. A `reader` is the account and the
//! environment in which git reads the working files, and so runs any filter that was set up at the
//! start.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, ensure};
use bstr::BString;
use tokio_util::sync::CancellationToken;

use super::{
    busy,
    capture::{self, CapturedFiles, Care, IndexCopy},
    checkout::Checkout,
    forced, frozen_config,
    git_state::GitState,
    head_log::LogPosition,
    litter,
    merging::{self, Upstream},
    objects::{Change, Entry, Objects, as_path, with_its_dirs},
    staging::{LeftOut, Omission},
    store::{Store, StoreDir},
};
use crate::{
    model::{CommitId, TreeId, TreeState},
    process::ExecEnv,
    util::lock,
};

/// A file that was written this soon before the run may be one that is written all the time.
const RECENTLY: Duration = Duration::from_secs(2);
/// A Git LFS pointer is smaller than this (`docs/spec.md` in git-lfs/git-lfs).
const MAX_LFS_POINTER_BYTES: usize = 1024;

/// A checkout as a run sees it: where it started, and what its files are now.
pub struct Repo {
    pub checkout: Checkout,
    /// The commit that the work is measured from.
    pub base: CommitId,
    /// The base's tree with the user's uncommitted changes, which are not the worker's work.
    pub start_tree: TreeId,
    pub opened: OpenedCheckout,
    pub store: Store,
    /// The branch that the work is meant for, and how much of it the work has merged.
    pub upstream: Upstream,
    /// The store's copy of the checkout's index. Its lock also keeps two captures from running at
    /// once.
    index: Mutex<IndexCopy>,
    /// The latest capture that succeeded.
    last_seen: Mutex<Option<Capture>>,
    /// See [`Repo::set_job`].
    job: Mutex<Option<Arc<str>>>,
    /// Cancelled by [`Repo::hurry`].
    hurry: Mutex<CancellationToken>,
}

/// The checkout as this process found it.
///
/// It has work already if a run goes on from an earlier one.
pub struct OpenedCheckout {
    pub tree: TreeId,
    pub head: CommitId,
    /// The time just before the files were read.
    at: SystemTime,
    /// The files that could not be captured even then, which is not the worker's doing.
    unreadable: HashSet<LeftOut>,
    /// What git ignored, once that has been listed.
    ignored: OnceLock<Vec<BString>>,
    /// The end of the log of `HEAD`. Whatever follows was done since.
    pub head_log: LogPosition,
    /// Whether an earlier process had opened the store, so that `tree` may have a worker's changes.
    pub(super) may_have_work: bool,
}

/// The work at one moment, and the changed files that it lacks.
#[derive(Clone, Default)]
pub struct Capture {
    pub work: TreeState,
    pub left_out: Vec<LeftOut>,
}

/// A checkout that has its store, and whose working files have not been read yet.
///
/// Reading them is the slow step, and what is committed can be read at the same time.
pub struct UnreadRepo {
    checkout: Checkout,
    store: Store,
    base: CommitId,
    /// The tree that the work is measured from. In a new store it is the base's.
    pub start_tree: TreeId,
}

impl UnreadRepo {
    /// Makes a temporary store for work that is measured from `base_revision`, such as `HEAD`.
    pub fn new(checkout: Checkout, reader: &ExecEnv, base_revision: &str) -> Result<Self> {
        Self::in_dir(checkout, reader, base_revision, StoreDir::temporary()?)
    }

    fn in_dir(
        checkout: Checkout,
        reader: &ExecEnv,
        base_revision: &str,
        dir: StoreDir,
    ) -> Result<Self> {
        let base = checkout.resolve(base_revision)?;
        let store = Store::create(dir, &checkout, reader, &base)
            .context("cannot prepare to read the checkout")?;
        Ok(Self {
            start_tree: store.objects()?.tree_of(&base)?,
            checkout,
            store,
            base,
        })
    }

    /// Opens the git objects of the store and of the checkout for reading.
    pub fn objects(&self) -> Result<Objects> {
        self.store.objects()
    }

    /// Reads the working files for a command that looks once, and starts no worker.
    ///
    /// All that differs from the base counts as work, committed or not. The same walk of the
    /// checkout lists the ignored files, which a run lists later, just before its worker starts.
    /// `after_status` is called when that walk is over, which leaves a core free for other work.
    pub fn read_as_work(self, after_status: impl FnOnce()) -> Result<Repo> {
        self.read(IndexCopy::listing_ignored(), after_status)
    }

    /// As [`Self::read_as_work`], for a change that was made in a person's own checkout. Untracked
    /// litter, such as a virtual environment or a log, is theirs and no part of it.
    pub fn read_as_change(self) -> Result<Repo> {
        let repo = self.read_as_work(|| {})?;
        let objects = repo.objects()?;
        let committed = objects.tree_of(&repo.opened.head)?;
        let found = litter::among(&objects, &objects.changes(&committed, &repo.opened.tree)?);
        if found.is_empty() {
            return Ok(repo);
        }
        frozen_config::ignore_paths(repo.store.path(), found.keys())?;
        let Repo {
            checkout,
            store,
            base,
            start_tree,
            ..
        } = repo;
        Self {
            checkout,
            store,
            base,
            start_tree,
        }
        .read_as_work(|| {})
    }

    /// Reads the working files for a new run. What is uncommitted is the user's, and so becomes
    /// part of the start tree.
    fn read_as_start(self) -> Result<Repo> {
        let mut repo = self.read(IndexCopy::default(), || {})?;
        let OpenedCheckout { tree, head, .. } = &repo.opened;
        repo.start_tree = if *head == repo.base {
            tree.clone()
        } else {
            // The commits since the base are work, so only the uncommitted part is carried over.
            let objects = repo.objects()?;
            let uncommitted = objects.changes(&objects.tree_of(head)?, tree)?;
            repo.store.with_changes(&repo.start_tree, &uncommitted)?
        };
        Ok(repo)
    }

    fn read(self, mut index: IndexCopy, after_status: impl FnOnce()) -> Result<Repo> {
        let Self {
            checkout,
            store,
            base,
            start_tree,
        } = self;
        let at = SystemTime::now();
        let captured = index
            .capture_and_notify(&store.files, &store, &base, Care::Exact, after_status)
            .context("cannot read the checkout")?;
        // A repository need not keep this log (`core.logAllRefUpdates` in git-config(1)).
        let reflog = checkout.git_dir.join("logs/HEAD").metadata();
        let opened = OpenedCheckout {
            tree: captured.tree,
            head: store.head_of(&checkout.git_dir).unwrap_or(base.clone()),
            at,
            unreadable: captured.left_out.into_iter().collect(),
            ignored: captured.ignored.map_or_else(OnceLock::new, OnceLock::from),
            head_log: LogPosition {
                bytes: reflog.map_or(0, |file| file.len() as usize),
                at,
            },
            may_have_work: false,
        };
        Ok(Repo {
            checkout,
            base,
            start_tree,
            opened,
            store,
            upstream: Upstream::default(),
            index: Mutex::new(index),
            last_seen: Mutex::default(),
            job: Mutex::default(),
            hurry: Mutex::default(),
        })
    }
}

impl Repo {
    /// Opens the checkout for a run whose work is measured from `base_revision`, such as `HEAD`.
    pub fn open(checkout: Checkout, reader: &ExecEnv, base_revision: &str) -> Result<Self> {
        UnreadRepo::new(checkout, reader, base_revision)?.read_as_start()
    }

    /// Opens the checkout at `HEAD`, with a store in `store_dir` that [`Repo::reopen`] can use.
    pub fn open_with_kept_store(
        checkout: Checkout,
        reader: &ExecEnv,
        store_dir: &Path,
    ) -> Result<Self> {
        let dir = StoreDir::create(store_dir)?;
        let repo = UnreadRepo::in_dir(checkout, reader, "HEAD", dir)?.read_as_start()?;
        GitState::record(&repo)?;
        Ok(repo)
    }

    /// Opens the checkout as an earlier process measured it, with that one's store and git
    /// settings.
    pub fn reopen(
        checkout: Checkout,
        reader: &ExecEnv,
        store_dir: &Path,
        base: CommitId,
        start_tree: TreeId,
    ) -> Result<Self> {
        frozen_config::ignore_own_logs(&checkout, store_dir)?;
        let store = Store::open(StoreDir::Kept(store_dir.into()), &checkout, reader)?;
        let unread = UnreadRepo {
            checkout,
            store,
            base,
            start_tree,
        };
        let mut repo = unread.read(IndexCopy::default(), || {})?;
        repo.opened.may_have_work = true;
        Ok(repo)
    }

    /// Says what the worker is to do. From then on, a capture leaves out the ignored files that it
    /// adds by force, unless `job` asks for them.
    pub fn set_job(&self, job: &str) {
        *lock(&self.job) = Some(job.into());
    }

    pub(super) fn job(&self) -> Option<Arc<str>> {
        lock(&self.job).clone()
    }

    /// Opens the git objects of the store and of the checkout for reading.
    pub fn objects(&self) -> Result<Objects> {
        self.store.objects()
    }

    /// Captures the work exactly as it stands, for the checks and for delivery.
    pub fn capture(&self) -> Result<TreeState> {
        Ok(self.capture_with(Care::Exact)?.work)
    }

    /// Captures the work with the given `care`, and names the changed files that were left out.
    pub fn capture_with(&self, care: Care) -> Result<Capture> {
        ensure!(
            self.store.path().exists(),
            "Foreman's own git directory, {}, was deleted during the run: the work is still in the checkout",
            self.store.path().display()
        );
        let CapturedFiles {
            tree, mut left_out, ..
        } = self.read_files(care).context("cannot read the checkout")?;
        let tree = self.with_earlier_versions(&tree, &left_out)?;
        left_out.retain(|it| self.has_changed_since_opened(it));
        // On an orphan branch, or with `.git` broken, the files are still work worth saving.
        let head = self.store.head_of(&self.checkout.git_dir);
        let head = head.unwrap_or(self.base.clone());
        self.upstream
            .follow(&self.store, &self.base, &self.start_tree, &head);
        let (tree, forced) = forced::leave_out(self, &tree)?;
        left_out.extend(forced);
        let work = self.measure(tree, head)?;
        let capture = Capture { work, left_out };
        *lock(&self.last_seen) = Some(capture.clone());
        Ok(capture)
    }

    /// Makes every capture leave out the large files, also one that is under way.
    ///
    /// This is for after a cancel, when only seconds are left to save the work.
    pub fn hurry(&self) {
        lock(&self.hurry).cancel();
    }

    /// Lets captures take the large files again, once the small ones are safe.
    pub fn stop_hurrying(&self) {
        *lock(&self.hurry) = CancellationToken::new();
    }

    fn read_files(&self, mut care: Care) -> Result<CapturedFiles> {
        let (mut index, store) = (lock(&self.index), &self.store);
        if care == Care::Exact {
            let mut files = store.files.clone();
            let hurry = lock(&self.hurry).clone();
            files.git = files.git.until(&hurry);
            let captured = index.capture(&files, store, &self.base, care);
            if !hurry.is_cancelled() {
                return captured;
            }
            // The exact capture was cut short, or never began.
            care = Care::SmallFiles;
        }
        index.capture(&store.files, store, &self.base, care)
    }

    /// Counts the files of `tree` and the commits of `head` that are work.
    pub fn measure(&self, tree: TreeId, head: CommitId) -> Result<TreeState> {
        let objects = self.objects()?;
        Ok(TreeState {
            files: self.work_in(&objects, &tree)?.len(),
            commits: self.own_commits(&objects, &head).len(),
            merged: self.upstream.merged().map(|merged| merged.commit),
            is_only_earlier_work: false,
            tree,
            head,
        })
    }

    /// The files that `tree` changes in [`Repo::old_tree`].
    pub fn work_in(&self, objects: &Objects, tree: &TreeId) -> Result<Vec<Change>> {
        objects.changes(&self.old_tree(), tree)
    }

    /// What the work is compared with: the start tree, with all that the work has merged upstream.
    pub fn old_tree(&self) -> TreeId {
        let merged = self.upstream.merged();
        merged.map_or(self.start_tree.clone(), |merged| merged.start_tree)
    }

    /// What this run's own changes are measured from: the checkout as the run found it, with all
    /// that the work has merged upstream since. It is [`Repo::old_tree`] unless there is earlier
    /// work.
    pub fn tree_before_this_run(&self) -> Result<TreeId> {
        let OpenedCheckout { tree, head, .. } = &self.opened;
        if *tree == self.start_tree && *head == self.base {
            return Ok(self.old_tree());
        }
        self.with_upstream(tree, head)
    }

    /// `tree`, which goes with `commit`, with what the work has merged upstream beyond that commit.
    pub fn with_upstream(&self, tree: &TreeId, commit: &CommitId) -> Result<TreeId> {
        match self.upstream.merged() {
            Some(merged) => merging::with_changes_of(&self.store, tree, commit, &merged.commit),
            None => Ok(tree.clone()),
        }
    }

    /// The committed part of [`Repo::old_tree`].
    pub fn old_committed_tree(&self, objects: &Objects) -> Result<TreeId> {
        match self.upstream.merged() {
            Some(merged) => Ok(merged.committed),
            None => objects.tree_of(&self.base),
        }
    }

    /// The commits of `head` that neither the base nor upstream has, oldest first.
    pub fn own_commits(&self, objects: &Objects, head: &CommitId) -> Vec<CommitId> {
        let mut commits = objects.readable_commits(&self.base, head);
        if let Some(merged) = self.upstream.merged() {
            let brought = objects.readable_commits(&self.base, &merged.commit);
            let brought: HashSet<_> = brought.into_iter().collect();
            commits.retain(|commit| !brought.contains(commit));
        }
        commits
    }

    /// The result of the latest capture that succeeded.
    pub fn last_seen(&self) -> Option<Capture> {
        lock(&self.last_seen).clone()
    }

    /// Lists the ignored files, and the ignored directories with a final `/`.
    pub fn ignored(&self) -> Result<Vec<BString>> {
        // git reads the copy of the index, which a capture would replace meanwhile.
        let _index = lock(&self.index);
        capture::ignored(&self.store)
    }

    /// What git ignored before the worker ran, in the form of [`Repo::ignored`].
    ///
    /// The list is made once, so the first call must come before a worker starts.
    pub fn ignored_at_start(&self) -> Result<&[BString]> {
        if let Some(listed) = self.opened.ignored.get() {
            return Ok(listed);
        }
        let listed = self.ignored()?;
        Ok(self.opened.ignored.get_or_init(|| listed))
    }

    /// Finds the uncommitted files that another program keeps writing, such as a server's log.
    ///
    /// Fast captures, which watch a running worker, then leave them out, so that they are no sign
    /// of a worker's life. Call it before a worker starts.
    pub fn look_for_busy_files(&self) -> Result<()> {
        let objects = self.objects()?;
        let committed = objects.tree_of(&self.opened.head)?;
        let uncommitted = objects.changes(&committed, &self.opened.tree)?;
        let paths = uncommitted.into_iter().map(|change| change.path);
        // Watching takes over a second, so it is spent only on files that were just written.
        let recent = paths.filter(|path| self.last_change(path) > Some(self.opened.at - RECENTLY));
        lock(&self.index).busy = busy::keep_changing(&self.checkout.root, recent);
        Ok(())
    }

    /// When the working file at `path` last changed.
    pub fn last_change(&self, path: &[u8]) -> Option<SystemTime> {
        busy::last_change(&self.checkout.root.join(as_path(path)))
    }

    /// Returns `tree` with the files that were `left_out` as they were when the checkout was
    /// opened.
    ///
    /// Otherwise it would look as if the worker had deleted or reset them.
    fn with_earlier_versions(&self, tree: &TreeId, left_out: &[LeftOut]) -> Result<TreeId> {
        if left_out.is_empty() {
            return Ok(tree.clone());
        }
        let objects = self.objects()?;
        let committed = objects.tree_of(&self.base)?;
        let mut undone = objects.changes(&self.opened.tree, tree)?;
        let left_out: HashSet<_> = left_out.iter().map(|it| it.path.as_slice()).collect();
        // For a file that is left out, `tree` has the index's version, which is usually the base's.
        undone.retain(|change| {
            with_its_dirs(&change.path).any(|path| left_out.contains(path))
                && change.new == objects.entry(&committed, &change.path)
        });
        let restored: Vec<_> = undone.iter().map(Change::reversed).collect();
        self.store.with_changes(tree, &restored)
    }

    /// Whether the worker may have changed a file that was left out, so that it is worth naming.
    fn has_changed_since_opened(&self, file: &LeftOut) -> bool {
        match file.why {
            Omission::Busy => false,
            Omission::Forced => true,
            Omission::TooLarge => self.last_change(&file.path) > Some(self.opened.at),
            Omission::Unreadable | Omission::Failed(_) => !self.opened.unreadable.contains(file),
        }
    }

    /// The files that `tree` changes, and that are over `limit` bytes in it.
    pub fn large_changes(&self, before: &TreeId, tree: &TreeId, limit: u64) -> Result<Vec<Change>> {
        let objects = self.objects()?;
        let mut changes = objects.changes(before, tree)?;
        changes.retain(|change| self.new_size(&objects, change) > Some(limit));
        Ok(changes)
    }

    /// Whether any commit from `base` to `head` adds a file of over `limit` bytes.
    pub fn commits_have_a_file_over(
        &self,
        base: &CommitId,
        head: &CommitId,
        limit: u64,
    ) -> Result<bool> {
        let objects = self.objects()?;
        for commit in objects.readable_commits(base, head) {
            let changes = objects.changes_of(&commit)?;
            if changes
                .iter()
                .any(|it| self.new_size(&objects, it) > Some(limit))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The size of the new side of `change`, or `None` if there is none to read.
    ///
    /// For a Git LFS pointer it is the size of the file that the pointer stands for.
    pub fn new_size(&self, objects: &Objects, change: &Change) -> Option<u64> {
        match self.lfs_object(objects, change.new?) {
            Some(file) => Some(file.metadata().ok()?.len()),
            None => Some(objects.size(change.new?)? as u64),
        }
    }

    /// The file that a Git LFS pointer stands for, if this checkout has it and it is no link.
    pub fn lfs_object(&self, objects: &Objects, pointer: Entry) -> Option<PathBuf> {
        let dir = self.checkout.common_dir.join("lfs/objects");
        // Most repositories have no Git LFS, and their files need not be read to tell.
        if !dir.exists() || objects.size(pointer)? >= MAX_LFS_POINTER_BYTES {
            return None;
        }
        let blob = objects.blob(pointer)?;
        let id = lfs_id(str::from_utf8(blob.content()).ok()?)?;
        // Git LFS keeps the object `abcd…` at `ab/cd/abcd…`.
        let path = dir.join(&id[..2]).join(&id[2..4]).join(id);
        // A worker could plant a link here, to have Foreman read a file that the worker may not.
        path.canonicalize()
            .ok()
            .filter(|real| *real == path && real.is_file())
    }
}

/// The SHA-256 hash, of 64 hex digits, in the text of a Git LFS pointer.
fn lfs_id(pointer: &str) -> Option<&str> {
    let (_, rest) = pointer
        .strip_prefix("version https://git-lfs")?
        .split_once("oid sha256:")?;
    rest.get(..64)
        .filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;
    use crate::{repo::secret_scan::SecretScanner, secrets::Redactor};

    /// Commits what the script `committed` makes, runs `then`, and reads the checkout once.
    fn read_once(committed: &str, then: &str) -> (TempDir, Repo) {
        let dir = tempfile::tempdir().unwrap();
        let mut exec = ExecEnv::inheriting(|_| false);
        exec.set("GIT_CONFIG_GLOBAL", "/dev/null");
        let script = format!(
            "git init -q; {committed}; git add -A
            git -c user.name=A -c user.email=a@example.invalid commit -qm Base; {then}"
        );
        let status = exec.strict_shell(&script, dir.path()).status().unwrap();
        assert!(status.success());
        let unread = UnreadRepo::new(Checkout::find(dir.path()).unwrap(), &exec, "HEAD").unwrap();
        (dir, unread.read_as_work(|| {}).unwrap())
    }

    #[test]
    fn one_walk_finds_the_work_and_the_ignored_files() {
        let (_dir, repo) = read_once(
            "echo .env >.gitignore; mkdir a; touch a.py a/x b z",
            "rm -r a b; mkdir new; touch a new/x new/.env; chmod +x z",
        );
        assert_eq!(repo.opened.ignored.get().unwrap(), &["new/.env"]);
        let objects = repo.objects().unwrap();
        let work = repo.work_in(&objects, &repo.opened.tree).unwrap();
        let names: Vec<_> = work.iter().map(Change::name).collect();
        assert_eq!(names, ["a", "a/x", "b", "new/x", "z"]);
        assert!(repo.work_in(&objects, &repo.start_tree).unwrap().is_empty());
    }

    #[test]
    fn an_ignored_directory_in_the_place_of_a_file_is_listed() {
        let (_dir, repo) = read_once(
            "echo local/ >.gitignore; touch local",
            "rm local; mkdir local; touch local/.env",
        );
        assert_eq!(repo.ignored_at_start().unwrap(), ["local/"]);
    }

    #[test]
    fn among_many_secrets_in_a_large_directory_only_the_new_ones_are_masked() {
        let (_dir, repo) = read_once(
            "echo Zq7-Xk29-007-Lm40 >known",
            "mkdir -p a/b; for n in $(seq -w 120); do echo Zq7-Xk29-$n-Lm40 >a/b/$n; done",
        );
        let redactor = Redactor::new((1..=120).map(|n| format!("Zq7-Xk29-{n:03}-Lm40")));
        let scanner = SecretScanner::new(&repo, &redactor).unwrap();
        let (before, work) = (&repo.start_tree, &repo.opened.tree);
        assert_eq!(scanner.find(before, work, &[]).unwrap().len(), 119);
        let masked = scanner.scrub(before, work).unwrap();
        let objects = repo.objects().unwrap();
        let text = |path| objects.text(objects.entry(&masked, path)).unwrap();
        assert_eq!(text("a/b/006"), "[REDACTED]\n");
        assert_eq!(text("a/b/007"), "Zq7-Xk29-007-Lm40\n");
        for path in ["", "/a", "a/b/121", "a/b/007/c", "known/"] {
            assert_eq!(objects.entry(&masked, path), None, "{path}");
        }
        assert!(objects.entry(&masked, "a/b/").unwrap().is_tree());
    }

    #[test]
    fn a_search_that_fails_is_not_one_without_a_match() {
        let (_dir, repo) = read_once("echo sums.json >test.py", "true");
        let search = |tree, text: &'static str| {
            repo.store
                .files_that_hold_any(tree, [text.as_bytes()].into_iter())
        };
        assert_eq!(search(&repo.start_tree, "sums").unwrap(), ["test.py"]);
        assert!(search(&repo.start_tree, "other").unwrap().is_empty());
        let missing = TreeId::new("1".repeat(40));
        assert!(search(&missing, "sums").is_err());
    }
}
