//! Go, with `go test`, testify and Ginkgo.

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
    detects_runner: Pattern::new(
        r#"(?x)
          \btesting\.(?:Testing|Short|Verbose)\(\) | \bLookup\("test\.
        | os\.Args\b[^"]{0,100}"(?:\.test(?:\.exe)?|-test\.\w*|/_test/)"
        | os\.Executable\(\)[^"]{0,160}"\.test"
        | (?:Getenv|LookupEnv)\("(?:GO_TEST\w*|TESTING|TEST_MODE|(?:UNDER|IS|IN)_TEST)"
        | Getenv\("\w+"\)[=!]="test(?:ing)?"
        | (?:runtime\.(?:Callers?|Stack)|debug\.Stack)\((?s:.){0,300}?"[^"\ ]{0,20}(?:_test\.go|testing\.|\.Test)"#,
    ),
    imports_tests: Pattern::never(),
    skips_test: Pattern::new(r"\bt\.Skip(?:f|Now)?\("),
    disarms_runner: Pattern::new(r#"\bflag\.Set\("test\.|os\.Args=[^=][^\n]{0,60}"-test\."#),
    equals_anything: Pattern::never(),
    result_when_equal: |function| match function.name {
        "Equal" | "Equals" | "Is" => Some("true"),
        "Compare" | "Cmp" => Some("0"),
        _ => None,
    },
    unimplemented: Pattern::never(),
    // gRPC's convention for the defaults that a server embeds.
    is_placeholder_by_design: |function| {
        function
            .node
            .field_text("receiver")
            .contains("Unimplemented")
    },
    catch_all,
    is_exit,
    is_main: Pattern::never(),
};

fn catch_all(node: Node<'_>) -> Option<Handler<'_>> {
    call(node).filter(|call| call.callee == "recover")?;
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
        _ => return None,
    };
    Some(Handler {
        variable,
        body,
        is_only_form: false,
    })
}

fn is_exit(node: Node) -> bool {
    if node.kind() == "function_declaration" && node.field_text("name") == "TestMain" {
        // It returns without running the tests, or handing them to something that does.
        let tests = words(node.field_text("parameters"))
            .next()
            .unwrap_or_default();
        return !words(node.field_text("body")).any(|word| word == tests);
    }
    call(node).is_some_and(|call| {
        matches!(call.callee, "os.Exit" | "syscall.Exit") && call.has_success_status()
    })
}
