//! A timeline as terminal lines, Markdown, SVG, HTML and JSON. Each is a function of the timeline
//! alone, except that the HTML report also shows the patch.

mod chart;
mod diff;
mod event_line;
mod evidence;
mod facts;
mod files;
mod html;
pub mod markdown;
mod markdown_evidence;
mod mermaid;
mod network;
pub mod pull_request;
pub mod question;
mod result;
mod reviews;
mod series;
mod status;
mod template;
pub mod terminal;

pub use self::{
    chart::svg,
    diff::{PATCH_FILE, read_patch},
    files::{HTML_FILE, write_files},
    html::html,
    network::refused_hosts,
    result::RunResult,
    status::{DisplayStatus, NO_ENDING},
};
