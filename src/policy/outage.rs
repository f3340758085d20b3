//! Tracks whether an agent's model provider is failing, and when it has said that it will be back.
//!
//! An outage begins with a failed model call, and ends with any sign that a call has succeeded.
//! Meanwhile the policy, which takes a run's decisions, does not take an agent's silence for a
//! hang, and if the deadline passes it reports the provider as the cause.

use crate::{
    model::{Event, Role, TokenCount},
    secrets::Redacted,
};

/// How long to wait beyond the time that a provider names, since its clock may be behind this one.
const RESET_MARGIN_MS: u64 = 5000;

/// What is known of the provider's health.
///
/// The agent that does the job and the one that reviews it may have two providers. They never run
/// at once, so this is about whichever failed last.
#[derive(Debug, Default)]
pub(super) struct Outage {
    /// Whose provider failed last.
    role: Option<Role>,
    /// The error of the latest failed call, until a call succeeds.
    error: Option<Redacted>,
    /// When the provider said that its limit lifts, in milliseconds since the start of the run.
    lifts_at: Option<u64>,
    /// The latest count of tokens, to tell whether the next one has risen.
    count: TokenCount,
}

impl Outage {
    /// Takes in any event of the run, which happened `now` milliseconds after its start.
    pub fn observe(&mut self, now: u64, event: &Event) {
        let has_answered = match event {
            Event::ProviderFailed { by, error } => {
                self.turn_to(by.role);
                self.error = Some(error.message.clone());
                let lifts_at = error.lifts_in_ms.map(|wait| now.saturating_add(wait));
                self.lifts_at = self.lifts_at.max(lifts_at);
                false
            }
            Event::TokensCounted(count) => {
                let before = std::mem::replace(&mut self.count, *count);
                // `by_agents` leaves out the small models that watch the run, which may have another
                // provider. A call that was cut off also adds tokens, but it is no sign of health,
                // and it raises `unknown_calls`.
                count.by_agents() > before.by_agents()
                    && count.unknown_calls == before.unknown_calls
            }
            // An empty text only says that the agent is alive, or is waiting for its model.
            Event::Output { text, .. } => !text.is_empty(),
            // A turn in which the working agent failed ends with another event, `WorkerFailed`.
            Event::ToolStarted { .. } | Event::TurnEnded { .. } => true,
            // The reviewing agent's turn ended, and not because the agent failed.
            Event::VerifierEnded(run) => run.fault.is_none(),
            _ => false,
        };
        if has_answered {
            (self.error, self.lifts_at) = (None, None);
        }
    }

    /// The error of the latest failed call. It is `None` while the provider answers.
    pub fn error(&self) -> Option<&Redacted> {
        self.error.as_ref()
    }

    /// The role whose provider [`Self::error`] is from.
    pub fn role(&self) -> Role {
        self.role.unwrap_or(Role::Worker)
    }

    /// Notes that the agent in `role` has given up on its provider. Its `message` stands in as the
    /// error if no call was seen to fail.
    pub fn note_failure(&mut self, role: Role, message: &Redacted) {
        self.turn_to(role);
        self.error.get_or_insert_with(|| message.clone());
    }

    /// Makes this about the provider of `role`, and forgets what was known of the other role's.
    fn turn_to(&mut self, role: Role) {
        if self.role.replace(role) != Some(role) {
            (self.error, self.lifts_at) = (None, None);
        }
    }

    /// When to try again, if the provider has named a time that is still to come.
    pub fn retry_at(&self, now: u64) -> Option<u64> {
        let lifts_at = self.lifts_at.filter(|at| *at >= now)?;
        Some(lifts_at.saturating_add(RESET_MARGIN_MS))
    }
}
