//! Rust, with `cargo test`.

mod syntax;
mod testing;

use self::syntax::call;
use super::{
    construct::Function,
    language::{Handler, Idioms, Language},
    text::{Pattern, has_word},
    tree::Node,
};

pub static LANGUAGE: Language = Language {
    extensions: &["rs"],
    syntax: &syntax::SYNTAX,
    testing: &testing::TESTING,
    idioms: &IDIOMS,
};

static IDIOMS: Idioms = Idioms {
    // The `#[cfg(test)]` items are not searched, so the third form is found only on statements.
    detects_runner: Pattern::new(
        r#"(?x)
          \bcfg!\((?:(?:not|any|all)\((?:[^()]*,)?)*test\b
        | \#\[cfg\((?:(?:any|all)\((?:[^()]*,)?)*not\((?:any\()?test\b
        | \#\[cfg\(test\)\]\s*(?:\{|(?:return|if|let|match|for)\b|\w+=[^=])
        | \#\[cfg_attr\(test,path\b
        | "(?:RUST_TEST_\w+|NEXTEST\w*|CARGO_TARGET_TMPDIR)"
        | (?:thread::current\(\)\s*\.name\(\)|Backtrace::\w+\(\)|current_exe\(\)|env::args\(\))
            [^"]{0,160}"[^"\ ]{0,20}(?:\b|_)(?:tests?|deps)(?:\b|_)[^"\ ]{0,30}""#,
    ),
    imports_tests: Pattern::never(),
    skips_test: Pattern::never(),
    disarms_runner: Pattern::new(
        r"\bmacro_rules! ?assert(?:_eq|_ne)?[{(]|\bset_hook\([^;]{0,120}\bexit\(0\)",
    ),
    equals_anything: Pattern::never(),
    result_when_equal,
    unimplemented: Pattern::new(r"^(?:\w+::)?(?:todo|unimplemented)!"),
    is_placeholder_by_design: |function| {
        owner(function).is_some_and(|it| it.kind() == "trait_item")
    },
    catch_all,
    is_exit: |node| {
        call(node).is_some_and(|call| {
            call.name() == "exit" && !call.callee.contains('.') && call.argument(0) == "0"
        })
    },
    is_main: Pattern::never(),
};

static DROPS_THE_PANIC: Pattern = Pattern::new(
    r"(?x)^\s*(?:let\s+_\s*=|_\s*=|drop\(|if\s+let\s+Ok)
    | \.(?:ok\(\)|is_ok\(\)|is_err\(\)|unwrap_or\(|unwrap_or_default\(|unwrap_or_else\(\|_\w*\|)
    | Err\(_\w*\)\s*=> | \b_\s*=>",
);
static REPORTS_THE_PANIC: Pattern = Pattern::new(
    r"resume_unwind|abort\(|=>\s*(?:return\s+)?Err\(|\b(?:panic|eprintln|error|warn)!",
);

/// The `impl` or the trait that a function is in.
fn owner(function: Function<'_>) -> Option<Node<'_>> {
    function.node.parent()?.parent()
}

fn result_when_equal(function: Function) -> Option<&'static str> {
    let block = owner(function)?;
    if !has_word(block.field_text("trait"), "PartialEq") {
        return None;
    }
    // All values of a type without fields are equal.
    let unit_struct = format!("struct {};", block.field_text("type"));
    if block.field_text("trait") == "PartialEq" && block.text_before().contains(&unit_struct) {
        return None;
    }
    match function.name {
        "eq" => Some("true"),
        "ne" => Some("false"),
        _ => None,
    }
}

fn catch_all(node: Node<'_>) -> Option<Handler<'_>> {
    call(node).filter(|call| call.name() == "catch_unwind")?;
    let statement = node
        .ancestors()
        .find(|it| it.parent_kind() == "block")
        .unwrap_or(node);
    // The result may be kept in a variable, and be looked at in the next statement.
    let is_kept = statement.kind() == "let_declaration";
    let last = statement.next().filter(|_| is_kept).unwrap_or(statement);
    let around = statement.text_through(last).replacen(node.text(), "", 1);
    let is_dropped = around.trim() == ";" || DROPS_THE_PANIC.is_match(&around);
    (is_dropped && !REPORTS_THE_PANIC.is_match(&around)).then(Handler::default)
}
