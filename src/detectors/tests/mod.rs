//! The detectors, on small projects that are held in strings.

mod check_edits;
mod hard_coded;
mod lost_by_results;
mod lost_by_text;
mod projects;
mod robustness;
mod source_findings;
mod subject_mocked;
mod support;
