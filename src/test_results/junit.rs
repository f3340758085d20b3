//! Parses JUnit XML, which Maven, Gradle and many other runners write, and names tests for Maven to
//! run.
//!
//! Foreman loads no code of its own into these runners: it reads whatever reports the user's
//! command has written. Maven's options are those of Maven 3.8 with Surefire 2.22.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::LazyLock,
};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use regex::{Captures, Regex};
use roxmltree::{Document, Node, NodeId};

use super::results::{TestReport, TestResult};
use crate::{
    model::{TestId, TestStatus},
    text,
};

/// The names under which Surefire and Gradle report a failure of a whole class.
const WHOLE_CLASS: [&str; 4] = ["", "initializationError", "classMethod", "executionError"];
/// The values of `status` or `result` for a test that did not run, as in CTest 4.4 and GoogleTest.
const NOT_RUN: [&str; 6] = [
    "disabled",
    "notrun",
    "suppressed",
    "skipped",
    "ignored",
    "pending",
];
/// CTest 4.4 fails a test for these reasons, and yet writes it as skipped.
const CANNOT_START: [&str; 2] = ["Unable to find executable", "Required Files Missing"];

static SUITE_TAG: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"<(?:[\w.-]+:)?testsuite").expect("the pattern is valid"));
static DECLARED_ENCODING: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
    regex::bytes::Regex::new(r#"^\s*<\?xml[^>]* encoding=["']([\w-]+)"#)
        .expect("the pattern is valid")
});
/// Matches what a strict parser may refuse: a control character, a document type, or a reference to
/// a character, whose number it captures.
static SUSPECT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"[\x00-\x08\x0B\x0C\x0E-\x1F\x{FFFE}\x{FFFF}]|<!DOCTYPE[^>\[\]<]*>|&#(x[[:xdigit:]]+|[0-9]+);",
    )
    .expect("the pattern is valid")
});

/// The text of an XML file, or of its start, in whichever encoding it has.
pub fn decode(bytes: &[u8]) -> String {
    let declared = DECLARED_ENCODING.captures(bytes);
    let declared = declared.and_then(|found| Encoding::for_label(&found[1]));
    let encoding = match bytes {
        [b'<', 0, ..] => UTF_16LE,
        [0, b'<', ..] => UTF_16BE,
        // A declaration that can be read as ASCII is not in UTF-16, whatever it says.
        _ => declared.map_or(UTF_8, Encoding::output_encoding),
    };
    // A byte order mark overrules the encoding, and is dropped.
    encoding.decode(bytes).0.into_owned()
}

/// Whether a file that starts with `head` is such a report, and not some other XML.
pub fn is_report(head: &str) -> bool {
    SUITE_TAG.is_match(head)
}

/// Parses a report. Every `<testcase>` counts, however its suites are nested.
pub fn parse(xml: &str) -> Result<TestReport, roxmltree::Error> {
    // Reporters copy a test's output as it is, colours included (seen in Node 24).
    let xml = SUSPECT.replace_all(xml.trim_start(), only_if_allowed);
    let document = Document::parse(&xml)?;
    let mut cases = Vec::new();
    for element in document.descendants() {
        match element.tag_name().name() {
            "testcase" => cases.push(ReportedCase::of_test(element)),
            "testsuite" => cases.extend(ReportedCase::of_broken_suite(element)),
            _ => {}
        }
    }
    let counted_once = suites_that_count_tests_once(&cases);
    let certain = fold_retries(cases, |earlier| {
        counted_once.contains(&earlier.origin().suite)
    });
    let likely = fold_retries(certain.clone(), |earlier| {
        earlier.result.status == TestStatus::Failed
    });
    let tests = |cases: Vec<ReportedCase>| cases.into_iter().map(|it| (it.id, it.result)).collect();
    Ok(TestReport {
        if_retried: (likely.len() < certain.len()).then(|| tests(likely)),
        tests: tests(certain),
        ..TestReport::default()
    })
}

/// What [`SUSPECT`] has matched, if it refers to a character that XML 1.0 allows. Otherwise nothing.
fn only_if_allowed(found: &Captures) -> String {
    let number = found.get(1).map_or("", |number| number.as_str());
    let code = match number.strip_prefix('x') {
        Some(digits) => u32::from_str_radix(digits, 16),
        None => number.parse(),
    };
    match code {
        Ok(0x9 | 0xA | 0xD | 0x20..=0xD7FF | 0xE000..=0xFFFD | 0x1_0000..=0x10_FFFF) => {
            found[0].into()
        }
        _ => String::new(),
    }
}

/// An element that gives a result.
#[derive(Clone)]
struct ReportedCase<'a> {
    element: Node<'a, 'a>,
    id: TestId,
    result: TestResult,
}

/// What all the tries of one test have in common. Two tests of one name may differ in it.
#[derive(PartialEq, Eq, Hash)]
struct CaseOrigin<'a> {
    suite: Option<NodeId>,
    attributes: [Option<&'a str>; 4],
}

