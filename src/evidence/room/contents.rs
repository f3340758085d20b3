//! Knows what the files of one copied directory should be, and puts them back after a run.
//!
//! The room is the copy of the project in which `verify`, the user's check command, runs. Its
//! tracked files come from a git tree, and the others from a *layer*, which is the untracked files
//! at one moment. For each file that it writes, Foreman keeps a *receipt*: a hash of the path, the
//! version, and what the file system says about the file. So a reset can tell what a run has touched
//! without reading any file, and writes only what differs.

use std::{
    collections::HashSet,
    fs::Metadata,
    io::ErrorKind,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
};

use anyhow::Result;
use fs_err as fs;

use super::{
    builds,
    files::{self, FileVersion},
    ignored::{self, UntrackedTreatment},
    layer::{Placement, UntrackedLayer},
    relocate::Relocation,
    tracked::TrackedFiles,
};
use crate::{process::Account, temp_dir};

/// The files in the copy of one directory. All paths are from its root.
pub(super) struct Contents {
    pub root: PathBuf,
    relocation: Relocation,
    /// Who runs the checks in the room, if not Foreman's own account.
    owner: Option<Account>,
    /// A file that has no receipt here is not as Foreman wrote it.
    pub receipts: HashSet<u64>,
    /// The directories that are known to be real ones, since the latest reset began.
    real_dirs: HashSet<PathBuf>,
}

/// How much of the room a reset leaves as it is.
#[derive(Clone, Copy)]
pub(super) struct ResetScope {
    /// Whether the packages are known to be right, so that they need no look.
    pub trusts_packages: bool,
    /// Whether a directory that CMake or Meson has configured stays.
    pub keeps_builds: bool,
}

/// What a look through the room has found.
pub(super) struct Scan {
    /// For each tracked file by its position, whether it is right.
    has_tracked: Vec<bool>,
    /// The same for each file of the layer.
    has_untracked: Vec<bool>,
    /// The receipts of the files that are right.
    receipts: HashSet<u64>,
    /// Whether a configured build was left in place.
    pub has_kept_a_build: bool,
}

impl Scan {
    /// The tracked files that have to be written.
    pub fn missing(&self, tracked: &TrackedFiles) -> Vec<PathBuf> {
        let files = tracked.files.keys().zip(&self.has_tracked);
        let missing = files.filter(|(_, is_right)| !**is_right);
        missing.map(|(path, _)| path.clone()).collect()
    }
}

impl Contents {
    pub fn new(root: PathBuf, relocation: &Relocation, owner: Option<Account>) -> Self {
        Self {
            root,
            relocation: relocation.clone(),
            owner,
            receipts: HashSet::new(),
            real_dirs: HashSet::new(),
        }
    }

    /// Whether the file at `path` is still the `version` that Foreman put there.
    pub fn is_as_placed(&self, path: &Path, version: FileVersion) -> bool {
        let found = self.root.join(path).symlink_metadata();
        found.is_ok_and(|found| self.receipts.contains(&receipt(path, version, &found)))
    }

    /// Deletes all that is not as `tracked` and `layer` have it, and notes what is left.
    pub fn remove_strays(
        &mut self,
        tracked: &TrackedFiles,
        layer: &UntrackedLayer,
        scope: ResetScope,
    ) -> Result<Scan> {
        let mut scan = Scan {
            has_tracked: vec![false; tracked.files.len()],
            has_untracked: vec![false; layer.survey.files.len()],
            receipts: HashSet::with_capacity(self.receipts.len()),
            has_kept_a_build: false,
        };
        self.real_dirs.clear();
        let mut pending = vec![PathBuf::new()];
        while let Some(dir) = pending.pop() {
            for entry in fs::read_dir(self.root.join(&dir))? {
                let entry = entry?;
                let (path, found) = (dir.join(entry.file_name()), entry.metadata()?);
                if !found.is_dir() {
                    if !self.note_if_right(&path, &found, tracked, layer, &mut scan) {
                        temp_dir::remove(&entry.path())?;
                    }
                } else if !tracked.has_dir(&path) && self.stays(&path, layer, scope, &mut scan) {
                    let below = layer.survey.dirs.get(&path).cloned().unwrap_or_default();
                    scan.has_untracked[below].fill(true);
                } else if tracked.has_dir(&path) || layer.survey.dirs.contains_key(&path) {
                    // A test may have made the directory read-only.
                    temp_dir::make_writable(&entry.path(), &found)?;
                    pending.push(path);
                } else {
                    temp_dir::remove(&entry.path())?;
                }
            }
            self.real_dirs.insert(dir);
        }
        // Only a look at everything shows which receipts are of no more use.
        if !scope.trusts_packages && !scan.has_kept_a_build {
            self.receipts = std::mem::take(&mut scan.receipts);
        }
        Ok(scan)
    }

    /// Whether the file is the wanted one. If so, notes that in `scan`.
    fn note_if_right(
        &self,
        path: &Path,
        found: &Metadata,
        tracked: &TrackedFiles,
        layer: &UntrackedLayer,
        scan: &mut Scan,
    ) -> bool {
        // A tracked file at the same path as one of the layer wins.
        let (is_right, version) = if let Some((index, _, version)) = tracked.files.get_full(path) {
            (&mut scan.has_tracked[index], *version)
        } else if let Some((index, _, file)) = layer.survey.files.get_full(path) {
            (&mut scan.has_untracked[index], file.version)
        } else {
            return false;
        };
        let receipt = receipt(path, version, found);
        *is_right = self.receipts.contains(&receipt);
        if *is_right {
            scan.receipts.insert(receipt);
        }
        *is_right
    }

