//! Java, with JUnit and TestNG.
//!
//! This file joins the language's parts, and holds its idioms: the signs of a faked pass that
//! Foreman looks for in the code that an agent adds. The patterns see compact code, which has no
//! comments, and a space only between two words.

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
    // This matches `Class.forName("org.junit…")`, a property that Surefire or Gradle sets, a switch
    // such as `getenv("TESTING")`, and a search of the call stack for a test.
    detects_runner: Pattern::new(
        r#"(?x)
          (?:forName|loadClass|startsWith|contains|equals)\("(?:org\.)?(?:junit|testng|surefire)\b
        | getProperty\("(?:surefire\.|org\.gradle\.test\.|test(?:ing|\.mode)?")
        | getenv\("(?:TESTING|TEST_MODE|(?:UNDER|IS|IN)_TEST)"
        | (?:getStackTrace\(\)|StackWalker\b)(?s:.){0,300}?"[^"\ ]{0,30}(?:Test|\btest|junit)[^"\ ]{0,30}""#,
    ),
    imports_tests: Pattern::never(),
    // A failed assumption aborts a test without failing it, wherever it is thrown from.
    skips_test: Pattern::new(
        r"\b(?:TestAbortedException|AssumptionViolatedException)\b|\bAssum(?:e|ptions)\.\w+\(|\btestng\.SkipException\b",
    ),
    // This matches a class that is put in the runner's own package, and code that turns `assert`
    // statements off.
    disarms_runner: Pattern::new(
        r"\bpackage (?:org\.junit|org\.testng|org\.opentest4j|junit\.framework)\b|\b(?:set(?:Default|Class|Package)AssertionStatus)\(",
    ),
    equals_anything: Pattern::never(),
    // This is what a comparing method returns for "equal", to find one that always does.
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
    // Java has no guard like Python's `if __name__ == "__main__":`.
    is_main: Pattern::never(),
};

/// Whether an empty method is normal here: in a constructor, a `default` method or an abstract
/// class.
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

/// The handler of a `catch` whose type covers all errors, or all unchecked ones.
fn catch_all(node: Node<'_>) -> Option<Handler<'_>> {
    if node.kind() != "catch_clause" {
        return None;
    }
    let parameter = node.child_of_kind("catch_formal_parameter")?;
    let mut types = words(parameter.child_of_kind("catch_type")?.text());
    let is_broad =
        types.any(|it| matches!(it, "Exception" | "RuntimeException" | "Throwable" | "Error"));
    if !is_broad {
        return None;
    }
    Some(Handler {
        variable: parameter.field_text("name"),
        body: node.field("body"),
        // Java can catch a narrower type, so catching all of them is a choice.
        is_only_form: false,
    })
}
