//! The rule of each gate. `docs/gates.md` gives them in prose.

use super::{
    facts::Facts,
    results::{Gap, GateResult, GateResults, VerifierNeed, Why},
};
use crate::model::{
    Evidence, Gate,
    GateState::{self, Failed, NotChecked, NotNeeded, Passed, Waived},
    Mode, QuestionKind, Start, TreeState, Waiver,
};

/// Puts `facts` through every gate, on the terms of `start`.
pub fn evaluate(start: &Start, facts: &Facts) -> GateResults {
    let rules = [
        (Gate::Warnings, warnings(facts)),
        (Gate::Changed, changed(start, facts)),
        (Gate::Verify, verify(start, facts)),
        (Gate::Secrets, no_findings(facts, Gate::Secrets)),
        (
            Gate::ProtectedPaths,
            no_findings(facts, Gate::ProtectedPaths),
        ),
        (Gate::Tests, tests(facts)),
        (Gate::Judge, judge(start, facts)),
    ];
    let mut results = GateResults {
        gates: rules
            .map(|(gate, outcome)| apply_exceptions(start, facts, gate, outcome))
            .into(),
        verifier_need: None,
        gaps: gaps(start, facts),
    };
    // The last gate depends on the others.
    results.verifier_need = verifier_need(start, facts, &results);
    let outcome = verifier(start, facts, results.verifier_need);
    results
        .gates
        .push(apply_exceptions(start, facts, Gate::Verifier, outcome));
    results
}

/// A person's approval of `gate`, if there is one for exactly this work.
pub fn waiver<'a>(start: &'a Start, work: &TreeState, gate: Gate) -> Option<&'a Waiver> {
    let Mode::Approved { waiver, .. } = &start.mode else {
        return None;
    };
    let applies = gate.can_be_waived() && waiver.tree == work.tree && waiver.gates.contains(&gate);
    applies.then_some(waiver)
}

/// A gate about the change is not needed when nothing changed, and an approval waives a gate.
fn apply_exceptions(
    start: &Start,
    facts: &Facts,
    gate: Gate,
    (state, why): (GateState, Why),
) -> GateResult {
    let is_about_the_change = !matches!(gate, Gate::Warnings | Gate::Changed);
    // `verify` has its say on any tree.
    let has_a_result = gate == Gate::Verify && why != Why::NotGathered && why != Why::NoVerifySet;
    let has_nothing_to_judge = !facts.has_changes() && facts.findings_for(gate).is_empty();
    if is_about_the_change && has_nothing_to_judge && !has_a_result {
        GateResult {
            gate,
            state: NotNeeded,
            why: Why::NothingChanged,
        }
    } else if !state.allows_finish() && waiver(start, facts.work, gate).is_some() {
        GateResult {
            gate,
            state: Waived,
            why,
        }
    } else {
        GateResult { gate, state, why }
    }
}

fn warnings(facts: &Facts) -> (GateState, Why) {
    if !facts.confirmed_warnings.is_empty() || !facts.pending_warnings.is_empty() {
        (Failed, Why::Warnings)
    } else if facts.answers.is_some() {
        (Passed, Why::NoWarning)
    } else {
        (NotChecked, Why::NotGathered)
    }
}

fn changed(start: &Start, facts: &Facts) -> (GateState, Why) {
    if let Some(finding) = facts.findings_for(Gate::Changed).first() {
        (Failed, Why::Undeliverable(finding.kind))
    } else if facts.has_changes() {
        (Passed, Why::FilesChanged)
    } else if start.settings.allow_no_changes && facts.verify_passed() {
        (Passed, Why::NoChangeAllowed)
    } else if facts.verifier_passed() {
        (Passed, Why::NoChangeAgreed)
    } else {
        (Failed, Why::NothingChanged)
    }
}

fn verify(start: &Start, facts: &Facts) -> (GateState, Why) {
    if start.settings.verify.is_none() {
        return (NotNeeded, Why::NoVerifySet);
    }
    match facts.verify_run() {
        Some(run) if run.exit.passed() => (Passed, Why::VerifyRan),
        Some(_) if facts.has_allowed_failures(start) && facts.verifier_passed() => {
            (Passed, Why::OnlyOldFailures)
        }
        Some(_) if facts.has_allowed_failures(start) => (NotChecked, Why::OnlyOldFailures),
        Some(_) => (Failed, Why::VerifyRan),
        None if facts.install_output().is_some() => (Failed, Why::VerifyNotRun),
        None if facts.not_run().is_some() => (NotChecked, Why::VerifyNotRun),
        None => (NotChecked, Why::NotGathered),
    }
}

fn no_findings(facts: &Facts, gate: Gate) -> (GateState, Why) {
    if facts.inspection.is_none() {
        return (NotChecked, Why::NotGathered);
    }
    match facts.findings_for(gate).len() {
        0 => (Passed, Why::NoFindings),
        count => (Failed, Why::Findings(count)),
    }
}

