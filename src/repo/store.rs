//! The *store*: Foreman's own git directory, where it writes trees, commits and patches.
//!
//! Each run has one. A worker (the coding agent) can write to the checkout's `.git`, and so could
//! hide files from a git that used it, or have that git run a command. The store has a
//! configuration of its own, and only borrows the checkout's objects (`objects/info/alternates` in
//! gitrepository-layout(5)).
//!
//! In the GitHub Action, git runs here as the *reader*, an account that can read the worker's files
//! and has none of Foreman's rights. Locally the reader is the user. A *capture* turns the working
//! files into a tree, by adding them to a copy of the checkout's index. Such copies are kept in
//! `scratch/`.

use std::{
    fs::{File, Permissions},
    io,
    os::unix::{
        ffi::OsStrExt,
        fs::{PermissionsExt, chown, lchown},
    },
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use anyhow::{Context, Result};
use bstr::{BString, ByteSlice};
use fs_err as fs;
use git2::{ObjectType, Oid};

use super::{
    checkout::Checkout,
    comparisons::Comparisons,
    frozen_config,
    git::{Git, GitError, join_with_nul, split_at_nul},
    objects::{Change, Entry, Objects},
    packing::{self, PACK},
    staging::WorkTree,
};
use crate::{
    model::{CommitId, TreeId},
    process::{Account, ExecEnv},
    temp_dir::TempDir,
    util::{lock, open_plain_file},
};

/// The store's copy of the checkout's index.
const INDEX: &str = "scratch/index";
/// A copy of the checkout's index from the start of the run, for when the worker has deleted the
/// original.
pub(super) const FIRST_INDEX: &str = "first-index";

/// A bare repository that borrows the checkout's objects, and keeps new ones to itself.
pub struct Store {
    dir: StoreDir,
    /// git on the store alone, with no working files.
    pub(super) git: Git,
    /// The checkout's working files, as git reads them through the store.
    pub(super) files: WorkTree,
    /// git on the checkout's own git directory. Use it only for commands that run nothing which the
    /// configuration names.
    pub(super) on_checkout: Git,
    /// The account that git runs as, if not Foreman's.
    reader: Option<Account>,
    comparisons: Arc<Comparisons>,
    /// Stays open from the first write on, since thousands may follow.
    writer: Mutex<Option<Objects>>,
}

/// Where a store is, and whether it outlasts the process.
pub(super) enum StoreDir {
    Temporary(TempDir),
    Kept(PathBuf),
}

impl StoreDir {
    /// A new directory that is removed with the store.
    pub(super) fn temporary() -> Result<Self> {
        Ok(Self::Temporary(TempDir::new("store")?))
    }

    /// A new directory at `path`, which only its owner can enter.
    pub(super) fn create(path: &Path) -> Result<Self> {
        fs::create_dir_all(path)?;
        fs::set_permissions(path, Permissions::from_mode(0o700))?;
        Ok(Self::Kept(path.into()))
    }

    fn path(&self) -> &Path {
        match self {
            Self::Temporary(dir) => dir.path(),
            Self::Kept(path) => path,
        }
    }
}

/// The directory of the store at `path` that its backup lacks. It has what is too large to copy, or
/// would mislead if it came back in an older state.
pub fn without_backup_in(path: &Path) -> PathBuf {
    path.join("live")
}

impl Store {
    /// Makes a new store in `dir`, whose `HEAD` is `base`, the commit that the work is measured
    /// from.
    ///
    /// `reader` runs git on the working files, and so any filter that was set up at the start.
    pub(super) fn create(
        dir: StoreDir,
        checkout: &Checkout,
        reader: &ExecEnv,
        base: &CommitId,
    ) -> Result<Self> {
        let path = dir.path();
        for name in ["objects/info", "refs", "info", "scratch"] {
            fs::create_dir_all(path.join(name))?;
        }
        fs::write(path.join("HEAD"), format!("{base}\n"))?;
        let borrowed = checkout.common_dir.join("objects");
        fs::write(
            path.join("objects/info/alternates"),
            borrowed.as_os_str().as_bytes(),
        )?;
        // This copies the user's ignore rules, attributes and filters as they are at this moment.
        frozen_config::write(checkout, path)?;
        if let Some(account) = reader.account {
            // The reader has the worker's uid but a group of its own, and only that group gets in.
            chown(path, None, Some(account.gid))?;
            fs::set_permissions(path, Permissions::from_mode(0o750))?;
        }
        let store = Self::open(dir, checkout, reader)?;
        store.let_the_reader_write()?;
        // Without this file, git would look for the parents that a shallow clone lacks.
        store.copy_in(&checkout.common_dir.join("shallow"), "shallow")?;
        Ok(store)
    }

    /// Opens the store that is already in `dir`.
    pub(super) fn open(dir: StoreDir, checkout: &Checkout, reader: &ExecEnv) -> Result<Self> {
        let path = dir.path();
        let mut reader = reader.clone();
        // A variable of the user's could point git at other objects or settings. `GIT_EXEC_PATH`
        // only tells git where its own programs are ("Environment Variables" in git(1)).
        reader
            .env
            .retain(|name, _| !name.as_bytes().starts_with(b"GIT_") || name == "GIT_EXEC_PATH");
        // A worker may be able to write the user's global settings, and the last two of these name
        // programs to run (git-config(1)).
        let isolated = Git::new(&reader, path)?
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .config("core.fsmonitor", "false")
            .config("core.hooksPath", "/dev/null");
        let git = isolated.clone().env("GIT_DIR", path);
        let files = WorkTree::new(&git, &checkout.root, &checkout.git_dir, path.join(INDEX));
        // With no protocol allowed, git cannot run a command to fetch an object that it lacks
        // (`GIT_ALLOW_PROTOCOL` in git(1)).
        let on_checkout = isolated
            .env("GIT_DIR", &checkout.git_dir)
            .env("GIT_ALLOW_PROTOCOL", "none");
        let store = Self {
            dir,
            git,
            files,
            on_checkout,
            reader: reader.account,
            comparisons: Arc::default(),
            writer: Mutex::default(),
        };
        store.copy_in(&checkout.git_dir.join("index"), FIRST_INDEX)?;
        Ok(store)
    }

    /// Hands the objects and the scratch files to the reader's account. Call it after Foreman
    /// itself has written any.
    pub fn let_the_reader_write(&self) -> Result<()> {
        if let Some(account) = self.reader {
            account.take_over(&self.path().join("objects"))?;
            account.take_over(&self.path().join("scratch"))?;
        }
        Ok(())
    }

    /// Whether git runs here under another account than Foreman's.
    pub(super) fn has_a_reader_account(&self) -> bool {
        self.reader.is_some()
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    /// See [`without_backup_in`].
    pub fn without_backup(&self) -> PathBuf {
        without_backup_in(self.path())
    }

    /// The files of a linked worktree. All such worktrees share one copy of an index, so capture
    /// one at a time.
    pub(super) fn other_work_tree(&self, root: &Path, git_dir: &Path) -> WorkTree {
        let index = self.path().join("scratch/other-index");
        WorkTree::new(&self.git, root, git_dir, index)
    }

    /// The commit that `HEAD` names in `git_dir`.
    ///
    /// It is `None` on an orphan branch, or if the git directory is broken. A worker can bring
    /// about either, and the log has git's message.
    pub(super) fn head_of(&self, git_dir: &Path) -> Option<CommitId> {
        let git = self.on_checkout.clone().env("GIT_DIR", git_dir);
        let head = git.text(&["rev-parse", "--verify", "HEAD"]);
        head.ok().map(CommitId::new)
    }

    /// The checkout's index as a tree, or `None` during a conflict, when no tree can hold it.
    pub fn staged_tree(&self) -> Result<Option<TreeId>> {
        let git = self.on_checkouts_index()?;
        match git.text(&["write-tree", "--missing-ok"]) {
            Ok(tree) => Ok(Some(TreeId::new(tree))),
            // git-write-tree(1): "The index must be in a fully merged state."
            Err(_) if !self.unmerged_paths()?.is_empty() => Ok(None),
            Err(error) => Err(error).context("cannot read what is staged"),
        }
    }

    /// The files that have a conflict in the checkout's index. Each comes once for each side.
    pub fn unmerged_paths(&self) -> Result<Vec<String>> {
        let listing = self
            .on_checkouts_index()?
            .bytes(&["ls-files", "-z", "--unmerged"])
            .context("cannot list the files that have a conflict")?;
        // Each entry is `MODE ID STAGE\tPATH` (OUTPUT in git-ls-files(1)).
        let entries = split_at_nul(&listing).filter_map(|entry| entry.split_once_str("\t"));
        Ok(entries
            .map(|(_, path)| path.to_str_lossy().into())
            .collect())
    }

    /// git on a fresh copy of the checkout's index, which has none of a capture's additions.
    fn on_checkouts_index(&self) -> Result<Git> {
        let copy = self.path().join("scratch/staged-index");
        self.copy_in(&self.files.git_dir.join("index"), &copy)?;
        Ok(self.git.clone().env("GIT_INDEX_FILE", copy))
    }

    /// The tree with no files. Its id depends on the repository's hash function.
    pub fn empty_tree(&self) -> Result<TreeId> {
        Ok(TreeId::new(self.git.text(&["mktree"])?))
    }

    /// Makes a commit of `tree`, and points the ref `name`, which is below `refs/`, at it.
    pub fn commit_to(&self, name: &str, tree: &TreeId, parent: &CommitId) -> Result<CommitId> {
        let now = jiff::Timestamp::now().as_second();
        let author = format!("Foreman <foreman@example.invalid> {now} +0000");
        let raw = format!(
            "tree {tree}\nparent {parent}\nauthor {author}\ncommitter {author}\n\n{name}\n"
        );
        let commit = self.write_commit(raw.as_bytes())?;
        self.set_ref(name, &commit)?;
        Ok(commit)
    }

    /// Points the ref `name`, which is below `refs/`, at `commit`.
    pub fn set_ref(&self, name: &str, commit: &CommitId) -> Result<()> {
        // No git packs the store's refs, so each is a file (gitrepository-layout(5)).
        let file = self.path().join("refs").join(name);
        fs::create_dir_all(file.parent().unwrap_or(&file))?;
        Ok(fs::write(file, format!("{commit}\n"))?)
    }

    /// Opens the objects of the store, the borrowed ones too, for reading.
    pub fn objects(&self) -> Result<Objects> {
        Objects::open(self.path(), &self.comparisons)
    }

    /// git on the store, run as `exec`, for commands that do not look at the working files.
    pub fn git_as(&self, exec: &ExecEnv) -> Git {
        self.git.clone().run_by(exec)
    }

    /// The content of git's `shallow` file at the start, in a shallow clone.
    pub fn shallow_commits(&self) -> Option<Vec<u8>> {
        fs::read(self.path().join("shallow")).ok()
    }

    /// Copies a file of the checkout's `.git` to `name` in the store. If `source` is missing or is
    /// no plain file, the store is left without one too.
    ///
    /// The copy keeps the modification time. git trusts an index only about files that are older
    /// than it (`Documentation/technical/racy-git` in git's source).
    pub(super) fn copy_in(&self, source: &Path, name: impl AsRef<Path>) -> Result<()> {
        let target = self.path().join(name);
        // There may be no earlier copy. One that stays makes `create_new` fail, which also refuses
        // to follow a link.
        fs::remove_file(&target).ok();
        let Some(mut original) = open_plain_file(source) else {
            return Ok(());
        };
        let mut copy = File::create_new(&target)?;
        io::copy(&mut original, &mut copy)
            .with_context(|| format!("cannot copy {}", source.display()))?;
        Ok(copy.set_modified(original.metadata()?.modified()?)?)
    }

    /// Stores `content` as it is, and returns an entry for it with the mode of `entry`.
    pub fn write_blob(&self, entry: Entry, content: &[u8]) -> Result<Entry> {
        let id = self.write_object(ObjectType::Blob, content)?;
        Ok(Entry { id, ..entry })
    }

    /// Stores a commit, given in git's own format.
    pub fn write_commit(&self, raw: &[u8]) -> Result<CommitId> {
        let id = self.write_object(ObjectType::Commit, raw)?;
        Ok(CommitId::new(id.to_string()))
    }

    /// Stores an object without starting git, which would take far longer than the writing.
    fn write_object(&self, kind: ObjectType, content: &[u8]) -> Result<Oid> {
        let mut writer = lock(&self.writer);
        let objects = match &mut *writer {
            Some(objects) => objects,
            unopened => unopened.insert(self.objects()?),
        };
        let id = objects.write(kind, content)?;
        let file = packing::loose_file(self, &id.to_string());
        // There is no such file if the store borrows the object. If there is, its directory may be
        // new too, and the reader has to add other objects there.
        if let Some(Account { uid, gid }) = self.reader
            && file.exists()
        {
            for path in file.ancestors().take(2) {
                lchown(path, Some(uid), Some(gid))?;
            }
        }
        Ok(id)
    }

    /// Returns `tree` with the new side of each change. The old sides are not looked at.
    pub fn with_changes(&self, tree: &TreeId, changes: &[Change]) -> Result<TreeId> {
        if changes.is_empty() {
            return Ok(tree.clone());
        }
        let entries = changes.iter().map(|change| {
            let entry = match change.new {
                Some(new) => format!("{:o} {}", new.mode, new.id),
                // Mode 0 removes the path ("Using --index-info" in git-update-index(1)). The id
                // only has to be of the right length.
                None => format!("0 {tree}"),
            };
            [entry.as_bytes(), b"\t", &change.path].concat()
        });
        self.with_scratch_index(self.git.clone(), tree, |git| {
            git.run_with_stdin(
                &["update-index", "-z", "--index-info"],
                &join_with_nul(entries),
            )?;
            git.text(&["write-tree", "--missing-ok"]).map(TreeId::new)
        })
    }

    /// Writes the given `files` of `tree` under `dir`, through the user's filters.
    pub fn check_out(&self, tree: &TreeId, files: &[PathBuf], dir: &Path) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let paths = join_with_nul(files.iter().map(|file| file.as_os_str().as_bytes()));
        let git = self.git.clone().inside(dir).env("GIT_WORK_TREE", dir);
        self.with_scratch_index(git, tree, |git| {
            git.run_with_stdin(&["checkout-index", "--force", "-z", "--stdin"], &paths)
        })?;
        Ok(())
    }

    /// Returns a commit of `tree`: `parent` itself if it has that tree, or else a new one on top of
    /// it.
    ///
    /// The new one has the time of `parent`, so its id is the same whenever it is asked for.
    pub fn commit_of(&self, tree: &TreeId, parent: &CommitId) -> Result<CommitId> {
        let objects = self.objects()?;
        if objects.tree_of(parent)? == *tree {
            return Ok(parent.clone());
        }
        let author = objects.committer_like(parent)?;
        let header = format!("tree {tree}\nparent {parent}\nauthor {author}\ncommitter {author}");
        self.write_commit(format!("{header}\n\nchore: uncommitted work\n").as_bytes())
    }

    /// Copies `commit` to `objects`, the object directory of another repository, with all of its
    /// history that the commit `known` lacks.
    pub fn export(
        &self,
        commit: &CommitId,
        known: Option<&CommitId>,
        objects: &Path,
    ) -> Result<()> {
        // git writes a pack in its own object directory first, and could not move it from there to
        // another file system.
        let git = self.git.clone().env("GIT_OBJECT_DIRECTORY", objects).env(
            "GIT_ALTERNATE_OBJECT_DIRECTORIES",
            self.path().join("objects"),
        );
        let mut revisions = format!("{commit}\n");
        revisions.extend(known.map(|known| format!("^{known}\n")));
        let name = objects.join("pack/pack");
        let options = ["--revs", "--missing=allow-any", &name.to_string_lossy()];
        git.run_with_stdin(&[&PACK[..], &options].concat(), revisions.as_bytes())?;
        Ok(())
    }

    /// All of the checkout's refs, each on a line as `ID NAME`.
    pub fn checkout_refs(&self) -> Result<String> {
        let format = "--format=%(objectname) %(refname)";
        let listing = self.on_checkout.bytes(&["for-each-ref", format])?;
        Ok(listing.to_str_lossy().into_owned())
    }

    /// The files of `tree`, binary ones too, that contain any of `lines`.
    ///
    /// The lines may be secrets, so they stay off the command line.
    pub(super) fn files_that_hold_any<'a>(
        &self,
        tree: &TreeId,
        lines: impl Iterator<Item = &'a [u8]>,
    ) -> Result<Vec<BString>> {
        let escaped = lines.map(|line| line.iter().map(|byte| format!(r"\x{byte:02x}")));
        let patterns: Vec<String> = escaped.map(Iterator::collect).collect();
        // Only Perl's syntax can name the zero bytes of UTF-16.
        self.grep(tree, &["-P", "-f", "-"], patterns.join("\n").as_bytes())
    }

    /// The files of `tree` in which `git grep` with `options` finds a match.
    ///
    /// git passes over a blob that a partial clone lacks, and that is no failure (seen in git 2.47).
    fn grep(&self, tree: &TreeId, options: &[&str], input: &[u8]) -> Result<Vec<BString>> {
        let args = [&["grep", "-lz"], options, &[tree.as_str()]].concat();
        let listing = self
            .git
            .search(&args, input)
            .context("cannot search the repository's files")?;
        // Each match is `TREE:PATH`.
        let matches = split_at_nul(&listing).filter_map(|found| found.split_once_str(":"));
        Ok(matches.map(|(_, path)| path.into()).collect())
    }

    /// Writes the patch from `old` to `new`, binary files included. Nothing in it is redacted.
    pub fn write_patch(&self, old: &TreeId, new: &TreeId, path: &Path) -> Result<()> {
        let advice = || format!("cannot write {}: check the free disk space", path.display());
        let options = [
            "diff-tree",
            "-p",
            "--binary",
            "--full-index",
            "--no-ext-diff",
            "--no-textconv",
        ];
        let args = [&options[..], &[old.as_str(), new.as_str()]].concat();
        let file = File::create(path).with_context(advice)?;
        self.git.write_to(&args, &[], file).with_context(advice)
    }

    /// Runs `action` on a temporary index that holds `tree`.
    fn with_scratch_index<T>(
        &self,
        git: Git,
        tree: &TreeId,
        action: impl FnOnce(&Git) -> Result<T, GitError>,
    ) -> Result<T> {
        let index = self
            .path()
            .join("scratch")
            .join(uuid::Uuid::new_v4().to_string());
        let git = git.env("GIT_INDEX_FILE", &index);
        let result = git
            .text(&["read-tree", tree.as_str()])
            .and_then(|_| action(&git));
        // git may have failed before it wrote the file.
        fs::remove_file(index).ok();
        Ok(result?)
    }
}
