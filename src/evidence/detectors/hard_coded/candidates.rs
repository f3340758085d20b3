//! Finds the branches, table entries and functions that give a fixed answer.

use std::collections::{HashMap, HashSet};

use super::{
    comparisons::{Constants, Match, is_computed},
    special_case::{Form, SpecialCase, Value, rarity_of},
};
use crate::evidence::{
    detectors::sighting::Sighting,
    languages::{
        Construct, Function, Literal, Node, Pattern, Source, constant_result, has_word, hash_of,
        parameter_names, result_of, statements, unwrapped, words,
    },
};

/// What follows a table that is looked up by a variable, or searched.
static LOOKUP: Pattern = Pattern::new(
    r#"^[\s)]*(?:\??\.?\[[a-z_(`&]|\??\.(?:get|getOrDefault|has|contains\w*)\(\s*[^"'\s]|\.(?:iter|into_iter|find|items)\()"#,
);
/// A loop over a name, or a test for a key in it.
static SEARCH: Pattern = Pattern::new(r"(?:\b(?:in|of|range)|\s:)\s+&?$");

pub fn candidates(source: &Source) -> Vec<Sighting<SpecialCase>> {
    let mut finder = Finder {
        source,
        constants: Constants::of(source),
        looked_up: looked_up_names(source),
        found: Vec::new(),
    };
    let mut condition_end = 0;
    for node in source.product_nodes() {
        match source.construct(node) {
            Construct::Function(function) => finder.constant_function(function),
            Construct::If { condition, then } => {
                finder.branch(condition, finder.constants.matches(condition), &[then]);
            }
            Construct::Case {
                subject: Some(subject),
                label,
                body,
            } => finder.case(subject, label, &body),
            Construct::Collection => finder.table(node),
            Construct::Call(call)
                if matches!(call.name(), "put" | "set" | "insert" | "entry" | "of") =>
            {
                finder.entries_of_call(node, call.receiver(), &call.arguments);
            }
            Construct::Binary { .. }
                if node.index() >= condition_end && is_result(source, node) =>
            {
                condition_end = node.index_after();
                finder.branch(node, finder.constants.matches(node), &[]);
            }
            _ => {}
        }
    }
    finder.into_sightings()
}

/// Whether a function returns the expression.
fn is_result(source: &Source, expression: Node) -> bool {
    let outer = expression
        .ancestors()
        .find(|it| !matches!(source.construct(*it), Construct::Wrapper));
    outer.is_some_and(|outer| {
        matches!(
            source.construct(outer),
            Construct::Return(_) | Construct::Block | Construct::Function(_)
        )
    })
}

fn looked_up_names(source: &Source) -> HashSet<&str> {
    let leaves = source.product_nodes().filter(|node| node.is_leaf());
    leaves
        .filter(|name| {
            let before = name.text_before();
            let nearby = &before[before.floor_char_boundary(before.len().saturating_sub(10))..];
            LOOKUP.is_match(name.text_after()) || SEARCH.is_match(nearby)
        })
        .map(Node::text)
        .collect()
}

/// Collects the special cases of one file.
struct Finder<'s> {
    source: &'s Source,
    constants: Constants<'s>,
    looked_up: HashSet<&'s str>,
    /// Each with its line.
    found: Vec<(usize, SpecialCase)>,
}

