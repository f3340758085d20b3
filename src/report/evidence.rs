//! The rows that every report leads with: what Foreman ran, and what it showed.
//!
//! They say how `verify`, the user's test command, came out before and after the change, whether a
//! test fails without the change (the proof), and whether the tests catch deliberate faults in it
//! (mutation). The rows have no markup, so that the terminal, Markdown and HTML all show the same.

use crate::{
    model::{Observed, Proof, Requirement, VerifyResult},
    secrets::Redacted,
    text,
    timeline::Timeline,
};

/// Whether a value is good news. A report colours it so.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Tone {
    Good,
    Bad,
    Neutral,
}

impl Tone {
    pub fn of(is_good: bool) -> Self {
        if is_good { Self::Good } else { Self::Bad }
    }
}

/// One piece of evidence.
pub(super) struct Row<'a> {
    pub label: &'static str,
    /// What was observed, in Foreman's own words. It may be empty.
    pub text: String,
    pub tone: Tone,
    /// What Foreman did not write, such as the names of tests.
    pub items: &'a [Redacted],
}

/// What the checks showed, from the run's timeline (its record of events). It is `None` unless the
/// run has ended with its work checked.
pub(super) fn observed(timeline: &Timeline) -> Option<&Observed> {
    timeline.ending()?.observed.as_ref()
}

/// The rows of a run. There are none if it has no `verify`, or ended before its work was inspected.
pub(super) fn rows(timeline: &Timeline) -> Vec<Row<'_>> {
    let (Some(observed), Some(command)) = (observed(timeline), &timeline.start.settings.verify)
    else {
        return Vec::new();
    };
    let mut rows = vec![row(
        "Command",
        "",
        Tone::Neutral,
        std::slice::from_ref(command),
    )];
    rows.push(verify("Before", observed.before.as_ref()));
    rows.push(verify("After", observed.after.as_ref()));
    rows.extend(observed.proof.iter().flat_map(proof));
    let mut flaky = Vec::new();
    for run in observed.before.iter().chain(&observed.after) {
        flaky.extend(run.tests.as_ref().map(|tests| &tests.flaky));
    }
    flaky.extend(observed.proof.as_ref().map(|proof| &proof.flaky));
    flaky.retain(|tests| !tests.is_empty());
    flaky.dedup();
    let text = "These both passed and failed on the same code, and prove nothing.";
    rows.extend(
        flaky
            .into_iter()
            .map(|tests| row("Flaky", text, Tone::Bad, tests)),
    );
    rows
}

fn row<'a>(label: &'static str, text: &str, tone: Tone, items: &'a [Redacted]) -> Row<'a> {
    Row {
        label,
        text: text.into(),
        tone,
        items,
    }
}

/// The row for one run of `verify`.
fn verify<'a>(label: &'static str, result: Option<&'a VerifyResult>) -> Row<'a> {
    let Some(VerifyResult { exit, tests }) = result else {
        return row(label, "Not checked.", Tone::Neutral, &[]);
    };
    let tone = Tone::of(exit.passed());
    match tests {
        Some(tests) if tests.failing.is_empty() => {
            row(label, &format!("It {exit}: {tests}."), tone, &[])
        }
        Some(tests) => row(
            label,
            &format!("It {exit}: {tests}. Failing:"),
            tone,
            &tests.failing,
        ),
        None => row(label, &format!("It {exit}."), tone, &[]),
    }
}

fn proof(proof: &Proof) -> Vec<Row<'_>> {
    let tone = if proof.proven {
        Tone::Good
    } else {
        Tone::Neutral
    };
    let mut rows = vec![row("Proof", &proof.detail, tone, &proof.tests)];
    if let Some(mutation) = &proof.mutation {
        let tried = text::count(mutation.tried, "deliberate fault");
        let text = format!(
            "The tests caught {} of {tried} in the changed lines.",
            mutation.caught
        );
        rows.push(row(
            "Mutation",
            &text,
            // A line is unprotected if no test noticed a fault in it.
            Tone::of(mutation.unprotected.is_empty()),
            &[],
        ));
    }
    rows
}

/// A test or a line that the verifier, the agent that reviews the work, cites for a requirement of
/// the job.
pub(super) struct Citation<'a> {
    /// Foreman's words before the citation, which say how far it was checked.
    pub lead: &'static str,
    pub cited: &'a Redacted,
}

/// The best support for `requirement`: a test that Foreman saw pass, or else a line, or else a test
/// that it did not.
pub(super) fn citation(requirement: &Requirement) -> Option<Citation<'_>> {
    let (lead, cited) = match (&requirement.test, &requirement.line) {
        (Some(test), _) if requirement.test_passed => ("Foreman saw this test pass:", test),
        (_, Some(line)) => ("The verifier cites", line),
        (Some(test), None) => ("Foreman did not see the cited test pass:", test),
        (None, None) => return None,
    };
    Some(Citation { lead, cited })
}

pub(super) fn requirement_sign(requirement: &Requirement) -> &'static str {
    if requirement.met { "✓" } else { "✗" }
}
