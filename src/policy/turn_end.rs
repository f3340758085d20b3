//! The order of the checks after a turn of an agent that Foreman started, and what they lead to.
//!
//! [`next_step`] is called again after each result, and changes no state. The *worker* is the agent
//! that does the job, the *judge* a model that answers yes/no questions, and the *verifier* a
//! second agent that reviews the work. A *gate* is a condition for FINISH, the outcome in which the
//! job is done. To *escalate* is to end with a question for a person. A *finding* is something
//! suspect in the change, such as a skipped test. An *assessment* is one set of the judge's
//! answers, and a *warning* is a high answer to a question such as "is the worker stuck?". The
//! order is:
//!
//! 1. The reply: is it empty, a promise, or an admission that work is left?
//! 2. The user's `verify` command, and the findings in the change.
//! 3. One assessment by the judge, which sees that result. A warning that is not confirmed yet gets
//!    another.
//! 4. The gates: the worker is sent back for what it can fix.
//! 5. The probes of earlier reviews, which are scripts that showed a fault or a requirement. The
//!    worker is sent back for one that fails.
//! 6. The proof, which is a test that fails without the change, and then the verifier, which is
//!    shown it. Without `require-verifier` the proof comes last, unless the run's judge has no
//!    model and needs it. A verifier then follows only if `verify` did not run the change.
//!    The probes of its verdict are run as soon as it has given that.
//!
//! A check of somebody else's work has no reply and no worker, and may have no verifier.

use super::{
    evaluation::{Evaluation, Feedback, Instruction, NextStep, TurnCheck},
    gates::{self, Facts, GateResult, GateResults, VerifierNeed, Why},
    review::MAX_VERIFIER_RUNS,
    run_state::RunState,
    transition::Ending,
    wording::{self, labels, messages, questions, reasons},
};
use crate::model::{
    AgentError, Gate, GateState, Inspection, Outcome, Question, Role, Rule, TellWorker,
};

/// The judge counts as unavailable after this many assessments that lack a needed answer.
const MAX_INCOMPLETE_ASSESSMENTS: u32 = 2;
/// The most assessments of one turn's end. Without a limit, two warnings whose high answers
/// alternate might never be confirmed or cleared.
const MAX_ASSESSMENTS: u32 = 8;

/// Chooses what follows from the results so far, in the order that this file's header gives.
pub(super) fn next_step(run: &RunState, evaluation: &Evaluation) -> NextStep {
    if evaluation.review.is_unsettled() {
        return NextStep::Ask(TurnCheck::Probes);
    }
    if let Some(step) = step_for_reply(run, evaluation) {
        return step;
    }
    // An instruction is the message that orders a worker to finish its job. `verify` is not run on
    // work that the worker has called unfinished. The judge is still asked, since it may find that
    // a person is needed.
    let goes_back_anyway = matches!(evaluation.instruction, Instruction::Written(_));
    if !goes_back_anyway && evaluation.inspection.is_none() {
        return NextStep::Ask(TurnCheck::Inspection);
    }
    if evaluation.answers.is_none() {
        return NextStep::Ask(TurnCheck::Assessment);
    }
    if run.warnings.pending().next().is_some() {
        return assess_again(evaluation);
    }

    let reply = evaluation.reply_class.unwrap_or_default();
    if let Instruction::Written(instruction) = &evaluation.instruction {
        return NextStep::SendBack(Feedback::back_to_work(reply, instruction));
    }
    // A veto is a reply that refuses, puts the work off, asks permission or says that it is
    // blocked.
    if reply.veto.is_some() && reply.work_left.is_some() {
        return escalate(
            Rule::WorkerStoppedShort,
            reasons::stopped_short(reply, reasons::WORK_IS_LEFT),
        );
    }
    match step_for_gates(run, evaluation) {
        // No worker is pushed past its own refusal or question.
        NextStep::SendBack(feedback) if reply.veto.is_some() => escalate(
            Rule::WorkerStoppedShort,
            reasons::stopped_short(reply, &feedback.reason),
        ),
        // The agent stopped at a limit of steps that the user set.
        NextStep::SendBack(feedback) if run.has_reached_max_turns() => {
            escalate(Rule::WorkerStoppedShort, feedback.reason)
        }
        NextStep::SendBack(feedback) if has_left_old_failures(run, evaluation) => {
            let spent = run.budget.refuse_resume(run.config(), &feedback.reason);
            NextStep::End(spent.unwrap_or_else(|| {
                Ending::escalation(
                    Rule::NoProgress,
                    reasons::old_failures_left(&feedback.reason),
                )
            }))
        }
        step => step,
    }
}

