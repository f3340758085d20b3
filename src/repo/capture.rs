//! Turns the working files into a git tree, which is called a *capture*.
//!
//! A run captures the checkout at its start, while the worker (the coding agent) runs, and after
//! each of its turns. The steps are those of `git add --all` and `git write-tree`, but on a copy of
//! the checkout's index in the *store*, Foreman's own git directory, so the user's index is never
//! written. The copy holds git's record of which files are unchanged, so only the others are read.

use std::{
    collections::BTreeSet, fs, os::unix::fs::MetadataExt, panic::resume_unwind, path::Path,
    process::Output, thread, time::Duration,
};

use anyhow::{Result, bail};
use backon::{BlockingRetryable, ConstantBuilder};
use bstr::{BString, ByteSlice};

use super::{
    checkout::entries_of,
    git::{Git, join_with_nul, split_at_nul},
    objects::{Entry, as_path},
    staging::{self, LeftOut, Omission, UnstagedFile, WorkTree},
    store::{FIRST_INDEX, Store},
};
use crate::model::{CommitId, TreeId};

/// Prints `XY PATH` for each file, where Y tells how the working file differs from the index: a
/// space for not at all, `?` for untracked and `!` for ignored ("Short Format" in git-status(1)).
///
/// `dirty` keeps git from looking at the files of a submodule, which it would do under that
/// submodule's configuration.
const STATUS: [&str; 5] = [
    "status",
    "--porcelain",
    "-z",
    "--no-renames",
    "--ignore-submodules=dirty",
];
/// Lists an ignored directory by its name, without looking inside (`--ignored` in git-status(1)).
const LIST_IGNORED: &str = "--ignored=matching";
/// Lists every entry of the index, with its marks and its mode.
const LIST_INDEX: [&str; 4] = ["ls-files", "-z", "-v", "--stage"];
/// How deep repositories may lie inside one another. Each level costs one more `git status`.
const MAX_NESTING: usize = 16;

/// How much care a capture takes.
#[derive(Clone, Copy, PartialEq)]
pub enum Care {
    /// Takes every file as it is, however long that lasts.
    Exact,
    /// Leaves out the large files, for when time is short.
    SmallFiles,
    /// For watching a running worker. Besides the large files, it leaves out those that another
    /// program keeps writing, and it may still count a file that has since been ignored.
    Fast,
}

/// The result of a capture.
pub(super) struct CapturedFiles {
    pub tree: TreeId,
    /// The changed files that `tree` does not have as they are.
    pub left_out: Vec<LeftOut>,
    /// The ignored files and directories, if they were asked for and the same walk could tell.
    pub ignored: Option<Vec<BString>>,
}

/// What is known about the store's copy of the index, from one capture to the next.
#[derive(Default)]
pub(super) struct IndexCopy {
    /// The version of the checkout's index that was copied.
    source: Option<FileStamp>,
    /// The copy as a tree, unless it has changed since.
    tree: Option<TreeId>,
    /// Whether the checkout's index has been seen to have any [`HidingEntries`].
    hides_files: bool,
    /// Whether a capture also lists what git ignores, which saves a second walk of the files.
    lists_ignored: bool,
    /// The files that another program keeps writing.
    pub busy: BTreeSet<BString>,
}

/// Tells one state of a file from another without reading it.
#[derive(Clone, Copy, PartialEq)]
struct FileStamp {
    inode: u64,
    modified_seconds: i64,
    modified_nanos: i64,
    size: u64,
}

/// The paths of the index entries that keep git from seeing a working file as it is.
///
/// git does not look at a file that is marked assume-unchanged or skip-worktree
/// (git-update-index(1)), so a worker could hide an edit by setting either mark.
#[derive(Default)]
struct HidingEntries<'a> {
    assume_unchanged: Vec<&'a [u8]>,
    skip_worktree: Vec<&'a [u8]>,
    /// Links to another repository's commit.
    gitlinks: Vec<&'a [u8]>,
}

impl IndexCopy {
    /// A copy whose captures also list what git ignores.
    pub(super) fn listing_ignored() -> Self {
        Self {
            lists_ignored: true,
            ..Self::default()
        }
    }

