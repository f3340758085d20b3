//! Shows a run as terminal lines, Markdown, SVG, HTML and JSON.
//!
//! Each report is a function of the run's timeline alone, the file of its events and decisions,
//! except that the HTML report also shows the patch. So `foreman report` can render any stored run,
//! even one that was killed.

mod chart;
mod diff;
mod event_line;
mod evidence;
mod facts;
mod html;
pub mod markdown;
pub mod pull_request;
pub mod question;
mod result;
mod reviews;
mod series;
mod status;
pub mod terminal;

pub use self::{
    chart::svg,
    diff::{PATCH_FILE, read_patch},
    facts::refused_hosts,
    html::{HTML_FILE, html, write_files},
    result::RunResult,
    status::{DisplayStatus, NO_ENDING},
};
