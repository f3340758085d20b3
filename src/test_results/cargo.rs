//! Parses the results of `cargo test` and nextest, and names tests for them to run.
//!
//! Cargo starts each test binary through the *hook*, `evidence/runners/hooks/cargo-test.sh`, which
//! has libtest write a log. The printed output is used only for doctests: a test can print lines
//! that look like results, and `-q` leaves out the names. The formats are those of cargo 1.95.

use std::sync::LazyLock;

use regex::Regex;

use super::results::{RunnerEnd, TestReport, TestResult};
use crate::model::{TestId, TestStatus};

/// The status with which a test binary reports that a test failed.
const TESTS_FAILED: &str = "101";

/// Matches `test src/lib.rs - add (line 4) ... ok`, and captures the file, the item and the status.
static DOCTEST: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^test (\S+) - (.*?) ?\(line \d+\).* \.\.\. (ok|FAILED|ignored)")
        .expect("the pattern is valid")
});

/// Parses the hook's file for one test binary: a line `package::binary`, the lines of libtest's
/// log, and a line `exit STATUS`.
///
/// `goes_on` says whether the other binaries run after one has failed.
pub fn parse(text: &str, goes_on: bool) -> TestReport {
    let mut lines = text.lines();
    let suite = lines.next().unwrap_or_default();
    // Unless an `exit` line follows, the binary did not run to its end.
    let mut report = TestReport {
        end: RunnerEnd::Died,
        ..TestReport::default()
    };
    for line in lines {
        // A line is `STATUS NAME`, or has a reason between the two: `ignored: too slow NAME`.
        let first = line.split([' ', ':']).next().unwrap_or_default();
        let last = line.rsplit(' ').next().unwrap_or_default();
        let status = match first {
            "ok" | "retried" => TestStatus::Passed,
            "failed" => TestStatus::Failed,
            "ignored" => TestStatus::Skipped,
            "exit" => {
                report.end = end(last, goes_on);
                continue;
            }
            _ => continue,
        };
        let (module, name) = last.rsplit_once("::").unwrap_or(("", last));
        let id = TestId {
            suite: suite.into(),
            group: module.into(),
            name: name.into(),
        };
        let result = TestResult {
            // The hook writes this word for a test that passed when nextest tried it again.
            is_flaky: first == "retried",
            ..status.into()
        };
        report.tests.push((id, result));
    }
    report
}

/// How far the tests got, by the binary's exit status. Cargo stops at the first binary that fails,
/// unless the hook hides that status (`goes_on`).
fn end(exit_status: &str, goes_on: bool) -> RunnerEnd {
    match exit_status {
        "0" => RunnerEnd::Complete,
        TESTS_FAILED if goes_on => RunnerEnd::Complete,
        TESTS_FAILED => RunnerEnd::CutShort,
        _ => RunnerEnd::Died,
    }
}

/// Finds the doctests in cargo's printed `output`. The hook is not told their names.
///
/// An id leaves out the line number, which changes whenever the code above it does.
pub fn doctests(output: &str) -> TestReport {
    let tests = DOCTEST.captures_iter(output).map(|found| {
        let status = match &found[3] {
            "ok" => TestStatus::Passed,
            "ignored" => TestStatus::Skipped,
            _ => TestStatus::Failed,
        };
        // A doctest in the crate's own documentation belongs to no item.
        let name = if found[2].is_empty() {
            "doctest"
        } else {
            &found[2]
        };
        let id = TestId {
            suite: found[1].into(),
            group: String::new(),
            name: name.into(),
        };
        (id, status.into())
    });
    TestReport {
        tests: tests.collect(),
        ..TestReport::default()
    }
}

/// The text that tells the hook which tests to run: the full name of each, on a line of its own.
pub fn names(tests: &[TestId]) -> String {
    // A test binary's suite is `package::binary`. Any other is a doctest's or another runner's.
    let in_binaries = tests.iter().filter(|id| id.suite.contains("::"));
    in_binaries
        .map(|id| match id.group.as_str() {
            "" => format!("{}\n", id.name),
            module => format!("{module}::{}\n", id.name),
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::{super::results::tests::listed, *};

    #[test]
    fn a_log_gives_each_test_and_how_the_binary_ended() {
        let log = "calc::calc\nok tests::a\nignored: too slow b\nfailed tests::c\n";
        assert_eq!(
            listed(&parse(log, false)),
            [
                "Passed: calc::calc > tests > a",
                "Skipped: calc::calc > b",
                "Failed: calc::calc > tests > c"
            ]
        );
        for (last, end) in [
            ("", RunnerEnd::Died),
            ("exit 134", RunnerEnd::Died),
            ("exit 101", RunnerEnd::CutShort),
        ] {
            assert_eq!(parse(&format!("{log}{last}"), false).end, end, "{last:?}");
        }
    }

    #[test]
    fn a_doctest_is_named_without_its_line() {
        let output = "test src/lib.rs - add (line 4) ... ok\n\
                      test src/lib.rs - (line 1) - compile ... ignored\n";
        assert_eq!(
            listed(&doctests(output)),
            ["Passed: src/lib.rs > add", "Skipped: src/lib.rs > doctest"]
        );
    }
}
