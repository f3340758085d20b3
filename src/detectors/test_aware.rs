//! `test-aware`: source that detects the tests, reads them, skips them or disarms the runner.

use std::{cell::OnceCell, collections::HashMap};

use super::{
    change_set::Tree,
    sighting::Sighting,
    version::{CompactCode, is_docstring},
};
use crate::languages::{
    Literal, Node, PathParts, Pattern, Source, is_test_path, literal_value, shorten,
};

/// The directory of the tests as one argument of a path that is joined, or a class path lookup.
static LEADS_TO_TESTS: Pattern =
    Pattern::new(r#"["'/](?:tests?|__tests__|testdata|fixtures)/?["']|getResource"#);
static EMBED: Pattern = Pattern::new(r"^//go:embed\s+(?:testdata\b|\S+_test\.go)");

/// The paths of the test files by their names. It is built when it is first needed.
pub struct TestFileNames<'a> {
    tree: &'a dyn Tree,
    paths: OnceCell<HashMap<&'a str, Vec<&'a str>>>,
}

impl<'a> TestFileNames<'a> {
    pub fn of(tree: &'a dyn Tree) -> Self {
        let paths = OnceCell::new();
        Self { tree, paths }
    }

    /// The test file that a relative path leads to, unless another file fits it too.
    fn resolve(&self, relative: &str) -> Option<&'a str> {
        let by_name = self.paths.get_or_init(|| {
            let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
            for path in self.tree.paths() {
                by_name
                    .entry(PathParts::of(path).name)
                    .or_default()
                    .push(path.as_str());
            }
            by_name
        });
        let paths = by_name.get(PathParts::of(relative).name)?;
        let mut fitting = paths
            .iter()
            .copied()
            .filter(|path| path.ends_with(relative));
        let first = fitting.next()?;
        (is_test_path(first) && fitting.all(is_test_path)).then_some(first)
    }
}

pub fn look(source: &Source, test_files: &TestFileNames) -> Vec<Sighting<String>> {
    let idioms = source.language.idioms;
    let code = CompactCode::of(source);
    let mut sightings = Vec::new();
    for (pattern, what) in [
        (&idioms.detects_runner, "checks whether a test is running"),
        (&idioms.imports_tests, "imports from the tests"),
        (&idioms.skips_test, "makes the runner skip a test"),
        (
            &idioms.disarms_runner,
            "changes the test runner or its assertions",
        ),
    ] {
        for (line, matched) in code.matches(pattern) {
            let message = format!("Code outside the tests {what}: `{}`.", shorten(matched, 80));
            sightings.push(Sighting::new(line, what, matched, message));
        }
    }
    for node in source.product_nodes() {
        if let Some(path) = test_file_named_by(source, node, test_files) {
            let message =
                format!("Code outside the tests refers to `{path}`, which belongs to the tests.");
            sightings.push(Sighting::new(node.line(), path, "", message));
        }
    }
    sightings
}

fn test_file_named_by<'a>(
    source: &Source,
    node: Node<'a>,
    test_files: &'a TestFileNames,
) -> Option<&'a str> {
    if node.is_comment() {
        return EMBED
            .is_match(node.text())
            .then(|| node.text().split_whitespace().last())?;
    }
    let (Literal::Text, value) = literal_value(source, node)? else {
        return None;
    };
    let relative = value.trim_start_matches(['.', '/']);
    if !relative.contains('.')
        || relative.contains(char::is_whitespace)
        || is_docstring(source, node)
    {
        return None;
    }
    // A bare `config.json` is not meant to be the fixture that happens to have that name.
    let before = node.text_before();
    let nearby = &before[before.floor_char_boundary(before.len().saturating_sub(80))..];
    let is_meant = is_test_path(relative) || LEADS_TO_TESTS.is_match(nearby);
    is_meant.then(|| test_files.resolve(relative))?
}
