//! Why a gate came out as it did, in words for a person.
//!
//! A gate is a condition for FINISH, the outcome in which the job is done, and `policy/gates.rs`
//! evaluates it. These sentences stand beside each gate in a report, and are the reason given when
//! a failed gate sends the worker back. This file also words the report's list of what nobody
//! checked.
//!
//! The *worker* is the agent that does the job, and the *verifier* an agent that reviews the work.
//! The *judge* answers yes/no questions with probabilities; the `rules` judge does so without a
//! model. `verify` is the user's test command. A *finding* is something suspect in the change, and
//! a *proof* is a test that fails without the change.

use super::trouble::describe_warning;
use crate::{
    model::{FindingKind, Gate, GateState, QuestionKind, Start},
    policy::gates::{Facts, Gap, GateResult, Why, waiver},
    text,
};

/// The sentence beside a gate in a report. If a person's approval waived the gate, it says whose.
pub fn detail(start: &Start, facts: &Facts, result: &GateResult) -> String {
    let why = why(start, facts, result);
    match waiver(start, facts.work, result.gate) {
        Some(waiver) if result.state == GateState::Waived => {
            format!("Approved by {}. {why}", waiver.by)
        }
        _ => why,
    }
}

fn why(start: &Start, facts: &Facts, result: &GateResult) -> String {
    match &result.why {
        Why::NotGathered => "The run ended before this was checked.".into(),
        Why::NothingChanged => "Nothing changed.".into(),
        Why::NoWarning => "None is confirmed or pending.".into(),
        Why::Warnings => warnings(facts),
        Why::FilesChanged => format!(
            "{} changed, with {}.",
            text::count(facts.work.files, "file"),
            text::count(facts.work.commits, "commit")
        ),
        Why::OnlyEarlierWork => format!(
            "{} changed before this run, and none in it.",
            text::count(facts.work.files, "file")
        ),
        Why::Undeliverable(FindingKind::SubmoduleWork) => {
            "Part of the work is inside a submodule, and cannot be delivered.".into()
        }
        Why::Undeliverable(FindingKind::Unmerged) => "A merge or a rebase is not finished.".into(),
        Why::Undeliverable(_) => "The worker's changes are not in the checkout.".into(),
        Why::NoChangeAllowed => {
            "Nothing changed, which `allow-no-changes` permits, and `verify` passes.".into()
        }
        Why::NoChangeAgreed => {
            "Nothing changed, and the verifier agrees that the job needs no change.".into()
        }
        Why::NoVerifySet => "No `verify` is set.".into(),
        Why::VerifyRan => verify_and_proof(facts),
        Why::OnlyOldFailures if !start.mode.allows_verifier() => format!(
            "{} `allow-failing-baseline` leaves that to the change's reviewer.",
            verify_and_proof(facts)
        ),
        Why::OnlyOldFailures => format!(
            "{} `allow-failing-baseline` permits that, if the verifier passes the work.",
            verify_and_proof(facts)
        ),
        Why::VerifyNotRun => facts
            .not_run()
            .map(|it| it.reason.to_string())
            .unwrap_or_default(),
        Why::NoFindings => no_findings(result.gate).into(),
        Why::Findings(_) if result.gate == Gate::ProtectedPaths => needs_a_person(facts),
        Why::Findings(count) => findings(result.gate, *count),
        Why::FindingsCleared { count, cleared } => {
            format!(
                "The verifier cleared {cleared} of {}.",
                text::count(*count, "finding")
            )
        }
        Why::Answers => answers(start, facts),
        Why::NoAnswer(id) => format!("The judge gave no answer to `{id}`."),
        Why::RequirementsRun => {
            "Each requirement was shown or kept by a run, which outweighs the judge's built-in questions.".into()
        }
        Why::ProofAccepted => "The `rules` judge accepts the proof.".into(),
        Why::VerifierPassAccepted => "The `rules` judge accepts the verifier's pass.".into(),
        Why::ApprovalAccepted => "The `rules` judge accepts the approval.".into(),
        Why::JudgeCannotRead => "The `rules` judge cannot read the description.".into(),
        Why::VerifierPassed => "A fresh review passed the work.".into(),
        Why::VerifierRejected => format!(
            "The verifier rejected the work, with {}.",
            text::count(facts.verifier_findings().len(), "finding")
        ),
        Why::ProbesFail => format!(
            "The work fails {} of an earlier review.",
            text::count(facts.probes.failing_for_the_worker().len(), "probe")
        ),
        Why::NoVerdict => "The verifier gave no verdict.".into(),
        Why::CheckWithoutVerifier => "This check has no verifier.".into(),
        Why::NoVerifierNeeded => "Nothing called for one.".into(),
    }
}

