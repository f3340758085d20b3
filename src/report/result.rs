//! The result of a run, for a script.

use std::path::Path;

use serde::Serialize;

use super::status;
use crate::secrets::Redacted;
use crate::{
    model::{Action, Evidence, Finding, GateReport, Observed, Outcome, Rule, RunId},
    timeline::Timeline,
};

/// What `--json` prints. `docs/commands.md` promises these fields.
#[derive(Serialize)]
pub struct RunResult<'a> {
    /// `None` for a run that has no ending.
    outcome: Option<Outcome>,
    reason: &'a str,
    evidence: Option<Evidence>,
    run_dir: String,
    base: &'a str,
    head: Option<&'a str>,
    changed_files: &'a [Redacted],
    actions: Vec<Action>,
    rule: Option<Rule>,
    question: Option<&'a str>,
    reply: Option<&'a Redacted>,
    gates: &'a [GateReport],
    findings: &'a [Finding],
    observed: Option<&'a Observed>,
    unchecked: &'a [String],
    continues: Option<&'a RunId>,
    left_out: &'a [Redacted],
    elsewhere: &'a [Redacted],
    lost: &'a [Redacted],
}

impl<'a> RunResult<'a> {
    pub fn new(timeline: &'a Timeline, run_dir: &Path) -> Self {
        let (ending, saved) = (timeline.ending(), timeline.saved());
        Self {
            outcome: ending.map(|ending| ending.outcome),
            reason: status::reason(timeline),
            evidence: ending.and_then(|ending| ending.evidence),
            run_dir: run_dir.to_string_lossy().into(),
            base: timeline.start.base.as_str(),
            head: saved.map(|saved| saved.work.head.as_str()),
            changed_files: saved.map_or(&[], |saved| &saved.changed_files),
            actions: timeline
                .interventions()
                .map(|(_, decision)| decision.action)
                .collect(),
            rule: ending.map(|ending| ending.rule),
            question: ending.and_then(|ending| ending.question.as_deref()),
            reply: timeline.reply(),
            gates: ending.map_or(&[], |ending| &ending.gates),
            findings: ending.map_or(&[], |ending| &ending.findings),
            observed: ending.and_then(|ending| ending.observed.as_ref()),
            unchecked: ending.map_or(&[], |ending| &ending.unchecked),
            continues: timeline.start.continues.as_ref().map(|it| &it.run),
            left_out: saved.map_or(&[], |saved| &saved.left_out),
            elsewhere: saved.map_or(&[], |saved| &saved.elsewhere),
            lost: saved.map_or(&[], |saved| &saved.lost),
        }
    }

    /// One line, which a workflow runner cannot take for a command.
    pub fn json(&self) -> serde_json::Result<String> {
        Ok(serde_json::to_string(self)?.replace("##[", "#\\u0023["))
    }
}
