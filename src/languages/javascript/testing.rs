//! Tests, skips, assertions and mocks in the JavaScript runners.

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
    // A JUnit or TAP report of these runners may not name the file at all.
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
static BARE_ASSERTION: Pattern = Pattern::new(
    r"^(?:assert\w*|expect\w*|ok|throws|rejects|(?:not|deep|strict)\w*Equal|equal|match)$",
);
static GIVES_A_RESULT: Pattern = Pattern::new(r"^mock(?:Return|Resolved|Rejected|Implementation)");

fn is_test_file(path: &PathParts) -> bool {
    TEST_STEM.is_match(path.stem) || path.is_under(&["spec", "specs"])
}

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

fn part(node: Node) -> Option<TestPart> {
    if node.kind() == "function_declaration" {
        let helper = Declaration::named(node.field("name")?, node.range(), false);
        return Some(TestPart::Function(helper));
    }
    if let Some(runner_call) = RunnerCall::of(node) {
        return match runner_call.kind {
            RunnerCallKind::Test => Some(TestPart::Function(runner_call.declaration())),
            RunnerCallKind::Group => Some(TestPart::Group(runner_call.declaration())),
            RunnerCallKind::Hook => None,
        };
    }
    let call = call(node)?;
    let skip = match call.callee {
        "this.skip" | "t.skip" | "t.todo" | "ctx.skip" | "context.skip" => Skip::Always,
        "skip" | "pending" if node.parent_kind() == "expression_statement" => Skip::Always,
        "test.skip" | "test.fixme" if call.arguments.is_empty() => Skip::Always,
        "test.skip" | "test.fixme" => Skip::Sometimes,
        "test.fail" => Skip::Inverted,
        _ => return None,
    };
    Some(TestPart::Skip(skip))
}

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
    BARE_ASSERTION.is_match(root)
        && (root == call.callee || root.starts_with("assert") || root.starts_with("expect"))
        || matches!(call.name(), "expect" | "should")
        || call.receiver() == "assert"
        || is_chai
        || (matches!(root, "t" | "tap") && CONTEXT_ASSERTION.is_match(call.name()))
}

fn is_case_list(node: Node) -> bool {
    if node.kind() == "array" {
        return node.text_after().starts_with(".forEach(");
    }
    call(node).is_some_and(|call| matches!(call.name(), "each" | "for"))
}

fn mock(node: Node) -> Option<Mock> {
    let call = call(node)?;
    let member = || Mock::new(last_word(call.argument(0)), unquote(call.argument(1)));
    match (call.receiver(), call.name()) {
        ("jest" | "vi", "mock" | "doMock" | "unstable_mockModule") | ("mock", "module") => {
            let factory = call.argument(1);
            let keeps_the_rest = ["Actual", "Original", "spy"]
                .iter()
                .any(|it| factory.contains(it));
            let module = PathParts::of(unquote(call.argument(0))).stem;
            (!keeps_the_rest).then(|| Mock::new(module, ""))
        }
        // Without a new implementation, these only watch the real function.
        (_, "spyOn") => {
            let next_call = node.text_after().trim_start().strip_prefix('.')?;
            (GIVES_A_RESULT.is_match(next_call) || next_call.starts_with("and.return")).then(member)
        }
        ("mock", "method") => call
            .arguments
            .get(2)
            .filter(|it| is_function(**it) || it.is_leaf())
            .map(|_| member()),
        (_, "stub" | "replaceProperty") | ("sinon" | "sandbox" | "td", "replace") => Some(member()),
        _ => None,
    }
}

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

fn expression(node: Node<'_>) -> Statement<'_> {
    if node.kind() == "string" {
        return Statement::Local;
    }
    let Some(runner_call) = RunnerCall::of(node).filter(RunnerCall::is_plain) else {
        return Statement::Other;
    };
    match (runner_call.kind, runner_call.body()) {
        (RunnerCallKind::Test, _) => Statement::Definition(Vec::new()),
        (RunnerCallKind::Group, Some(body)) => Statement::Group { name: "", body },
        (RunnerCallKind::Group, None) => Statement::Other,
        (RunnerCallKind::Hook, _) => Statement::Hook,
    }
}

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
            let original = parent
                .field("name")
                .or(parent.field("key"))
                .filter(|_| name != names);
            Imported {
                name: name.text(),
                origin: format!(
                    "{module} {} {}",
                    parent.kind(),
                    original.map_or("", Node::text)
                ),
            }
        })
        .collect()
}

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
