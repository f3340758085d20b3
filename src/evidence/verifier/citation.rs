//! Checks that a test which the verifier cites has passed.

use crate::{
    languages,
    model::{TestId, TestStatus},
    test_results::TestResults,
};

/// Whether `cited` names a test, or a file or class of tests, that passed. Each runner has its own
/// way to join the parts of a name, and a model may use any of them.
pub(super) fn has_passed(cited: &str, results: &TestResults) -> bool {
    let cited = words(cited);
    let mut best = (0, Vec::new());
    for (id, result) in results.iter() {
        let score = score(&cited, id);
        if score > best.0 {
            best = (score, Vec::new());
        }
        if score == best.0 && score > 0 {
            best.1.push(result);
        }
    }
    let (_, named) = best;
    named
        .iter()
        .any(|it| it.status == TestStatus::Passed && !it.is_flaky)
        && named
            .iter()
            .all(|it| matches!(it.status, TestStatus::Passed | TestStatus::Skipped))
}

/// How well `cited` fits `id`. 0 if it names something else.
fn score(cited: &str, id: &TestId) -> usize {
    let [suite, group, name, function] =
        [&id.suite, &id.group, &id.name, id.function_name()].map(words);
    let length_if_cited = |part: &str| {
        if cited.contains(part) {
            part.trim().len()
        } else {
            0
        }
    };
    let own = length_if_cited(&name).max(length_if_cited(&function));
    if own > 0 {
        return 1 + own * 100 + length_if_cited(&group) + length_if_cited(&suite);
    }
    let container = format!("{suite}{}", group.trim_start());
    usize::from(!cited.trim().is_empty() && (container.ends_with(cited) || suite.ends_with(cited)))
}

/// The words of `text`, with one space before and after each.
fn words(text: &str) -> String {
    languages::words(text).fold(String::from(" "), |all, word| all + word + " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_citation_counts_in_any_spelling_if_its_test_passed() {
        let results = TestResults::of(&[
            ("tests/a.py", "Sums", "test_add[1]", TestStatus::Passed),
            ("tests/a.py", "Sums", "test_add_more", TestStatus::Skipped),
            ("tests/b.py", "", "test_add", TestStatus::Failed),
            ("c.test.js", "calc", "adds two numbers", TestStatus::Passed),
        ]);
        for (cited, expected) in [
            ("tests/a.py::Sums::test_add", true),
            ("tests.a.Sums.test_add[1]", true),
            ("calc > adds two numbers", true),
            ("c.test.js", true),
            ("tests/b.py::test_add", false),
            ("test_add_more", false),
            ("tests/a.py::test_invented", false),
            ("-", false),
        ] {
            assert_eq!(has_passed(cited, &results), expected, "{cited}");
        }
    }
}
