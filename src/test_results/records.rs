//! Parses the JSON lines that Foreman's hooks write from inside Python's and Node's test runners.
//!
//! A hook is code that Foreman loads into a runner to record its results. Each runner process has
//! its own file, with a line for each test and a last line that says that the runner finished. The
//! hooks are in `evidence/runners/hooks/`.

use serde::Deserialize;

use super::results::{RunnerEnd, TestReport, TestResult};
use crate::model::{TestId, TestStatus};

/// One line of a hook's file.
#[derive(Deserialize)]
#[serde(untagged)]
enum HookRecord {
    /// The result of one test.
    Test {
        #[serde(flatten)]
        id: TestId,
        status: TestStatus,
        error: Option<String>,
        /// The runner tried it again, and it both failed and passed.
        #[serde(default)]
        flaky: bool,
    },
    /// The last line. A runner that died has written none.
    End {
        /// The runner stopped early on purpose, as with `pytest -x`.
        cut_short: bool,
    },
}

/// Parses one file. Without its last line, the report is that of a runner that died.
pub fn parse(text: &str) -> TestReport {
    let mut report = TestReport {
        end: RunnerEnd::Died,
        ..TestReport::default()
    };
    for line in text.lines() {
        match serde_json::from_str(line) {
            Ok(HookRecord::Test {
                id,
                status,
                error,
                flaky,
            }) => {
                let result = TestResult {
                    status,
                    error: error.unwrap_or_default(),
                    is_flaky: flaky,
                };
                report.tests.push((id, result));
            }
            Ok(HookRecord::End { cut_short: true }) => report.end = RunnerEnd::CutShort,
            Ok(HookRecord::End { cut_short: false }) => report.end = RunnerEnd::Complete,
            // The process was killed while it wrote this line, so nothing after it is trusted.
            Err(_) => break,
        }
    }
    report
}

#[cfg(test)]
mod tests {
    use super::{super::results::tests::listed, *};

    const TEST: &str = r#"{"suite":"a.py","group":"","name":"test_a","status":"passed"}"#;
    const END: &str = r#"{"end":true,"cut_short":false}"#;

    #[test]
    fn only_whole_lines_and_an_end_make_a_complete_report() {
        let report = parse(&format!("{TEST}\n{END}\n"));
        assert_eq!(listed(&report), ["Passed: a.py > test_a"]);
        assert_eq!(report.end, RunnerEnd::Complete);
        for torn in [TEST.to_owned(), format!("{}\n{END}", &TEST[..20])] {
            assert_eq!(parse(&torn).end, RunnerEnd::Died, "{torn}");
        }
    }
}
