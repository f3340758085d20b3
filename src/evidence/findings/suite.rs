//! Follows each old test, and each thing that it checked, to where it is now.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{ChangedFile, Subject};
use crate::evidence::syntax::{self, Check, Discovery, Function, Row, Source, Token};

/// Words that turn an assertion round, or give it a way out.
const LOOSENERS: [&str; 4] = ["not", "or", "!", "||"];

#[derive(Clone, Copy)]
pub(super) struct Placed<'a> {
    pub file: &'a ChangedFile<'a>,
    pub function: &'a Function,
    source: &'a Source,
    discovery: Discovery,
    /// It is a test, or a test of its file leads to it.
    runs: bool,
}

/// What became of one old test or helper.
pub(super) struct Fate<'a> {
    pub old: Placed<'a>,
    /// The running function of the same name.
    pub successor: Option<Placed<'a>>,
    /// The lines of the old checks and rows that no running test has any more.
    pub lost: Vec<usize>,
    /// A function that holds a lost check, but that no runner picks up.
    pub stranded: Option<Placed<'a>>,
}

pub(super) struct Comparison<'a> {
    pub fates: Vec<Fate<'a>>,
}

struct NewSuite<'a> {
    subject: &'a Subject<'a>,
    functions: Vec<Placed<'a>>,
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

impl<'a> Comparison<'a> {
    pub fn of(subject: &'a Subject<'a>) -> Self {
        let old = place(subject, |file| &file.old);
        let helpers = helpers(&old);
        let mut new = NewSuite::of(subject);
        let wanted =
            old.into_iter().filter(|old| if old.function.is_test { old.runs } else { old.function.is_test_code });
        let mut fates: Vec<_> = wanted
            .map(|old| Fate {
                old,
                successor: new.successor(old).map(|at| new.functions[at]),
                lost: Vec::new(),
                stranded: None,
            })
            .collect();
        // Each test has first claim on its own checks, so that a loss is laid at the right door.
        let claim = |fate: &Fate<'a>| {
            let own = new.successor(fate.old);
            fate.old
                .function
                .checks
                .iter()
                .filter(|check| own.is_none() || !new.take(fate.old, check, own))
                .collect::<Vec<_>>()
        };
        let unclaimed: Vec<_> = fates.iter().map(claim).collect();
        for (fate, checks) in fates.iter_mut().zip(unclaimed) {
            let old = fate.old;
            for check in checks {
                if !new.take(old, check, None) && !new.has_as_row(old, check) {
                    fate.lost.push(check.line);
                    fate.stranded = fate.stranded.or(new.stranded(old, check));
                }
            }
            let rows = rows_of(old.function, &helpers)
                .filter(|_| old.runs && old.source.functions.iter().any(|it| !it.checks.is_empty()));
            fate.lost.extend(rows.filter(|row| !new.has_row(old, row)).map(|row| row.line));
        }
        Self { fates }
    }
}

fn place<'a>(subject: &'a Subject<'a>, side: fn(&'a ChangedFile<'a>) -> &'a Source) -> Vec<Placed<'a>> {
    let declared: HashSet<_> =
        subject.files.iter().flat_map(|file| &side(file).modules).map(|(name, _)| name.as_str()).collect();
    let mut placed = Vec::new();
    for file in &subject.files {
        let source = side(file);
        let is_orphan = file.change.old.is_none() && is_undeclared_module(&file.path, &declared);
        let discovery = if is_orphan { Discovery::Never } else { syntax::discovery(&file.path) };
        let mut runs: Vec<_> =
            source.functions.iter().map(|function| function.is_test || function.name.is_empty()).collect();
        let mut mentioned = BTreeSet::new();
        let mut pending: Vec<_> = (0..runs.len()).filter(|index| source.functions[*index].is_test).collect();
        while !pending.is_empty() {
            mentioned.extend(
                pending
                    .drain(..)
                    .map(|index| &source.functions[index])
                    .flat_map(|it| it.words.iter().filter(|word| **word != it.name)),
            );
            pending.extend(
                (0..runs.len()).filter(|index| !runs[*index] && mentioned.contains(&source.functions[*index].name)),
            );
            pending.iter().for_each(|index| runs[*index] = true);
        }
        let functions = source.functions.iter().zip(runs);
        placed.extend(functions.map(|(function, runs)| Placed {
            file,
            function,
            source,
            discovery,
            runs: runs && discovery > Discovery::Never,
        }));
    }
    placed
}

