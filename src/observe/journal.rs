//! The little that a snapshot or a handover needs of the timeline, in fixed memory.

use std::collections::VecDeque;

use crate::{
    model::{Action, Answers, Event, Inspection, Record, TreeState, VerifierRun},
    text,
};

const MAX_ACTIVITY: usize = 40;
const MAX_HISTORY: usize = 20;

#[derive(Clone, Debug, Default)]
pub struct RecentActivity {
    /// Rises with each event that a judge might care about.
    pub revision: u64,
    pub elapsed_ms: u64,
    pub turn: u64,
    pub attempt: u64,
    /// The final reply, once the turn has ended.
    pub reply: Option<String>,
    pub ended_with: Option<TreeState>,
    pub inspection: Option<Inspection>,
    pub verification: Option<VerifierRun>,
    pub(super) answers: Option<Answers>,
    history: VecDeque<String>,
    /// Each line with how many times in a row it came.
    activity: VecDeque<(String, usize)>,
    running: Option<String>,
}

impl RecentActivity {
    pub fn add(&mut self, record: &Record) {
        self.elapsed_ms = record.at_ms;
        match &record.event {
            Event::Output { text } if text.is_empty() => {}
            Event::Output { text } => self.note(format!("said: {}", text::tail(text, 600))),
            Event::ToolStarted { tool, input } => self.running = Some(format!("{tool}: {input}")),
            Event::ToolFinished(step) => {
                self.running = None;
                let result = if step.failed { "failed" } else { "gave" };
                self.note(format!(
                    "ran {}: {}\n  {result}: {}",
                    step.tool,
                    step.input,
                    text::one_line(&step.output, 300)
                ));
            }
            Event::TurnEnded { reply, work, .. } => {
                self.ended_with = Some(work.clone());
                self.running = None;
                self.reply = Some(reply.to_string());
            }
            Event::Inspected(inspection) => self.inspection = Some(inspection.clone()),
            Event::VerifierEnded(verification) => self.verification = Some(verification.clone()),
            Event::Assessed(assessment) => {
                return self.answers = Some(assessment.judgement.answers.clone());
            }
            Event::Decided(decision) if decision.action != Action::Continue => {
                self.on_action(decision.action);
                let line = format!(
                    "at {}: {}. {}",
                    text::duration(record.at_ms),
                    decision.action,
                    decision.reason
                );
                push(&mut self.history, line, MAX_HISTORY);
            }
            _ => return,
        }
        self.revision += 1;
    }

    fn on_action(&mut self, action: Action) {
        if matches!(action, Action::StartWorker | Action::RetryWorker) {
            self.attempt += 1;
            // A fresh worker is not to be judged by the last one's loop.
            self.activity.clear();
        }
        if matches!(
            action,
            Action::StartWorker | Action::RetryWorker | Action::ResumeWorker
        ) {
            self.turn += 1;
            (self.reply, self.ended_with, self.running) = (None, None, None);
        }
    }

    fn note(&mut self, line: String) {
        match self.activity.back_mut() {
            Some((last, times)) if *last == line => *times += 1,
            _ => push(&mut self.activity, (line, 1), MAX_ACTIVITY),
        }
    }

    /// Oldest first.
    pub fn activity(&self) -> String {
        let done = self.activity.iter().map(|(line, times)| match times {
            1 => line.clone(),
            _ => format!("{line}\n  (the same, {times} times in a row)"),
        });
        done.chain(self.running.iter().map(|tool| format!("is running {tool}")))
            .collect::<Vec<_>>()
            .join("\n")
    }

    pub fn history(&self) -> String {
        Vec::from(self.history.clone()).join("\n")
    }
}

fn push<T>(queue: &mut VecDeque<T>, item: T, most: usize) {
    if queue.len() == most {
        queue.pop_front();
    }
    queue.push_back(item);
}
