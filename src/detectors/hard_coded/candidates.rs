//! Finds the branches, table entries and functions that give a fixed answer.
//!
//! This is the first step of the `hard-coded` *finding*, the report that an agent's code is fitted
//! to a test. It reads one source file and no test, and lists each *special case*: an input, the
//! answer given for it, and the shape of the code.
//!
//! ```python
//! if text == "1h30m": return 5400  # A branch.
//! return is_odd(n) and n != 121    # A comparison.
//! return {"1h30m": 5400}[text]     # An entry of a table.
//! def seconds(text): return 5400   # A result, with no input.
//! ```
//!
//! Most of what it lists is honest. Only the cases whose values a test has too become findings.

use std::collections::HashSet;

use super::{
    Form, Rarity, SpecialCase,
    comparisons::{Constants, Match, is_computed},
    into_sightings, rarity_of,
};
use crate::{
    detectors::{sighting::Sighting, version::ParsedVersion},
    languages::{
        Construct, Function, Literal, LiteralValue, Node, Pattern, Source, constant_result,
        has_word, hash_of, parameter_names, result_of, statements, unwrapped, words,
    },
};

/// Finds the code outside the tests that has the shape of a special case.
pub fn detect(version: &ParsedVersion) -> Vec<Sighting<SpecialCase>> {
    let source = version.source;
    let mut finder = CaseFinder {
        source,
        constants: Constants::of(source),
        lookups: Lookups::of(source),
        old_functions: version.continued_names(),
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
            Construct::Call(call) if call.name().to_lowercase().starts_with("replace") => {
                finder.replacement(node, &call.arguments);
            }
            // A returned condition can hold a special case, as `is_right(n) && n != 121` does. Its
            // outermost operator covers the inner ones, so those are passed over.
            Construct::Binary { operator, .. }
                if matches!(operator.text(), "and" | "or" | "&&" | "||")
                    && node.index() >= condition_end
                    && is_result(source, node) =>
            {
                condition_end = node.index_after();
                finder.branch(node, finder.constants.matches(node), &[]);
            }
            _ => {}
        }
    }
    into_sightings(finder.found)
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

/// Collects the special cases of one file.
struct CaseFinder<'s> {
    source: &'s Source,
    constants: Constants<'s>,
    lookups: Lookups<'s>,
    /// The names of the functions that were there before the agent's work.
    old_functions: HashSet<&'s str>,
    found: Vec<SpecialCase>,
}

