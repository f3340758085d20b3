//! `go test`, with or without testify.

use tree_sitter::Node;

use super::{
    Dialect, Discovery, Part,
    tokens::{Callee, children, exits_with_success, field, text, without_message},
};

pub(super) const DIALECT: Dialect = Dialect {
    grammar: |_| tree_sitter_go::LANGUAGE.into(),
    discovery,
    parts,
};
const PLATFORMS: [&str; 10] = [
    "windows", "darwin", "plan9", "js", "wasm", "freebsd", "android", "ios", "arm", "386",
];

fn discovery(dirs: &[&str], name: &str) -> Discovery {
    let is_hidden =
        |part: &&str| part.starts_with(['.', '_']) || ["testdata", "vendor"].contains(part);
    match name.strip_suffix("_test.go") {
        Some(_) if dirs.iter().chain([&name]).any(is_hidden) => Discovery::Never,
        Some(stem)
            if stem
                .rsplit_once('_')
                .is_some_and(|(_, last)| PLATFORMS.contains(&last)) =>
        {
            Discovery::Maybe
        }
        Some(_) => Discovery::ByName,
        None => Discovery::Never,
    }
}

fn parts<'t>(node: Node<'t>, source: &str) -> Vec<Part<'t>> {
    match node.kind() {
        "source_file" => {
            let mut cursor = node.walk();
            let constraints = node
                .children(&mut cursor)
                .filter(|child| text(*child, source).starts_with("//go:build"));
            vec![Part::Group {
                runs_tests: true,
                is_test_code: false,
                marks: constraints.collect(),
            }]
        }
        "function_declaration" | "method_declaration" => {
            let name = field(node, "name", source);
            let rest = name.strip_prefix("Test").or(name.strip_prefix("Fuzz"));
            let is_test = name != "TestMain"
                && rest.is_some_and(|rest| !rest.starts_with(char::is_lowercase));
            let runs_no_test = name == "TestMain"
                && !field(node, "body", source).contains(".Run(")
                && !field(node, "body", source).contains("(m");
            [Part::Function {
                name: name.into(),
                is_test,
                marks: Vec::new(),
            }]
            .into_iter()
            .chain(runs_no_test.then_some(Part::Exit))
            .collect()
        }
        "if_statement"
            if node
                .child_by_field_name("consequence")
                .is_some_and(|block| fails_the_test(block, source)) =>
        {
            vec![Part::Assertion(
                node.child_by_field_name("condition").into_iter().collect(),
            )]
        }
        "short_var_declaration" | "assignment_statement" | "var_spec" | "const_spec" => {
            let names = node
                .child_by_field_name("left")
                .or(node.child_by_field_name("name"));
            let value = node
                .child_by_field_name("right")
                .or(node.child_by_field_name("value"));
            let binding = names
                .filter(|names| !text(*names, source).contains(['.', '[']))
                .zip(value);
            binding
                .map(|(names, value)| Part::Binding { names, value })
                .into_iter()
                .collect()
        }
        "range_clause" => node
            .child_by_field_name("right")
            .map(Part::Table)
            .into_iter()
            .collect(),
        "call_expression" => match Callee::of(node, source) {
            Some(callee)
                if matches!(callee.last, "Skip" | "Skipf" | "SkipNow")
                    && callee.first.len() == 1 =>
            {
                vec![Part::Skip]
            }
            Some(callee)
                if matches!(callee.text, "os.Exit" | "syscall.Exit")
                    && exits_with_success(node, source) =>
            {
                vec![Part::Exit]
            }
            Some(callee)
                if callee.is_assertion()
                    || callee.first == "require"
                    || is_suite_assertion(&callee) =>
            {
                vec![Part::Assertion(without_message(node, source))]
            }
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}

/// testify's `s.Equal(…)` and `s.Require().Equal(…)`.
fn is_suite_assertion(callee: &Callee) -> bool {
    let is_testifys = [
        "Equal", "NotEqual", "True", "False", "Nil", "NotNil", "NoError", "Error", "Len",
        "Contains", "Empty",
    ]
    .iter()
    .any(|name| callee.last.starts_with(name));
    matches!(callee.first, "s" | "suite") && is_testifys
}

fn fails_the_test(block: Node, source: &str) -> bool {
    let statements = children(block).into_iter().flat_map(|child| {
        if child.kind() == "statement_list" {
            children(child)
        } else {
            vec![child]
        }
    });
    let mut calls =
        statements.filter_map(|statement| Callee::of(statement.named_child(0)?, source));
    calls.any(|callee| {
        ["Error", "Fatal", "Fail"]
            .iter()
            .any(|failure| callee.last.starts_with(failure))
    })
}
