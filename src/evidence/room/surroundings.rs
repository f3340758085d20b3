//! Makes the paths that lead out of the room lead where they do from the user's checkout.
//!
//! The room is the copy of the project in which the checks run. A project may depend on
//! `../another`, and Node, Cargo and many linters look for files in every directory above. So the
//! copy lies below a copy of each of those directories, in which every other entry is a link to the
//! real one.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs::Permissions,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::Result;
use fs_err::{self as fs, os::unix::fs::symlink};

use super::{files, relocate::Relocation};
use crate::{process::Account, temp_dir};

/// The most entries of one directory that get a link.
const MAX_LINKS: usize = 10_000;

/// The directories above the copied ones.
pub(super) struct RoomSurroundings {
    /// What each is to hold. The order of the paths puts a directory before those in it.
    dirs: BTreeMap<PathBuf, BTreeMap<OsString, Neighbour>>,
    /// Who runs the checks, if not Foreman's own account.
    owner: Option<Account>,
}

/// One entry of a directory above the room.
enum Neighbour {
    /// A link with this target.
    Link(PathBuf),
    /// A directory on the way down to a copy.
    Ancestor,
    /// The copy of the checkout, or of another directory.
    Copy,
}

impl RoomSurroundings {
    /// Notes what lies around the originals now. Nothing is written until [`Self::restore`].
    pub fn record(relocation: &Relocation, owner: Option<Account>) -> Self {
        let mut dirs = BTreeMap::new();
        for original in &relocation.originals {
            let mut kind = Neighbour::Copy;
            for dir in original.ancestors() {
                if let (Some(parent), Some(name)) = (dir.parent(), dir.file_name()) {
                    let entries = dirs.entry(relocation.copy_of(parent));
                    let entries = entries.or_insert_with(|| links_to(parent, relocation));
                    entries.insert(name.into(), kind);
                    kind = Neighbour::Ancestor;
                }
            }
        }
        Self { dirs, owner }
    }

    /// Makes the directories and the links, and deletes what a check has put beside them.
    pub fn restore(&self) -> Result<()> {
        // A check may build in `../build`. With the sticky bit it cannot move what is Foreman's.
        let mode = if self.owner.is_some() { 0o1777 } else { 0o755 };
        for (dir, wanted) in &self.dirs {
            fs::create_dir_all(dir)?;
            fs::set_permissions(dir, Permissions::from_mode(mode))?;
            for entry in fs::read_dir(dir)? {
                let (entry, path) = entry.map(|it| (it.file_name(), it.path()))?;
                if !wanted.get(&entry).is_some_and(|it| it.is_at(&path)) {
                    temp_dir::remove(&path)?;
                }
            }
            for (name, neighbour) in wanted {
                self.make_if_missing(&dir.join(name), neighbour)?;
            }
        }
        Ok(())
    }

    fn make_if_missing(&self, path: &Path, neighbour: &Neighbour) -> Result<()> {
        if path.symlink_metadata().is_ok() {
            return Ok(());
        }
        match neighbour {
            Neighbour::Link(target) => symlink(target, path)?,
            Neighbour::Ancestor => fs::create_dir(path)?,
            Neighbour::Copy => {
                fs::create_dir(path)?;
                // The mode is set outright, so that no umask shuts the checks' account out.
                fs::set_permissions(path, Permissions::from_mode(0o755))?;
                files::hand_over(path, self.owner)?;
            }
        }
        Ok(())
    }
}

impl Neighbour {
    fn is_at(&self, path: &Path) -> bool {
        match self {
            Self::Link(target) => path.read_link().is_ok_and(|found| found == *target),
            Self::Ancestor | Self::Copy => path.symlink_metadata().is_ok_and(|it| it.is_dir()),
        }
    }
}

/// A link for each entry of `dir`. If that cannot be listed there are none, which most projects
/// never notice.
fn links_to(dir: &Path, relocation: &Relocation) -> BTreeMap<OsString, Neighbour> {
    let entries = dir.read_dir().into_iter().flatten().flatten();
    let mut links = BTreeMap::new();
    for entry in entries.take(MAX_LINKS) {
        let is_a_link = entry.file_type().is_ok_and(|it| it.is_symlink());
        // A neighbour may be another name for the checkout, and must then lead to its copy.
        let target = if is_a_link {
            relocation.of_path(&entry.path())
        } else {
            entry.path()
        };
        links.insert(entry.file_name(), Neighbour::Link(target));
    }
    links
}
