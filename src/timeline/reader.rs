//! Parses `timeline.jsonl`, the record of a run, into events of today's format.
//!
//! The first line gives the file's format. An older one is migrated as it is read, and a newer one
//! is refused. A run that was killed may have left half a line at the end, which is dropped. Damage
//! anywhere else is an error.

use std::io::BufRead;

use anyhow::{Result, bail, ensure};
use serde::Deserialize;

use super::migration::Migration;
use crate::model::{FORMAT, Record};

pub(super) const NOT_A_TIMELINE: &str = "it is not a Foreman timeline";

/// The records of a file, in today's format.
pub(super) struct ParsedTimeline {
    pub records: Vec<Record>,
    /// Whether the last line was cut short, and so is left out.
    pub torn: bool,
}

/// The one field of the first line that every format has.
#[derive(Deserialize)]
struct FormatHeader {
    format: u64,
}

/// Reads all the lines of a timeline.
pub(super) fn read(reader: impl BufRead) -> Result<ParsedTimeline> {
    let mut lines = reader.split(b'\n').enumerate().peekable();
    let mut migration = None;
    let mut records = Vec::new();
    let mut torn = false;
    while let Some((index, line)) = lines.next() {
        let line = line?;
        if index == 0 {
            migration = Migration::from_format(format_of(&line)?);
        }
        match parse_line(&line, migration.as_mut()) {
            Ok(parsed) => records.extend(parsed),
            Err(_) if lines.peek().is_none() => torn = true,
            Err(error) => bail!("line {} is damaged: {error}", index + 1),
        }
    }
    Ok(ParsedTimeline { records, torn })
}

/// Parses one stored line, which a migration may turn into several records.
fn parse_line(line: &[u8], migration: Option<&mut Migration>) -> serde_json::Result<Vec<Record>> {
    let Some(migration) = migration else {
        return Ok(vec![serde_json::from_slice(line)?]);
    };
    let upgraded = migration.upgrade(serde_json::from_slice(line)?);
    upgraded.into_iter().map(serde_json::from_value).collect()
}

/// Reads the format apart from the rest of the line, which a newer Foreman may have changed.
fn format_of(first_line: &[u8]) -> Result<u64> {
    let Ok(FormatHeader { format }) = serde_json::from_slice(first_line) else {
        bail!(NOT_A_TIMELINE);
    };
    ensure!(
        format <= FORMAT,
        "it has format {format}, and this Foreman reads up to {FORMAT}: upgrade Foreman"
    );
    Ok(format)
}
