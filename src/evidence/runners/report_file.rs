//! Finds and reads the report files that a run of `verify`, the user's check command, has written.
//!
//! The code under test wrote them, so a file may be cut off, huge, or a link or a pipe. Each of
//! those is an error, which makes the run's results unknown.

use std::{
    collections::BTreeSet,
    io::Read,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result, ensure};

use crate::{
    test_results::{MAX_REPORT_BYTES, TestReport, junit, tap},
    text,
    util::open_plain_file,
};

/// The extensions of the files that may be JUnit XML or TAP (the Test Anything Protocol).
pub const EXTENSIONS: [&str; 2] = ["xml", "tap"];
/// How much of an XML file is read to tell whether it is a test report.
const HEAD_BYTES: u64 = 4096;

/// Parses the file as JUnit XML or TAP. Returns `None` if it is neither.
///
/// The file's path from `room`, where the tests ran, is the suite that its TAP tests are put in.
pub(super) fn parse(path: &Path, room: &Path) -> Result<Option<TestReport>> {
    let name = path.strip_prefix(room).unwrap_or(path).to_string_lossy();
    let context = || format!("the report `{name}` cannot be read");
    if path.extension().is_some_and(|ending| ending == "tap") {
        let text = read(path).with_context(context)?;
        return Ok(tap::parse(&with_paths_from(room, &text), &name));
    }
    // Other XML, such as a coverage report, may be over the size limit without harm.
    let head = read_up_to(path, HEAD_BYTES).with_context(context)?;
    if !junit::is_report(&junit::decode(&head)) {
        return Ok(None);
    }
    let xml = junit::decode(&read_bytes(path).with_context(context)?);
    let report = junit::parse(&with_paths_from(room, &xml));
    Ok(Some(report.with_context(context)?))
}

/// `text` with each path in `room` made relative, since some runners name a test by its file.
pub(super) fn with_paths_from(room: &Path, text: &str) -> String {
    text.replace(&format!("{}/", room.display()), "")
}

/// `files` in the order in which they were last written, which puts a retry after the first try.
pub(super) fn oldest_first(mut files: Vec<PathBuf>) -> Vec<PathBuf> {
    // A file whose time cannot be read gives its error when it is parsed.
    files.sort_by_cached_key(|file| file.symlink_metadata().and_then(|it| it.modified()).ok());
    files
}

/// The text of a regular file that is within the size limit. A link is not followed, and a pipe is
/// not waited for.
pub(super) fn read(path: &Path) -> Result<String> {
    Ok(text::lossy(&read_bytes(path)?))
}

fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let size = path.symlink_metadata()?.len();
    ensure!(
        size <= MAX_REPORT_BYTES,
        "it is over {} MiB",
        MAX_REPORT_BYTES >> 20
    );
    read_up_to(path, MAX_REPORT_BYTES)
}

fn read_up_to(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let file = open_plain_file(path).context("it is not a plain, readable file")?;
    let mut bytes = Vec::new();
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The report files that `command` names by an absolute path, and that were written since `time`,
/// which is when the command began.
///
/// Reports inside the project are found by a search. This finds those outside it, as in
/// `--junitxml=/tmp/out.xml`.
pub fn named_in(command: &str, time: SystemTime) -> Vec<PathBuf> {
    let words = command.split(|c: char| c.is_whitespace() || "=>'\";&|".contains(c));
    let paths: BTreeSet<_> = words
        .map(PathBuf::from)
        .filter(|path| is_a_new_report(path, time))
        .collect();
    paths.into_iter().collect()
}

fn is_a_new_report(path: &Path, time: SystemTime) -> bool {
    let extension = path.extension().unwrap_or_default();
    if !path.is_absolute() || !EXTENSIONS.iter().any(|known| extension == *known) {
        return false;
    }
    // The command may have failed before it wrote the file.
    let modified = path.metadata().and_then(|file| file.modified());
    modified.is_ok_and(|modified| modified >= time)
}
