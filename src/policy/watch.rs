//! While a turn runs: when to assess, and when to steer or stop the worker.

use super::{
    Phase, Policy,
    loops::{LoopDetector, LoopSignal},
    warnings::{self, Steer},
};
use crate::{
    model::JudgeKind,
    model::{Action, Assessment, Event, Rule, ToolCall, TreeState, question::WORKER_STUCK},
    text,
};

/// A build or a test suite may be silent for much longer than a model.
const TOOL_PATIENCE: u64 = 3;
/// The `worker` judge shares the worker's quota.
const WORKER_JUDGE_INTERVAL_MS: u64 = 180_000;

#[derive(Debug)]
pub(super) struct Watch {
    active_at: u64,
    tools_running: u32,
    asked_at: u64,
    busy_since_ask: bool,
    awaiting: Option<u64>,
    work: Option<TreeState>,
    loops: LoopDetector,
    /// From a loop rule, until there is progress.
    looping: Option<Alarm>,
}

/// A warning that calls for action.
#[derive(Clone, Debug)]
struct Alarm {
    id: String,
    rule: Rule,
    seen: String,
    advice: String,
    since: u64,
    /// When the trouble was last seen to go on.
    seen_at: u64,
}

impl Watch {
    pub fn new(now: u64) -> Self {
        Self {
            active_at: now,
            tools_running: 0,
            asked_at: now,
            busy_since_ask: false,
            awaiting: None,
            work: None,
            loops: LoopDetector::default(),
            looping: None,
        }
    }

    fn on_step(&mut self, step: &ToolCall, now: u64) {
        let (seen, how) = match self.loops.observe(step) {
            None => return,
            Some(LoopSignal::Progress) => return self.looping = None,
            Some(LoopSignal::SameFailure(times)) => (
                "The worker repeats a failing step",
                format!("failed in the same way {times} times in a row"),
            ),
            Some(LoopSignal::Cycle(times)) => (
                "The worker goes in circles",
                format!("given the same result {times} times"),
            ),
        };
        self.looping = Some(Alarm {
            id: WORKER_STUCK.into(),
            rule: Rule::Loop,
            seen: format!("{seen}: one step has {how}."),
            advice: format!(
                "This has {how}: {}\n\n{}",
                text::one_line(&step.input, 200),
                warnings::STUCK_ADVICE
            ),
            since: self.looping.as_ref().map_or(now, |alarm| alarm.since),
            seen_at: now,
        });
    }

    fn active(&mut self, now: u64) {
        self.active_at = now;
        self.busy_since_ask = true;
    }
}

impl Policy {
    pub(super) fn on_working(&mut self, event: &Event) {
        let Phase::Working(watch) = &mut self.phase else {
            return;
        };
        match event {
            Event::Output { text } => {
                watch.active(self.now);
                if !text.is_empty() {
                    self.last_words = text.to_string();
                }
            }
            Event::ToolStarted { .. } => {
                watch.tools_running += 1;
                watch.active(self.now);
                self.outages_in_a_row = 0;
            }
            Event::ToolFinished(step) => {
                watch.on_step(step, self.now);
                watch.tools_running = watch.tools_running.saturating_sub(1);
                watch.active(self.now);
            }
            Event::SteerDelivered => {
                for steer in self.warnings.steers.values_mut() {
                    steer.delivered_at.get_or_insert(self.now);
                }
            }
            Event::Unchanged { ask } if watch.awaiting == Some(*ask) => watch.awaiting = None,
            Event::Assessed(assessment) if watch.awaiting == Some(assessment.ask) => {
                watch.awaiting = None;
                // A worker that edits files in silence is not hung.
                if watch
                    .work
                    .replace(assessment.work.clone())
                    .is_some_and(|old| old != assessment.work)
                {
                    watch.active_at = self.now;
                }
                let asked_at = watch.asked_at;
                self.on_assessed_in_turn(assessment, asked_at);
            }
            _ => {}
        }
    }

    fn on_assessed_in_turn(&mut self, assessment: &Assessment, asked_at: u64) {
        let answers = &assessment.judgement.answers;
        self.warm |= assessment.work.files > 0
            || assessment.work.commits > 0
            || asked_at >= self.settings().warmup_seconds.millis();
        if self.warm {
            self.warnings.observe(answers, asked_at, self.now);
        }
        if self.warnings.standing().next().is_some() {
            return;
        }
        let (rule, reason) = if !self.warm && self.warnings.any_high(answers) {
            (Rule::WarmUp, "Warnings are muted during warm-up.")
        } else if self.warnings.pending().next().is_some() {
            (
                Rule::Unconfirmed,
                "A warning waits for its second high answer.",
            )
        } else if answers.known().next().is_none() {
            (
                Rule::Healthy,
                "The judge gave no answer, which stops no worker.",
            )
        } else {
            (Rule::Healthy, "No warning.")
        };
        self.decide(Action::Continue, rule, reason, None);
    }

