//! How Python is read and changed.
//!
//! This maps the node kinds of tree-sitter-python 0.25 to the constructs that all languages share.
//! It also says which tokens a formatter may add, so that a change of layout is not taken for a
//! change of code, and how to write a mutant: a copy of the code with one deliberate fault, for the
//! tests to catch.

use crate::languages::{
    construct::{CallExpression, Construct, Function, Literal},
    language::{EmptyBody, Syntax, is_trailing_comma},
    text::last_word,
    tree::Node,
};

pub static SYNTAX: Syntax = Syntax {
    grammar: |_| tree_sitter_python::LANGUAGE.into(),
    construct,
    is_optional,
    // No comment here counts as code, beyond the directives that are known in all languages.
    active_comments: |_| Vec::new(),
    // The last expression of a block is not the block's value, as it would be in Rust.
    has_tail_expressions: false,
    empty_function,
    negate: |condition| Some(format!("not ({})", condition.text())),
};

fn construct(node: Node<'_>) -> Option<Construct<'_>> {
    Some(match node.kind() {
        "identifier" => Construct::Name,
        "function_definition" | "lambda" => Construct::Function(Function {
            node,
            name: function_name(node),
            parameters: node.field("parameters"),
            body: node.field("body")?,
        }),
        "class_definition" => Construct::Type(node.field_text("name")),
        "assignment" => Construct::Binding {
            target: node.field("left")?,
            value: node.field("right"),
        },
        "import_statement" | "import_from_statement" | "future_import_statement" => {
            Construct::Import
        }
        "block" => Construct::Block,
        "expression_statement" if is_docstring(node) => Construct::NoOp,
        "pass_statement" => Construct::NoOp,
        // A wrapper means the same as its only child.
        "expression_statement" | "parenthesized_expression" => Construct::Wrapper,
        "if_statement" | "elif_clause" => Construct::If {
            condition: node.field("condition")?,
            then: node.field("consequence")?,
        },
        // The condition is in the middle: `then if condition else other`.
        "conditional_expression" => Construct::If {
            condition: node.children().nth(1)?,
            then: node.first_child()?,
        },
        // The clause is in the block of a `match` statement, which has the subject.
        "case_clause" => Construct::Case {
            subject: node.parent()?.parent()?.field("subject"),
            label: node.first_child()?,
            body: vec![node.field("consequence")?],
        },
        // `right` is the collection in `for left in right`. A `while` has none.
        "for_statement" | "while_statement" => Construct::Loop(node.field("right")),
        "try_statement" => Construct::Try,
        // `with suppress(…):` catches errors as a `try` does.
        "with_statement" if node.first_child()?.text().contains("suppress(") => Construct::Try,
        "return_statement" => Construct::Return(node.first_child()),
        "break_statement" | "continue_statement" => Construct::Jump,
        "raise_statement" => Construct::Throw,
        "call" => Construct::Call(call(node)?),
        "comparison_operator" | "boolean_operator" | "binary_operator" => Construct::binary(node)?,
        // A template is a string with expressions in it, which in Python is an f-string.
        "string" if node.child_of_kind("interpolation").is_some() => Construct::Template,
        "string" => Construct::Literal(Literal::Text),
        "integer" | "float" => Construct::Literal(Literal::Number),
        "true" | "false" => Construct::Literal(Literal::Boolean),
        "none" => Construct::Literal(Literal::Null),
        "list" | "tuple" | "set" | "dictionary" | "expression_list" => Construct::Collection,
        "pair" => Construct::Pair {
            key: node.field("key")?,
            value: node.field("value")?,
        },
        "type" | "decorator" => Construct::Annotation,
        _ => return None,
    })
}

/// The call that a node is, if it is one.
pub fn call(node: Node<'_>) -> Option<CallExpression<'_>> {
    if node.kind() != "call" {
        return None;
    }
    Some(CallExpression::new(
        node.field_text("function"),
        node.field("arguments"),
    ))
}

/// The decorators of a function or a class.
pub fn decorators(definition: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let decorated = definition
        .parent()
        .filter(|it| it.kind() == "decorated_definition");
    let siblings = decorated.into_iter().flat_map(Node::children);
    siblings.filter(|sibling| sibling.kind() == "decorator")
}

/// The class or the function that a definition is directly in.
pub fn owner(definition: Node<'_>) -> Option<Node<'_>> {
    let mut ancestors = definition.ancestors();
    ancestors.find(|outer| matches!(outer.kind(), "class_definition" | "function_definition"))
}

/// The name of a function or, for `f = lambda: …`, the name that it is assigned to.
fn function_name(function: Node<'_>) -> &str {
    match function.parent() {
        Some(parent) if parent.kind() == "assignment" => last_word(parent.field_text("left")),
        _ => function.field_text("name"),
    }
}

/// Whether a statement is only a string, or the `...` that stands in for a body.
pub fn is_docstring(statement: Node) -> bool {
    let only = statement
        .first_child()
        .filter(|child| child.range() == statement.range());
    only.is_some_and(|child| matches!(child.kind(), "string" | "ellipsis"))
}

/// Whether a formatter may add or drop a token: a `\` before a line break, or a trailing comma.
fn is_optional(token: Node) -> bool {
    token.kind() == "line_continuation" || (is_trailing_comma(token) && !makes_a_tuple(token))
}

/// Whether a trailing comma is what makes a tuple, as in `(1,)` and `a[1,]`.
fn makes_a_tuple(comma: Node) -> bool {
    let first_comma = comma.parent().and_then(|parent| parent.child_of_kind(","));
    matches!(comma.parent_kind(), "tuple" | "tuple_pattern" | "subscript")
        && first_comma == Some(comma)
}

/// Replaces the body of a function by one that gives `None`, to make a mutant.
///
/// `replacement` is the new code, and `value` is what the function then returns.
fn empty_function(function: Function) -> Option<EmptyBody> {
    let is_lambda = function.node.kind() == "lambda";
    Some(EmptyBody {
        range: function.body.range(),
        replacement: if is_lambda { "None" } else { "return None" }.to_owned(),
        value: "None".to_owned(),
    })
}
