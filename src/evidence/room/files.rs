//! Copies the files of the room, the copy of the project in which the checks run, and notices when
//! one has changed.
//!
//! Untrusted code has written to these files, and Foreman may be root. So nothing here follows a
//! symbolic link, or gives a copy more rights than reading, writing and running.

use std::{
    fs::{File, Metadata, Permissions},
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, Read},
    os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown, lchown},
    path::Path,
    time::SystemTime,
};

use walkdir::WalkDir;

use crate::{process::Account, util::open_with_metadata};

/// Tells one content of a file from another: a hash of its git object, or of its [`Stamp`].
pub(super) type FileVersion = u64;

/// What a file was like when it was listed. Writing to it changes this, and a new owner does not.
#[derive(Clone, Copy, Debug, Hash, PartialEq)]
pub(super) struct Stamp {
    pub inode: u64,
    pub size: u64,
    pub mode: u32,
    pub modified: SystemTime,
}

impl Stamp {
    pub fn of(file: &Metadata) -> io::Result<Self> {
        Ok(Self {
            inode: file.ino(),
            size: file.size(),
            mode: file.mode(),
            modified: file.modified()?,
        })
    }
}

/// The same number for the same value, in every process of one build of Foreman.
pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A value that changes when the file is written, replaced or given another mode.
///
/// It has the time of the last status change, which a program cannot set as it can the time of
/// modification (inode(7)).
pub(super) fn state(found: &Metadata) -> impl Hash {
    (found.ino(), found.size(), found.ctime(), found.ctime_nsec())
}

/// Opens a regular file. It fails for a link, and does not wait for the writer of a pipe.
pub(super) fn open(path: &Path) -> io::Result<(File, Stamp)> {
    let (file, metadata) = open_with_metadata(path)?;
    if !metadata.is_file() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    Ok((file, Stamp::of(&metadata)?))
}

/// Writes `content` to the new file `path`, with the permissions and the time of `like`. Returns
/// what the file is like then.
///
/// From a file, Linux copies without reading, and shares blocks where the file system can
/// (copy_file_range(2)).
pub(super) fn create(
    path: &Path,
    mut content: impl Read,
    like: Stamp,
    owner: Option<Account>,
) -> io::Result<Metadata> {
    // The set-user-id bit is left out, since on root's copy it would make anyone root.
    let mode = like.mode & 0o777;
    let mut options = File::options();
    let mut file = options.write(true).create_new(true).mode(mode).open(path)?;
    io::copy(&mut content, &mut file)?;
    file.set_modified(like.modified)?;
    if let Some(Account { uid, gid }) = owner {
        fchown(&file, Some(uid), Some(gid))?;
    }
    let written = file.metadata()?;
    if written.mode() & 0o777 == mode {
        return Ok(written);
    }
    // The umask has taken a permission away.
    file.set_permissions(Permissions::from_mode(mode))?;
    file.metadata()
}

/// Gives `path` to `owner`, if the checks have an account of their own, and follows no link.
pub(super) fn hand_over(path: &Path, owner: Option<Account>) -> io::Result<()> {
    match owner {
        Some(Account { uid, gid }) => lchown(path, Some(uid), Some(gid)),
        None => Ok(()),
    }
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

/// Whether any file at or under `path` was modified at `time` or later.
pub(super) fn has_any_since(path: &Path, time: SystemTime) -> bool {
    let entries = WalkDir::new(path).follow_root_links(false);
    // What is missing or cannot be read shows no change.
    let files = entries.into_iter().flatten().flat_map(|it| it.metadata());
    files
        .filter(|file| !file.is_dir())
        .any(|file| file.modified().is_ok_and(|at| at >= time))
}