    /// Acts on the state of the turn, and returns when to look again.
    pub(super) fn watch(&mut self) -> Option<u64> {
        if self.escalate_if_a_person_is_needed() {
            return None;
        }
        let mut wake_at = self.hang_at().filter(|at| *at > self.now);
        for alarm in self.alarms() {
            let grace_end = self.answer(&alarm).filter(|end| *end > self.now);
            if !matches!(self.phase, Phase::Working(_)) {
                return None;
            }
            wake_at = wake_at.into_iter().chain(grace_end).min();
        }
        wake_at.into_iter().chain(self.assess_if_due()).min()
    }

    fn hang_at(&self) -> Option<u64> {
        let Phase::Working(watch) = &self.phase else {
            return None;
        };
        let patience = if watch.tools_running > 0 {
            TOOL_PATIENCE
        } else {
            1
        };
        Some(watch.active_at + self.settings().idle_seconds.millis() * patience)
    }

    fn alarms(&self) -> Vec<Alarm> {
        let Phase::Working(watch) = &self.phase else {
            return Vec::new();
        };
        let hang = self.hang_at().filter(|at| *at <= self.now).map(|since| {
            let silence = text::duration(since - watch.active_at);
            Alarm {
                id: WORKER_STUCK.into(),
                rule: Rule::Hang,
                seen: format!("The worker was silent for {silence}."),
                advice: format!(
                    "Nothing has happened for {silence}. If a command hangs, stop it and find another way."
                ),
                since,
                seen_at: self.now,
            }
        });
        let judged = self.warnings.standing().map(|(id, raised)| Alarm {
            id: id.into(),
            rule: Rule::Warning,
            seen: warnings::describe(id, raised.probability),
            advice: warnings::advice(id, &self.start),
            since: raised.since,
            seen_at: raised.seen_at,
        });
        hang.into_iter()
            .chain(watch.looping.clone())
            .chain(judged)
            .collect()
    }

    /// Steers or stops the worker, or else returns when its grace time ends.
    fn answer(&mut self, alarm: &Alarm) -> Option<u64> {
        if !self.start.worker.steers {
            self.stop(alarm, "It cannot be steered.");
            return None;
        }
        if !self.warnings.steers.contains_key(&alarm.id) {
            self.warnings.steers.insert(
                alarm.id.clone(),
                Steer {
                    sent_at: self.now,
                    delivered_at: None,
                },
            );
            self.decide(
                Action::SteerWorker,
                alarm.rule,
                &alarm.seen,
                Some(alarm.advice.clone()),
            );
        }
        let steer = self.warnings.steers[&alarm.id];
        // A message waits for the running tool. That is no fault of the worker, unless the tool hangs.
        let told_at = steer
            .delivered_at
            .or((alarm.rule == Rule::Hang).then_some(steer.sent_at))?;
        let grace_end = told_at.max(alarm.since) + self.settings().steer_grace_seconds.millis();
        if alarm.seen_at >= grace_end {
            self.stop(alarm, "Steering did not help.");
        }
        Some(grace_end)
    }

    fn stop(&mut self, alarm: &Alarm, because: &str) {
        let why = format!("{} {because}", alarm.seen);
        self.decide(Action::StopWorker, alarm.rule, &why, None);
        self.phase = Phase::Stopping {
            rule: alarm.rule,
            why,
        };
    }

    /// Asks for an assessment, or else returns when one is due.
    fn assess_if_due(&mut self) -> Option<u64> {
        let Phase::Working(watch) = &self.phase else {
            return None;
        };
        if watch.awaiting.is_some() {
            return None;
        }
        let steered = self.warnings.standing().any(|(id, _)| {
            self.warnings
                .steers
                .get(id)
                .is_some_and(|steer| steer.delivered_at.is_some())
        });
        let confirming = steered || self.warnings.pending().next().is_some();
        let floor = if self.start.judge.kind == JudgeKind::Worker {
            WORKER_JUDGE_INTERVAL_MS
        } else {
            0
        };
        let shortest = self.settings().min_interval_seconds.millis().max(floor);
        let longest = self.settings().max_interval_seconds.millis().max(shortest);
        let due = watch.asked_at
            + if watch.busy_since_ask || confirming {
                shortest
            } else {
                longest
            };
        if self.now < due {
            return Some(due);
        }
        let ask = self.assess(confirming);
        if let Phase::Working(watch) = &mut self.phase {
            watch.awaiting = Some(ask);
            watch.asked_at = self.now;
            watch.busy_since_ask = false;
        }
        None
    }
}