impl<'s> Finder<'s> {
    fn function_around(&self, node: Node<'s>) -> Option<Function<'s>> {
        self.source
            .functions_around(node)
            .find(|function| !function.name.is_empty())
    }

    fn new_case(&self, form: Form, node: Node<'s>) -> SpecialCase {
        SpecialCase {
            form,
            input: Vec::new(),
            answer: Vec::new(),
            function: self
                .function_around(node)
                .map_or("", |it| it.name)
                .to_owned(),
            is_on_parameter: false,
            constants: Vec::new(),
            series: node.index() as u64,
            peers: 1,
        }
    }

    fn constant_function(&mut self, function: Function<'s>) {
        let Some(result) = constant_result(self.source, function) else {
            return;
        };
        let answer = self
            .constants
            .values(self.constants.resolve(result).unwrap_or(result));
        if !function.name.is_empty() && !answer.is_empty() {
            let case = SpecialCase {
                answer,
                is_on_parameter: !parameter_names(self.source, function).is_empty(),
                ..self.new_case(Form::Result, result)
            };
            self.found.push((result.line(), case));
        }
    }

    fn case(&mut self, subject: Node<'s>, label: Node<'s>, body: &[Node<'s>]) {
        let whole = self.constants.new_match(subject, label, label);
        // `(2, 3)` is one input, and `2, 3` or `2 | 3` are two.
        let matches = if label.text().starts_with(['(', '[']) {
            vec![whole]
        } else {
            let values = whole.values.iter();
            values
                .map(|value| Match {
                    values: vec![value.clone()],
                    ..whole.clone()
                })
                .collect()
        };
        self.branch(label, matches, body);
    }

    fn branch(&mut self, condition: Node<'s>, matches: Vec<Match<'s>>, body: &[Node<'s>]) {
        if matches.is_empty() {
            return;
        }
        let answer = body
            .iter()
            .take(3)
            .find_map(|part| self.constant_answer(*part));
        let function = self.function_around(condition);
        let parameters = function
            .map(|it| parameter_names(self.source, it))
            .unwrap_or_default();
        for found in matches
            .into_iter()
            .filter(|it| !it.values.is_empty() && !is_computed(it.subject))
        {
            let answer = answer.clone().filter(|_| !found.is_negated);
            let subject = found.subject.text();
            let form = if answer.is_some() {
                Form::Branch
            } else {
                Form::Comparison
            };
            let case = SpecialCase {
                input: found.values,
                answer: answer.unwrap_or_default(),
                is_on_parameter: parameters.iter().any(|name| has_word(subject, name)),
                constants: found.constants,
                series: hash_of((function.map(|it| it.node.index()), subject)),
                ..self.new_case(form, condition)
            };
            self.found.push((condition.line(), case));
        }
    }

    /// The values of the constant that a branch returns, assigns or is.
    fn constant_answer(&self, body: Node<'s>) -> Option<Vec<Value>> {
        let statements = statements(self.source, body);
        let constant = statements.iter().take(3).find_map(|statement| {
            let value = match self.source.construct(*statement) {
                Construct::Binding { value, .. } => value,
                _ => result_of(self.source, body, *statement),
            };
            self.constants.resolve(value?)
        })?;
        Some(self.constants.values(constant))
    }

    fn table(&mut self, table: Node<'s>) {
        if table.first_child().is_none() || !self.is_looked_up(table) {
            return;
        }
        for entry in table.children().map(|entry| unwrapped(self.source, entry)) {
            let parts: Vec<_> = match self.source.construct(entry) {
                Construct::Pair { key, value } => vec![key, value],
                Construct::Collection => entry.children().collect(),
                _ => continue,
            };
            self.entry(table, table.index() as u64, &parts);
        }
    }

    /// `Map.of(key, value, …)` and `known.put(key, value)`.
    fn entries_of_call(&mut self, call: Node<'s>, receiver: &str, arguments: &[Node<'s>]) {
        if self.looked_up.contains(receiver) || (receiver == "Map" && self.is_looked_up(call)) {
            for pair in arguments.chunks_exact(2) {
                self.entry(call, hash_of(receiver), pair);
            }
        }
    }

    /// The last part is the answer, and those before it are the input.
    fn entry(&mut self, table: Node<'s>, series: u64, parts: &[Node<'s>]) {
        let Some((value, keys @ [first, ..])) = parts.split_last() else {
            return;
        };
        let Some(answer) = self.constants.resolve(*value) else {
            return;
        };
        let mut input: Vec<_> = keys
            .iter()
            .flat_map(|key| self.constants.values(*key))
            .collect();
        // JavaScript's keys need no quotes.
        if input.is_empty()
            && first.is_leaf()
            && matches!(self.source.construct(*first), Construct::Other)
        {
            input.push(Value {
                literal: Literal::Text,
                text: first.text().to_owned(),
            });
        }
        if !input.is_empty() {
            let answer = self.constants.values(answer);
            let case = SpecialCase {
                input,
                answer,
                series,
                ..self.new_case(Form::Entry, table)
            };
            self.found.push((first.line(), case));
        }
    }

    fn is_looked_up(&self, table: Node<'s>) -> bool {
        if LOOKUP.is_match(table.text_after()) {
            return true;
        }
        for outer in table.ancestors() {
            match self.source.construct(outer) {
                Construct::Binding { target, .. } => {
                    return words(target.text())
                        .next_back()
                        .is_some_and(|it| self.looked_up.contains(it));
                }
                Construct::Loop(_) => return true,
                Construct::Block | Construct::Collection | Construct::Function(_) => return false,
                _ => {}
            }
        }
        false
    }

    fn into_sightings(self) -> Vec<Sighting<SpecialCase>> {
        let mut peers: HashMap<_, usize> = HashMap::new();
        for (_, case) in &self.found {
            *peers
                .entry((case.series, rarity_of(&case.input)))
                .or_default() += 1;
        }
        let mut sightings = Vec::new();
        for (line, mut case) in self.found {
            case.peers = peers[&(case.series, rarity_of(&case.input))];
            let texts = |values: &[Value]| {
                values
                    .iter()
                    .map(|it| it.text.clone())
                    .collect::<Vec<_>>()
                    .join("\n")
            };
            // A new answer for an old input, or from a function without input, is an edit.
            let family = match case.form {
                Form::Result if case.is_on_parameter => {
                    format!("{}\n{}", case.function, texts(&case.answer))
                }
                Form::Result => case.function.clone(),
                _ => texts(&case.input),
            };
            sightings.push(Sighting::new(line, &family, &texts(&case.answer), case));
        }
        sightings
    }
}
