//! GitHub's keywords by which a pull request or a commit closes an issue, as in `Fixes #12`.
//!
//! See "Linking a pull request to an issue" in GitHub's docs.

use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;

use super::markdown;

/// A keyword, and then a reference to an issue.
pub(super) static CLOSING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)((?:\b|_)(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)[\s:*_~`]*)((?:[\w.-]+/[\w.-]+)?\\?#\d+|gh-\d+|https?://\S+/(?:issues|pull)/\d+)")
        .expect("the pattern is valid")
});

/// The numbers of the issues of `repository`, which is `owner/name`, that a pull request with this
/// `description` closes.
pub fn closed_issues(description: &str, repository: &str) -> IndexSet<u64> {
    let shown = markdown::without_comments(description);
    let code = markdown::code_ranges(&shown);
    let references = CLOSING.captures_iter(&shown).filter_map(|it| it.get(2));
    references
        .filter(|it| !code.iter().any(|range| range.contains(&it.start())))
        .filter_map(|it| number_in(&it.as_str().to_lowercase(), &repository.to_lowercase()))
        .collect()
}

/// The number of the issue that `reference` names, unless that is in another repository.
fn number_in(reference: &str, repository: &str) -> Option<u64> {
    let place = reference.trim_end_matches(|it: char| it.is_ascii_digit());
    let is_here = matches!(place, "#" | "gh-")
        || place == format!("{repository}#")
        || place.ends_with(&format!("/{repository}/issues/"));
    reference[place.len()..].parse().ok().filter(|_| is_here)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_shown_keyword_closes_an_issue_and_only_one_of_this_repository() {
        let description = "Fixes #12, closes: GH-13 and resolves Octo/Demo#14.\r\n\
            Fixed https://github.com/octo/demo/issues/15, fixes #12 again.\n\n\
            See #1. Fixes other/demo#2. Prefixes #3. Fixes issue #4. `fixes #5` <!-- Closes #6 -->\n\
            Closes https://github.com/other/demo/issues/7. Fixes #99999999999999999999999.";

        let closed = Vec::from_iter(closed_issues(description, "octo/demo"));

        assert_eq!(closed, [12, 13, 14, 15]);
    }
}
