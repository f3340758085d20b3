//! Writes the reports that a run directory holds.

use std::{fs, path::Path};

use anyhow::{Context, Result};

use super::{chart::svg, diff::read_patch, html::html};
use crate::timeline::Timeline;

pub const HTML_FILE: &str = "report.html";
const SVG_FILE: &str = "timeline.svg";

pub fn write_files(timeline: &Timeline, run_dir: &Path) -> Result<()> {
    let page = html(timeline, &read_patch(run_dir))?;
    for (name, content) in [(SVG_FILE, svg(timeline)?), (HTML_FILE, page)] {
        let path = run_dir.join(name);
        fs::write(&path, content).with_context(|| {
            format!("cannot write {}: check the free disk space", path.display())
        })?;
    }
    Ok(())
}
