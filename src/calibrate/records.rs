//! Reads the input of `foreman bench`: a file of JSON Lines, which may be gzipped.
//!
//! A file of recorded runs can be very large, so it is read one record at a time, with a progress
//! bar.

use std::{
    io::{BufRead, BufReader, Read},
    path::Path,
};

use anyhow::{Context, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use fs_err::File;
use indicatif::ProgressBar;
use serde::de::DeserializeOwned;

/// Calls `each` with every record in the file at `path`, and keeps only what it returns.
///
/// Blank lines are passed over. Any other line that does not parse is an error that names it.
pub fn map<T: DeserializeOwned, U>(path: &Path, mut each: impl FnMut(T) -> U) -> Result<Vec<U>> {
    let file = File::open(path)?;
    let progress = ProgressBar::new(file.metadata()?.len());
    // The bar counts the bytes of the file itself, since only their total is known.
    let mut bytes: Box<dyn Read> = Box::new(progress.wrap_read(file));
    if path
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
    {
        bytes = Box::new(MultiGzDecoder::new(bytes));
    }
    // This drops a byte order mark, and decodes UTF-16 if the mark calls for it.
    let text = BufReader::new(DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes));
    let mut kept = Vec::new();
    for (index, line) in text.lines().enumerate() {
        let line = line.with_context(|| bad_line(path, index + 1))?;
        if !line.trim().is_empty() {
            let record = serde_json::from_str(&line).with_context(|| bad_line(path, index + 1))?;
            kept.push(each(record));
        }
    }
    progress.finish_and_clear();
    Ok(kept)
}

fn bad_line(path: &Path, number: usize) -> String {
    format!(
        "{}, line {number}: expected one JSON object, in UTF-8",
        path.display()
    )
}
