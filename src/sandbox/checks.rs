//! Keeps what the worker (the agent that does the job) writes outside the checkout from the
//! project's checks, in a GitHub Action.
//!
//! The two share an account. But the checks have a temporary directory of their own, and a home of
//! their own: a copy of the one that the user's `setup` script left. Toolchains, virtual
//! environments and builds hold the home's path in too many places to rewrite, so the two homes
//! take turns at that one path. In the host action the checks also have their own copies of the
//! runner's toolchains and caches, which are mounts.

use std::{
    collections::BTreeSet,
    fs::{File, Permissions},
    io::{self, ErrorKind},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::{Context, Result};
use fs_err as fs;
use walkdir::WalkDir;

use super::environment;
use crate::{
    network::Proxy,
    process::{Confinement, ExecEnv},
    temp_dir,
};

/// What the checks have in place of the worker's. The verifier, the agent that reviews the work,
/// counts as one of them.
pub struct ChecksSandbox {
    /// The way out of a restricted network. `None` on an open one.
    pub proxy: Option<Arc<Proxy>>,
    pub(super) confinement: Option<Arc<dyn Confinement>>,
    pub(super) homes: TwoHomes,
    pub(super) temp: ChecksTemp,
}

impl ChecksSandbox {
    /// Turns a copy of the worker's environment into that of the checks.
    pub fn adopt(&self, exec: &mut ExecEnv) {
        exec.confinement = self.confinement.clone();
        environment::use_temp_dir(exec, &self.temp.as_seen);
    }

    /// Puts the checks' home in place, and empties their temporary directory. No program of the
    /// worker's or of the checks' may be running.
    pub fn enter(&self) -> Result<()> {
        self.homes
            .put_in_place(HomeOf::Checks)
            .context("cannot give the checks their home")?;
        self.temp
            .empty()
            .context("cannot empty the checks' temporary directory")
    }

    /// Puts the worker's home back, if it is not in place.
    pub fn leave(&self) -> Result<()> {
        self.homes
            .put_in_place(HomeOf::Worker)
            .context("cannot give the worker its home back")
    }

    /// How often programs have so far missed a host, because they did not know of the proxy or did
    /// not know to go around it.
    pub fn missed_hosts(&self) -> usize {
        let lookups = self.confinement.iter().map(|it| it.failed_lookups());
        let refusals = self.proxy.iter().map(|it| it.refused_requests());
        lookups.chain(refusals).sum()
    }
}

/// Whose home a directory is.
#[derive(Clone, Copy, PartialEq)]
enum HomeOf {
    Worker,
    Checks,
}

/// The worker's home and the checks', of which one at a time is at the path in `HOME`.
pub(super) struct TwoHomes {
    path: PathBuf,
    /// Holds the other one. Only Foreman can enter it.
    aside: PathBuf,
    in_place: Mutex<HomeOf>,
}

impl TwoHomes {
    /// Copies the worker's home at `path` into the directory `aside`, for the account of `exec`.
    pub fn by_copying(path: &Path, aside: &Path, exec: &ExecEnv) -> Result<Self> {
        let homes = Self {
            path: path.into(),
            aside: aside.into(),
            in_place: Mutex::new(HomeOf::Worker),
        };
        let copy = homes.place_aside(HomeOf::Checks);
        for entry in WalkDir::new(path) {
            let copied = entry.map_err(io::Error::from).and_then(|entry| {
                let name = entry.path().strip_prefix(path).map_err(io::Error::other)?;
                copy_entry(entry.path(), &copy.join(name))
            });
            match copied {
                // A server that `setup` has started may remove its files at any time.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                result => result.context(
                    "cannot copy the worker's home for the checks: free some space, or have `setup` install less there",
                )?,
            }
        }
        exec.own(&copy)?;
        Ok(homes)
    }

    fn place_aside(&self, owner: HomeOf) -> PathBuf {
        self.aside.join(match owner {
            HomeOf::Worker => "workers-home",
            HomeOf::Checks => "checks-home",
        })
    }

    fn put_in_place(&self, wanted: HomeOf) -> io::Result<()> {
        let mut in_place = self.in_place.lock().unwrap_or_else(PoisonError::into_inner);
        if *in_place != wanted {
            fs::rename(&self.path, self.place_aside(*in_place))?;
            fs::rename(self.place_aside(wanted), &self.path)?;
            *in_place = wanted;
        }
        Ok(())
    }
}

/// Copies one entry of a directory, without what is in it.
fn copy_entry(from: &Path, to: &Path) -> io::Result<()> {
    let original = fs::symlink_metadata(from)?;
    if original.is_dir() {
        fs::create_dir(to)?;
        // The owner keeps the right to write, since the directory has yet to be filled.
        let mode = original.permissions().mode() | 0o700;
        fs::set_permissions(to, Permissions::from_mode(mode))
    } else if original.is_symlink() {
        fs::os::unix::fs::symlink(fs::read_link(from)?, to)
    } else if original.is_file() {
        reflink_copy::reflink_or_copy(from, to)?;
        // Build tools take a file with a new time for a changed one.
        File::open(to)?.set_modified(original.modified()?)
    } else {
        // A server is reached through any hard link to its socket.
        fs::hard_link(from, to)
    }
}

/// The temporary directory of the checks. It is Foreman's, so no program can put a link in its
/// place.
pub(super) struct ChecksTemp {
    /// Its path for the checks.
    as_seen: PathBuf,
    /// Its path for Foreman.
    real: PathBuf,
    /// What it held at the start, which in the host action may be the way to a mount.
    kept: BTreeSet<PathBuf>,
}

impl ChecksTemp {
    pub fn new(as_seen: &Path, real: &Path) -> io::Result<Self> {
        Ok(Self {
            as_seen: as_seen.into(),
            real: real.into(),
            kept: entries_of(real)?,
        })
    }

    fn empty(&self) -> io::Result<()> {
        let entries = entries_of(&self.real)?;
        let mut new = entries.difference(&self.kept);
        new.try_for_each(|path| temp_dir::remove(path))
    }
}

fn entries_of(dir: &Path) -> io::Result<BTreeSet<PathBuf>> {
    fs::read_dir(dir)?.map(|entry| Ok(entry?.path())).collect()
}
