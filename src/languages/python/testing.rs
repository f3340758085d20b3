//! How pytest and unittest find, skip and mock tests.
//!
//! Foreman reads a changed test file with these rules, to list its tests and to see whether one was
//! skipped or hidden from the runner. They follow the runners' defaults, and a project's own
//! settings are not read. See <https://docs.pytest.org/en/latest/example/pythoncollection.html>.

use super::syntax::{call, decorators, is_docstring, owner};
use crate::languages::{
    testing::{
        Declaration, Discovery, Imported, Mock, Skip, SkipMark, Statement, TestPart, Testing,
    },
    text::{PathParts, Pattern, has_word, last_word, unquote, words},
    tree::Node,
};

pub static TESTING: Testing = Testing {
    is_test_file: |path| TEST_STEM.is_match(path.stem),
    discovery,
    // unittest 3.11 names a suite by its module, such as `tests.test_a`.
    may_hold: |path, suite, _| has_word(suite, path.stem),
    part,
    allows_redefinition: true,
    is_assertion,
    // In `assert ok, "why"`, the string is only what a failure prints.
    is_message: |text| text.parent_kind() == "assert_statement",
    is_case_list,
    inline_tests: |_| Vec::new(),
    statement,
    mock,
};

/// The name of a file that belongs to the tests, without `.py`.
static TEST_STEM: Pattern = Pattern::new(r"^tests?(?:$|[_A-Z])|_(?:tests?|spec)$|^conftest$");
/// The name of a function that runs before or after tests, such as `setUp` or `teardown_module`.
static SET_UP: Pattern = Pattern::new(r"(?i)^(?:async)?(?:set_?up|tear_?down)");
/// Names that a runner, `TestCase` or Python itself looks for.
static SPECIAL_NAME: Pattern = Pattern::new(
    r"^(?:pytest|load_tests$|collect_ignore|__|assert[A-Z]|fail|run$|debug$|skipTest$|subTest$|_call)",
);
/// The name of a call that checks something, such as `self.assertEqual` or `pytest.raises`.
static ASSERTING_CALL: Pattern =
    Pattern::new(r"^_?(?:assert|fail$|raises$|warns$|deprecated_call$)");

/// How surely a runner loads a file. By default pytest takes `test_*.py` and `*_test.py`.
fn discovery(path: &PathParts) -> Discovery {
    let is_named = path.stem.starts_with("test_") || path.stem.ends_with("_test");
    if path.is_hidden() || path.is_under(&["venv", "node_modules"]) {
        Discovery::Never
    } else if is_named && !path.is_under(&["build", "dist"]) {
        Discovery::ByName
    } else if path.stem.starts_with("test")
        || TEST_STEM.is_match(path.stem)
        || path.is_under(&["test", "tests", "testing"])
    {
        Discovery::Maybe
    } else {
        Discovery::Never
    }
}

/// The test, class or skip that a node is, if it is one.
fn part(node: Node) -> Option<TestPart> {
    match node.kind() {
        "function_definition" => {
            let name = node.field_text("name");
            // Set-up code is not listed, so that a skip inside it applies to the whole class or
            // file.
            if SET_UP.is_match(name) || has_decorator(node, "autouse") {
                return None;
            }
            let is_nested = owner(node).is_some_and(|it| it.kind() == "function_definition");
            let is_test = name.starts_with("test") && !is_nested && !has_decorator(node, "fixture");
            declaration(node, is_test).map(TestPart::Function)
        }
        "class_definition" => declaration(node, is_collected(node)).map(TestPart::Group),
        "raise_statement" if node.text().contains("SkipTest") => Some(TestPart::Skip(Skip::Always)),
        "assignment" => match node.field_text("left") {
            // `__test__ = False` hides a class or a module from pytest.
            "__test__" if node.field_text("right") != "True" => Some(TestPart::Skip(Skip::Always)),
            // The marks in this variable apply to all the tests of the module or the class.
            "pytestmark" => {
                let mut marks = node.field_text("right").split("mark.");
                marks.find_map(skip_of).map(TestPart::Skip)
            }
            _ => None,
        },
        "call" => match node.field_text("function") {
            "pytest.skip" | "pytest.xfail" | "self.skipTest" => Some(TestPart::Skip(Skip::Always)),
            "pytest.importorskip" => Some(TestPart::Skip(Skip::Sometimes)),
            _ => None,
        },
        _ => None,
    }
}

