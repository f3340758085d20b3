//! The part of a pull request's description that a reviewer reads first.

use super::{
    markdown_evidence::{finding, requirement, section},
    template,
};
use crate::{
    model::{Gate, GateState, Observed, RunSummary, VerifyResult},
    secrets::Redacted,
    text::escape::{markdown_inline, span},
    timeline::Timeline,
};

const CHECKED: &str = "What Foreman checked";
const MAX_TESTS: usize = 5;
const MAX_ITEMS: usize = 12;

/// What a pull request says, apart from the evidence.
#[derive(Clone, Copy, Default)]
pub struct PullText<'a> {
    /// What changed and why, as an agent wrote it.
    pub description: &'a str,
    pub template: &'a str,
    /// Foreman's own Markdown, to follow the description.
    pub notice: &'a str,
}

pub fn render(timeline: &Timeline, text: PullText) -> String {
    let (lead, rest) = template::fill(text.template, text.description, CHECKED);
    let mut parts = vec![lead, text.notice.to_owned()];
    if let Some(ending) = timeline.ending() {
        let requirements = ending.observed.iter().flat_map(|it| &it.requirements);
        parts.extend([
            section(CHECKED, checked(timeline, ending).into_iter(), usize::MAX),
            section("Requirements", requirements.map(requirement), MAX_ITEMS),
            section("What to look at", to_look_at(ending).into_iter(), MAX_ITEMS),
        ]);
    }
    parts.push(rest);
    let parts = parts.iter().map(|part| part.trim());
    let parts: Vec<_> = parts.filter(|part| !part.is_empty()).collect();
    parts.join("\n\n")
}

fn checked(timeline: &Timeline, ending: &RunSummary) -> Vec<String> {
    let observed = ending.observed.clone().unwrap_or_default();
    let mut lines = Vec::new();
    if let Some(proof) = observed.proof.as_ref().filter(|proof| proof.proven) {
        let mut line = format!(
            "✅ {}",
            markdown_inline(&proof.detail).replacen("Proven", "**Proven**", 1)
        );
        if !proof.tests.is_empty() {
            line = format!("{}: {}", line.trim_end_matches('.'), names(&proof.tests));
        }
        lines.push(line);
    }
    if let (Some(command), Some(after)) = (&timeline.start.settings.verify, &observed.after) {
        lines.push(verify(command, after, &observed));
    }
    for gate in &ending.gates {
        match (gate.gate, gate.state) {
            (Gate::Verifier, GateState::Passed) => {
                lines.push(
                    "✅ A fresh session of the agent reviewed the change, and passed it.".into(),
                );
            }
            (_, GateState::Waived) => {
                let detail = markdown_inline(&gate.detail);
                lines.push(format!("⚠️ “{}” is waived. {detail}", gate.gate.title()));
            }
            _ => {}
        }
    }
    lines
}

fn verify(command: &str, after: &VerifyResult, observed: &Observed) -> String {
    let sign = if after.exit.passed() { "✅" } else { "⚠️" };
    let mut line = format!(
        "{sign} {} {} in a clean copy",
        span(command),
        outcome(after)
    );
    if let Some(tests) = &after.tests {
        line += &format!(": {tests}");
    }
    match &observed.before {
        Some(before) => format!("{line}. Before the change it {}.", outcome(before)),
        None => format!("{line}."),
    }
}

fn outcome(run: &VerifyResult) -> &'static str {
    if run.exit.passed() {
        "passed"
    } else {
        "failed"
    }
}

fn to_look_at(ending: &RunSummary) -> Vec<String> {
    let observed = ending.observed.clone().unwrap_or_default();
    let mut lines: Vec<_> = ending
        .findings
        .iter()
        .chain(&observed.notes)
        .map(finding)
        .collect();
    if let Some(tests) = observed.after.as_ref().and_then(|run| run.tests.as_ref()) {
        for (label, tests) in [("Still failing", &tests.failing), ("Flaky", &tests.flaky)] {
            lines.extend((!tests.is_empty()).then(|| format!("{label}: {}", names(tests))));
        }
    }
    lines.extend(ending.unchecked.iter().map(|gap| markdown_inline(gap)));
    lines.extend(observed.unprotected().iter().map(finding));
    lines
}

fn names(tests: &[Redacted]) -> String {
    let mut names: Vec<_> = tests
        .iter()
        .take(MAX_TESTS)
        .map(|test| span(test))
        .collect();
    if tests.len() > MAX_TESTS {
        names.push("and more".into());
    }
    names.join(", ")
}
