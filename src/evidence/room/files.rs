//! Copies and measures the files of the room, the copy of the project in which the checks run.
//!
//! Untrusted code has written to these files, and Foreman may be root. So nothing here follows a
//! symbolic link, or gives a copy more rights than reading, writing and running.

use std::{
    fs::{Metadata, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::Path,
    time::SystemTime,
};

use fs_err as fs;
use walkdir::WalkDir;

/// What shows that a file has been written, replaced or given another mode.
///
/// It has the time of the last status change, which a program cannot set as it can the time of
/// modification (inode(7)).
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Stamp {
    inode: u64,
    size: u64,
    changed_seconds: i64,
    changed_nanoseconds: i64,
}

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        Self {
            inode: file.ino(),
            size: file.size(),
            changed_seconds: file.ctime(),
            changed_nanoseconds: file.ctime_nsec(),
        }
    }
}

/// Copies a file or a link to a path that does not exist yet, with its time of modification.
pub(super) fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let original = fs::symlink_metadata(from)?;
    if original.is_symlink() {
        return fs::os::unix::fs::symlink(fs::read_link(from)?, to);
    }
    // Where the file system can share blocks, the copy takes no space.
    reflink_copy::reflink_or_copy(from, to)?;
    set_attributes(to, &original, original.modified()?)
}

/// Gives a copy the permissions of its `original`, and this time of modification.
pub(super) fn set_attributes(
    copy: &Path,
    original: &Metadata,
    modified: SystemTime,
) -> io::Result<()> {
    // The set-user-id bit is left out, since on root's copy it would make anyone root.
    fs::set_permissions(copy, Permissions::from_mode(original.mode() & 0o777))?;
    fs::File::open(copy)?.into_file().set_modified(modified)
}

/// Whether the files under `path` hold more than `limit` bytes. It stops counting there.
pub(super) fn is_larger_than(path: &Path, limit: u64) -> bool {
    let mut total = 0;
    let entries = WalkDir::new(path).follow_root_links(false);
    // What cannot be read will not be copied either, so it counts for nothing.
    for entry in entries.into_iter().flatten() {
        total += entry.metadata().map_or(0, |file| file.len());
        if total > limit {
            return true;
        }
    }
    false
}