    /// Captures all of `files` that is not ignored, committed or not.
    ///
    /// `base` is the commit that the work is measured from.
    pub(super) fn capture(
        &mut self,
        files: &WorkTree,
        store: &Store,
        base: &CommitId,
        care: Care,
    ) -> Result<CapturedFiles> {
        self.capture_and_notify(files, store, base, care, || {})
    }

    /// Like [`Self::capture`], and calls `after_status` once git has walked the working files.
    ///
    /// That walk keeps several cores busy (`core.preloadIndex` in git-config(1)). The rest of a
    /// capture uses one, so other work costs least if it begins then.
    pub(super) fn capture_and_notify(
        &mut self,
        files: &WorkTree,
        store: &Store,
        base: &CommitId,
        care: Care,
        after_status: impl FnOnce(),
    ) -> Result<CapturedFiles> {
        let status = self.refresh(files, store, base, care);
        after_status();
        let captured = status.and_then(|status| self.add_everything(files, base, care, status));
        if captured.is_err() {
            // The copy may be half updated, so the next capture starts from a new one.
            self.source = None;
        }
        captured
    }

    /// Replaces the copy with the checkout's index, unless a fast capture can go on with it.
    ///
    /// Returns the `git status` of the working files, if one was taken on the way and still holds.
    fn refresh(
        &mut self,
        files: &WorkTree,
        store: &Store,
        base: &CommitId,
        care: Care,
    ) -> Result<Option<Output>> {
        let mut index = files.git_dir.join("index");
        let has_lost_its_index = !index.exists();
        // A worker may have deleted the index, or all of `.git`.
        if has_lost_its_index {
            index = store.path().join(FIRST_INDEX);
        }
        let source = FileStamp::of(&index);
        if care == Care::Fast && source.is_some() && source == self.source {
            return Ok(None);
        }
        files.remove_lock();
        store.copy_in(&index, &files.index)?;
        copy_shared_indexes(files, store)?;
        self.source = source;
        self.tree = None;
        let git = &files.git;
        // An index that hid files before is likely to again, so a status taken now would be wasted.
        if self.hides_files {
            reveal_hidden_files(
                files,
                store,
                base,
                &git.bytes(&LIST_INDEX)?,
                has_lost_its_index,
            )?;
            return Ok(None);
        }
        // The search for hidden files lists the whole index, so a fast capture does without it.
        if care == Care::Fast {
            return Ok(None);
        }
        // An index seldom hides anything, so the status is taken while the index is listed, and is
        // thrown away if it does.
        let span = tracing::Span::current();
        let (listing, status) = thread::scope(|scope| {
            let listing = scope.spawn(|| span.in_scope(|| git.bytes(&LIST_INDEX)));
            let status = self.status(git);
            (
                listing.join().unwrap_or_else(|panic| resume_unwind(panic)),
                status,
            )
        });
        self.hides_files = reveal_hidden_files(files, store, base, &listing?, has_lost_its_index)?;
        if self.hides_files {
            return Ok(None);
        }
        Ok(Some(status?))
    }

    /// Compares the working files with the copy.
    fn status(&self, git: &Git) -> Result<Output> {
        let mut options = vec!["--untracked-files=all"];
        if self.lists_ignored {
            options.push(LIST_IGNORED);
        }
        status(git, &options)
    }

