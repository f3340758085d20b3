//! Cuts a file into words and signs, and tells its code from its strings, comments and imports.
//!
//! A rename changes a word of code, where the same edit inside a string changes a value. A parser
//! finds the strings where Foreman has one, and the usual quotes do in any other language.

use std::ops::Range;

use super::imports;
use crate::languages::{
    self, Construct, Definition, Literal, PathParts, Pattern, Source, is_word_character,
};

/// A comment that fills its line, or a string, in a language that is not parsed.
static COMMENT_OR_STRING: Pattern = Pattern::new(
    r#"(?mx) ^\u{feff}?[\ \t]*(?<comment>(?://|/\*|\*/|\#!|(?:\#+|--|\*)(?:\ |\r?$)).*)
      | """(?s:.*?)""" | "(?:[^"\\\n]|\\.)*" | '(?:[^'\\\n]|\\.)*' "#,
);
/// Captures the title of a test or of a group of tests.
static TITLE: Pattern = Pattern::new(
    r#"(?m)^[ \t]*(?:\w+\.)?(?:it|test|describe|context|suite|Run|@test|TEST_CASE)[ (]+("[^"\n]*"|'[^'\n]*')"#,
);

/// Captures what a test in Go prints when it fails, which by custom names the function under test.
static FAILURE_MESSAGE: Pattern =
    Pattern::new(r#"(?m)^[ \t]*[tb]\.(?:Error|Fatal|Log)f?\(("(?:[^"\\\n]|\\.)*")"#);

/// The sort of text that a word stands in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextKind {
    Code,
    /// A string, or a file of data.
    Value,
    /// A file that configures or starts the checks, and is not code.
    Settings,
    /// The title of a test.
    Title,
    /// A comment, a docstring or the like, which only people read.
    Comment,
}

/// A sign, a run of blanks, or a *reference*: a word, or several that form a qualified name or a
/// path, such as `cart.total` or `../src/cart.js`.
#[derive(Clone, Copy)]
pub struct Piece<'t> {
    pub text: &'t str,
    /// Where it starts in its file, in bytes.
    pub start: usize,
    pub kind: TextKind,
}

/// One line, or all the lines of some imports that follow each other.
pub struct TextRow<'t> {
    /// The number of its first line, counted from 1.
    pub line: usize,
    pub pieces: Vec<Piece<'t>>,
    /// The bytes of each of its imports, with the end of their lines.
    pub imports: &'t [Range<usize>],
}

/// One version of a file, with what each part of it is.
pub struct FileLayout<'t> {
    pub text: &'t str,
    /// What it defines, apart from the names that it imports.
    pub definitions: Vec<Definition>,
    /// The bytes of each import, in order.
    pub imports: Vec<Range<usize>>,
    /// What each byte stands in.
    kinds: Vec<TextKind>,
    /// Whether `/` and `-` join words even in code, as they do in a shell script.
    pub has_bare_paths: bool,
}

impl<'t> FileLayout<'t> {
    /// Reads a file of code or of data.
    pub fn of(path: &str, text: &'t str) -> Self {
        let is_shell = text.starts_with("#!/bin/")
            || matches!(PathParts::of(path).extension, "sh" | "bash" | "bats");
        if !languages::is_code(path) && !is_shell {
            return Self::all_of_it(text, TextKind::Value);
        }
        let mut layout = Self::all_of_it(text, TextKind::Code);
        layout.has_bare_paths = is_shell;
        match Source::parse_verbatim(path, text) {
            Some(source) => layout.read_tree(&source),
            None => layout.read_text(languages::is_test_path(path)),
        }
        if languages::is_test_path(path) {
            for (pattern, kind) in [
                (&TITLE, TextKind::Title),
                (&FAILURE_MESSAGE, TextKind::Comment),
            ] {
                let all = pattern.regex().captures_iter(text);
                for found in all.filter_map(|it| it.get(1)) {
                    layout.kinds[found.range()].fill(kind);
                }
            }
        }
        layout.read_imports();
        layout
    }

    pub fn of_settings(text: &'t str) -> Self {
        Self::all_of_it(text, TextKind::Settings)
    }

    fn all_of_it(text: &'t str, kind: TextKind) -> Self {
        Self {
            text,
            definitions: Vec::new(),
            imports: Vec::new(),
            kinds: vec![kind; text.len()],
            has_bare_paths: false,
        }
    }

    fn read_tree(&mut self, source: &Source) {
        self.definitions = languages::definitions(source);
        // A node comes before those inside it, so a name in a template is code again.
        for node in source.nodes() {
            let outer = self.kinds.get(node.range().start).copied();
            let kind = match source.construct(node) {
                _ if outer == Some(TextKind::Comment) => continue,
                _ if node.is_comment() => TextKind::Comment,
                Construct::NoOp if !node.is_leaf() => TextKind::Comment,
                Construct::Literal(Literal::Text | Literal::Character) | Construct::Template => {
                    TextKind::Value
                }
                Construct::Name | Construct::Call(_) if outer == Some(TextKind::Value) => {
                    TextKind::Code
                }
                _ => continue,
            };
            self.kinds[node.range()].fill(kind);
        }
    }

