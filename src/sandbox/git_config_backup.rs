//! Saves and restores the files that tell git what to run: configuration, hooks and the like.
//!
//! In a GitHub Action the worker (the agent that does the job) owns the checkout, `.git` included.
//! A hook that it left there would run in a later step of the workflow, with that step's secrets.
//! So these files are saved before the worker starts, and put back when it has ended.

use std::{
    ffi::{OsStr, OsString},
    fs::Permissions,
    os::unix::{ffi::OsStringExt, fs::PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::Result;
use fs_err as fs;
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

/// The files of a git directory, besides hooks, that name a command or lead to other such files.
/// See `gitrepository-layout(5)`.
const NAMES: [&str; 7] = [
    "config",
    "config.worktree",
    "commondir",
    "gitdir",
    "attributes",
    "alternates",
    "git-rebase-todo",
];

/// Git's configuration as it was before the worker started.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct GitConfigBackup {
    files: Vec<SavedFile>,
}

/// One file of the backup. Paths are `OsString`s, because serde takes only UTF-8 in a `PathBuf`.
#[derive(Clone, Serialize, Deserialize)]
struct SavedFile {
    path: OsString,
    content: SavedContent,
}

/// What was at a path.
#[derive(Clone, Serialize, Deserialize)]
enum SavedContent {
    File { mode: u32, bytes: Vec<u8> },
    Link { target: Vec<u8> },
}

impl GitConfigBackup {
    /// Copies the files of every git directory under `roots`: the checkout, and its git directory
    /// if that is elsewhere.
    pub fn record(roots: &[PathBuf]) -> Result<Self> {
        let mut files = Vec::new();
        for path in find(roots) {
            let content = if path.is_symlink() {
                let target = fs::read_link(&path)?.into_os_string().into_vec();
                SavedContent::Link { target }
            } else if path.is_file() {
                let mode = fs::metadata(&path)?.permissions().mode();
                SavedContent::File {
                    mode,
                    bytes: fs::read(&path)?,
                }
            } else {
                // A socket, such as that of git's file monitor, cannot be read or put back.
                continue;
            };
            files.push(SavedFile {
                path: path.into(),
                content,
            });
        }
        Ok(Self { files })
    }

    /// The `config` file of each repository.
    pub fn config_files(&self) -> impl Iterator<Item = &Path> {
        self.files
            .iter()
            .filter(|file| matches!(file.content, SavedContent::File { .. }))
            .map(|file| Path::new(&file.path))
            .filter(|path| path.ends_with("config"))
    }

    /// Removes all such files under `roots`, the worker's new ones among them, and writes the saved
    /// ones.
    ///
    /// No process of the worker's may be alive, or it could put a link in the way meanwhile.
    pub fn restore(&self, roots: &[PathBuf]) -> Result<()> {
        for path in find(roots) {
            fs::remove_file(path)?;
        }
        for file in &self.files {
            file.restore(roots)?;
        }
        Ok(())
    }
}

impl SavedFile {
    fn restore(&self, roots: &[PathBuf]) -> Result<()> {
        let path = Path::new(&self.path);
        let Some(dir) = path.parent() else {
            return Ok(());
        };
        // A link on the way would have root write wherever the worker chose.
        if passes_through_link(dir, roots) {
            tracing::debug!("{} is behind a link, and is not restored", path.display());
            return Ok(());
        }
        // The worker may have put a directory in its place. Mostly nothing is there, and if a
        // directory stays, the write below fails.
        fs::remove_dir_all(path).ok();
        fs::create_dir_all(dir)?;
        match &self.content {
            SavedContent::File { mode, bytes } => {
                fs::write(path, bytes)?;
                fs::set_permissions(path, Permissions::from_mode(*mode))?;
            }
            SavedContent::Link { target } => {
                fs::os::unix::fs::symlink(OsString::from_vec(target.clone()), path)?;
            }
        }
        Ok(())
    }
}

/// Whether `dir`, or a directory between it and its root, is a symbolic link.
fn passes_through_link(dir: &Path, roots: &[PathBuf]) -> bool {
    dir.ancestors()
        .take_while(|dir| !roots.iter().any(|root| root == dir))
        .any(Path::is_symlink)
}

/// The files that control git, in every git directory under `roots`. That includes those of
/// submodules and nested repositories.
fn find(roots: &[PathBuf]) -> Vec<PathBuf> {
    roots
        .iter()
        .flat_map(|root| WalkDir::new(root).follow_root_links(false))
        // One entry that cannot be read must not keep the others from being saved or restored.
        .filter_map(|entry| {
            entry
                .inspect_err(|error| tracing::debug!("not searched for git's files: {error}"))
                .ok()
        })
        .filter(controls_git)
        .map(DirEntry::into_path)
        .collect()
}

/// Whether `entry` could make git run a command, or use another git directory.
fn controls_git(entry: &DirEntry) -> bool {
    let from_git_dir: Vec<&OsStr> = entry
        .path()
        .iter()
        .skip_while(|part| *part != ".git")
        .collect();
    if entry.file_type().is_dir() || from_git_dir.is_empty() {
        return false;
    }
    // A `.git` file names another git directory, and a link or a pipe could stand for anything.
    if from_git_dir.len() == 1 || !entry.file_type().is_file() {
        return true;
    }
    // A branch may be named `config` or `hooks`. But a submodule may be named `refs`, and has its
    // git directory under `modules`.
    let is_ref = from_git_dir.contains(&OsStr::new("refs"))
        && !from_git_dir.contains(&OsStr::new("modules"));
    let is_hook = from_git_dir.contains(&OsStr::new("hooks"));
    !is_ref && (is_hook || NAMES.iter().any(|name| entry.file_name() == *name))
}
