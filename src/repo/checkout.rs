//! Finds the *checkout*: the user's git working tree, in which the worker (the coding agent) is to
//! edit files.
//!
//! This is the first step of every command that needs a repository, so its errors say how to get
//! one. It also names the places that Foreman uses inside `.git`.

use std::{
    fs::DirEntry,
    io::ErrorKind,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Result, anyhow, bail, ensure};
use bstr::ByteSlice;

use super::{
    busy,
    git::{Git, GitError},
    objects::Objects,
};
use crate::{model::CommitId, process::ExecEnv};

/// The file in a worktree's git directory that a run locks. It stays after the run.
pub(super) const LOCK_FILE: &str = "foreman.lock";

/// An operation of git's that has stopped midway. It is displayed as its command.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Unfinished {
    Rebase,
    Merge,
}

/// The user's git working tree, and where its git directory is.
#[derive(Clone)]
pub struct Checkout {
    /// The top of the working tree. Like the other paths here, it is absolute.
    pub root: PathBuf,
    /// The git directory of this worktree, which has its `HEAD` and its index.
    pub git_dir: PathBuf,
    /// The git directory that has the objects and the branches. It differs from `git_dir` in a
    /// linked worktree ("Details" in git-worktree(1)).
    pub common_dir: PathBuf,
    /// The hash function of the repository: `sha1` or `sha256`.
    pub object_format: String,
    /// git under the checkout's own configuration, as Foreman's user.
    ///
    /// A worker can make that configuration run commands, so use this only before one has started.
    pub git: Git,
}

impl Checkout {
    /// Finds the checkout that holds `dir`. It must have a commit.
    pub fn find(dir: &Path) -> Result<Self> {
        Self::find_with(git_in(dir)?, dir)
    }

    /// Finds the checkout that holds `dir`, whoever owns it.
    ///
    /// In the GitHub Action it belongs to the runner's user, and git refuses another user's
    /// repository (`safe.directory` in git-config(1)).
    pub fn find_with_any_owner(dir: &Path) -> Result<Self> {
        Self::find_with(git_in(dir)?.config("safe.directory", "*"), dir)
    }

    fn find_with(git: Git, dir: &Path) -> Result<Self> {
        let query = [
            "rev-parse",
            "--path-format=absolute",
            "--show-toplevel",
            "--git-dir",
            "--git-common-dir",
            "--show-object-format",
        ];
        let output = git.bytes(&query).map_err(|error| explain(error, dir))?;
        // `--path-format` came with git 2.31 (see its release notes).
        let [root, git_dir, common_dir, object_format] = output.lines().collect::<Vec<_>>()[..]
        else {
            bail!("git is too old: install version 2.31 or later");
        };
        let root = root.to_path_lossy().into_owned();
        let checkout = Self {
            git: git.inside(&root),
            root,
            git_dir: git_dir.to_path_lossy().into_owned(),
            common_dir: common_dir.to_path_lossy().into_owned(),
            object_format: object_format.to_str_lossy().into_owned(),
        };
        ensure!(
            checkout.resolve("HEAD").is_ok(),
            "the repository has no commit yet: make a first commit"
        );
        Ok(checkout)
    }

    /// The commit that `revision` names.
    pub fn resolve(&self, revision: &str) -> Result<CommitId> {
        let commit = format!("{revision}^{{commit}}");
        match self
            .git
            .text(&["rev-parse", "--verify", "--end-of-options", &commit])
        {
            Ok(id) => Ok(CommitId::new(id)),
            Err(_) => {
                bail!("`{revision}` is not a commit in this checkout: check the name, or fetch it")
            }
        }
    }

    /// Opens the checkout's objects for reading.
    pub fn objects(&self) -> Result<Objects> {
        Objects::in_dir(&self.common_dir.join("objects"), &self.object_format)
    }

    /// The rebase or the merge that is under way, if one is and it was last touched after `since`.
    pub fn unfinished_since(&self, since: SystemTime) -> Option<Unfinished> {
        // git keeps these in its directory for as long as the operation lasts.
        let signs = [
            ("rebase-merge", Unfinished::Rebase),
            ("rebase-apply", Unfinished::Rebase),
            ("MERGE_HEAD", Unfinished::Merge),
        ];
        let is_there = |name: &str| busy::last_change(&self.git_dir.join(name)) > Some(since);
        let found = signs.into_iter().find(|(name, _)| is_there(name));
        found.map(|(_, operation)| operation)
    }

    /// Whether the history is cut short, as actions/checkout leaves it by default. git then keeps
    /// the file `shallow` (gitrepository-layout(5)).
    pub fn is_shallow(&self) -> bool {
        self.common_dir.join("shallow").exists()
    }

    /// Whether this is a partial clone, which fetches some objects only when they are needed. Each
    /// pack that it has fetched then has a `.promisor` file ("Handling Missing Objects" in git's
    /// `Documentation/technical/partial-clone`).
    pub fn is_partial(&self) -> bool {
        let packs = entries_of(&self.common_dir.join("objects/pack"));
        let mut paths = packs.iter().map(DirEntry::path);
        paths.any(|path| path.extension().is_some_and(|it| it == "promisor"))
    }

    /// The file that a run locks, to keep other runs out of this worktree.
    pub fn lock_file(&self) -> PathBuf {
        self.git_dir.join(LOCK_FILE)
    }

    /// Where runs are kept by default, out of the reach of `git status` and `git clean`.
    pub fn runs_dir(&self) -> PathBuf {
        runs_dir_in(&self.common_dir)
    }
}

/// Where runs are kept by default, given the git directory that all worktrees share.
pub fn runs_dir_in(common_dir: &Path) -> PathBuf {
    common_dir.join("foreman/runs")
}

/// The entries of a directory in `.git`, which may not exist yet or may have been deleted.
///
/// Any other failure is logged, and counts as no entry: a worker can damage `.git`, and the run
/// must still get as far as saving its work.
pub fn entries_of(dir: &Path) -> Vec<DirEntry> {
    match dir.read_dir().and_then(Iterator::collect) {
        Ok(entries) => entries,
        Err(error) => {
            if error.kind() != ErrorKind::NotFound {
                tracing::debug!("cannot list {}: {error}", dir.display());
            }
            Vec::new()
        }
    }
}

fn git_in(dir: &Path) -> Result<Git> {
    ensure!(
        dir.is_dir(),
        "{} is not a directory: give `--repo` a git checkout",
        dir.display()
    );
    // The closure picks the environment variables to hide, and picks none.
    Git::new(&ExecEnv::inheriting(|_| false), dir)
}

/// Turns a failure to find the checkout into advice.
///
/// git exits with 128 for any fatal error (seen in git 2.47), so libgit2 is asked whether there is
/// a repository at all.
fn explain(error: GitError, dir: &Path) -> anyhow::Error {
    // The empty array lists the directories at which the upward search would stop.
    let discovered = git2::Repository::discover_path(dir, [dir; 0]);
    if discovered.is_err_and(|error| error.code() == git2::ErrorCode::NotFound) {
        let dir = std::path::absolute(dir).unwrap_or_else(|_| dir.into());
        anyhow!(
            "{} is not in a git repository: run `git init` and commit, or check out the code first",
            dir.display()
        )
    } else {
        anyhow!(error).context(format!("cannot use {} as a git checkout", dir.display()))
    }
}
