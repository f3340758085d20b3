//! Finds out in which folder a person's own coding agent is working. The agent's plugin calls
//! `foreman hook` each time that the person types a request, and that is when this runs.
//!
//! The folder may be anybody's, such as a fresh clone, so nothing here starts a program, not even
//! git. Foreman uses a repository's settings and runs its code only if the person has marked it as
//! *trusted*, with `foreman trust`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::trust;
use crate::{
    repo::{self, EnvSecrets},
    secrets,
    session::lookup,
};

/// The person waits for the search, which takes about a second for this many entries.
const MAX_ENTRIES_IN_A_CHECKOUT: usize = 500_000;

/// Where a request was made.
#[derive(Clone, Serialize, Deserialize)]
pub struct AgentFolder {
    cwd: PathBuf,
    /// The root of the checkout, or `cwd` if that is in no repository.
    pub root: PathBuf,
    /// Where the runs of this folder are recorded.
    pub runs_dir: PathBuf,
    pub is_trusted: bool,
}

impl AgentFolder {
    /// Looks at the agent's working directory `cwd`.
    pub fn of(cwd: &Path) -> Result<Self> {
        // Whatever keeps the folder from being read as a checkout, it is then an untrusted folder,
        // in which Foreman runs no checks but can still tell from the agent's last words whether
        // it stopped early.
        match Self::in_a_checkout(cwd) {
            Ok(place) => return Ok(place),
            Err(error) => tracing::debug!("the agent works in no checkout: {error:#}"),
        }
        Ok(Self {
            cwd: cwd.into(),
            root: cwd.into(),
            runs_dir: lookup::other_runs_dir().context("there is no home directory: set HOME")?,
            is_trusted: false,
        })
    }

    fn in_a_checkout(cwd: &Path) -> Result<Self> {
        let repository = git2::Repository::discover(cwd)?;
        let root = repository
            .workdir()
            .context("the repository is bare")?
            .canonicalize()?;
        // A repository can name any directory as its working tree, a trusted one included: see
        // `core.worktree` in `git-config(1)`.
        ensure!(
            cwd.canonicalize()?.starts_with(&root),
            "the repository's working tree is elsewhere"
        );
        Ok(Self {
            cwd: cwd.into(),
            runs_dir: repo::runs_dir_in(repository.commondir()),
            is_trusted: trust::is_trusted(&root),
            root,
        })
    }

    /// How many directory entries are searched for `.env` files at a request and at a reply.
    pub fn entries_to_search(&self) -> usize {
        // A folder that is no checkout may be the person's whole home.
        if self.root.join(".git").exists() {
            MAX_ENTRIES_IN_A_CHECKOUT
        } else {
            EnvSecrets::QUICK
        }
    }

    /// The `.env` files that `text` names, such as a command or the input of a tool.
    pub fn env_files_named_in(&self, text: &str) -> Vec<PathBuf> {
        let words = text.split(|c: char| c.is_whitespace() || "\"'`=;,<>|&()".contains(c));
        let paths = words.map(Path::new).filter(|it| secrets::is_env_file(it));
        paths
            .flat_map(|path| [self.cwd.join(path), self.root.join(path)])
            .collect()
    }
}
