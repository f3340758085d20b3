//! What an escalation means afterwards: what a person may approve, and what waits for them.

use super::reply_class::ReplyClass;
use crate::model::{CheckResult, FollowUp, Gate, GateReport, GateState, Rule, RunSummary, Saved};

/// For an escalation that asks a person. `reply` is the class of the worker's last one.
pub(super) fn follow_up(summary: &RunSummary, reply: ReplyClass, saved: &Saved) -> FollowUp {
    // These may pass by themselves, or are fixed outside the issue.
    let needs_no_answer = matches!(
        summary.rule,
        Rule::Timeout
            | Rule::ProviderOutage
            | Rule::JudgeUnavailable
            | Rule::WorkerError
            | Rule::VerifyNotRun
    );
    // The worker itself has said that the work is not done, or has stopped to ask before it was.
    let is_unfinished = summary.rule == Rule::WorkerStoppedShort
        || reply.work_left.is_some()
        || (summary.rule == Rule::NeedsHuman && summary.gates.iter().any(is_a_failed_verify))
        || (reply.asks_permission && summary.rule != Rule::NeedsApproval);
    FollowUp {
        approvable: if is_unfinished {
            Vec::new()
        } else {
            approvable(summary.rule, &summary.gates)
        },
        asks_permission: reply.asks_permission,
        // Each further run would be paid for, and its work refused too.
        pauses_schedule: !needs_no_answer || saved.problem.is_some(),
    }
}

fn is_a_failed_verify(report: &GateReport) -> bool {
    report.gate == Gate::Verify && report.state == GateState::Failed
}

/// The gates that an approval would waive. None, if any gate in the way cannot be waived.
fn approvable(rule: Rule, gates: &[GateReport]) -> Vec<Gate> {
    let lacks_only_an_opinion = matches!(
        rule,
        Rule::JudgeUnavailable | Rule::JudgeUnconvinced | Rule::NoVerdict | Rule::NeedsApproval
    );
    let in_the_way = gates.iter().filter(|report| match report.state {
        GateState::Failed | GateState::Waived => true,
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

/// For somebody else's work. Only `verify` and a secret fail it: the rest is for its reviewer.
pub(super) fn check_result(gates: &[GateReport]) -> CheckResult {
    let mut decisive = gates
        .iter()
        .filter(|report| matches!(report.gate, Gate::Verify | Gate::Secrets));
    if gates.is_empty() || decisive.any(|report| !report.state.allows_finish()) {
        CheckResult::Failed
    } else {
        CheckResult::Neutral
    }
}
