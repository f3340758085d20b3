//! Reads the JSON lines that the hooks for Python and Node write.

use serde::Deserialize;

use super::results::{RunnerEnd, TestReport, TestResult};
use crate::model::{TestId, TestStatus};

/// One line. A runner that died has written no `End`.
#[derive(Deserialize)]
#[serde(untagged)]
enum HookRecord {
    Test {
        #[serde(flatten)]
        id: TestId,
        status: TestStatus,
        error: Option<String>,
        #[serde(default)]
        flaky: bool,
    },
    End {
        cut_short: bool,
    },
}

pub(super) fn parse(text: &str) -> TestReport {
    let mut report = TestReport {
        tests: Vec::new(),
        end: RunnerEnd::Died,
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
            assert_eq!(parse(&torn).end, RunnerEnd::Died);
        }
    }
}
