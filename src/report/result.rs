//! The result of a run as one JSON object, for a script.
//!
//! `foreman run --json` and `foreman report --format json` print it. It is made from the run's
//! timeline (its record of events), so a run that was killed has one too, with its unknown fields
//! null or empty. The fields are a public contract: see `docs/commands.md`.

use std::path::Path;

use serde::Serialize;

use super::{
    open_points::{OpenPoint, open_points},
    status,
};
use crate::{
    model::{Action, Evidence, Finding, GateReport, Observed, Outcome, Rule, RunId},
    secrets::Redacted,
    timeline::Timeline,
};

/// What `--json` prints.
#[derive(Serialize)]
pub struct RunResult<'a> {
    /// How the run ended, or `None` if it is still going or was killed.
    outcome: Option<Outcome>,
    reason: &'a str,
    /// How well a finished run is supported: `proven`, `checked` or `reviewed`.
    evidence: Option<Evidence>,
    /// What a person should still look at, worst first.
    open_points: Vec<OpenPoint>,
    run_dir: String,
    /// The commit that the work is measured from.
    base: &'a str,
    /// The commit that the checkout was on when the work was saved.
    head: Option<&'a str>,
    changed_files: &'a [Redacted],
    /// Every decision of Foreman's but to let the run continue, in order.
    actions: Vec<Action>,
    /// The name of the reason for the outcome, such as `needs-human`.
    rule: Option<Rule>,
    /// What the run asks of a person.
    question: Option<&'a str>,
    /// The last reply of the worker, the supervised agent.
    reply: Option<&'a Redacted>,
    /// How each condition for finishing came out.
    gates: &'a [GateReport],
    /// The faults that were found in the work, such as a skipped test.
    findings: &'a [Finding],
    /// What the checks showed, such as the results of the tests before and after the work.
    observed: Option<&'a Observed>,
    /// What nobody checked.
    unchecked: &'a [String],
    /// The earlier run that this one goes on from.
    continues: Option<&'a RunId>,
    /// What of the work is not saved as it is.
    left_out: &'a [Redacted],
    /// The patches of work that was in a stash, a worktree or another commit.
    elsewhere: &'a [Redacted],
    /// What the worker removed of the user's own, and how to restore it.
    lost: &'a [Redacted],
}

impl<'a> RunResult<'a> {
    pub fn new(timeline: &'a Timeline, run_dir: &Path) -> Self {
        let (ending, saved) = (timeline.ending(), timeline.saved());
        Self {
            outcome: ending.map(|ending| ending.outcome),
            reason: status::reason(timeline),
            evidence: ending.and_then(|ending| ending.evidence),
            open_points: open_points(timeline),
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

    /// The result on one line, which a workflow runner cannot take for a command.
    pub fn json(&self) -> serde_json::Result<String> {
        // The runner acts on `##[` anywhere in a line (`ActionCommand.cs` in actions/runner). The
        // JSON escape breaks that up, and leaves the value as it was.
        Ok(serde_json::to_string(self)?.replace("##[", "#\\u0023["))
    }
}
