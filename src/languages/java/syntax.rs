//! How Java is read and changed.
//!
//! This maps the node kinds of tree-sitter-java 0.23 to the constructs that all languages share. It
//! also says how to write a mutant: a copy of the code with one deliberate fault, for the tests to
//! catch.

use crate::languages::{
    construct::{CallExpression, Construct, Function, Literal},
    language::{EmptyBody, Syntax, is_trailing_comma},
    tree::Node,
};

pub static SYNTAX: Syntax = Syntax {
    grammar: |_| tree_sitter_java::LANGUAGE.into(),
    construct,
    // A formatter may add or drop this token, so it is no change of code.
    is_optional: is_trailing_comma,
    // No comment here counts as code, beyond the directives that are known in all languages.
    active_comments: |_| Vec::new(),
    // The last expression of a block is not the block's value, as it would be in Rust.
    has_tail_expressions: false,
    empty_function,
    negate,
};

fn construct(node: Node<'_>) -> Option<Construct<'_>> {
    Some(match node.kind() {
        "identifier" | "this" => Construct::Name,
        "block" | "constructor_body" => Construct::Block,
        "expression_statement" | "parenthesized_expression" => Construct::Wrapper,
        "if_statement" | "ternary_expression" => Construct::If {
            condition: node.field("condition")?,
            then: node.field("consequence")?,
        },
        // The arm is in the block of a `switch`, which has the subject.
        "switch_block_statement_group" | "switch_rule" => Construct::Case {
            subject: node.parent()?.parent()?.field("condition"),
            label: node.first_child()?,
            body: node
                .children()
                .filter(|it| it.kind() != "switch_label")
                .collect(),
        },
        // `value` is the collection in `for (T item : value)`. The other loops have none.
        "enhanced_for_statement" | "for_statement" | "while_statement" => {
            Construct::Loop(node.field("value"))
        }
        "try_statement" | "try_with_resources_statement" => Construct::Try,
        "return_statement" | "yield_statement" => Construct::Return(node.first_child()),
        "break_statement" | "continue_statement" => Construct::Jump,
        "throw_statement" => Construct::Throw,
        "method_invocation" | "object_creation_expression" => Construct::Call(call(node)?),
        "binary_expression" => Construct::binary(node)?,
        "string_literal" => Construct::Literal(Literal::Text),
        "character_literal" => Construct::Literal(Literal::Character),
        "decimal_integer_literal" | "hex_integer_literal" | "decimal_floating_point_literal" => {
            Construct::Literal(Literal::Number)
        }
        "true" | "false" => Construct::Literal(Literal::Boolean),
        "null_literal" => Construct::Literal(Literal::Null),
        "array_initializer" => Construct::Collection,
        "annotation" | "marker_annotation" => Construct::Annotation,
        _ => return declaration(node),
    })
}

/// The construct of a node that defines or imports a name.
fn declaration(node: Node<'_>) -> Option<Construct<'_>> {
    Some(match node.kind() {
        "method_declaration" | "constructor_declaration" | "lambda_expression" => {
            let name = node.field_text("name");
            match node.field("body") {
                Some(body) => Construct::Function(Function {
                    node,
                    name,
                    parameters: node.field("parameters"),
                    body,
                }),
                None => Construct::Member(name),
            }
        }
        "class_declaration"
        | "interface_declaration"
        | "enum_declaration"
        | "record_declaration"
        | "annotation_type_declaration" => Construct::Type(node.field_text("name")),
        "enum_constant" => Construct::Member(node.field_text("name")),
        // The parameters of a record are its fields.
        "formal_parameter" if node.parent()?.parent_kind() == "record_declaration" => {
            Construct::Member(node.field_text("name"))
        }
        "variable_declarator" => Construct::Binding {
            target: node.field("name")?,
            value: node.field("value"),
        },
        "assignment_expression" => Construct::Binding {
            target: node.field("left")?,
            value: node.field("right"),
        },
        "import_declaration" => Construct::Import,
        _ => return None,
    })
}

/// The call that a node is, if it is one. `new Box<T>(a)` is a call of `Box`.
pub fn call(node: Node<'_>) -> Option<CallExpression<'_>> {
    let callee = match node.kind() {
        "method_invocation" => node.text_through(node.field("name")?),
        "object_creation_expression" => node.field_text("type").split('<').next()?,
        _ => return None,
    };
    Some(CallExpression::new(callee, node.field("arguments")))
}

/// The annotations and keywords before a class, a method or a field.
pub fn modifiers(declaration: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    declaration
        .child_of_kind("modifiers")
        .into_iter()
        .flat_map(Node::all_children)
}

/// Whether a declaration has a modifier such as `static` or `private`.
pub fn has_keyword(declaration: Node, keyword: &str) -> bool {
    modifiers(declaration).any(|modifier| modifier.kind() == keyword)
}

/// Makes a method return a default at once, to make a mutant. Constructors and lambdas name no
/// type, and are left alone.
fn empty_function(function: Function) -> Option<EmptyBody> {
    let value = match function.node.field("type")?.text() {
        "void" => "",
        "boolean" => "false",
        "byte" | "short" | "int" | "long" | "float" | "double" | "char" => "0",
        _ => "null",
    };
    // Without the `if`, the compiler would reject the rest as unreachable.
    let statement = format!("if (true) return {value};");
    Some(EmptyBody::starting_with(function.body, &statement, value))
}

/// The opposite of a condition, unless it declares a variable, as `x instanceof A a` does.
fn negate(condition: Node) -> Option<String> {
    let binds_names = condition
        .descendants()
        .any(|it| it.kind() == "instanceof_expression" && it.field("name").is_some());
    if binds_names {
        // The branch would lose the variable, and fail to compile.
        return None;
    }
    Some(format!("!({})", condition.text()))
}
