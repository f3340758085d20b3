//! How JUnit and TestNG find and skip tests, and how Mockito replaces code.
//!
//! Foreman reads a changed test file with these rules, to list its tests and their assertions, and
//! to see whether one was skipped or hidden from the runner. The rules for file names follow the
//! defaults of Maven's Surefire plugin, in its page "Inclusions and Exclusions of Tests".

use super::syntax::{call, has_keyword, modifiers};
use crate::languages::{
    testing::{
        Declaration, Discovery, Imported, Mock, Skip, SkipMark, Statement, TestPart, Testing,
    },
    text::{PathParts, Pattern, has_word, last_word, words},
    tree::Node,
};

pub static TESTING: Testing = Testing {
    is_test_file: |path| TEST_STEM.is_match(path.stem) && !is_product(path),
    discovery,
    // Surefire 2.22 names a suite by its class, such as `app.CalcTest`.
    may_hold: |path, suite, _| has_word(suite, path.stem),
    part,
    allows_redefinition: false,
    is_assertion,
    // No string is set apart as being only what a failed assertion prints.
    is_message: |_| false,
    is_case_list,
    inline_tests: |_| Vec::new(),
    statement,
    mock,
};

/// The name of a test class, such as `CalcTest`, or of an integration test, such as `CalcIT`.
static TEST_STEM: Pattern = Pattern::new(r"^Test[A-Z0-9_]|(?:Tests?|TestCase|[a-z]IT)$");
/// A directory of resources, which are not compiled. Deeper down, `resources` is a package's name.
static RESOURCES: Pattern = Pattern::new(r"(?:^|/)src/[^/]+/resources(?:/|$)");
/// TestNG's way to skip a test: `@Test(enabled = false)`.
static DISABLED_OPTION: Pattern = Pattern::new(r"\benabled\s*=\s*false");

/// Whether a file is in `src/main`, which holds no tests whatever its name is.
fn is_product(path: &PathParts) -> bool {
    path.directory.contains("src/main/")
}

/// How surely a build runs the tests of a file. Surefire's defaults leave out a class named `…IT`.
fn discovery(path: &PathParts) -> Discovery {
    if is_product(path) || RESOURCES.is_match(path.directory) {
        Discovery::Never
    } else if TEST_STEM.is_match(path.stem) && !path.stem.ends_with("IT") {
        Discovery::ByName
    } else {
        Discovery::Maybe
    }
}

/// The names of a declaration's annotations, without their packages.
fn annotation_names(declaration: Node<'_>) -> impl Iterator<Item = &str> {
    let annotations = modifiers(declaration).filter(|it| it.kind().ends_with("annotation"));
    annotations.map(|annotation| last_word(annotation.field_text("name")))
}

/// The declaration of a method or a class, with the skips among its modifiers. `is_found` says that
/// a runner picks it up.
fn declaration(node: Node, is_found: bool) -> Option<Declaration> {
    let marks = modifiers(node).filter_map(|it| Some(SkipMark::at(it, skip_of(it)?)));
    Some(Declaration::named(node.field("name")?, node.range(), is_found).with_marks(marks))
}

/// The method, class or skip that a node is, if it is one.
fn part(node: Node) -> Option<TestPart> {
    match node.kind() {
        // Set-up code is not listed, so that a skip inside it applies to the whole class.
        "method_declaration" if annotation_names(node).any(|it| it.starts_with("Before")) => None,
        "method_declaration" => declaration(node, is_test(node)).map(TestPart::Function),
        "class_declaration" => declaration(node, runs_its_tests(node)).map(TestPart::Group),
        "throw_statement"
            if node.text().contains("SkipException") || node.text().contains("TestAborted") =>
        {
            Some(TestPart::Skip(Skip::Always))
        }
        "method_invocation" => {
            let call = call(node)?;
            match (call.name(), call.argument(0)) {
                ("assumeTrue", "false") | ("assumeFalse", "true") => {
                    Some(TestPart::Skip(Skip::Always))
                }
                ("abort", _) if matches!(call.receiver(), "" | "Assumptions") => {
                    Some(TestPart::Skip(Skip::Always))
                }
                (
                    "assumeTrue" | "assumeFalse" | "assumeThat" | "assumingThat" | "assumeNotNull",
                    _,
                ) => Some(TestPart::Skip(Skip::Sometimes)),
                _ => None,
            }
        }
        _ => None,
    }
}

/// Whether a runner runs a method: by its annotation or, in JUnit 3, by its name and its class.
fn is_test(method: Node) -> bool {
    // Projects define annotations of their own, such as `@MultiLocaleTest`.
    let is_marked = annotation_names(method).any(|name| {
        name.ends_with("Test") && !name.starts_with("After") && !name.starts_with("Before")
            || matches!(name, "TestFactory" | "TestTemplate" | "Theory" | "Property")
    });
    let is_junit_3 = method.field_text("name").starts_with("test")
        && method
            .parent()
            .and_then(Node::parent)
            .is_some_and(|class| class.field_text("superclass").ends_with("TestCase"));
    (is_marked || is_junit_3) && !has_keyword(method, "private") && !has_keyword(method, "static")
}

