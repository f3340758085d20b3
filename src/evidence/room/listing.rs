//! Notices what a short script has done to the room, so that the next one need not wait for the room
//! to be set up and built again.
//!
//! The *room* is the copy of the project in which the checks run. A whole reset deletes what has been
//! built there, which would cost a build for each script. Most scripts only add files, if anything,
//! and deleting those is enough.

use std::{
    collections::HashMap,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::Result;
use fs_err as fs;

use super::{
    copied_dir::CopiedDir,
    files,
    ignored::{self, UntrackedTreatment},
    tracked::TrackedFiles,
};

/// What the room held at one moment, by full path.
#[derive(Default)]
pub struct RoomListing(HashMap<PathBuf, Listed>);

/// What is at one path.
#[derive(Clone, Copy, PartialEq)]
enum Listed {
    /// A file or a link, with a number that changes when it is written or replaced.
    File(u64),
    Dir,
    /// A directory that the kernel has reported no write to, and that was not looked into.
    UnchangedDir,
}

/// What is left of a script's doings, once the files that it added are deleted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Leftovers {
    None,
    /// It wrote to files that were there, so the room has to be set up again.
    ChangedFiles,
    /// It even changed what a tracked file says.
    EditedSource,
}

impl RoomListing {
    /// Adds all that is in `copy`, but for caches and the builds that their tools keep current.
    pub(super) fn add(&mut self, copy: &mut CopiedDir, tracked: &TrackedFiles) -> Result<()> {
        copy.contents.unchanged_dirs.note_changes();
        let root = &copy.contents.root;
        let mut pending = vec![PathBuf::new()];
        while let Some(dir) = pending.pop() {
            for entry in fs::read_dir(root.join(&dir))? {
                let entry = entry?;
                let found = match entry.metadata() {
                    // A server that `reset` has started may delete its files at any time.
                    Err(error) if error.kind() == ErrorKind::NotFound => continue,
                    result => result?,
                };
                if !found.is_dir() {
                    let state = files::state(&found);
                    self.0
                        .insert(entry.path(), Listed::File(files::hash(state)));
                    continue;
                }
                let path = dir.join(entry.file_name());
                if !tracked.has_dir(&path) && is_left_to_its_tool(root, &path) {
                    continue;
                }
                let listed = copy.survey().dirs.get(&path);
                if listed.is_some_and(|it| copy.contents.unchanged_dirs.has(&path, it, &found)) {
                    self.0.insert(entry.path(), Listed::UnchangedDir);
                } else {
                    self.0.insert(entry.path(), Listed::Dir);
                    pending.push(path);
                }
            }
        }
        Ok(())
    }

    /// The paths of this listing that are gone or different `now`.
    pub(super) fn changed<'a>(&'a self, now: &'a Self) -> impl Iterator<Item = &'a PathBuf> {
        let changed = self
            .0
            .iter()
            .filter(|(path, it)| now.0.get(*path) != Some(it));
        changed.map(|(path, _)| path)
    }

    /// The paths that are there `now`, and were not before.
    pub(super) fn added<'a>(&'a self, now: &'a Self) -> impl Iterator<Item = &'a PathBuf> {
        now.0.keys().filter(|path| !self.0.contains_key(*path))
    }
}

/// Whether the untracked `dir` cannot go stale while the room holds one tree.
fn is_left_to_its_tool(root: &Path, dir: &Path) -> bool {
    dir != Path::new(".git") && ignored::treatment(root, dir) != UntrackedTreatment::Restore
}
