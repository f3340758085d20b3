//! A timeline as text, Markdown, SVG, HTML and JSON. Each is a function of the timeline alone.

mod chart;
mod html;
pub mod markdown;
mod result;
pub mod terminal;
mod view;

use std::{fs, path::Path};

use anyhow::{Context, Result};

pub use self::{chart::svg, html::html, result::RunResult, view::DisplayStatus};
use crate::timeline::Timeline;

pub const HTML_FILE: &str = "report.html";

pub fn write_files(timeline: &Timeline, run_dir: &Path) -> Result<()> {
    for (name, content) in [
        ("timeline.svg", svg(timeline)?),
        (HTML_FILE, html(timeline)?),
    ] {
        let path = run_dir.join(name);
        fs::write(&path, content).with_context(|| {
            format!("cannot write {}: check the free disk space", path.display())
        })?;
    }
    Ok(())
}
