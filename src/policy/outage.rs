//! Whether the worker's provider is failing, and how long to wait for it.

use crate::{
    model::{Event, TokenCount},
    secrets::Redacted,
};

/// A provider's clock may be behind this one.
const RESET_MARGIN_MS: u64 = 5000;

/// What is known of the provider's health, from the calls of workers and verifiers.
#[derive(Debug, Default)]
pub(super) struct Outage {
    /// The latest, until a call succeeds.
    error: Option<Redacted>,
    /// When the provider said that its limit lifts.
    lifts_at: Option<u64>,
    count: TokenCount,
}

impl Outage {
    pub fn observe(&mut self, now: u64, event: &Event) {
        let has_answered = match event {
            Event::ProviderFailed { error, .. } => {
                self.error = Some(error.message.clone());
                let lifts_at = error.lifts_in_ms.map(|wait| now.saturating_add(wait));
                self.lifts_at = self.lifts_at.max(lifts_at);
                false
            }
            Event::TokensCounted(count) => {
                let before = std::mem::replace(&mut self.count, *count);
                count.by_agents() > before.by_agents()
                    && count.unknown_calls == before.unknown_calls
            }
            Event::Output { text, .. } => !text.is_empty(),
            Event::ToolStarted { .. } | Event::TurnEnded { .. } => true,
            Event::VerifierEnded(run) => run.fault.is_none(),
            _ => false,
        };
        if has_answered {
            (self.error, self.lifts_at) = (None, None);
        }
    }

    /// `None` while the provider answers.
    pub fn error(&self) -> Option<&Redacted> {
        self.error.as_ref()
    }

    /// For an agent that has given up. Its own words stand in if no call was seen to fail.
    pub fn note_failure(&mut self, message: &Redacted) {
        self.error.get_or_insert_with(|| message.clone());
    }

    /// When to try again, if the provider has named a time that is still to come.
    pub fn retry_at(&self, now: u64) -> Option<u64> {
        let lifts_at = self.lifts_at.filter(|at| *at >= now)?;
        Some(lifts_at.saturating_add(RESET_MARGIN_MS))
    }
}
