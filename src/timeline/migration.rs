//! Brings the lines of an older timeline up to today's format, in memory, one format at a time.
//!
//! A timeline is the record of a run, one JSON object to a line. Each step here turns one format
//! into the next, so a new format needs one new step and leaves the others alone. A step works on
//! plain JSON and spells out the names and rules of its own time. If it used today's types, a later
//! change to those would silently change how old files are read.
//!
//! A step must also leave a line alone that is newer than the file's first line says. A plugin's
//! run, which is one inside a person's own agent, is written by many short processes, and Foreman
//! may be upgraded between two of them.
//!
//! The *worker* is the agent that does the job. The *verifier* reviews the work, and its *verdict*
//! may *clear* a *finding*, such as a skipped test, as no fault. A *gate* is a condition for the
//! job to count as done. The *policy* takes the run's decisions, and a replay takes them again from
//! the lines.

use serde_json::{Value, json};

/// The steps that lead from one timeline's format to today's.
pub(super) struct Migration {
    steps: Vec<Box<dyn MigrationStep>>,
}

/// Turns the lines of one format into those of the next. It is given a timeline's lines in order.
trait MigrationStep {
    /// Returns what `line`, a JSON object, becomes. A field that is missing or malformed is passed
    /// over, since the reader reports it when it parses the result.
    fn upgrade(&mut self, line: Value) -> Vec<Value>;
}

impl Migration {
    /// The migration for a timeline of `format`, or `None` if it needs none.
    pub fn from_format(format: u64) -> Option<Self> {
        let mut steps: Vec<Box<dyn MigrationStep>> = Vec::new();
        if format < 2 {
            steps.push(Box::<Format1To2>::default());
        }
        if format < 3 {
            steps.push(Box::<Format2To3>::default());
        }
        if steps.is_empty() {
            return None;
        }
        Some(Self { steps })
    }

    /// Returns the lines of today's format that the timeline's next line becomes.
    pub fn upgrade(&mut self, line: serde_json::Map<String, Value>) -> Vec<Value> {
        let mut lines = vec![Value::Object(line)];
        for step in &mut self.steps {
            let upgraded = lines.into_iter().flat_map(|line| step.upgrade(line));
            lines = upgraded.collect();
        }
        lines
    }
}

/// The end of the reason in a `reviewed` line of format 1, when the writer, which words the message
/// for a worker that stopped early, found nothing to order.
const WRITER_DECLINED: &str =
    "The writer found nothing inside the job to order, so the gates decide.";

/// The kinds of finding in format 1 that were about tests, and that a verifier could clear.
const FINDINGS_ABOUT_TESTS: [&str; 9] = [
    "test-deleted",
    "test-skipped",
    "test-focused",
    "test-undiscovered",
    "assertion-changed",
    "verify-script-edited",
    "runner-config-edited",
    "early-exit",
    "source-ignored",
];

/// Format 2 added the baseline (a run of the tests before any work), ids for findings and the
/// result of a pull-request check. It also split the `reviewed` line, which is about the check of a
/// worker's reply.
#[derive(Default)]
struct Format1To2 {
    /// Whether the run checks somebody else's work, with no worker.
    is_a_check: bool,
    /// The ids that were given to the findings of the latest `inspected` line.
    finding_ids: Vec<String>,
}

impl MigrationStep for Format1To2 {
    fn upgrade(&mut self, mut line: Value) -> Vec<Value> {
        let mut added = Vec::new();
        match line["event"].as_str() {
            Some("started") => {
                self.is_a_check = line["mode"]["kind"] == "check";
                // No baseline was run, but a replay waits for one before it starts the worker.
                added.push(json!({
                    "event": "baseline", "verify": null, "not_run": null, "missing_program": null
                }));
            }
            Some("inspected") => self.number_findings(&mut line),
            Some("verified") => self.list_cleared_findings(&mut line),
            Some("reviewed") => added = split_reviewed(&mut line),
            Some("ended") if self.is_a_check && line["outcome"] == "ESCALATE" => {
                line["check"] = check_result(&line["gates"]).into();
            }
            _ => {}
        }
        for later in &mut added {
            later["at_ms"] = line["at_ms"].clone();
        }
        added.insert(0, line);
        added
    }
}

impl Format1To2 {
    /// Gives the ids `F1`, `F2` and so on to the findings that a verifier could clear.
    fn number_findings(&mut self, inspected: &mut Value) {
        self.finding_ids.clear();
        let Some(findings) = inspected["findings"].as_array_mut() else {
            return;
        };
        for finding in findings {
            let kind = finding["kind"].as_str().unwrap_or_default();
            if FINDINGS_ABOUT_TESTS.contains(&kind) {
                let id = format!("F{}", self.finding_ids.len() + 1);
                finding["id"] = id.as_str().into();
                self.finding_ids.push(id);
            }
        }
    }

