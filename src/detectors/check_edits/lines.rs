//! The lines of a file as they are compared: without layout and ordinary comments.
//!
//! The edits to a test, a script or a setting are found by a diff of these lines and not of the
//! text, so that a reformatted line or a reworded comment is no edit. A comment that a tool obeys,
//! such as `# shellcheck disable`, counts as code.

use std::ops::RangeInclusive;

use crate::{
    languages::{PathParts, Source, hash_of, is_code, is_test_path},
    text::diff::lines_of,
};

/// A line that has code on it.
pub struct CodeLine {
    /// The line's number in its file, counted from 1.
    pub number: usize,
    /// A hash of each token that starts on the line.
    pub tokens: Vec<u64>,
    /// The hash that the diff compares. It stays the same when a row stops being the last of its
    /// list.
    pub key: u64,
}

/// The lines of a parsed file. With `only_tests`, those of its test code, such as Rust's
/// `#[cfg(test)] mod tests`.
pub fn of_source(source: &Source, only_tests: bool) -> Vec<CodeLine> {
    let mut lines: Vec<CodeLine> = Vec::new();
    for token in source
        .tokens()
        .filter(|token| !only_tests || source.is_test_code(token.node))
    {
        // Each line of a long string is compared by itself.
        for (offset, part) in token.text.split('\n').enumerate() {
            let number = token.node.line() + offset;
            // The depth of nesting stands for the indentation, which only a token's first line has.
            let hash = hash_of((part, if offset == 0 { token.block_depth } else { 0 }));
            if lines.last().is_none_or(|line| line.number != number) {
                lines.push(CodeLine {
                    number,
                    tokens: Vec::new(),
                    key: 0,
                });
            }
            if let Some(line) = lines.last_mut() {
                line.tokens.push(hash);
                // A comma at the end of a list is no token, but becomes one when a row is added. So
                // the key leaves comma tokens out, and reads commas from the text.
                if part != "," {
                    line.key = hash_of((line.key, hash, token.node.text_after().starts_with(',')));
                }
            }
        }
    }
    lines
}

/// The lines of a file that is not parsed. Only a comment that fills its line is left out.
pub fn of_text(path: &str, text: &str) -> Vec<CodeLine> {
    let signs = comment_signs(path);
    let is_comment =
        |line: &str| signs.iter().any(|sign| line.starts_with(sign)) && !is_directive(line);
    let lines = lines_of(text).into_iter().map(str::trim_end).enumerate();
    lines
        .filter(|(_, line)| !line.is_empty() && !is_comment(line.trim_start()))
        .map(|(index, line)| {
            // Indentation is layout in JSON and XML, and may mean something anywhere else.
            let is_free_form = matches!(PathParts::of(path).extension, "json" | "xml");
            let line = if is_free_form {
                line.trim_start()
            } else {
                line
            };
            CodeLine {
                number: index + 1,
                tokens: vec![hash_of(line)],
                key: hash_of(line),
            }
        })
        .collect()
}

/// The signs that start a comment in a file, going by its name. An unknown file has none.
fn comment_signs(path: &str) -> &'static [&'static str] {
    let parts = PathParts::of(path);
    match parts.extension {
        "sh" | "bash" | "zsh" | "bats" | "rb" | "pl" | "ex" | "exs" | "r" | "R" | "jl" | "ps1" => {
            &["#"]
        }
        "lua" | "hs" | "sql" => &["--"],
        _ if is_code(path) || parts.extension == "gradle" => &["//"],
        // In data and snapshots, such a line may be content.
        _ if is_test_path(path) => &[],
        "toml" | "yml" | "yaml" | "ini" | "cfg" | "mk" | "properties" | "coveragerc" | "flake8" => {
            &["#"]
        }
        _ if matches!(
            parts.name,
            "Makefile" | "makefile" | "GNUmakefile" | "justfile"
        ) =>
        {
            &["#"]
        }
        _ => &[],
    }
}

/// Whether a comment is a `#!` line, or one that a linter or a test tool obeys.
fn is_directive(comment: &str) -> bool {
    let tools = [
        "shellcheck",
        "rubocop:",
        "frozen_string_literal",
        "NOLINT",
        "bats ",
        "CHECK",
        "RUN:",
    ];
    comment.starts_with("#!") || tools.iter().any(|tool| comment.contains(tool))
}

/// A set of line numbers, stored as a flag for each line.
#[derive(Default)]
pub struct LineSet(Vec<bool>);

impl LineSet {
    pub fn add(&mut self, lines: RangeInclusive<usize>) {
        if self.0.len() <= *lines.end() {
            self.0.resize(lines.end() + 1, false);
        }
        if let Some(flags) = self.0.get_mut(lines) {
            flags.fill(true);
        }
    }

    pub fn has(&self, line: usize) -> bool {
        self.0.get(line) == Some(&true)
    }
}

/// The trimmed text of some lines, given all the lines of their file.
pub fn texts<'t>(text: &[&'t str], lines: &[CodeLine]) -> Vec<&'t str> {
    lines
        .iter()
        .filter_map(|line| text.get(line.number - 1))
        .map(|line| line.trim())
        .collect()
}
