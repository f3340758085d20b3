//! Finds the user's repository.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use bstr::ByteSlice;

use super::Git;
use crate::process::ExecEnv;

#[derive(Clone)]
pub struct Checkout {
    pub root: PathBuf,
    pub git_dir: PathBuf,
    /// Differs from `git_dir` in a linked worktree.
    pub common_dir: PathBuf,
    pub object_format: String,
    /// Obeys the checkout's own configuration as Foreman's user, so it is for use before a worker.
    pub git: Git,
}

impl Checkout {
    /// `any_owner` is for the action, where the checkout belongs to the runner's user.
    pub fn find(dir: &Path, any_owner: bool) -> Result<Self> {
        ensure!(dir.is_dir(), "{} is not a directory: give `--repo` a git checkout", dir.display());
        let mut git = Git::new(&ExecEnv::inheriting(|_| false), dir)?;
        if any_owner {
            git = git.config("safe.directory", "*");
        }
        let query = [
            "rev-parse",
            "--path-format=absolute",
            "--show-toplevel",
            "--git-dir",
            "--git-common-dir",
            "--show-object-format",
        ];
        let found = git.run_with_stdin(&query, &[]).map_err(|error| {
            if error.to_string().contains("not a git repository") {
                let dir = std::path::absolute(dir).unwrap_or_else(|_| dir.into());
                anyhow!(
                    "{} is not in a git repository: run `git init` and commit, or check out the code first",
                    dir.display()
                )
            } else {
                error.context(format!("cannot use {} as a git checkout", dir.display()))
            }
        })?;
        let paths: Vec<_> = found.lines().map(|line| line.to_path_lossy().into_owned()).collect();
        let [root, git_dir, common_dir, format] =
            <[PathBuf; 4]>::try_from(paths).map_err(|_| anyhow!("git is too old: install version 2.31 or later"))?;
        let object_format = format.display().to_string();
        let checkout = Self { git: git.inside(&root), root, git_dir, common_dir, object_format };
        checkout.resolve("HEAD").ok().context("the repository has no commit yet: make a first commit")?;
        Ok(checkout)
    }

    pub fn resolve(&self, revision: &str) -> Result<String> {
        let commit = format!("{revision}^{{commit}}");
        let found = self.git.text(&["rev-parse", "--verify", "--end-of-options", &commit]);
        found.map_err(|_| anyhow!("`{revision}` is not a commit in this checkout: check the name, or fetch it"))
    }

    /// Where runs are kept by default, out of the reach of `git status` and `git clean`.
    pub fn runs_dir(&self) -> PathBuf {
        self.common_dir.join("foreman/runs")
    }
}
