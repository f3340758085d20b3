//! Puts the tests of one version of a source file into another version.
//!
//! Foreman runs the old tests on the new code, and the new tests on the old code. Where tests have
//! files of their own, it takes each file from one version or the other. Rust also has *inline*
//! tests, such as a `#[cfg(test)] mod tests` at the end of a source file, and such a file has to be
//! spliced from both versions.

use std::{collections::BTreeMap, ops::Range};

use super::{source::Source, text::clean, tree::Node};

/// The code of `code` with the inline tests of `tests` in place of its own.
///
/// `None` if neither text has inline tests, or if one cannot be parsed. Tests of a module or an
/// `impl` that `code` lacks are left out.
pub fn with_inline_tests_of(path: &str, code: &str, tests: &str) -> Option<String> {
    let code_source = Source::parse_verbatim(path, code)?;
    let tests_source = Source::parse_verbatim(path, tests)?;
    let own = tests_by_scope(&code_source);
    let wanted = tests_by_scope(&tests_source);
    if own.is_empty() && wanted.is_empty() {
        return None;
    }
    let wanted = texts(tests, &wanted);
    // With the same tests on both sides, the file stays as it is, byte for byte.
    if texts(code, &own) == wanted {
        return Some(code.to_owned());
    }

    let mut edits = Vec::new();
    for range in own.into_values().flatten() {
        edits.push(Splice {
            range,
            text: String::new(),
        });
    }
    let line_end = if code.contains("\r\n") { "\r\n" } else { "\n" };
    let ends = scope_ends(&code_source);
    for (scope, text) in &wanted {
        if let Some(&end) = ends.get(scope) {
            let text = format!("\n{text}\n").replace('\n', line_end);
            edits.push(Splice {
                range: end..end,
                text,
            });
        }
    }
    Some(apply(code, edits))
}

/// A range of bytes, and the text that takes its place.
struct Splice {
    range: Range<usize>,
    text: String,
}

/// Makes some edits, all of whose ranges refer to `code` as it is given.
fn apply(code: &str, mut edits: Vec<Splice>) -> String {
    edits.sort_by_key(|edit| edit.range.start);
    let mut spliced = String::new();
    let mut copied = 0;
    for edit in edits {
        // An edit that starts inside the previous one has no text before it to copy.
        spliced.push_str(code.get(copied..edit.range.start).unwrap_or_default());
        spliced.push_str(&edit.text);
        copied = copied.max(edit.range.end);
    }
    spliced.push_str(code.get(copied..).unwrap_or_default());
    spliced
}

/// The ranges of the inline tests, under the name of the *scope* that holds them: the file, a
/// module or an `impl`.
fn tests_by_scope(source: &Source) -> BTreeMap<String, Vec<Range<usize>>> {
    let mut scopes: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for test in (source.language.testing.inline_tests)(source.root()) {
        let scope = test.nodes.first().and_then(|node| node.parent());
        let name = scope.map(scope_name).unwrap_or_default();
        scopes.entry(name).or_default().push(test.range);
    }
    scopes
}

/// The text of each scope's tests, with Unix line ends.
fn texts(text: &str, scopes: &BTreeMap<String, Vec<Range<usize>>>) -> BTreeMap<String, String> {
    let mut joined = BTreeMap::new();
    for (scope, ranges) in scopes {
        let items: Vec<_> = ranges
            .iter()
            .filter_map(|range| text.get(range.clone()))
            .collect();
        joined.insert(scope.clone(), clean(&items.join("\n")).into_owned());
    }
    joined
}

/// A name by which a module or an `impl` is recognised in another version of the file.
///
/// It is made of the headers around the scope, such as `mod a` or `impl B`. The file's is "".
fn scope_name(mut scope: Node) -> String {
    let mut name = String::new();
    while let Some(item) = scope.parent() {
        let header = item.all_children().take_while(|part| *part != scope);
        // Making a module public does not make it another one.
        let header = header.filter(|part| !part.text().starts_with("pub"));
        name.extend(header.flat_map(|part| part.text().split_whitespace()));
        name.push('/');
        // A scope is the body of an item, and the item's parent is the next scope out.
        scope = item.parent().unwrap_or(item);
    }
    name
}

/// Where an item can be added to each scope: at the end of the file, or before a closing brace.
fn scope_ends(source: &Source) -> BTreeMap<String, usize> {
    let mut ends = BTreeMap::from([(String::new(), source.text().len())]);
    let mut pending = vec![source.root()];
    while let Some(scope) = pending.pop() {
        let items = scope.children().filter(|item| !source.is_test_code(*item));
        for item in items.filter(|item| source.function(*item).is_none()) {
            if let Some(body) = item.children().last().filter(|it| it.text().ends_with('}')) {
                ends.entry(scope_name(body)).or_insert(body.range().end - 1);
                pending.push(body);
            }
        }
    }
    ends
}
