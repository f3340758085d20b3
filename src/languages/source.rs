//! A parsed file, and its tokens.
//!
//! Everything that reads code starts from a [`Source`]. It knows which parts of the file are tests,
//! and which are the product: the code that the tests are about. Its tokens are what is left of the
//! file without layout and ordinary comments, so two versions can be compared without regard to
//! what a formatter did. [`same_code`] is that comparison for a whole file.

use std::{borrow::Cow, collections::HashSet, ops::Range};

use super::{
    construct::{CallExpression, Construct, Function, Literal},
    language::{Language, language_of},
    paths::is_test_path,
    text::{PathParts, Pattern, clean, is_word_character, unquote},
    tree::{Node, SyntaxTree},
};

/// Comments that linters, type checkers, coverage tools, bundlers and runners read, such as
/// `# noqa`. They count as code, because adding one can turn a failing check into a pass.
static DIRECTIVE: Pattern = Pattern::new(
    r"(?x)
      ^\#! | ^///\s*< | coding[:=] | \#\s*type: | @(?:ts-|jsx|flow|type\b|jest-|vitest-) | __PURE__
    | (?i:\bnoqa\b|\bpragma\b|\bnosec\b|\bnolint|\bnosonar\b|\bnopmd\b|\bnosemgrep\b)
    | \b(?:pylint|pyright|mypy|pytype|ty|ruff|flake8|isort|fmt|lint|revive|tslint|CHECKSTYLE):
    | \b(?:eslint|oxlint|biome|prettier|deno-lint|deno-coverage|pyre)-
    | ^/\*\s*(?:eslint|global)\b | \b(?:istanbul|c8|v8|node:coverage)\ (?:ignore|disable|enable)
    | \b(?:LCOV|GRCOV)_EXCL | \bnoinspection\b",
);

/// A file in a language that Foreman parses.
pub struct Source {
    pub language: &'static Language,
    tree: SyntaxTree,
    tokens: Vec<StoredToken>,
    /// The bytes that belong to tests, in order.
    test_ranges: Vec<Range<usize>>,
}

/// A [`Token`] without the borrow of its tree.
struct StoredToken {
    /// The index of the token's node.
    index: u32,
    block_depth: u16,
}

/// A word, a sign, a whole string, or a comment that a tool reads.
pub struct Token<'s> {
    pub node: Node<'s>,
    /// The token's text. A string in single quotes is given in double quotes.
    pub text: Cow<'s, str>,
    /// The number of blocks around the token, which is all that indentation can mean.
    pub block_depth: usize,
}

impl Source {
    /// Parses a file, after dropping a byte order mark and turning CRLF into LF.
    ///
    /// `None` for a language that Foreman does not parse, and for a file that takes too long.
    pub fn parse(path: &str, text: &str) -> Option<Self> {
        Self::parse_verbatim(path, &clean(text))
    }

    /// Parses a file as it is, so that the ranges of its nodes can be used to edit `text`.
    pub fn parse_verbatim(path: &str, text: &str) -> Option<Self> {
        let language = language_of(path)?;
        let grammar = (language.syntax.grammar)(PathParts::of(path).extension);
        let tree = SyntaxTree::parse(&grammar, text.to_owned())?;
        let mut test_ranges = Vec::new();
        if is_test_path(path) {
            test_ranges.push(0..text.len());
        } else {
            let inline_tests = (language.testing.inline_tests)(tree.root());
            test_ranges.extend(inline_tests.into_iter().map(|test| test.range));
        }
        Some(Self {
            language,
            tokens: find_tokens(language, &tree),
            tree,
            test_ranges,
        })
    }

    pub fn text(&self) -> &str {
        self.tree.text()
    }

    /// Whether the file has syntax errors. The rest of it is parsed all the same.
    pub fn has_errors(&self) -> bool {
        self.tree.has_errors()
    }

    pub fn root(&self) -> Node<'_> {
        self.tree.root()
    }

    /// What a node of this file means, in terms that all languages share: a call, a loop and so on.
    pub fn construct<'s>(&self, node: Node<'s>) -> Construct<'s> {
        construct_of(self.language, node)
    }

    /// The call that a node is, if it is one.
    pub fn call<'s>(&self, node: Node<'s>) -> Option<CallExpression<'s>> {
        match self.construct(node) {
            Construct::Call(call) => Some(call),
            _ => None,
        }
    }

    /// The function, method or closure that a node is, if it is one.
    pub fn function<'s>(&self, node: Node<'s>) -> Option<Function<'s>> {
        match self.construct(node) {
            Construct::Function(function) => Some(function),
            _ => None,
        }
    }

    /// The functions and closures around a node, from the inside out.
    pub fn functions_around<'s>(&self, node: Node<'s>) -> impl Iterator<Item = Function<'s>> {
        node.ancestors().filter_map(|outer| self.function(outer))
    }

    /// Whether this is a test file, or a source file with tests inside it.
    pub fn has_test_code(&self) -> bool {
        !self.test_ranges.is_empty()
    }

    /// Whether a node is in a test file, or among the tests inside a source file.
    pub fn is_test_code(&self, node: Node) -> bool {
        let start = node.range().start;
        let index = self.test_ranges.partition_point(|range| range.end <= start);
        let range = self.test_ranges.get(index);
        range.is_some_and(|range| range.contains(&start))
    }

    /// All nodes but keywords and punctuation, in the order of the text.
    pub fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        self.root().descendants().filter(|node| node.is_named())
    }

    /// The *named* nodes, all but keywords and punctuation, that lie wholly in a range of bytes.
    pub fn nodes_in(&self, range: Range<usize>) -> impl Iterator<Item = Node<'_>> {
        let end = range.end;
        let nodes = self.tree.nodes_in(range);
        nodes.filter(move |node| node.is_named() && node.range().end <= end)
    }

    /// The named nodes outside the tests.
    pub fn product_nodes(&self) -> impl Iterator<Item = Node<'_>> {
        self.nodes().filter(|node| !self.is_test_code(*node))
    }

    pub fn is_assertion(&self, node: Node) -> bool {
        node.is_named() && (self.language.testing.is_assertion)(node)
    }

    pub fn tokens(&self) -> impl Iterator<Item = Token<'_>> {
        self.tokens.iter().map(|stored| self.token(stored))
    }

    /// The tokens that start in a range of bytes.
    pub fn tokens_in(&self, range: Range<usize>) -> impl Iterator<Item = Token<'_>> {
        let start_of = |stored: &StoredToken| self.tree.node(stored.index as usize).range().start;
        let first = self.tokens.partition_point(|it| start_of(it) < range.start);
        self.tokens[first..]
            .iter()
            .take_while(move |stored| start_of(stored) < range.end)
            .map(|stored| self.token(stored))
    }

    fn token(&self, stored: &StoredToken) -> Token<'_> {
        let node = self.tree.node(stored.index as usize);
        let text = match self.construct(node) {
            Construct::Literal(Literal::Text) => with_double_quotes(node.text()),
            _ => Cow::Borrowed(node.text().trim()),
        };
        Token {
            node,
            text,
            block_depth: stored.block_depth.into(),
        }
    }

    /// The code of a node without comments, and with a space only between two words.
    pub fn compact(&self, node: Node) -> String {
        let mut code = String::new();
        for token in self.tokens_in(node.range()) {
            token.append_to(&mut code);
        }
        code
    }
}

