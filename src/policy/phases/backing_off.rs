//! The wait after an outage of the worker's provider.

use crate::{
    model::{Action, Rule},
    policy::{
        run_state::RunState,
        transition::Progress,
        turns,
        wording::{messages, reasons},
    },
};

/// Waiting to resume the worker. That resume does not count against `max-resumes`.
#[derive(Debug)]
pub struct BackingOff {
    pub until: u64,
}

impl BackingOff {
    pub fn advance(&self, run: &mut RunState) -> Progress {
        if run.now < self.until {
            return Progress::Wait(Some(self.until));
        }
        let decision = run.decision(
            Action::ResumeWorker,
            Rule::ProviderOutage,
            reasons::BACK_OFF_IS_OVER,
        );
        Progress::Leave(turns::resume(
            run,
            decision.with_message(messages::AFTER_OUTAGE),
        ))
    }
}
