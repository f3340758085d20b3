//! Writes `timeline.jsonl`, the record of a run, one line of JSON for each event.
//!
//! A run whose agent Foreman starts creates the file and keeps it open to the end. When Foreman is
//! a plugin in a person's own agent, the file is written by a new process for each event of the
//! agent, so each of those opens it again. Nothing is buffered, and a run that is killed loses at
//! most the end of its last line.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use crate::model::Record;

/// The timeline's name in a run directory.
pub const FILE: &str = "timeline.jsonl";

/// An open timeline, which lines are only ever added to.
pub struct TimelineWriter {
    file: File,
    path: PathBuf,
}

impl TimelineWriter {
    /// Creates the timeline in `run_dir`. It fails if there is one, so that no run is overwritten.
    pub fn create(run_dir: &Path) -> Result<Self> {
        let path = run_dir.join(FILE);
        let file = File::create_new(&path).with_context(|| {
            format!(
                "cannot create {}: give `--out` a new, writable directory",
                path.display()
            )
        })?;
        Ok(Self { file, path })
    }

    /// Opens the timeline of an earlier process, to append to it.
    pub fn reopen(run_dir: &Path) -> Result<Self> {
        let path = run_dir.join(FILE);
        let file = fs_err::File::options()
            .read(true)
            .append(true)
            .open(&path)?;
        let mut file = File::from(file);
        let mut last = [0];
        file.seek(SeekFrom::End(-1))?;
        file.read_exact(&mut last)?;
        // That process was killed in mid-line. A reader forgives that only at the end of the file,
        // so the half line must go before another is added.
        if last != *b"\n" {
            let whole_lines = fs_err::read(&path)?.iter().rposition(|byte| *byte == b'\n');
            file.set_len(whole_lines.map_or(0, |end| end as u64 + 1))?;
        }
        Ok(Self { file, path })
    }

    /// The file's length in bytes, at which [`super::Timeline::open_from`] can later begin.
    pub fn length(&self) -> Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    /// Writes the file again if an agent has deleted it, as `rm -rf .git` does.
    ///
    /// The open descriptor still reads the content of a deleted file: see `unlink(2)`.
    pub fn restore_if_deleted(mut self) -> Result<()> {
        if !self.path.exists() {
            self.file.rewind()?;
            io::copy(&mut self.file, &mut fs_err::File::create(&self.path)?)?;
        }
        Ok(())
    }

    /// Adds one line, in one unbuffered write, so that a crash tears the last line at most.
    pub fn append(&mut self, record: &Record) -> Result<()> {
        let mut line = serde_json::to_vec(record)?;
        line.push(b'\n');
        let written = self.file.write_all(&line);
        written.with_context(|| {
            format!(
                "cannot write {}: check the free disk space",
                self.path.display()
            )
        })
    }
}