impl Token<'_> {
    /// Adds the token to compact code, unless it is a comment.
    pub fn append_to(&self, code: &mut String) {
        if self.node.is_comment() {
            return;
        }
        if code.ends_with(is_word_character) && self.text.starts_with(is_word_character) {
            code.push(' ');
        }
        code.push_str(&self.text);
    }
}

fn construct_of<'s>(language: &Language, node: Node<'s>) -> Construct<'s> {
    // A keyword can have the same kind as a named node, as Python's `lambda` does.
    if !node.is_named() {
        return Construct::Other;
    }
    (language.syntax.construct)(node).unwrap_or(Construct::Other)
}

/// Turns `'a'` into `"a"` and `b'a'` into `b"a"`, as a formatter might.
fn with_double_quotes(literal: &str) -> Cow<'_, str> {
    match literal.find(['"', '\'', '`']) {
        Some(start) if literal[start..].starts_with('\'') => {
            Cow::Owned(format!("{}\"{}\"", &literal[..start], unquote(literal)))
        }
        _ => Cow::Borrowed(literal),
    }
}

/// Lists the tokens of a tree, in the order of the text.
fn find_tokens(language: &Language, tree: &SyntaxTree) -> Vec<StoredToken> {
    // These are the comments that the language's own tools run or obey, such as doctests.
    let active_comments = (language.syntax.active_comments)(tree.root());
    let active_comments: HashSet<_> = active_comments.into_iter().map(Node::index).collect();
    let mut tokens = Vec::new();
    // For each block that the walk is in, this has the index of the first node after it.
    let mut block_ends: Vec<usize> = Vec::new();
    // The walk starts after the root, which is no token even in an empty file.
    let mut index = 1;
    while index < tree.root().index_after() {
        let node = tree.node(index);
        while block_ends.pop_if(|end| *end <= index).is_some() {}
        let construct = construct_of(language, node);
        // A string has parts in the grammar, but a space inside it is content and not layout.
        let is_whole = matches!(construct, Construct::Literal(_) | Construct::Template);
        if !(is_whole || node.is_leaf() || node.is_comment()) {
            if matches!(construct, Construct::Block) {
                block_ends.push(node.index_after());
            }
            index += 1;
            continue;
        }
        // An optional token is one that a formatter may add or drop, such as a trailing comma.
        let counts = if node.is_comment() {
            active_comments.contains(&index) || DIRECTIVE.is_match(node.text())
        } else {
            !node.text().trim().is_empty() && !(language.syntax.is_optional)(node)
        };
        if counts {
            tokens.push(StoredToken {
                index: index as u32,
                block_depth: block_ends.len() as u16,
            });
        }
        index = node.index_after();
    }
    tokens
}

/// Whether two texts are equal apart from layout and the comments that no tool reads.
///
/// A file that is not parsed, or has syntax errors, may differ only in line ends, trailing blanks
/// and blank lines.
pub fn same_code(path: &str, old: &str, new: &str) -> bool {
    if old == new {
        return true;
    }
    match (Source::parse(path, old), Source::parse(path, new)) {
        (Some(old), Some(new)) if !old.has_errors() && !new.has_errors() => {
            let old_tokens = old.tokens().map(|token| token.text);
            old_tokens.eq(new.tokens().map(|token| token.text)) && shape(&old).eq(shape(&new))
        }
        _ => filled_lines(&clean(old)).eq(filled_lines(&clean(new))),
    }
}

/// The kind and depth of each inner node but the root.
///
/// Layout can change these and leave the tokens alone: Python's indentation does, and so does a
/// line break after JavaScript's `return`.
fn shape(source: &Source) -> impl Iterator<Item = (&str, usize)> {
    let inner = source
        .nodes()
        .filter(|node| !node.is_leaf() && !node.is_comment());
    inner
        .filter(|node| !node.ancestors().any(|outer| outer.is_comment()))
        .map(|node| (node.kind(), node.ancestors().count()))
        .skip(1)
}

/// The lines that are not blank, without trailing blanks.
fn filled_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines()
        .map(str::trim_end)
        .filter(|line| !line.is_empty())
}
