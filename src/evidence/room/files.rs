//! Copies and measures files in a directory that untrusted code has written to.

use std::{
    fs::{Metadata, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::Path,
    time::SystemTime,
};

use fs_err as fs;
use walkdir::WalkDir;

/// Changes whenever a file is written, replaced or given another mode. A program cannot set it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Stamp {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        Self {
            inode: file.ino(),
            size: file.size(),
            changed: (file.ctime(), file.ctime_nsec()),
        }
    }
}

/// Copies a file or a link to a path that does not exist yet, with its time of modification.
pub(super) fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let original = fs::symlink_metadata(from)?;
    if original.is_symlink() {
        return fs::os::unix::fs::symlink(fs::read_link(from)?, to);
    }
    reflink_copy::reflink_or_copy(from, to)?;
    set_attributes(to, &original, original.modified()?)
}

/// Gives a copy the permissions of its `original`, and this time of modification.
pub(super) fn set_attributes(
    copy: &Path,
    original: &Metadata,
    modified: SystemTime,
) -> io::Result<()> {
    // Without the set-user-id bit, which would be root's on root's copy.
    fs::set_permissions(copy, Permissions::from_mode(original.mode() & 0o777))?;
    fs::File::open(copy)?.into_file().set_modified(modified)
}

/// Whether the files under `path` hold more than `limit` bytes. It stops counting there.
pub(super) fn is_larger_than(path: &Path, limit: u64) -> bool {
    let mut total = 0;
    let entries = WalkDir::new(path).follow_root_links(false);
    entries.into_iter().flatten().any(|entry| {
        total += entry.metadata().map_or(0, |file| file.len());
        total > limit
    })
}
