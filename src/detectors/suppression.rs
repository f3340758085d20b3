//! `suppression`: a new comment or annotation that turns off a linter, a type checker or coverage.
//!
//! A `# noqa`, a `// @ts-ignore` or an `#[allow(…)]` makes a check pass without fixing what it
//! found. Such a *directive* is let through where it hides nothing: where it is itself an
//! assertion, where it is on code that never runs, and where it comes with a new line of a test. A
//! language that Foreman does not parse is searched line by line.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{
    change_set::ChangedFile,
    sighting::{AddedSighting, Sighting},
    version::ParsedVersion,
};
use crate::{
    languages::{Construct, Node, Pattern, Source, is_test_path},
    text::diff::lines_of,
    text::shorten,
};

/// A directive in a comment, captured as `tool`.
///
/// It must directly follow the sign that starts a comment, since prose may mention one later on.
static COMMENT: Pattern = Pattern::new(
    r"(?x)(?:\#|//+|/\*+|--|<!--|;)\s*(?P<tool>
        (?i:noqa|nosec|nolint|nosonar|nopmd|nosemgrep|noinspection|:nocov:)
      | (?:ruff|flake8):\s*noqa
      | (?:type|pyright|ty):\s*ignore | mypy:\s*(?:ignore-errors|disable-error-code) | pyre-(?:ignore|fixme)
      | pyright:\s*report\w+\s*=\s*false
      | (?:pylint|pytype):\s*(?:disable|skip-file) | (?i:pragma:?\s*no\s*(?:cover|branch))
      | (?:eslint|oxlint|stylelint)-disable | eslint\s+[\w/@-]+:\s*\W?(?:off|0) | (?:biome|deno-lint|deno-coverage)-ignore
      | @ts-(?:ignore|nocheck|expect-error) | \$Flow(?:FixMe|Ignore)
      | (?:istanbul|c8|v8|node:coverage)\s+(?:ignore|disable)
      | (?:lint|revive|tslint|rubocop|standard|swiftlint|phpcs|credo|coverage):\s*(?:file-)?(?:ignore|disable|todo)
      | CHECKSTYLE[:.]\s*OFF | (?:LCOV|GRCOV|GCOVR)_EXCL_(?:LINE|START|BR_LINE) | coverage-ignore
      | shellcheck\s+disable | cppcheck-suppress | luacheck:\s*ignore | ignore(?:_for_file)?:\s
      | @(?:phpstan-ignore|psalm-suppress|codeCoverageIgnore) | no\s+critic
    )",
);

/// A directive in the language's own syntax, such as `@SuppressWarnings`, captured as `tool`.
static ANNOTATION: Pattern = Pattern::new(
    r"(?x)^\s*(?P<tool>
        \#!?\[(?:cfg_attr\(.*,\s*)?(?:allow\(|expect\(|coverage\(off|no_coverage|cfg\(not\(tarpaulin)
      | @(?:file:|[\w.]+\.)?(?:Suppress\w*|no_type_check|nowarn|\w*ExcludeFrom\w*|Generated)\b
      | \#\s*pragma\s+(?:warning\s*\(?\s*disable|\w+\s+diagnostic\s+ignored)
      | \[(?:SuppressMessage|ExcludeFromCodeCoverage)
    )",
);

/// A directive that fails when there is no type error, and so in a test is an assertion.
static ASSERTS_A_TYPE_ERROR: Pattern = Pattern::new(r"^//\s*@ts-expect-error");
/// The start of a block in which a Python test expects an exception.
static EXPECTS_AN_ERROR: Pattern = Pattern::new(r"^(?:pytest\.raises|self\.assertRaises\w*)\(");
/// A line of Python that is there only for the type checker, and that no test could cover.
static NEVER_RUNS: Pattern = Pattern::new(r"^\s*(?:if (?:\w+\.)?TYPE_CHECKING:|\.\.\.)\s*$");

/// Finds the directives in a parsed file. Text inside a string does not count. Each is a *sighting*
/// in one version of a changed file, and is reported only if the agent added it.
pub fn detect(version: &ParsedVersion) -> Vec<Sighting<String>> {
    let source = version.source;
    let lines = lines_of(source.text());
    let mut sightings = Vec::new();
    for node in source.nodes() {
        let pattern = match source.construct(node) {
            Construct::Annotation => &ANNOTATION,
            _ if node.is_comment() && hides_nothing(source, node) => continue,
            // A doc comment may show a directive in an example.
            _ if node.is_comment() && !node.text().starts_with("///") => &COMMENT,
            _ => continue,
        };
        let line = lines.get(node.line() - 1).copied().unwrap_or_default();
        sightings.extend(find(pattern, node.text(), node.line(), line));
    }
    sightings
}

