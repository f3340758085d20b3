//! Notices the files that another program keeps writing, such as the log of a server.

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

const WATCH_TIME: Duration = Duration::from_millis(1200);
const LOOK_EVERY: Duration = Duration::from_millis(20);

/// Those of `paths` that change within about a second. Call it only while no worker runs.
pub fn keep_changing(root: &Path, paths: impl IntoIterator<Item = BString>) -> BTreeSet<BString> {
    let version = |path: &BString| last_change(&root.join(as_path(path)));
    let mut watched: Vec<_> = paths.into_iter().map(|it| (version(&it), it)).collect();
    let (began, mut changed) = (Instant::now(), BTreeSet::new());
    // A file that is gone is rarely about to come back.
    watched.retain(|(first, _)| first.is_some());
    while !watched.is_empty() && began.elapsed() < clock::pause(WATCH_TIME) {
        std::thread::sleep(LOOK_EVERY);
        let now_changed = watched.extract_if(.., |(first, path)| version(path) != *first);
        changed.extend(now_changed.map(|(_, path)| path));
    }
    changed
}

/// When the file was last written, replaced or given another mode. No program can set this time.
pub fn last_change(file: &Path) -> Option<SystemTime> {
    let metadata: Metadata = file.symlink_metadata().ok()?;
    let seconds = u64::try_from(metadata.ctime()).ok()?;
    let nanos = u32::try_from(metadata.ctime_nsec()).ok()?;
    Some(SystemTime::UNIX_EPOCH + Duration::new(seconds, nanos))
}
