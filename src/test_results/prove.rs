//! Parses the summary that Perl's `prove` and `make test` print, in which each file is one test.
//!
//! The format is that of TAP::Harness 3.44. With `--verbose` it has the result of each assertion
//! too, and `tap.rs` reads those.

use std::sync::LazyLock;

use regex::Regex;

use super::results::TestReport;
use crate::model::{TestId, TestStatus};

/// Matches `t/a.t .. ok`, which has the time in front under `--timer`. It captures the file and
/// what follows the dots.
pub(super) static FILE_HEADING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:\[[\d:]+\] )?(\S*[./]\w+) \.{2,}(?: (.*))?$").expect("the pattern is valid")
});
/// Matches the verdict on a file that passed.
pub(super) static FILE_PASSED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^ok(?: +\d+ ms(?: \(.*)?)?$").expect("the pattern is valid"));

/// Parses printed `output`. Returns `None` unless it has the harness's last line of counts.
pub fn parse(output: &str) -> Option<TestReport> {
    let mut report = TestReport::default();
    let before_the_counts = &output[..output.rfind("\nFiles=")?];
    for line in before_the_counts.lines() {
        let mut verdict = line;
        if let Some(heading) = FILE_HEADING.captures(line) {
            let id = TestId {
                name: heading[1].into(),
                ..TestId::default()
            };
            // A file can fail in many words, and passes in one.
            report.tests.push((id, TestStatus::Failed.into()));
            verdict = heading.get(2).map_or("", |rest| rest.as_str());
        }
        // If the file has printed a warning, its verdict is on a later line.
        if let Some((_, result)) = report.tests.last_mut() {
            if FILE_PASSED.is_match(verdict) {
                result.status = TestStatus::Passed;
            } else if verdict.starts_with("skipped: ") {
                result.status = TestStatus::Skipped;
            }
        }
    }
    Some(report)
}

#[cfg(test)]
mod tests {
    use super::{super::results::tests::listed, *};

    #[test]
    fn each_file_is_a_test_once_the_counts_show_that_it_is_prove() {
        let files = "t/a.t .....\nt/b.t ..... skipped: no\nt/long.t .. ok\nt/c.t ..... odd\nok\n";
        assert_eq!(parse(files), None);
        assert_eq!(
            listed(&parse(&format!("{files}Files=4, Tests=9\n")).unwrap()),
            [
                "Failed: t/a.t",
                "Skipped: t/b.t",
                "Passed: t/long.t",
                "Passed: t/c.t"
            ]
        );
    }
}
