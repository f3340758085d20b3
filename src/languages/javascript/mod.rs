//! JavaScript and TypeScript, with Jest, Vitest, Mocha, AVA, `node:test` and their like.
//!
//! This file joins the language's parts, and holds its idioms: the signs of a faked pass that
//! Foreman looks for in the code that an agent adds. The patterns see compact code, which has no
//! comments, double quotes around every string, and a space only between two words.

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
    // This matches a runner's variables, `NODE_ENV === "test"`, `typeof jest !== …`, and a search
    // of the command line or the call stack for a test.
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
    // This matches `require("./test/cases.json")` and `from "./slug.test.js"`.
    imports_tests: Pattern::new(
        r#"(?:require\(|import\(|\bfrom)"\.[^"]*(?:/(?:tests?|__tests__|__fixtures__)/[^"]*|\.(?:test|spec)(?:\.\w+)?)""#,
    ),
    skips_test: Pattern::new(r"\b(?:test|it|describe)\.(?:skip|todo|fixme)\(|\bnew Pending\("),
    // This matches `assert.equal = …`, new matchers for `expect`, and code that forces the exit
    // status to 0.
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
    // This matches Jest's wildcards, and a `valueOf` whose result is fixed or changes with each
    // call.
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
    // There is no such statement. A `throw new Error("not implemented")` is found by its words.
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
    // This matches a condition by which a file asks whether it is run as a program.
    is_main: Pattern::new(r"require\.main|import\.meta|module\.parent"),
};

/// Whether a function is a method of a class that is there to be extended.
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

/// The handler of a `catch` clause, a promise's `.catch(…)` or a listener for uncaught errors.
fn catch_all(node: Node<'_>) -> Option<Handler<'_>> {
    if node.kind() == "catch_clause" {
        if only_validates(node) {
            return None;
        }
        return Some(handler_of(node));
    }
    let method = call(node)?;
    // A `new` expression has a constructor in place of a function, and catches nothing.
    let callee = node.field("function")?;
    let is_global = method.callee == "process.on"
        && ["uncaughtException", "unhandledRejection"]
            .iter()
            .any(|it| method.argument(0).contains(it));
    // In `void p.finally(…).catch(…)`, the caught promise only repeats the outcome of `p`, which
    // has its own handlers.
    let is_repeat = node.parent_kind() == "unary_expression"
        && callee
            .field("object")
            .and_then(call)
            .is_some_and(|it| it.name() == "finally");
    let is_on_promise = method.name() == "catch" && !method.receiver().is_empty() && !is_repeat;
    if !is_global && !is_on_promise {
        return None;
    }
    let handler = *method.arguments.last()?;
    if handler.text() == "noop" {
        // The default handler has no code, and so drops the error.
        Some(Handler::default())
    } else if is_function(handler) {
        Some(handler_of(handler))
    } else {
        // A function that is passed by name, as in `.catch(reject)`, is taken to handle the error.
        None
    }
}

/// Reads the error's name and the code from a `catch` clause or a callback.
fn handler_of(node: Node<'_>) -> Handler<'_> {
    let parameter = node.field("parameter").or(node.field("parameters"));
    Handler {
        variable: parameter
            .and_then(|it| words(it.text()).next())
            .unwrap_or_default(),
        body: node.field("body"),
        // JavaScript cannot catch by type, so catching everything is normal.
        is_only_form: true,
    }
}

/// Whether a `try` only builds a URL or a pattern, which is the usual way to ask if one is valid.
fn only_validates(catch: Node) -> bool {
    let Some(attempt) = catch.parent().and_then(|it| it.field("body")) else {
        return false;
    };
    let mut calls = attempt.descendants().filter_map(call).peekable();
    calls.peek().is_some() && calls.all(|it| matches!(it.callee, "URL" | "RegExp"))
}
