//! `foreman bench runs`: tries the rules that detect a looping agent on runs that others recorded.
//!
//! Each run is a list of tool calls, and says whether it solved its task (`resolved`). The calls go
//! through the same detector as in a real run. Good rules flag the runs that went on until a limit
//! ended them, and none that was resolved.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::records;
use crate::{
    model::ToolCall,
    policy::{LoopDetector, summarize_tool_call},
    secrets::Redactor,
};

// A file may cut inputs at 600 characters and outputs at 800. Text of nearly that length may have
// been cut, and then only its digest tells it from another.
const INPUT_CUT: usize = 590;
const OUTPUT_CUT: usize = 780;

/// One line of the file. `docs/calibration.md` gives the format.
#[derive(Deserialize)]
struct RecordedRun {
    id: String,
    /// How the run ended. `limit` and `timeout` mean that it was cut off.
    ending: Option<String>,
    resolved: Option<bool>,
    steps: Vec<RecordedStep>,
}

/// One tool call of a recorded run.
#[derive(Deserialize)]
struct RecordedStep {
    tool: String,
    input: String,
    output: String,
    /// A digest of the whole input, for one that was cut.
    input_sha: Option<String>,
    /// A digest of the whole output, for one that was cut.
    output_sha: Option<String>,
    error: Option<bool>,
}

/// What the loop rules make of one recorded run.
#[derive(Serialize)]
pub struct Flagged {
    id: String,
    /// The number of steps after which a rule fires, or `None` if none does.
    flagged_at: Option<usize>,
    #[serde(skip)]
    steps: usize,
    #[serde(skip)]
    resolved: Option<bool>,
    #[serde(skip)]
    hit_a_limit: bool,
}

/// Puts each run in the file at `path` through the loop rules.
pub fn flag(path: &Path) -> Result<Vec<Flagged>> {
    // The detector takes only redacted text. There are no secrets of a run to mask here.
    let redactor = Redactor::new([]);
    records::map(path, |run: RecordedRun| Flagged {
        flagged_at: LoopDetector::first_alarm(
            run.steps.iter().map(|step| tool_call(step, &redactor)),
        ),
        steps: run.steps.len(),
        resolved: run.resolved,
        hit_a_limit: matches!(run.ending.as_deref(), Some("limit" | "timeout")),
        id: run.id,
    })
}

fn tool_call(step: &RecordedStep, redactor: &Redactor) -> ToolCall {
    let input = with_digest(&step.input, step.input_sha.as_deref(), INPUT_CUT);
    let output = with_digest(&step.output, step.output_sha.as_deref(), OUTPUT_CUT);
    let failed = step.error == Some(true);
    summarize_tool_call(
        &redactor.redact(&step.tool),
        &redactor.redact(&input),
        &redactor.redact(&output),
        failed,
    )
}

/// `text`, with its digest added if it may have been cut.
fn with_digest(text: &str, digest: Option<&str>, cut_at: usize) -> String {
    match digest {
        Some(digest) if text.chars().count() >= cut_at => format!("{text} #{digest}"),
        _ => text.to_owned(),
    }
}

/// The share of runs that were flagged, by how they ended, and of steps that stopping them would
/// save.
pub fn rates(runs: &[Flagged]) -> String {
    let resolved = runs.iter().filter(|run| run.resolved == Some(true));
    let unresolved = runs.iter().filter(|run| run.resolved == Some(false));
    let limit_ended = unresolved.clone().filter(|run| run.hit_a_limit);
    let steps_saved = unresolved
        .clone()
        .filter_map(|run| Some(run.steps - run.flagged_at?))
        .sum();
    let lines = [
        format!(
            "Runs flagged:                    {}",
            share_flagged(runs.iter())
        ),
        format!(
            "Resolved runs stopped:           {}",
            share_flagged(resolved)
        ),
        format!(
            "Limit-ended runs caught:         {}",
            share_flagged(limit_ended)
        ),
        format!(
            "Steps of unresolved runs saved:  {}",
            share(steps_saved, unresolved.map(|run| run.steps).sum())
        ),
    ];
    lines.join("\n")
}

fn share_flagged<'a>(runs: impl Iterator<Item = &'a Flagged> + Clone) -> String {
    let flagged = runs.clone().filter(|run| run.flagged_at.is_some());
    share(flagged.count(), runs.count())
}

fn share(part: usize, all: usize) -> String {
    if all == 0 {
        return "none in this file".into();
    }
    format!("{:.1}% ({part} of {all})", 100.0 * part as f64 / all as f64)
}
