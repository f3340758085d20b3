//! What an escalation means afterwards: what a person may approve, and what waits for them.

use crate::model::{CheckResult, FollowUp, Gate, GateReport, GateState, Rule};

/// For an escalation that asks a person.
pub(super) fn follow_up(rule: Rule, gates: &[GateReport]) -> FollowUp {
    // These may pass by themselves, or are fixed outside the issue.
    let needs_no_answer = matches!(
        rule,
        Rule::Timeout
            | Rule::JudgeUnavailable
            | Rule::WorkerError
            | Rule::VerifyNotRun
            | Rule::NotDelivered
    );
    FollowUp {
        approvable: approvable(rule, gates),
        pauses_schedule: !needs_no_answer,
    }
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
    // The worker itself has said that such work is not done.
    let is_unfinished = rule == Rule::WorkerStoppedShort;
    if !is_unfinished && in_the_way.iter().all(|gate| gate.can_be_waived()) {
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
