//! Reads the Test Anything Protocol, which Bats, Perl, tape and others print.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    results::{End, Report},
    test_id::{Status, TestId},
};

static PLAN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^1\.\.(\d+)\s*(#|$)").expect("the pattern is valid"));
static RESULT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(\s*)(not )?ok(?: +(\d+))?(?: +(?:- +)?(.*))?$").expect("the pattern is valid")
});
/// A directive, or a time that a runner appends.
static COMMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(?:^|\s)# *(skip|todo|time=|in \d).*$").expect("the pattern is valid")
});

/// `None` for text without a plan, in which a line that starts with "ok" may be anything.
pub(super) fn parse(text: &str, suite: &str) -> Option<Report> {
    let mut report = Report::default();
    let (mut planned, mut seen) = (None, 0);
    for line in text.lines() {
        if let Some(plan) = PLAN.captures(line) {
            let count: usize = plan[1].parse().ok()?;
            planned = Some(count.saturating_add(planned.unwrap_or(0)));
        } else if line.starts_with("TAP version ") {
            planned.get_or_insert(0);
        } else if line.starts_with("Bail out!") {
            report.end = End::CutShort;
        } else if let Some(found) = RESULT.captures(line) {
            let number = found.get(3).map(|number| number.as_str());
            let description = found.get(4).map_or("", |text| text.as_str());
            // `go test` starts a line for each package in this way.
            if number.is_none() && description.starts_with('\t') {
                continue;
            }
            seen += usize::from(found[1].is_empty());
            let (name, status) = test(description, found.get(2).is_none());
            let id = TestId {
                suite: suite.into(),
                group: String::new(),
                name,
            };
            report.tests.push((id, status.into()));
        }
    }
    if planned? != seen && report.end == End::Complete {
        report.end = End::Died;
    }
    Some(report)
}

fn test(description: &str, is_ok: bool) -> (String, Status) {
    let comment = COMMENT.captures(description);
    let is_skipped = comment
        .as_ref()
        .is_some_and(|comment| ["skip", "todo"].contains(&comment[1].to_lowercase().as_str()));
    let status = match (is_skipped, is_ok) {
        (true, _) => Status::Skipped,
        (false, true) => Status::Passed,
        (false, false) => Status::Failed,
    };
    // Its number is no name: it changes when a test is added before it.
    let name = match COMMENT.replace(description, "").trim() {
        "" => "unnamed".to_owned(),
        name => name.to_owned(),
    };
    (name, status)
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
        assert_eq!(report.end, End::Complete);
        assert_eq!(parse("1..2\nok 1\n", "").unwrap().end, End::Died);
        assert_eq!(parse("TAP version 13\nok 1\n", "").unwrap().end, End::Died);
        assert_eq!(parse("ok so far\n", ""), None);
    }
}
