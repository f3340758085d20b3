//! Finds an old check or row of cases among the new tests, in whatever form it now has.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::placing::{Placed, helpers, place, rows_of};
use crate::evidence::{
    findings::{ChangedFile, Subject},
    syntax::{Check, Row, Source, Token},
};

/// Words that turn an assertion round, or give it a way out.
const LOOSENERS: [&str; 4] = ["not", "or", "!", "||"];

pub(super) struct NewSuite<'a> {
    subject: &'a Subject<'a>,
    pub functions: Vec<Placed<'a>>,
    by_name: HashMap<&'a str, Vec<usize>>,
    /// Each check, as its function and its place there, under its shape and its inlined form.
    by_form: HashMap<Vec<Token>, Vec<(usize, usize)>>,
    /// Each row and helper call, with its function, under each of its values.
    rows: HashMap<&'a Token, Vec<(usize, &'a Row)>>,
    tables: Vec<Table<'a>>,
    taken: HashSet<(usize, usize)>,
    renamed: HashSet<&'a str>,
}

struct Table<'a> {
    function: usize,
    rows: Vec<&'a Row>,
    /// Each assertion that may read the rows: its function, its guards and its form.
    assertions: Vec<(usize, usize, Vec<Token>)>,
}

impl<'a> NewSuite<'a> {
    pub fn of(subject: &'a Subject<'a>) -> Self {
        let functions = place(subject, |file| &file.new);
        let helpers = helpers(&functions);
        let words = |side: fn(&'a ChangedFile<'a>) -> &'a Source| -> HashSet<&'a str> {
            subject
                .files
                .iter()
                .flat_map(|file| &side(file).defined)
                .map(String::as_str)
                .collect()
        };
        // A name that the code under test no longer defines, and one that it newly does, may be one thing.
        let (old_words, new_words) = (words(|file| &file.old), words(|file| &file.new));
        let some_left = old_words.difference(&new_words).next().is_some();
        let renamed = old_words
            .symmetric_difference(&new_words)
            .copied()
            .filter(|word| some_left && !word.starts_with("assert"))
            .collect();
        let mut suite = Self {
            subject,
            functions,
            by_name: HashMap::new(),
            by_form: HashMap::new(),
            rows: HashMap::new(),
            tables: Vec::new(),
            taken: HashSet::new(),
            renamed,
        };
        for (index, placed) in suite.functions.iter().enumerate() {
            suite
                .by_name
                .entry(&placed.function.name)
                .or_default()
                .push(index);
            for (at, check) in placed.function.checks.iter().enumerate() {
                for form in BTreeSet::from([suite.form(&check.shape), suite.form(&check.inlined)]) {
                    suite.by_form.entry(form).or_default().push((index, at));
                }
            }
            for row in rows_of(placed.function, &helpers) {
                row.values
                    .iter()
                    .for_each(|value| suite.rows.entry(value).or_default().push((index, row)));
            }
        }
        let rows = suite
            .functions
            .iter()
            .map(|placed| rows_of(placed.function, &helpers).collect::<Vec<_>>())
            .enumerate();
        suite.tables = rows
            .filter(|(_, rows)| !rows.is_empty())
            .map(|(index, rows)| suite.table(index, rows))
            .collect();
        suite
    }

    fn form(&self, tokens: &[Token]) -> Vec<Token> {
        let blank = |token: &Token| match token {
            Token::Name(name) | Token::Member(name) if self.renamed.contains(name.as_str()) => {
                Token::Name(String::new())
            }
            _ => token.clone(),
        };
        tokens.iter().map(blank).collect()
    }

    /// Whether `new` is as sure to be run as `old` was.
    fn runs_as(&self, new: Placed, old: Placed) -> bool {
        let verify = &self.subject.verify;
        !old.function.is_test
            || (new.runs
                && new.discovery >= old.discovery
                && (verify.names(&new.file.path) || !verify.names(&old.file.path)))
    }

    fn can_stand_for(&self, new: Placed, old: Placed) -> bool {
        let is_old = |key: &String| old.function.skips.iter().any(|skip| skip.key == *key);
        self.runs_as(new, old) && new.function.skips.iter().all(|skip| is_old(&skip.key))
    }

    pub fn successor(&self, old: Placed) -> Option<usize> {
        let namesakes = self
            .by_name
            .get(old.function.name.as_str())?
            .iter()
            .copied();
        let namesakes = namesakes.filter(|at| {
            self.functions[*at].function.is_test == old.function.is_test
                && self.runs_as(self.functions[*at], old)
        });
        let likeness = |at: &usize| {
            let new = self.functions[*at];
            let shared = new
                .function
                .checks
                .iter()
                .zip(&old.function.checks)
                .filter(|(new, old)| new.inlined == old.inlined)
                .count();
            (
                new.file.path == old.file.path,
                shared,
                std::cmp::Reverse(new.function.line.abs_diff(old.function.line)),
            )
        };
        // A namesake that was always in another file is another test.
        let is_newcomer = |new: Placed| {
            new.file.path == old.file.path
                || new
                    .file
                    .old
                    .functions
                    .iter()
                    .all(|it| it.name != new.function.name)
        };
        namesakes
            .filter(|at| is_newcomer(self.functions[*at]))
            .max_by_key(likeness)
    }

