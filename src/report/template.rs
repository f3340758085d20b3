//! Puts a description into the repository's template for pull requests.

use crate::text::markdown::{self, Author, Section};

/// The heading over the description has one of these.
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
const ABOUT_TESTS: [&str; 2] = ["test", "verif"];

/// Returns the section that describes the change, and all the others. `evidence` is the heading of
/// Foreman's own section about tests.
pub(super) fn fill(template: &str, description: &str, evidence: &str) -> (String, String) {
    let mut sections = markdown::sections(template, Author::Repository);
    let mut unplaced = Vec::new();
    let mut is_filled = vec![false; sections.len()];
    for part in markdown::sections(description, Author::Agent) {
        let has_its_title = |it: &Section| {
            !it.title.is_empty() && it.title.to_lowercase() == part.title.to_lowercase()
        };
        match sections.iter().position(has_its_title) {
            // A tick is a claim, and only a person can make it.
            Some(index) if has_boxes(&sections[index]) => {}
            Some(index) if !is_filled[index] => {
                sections[index].body = part.body;
                is_filled[index] = true;
            }
            _ => unplaced.push(part.without_a_heading()),
        }
    }
    for (section, _) in sections.iter_mut().zip(&is_filled).filter(|(_, it)| !**it) {
        if is_about(section, &ABOUT_TESTS) && !has_boxes(section) {
            section.body = format!("See “{evidence}” above.");
        }
    }
    let describes = |it: &Section| {
        is_about(it, &ABOUT_THE_CHANGE) && !is_about(it, &ABOUT_TESTS) && !has_boxes(it)
    };
    let mut lead = Section::default();
    if let Some(index) = sections.iter().position(describes) {
        lead = sections.remove(index);
        // Until it is filled, its text only says what to write.
        if is_filled[index] {
            unplaced.insert(0, lead.body);
        }
    }
    lead.body = unplaced.join("\n\n");
    let rest: Vec<_> = sections.iter().map(with_heading).collect();
    (with_heading(&lead), rest.join("\n\n"))
}

fn is_about(section: &Section, words: &[&str]) -> bool {
    let title = section.title.to_lowercase();
    words.iter().any(|word| title.contains(word))
}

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
        let (lead, rest) = fill(TEMPLATE, "It adds.", "Checks");
        assert_eq!(lead, "### Description\n\nIt adds.");
        assert_eq!(
            rest,
            "### Type of change\n\n- [ ] Fix\n\n### Risk\n\n### How was it tested?\n\nSee “Checks” above."
        );
    }

    #[test]
    fn a_description_fills_the_sections_that_it_names_and_ticks_no_box() {
        let description = "## Description\nIt adds.\n## risk\nNone.\n## Type of change\n- [x] Fix\n## Other\nMore.";
        let (lead, rest) = fill(TEMPLATE, description, "Checks");
        assert_eq!(lead, "### Description\n\nIt adds.\n\n**Other**\n\nMore.");
        assert!(rest.contains("- [ ] Fix\n\n### Risk\n\nNone."), "{rest}");
    }
}
