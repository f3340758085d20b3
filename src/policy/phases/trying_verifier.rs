//! The phase in which a verifier with settings of its own gets one small call, before the worker
//! starts.
//!
//! The verifier is the agent that reviews the work of the worker, the agent that does the job. No
//! run can finish if its key or its model is wrong, so none is paid for.

use crate::{
    model::{AgentError, AgentFailure, Event, Mode, Role, Rule, Start},
    policy::{
        effect::Task,
        outage::Outage,
        run_state::RunState,
        transition::{Ending, EventOutcome},
        turns,
        wording::{labels, questions, reasons},
    },
};

/// Waiting for the verifier's agent to answer.
#[derive(Debug)]
pub struct TryingVerifier {
    /// Whether this is the second call, after a first that failed for no known cause.
    is_repeating: bool,
}

impl TryingVerifier {
    /// Whether the run has this phase. A verifier that is set up as the worker is has been tried by
    /// the worker's own turn, and a command of the user's can only be asked for a whole review.
    pub fn is_needed(start: &Start) -> bool {
        let verifier = start.verifier.as_ref();
        start.mode == Mode::Work && verifier.is_some_and(|it| it.agent.is_built_in())
    }

    pub fn begin(run: &mut RunState) -> Self {
        call(run);
        Self {
            is_repeating: false,
        }
    }

    /// Starts the worker once the call is over, unless the verifier cannot work.
    pub fn handle(&mut self, run: &mut RunState, event: &Event) -> EventOutcome {
        let Event::VerifierTried { failure } = event else {
            return EventOutcome::Ignored;
        };
        if let Some(AgentFailure { fault, message }) = failure
            && will_last(run, *fault)
        {
            if *fault == AgentError::Crash && !self.is_repeating {
                self.is_repeating = true;
                call(run);
                return EventOutcome::Noted;
            }
            let ending = Ending::escalation(Rule::WorkerError, reasons::verifier_unusable(*fault))
                .asking(questions::about_the_agent(Role::Verifier, *fault))
                .quoting(labels::VERIFIER, Some(message));
            return EventOutcome::Leave(ending.into());
        }
        // What is known of the verifier's provider says nothing of the worker's.
        run.outage = Outage::default();
        EventOutcome::Leave(turns::start_first(run))
    }
}

fn call(run: &mut RunState) {
    run.start_task(Task::TryVerifier {
        turn: run.turn,
        allowance: run.budget.verifier_allowance(run.config()),
    });
}

/// Whether the verifier would fail in the same way when there is work to review.
fn will_last(run: &RunState, fault: AgentError) -> bool {
    match fault {
        // Most agents report an unknown model or argument in words that name no cause, which makes
        // it a crash.
        AgentError::Credentials | AgentError::Setup | AgentError::Crash => true,
        AgentError::Quota => run.reset_in_time().is_none(),
        // The run's own count of what it has spent deals with the budget.
        AgentError::Budget | AgentError::Outage | AgentError::Overflow => false,
    }
}
