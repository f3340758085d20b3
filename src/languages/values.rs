//! The literals, constants, results and names of a piece of code, in any parsed language.
//!
//! Foreman asks these questions of an agent's code to see whether a function does any work: is this
//! expression a constant, and what does this block return? The answers come from the syntax and
//! from naming conventions alone, with no types and no name resolution.

use super::{
    construct::{Construct, Function, Literal},
    source::Source,
    text::{Pattern, is_word_character, unquote},
    tree::Node,
};

/// An expression with more syntax nodes than this is taken to be no constant.
const MAX_CONSTANT_NODES: usize = 400;

/// Functions that only wrap or convert their arguments.
static CONVERSION: Pattern = Pattern::new(
    r"(?x)^(?:
        dict|list|set|tuple|str|int|float|bytes|string|vec|make|new|default|empty\w*
        |of|from|into|to_string|to_owned|to_vec|asList|valueOf|resolve|timedelta|u?int\d+|float\d+
    )$",
);

/// The end of a number that does not change its value, as in `5.0`, `5u8` and `5L`.
static NUMBER_SUFFIX: Pattern = Pattern::new(r"(?:\.0*)?(?:[iuf](?:\d+|size)|[lLfFdDn])?$");

/// The value of a literal, in a form that does not depend on how it was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LiteralValue {
    pub literal: Literal,
    /// A string without its quotes, or a number with its sign and no suffix.
    pub text: String,
}

/// The value of a node, if it is a literal.
pub fn literal_value(source: &Source, node: Node) -> Option<LiteralValue> {
    let Construct::Literal(literal) = source.construct(node) else {
        return None;
    };
    let text = match literal {
        Literal::Text | Literal::Character => unquote(node.text()).to_owned(),
        Literal::Number => number_value(node),
        Literal::Boolean => node.text().to_lowercase(),
        Literal::Null => "null".to_owned(),
    };
    Some(LiteralValue { literal, text })
}

/// The digits of a number, so that `5_400`, `5400.0` and `5400u32` are all `5400`.
fn number_value(node: Node) -> String {
    let mut digits = node.text().replace('_', "");
    // In a hexadecimal number, a final `d` or `f` is a digit.
    if !digits.starts_with("0x") {
        digits = NUMBER_SUFFIX.regex().replace(&digits, "").into_owned();
    }
    // The minus of `f(-1)` is a sign, and that of `a-1` or `f(a)-1` is a subtraction.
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
///
/// `90 * 60`, `Some(LIMIT)` and `"a".to_owned()` are. `n * 60` and `Date()` are not.
pub fn is_constant(source: &Source, expression: Node) -> bool {
    if expression.index_after() - expression.index() > MAX_CONSTANT_NODES {
        return false;
    }
    expression
        .descendants()
        .all(|node| match source.construct(node) {
            Construct::Name => !is_variable(node),
            Construct::Call(call) => {
                // A constructor without arguments, such as `Date()`, gets its value elsewhere.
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

/// Whether an identifier reads a variable, going by its spelling and the signs around it.
fn is_variable(name: Node) -> bool {
    let after = name.text_after();
    let is_constant_or_type = name
        .text()
        .trim_start_matches('_')
        .starts_with(char::is_uppercase);
    let is_member = name.text_before().ends_with('.');
    let is_called = after.starts_with(['(', '!']);
    // An example is `time` in `time.Second`.
    let is_package = after
        .strip_prefix('.')
        .is_some_and(|member| member.starts_with(char::is_uppercase) && !is_receiver(name));
    // Examples are `hours` in `{ hours: 1 }` and in `timedelta(hours=1)`.
    let is_key = after.starts_with([':', '=']) && !after.starts_with("==");
    !(is_constant_or_type || is_member || is_called || is_package || is_key)
}

/// Whether the name before a dot is likely to be the object of a method.
///
/// Go's `c.Total` looks like a package's constant, but receivers have short names by convention.
fn is_receiver(name: Node) -> bool {
    name.text().len() <= 3 || matches!(name.text(), "self" | "this")
}

/// The expression that a statement of `body` gives as the result of `body`.
pub fn result_of<'s>(source: &Source, body: Node<'s>, statement: Node<'s>) -> Option<Node<'s>> {
    match source.construct(statement) {
        Construct::Return(value) => value.map(|value| unwrapped(source, value)),
        // The body is itself an expression, as that of a lambda is.
        _ if unwrapped(source, body) == statement => Some(statement),
        // In Rust, an expression without a `;` is the value of its block.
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
    if !returns {
        return None;
    }
    result_of(source, function.body, first).filter(|value| is_constant(source, *value))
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

/// The variables that an assignment to `target` sets. One to `a.b` or `a[0]` sets none.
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