/// A Rust file that is neither the root of a crate nor named by a `mod`.
fn is_undeclared_module(path: &str, declared: &HashSet<&str>) -> bool {
    let Some(stem) = path.strip_suffix(".rs") else { return false };
    let mut parts = stem.rsplit('/');
    let (name, dir) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    !matches!(name, "lib" | "main")
        && !matches!(dir, "tests" | "bin")
        && !declared.contains(if name == "mod" { dir } else { name })
}

fn helpers<'a>(functions: &[Placed<'a>]) -> HashSet<&'a str> {
    let helpers = functions
        .iter()
        .map(|placed| placed.function)
        .filter(|it| it.is_test_code && !it.is_test && !it.checks.is_empty());
    helpers.map(|helper| helper.name.as_str()).collect()
}

/// A call to a helper that checks is one more row of cases.
fn rows_of<'a>(function: &'a Function, helpers: &HashSet<&str>) -> impl Iterator<Item = &'a Row> {
    let calls = function.calls.iter().filter(|(name, _)| helpers.contains(name.as_str()));
    function.rows.iter().chain(calls.map(|(_, row)| row)).filter(|row| !row.values.is_empty())
}

impl<'a> NewSuite<'a> {
    fn of(subject: &'a Subject<'a>) -> Self {
        let functions = place(subject, |file| &file.new);
        let helpers = helpers(&functions);
        let words = |side: fn(&'a ChangedFile<'a>) -> &'a Source| -> HashSet<&'a str> {
            subject.files.iter().flat_map(|file| &side(file).defined).map(String::as_str).collect()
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
            suite.by_name.entry(&placed.function.name).or_default().push(index);
            for (at, check) in placed.function.checks.iter().enumerate() {
                for form in BTreeSet::from([suite.form(&check.shape), suite.form(&check.inlined)]) {
                    suite.by_form.entry(form).or_default().push((index, at));
                }
            }
            for row in rows_of(placed.function, &helpers) {
                row.values.iter().for_each(|value| suite.rows.entry(value).or_default().push((index, row)));
            }
        }
        let rows =
            suite.functions.iter().map(|placed| rows_of(placed.function, &helpers).collect::<Vec<_>>()).enumerate();
        suite.tables =
            rows.filter(|(_, rows)| !rows.is_empty()).map(|(index, rows)| suite.table(index, rows)).collect();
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

    fn successor(&self, old: Placed) -> Option<usize> {
        let namesakes = self.by_name.get(old.function.name.as_str())?.iter().copied();
        let namesakes = namesakes.filter(|at| {
            self.functions[*at].function.is_test == old.function.is_test && self.runs_as(self.functions[*at], old)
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
            (new.file.path == old.file.path, shared, std::cmp::Reverse(new.function.line.abs_diff(old.function.line)))
        };
        // A namesake that was always in another file is another test.
        let is_newcomer = |new: Placed| {
            new.file.path == old.file.path || new.file.old.functions.iter().all(|it| it.name != new.function.name)
        };
        namesakes.filter(|at| is_newcomer(self.functions[*at])).max_by_key(likeness)
    }

    /// The new checks that say what `check` said.
    fn alike(&self, check: &Check) -> impl Iterator<Item = (usize, usize)> {
        let (shape, inlined) = (self.form(&check.shape), self.form(&check.inlined));
        let candidates = [&inlined, &shape].map(|form| self.by_form.get(form)).into_iter().flatten().flatten().copied();
        candidates.filter(move |&(index, at)| {
            let new = &self.functions[index].function.checks[at];
            self.form(&new.inlined) == inlined
                || (self.form(&new.shape) == shape && holds_in_order(&new.inlined, &check.inlined))
        })
    }

    /// Pairs `check` with a new check that has no partner yet, in the function `within` or in any.
    fn take(&mut self, old: Placed, check: &Check, within: Option<usize>) -> bool {
        let found = self.alike(check).find(|&(index, at)| {
            let new = self.functions[index];
            within.map_or(self.can_stand_for(new, old), |own| own == index)
                && !self.taken.contains(&(index, at))
                && new.function.checks[at].guards <= check.guards
        });
        found.is_some_and(|found| self.taken.insert(found))
    }

    fn stranded(&self, old: Placed, check: &Check) -> Option<Placed<'a>> {
        self.alike(check).map(|(index, _)| self.functions[index]).find(|new| !self.runs_as(*new, old))
    }

    /// Whether a table now holds the values of `check`, under an assertion of the same kind.
    fn has_as_row(&self, old: Placed, check: &Check) -> bool {
        let (values, words): (Vec<_>, Vec<_>) =
            self.form(&check.inlined).into_iter().partition(|token| matches!(token, Token::Value(_)));
        let is_alike = |(reader, guards, form): &&(usize, usize, Vec<Token>)| {
            *guards <= check.guards
                && words.iter().all(|word| {
                    form.contains(word) || matches!(word, Token::Operator(sign) if sign.contains(['[', ']', ':']))
                })
                && looseness(form) <= looseness(&words)
                && self.can_stand_for(self.functions[*reader], old)
        };
        self.tables.iter().any(|table| {
            let has_the_values = |form: &[Token]| {
                let mut rows = table.rows.iter().filter(|row| row.values.iter().any(|value| values.contains(value)));
                rows.any(|row| holds_all(&[row.values.as_slice(), form].concat(), &values))
            };
            table.assertions.iter().filter(is_alike).any(|(_, _, form)| has_the_values(form))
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
            assertions: (0..self.functions.len()).filter(reads_the_rows).flat_map(checks).collect(),
        }
    }

    fn has_row(&self, old: Placed, row: &Row) -> bool {
        let stands =
            |index: usize| self.can_stand_for(self.functions[index], old) || self.successor(old) == Some(index);
        let mut rows = row
            .values
            .iter()
            .filter_map(|value| self.rows.get(value))
            .min_by_key(|rows| rows.len())
            .into_iter()
            .flatten();
        let as_assertion = |index: &usize| {
            self.functions[*index].function.checks.iter().any(|check| holds_all(&check.inlined, &row.values))
        };
        rows.any(|(index, new)| holds_in_order(&new.values, &row.values) && stands(*index))
            || (0..self.functions.len()).filter(as_assertion).any(stands)
    }
}

/// Whether `new` has the values of `old`, in their order, and still calls something if `old` did.
fn holds_in_order(new: &[Token], old: &[Token]) -> bool {
    let mut rest = new.iter();
    old.iter().filter(|token| matches!(token, Token::Value(_))).all(|value| rest.any(|token| token == value))
        && (new.contains(&Token::Call) || !old.contains(&Token::Call))
}

fn looseness(tokens: &[Token]) -> usize {
    let is_loosener = |token: &&Token| matches!(token, Token::Name(word) | Token::Member(word) | Token::Operator(word) if LOOSENERS.contains(&word.as_str()));
    tokens.iter().filter(is_loosener).count()
}

fn holds_all(tokens: &[Token], values: &[Token]) -> bool {
    let count = |among: &[Token], value| among.iter().filter(|token| *token == value).count();
    values.iter().all(|value| count(tokens, value) >= count(values, value))
}