    /// Whether the untracked `dir` stays as it is, with no look inside.
    fn stays(
        &self,
        dir: &Path,
        layer: &UntrackedLayer,
        scope: ResetScope,
        scan: &mut Scan,
    ) -> bool {
        let is_in_layer = layer.survey.dirs.contains_key(dir);
        if is_in_layer && dir.file_name().is_some_and(ignored::is_package_dir) {
            return scope.trusts_packages;
        }
        // A layer has a build only at its top, and it may have many directories below.
        let is_topmost = dir
            .parent()
            .is_some_and(|it| !layer.survey.dirs.contains_key(it));
        if scope.keeps_builds && is_topmost && builds::is_configured(&self.root.join(dir)) {
            scan.has_kept_a_build = true;
            return true;
        }
        // The room's `.git` is made anew by other code.
        !is_in_layer
            && (dir == Path::new(".git")
                || ignored::treatment(&self.root, dir) == UntrackedTreatment::Keep)
    }

    /// Writes each file of `layer` that `scan` did not find. With `backs_up`, each gets a backup
    /// too, since a run that changed it once is likely to again.
    pub fn restore(
        &mut self,
        tracked: &TrackedFiles,
        layer: &mut UntrackedLayer,
        scan: &Scan,
        backs_up: bool,
    ) -> Result<()> {
        self.make_empty_dirs(layer)?;
        let missing = scan.has_untracked.iter().enumerate();
        for (index, _) in missing.filter(|(_, is_right)| !**is_right) {
            let (path, _) = layer.file(index);
            if tracked.has(path) || !self.make_parents(path)? {
                continue;
            }
            if backs_up {
                layer.back_up(index)?;
            }
            self.place(layer, index)?;
        }
        Ok(())
    }

    /// Writes all of `layer`, of which nothing may be there yet.
    pub fn fill(&mut self, layer: &mut UntrackedLayer) -> Result<()> {
        self.make_empty_dirs(layer)?;
        for index in 0..layer.survey.files.len() {
            if self.make_parents(layer.file(index).0)? {
                self.place(layer, index)?;
            }
        }
        Ok(())
    }

    /// The other directories are made along with their files.
    fn make_empty_dirs(&mut self, layer: &UntrackedLayer) -> Result<()> {
        for (dir, below) in &layer.survey.dirs {
            if below.is_empty() {
                self.make_dir(dir)?;
            }
        }
        Ok(())
    }

    /// Writes the file at `index` of `layer`, whose directory must exist.
    fn place(&mut self, layer: &mut UntrackedLayer, index: usize) -> Result<()> {
        let at = Placement {
            root: &self.root,
            relocation: &self.relocation,
            owner: self.owner,
        };
        if let Some(written) = layer.place(index, at)? {
            let (path, file) = layer.file(index);
            self.receipts.insert(receipt(path, file.version, &written));
        }
        Ok(())
    }

    /// Takes the tracked file that was just written at `path` as `version`, and gives it to the
    /// account of the checks.
    pub fn adopt_tracked(&mut self, path: &Path, version: FileVersion) -> Result<()> {
        let file = self.root.join(path);
        // A tracked link may name the checkout by its full path.
        if let Ok(target) = file.read_link()
            && target.is_absolute()
        {
            fs::remove_file(&file)?;
            fs::os::unix::fs::symlink(self.relocation.of_path(&target), &file)?;
        }
        files::hand_over(&file, self.owner)?;
        self.accept(path, version)
    }

    /// Takes the file at `path` as it is now to be `version`.
    pub fn accept(&mut self, path: &Path, version: FileVersion) -> Result<()> {
        let found = fs::symlink_metadata(self.root.join(path))?;
        self.receipts.insert(receipt(path, version, &found));
        Ok(())
    }

    /// Creates the directories above `path`.
    ///
    /// Returns false if a file or a link is in the way, since writing through a link could reach
    /// any place.
    pub fn make_parents(&mut self, path: &Path) -> Result<bool> {
        match path.parent() {
            Some(parent) => self.make_dir(parent),
            None => Ok(true),
        }
    }

    /// As [`Self::make_parents`], and creates `dir` itself too.
    fn make_dir(&mut self, dir: &Path) -> Result<bool> {
        if self.real_dirs.contains(dir) {
            return Ok(true);
        }
        if !self.make_parents(dir)? {
            return Ok(false);
        }
        let full = self.root.join(dir);
        match fs::create_dir(&full) {
            Ok(()) => files::hand_over(&full, self.owner)?,
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error.into()),
            Err(_) if fs::symlink_metadata(&full)?.is_dir() => {}
            Err(_) => return Ok(false),
        }
        self.real_dirs.insert(dir.into());
        Ok(true)
    }

    /// Deletes the file or the directory at `path`.
    pub fn remove(&mut self, path: &Path) -> Result<()> {
        if self.real_dirs.contains(path) {
            self.real_dirs.retain(|dir| !dir.starts_with(path));
        }
        Ok(temp_dir::remove(&self.root.join(path))?)
    }
}

/// A number that changes when the file is written, replaced or given another mode.
///
/// It has the time of the last status change, which a program cannot set as it can the time of
/// modification (inode(7)).
fn receipt(path: &Path, version: FileVersion, found: &Metadata) -> u64 {
    let state = (found.ino(), found.size(), found.ctime(), found.ctime_nsec());
    files::hash((path.as_os_str().as_bytes(), version, state))
}
