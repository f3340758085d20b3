//! Reads JUnit XML, which Maven, Gradle and many other runners write.

use std::collections::BTreeSet;

use roxmltree::{Document, Node};

use super::results::{TestReport, TestResult};
use crate::{
    model::{TestId, TestStatus},
    text,
};

/// Whether a file that starts with `head` is such a report, and not some other XML.
pub(super) fn is_report(head: &str) -> bool {
    head.contains("<testsuite")
}

pub(super) fn parse(xml: &str) -> Result<TestReport, roxmltree::Error> {
    let document = Document::parse(xml)?;
    let cases = document.descendants();
    let cases = cases.filter(|node| node.has_tag_name("testcase"));
    Ok(TestReport {
        tests: cases.map(|case| (id(case), result(case))).collect(),
        ..TestReport::default()
    })
}

fn id(case: Node) -> TestId {
    let suite = case
        .attribute("classname")
        .filter(|class| !class.is_empty())
        .or_else(|| case.parent()?.attribute("name"));
    TestId {
        suite: suite.unwrap_or_default().into(),
        group: String::new(),
        name: case.attribute("name").unwrap_or_default().into(),
    }
}

fn result(case: Node) -> TestResult {
    let child = |names: &[&str]| {
        let mut children = case.children();
        children.find(|child| names.contains(&child.tag_name().name()))
    };
    let mut result = TestResult::from(TestStatus::Passed);
    if let Some(failure) = child(&["failure", "error"]) {
        let kind = failure.attribute("type").unwrap_or_default();
        let message = failure.attribute("message").unwrap_or_default();
        result.status = TestStatus::Failed;
        result.error = text::one_line(&format!("{kind}: {message}"), 300);
    } else if child(&["skipped"]).is_some() {
        result.status = TestStatus::Skipped;
    }
    result.is_flaky = child(&["flakyFailure", "flakyError"]).is_some();
    result
}

/// Options that make Maven run the classes of `tests`, and go on after a failure.
pub(super) fn maven_options(tests: Option<&[TestId]>) -> String {
    let mut options = String::from("-Dmaven.test.failure.ignore=true");
    let classes: BTreeSet<_> = tests.into_iter().flatten().filter_map(class).collect();
    if !classes.is_empty() {
        let patterns: Vec<_> = classes.iter().map(|name| format!("{name}*")).collect();
        options += " -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false -Dtest=";
        options += &patterns.join(",");
    }
    options
}

/// The outermost class of a test, without its package.
fn class(id: &TestId) -> Option<&str> {
    let name = id.suite.rsplit('.').next()?.split('$').next()?;
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || c == '_');
    (is_plain && name.starts_with(char::is_uppercase)).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::{super::results::tests::listed, *};

    #[test]
    fn each_case_has_its_status() {
        let xml = r#"<testsuites><testsuite name="all">
            <testcase classname="a.B" name="passes"><flakyFailure/></testcase>
            <testcase classname="a.B" name="fails"><error type="Oops" message="no"/></testcase>
            <testcase name="waits"><skipped/></testcase>
        </testsuite></testsuites>"#;
        let report = parse(xml).unwrap();
        assert_eq!(
            listed(&report),
            [
                "Passed: a.B > passes",
                "Failed: a.B > fails",
                "Skipped: all > waits"
            ]
        );
        assert!(report.tests[0].1.is_flaky);
        assert_eq!(report.tests[1].1.error, "Oops: no");
        assert!(parse(&xml[..100]).is_err());
    }
}
