//! Shows a run as terminal lines, Markdown, SVG, HTML and JSON.
//!
//! Each report is a function of the run's timeline alone, the file of its events and decisions,
//! except that the HTML report also shows the patch. So `foreman report` can render any stored run,
//! even one that was killed.
//!
//! `open_points.rs` finds what a person should still look at. `sections.rs` puts that and the
//! evidence into words with no markup, which each format then lays out.

mod annotations;
mod backing;
mod chart;
mod cost;
mod diff;
mod event_line;
mod evidence;
mod facts;
mod html;
pub mod markdown;
mod markdown_lists;
mod open_points;
mod outline;
pub mod pull_request;
pub mod question;
mod result;
mod reviews;
mod sections;
mod series;
mod status;
pub mod terminal;
#[cfg(test)]
mod tests;

pub use self::{
    annotations::{Annotation, annotations},
    chart::svg,
    cost::{JobCost, cost_line},
    diff::{PATCH_FILE, read_patch},
    facts::refused_hosts,
    html::{HTML_FILE, html, write_files},
    open_points::open_points,
    result::RunResult,
    status::{DisplayStatus, NO_ENDING},
};
