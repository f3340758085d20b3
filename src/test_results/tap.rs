//! Parses the Test Anything Protocol (TAP), which Bats, Perl, tape and others print.
//!
//! A *plan*, such as `1..4`, says how many tests there are. Each test is a line `ok` or `not ok`,
//! and a subtest is an indented one that comes before its parent. The text may be a `.tap` file, or
//! the output of several programs with other lines in between.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{
    prove::{FILE_HEADING, FILE_PASSED},
    results::{RunnerEnd, TestReport},
};
use crate::model::{TestId, TestStatus};

static PLAN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^1\.\.(\d+)\s*(#|$)").expect("the pattern is valid"));
/// Matches `not ok 2 - name`, without its indentation.
static RESULT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"^(?<not>not )?ok(?: +(?<number>\d+))?(?: +(?<dash>-(?: +|$))?(?<description>.*))?$",
    )
    .expect("the pattern is valid")
});
/// Matches the mark of a test that is skipped, or is expected to fail.
static DIRECTIVE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)(?:^|\s)# *(?:skip|todo).*$").expect("the pattern is valid"));
/// Matches how long a test took, at the end of its description: `# time=3ms`, `(3 ms)`, or the
/// `in 3ms` and `# timeout after 2s` of Bats.
static DURATION: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x) (?:
        (?:^|\s) \#\ * (?:time=|timeout\ after|in\ \d) .*
      | \s (?:(?:in|took|\#)\ |[(\[]) \d+(?:\.\d+)? \ ? (?:[mµun]?s|sec|seconds) [)\]]?
    )+ $";
    Regex::new(pattern).expect("the pattern is valid")
});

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
    /// The indentation of each result so far. A subtest's is larger than its parent's.
    depths: Vec<usize>,
    /// The indentation of the `---` that began the block of YAML which is being read.
    yaml_depth: Option<usize>,
    /// The line before this one was `TAP version`.
    is_at_the_start: bool,
    /// The latest comment, in a stream that began with one. That is how tape names its tests, and
    /// its results are only their assertions, such as "should be equal".
    title: Option<String>,
}

impl Stream {
    fn read(&mut self, line: &str) {
        let text = line.trim();
        let depth = line.len() - line.trim_start().len();
        if text.is_empty() || self.is_in_yaml(text, depth) {
            return;
        }
        let is_first = std::mem::take(&mut self.is_at_the_start);
        if let Some(plan) = PLAN.captures(line) {
            // Only a number that is too large fails to parse, and no count of results will match
            // it.
            let count = plan[1].parse().unwrap_or(usize::MAX);
            self.planned = Some(self.planned.unwrap_or(0).saturating_add(count));
        } else if line.starts_with("TAP version ") {
            // The plan may come last, and is then missing if the program dies.
            self.planned.get_or_insert(0);
            (self.is_at_the_start, self.has_numbers) = (true, false);
            self.title = None;
        } else if text.starts_with("Bail out!") {
            self.report.end = RunnerEnd::CutShort;
        } else if let Some(comment) = line.strip_prefix("# ") {
            if is_first || self.title.is_some() {
                self.title = Some(comment.trim().into());
            }
        } else if let Some(found) = RESULT.captures(text) {
            self.add_result(&found, depth);
        } else if let Some(heading) = FILE_HEADING.captures(line.trim_end())
            && heading.get(2).is_none()
        {
            self.suite = heading[1].into();
        }
    }

    /// Whether a line belongs to the block of YAML below a result, which may quote any output.
    fn is_in_yaml(&mut self, text: &str, depth: usize) -> bool {
        match self.yaml_depth {
            Some(start) if depth >= start => {
                if depth == start && text == "..." {
                    self.yaml_depth = None;
                }
                true
            }
            _ => {
                let is_below_a_result = self.depths.last().is_some_and(|last| depth > *last);
                self.yaml_depth = (text == "---" && is_below_a_result).then_some(depth);
                self.yaml_depth.is_some()
            }
        }
    }

