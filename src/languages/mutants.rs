//! Small breakages of changed code, which a good test would notice.
//!
//! Once a project's tests pass, Foreman can run them again on *mutants*: copies of the agent's code
//! with one deliberate fault, such as `<` turned into `>=`. A mutant that passes shows a line that
//! no test protects. Each costs a run of the tests, so this file ranks them and leaves out those
//! that would say nothing: a change to a log message, or one that cannot compile.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use super::{
    construct::{Construct, Function, Literal},
    source::Source,
    text::{Pattern, unquote},
    tree::Node,
    values::{constant_result, statements, unwrapped},
};
use crate::text::shorten;

/// Each operator, and the one that takes its place.
const FLIPS: [(&str, &str); 19] = [
    ("<", ">="),
    ("<=", ">"),
    (">", "<="),
    (">=", "<"),
    ("==", "!="),
    ("!=", "=="),
    ("===", "!=="),
    ("!==", "==="),
    ("is", "is not"),
    ("&&", "||"),
    ("||", "&&"),
    ("and", "or"),
    ("or", "and"),
    ("+", "-"),
    ("-", "+"),
    ("*", "/"),
    ("/", "*"),
    ("//", "*"),
    ("%", "*"),
];

/// Callees whose arguments are read by people: logs, warnings and errors.
static MESSAGE_CALL: Pattern = Pattern::new(
    r"(?x)
      ^(?:self\.|this\.)?_?(?i:log|logger|logging|slog|console|warnings|tracing|errors)\b
    | (?:Error|Exception|Warning|Errorf)$
    | \b(?:debug|info|warn|warning|error|trace|eprintln|anyhow|bail|ensure|context|with_context
        |expect|assert|debug_assert|TypeVar)$",
);

/// One small breakage of a file: the text with `replacement` in place of `range`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mutant {
    /// The changed line that the mutant tests.
    pub line: usize,
    /// The fault in words, such as "changed `<` to `>=`".
    pub description: String,
    /// The bytes of the file that are replaced.
    pub range: Range<usize>,
    pub replacement: String,
    /// The name of the function, if the fault is to empty one.
    pub emptied: Option<String>,
}

/// The sorts of mutant, the most telling first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sort {
    EmptyFunction,
    Condition,
    Arithmetic,
    Number,
    Text,
}

/// A mutant with its sort, by which it is ranked.
struct SortedMutant {
    sort: Sort,
    mutant: Mutant,
}

impl Sort {
    fn of(self, mutant: Mutant) -> SortedMutant {
        SortedMutant { sort: self, mutant }
    }
}

/// The mutants of the code on `lines`, outside the tests.
///
/// The best mutant of each function comes first, then the second best of each, and so on.
pub fn mutants(path: &str, text: &str, lines: &BTreeSet<usize>) -> Vec<Mutant> {
    let Some(source) = Source::parse_verbatim(path, text) else {
        return Vec::new();
    };
    let mut by_function: BTreeMap<usize, Vec<SortedMutant>> = BTreeMap::new();
    // This is the index of the first node after the latest one whose inside is left alone.
    let mut skip_until = 0;
    for node in source.product_nodes() {
        if node.index() < skip_until {
            continue;
        }
        if has_no_behaviour(&source, node) {
            skip_until = node.index_after();
        } else if let Some(found) = mutant_of(&source, node, lines)
            && lines.contains(&found.mutant.line)
        {
            by_function
                .entry(owner_of(&source, node))
                .or_default()
                .push(found);
        }
    }
    // The caller may run only the first few, so every function gets a turn before any gets two.
    let mut ranked = Vec::new();
    for mut found in by_function.into_values() {
        found.sort_by_key(|it| it.sort);
        ranked.extend(found.into_iter().enumerate());
    }
    ranked.sort_by_key(|(round, it)| (*round, it.sort));
    ranked.into_iter().map(|(_, it)| it.mutant).collect()
}

/// The index of the named function that a node is or is in, or 0 outside any function.
fn owner_of(source: &Source, node: Node) -> usize {
    let mut functions = source
        .function(node)
        .into_iter()
        .chain(source.functions_around(node));
    let owner = functions.find(|function| !function.name.is_empty());
    owner.map_or(0, |function| function.node.index())
}

/// Whether tests are not expected to notice a change inside this node.
fn has_no_behaviour(source: &Source, node: Node) -> bool {
    match source.construct(node) {
        Construct::Import | Construct::Annotation | Construct::NoOp | Construct::Throw => true,
        Construct::Call(call) => !call.callee.contains('\n') && MESSAGE_CALL.is_match(call.callee),
        // Tests import a file, so they never enter its `if __name__ == "__main__":`.
        Construct::If { condition, .. } => {
            source.language.idioms.is_main.is_match(condition.text())
        }
        _ => false,
    }
}

