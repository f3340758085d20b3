//! How the JavaScript runners find and skip tests, and how tests assert and mock.
//!
//! Foreman reads a changed test file with these rules, to list its tests and their assertions, and
//! to see whether an addition can disturb the old tests. It does not know which runner a project
//! uses, so each rule accepts the forms of all the common ones. A [`RunnerCall`] is a call that
//! declares a test, a *group* (`describe`) or a *hook* (set-up code such as `beforeEach`).

use super::{
    runner_calls::{RunnerCall, RunnerCallKind},
    syntax::{call, is_function, is_require},
};
use crate::languages::{
    testing::{Declaration, Discovery, Imported, Mock, Skip, Statement, TestPart, Testing},
    text::{PathParts, Pattern, last_word, unquote},
    tree::Node,
};

pub static TESTING: Testing = Testing {
    is_test_file,
    discovery,
    // A JUnit or TAP report of these runners may not name the file at all. So a result may be from
    // any file if its suite does not look like a path.
    may_hold: |path, suite, _| suite.ends_with(path.name) || !suite.contains(['.', '/', ':']),
    part,
    allows_redefinition: false,
    is_assertion,
    is_message: |_| false,
    is_case_list,
    inline_tests: |_| Vec::new(),
    statement,
    mock,
};

/// The name of a test file without its extension, such as `a.test`, `add_spec` or `login.cy`.
static TEST_STEM: Pattern = Pattern::new(
    r"(?:^|[-_.])tests?(?:$|[-_.])|[-_.](?:spec|cy|e2e)$|[a-z0-9](?:Spec|Tests?)$|^setupTests$",
);
/// The methods of the object that AVA, tape and tap give to a test.
static CONTEXT_ASSERTION: Pattern = Pattern::new(
    r"(?x)^(?:
        is|not|true|false|truthy|falsy|ok|notOk|like|same|strictSame|match|regex|notRegex|snapshot
        |fail|error|ifError|plan|assert|rejects|\w*[tT]hrows?(?:Async)?|\w*[eE]quals?
    )$",
);
/// The name of an assertion that is called without an object, such as `expect` or `strictEqual`.
static BARE_ASSERTION: Pattern = Pattern::new(
    r"^(?:assert\w*|expect\w*|ok|throws|rejects|(?:not|deep|strict)\w*Equal|equal|match)$",
);
/// The methods that give a spy of Jest or Vitest a result of its own.
static GIVES_A_RESULT: Pattern = Pattern::new(r"^mock(?:Return|Resolved|Rejected|Implementation)");

fn is_test_file(path: &PathParts) -> bool {
    TEST_STEM.is_match(path.stem) || path.is_under(&["spec", "specs"])
}

/// How surely a runner loads a file. The sure names are those of Jest's default `testMatch`.
fn discovery(path: &PathParts) -> Discovery {
    let is_named = path.stem.ends_with(".test") || path.stem.ends_with(".spec");
    if path.is_hidden() || path.is_under(&["node_modules"]) {
        Discovery::Never
    } else if (is_named || path.is_under(&["__tests__"])) && !path.is_under(&["dist"]) {
        Discovery::ByName
    } else if is_test_file(path) || path.is_under(&["test", "tests", "__tests__", "e2e", "cypress"])
    {
        Discovery::Maybe
    } else {
        Discovery::Never
    }
}

