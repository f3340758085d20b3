//! The folder that an agent works in. Nothing here starts a program, since it may not be trusted.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::trust;
use crate::{
    repo::{self, ignored},
    session::lookup,
    settings::Variables,
};

/// Where a request was made.
#[derive(Clone, Serialize, Deserialize)]
pub struct Place {
    cwd: PathBuf,
    /// The checkout's, or else `cwd`.
    pub root: PathBuf,
    pub runs_dir: PathBuf,
    pub is_trusted: bool,
}

impl Place {
    pub fn of(cwd: &Path) -> Result<Self> {
        let checkout = git2::Repository::discover(cwd).ok().and_then(|repository| {
            let root = repository.workdir()?.canonicalize().ok()?;
            // A repository's own configuration can name any directory as its working tree.
            let holds_cwd = cwd.canonicalize().ok()?.starts_with(&root);
            holds_cwd.then(|| (root, repo::runs_dir_in(repository.commondir())))
        });
        let is_trusted = checkout
            .as_ref()
            .is_some_and(|(root, _)| trust::is_trusted(root));
        let (root, runs_dir) = match checkout {
            Some(found) => found,
            None => (
                cwd.into(),
                lookup::other_runs_dir().context("there is no home directory: set HOME")?,
            ),
        };
        Ok(Self {
            cwd: cwd.into(),
            root,
            runs_dir,
            is_trusted,
        })
    }

    /// Foreman's environment, with the secrets of the `.env` files at hand.
    pub fn variables(&self) -> Variables {
        let mut variables = Variables::of_process();
        let mut dirs = vec![&self.root, &self.cwd];
        dirs.dedup();
        for entry in dirs
            .into_iter()
            .flat_map(|dir| dir.read_dir())
            .flatten()
            .flatten()
        {
            variables.add_secrets(ignored::secrets_in(&entry.path()));
        }
        variables
    }
}