/// The mutant of one node, if it is of a kind that has one.
fn mutant_of(source: &Source, node: Node, lines: &BTreeSet<usize>) -> Option<SortedMutant> {
    match source.construct(node) {
        Construct::Function(function) => empty(source, function, lines),
        Construct::If { condition, .. } => negate(source, condition),
        Construct::Binary {
            left,
            operator,
            right,
        } => {
            let (_, flipped) = FLIPS.iter().find(|(from, _)| *from == operator.text())?;
            let mutant = change(operator, (*flipped).to_owned());
            if !matches!(*flipped, "+" | "-" | "*" | "/") {
                Some(Sort::Condition.of(mutant))
            } else if is_text(source, left) || is_text(source, right) {
                // Strings can be joined but not subtracted: any run would catch it.
                None
            } else {
                Some(Sort::Arithmetic.of(mutant))
            }
        }
        Construct::Literal(literal) => change_literal(node, literal),
        _ => None,
    }
}

fn is_text(source: &Source, operand: Node) -> bool {
    matches!(
        source.construct(operand),
        Construct::Literal(Literal::Text) | Construct::Template
    )
}

/// Makes a named function return at once, if one of `lines` is in its body.
fn empty(source: &Source, function: Function, lines: &BTreeSet<usize>) -> Option<SortedMutant> {
    let line = *lines.range(function.body.line()..).next()?;
    if function.name.is_empty() || line > function.body.last_line() {
        return None;
    }
    let first = *statements(source, function.body).first()?;
    let edit = (source.language.syntax.empty_function)(function)?;
    // A mutant that behaves as the original does could not be caught by any test.
    let is_already_empty = matches!(source.construct(first), Construct::Return(None))
        || constant_result(source, function).is_some_and(|it| source.compact(it) == edit.value);
    if is_already_empty {
        return None;
    }
    let description = match edit.value.as_str() {
        "" => format!("emptied `{}`", function.name),
        value => format!("emptied `{}`, to return `{value}`", function.name),
    };
    let mutant = Mutant {
        line,
        description,
        range: edit.range,
        replacement: edit.replacement,
        emptied: Some(function.name.to_owned()),
    };
    Some(Sort::EmptyFunction.of(mutant))
}

/// Turns the condition of an `if` into its opposite.
fn negate(source: &Source, condition: Node) -> Option<SortedMutant> {
    let condition = unwrapped(source, condition);
    // A comparison has its operator flipped, which negates it already.
    if let Construct::Binary { operator, .. } = source.construct(condition)
        && operator.text().contains(['<', '>', '='])
    {
        return None;
    }
    let mutant = Mutant {
        line: condition.line(),
        description: format!("negated `{}`", shorten(condition.text(), 40)),
        range: condition.range(),
        replacement: (source.language.syntax.negate)(condition)?,
        emptied: None,
    };
    Some(Sort::Condition.of(mutant))
}

/// Flips a boolean, moves a number by one, or adds `XX` to a string.
fn change_literal(node: Node, literal: Literal) -> Option<SortedMutant> {
    let text = node.text();
    match literal {
        Literal::Boolean => {
            let opposite = match text {
                "true" => "false",
                "false" => "true",
                "True" => "False",
                _ => "True",
            };
            Some(Sort::Number.of(change(node, opposite.to_owned())))
        }
        Literal::Number => Some(Sort::Number.of(change(node, other_number(text)?))),
        Literal::Text => {
            let content = unquote(text);
            let quote = text.find(['"', '\'', '`'])?;
            // Triple quotes take six bytes in all. A raw string of Rust's may have `#` after its
            // quote.
            let is_triple = text.trim_end_matches('#').len() - quote == content.len() + 6;
            // The letters go at the end, since Java's text blocks must start with a line break.
            let end = quote + content.len() + if is_triple { 3 } else { 1 };
            let (head, tail) = text.split_at_checked(end)?;
            Some(Sort::Text.of(change(node, format!("{head}XX{tail}"))))
        }
        Literal::Character | Literal::Null => None,
    }
}

/// A decimal number whose whole part is one more, or one less where more might not fit its type.
fn other_number(text: &str) -> Option<String> {
    let end = text
        .find(|c: char| !c.is_ascii_digit() && c != '_')
        .unwrap_or(text.len());
    let (digits, rest) = text.split_at(end);
    // Hexadecimal, octal and binary numbers are left alone.
    if digits.starts_with('0')
        && (digits.len() > 1 || rest.starts_with(['x', 'X', 'o', 'O', 'b', 'B']))
    {
        return None;
    }
    let value: u64 = digits.replace('_', "").parse().ok()?;
    // 127, 255, 65535 and so on are the largest values of the integer types.
    let is_a_limit = value >= 127 && value.checked_add(1).is_none_or(u64::is_power_of_two);
    let other = if is_a_limit { value - 1 } else { value + 1 };
    Some(format!("{other}{rest}"))
}

/// The mutant in which `replacement` takes the place of a node.
fn change(node: Node, replacement: String) -> Mutant {
    let (from, to) = (shorten(node.text(), 40), shorten(&replacement, 40));
    Mutant {
        line: node.line(),
        description: format!("changed `{from}` to `{to}`"),
        range: node.range(),
        replacement,
        emptied: None,
    }
}
