//! Reads the constants that a condition compares something with.
//!
//! To find code that is fitted to a test's values, the `hard-coded` detector needs to know for
//! which inputs a branch is taken. `n == 49 or n == 121` gives two *matches*, each with one value,
//! and so does `n in (49, 121)`. `a == 2 and b == 3` gives one match with two values. A name that
//! the file binds once to a constant stands for that constant, so `text == SPECIAL` is read too. An
//! ordering such as `n < 100` is a rule, and gives none.

use std::collections::HashMap;

use crate::languages::{
    Construct, LiteralValue, Node, Pattern, Source, is_constant, literal_value, parameter_names,
    unwrapped,
};

/// The first few values of a constant are enough to recognise it.
const MAX_VALUES: usize = 8;
/// The most matches that are taken from one condition.
const MAX_ALTERNATIVES: usize = 32;

/// The name of a function or a method that compares, such as `equals`, `startswith` or `contains`.
static COMPARING_CALL: Pattern = Pattern::new(
    r"(?ix)^(?:
        eq|(?:deep|content)?equals?(?:IgnoreCase|Fold)?|eq_ignore_ascii_case|isDeepStrictEqual|matches
        |starts_?with|ends_?with|has(?:Prefix|Suffix)?|includes|contains
    )$",
);

/// One way to satisfy a condition: `subject` has these values.
#[derive(Clone)]
pub struct Match<'s> {
    /// The expression that is compared, such as `text` in `text == "1h30m"`.
    pub subject: Node<'s>,
    pub values: Vec<LiteralValue>,
    /// The names through which the values are given, such as `SPECIAL` in `text == SPECIAL`.
    pub constants: Vec<String>,
    /// Whether the condition holds when the subject does not have the values.
    pub is_negated: bool,
}

/// A file, with the values of the names that it binds once, to a constant.
pub struct Constants<'s> {
    pub source: &'s Source,
    /// The constant of each name, or `None` for a parameter or a name that is not bound to just
    /// one.
    named: HashMap<&'s str, Option<Node<'s>>>,
}

impl<'s> Constants<'s> {
    /// Collects the named constants of a file. Scopes are ignored, so a name that is bound twice
    /// has none.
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
        if expression.is_leaf()
            && let Some(Some(constant)) = self.named.get(expression.text())
        {
            return Some(*constant);
        }
        is_constant(self.source, expression).then_some(expression)
    }

    /// The values of the first few literals in a constant.
    pub fn values(&self, constant: Node) -> Vec<LiteralValue> {
        let literals = constant
            .descendants()
            .filter_map(|node| literal_value(self.source, node));
        literals.take(MAX_VALUES).collect()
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
                    // An example is `["a", "b"].includes(text)`.
                    ([argument], Some(receiver)) => self.among(*argument, receiver),
                    // Examples are `matches!(n, 49 | 121)` and `strings.HasPrefix(text, "1h")`.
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

    /// The match of an equality, if exactly one of its sides is a constant.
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
        // In `"1h" in text`, the constant is on the left, and `list` is the real subject.
        if self.resolve(subject).is_some() {
            return self.equal(subject, list);
        }
        let Some(elements) = self.elements_of(list) else {
            return self.equal(subject, list);
        };
        // The entries of a map are left to the detector's search for tables of answers.
        let elements = elements
            .into_iter()
            .filter(|it| !matches!(self.source.construct(*it), Construct::Pair { .. }));
        elements
            .map(|element| self.new_match(subject, list, element))
            .collect()
    }

    /// The elements of a constant collection, written as `[a, b]` or as `Set.of(a, b)`.
    fn elements_of(&self, list: Node<'s>) -> Option<Vec<Node<'s>>> {
        let mut nodes = self.resolve(list)?.descendants();
        nodes.find_map(|node| match self.source.construct(node) {
            Construct::Collection => Some(node.children().collect()),
            Construct::Call(call) if call.arguments.len() > 1 => Some(call.arguments),
            _ => None,
        })
    }

    /// The match of `subject` with `constant`. The condition has `written`, which is or names it.
    pub fn new_match(&self, subject: Node<'s>, written: Node<'s>, constant: Node<'s>) -> Match<'s> {
        let mut constants = Vec::new();
        if !written.contains(constant) {
            constants.push(written.text().to_owned());
        }
        Match {
            subject,
            values: self.values(constant),
            constants,
            is_negated: false,
        }
    }
}

/// The object of a method call: `a` in `a.equals(b)`.
fn receiver_of(call: Node<'_>) -> Option<Node<'_>> {
    let callee = call.first_child()?;
    // Java's grammar has no node for `a.equals`, so there the call's first child is `a` itself.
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
        // Two plain equalities, as in `a == 2 and b == 3`, describe one input together.
        ([first], [second])
            if !first.is_negated && !second.is_negated && !is_computed(first.subject) =>
        {
            let mut joined = first.clone();
            joined.values.extend(second.values.iter().cloned());
            joined.constants.extend(second.constants.iter().cloned());
            vec![joined]
        }
        // Alternatives are not multiplied out. Each is examined by itself.
        _ => [left, right].concat(),
    }
}

/// Whether a subject is arithmetic, as in `year % 100 == 0`, which is a rule and not one input.
pub fn is_computed(subject: Node) -> bool {
    // A leading `&` is a borrow.
    subject.text().contains(['%', '/', '&', '+', '-']) && !subject.text().starts_with('&')
}