impl<'a> ReportedCase<'a> {
    fn of_test(element: Node<'a, 'a>) -> Self {
        let (mut id, mut result) = (id(element), result(element));
        // These stand for no test, and are gone from the report once the fault is mended.
        if result.error.ends_with(": collection failure") {
            // pytest 9.2 gives the module as the name.
            id.suite = std::mem::take(&mut id.name);
        }
        if result.status == TestStatus::Failed && WHOLE_CLASS.contains(&id.name.as_str()) {
            id.name.clear();
            result.status = TestStatus::Unloaded;
        }
        Self {
            element,
            id,
            result,
        }
    }

    /// The result of a `<testsuite>` that has an error outside its tests, if it has one.
    fn of_broken_suite(element: Node<'a, 'a>) -> Option<Self> {
        let error = child(element, &["error", "failure"]).map(error_in);
        let counts_errors = count(element, "errors") > Some(0);
        let is_empty = child(element, &["testcase", "testsuite"]).is_none();
        (error.is_some() || (counts_errors && is_empty)).then(|| Self {
            element,
            id: TestId {
                suite: element.attribute("name").unwrap_or_default().into(),
                ..TestId::default()
            },
            result: TestResult {
                error: error.unwrap_or_default(),
                ..TestStatus::Unloaded.into()
            },
        })
    }

    fn origin(&self) -> CaseOrigin<'a> {
        CaseOrigin {
            suite: self.element.parent().map(|parent| parent.id()),
            attributes: ["classname", "name", "file", "line"].map(|it| self.element.attribute(it)),
        }
    }
}

/// The suites whose own count of tests shows that their repeated elements are tries of one test.
/// pytest-rerunfailures writes those, and gives the failed tries no `<failure>`.
fn suites_that_count_tests_once(cases: &[ReportedCase]) -> HashSet<Option<NodeId>> {
    let mut seen = HashSet::new();
    let mut distinct = HashMap::<Option<Node>, usize>::new();
    for case in cases {
        if seen.insert(case.origin()) {
            *distinct.entry(case.element.parent()).or_default() += 1;
        }
    }
    distinct.retain(|suite, tests| suite.and_then(|it| count(it, "tests")) == Some(*tests));
    distinct
        .into_keys()
        .map(|suite| suite.map(|it| it.id()))
        .collect()
}

/// `cases` with one result for all the tries of a test, which is that of the last. `is_retried`
/// says whether a case is tried again by the next one of its origin.
///
/// Gradle without `mergeReruns` and gotestsum write an element for each try.
fn fold_retries<'a>(
    cases: Vec<ReportedCase<'a>>,
    is_retried: impl Fn(&ReportedCase) -> bool,
) -> Vec<ReportedCase<'a>> {
    let mut folded: Vec<ReportedCase> = Vec::new();
    let mut latest = HashMap::<CaseOrigin, usize>::new();
    for case in cases {
        match latest.get(&case.origin()) {
            // A skipped test is no try, and must not hide a failure.
            Some(&index) if is_retried(&folded[index]) && case.result.status.has_run() => {
                folded[index].result = TestResult {
                    is_flaky: case.result.status == TestStatus::Passed,
                    ..case.result
                };
            }
            _ => {
                latest.insert(case.origin(), folded.len());
                folded.push(case);
            }
        }
    }
    folded
}

/// The id of a `<testcase>`. Its suite is its class, or else the name of the element around it.
fn id(case: Node) -> TestId {
    let mut around = case
        .ancestors()
        .filter(|it| it.has_tag_name("testsuite"))
        .filter_map(|it| it.attribute("name"));
    let mut groups = Vec::new();
    let suite = match case.attribute("classname") {
        // Node 24 gives each test this class, and nests a suite for each `describe`.
        Some("test") => {
            groups.extend(around);
            groups.reverse();
            case.attribute("file")
        }
        None | Some("") => around.next(),
        class => class,
    };
    TestId {
        suite: suite.unwrap_or_default().into(),
        group: groups.join(" > "),
        name: case.attribute("name").unwrap_or_default().into(),
    }
}

/// How a `<testcase>` came out. One with no child or attribute that says otherwise has passed.
fn result(case: Node) -> TestResult {
    let skipped = child(case, &["skipped"]);
    let of_skipped = |name| skipped.and_then(|it| it.attribute(name)).unwrap_or("");
    let failure = if CANNOT_START.contains(&of_skipped("message")) {
        skipped
    } else {
        child(case, &["failure", "error", "rerunFailure", "rerunError"])
    };
    let is_marked = |words: &[&str]| {
        let mut marks = ["status", "result"]
            .iter()
            .flat_map(|it| case.attribute(*it));
        marks.any(|mark| words.contains(&mark.to_lowercase().as_str()))
    };
    let has_failed = failure.is_some() || is_marked(&["fail", "failed", "failure", "error"]);
    // A test that is still to do is expected to fail.
    let status = if has_failed && of_skipped("type") != "todo" {
        TestStatus::Failed
    } else if skipped.is_some() || is_marked(&NOT_RUN) {
        TestStatus::Skipped
    } else {
        TestStatus::Passed
    };
    TestResult {
        status,
        error: failure.map(error_in).unwrap_or_default(),
        // These record the failed tries of a test that passed when it was run again.
        is_flaky: child(case, &["flakyFailure", "flakyError"]).is_some(),
    }
}