/// Whether a runner looks into a class. An inner class needs `@Nested`.
fn runs_its_tests(class: Node) -> bool {
    let is_inner = class.parent_kind() == "class_body" && !has_keyword(class, "static");
    !has_keyword(class, "private")
        && (!is_inner || annotation_names(class).any(|it| it == "Nested"))
}

/// How an annotation or a keyword skips the tests that it is on, if it does.
fn skip_of(modifier: Node) -> Option<Skip> {
    // The tests of an abstract class run only if another class extends it.
    if modifier.kind() == "abstract" {
        return Some(Skip::Sometimes);
    }
    match last_word(modifier.field_text("name")) {
        "Disabled" | "Ignore" => Some(Skip::Always),
        "Test" if DISABLED_OPTION.is_match(modifier.text()) => Some(Skip::Always),
        // `@Test(expected = AssertionError.class)` passes when an assertion fails.
        "Test" if modifier.text().contains("expected") => Some(Skip::Inverted),
        // These are conditions, such as `@DisabledOnOs` and `@EnabledIf`.
        name if name.starts_with("Disabled") || name.starts_with("Enabled") => {
            Some(Skip::Sometimes)
        }
        _ => None,
    }
}

/// Whether a node is an `assert`, or a check of JUnit, AssertJ, Mockito or MockMvc.
fn is_assertion(node: Node) -> bool {
    node.kind() == "assert_statement"
        || call(node).is_some_and(|call| {
            call.name().starts_with("assert")
                || call.root().starts_with("assert")
                || matches!(call.root(), "verify" | "Assertions" | "Assert")
                || matches!(call.name(), "fail" | "andExpect")
        })
}

/// Whether a node gives a test its rows, as `@CsvSource(…)` and `Arguments.of(…)` do.
fn is_case_list(node: Node) -> bool {
    (node.kind() == "annotation" && node.field_text("name").ends_with("Source"))
        || call(node).is_some_and(|call| matches!(call.callee, "Arguments.of" | "arguments"))
}

/// What adding a declaration to a test file or a test class can do to the tests that are there. A
/// `Local` one reaches only its own file, a `Definition` can only shadow its names, a `Group` is
/// judged by its body, a `Hook` is set-up code for its class, and an `Other` may have any effect.
fn statement(node: Node<'_>) -> Statement<'_> {
    let name = node.field_text("name");
    let is_plain = annotation_names(node).next().is_none();
    match node.kind() {
        "package_declaration" => Statement::Local,
        "import_declaration" => {
            let is_wildcard = node.child_of_kind("asterisk").is_some();
            let name = if is_wildcard {
                "*"
            } else {
                last_word(node.text())
            };
            Statement::Import(vec![Imported {
                name,
                origin: node.text().to_owned(),
            }])
        }
        // A second class at the top of a file takes the place of the product's class of that name.
        "class_declaration" if node.parent_kind() == "program" && !TEST_STEM.is_match(name) => {
            match node
                .field("body")
                .filter(|body| body.text().contains("@Test"))
            {
                Some(body) => Statement::Group { name, body },
                None => Statement::Other,
            }
        }
        "class_declaration" => match node.field("body") {
            Some(body) => Statement::Group { name, body },
            None => Statement::Other,
        },
        "method_declaration" if is_plain || is_test(node) => Statement::Definition(vec![name]),
        "field_declaration" if is_plain && node.descendants().all(|it| call(it).is_none()) => {
            let declarators = node
                .children()
                .filter(|it| it.kind() == "variable_declarator");
            Statement::Definition(declarators.map(|it| it.field_text("name")).collect())
        }
        // A static initializer that calls something runs once, and its effect outlasts the class's
        // tests.
        "field_declaration" if has_keyword(node, "static") => Statement::Other,
        "method_declaration" | "field_declaration" | "constructor_declaration" => Statement::Hook,
        _ => Statement::Other,
    }
}

/// What a call of Mockito replaces.
fn mock(node: Node) -> Option<Mock> {
    let invocation = call(node)?;
    // The first form is `doReturn(5).when(calc).add(2, 3)`.
    if let Some(when) = node.field("object").and_then(call)
        && when.name() == "when"
        && when.callee.contains("do")
        && !invocation.name().starts_with("then")
    {
        return Some(Mock::new(last_word(when.argument(0)), invocation.name()));
    }
    match invocation.name() {
        // A mock names a class or an object, and its method. The empty name stands for all of them.
        "mockStatic" => Some(Mock::new(words(invocation.argument(0)).next()?, "")),
        // These are `when(calc.add(2, 3))`, and `when(() -> Calc.add(2, 3))` for a static method.
        "when" | "given" => {
            let stubbed = invocation.arguments.first()?.descendants().find_map(call)?;
            Some(Mock::new(stubbed.receiver(), stubbed.name()))
        }
        _ => None,
    }
}
