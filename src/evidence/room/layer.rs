//! A copy of a project's untracked files that no run can change.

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
/// No larger file is searched for the checkout's path.
const MAX_REWRITTEN_BYTES: u64 = 1 << 20;

/// The untracked files of a project at one moment, from which the room's are restored.
pub(super) struct UntrackedLayer {
    dir: PathBuf,
    /// By path from the project's root, so that a directory comes before its content.
    entries: BTreeMap<PathBuf, EntryKind>,
    /// Too large to copy, so the room reaches the original through a link.
    pub linked: Vec<PathBuf>,
    /// An earlier worker changed these, and there is no copy of the user's version.
    pub as_left: BTreeSet<PathBuf>,
    /// Builds, and dependencies too large to copy twice. Only the room itself has those.
    pub kept: Vec<PathBuf>,
    /// A file of an installed package is left out, because an earlier worker changed it.
    pub lacks_dependencies: bool,
}

/// What a layer holds at a path.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum EntryKind {
    Directory,
    /// Or a link.
    File,
}

/// The project that a layer is taken from.
pub(super) struct LayerSource<'a> {
    /// From its root to the room's.
    pub relocation: &'a Relocation,
    /// Whether git tracks the file, or a file under the directory.
    pub is_tracked: &'a dyn Fn(&Path) -> bool,
    /// Foreman's own directories, which may be inside it.
    pub left_out: &'a [PathBuf],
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
            // A service's files may be closed to Foreman, or gone by now.
            let Ok(entry) = entry else { continue };
            let path = entry.path().strip_prefix(root)?;
            if (origin.is_tracked)(path) {
                continue;
            }
            if !layer.add(origin, path)? && entry.file_type().is_dir() {
                walk.skip_current_dir();
            }
        }
        Ok(layer)
    }

    pub fn entries(&self) -> impl Iterator<Item = (&Path, EntryKind)> {
        self.entries.iter().map(|(path, kind)| (&**path, *kind))
    }

    pub fn has_directory(&self, path: &Path) -> bool {
        self.entries.get(path) == Some(&EntryKind::Directory)
    }

    pub fn copy_out(&self, path: &Path, room: &Path) -> io::Result<()> {
        files::copy(&self.dir.join(path), &room.join(path))
    }

    pub fn delete(self) -> io::Result<()> {
        temp_dir::remove(&self.dir)
    }

    /// Returns whether what is below `path` is to be added too.
    fn add(&mut self, origin: &LayerSource, path: &Path) -> Result<bool> {
        let root = &origin.relocation.from;
        let (original, copy) = (root.join(path), self.dir.join(path));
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
            UntrackedTreatment::Keep if is_too_large => return Ok(false),
            UntrackedTreatment::Keep => true,
            _ => is_too_large && ignored::holds_dependencies(&original),
        };
        if is_kept {
            self.kept.push(path.into());
            return Ok(false);
        }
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
        self.entries.extend(kind.map(|kind| (path.into(), kind)));
        Ok(kind == Some(EntryKind::Directory))
    }

    /// Whether a file that `earlier` workers changed goes in as it is. If so, notes that.
    fn takes_as_left(&mut self, earlier: &EarlierWorkers, path: &Path) -> bool {
        // Packages are installed again.
        if ignored::is_in_a_package_dir(path) || earlier.originals.join(path).is_file() {
            return false;
        }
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

/// A file or a link, and no directory or socket.
fn is_plain(path: &Path) -> bool {
    path.is_symlink() || path.is_file()
}

/// Copies all of the directory at `path` from the checkout into the room.
pub(super) fn copy_directory(relocation: &Relocation, path: &Path) -> Result<()> {
    let entries = WalkDir::new(relocation.from.join(path)).follow_root_links(false);
    for entry in entries.into_iter().flatten() {
        let path = entry.path().strip_prefix(&relocation.from)?;
        copy_relocated(relocation, path, &relocation.to.join(path))?;
    }
    Ok(())
}

/// Copies one file, link or empty directory. `None` if the original cannot be read.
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
        // A socket or a pipe leads to a running service.
        symlink(&original, copy)?;
    } else if fs::File::open(&original).is_err() {
        return Ok(None);
    } else if metadata.len() > MAX_REWRITTEN_BYTES || ignored::is_a_packages_own_file(path) {
        files::copy(&original, copy)?;
    } else {
        let mut content = fs::read(&original)?;
        if !content.contains(&0) {
            content = relocation.in_bytes(&content);
        }
        fs::write(copy, content)?;
        files::set_attributes(copy, &metadata, metadata.modified()?)?;
    }
    Ok(Some(EntryKind::File))
}
