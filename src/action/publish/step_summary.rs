//! What the workflow run's own page shows: the step summary, and annotations in the log.

use anyhow::Result;

use super::{
    check,
    report::{StepReport, within},
};
use crate::{
    action::{
        plan::trigger::SkipReason,
        runner::output::{self, Level},
    },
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

pub fn show_report(report: &StepReport) -> Result<()> {
    let level = match check::annotation_level(report.status) {
        CheckRunOutputAnnotationLevel::Notice => Level::Notice,
        CheckRunOutputAnnotationLevel::Warning => Level::Warning,
        CheckRunOutputAnnotationLevel::Failure => Level::Error,
    };
    // A check run would show the findings itself.
    if report.links.check_url.is_none() {
        for finding in report.located_findings().take(MAX_LOG_ANNOTATIONS) {
            output::annotate_finding(level, finding);
        }
        for remark in report.located_remarks().take(MAX_LOG_ANNOTATIONS) {
            output::annotate_finding(Level::Notice, remark);
        }
    }
    if report.status != DisplayStatus::Finish && report.located_findings().next().is_none() {
        output::annotate(level, "Foreman", &report.title());
    }
    output::add_to_summary(&report.render(Page {
        chart: true,
        ..within(MAX_SUMMARY_BYTES)
    }))
}

pub fn show_skip(reason: &SkipReason) -> Result<()> {
    let reason = reason.to_string();
    output::annotate(Level::Notice, "Foreman: SKIPPED", &reason);
    output::add_to_summary(&format!(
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
    output::annotate(Level::Error, &text.title, reason);
    output::add_to_summary(&text.summary)
}