/// The test, group, helper or skip that a node is, if it is one.
fn part(node: Node) -> Option<TestPart> {
    if node.kind() == "function_declaration" {
        // `false` says that no runner picks it up.
        let helper = Declaration::named(node.field("name")?, node.range(), false);
        return Some(TestPart::Function(helper));
    }
    if let Some(runner_call) = RunnerCall::of(node) {
        return match runner_call.kind {
            RunnerCallKind::Test => Some(TestPart::Function(runner_call.declaration())),
            RunnerCallKind::Group => Some(TestPart::Group(runner_call.declaration())),
            // A hook is not listed, so that a skip inside it applies to the whole group.
            RunnerCallKind::Hook => None,
        };
    }
    let call = call(node)?;
    let skip = match call.callee {
        "this.skip" | "t.skip" | "t.todo" | "ctx.skip" | "context.skip" => Skip::Always,
        "skip" | "pending" if node.parent_kind() == "expression_statement" => Skip::Always,
        "test.skip" | "test.fixme" if call.arguments.is_empty() => Skip::Always,
        // Inside a test, the first argument is a condition: `test.skip(isMobile, "why")`.
        "test.skip" | "test.fixme" => Skip::Sometimes,
        // The test is expected to fail.
        "test.fail" => Skip::Inverted,
        _ => return None,
    };
    Some(TestPart::Skip(skip))
}

/// Whether a node is a check of `assert`, `expect`, Chai or a runner's test object.
fn is_assertion(node: Node) -> bool {
    // Chai's `expect(x).to.be.true` and `x.should.be.ok` call nothing at their end.
    if node.kind() == "member_expression" && node.parent_kind() == "expression_statement" {
        return node.text().starts_with("expect(") || node.text().contains(".should.");
    }
    let Some(call) = call(node) else {
        return false;
    };
    let root = call.root();
    let is_chai = call
        .callee
        .rsplit(')')
        .next()
        .is_some_and(|end| end.contains(".should."));
    // `match(a, b)` is an assertion and `match.at(0)` is not, but `assert.equal(a, b)` is one.
    let is_bare = BARE_ASSERTION.is_match(root)
        && (root == call.callee || root.starts_with("assert") || root.starts_with("expect"));
    is_bare
        || matches!(call.name(), "expect" | "should")
        || call.receiver() == "assert"
        || is_chai
        || (matches!(root, "t" | "tap") && CONTEXT_ASSERTION.is_match(call.name()))
}

/// Whether a node gives tests their rows, as `it.each(rows)` and the array of `[…].forEach(…)` do.
fn is_case_list(node: Node) -> bool {
    if node.kind() == "array" {
        return node.text_after().starts_with(".forEach(");
    }
    call(node).is_some_and(|call| matches!(call.name(), "each" | "for"))
}

/// What a call of Jest, Vitest, `node:test`, Sinon or testdouble replaces.
fn mock(node: Node) -> Option<Mock> {
    let call = call(node)?;
    let replaces_a_member = match (call.receiver(), call.name()) {
        ("jest" | "vi", "mock" | "doMock" | "unstable_mockModule") | ("mock", "module") => {
            // A factory that calls `requireActual` or `importOriginal` keeps the real module.
            let factory = call.argument(1);
            if ["Actual", "Original", "spy"]
                .iter()
                .any(|it| factory.contains(it))
            {
                return None;
            }
            let module = PathParts::of(unquote(call.argument(0))).stem;
            // The empty name stands for all that the module exports.
            return Some(Mock::new(module, ""));
        }
        // Without a new implementation, these two only watch the real function.
        (_, "spyOn") => {
            let next_call = node.text_after().trim_start().strip_prefix('.')?;
            GIVES_A_RESULT.is_match(next_call) || next_call.starts_with("and.return")
        }
        ("mock", "method") => call
            .arguments
            .get(2)
            .is_some_and(|it| is_function(*it) || it.is_leaf()),
        (_, "stub" | "replaceProperty") | ("sinon" | "sandbox" | "td", "replace") => true,
        _ => false,
    };
    if !replaces_a_member {
        return None;
    }
    Some(Mock::new(
        last_word(call.argument(0)),
        unquote(call.argument(1)),
    ))
}

