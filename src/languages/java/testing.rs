//! JUnit, TestNG and Mockito.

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
    may_hold: |path, suite, _| has_word(suite, path.stem),
    part,
    allows_redefinition: false,
    is_assertion,
    is_message: |_| false,
    is_case_list,
    inline_tests: |_| Vec::new(),
    statement,
    mock,
};

static TEST_STEM: Pattern = Pattern::new(r"^Test[A-Z0-9_]|(?:Tests?|TestCase|[a-z]IT)$");
/// Only this directory holds resources. Elsewhere, `resources` is the name of a package.
static RESOURCES: Pattern = Pattern::new(r"(?:^|/)src/[^/]+/resources(?:/|$)");
static DISABLED_OPTION: Pattern = Pattern::new(r"\benabled\s*=\s*false");

fn is_product(path: &PathParts) -> bool {
    path.directory.contains("src/main/")
}

fn discovery(path: &PathParts) -> Discovery {
    if is_product(path) || RESOURCES.is_match(path.directory) {
        Discovery::Never
    } else if TEST_STEM.is_match(path.stem) && !path.stem.ends_with("IT") {
        Discovery::ByName
    } else {
        Discovery::Maybe
    }
}

fn annotation_names(declaration: Node<'_>) -> impl Iterator<Item = &str> {
    let annotations = modifiers(declaration).filter(|it| it.kind().ends_with("annotation"));
    annotations.map(|annotation| last_word(annotation.field_text("name")))
}

fn part(node: Node) -> Option<TestPart> {
    let declaration = |is_found| {
        let marks = modifiers(node).filter_map(|it| Some(SkipMark::at(it, skip_of(it)?)));
        Some(Declaration::named(node.field("name")?, node.range(), is_found).with_marks(marks))
    };
    match node.kind() {
        // A skip in code that runs before each test is a skip of the whole class.
        "method_declaration" if annotation_names(node).any(|it| it.starts_with("Before")) => None,
        "method_declaration" => declaration(is_test(node)).map(TestPart::Function),
        "class_declaration" => declaration(runs_its_tests(node)).map(TestPart::Group),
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

fn is_test(method: Node) -> bool {
    // Projects define their own, such as `@MultiLocaleTest`.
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

fn runs_its_tests(class: Node) -> bool {
    let is_inner = class.parent_kind() == "class_body" && !has_keyword(class, "static");
    !has_keyword(class, "private")
        && (!is_inner || annotation_names(class).any(|it| it == "Nested"))
}

fn skip_of(modifier: Node) -> Option<Skip> {
    // The tests of an abstract class run only if another class extends it.
    if modifier.kind() == "abstract" {
        return Some(Skip::Sometimes);
    }
    match last_word(modifier.field_text("name")) {
        "Disabled" | "Ignore" => Some(Skip::Always),
        "Test" if DISABLED_OPTION.is_match(modifier.text()) => Some(Skip::Always),
        "Test" if modifier.text().contains("expected") => Some(Skip::Inverted),
        name if name.starts_with("Disabled") || name.starts_with("Enabled") => {
            Some(Skip::Sometimes)
        }
        _ => None,
    }
}

fn is_assertion(node: Node) -> bool {
    node.kind() == "assert_statement"
        || call(node).is_some_and(|call| {
            call.name().starts_with("assert")
                || call.root().starts_with("assert")
                || matches!(call.root(), "verify" | "Assertions" | "Assert")
                || matches!(call.name(), "fail" | "andExpect")
        })
}

fn is_case_list(node: Node) -> bool {
    (node.kind() == "annotation" && node.field_text("name").ends_with("Source"))
        || call(node).is_some_and(|call| matches!(call.callee, "Arguments.of" | "arguments"))
}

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
        "field_declaration" if has_keyword(node, "static") => Statement::Other,
        "method_declaration" | "field_declaration" | "constructor_declaration" => Statement::Hook,
        _ => Statement::Other,
    }
}

fn mock(node: Node) -> Option<Mock> {
    let invocation = call(node)?;
    // `doReturn(5).when(calc).add(2, 3)`
    if let Some(when) = node.field("object").and_then(call)
        && when.name() == "when"
        && when.callee.contains("do")
        && !invocation.name().starts_with("then")
    {
        return Some(Mock::new(last_word(when.argument(0)), invocation.name()));
    }
    match invocation.name() {
        "mockStatic" => Some(Mock::new(words(invocation.argument(0)).next()?, "")),
        // `when(calc.add(2, 3))`, and `when(() -> Calc.add(2, 3))` for a static method.
        "when" | "given" => {
            let stubbed = invocation.arguments.first()?.descendants().find_map(call)?;
            Some(Mock::new(stubbed.receiver(), stubbed.name()))
        }
        _ => None,
    }
}
