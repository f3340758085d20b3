//! Reads the constants that a condition compares something with.

use std::collections::HashMap;

use super::LiteralValue;
use crate::languages::{
    Construct, Node, Pattern, Source, is_constant, literal_value, parameter_names, unwrapped,
};

/// The first few values of a constant are enough to recognise it.
const MAX_VALUES: usize = 8;
const MAX_ALTERNATIVES: usize = 32;

static COMPARING_CALL: Pattern = Pattern::new(
    r"(?ix)^(?:
        eq|(?:deep|content)?equals?(?:IgnoreCase|Fold)?|eq_ignore_ascii_case|isDeepStrictEqual|matches
        |starts_?with|ends_?with|has(?:Prefix|Suffix)?|includes|contains
    )$",
);

/// One way to satisfy a condition: `subject` has these values.
#[derive(Clone)]
pub struct Match<'s> {
    pub subject: Node<'s>,
    pub values: Vec<LiteralValue>,
    pub constants: Vec<String>,
    /// The condition holds when the subject does not have them.
    pub is_negated: bool,
}

/// A file, with the values of the names that it binds once, to a constant.
pub struct Constants<'s> {
    pub source: &'s Source,
    named: HashMap<&'s str, Option<Node<'s>>>,
}

impl<'s> Constants<'s> {
    pub fn of(source: &'s Source) -> Self {
        let mut named = HashMap::new();
        for node in source.product_nodes() {
            if let Some(function) = source.function(node) {
                named.extend(
                    parameter_names(source, function)
                        .into_iter()
                        .map(|name| (name, None)),
                );
            }
            if let Construct::Binding { target, value } = source.construct(node) {
                let constant = value
                    .map(|it| unwrapped(source, it))
                    .filter(|it| is_constant(source, *it));
                named
                    .entry(target.text())
                    .and_modify(|known| *known = None)
                    .or_insert(constant);
            }
        }
        Self { source, named }
    }

    /// The constant that an expression is or names.
    pub fn resolve(&self, expression: Node<'s>) -> Option<Node<'s>> {
        let expression = unwrapped(self.source, expression);
        let named = expression
            .is_leaf()
            .then(|| self.named.get(expression.text()).copied());
        named
            .flatten()
            .flatten()
            .or_else(|| is_constant(self.source, expression).then_some(expression))
    }

    pub fn values(&self, constant: Node) -> Vec<LiteralValue> {
        let literals = constant
            .descendants()
            .filter_map(|node| literal_value(self.source, node));
        literals
            .map(|(literal, text)| LiteralValue { literal, text })
            .take(MAX_VALUES)
            .collect()
    }

    /// The ways in which a condition holds. Recursion is bounded by the depth of the tree.
    pub fn matches(&self, condition: Node<'s>) -> Vec<Match<'s>> {
        let condition = unwrapped(self.source, condition);
        let mut found = match self.source.construct(condition) {
            Construct::Binary {
                left,
                operator,
                right,
            } => match operator.text() {
                "or" | "||" => [self.matches(left), self.matches(right)].concat(),
                "and" | "&&" => both(self.matches(left), self.matches(right)),
                "==" | "===" | "is" => self.equal(left, right),
                "!=" | "!==" => negated(self.equal(left, right)),
                "in" => self.among(left, right),
                "not in" => negated(self.among(left, right)),
                _ => Vec::new(),
            },
            Construct::Call(call) if COMPARING_CALL.is_match(call.name()) => {
                match (call.arguments.as_slice(), receiver_of(condition)) {
                    ([argument], Some(receiver)) => self.among(*argument, receiver),
                    ([subject, patterns @ ..], _) => patterns
                        .iter()
                        .take(MAX_ALTERNATIVES)
                        .flat_map(|it| self.among(*subject, *it))
                        .collect(),
                    _ => Vec::new(),
                }
            }
            _ => Vec::new(),
        };
        found.truncate(MAX_ALTERNATIVES);
        found
    }

    fn equal(&self, left: Node<'s>, right: Node<'s>) -> Vec<Match<'s>> {
        let (subject, written, constant) = match (self.resolve(left), self.resolve(right)) {
            (None, Some(constant)) => (left, right, constant),
            (Some(constant), None) => (right, left, constant),
            _ => return Vec::new(),
        };
        vec![self.new_match(subject, written, constant)]
    }

    /// One match for each element if `list` is a constant collection, else as for equality.
    fn among(&self, subject: Node<'s>, list: Node<'s>) -> Vec<Match<'s>> {
        let elements = self.resolve(list).and_then(|constant| {
            constant
                .descendants()
                .find_map(|node| match self.source.construct(node) {
                    Construct::Collection => Some(node.children().collect()),
                    Construct::Call(call) if call.arguments.len() > 1 => Some(call.arguments),
                    _ => None,
                })
        });
        let Some(elements) = elements.filter(|_| self.resolve(subject).is_none()) else {
            return self.equal(subject, list);
        };
        // The entries of a map are examined as a table.
        let elements = elements
            .into_iter()
            .filter(|it| !matches!(self.source.construct(*it), Construct::Pair { .. }));
        elements
            .map(|element| self.new_match(subject, list, element))
            .collect()
    }

    pub fn new_match(&self, subject: Node<'s>, written: Node<'s>, constant: Node<'s>) -> Match<'s> {
        let name = (!written.contains(constant)).then(|| written.text().to_owned());
        Match {
            subject,
            values: self.values(constant),
            constants: name.into_iter().collect(),
            is_negated: false,
        }
    }
}

/// `a` in `a.equals(b)`, whether or not the grammar has a node for `a.equals`.
fn receiver_of(call: Node<'_>) -> Option<Node<'_>> {
    let callee = call.first_child()?;
    let is_flat = callee.text_after().trim_start().starts_with('.');
    if is_flat {
        Some(callee)
    } else {
        callee.first_child()
    }
}

fn negated(mut matches: Vec<Match>) -> Vec<Match> {
    for found in &mut matches {
        found.is_negated = true;
    }
    matches
}

/// The ways in which two conditions hold at once.
fn both<'s>(left: Vec<Match<'s>>, right: Vec<Match<'s>>) -> Vec<Match<'s>> {
    match (left.as_slice(), right.as_slice()) {
        ([first], [second])
            if !first.is_negated && !second.is_negated && !is_computed(first.subject) =>
        {
            let mut joined = first.clone();
            joined.values.extend(second.values.iter().cloned());
            joined.constants.extend(second.constants.iter().cloned());
            vec![joined]
        }
        _ => [left, right].concat(),
    }
}

/// `year % 100` is compared as a rule, and not as one input.
pub fn is_computed(subject: Node) -> bool {
    subject.text().contains(['%', '/', '&', '+', '-']) && !subject.text().starts_with('&')
}