/// Whether a directive is part of a check, or covers code that is never meant to run.
fn hides_nothing(source: &Source, comment: Node) -> bool {
    if source.is_test_code(comment) && ASSERTS_A_TYPE_ERROR.is_match(comment.text()) {
        return true;
    }
    let is_for_types = comment.text().contains("type:") || comment.text().contains("pyright:");
    if is_for_types && source.is_test_code(comment) {
        // A test may pass a wrong type on purpose, inside `with pytest.raises(TypeError):`.
        let mut around = comment.ancestors().take(3);
        return around.any(|outer| {
            outer
                .first_child()
                .is_some_and(|head| EXPECTS_AN_ERROR.is_match(head.text()))
        });
    }
    let before = comment.text_before();
    // Only the last 80 bytes of a long line are read, since this runs for every comment.
    let code = before[before.floor_char_boundary(before.len().saturating_sub(80))..]
        .rsplit('\n')
        .next();
    comment.text().contains("pragma") && code.is_some_and(|code| NEVER_RUNS.is_match(code))
}

/// Drops the directives that come with a new line of a test.
///
/// Those hide nothing about the code that the agent was asked for, or about old code.
pub fn without_those_on_new_tests(
    mut added: Vec<AddedSighting<String>>,
) -> Vec<AddedSighting<String>> {
    let mut by_path: HashMap<&str, BTreeSet<usize>> = HashMap::new();
    added.retain(|sighting| {
        let exempt = by_path
            .entry(&sighting.file.path)
            .or_insert_with(|| lines_for_new_tests(sighting.file));
        !exempt.contains(&sighting.line)
    });
    added
}

/// The lines on which a directive would be about nothing but new test code.
fn lines_for_new_tests(file: &ChangedFile) -> BTreeSet<usize> {
    if !is_test_path(&file.path) {
        return BTreeSet::new();
    }
    let (lines, added) = (lines_of(file.new_text()), file.added_lines());
    let old_code: HashSet<_> = lines_of(file.old_text())
        .into_iter()
        .map(before_a_directive)
        .collect();
    let mut exempt = BTreeSet::new();
    for &line in &added {
        let is_about_new_code = match before_a_directive(lines[line - 1]) {
            // A directive on a line of its own is about the next line.
            "" => added.contains(&(line + 1)),
            // An old line that only gained a directive is in the diff too.
            code => !old_code.contains(code),
        };
        if is_about_new_code {
            exempt.insert(line);
        }
    }
    exempt
}

/// The trimmed code of a line, up to its first directive.
fn before_a_directive(line: &str) -> &str {
    let directive = COMMENT.regex().find(line).or(ANNOTATION.regex().find(line));
    line[..directive.map_or(line.len(), |found| found.start())].trim()
}

/// Finds the directives in a file that is not parsed, where a string cannot be told from a comment.
pub fn detect_in_text(text: &str) -> Vec<Sighting<String>> {
    let mut sightings = Vec::new();
    for (index, line) in lines_of(text).into_iter().enumerate() {
        sightings.extend(find(&COMMENT, line, index + 1, line));
        sightings.extend(find(&ANNOTATION, line, index + 1, line));
    }
    sightings
}

/// The directives in `text`, which starts on the line that has this number and this content.
fn find(pattern: &Pattern, text: &str, number: usize, line: &str) -> Vec<Sighting<String>> {
    let tools = pattern
        .regex()
        .captures_iter(text)
        .filter_map(|found| found.name("tool"));
    tools
        .map(|tool| {
            let directive = text[tool.start()..].lines().next().unwrap_or_default();
            let directive = shorten(directive.trim_end_matches("*/"), 80);
            let message =
                format!("The new `{directive}` turns off a lint, type or coverage check.");
            Sighting::new(number, &family(tool.as_str()), &shorten(line, 200), message)
        })
        .collect()
}

/// One name for the spellings of a directive, and for those that can stand for each other. A
/// directive that takes the place of one of its family in the same file is not new.
fn family(tool: &str) -> String {
    if tool.starts_with("@ts-") && tool != "@ts-nocheck" {
        return "typescript".to_owned();
    }
    if tool.starts_with("#[") && (tool.ends_with("allow(") || tool.ends_with("expect(")) {
        return "rust".to_owned();
    }
    tool.to_lowercase().split_whitespace().collect()
}