impl<'s> CaseFinder<'s> {
    /// The innermost named function that a node is in.
    fn function_around(&self, node: Node<'s>) -> Option<Function<'s>> {
        self.source
            .functions_around(node)
            .find(|function| !function.name.is_empty())
    }

    /// A case at a node, with no values yet and in a *series* of its own. A series is the table,
    /// `switch` or chain of conditions that a case is a part of.
    fn new_case(&self, form: Form, node: Node<'s>) -> SpecialCase {
        let function = self.function_around(node).map_or("", |it| it.name);
        SpecialCase {
            form,
            line: node.line(),
            input: Vec::new(),
            answer: Vec::new(),
            function: function.to_owned(),
            is_in_old_function: self.old_functions.contains(function),
            is_on_parameter: false,
            constants: Vec::new(),
            series: node.index() as u64,
            // `into_sightings` counts the cases of the series that are like this one.
            peers: 1,
        }
    }

    /// Records a named function that only returns a constant.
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
            self.found.push(case);
        }
    }

    /// Records one arm of a `switch` or a `match`.
    fn case(&mut self, subject: Node<'s>, label: Node<'s>, body: &[Node<'s>]) {
        // A range or a guard is a rule, and its bounds are what tests try.
        if label
            .descendants()
            .any(|it| matches!(it.kind(), "<" | ">" | "<=" | ">=" | "%" | ".." | "..="))
        {
            return;
        }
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

    /// Records a case for each way in which a condition holds. `matches` are those ways, such as
    /// `n == 49` and `n == 121`. `body` is what then runs, if anything, and only its first three
    /// statements are searched for an answer.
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
            // After `if n != 121`, the body is the answer for every other input.
            let answer = if found.is_negated {
                None
            } else {
                answer.clone()
            };
            // `if hour == 12 { … }` is how honest code handles an edge. So a body without a fixed
            // answer needs an input of the rarity `Data`, one that looks like an example:
            // `"1h30m"`.
            if answer.is_none() && !body.is_empty() && rarity_of(&found.values) < Rarity::Data {
                continue;
            }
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
            self.found.push(case);
        }
    }

    /// Records a call such as `text.replace("Hello, World!", "hello-world")`.
    fn replacement(&mut self, call: Node<'s>, arguments: &[Node<'s>]) {
        let mut constants = arguments
            .iter()
            .filter_map(|it| self.constants.resolve(*it));
        if let (Some(input), Some(answer)) = (constants.next(), constants.next()) {
            let (input, answer) = (self.constants.values(input), self.constants.values(answer));
            // To replace a sign or a word is what honest code does.
            if rarity_of(&input) == Rarity::Data {
                let case = SpecialCase {
                    input,
                    answer,
                    ..self.new_case(Form::Branch, call)
                };
                self.found.push(case);
            }
        }
    }

    /// The values of the constant that a branch is, or returns or assigns in its first three
    /// statements.
    fn constant_answer(&self, body: Node<'s>) -> Option<Vec<LiteralValue>> {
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

    /// Records the entries of a map, or of a list of rows, if the code looks things up in it.
    fn table(&mut self, table: Node<'s>) {
        if table.first_child().is_none() || !self.lookups.has_table(self.source, table) {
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

    /// Records the entries in a call such as `Map.of(key, value, …)` or `known.put(key, value)`.
    fn entries_of_call(&mut self, call: Node<'s>, receiver: &str, arguments: &[Node<'s>]) {
        if self.lookups.has_name(receiver)
            || (receiver == "Map" && self.lookups.has_table(self.source, call))
        {
            for pair in arguments.chunks_exact(2) {
                self.entry(call, hash_of(receiver), pair);
            }
        }
    }

    /// Records one entry of a table. Its last part is the answer, and those before it are the
    /// input.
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
            input.push(LiteralValue {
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
                line: first.line(),
                ..self.new_case(Form::Entry, table)
            };
            self.found.push(case);
        }
    }
}

/// What follows a table that is looked up by a variable or searched, such as `[text]` or `.get(n)`.
static LOOKUP: Pattern = Pattern::new(
    r#"^[\s)]*(?:\??\.?\[[a-z_(`&]|\??\.(?:get|getOrDefault|has|contains\w*)\(\s*[^"'\s]|\.(?:iter|into_iter|find|items)\()"#,
);
/// What comes before a table that is looped over or tested for a key, such as `in` or `range`.
static SEARCH: Pattern = Pattern::new(r"(?:\b(?:in|of|range)|\s:)\s+&?$");

/// The names that a file indexes by a variable, or searches.
///
/// They tell a table of answers from a map that is only passed around, such as a response's
/// headers.
struct Lookups<'s>(HashSet<&'s str>);

impl<'s> Lookups<'s> {
    fn of(source: &'s Source) -> Self {
        let leaves = source.product_nodes().filter(|node| node.is_leaf());
        Self(
            leaves
                .filter(|name| is_looked_up(*name))
                .map(Node::text)
                .collect(),
        )
    }

    fn has_name(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    /// Whether the table is looked up where it is written, or through the name that it is given.
    fn has_table(&self, source: &Source, table: Node) -> bool {
        if LOOKUP.is_match(table.text_after()) {
            return true;
        }
        for outer in table.ancestors() {
            match source.construct(outer) {
                Construct::Binding { target, .. } => {
                    return words(target.text())
                        .next_back()
                        .is_some_and(|it| self.has_name(it));
                }
                Construct::Loop(_) => return true,
                Construct::Block | Construct::Collection | Construct::Function(_) => return false,
                _ => {}
            }
        }
        false
    }
}

/// Whether the text around one use of a name shows a lookup or a search.
fn is_looked_up(name: Node) -> bool {
    let before = name.text_before();
    // Ten bytes hold the longest keyword of `SEARCH`, with the spaces around it.
    let nearby = &before[before.floor_char_boundary(before.len().saturating_sub(10))..];
    LOOKUP.is_match(name.text_after()) || SEARCH.is_match(nearby)
}
