//! A person's word on whether a run's warning was right, kept beside its timeline.

use std::{io::ErrorKind, path::Path};

use anyhow::{Context, Result, ensure};
use fs_err as fs;
use serde::{Deserialize, Serialize};

const FILE: &str = "label.json";
const FORMAT: u64 = 1;
/// Of each label. With fewer, one odd run would choose the settings.
pub(super) const MIN_RUNS: usize = 5;

/// The content of `label.json`. `true` says that the run deserved a warning.
#[derive(Serialize, Deserialize)]
pub struct Label {
    format: u64,
    label: bool,
}

impl Label {
    pub fn write(run_dir: &Path, label: bool) -> Result<()> {
        let path = run_dir.join(FILE);
        let text = serde_json::to_string(&Self {
            format: FORMAT,
            label,
        })? + "\n";
        Ok(fs::write(path, text)?)
    }

    pub fn read(run_dir: &Path) -> Result<Option<bool>> {
        let path = run_dir.join(FILE);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes?,
        };
        let Self { format, label } = serde_json::from_str(&crate::text::lossy(&bytes))
            .with_context(|| format!("{} is damaged: label the run again", path.display()))?;
        ensure!(
            format <= FORMAT,
            "{} has format {format}, and this Foreman reads up to {FORMAT}: upgrade Foreman",
            path.display()
        );
        Ok(Some(label))
    }
}
