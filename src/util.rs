//! Small helpers that know nothing of Foreman: blocking work in async code, locking, following a
//! relative path, opening a file that cannot be trusted, and settings for property tests.

use std::{
    fs::{File, Metadata},
    io::{self, ErrorKind},
    os::unix::fs::OpenOptionsExt,
    path::{Component, Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use anyhow::Result;
use nix::fcntl::OFlag;

/// Locks `mutex`, even if a thread has panicked while it held it. The work must still be saved then.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs git or file work off the runtime's only thread, in the caller's log span.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let span = tracing::Span::current();
    tokio::task::spawn_blocking(move || span.in_scope(work)).await?
}

/// Where `path` leads from `dir`. `None` if that is above the root that `dir` is given from.
pub fn resolved(dir: &Path, path: &Path) -> Option<PathBuf> {
    let mut result = dir.to_owned();
    for part in path.components() {
        match part {
            Component::Normal(name) => result.push(name),
            Component::CurDir => {}
            Component::ParentDir if result.pop() => {}
            _ => return None,
        }
    }
    Some(result)
}

/// Opens `path` for reading, unless it is a link, and says what kind of file it has opened.
pub fn open_with_metadata(path: &Path) -> io::Result<(File, Metadata)> {
    // Without `O_NONBLOCK`, opening a named pipe would wait for a writer (`fifo(7)`).
    let flags = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK;
    let mut options = File::options();
    let file = options.read(true).custom_flags(flags.bits()).open(path)?;
    let metadata = file.metadata()?;
    Ok((file, metadata))
}

/// Opens a file that a coding agent may have replaced with a link or a pipe.
///
/// It is `None` unless `path` is a regular file that can be read.
pub fn open_plain_file(path: &Path) -> Option<File> {
    match open_with_metadata(path) {
        Ok((file, metadata)) if metadata.is_file() => Some(file),
        Ok(_) => None,
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        // A link is refused with an error too. What an agent did to a file must not end the run.
        Err(error) => {
            tracing::debug!("cannot open {}: {error}", path.display());
            None
        }
    }
}

/// Settings for a property test that tries the same cases on every run.
#[cfg(test)]
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