/// Whether the worker has been sent back for failures that are older than the job, has changed
/// nothing since, and has nothing else to fix. It takes them to be no part of the job, and another
/// turn would not change that.
fn has_left_old_failures(run: &RunState, evaluation: &Evaluation) -> bool {
    if run.reported_tree.as_ref() != Some(&evaluation.work.tree) {
        return false;
    }
    let facts = evaluation.facts(run);
    let results = gates::evaluate(&run.start, &facts);
    results.has_failed(Gate::Verify)
        && facts.fails_as_the_base_did()
        && feedback_on(|gate| gate != Gate::Verify, run, &facts, &results).is_none()
}

/// The next step that the reply calls for, or `None` once it calls for nothing more. The reply is
/// passed over if the setting `back-to-work` is off, no worker has run, or the worker may not go
/// on.
fn step_for_reply(run: &RunState, evaluation: &Evaluation) -> Option<NextStep> {
    if !run.config().back_to_work || !run.has_run_a_worker() || run.has_reached_max_turns() {
        return None;
    }
    if evaluation.reply.is_empty() {
        // An agent that remembers nothing could make no sense of a bare prompt to go on.
        if !run.start.worker.resumable {
            return None;
        }
        return Some(NextStep::SendBack(Feedback::after_empty_reply()));
    }
    match evaluation.reply_class {
        None if run.start.judge.reads_the_job() && run.work_requested != Some(false) => {
            Some(NextStep::Ask(TurnCheck::Reply))
        }
        Some(reply) if evaluation.instruction == Instruction::NotAskedFor => {
            let work_left = reply.sends_back_for()?;
            Some(NextStep::Ask(TurnCheck::Instruction(work_left)))
        }
        _ => None,
    }
}

/// The next step that the work calls for, once `verify` has run and the judge has answered.
fn step_for_gates(run: &RunState, evaluation: &Evaluation) -> NextStep {
    let start = &run.start;
    let facts = evaluation.facts(run);
    let results = gates::evaluate(start, &facts);

    if let Some(rule) = why_verify_cannot_pass(run, evaluation, results.get(Gate::Verify)) {
        return escalate(
            rule,
            wording::gates::detail(start, &facts, results.get(Gate::Verify)),
        );
    }
    if let Some(step) = step_for_failed_gates(run, &facts, &results) {
        return step;
    }
    if !run.probes.to_run().is_empty() {
        return NextStep::Ask(TurnCheck::Probes);
    }
    // A proof needs a change on which `verify` passes, or fails only as the settings allow.
    let can_prove = facts.has_changes()
        && (facts.verify_passed() || facts.has_allowed_failures(start))
        && facts.proof.is_none();
    // A judge that reads the job is one with a model.
    let is_judged = start.judge.reads_the_job();
    let awaits_a_verdict =
        results.verifier_need.is_some() && start.mode.allows_verifier() && facts.verdict.is_none();
    // A verdict whose probes show each requirement makes up for a judge that does not answer.
    let may_do_without = awaits_a_verdict && !start.questions.iter().any(Question::is_custom_gate);
    if is_judged
        && results.get(Gate::Judge).state == GateState::NotChecked
        && (can_assess_again(evaluation) || !may_do_without)
    {
        return assess_again(evaluation);
    }
    // A check of somebody else's work is made once, so it reports the proof whatever else is open.
    if can_prove && (start.settings.require_verifier || !is_judged || !start.mode.allows_worker()) {
        return NextStep::Ask(TurnCheck::Proof);
    }
    if let Some(need) = results.verifier_need
        && awaits_a_verdict
    {
        return step_for_verifier(run, evaluation, need);
    }
    // The judge doubted the work before it had seen the verdict, so it is asked once more.
    if results.has_failed(Gate::Judge)
        && facts.verdict.is_some()
        && !evaluation.answers_follow_verdict
    {
        return NextStep::Ask(TurnCheck::Assessment);
    }
    match results.first_in_the_way() {
        Some(blocking) => NextStep::End(blocked(run, &facts, &results, blocking)),
        None if start.ci_fails_on.as_ref() == Some(&facts.work.tree) => {
            escalate(Rule::NotRepaired, reasons::CI_STILL_FAILS.into())
        }
        None if start.ci_fails_on.is_some() && facts.work.files == 0 => {
            escalate(Rule::NotRepaired, reasons::REPAIR_UNDID_ALL.into())
        }
        None if can_prove => NextStep::Ask(TurnCheck::Proof),
        None => NextStep::End(Ending::new(
            Outcome::Finish,
            Rule::GatesPassed,
            reasons::finished(&facts, &results.waived()),
        )),
    }
}

