//! Reads the lines of a timeline of any format so far.

use std::io::BufRead;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::migration::FromFormat1;
use crate::model::{FORMAT, Record};

pub(super) const NOT_A_TIMELINE: &str = "it is not a Foreman timeline";

/// The records of a file, in today's format.
pub(super) struct Lines {
    pub records: Vec<Record>,
    /// The last line was cut short, and is left out.
    pub torn: bool,
}

/// The one field of the first line that every format has.
#[derive(Deserialize)]
struct Header {
    format: u64,
}

pub(super) fn read(reader: impl BufRead) -> Result<Lines> {
    let mut lines = reader.split(b'\n').enumerate().peekable();
    let mut migration = None;
    let mut records = Vec::new();
    while let Some((index, line)) = lines.next() {
        let line = line?;
        if index == 0 && format_of(&line)? < FORMAT {
            migration = Some(FromFormat1::default());
        }
        let added = match &mut migration {
            Some(migration) => migration
                .read_line(&line)
                .map(|migrated| records.extend(migrated)),
            None => serde_json::from_slice(&line).map(|record| records.push(record)),
        };
        match added {
            Ok(()) => {}
            Err(_) if lines.peek().is_none() => {
                return Ok(Lines {
                    records,
                    torn: true,
                });
            }
            Err(error) => bail!("line {} is damaged: {error}", index + 1),
        }
    }
    Ok(Lines {
        records,
        torn: false,
    })
}

fn format_of(first_line: &[u8]) -> Result<u64> {
    let Header { format } = serde_json::from_slice(first_line)
        .ok()
        .context(NOT_A_TIMELINE)?;
    ensure!(
        format <= FORMAT,
        "it has format {format}, and this Foreman reads up to {FORMAT}: upgrade Foreman"
    );
    Ok(format)
}
