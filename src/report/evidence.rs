//! The rows that every report leads with: what was run, and what it showed.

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
    /// In Foreman's own words. It may be empty.
    pub text: String,
    pub tone: Tone,
    /// What Foreman did not write, such as the names of tests.
    pub items: &'a [Redacted],
}

/// What was observed in a run that has ended with its work inspected.
pub(super) fn observed(timeline: &Timeline) -> Option<&Observed> {
    timeline.ending()?.observed.as_ref()
}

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
    let runs = [&observed.before, &observed.after].into_iter().flatten();
    let of_runs = runs.filter_map(|run| Some(&run.tests.as_ref()?.flaky));
    let mut flaky: Vec<_> = of_runs
        .chain(observed.proof.iter().map(|it| &it.flaky))
        .collect();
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
            Tone::of(mutation.unprotected.is_empty()),
            &[],
        ));
    }
    rows
}

/// What the verifier cites for a requirement: Foreman's words for it, and the citation itself.
pub(super) fn citation(requirement: &Requirement) -> Option<(&'static str, &Redacted)> {
    match (&requirement.test, &requirement.line) {
        (Some(test), _) if requirement.test_passed => Some(("Foreman saw this test pass:", test)),
        (_, Some(line)) => Some(("The verifier cites", line)),
        (Some(test), None) => Some(("Foreman did not see the cited test pass:", test)),
        (None, None) => None,
    }
}

pub(super) fn requirement_sign(requirement: &Requirement) -> &'static str {
    if requirement.met { "✓" } else { "✗" }
}
