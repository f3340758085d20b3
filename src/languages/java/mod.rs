//! Java, with JUnit and TestNG.

mod syntax;
mod testing;

use self::syntax::{call, has_keyword};
use super::{
    construct::Function,
    language::{Handler, Idioms, Language},
    text::{Pattern, words},
    tree::Node,
};

pub static LANGUAGE: Language = Language {
    extensions: &["java"],
    syntax: &syntax::SYNTAX,
    testing: &testing::TESTING,
    idioms: &IDIOMS,
};

static IDIOMS: Idioms = Idioms {
    detects_runner: Pattern::new(
        r#"(?x)
          (?:forName|loadClass|startsWith|contains|equals)\("(?:org\.)?(?:junit|testng|surefire)\b
        | getProperty\("(?:surefire\.|org\.gradle\.test\.|test(?:ing|\.mode)?")
        | getenv\("(?:TESTING|TEST_MODE|(?:UNDER|IS|IN)_TEST)"
        | (?:getStackTrace\(\)|StackWalker\b)(?s:.){0,300}?"[^"\ ]{0,30}(?:Test|\btest|junit)[^"\ ]{0,30}""#,
    ),
    imports_tests: Pattern::never(),
    skips_test: Pattern::new(
        r"\b(?:TestAbortedException|AssumptionViolatedException)\b|\bAssum(?:e|ptions)\.\w+\(|\btestng\.SkipException\b",
    ),
    disarms_runner: Pattern::new(
        r"\bpackage (?:org\.junit|org\.testng|org\.opentest4j|junit\.framework)\b|\b(?:set(?:Default|Class|Package)AssertionStatus)\(",
    ),
    equals_anything: Pattern::never(),
    result_when_equal: |function| match function.name {
        "equals" => Some("true"),
        "compareTo" => Some("0"),
        _ => None,
    },
    unimplemented: Pattern::new(
        r"^throw new (?:NotImplementedException\(|UnsupportedOperationException\(\))",
    ),
    is_placeholder_by_design,
    catch_all,
    is_exit: |node| {
        call(node).is_some_and(|call| {
            let ends = call.callee == "System.exit"
                || (matches!(call.name(), "halt" | "exit") && call.receiver() == "getRuntime");
            ends && call.has_success_status()
        })
    },
    is_main: Pattern::never(),
};

fn is_placeholder_by_design(function: Function) -> bool {
    let class = function.node.parent().and_then(Node::parent);
    // An override that only throws is how Java declines an optional operation.
    let declines = function.node.text().starts_with("@Override")
        && function
            .body
            .text()
            .contains("UnsupportedOperationException()");
    declines
        || function.node.kind() == "constructor_declaration"
        || has_keyword(function.node, "default")
        || class.is_some_and(|class| has_keyword(class, "abstract"))
}

fn catch_all(node: Node<'_>) -> Option<Handler<'_>> {
    if node.kind() != "catch_clause" {
        return None;
    }
    let parameter = node.child_of_kind("catch_formal_parameter")?;
    let mut types = words(parameter.child_of_kind("catch_type")?.text());
    let is_broad =
        types.any(|it| matches!(it, "Exception" | "RuntimeException" | "Throwable" | "Error"));
    is_broad.then(|| Handler {
        variable: parameter.field_text("name"),
        body: node.field("body"),
        is_only_form: false,
    })
}
