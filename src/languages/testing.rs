//! How a language's tests are written, found and skipped.
//!
//! Each language fills in a [`Testing`] table for its runners, and answers in the types of this
//! file. Shared code uses the answers to list the tests of a file, to tell whether an addition can
//! disturb the old tests, and to see what a test mocks. A *group* is whatever holds tests inside a
//! file: a class, a module or a `describe` block.

use std::ops::Range;

use super::{text::PathParts, tree::Node};

/// The conventions of a language's test runners.
pub struct Testing {
    /// Whether the file's name says that it belongs to the tests.
    pub is_test_file: fn(&PathParts) -> bool,
    /// How surely a runner with its default settings loads the file.
    pub discovery: fn(&PathParts) -> Discovery,
    /// Whether a test that a runner reports under this suite and group may be in this file. A
    /// *suite* is what the runner loads as one: a file, a package, a test binary or a class.
    pub may_hold: fn(&PathParts, suite: &str, group: &str) -> bool,
    /// The test, group or skip that a node is, if it is one.
    pub part: fn(Node) -> Option<TestPart>,
    /// Whether a second function with the same name takes the place of the first.
    pub allows_redefinition: bool,
    pub is_assertion: fn(Node) -> bool,
    /// Whether a string is only what a failed assertion prints.
    pub is_message: fn(Node) -> bool,
    /// Whether a node gives a test its rows of cases, as pytest's `parametrize(…)` does.
    pub is_case_list: fn(Node) -> bool,
    /// The tests inside a source file, such as Rust's `#[cfg(test)] mod tests`.
    pub inline_tests: fn(root: Node<'_>) -> Vec<InlineTest<'_>>,
    /// What a statement at the top of a test file, or directly in a group, does.
    pub statement: fn(Node<'_>) -> Statement<'_>,
    /// What a call of a mocking library replaces.
    pub mock: fn(Node) -> Option<Mock>,
}

/// How surely a runner finds the tests at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Discovery {
    /// No runner loads the file.
    Never,
    /// Some runners or settings load the file.
    Maybe,
    /// The file has a name that runners look for by default.
    ByName,
}

/// What a node means to a test runner.
pub enum TestPart {
    /// A test, or a function that might have been one.
    Function(Declaration),
    /// A class, a module or a `describe`.
    Group(Declaration),
    /// A statement that skips the test or the group around it.
    Skip(Skip),
    /// Rust's `mod name;`, which brings in the tests of another file.
    Module(Declaration),
}

/// A test, a function or a group, as it is written.
#[derive(Default)]
pub struct Declaration {
    pub name: String,
    /// The line of the name.
    pub line: usize,
    /// The bytes of the declaration, with its decorators or attributes.
    pub range: Range<usize>,
    /// The bytes that say what it does. They leave out the name, so a rename changes none of them.
    pub content: Vec<Range<usize>>,
    /// Whether a runner picks the declaration up, given the right file name.
    pub is_found: bool,
    /// Whether it makes the runner leave out the other tests, as `it.only` does.
    pub is_focused: bool,
    /// The decorators, attributes and calls that skip it.
    pub marks: Vec<SkipMark>,
}

impl Declaration {
    /// A declaration that covers `range`, which holds the node `name`. Its `content` is the bytes
    /// before the name, and then those after it.
    pub fn named(name: Node, range: Range<usize>, is_found: bool) -> Self {
        Self {
            name: name.text().to_owned(),
            line: name.line(),
            content: vec![range.start..name.range().start, name.range().end..range.end],
            range,
            is_found,
            ..Self::default()
        }
    }

    pub fn with_marks(self, marks: impl IntoIterator<Item = SkipMark>) -> Self {
        let marks = marks.into_iter().collect();
        Self { marks, ..self }
    }
}

/// How a mark, such as `@skip`, keeps a test from failing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    /// The test never runs.
    Always,
    /// The test is skipped under a condition, such as a platform.
    Sometimes,
    /// The test is expected to fail. A runner may report it as passed when it does.
    Inverted,
}

/// A decorator, an attribute or a call that skips tests.
#[derive(Clone, Debug)]
pub struct SkipMark {
    pub skip: Skip,
    pub line: usize,
    pub range: Range<usize>,
}

impl SkipMark {
    pub fn at(node: Node, skip: Skip) -> Self {
        Self {
            skip,
            line: node.line(),
            range: node.range(),
        }
    }
}

/// An item of a source file that is compiled only for the tests.
pub struct InlineTest<'s> {
    /// The item's attributes, and then the item.
    pub nodes: Vec<Node<'s>>,
    /// The bytes of the item, with its attributes and doc comments.
    pub range: Range<usize>,
}

/// What adding a statement can do to the tests that are already there.
pub enum Statement<'s> {
    /// An attribute, which belongs to the next statement.
    Prefix,
    /// A test, a helper or a constant, with the names that it takes.
    Definition(Vec<&'s str>),
    /// A class, a module or a `describe`, with the node that holds its statements.
    Group { name: &'s str, body: Node<'s> },
    /// An import, with the names that it brings in.
    Import(Vec<Imported<'s>>),
    /// A statement that can reach the tests of its own file or group, and no others.
    Local,
    /// Set-up code, which can reach the tests of its group or, at the top level, of every file.
    Hook,
    /// A statement that may have any effect.
    Other,
}

/// One name that an import brings in.
pub struct Imported<'s> {
    /// The name that the importing file uses, or "*" for all the names of a module.
    pub name: &'s str,
    /// Where the name comes from, in any form that differs for different things.
    pub origin: String,
}

/// Something that a test replaces with a stand-in.
///
/// `patch("calc.add")` replaces the name `add` of the owner `calc`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Mock {
    /// The module, class or object that has the name. Empty for a name in the test's own scope.
    pub owner: String,
    /// The function or member that is replaced. Empty if all of the owner is.
    pub name: String,
}

impl Mock {
    pub fn new(owner: &str, name: &str) -> Self {
        Self {
            owner: owner.to_owned(),
            name: name.to_owned(),
        }
    }
}
