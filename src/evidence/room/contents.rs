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
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use anyhow::Result;
use fs_err as fs;
use rayon::prelude::*;

use super::{
    builds,
    files::{self, FileVersion},
    ignored::{self, UntrackedTreatment},
    layer::{Placement, UntrackedLayer},
    relocate::Relocation,
    tracked::TrackedFiles,
    unchanged_dirs::UnchangedDirs,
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
    pub unchanged_dirs: UnchangedDirs,
    /// The directories that the latest reset has looked into or made, which are thus no links.
    real_dirs: HashSet<PathBuf>,
}

/// What a look through the room has found.
pub(super) struct Scan {
    /// For each tracked file by its position, whether it is right.
    has_tracked: Vec<bool>,
    /// The same for each file of the layer.
    has_untracked: Vec<bool>,
    /// The receipts of the files that are right.
    receipts: HashSet<u64>,
    /// The directories of the layer that were left as they are, with no look inside.
    passed_over: HashSet<PathBuf>,
    /// Whether a configured build was left in place.
    pub has_kept_a_build: bool,
}

impl Scan {
    /// Takes all that `layer` has below `dir` to be right.
    fn pass_over(&mut self, dir: PathBuf, layer: &UntrackedLayer) {
        if let Some(listed) = layer.survey.dirs.get(&dir) {
            self.has_untracked[listed.files.clone()].fill(true);
            self.passed_over.insert(dir);
        }
    }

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
            unchanged_dirs: UnchangedDirs::new(&root),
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
    ///
    /// With `keeps_builds`, a directory that CMake or Meson has configured stays.
    pub fn remove_strays(
        &mut self,
        tracked: &TrackedFiles,
        layer: &UntrackedLayer,
        keeps_builds: bool,
    ) -> Result<Scan> {
        let mut scan = Scan {
            has_tracked: vec![false; tracked.files.len()],
            has_untracked: vec![false; layer.survey.files.len()],
            receipts: HashSet::new(),
            passed_over: HashSet::new(),
            has_kept_a_build: false,
        };
        self.real_dirs.clear();
        self.unchanged_dirs.note_changes();
        let mut pending = vec![PathBuf::new()];
        while let Some(dir) = pending.pop() {
            // These go last, since a manifest shows that the directory beside it is a build.
            let mut wrong_files = Vec::new();
            for entry in fs::read_dir(self.root.join(&dir))? {
                let entry = entry?;
                let path = dir.join(entry.file_name());
                let found = match entry.metadata() {
                    // A server that `reset` has started may delete its files at any time.
                    Err(error) if error.kind() == ErrorKind::NotFound => continue,
                    result => result?,
                };
                if !found.is_dir() {
                    if !self.note_if_right(&path, &found, tracked, layer, &mut scan) {
                        wrong_files.push(entry.path());
                    }
                } else if tracked.has_dir(&path) {
                    // A test may have made the directory read-only.
                    temp_dir::make_writable(&entry.path(), &found)?;
                    pending.push(path);
                } else if keeps_builds && self.is_a_build(&path, layer) {
                    scan.has_kept_a_build = true;
                    scan.pass_over(path, layer);
                } else if let Some(listed) = layer.survey.dirs.get(&path) {
                    if self.unchanged_dirs.has(&path, listed, &found) {
                        scan.pass_over(path, layer);
                        continue;
                    }
                    temp_dir::make_writable(&entry.path(), &found)?;
                    pending.push(path);
                } else if !self.is_kept(&path) {
                    temp_dir::remove(&entry.path())?;
                }
            }
            wrong_files.iter().try_for_each(|it| temp_dir::remove(it))?;
            self.real_dirs.insert(dir);
        }
        // Only a look at everything shows which receipts are of no more use.
        if scan.passed_over.is_empty() {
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

    /// Whether CMake or Meson has configured the untracked `dir`.
    fn is_a_build(&self, dir: &Path, layer: &UntrackedLayer) -> bool {
        // A build lies beside the source, so the many directories further down need no look.
        let is_topmost = !layer.survey.dirs.contains_key(dir.parent().unwrap_or(dir));
        let dir = self.root.join(dir);
        is_topmost && !ignored::is_of_others(&dir) && builds::is_configured(&dir)
    }

    /// Whether `dir` stays as the last run left it, as a build does whose tool notices each change.
    /// The room's `.git` is made anew by other code.
    fn is_kept(&self, dir: &Path) -> bool {
        dir == Path::new(".git") || ignored::treatment(&self.root, dir) == UntrackedTreatment::Keep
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
        self.make_empty_dirs(layer, &scan.passed_over)?;
        let mut to_write = Vec::new();
        let missing = scan.has_untracked.iter().enumerate();
        for (index, _) in missing.filter(|(_, is_right)| !**is_right) {
            let (path, _) = layer.file(index);
            if tracked.has(path) || !self.make_parents(path)? {
                continue;
            }
            if backs_up {
                layer.back_up(index)?;
            }
            to_write.push(index);
        }
        self.place(layer, &to_write)
    }

    /// Notes that the directories of `layer` are right now. Call it last in a reset.
    pub fn seal(&mut self, tracked: &TrackedFiles, layer: &UntrackedLayer) {
        self.unchanged_dirs
            .seal(&layer.survey, &self.real_dirs, tracked);
    }

    /// Writes all of `layer`, of which nothing may be there yet.
    pub fn fill(&mut self, layer: &mut UntrackedLayer) -> Result<()> {
        self.make_empty_dirs(layer, &HashSet::new())?;
        let mut to_write = Vec::new();
        for index in 0..layer.survey.files.len() {
            if self.make_parents(layer.file(index).0)? {
                to_write.push(index);
            }
        }
        self.place(layer, &to_write)
    }

    /// The other directories are made along with their files.
    fn make_empty_dirs(
        &mut self,
        layer: &UntrackedLayer,
        passed_over: &HashSet<PathBuf>,
    ) -> Result<()> {
        for (dir, listed) in &layer.survey.dirs {
            if listed.files.is_empty() && !dir.ancestors().any(|it| passed_over.contains(it)) {
                self.make_dir(dir)?;
            }
        }
        Ok(())
    }

    /// Writes the files at these `indexes` of `layer`, whose directories must exist. Installed packages
    /// are many small files, which every core helps to write.
    fn place(&mut self, layer: &mut UntrackedLayer, indexes: &[usize]) -> Result<()> {
        let at = Placement {
            root: &self.root,
            relocation: &self.relocation,
            owner: self.owner,
        };
        let write = |index: &usize| -> Result<Option<u64>> {
            let (path, file) = layer.file(*index);
            let written = layer.place(*index, at)?;
            Ok(written.map(|it| receipt(path, file.version, &it)))
        };
        let receipts: Vec<_> = indexes.par_iter().map(write).collect::<Result<_>>()?;
        for (index, receipt) in indexes.iter().zip(receipts) {
            match receipt {
                Some(receipt) => _ = self.receipts.insert(receipt),
                None => layer.note_lost(*index),
            }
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

    /// Whether the latest reset has seen that no link leads to `path`.
    pub fn is_in_a_real_dir(&self, path: &Path) -> bool {
        path.parent()
            .is_some_and(|dir| self.real_dirs.contains(dir))
    }

    /// Deletes the file or the directory at `path`.
    pub fn remove(&mut self, path: &Path) -> Result<()> {
        if self.real_dirs.contains(path) {
            self.real_dirs.retain(|dir| !dir.starts_with(path));
        }
        Ok(temp_dir::remove(&self.root.join(path))?)
    }
}

/// A number that changes whenever the file at `path` does.
fn receipt(path: &Path, version: FileVersion, found: &Metadata) -> u64 {
    files::hash((path.as_os_str().as_bytes(), version, files::state(found)))
}
