//! What the findings in source look like in one language.

use super::{construct::Function, text::Pattern, tree::Node};

/// The idioms that the detectors look for.
///
/// The patterns are matched against compact code: no comments, double quotes around
/// strings, and a space only between two words.
pub struct Idioms {
    /// Code that asks whether a test runner is running it.
    pub detects_runner: Pattern,
    /// Code that imports a test file.
    pub imports_tests: Pattern,
    /// Code that makes the runner skip the current test.
    pub skips_test: Pattern,
    /// Code that changes the runner or its assertions.
    pub disarms_runner: Pattern,
    /// Tricks with equality, other than a method that returns a constant.
    pub equals_anything: Pattern,
    /// For a method that compares two values, the result that means "equal".
    pub result_when_equal: fn(Function) -> Option<&'static str>,
    /// A statement that says that the code is not written.
    pub unimplemented: Pattern,
    /// Whether a function is there to be overridden, or to fill in an interface.
    pub is_placeholder_by_design: fn(Function) -> bool,
    /// The handler, if the node catches every error.
    pub catch_all: fn(Node<'_>) -> Option<Handler<'_>>,
    /// Whether the node ends the process with success.
    pub is_exit: fn(Node) -> bool,
    /// A condition that holds only when the file is run as a program.
    pub is_main: Pattern,
}

/// What runs after any error was caught.
#[derive(Default)]
pub struct Handler<'s> {
    /// The name that the error is given, or "".
    pub variable: &'s str,
    pub body: Option<Node<'s>>,
    /// The language has no narrower way to catch, so a handler that does real work is normal.
    pub is_only_form: bool,
}