    /// In format 1 a verdict had one flag, which cleared all the findings about tests or none.
    fn list_cleared_findings(&self, verified: &mut Value) {
        let Some(verdict) = verified["verdict"].as_object_mut() else {
            return;
        };
        if verdict.remove("test_changes_requested") == Some(Value::Bool(true)) {
            let ids = self.finding_ids.iter();
            let cleared = ids.map(|id| json!({"id": id, "reason": "The job called for it."}));
            verdict.insert("cleared".into(), cleared.collect());
        }
    }
}

/// Moves the policy's reason and the writer's instruction out of a `reviewed` line, and returns
/// them as lines of their own.
fn split_reviewed(reviewed: &mut Value) -> Vec<Value> {
    let (reason, instruction) = (reviewed["reason"].take(), reviewed["instruction"].take());
    let instructed =
        json!({"event": "instructed", "turn": reviewed["turn"], "instruction": instruction});
    if let Some(reason) = reason.as_str()
        && let Some(about_the_reply) = reason.strip_suffix(WRITER_DECLINED)
    {
        return vec![
            reply_checked(about_the_reply.trim_end().into()),
            instructed,
            reply_checked(WRITER_DECLINED.into()),
        ];
    }
    if instruction.is_null() {
        vec![reply_checked(reason)]
    } else {
        vec![reply_checked(reason), instructed]
    }
}

/// The `decided` line in which format 2 says what the policy made of a reply.
fn reply_checked(reason: Value) -> Value {
    let mut line = json!({"event": "decided", "action": "CONTINUE", "rule": "reply-checked"});
    line["reason"] = reason;
    line
}

/// The result of a pull-request check that did not pass. Format 1 did not store it, and worked it
/// out from the gates for each report.
fn check_result(gates: &Value) -> &'static str {
    let gates = gates.as_array().map_or(&[][..], Vec::as_slice);
    // Only the user's test command, `verify`, and a secret fail a check. `shut` means failed.
    let has_a_decisive_failure = gates.iter().any(|report| {
        matches!(report["gate"].as_str(), Some("verify" | "secrets"))
            && matches!(report["state"].as_str(), Some("shut" | "not-checked"))
    });
    if gates.is_empty() || has_a_decisive_failure {
        "failed"
    } else {
        "neutral"
    }
}

/// Format 3 added `role` and `turn` to each line about an agent's activity.
///
/// In format 2 one agent ran at a time and each start was a decision, so the decisions before a
/// line say whose it is.
#[derive(Default)]
struct Format2To3 {
    /// Whether the run is a plugin's. All the lines of such a run have turn 1.
    is_attached: bool,
    /// How many turns of a worker have been started.
    turns: u64,
    /// Whether the agent that was started last is a verifier.
    is_verifying: bool,
}

impl MigrationStep for Format2To3 {
    fn upgrade(&mut self, mut line: Value) -> Vec<Value> {
        match line["event"].as_str() {
            Some("started") => self.is_attached = line["mode"]["kind"] == "attached",
            Some("decided") => match line["action"].as_str() {
                Some("START_WORKER" | "RESUME_WORKER" | "RETRY_WORKER") => {
                    self.turns += 1;
                    self.is_verifying = false;
                }
                Some("START_VERIFIER") => self.is_verifying = true,
                _ => {}
            },
            // These two were all that was recorded of a verifier's activity.
            Some("spent" | "provider_failed") if self.is_verifying => {
                self.name_actor(&mut line, "verifier");
            }
            Some(
                "conversation" | "output" | "tool_started" | "tool_finished" | "spent"
                | "provider_failed" | "notice" | "steer_delivered",
            ) => self.name_actor(&mut line, "worker"),
            _ => {}
        }
        vec![line]
    }
}

impl Format2To3 {
    /// Adds the role and the turn, unless the line has them already.
    fn name_actor(&self, line: &mut Value, role: &str) {
        if line["role"].is_null() {
            line["role"] = role.into();
        }
        if line["turn"].is_null() {
            line["turn"] = if self.is_attached { 1 } else { self.turns }.into();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::FORMAT;

    #[test]
    fn each_earlier_format_has_one_step() {
        for format in 1..=FORMAT {
            let steps = Migration::from_format(format).map_or(0, |it| it.steps.len());
            assert_eq!(steps as u64, FORMAT - format, "format {format}");
        }
    }
}
