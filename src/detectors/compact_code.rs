//! A file's code without its layout, for the idioms that are regular expressions.

use crate::languages::{Construct, Node, Pattern, Source};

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
