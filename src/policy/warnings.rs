//! Confirms the judge's warnings about a worker, and remembers which ones it has been told of.
//!
//! The judge is a model that watches the worker, the agent that does the job. A warning is a high
//! answer to a question such as "is it stuck?": a probability that meets the question's threshold.
//! One high answer may be noise, so the warning is only *pending* until the next answer *confirms*
//! it, and a low answer clears it. A confirmed warning has the worker *steered*, with a message in
//! mid-turn, and later stopped. Times are milliseconds since the start of the run.

use indexmap::IndexMap;

use crate::model::{Answers, Question, QuestionId, QuestionKind, Start};

/// The warnings about one worker. A fresh worker starts with none.
#[derive(Debug)]
pub(super) struct JudgeWarnings {
    questions: Vec<Question>,
    /// How many high answers in a row confirm a warning.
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
    /// When the warning was confirmed, or until then, when it was raised.
    pub since: u64,
    /// When the judge was asked for the latest high answer. That is when the trouble was last seen,
    /// however long the judge then took.
    pub seen_at: u64,
}

/// How far a steering message has got.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Steering {
    NotSent,
    /// The agent has had the message since `at`, and gives it to its model after the running tool.
    Queued {
        at: u64,
    },
    /// The model has had the message since `at`.
    Delivered {
        at: u64,
    },
}

impl Steering {
    /// Notes that the agent has given its model the messages that were queued.
    pub fn note_delivered(&mut self, now: u64) {
        if matches!(self, Self::Queued { .. }) {
            *self = Self::Delivered { at: now };
        }
    }
}

impl JudgeWarnings {
    /// Takes the questions from `start`. With `confirm-warnings` off, one high answer confirms.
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

    /// Takes in the answers that were asked for at `asked_at`.
    ///
    /// An unknown answer neither raises nor clears a warning, so a judge's outage never stops a
    /// worker.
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

    /// Whether `answers` would raise a warning. Nothing is changed.
    pub fn any_high(&self, answers: &Answers) -> bool {
        self.questions
            .iter()
            .any(|question| question.met(answers) == Some(true))
    }

    pub fn any_ever_confirmed(&self) -> bool {
        self.any_ever_confirmed
    }

    /// The warnings that have been raised, and are not confirmed yet.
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

    /// The probability that the worker needs a person, if that warning is confirmed.
    pub fn needs_human(&self) -> Option<f64> {
        let (_, raised) = self
            .confirmed()
            .find(|(id, _)| **id == QuestionId::NeedsHuman)?;
        Some(raised.probability)
    }

    /// Drops all warnings. Which ones the worker was steered for is kept, since it is steered only
    /// once for each.
    pub fn clear(&mut self) {
        self.raised.clear();
    }

    /// The probability of each raised warning, by name, to be stored with a decision.
    pub fn figures(&self) -> IndexMap<String, f64> {
        self.raised
            .iter()
            .map(|(id, raised)| (id.to_string(), raised.probability))
            .collect()
    }

    pub fn steering(&self, id: &QuestionId) -> Steering {
        self.steering.get(id).copied().unwrap_or(Steering::NotSent)
    }

    pub fn set_steering(&mut self, id: QuestionId, steering: Steering) {
        self.steering.insert(id, steering);
    }

    /// Marks every queued message as delivered, since an agent gives them to its model together.
    pub fn note_steering_delivered(&mut self, now: u64) {
        for steering in self.steering.values_mut() {
            steering.note_delivered(now);
        }
    }

    /// Lets the worker be steered again for each warning whose message never reached its model.
    pub fn forget_undelivered_steering(&mut self) {
        self.steering
            .retain(|_, steering| matches!(steering, Steering::Delivered { .. }));
    }
}
