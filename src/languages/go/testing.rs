//! `go test`, testify and Ginkgo.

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
    allows_redefinition: false,
    is_assertion,
    is_message: |text| {
        let outer = text.parent().and_then(Node::parent).and_then(call);
        outer.is_some_and(|call| fails_the_test(&call))
    },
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
static GINKGO: Pattern =
    Pattern::new(r"^([XPF]?)(?:(It|Specify|Entry)|Describe|DescribeTable|Context|When)$");
static TESTIFY: Pattern =
    Pattern::new(r"^(?:Equal|Not|True|False|Nil|NoError|Error|Len|Contains|Empty|Greater|Less)");
/// A new declaration of one of these changes its meaning for the whole package.
static PREDECLARED: Pattern = Pattern::new(
    r"(?x)^(?:
        init|TestMain|append|cap|clear|close|copy|delete|len|make|max|min|new|panic|print|println
        |recover|true|false|nil|any|bool|byte|error|rune|string|u?int\d*|float\d+
    )$",
);

fn discovery(path: &PathParts) -> Discovery {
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

/// The suite is the directory or, in a JUnit report, the import path.
fn may_hold(path: &PathParts, suite: &str, _group: &str) -> bool {
    let is_same = match path.directory {
        "" => suite == ".",
        directory => suite == directory || suite.ends_with(&format!("/{directory}")),
    };
    is_same && path.stem.ends_with("_test")
}

fn part(node: Node) -> Option<TestPart> {
    match node.kind() {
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
            // A skip in a suite's set-up is a skip of all its tests.
            let is_set_up = matches!(name.text(), "SetupTest" | "SetupSuite");
            (!is_set_up)
                .then(|| TestPart::Function(Declaration::named(name, node.range(), is_test(node))))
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

fn is_skip(call: &CallExpression) -> bool {
    matches!(call.name(), "Skip" | "Skipf" | "SkipNow")
        && matches!(
            call.receiver(),
            "" | "t" | "tt" | "tb" | "b" | "f" | "c" | "T"
        )
}

fn ginkgo(node: Node, call: &CallExpression) -> Option<TestPart> {
    let title = *call
        .arguments
        .first()
        .filter(|it| it.kind().ends_with("string_literal"))?;
    let found = GINKGO.regex().captures(call.callee)?;
    let mut declaration = Declaration::named(title, node.range(), true);
    declaration.name = unquote(title.text()).to_owned();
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

fn is_assertion(node: Node) -> bool {
    if node.kind() == "if_statement" {
        let lists = node.field_children("consequence");
        let statements = lists.into_iter().flat_map(Node::children);
        return statements
            .filter_map(|it| call(it.first_child()?))
            .any(|it| fails_the_test(&it));
    }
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

fn fails_the_test(call: &CallExpression) -> bool {
    matches!(
        call.name(),
        "Error" | "Errorf" | "Fatal" | "Fatalf" | "Fail" | "FailNow"
    ) && matches!(call.receiver(), "t" | "tt" | "tb" | "b" | "f" | "T")
}

fn statement(node: Node<'_>) -> Statement<'_> {
    let names: Vec<_> = match node.kind() {
        "package_clause" => return Statement::Local,
        "import_declaration" => return imports(node),
        "function_declaration" => vec![node.field_text("name")],
        // Any other method could change which interfaces an old type has.
        "method_declaration" if is_test(node) => vec![node.field_text("name")],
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

/// gomonkey and its like.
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
