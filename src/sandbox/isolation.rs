//! Puts the tokens and the GitHub runner's files out of the worker's reach, and undoes that
//! afterwards.
//!
//! The worker, the agent that does the job, has an account of its own. Before it starts, the
//! runner's files are closed to that account, the tokens are taken out of git's configuration, and
//! the checkout becomes the worker's. Later steps of the workflow need all of it back.

use std::{
    fs::Permissions,
    io::{ErrorKind, Write},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use fs_err::{self as fs, os::unix::fs::OpenOptionsExt};
use serde::{Deserialize, Serialize};

use super::{git_config_backup::GitConfigBackup, git_credentials};
use crate::{model::RunId, process::Account, repo::Checkout, settings::Variables};

/// What the runner mounts in an action's container.
const MOUNTS: [&str; 5] = [
    "/github/home",
    "/github/workflow",
    "/github/file_commands",
    "/github/runner_temp",
    "/var/run/docker.sock",
];
/// The variables that name the runner's own files.
const COMMAND_FILES: [&str; 6] = [
    "GITHUB_OUTPUT",
    "GITHUB_ENV",
    "GITHUB_PATH",
    "GITHUB_STATE",
    "GITHUB_STEP_SUMMARY",
    "GITHUB_EVENT_PATH",
];
/// The permission bits of accounts that are neither the owner nor in the group.
const OTHERS: u32 = 0o007;

/// The original owners, modes and git configuration of all that is changed to isolate the worker.
///
/// It is also kept in a file, so that the action's post step, which GitHub runs at the end of the
/// job, can restore them if Foreman is killed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Isolation {
    /// The worker's account. `None` when it shares Foreman's.
    worker: Option<Account>,
    /// The checkout, and its git directory if that is elsewhere.
    roots: Vec<PathBuf>,
    /// Who owned the checkout at the start.
    owner: Account,
    git_config: GitConfigBackup,
    protected: Vec<ProtectedPath>,
    /// Where this record is kept.
    file: PathBuf,
}

/// A file or directory of the runner's that the worker must not reach.
#[derive(Clone, Serialize, Deserialize)]
struct ProtectedPath {
    path: PathBuf,
    original_mode: u32,
}

impl Isolation {
    /// Notes the present state, and saves it in a file.
    ///
    /// It changes nothing yet, so that every later change can be undone with [`Self::restore`].
    /// `run` only gives the file its name.
    pub fn record(
        checkout: &Checkout,
        worker: Option<Account>,
        variables: &Variables,
        run: &RunId,
    ) -> Result<Self> {
        let mut roots = vec![checkout.root.clone()];
        if !checkout.common_dir.starts_with(&checkout.root) {
            roots.push(checkout.common_dir.clone());
        }
        let protected = match worker {
            Some(worker) => paths_to_protect(checkout, worker, variables)?,
            None => Vec::new(),
        };
        // The post step runs in a new container, which shares only the runner's directories.
        let shared_dir = match variables.get("RUNNER_TEMP").map(PathBuf::from) {
            Some(dir) if dir.is_dir() => dir,
            _ => std::env::temp_dir(),
        };
        let isolation = Self {
            worker,
            owner: Account::owner_of(&checkout.root)?,
            git_config: GitConfigBackup::record(&roots)?,
            roots,
            protected,
            file: shared_dir.join(format!("foreman-{run}.json")),
        };
        isolation
            .save()
            .context("cannot record the state of the checkout")?;
        Ok(isolation)
    }