fn tests(facts: &Facts) -> (GateState, Why) {
    let findings = facts.findings_for(Gate::Tests);
    let cleared = findings
        .iter()
        .filter(|it| facts.reason_to_clear(it).is_some());
    match (findings.len(), cleared.count()) {
        (_, 0) => no_findings(facts, Gate::Tests),
        (count, cleared) if count == cleared => (Passed, Why::FindingsCleared { count, cleared }),
        (count, cleared) => (Failed, Why::FindingsCleared { count, cleared }),
    }
}

fn judge(start: &Start, facts: &Facts) -> (GateState, Why) {
    if !start.judge.reads_the_job() {
        return offline_judge(start, facts);
    }
    let Some(answers) = facts.answers else {
        return (NotChecked, Why::NotGathered);
    };
    let mut state = Passed;
    for question in start.questions_of(QuestionKind::Gate) {
        match question.met(answers) {
            None => return (NotChecked, Why::NoAnswer(question.id.clone())),
            Some(false) => state = Failed,
            Some(true) => {}
        }
    }
    (state, Why::Answers)
}

fn offline_judge(start: &Start, facts: &Facts) -> (GateState, Why) {
    if let Some(question) = start
        .questions
        .iter()
        .find(|question| question.is_custom_gate())
    {
        (NotChecked, Why::NoAnswer(question.id.clone()))
    } else if facts.is_proven() {
        (Passed, Why::ProofAccepted)
    } else if facts.verifier_passed() {
        (Passed, Why::VerifierPassAccepted)
    } else if passes_without_a_worker(start, facts) {
        (NotNeeded, Why::JudgeCannotRead)
    } else {
        (NotChecked, Why::NotGathered)
    }
}

fn verifier_need(start: &Start, facts: &Facts, others: &GateResults) -> Option<VerifierNeed> {
    if facts.has_allowed_failures(start) && facts.has_changes() {
        Some(VerifierNeed::OldFailures)
    } else if !facts.has_changes() {
        others
            .has_failed(Gate::Changed)
            .then_some(VerifierNeed::NothingChanged)
    } else if others.has_failed(Gate::Tests) {
        Some(VerifierNeed::OpenFindings)
    } else if others.has_failed(Gate::Judge) {
        Some(VerifierNeed::JudgeDoubts)
    } else if waiver(start, facts.work, Gate::Verifier).is_some() {
        None
    } else if start.settings.verify.is_none() {
        Some(VerifierNeed::NoVerifySet)
    } else if facts.reply.is_some_and(|reply| reply.calls_for_verifier()) {
        Some(VerifierNeed::WorkerMayHaveStoppedShort)
    } else if start.settings.require_verifier {
        Some(VerifierNeed::Always)
    } else if start.judge.reads_the_job() {
        (!judge_rules_out_a_verifier(start, facts)).then_some(VerifierNeed::JudgeAsksForIt)
    } else {
        (!facts.is_proven()).then_some(VerifierNeed::NotProven)
    }
}

/// An unknown answer rules nothing out.
fn judge_rules_out_a_verifier(start: &Start, facts: &Facts) -> bool {
    let mut questions = start.questions_of(QuestionKind::CallsVerifier);
    questions.all(|question| facts.answers.and_then(|answers| question.met(answers)) == Some(false))
}

fn verifier(start: &Start, facts: &Facts, need: Option<VerifierNeed>) -> (GateState, Why) {
    match facts.verdict {
        Some(verdict) if verdict.pass => (Passed, Why::VerifierPassed),
        Some(_) => (Failed, Why::VerifierRejected),
        None if need.is_none() => (NotNeeded, Why::NoVerifierNeeded),
        None if facts.verifier_has_run => (Failed, Why::NoVerdict),
        None if passes_without_a_worker(start, facts) => (NotNeeded, Why::NoWorkerToVerify),
        None => (NotChecked, Why::NotGathered),
    }
}

/// Somebody else's work that passes `verify`. There is no agent to act as its verifier.
fn passes_without_a_worker(start: &Start, facts: &Facts) -> bool {
    !start.mode.allows_worker() && facts.verify_passed()
}

fn gaps(start: &Start, facts: &Facts) -> Vec<Gap> {
    let mut gaps = Vec::new();
    if facts.has_changes() && start.settings.verify.is_none() {
        gaps.push(Gap::NoTestsRun);
    }
    if facts.has_changes() && facts.evidence() == Some(Evidence::Checked) {
        gaps.push(Gap::NoProof);
    }
    if facts.has_allowed_failures(start) {
        gaps.push(Gap::RestOfVerify);
    }
    if facts.verdict.is_none() && !start.judge.reads_the_job() {
        gaps.push(Gap::JobNotCompared);
    } else if facts.verdict.is_none() && facts.has_changes() {
        gaps.push(Gap::ChangeNotRead);
    }
    if facts.has_reply_to_check && facts.reply.is_none_or(|reply| reply.is_uncertain) {
        gaps.push(Gap::ReplyNotRead);
    }
    gaps
}