/// The step for the failed gates that come before the proof and the verifier, which take time and
/// money.
fn step_for_failed_gates(run: &RunState, facts: &Facts, results: &GateResults) -> Option<NextStep> {
    if run.start.mode.allows_worker() {
        let feedback = feedback_on(|_| true, run, facts, results);
        return with_reminders(run, facts, feedback).map(NextStep::SendBack);
    }
    // Somebody else's work cannot be sent back. Its check goes on unless no verdict could pass it.
    let is_beyond_review = [Gate::Changed, Gate::Verify, Gate::Secrets]
        .into_iter()
        .any(|gate| results.has_failed(gate));
    let blocking = results.failed().next().filter(|_| is_beyond_review)?;
    Some(NextStep::End(blocked(run, facts, results, blocking)))
}

/// The rule to end on, if `verify` is in the way for a reason that the worker did not cause.
fn why_verify_cannot_pass(
    run: &RunState,
    evaluation: &Evaluation,
    gate: &GateResult,
) -> Option<Rule> {
    match (gate.state, &gate.why) {
        (GateState::Failed, _) if evaluation.was_verify_always_missing(run) => {
            Some(Rule::VerifyMissing)
        }
        (GateState::NotChecked, Why::VerifyNotRun) => Some(Rule::VerifyNotRun),
        _ => None,
    }
}

/// What to tell the worker about the failed gates that it can fix, or `None` if there are none.
/// Only the gates that `counts` accepts are looked at.
pub(super) fn feedback_on(
    counts: impl Fn(Gate) -> bool,
    run: &RunState,
    facts: &Facts,
    results: &GateResults,
) -> Option<Feedback> {
    let mut reasons = Vec::new();
    let mut texts = Vec::new();
    for result in results
        .failed()
        .filter(|result| counts(result.gate) && worker_can_fix(run, facts, result.gate))
    {
        reasons.push(wording::gates::detail(&run.start, facts, result));
        texts.push(messages::for_failed_gate(&run.start, facts, result.gate));
    }
    if reasons.is_empty() {
        return None;
    }
    // The reply to a tidy-up says little about the work, so reports need to tell such turns apart.
    let is_only_untidy = results.failed().all(|result| result.gate == Gate::Tests)
        && facts.open_findings(run.config()).are_only_untidy();
    Some(Feedback {
        rule: if is_only_untidy {
            Rule::TidyUp
        } else {
            Rule::GateFailed
        },
        reason: reasons.join(" "),
        message: texts.join("\n\n"),
    })
}

/// Adds the reminders to the `other` feedback. They are notes that fail no gate, such as on work
/// that was left in a stash.
///
/// A worker that goes back anyway gets them too. Otherwise it goes back once for each kind, if it
/// can, and never more: a stash may hold an experiment that failed, and a conflict may be for a
/// person to settle.
fn with_reminders(run: &RunState, facts: &Facts, other: Option<Feedback>) -> Option<Feedback> {
    let notes = facts.inspection.into_iter().flat_map(Inspection::reminders);
    let notes: Vec<_> = notes.collect();
    if notes.is_empty() {
        return other;
    }
    let message = messages::reminders(&notes);
    if let Some(mut feedback) = other {
        feedback.message += &format!("\n\n{message}");
        return Some(feedback);
    }
    let new = notes
        .iter()
        .find(|it| !run.given_reminders.contains(&it.kind))?;
    let reason = reasons::reminder(new.treatment().reminder?);
    let rule = if new.treatment().is_untidiness {
        Rule::TidyUp
    } else {
        Rule::WorkElsewhere
    };
    // A reminder must never turn a FINISH into an escalation, so it is dropped wherever sending the
    // worker back would be refused.
    let can_go_back = run.has_run_a_worker()
        && !run.has_reached_max_turns()
        && facts.reply.is_none_or(|reply| reply.veto.is_none())
        && run.budget.refuse_resume(run.config(), "").is_none();
    if !can_go_back {
        return None;
    }
    Some(Feedback {
        rule,
        reason: reason.into(),
        message,
    })
}