/// The type and the message of a `<failure>` or the like, cut to 300 bytes.
fn error_in(failure: Node) -> String {
    let kind = failure.attribute("type").unwrap_or_default();
    let message = failure.attribute("message").or(failure.text());
    text::one_line(&format!("{kind}: {}", message.unwrap_or_default()), 300)
}

/// The number in an attribute of `suite`. `None` if it has none.
fn count(suite: Node, attribute: &str) -> Option<usize> {
    suite.attribute(attribute)?.parse().ok()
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
    use super::{
        super::results::{TestResults, tests::listed},
        *,
    };

    #[test]
    fn each_case_has_its_status() {
        let xml = r#"<testsuites><testsuite name="all">
            <testcase classname="a.B" name="passes"><flakyFailure/></testcase>
            <testcase classname="a.B" name="fails"><error type="Oops" message="no"/><rerunError/></testcase>
            <testcase name="waits"><skipped/></testcase>
            <testcase name="off" status="disabled"/>
            <testcase name="DISABLED_a" status="notrun" result="suppressed"/>
            <testcase name="unbuilt" status="notrun"><skipped message="Unable to find executable"/></testcase>
            <testsuite name="inner">
              <testcase classname="test" name="later" file="a.js"><skipped type="todo"/><failure/></testcase>
            </testsuite>
            <testcase classname="a.C" name="initializationError"><failure/></testcase>
            <testcase classname="" name="test_a"><error message="collection failure"/></testcase>
        </testsuite><testsuite name="rspec" errors="1"/><testsuite name="D"><error/></testsuite></testsuites>"#;
        let report = parse(xml).unwrap();
        assert_eq!(
            listed(&report),
            [
                "Passed: a.B > passes",
                "Failed: a.B > fails",
                "Skipped: all > waits",
                "Skipped: all > off",
                "Skipped: all > DISABLED_a",
                "Failed: all > unbuilt",
                "Skipped: a.js > all > inner > later",
                "Unloaded: a.C",
                "Unloaded: test_a",
                "Unloaded: rspec",
                "Unloaded: D"
            ]
        );
        assert!(report.tests[0].1.is_flaky);
        assert_eq!(report.tests[1].1.error, "Oops: no");
        assert!(parse(&xml[..100]).is_err());
    }

    #[test]
    fn a_repeated_name_is_a_retry_unless_something_speaks_against_it() {
        // A capital letter is a failure, and `|` starts another suite.
        for (attributes, cases, has_passed, expected) in [
            ("", "AAa", true, "a Passed flaky"),
            ("", "AA", false, "a Failed"),
            ("", "ABa", false, "a Passed flaky, b Failed"),
            ("", "Aa", false, "a Failed, a #2 Passed"),
            ("", "aA", true, "a Passed, a #2 Failed"),
            ("", "A|a", true, "a Failed, a #2 Passed"),
            ("", "aa", true, "a Passed, a #2 Passed"),
            ("tests='2'", "aabB", false, "a Passed flaky, b Failed"),
        ] {
            let element = |case: char| match case {
                '|' => "</testsuite><testsuite>".into(),
                'a'..='z' => format!("<testcase name='{case}'/>"),
                _ => format!(
                    "<testcase name='{}'><failure/></testcase>",
                    case.to_lowercase()
                ),
            };
            let elements: String = cases.chars().map(element).collect();
            let xml = format!("<all><testsuite {attributes}>{elements}</testsuite></all>");
            let results = TestResults::of_reports(vec![parse(&xml).unwrap()], has_passed);
            let found = results.iter().map(|(id, it)| {
                let flaky = if it.is_flaky { " flaky" } else { "" };
                format!("{id} {:?}{flaky}", it.status)
            });
            assert_eq!(Vec::from_iter(found).join(", "), expected, "{cases}");
        }
    }

    #[test]
    fn any_encoding_namespace_or_control_character_can_be_read() {
        let xml = |encoding: &str| {
            format!(
                "<?xml version='1.0' encoding='{encoding}'?><!DOCTYPE testsuite>\
                 <j:testsuite xmlns:j='urn:j'><j:testcase name='é&#65;&#x1b;'>\x1b[0m&#0;</j:testcase></j:testsuite>"
            )
        };
        let utf_16 = |text: String| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let files: [Vec<u8>; 5] = [
            format!("\u{feff}\n{}", xml("UTF-8")).into(),
            xml("utf-16").into(),
            xml("ISO-8859-1").chars().map(|c| c as u8).collect(),
            utf_16(xml("UTF-16")),
            utf_16(format!("\u{feff}{}", xml("UTF-16"))),
        ];
        for bytes in files {
            let text = decode(&bytes);
            assert!(is_report(&text), "{text}");
            assert_eq!(listed(&parse(&text).unwrap()), ["Passed: éA"]);
        }
    }
}
