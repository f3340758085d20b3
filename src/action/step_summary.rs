//! What the workflow run's own page shows: the step summary, and annotations in the log.

use anyhow::Result;

use super::{
    check_posts,
    report::{Report, within},
    runner::{self, Level},
    skip::SkipReason,
};
use crate::{
    github::{CheckRunOutputAnnotationLevel, CheckText},
    model::Outcome,
    report::{DisplayStatus, markdown::Page},
    secrets::Redacted,
    text::escape,
};

/// GitHub drops a summary of over 1 MiB whole.
const MAX_SUMMARY_BYTES: usize = 1_000_000;
/// The runner shows no more for a step.
const MAX_LOG_ANNOTATIONS: usize = 10;

pub fn show_report(report: &Report) -> Result<()> {
    let level = match check_posts::annotation_level(report.status) {
        CheckRunOutputAnnotationLevel::Notice => Level::Notice,
        CheckRunOutputAnnotationLevel::Warning => Level::Warning,
        CheckRunOutputAnnotationLevel::Failure => Level::Error,
    };
    // A check run would show the findings itself.
    if report.links.check_url.is_none() {
        for finding in report.located_findings().take(MAX_LOG_ANNOTATIONS) {
            runner::annotate_finding(level, finding);
        }
        for remark in report.located_remarks().take(MAX_LOG_ANNOTATIONS) {
            runner::annotate_finding(Level::Notice, remark);
        }
    }
    if report.status != DisplayStatus::Finish && report.located_findings().next().is_none() {
        runner::annotate(level, "Foreman", &report.title());
    }
    runner::add_to_summary(&report.render(Page {
        chart: true,
        ..within(MAX_SUMMARY_BYTES)
    }))
}

pub fn show_skip(reason: &SkipReason) -> Result<()> {
    let reason = reason.to_string();
    runner::annotate(Level::Notice, "Foreman: SKIPPED", &reason);
    runner::add_to_summary(&format!(
        "## SKIPPED\n{}\n",
        escape::markdown_inline(&reason)
    ))
}

/// For a run that has no timeline to report. The check shows the same text.
pub fn failure_text(outcome: Outcome, reason: &Redacted, run_url: &str) -> CheckText {
    CheckText {
        title: "Foreman could not go on".into(),
        summary: format!(
            "## ❌ {outcome}\nForeman could not go on.\n\n{}\n[The run]({run_url})\n",
            escape::block(reason)
        ),
    }
}

pub fn show_failure(text: &CheckText, reason: &Redacted) -> Result<()> {
    runner::annotate(Level::Error, &text.title, reason);
    runner::add_to_summary(&text.summary)
}