    /// Brings the copy up to date with the working files, and writes it as a tree.
    ///
    /// `git add --all` would do the same, but would also run git inside each submodule, under a
    /// configuration that the worker can write.
    fn add_everything(
        &mut self,
        files: &WorkTree,
        base: &CommitId,
        care: Care,
        mut known_status: Option<Output>,
    ) -> Result<CapturedFiles> {
        let git = &files.git;
        for _ in 0..MAX_NESTING {
            let status = match known_status.take() {
                Some(status) => status,
                None => self.status(git)?,
            };
            // In `XY PATH`, Y is byte 1 and the path begins at byte 3.
            let changed = split_at_nul(&status.stdout)
                .filter(|entry| !matches!(entry[1], b' ' | b'!'))
                .map(|entry| UnstagedFile {
                    path: &entry[3..],
                    is_new: entry[1] == b'?',
                });
            // With `--untracked-files=all`, the only directories that git lists as untracked are
            // repositories (seen in git 2.47).
            let (nested_repos, changed): (Vec<_>, Vec<_>) =
                changed.partition(|file| file.path.ends_with(b"/"));
            let mut left_out = self.add_files(files, changed, care)?;
            if nested_repos.is_empty() {
                let tree = match self.tree.take() {
                    Some(tree) => tree,
                    None => staging::write_tree(files)?,
                };
                self.tree = Some(tree.clone());
                left_out.extend(staging::unreadable_dirs(&status.stderr));
                let mut ignored = None;
                if self.lists_ignored && !has_a_dir_in_place_of_a_file(files, &status) {
                    ignored = Some(ignored_in(&status));
                }
                return Ok(CapturedFiles {
                    tree,
                    left_out,
                    ignored,
                });
            }
            // git lists a nested repository's files once the index has an entry in it (seen in git
            // 2.47). This entry has no file, so the next round removes it, and any id will do.
            // 100644 is the mode of a plain file.
            let header = format!("100644 {base}\t");
            let placeholders = nested_repos
                .iter()
                .map(|dir| [header.as_bytes(), dir.path, b".foreman-marker"].concat());
            git.run_with_stdin(
                &["update-index", "-z", "--index-info"],
                &join_with_nul(placeholders),
            )?;
        }
        bail!(
            "repositories are nested more than {MAX_NESTING} deep: ignore or remove the inner ones"
        )
    }

    /// Adds as many of the `changed` files as `care` allows, and returns the others.
    fn add_files(
        &mut self,
        files: &WorkTree,
        mut changed: Vec<UnstagedFile>,
        care: Care,
    ) -> Result<Vec<LeftOut>> {
        let mut left_out = Vec::new();
        if care == Care::Fast {
            let busy = changed.extract_if(.., |file| self.busy.contains(file.path));
            left_out.extend(busy.map(|file| LeftOut::new(file.path, Omission::Busy)));
        }
        if care != Care::Exact {
            left_out.extend(staging::drop_large(&files.root, &mut changed));
        }
        if !changed.is_empty() {
            self.tree = None;
            let paths = changed.iter().map(|file| file.path).collect();
            left_out.extend(staging::add(files, paths)?);
        }
        Ok(left_out)
    }
}

impl FileStamp {
    /// `None` if there is no such file.
    fn of(path: &Path) -> Option<Self> {
        let file = fs::symlink_metadata(path).ok()?;
        Some(Self {
            inode: file.ino(),
            modified_seconds: file.mtime(),
            modified_nanos: file.mtime_nsec(),
            size: file.size(),
        })
    }
}

impl<'a> HidingEntries<'a> {
    /// Reads the output of `git ls-files -z -v --stage`, whose entries are `TAG MODE …\tPATH`.
    ///
    /// The tag is `S` for skip-worktree, and in lower case for assume-unchanged (`-t` and `-v` in
    /// git-ls-files(1)). The mode 160000 is that of a gitlink.
    fn in_listing(listing: &'a [u8]) -> Self {
        let mut found = Self::default();
        for (header, path) in split_at_nul(listing).filter_map(|entry| entry.split_once_str("\t")) {
            let tag = header[0];
            if tag.is_ascii_lowercase() {
                found.assume_unchanged.push(path);
            }
            if tag.eq_ignore_ascii_case(&b'S') {
                found.skip_worktree.push(path);
            } else if header[2..].starts_with(b"160000") {
                found.gitlinks.push(path);
            }
        }
        found
    }
}

/// Copies into the store the files that hold most of the entries, if the index is split ("Split
/// Index" in git-update-index(1)).
fn copy_shared_indexes(files: &WorkTree, store: &Store) -> Result<()> {
    // The worker may have deleted the directory. If a file that git needs is missed, git says so.
    for entry in entries_of(&files.git_dir) {
        let name = entry.file_name();
        if name.as_encoded_bytes().starts_with(b"sharedindex.") {
            store.copy_in(&entry.path(), name)?;
        }
    }
    Ok(())
}

