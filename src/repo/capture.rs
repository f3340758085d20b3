//! Turns the working files into a tree, on a copy of the checkout's index.

use std::{
    collections::BTreeSet, fs, os::unix::fs::MetadataExt, path::Path, process::Output,
    time::Duration,
};

use anyhow::{Result, bail};
use backon::{BlockingRetryable, ConstantBuilder};
use bstr::{BString, ByteSlice};

use super::{
    git::{Git, join_with_nul, split_at_nul},
    objects::{Entry, as_path},
    staging::{self, LeftOut, Omission, UnstagedFile},
    store::{FIRST_INDEX, Store},
    work_tree::WorkTree,
};
use crate::model::{CommitId, TreeId};

const STATUS: [&str; 5] = [
    "status",
    "--porcelain",
    "-z",
    "--no-renames",
    "--ignore-submodules=dirty",
];
/// Lists an ignored directory by its name, without looking inside (`--ignored` in git-status(1)).
const LIST_IGNORED: &str = "--ignored=matching";
const MAX_NESTING: usize = 16;

/// How much care a capture takes.
#[derive(Clone, Copy, PartialEq)]
pub enum Care {
    /// Every file, as it is now.
    Exact,
    /// Leaves out the large files, for when time is short.
    SmallFiles,
    /// For watching a worker. It also leaves out the busy files, and may still count a file that
    /// has since been ignored.
    Fast,
}

/// The working files as a tree.
pub(super) struct CapturedFiles {
    pub tree: TreeId,
    pub left_out: Vec<LeftOut>,
    /// The ignored files and directories, if they were asked for and the same walk could tell.
    pub ignored: Option<Vec<BString>>,
}

/// What is known about the store's copy of the index, from one capture to the next.
#[derive(Default)]
pub(super) struct IndexCopy {
    /// The version of the checkout's index that was copied.
    source: Option<FileVersion>,
    /// The copy as a tree, unless it has changed since.
    tree: Option<TreeId>,
    /// The checkout's index has been seen to hide working files from git.
    hides_files: bool,
    /// Whether a capture also lists what git ignores, which saves a second walk of the files.
    lists_ignored: bool,
    /// The files that another program keeps writing.
    pub busy: BTreeSet<BString>,
}

/// Tells one state of a file from another without reading it.
#[derive(Clone, Copy, PartialEq)]
struct FileVersion {
    inode: u64,
    modified: (i64, i64),
    size: u64,
}

/// Index entries that keep git from seeing a working file as it is.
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

    /// All of `files` that is not ignored, committed or not.
    pub(super) fn capture(
        &mut self,
        files: &WorkTree,
        store: &Store,
        base: &CommitId,
        care: Care,
    ) -> Result<CapturedFiles> {
        let captured = self
            .refresh(files, store, base, care)
            .and_then(|()| self.add_everything(files, base, care));
        if captured.is_err() {
            self.source = None;
        }
        captured
    }

    fn refresh(
        &mut self,
        files: &WorkTree,
        store: &Store,
        base: &CommitId,
        care: Care,
    ) -> Result<()> {
        let mut index = files.git_dir.join("index");
        let has_lost_its_index = !index.exists();
        if has_lost_its_index {
            index = store.path().join(FIRST_INDEX);
        }
        let source = FileVersion::of(&index);
        if care == Care::Fast && source.is_some() && source == self.source {
            return Ok(());
        }
        files.remove_lock();
        store.copy_in(&index, &files.index)?;
        for entry in fs::read_dir(&files.git_dir).into_iter().flatten().flatten() {
            if entry
                .file_name()
                .as_encoded_bytes()
                .starts_with(b"sharedindex.")
            {
                store.copy_in(&entry.path(), entry.file_name())?;
            }
        }
        self.source = source;
        self.tree = None;
        if care != Care::Fast || self.hides_files {
            let may_be_sparse = || has_lost_its_index || is_sparse(store);
            self.hides_files |= reveal_hidden_files(files, store, base, may_be_sparse)?;
        }
        Ok(())
    }

    /// Like `git add --all`, which would also run git inside each submodule, on its configuration.
    fn add_everything(
        &mut self,
        files: &WorkTree,
        base: &CommitId,
        care: Care,
    ) -> Result<CapturedFiles> {
        let git = &files.git;
        let mut options = vec!["--untracked-files=all"];
        if self.lists_ignored {
            options.push(LIST_IGNORED);
        }
        for _ in 0..MAX_NESTING {
            let status = status(git, &options)?;
            // Each entry is `XY path`, where Y tells how the working file differs from the index.
            let changed = split_at_nul(&status.stdout)
                .filter(|entry| !matches!(entry[1], b' ' | b'!'))
                .map(|entry| UnstagedFile {
                    path: &entry[3..],
                    is_new: entry[1] == b'?',
                });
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
            // git lists a nested repository's files once the index has an entry in it. This
            // entry has no file, so the next round removes it.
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

impl FileVersion {
    fn of(path: &Path) -> Option<Self> {
        let file = fs::symlink_metadata(path).ok()?;
        Some(Self {
            inode: file.ino(),
            modified: (file.mtime(), file.mtime_nsec()),
            size: file.size(),
        })
    }
}

impl<'a> HidingEntries<'a> {
    /// Reads the output of `git ls-files -z -v --stage`, whose entries are `TAG MODE …\tPATH`.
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

/// Undoes the ways in which the copy of the index hides working files. Returns whether it did.
fn reveal_hidden_files(
    files: &WorkTree,
    store: &Store,
    base: &CommitId,
    may_be_sparse: impl FnOnce() -> bool,
) -> Result<bool> {
    let git = &files.git;
    let listing = git.bytes(&["ls-files", "-z", "-v", "--stage"])?;
    let mut hiding = HidingEntries::in_listing(&listing);
    if !hiding.skip_worktree.is_empty() && may_be_sparse() {
        // A file outside a sparse checkout is absent, but not deleted.
        hiding
            .skip_worktree
            .retain(|path| files.root.join(as_path(path)).symlink_metadata().is_ok());
    }
    if !hiding.gitlinks.is_empty() {
        // `git add` records a nested repository as a link that nobody else could follow. Only a
        // real submodule stays one.
        let declared = git
            .config_entries(&["--file", ".gitmodules", "--get-regexp", r"\.path$"])
            .unwrap_or_default();
        let objects = store.objects()?;
        let base_tree = objects.tree_of(base)?;
        hiding.gitlinks.retain(|path| {
            let is_declared = declared
                .iter()
                .any(|(_, declared)| declared.as_bytes() == *path);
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

fn is_sparse(store: &Store) -> bool {
    let setting = store
        .on_checkout
        .text(&["config", "--bool", "core.sparseCheckout"]);
    setting.is_ok_and(|value| value == "true")
}

/// Ignored files, and ignored directories with a final `/`, as of the last capture.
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

/// git is killed if another program shortens a file while git reads it, so it gets several tries.
fn status(git: &Git, options: &[&str]) -> Result<Output> {
    let tries = ConstantBuilder::new()
        .with_delay(Duration::ZERO)
        .with_max_times(10);
    let args = [&STATUS[..], options].concat();
    Ok((|| git.output(&args))
        .retry(tries)
        .sleep(std::thread::sleep)
        .call()?)
}
