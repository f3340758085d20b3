//! The section "What Foreman checked": what it ran, and what that showed.
//!
//! It says how `verify`, the user's test command, came out before and after the change, whether a
//! test fails without the change (the proof), whether the tests catch deliberate faults in it
//! (mutation), which dependencies changed, and whether the verifier, the agent that reviews the
//! work, passed it.

use super::outline::{ReportEntry, ReportLine, Tone};
use crate::{
    model::{
        DependencyChanges, Evidence, Gate, GateState, Observed, Proof, RunSummary, VerifyResult,
    },
    text,
    timeline::Timeline,
};

/// The most tests or packages that one entry names.
const MAX_NAMES: usize = 10;

/// The entries for a run that ended as `ending`, whose checks showed `observed`.
pub(super) fn entries(
    timeline: &Timeline,
    ending: &RunSummary,
    observed: &Observed,
) -> Vec<ReportEntry> {
    let mut entries = dependencies(&observed.dependencies);
    if let (Some(command), Some(_)) = (&timeline.start.settings.verify, &ending.observed) {
        let command = ReportLine::script("", command);
        entries.push(ReportEntry::new(Tone::Neutral, "Command", command));
        entries.push(before(observed));
        // The tests that fail on the work are named in an open point.
        entries.push(verify("After", observed.after.as_ref()));
    }
    entries.extend(proof(ending, observed));
    entries.extend(observed.proof.iter().flat_map(new_tests_and_mutation));
    entries.extend(flaky(observed));
    let mut gates = ending.gates.iter();
    if gates.any(|it| it.gate == Gate::Verifier && it.state == GateState::Passed) {
        let words = "The verifier read the change in a fresh session, and passed it.";
        entries.push(entry(Tone::Good, "Review", words));
    }
    entries
}

fn entry(tone: Tone, label: &str, words: &str) -> ReportEntry {
    ReportEntry::new(tone, label, ReportLine::own(words))
}

fn dependencies(changes: &DependencyChanges) -> Vec<ReportEntry> {
    let mut entries = Vec::new();
    if changes.count > 0 {
        let mut words = format!("{} changed.", text::count(changes.count, "package"));
        let named = &changes.packages[..changes.packages.len().min(MAX_NAMES)];
        if named.len() < changes.count {
            words += " Among them:";
        }
        entries.push(entry(Tone::Neutral, "Dependencies", &words).naming(named, MAX_NAMES));
    }
    if let Some(install) = &changes.install {
        let line = ReportLine::script("Before `verify`, Foreman ran", install);
        entries.push(ReportEntry::new(Tone::Neutral, "Install", line));
    }
    entries
}

/// The entry for `verify` before the change, with the failing tests that the proof does not name.
fn before(observed: &Observed) -> ReportEntry {
    let proving = observed.proof.as_ref().map_or(&[][..], |it| &it.tests);
    let tests = observed.before.iter().flat_map(|run| &run.tests);
    let failing = tests.flat_map(|tests| &tests.failing);
    let others: Vec<_> = failing.filter(|test| !proving.contains(test)).collect();
    ReportEntry {
        // A failure of the old code is no bad news about the work.
        tone: Tone::Neutral,
        ..verify("Before", observed.before.as_ref()).naming(&others, MAX_NAMES)
    }
}

/// The entry for one run of `verify`.
fn verify(label: &str, result: Option<&VerifyResult>) -> ReportEntry {
    let Some(VerifyResult { exit, tests }) = result else {
        return entry(Tone::Neutral, label, "Not checked.");
    };
    let words = match tests {
        Some(tests) => format!("It {exit}: {tests}."),
        None => format!("It {exit}."),
    };
    entry(Tone::of(exit.passed()), label, &words)
}

/// What proves the change, or why nothing does. A probe is the verifier's script for a requirement.
fn proof(ending: &RunSummary, observed: &Observed) -> Option<ReportEntry> {
    let probes = observed.requirements.iter().flat_map(|it| &it.probe);
    let proving = probes.filter(|probe| probe.is_proof).count();
    match &observed.proof {
        Some(proof) if proof.proven => {
            Some(entry(Tone::Good, "Proof", &proof.detail).naming(&proof.tests, MAX_NAMES))
        }
        by_tests if proving > 0 && ending.evidence == Some(Evidence::Proven) => {
            let words = format!(
                "Proven by {} that failed on the old code, and passed on the new.",
                text::count(proving, "probe")
            );
            let mut entry = entry(Tone::Good, "Proof", &words);
            let why_not = by_tests.iter().map(|proof| ReportLine::own(&proof.detail));
            entry.details.extend(why_not);
            Some(entry)
        }
        Some(proof) => Some(entry(Tone::Neutral, "Proof", &proof.detail)),
        None => None,
    }
}

fn new_tests_and_mutation(proof: &Proof) -> Vec<ReportEntry> {
    let mut entries = Vec::new();
    if !proof.new_tests.is_empty() {
        entries.push(entry(Tone::Neutral, "New tests", "").naming(&proof.new_tests, MAX_NAMES));
    }
    if let Some(mutation) = &proof.mutation {
        let tried = text::count(mutation.tried, "deliberate fault");
        let words = format!(
            "The tests caught {} of {tried} in the changed lines.",
            mutation.caught
        );
        // A line is unprotected if no test noticed a fault in it.
        let tone = match mutation.unprotected.as_slice() {
            [] => Tone::Good,
            _ => Tone::Doubtful,
        };
        entries.push(entry(tone, "Mutation", &words));
    }
    entries
}

fn flaky(observed: &Observed) -> Option<ReportEntry> {
    let runs = observed.before.iter().chain(&observed.after);
    let in_runs = runs.flat_map(|run| &run.tests).flat_map(|it| &it.flaky);
    let in_proof = observed.proof.iter().flat_map(|proof| &proof.flaky);
    let mut tests: Vec<_> = in_runs.chain(in_proof).collect();
    tests.sort();
    tests.dedup();
    let words = "These both passed and failed on the same code, and prove nothing.";
    (!tests.is_empty()).then(|| entry(Tone::Doubtful, "Flaky", words).naming(&tests, MAX_NAMES))
}
