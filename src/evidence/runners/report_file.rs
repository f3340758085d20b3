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
/// `name` stands for the file in errors, and is the name of the suite that its TAP tests are put
/// in.
pub(super) fn parse(path: &Path, name: &str) -> Result<Option<TestReport>> {
    let context = || format!("the report `{name}` cannot be read");
    if path.extension().is_some_and(|ending| ending == "tap") {
        return Ok(tap::parse(&read(path).with_context(context)?, name));
    }
    // Other XML, such as a coverage report, may be over the size limit without harm.
    if !junit::is_report(&read_up_to(path, HEAD_BYTES).with_context(context)?) {
        return Ok(None);
    }
    let xml = read(path).with_context(context)?;
    Ok(Some(junit::parse(&xml).with_context(context)?))
}

/// The text of a regular file that is within the size limit. A link is not followed, and a pipe is
/// not waited for.
pub(super) fn read(path: &Path) -> Result<String> {
    let size = path.symlink_metadata()?.len();
    ensure!(
        size <= MAX_REPORT_BYTES,
        "it is over {} MiB",
        MAX_REPORT_BYTES >> 20
    );
    read_up_to(path, MAX_REPORT_BYTES)
}

fn read_up_to(path: &Path, limit: u64) -> Result<String> {
    let file = open_plain_file(path).context("it is not a plain, readable file")?;
    let mut bytes = Vec::new();
    file.take(limit).read_to_end(&mut bytes)?;
    Ok(text::lossy(&bytes))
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