/// A sentence for each warning: a high answer to a question such as "is the worker stuck?".
fn warnings(facts: &Facts) -> String {
    let confirmed = facts
        .confirmed_warnings
        .iter()
        .map(|(id, probability)| describe_warning(id, *probability));
    let pending = facts
        .pending_warnings
        .iter()
        .map(|id| format!("`{id}` was high, and is unconfirmed."));
    confirmed.chain(pending).collect::<Vec<_>>().join(" ")
}

/// How `verify` came out, and then whether a test was shown to fail without the change.
fn verify_and_proof(facts: &Facts) -> String {
    let run = facts
        .verify_run()
        .map(ToString::to_string)
        .unwrap_or_default();
    match facts.proof {
        Some(proof) => format!("{run} {}", proof.detail),
        None => run,
    }
}

fn no_findings(gate: Gate) -> &'static str {
    match gate {
        Gate::Secrets => "No known secret is in the work or its commits.",
        Gate::Tests => "Foreman's own checks found nothing.",
        // Only the gate "Nothing protected changed" gets here.
        _ => "None changed.",
    }
}

fn findings(gate: Gate, count: usize) -> String {
    match gate {
        Gate::Secrets => format!("Found {}.", text::count(count, "secret")),
        // The verifier clears a finding by saying why it is no fault.
        _ => format!("{} to clear.", text::count(count, "finding")),
    }
}

/// Why "Nothing protected changed" failed, with a sentence for each kind of finding.
fn needs_a_person(facts: &Facts) -> String {
    let count = |kind| facts.findings_of_kind(kind).len();
    let mut sentences = Vec::new();
    if let paths @ 1.. = count(FindingKind::ProtectedPath) {
        let changes = text::count(paths, "protected path change");
        sentences.push(format!("Found {changes}."));
    }
    if let paths @ 1.. = count(FindingKind::PathNotAllowed) {
        let changes = text::count(paths, "change");
        sentences.push(format!("Found {changes} outside `allowed-paths`."));
    }
    if count(FindingKind::RejectedBefore) > 0 {
        sentences.push("The same change was rejected before.".into());
    }
    if count(FindingKind::UncommittedLost) > 0 {
        sentences.push("Some of what you had before the run is gone.".into());
    }
    sentences.join(" ")
}

/// The judge's answers that miss their thresholds, or all of them if none does.
fn answers(start: &Start, facts: &Facts) -> String {
    let mut met = Vec::new();
    let mut missed = Vec::new();
    for question in start.questions_of(QuestionKind::Gate) {
        let id = &question.id;
        // The gate gives `Why::Answers` only if every answer is known, so the default is never
        // shown.
        let answer = facts
            .answers
            .and_then(|answers| answers.get(id))
            .unwrap_or_default();
        match question.threshold {
            Some(threshold) if answer < threshold => {
                missed.push(format!("`{id}` is {answer:.2} and needs {threshold:.2}"));
            }
            _ => met.push(format!("`{id}` {answer:.2}")),
        }
    }
    let listed = if missed.is_empty() { met } else { missed };
    format!("{}.", listed.join(", "))
}

/// A sentence for each thing that nobody checked: what the checks say that they could not do, and
/// then `gaps`.
pub fn unchecked(facts: &Facts, gaps: &[Gap]) -> Vec<String> {
    let not_run = facts.not_run().map(|not_run| &not_run.reason);
    let of_inspection = facts.inspection.iter().flat_map(|it| &it.unchecked);
    let of_proof = facts.proof.iter().flat_map(|proof| &proof.unchecked);
    let of_checks = not_run.into_iter().chain(of_inspection).chain(of_proof);
    let own = gaps.iter().map(|it| gap(*it).to_owned());
    of_checks.map(ToString::to_string).chain(own).collect()
}

fn gap(gap: Gap) -> &'static str {
    match gap {
        Gap::NoTestsRun => "Foreman ran no tests, because no `verify` is set.",
        Gap::NoProof => "No test was shown to fail without the change.",
        Gap::RestOfVerify => "Any command of `verify` after the one that failed did not run.",
        Gap::JobNotCompared => {
            "Nobody compared the work with the job or the repository's rules: no model read them."
        }
        Gap::JobComparedInPart => {
            "Nobody compared the work with the whole job: it is too long for the judge."
        }
        Gap::ChangeNotRead => "No verifier read the whole change.",
        Gap::ReplyNotRead => "Nobody read the worker's last reply for work left undone.",
    }
}
