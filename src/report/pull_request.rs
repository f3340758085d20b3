//! The part of a pull request's description that a reviewer reads first.
//!
//! It leads with the agent's description of the change. Then come what Foreman checked, the job's
//! requirements and what to look at, all from the run's timeline (its record of events). If the
//! repository has a template for pull requests, the description is fitted into it, and the
//! template's other sections come last.

use super::markdown::{finding, requirement, section};
use crate::{
    model::{Gate, GateState, Observed, RunSummary, VerifyResult},
    secrets::Redacted,
    text::{
        escape::{markdown_inline, span},
        markdown::{self, Author, Section},
    },
    timeline::Timeline,
};

const CHECKED: &str = "What Foreman checked";
/// The most tests that one line names.
const MAX_TESTS: usize = 5;
/// The most entries in the lists of requirements and of what to look at.
const MAX_ITEMS: usize = 12;

/// What a pull request says, apart from the evidence.
#[derive(Clone, Copy, Default)]
pub struct PullText<'a> {
    /// What changed and why, as an agent wrote it.
    pub description: &'a str,
    /// The repository's template for pull requests. It may be empty.
    pub template: &'a str,
    /// Foreman's own Markdown, to follow the description.
    pub notice: &'a str,
}

pub fn render(timeline: &Timeline, text: PullText) -> String {
    let FilledTemplate { lead, rest } = fill(text.template, text.description, CHECKED);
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

/// A line for each check that supports the work, and for each gate (a condition for finishing) that
/// a person waived.
fn checked(timeline: &Timeline, ending: &RunSummary) -> Vec<String> {
    let observed = ending.observed.clone().unwrap_or_default();
    let mut lines = Vec::new();
    // A proof is a test that fails on the old code and passes on the new.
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

/// The line on how `verify`, the user's test command, came out after the change and before it.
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

/// What a reviewer should look at: findings (faults such as a skipped test), notes on edited
/// checks, failing and flaky tests, what nobody checked, and changed lines that no test protects.
fn to_look_at(ending: &RunSummary) -> Vec<String> {
    let observed = ending.observed.clone().unwrap_or_default();
    let mut lines: Vec<_> = ending
        .findings
        .iter()
        .chain(&observed.notes)
        .map(finding)
        .collect();
    let mut flaky = Vec::new();
    if let Some(tests) = observed.after.as_ref().and_then(|run| run.tests.as_ref()) {
        if !tests.failing.is_empty() {
            lines.push(format!("Still failing: {}", names(&tests.failing)));
        }
        flaky.clone_from(&tests.flaky);
    }
    flaky.extend(observed.proof.iter().flat_map(|it| it.flaky.clone()));
    flaky.sort();
    flaky.dedup();
    if !flaky.is_empty() {
        lines.push(format!("Flaky: {}", names(&flaky)));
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

/// The words that mark a template's heading as the one for the description.
const ABOUT_THE_CHANGE: [&str; 8] = [
    "summary",
    "description",
    "overview",
    "what",
    "change",
    "purpose",
    "why",
    "motivation",
];
/// The beginnings of words that mark a template's heading as one about testing.
const ABOUT_TESTS: [&str; 2] = ["test", "verif"];

/// A repository's template with a description in it, as Markdown.
struct FilledTemplate {
    /// The section that describes the change.
    lead: String,
    /// All the other sections.
    rest: String,
}

/// Puts `description` into `template`. `evidence` is the heading of Foreman's own section on tests.
///
/// A part of the description replaces the template's section of the same title. The other parts go
/// under the template's heading for the change, if it has one.
fn fill(template: &str, description: &str, evidence: &str) -> FilledTemplate {
    let mut sections = markdown::sections(template, Author::Repository);
    let mut unplaced = Vec::new();
    let mut is_filled = vec![false; sections.len()];
    for part in markdown::sections(description, Author::Agent) {
        match sections.iter().position(|it| have_one_title(it, &part)) {
            // A tick is a claim, and only a person can make it.
            Some(index) if has_boxes(&sections[index]) => {}
            Some(index) if !is_filled[index] => {
                sections[index].body = part.body;
                is_filled[index] = true;
            }
            _ => unplaced.push(part.without_a_heading()),
        }
    }
    // An unfilled section on testing points to Foreman's own.
    for (index, section) in sections.iter_mut().enumerate() {
        if !is_filled[index] && is_about(section, &ABOUT_TESTS) && !has_boxes(section) {
            section.body = format!("See “{evidence}” above.");
        }
    }
    let mut lead = Section::default();
    if let Some(index) = sections.iter().position(describes_the_change) {
        lead = sections.remove(index);
        // Until a section is filled, its text only says what to write, and so is dropped.
        if is_filled[index] {
            unplaced.insert(0, lead.body);
        }
    }
    lead.body = unplaced.join("\n\n");
    let rest: Vec<_> = sections.iter().map(with_heading).collect();
    FilledTemplate {
        lead: with_heading(&lead),
        rest: rest.join("\n\n"),
    }
}

fn have_one_title(one: &Section, other: &Section) -> bool {
    !one.title.is_empty() && one.title.to_lowercase() == other.title.to_lowercase()
}

fn describes_the_change(section: &Section) -> bool {
    is_about(section, &ABOUT_THE_CHANGE) && !is_about(section, &ABOUT_TESTS) && !has_boxes(section)
}

/// Whether a word of the title begins with one of `words`. A match inside a word does not count,
/// since "latest" is not about tests.
fn is_about(section: &Section, words: &[&str]) -> bool {
    let title = section.title.to_lowercase();
    let mut in_title = title.split(|it: char| !it.is_ascii_alphabetic());
    in_title.any(|it| words.iter().any(|word| it.starts_with(word)))
}

/// Whether `section` has check boxes.
fn has_boxes(section: &Section) -> bool {
    section.body.contains("[ ] ") || section.body.contains("[x] ")
}

fn with_heading(section: &Section) -> String {
    match section.title.as_str() {
        "" => section.body.clone(),
        title => format!("### {title}\n\n{}", section.body)
            .trim_end()
            .to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEMPLATE: &str = "<!-- Thanks! -->\n## Type of change\n- [ ] Fix\n\n## Description\nSay what it does. Fixes # (issue)\n\n## Risk\n\n## How was it tested?\n<!-- Say how -->";

    #[test]
    fn a_plain_description_leads_under_the_templates_own_heading() {
        let FilledTemplate { lead, rest } = fill(TEMPLATE, "It adds.", "Checks");
        assert_eq!(lead, "### Description\n\nIt adds.");
        assert_eq!(
            rest,
            "### Type of change\n\n- [ ] Fix\n\n### Risk\n\n### How was it tested?\n\nSee “Checks” above."
        );
    }

    #[test]
    fn a_description_fills_the_sections_that_it_names_and_ticks_no_box() {
        let description = "## Description\nIt adds.\n## risk\nNone.\n## Type of change\n- [x] Fix\n## Other\nMore.";
        let FilledTemplate { lead, rest } = fill(TEMPLATE, description, "Checks");
        assert_eq!(lead, "### Description\n\nIt adds.\n\n**Other**\n\nMore.");
        assert!(rest.contains("- [ ] Fix\n\n### Risk\n\nNone."), "{rest}");
    }

    #[test]
    fn a_heading_is_about_tests_only_if_a_word_begins_so() {
        let template = "## Latest changes\n\n## QA/Testing\n";
        let FilledTemplate { lead, rest } = fill(template, "It adds.", "Checks");
        assert_eq!(lead, "### Latest changes\n\nIt adds.");
        assert_eq!(rest, "### QA/Testing\n\nSee “Checks” above.");
    }
}
