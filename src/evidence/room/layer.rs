//! A layer: a saved copy of a project's untracked files, which no run can change.
//!
//! `verify`, the user's check command, runs in the room, a copy of the project, and needs files
//! that no git tree has, such as installed packages and `.env`. They are restored from a layer
//! before each run. One layer is taken from the checkout before the worker (the coding agent)
//! starts, and another from the room after an install. In a resumed run, earlier workers have had
//! the checkout already, so what they changed is taken from older copies or left out.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::{Path, PathBuf},
};

use anyhow::Result;
use fs_err::{self as fs, os::unix::fs::symlink};
use walkdir::WalkDir;

use super::{
    files,
    ignored::{self, UntrackedTreatment},
    relocate::Relocation,
};
use crate::{session::EarlierWorkers, temp_dir};

/// A larger directory is data, or a build that is quicker to repeat than to copy.
const MAX_COPIED_BYTES: u64 = 2 << 30;
/// A larger file is copied as it is, without the room's path in place of the checkout's.
const MAX_REWRITTEN_BYTES: u64 = 1 << 20;

/// The untracked files of a project at one moment, from which the room's are restored.
pub(super) struct UntrackedLayer {
    /// Where the copies are.
    dir: PathBuf,
    /// What is in `dir`. The order of the paths puts a directory before its content.
    entries: BTreeMap<PathBuf, EntryKind>,
    /// The files and directories that are too large to copy. The room gets a link to each original.
    pub linked: Vec<PathBuf>,
    /// The paths that are here as an earlier worker left them, for want of the user's version.
    pub as_left: BTreeSet<PathBuf>,
    /// The directories that only the room itself has, and that are never restored: builds, and
    /// dependencies that are too large to copy twice.
    pub kept: Vec<PathBuf>,
    /// Whether a file of an installed package is left out, because an earlier worker changed it.
    pub lacks_dependencies: bool,
}

/// What a layer holds at a path.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum EntryKind {
    Directory,
    /// A file or a symbolic link.
    File,
}

/// The project that a layer is taken from.
pub(super) struct LayerSource<'a> {
    /// Leads from the project's root to the room's.
    pub relocation: &'a Relocation,
    /// Whether git tracks the file, or a file under the directory.
    pub is_tracked: &'a dyn Fn(&Path) -> bool,
    /// Foreman's own directories, which may be inside the project.
    pub left_out: &'a [PathBuf],
    /// What is known about the workers of earlier runs, if this run resumes one.
    pub earlier: Option<&'a EarlierWorkers>,
}

impl UntrackedLayer {
    /// Copies the untracked files of `origin` into the new directory `dir`.
    pub fn take(origin: &LayerSource, dir: PathBuf) -> Result<Self> {
        fs::create_dir(&dir)?;
        let mut layer = Self {
            dir,
            entries: BTreeMap::new(),
            linked: Vec::new(),
            as_left: BTreeSet::new(),
            kept: Vec::new(),
            lacks_dependencies: false,
        };
        let root = &origin.relocation.from;
        let mut walk = WalkDir::new(root).min_depth(1).into_iter();
        while let Some(entry) = walk.next() {
            let entry = match entry {
                Ok(entry) => entry,
                // A service's files may be closed to Foreman, or gone by now.
                Err(error) => {
                    tracing::debug!("left out of the room: {error}");
                    continue;
                }
            };
            let path = entry.path().strip_prefix(root)?;
            // A tracked directory is still entered, since it may hold untracked files.
            if (origin.is_tracked)(path) {
                continue;
            }
            if !layer.add(origin, path)? && entry.file_type().is_dir() {
                walk.skip_current_dir();
            }
        }
        Ok(layer)
    }

    /// Each path from the project's root, with a directory before its content.
    pub fn entries(&self) -> impl Iterator<Item = (&Path, EntryKind)> {
        self.entries.iter().map(|(path, kind)| (&**path, *kind))
    }

    pub fn has_directory(&self, path: &Path) -> bool {
        self.entries.get(path) == Some(&EntryKind::Directory)
    }

    /// Copies the layer's file at `path` to the same path under `room`.
    pub fn copy_out(&self, path: &Path, room: &Path) -> io::Result<()> {
        files::copy(&self.dir.join(path), &room.join(path))
    }

    pub fn delete(self) -> io::Result<()> {
        temp_dir::remove(&self.dir)
    }

