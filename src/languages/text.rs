//! Small helpers for the text of code and for paths.
//!
//! The code that parses files and the code that looks for cheating in them share these: patterns
//! that are compiled on first use, the pieces of a path, the words of an expression, and the hash
//! by which two pieces of code are compared.

use std::{
    borrow::Cow,
    hash::{DefaultHasher, Hash, Hasher},
    sync::OnceLock,
};

use regex::Regex;

/// A regular expression for a `static`, compiled when it is first used.
pub struct Pattern {
    source: &'static str,
    compiled: OnceLock<Regex>,
}

impl Pattern {
    pub const fn new(source: &'static str) -> Self {
        Self {
            source,
            compiled: OnceLock::new(),
        }
    }

    /// A pattern that matches no text.
    pub const fn never() -> Self {
        Self::new(r"[^\s\S]")
    }

    pub fn regex(&self) -> &Regex {
        self.compiled
            .get_or_init(|| Regex::new(self.source).expect("the pattern is valid"))
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.regex().is_match(text)
    }
}

/// A path inside the repository, in pieces.
pub struct PathParts<'p> {
    /// Everything before the last slash. Empty at the root.
    pub directory: &'p str,
    /// Everything after the last slash.
    pub name: &'p str,
    /// The name without its last extension.
    pub stem: &'p str,
    /// What follows the last dot of the name, or "". For `.flake8` that is `flake8`.
    pub extension: &'p str,
}

impl<'p> PathParts<'p> {
    pub fn of(path: &'p str) -> Self {
        let (directory, name) = path.rsplit_once('/').unwrap_or(("", path));
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        Self {
            directory,
            name,
            stem,
            extension,
        }
    }

    pub fn directories(&self) -> impl Iterator<Item = &'p str> + use<'p> {
        self.directory.split('/').filter(|name| !name.is_empty())
    }

    /// Whether a directory at any level has one of these names.
    pub fn is_under(&self, names: &[&str]) -> bool {
        self.directories().any(|name| names.contains(&name))
    }

    /// Whether the file is under a directory whose name starts with a dot.
    pub fn is_hidden(&self) -> bool {
        self.directories().any(|name| name.starts_with('.'))
    }
}

/// The text without a byte order mark, and with Unix line ends.
pub fn clean(text: &str) -> Cow<'_, str> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    if text.contains("\r\n") {
        Cow::Owned(text.replace("\r\n", "\n"))
    } else {
        Cow::Borrowed(text)
    }
}

pub fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

pub fn file_name(path: &str) -> &str {
    PathParts::of(path).name
}

/// The runs of letters, digits and underscores.
pub fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|character| !is_word_character(character))
        .filter(|word| !word.is_empty())
}

/// The last run of letters, digits and underscores, such as `c` in `a.b.c()`, or "".
pub fn last_word(text: &str) -> &str {
    words(text).next_back().unwrap_or_default()
}

/// Whether `word` occurs in `text`, and not as a part of a longer word.
pub fn has_word(text: &str, word: &str) -> bool {
    !word.is_empty()
        && text.match_indices(word).any(|(start, _)| {
            !text[..start].ends_with(is_word_character)
                && !text[start + word.len()..].starts_with(is_word_character)
        })
}

/// What is between the quotes of a string literal, with any prefix such as `r#` or `b` left out.
pub fn unquote(literal: &str) -> &str {
    let Some(start) = literal.find(['"', '\'', '`']) else {
        return literal;
    };
    // Rust's raw strings end with as many `#` as they start with.
    let quoted = literal[start..].trim_end_matches('#');
    let is_triple =
        quoted.len() >= 6 && (quoted.starts_with("\"\"\"") || quoted.starts_with("'''"));
    let width = if is_triple { 3 } else { 1 };
    quoted
        .get(width..quoted.len().saturating_sub(width))
        .unwrap_or_default()
}

/// A hash for comparing values in memory. It may differ between builds, so it is never stored.
pub fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
