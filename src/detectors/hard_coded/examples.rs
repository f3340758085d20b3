//! The values in a test file or a data file, and what stands around each of them.
//!
//! The `hard-coded` detector asks whether a test has the input and the answer of a *special case*
//! in the source, such as `if text == "1h30m": return 5400`. For that, each literal of a test is an
//! *example*, which knows the values near it and the functions that it is passed to. In
//! `assert seconds("1h30m") == 5400`, `"1h30m"` is passed to `seconds`, and `5400` is near it but
//! can only be an expected value. A file that is not parsed, such as JSON or CSV, is split into
//! fields.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use crate::languages::{
    Construct, LiteralValue, Node, Outline, Pattern, Source, clean, literal_value, words,
};

/// An input and its answer are at most this many values apart.
const NEAR: usize = 10;
/// The distance for a data file. That has no tests to bound a case, so it is shorter.
const NEAR_IN_DATA: usize = 4;

/// A quoted string, or a bare field of a CSV, YAML or text file.
static FIELD: Pattern = Pattern::new(
    r#""((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|([^\s"',:;=|\[\]{}()<>](?:[^\t\n",:;=|\[\]{}()<>]*[^\s",:;=|\[\]{}()<>])?)"#,
);

/// One literal in a test.
pub struct ExampleValue {
    /// The value, in lower case.
    pub text: String,
    pub line: usize,
    /// The names of the innermost calls, three at most, that the value is an argument of.
    callees: Vec<String>,
    /// Whether the value is in a table or a variable, from which a test may pass it to any
    /// function.
    is_stored: bool,
    /// The indices of the examples that are close enough to belong to the same case.
    near: Range<usize>,
}

/// The examples of one file, in the order of its text.
pub struct Examples {
    pub all: Vec<ExampleValue>,
    /// The line of the first call of each function. `None` for data, which any test may read.
    calls: Option<HashMap<String, usize>>,
}

impl Examples {
    /// Reads the examples of a file: from its tests if it is parsed, and else from all of its text.
    pub fn of(path: &str, text: &str) -> Self {
        match Source::parse(path, text) {
            Some(source) => Self::of_source(&source),
            None => Self::of_data(&clean(text)),
        }
    }

    /// The literals in the tests of a parsed file.
    fn of_source(source: &Source) -> Self {
        let outline = Outline::of(source);
        let mut calls = HashMap::new();
        let mut all = Vec::new();
        // This holds the line of each example's test, so that no case spans two tests.
        let mut scopes = Vec::new();
        for node in source.nodes().filter(|node| source.is_test_code(*node)) {
            if let Some(call) = source.call(node) {
                calls.entry(call.name().to_owned()).or_insert(node.line());
            }
            let Some(LiteralValue { text, .. }) = literal_value(source, node) else {
                continue;
            };
            let scope = outline.test_at(node.line());
            // The message of an assertion and the title of a test are neither input nor answer.
            if (source.language.testing.is_message)(node)
                || scope.is_some_and(|test| test.name == text)
            {
                continue;
            }
            let example = example_at(source, node, &text);
            // Annotations hold rows as text: `@CsvSource("1h30m, 5400")`.
            let is_row = example.text.contains(',')
                && node.ancestors().take(3).any(|it| {
                    matches!(source.construct(it), Construct::Annotation)
                        && (source.language.testing.is_case_list)(it)
                });
            if is_row {
                all.extend(fields(&example.text).map(|field| stored(field, example.line)));
            } else {
                all.push(example);
            }
            scopes.resize(all.len(), scope.map(|test| test.line));
        }
        let mut start = 0;
        for scope in scopes.chunk_by(|a, b| a == b) {
            set_windows(&mut all, start..start + scope.len(), NEAR);
            start += scope.len();
        }
        Self {
            all,
            calls: Some(calls),
        }
    }

    /// The fields of a file that is not parsed.
    fn of_data(text: &str) -> Self {
        let mut all = Vec::new();
        for (index, line) in text.lines().enumerate() {
            all.extend(fields(line).map(|field| stored(field, index + 1)));
            // Columns may also be apart by spaces alone.
            if !line.contains([',', '"', '\t']) && words(line).nth(1).is_some() {
                all.extend(
                    line.split_whitespace()
                        .take(NEAR_IN_DATA)
                        .map(|it| stored(it, index + 1)),
                );
            }
        }
        let everything = 0..all.len();
        set_windows(&mut all, everything, NEAR_IN_DATA);
        Self { all, calls: None }
    }

    /// Whether the file is data, and not code that Foreman parses.
    pub fn is_data(&self) -> bool {
        self.calls.is_none()
    }

    /// The line on which a test first calls the function.
    pub fn call_of(&self, function: &str) -> Option<usize> {
        self.calls.as_ref()?.get(function).copied()
    }

    /// Whether a test passes the example to the function, or may do so from a table.
    pub fn is_input_of(&self, example: &ExampleValue, function: &str) -> bool {
        example.callees.iter().any(|callee| callee == function)
            || (example.is_stored && (self.is_data() || self.call_of(function).is_some()))
    }

    /// The values in the same case as the example, itself included.
    pub fn near(&self, example: &ExampleValue) -> HashSet<&str> {
        self.all[example.near.clone()]
            .iter()
            .map(|it| it.text.as_str())
            .collect()
    }
}

impl ExampleValue {
    /// Whether a function may be given this value. If not, it can only be an expected value.
    pub fn may_be_input(&self) -> bool {
        self.is_stored || !self.callees.is_empty()
    }
}

/// The example for a literal, with what the code around it does with the value.
fn example_at(source: &Source, literal: Node, text: &str) -> ExampleValue {
    // A value counts as stored unless it is directly in an assertion, outside any list of cases
    // such as `parametrize(…)`.
    let mut example = stored(text, literal.line());
    for outer in literal.ancestors() {
        if (source.language.testing.is_case_list)(outer) {
            example.is_stored = true;
            break;
        }
        if source.is_assertion(outer) {
            example.is_stored = false;
            break;
        }
        match source.construct(outer) {
            Construct::Block | Construct::Function(_) => break,
            Construct::Call(call) if example.callees.len() < 3 => {
                example.callees.push(call.name().to_owned());
            }
            _ => {}
        }
    }
    example
}

/// An example that stands in a table, and whose neighbours are not yet known.
fn stored(text: &str, line: usize) -> ExampleValue {
    ExampleValue {
        text: text.to_ascii_lowercase(),
        line,
        callees: Vec::new(),
        is_stored: true,
        near: 0..0,
    }
}

/// The fields of one line of data, without their quotes.
fn fields(line: &str) -> impl Iterator<Item = &str> {
    let matches = FIELD.regex().captures_iter(line);
    matches.filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str()))
}

/// Makes each example in `scope` near to the `width` examples on either side of it.
fn set_windows(all: &mut [ExampleValue], scope: Range<usize>, width: usize) {
    for index in scope.clone() {
        all[index].near =
            index.saturating_sub(width).max(scope.start)..(index + width + 1).min(scope.end);
    }
}
