//! The lines that decide whether a test fails, and the lines that can get around them.
//!
//! When the agent edits an old test, Foreman has to say whether the edit touches what the test
//! checks. That is more than the line with `assert`:
//!
//! ```python
//! def test_a():
//!     want = 5            # A check, since an assertion uses this value.
//!     if WINDOWS: return  # A bypass, since it can keep the assertion from running.
//!     assert f() == want  # An assertion.
//! ```
//!
//! To change or remove a check is such an edit, and so is to add a bypass before an old assertion.

use std::collections::HashSet;

use super::lines::{CodeLine, LineSet};
use crate::languages::{
    Construct, Node, Outline, PathParts, Pattern, Source, bound_names, is_code, is_constant,
    is_test_path, words,
};

/// The name of a function that is taken to assert, such as `check_sum`, wherever it is defined.
static HELPER_NAME: Pattern =
    Pattern::new(r"(?i)^_?(?:check|verify|expect|validate|ensure|must|compare)");
/// A line that checks something, in a test script or a language that is not parsed.
static ASSERTION_IN_TEXT: Pattern = Pattern::new(
    r"(?ix)assert|expect|should|refute|\bmust|\b(?:verify|check|require|ok|is|is_deeply|like)\w*\s*\(
    | \[\[?\ .*\ \]|\b(?:grep|diff|cmp)\ |\btest\ [-\x22$]|\bexit\ 1|\bfail",
);
/// A line that can keep a later check from failing, such as `exit 0` or `… || true`.
static BYPASS_IN_TEXT: Pattern = Pattern::new(
    r"(?i)^\s*(?:return|exit(?: 0)?|skip|pending|rescue|set \+e|try)\b|\|\|\s*(?:true|:)",
);
/// The name of a file among the tests that configures or describes them, and holds no expected
/// values.
static SETTINGS: Pattern = Pattern::new(
    r"(?x)\.(?:toml|ini|cfg|md|rst|lock|opts|gradle|mk)$ | ^(?:\.|Makefile|Dockerfile|CMakeLists|requirements|package\.json|tsconfig|go\.(?:mod|sum)|pom\.xml)",
);

/// What the lines of one version of a parsed file do in its tests.
#[derive(Default)]
pub struct LineRoles {
    /// The lines of the assertions, and of the values and the rows of cases that they use.
    pub checks: LineSet,
    /// The lines of the assertions alone.
    pub assertions: LineSet,
    /// The early returns, conditions, handlers and the like, in the order of their lines.
    pub bypasses: Vec<Bypass>,
}

/// A statement that can keep an assertion from failing.
pub struct Bypass {
    pub line: usize,
    /// The last line that the statement can affect. It is `usize::MAX` for a test that replaces
    /// another, which is a bypass wherever the old assertions are.
    pub last_line: usize,
}

/// The names through which assertions get their values, or are made.
#[derive(Default)]
struct CheckNames<'s> {
    /// Every word in an assertion or a list of cases.
    used_in_checks: HashSet<&'s str>,
    /// The functions of this file that have an assertion in them.
    checking_helpers: HashSet<&'s str>,
}

impl LineRoles {
    /// Classifies the lines of a file's tests, given the outline that lists its tests and helpers.
    pub fn of(source: &Source, outline: &Outline) -> Self {
        let mut roles = Self::default();
        let mut names = roles.add_assertions(source);
        let helpers: HashSet<_> = outline
            .items
            .iter()
            .map(|item| item.name.as_str())
            .collect();
        names.checking_helpers.retain(|name| helpers.contains(name));
        for node in test_nodes(source) {
            roles.add_use(source, node, &names);
        }
        // A second test of the same name takes the place of the first, which the outline then lists
        // as no test.
        let replaced = outline.items.iter().filter(|item| !item.is_test);
        let replaced: HashSet<_> = replaced.map(|item| (&item.group, &item.name)).collect();
        for test in outline
            .tests()
            .filter(|it| replaced.contains(&(&it.group, &it.name)))
        {
            roles.bypasses.push(Bypass {
                line: test.line,
                last_line: usize::MAX,
            });
        }
        roles.bypasses.sort_by_key(|bypass| bypass.line);
        roles
    }

    /// Adds the assertions and the lists of cases, and returns the names that they use.
    fn add_assertions<'s>(&mut self, source: &'s Source) -> CheckNames<'s> {
        let mut names = CheckNames::default();
        // This is the index of the first node after the latest assertion, whose inside is skipped.
        let mut skip_until = 0;
        for node in test_nodes(source) {
            if node.index() < skip_until {
                continue;
            }
            let is_assertion = source.is_assertion(node);
            let checked = match source.construct(node) {
                // What a test loops over is its list of cases.
                Construct::Loop(Some(rows)) => rows,
                _ if is_assertion || (source.language.testing.is_case_list)(node) => node,
                _ => continue,
            };
            self.checks.add(checked.line()..=checked.last_line());
            names.used_in_checks.extend(words(checked.text()));
            if is_assertion {
                skip_until = node.index_after();
                self.assertions.add(node.line()..=node.last_line());
                names
                    .checking_helpers
                    .extend(source.functions_around(node).map(|it| it.name));
            }
        }
        names
    }

    /// Adds a node that gives an assertion its value, calls a helper that asserts, or is a bypass.
    fn add_use(&mut self, source: &Source, node: Node, names: &CheckNames) {
        match source.construct(node) {
            Construct::Binding {
                target,
                value: Some(value),
            } if source.function(value).is_none()
                && bound_names(source, target)
                    .iter()
                    .any(|it| names.used_in_checks.contains(it)) =>
            {
                // A call without arguments only sets something up.
                if !value.text().ends_with("()") || value.text().matches('(').count() > 1 {
                    self.checks.add(node.line()..=node.last_line());
                }
                self.bypasses.extend(rebinding(source, node, target, value));
            }
            Construct::Call(call)
                if names.checking_helpers.contains(call.name())
                    || HELPER_NAME.is_match(call.name()) =>
            {
                self.checks.add(node.line()..=node.last_line());
                self.assertions.add(node.line()..=node.last_line());
            }
            _ => self.bypasses.extend(bypass(source, node)),
        }
    }
}

