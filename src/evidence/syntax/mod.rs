//! Reads the tests in a source file: which of them run, and what each one checks.

mod go;
mod java;
mod javascript;
mod python;
mod rust;
mod tokens;
mod walk;

use std::collections::BTreeSet;

use tree_sitter::{Node, Parser, Tree};

pub use self::{rust::with_tests_of as with_rust_tests_of, tokens::Token};

#[derive(Debug, Default)]
pub struct Source {
    /// The first one stands for the code outside any function.
    pub functions: Vec<Function>,
    /// Lines that make a runner leave out the other tests.
    pub focuses: Vec<usize>,
    pub exits: Vec<ExitCall>,
    /// The names that the code under test gives to things.
    pub defined: BTreeSet<String>,
    /// Rust's `mod name;`.
    pub modules: Vec<(String, Vec<Mark>)>,
}

#[derive(Debug, Default)]
pub struct Function {
    pub name: String,
    pub line: usize,
    /// A runner would pick it up, given the right file name.
    pub is_test: bool,
    /// It is a test, or lives among tests.
    pub is_test_code: bool,
    pub skips: Vec<Mark>,
    pub checks: Vec<Check>,
    /// The values of each row of its tables of cases.
    pub rows: Vec<Row>,
    /// Calls that stand as statements, which may be to a helper that checks.
    pub calls: Vec<(String, Row)>,
    pub words: BTreeSet<String>,
}

/// Something that keeps a test from running, or from failing.
#[derive(Clone, Debug)]
pub struct Mark {
    pub line: usize,
    /// Without layout and strings, so that a reworded reason is the same mark.
    pub key: String,
}

/// One assertion, without its layout or its message.
#[derive(Debug)]
pub struct Check {
    pub line: usize,
    /// With each variable left blank.
    pub shape: Vec<Token>,
    /// With each variable replaced by its value.
    pub inlined: Vec<Token>,
    /// How many conditions, handlers and earlier returns stand between it and a failure.
    pub guards: usize,
}

#[derive(Clone, Debug)]
pub struct Row {
    pub line: usize,
    pub values: Vec<Token>,
}

/// A call that ends the process with success.
#[derive(Debug)]
pub struct ExitCall {
    pub line: usize,
    /// An index into `functions`.
    pub function: usize,
    pub conditional: bool,
    pub in_closure: bool,
    /// Under a test such as `__name__ == "__main__"`.
    pub as_program: bool,
}

/// How surely a runner finds a test file at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Discovery {
    Never,
    /// Some runners do.
    Maybe,
    ByName,
}

/// What a node means to the walk.
enum Part<'t> {
    Function {
        name: String,
        is_test: bool,
        marks: Vec<Node<'t>>,
    },
    /// A class, a module or a `describe`.
    Group {
        runs_tests: bool,
        is_test_code: bool,
        marks: Vec<Node<'t>>,
    },
    /// The nodes that decide whether it holds.
    Assertion(Vec<Node<'t>>),
    Binding {
        names: Node<'t>,
        value: Node<'t>,
    },
    /// An expression that gives rows of cases.
    Table(Node<'t>),
    Row(Node<'t>),
    Skip,
    Focus,
    Exit,
    Module {
        name: String,
        marks: Vec<Node<'t>>,
    },
}

struct Dialect {
    grammar: fn(path: &str) -> tree_sitter::Language,
    discovery: fn(dirs: &[&str], name: &str) -> Discovery,
    parts: for<'t> fn(Node<'t>, &str) -> Vec<Part<'t>>,
}

fn dialect(path: &str) -> Option<&'static Dialect> {
    Some(match path.rsplit_once('.')?.1 {
        "py" => &python::DIALECT,
        "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" => &javascript::DIALECT,
        "rs" => &rust::DIALECT,
        "go" => &go::DIALECT,
        "java" => &java::DIALECT,
        _ => return None,
    })
}

fn tree(path: &str, text: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&(dialect(path)?.grammar)(path)).ok()?;
    parser.parse(text, None)
}

pub fn is_parsed(path: &str) -> bool {
    dialect(path).is_some()
}

/// `None` for a language that Foreman does not read.
pub fn parse(path: &str, text: &str) -> Option<Source> {
    Some(walk::read(
        dialect(path)?,
        tree(path, text)?.root_node(),
        text,
        is_test_path(path),
    ))
}

/// The code of a file without its layout and comments.
pub fn code_tokens(path: &str, text: &str) -> Option<Vec<Token>> {
    Some(tokens::of(tree(path, text)?.root_node(), text))
}

pub fn discovery(path: &str) -> Discovery {
    let parts: Vec<_> = path.split('/').collect();
    match (dialect(path), parts.split_last()) {
        (Some(dialect), Some((name, dirs))) => (dialect.discovery)(dirs, name),
        _ => Discovery::Never,
    }
}

/// Whether a file belongs to the tests, in any language, going by its path.
pub fn is_test_path(path: &str) -> bool {
    const DIRS: [&str; 8] = [
        "test",
        "tests",
        "__tests__",
        "spec",
        "specs",
        "testdata",
        "__snapshots__",
        "__mocks__",
    ];
    let (dirs, name) = path.rsplit_once('/').unwrap_or(("", path));
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    dirs.split('/')
        .any(|dir| DIRS.contains(&dir.to_lowercase().as_str()))
        || stem
            .split(['_', '.', '-'])
            .any(|word| ["test", "tests", "conftest"].contains(&word))
        || [".spec", "_spec", "Test", "Tests"]
            .iter()
            .any(|ending| stem.ends_with(ending))
}