/// The declaration of a function or a class, with its decorators and the skips among them.
/// `is_found` says that a runner picks it up.
fn declaration(definition: Node, is_found: bool) -> Option<Declaration> {
    let start = decorators(definition)
        .next()
        .unwrap_or(definition)
        .range()
        .start;
    let marks = decorators(definition)
        .filter_map(|decorator| Some(SkipMark::at(decorator, skip_of(decorator.text())?)));
    let range = start..definition.range().end;
    Some(Declaration::named(definition.field("name")?, range, is_found).with_marks(marks))
}

/// How a decorator or a mark such as `pytest.mark.skipif(…)` skips a test, going by its name. An
/// `Inverted` test is expected to fail.
fn skip_of(mark: &str) -> Option<Skip> {
    let (callee, arguments) = mark.split_once('(').unwrap_or((mark, ""));
    let name = last_word(callee).to_lowercase();
    let first_argument = words(arguments).next().unwrap_or_default();
    match (name.as_str(), first_argument) {
        ("skip", _) | ("skipif", "True") | ("skipunless", "False") => Some(Skip::Always),
        ("xfail" | "expectedfailure", _) => Some(Skip::Inverted),
        _ if name.contains("skip") => Some(Skip::Sometimes),
        _ => None,
    }
}

/// Whether a decorator has this word. The rows of `parametrize` are data, and do not count.
fn has_decorator(definition: Node, word: &str) -> bool {
    decorators(definition).any(|decorator| {
        !decorator.text().contains("parametrize") && has_word(decorator.text(), word)
    })
}

/// Whether a runner may run the tests of a class.
fn is_collected(class: Node) -> bool {
    let name = class.field_text("name");
    // Any base class may lead to `unittest.TestCase`, whose subclasses can have any name.
    if !matches!(class.field_text("superclasses"), "" | "()" | "(object)") {
        return true;
    }
    if name.starts_with("Test") {
        // pytest leaves out a class that has a constructor.
        let members = class.field_children("body");
        return !members
            .iter()
            .any(|it| matches!(it.field_text("name"), "__init__" | "__new__"));
    }
    // The tests of any other class run only through a class that inherits them.
    let holds_tests = class.text().contains("def test");
    holds_tests && (name.ends_with("Mixin") || has_word(class.text_after(), name))
}

fn is_assertion(node: Node) -> bool {
    node.kind() == "assert_statement"
        || call(node).is_some_and(|call| ASSERTING_CALL.is_match(call.name()))
}

/// Whether a node gives a test its rows, as `parametrize(…)` and `parameterized.expand(…)` do.
fn is_case_list(node: Node) -> bool {
    call(node).is_some_and(|call| matches!(call.name(), "parametrize" | "expand" | "example"))
}

