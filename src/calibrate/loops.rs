//! The production loop rules, over runs that other programs recorded.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::records;
use crate::secrets::Redactor;
use crate::{
    model::ToolCall,
    policy::{LoopDetector, summarize_tool_call},
};

/// Text this long may have been cut, and then only its digest tells it from another.
const INPUT_CUT: usize = 590;
const OUTPUT_CUT: usize = 780;

#[derive(Deserialize)]
struct Recorded {
    id: String,
    ending: Option<String>,
    resolved: Option<bool>,
    steps: Vec<RecordedStep>,
}

#[derive(Deserialize)]
struct RecordedStep {
    tool: String,
    input: String,
    output: String,
    input_sha: Option<String>,
    output_sha: Option<String>,
    error: Option<bool>,
}

#[derive(Serialize)]
pub struct Flagged {
    id: String,
    /// The number of steps after which a rule fires.
    flagged_at: Option<usize>,
    #[serde(skip)]
    steps: usize,
    #[serde(skip)]
    resolved: Option<bool>,
    #[serde(skip)]
    hit_a_limit: bool,
}

pub fn flag(path: &Path) -> Result<Vec<Flagged>> {
    let redactor = Redactor::new([]);
    records::map(path, |run: Recorded| Flagged {
        flagged_at: LoopDetector::first_alarm(
            run.steps.iter().map(|recorded| step(recorded, &redactor)),
        ),
        steps: run.steps.len(),
        resolved: run.resolved,
        hit_a_limit: matches!(run.ending.as_deref(), Some("limit" | "timeout")),
        id: run.id,
    })
}

fn step(recorded: &RecordedStep, redactor: &Redactor) -> ToolCall {
    let whole = |text: &str, digest: &Option<String>, cut| match digest {
        Some(digest) if text.chars().count() >= cut => format!("{text} #{digest}"),
        _ => text.to_owned(),
    };
    let (input, output) = (
        whole(&recorded.input, &recorded.input_sha, INPUT_CUT),
        whole(&recorded.output, &recorded.output_sha, OUTPUT_CUT),
    );
    summarize_tool_call(
        &redactor.redact(&recorded.tool),
        &redactor.redact(&input),
        &redactor.redact(&output),
        recorded.error == Some(true),
    )
}

pub fn rates(runs: &[Flagged]) -> String {
    let share = |part: usize, all: usize| {
        if all == 0 {
            "none in this file".into()
        } else {
            format!("{:.1}% ({part} of {all})", 100.0 * part as f64 / all as f64)
        }
    };
    let flagged = |runs: Vec<&Flagged>| {
        share(
            runs.iter().filter(|run| run.flagged_at.is_some()).count(),
            runs.len(),
        )
    };
    let unresolved = || runs.iter().filter(|run| run.resolved == Some(false));
    let saved = unresolved()
        .filter_map(|run| Some(run.steps - run.flagged_at?))
        .sum();
    format!(
        "Runs flagged:                    {}\nResolved runs stopped:           {}\nLimit-ended runs caught:         {}\nSteps of unresolved runs saved:  {}",
        flagged(runs.iter().collect()),
        flagged(
            runs.iter()
                .filter(|run| run.resolved == Some(true))
                .collect()
        ),
        flagged(unresolved().filter(|run| run.hit_a_limit).collect()),
        share(saved, unresolved().map(|run| run.steps).sum()),
    )
}
