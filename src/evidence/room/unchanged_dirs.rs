//! Knows which directories of untracked files are still as Foreman left them, so that a reset can
//! pass over them.
//!
//! A *reset* puts the files of the room, the copy of the project in which the checks run, back
//! between two runs. Afterwards each directory gets a *seal*, which any write to it or below it
//! breaks. The kernel reports those writes.

use std::{
    collections::{HashMap, HashSet},
    fs::Metadata,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::{
    files,
    survey::{ListedDir, Survey},
    tracked::TrackedFiles,
    watcher::DirWatcher,
};

/// With fewer files, a look at each takes no longer than to watch them.
const MIN_FILES: usize = 1000;

/// The seals of one copied directory. Paths are from its root.
pub(super) struct UnchangedDirs {
    root: PathBuf,
    /// The seal of each unchanged directory, under the hash of its full path.
    pub seals: HashMap<u64, u64>,
    watcher: Option<DirWatcher>,
}

impl UnchangedDirs {
    pub fn new(root: &Path) -> Self {
        Self {
            root: root.into(),
            seals: HashMap::new(),
            watcher: None,
        }
    }

    /// Takes from `seals`, which an earlier process left, those of the directories of `survey`.
    pub fn take_over(&mut self, seals: &HashMap<u64, u64>, survey: &Survey) {
        for dir in survey.dirs.keys() {
            let key = self.key(dir);
            self.seals.extend(seals.get(&key).map(|seal| (key, *seal)));
        }
    }

    /// Breaks the seals of what has been written to. Call it before [`Self::has`].
    pub fn note_changes(&mut self) {
        let Some(watcher) = &mut self.watcher else {
            return;
        };
        match watcher.take_changed() {
            Some(changed) => changed.iter().for_each(|dir| self.break_seals_above(dir)),
            None => self.seals.clear(),
        }
    }

    /// Whether `dir`, which is now as `found`, holds exactly what is `listed` for it.
    pub fn has(&self, dir: &Path, listed: &ListedDir, found: &Metadata) -> bool {
        listed.is_complete && self.seals.get(&self.key(dir)) == Some(&seal(listed, found))
    }

    /// Seals the directories of `survey` that a reset has just `visited` and put right.
    pub fn seal(&mut self, survey: &Survey, visited: &HashSet<PathBuf>, tracked: &TrackedFiles) {
        if self.watcher.is_none() && survey.files.len() >= MIN_FILES {
            self.watcher = DirWatcher::new(survey.dirs.len());
        }
        let Some(mut watcher) = self.watcher.take() else {
            self.seals.clear();
            return;
        };
        let mut unwatched = Vec::new();
        for (dir, listed) in &survey.dirs {
            let is_visited = visited.contains(dir);
            // One that was passed over may have been sealed by an earlier process.
            if (is_visited || !watcher.has(dir)) && watcher.add(&self.root, dir).is_err() {
                unwatched.push(dir);
            }
            // What the directory is to hold must not depend on the git tree.
            if is_visited && tracked.has_dir(dir) {
                self.seals.remove(&self.key(dir));
            } else if is_visited && let Ok(found) = self.root.join(dir).symlink_metadata() {
                self.seals.insert(self.key(dir), seal(listed, &found));
            }
        }
        unwatched.iter().for_each(|dir| self.break_seals_above(dir));
        // The changes so far are the reset's own.
        watcher.take_changed();
        self.watcher = Some(watcher);
    }

    /// Breaks the seal of `dir`, and of each directory above it.
    fn break_seals_above(&mut self, dir: &Path) {
        for dir in dir.ancestors() {
            self.seals.remove(&self.key(dir));
        }
    }

    fn key(&self, dir: &Path) -> u64 {
        files::hash((self.root.as_os_str(), dir.as_os_str()))
    }
}

/// A number that changes with what the directory is to hold, and when it is replaced by another.
fn seal(listed: &ListedDir, found: &Metadata) -> u64 {
    files::hash((
        listed.version,
        found.ino(),
        found.ctime(),
        found.ctime_nsec(),
    ))
}