/// Whether the worker should be sent back for the failed `gate`.
fn worker_can_fix(run: &RunState, facts: &Facts, gate: Gate) -> bool {
    match gate {
        Gate::Warnings => true,
        // A job that only asks a question is no order to mend what was failing already.
        Gate::Verify => facts.has_changes() || run.work_requested != Some(false),
        // The job may need no change, so a verifier is asked first.
        Gate::Changed => facts.verifier_has_run || has_findings_to_tell(run, facts, gate),
        Gate::Secrets | Gate::Tests | Gate::ProtectedPaths => {
            has_findings_to_tell(run, facts, gate)
        }
        // Without a verdict or a failing probe there is nothing to tell the worker.
        Gate::Verifier => facts.verdict.is_some() || facts.has_a_probe_for_the_worker(),
        // A probability names nothing to fix.
        Gate::Judge => false,
    }
}

/// Whether `gate` has a finding that the worker should be sent back for now. Some kinds are told
/// after every turn, and the rest only once.
fn has_findings_to_tell(run: &RunState, facts: &Facts, gate: Gate) -> bool {
    let findings = facts.findings_for_the_worker(gate, run.config());
    findings.iter().any(|finding| {
        finding.treatment().tell_worker == TellWorker::Always
            || !run.reported_findings.contains(&finding.key())
    })
}

/// Starts the verifier, or ends the run if it has failed in a way that another try would not mend.
fn step_for_verifier(run: &RunState, evaluation: &Evaluation, need: VerifierNeed) -> NextStep {
    let last_run = run.last_verifier_run.as_ref();
    let ending = match last_run.and_then(|last_run| last_run.fault) {
        Some(error @ (AgentError::Credentials | AgentError::Quota)) => Ending::escalation(
            Rule::WorkerError,
            reasons::agent_error(Role::Verifier, error),
        )
        .asking(questions::about_the_agent(Role::Verifier, error)),
        Some(error @ AgentError::Budget) => Ending::escalation(
            Rule::BudgetSpent,
            reasons::agent_error(Role::Verifier, error),
        ),
        _ if evaluation.review.tries < MAX_VERIFIER_RUNS => {
            return NextStep::Ask(TurnCheck::Verifier(need));
        }
        _ => Ending::escalation(
            Rule::NoVerdict,
            reasons::no_verdict(need, MAX_VERIFIER_RUNS),
        ),
    };
    let error = last_run.and_then(|last_run| last_run.error.as_ref());
    NextStep::End(ending.quoting(labels::VERIFIER, error))
}

/// The ending when a gate is in the way, and neither the worker nor a verifier can help.
fn blocked(run: &RunState, facts: &Facts, results: &GateResults, blocking: &GateResult) -> Ending {
    let start = &run.start;
    if !start.mode.allows_worker() {
        let detail = |result| wording::gates::detail(start, facts, result);
        let failed: Vec<_> = results.failed().map(detail).collect();
        let reason = match blocking.why {
            _ if !failed.is_empty() => failed.join(" "),
            Why::NotGathered => reasons::NO_TEST_WAS_RUN.into(),
            _ => detail(blocking),
        };
        Ending::escalation(Rule::GateFailed, reason)
    } else if results.has_failed(Gate::Verify) {
        // The job is a question and nothing changed, or the worker would have been sent back.
        let verify = wording::gates::detail(start, facts, results.get(Gate::Verify));
        Ending::escalation(Rule::GateFailed, reasons::unchanged_and_red(&verify))
    } else if results.has_failed(Gate::Judge) {
        let answers = wording::gates::detail(start, facts, results.get(Gate::Judge));
        Ending::escalation(Rule::JudgeUnconvinced, reasons::judge_unconvinced(&answers))
    } else {
        Ending::escalation(Rule::NeedsApproval, reasons::needs_approval(facts, results))
    }
}

/// Asks the judge once more, or escalates if it has been asked often enough.
fn assess_again(evaluation: &Evaluation) -> NextStep {
    if can_assess_again(evaluation) {
        return NextStep::Ask(TurnCheck::Assessment);
    }
    let ending = Ending::escalation(Rule::JudgeUnavailable, reasons::JUDGE_UNAVAILABLE);
    NextStep::End(ending.quoting(labels::JUDGE_ERROR, evaluation.judge_error.as_ref()))
}

fn can_assess_again(evaluation: &Evaluation) -> bool {
    evaluation.incomplete_assessments < MAX_INCOMPLETE_ASSESSMENTS
        && evaluation.assessments < MAX_ASSESSMENTS
}

fn escalate(rule: Rule, reason: String) -> NextStep {
    NextStep::End(Ending::escalation(rule, reason))
}
