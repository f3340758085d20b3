//! Checks that a test which the verifier, the agent that reviews the work, cites has really passed.

use crate::{
    languages,
    model::{TestId, TestStatus},
    test_results::TestResults,
};

/// Whether `cited` names a test, or a file or class of tests, that passed. Each runner has its own
/// way to join the parts of a name, and a model may use any of them.
pub(super) fn has_passed(cited: &str, results: &TestResults) -> bool {
    let cited = spaced_words(cited);
    // Only the tests that fit best are meant, since two files may each have a `test_add`.
    let mut best_score = 0;
    let mut named = Vec::new();
    for (id, result) in results.iter() {
        let score = score(&cited, id);
        if score > best_score {
            best_score = score;
            named.clear();
        }
        if score == best_score && score > 0 {
            named.push(result);
        }
    }
    named
        .iter()
        .any(|it| it.status == TestStatus::Passed && !it.is_flaky)
        && named
            .iter()
            .all(|it| matches!(it.status, TestStatus::Passed | TestStatus::Skipped))
}

/// How well `cited`, which comes from [`spaced_words`], fits `id`. It is 0 if it names something
/// else.
fn score(cited: &str, id: &TestId) -> usize {
    let (suite, group) = (spaced_words(&id.suite), spaced_words(&id.group));
    let name = length_in(cited, &spaced_words(&id.name));
    let function = length_in(cited, &spaced_words(id.function_name()));
    let own = name.max(function);
    if own > 0 {
        // The test's own name counts most. Its class and its file only break a tie.
        return 1 + own * 100 + length_in(cited, &group) + length_in(cited, &suite);
    }
    // A citation of a whole file or class fits each of its tests a little.
    let container = format!("{suite}{}", group.trim_start());
    usize::from(!cited.trim().is_empty() && (container.ends_with(cited) || suite.ends_with(cited)))
}

/// The length of `part` if `cited` has it, and otherwise 0.
fn length_in(cited: &str, part: &str) -> usize {
    if cited.contains(part) {
        part.trim().len()
    } else {
        0
    }
}

/// The words of `text` with one space before and after each, so that only whole words match.
fn spaced_words(text: &str) -> String {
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
