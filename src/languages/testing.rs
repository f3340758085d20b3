//! How a language's tests are written, found and skipped.

use std::ops::Range;

use super::{text::PathParts, tree::Node};

/// The conventions of a language's test runners.
pub struct Testing {
    /// Whether the file's name says that it belongs to the tests.
    pub is_test_file: fn(&PathParts) -> bool,
    pub discovery: fn(&PathParts) -> Discovery,
    /// Whether a runner that names a test's suite and group like this may mean this file.
    pub may_hold: fn(&PathParts, suite: &str, group: &str) -> bool,
    pub part: fn(Node) -> Option<TestPart>,
    /// Whether a second function with the same name takes the place of the first.
    pub allows_redefinition: bool,
    pub is_assertion: fn(Node) -> bool,
    /// Whether a string is only what a failed assertion prints.
    pub is_message: fn(Node) -> bool,
    /// Whether the node gives a test its rows of cases.
    pub is_case_list: fn(Node) -> bool,
    /// The tests inside a source file.
    pub inline_tests: fn(root: Node<'_>) -> Vec<InlineTest<'_>>,
    /// What a statement at the top of a test file, or directly in a group, does.
    pub statement: fn(Node<'_>) -> Statement<'_>,
    /// What a call of a mocking library replaces.
    pub mock: fn(Node) -> Option<Mock>,
}

/// How surely a runner finds the tests at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Discovery {
    Never,
    /// Some runners or settings do.
    Maybe,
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
    /// With its decorators or attributes.
    pub range: Range<usize>,
    /// What it does: the range without the name.
    pub content: Vec<Range<usize>>,
    /// A runner picks it up, given the right file name.
    pub is_found: bool,
    /// It makes the runner leave out the other tests.
    pub is_focused: bool,
    pub marks: Vec<SkipMark>,
}

impl Declaration {
    /// A declaration that covers `range`, which holds the node `name`.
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

/// How a mark keeps a test from failing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Skip {
    Always,
    /// Under a condition, such as a platform.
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
    /// Its attributes, and then the item.
    pub nodes: Vec<Node<'s>>,
    pub range: Range<usize>,
}

/// What adding a statement can do to the tests that are already there.
pub enum Statement<'s> {
    /// An attribute, which belongs to the next statement.
    Prefix,
    /// A test, a helper or a constant, with the names that it takes.
    Definition(Vec<&'s str>),
    /// A class, a module or a `describe`, with the node that holds its statements.
    Group {
        name: &'s str,
        body: Node<'s>,
    },
    Import(Vec<Imported<'s>>),
    /// It can reach the tests of its own file or group, and no others.
    Local,
    /// It can reach the tests of its group or, at the top level, those of every file.
    Hook,
    /// It may have any effect.
    Other,
}

/// One name that an import brings in.
#[derive(PartialEq, Eq, Hash)]
pub struct Imported<'s> {
    /// "*" for all the names of a module.
    pub name: &'s str,
    pub origin: String,
}

/// Something that a test replaces with a stand-in.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Mock {
    /// The module, class or object that loses it. Empty for a name in the test's own scope.
    pub owner: String,
    /// Empty if all of the owner is replaced.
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
