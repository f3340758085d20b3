//! Confirms the judge's warnings, and remembers which ones this worker was steered for.

use indexmap::IndexMap;

use crate::model::{Answers, Question, QuestionId, QuestionKind, Start};

/// The warnings about one worker. A warning is pending after its first high answer, confirmed by
/// the next, and cleared by a low one.
#[derive(Debug)]
pub(super) struct Warnings {
    questions: Vec<Question>,
    hits_needed: u32,
    raised: IndexMap<QuestionId, Raised>,
    steering: IndexMap<QuestionId, Steering>,
    any_ever_confirmed: bool,
}

/// A warning whose latest answer was high.
#[derive(Clone, Copy, Debug)]
pub(super) struct Raised {
    consecutive_hits: u32,
    pub probability: f64,
    /// When it was confirmed.
    pub since: u64,
    /// When the snapshot of the latest high answer was asked for.
    pub seen_at: u64,
}

/// How far the steering message for a warning has got.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Steering {
    NotSent,
    /// The agent has it, and gives it to the model after the running tool.
    Queued {
        at: u64,
    },
    Delivered {
        at: u64,
    },
}

impl Warnings {
    pub fn new(start: &Start) -> Self {
        Self {
            questions: start.questions_of(QuestionKind::Warning).cloned().collect(),
            hits_needed: if start.settings.confirm_warnings {
                2
            } else {
                1
            },
            raised: IndexMap::new(),
            steering: IndexMap::new(),
            any_ever_confirmed: false,
        }
    }

    /// Takes the answers about a snapshot from `asked_at`. An unknown one changes nothing.
    pub fn observe(&mut self, answers: &Answers, asked_at: u64, now: u64) {
        for question in &self.questions {
            let Some(probability) = answers.get(&question.id) else {
                continue;
            };
            if question.met(answers) != Some(true) {
                self.raised.shift_remove(&question.id);
                continue;
            }
            let first = Raised {
                consecutive_hits: 0,
                probability,
                since: now,
                seen_at: asked_at,
            };
            let raised = self.raised.entry(question.id.clone()).or_insert(first);
            raised.consecutive_hits = raised.consecutive_hits.saturating_add(1);
            raised.probability = probability;
            raised.seen_at = asked_at;
            if raised.consecutive_hits == self.hits_needed {
                raised.since = now;
                self.any_ever_confirmed = true;
            }
        }
    }

    pub fn any_high(&self, answers: &Answers) -> bool {
        self.questions
            .iter()
            .any(|question| question.met(answers) == Some(true))
    }

    pub fn any_ever_confirmed(&self) -> bool {
        self.any_ever_confirmed
    }

    pub fn pending(&self) -> impl Iterator<Item = &QuestionId> {
        let pending = self
            .raised
            .iter()
            .filter(|(_, raised)| raised.consecutive_hits < self.hits_needed);
        pending.map(|(id, _)| id)
    }

    pub fn confirmed(&self) -> impl Iterator<Item = (&QuestionId, &Raised)> {
        self.raised
            .iter()
            .filter(|(_, raised)| raised.consecutive_hits >= self.hits_needed)
    }

    /// The probability of `needs_human`, if that is confirmed.
    pub fn needs_human(&self) -> Option<f64> {
        let (_, raised) = self
            .confirmed()
            .find(|(id, _)| **id == QuestionId::NeedsHuman)?;
        Some(raised.probability)
    }

    pub fn clear(&mut self) {
        self.raised.clear();
    }

    pub fn figures(&self) -> IndexMap<String, f64> {
        self.raised
            .iter()
            .map(|(id, raised)| (id.to_string(), raised.probability))
            .collect()
    }

    pub fn steering(&self, id: &QuestionId) -> Steering {
        self.steering.get(id).copied().unwrap_or(Steering::NotSent)
    }

    pub fn note_steering_queued(&mut self, id: &QuestionId, now: u64) {
        self.steering
            .insert(id.clone(), Steering::Queued { at: now });
    }

    /// An agent gives its model all the queued messages together.
    pub fn note_steering_delivered(&mut self, now: u64) {
        for steering in self.steering.values_mut() {
            if matches!(steering, Steering::Queued { .. }) {
                *steering = Steering::Delivered { at: now };
            }
        }
    }

    pub fn forget_undelivered_steering(&mut self) {
        self.steering
            .retain(|_, steering| matches!(steering, Steering::Delivered { .. }));
    }
}
