//! The work's patch as lines for the HTML report, each with the findings that are about it.
//!
//! A run saves all that the agent changed as `work.patch` in its directory. This file parses that
//! patch, and places each finding (a problem that a check found) under its line, as a review
//! comment would be.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{ErrorKind, Read},
    path::Path,
};

use bstr::ByteSlice;
use git2::{Diff, DiffLineType, Patch};

use crate::{model::Finding, text};

/// The name of the work's patch in a run directory.
pub const PATCH_FILE: &str = "work.patch";
/// The most of a patch that is shown. A browser is slow to show more, and nobody would read it
/// there.
const MAX_BYTES: u64 = 1 << 20;

/// The part of a patch that a report shows.
#[derive(Default)]
pub(super) struct ShownDiff<'a> {
    pub files: Vec<ShownFile<'a>>,
    /// Whether some of the patch is left out.
    pub is_cut: bool,
}

/// The changes to one file.
pub(super) struct ShownFile<'a> {
    pub path: String,
    /// The findings in this file whose line is not among `lines`.
    pub findings: Vec<&'a Finding>,
    /// The lines of its hunks. A binary file has none.
    pub lines: Vec<ShownLine<'a>>,
}

/// One line of a hunk, or the gap between two hunks.
pub(super) struct ShownLine<'a> {
    /// The line's CSS class.
    pub class: &'static str,
    pub sign: char,
    /// The line's number in the new file. It is empty for a removed line and for a gap.
    pub number: String,
    pub text: String,
    pub findings: Vec<&'a Finding>,
}

/// Reads as much of the patch in `run_dir` as a report shows, and one byte more if there is more.
///
/// It is empty if the run saved no patch, or the patch cannot be read.
pub fn read_patch(run_dir: &Path) -> Vec<u8> {
    let mut patch = Vec::new();
    let read = File::open(run_dir.join(PATCH_FILE))
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut patch));
    match read {
        Ok(_) => patch,
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        // A report without the diff is better than no report.
        Err(error) => {
            tracing::debug!("the report leaves out {PATCH_FILE}, which cannot be read: {error}");
            Vec::new()
        }
    }
}

impl<'a> ShownDiff<'a> {
    /// Parses `patch`, which was cut short if it is longer than [`MAX_BYTES`].
    pub fn new(patch: &[u8], findings: &[&'a Finding]) -> Self {
        let is_cut = patch.len() as u64 > MAX_BYTES;
        // A patch that ends inside a hunk would not parse, so the last, partial file is dropped.
        let whole_files = match patch.rfind("\ndiff --git ") {
            Some(last) if is_cut => &patch[..=last],
            None if is_cut => &[],
            _ => patch,
        };
        match files(whole_files, findings) {
            Ok(files) => Self { files, is_cut },
            Err(_) if patch.is_empty() => Self::default(),
            // The page then says that not all is shown, and points to the patch itself.
            Err(error) => {
                tracing::debug!(
                    "the report leaves out {PATCH_FILE}, which does not parse: {error}"
                );
                Self {
                    files: Vec::new(),
                    is_cut: true,
                }
            }
        }
    }
}

fn files<'a>(patch: &[u8], findings: &[&'a Finding]) -> Result<Vec<ShownFile<'a>>, git2::Error> {
    let diff = Diff::from_buffer(patch)?;
    let mut files = Vec::new();
    for (index, delta) in diff.deltas().enumerate() {
        let path = text::lossy(delta.new_file().path_bytes().unwrap_or_default());
        let mut by_line = BTreeMap::<usize, Vec<&Finding>>::new();
        for finding in findings {
            if let Some(location) = finding.location()
                && location.path.as_str() == path
            {
                by_line.entry(location.line).or_default().push(finding);
            }
        }
        let lines = match Patch::from_diff(&diff, index)? {
            Some(patch) => lines(&patch, &mut by_line)?,
            None => Vec::new(),
        };
        let findings = by_line.into_values().flatten().collect();
        files.push(ShownFile {
            path,
            findings,
            lines,
        });
    }
    Ok(files)
}

/// The lines of one file's patch. The findings that are about one of them are moved out of
/// `findings`, which is keyed by line.
fn lines<'a>(
    patch: &Patch,
    findings: &mut BTreeMap<usize, Vec<&'a Finding>>,
) -> Result<Vec<ShownLine<'a>>, git2::Error> {
    let mut lines = Vec::new();
    for hunk in 0..patch.num_hunks() {
        if hunk > 0 {
            lines.push(ShownLine {
                class: "gap",
                sign: '⋮',
                number: String::new(),
                text: String::new(),
                findings: Vec::new(),
            });
        }
        for index in 0..patch.num_lines_in_hunk(hunk)? {
            let line = patch.line_in_hunk(hunk, index)?;
            let (class, sign) = match line.origin_value() {
                DiffLineType::Addition => ("added", '+'),
                DiffLineType::Deletion => ("removed", '-'),
                DiffLineType::Context => ("", ' '),
                // The rest are notes such as "No newline at end of file".
                _ => continue,
            };
            let number = line.new_lineno().map(|number| number as usize);
            lines.push(ShownLine {
                class,
                sign,
                number: number.map(|it| it.to_string()).unwrap_or_default(),
                text: text::printable(&text::lossy(line.content().trim_end())),
                findings: number
                    .and_then(|it| findings.remove(&it))
                    .unwrap_or_default(),
            });
        }
    }
    Ok(lines)
}