    /// Adds the untracked `path` in the way that suits it. Returns whether to add what is below it
    /// too.
    fn add(&mut self, origin: &LayerSource, path: &Path) -> Result<bool> {
        let root = &origin.relocation.from;
        let (original, copy) = (root.join(path), self.dir.join(path));
        // `Drop` is for what must not enter the room, such as a cache. `Keep` is for what stays
        // there from run to run, such as a build whose tool notices each change.
        let treatment = ignored::treatment(root, path);
        if treatment == UntrackedTreatment::Drop || origin.left_out.contains(&original) {
            return Ok(false);
        }
        if let Some(earlier) = origin.earlier
            && is_plain(&original)
            && earlier.have_changed(&original)
            && !self.takes_as_left(earlier, path)
        {
            self.add_as_it_was(earlier, path)?;
            return Ok(false);
        }
        // Below an untracked directory, that one's size has been measured already.
        let is_topmost = path.parent().is_none_or(|dir| !self.has_directory(dir));
        let is_too_large = is_topmost && files::is_larger_than(&original, MAX_COPIED_BYTES);
        let is_kept = match treatment {
            // So large a build starts afresh.
            UntrackedTreatment::Keep if is_too_large => return Ok(false),
            UntrackedTreatment::Keep => true,
            // Through a link, the dependencies would lead back to the checkout's source.
            _ => is_too_large && ignored::holds_dependencies(&original),
        };
        if is_kept {
            self.kept.push(path.into());
            return Ok(false);
        }
        // Its parent is tracked, so the walk has not made that in the layer.
        if is_topmost {
            fs::create_dir_all(copy.parent().unwrap_or(&self.dir))?;
        }
        let kind = if is_too_large {
            symlink(&original, &copy)?;
            self.linked.push(path.into());
            Some(EntryKind::File)
        } else {
            copy_relocated(origin.relocation, path, &copy)?
        };
        if let Some(kind) = kind {
            self.entries.insert(path.into(), kind);
        }
        Ok(kind == Some(EntryKind::Directory))
    }

    /// Whether a file that `earlier` workers changed goes in as it is. If so, notes that.
    fn takes_as_left(&mut self, earlier: &EarlierWorkers, path: &Path) -> bool {
        // There is a better version if the package can be installed again, or the user's was
        // copied.
        if ignored::is_in_a_package_dir(path) || earlier.originals.join(path).is_file() {
            return false;
        }
        // `used_as_left` has the user's files and directories that are better changed than absent.
        let top = path
            .ancestors()
            .find(|it| earlier.used_as_left.contains(*it));
        self.as_left.extend(top.map(PathBuf::from));
        top.is_some()
    }

    /// Adds the user's version of a file that `earlier` workers changed, if there is a copy of it.
    fn add_as_it_was(&mut self, earlier: &EarlierWorkers, path: &Path) -> Result<()> {
        self.lacks_dependencies |= ignored::is_installed(path);
        let (original, copy) = (earlier.originals.join(path), self.dir.join(path));
        if original.is_file() {
            fs::create_dir_all(copy.parent().unwrap_or(&self.dir))?;
            files::copy(&original, &copy)?;
            self.entries.insert(path.into(), EntryKind::File);
        }
        Ok(())
    }
}

/// Whether `path` is a file or a link, and no directory or socket.
fn is_plain(path: &Path) -> bool {
    path.is_symlink() || path.is_file()
}

/// Copies all of the directory at `path` from the checkout into the room.
pub(super) fn copy_directory(relocation: &Relocation, path: &Path) -> Result<()> {
    let entries = WalkDir::new(relocation.from.join(path)).follow_root_links(false);
    // As in a layer, what is closed to Foreman or has vanished is left out.
    for entry in entries.into_iter().flatten() {
        let path = entry.path().strip_prefix(&relocation.from)?;
        copy_relocated(relocation, path, &relocation.to.join(path))?;
    }
    Ok(())
}

/// Copies one file, link or empty directory, with the room's path in place of the checkout's.
///
/// Returns `None` if the original is gone, or cannot be read.
fn copy_relocated(
    relocation: &Relocation,
    path: &Path,
    copy: &Path,
) -> io::Result<Option<EntryKind>> {
    match copy_existing(relocation, path, copy) {
        // Another program has removed it meanwhile.
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result,
    }
}

fn copy_existing(
    relocation: &Relocation,
    path: &Path,
    copy: &Path,
) -> io::Result<Option<EntryKind>> {
    let original = relocation.from.join(path);
    let Ok(metadata) = fs::symlink_metadata(&original) else {
        return Ok(None);
    };
    if metadata.is_dir() {
        fs::create_dir_all(copy)?;
        return Ok(Some(EntryKind::Directory));
    }
    if metadata.is_symlink() {
        symlink(relocation.of_path(&fs::read_link(&original)?), copy)?;
    } else if !metadata.is_file() {
        // A socket or a pipe leads to a running service, which a copy would not.
        symlink(&original, copy)?;
    } else if let Err(error) = fs::File::open(&original) {
        // The checks could not read the original either.
        tracing::debug!("left out of the room: {error}");
        return Ok(None);
    } else if metadata.len() > MAX_REWRITTEN_BYTES || ignored::is_a_packages_own_file(path) {
        files::copy(&original, copy)?;
    } else {
        let mut content = fs::read(&original)?;
        // A path of another length would break a binary file.
        if !content.contains(&0) {
            content = relocation.in_bytes(&content);
        }
        fs::write(copy, content)?;
        files::set_attributes(copy, &metadata, metadata.modified()?)?;
    }
    Ok(Some(EntryKind::File))
}
