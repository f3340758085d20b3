//! Temporary directories that a later Foreman removes if this one is killed.
//!
//! They can be large, since one may hold a copy of the project. Each is locked for as long as it is
//! in use. The kernel releases the lock when its holder dies (`flock(2)`), so a directory with
//! Foreman's prefix that can be locked is abandoned.

use std::{
    fs::{File, Metadata, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use fs_err as fs;

const PREFIX: &str = "foreman-tmp-";

/// A directory that is removed when this is dropped. At first no other account can enter it.
pub struct TempDir {
    path: PathBuf,
    /// Shows that the directory is in use. The system releases it if Foreman is killed.
    _lock: File,
}

impl TempDir {
    /// Makes a directory in the system's temporary one, with `purpose` as part of its name.
    pub fn new(purpose: &str) -> io::Result<Self> {
        let unlocked = tempfile::Builder::new()
            .prefix("foreman-new-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()?;
        let lock = File::open(unlocked.path())?;
        // Where no lock can be taken, `remove_abandoned` cannot take one either, and so removes
        // nothing.
        if let Err(error) = lock.lock() {
            tracing::debug!("this file system has no locks: {error}");
        }
        // It gets a name that `remove_abandoned` looks for only once it is locked. Otherwise another
        // Foreman could remove it in between.
        let random = uuid::Uuid::new_v4().simple().to_string();
        let name = format!("{PREFIX}{purpose}-{}", &random[..8]);
        let path = unlocked.path().canonicalize()?.with_file_name(name);
        fs::rename(unlocked.path(), &path)?;
        Ok(Self { path, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for TempDir {
    fn drop(&mut self) {
        if let Err(error) = remove(&self.path) {
            tracing::debug!("a temporary directory was not removed: {error}");
        }
    }
}

/// Removes this account's directories that no Foreman uses any more.
///
/// This is housekeeping, so a failure is only logged.
pub fn remove_abandoned() {
    let entries = match fs::read_dir(std::env::temp_dir()) {
        Ok(entries) => entries,
        Err(error) => {
            tracing::debug!("cannot look for abandoned directories: {error}");
            return;
        }
    };
    // Other programs add and remove entries all the time, so one that cannot be read is passed over.
    for entry in entries.flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(|it| is_own_directory(&it))
            && let Ok(lock) = File::open(entry.path())
            && lock.try_lock().is_ok()
        {
            let result = remove(&entry.path());
            tracing::debug!(?result, "removed {}", entry.path().display());
        }
    }
}

fn is_own_directory(metadata: &Metadata) -> bool {
    metadata.is_dir() && metadata.uid() == nix::unistd::geteuid().as_raw()
}

/// Removes a file, a link or a whole directory, even one that a test has made read-only.
pub fn remove(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(file) if file.is_dir() => {
            // `remove_dir_all` follows no link, even one that is swapped in meanwhile. The walk below
            // has no such guard, but root is never refused, and so never gets that far.
            match fs::remove_dir_all(path) {
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
                result => return result,
            }
            make_writable(path, &file)?;
            for entry in fs::read_dir(path)? {
                remove(&entry?.path())?;
            }
            fs::remove_dir(path)
        }
        Ok(_) => fs::remove_file(path),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
    }
}

/// Gives the owner of `dir` every permission on it. `metadata` is the directory's own.
pub fn make_writable(dir: &Path, metadata: &Metadata) -> io::Result<()> {
    if metadata.mode() & 0o700 == 0o700 {
        return Ok(());
    }
    fs::set_permissions(dir, Permissions::from_mode(metadata.mode() | 0o700))
}
