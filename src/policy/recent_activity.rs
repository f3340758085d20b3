//! Keeps the little of a run's past that models are shown, in a fixed amount of memory.
//!
//! The policy, which takes the run's decisions, adds each event and decision here. The judge, which
//! answers yes/no questions about the run, sees it each time that it is asked. So does the model
//! that words a message to the worker, the agent that does the job. A fresh worker is told from it
//! what the last one tried.

use std::collections::VecDeque;

use crate::{
    model::{Action, Answers, Decision, Event, Inspection, ToolCall, VerifierRun},
    secrets::Redacted,
    text,
};

const MAX_ACTIVITY_LINES: usize = 40;
const MAX_DECISION_LINES: usize = 20;

/// The latest events and decisions of a run, in fixed memory.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RecentActivity {
    pub elapsed_ms: u64,
    /// How many turns have been started, by all workers together.
    pub turns: u64,
    /// How many workers have been started, each with a conversation of its own.
    pub workers: u64,
    /// The final reply, once the turn has ended.
    pub reply: Option<Redacted>,
    /// The latest result of `verify`, the user's test command, and what looked suspect in the
    /// change. It may be about an earlier state of the files.
    pub inspection: Option<Inspection>,
    /// The latest review by a second agent. It too may be about an earlier state of the files.
    pub verifier_run: Option<VerifierRun>,
    /// The judge's latest answers about the state of the run.
    pub answers: Option<Answers>,
    /// A number that rises with each change that a judge might care about. While it and the files
    /// stay the same, the judge need not be asked again.
    pub(super) revision: u64,
    decisions: VecDeque<String>,
    activity: VecDeque<ActivityLine>,
    /// The tool call that has begun and not ended.
    running_tool: Option<String>,
}

/// Something that the worker said or did, once or several times in a row.
#[derive(Clone, Debug, PartialEq)]
struct ActivityLine {
    text: String,
    times: usize,
}

impl RecentActivity {
    /// Takes in any event of the run, and keeps it if a model would have a use for it.
    pub(super) fn add_event(&mut self, at_ms: u64, event: &Event) {
        self.elapsed_ms = at_ms;
        match event {
            Event::Output { by, text } if by.is_worker() && !text.is_empty() => {
                // The last 600 bytes are kept.
                self.add_activity(format!("said: {}", text::tail(text, 600)));
            }
            Event::ToolStarted { by, tool, input } if by.is_worker() => {
                self.running_tool = Some(format!("{tool}: {input}"));
            }
            Event::ToolFinished { by, call } if by.is_worker() => {
                self.running_tool = None;
                self.add_activity(describe(call));
            }
            Event::TurnEnded { reply, .. } => {
                self.running_tool = None;
                self.reply = Some(reply.clone());
            }
            Event::Inspected(inspection) => self.inspection = Some(Inspection::clone(inspection)),
            Event::VerifierEnded(verifier_run) => self.verifier_run = Some(verifier_run.clone()),
            // The judge's own answers are no reason to ask it again.
            Event::Assessed(assessment) => {
                self.answers = Some(assessment.judgement.answers.clone());
                return;
            }
            _ => return,
        }
        self.revision += 1;
    }

    /// Takes in a decision other than CONTINUE, which only lets the run go on.
    pub(super) fn add_decision(&mut self, decision: &Decision) {
        // The judge is asked whether the worker is stuck, and could take a verifier's trouble for
        // the worker's.
        if matches!(
            decision.action,
            Action::SteerVerifier | Action::StopVerifier
        ) {
            return;
        }
        let is_new_worker = matches!(decision.action, Action::StartWorker | Action::RetryWorker);
        if is_new_worker {
            self.workers += 1;
            // A fresh worker is not to be judged by the last one's loop.
            self.activity.clear();
        }
        if is_new_worker || decision.action == Action::ResumeWorker {
            self.turns += 1;
            self.reply = None;
            self.running_tool = None;
        }
        let line = format!(
            "at {}: {}. {}",
            text::duration(self.elapsed_ms),
            decision.action,
            decision.reason
        );
        push_bounded(&mut self.decisions, line, MAX_DECISION_LINES);
        self.revision += 1;
    }

    fn add_activity(&mut self, text: String) {
        match self.activity.back_mut() {
            // Repeats share one line, so that a loop does not push out what led to it.
            Some(last) if last.text == text => last.times += 1,
            _ => push_bounded(
                &mut self.activity,
                ActivityLine { text, times: 1 },
                MAX_ACTIVITY_LINES,
            ),
        }
    }

    /// What the current worker said and did, oldest first.
    pub fn activity(&self) -> String {
        let mut lines = Vec::new();
        for ActivityLine { text, times } in &self.activity {
            lines.push(text.clone());
            if *times > 1 {
                lines.push(format!("  (the same, {times} times in a row)"));
            }
        }
        if let Some(tool) = &self.running_tool {
            lines.push(format!("is running {tool}"));
        }
        lines.join("\n")
    }

    /// The decisions other than CONTINUE, oldest first.
    pub fn decisions(&self) -> String {
        Vec::from(self.decisions.clone()).join("\n")
    }
}

/// Describes a finished tool call, with at most 300 bytes of its output.
fn describe(call: &ToolCall) -> String {
    let result = if call.failed { "failed" } else { "gave" };
    format!(
        "ran {}: {}\n  {result}: {}",
        call.tool,
        call.input,
        call.output.one_line(300)
    )
}

fn push_bounded<T>(queue: &mut VecDeque<T>, item: T, limit: usize) {
    if queue.len() == limit {
        queue.pop_front();
    }
    queue.push_back(item);
}