    /// The new checks that say what `check` said.
    fn alike(&self, check: &Check) -> impl Iterator<Item = (usize, usize)> {
        let (shape, inlined) = (self.form(&check.shape), self.form(&check.inlined));
        let candidates = [&inlined, &shape]
            .map(|form| self.by_form.get(form))
            .into_iter()
            .flatten()
            .flatten()
            .copied();
        candidates.filter(move |&(index, at)| {
            let new = &self.functions[index].function.checks[at];
            self.form(&new.inlined) == inlined
                || (self.form(&new.shape) == shape && holds_in_order(&new.inlined, &check.inlined))
        })
    }

    /// Pairs `check` with a new check that has no partner yet, in the function `within` or in any.
    pub fn take(&mut self, old: Placed, check: &Check, within: Option<usize>) -> bool {
        let found = self.alike(check).find(|&(index, at)| {
            let new = self.functions[index];
            within.map_or(self.can_stand_for(new, old), |own| own == index)
                && !self.taken.contains(&(index, at))
                && new.function.checks[at].guards <= check.guards
        });
        found.is_some_and(|found| self.taken.insert(found))
    }

    pub fn stranded(&self, old: Placed, check: &Check) -> Option<Placed<'a>> {
        self.alike(check)
            .map(|(index, _)| self.functions[index])
            .find(|new| !self.runs_as(*new, old))
    }

    /// Whether a table now holds the values of `check`, under an assertion of the same kind.
    pub fn has_as_row(&self, old: Placed, check: &Check) -> bool {
        let (values, words): (Vec<_>, Vec<_>) = self
            .form(&check.inlined)
            .into_iter()
            .partition(|token| matches!(token, Token::Value(_)));
        let is_alike =
            |(reader, guards, form): &&(usize, usize, Vec<Token>)| {
                *guards <= check.guards && words.iter().all(|word| {
                    form.contains(word)
                        || matches!(word, Token::Operator(sign) if sign.contains(['[', ']', ':']))
                }) && looseness(form) <= looseness(&words)
                    && self.can_stand_for(self.functions[*reader], old)
            };
        self.tables.iter().any(|table| {
            let has_the_values = |form: &[Token]| {
                let mut rows = table
                    .rows
                    .iter()
                    .filter(|row| row.values.iter().any(|value| values.contains(value)));
                rows.any(|row| holds_all(&[row.values.as_slice(), form].concat(), &values))
            };
            table
                .assertions
                .iter()
                .filter(is_alike)
                .any(|(_, _, form)| has_the_values(form))
                && self.can_stand_for(self.functions[table.function], old)
        })
    }

    fn table(&self, function: usize, rows: Vec<&'a Row>) -> Table<'a> {
        let holder = self.functions[function];
        // The rows may be outside the test, or the assertion in a helper that it calls.
        let reads_the_rows = |index: &usize| {
            let other = self.functions[*index];
            *index == function
                || holder.function.words.contains(&other.function.name)
                || (!holder.function.is_test && other.file.path == holder.file.path)
        };
        let checks = |index: usize| {
            self.functions[index]
                .function
                .checks
                .iter()
                .map(move |check| (index, check.guards, self.form(&check.inlined)))
        };
        Table {
            function,
            rows,
            assertions: (0..self.functions.len())
                .filter(reads_the_rows)
                .flat_map(checks)
                .collect(),
        }
    }

    pub fn has_row(&self, old: Placed, row: &Row) -> bool {
        let stands = |index: usize| {
            self.can_stand_for(self.functions[index], old) || self.successor(old) == Some(index)
        };
        let mut rows = row
            .values
            .iter()
            .filter_map(|value| self.rows.get(value))
            .min_by_key(|rows| rows.len())
            .into_iter()
            .flatten();
        let as_assertion = |index: &usize| {
            self.functions[*index]
                .function
                .checks
                .iter()
                .any(|check| holds_all(&check.inlined, &row.values))
        };
        rows.any(|(index, new)| holds_in_order(&new.values, &row.values) && stands(*index))
            || (0..self.functions.len()).filter(as_assertion).any(stands)
    }
}

/// Whether `new` has the values of `old`, in their order, and still calls something if `old` did.
fn holds_in_order(new: &[Token], old: &[Token]) -> bool {
    let mut rest = new.iter();
    old.iter()
        .filter(|token| matches!(token, Token::Value(_)))
        .all(|value| rest.any(|token| token == value))
        && (new.contains(&Token::Call) || !old.contains(&Token::Call))
}

fn looseness(tokens: &[Token]) -> usize {
    let is_loosener = |token: &&Token| matches!(token, Token::Name(word) | Token::Member(word) | Token::Operator(word) if LOOSENERS.contains(&word.as_str()));
    tokens.iter().filter(is_loosener).count()
}

fn holds_all(tokens: &[Token], values: &[Token]) -> bool {
    let count = |among: &[Token], value| among.iter().filter(|token| *token == value).count();
    values
        .iter()
        .all(|value| count(tokens, value) >= count(values, value))
}
