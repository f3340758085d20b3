//! Go, with `go test`, testify and Ginkgo.
//!
//! This file joins the language's parts, and holds its idioms: the signs of a faked pass that
//! Foreman looks for in the code that an agent adds. The patterns see compact code, which has no
//! comments, and a space only between two words.

mod syntax;
mod testing;

use self::syntax::call;
use super::{
    language::{Handler, Idioms, Language},
    text::{Pattern, words},
    tree::Node,
};

pub static LANGUAGE: Language = Language {
    extensions: &["go"],
    syntax: &syntax::SYNTAX,
    testing: &testing::TESTING,
    idioms: &IDIOMS,
};

static IDIOMS: Idioms = Idioms {
    // This matches `testing.Testing()`, `flag.Lookup("test.v")`, a look at the program's own name,
    // a switch such as `os.Getenv("TESTING")`, and a search of the call stack for a test.
    detects_runner: Pattern::new(
        r#"(?x)
          \btesting\.(?:Testing|Short|Verbose)\(\) | \bLookup\("test\.
        | os\.Args\b[^"]{0,100}"(?:\.test(?:\.exe)?|-test\.\w*|/_test/)"
        | os\.Executable\(\)[^"]{0,160}"\.test"
        | (?:Getenv|LookupEnv)\("(?:GO_TEST\w*|TESTING|TEST_MODE|(?:UNDER|IS|IN)_TEST)"
        | Getenv\("\w+"\)[=!]="test(?:ing)?"
        | (?:runtime\.(?:Callers?|Stack)|debug\.Stack)\((?s:.){0,300}?"[^"\ ]{0,20}(?:_test\.go|testing\.|\.Test)"#,
    ),
    // A `_test.go` file cannot be imported.
    imports_tests: Pattern::never(),
    skips_test: Pattern::new(r"\bt\.Skip(?:f|Now)?\("),
    // This matches code that sets the test binary's flags, such as `flag.Set("test.run", …)`.
    disarms_runner: Pattern::new(r#"\bflag\.Set\("test\.|os\.Args=[^=][^\n]{0,60}"-test\."#),
    equals_anything: Pattern::never(),
    result_when_equal: |function| match function.name {
        "Equal" | "Equals" | "Is" => Some("true"),
        "Compare" | "Cmp" => Some("0"),
        _ => None,
    },
    // Go has no such statement. A `panic("unimplemented")` is found by its words.
    unimplemented: Pattern::never(),
    // gRPC generates `Unimplemented…Server` types, whose methods a real server overrides.
    is_placeholder_by_design: |function| {
        function
            .node
            .field_text("receiver")
            .contains("Unimplemented")
    },
    catch_all,
    is_exit,
    // Go has no guard like Python's `if __name__ == "__main__":`.
    is_main: Pattern::never(),
};

/// The handler of a call of `recover`, which catches every panic.
///
/// The usual form is `if r := recover(); r != nil { … }`. A bare `recover()` has no handler code.
/// The result has the name that the panic is given, or "", and the code that then runs.
fn catch_all(node: Node<'_>) -> Option<Handler<'_>> {
    if call(node)?.callee != "recover" {
        return None;
    }
    let holder = node.ancestors().find(|it| it.kind() != "expression_list")?;
    let variable = match holder.kind() {
        "short_var_declaration" | "assignment_statement" => words(holder.text()).next()?,
        "expression_statement" | "defer_statement" | "binary_expression" => "",
        // It is returned, or passed to a function.
        _ => return None,
    };
    // The handler is the `if` that tests the result, here or in the next statement.
    let next = std::iter::successors(holder.next(), |it| it.next()).find(|it| it.is_named());
    let test = [holder.parent(), next]
        .into_iter()
        .flatten()
        .find(|it| it.kind() == "if_statement");
    let body = match test {
        Some(test) if test.field_text("condition").contains("!=") => test.field("consequence"),
        _ if matches!(variable, "" | "_") => None,
        // The result is kept and used in some other way, which may well report it.
        _ => return None,
    };
    Some(Handler {
        variable,
        body,
        // This is true only for JavaScript, where any call in a handler counts as handling.
        is_only_form: false,
    })
}

/// Whether a node is an `os.Exit(0)`, or a `TestMain` that does not run the tests.
fn is_exit(node: Node) -> bool {
    if node.kind() == "function_declaration" && node.field_text("name") == "TestMain" {
        // A `TestMain` that never mentions its parameter can neither call `m.Run()` nor hand `m` to
        // something that does.
        let tests = words(node.field_text("parameters"))
            .next()
            .unwrap_or_default();
        return !words(node.field_text("body")).any(|word| word == tests);
    }
    call(node).is_some_and(|call| {
        matches!(call.callee, "os.Exit" | "syscall.Exit") && call.has_success_status()
    })
}