/// Undoes the ways in which the copy of the index hides working files. Returns whether it did.
///
/// `listing` is the output of [`LIST_INDEX`].
fn reveal_hidden_files(
    files: &WorkTree,
    store: &Store,
    base: &CommitId,
    listing: &[u8],
    has_lost_its_index: bool,
) -> Result<bool> {
    let git = &files.git;
    let mut hiding = HidingEntries::in_listing(listing);
    // If `.git` is gone, so is the setting that would tell whether the checkout is sparse.
    if !hiding.skip_worktree.is_empty() && (has_lost_its_index || is_sparse(store)) {
        // A file outside a sparse checkout is absent, but not deleted (git-sparse-checkout(1)).
        hiding
            .skip_worktree
            .retain(|path| files.root.join(as_path(path)).symlink_metadata().is_ok());
    }
    if !hiding.gitlinks.is_empty() {
        // `git add` records a nested repository as a link that nobody else could follow
        // (`--no-warn-embedded-repo` in git-add(1)). Only a real submodule stays one.
        let declared = declared_submodules(git);
        let objects = store.objects()?;
        let base_tree = objects.tree_of(base)?;
        hiding.gitlinks.retain(|path| {
            let is_declared = declared.iter().any(|it| it.as_bytes() == *path);
            let was_a_submodule = objects
                .entry(&base_tree, path)
                .is_some_and(Entry::is_submodule);
            !is_declared && !was_a_submodule
        });
    }
    let mut revealed = false;
    for (flag, paths) in [
        ("--no-assume-unchanged", hiding.assume_unchanged),
        ("--no-skip-worktree", hiding.skip_worktree),
        ("--force-remove", hiding.gitlinks),
    ] {
        if !paths.is_empty() {
            git.run_with_stdin(
                &["update-index", flag, "-z", "--stdin"],
                &join_with_nul(paths),
            )?;
            revealed = true;
        }
    }
    Ok(revealed)
}

/// The paths that the working copy of `.gitmodules` names.
pub(super) fn declared_submodules(git: &Git) -> Vec<String> {
    match git.config_entries(&["--file", ".gitmodules", "--get-regexp", r"\.path$"]) {
        Ok(entries) => entries.into_iter().map(|(_key, path)| path).collect(),
        // A worker may have left the file malformed, and its work must still be captured.
        Err(error) => {
            tracing::debug!("no submodule counts as declared: {error}");
            Vec::new()
        }
    }
}

fn is_sparse(store: &Store) -> bool {
    let query = ["config", "--bool", "core.sparseCheckout"];
    match store.on_checkout.search(&query, &[]) {
        Ok(value) => value.trim() == b"true",
        // A worker may have broken the configuration, and its work must still be captured.
        Err(error) => {
            tracing::debug!("the checkout does not count as sparse: {error}");
            false
        }
    }
}

/// Lists the ignored files, and the ignored directories with a final `/`.
///
/// What is tracked is taken from the store's copy of the index, as the last capture left it.
pub(super) fn ignored(store: &Store) -> Result<Vec<BString>> {
    let options = [LIST_IGNORED, "--untracked-files=normal"];
    Ok(ignored_in(&status(&store.files.git, &options)?))
}

fn ignored_in(status: &Output) -> Vec<BString> {
    let ignored = split_at_nul(&status.stdout).filter_map(|entry| entry.strip_prefix(b"!! "));
    ignored.map(BString::from).collect()
}

/// Whether a directory stands where the index had a file when `status` was taken.
///
/// `git status` does not list such a directory as ignored until the file has left the index (seen
/// in git 2.47).
fn has_a_dir_in_place_of_a_file(files: &WorkTree, status: &Output) -> bool {
    split_at_nul(&status.stdout)
        .filter(|entry| entry[1] == b'D')
        .any(|entry| files.root.join(as_path(&entry[3..])).is_dir())
}

/// Runs `git status`, with several tries.
///
/// git maps files into memory, so it is killed if another program shortens one while git reads it
/// (`SIGBUS` in mmap(2)).
fn status(git: &Git, options: &[&str]) -> Result<Output> {
    let tries = ConstantBuilder::new()
        .with_delay(Duration::ZERO)
        .with_max_times(10);
    let args = [&STATUS[..], options].concat();
    Ok((|| git.output(&args))
        .retry(tries)
        .sleep(thread::sleep)
        .call()?)
}
