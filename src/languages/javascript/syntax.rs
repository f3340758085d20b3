//! How JavaScript and TypeScript are read and changed.
//!
//! This maps the node kinds of tree-sitter-javascript 0.25 and tree-sitter-typescript 0.23 to the
//! constructs that all languages share. It also says how to write a mutant: a copy of the code with
//! one deliberate fault, for the tests to catch.

use crate::languages::{
    construct::{CallExpression, Construct, Function, Literal},
    language::{EmptyBody, Syntax, is_trailing_comma},
    text::last_word,
    tree::Node,
};

pub static SYNTAX: Syntax = Syntax {
    grammar,
    construct,
    // A formatter may add or drop these tokens, so they are no change of code.
    is_optional: |token| token.kind() == ";" || is_trailing_comma(token),
    // No comment here counts as code, beyond the directives that are known in all languages.
    active_comments: |_| Vec::new(),
    // The last expression of a block is not the block's value, as it would be in Rust.
    has_tail_expressions: false,
    empty_function,
    negate: |condition| Some(format!("!({})", condition.text())),
};

fn grammar(extension: &str) -> tree_sitter::Language {
    match extension {
        "tsx" => tree_sitter_typescript::LANGUAGE_TSX.into(),
        "ts" | "mts" | "cts" => tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
        _ => tree_sitter_javascript::LANGUAGE.into(),
    }
}

fn construct(node: Node<'_>) -> Option<Construct<'_>> {
    Some(match node.kind() {
        "shorthand_property_identifier" if is_exported_entry(node) => {
            Construct::Member(node.text())
        }
        "identifier"
        | "this"
        | "shorthand_property_identifier"
        | "shorthand_property_identifier_pattern" => Construct::Name,
        "statement_block" => Construct::Block,
        "empty_statement" => Construct::NoOp,
        // A string that stands alone is a directive, such as `"use strict"`.
        "expression_statement" if node.first_child()?.kind() == "string" => Construct::NoOp,
        "expression_statement" | "parenthesized_expression" => Construct::Wrapper,
        "if_statement" | "ternary_expression" => Construct::If {
            condition: node.field("condition")?,
            then: node.field("consequence")?,
        },
        // The arm is in the body of a `switch`, which has the subject. Its first child is its
        // label.
        "switch_case" => Construct::Case {
            subject: node.parent()?.parent()?.field("value"),
            label: node.field("value")?,
            body: node.children().skip(1).collect(),
        },
        // `right` is the collection in `for (left of right)`. The other loops have none.
        "for_in_statement" | "for_statement" | "while_statement" => {
            Construct::Loop(node.field("right"))
        }
        "try_statement" => Construct::Try,
        "return_statement" => Construct::Return(node.first_child()),
        "break_statement" | "continue_statement" => Construct::Jump,
        "throw_statement" => Construct::Throw,
        "call_expression" if is_require(node) => Construct::Import,
        "call_expression" | "new_expression" => Construct::Call(call(node)?),
        "binary_expression" => Construct::binary(node)?,
        "template_string" if node.child_of_kind("template_substitution").is_some() => {
            Construct::Template
        }
        "string" | "template_string" => Construct::Literal(Literal::Text),
        "number" => Construct::Literal(Literal::Number),
        "true" | "false" => Construct::Literal(Literal::Boolean),
        "null" | "undefined" => Construct::Literal(Literal::Null),
        "array" | "object" => Construct::Collection,
        "pair" if is_exported_entry(node) => Construct::Member(last_word(node.field_text("key"))),
        "pair" => Construct::Pair {
            key: node.field("key")?,
            value: node.field("value")?,
        },
        "type_annotation" | "type_arguments" | "type_parameters" | "literal_type" | "decorator" => {
            Construct::Annotation
        }
        _ => return declaration(node),
    })
}

/// The construct of a node that defines or imports a name.
fn declaration(node: Node<'_>) -> Option<Construct<'_>> {
    Some(match node.kind() {
        _ if is_function(node) => Construct::Function(Function {
            node,
            name: function_name(node),
            parameters: node.field("parameters").or(node.field("parameter")),
            body: node.field("body")?,
        }),
        "class_declaration"
        | "abstract_class_declaration"
        | "interface_declaration"
        | "enum_declaration"
        | "type_alias_declaration" => Construct::Type(node.field_text("name")),
        "property_signature"
        | "method_signature"
        | "abstract_method_signature"
        | "function_signature"
        | "enum_assignment"
        | "public_field_definition" => Construct::Member(node.field_text("name")),
        "field_definition" => Construct::Member(node.field_text("property")),
        "property_identifier" if node.parent_kind() == "enum_body" => {
            Construct::Member(node.text())
        }
        "export_specifier" => Construct::Member(last_word(node.text())),
        "variable_declarator" if node.field("value").is_some_and(is_require) => Construct::Import,
        "variable_declarator" => Construct::Binding {
            target: node.field("name")?,
            value: node.field("value"),
        },
        "assignment_expression" => Construct::Binding {
            target: node.field("left")?,
            value: node.field("right"),
        },
        "import_statement" => Construct::Import,
        _ => return None,
    })
}

/// Whether a node is a function, a method or an arrow function.
pub fn is_function(node: Node) -> bool {
    matches!(
        node.kind(),
        "function_declaration"
            | "generator_function_declaration"
            | "function_expression"
            | "generator_function"
            | "arrow_function"
            | "method_definition"
    )
}

/// The call that a node is, if it is one. `new Map(a)` is a call of `Map`.
pub fn call(node: Node<'_>) -> Option<CallExpression<'_>> {
    let callee = match node.kind() {
        "call_expression" => node.field("function")?,
        "new_expression" => node.field("constructor")?,
        _ => return None,
    };
    Some(CallExpression::new(callee.text(), node.field("arguments")))
}

/// Whether an expression is `require("a")`, `require("a").b` or `await import("a")`.
pub fn is_require(node: Node) -> bool {
    match node.kind() {
        "call_expression" => matches!(node.field_text("function"), "require" | "import"),
        "member_expression" | "await_expression" => node.first_child().is_some_and(is_require),
        _ => false,
    }
}

/// Whether a node is an entry of `module.exports = { … }`.
fn is_exported_entry(entry: Node) -> bool {
    let assignment = entry.parent().and_then(Node::parent);
    assignment.is_some_and(|it| {
        it.kind() == "assignment_expression" && it.field_text("left") == "module.exports"
    })
}

/// A function's own name, else that of the variable, field or key that holds it, else "".
fn function_name(function: Node<'_>) -> &str {
    let holder = function.parent().and_then(|parent| match parent.kind() {
        "variable_declarator" | "public_field_definition" => parent.field("name"),
        "field_definition" => parent.field("property"),
        "assignment_expression" => parent.field("left"),
        "pair" => parent.field("key"),
        _ => None,
    });
    function
        .field("name")
        .or(holder)
        .map_or("", |name| last_word(name.text()))
}

/// Replaces the body of a function by one that gives `undefined`, to make a mutant. `replacement`
/// is the new code, and `value` is what the function then returns.
fn empty_function(function: Function) -> Option<EmptyBody> {
    // The constructor of a subclass must call `super`.
    if function.name == "constructor" {
        return None;
    }
    let replacement = match function.node.field("return_type") {
        // TypeScript accepts a `never` for any declared return type.
        Some(_) => "{ return undefined as never; }",
        None => "{}",
    };
    Some(EmptyBody {
        range: function.body.range(),
        replacement: replacement.to_owned(),
        value: "undefined".to_owned(),
    })
}
