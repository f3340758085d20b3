//! What the workflow run's own page shows: the step summary, and annotations in the log.
//!
//! The step ends with one of three: the report of a run, the reason for a skip, or an error. These
//! need no token, so they also work in a dry run and for a fork's pull request.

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
    report::{DisplayStatus, annotations, markdown::Page},
    secrets::Redacted,
    text::escape,
};

/// The runner drops a summary of over 1 MiB whole (actions/runner 2.336, `FileCommandManager.cs`).
const MAX_SUMMARY_BYTES: usize = 1_000_000;
/// The runner shows no more annotations of one level for a step (actions/runner 2.336,
/// `ExecutionContext.cs`).
const MAX_LOG_ANNOTATIONS: usize = 10;

/// Shows the report of a run that has ended.
pub fn show_report(report: &StepReport) -> Result<()> {
    let level = match check::annotation_level(report.status) {
        CheckRunOutputAnnotationLevel::Notice => Level::Notice,
        CheckRunOutputAnnotationLevel::Warning => Level::Warning,
        CheckRunOutputAnnotationLevel::Failure => Level::Error,
    };
    let (findings, remarks): (Vec<_>, Vec<_>) = annotations(report.timeline)
        .into_iter()
        .partition(|it| it.is_a_finding);
    // These go to the log only if no check run shows them.
    if report.links.check_url.is_none() {
        for (level, annotations) in [(level, &findings), (Level::Notice, &remarks)] {
            for annotation in annotations.iter().take(MAX_LOG_ANNOTATIONS) {
                output::annotate_line(level, annotation);
            }
        }
    }
    // With no finding to point at, the title says why the work is not finished.
    if report.status != DisplayStatus::Finish && findings.is_empty() {
        output::annotate(level, "Foreman", &report.title());
    }
    output::add_to_summary(&report.render(Page {
        // A step summary can draw a Mermaid chart.
        chart: true,
        ..within(MAX_SUMMARY_BYTES)
    }))
}

/// Shows why the event started no run, and any `warnings`.
pub fn show_skip(reason: &SkipReason, warnings: &str) -> Result<()> {
    let reason = reason.to_string();
    output::annotate(Level::Notice, "Foreman: SKIPPED", &reason);
    show_without_a_run("SKIPPED", &reason, warnings)
}

/// Shows why a person is asked about failed CI, and any `warnings`.
pub fn show_question_about_ci(reason: &str, warnings: &str) -> Result<()> {
    output::annotate(Level::Warning, "Foreman", reason);
    show_without_a_run("🙋 ESCALATE", reason, warnings)
}

fn show_without_a_run(heading: &str, reason: &str, warnings: &str) -> Result<()> {
    let mut summary = format!("## {heading}\n{}\n", escape::markdown_inline(reason));
    if !warnings.is_empty() {
        summary += &format!("\n{}", escape::block(warnings));
    }
    output::add_to_summary(&summary)
}

/// The text for a step that failed with no run to report. The check run and the reply show the
/// same.
pub fn failure_text(outcome: Outcome, reason: &Redacted, run_url: &str) -> CheckText {
    CheckText {
        title: "Foreman could not go on".into(),
        summary: format!(
            "## ❌ {outcome}\nForeman could not go on.\n\n{}\n[The run]({run_url})\n",
            escape::block(reason)
        ),
    }
}

/// Shows a failure: its `text` in the summary, and its `reason` in the log.
pub fn show_failure(text: &CheckText, reason: &Redacted) -> Result<()> {
    output::annotate(Level::Error, &text.title, reason);
    output::add_to_summary(&text.summary)
}
