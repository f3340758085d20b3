//! Works out what an escalation leaves for a person to do, as the last step of a run.
//!
//! An escalation ends a run with a question. A person may answer it, or approve the work as it is,
//! which waives the *gates* that were in the way: the conditions for FINISH. This file says which
//! gates an approval would waive, and whether scheduled runs should wait for the person. For a
//! check of somebody else's pull request, it says whether the check fails.
//!
//! The *worker* is the agent that does the job, the *judge* a model that answers yes/no questions
//! about it, and the *verifier* an agent that reviews the work. `verify` is the user's test
//! command. A *rule* names the cause of the escalation.

use super::reply_class::ReplyClass;
use crate::model::{CheckResult, FollowUp, Gate, GateReport, GateState, Rule, RunSummary, Saved};

/// What a person can do after the escalation in `summary`. `reply` is what the judge made of the
/// worker's last reply, and `saved` says whether the work could be delivered.
/// `fails_as_the_base_did` says that `verify` fails on the work as it did before the job.
pub(super) fn follow_up(
    summary: &RunSummary,
    reply: ReplyClass,
    saved: &Saved,
    fails_as_the_base_did: bool,
) -> FollowUp {
    // These causes may pass by themselves, or are fixed elsewhere than in the GitHub issue that
    // asks the question.
    let needs_no_answer = matches!(
        summary.rule,
        Rule::Timeout
            | Rule::ProviderOutage
            | Rule::JudgeUnavailable
            | Rule::WorkerError
            | Rule::VerifyNotRun
    );
    // The worker itself has said that the work is not done, or has stopped to ask before it was.
    // Such work needs an answer, and cannot be approved.
    let is_unfinished = summary.rule == Rule::WorkerStoppedShort
        || reply.work_left.is_some()
        || (summary.rule == Rule::NeedsHuman && summary.gates.iter().any(is_a_failed_verify))
        || (reply.asks_permission && summary.rule != Rule::NeedsApproval);
    let is_about_the_gates = !is_unfinished
        && summary.gates.iter().any(is_a_failed_verify)
        && matches!(
            summary.rule,
            Rule::NoProgress | Rule::ResumesSpent | Rule::GateFailed
        );
    FollowUp {
        approvable: if is_unfinished {
            Vec::new()
        } else {
            approvable(summary.rule, &summary.gates)
        },
        asks_permission: reply.asks_permission,
        // If the work could not be delivered, each further run would be paid for and refused too.
        pauses_schedule: !needs_no_answer || saved.problem.is_some(),
        awaits_a_green_base: fails_as_the_base_did && is_about_the_gates && saved.problem.is_none(),
    }
}

fn is_a_failed_verify(report: &GateReport) -> bool {
    report.gate == Gate::Verify && report.state == GateState::Failed
}

/// The gates that an approval would waive. The list is empty if any gate in the way cannot be
/// waived.
fn approvable(rule: Rule, gates: &[GateReport]) -> Vec<Gate> {
    let lacks_only_an_opinion = matches!(
        rule,
        Rule::JudgeUnavailable | Rule::JudgeUnconvinced | Rule::NoVerdict | Rule::NeedsApproval
    );
    let in_the_way = gates.iter().filter(|report| match report.state {
        // An earlier approval holds for one run, so the next has to cover its gates again.
        GateState::Failed | GateState::Waived => true,
        // A person's opinion can stand in for a model's, but not for a check that never ran.
        GateState::NotChecked => {
            lacks_only_an_opinion && matches!(report.gate, Gate::Judge | Gate::Verifier)
        }
        GateState::Passed | GateState::NotNeeded => false,
    });
    let in_the_way: Vec<_> = in_the_way.map(|report| report.gate).collect();
    if in_the_way.iter().all(|gate| gate.can_be_waived()) {
        in_the_way
    } else {
        Vec::new()
    }
}

/// The result of a check of somebody else's work that did not pass every gate.
///
/// Only the user's `verify` command and a secret fail it, as does a run that ended before the
/// gates. The rest is for its reviewer to weigh, and so are the old failures that
/// `allow-failing-baseline` leaves to a verifier.
pub(super) fn check_result(summary: &RunSummary) -> CheckResult {
    let has_verify_run = summary.observed.iter().any(|it| it.after.is_some());
    let is_decisive = |report: &GateReport| match (report.gate, report.state) {
        (Gate::Verify, GateState::NotChecked) => !has_verify_run,
        (Gate::Verify | Gate::Secrets, state) => !state.allows_finish(),
        _ => false,
    };
    if summary.gates.is_empty() || summary.gates.iter().any(is_decisive) {
        CheckResult::Failed
    } else {
        CheckResult::Neutral
    }
}
