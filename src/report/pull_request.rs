//! The part of a pull request's description that a reviewer reads first.
//!
//! It leads with one line on whether the work can be merged as it is, and the open points: what a
//! person should still look at. Then come the agent's description of the change, the job's
//! requirements and what Foreman checked. If the repository has a template for pull requests, the
//! description is fitted into it, and the template's other sections come last.

use super::{
    markdown_lists::{self, fit},
    sections::CHECKED,
    status,
};
use crate::{
    text::markdown::{self, Author, Section},
    timeline::Timeline,
};

/// What a pull request says, apart from the evidence.
#[derive(Clone, Copy, Default)]
pub struct PullText<'a> {
    /// Foreman's own Markdown on what stands in the way of a merge, to follow the first line.
    pub warnings: &'a str,
    /// What changed and why, as an agent wrote it.
    pub description: &'a str,
    /// The repository's template for pull requests. It may be empty.
    pub template: &'a str,
    /// Foreman's own Markdown, to follow the description.
    pub notice: &'a str,
}

/// Renders the description of the run that `timeline` records, in at most `limit` bytes unless its
/// first line and its warnings alone are longer.
pub fn render(timeline: &Timeline, text: PullText, limit: usize) -> String {
    let FilledTemplate { lead, rest } = fill(text.template, text.description, CHECKED);
    let headline = format!(
        "## {} {}",
        status::sign(timeline),
        status::conclusion(timeline)
    );
    let below = if text.warnings.is_empty() && status::is_settled(timeline) {
        "No point is open."
    } else {
        text.warnings
    };
    let top = paragraphs(&[&headline, below]);
    // A description with no heading would read as a part of the open points.
    let description = if lead.is_empty() || lead.starts_with("### ") {
        lead
    } else {
        format!("### What changed\n\n{lead}")
    };
    let with_everything = |detail| {
        let open = markdown_lists::open_points(timeline, detail);
        let results = markdown_lists::after_the_open_points(timeline, detail);
        paragraphs(&[&top, &open, &description, text.notice, &results])
    };
    let with_the_open_points = |detail| {
        let open = markdown_lists::open_points(timeline, detail);
        paragraphs(&[&top, &open, text.notice])
    };
    let page = fit(limit, with_everything).or_else(|| fit(limit, with_the_open_points));
    let page = page.unwrap_or_else(|| top.clone());
    // The template's other sections matter least, so they only get the room that is left.
    let whole = paragraphs(&[&page, &rest]);
    if whole.len() <= limit { whole } else { page }
}

fn paragraphs(parts: &[&str]) -> String {
    let parts = parts.iter().map(|part| part.trim());
    let parts: Vec<_> = parts.filter(|part| !part.is_empty()).collect();
    parts.join("\n\n")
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
