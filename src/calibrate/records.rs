//! Reads a file of JSON Lines, one record at a time.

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

/// Calls `each` with every record, and keeps what it returns.
pub fn map<T: DeserializeOwned, U>(path: &Path, mut each: impl FnMut(T) -> U) -> Result<Vec<U>> {
    let file = File::open(path)?;
    let progress = ProgressBar::new(file.metadata()?.len());
    let mut bytes: Box<dyn Read> = Box::new(progress.wrap_read(file));
    if path
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
    {
        bytes = Box::new(MultiGzDecoder::new(bytes));
    }
    let text = BufReader::new(DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes));
    let mut kept = Vec::new();
    for (index, line) in text.lines().enumerate() {
        let place = || {
            format!(
                "{}, line {}: expected one JSON object, in UTF-8",
                path.display(),
                index + 1
            )
        };
        let line = line.with_context(place)?;
        if !line.trim().is_empty() {
            kept.push(each(serde_json::from_str(&line).with_context(place)?));
        }
    }
    progress.finish_and_clear();
    Ok(kept)
}
