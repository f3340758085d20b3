//! Parses the Test Anything Protocol (TAP), which Bats, Perl, tape and others print.
//!
//! A *plan*, such as `1..4`, says how many tests there are. Each test is a line `ok` or `not ok`,
//! and a subtest is an indented one that comes before its parent. The text may be a `.tap` file, or
//! the output of several programs with other lines in between.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::results::{RunnerEnd, TestReport};
use crate::model::{TestId, TestStatus};

static PLAN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^1\.\.(\d+)\s*(#|$)").expect("the pattern is valid"));
/// Matches `not ok 2 - name`, and captures the indentation, the `not`, the number and the
/// description.
static RESULT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(\s*)(not )?ok(?: +(\d+))?(?: +(?:- +)?(.*))?$").expect("the pattern is valid")
});
/// Matches the end of a description that is no part of the name: `# SKIP`, `# TODO` or a time.
static COMMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(?:^|\s)# *(skip|todo|time=|in \d).*$").expect("the pattern is valid")
});

/// Matches `t/a.t ..`, which Perl's `prove` prints before the results of each file.
static FILE_HEADING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(\S+) \.{2,} ?$").expect("the pattern is valid"));

/// Parses `text`, whose tests get `file` as their suite (the file that holds them) unless a heading
/// names another.
///
/// Returns `None` for text without a plan, in which a line that starts with "ok" may be anything.
pub fn parse(text: &str, file: &str) -> Option<TestReport> {
    let mut stream = Stream {
        suite: file.into(),
        ..Stream::default()
    };
    for line in text.lines() {
        stream.read(line);
    }
    // A program that printed another number of results than it planned did not run to its end.
    if stream.planned? != stream.seen && stream.report.end == RunnerEnd::Complete {
        stream.report.end = RunnerEnd::Died;
    }
    Some(stream.report)
}

/// What has been read so far, of the output of one or more test programs.
#[derive(Default)]
struct Stream {
    report: TestReport,
    /// The file that the next results belong to.
    suite: String,
    /// How many tests the plans announce together. `None` until the text shows that it is TAP.
    planned: Option<usize>,
    /// How many results there have been, without subtests.
    seen: usize,
    /// Some result has had a number, so a line without one is no result.
    has_numbers: bool,
    /// How many of the latest results are subtests, whose parent is still to come.
    subtests: usize,
}

impl Stream {
    fn read(&mut self, line: &str) {
        if let Some(plan) = PLAN.captures(line) {
            // Only a number that is too large fails to parse, and no count of results will match
            // it.
            let count = plan[1].parse().unwrap_or(usize::MAX);
            self.planned = Some(self.planned.unwrap_or(0).saturating_add(count));
        } else if line.starts_with("TAP version ") {
            // The plan may come last, and is then missing if the program dies.
            self.planned.get_or_insert(0);
        } else if line.starts_with("Bail out!") {
            self.report.end = RunnerEnd::CutShort;
        } else if let Some(heading) = FILE_HEADING.captures(line) {
            self.suite = heading[1].into();
        } else if let Some(found) = RESULT.captures(line) {
            self.add_result(&found);
        }
    }

    /// Adds the test on a line that [`RESULT`] has matched.
    fn add_result(&mut self, found: &Captures) {
        let has_number = found.get(3).is_some();
        let description = found.get(4).map_or("", |text| text.as_str());
        // `prove` and `go test` sum up a file or a package with an "ok" of their own.
        if !has_number && (self.has_numbers || description.starts_with('\t')) {
            return;
        }
        self.has_numbers |= has_number;
        let name = name_in(description);
        let status = status_of(description, found.get(2).is_none());
        let is_top_level = found[1].is_empty();
        if is_top_level {
            self.seen += 1;
            // This is the parent of the subtests before it, so its name becomes their group.
            let subtests = self.report.tests.iter_mut().rev().take(self.subtests);
            subtests.for_each(|(id, _)| id.group.clone_from(&name));
            self.subtests = 0;
        } else {
            self.subtests += 1;
        }
        let id = TestId {
            suite: self.suite.clone(),
            group: String::new(),
            name,
        };
        self.report.tests.push((id, status.into()));
    }
}

/// A test that is marked `SKIP` or `TODO` counts as skipped, whether or not it is `ok`.
fn status_of(description: &str, is_ok: bool) -> TestStatus {
    let is_skipped = COMMENT
        .captures(description)
        .is_some_and(|comment| ["skip", "todo"].contains(&comment[1].to_lowercase().as_str()));
    if is_skipped {
        TestStatus::Skipped
    } else if is_ok {
        TestStatus::Passed
    } else {
        TestStatus::Failed
    }
}

fn name_in(description: &str) -> String {
    match COMMENT.replace(description, "").trim() {
        // Its number is no name: it changes when a test is added before it.
        "" => "unnamed".to_owned(),
        name => name.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::{super::results::tests::listed, *};

    #[test]
    fn a_plan_makes_it_tap_and_says_whether_it_is_whole() {
        let text = "1..4\r\nok 1 - a #1\r\nnot ok 2 b\r\nok 3 c # SKIP why\r\nok 4\r\n";
        let report = parse(text, "").unwrap();
        assert_eq!(
            listed(&report),
            ["Passed: a #1", "Failed: b", "Skipped: c", "Passed: unnamed"]
        );
        assert_eq!(report.end, RunnerEnd::Complete);
        assert_eq!(parse("1..2\nok 1\n", "").unwrap().end, RunnerEnd::Died);
        assert_eq!(
            parse("TAP version 13\nok 1\n", "").unwrap().end,
            RunnerEnd::Died
        );
        assert_eq!(parse("ok so far\n", ""), None);
    }

    #[test]
    fn a_harness_names_the_files_and_its_own_summary_is_no_test() {
        let text = "t/a.t .. \n    ok 1 - inner\n    1..1\nok 1 - outer\n1..1\nok\n";
        let report = parse(text, "").unwrap();
        assert_eq!(
            listed(&report),
            ["Passed: t/a.t > outer > inner", "Passed: t/a.t > outer"]
        );
        assert_eq!(report.end, RunnerEnd::Complete);
    }
}
