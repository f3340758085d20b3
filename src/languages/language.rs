//! What a language must supply.

use std::ops::Range;

use super::{
    construct::{Construct, Function},
    idioms::Idioms,
    testing::Testing,
    tree::Node,
};

/// One language. Each part is defined in the file of that name in the language's folder.
pub struct Language {
    pub extensions: &'static [&'static str],
    pub syntax: &'static Syntax,
    pub testing: &'static Testing,
    pub idioms: &'static Idioms,
}

/// How code in a language is read and changed.
pub struct Syntax {
    pub grammar: fn(extension: &str) -> tree_sitter::Language,
    /// `None` stands for `Construct::Other`.
    pub construct: fn(Node<'_>) -> Option<Construct<'_>>,
    /// Whether a formatter may add or drop this token, as it may a comma at the end of a list.
    pub is_optional: fn(token: Node) -> bool,
    /// The comments that the language's own tools run or obey.
    pub active_comments: fn(root: Node<'_>) -> Vec<Node<'_>>,
    /// Whether the last expression of a block is its value.
    pub has_tail_expressions: bool,
    /// An edit after which the function does nothing, and still compiles.
    pub empty_function: fn(Function) -> Option<EmptyBody>,
    /// The opposite of a condition, to be put in its place.
    pub negate: fn(condition: Node) -> Option<String>,
}

/// The edit that makes a function return at once.
pub struct EmptyBody {
    pub range: Range<usize>,
    pub replacement: String,
    /// What it then returns, as it would be written. Empty for nothing.
    pub value: String,
}

impl EmptyBody {
    /// Puts `statement` after the opening brace. The old code stays, so no import becomes unused.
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
