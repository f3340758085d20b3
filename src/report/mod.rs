//! A timeline as terminal lines, Markdown, SVG, HTML and JSON. Each is a function of the timeline
//! alone.

mod chart;
mod event_line;
mod facts;
mod files;
mod html;
pub mod markdown;
mod mermaid;
mod result;
mod series;
mod status;
pub mod terminal;

pub use self::{
    chart::svg,
    files::{HTML_FILE, write_files},
    html::html,
    result::RunResult,
    status::{DisplayStatus, NO_ENDING},
};
