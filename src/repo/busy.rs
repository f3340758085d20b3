//! Notices *busy* files: those that another program keeps writing, such as the log of a server.
//!
//! They are in the checkout, but their changes are neither the user's nor those of the worker (the
//! coding agent). So they must not count as a sign that the worker is alive, as a loss of the
//! user's work, or as a reason to refuse to go on from an earlier run.

use std::{
    collections::BTreeSet,
    fs::Metadata,
    os::unix::fs::MetadataExt,
    path::Path,
    time::{Duration, Instant, SystemTime},
};

use bstr::BString;

use super::objects::as_path;
use crate::clock;

/// Long enough to catch a program that writes once a second.
const WATCH_TIME: Duration = Duration::from_millis(1200);
const LOOK_EVERY: Duration = Duration::from_millis(20);

/// A file that has not been seen to change yet.
struct WatchedFile {
    path: BString,
    changed_at: SystemTime,
}

/// Watches `paths`, which are relative to `root`, and returns those that change meanwhile.
///
/// This blocks for up to [`WATCH_TIME`]. Call it only while no worker runs, or the worker's own
/// edits would count.
pub fn keep_changing(root: &Path, paths: impl IntoIterator<Item = BString>) -> BTreeSet<BString> {
    let mut watched = Vec::new();
    for path in paths {
        // A file that is gone is rarely about to come back, so it is not worth the wait.
        if let Some(changed_at) = last_change(&root.join(as_path(&path))) {
            watched.push(WatchedFile { path, changed_at });
        }
    }
    let began = Instant::now();
    let mut busy = BTreeSet::new();
    // `clock::pause` returns its argument, shortened only in tests.
    while !watched.is_empty() && began.elapsed() < clock::pause(WATCH_TIME) {
        std::thread::sleep(LOOK_EVERY);
        let changed = watched.extract_if(.., |file| {
            last_change(&root.join(as_path(&file.path))) != Some(file.changed_at)
        });
        busy.extend(changed.map(|file| file.path));
    }
    busy
}

/// When `file` was last written, replaced or given another mode. `None` if it is out of reach.
///
/// This is the status change time of inode(7). Unlike the modification time, no program can set it.
pub fn last_change(file: &Path) -> Option<SystemTime> {
    changed_at(&file.symlink_metadata().ok()?)
}

/// As [`last_change`], for a file that has been looked at already.
pub fn changed_at(metadata: &Metadata) -> Option<SystemTime> {
    let seconds = u64::try_from(metadata.ctime()).ok()?;
    let nanos = u32::try_from(metadata.ctime_nsec()).ok()?;
    Some(SystemTime::UNIX_EPOCH + Duration::new(seconds, nanos))
}
