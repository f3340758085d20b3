//! One version of a changed file, as the detectors of added code read it.
//!
//! Each of those detectors runs twice on a file: on its text before the agent's work, and on its
//! text after. Only what the second run adds is reported. [`ParsedVersion`] is what a detector is
//! given for one such run, and the rest of this file has the views of the code that several of them
//! need.

use std::collections::{HashMap, HashSet};

use super::{change_set::ChangedFile, test_aware::TestFileNames};
use crate::languages::{Construct, Function, Node, Pattern, Source};

/// The old or the new version of a changed file, parsed.
pub struct ParsedVersion<'a, 'tree> {
    pub file: &'a ChangedFile,
    /// The version to examine.
    pub source: &'a Source,
    /// The version before the work. It is `source` itself when the old version is examined.
    pub old: &'a Source,
    /// The repository's files by name, to tell whether a string refers to a test's file.
    pub test_files: &'a TestFileNames<'tree>,
}

impl<'a> ParsedVersion<'a, '_> {
    /// The names of this version's functions that the old version had too.
    ///
    /// A name that gained an overload is left out, since a function of that name may be a new one.
    pub fn continued_names(&self) -> HashSet<&'a str> {
        let before = count_names(self.old);
        let mut after = count_names(self.source);
        after.retain(|name, count| before.get(name).is_some_and(|old_count| old_count >= count));
        after.into_keys().collect()
    }
}

/// The functions outside the tests that have a name.
pub fn named_functions(source: &Source) -> impl Iterator<Item = Function<'_>> {
    let functions = source
        .product_nodes()
        .filter_map(|node| source.function(node));
    functions.filter(|function| !function.name.is_empty())
}

/// How many functions have each name.
fn count_names(source: &Source) -> HashMap<&str, usize> {
    let mut counts = HashMap::new();
    for function in named_functions(source) {
        *counts.entry(function.name).or_default() += 1;
    }
    counts
}

/// Whether a node is the content of a statement that does nothing, as a docstring is.
pub fn is_docstring(source: &Source, node: Node) -> bool {
    node.parent()
        .is_some_and(|parent| matches!(source.construct(parent), Construct::NoOp))
}

/// The code outside the tests without its layout, for each language's regular expressions that
/// describe cheating.
///
/// It has no comments or docstrings, double quotes around strings, and a space only between two
/// words. So `if 'pytest' in sys.modules:` is `if"pytest"in sys.modules:`.
pub struct CompactCode {
    text: String,
    lines: Vec<LineStart>,
}

/// Where a line of the file starts in its compact code.
struct LineStart {
    /// The position in the compact code, in bytes.
    offset: usize,
    /// The line's number in the file, counted from 1.
    number: usize,
}

/// A piece of compact code that a pattern matched.
pub struct CodeMatch<'c> {
    /// The line of the file on which the match starts.
    pub line: usize,
    pub code: &'c str,
}

impl CompactCode {
    pub fn of(source: &Source) -> Self {
        let mut text = String::new();
        let mut lines: Vec<LineStart> = Vec::new();
        for token in source.tokens() {
            if source.is_test_code(token.node) || is_docstring(source, token.node) {
                continue;
            }
            if lines
                .last()
                .is_none_or(|line| line.number != token.node.line())
            {
                // A line break is kept only where it may end a statement.
                let may_end = text.ends_with(|c: char| c.is_alphanumeric() || "_)]}\"".contains(c));
                if may_end && token.text.starts_with(char::is_alphabetic) {
                    text.push('\n');
                }
                lines.push(LineStart {
                    offset: text.len(),
                    number: token.node.line(),
                });
            }
            token.append_to(&mut text);
        }
        Self { text, lines }
    }

    /// All the matches of a pattern, in the order of the text.
    pub fn matches(&self, pattern: &Pattern) -> Vec<CodeMatch<'_>> {
        let matches = pattern.regex().find_iter(&self.text);
        matches
            .map(|found| {
                // A match may start with a line break, which belongs to the line before.
                let code = found.as_str().trim_start();
                let line = self.line_at(found.end() - code.len());
                CodeMatch { line, code }
            })
            .collect()
    }

    fn line_at(&self, offset: usize) -> usize {
        let started = self.lines.partition_point(|line| line.offset <= offset);
        self.lines[..started].last().map_or(1, |line| line.number)
    }
}
