//! Reads a file of JSON Lines, one record at a time.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    path::Path,
};

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use serde::de::DeserializeOwned;

/// Calls `each` with every record, and keeps what it returns.
pub fn map<T: DeserializeOwned, U>(path: &Path, mut each: impl FnMut(T) -> U) -> Result<Vec<U>> {
    let name = path.display();
    let file = File::open(path).with_context(|| format!("cannot open {name}"))?;
    let progress = ProgressBar::new(file.metadata()?.len());
    let file = progress.wrap_read(file);
    let is_gzipped = path
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("gz"));
    let bytes: Box<dyn Read> = if is_gzipped {
        Box::new(flate2::read::MultiGzDecoder::new(file))
    } else {
        Box::new(file)
    };
    let mut kept = Vec::new();
    for (index, line) in BufReader::new(
        encoding_rs_io::DecodeReaderBytesBuilder::new()
            .strip_bom(true)
            .build(bytes),
    )
    .lines()
    .enumerate()
    {
        let place = || {
            format!(
                "{name}, line {}: expected one JSON object, in UTF-8",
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
