//! Confirms the judge's warnings, and remembers which ones this worker was steered for.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use crate::model::{
    Answers, Question, QuestionKind, Start,
    question::{AGENTS_MD_DRIFT, NEEDS_HUMAN, WORK_OFF_TRACK, WORKER_STUCK},
};

pub(super) const STUCK_ADVICE: &str = "You seem to be stuck: the same steps keep coming back with nothing gained. \
    Stop, work out why the last attempt failed, and take a different approach. \
    If you cannot go on without a person, say so plainly and end your turn.";

#[derive(Debug)]
pub(super) struct Warnings {
    questions: Vec<Question>,
    highs_needed: u32,
    raised: IndexMap<String, Raised>,
    pub steers: BTreeMap<String, Steer>,
    pub any_confirmed: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Raised {
    highs: u32,
    pub probability: f64,
    /// When the warning was confirmed.
    pub since: u64,
    /// When the snapshot of the latest high answer was asked for.
    pub seen_at: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Steer {
    pub sent_at: u64,
    pub delivered_at: Option<u64>,
}

impl Warnings {
    pub fn new(start: &Start) -> Self {
        let warnings = start
            .questions
            .iter()
            .filter(|question| question.role == QuestionKind::Warning);
        Self {
            questions: warnings.cloned().collect(),
            highs_needed: if start.settings.confirm_warnings {
                2
            } else {
                1
            },
            raised: IndexMap::new(),
            steers: BTreeMap::new(),
            any_confirmed: false,
        }
    }

    /// A low answer clears a warning. An unknown one neither raises nor clears it.
    pub fn observe(&mut self, answers: &Answers, asked_at: u64, now: u64) {
        for question in &self.questions {
            let Some(probability) = answers.get(&question.id) else {
                continue;
            };
            if question.met(answers) != Some(true) {
                self.raised.shift_remove(&question.id);
                continue;
            }
            let before = self.raised.get(&question.id);
            let highs = before.map_or(1, |raised| raised.highs.saturating_add(1));
            let since = before
                .filter(|_| highs > self.highs_needed)
                .map_or(now, |raised| raised.since);
            self.any_confirmed |= highs >= self.highs_needed;
            self.raised.insert(
                question.id.clone(),
                Raised {
                    highs,
                    probability,
                    since,
                    seen_at: asked_at,
                },
            );
        }
    }

    pub fn any_high(&self, answers: &Answers) -> bool {
        self.questions
            .iter()
            .any(|question| question.met(answers) == Some(true))
    }

    pub fn pending(&self) -> impl Iterator<Item = &str> {
        let pending = self
            .raised
            .iter()
            .filter(|(_, raised)| raised.highs < self.highs_needed);
        pending.map(|(id, _)| id.as_str())
    }

    pub fn standing(&self) -> impl Iterator<Item = (&str, Raised)> {
        let standing = self
            .raised
            .iter()
            .filter(|(_, raised)| raised.highs >= self.highs_needed);
        standing.map(|(id, raised)| (id.as_str(), *raised))
    }

    pub fn needs_human(&self) -> Option<f64> {
        self.standing()
            .find(|(id, _)| *id == NEEDS_HUMAN)
            .map(|(_, raised)| raised.probability)
    }

    pub fn clear(&mut self) {
        self.raised.clear();
    }

    pub fn figures(&self) -> IndexMap<String, f64> {
        self.raised
            .iter()
            .map(|(id, raised)| (id.clone(), raised.probability))
            .collect()
    }
}

/// What the judge saw, for a person.
pub(super) fn describe(id: &str, probability: f64) -> String {
    let seen = match id {
        WORKER_STUCK => "The worker seems stuck",
        WORK_OFF_TRACK => "The work seems to have left the job",
        AGENTS_MD_DRIFT => "The work seems to break the repository's rules",
        NEEDS_HUMAN => "The job seems to need a person",
        _ => "A warning stands",
    };
    format!("{seen} (`{id}` {probability:.2}).")
}

/// What the worker is told about a warning.
pub(super) fn advice(id: &str, start: &Start) -> String {
    match id {
        WORKER_STUCK => STUCK_ADVICE.into(),
        WORK_OFF_TRACK => format!(
            "Your changes seem to have drifted from the job. Undo what it does not call for, \
             and return to it:\n\n{}",
            crate::text::truncate_middle(&start.settings.job, 2000)
        ),
        AGENTS_MD_DRIFT => format!(
            "Your work seems to break the repository's rules. Read them again and bring the work \
             into line:\n\n{}",
            crate::text::truncate_middle(&start.rules, 4000)
        ),
        _ => {
            let question = start.questions.iter().find(|question| question.id == id);
            let asked = question
                .and_then(|question| question.text.as_deref())
                .unwrap_or(id);
            format!("For your work, the answer to this seems to be yes, and it must be no: {asked}")
        }
    }
}
