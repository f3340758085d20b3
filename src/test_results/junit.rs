//! Parses JUnit XML, which Maven, Gradle and many other runners write, and names tests for Maven to
//! run.
//!
//! Foreman loads no code of its own into these runners: it reads whatever reports the user's
//! command has written. Maven's options are those of Maven 3.8 with Surefire 2.22.

use std::collections::BTreeSet;

use roxmltree::{Document, Node};

use super::results::{TestReport, TestResult};
use crate::{
    model::{TestId, TestStatus},
    text,
};

/// Whether a file that starts with `head` is such a report, and not some other XML.
pub fn is_report(head: &str) -> bool {
    head.contains("<testsuite")
}

/// Parses a report. Every `<testcase>` counts, however its suites are nested.
pub fn parse(xml: &str) -> Result<TestReport, roxmltree::Error> {
    let document = Document::parse(xml)?;
    let cases = document.descendants();
    let cases = cases.filter(|node| node.has_tag_name("testcase"));
    Ok(TestReport {
        tests: cases.map(|case| (id(case), result(case))).collect(),
        ..TestReport::default()
    })
}

/// The id of a `<testcase>`. Its suite is its class, or else the name of the element around it.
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

/// How a `<testcase>` came out. One with no child that says otherwise has passed.
fn result(case: Node) -> TestResult {
    let mut result = TestResult::from(TestStatus::Passed);
    if let Some(failure) = child(case, &["failure", "error"]) {
        let kind = failure.attribute("type").unwrap_or_default();
        let message = failure.attribute("message").unwrap_or_default();
        result.status = TestStatus::Failed;
        // The error is cut to 300 bytes.
        result.error = text::one_line(&format!("{kind}: {message}"), 300);
    } else if child(case, &["skipped"]).is_some() {
        result.status = TestStatus::Skipped;
    }
    // These record the failed tries of a test that passed when it was run again.
    result.is_flaky = child(case, &["flakyFailure", "flakyError"]).is_some();
    result
}

/// The first element in `parent` that has one of these `names`.
fn child<'a, 'xml>(parent: Node<'a, 'xml>, names: &[&str]) -> Option<Node<'a, 'xml>> {
    let mut children = parent.children();
    children.find(|child| names.contains(&child.tag_name().name()))
}

/// Options for `MAVEN_OPTS` that make Maven go on after a failure, and run only the classes of
/// `tests` if those are given.
pub fn maven_options(tests: Option<&[TestId]>) -> String {
    let mut options = String::from("-Dmaven.test.failure.ignore=true");
    let classes: BTreeSet<_> = tests.into_iter().flatten().filter_map(class).collect();
    if !classes.is_empty() {
        // The `*` takes in the nested classes, whose names begin with that of the outer one.
        let patterns: Vec<_> = classes.iter().map(|name| format!("{name}*")).collect();
        // In a build of several modules, some have none of these classes.
        options += " -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false -Dtest=";
        options += &patterns.join(",");
    }
    options
}

/// The outermost class of a test, without its package. `None` if the suite is not named like a Java
/// class.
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