/// What adding a statement to a test file or a `describe` block can do to the tests that are there.
/// A `Definition` can only shadow its names, a `Local` one reaches only its own file, and an
/// `Other` may have any effect.
fn statement(node: Node<'_>) -> Statement<'_> {
    match node.kind() {
        "import_statement" => import(node),
        "function_declaration"
        | "class_declaration"
        | "interface_declaration"
        | "type_alias_declaration"
            if !runs_code(node) =>
        {
            Statement::Definition(vec![node.field_text("name")])
        }
        "lexical_declaration" | "variable_declaration" => variables(node),
        "expression_statement" => node.first_child().map_or(Statement::Other, expression),
        _ => Statement::Other,
    }
}

/// Classifies an expression statement. A call that is not a runner's may have any effect.
fn expression(node: Node<'_>) -> Statement<'_> {
    // A directive such as `"use strict"` applies to its own file.
    if node.kind() == "string" {
        return Statement::Local;
    }
    // A call that is not plain, such as `it.only`, keeps the other tests from running.
    let Some(runner_call) = RunnerCall::of(node).filter(RunnerCall::is_plain) else {
        return Statement::Other;
    };
    match (runner_call.kind, runner_call.body()) {
        // A title is not a name, so a test shadows nothing.
        (RunnerCallKind::Test, _) => Statement::Definition(Vec::new()),
        (RunnerCallKind::Group, Some(body)) => Statement::Group { name: "", body },
        (RunnerCallKind::Group, None) => Statement::Other,
        (RunnerCallKind::Hook, _) => Statement::Hook,
    }
}

/// Classifies an `import` statement.
fn import(node: Node<'_>) -> Statement<'_> {
    // An import of no names is there for its side effects.
    let Some(clause) = node.child_of_kind("import_clause") else {
        return Statement::Other;
    };
    Statement::Import(imported(clause, unquote(node.field_text("source"))))
}

/// The names that an import clause or the target of a `require` binds.
fn imported<'s>(names: Node<'s>, module: &str) -> Vec<Imported<'s>> {
    let bound = names.descendants().filter(|node| {
        // `{ a as b }` binds only `b`.
        let is_renamed = node.field_name() == "name"
            && node.parent().is_some_and(|it| it.field("alias").is_some());
        matches!(
            node.kind(),
            "identifier" | "shorthand_property_identifier_pattern"
        ) && !is_renamed
    });
    bound
        .map(|name| {
            let parent = name.parent().unwrap_or(name);
            // A plain `const a = require(…)` takes the whole module, and no export by name.
            let original = if name == names {
                None
            } else {
                parent.field("name").or(parent.field("key"))
            };
            Imported {
                name: name.text(),
                // This is only compared, to tell whether a name still means the same thing.
                origin: format!(
                    "{module} {} {}",
                    parent.kind(),
                    original.map_or("", Node::text)
                ),
            }
        })
        .collect()
}

/// Classifies a `const`, `let` or `var`: as an import if it only has `require`s, and as a
/// definition if it runs no code.
fn variables(declaration: Node<'_>) -> Statement<'_> {
    let mut imports = Vec::new();
    let mut names = Vec::new();
    for declarator in declaration.children() {
        let Some(target) = declarator.field("name") else {
            return Statement::Other;
        };
        match declarator.field("value") {
            Some(value) if is_require(value) => {
                imports.extend(imported(target, &value.text().replace('\'', "\"")));
            }
            Some(value) if runs_code(value) => return Statement::Other,
            _ if target.is_leaf() => names.push(last_word(target.text())),
            _ => return Statement::Other,
        }
    }
    match (imports.is_empty(), names.is_empty()) {
        (true, _) => Statement::Definition(names),
        (false, true) => Statement::Import(imports),
        (false, false) => Statement::Other,
    }
}

/// Whether evaluating the node calls or assigns anything. The body of a function does not run yet.
/// To build a `Map`, `Set`, `Date` or `RegExp` does not count.
fn runs_code(node: Node) -> bool {
    let mut skip_until = 0;
    for inner in node.descendants() {
        if inner.index() < skip_until {
            continue;
        }
        if is_function(inner) {
            skip_until = inner.index_after();
        } else if inner.kind().ends_with("assignment_expression")
            || call(inner)
                .is_some_and(|call| !matches!(call.callee, "Map" | "Set" | "Date" | "RegExp"))
        {
            return true;
        }
    }
    false
}
