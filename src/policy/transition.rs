//! What a phase of a run tells the policy's state machine: to wait, or to move to another phase.
//!
//! A phase returns one of these values, and `machine.rs` builds the next phase from it. So no phase
//! needs to know another's type.

use crate::{
    model::{Outcome, Quote, Rule, TreeState},
    secrets::Redacted,
};

/// What a phase made of an event.
pub(super) enum EventOutcome {
    /// The event is about a state that the run has left, or means nothing in this phase.
    Ignored,
    /// The phase took the event in, and goes on.
    Noted,
    Leave(Transition),
}

/// What a phase does once it has taken in an event.
pub(super) enum PhaseProgress {
    /// Wait for the next event. If there is a time (milliseconds since the run's start), wake the
    /// phase then at the latest.
    Wait(Option<u64>),
    Leave(Transition),
}

/// A move to another phase.
pub(super) enum Transition {
    /// The checks have run on the old code, so a model is asked about the job's text next.
    CheckJob,
    /// The verifier, the agent that reviews the work, is to be tried before any work is paid for.
    TryVerifier,
    /// A turn of the worker, the agent that does the job, has been started.
    Run,
    /// The worker has been told to stop, for this rule and reason.
    Stop { rule: Rule, reason: String },
    /// The model's provider is failing, so the worker gets its next turn at this time, in
    /// milliseconds since the run's start.
    BackOff { until: u64 },
    /// There is a reply and work to check. The reply is empty if no worker ran.
    Evaluate { reply: Redacted, work: TreeState },
    /// The run is to end in this way, once its work is saved.
    Save(Ending),
    /// The run is over.
    End,
}

/// How the run is to end, if its work can be saved.
pub(super) struct Ending {
    pub outcome: Outcome,
    /// The name of the reason, which scripts can match on.
    pub rule: Rule,
    /// The reason in a sentence, in Foreman's own words.
    pub reason: String,
    /// Text by others that explains the ending, such as an agent's error.
    pub quotes: Vec<Quote>,
    /// What to ask a person, if the rule and the checks of the work do not settle that.
    pub question: Option<String>,
}

impl Ending {
    pub fn new(outcome: Outcome, rule: Rule, reason: impl Into<String>) -> Self {
        Self {
            outcome,
            rule,
            reason: reason.into(),
            quotes: Vec::new(),
            question: None,
        }
    }

    /// An ending that asks a person.
    pub fn escalation(rule: Rule, reason: impl Into<String>) -> Self {
        Self::new(Outcome::Escalate, rule, reason)
    }

    /// Sets the question for a person.
    pub fn asking(self, question: String) -> Self {
        Self {
            question: Some(question),
            ..self
        }
    }

    /// Adds `text` as a quote under `label`, if there is any text.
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