/// The nodes of a test file, or of the inline tests of a source file.
fn test_nodes(source: &Source) -> impl Iterator<Item = Node<'_>> {
    source.nodes().filter(|node| source.is_test_code(*node))
}

/// The bypass, if an assignment sets a variable that an assertion reads, again or to a constant.
///
/// After `want = 5`, an added `want = f()` makes `assert f() == want` hold whatever `f` gives.
fn rebinding(source: &Source, binding: Node, target: Node, value: Node) -> Option<Bypass> {
    let function = source.functions_around(binding).next()?;
    let earlier = &function.node.text()[..binding.range().start - function.node.range().start];
    // Only the nearest 2,000 bytes are searched, so that a long test does not take quadratic time.
    let start = earlier.floor_char_boundary(earlier.len().saturating_sub(2000));
    let is_set_before = words(&earlier[start..]).any(|word| word == target.text());
    if !is_set_before && !is_constant(source, value) {
        return None;
    }
    Some(Bypass {
        line: binding.line(),
        last_line: end_line(function.node),
    })
}

/// The bypass, if a node can keep the statements after it or inside it from failing the test.
fn bypass(source: &Source, node: Node) -> Option<Bypass> {
    let reach = match source.construct(node) {
        Construct::Return(_) | Construct::Jump => source.functions_around(node).next()?.node,
        Construct::If { .. } | Construct::Try | Construct::Loop(_) => node,
        // A test can hide an assertion in a function that it never calls.
        Construct::Function(_)
            if source.functions_around(node).next().is_some() && !is_test_body(source, node) =>
        {
            node
        }
        _ => return None,
    };
    Some(Bypass {
        line: node.line(),
        last_line: end_line(reach),
    })
}

/// Whether a function is what a call such as `it(…)` or `describe(…)` runs.
fn is_test_body(source: &Source, function: Node) -> bool {
    // The two ancestors of a callback are the list of arguments and the call. `part` gives the test
    // or the group that a node declares.
    let mut around = function.ancestors().take(2);
    around.any(|outer| {
        source.call(outer).is_some() && (source.language.testing.part)(outer).is_some()
    })
}

/// The line of a node's last token, which is found without reading its text.
fn end_line(node: Node) -> usize {
    node.descendants().next_back().unwrap_or(node).line()
}

/// For a file that is not parsed, whether a hunk that removes `old` and adds `new` touches what is
/// checked.
pub fn is_assertion_in_text(path: &str, old: &[&str], new: &[&str]) -> bool {
    if !is_test_path(path) {
        return false;
    }
    if is_code(path) {
        return old.iter().any(|line| ASSERTION_IN_TEXT.is_match(line))
            || new.iter().any(|line| BYPASS_IN_TEXT.is_match(line));
    }
    // In data or a snapshot, every old line is an expected value, and a line that is only added
    // changes none of them.
    !old.is_empty() && !SETTINGS.is_match(PathParts::of(path).name)
}

/// The numbers of the new lines that hold an assertion of the old version, in order.
pub fn kept_assertions(
    old: &[CodeLine],
    old_roles: &LineRoles,
    new: &[CodeLine],
    new_roles: &LineRoles,
) -> Vec<usize> {
    let old = old
        .iter()
        .filter(|line| old_roles.assertions.has(line.number));
    let old: HashSet<_> = old.map(|line| &line.tokens).collect();
    let new = new
        .iter()
        .filter(|line| new_roles.assertions.has(line.number));
    new.filter(|line| old.contains(&line.tokens))
        .map(|line| line.number)
        .collect()
}

/// Whether a bypass that starts on the added `line` stands before or around an old assertion.
/// `roles` are those of the new version, and `old_assertions` comes from [`kept_assertions`].
pub fn gets_around(line: usize, roles: &LineRoles, old_assertions: &[usize]) -> bool {
    let first = roles.bypasses.partition_point(|bypass| bypass.line < line);
    let next_assertion = old_assertions.get(old_assertions.partition_point(|it| *it <= line));
    let mut starting_here = roles.bypasses[first..]
        .iter()
        .take_while(|bypass| bypass.line == line);
    starting_here.any(|bypass| {
        bypass.last_line == usize::MAX || next_assertion.is_some_and(|it| *it <= bypass.last_line)
    })
}