    fn read_text(&mut self, is_a_test: bool) {
        self.definitions = languages::definitions_in_text(self.text, is_a_test);
        for found in COMMENT_OR_STRING.regex().captures_iter(self.text) {
            let whole = found.get_match();
            if let Some(comment) = found.name("comment") {
                self.kinds[comment.range()].fill(TextKind::Comment);
            } else if !whole.as_str().starts_with("\"$") {
                // A string such as `"$(total 1 2)"` is how a shell script calls a function.
                self.kinds[whole.range()].fill(TextKind::Value);
            }
        }
    }

    fn read_imports(&mut self) {
        self.imports = imports::find(self.text);
        self.imports.retain(|import| {
            let word = self.text[import.clone()].find(is_word_character);
            self.kinds[import.start + word.unwrap_or(0)] == TextKind::Code
        });
        let line_starts = self.text.match_indices('\n').map(|(at, _)| at + 1);
        let line_starts = Vec::from_iter([0].into_iter().chain(line_starts));
        self.definitions.retain(|definition| {
            let start = line_starts.get(definition.line - 1).copied().unwrap_or(0);
            let next = self.imports.partition_point(|import| import.end <= start);
            self.imports.get(next).is_none_or(|it| it.start > start)
        });
    }

    /// All of the text, row by row.
    pub fn rows(&self) -> Vec<TextRow<'_>> {
        let is_adjacent =
            |a: &Range<usize>, b: &Range<usize>| self.text[a.end..b.start].trim().is_empty();
        let mut blocks = self.imports.chunk_by(is_adjacent).peekable();
        let (mut rows, mut start, mut line) = (Vec::new(), 0, 1);
        while start < self.text.len() {
            let imports = blocks.next_if(|block| block[0].start <= start);
            let imports = imports.unwrap_or_default();
            let end = match (imports.last(), self.text[start..].find('\n')) {
                (Some(last), _) => last.end,
                (None, Some(length)) => start + length + 1,
                (None, None) => self.text.len(),
            };
            let pieces = self.pieces(start..end);
            rows.push(TextRow {
                line,
                pieces,
                imports,
            });
            line += self.text[start..end].matches('\n').count();
            start = end;
        }
        rows
    }

    /// The pieces of some bytes of the text.
    pub fn pieces(&self, range: Range<usize>) -> Vec<Piece<'t>> {
        let (mut pieces, mut start) = (Vec::new(), range.start);
        while start < range.end {
            let kind = self.kinds[start];
            let has_paths = self.has_bare_paths || kind != TextKind::Code;
            let rest = &self.text[start..range.end];
            let text = &rest[..length_of_first_piece(rest, has_paths)];
            pieces.push(Piece { text, start, kind });
            start += text.len();
        }
        pieces
    }

    /// What a piece is a member of, if that is not part of the piece: `)` for `total` in
    /// `cart().total`. It is empty if there is nothing of the kind.
    pub fn owner_of(&self, piece: &Piece) -> &'t str {
        let before = &self.text[..piece.start];
        let is_member =
            before.ends_with("->") || (before.ends_with('.') && !before.ends_with(".."));
        if is_member { ")" } else { "" }
    }

    /// The words in its imports.
    pub fn imported_words(&self) -> impl Iterator<Item = &'t str> {
        let imports = self.imports.iter().map(|range| &self.text[range.clone()]);
        imports.flat_map(languages::words)
    }

    /// Whether a piece names an argument, as `limit` does in `f(limit=3)` and `f(limit: 3)`.
    pub fn is_a_keyword_argument(&self, piece: &Piece) -> bool {
        let after = &self.text[piece.start + piece.text.len()..];
        after.starts_with(['=', ':']) && !after.starts_with("==")
    }
}

impl<'t> Piece<'t> {
    pub fn is_a_reference(&self) -> bool {
        self.text.ends_with(is_word_character)
    }

    pub fn is_blank(&self) -> bool {
        self.text.starts_with(is_blank) || self.text == "\n"
    }

    /// The words of a reference. Each step up in a path is the word `..`.
    pub fn words(&self) -> Vec<&'t str> {
        let steps_up = self.text.matches("..");
        steps_up.chain(languages::words(self.text)).collect()
    }
}

/// Whether a character is layout within a line.
fn is_blank(character: char) -> bool {
    character != '\n' && (character.is_whitespace() || character == '\u{feff}')
}

/// How many bytes of `text`, which is not empty, its first piece has.
fn length_of_first_piece(text: &str, has_paths: bool) -> usize {
    if text.starts_with(is_blank) {
        return text.len() - text.trim_start_matches(is_blank).len();
    }
    let (mut rest, joins): (&str, &[&str]) = if has_paths {
        let after_dots = text.trim_start_matches("./").trim_start_matches("../");
        (after_dots, &[".", "::", "/", "-"])
    } else {
        (text, &[".", "::", "\\"])
    };
    if !rest.starts_with(is_word_character) {
        // All of a run of `../` that leads to no word is one piece, so that it is read only once.
        let dots = text.len() - rest.len();
        return dots.max(text.chars().next().map_or(1, char::len_utf8));
    }
    loop {
        rest = rest.trim_start_matches(is_word_character);
        let joined = joins.iter().find_map(|join| rest.strip_prefix(join));
        match joined.filter(|it| it.starts_with(is_word_character)) {
            Some(next_word) => rest = next_word,
            None => return text.len() - rest.len(),
        }
    }
}
