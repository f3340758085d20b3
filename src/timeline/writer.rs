//! Writes `timeline.jsonl`.

use std::{
    fs::File,
    io::{self, Seek, Write},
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

    /// Writes the file again if a worker has deleted it, as `rm -rf .git` does.
    pub fn restore_if_deleted(mut self) -> Result<()> {
        if !self.path.exists() {
            self.file.rewind()?;
            io::copy(&mut self.file, &mut fs_err::File::create(&self.path)?)?;
        }
        Ok(())
    }

    /// One unbuffered write a line, so that a crash tears the last line at most.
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
