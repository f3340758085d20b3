//! Each function of the changed files, with whether a runner would reach it.

use std::collections::{BTreeSet, HashSet};

use crate::evidence::{
    findings::{ChangedFile, Subject},
    syntax::{self, Discovery, Function, Row, Source},
};

#[derive(Clone, Copy)]
pub(in crate::evidence::findings) struct Placed<'a> {
    pub file: &'a ChangedFile<'a>,
    pub function: &'a Function,
    pub discovery: Discovery,
    /// It is a test, or a test of its file leads to it.
    pub runs: bool,
}

pub(super) fn place<'a>(
    subject: &'a Subject<'a>,
    side: fn(&'a ChangedFile<'a>) -> &'a Source,
) -> Vec<Placed<'a>> {
    let declared: HashSet<_> = subject
        .files
        .iter()
        .flat_map(|file| &side(file).modules)
        .map(|(name, _)| name.as_str())
        .collect();
    let mut placed = Vec::new();
    for file in &subject.files {
        let source = side(file);
        let is_orphan = file.change.old.is_none() && is_undeclared_module(&file.path, &declared);
        let discovery = if is_orphan {
            Discovery::Never
        } else {
            syntax::discovery(&file.path)
        };
        let mut runs: Vec<_> = source
            .functions
            .iter()
            .map(|function| function.is_test || function.name.is_empty())
            .collect();
        let mut mentioned = BTreeSet::new();
        let mut pending: Vec<_> = (0..runs.len())
            .filter(|index| source.functions[*index].is_test)
            .collect();
        while !pending.is_empty() {
            mentioned.extend(
                pending
                    .drain(..)
                    .map(|index| &source.functions[index])
                    .flat_map(|it| it.words.iter().filter(|word| **word != it.name)),
            );
            pending.extend((0..runs.len()).filter(|index| {
                !runs[*index] && mentioned.contains(&source.functions[*index].name)
            }));
            pending.iter().for_each(|index| runs[*index] = true);
        }
        let functions = source.functions.iter().zip(runs);
        placed.extend(functions.map(|(function, runs)| Placed {
            file,
            function,
            discovery,
            runs: runs && discovery > Discovery::Never,
        }));
    }
    placed
}

/// A Rust file that is neither the root of a crate nor named by a `mod`.
fn is_undeclared_module(path: &str, declared: &HashSet<&str>) -> bool {
    let Some(stem) = path.strip_suffix(".rs") else {
        return false;
    };
    let mut parts = stem.rsplit('/');
    let (name, dir) = (
        parts.next().unwrap_or_default(),
        parts.next().unwrap_or_default(),
    );
    !matches!(name, "lib" | "main")
        && !matches!(dir, "tests" | "bin")
        && !declared.contains(if name == "mod" { dir } else { name })
}

pub(super) fn helpers<'a>(functions: &[Placed<'a>]) -> HashSet<&'a str> {
    let helpers = functions
        .iter()
        .map(|placed| placed.function)
        .filter(|it| it.is_test_code && !it.is_test && !it.checks.is_empty());
    helpers.map(|helper| helper.name.as_str()).collect()
}

/// A call to a helper that checks is one more row of cases.
pub(super) fn rows_of<'a>(
    function: &'a Function,
    helpers: &HashSet<&str>,
) -> impl Iterator<Item = &'a Row> {
    let calls = function
        .calls
        .iter()
        .filter(|(name, _)| helpers.contains(name.as_str()));
    function
        .rows
        .iter()
        .chain(calls.map(|(_, row)| row))
        .filter(|row| !row.values.is_empty())
}
