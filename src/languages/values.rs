//! The literals, constants and results of a piece of code.

use std::collections::BTreeSet;

use super::{
    construct::{Construct, Function, Literal},
    source::Source,
    text::{Pattern, is_word_character, last_word, unquote, words},
    tree::Node,
};

/// A larger expression is not examined for being a constant.
const MAX_CONSTANT_NODES: usize = 400;

/// Functions that only wrap or convert their arguments.
static CONVERSION: Pattern = Pattern::new(
    r"(?x)^(?:
        dict|list|set|tuple|str|int|float|bytes|string|vec|make|new|default|empty\w*
        |of|from|into|to_string|to_owned|to_vec|asList|valueOf|resolve|timedelta|u?int\d+|float\d+
    )$",
);

static NUMBER_SUFFIX: Pattern = Pattern::new(r"(?:\.0*)?(?:[iuf](?:\d+|size)|[lLfFdDn])?$");

/// The value of a literal: a string without its quotes, or a number with its sign and no suffix.
pub fn literal_value(source: &Source, node: Node) -> Option<(Literal, String)> {
    let Construct::Literal(literal) = source.construct(node) else {
        return None;
    };
    let value = match literal {
        Literal::Text | Literal::Character => unquote(node.text()).to_owned(),
        Literal::Number => number_value(node),
        Literal::Boolean => node.text().to_lowercase(),
        Literal::Null => "null".to_owned(),
    };
    Some((literal, value))
}

fn number_value(node: Node) -> String {
    let mut digits = node.text().replace('_', "");
    if !digits.starts_with("0x") {
        digits = NUMBER_SUFFIX.regex().replace(&digits, "").into_owned();
    }
    let is_negative = node.text_before().strip_suffix('-').is_some_and(|before| {
        !before.ends_with(|last| is_word_character(last) || last == ')' || last == ']')
    });
    if is_negative {
        digits.insert(0, '-');
    }
    digits
}

/// The node without the parentheses or the statement around it.
pub fn unwrapped<'s>(source: &Source, mut node: Node<'s>) -> Node<'s> {
    while matches!(source.construct(node), Construct::Wrapper) {
        let mut children = node.children();
        match (children.next(), children.next()) {
            (Some(only), None) => node = only,
            _ => break,
        }
    }
    node
}

/// The statements of a block that do something. Any other node is its own only statement.
pub fn statements<'s>(source: &Source, body: Node<'s>) -> Vec<Node<'s>> {
    let mut found = Vec::new();
    let mut pending = vec![body];
    while let Some(node) = pending.pop() {
        let node = unwrapped(source, node);
        match source.construct(node) {
            Construct::Block => {
                let children: Vec<_> = node.children().collect();
                pending.extend(children.into_iter().rev());
            }
            Construct::NoOp => {}
            _ => found.push(node),
        }
    }
    found
}

/// Whether an expression is made of literals and named constants alone.
pub fn is_constant(source: &Source, expression: Node) -> bool {
    if expression.index_after() - expression.index() > MAX_CONSTANT_NODES {
        return false;
    }
    expression
        .descendants()
        .all(|node| match source.construct(node) {
            Construct::Name => !is_variable(node),
            Construct::Call(call) => {
                let is_constructor = call.name().starts_with(char::is_uppercase);
                CONVERSION.is_match(call.name()) || (is_constructor && !call.arguments.is_empty())
            }
            Construct::Function(_)
            | Construct::Binding { .. }
            | Construct::Throw
            | Construct::Jump
            | Construct::Loop(_)
            | Construct::Return(_) => false,
            _ => true,
        })
}

/// False for the name of a constant, a type, a package, a member, a function or a key.
fn is_variable(name: Node) -> bool {
    let after = name.text_after();
    let is_package = after
        .strip_prefix('.')
        .is_some_and(|member| member.starts_with(char::is_uppercase) && !is_receiver(name));
    let is_key = after.starts_with([':', '=']) && !after.starts_with("==");
    !(name
        .text()
        .trim_start_matches('_')
        .starts_with(char::is_uppercase)
        || name.text_before().ends_with('.')
        || after.starts_with(['(', '!'])
        || is_package
        || is_key)
}

/// Go's receivers have short names, and its exported fields look like a package's constants.
fn is_receiver(name: Node) -> bool {
    name.text().len() <= 3 || matches!(name.text(), "self" | "this")
}

/// The expression that a statement of `body` gives as the result of `body`.
pub fn result_of<'s>(source: &Source, body: Node<'s>, statement: Node<'s>) -> Option<Node<'s>> {
    match source.construct(statement) {
        Construct::Return(value) => value.map(|value| unwrapped(source, value)),
        _ if unwrapped(source, body) == statement => Some(statement),
        _ if source.language.syntax.has_tail_expressions => {
            (!statement.text_after().starts_with(';')).then_some(statement)
        }
        _ => None,
    }
}

/// The constant that a function returns before it does anything else.
pub fn constant_result<'s>(source: &Source, function: Function<'s>) -> Option<Node<'s>> {
    let statements = statements(source, function.body);
    let first = *statements.first()?;
    let returns = statements.len() == 1 || matches!(source.construct(first), Construct::Return(_));
    result_of(source, function.body, first).filter(|value| returns && is_constant(source, *value))
}

/// The names of a function's parameters, without the object of a method.
pub fn parameter_names<'s>(source: &Source, function: Function<'s>) -> Vec<&'s str> {
    let nodes = function.parameters.into_iter().flat_map(Node::descendants);
    nodes
        .filter(|node| matches!(source.construct(*node), Construct::Name))
        .map(Node::text)
        .filter(|name| !matches!(*name, "self" | "cls" | "this"))
        .collect()
}

/// The functions, methods, types, fields, constants and exports that code outside the tests defines.
pub fn defined_names(path: &str, text: &str) -> BTreeSet<String> {
    let Some(source) = Source::parse(path, text) else {
        return BTreeSet::new();
    };
    let mut names = BTreeSet::new();
    for node in source.product_nodes() {
        let is_local = || source.functions_around(node).next().is_some();
        match source.construct(node) {
            Construct::Function(function) => {
                names.insert(function.name);
            }
            Construct::Type(name) | Construct::Member(name) => {
                names.insert(name);
            }
            Construct::Binding { target, .. } if is_own_member(target) => {
                names.insert(last_word(target.text()));
            }
            Construct::Binding { target, .. } if !is_local() => {
                names.extend(bound_names(&source, target));
            }
            _ => {}
        }
    }
    names.remove("");
    names.into_iter().map(str::to_owned).collect()
}

/// `self.total`, `this.total` or `exports.total`.
fn is_own_member(target: Node) -> bool {
    let owner = words(target.text()).nth_back(1);
    matches!(owner, Some("self" | "this" | "exports" | "prototype"))
        && !target.text().ends_with(']')
}

/// The variables that an assignment to `target` sets. None for a member or an element.
pub fn bound_names<'s>(source: &Source, target: Node<'s>) -> Vec<&'s str> {
    let text = target.text();
    if text.contains('.') || (text.ends_with(']') && !text.starts_with('[')) {
        return Vec::new();
    }
    let nodes = target.descendants();
    nodes
        .filter(|node| matches!(source.construct(*node), Construct::Name))
        .map(Node::text)
        .collect()
}
