//! Finds the user's repository.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use bstr::ByteSlice;

use super::git::{Git, GitError};
use crate::{model::CommitId, process::ExecEnv};

pub(super) const LOCK_FILE: &str = "foreman.lock";

/// The user's git working tree, and where its git directory is.
#[derive(Clone)]
pub struct Checkout {
    pub root: PathBuf,
    pub git_dir: PathBuf,
    /// Differs from `git_dir` in a linked worktree.
    pub common_dir: PathBuf,
    /// `sha1` or `sha256`.
    pub object_format: String,
    /// Obeys the checkout's own configuration as Foreman's user, so it is for use before a worker.
    pub git: Git,
}

impl Checkout {
    /// The checkout that holds `dir`.
    pub fn find(dir: &Path) -> Result<Self> {
        Self::find_with(git_in(dir)?, dir)
    }

    /// For the action, where the checkout belongs to the runner's user and not to Foreman's.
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

    /// The file that a run locks.
    pub fn lock_file(&self) -> PathBuf {
        self.git_dir.join(LOCK_FILE)
    }

    /// Where runs are kept by default, out of the reach of `git status` and `git clean`.
    pub fn runs_dir(&self) -> PathBuf {
        runs_dir_in(&self.common_dir)
    }
}

/// For the git directory that a repository's worktrees share.
pub fn runs_dir_in(common_dir: &Path) -> PathBuf {
    common_dir.join("foreman/runs")
}

fn git_in(dir: &Path) -> Result<Git> {
    ensure!(
        dir.is_dir(),
        "{} is not a directory: give `--repo` a git checkout",
        dir.display()
    );
    Git::new(&ExecEnv::inheriting(|_| false), dir)
}

/// git has one exit status for every failure, so libgit2 is asked whether there is a repository.
fn explain(error: GitError, dir: &Path) -> anyhow::Error {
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
