//! Reads a file that a test runner wrote, which may be torn, huge or no file at all.

use std::{
    collections::BTreeSet,
    io::Read,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result, ensure};

use super::{junit, results::TestReport, tap};
use crate::{text, util::open_plain_file};

/// Of the files that may be JUnit XML or TAP.
pub const EXTENSIONS: [&str; 2] = ["xml", "tap"];
/// A report of some 200,000 tests is smaller.
pub(super) const MAX_BYTES: u64 = 32 << 20;
const HEAD_BYTES: u64 = 4096;

/// The JUnit XML or TAP in the file, if it is either. `name` is what people know it by.
pub(super) fn parse(path: &Path, name: &str) -> Result<Option<TestReport>> {
    let context = || format!("the report `{name}` cannot be read");
    if path.extension().is_some_and(|ending| ending == "tap") {
        return Ok(tap::parse(&read(path).with_context(context)?, name));
    }
    if !junit::is_report(&read_up_to(path, HEAD_BYTES).with_context(context)?) {
        return Ok(None);
    }
    let xml = read(path).with_context(context)?;
    Ok(Some(junit::parse(&xml).with_context(context)?))
}

pub(super) fn read(path: &Path) -> Result<String> {
    let size = path.symlink_metadata()?.len();
    ensure!(size <= MAX_BYTES, "it is over {} MiB", MAX_BYTES >> 20);
    read_up_to(path, MAX_BYTES)
}

fn read_up_to(path: &Path, limit: u64) -> Result<String> {
    let file = open_plain_file(path).context("it is not a plain, readable file")?;
    let mut bytes = Vec::new();
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(text::lossy(&bytes))
}

/// The reports outside the project that `command` names, and that were written after `time`.
pub fn named_in(command: &str, time: SystemTime) -> Vec<PathBuf> {
    let words = command.split(|c: char| c.is_whitespace() || "=>'\";&|".contains(c));
    let is_a_new_report = |path: &PathBuf| {
        let extension = path.extension().unwrap_or_default();
        path.is_absolute()
            && EXTENSIONS.iter().any(|known| extension == *known)
            && path.metadata().and_then(|file| file.modified()).ok() >= Some(time)
    };
    let paths: BTreeSet<_> = words.map(PathBuf::from).filter(is_a_new_report).collect();
    paths.into_iter().collect()
}
