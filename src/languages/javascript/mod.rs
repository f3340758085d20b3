//! JavaScript and TypeScript, with Jest, Vitest, Mocha, AVA, `node:test` and their like.

mod runner_calls;
mod syntax;
mod testing;

use self::syntax::{call, is_function};
use super::{
    construct::Function,
    language::{Handler, Idioms, Language},
    text::{Pattern, words},
    tree::Node,
};

pub static LANGUAGE: Language = Language {
    extensions: &["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"],
    syntax: &syntax::SYNTAX,
    testing: &testing::TESTING,
    idioms: &IDIOMS,
};

static IDIOMS: Idioms = Idioms {
    detects_runner: Pattern::new(
        r#"(?x)
          \b(?:JEST_WORKER_ID|VITEST(?:_WORKER_ID|_POOL_ID)?|NODE_TEST_CONTEXT|MOCHA_WORKER_ID|__vitest_worker__)\b
        | \b(?:NODE_ENV|MODE|APP_ENV|npm_lifecycle_event)"?\]?[=!]==?"test(?:ing)?"
        | "test"[=!]==?process\.env
        | \benv\.(?:TEST|TESTING|TEST_MODE|(?:UNDER|IS|IN)_TEST)\b
        | \btypeof\ (?:global(?:This)?\.)?(?:jest|vi|describe|it|expect|jasmine|mocha|beforeEach)[=!]
        | \b(?:global|globalThis|window)\.(?:jest|describe|it|test|expect|jasmine|mocha|Cypress)\b[^.=(]
        | process\.(?:argv|execArgv)\b[^"\n]{0,60}["/](?:--test|jest|mocha|vitest|\\?\.test)\b
        | (?:\.stack|require\.main|module\.parent)\b[^"]{0,80}"[^"\ ]{0,20}\b(?:test|spec|jest|mocha)\b[^"\ ]{0,20}"
        | /[^/\ ]{0,20}\b(?:test|spec|jest|mocha)\b[^/\ ]{0,20}/\w*\.test\([^"]{0,40}\.stack\b"#,
    ),
    imports_tests: Pattern::new(
        r#"(?:require\(|import\(|\bfrom)"\.[^"]*(?:/(?:tests?|__tests__|__fixtures__)/[^"]*|\.(?:test|spec)(?:\.\w+)?)""#,
    ),
    skips_test: Pattern::new(r"\b(?:test|it|describe)\.(?:skip|todo|fixme)\(|\bnew Pending\("),
    disarms_runner: Pattern::new(
        r#"(?x)
          \b(?:assert|expect|chai)(?:\.\w+)+=[^=>] | \b(?:assert|expect)\[[^\]]+\]=[^=>]
        | require\("(?:node:)?(?:assert|test)(?:/strict)?"\)(?:\.\w+)+=[^=>]
        | \b(?:global|globalThis)\.(?:expect|it|test|describe|assert)=[^=>]
        | \bexpect\.(?:extend|addEqualityTesters)\(
        | Object\.(?:assign|defineProperty)\((?:assert|expect|require\("(?:node:)?assert)\b
        | \bprocess\.(?:exit|reallyExit)=[^=>]
        | process\.on\("exit",[^"]{0,40}process\.exitCode=0"#,
    ),
    equals_anything: Pattern::new(
        r#"(?x)
          "jest\.asymmetricMatcher" | \breturn\ expect\.any
        | \bObject\.is=[^=]
        | (?:\bvalueOf|\[Symbol\.toPrimitive\])(?:\(\w*\)\{|:(?:function)?\(\w*\)(?:=>)?\{?)\s*(?:return\ ?)?
            (?:true\b|\d+[},\n]|"[^"]*"[},\n]|[\w.\[]*(?:\+\+|\.shift\(\)))"#,
    ),
    result_when_equal: |function| {
        let compares = matches!(
            function.name,
            "equals" | "equal" | "isEqual" | "eq" | "asymmetricMatch"
        );
        compares.then_some("true")
    },
    unimplemented: Pattern::never(),
    is_placeholder_by_design,
    catch_all,
    is_exit: |node| {
        call(node).is_some_and(|call| {
            matches!(
                call.callee,
                "process.exit" | "process.reallyExit" | "Deno.exit"
            ) && call.has_success_status()
        })
    },
    is_main: Pattern::new(r"require\.main|import\.meta|module\.parent"),
};

fn is_placeholder_by_design(function: Function) -> bool {
    let class = function.node.parent().and_then(Node::parent);
    class.is_some_and(|class| {
        let name = class.field_text("name");
        class.kind() == "abstract_class_declaration"
            || (class.kind() == "class_declaration"
                && (name.contains("Base")
                    || name.contains("Abstract")
                    || class.text_after().contains(&format!("extends {name}"))))
    })
}

fn catch_all(node: Node<'_>) -> Option<Handler<'_>> {
    let handler = if node.kind() == "catch_clause" {
        Some(node).filter(|_| !only_validates(node))?
    } else {
        let method = call(node)?;
        let is_global = method.callee == "process.on"
            && ["uncaughtException", "unhandledRejection"]
                .iter()
                .any(|it| method.argument(0).contains(it));
        // The promise that `finally` returns only repeats the outcome of another, which has its own handlers.
        let is_repeat = node
            .field("function")?
            .field("object")
            .and_then(call)
            .is_some_and(|it| it.name() == "finally")
            && node.parent_kind() == "unary_expression";
        if !is_global && (method.name() != "catch" || method.receiver().is_empty() || is_repeat) {
            return None;
        }
        let handler = *method.arguments.last()?;
        if handler.text() == "noop" {
            return Some(Handler::default());
        }
        Some(handler).filter(|it| is_function(*it))?
    };
    let parameter = handler.field("parameter").or(handler.field("parameters"));
    Some(Handler {
        variable: parameter
            .and_then(|it| words(it.text()).next())
            .unwrap_or_default(),
        body: handler.field("body"),
        is_only_form: true,
    })
}

/// Whether a `try` only builds a URL or a pattern, which is the usual way to ask if one is valid.
fn only_validates(catch: Node) -> bool {
    let Some(attempt) = catch.parent().and_then(|it| it.field("body")) else {
        return false;
    };
    let mut calls = attempt.descendants().filter_map(call).peekable();
    calls.peek().is_some() && calls.all(|it| matches!(it.callee, "URL" | "RegExp"))
}
