//! How a run ended.
//!
//! A [`RunSummary`] is the last line of the run's record, the timeline, and every report is made
//! from it. A run ends in FINISH if its work passes each gate (a condition, such as "`verify`
//! passes"), and in ESCALATE if it has a question for a person. `verify` is the user's test
//! command, and the base is the commit that the work is measured from.
//!
//! The *worker* is the agent that does the job, and the *verifier* an agent that reviews the work.
//! A *finding* is something suspect in the change, such as a skipped test.

use serde::{Deserialize, Serialize};
use strum::Display;

use super::{
    checks::{Exit, Proof, TestSummary, VerifyRun},
    decision::Rule,
    dependencies::DependencyChanges,
    finding::Finding,
    gate::{Gate, GateReport},
    probe::Probe,
    verdict::Requirement,
};

/// The ways in which a run ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Outcome {
    Finish,
    Escalate,
    Cancelled,
    /// Foreman itself failed.
    Error,
    /// A run in a person's own agent is over. This says nothing of whether the work is done.
    Ended,
}

/// What a FINISH rests on, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Evidence {
    /// A test passes on the work, and fails on the old code.
    Proven,
    /// `verify` passes, and runs the change.
    Checked,
    /// Only a verifier passed the work.
    Reviewed,
}

/// The last line of a timeline: all that a report says about the result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunSummary {
    pub outcome: Outcome,
    /// The name of the cause, which scripts can match on.
    pub rule: Rule,
    /// Why the run ended, in Foreman's own words. What others wrote is in `quotes` and `findings`.
    pub reason: String,
    /// What the FINISH rests on. Other outcomes have none.
    pub evidence: Option<Evidence>,
    /// What an escalation asks a person.
    pub question: Option<String>,
    pub quotes: Vec<Quote>,
    /// How each gate came out. It is empty if the run ended in mid-turn.
    pub gates: Vec<GateReport>,
    pub findings: Vec<Finding>,
    /// What the checks showed, or `None` if the run ended before its work was inspected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed: Option<Observed>,
    /// What nobody checked.
    pub unchecked: Vec<String>,
    /// What a person can do next, after an escalation that asks one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follow_up: Option<FollowUp>,
    /// How serious the escalation is, in a run that only checks somebody else's work.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<CheckResult>,
}

impl RunSummary {
    /// A summary with only its outcome, rule and reason.
    pub fn new(outcome: Outcome, rule: Rule, reason: String) -> Self {
        Self {
            outcome,
            rule,
            reason,
            evidence: None,
            question: None,
            quotes: Vec::new(),
            gates: Vec::new(),
            findings: Vec::new(),
            observed: None,
            unchecked: Vec::new(),
            follow_up: None,
            check: None,
        }
    }

    /// The verifier's remarks, the notes and the lines that no test protects. They are worth a
    /// look, and fail no gate.
    pub fn remarks(&self) -> impl Iterator<Item = &Finding> {
        self.observed.iter().flat_map(|observed| {
            let remarks = observed.verifier_remarks.iter();
            remarks.chain(&observed.notes).chain(observed.unprotected())
        })
    }
}

/// What the checks showed about the work. Reports lead with it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Observed {
    /// How `verify` came out at the base. `None` if it did not run there.
    pub before: Option<VerifyResult>,
    /// How `verify` came out on the work.
    pub after: Option<VerifyResult>,
    /// Whether some test fails on the old code and passes on the work, if that was tried.
    pub proof: Option<Proof>,
    /// What the job asks for as the verifier reads it, and whether each part is met.
    pub requirements: Vec<Requirement>,
    /// Edits to tests, scripts or their configuration, where the unedited versions pass on the work
    /// too.
    pub notes: Vec<Finding>,
    /// What the verifier saw that blocks nothing, such as a fault nearby.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub verifier_remarks: Vec<Finding>,
    /// The faults that a probe showed in an earlier turn, each with that probe, which now passes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fixed: Vec<Finding>,
    /// Every probe that a later run of this job should run again, with its latest results.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub probes: Vec<Probe>,
    #[serde(default, skip_serializing_if = "DependencyChanges::is_empty")]
    pub dependencies: DependencyChanges,
}

impl Observed {
    /// The changed lines in which a deliberate fault made no test fail.
    pub fn unprotected(&self) -> &[Finding] {
        let mutation = self
            .proof
            .as_ref()
            .and_then(|proof| proof.mutation.as_ref());
        mutation.map_or(&[], |mutation| &mutation.unprotected)
    }
}

/// A run of `verify`, without its output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VerifyResult {
    pub exit: Exit,
    pub tests: Option<TestSummary>,
}

impl From<&VerifyRun> for VerifyResult {
    fn from(run: &VerifyRun) -> Self {
        Self {
            exit: run.exit,
            tests: run.tests.clone(),
        }
    }
}

/// What an escalation leaves for a person to do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FollowUp {
    /// The gates that a person's approval of the work would excuse it from. Empty if nothing can be
    /// approved.
    pub approvable: Vec<Gate>,
    /// Whether the worker asked for permission. If `approvable` is empty, an approval is a yes to
    /// that.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub asks_permission: bool,
    /// Whether scheduled runs wait for the answer.
    pub pauses_schedule: bool,
    /// Whether they wait only until `verify` passes on the base, since the work failed as that did.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub awaits_a_green_base: bool,
}

/// What it means for somebody else's work, such as a pull request, that it did not pass every gate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckResult {
    /// It fails `verify`, or holds a secret.
    Failed,
    /// It has findings for its reviewer to weigh.
    Neutral,
}

/// Text that Foreman did not write, under a label that it did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quote {
    pub label: String,
    pub text: String,
}

impl Quote {
    pub fn new(label: &str, text: &str) -> Self {
        Self {
            label: label.into(),
            text: text.into(),
        }
    }
}
