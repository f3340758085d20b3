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
    repo::{self, env_files},
    session::lookup,
    settings::Variables,
};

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

    /// Foreman's environment variables, with the secrets of the `.env` files in the root and in the
    /// agent's directory.
    ///
    /// Those secrets are only to be masked in what Foreman records and sends, so they are read in
    /// an untrusted folder too.
    pub fn variables(&self) -> Variables {
        let mut variables = Variables::of_process();
        let mut dirs = vec![&self.root, &self.cwd];
        dirs.dedup();
        for dir in dirs {
            // The agent may have removed the directory since the request.
            if let Err(error) = add_secrets_in(dir, &mut variables) {
                tracing::debug!("cannot look for `.env` files: {error}");
            }
        }
        variables
    }
}

/// Adds the secrets of each `.env` file that is directly in `dir`.
fn add_secrets_in(dir: &Path, variables: &mut Variables) -> std::io::Result<()> {
    for entry in fs_err::read_dir(dir)? {
        variables.add_secrets(env_files::secrets_in(&entry?.path()));
    }
    Ok(())
}
