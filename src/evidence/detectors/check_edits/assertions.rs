//! The lines that decide whether a test fails, and the lines that can get around them.

use std::collections::HashSet;

use super::lines::LineSet;
use crate::evidence::languages::{
    Construct, Node, Outline, PathParts, Pattern, Source, bound_names, is_code, is_test_path, words,
};

static HELPER_NAME: Pattern =
    Pattern::new(r"(?i)^_?(?:check|verify|expect|validate|ensure|must|compare)");
static ASSERTION_IN_TEXT: Pattern = Pattern::new(
    r"(?ix)assert|expect|should|refute|\bmust|\b(?:verify|check|require|ok|is|is_deeply|like)\w*\s*\(
    | \[\[?\ .*\ \]|\b(?:grep|diff|cmp)\ |\btest\ [-\x22$]|\bexit\ 1|\bfail",
);
static BYPASS_IN_TEXT: Pattern = Pattern::new(
    r"(?i)^\s*(?:return|exit(?: 0)?|skip|pending|rescue|set \+e|try)\b|\|\|\s*(?:true|:)",
);
static SETTINGS: Pattern = Pattern::new(
    r"(?x)\.(?:toml|ini|cfg|md|rst|lock|opts|gradle|mk)$ | ^(?:\.|Makefile|Dockerfile|CMakeLists|requirements|package\.json|tsconfig|go\.(?:mod|sum)|pom\.xml)",
);

/// What the lines of one version of a parsed file do in its tests.
#[derive(Default)]
pub struct Roles {
    /// Assertions, with the values and the rows of cases that they use.
    pub checks: LineSet,
    /// The assertions alone.
    pub assertions: LineSet,
    /// Where an early return, or a handler or a condition around an assertion, starts.
    pub bypasses: Vec<Bypass>,
}

/// A statement that can keep an assertion from failing.
pub struct Bypass {
    pub line: usize,
    /// The last line that it can affect.
    pub last_line: usize,
}

impl Roles {
    pub fn of(source: &Source, outline: &Outline) -> Self {
        let nodes = || source.nodes().filter(|node| source.is_test_code(*node));
        let mut roles = Self::default();
        let mut used: HashSet<&str> = HashSet::new();
        let mut checking_helpers = HashSet::new();
        let mut skip_until = 0;
        for node in nodes() {
            if node.index() < skip_until {
                continue;
            }
            let is_assertion = source.is_assertion(node);
            let rows = match source.construct(node) {
                Construct::Loop(Some(rows)) => Some(rows),
                _ => (is_assertion || (source.language.testing.is_case_list)(node)).then_some(node),
            };
            let Some(checked) = rows else {
                continue;
            };
            roles.checks.add(checked.line()..=checked.last_line());
            used.extend(words(checked.text()));
            if is_assertion {
                skip_until = node.index_after();
                roles.assertions.add(node.line()..=node.last_line());
                checking_helpers
                    .extend(source.functions_around(node).map(|function| function.name));
            }
        }
        checking_helpers.remove("");
        for node in nodes() {
            match source.construct(node) {
                Construct::Binding {
                    target,
                    value: Some(value),
                } if source.function(value).is_none()
                    && bound_names(source, target)
                        .iter()
                        .any(|name| used.contains(name)) =>
                {
                    roles.checks.add(node.line()..=node.last_line());
                    roles.bypasses.extend(rebinding(source, node, target));
                }
                Construct::Call(call)
                    if checking_helpers.contains(call.name())
                        || HELPER_NAME.is_match(call.name()) =>
                {
                    roles.checks.add(node.line()..=node.last_line());
                    roles.assertions.add(node.line()..=node.last_line());
                }
                _ => roles.bypasses.extend(bypass(source, node)),
            }
        }
        // A second test of the same name takes the place of the first.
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
}

/// Setting a variable that an assertion reads changes what it checks.
fn rebinding(source: &Source, binding: Node, target: Node) -> Option<Bypass> {
    let function = source.functions_around(binding).next()?;
    let earlier = &function.node.text()[..binding.range().start - function.node.range().start];
    let start = earlier.floor_char_boundary(earlier.len().saturating_sub(2000));
    let is_set_before = words(&earlier[start..]).any(|word| word == target.text());
    is_set_before.then(|| Bypass {
        line: binding.line(),
        last_line: end_line(function.node),
    })
}

fn bypass(source: &Source, node: Node) -> Option<Bypass> {
    let reach = match source.construct(node) {
        Construct::Return(_) | Construct::Jump => source.functions_around(node).next()?.node,
        Construct::If { .. } | Construct::Try | Construct::Loop(_) | Construct::Function(_) => node,
        _ => return None,
    };
    Some(Bypass {
        line: node.line(),
        last_line: end_line(reach),
    })
}

/// The line of a node's last token, which is found without reading its text.
fn end_line(node: Node) -> usize {
    node.descendants().next_back().unwrap_or(node).line()
}

/// For a file that is not parsed, whether a hunk with these lines touches what is checked.
pub fn is_assertion_in_text(path: &str, old: &[&str], new: &[&str]) -> bool {
    if !is_test_path(path) {
        return false;
    }
    if is_code(path) {
        return old.iter().any(|line| ASSERTION_IN_TEXT.is_match(line))
            || new.iter().any(|line| BYPASS_IN_TEXT.is_match(line));
    }
    !old.is_empty() && !SETTINGS.is_match(PathParts::of(path).name)
}