/// What adding a statement to a test file or a test class can do to the tests that are there. A
/// `Definition` can only shadow its names, a `Group` is judged by its body, a `Local` one reaches
/// only its own file or class, a `Hook` is set-up code that at the top level can reach every file,
/// and an `Other` may have any effect.
fn statement(node: Node<'_>) -> Statement<'_> {
    let definition = node.field("definition").unwrap_or(node);
    let name = definition.field_text("name");
    match definition.kind() {
        "import_statement" | "import_from_statement" => Statement::Import(imports(node)),
        "future_import_statement" => Statement::Local,
        "function_definition" => {
            if SET_UP.is_match(name)
                || SPECIAL_NAME.is_match(name)
                || has_decorator(definition, "autouse")
            {
                Statement::Hook
            } else if name.starts_with("test") || decorators(definition).all(is_plain_decorator) {
                Statement::Definition(vec![name])
            } else if has_decorator(definition, "fixture") {
                // It may take the place of a fixture that the old tests use without naming it.
                Statement::Local
            } else {
                // An unknown decorator may register the function anywhere.
                Statement::Hook
            }
        }
        "class_definition" => match definition.field("body") {
            Some(body) => Statement::Group { name, body },
            None => Statement::Other,
        },
        "pass_statement" => Statement::Definition(Vec::new()),
        "expression_statement" if is_docstring(node) => Statement::Definition(Vec::new()),
        "expression_statement" => node.first_child().map_or(Statement::Other, constant),
        "if_statement" if node.field_text("condition").starts_with("__name__ ==") => {
            Statement::Local
        }
        _ => Statement::Other,
    }
}

/// Whether a decorator is known to affect nothing but its own function.
fn is_plain_decorator(decorator: Node) -> bool {
    matches!(
        last_word(decorator.text()),
        "staticmethod" | "classmethod" | "property" | "contextmanager"
    )
}

/// Classifies an expression statement. Only `NAME = value` is harmless, and only if the value calls
/// nothing that could have an effect.
fn constant(assignment: Node<'_>) -> Statement<'_> {
    let Some(target) = assignment
        .field("left")
        .filter(|it| it.kind() == "identifier")
    else {
        return Statement::Other;
    };
    let mut calls = assignment.descendants().filter_map(call);
    let is_pure = calls.all(|call| {
        matches!(
            call.callee,
            "re.compile" | "Path" | "pytest.param" | "range" | "dict" | "list"
        )
    });
    let is_in_a_class = assignment
        .ancestors()
        .any(|it| it.kind() == "class_definition");
    // A class's attribute, such as a field of a model, is set up for that class's own tests.
    if target.text() == "pytestmark" || (!is_pure && is_in_a_class) {
        Statement::Local
    } else if !is_pure || assignment.kind() != "assignment" {
        Statement::Other
    } else if SPECIAL_NAME.is_match(target.text()) || SET_UP.is_match(target.text()) {
        Statement::Hook
    } else {
        Statement::Definition(vec![target.text()])
    }
}

/// The names that an import binds. `import a.b` binds `a`, and `import a.b as c` binds `c`.
fn imports(statement: Node<'_>) -> Vec<Imported<'_>> {
    let module = statement.field_text("module_name");
    let names = statement
        .children()
        .filter(|it| it.field_name() != "module_name");
    names
        .map(|imported| {
            let path = imported.field("name").unwrap_or(imported).text();
            let first = path.split('.').next().unwrap_or_default();
            Imported {
                name: imported.field("alias").map_or(first, Node::text),
                origin: format!("{module} {path}"),
            }
        })
        .collect()
}

/// What a call of `patch`, `patch.object` or `monkeypatch.setattr` replaces.
fn mock(node: Node) -> Option<Mock> {
    let call = call(node)?;
    let is_patch = matches!(call.name(), "patch" | "setattr")
        || (call.name() == "object" && call.receiver() == "patch");
    // With `wraps`, the real function still runs.
    if !is_patch
        || call
            .arguments
            .iter()
            .any(|it| it.field_text("name") == "wraps")
    {
        return None;
    }
    // The target is either one string, `"calc.add"`, or an object and a name, `calc, "add"`.
    if call.arguments.first()?.kind() == "string" {
        let (owner, name) = unquote(call.argument(0)).rsplit_once('.')?;
        Some(Mock::new(last_word(owner), name))
    } else {
        Some(Mock::new(
            last_word(call.argument(0)),
            unquote(call.argument(1)),
        ))
    }
}
