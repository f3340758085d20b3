//! How Go is read and changed.
//!
//! This maps the node kinds of tree-sitter-go 0.25 to the constructs that all languages share. It
//! also says which comments the Go tools obey, and how to write a mutant: a copy of the code with
//! one deliberate fault, for the tests to catch.

use crate::languages::{
    construct::{CallExpression, Construct, Function, Literal},
    language::{EmptyBody, Syntax, is_trailing_comma},
    text::Pattern,
    tree::Node,
};

pub static SYNTAX: Syntax = Syntax {
    grammar: |_| tree_sitter_go::LANGUAGE.into(),
    construct,
    // A formatter may add or drop these tokens, so they are no change of code.
    is_optional: |token| token.kind() == ";" || is_trailing_comma(token),
    active_comments,
    // The last expression of a block is not the block's value, as it would be in Rust.
    has_tail_expressions: false,
    empty_function,
    negate: |condition| Some(format!("!({})", condition.text())),
};

/// A comment that the compiler or the build reads, such as `//go:build linux`.
static DIRECTIVE: Pattern = Pattern::new(r"^//(?:go:|export |line |\s*\+build)");
/// The comment that starts the expected output of an example.
pub static OUTPUT: Pattern = Pattern::new(r"(?i)^/[/*]\s*(?:unordered )?output:");
static NUMBER_TYPE: Pattern = Pattern::new(r"^(?:u?int\d*|float\d+|byte|rune)$");

fn construct(node: Node<'_>) -> Option<Construct<'_>> {
    Some(match node.kind() {
        "identifier" => Construct::Name,
        "block" | "statement_list" => Construct::Block,
        "expression_statement"
        | "parenthesized_expression"
        | "expression_list"
        | "literal_element" => Construct::Wrapper,
        "if_statement" => Construct::If {
            condition: node.field("condition")?,
            then: node.field("consequence")?,
        },
        "expression_case" => case(node)?,
        // `right` is the collection of a `range` clause. Any other loop has none.
        "for_statement" => Construct::Loop(node.first_child()?.field("right")),
        "return_statement" => Construct::Return(node.first_child()),
        "break_statement" | "continue_statement" | "goto_statement" => Construct::Jump,
        "call_expression" if node.field_text("function") == "panic" => Construct::Throw,
        "call_expression" => Construct::Call(call(node)?),
        "binary_expression" => Construct::binary(node)?,
        // A struct tag is written as a string, so this arm must come before that of strings.
        _ if node.field_name() == "tag" => Construct::Annotation,
        "interpreted_string_literal" | "raw_string_literal" => Construct::Literal(Literal::Text),
        "rune_literal" => Construct::Literal(Literal::Character),
        "int_literal" | "float_literal" => Construct::Literal(Literal::Number),
        "true" | "false" => Construct::Literal(Literal::Boolean),
        "nil" => Construct::Literal(Literal::Null),
        "literal_value" => Construct::Collection,
        "keyed_element" => Construct::Pair {
            key: node.field("key")?,
            value: node.field("value")?,
        },
        "array_type" => Construct::Annotation,
        _ => return declaration(node),
    })
}

/// The construct of a node that defines or imports a name.
fn declaration(node: Node<'_>) -> Option<Construct<'_>> {
    Some(match node.kind() {
        "function_declaration" | "method_declaration" | "func_literal" => {
            Construct::Function(Function {
                node,
                name: node.field_text("name"),
                parameters: node.field("parameters"),
                body: node.field("body")?,
            })
        }
        "type_spec" | "type_alias" => Construct::Type(node.field_text("name")),
        "field_identifier" if matches!(node.parent_kind(), "field_declaration" | "method_elem") => {
            Construct::Member(node.text())
        }
        "var_spec" | "const_spec" => Construct::Binding {
            target: node.field("name")?,
            value: node.field("value"),
        },
        "short_var_declaration" | "assignment_statement" => Construct::Binding {
            target: node.field("left")?,
            value: node.field("right"),
        },
        "import_declaration" => Construct::Import,
        _ => return None,
    })
}

/// The construct of one `case` of a `switch`.
fn case(node: Node<'_>) -> Option<Construct<'_>> {
    let label = node.field("value")?;
    let body = node.child_of_kind("statement_list");
    Some(match (node.parent()?.field("value"), body) {
        // A `switch` without a subject is a chain of conditions.
        (None, Some(then)) => Construct::If {
            condition: label.first_child()?,
            then,
        },
        (subject, _) => Construct::Case {
            subject,
            label,
            body: body.into_iter().collect(),
        },
    })
}

/// The call that a node is, if it is one.
pub fn call(node: Node<'_>) -> Option<CallExpression<'_>> {
    if node.kind() != "call_expression" {
        return None;
    }
    Some(CallExpression::new(
        node.field_text("function"),
        node.field("arguments"),
    ))
}

/// The comments that count as code: directives, and the expected output of examples.
fn active_comments(root: Node<'_>) -> Vec<Node<'_>> {
    // With cgo, comments hold C code.
    let all_count = root.text().contains("import \"C\"");
    let mut is_output = false;
    let mut active = Vec::new();
    for node in root.descendants().filter(|node| node.is_leaf()) {
        // The expected output runs from `// Output:` to the next token that is not a comment.
        is_output = node.is_comment() && (is_output || OUTPUT.is_match(node.text()));
        if node.is_comment() && (all_count || is_output || DIRECTIVE.is_match(node.text())) {
            active.push(node);
        }
    }
    active
}

/// Makes a function return the zero values of its results at once, to make a mutant.
fn empty_function(function: Function) -> Option<EmptyBody> {
    let mut values = Vec::new();
    match function.node.field("result") {
        Some(list) if list.kind() == "parameter_list" => {
            // Named results start as zero values, and a bare `return` gives them.
            let unnamed = list
                .children()
                .filter(|result| result.field("name").is_none());
            values.extend(unnamed.map(|result| zero_value(result.text())));
        }
        Some(only) => values.push(zero_value(only.text())),
        None => {}
    }
    let value = values.join(",");
    // The `if` keeps the rest of the body from being unreachable code.
    let statement = format!("if true {{ return {value} }};");
    Some(EmptyBody::starting_with(function.body, &statement, &value))
}

/// The code for the zero value of a type. `*new(T)` gives it for any type.
fn zero_value(name: &str) -> String {
    let is_reference = ["*", "[]", "map[", "func(", "chan "]
        .iter()
        .any(|it| name.starts_with(it));
    match name {
        "bool" => "false".to_owned(),
        "string" => "\"\"".to_owned(),
        _ if is_reference || matches!(name, "error" | "any") => "nil".to_owned(),
        _ if NUMBER_TYPE.is_match(name) => "0".to_owned(),
        _ => format!("*new({name})"),
    }
}
