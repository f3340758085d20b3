//! What a phase tells the machine. Phases never name each other.

use crate::{
    model::{AgentError, Outcome, Quote, Rule, TreeState},
    secrets::Redacted,
};

/// What a phase made of an event.
pub(super) enum Handled {
    /// It is about a state that has moved on, or means nothing in this phase.
    Ignored,
    /// The phase took it in, and goes on.
    Noted,
    Leave(Transition),
}

/// What a phase does once it has taken in an event.
pub(super) enum Progress {
    /// Waits for the next event, and is woken at this time if none comes.
    Wait(Option<u64>),
    Leave(Transition),
}

/// A move to another phase.
pub(super) enum Transition {
    /// The baseline has ended.
    CheckJob,
    /// A turn has been started.
    Run,
    /// The worker has been told to stop, for this rule and reason.
    Stop {
        rule: Rule,
        reason: String,
    },
    BackOff {
        until: u64,
    },
    Evaluate {
        reply: Redacted,
        work: TreeState,
    },
    Save(Ending),
    End,
}

/// How the run is to end, if its work can be saved.
pub(super) struct Ending {
    pub outcome: Outcome,
    pub rule: Rule,
    pub reason: String,
    pub quotes: Vec<Quote>,
    /// Set if the agent itself failed.
    pub fault: Option<AgentError>,
}

impl Ending {
    pub fn new(outcome: Outcome, rule: Rule, reason: impl Into<String>) -> Self {
        Self {
            outcome,
            rule,
            reason: reason.into(),
            quotes: Vec::new(),
            fault: None,
        }
    }

    pub fn escalation(rule: Rule, reason: impl Into<String>) -> Self {
        Self::new(Outcome::Escalate, rule, reason)
    }

    pub fn caused_by(self, fault: AgentError) -> Self {
        Self {
            fault: Some(fault),
            ..self
        }
    }

    /// Adds `text` under `label`, if there is any.
    pub fn quoting(mut self, label: &str, text: Option<&Redacted>) -> Self {
        self.quotes.extend(text.map(|text| Quote::new(label, text)));
        self
    }
}

impl From<Ending> for Transition {
    fn from(ending: Ending) -> Self {
        Self::Save(ending)
    }
}