    /// Adds the test on a line that [`RESULT`] has matched.
    fn add_result(&mut self, found: &Captures, depth: usize) {
        let has_number = found.name("number").is_some();
        let description = found.name("description").map_or("", |text| text.as_str());
        // `prove` and `go test` sum up a file or a package with an "ok" of their own.
        let is_summary = if has_number {
            FILE_PASSED.is_match(&found[0])
        } else {
            self.has_numbers || description.starts_with('\t')
        };
        if is_summary {
            return;
        }
        self.has_numbers |= has_number;
        self.seen += usize::from(depth == 0);
        // tape writes no dash. In the streams that have one, a comment is only a comment.
        if found.name("dash").is_some() {
            self.title = None;
        }
        let id = TestId {
            suite: self.suite.clone(),
            group: self.title.clone().unwrap_or_default(),
            name: name_in(description),
        };
        self.adopt_subtests(&id.name, depth);
        let status = if DIRECTIVE.is_match(description) {
            TestStatus::Skipped
        } else if found.name("not").is_some() {
            TestStatus::Failed
        } else {
            TestStatus::Passed
        };
        self.report.tests.push((id, status.into()));
        self.depths.push(depth);
    }

    /// Puts the name of a `parent` in front of the groups of the deeper results just before it.
    fn adopt_subtests(&mut self, parent: &str, depth: usize) {
        let deeper = self.depths.iter().rev().take_while(|it| **it > depth);
        for (id, _) in self.report.tests.iter_mut().rev().take(deeper.count()) {
            id.group = match id.group.as_str() {
                "" => parent.into(),
                inner => format!("{parent} > {inner}"),
            };
        }
    }
}

fn name_in(description: &str) -> String {
    let description = DIRECTIVE.replace(description, "");
    match DURATION.replace(description.trim_end(), "").trim() {
        // Its number is no name: it changes when a test is added before it.
        "" => "unnamed".to_owned(),
        name => name.replace("\\#", "#"),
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

    /// The tests in what a command has printed, which must be whole.
    fn printed(output: &str) -> Vec<String> {
        let mut printed = super::super::PrintedResults::default();
        printed.push(output.as_bytes());
        let report = parse(&printed.text().unwrap(), "").unwrap();
        assert_eq!(report.end, RunnerEnd::Complete, "{output}");
        listed(&report)
    }

    #[test]
    fn subtests_nest_and_yaml_holds_no_results() {
        let node = "TAP version 14\n# Subtest: a\n        not ok 1 - c \\# skip\n          ---\n          \
                    error: |-\n            ...\n            ok 1 - quoted\n          ...\n        1..1\n    \
                    not ok 1 - b\n    not ok 2 - d #todo\n    1..2\nnot ok 1 - a # time=3ms\n1..1\n";
        assert_eq!(
            printed(node),
            [
                "Failed: a > b > c # skip",
                "Failed: a > b",
                "Skipped: a > d",
                "Failed: a"
            ]
        );
    }

    #[test]
    fn a_name_has_no_duration_and_has_the_title_that_tape_gives_it() {
        let bats =
            "1..3\nok 1 a in 2ms\n# why\nok 2 b in 0ms # skip\n\x1b[31mnot ok 3 c (1.5 s)\x1b[0m\n";
        assert_eq!(printed(bats), ["Passed: a", "Skipped: b", "Failed: c"]);
        let prove = "[10:20:30] t/a.t .. \n1..1\nok 1 - a\nok       28 ms ( 0.00 usr)\n";
        assert_eq!(printed(prove), ["Passed: t/a.t > a"]);
        let tape = "TAP version 13\n# a\nok 1 equal\n# b\nok 2 equal\n\n1..2\n# ok\n";
        assert_eq!(printed(tape), ["Passed: a > equal", "Passed: b > equal"]);
    }
}
