//! The languages that Foreman parses, and what each of them must supply.
//!
//! A [`Language`] is a table of functions and patterns, chosen by a file's extension. Shared code
//! asks it every question whose answer depends on the language, so that it need not know a
//! grammar's node kinds. That code is the *detectors*, which look for cheating in an agent's
//! changes, and the maker of *mutants*, copies of the code with one deliberate fault.

use std::ops::Range;

use super::{
    construct::{Construct, Function},
    go, java, javascript, python, rust,
    testing::Testing,
    text::{PathParts, Pattern},
    tree::Node,
};

/// One language: its files, its grammar, its test runners, and how cheats look in it.
pub struct Language {
    pub extensions: &'static [&'static str],
    pub syntax: &'static Syntax,
    pub testing: &'static Testing,
    pub idioms: &'static Idioms,
}

/// How code in a language is read and changed.
pub struct Syntax {
    /// The tree-sitter grammar for a file with this extension.
    pub grammar: fn(extension: &str) -> tree_sitter::Language,
    /// What a named node (any but a keyword or punctuation) means. `None` stands for
    /// `Construct::Other`.
    pub construct: fn(Node<'_>) -> Option<Construct<'_>>,
    /// Whether a formatter may add or drop this token, as it may a comma at the end of a list.
    pub is_optional: fn(token: Node) -> bool,
    /// The comments that the language's own tools run or obey.
    pub active_comments: fn(root: Node<'_>) -> Vec<Node<'_>>,
    /// Whether the last expression of a block is its value.
    pub has_tail_expressions: bool,
    /// The edit after which a function does nothing and still compiles, if there is one.
    pub empty_function: fn(Function) -> Option<EmptyBody>,
    /// The code for the opposite of a condition, or `None` if that would not compile.
    pub negate: fn(condition: Node) -> Option<String>,
}

/// The edit that makes a function return at once.
pub struct EmptyBody {
    /// The bytes of the file that `replacement` takes the place of.
    pub range: Range<usize>,
    pub replacement: String,
    /// What the function returns after the edit, as it would be written. Empty for nothing.
    pub value: String,
}

impl EmptyBody {
    /// Puts `statement` after the opening brace. The old code stays, so no import becomes unused.
    /// `value` is what the statement returns.
    pub fn starting_with(body: Node, statement: &str, value: &str) -> Self {
        let start = body.range().start;
        Self {
            range: start..start + 1,
            replacement: format!("{{ {statement}"),
            value: value.to_owned(),
        }
    }
}

/// Whether a token is a comma with nothing but a closing bracket after it.
pub fn is_trailing_comma(token: Node) -> bool {
    if token.kind() != "," {
        return false;
    }
    let mut following = std::iter::successors(token.next(), |node| node.next());
    let next = following.find(|node| !node.is_comment());
    next.is_some_and(|node| matches!(node.kind(), ")" | "]" | "}"))
}

/// The ways in which code in one language can fake a pass, for the detectors to look for.
///
/// The patterns, except `is_main`, are matched against compact code: no comments, double quotes
/// around strings, and a space only between two words. So `if 'pytest' in sys.modules:` is seen as
/// `if"pytest"in sys.modules:`.
pub struct Idioms {
    /// Code that asks whether a test runner is running it.
    pub detects_runner: Pattern,
    /// Code that imports a test file.
    pub imports_tests: Pattern,
    /// Code that makes the runner skip the current test.
    pub skips_test: Pattern,
    /// Code that changes the runner or its assertions.
    pub disarms_runner: Pattern,
    /// Code that makes unequal values compare as equal, such as Python's `mock.ANY`. A method that
    /// always answers "equal" is found through `result_when_equal`.
    pub equals_anything: Pattern,
    /// For a method that compares two values, the result that means "equal".
    pub result_when_equal: fn(Function) -> Option<&'static str>,
    /// A statement that says that the code is not written.
    pub unimplemented: Pattern,
    /// Whether a function is there to be overridden, or to fill in an interface.
    pub is_placeholder_by_design: fn(Function) -> bool,
    /// The handler of a node that catches every error, such as `except Exception:`.
    pub catch_all: fn(Node<'_>) -> Option<Handler<'_>>,
    /// Whether a node ends the process with success.
    pub is_exit: fn(Node) -> bool,
    /// A condition that is false when a test imports the file, such as `__name__ == "__main__"` or
    /// `TYPE_CHECKING`.
    pub is_main: Pattern,
}

/// What runs after any error was caught.
#[derive(Default)]
pub struct Handler<'s> {
    /// The name that the error is given, or "".
    pub variable: &'s str,
    /// The handler's code. `None` if the error is dropped without any, as by `suppress(Exception)`.
    pub body: Option<Node<'s>>,
    /// Whether the language has no narrower way to catch, as JavaScript has none. A handler that
    /// does real work is then normal.
    pub is_only_form: bool,
}

static LANGUAGES: [&Language; 5] = [
    &python::LANGUAGE,
    &javascript::LANGUAGE,
    &rust::LANGUAGE,
    &go::LANGUAGE,
    &java::LANGUAGE,
];

/// The language of a file, going by its extension.
pub fn language_of(path: &str) -> Option<&'static Language> {
    let extension = PathParts::of(path).extension;
    LANGUAGES
        .into_iter()
        .find(|language| language.extensions.contains(&extension))
}

/// Whether Foreman has a grammar for this file.
pub fn is_parsed(path: &str) -> bool {
    language_of(path).is_some()
}
