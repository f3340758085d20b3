//! How Rust is read and changed.
//!
//! This maps the node kinds of tree-sitter-rust 0.24 to the constructs that all languages share. It
//! also says which tokens a formatter may add, and how to write a mutant: a copy of the code with
//! one deliberate fault, for the tests to catch. The grammar leaves the arguments of a macro as a
//! `token_tree` of bare tokens, so calls inside `assert!(…)` are recognised by their look.

use std::iter::successors;

use super::testing::active_comments;
use crate::languages::{
    construct::{CallExpression, Construct, Function, Literal},
    language::{EmptyBody, Syntax, is_trailing_comma},
    text::{Pattern, last_word},
    tree::Node,
};

pub static SYNTAX: Syntax = Syntax {
    grammar: |_| tree_sitter_rust::LANGUAGE.into(),
    construct,
    is_optional,
    // These are the comments that count as code, such as doctests.
    active_comments,
    has_tail_expressions: true,
    empty_function,
    negate,
};

static INTEGER: Pattern = Pattern::new(r"^[iu](?:\d+|size)$");

fn construct(node: Node<'_>) -> Option<Construct<'_>> {
    Some(match node.kind() {
        "identifier" if node.text() == "None" => Construct::Literal(Literal::Null),
        "identifier" | "self" => Construct::Name,
        "block" => Construct::Block,
        "empty_statement" => Construct::NoOp,
        "expression_statement" | "parenthesized_expression" => Construct::Wrapper,
        "if_expression" => Construct::If {
            condition: node.field("condition")?,
            then: node.field("consequence")?,
        },
        // The arm is in the block of a `match`, which has the subject.
        "match_arm" => Construct::Case {
            subject: node.parent()?.parent()?.field("value"),
            label: node.field("pattern")?,
            body: vec![node.field("value")?],
        },
        // `value` is the collection of a `for`. The other loops have none.
        "for_expression" | "while_expression" | "loop_expression" => {
            Construct::Loop(node.field("value"))
        }
        "return_expression" => Construct::Return(node.first_child()),
        "break_expression" | "continue_expression" => Construct::Jump,
        "macro_invocation" if is_panic(node) => Construct::Throw,
        "call_expression" | "macro_invocation" => Construct::Call(call(node)?),
        "token_tree" => call(node).map_or(Construct::Collection, Construct::Call),
        "binary_expression" => Construct::binary(node)?,
        "string_literal" | "raw_string_literal" => Construct::Literal(Literal::Text),
        "char_literal" => Construct::Literal(Literal::Character),
        // The `0` of `pair.0` is the name of a field.
        "integer_literal"
            if node.text_before().ends_with('.') && !node.text_before().ends_with("..") =>
        {
            return None;
        }
        "integer_literal" | "float_literal" => Construct::Literal(Literal::Number),
        "boolean_literal" => Construct::Literal(Literal::Boolean),
        "array_expression" | "tuple_expression" | "field_initializer_list" => Construct::Collection,
        "attribute_item"
        | "inner_attribute_item"
        | "array_type"
        | "type_arguments"
        | "type_parameters"
        | "extern_modifier" => Construct::Annotation,
        _ => return declaration(node),
    })
}

/// The construct of a node that defines or imports a name.
fn declaration(node: Node<'_>) -> Option<Construct<'_>> {
    Some(match node.kind() {
        "function_item" | "closure_expression" => Construct::Function(Function {
            node,
            name: node.field_text("name"),
            parameters: node.field("parameters"),
            body: node.field("body")?,
        }),
        "struct_item" | "enum_item" | "union_item" | "trait_item" | "type_item" | "mod_item" => {
            Construct::Type(node.field_text("name"))
        }
        "field_declaration" | "enum_variant" | "function_signature_item" | "macro_definition" => {
            Construct::Member(node.field_text("name"))
        }
        "let_declaration" | "const_item" | "static_item" => Construct::Binding {
            target: node.field("pattern").or(node.field("name"))?,
            value: node.field("value"),
        },
        "assignment_expression" => Construct::Binding {
            target: node.field("left")?,
            value: node.field("right"),
        },
        "use_declaration" | "extern_crate_declaration" => Construct::Import,
        _ => return None,
    })
}

/// Whether a macro call always panics, or returns an error as anyhow's `bail!` does.
fn is_panic(invocation: Node) -> bool {
    matches!(
        last_word(invocation.field_text("macro")),
        "panic" | "todo" | "unimplemented" | "unreachable" | "bail"
    )
}

/// The call of a function, a method or a macro that a node is, if it is one.
pub fn call(node: Node<'_>) -> Option<CallExpression<'_>> {
    let (callee, arguments) = match node.kind() {
        "call_expression" => {
            let mut function = node.field("function")?;
            // The type arguments of `parse::<u8>` are no part of its name.
            if function.kind() == "generic_function" {
                function = function.field("function").unwrap_or(function);
            }
            (function.text(), node.field("arguments")?)
        }
        "macro_invocation" => (node.field_text("macro"), node.child_of_kind("token_tree")?),
        "token_tree" if node.text().starts_with('(') => (callee_in_macro(node)?, node),
        _ => return None,
    };
    Some(CallExpression::new(callee, Some(arguments)))
}

/// The path before some parentheses among a macro's tokens: `calc::add` in `assert!(calc::add(1))`.
fn callee_in_macro(parentheses: Node<'_>) -> Option<&str> {
    let name = parentheses
        .previous()
        .filter(|it| it.kind() == "identifier")?;
    let path = successors(Some(name), |it| it.previous()).take_while(|it| {
        matches!(
            it.kind(),
            "identifier" | "::" | "." | "self" | "super" | "crate"
        )
    });
    Some(path.last()?.text_through(name))
}

/// Whether a formatter may add or drop a token, which in Rust is only a trailing comma.
fn is_optional(token: Node) -> bool {
    is_trailing_comma(token) && !makes_a_tuple(token)
}

/// Whether a trailing comma is what makes a tuple, as in `(1,)`.
fn makes_a_tuple(comma: Node) -> bool {
    let Some(list) = comma.parent() else {
        return false;
    };
    // Among a macro's tokens, any `(` that is not a call's may start a tuple.
    let is_called = list
        .previous()
        .is_some_and(|it| matches!(it.kind(), "identifier" | "!"));
    let is_tuple = list.kind().starts_with("tuple_")
        || (list.kind() == "token_tree" && list.text().starts_with('(') && !is_called);
    is_tuple && list.child_of_kind(",") == Some(comma)
}

/// Makes a function return a default at once, to make a mutant, if its return type is known to have
/// one.
fn empty_function(function: Function) -> Option<EmptyBody> {
    let value = match function.node.field("return_type") {
        Some(returned) => default_value(returned)?,
        None => String::new(),
    };
    // Without the `if`, the rest would be unreachable code, which a project may deny.
    let statement = format!("if true {{ return {value}; }}");
    Some(EmptyBody::starting_with(function.body, &statement, &value))
}

/// The code for a plain value of a type, or `None` for a type that may have none.
fn default_value(returned: Node) -> Option<String> {
    let text = returned.text();
    let name = last_word(text.split('<').next().unwrap_or_default());
    let value = match (returned.kind(), name) {
        ("unit_type", _) => "()",
        ("reference_type", "str") if !text.contains("mut") => "\"\"",
        // This is a shared slice. A `;` would make it an array, which has a fixed length.
        ("reference_type", _)
            if text.ends_with(']') && !text.contains("mut") && !text.contains(';') =>
        {
            "&[]"
        }
        ("tuple_type", _) => {
            let values: Option<Vec<_>> = returned.children().map(default_value).collect();
            return Some(format!("({},)", values?.join(", ")));
        }
        (
            "reference_type" | "pointer_type" | "abstract_type" | "array_type" | "function_type",
            _,
        ) => return None,
        (_, "bool") => "false",
        (_, "f32" | "f64") => "0.0",
        (_, "Option") => "None",
        (_, "String") => "String::new()",
        (_, "Vec") => "Vec::new()",
        (
            _,
            "HashMap" | "HashSet" | "BTreeMap" | "BTreeSet" | "VecDeque" | "PathBuf" | "Duration"
            | "Cow",
        ) => "Default::default()",
        (_, "Result") => {
            let inner = match returned.field_children("type_arguments").first() {
                Some(success) => default_value(*success)?,
                // An alias such as `fmt::Result` has no arguments.
                None => "()".to_owned(),
            };
            return Some(format!("Ok({inner})"));
        }
        _ if INTEGER.is_match(name) => "0",
        _ => return None,
    };
    Some(value.to_owned())
}

/// The opposite of a condition. That of an `if let` has none.
fn negate(condition: Node) -> Option<String> {
    match condition.kind() {
        "let_condition" | "let_chain" => None,
        _ => Some(format!("!({})", condition.text())),
    }
}