    /// Writes the record to a new file that only Foreman may read: git's configuration can hold a
    /// token.
    fn save(&self) -> Result<()> {
        let mut options = fs::OpenOptions::new();
        let mut file = options
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&self.file)?;
        Ok(file.write_all(&serde_json::to_vec(self)?)?)
    }

    /// The file to give to [`Self::restore_from`].
    pub fn file(&self) -> &Path {
        &self.file
    }

    /// The checkout, and its git directory if that is elsewhere.
    pub(super) fn roots(&self) -> &[PathBuf] {
        &self.roots
    }

    pub(super) fn worker(&self) -> Option<Account> {
        self.worker
    }

    /// Closes the runner's files to other accounts, and takes the tokens out of git's
    /// configuration.
    pub fn hide_secrets(&self) -> Result<()> {
        for ProtectedPath {
            path,
            original_mode,
        } in &self.protected
        {
            fs::set_permissions(path, Permissions::from_mode(original_mode & !OTHERS))?;
        }
        for path in self.git_config.config_files() {
            git_credentials::remove_from(path)
                .with_context(|| format!("cannot take the token out of {}", path.display()))?;
        }
        Ok(())
    }

    /// Makes the worker the owner of the checkout, if it has an account of its own.
    pub(super) fn hand_over_checkout(&self) -> Result<()> {
        match self.worker {
            Some(worker) => self.give_checkout_to(worker),
            None => Ok(()),
        }
    }

    fn give_checkout_to(&self, account: Account) -> Result<()> {
        self.roots
            .iter()
            .try_for_each(|root| account.take_over(root))
    }

    /// Puts everything back, and then removes the record's file. No process of the worker's may be
    /// alive.
    ///
    /// It tries every part, whatever becomes of the others, and returns the first error.
    pub fn restore(&self) -> Result<()> {
        let mut results = vec![self.git_config.restore(&self.roots)];
        if self.worker.is_some() {
            results.push(self.give_checkout_to(self.owner));
        }
        results.extend(self.protected.iter().map(ProtectedPath::restore));
        for result in results {
            result.context("cannot restore the checkout")?;
        }
        Ok(fs::remove_file(&self.file)?)
    }

    /// Restores what a main step that was killed has recorded in `file`. The GitHub Action's post
    /// step calls this.
    pub fn restore_from(file: &Path) -> Result<()> {
        match fs::read(file) {
            Ok(bytes) => serde_json::from_slice::<Self>(&bytes)?.restore(),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                // The main step removes the file when it has restored everything itself.
                tracing::debug!("nothing to restore: {error}");
                Ok(())
            }
            Err(error) => Err(error).context("cannot restore the checkout"),
        }
    }
}

impl ProtectedPath {
    fn restore(&self) -> Result<()> {
        match fs::set_permissions(&self.path, Permissions::from_mode(self.original_mode)) {
            // The post step's container has other command files.
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => Ok(result?),
        }
    }
}

/// The runner's files that exist here, each with its present mode. It fails if `worker` owns one or
/// is in its group, since closing it to others would then not help.
fn paths_to_protect(
    checkout: &Checkout,
    worker: Account,
    variables: &Variables,
) -> Result<Vec<ProtectedPath>> {
    let mut candidates: Vec<PathBuf> = MOUNTS.iter().map(PathBuf::from).collect();
    for name in COMMAND_FILES {
        candidates.extend(variables.get(name).map(PathBuf::from));
    }
    candidates.extend(git_credentials::included_files(&checkout.git)?);
    if let Some(workspace) = variables.get("GITHUB_WORKSPACE") {
        candidates.extend(git_credentials::other_configs(
            workspace.as_ref(),
            &[&checkout.root, &checkout.common_dir],
        ));
    }
    candidates.extend(variables.get("RUNNER_TEMP").map(PathBuf::from));

    let mut protected = Vec::new();
    for path in candidates {
        // The container action and the host action each have only some of these, and what root
        // cannot find, the worker cannot open.
        let Ok(metadata) = path.metadata() else {
            continue;
        };
        // The worker has to pass through these to reach its own files.
        if checkout.root.starts_with(&path) || std::env::temp_dir().starts_with(&path) {
            continue;
        }
        ensure!(
            metadata.uid() != worker.uid && metadata.gid() != worker.gid,
            "`worker-user` owns {}, which it must not reach: choose another account",
            path.display()
        );
        protected.push(ProtectedPath {
            path,
            original_mode: metadata.mode(),
        });
    }
    Ok(protected)
}
