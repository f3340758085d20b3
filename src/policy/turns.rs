//! Starts the turns of the worker, the agent that does the job, and decides what follows one that
//! failed.
//!
//! A turn is the run's first, a *resume* of the same conversation with a new message, or a *retry*
//! by a fresh worker on the same files. The phases of the policy call these functions, and each
//! returns the move to the next phase. To *escalate* is to end the run with a question for a
//! person.

use super::{
    effect::{Prompt, Task, WorkerOrder},
    run_state::RunState,
    transition::{Ending, Transition},
    warnings::JudgeWarnings,
    wording::{labels, messages, questions, reasons},
};
use crate::{
    model::{Action, AgentError, Decision, Role, Rule},
    secrets::Redacted,
};

/// Starts the run's first turn.
pub(super) fn start_first(run: &mut RunState) -> Transition {
    run.decide(Action::StartWorker, Rule::Start, reasons::RUN_BEGINS);
    // `continues` names an earlier run whose work this one goes on from.
    let prompt = match run.start.continues {
        Some(_) => Prompt::Continued,
        None => Prompt::Job,
    };
    start(run, prompt)
}

/// Starts the first turn again, after the agent failed to resume an earlier run's conversation.
///
/// An agent forgets old conversations. That is no fault of the worker's, so it costs no retry.
fn start_without_conversation(run: &mut RunState) -> Transition {
    run.conversation = None;
    run.is_conversation_untried = false;
    run.budget.note_new_conversation();
    run.decide(
        Action::StartWorker,
        Rule::Start,
        reasons::CONVERSATION_IS_GONE,
    );
    start(run, Prompt::Continued)
}

/// Gives the worker another turn, with the message of `decision`.
pub(super) fn resume(run: &mut RunState, decision: Decision) -> Transition {
    let instruction = decision.message.clone().unwrap_or_default();
    run.record(decision);
    let prompt = match run.conversation {
        Some(_) => Prompt::Instruction(instruction),
        // An agent that keeps no conversation has to be told the job again.
        None => Prompt::JobAndInstruction(instruction),
    };
    start(run, prompt)
}

/// Starts a fresh worker on the same files, or escalates if no retry is left.
///
/// `rule` and `reason` say why the last worker ended, and `error` is its agent's own message.
pub(super) fn retry(
    run: &mut RunState,
    rule: Rule,
    reason: &str,
    error: Option<&Redacted>,
) -> Transition {
    if let Some(ending) = run.budget.refuse_retry(run.config(), reason) {
        return ending.quoting(labels::WORKER_ERROR, error).into();
    }
    run.budget.count_retry();
    run.conversation = None;
    run.is_conversation_untried = false;
    // What was suspected of the last worker, such as being stuck, is not held against this one.
    run.warnings = JudgeWarnings::new(&run.start);
    let why = messages::why_stopped(reason, error);
    // This comes first, because recording the decision clears the last worker's activity.
    let tried = run.recent.activity();
    run.record(
        run.decision(Action::RetryWorker, rule, reason)
            .with_message(&why),
    );
    start(run, Prompt::Handover { why, tried })
}

/// Decides what follows a turn that ended in `error`: a wait, a retry or an escalation.
pub(super) fn after_failure(
    run: &mut RunState,
    error: AgentError,
    message: &Redacted,
) -> Transition {
    let reason = reasons::agent_error(Role::Worker, error);
    // A spent quota ends the run, unless the provider resets it before the deadline.
    if let (AgentError::Quota, Some(until)) = (error, run.reset_in_time()) {
        let reason = reasons::waiting_for_a_reset(until - run.now);
        run.decide(Action::Continue, Rule::ProviderOutage, reason);
        return Transition::BackOff { until };
    }
    match error {
        // The conversation comes from an earlier run, and the agent has not yet opened it in this
        // one.
        AgentError::Setup | AgentError::Crash | AgentError::Overflow
            if run.is_conversation_untried =>
        {
            start_without_conversation(run)
        }
        // A fresh worker would fail in the same way.
        AgentError::Credentials | AgentError::Quota | AgentError::Setup => {
            Ending::escalation(Rule::WorkerError, reason)
                .asking(questions::about_the_agent(Role::Worker, error))
                .quoting(labels::WORKER_ERROR, Some(message))
                .into()
        }
        AgentError::Budget => Ending::escalation(Rule::BudgetSpent, reason)
            .quoting(labels::WORKER_ERROR, Some(message))
            .into(),
        AgentError::Outage => {
            run.outage.note_failure(Role::Worker, message);
            back_off(run)
        }
        AgentError::Overflow | AgentError::Crash => {
            retry(run, Rule::WorkerCrashed, &reason, Some(message))
        }
    }
}

/// Waits for the model's provider to recover, or escalates if it has said that it will not be back
/// before the deadline.
pub(super) fn back_off(run: &mut RunState) -> Transition {
    let asked_for = run.outage.retry_at(run.now);
    if let Some(at) = asked_for
        && at >= run.config().deadline_ms()
    {
        let reason = reasons::limit_outlasts_the_run(at - run.now);
        return Ending::escalation(Rule::ProviderOutage, reason)
            .asking(questions::about_the_agent(Role::Worker, AgentError::Outage))
            .quoting(labels::PROVIDER_ERROR, run.outage.error())
            .into();
    }
    let until = (run.now + run.budget.count_outage()).max(asked_for.unwrap_or(0));
    let reason = reasons::backing_off(until - run.now);
    run.decide(Action::Continue, Rule::ProviderOutage, reason);
    Transition::BackOff { until }
}

fn start(run: &mut RunState, prompt: Prompt) -> Transition {
    run.turn = run.turn.next();
    // Each turn is a new process, so a mid-turn message that the last one never took is lost.
    run.warnings.forget_undelivered_steering();
    run.start_task(Task::RunWorker(WorkerOrder {
        turn: run.turn,
        prompt,
        conversation: run.conversation.clone(),
        allowance: run.budget.worker_allowance(run.config()),
        time_left_ms: run.time_left_ms(),
        // The baseline is the result of the user's test command on the code before any work.
        failing_baseline: run.failing_baseline.clone(),
    }));
    Transition::Run
}
