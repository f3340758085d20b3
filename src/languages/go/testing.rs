//! How `go test`, testify and Ginkgo find and skip tests.
//!
//! Foreman reads a changed test file with these rules, to list its tests and their assertions, and
//! to see whether one was skipped or hidden from the runner. `go help test` and `go help testfunc`
//! give the rules for the names of files and functions.

use super::syntax::{OUTPUT, call};
use crate::languages::{
    construct::CallExpression,
    testing::{
        Declaration, Discovery, Imported, Mock, Skip, SkipMark, Statement, TestPart, Testing,
    },
    text::{PathParts, Pattern, last_word, unquote, words},
    tree::Node,
};

pub static TESTING: Testing = Testing {
    is_test_file: |path| path.stem.ends_with("_test"),
    discovery,
    may_hold,
    part,
    // A second function of the same name does not compile, so it cannot replace a test.
    allows_redefinition: false,
    is_assertion,
    // A string that is an argument of `t.Fatal(…)` or the like is only what a failure prints.
    is_message: |text| {
        let outer = text.parent().and_then(Node::parent).and_then(call);
        outer.is_some_and(|call| fails_the_test(&call))
    },
    // Ginkgo's `Entry(…)` is one row of a table of cases.
    is_case_list: |node| call(node).is_some_and(|call| call.callee == "Entry"),
    inline_tests: |_| Vec::new(),
    statement,
    mock,
};

/// The endings of a file name that limit it to one system or processor.
static PLATFORM: Pattern = Pattern::new(
    r"(?x)_(?:
        aix|android|darwin|dragonfly|freebsd|hurd|illumos|ios|js|linux|nacl|netbsd|openbsd|plan9
        |solaris|wasip1|windows|zos|386|amd64|amd64p32|arm|armbe|arm64|arm64be|loong64
        |mips(?:64)?(?:p32)?(?:le)?|ppc|ppc64|ppc64le|riscv|riscv64|s390|s390x|sparc|sparc64|wasm
    )_test$",
);
/// The name of a Ginkgo test or group. The first capture is its prefix: `X` or `P` to skip it, and
/// `F` to focus it. The second is present for a test.
static GINKGO: Pattern =
    Pattern::new(r"^([XPF]?)(?:(It|Specify|Entry)|Describe|DescribeTable|Context|When)$");
/// The start of the name of an assertion on a testify suite, as in `s.Equal(…)`.
static TESTIFY: Pattern =
    Pattern::new(r"^(?:Equal|Not|True|False|Nil|NoError|Error|Len|Contains|Empty|Greater|Less)");
/// The names whose declaration affects the whole package: hooks, and shadowed built-ins.
static PREDECLARED: Pattern = Pattern::new(
    r"(?x)^(?:
        init|TestMain|append|cap|clear|close|copy|delete|len|make|max|min|new|panic|print|println
        |recover|true|false|nil|any|bool|byte|error|rune|string|u?int\d*|float\d+
    )$",
);

/// How surely `go test ./...` runs the tests of a file.
fn discovery(path: &PathParts) -> Discovery {
    // The go tool ignores `testdata`, and names that start with `.` or `_` (`go help test`).
    let mut names = path.directories().chain([path.name]);
    let is_ignored = names.any(|name| name.starts_with(['.', '_']) || name == "testdata");
    if is_ignored || !path.stem.ends_with("_test") {
        Discovery::Never
    } else if PLATFORM.is_match(path.stem) || path.is_under(&["vendor"]) {
        Discovery::Maybe
    } else {
        Discovery::ByName
    }
}

/// Whether a file may hold the tests of a suite, which is a package's directory or, in a JUnit
/// report, its import path.
fn may_hold(path: &PathParts, suite: &str, _group: &str) -> bool {
    let is_same = match path.directory {
        "" => suite == ".",
        directory => suite == directory || suite.ends_with(&format!("/{directory}")),
    };
    is_same && path.stem.ends_with("_test")
}

/// The function, Ginkgo block or skip that a node is, if it is one.
fn part(node: Node) -> Option<TestPart> {
    match node.kind() {
        // A build constraint can keep the whole file from being compiled.
        "comment" if node.text().starts_with("//go:build") => {
            let is_never = matches!(last_word(node.text()), "ignore" | "never");
            Some(TestPart::Skip(if is_never {
                Skip::Always
            } else {
                Skip::Sometimes
            }))
        }
        "function_declaration" | "method_declaration" => {
            let name = node.field("name")?;
            // Set-up code is not listed, so that a skip inside it applies to all the file's tests.
            if matches!(name.text(), "SetupTest" | "SetupSuite") {
                return None;
            }
            let declaration = Declaration::named(name, node.range(), is_test(node));
            Some(TestPart::Function(declaration))
        }
        "call_expression" => {
            let call = call(node)?;
            if is_skip(&call) {
                Some(TestPart::Skip(Skip::Always))
            } else {
                ginkgo(node, &call)
            }
        }
        _ => None,
    }
}

/// Whether `go test` runs a function. `TestAdd` is a test, and `Testify` is not.
fn is_test(function: Node) -> bool {
    let name = function.field_text("name");
    if name.starts_with("Example") {
        // An example without expected output is compiled, and not run.
        return function
            .descendants()
            .any(|it| it.is_comment() && OUTPUT.is_match(it.text()));
    }
    let rest = name.strip_prefix("Test").or(name.strip_prefix("Fuzz"));
    name != "TestMain" && rest.is_some_and(|rest| !rest.starts_with(char::is_lowercase))
}

