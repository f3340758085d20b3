//! Parses the results of `go test`, and names tests for it to run.
//!
//! The flag `-exec` starts each package's test binary through the *hook*,
//! `evidence/runners/hooks/go-test.sh`, which saves its verbose output. The formats are those of Go
//! 1.26.

use std::{collections::BTreeSet, path::Path, sync::LazyLock};

use regex::Regex;

use super::results::{RunnerEnd, TestReport};
use crate::model::{TestId, TestStatus};

/// Matches `--- PASS: TestA (0.01s)`. It is not anchored, since a test may have printed half a line
/// before it.
static RESULT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"--- (PASS|FAIL|SKIP): (\S+) \(\d+\.\d+s\)$").expect("the pattern is valid")
});
/// Matches `FAIL example.com/a [build failed]`, and captures the package.
static BUILD_FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^FAIL\s+(\S+) \[(?:build|setup) failed\]").expect("the pattern is valid")
});

/// Parses the hook's file for one package: its directory on a line, and then its verbose output.
///
/// The suite is that directory, relative to `room`, the copy of the project in which the tests ran.
pub fn parse(text: &str, room: &Path) -> TestReport {
    let (dir, output) = text.split_once('\n').unwrap_or((text, ""));
    let package = match Path::new(dir).strip_prefix(room) {
        Ok(inside) if inside.as_os_str().is_empty() => ".".into(),
        Ok(inside) => inside.to_string_lossy(),
        Err(_) => dir.into(),
    };
    // Unless a last line `PASS` or `FAIL` follows, the binary did not run to its end.
    let mut report = TestReport {
        end: RunnerEnd::Died,
        ..TestReport::default()
    };
    for line in output.lines() {
        // With `-json`, each of the runner's own lines has this byte in front.
        let line = line.trim_start_matches('\x16');
        if let Some(found) = RESULT.captures(line) {
            let status = match &found[1] {
                "PASS" => TestStatus::Passed,
                "FAIL" => TestStatus::Failed,
                _ => TestStatus::Skipped,
            };
            let id = TestId {
                suite: package.to_string(),
                group: String::new(),
                name: found[2].into(),
            };
            report.tests.push((id, status.into()));
            // A result follows, so an earlier `PASS` or `FAIL` was not the binary's last line.
            report.end = RunnerEnd::Died;
        } else if line.ends_with("PASS") || line.ends_with("FAIL") {
            report.end = RunnerEnd::Complete;
        } else if line.starts_with("panic: ") && has_a_failure(&report) {
            // A test that panics is reported as failed, and the rest of its package does not run.
            report.end = RunnerEnd::CutShort;
        }
    }
    report
}

fn has_a_failure(report: &TestReport) -> bool {
    let mut results = report.tests.iter().rev();
    results.any(|(_, result)| result.status == TestStatus::Failed)
}

/// Finds the packages that did not compile. No binary runs for those, so only the printed `output`
/// names them.
pub fn build_failures(output: &str) -> TestReport {
    let packages = BUILD_FAILURE.captures_iter(output).map(|found| TestId {
        suite: found[1].into(),
        ..TestId::default()
    });
    TestReport {
        tests: packages
            .map(|id| (id, TestStatus::Unloaded.into()))
            .collect(),
        ..TestReport::default()
    }
}

/// A value for `-test.run` that matches the functions of `tests`.
pub fn pattern(tests: &[TestId]) -> String {
    // A subtest is named `TestA/sub`, and runs as part of its function.
    let functions = tests.iter().filter_map(|id| id.name.split('/').next());
    let functions: BTreeSet<_> = functions.map(regex::escape).collect();
    format!("^({})$", Vec::from_iter(functions).join("|"))
}

#[cfg(test)]
mod tests {
    use super::{super::results::tests::listed, *};

    #[test]
    fn a_package_is_complete_only_with_its_last_line() {
        let output = "/room/a\n=== RUN   TestA\nhalf--- FAIL: TestA (0.00s)\n    \
                      --- SKIP: TestA/b_c (0.01s)\n";
        let read = |last: &str| parse(&format!("{output}{last}"), "/room".as_ref());
        assert_eq!(
            listed(&read("")),
            ["Failed: a > TestA", "Skipped: a > TestA/b_c"]
        );
        assert_eq!(read("").end, RunnerEnd::Died);
        assert_eq!(read("FAIL\n").end, RunnerEnd::Complete);
        assert_eq!(read("panic: oops [recovered]\n").end, RunnerEnd::CutShort);
    }
}
