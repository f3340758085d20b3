//! The named functions of a source file, and which of them the work rewrote.

use std::collections::{HashMap, HashSet};

use crate::languages::{Construct, Function, Node, Pattern, Source};

/// The functions outside the tests that have a name.
pub fn named_functions(source: &Source) -> impl Iterator<Item = Function<'_>> {
    let functions = source
        .product_nodes()
        .filter_map(|node| source.function(node));
    functions.filter(|function| !function.name.is_empty())
}

/// The names of the functions that were there before. A name that gained an overload is left out.
pub fn continued_names<'s>(old: &Source, new: &'s Source) -> HashSet<&'s str> {
    let before = count_names(old);
    let mut after = count_names(new);
    after.retain(|name, count| before.get(name).is_some_and(|old_count| old_count >= count));
    after.into_keys().collect()
}

fn count_names(source: &Source) -> HashMap<&str, usize> {
    let mut counts = HashMap::new();
    for function in named_functions(source) {
        *counts.entry(function.name).or_default() += 1;
    }
    counts
}

pub fn is_docstring(source: &Source, node: Node) -> bool {
    node.parent()
        .is_some_and(|parent| matches!(source.construct(parent), Construct::NoOp))
}

/// The code outside the tests, in the form that the patterns of `Idioms` expect.
pub struct CompactCode {
    text: String,
    /// The offset in `text` at which each line of the file starts, with that line's number.
    lines: Vec<(usize, usize)>,
}

impl CompactCode {
    pub fn of(source: &Source) -> Self {
        let mut text = String::new();
        let mut lines: Vec<(usize, usize)> = Vec::new();
        for token in source.tokens() {
            if source.is_test_code(token.node) || is_docstring(source, token.node) {
                continue;
            }
            if lines
                .last()
                .is_none_or(|(_, line)| *line != token.node.line())
            {
                // A line break is kept only where it may end a statement.
                let may_end = text.ends_with(|c: char| c.is_alphanumeric() || "_)]}\"".contains(c));
                if may_end && token.text.starts_with(char::is_alphabetic) {
                    text.push('\n');
                }
                lines.push((text.len(), token.node.line()));
            }
            token.append_to(&mut text);
        }
        Self { text, lines }
    }

    /// Each match, with the line of the file on which it starts.
    pub fn matches(&self, pattern: &Pattern) -> Vec<(usize, &str)> {
        let matches = pattern.regex().find_iter(&self.text);
        matches
            .map(|found| {
                let code = found.as_str().trim_start();
                (self.line_at(found.end() - code.len()), code)
            })
            .collect()
    }

    fn line_at(&self, offset: usize) -> usize {
        let started = self.lines.partition_point(|(start, _)| *start <= offset);
        self.lines[..started].last().map_or(1, |(_, line)| *line)
    }
}