/// Whether a call is `t.Skip(…)`, `s.T().Skip(…)` or Ginkgo's `Skip(…)`, by the usual names.
fn is_skip(call: &CallExpression) -> bool {
    matches!(call.name(), "Skip" | "Skipf" | "SkipNow")
        && matches!(
            call.receiver(),
            "" | "t" | "tt" | "tb" | "b" | "f" | "c" | "T"
        )
}

/// The test or the group that a call such as `It("adds", func() { … })` declares.
fn ginkgo(node: Node, call: &CallExpression) -> Option<TestPart> {
    let title = *call
        .arguments
        .first()
        .filter(|it| it.kind().ends_with("string_literal"))?;
    let found = GINKGO.regex().captures(call.callee)?;
    // `true` says that the runner picks it up.
    let mut declaration = Declaration::named(title, node.range(), true);
    declaration.name = unquote(title.text()).to_owned();
    // `content` is the code that two versions are compared by: the bytes before the title, and
    // those after. The first are dropped, so that `It` and `XIt` compare as equal.
    declaration.content.remove(0);
    declaration.is_focused = &found[1] == "F";
    if matches!(&found[1], "X" | "P") {
        declaration
            .marks
            .push(SkipMark::at(node.field("function")?, Skip::Always));
    }
    Some(match found.get(2) {
        Some(_) => TestPart::Function(declaration),
        None => TestPart::Group(declaration),
    })
}

/// Whether a node decides if a test fails.
fn is_assertion(node: Node) -> bool {
    // Plain Go has no `assert`: the check is the whole of `if got != want { t.Fatal(…) }`.
    if node.kind() == "if_statement" {
        let lists = node.field_children("consequence");
        let statements = lists.into_iter().flat_map(Node::children);
        return statements
            .filter_map(|it| call(it.first_child()?))
            .any(|it| fails_the_test(&it));
    }
    // Each line of an example's expected output is a check. The walk back to its start is bounded,
    // because it is made for every comment.
    if node.is_comment() {
        let mut comments =
            std::iter::successors(Some(node), |it| it.previous().filter(|it| it.is_comment()))
                .take(200);
        return comments.any(|comment| OUTPUT.is_match(comment.text()));
    }
    call(node).is_some_and(|call| {
        matches!(call.root(), "require" | "Expect" | "Eventually")
            || call.root().starts_with("assert")
            || (matches!(call.root(), "s" | "suite") && TESTIFY.is_match(call.name()))
            || fails_the_test(&call)
    })
}

/// Whether a call is `t.Error(…)`, `t.Fatal(…)` or the like.
fn fails_the_test(call: &CallExpression) -> bool {
    matches!(
        call.name(),
        "Error" | "Errorf" | "Fatal" | "Fatalf" | "Fail" | "FailNow"
    ) && matches!(call.receiver(), "t" | "tt" | "tb" | "b" | "f" | "T")
}

/// What adding a declaration to a test file can do to the tests that are there. A `Local` one
/// reaches only its own file, a `Definition` can only shadow its names, and an `Other` may have any
/// effect.
fn statement(node: Node<'_>) -> Statement<'_> {
    let names: Vec<_> = match node.kind() {
        "package_clause" => return Statement::Local,
        "import_declaration" => return imports(node),
        "function_declaration" => vec![node.field_text("name")],
        // Any other method could change which interfaces an old type has.
        "method_declaration" if is_test(node) => vec![node.field_text("name")],
        // A call in an initializer runs before any test does, and may have any effect.
        "type_declaration" | "const_declaration" | "var_declaration"
            if !node.descendants().any(|it| it.kind() == "call_expression") =>
        {
            let declared = node
                .descendants()
                .filter(|it| it.field_name() == "name" && it.parent_kind().ends_with("_spec"));
            declared.map(Node::text).collect()
        }
        _ => return Statement::Other,
    };
    if names.iter().any(|name| PREDECLARED.is_match(name)) {
        Statement::Other
    } else {
        Statement::Definition(names)
    }
}

/// Classifies an import declaration, by the names under which it brings packages in.
fn imports(declaration: Node<'_>) -> Statement<'_> {
    let mut found = Vec::new();
    for spec in declaration
        .descendants()
        .filter(|it| it.kind() == "import_spec")
    {
        let path = unquote(spec.field_text("path"));
        let name = match spec.field_text("name") {
            // It is imported for its side effects.
            "_" => return Statement::Other,
            // A dot import brings in all the package's names, for which "*" stands.
            "." => "*",
            "" => last_word(path),
            alias => alias,
        };
        found.push(Imported {
            name,
            origin: path.to_owned(),
        });
    }
    Statement::Import(found)
}

/// What a call of gomonkey or its like replaces, as in `ApplyFunc(calc.Add, fake)`.
fn mock(node: Node) -> Option<Mock> {
    let call = call(node)?;
    match call.name() {
        "ApplyFunc" | "ApplyFuncReturn" | "ApplyGlobalVar" | "Patch" | "Stub" | "StubFunc" => {
            let mut path = words(call.argument(0)).rev();
            let name = path.next()?;
            Some(Mock::new(path.next().unwrap_or_default(), name))
        }
        _ => None,
    }
}
