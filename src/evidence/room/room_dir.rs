//! The directory that holds the room, which is the copy of the project in which the checks run.
//!
//! ```text
//! fs/        each copied directory, at its own full path
//! layers/    backups of untracked files, which only Foreman reads
//! scratch/   hooks, results and builds that belong outside the project
//! receipts   in a kept room, what shows that a file is still as Foreman wrote it
//! seals      in a kept room, the same for a whole directory
//! ```
//!
//! It is temporary, except in a plugin. There each check is a new process, which would otherwise
//! copy all the dependencies again.

use std::{
    collections::{HashMap, HashSet},
    fs::{File, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use fs_err as fs;
use nix::unistd::{AccessFlags, access};

use super::files;
use crate::{
    process::Account,
    temp_dir::{self, TempDir},
};

const RECEIPTS: &str = "receipts";
const SEALS: &str = "seals";

/// The room's directory, which no other Foreman uses while this exists.
pub(super) struct RoomDir {
    path: PathBuf,
    /// Who runs the checks, if not Foreman's own account.
    pub owner: Option<Account>,
    hold: Hold,
}

/// What shows that the room's files are still as Foreman wrote them.
#[derive(Default)]
pub(super) struct KnownFiles {
    pub receipts: HashSet<u64>,
    pub seals: HashMap<u64, u64>,
}

/// What keeps other processes of Foreman's away from the directory.
enum Hold {
    Temporary { _dir: TempDir },
    Kept { _lock: File },
}

impl RoomDir {
    /// Opens the directory `kept_in`, or else makes a temporary one.
    pub fn open(kept_in: Option<&Path>, owner: Option<Account>) -> Result<Self> {
        let (path, hold) = if let Some(dir) = kept_in {
            fs::create_dir_all(dir)?;
            let lock = File::open(dir)?;
            // A check that was cancelled may take a moment to end.
            lock.lock()?;
            (fs::canonicalize(dir)?, Hold::Kept { _lock: lock })
        } else {
            let dir = TempDir::new("room")?;
            (dir.path().into(), Hold::Temporary { _dir: dir })
        };
        let dir = Self { path, owner, hold };
        // The modes are set outright, so that no umask shuts the checks' account out.
        for (new, mode) in [(dir.layers(), 0o700), (dir.scratch(), 0o755)] {
            temp_dir::remove(&new)?;
            fs::create_dir(&new)?;
            fs::set_permissions(&new, Permissions::from_mode(mode))?;
        }
        dir.ensure_programs_can_run()?;
        Ok(dir)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn copies(&self) -> PathBuf {
        self.path.join("fs")
    }

    pub fn layers(&self) -> PathBuf {
        self.path.join("layers")
    }

    pub fn scratch(&self) -> PathBuf {
        self.path.join("scratch")
    }

    /// An empty directory under the scratch directory, which a check can write to.
    pub fn fresh_dir(&self, name: &str) -> Result<PathBuf> {
        let dir = self.scratch().join(name);
        temp_dir::remove(&dir)?;
        fs::create_dir(&dir)?;
        files::hand_over(&dir, self.owner)?;
        Ok(dir)
    }

    /// Lets the account of the checks pass through the directory.
    pub fn let_in(&self) -> Result<()> {
        // If this process is killed, the next must not take a directory for unchanged.
        temp_dir::remove(&self.path.join(SEALS))?;
        self.set_mode(0o711)
    }

    pub fn shut_out(&self) -> Result<()> {
        self.set_mode(0o700)
    }

    pub fn is_kept(&self) -> bool {
        matches!(self.hold, Hold::Kept { .. })
    }

    /// What an earlier process has left. Without it, every file is only written again.
    pub fn read_what_is_known(&self) -> KnownFiles {
        let seals = self.read_numbers(SEALS);
        let (pairs, _) = seals.as_chunks();
        KnownFiles {
            receipts: self.read_numbers(RECEIPTS).into_iter().collect(),
            seals: pairs.iter().map(|[key, seal]| (*key, *seal)).collect(),
        }
    }

    /// Leaves `known` for the next process.
    pub fn leave(&self, known: &KnownFiles) -> Result<()> {
        self.write_numbers(RECEIPTS, known.receipts.iter())?;
        self.write_numbers(
            SEALS,
            known.seals.iter().flat_map(|(key, seal)| [key, seal]),
        )
    }

    fn read_numbers(&self, name: &str) -> Vec<u64> {
        let bytes = fs::read(self.path.join(name)).unwrap_or_default();
        let (numbers, _) = bytes.as_chunks();
        numbers.iter().copied().map(u64::from_le_bytes).collect()
    }

    fn write_numbers<'a>(&self, name: &str, numbers: impl Iterator<Item = &'a u64>) -> Result<()> {
        let bytes: Vec<_> = numbers.flat_map(|it| it.to_le_bytes()).collect();
        Ok(fs::write(self.path.join(name), bytes)?)
    }

    fn set_mode(&self, mode: u32) -> Result<()> {
        if self.owner.is_some() {
            fs::set_permissions(&self.path, Permissions::from_mode(mode))?;
        }
        Ok(())
    }

    /// Fails on a file system that is mounted with `noexec`, where no file may be run whatever its
    /// mode (access(2)).
    fn ensure_programs_can_run(&self) -> Result<()> {
        let probe = self.layers().join("probe");
        fs::write(&probe, "#!/bin/sh\n")?;
        fs::set_permissions(&probe, Permissions::from_mode(0o700))?;
        let parent = self.path.parent().context("the room has no parent")?;
        ensure!(
            access(&probe, AccessFlags::X_OK).is_ok(),
            "no program can run in {}, which is mounted with `noexec`",
            parent.display()
        );
        Ok(())
    }
}
