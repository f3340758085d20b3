//! Tests, skips, assertions and mocks in the JavaScript runners.

use super::{
    runner_calls::{Kind, RunnerCall},
    statements::statement,
    syntax::{call, is_function},
};
use crate::languages::{
    testing::{Declaration, Discovery, Mock, Skip, TestPart, Testing},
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
            Kind::Test => Some(TestPart::Function(runner_call.declaration())),
            Kind::Group => Some(TestPart::Group(runner_call.declaration())),
            Kind::Hook => None,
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
