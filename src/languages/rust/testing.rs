//! How `cargo test` finds and skips tests.
//!
//! Foreman reads a changed file with these rules, to list its tests and to see whether one was
//! skipped or hidden from the runner. Unlike the other languages, Rust also has tests inside its
//! source files: items under `#[cfg(test)]`, and the code blocks of doc comments. Attributes decide
//! most of this, and the grammar puts them before an item and not inside it.
//!
//! The sources are "Testing attributes" in the Rust Reference, and "Documentation tests" in the
//! rustdoc book.

use std::{iter::successors, ops::Range};

use super::syntax::call;
use crate::languages::{
    testing::{
        Declaration, Discovery, Imported, InlineTest, Skip, SkipMark, Statement, TestPart, Testing,
    },
    text::{PathParts, Pattern, has_word, last_word, words},
    tree::Node,
};

pub static TESTING: Testing = Testing {
    is_test_file: |path| TEST_STEM.is_match(path.stem),
    discovery,
    may_hold,
    part,
    allows_redefinition: false,
    is_assertion: |node| {
        node.kind() != "token_tree" && call(node).is_some_and(|call| call.name().contains("assert"))
    },
    is_message,
    is_case_list: |node| {
        node.kind() == "attribute_item" && matches!(attribute_name(node), "case" | "test_case")
    },
    inline_tests,
    statement,
    // Rust cannot patch a function. A test can only shadow it, which the code shared by all
    // languages finds.
    mock: |_| None,
};

/// The name of a file that holds only tests or their helpers, without `.rs`.
static TEST_STEM: Pattern = Pattern::new(r"^tests?$|_tests?$|^test_?(?:utils?|helpers?|support)$");

/// How surely the tests of a file run. Any module may hold tests, so its name does not matter.
fn discovery(path: &PathParts) -> Discovery {
    if path.is_hidden() {
        Discovery::Never
    } else {
        Discovery::ByName
    }
}

/// Whether a file may hold a test whose suite is `package::binary` and whose group is a module
/// path.
fn may_hold(path: &PathParts, suite: &str, group: &str) -> bool {
    if !suite.contains("::") {
        return false;
    }
    let module = match path.stem {
        // The root of a crate adds no word to the paths of its modules.
        "lib" | "main" => return true,
        "mod" => last_word(path.directory),
        stem => stem,
    };
    has_word(group, module) || has_word(&suite.replace('-', "_"), &module.replace('-', "_"))
}

/// The declaration of a function or a module, with its attributes and the skips among them.
/// `is_found` says that the runner picks it up.
fn declaration(item: Node, is_found: bool) -> Option<Declaration> {
    let marks = attributes(item)
        .into_iter()
        .filter_map(|it| Some(SkipMark::at(it, skip_of(it)?)));
    Some(Declaration::named(item.field("name")?, full_range(item), is_found).with_marks(marks))
}

/// The function, module, doctest or skip that a node is, if it is one.
fn part(node: Node) -> Option<TestPart> {
    match node.kind() {
        "function_item" => {
            // A `#[test]` inside another function is never run.
            let is_nested = node.parent_kind() == "block";
            let is_test = !is_nested && attributes(node).into_iter().any(marks_a_test);
            declaration(node, is_test).map(TestPart::Function)
        }
        "mod_item" if node.field("body").is_none() => declaration(node, true).map(TestPart::Module),
        "mod_item" => declaration(node, true).map(TestPart::Group),
        "inner_attribute_item" => skip_of(node).map(TestPart::Skip),
        "line_comment" => doc_test(node).map(TestPart::Function),
        _ => None,
    }
}

/// Whether a string comes after the operands of an assertion, as in `assert!(ok, "why")`.
fn is_message(text: Node) -> bool {
    let outer = text.parent().and_then(Node::parent);
    let invocation = outer.filter(|it| it.kind() == "macro_invocation");
    let operands = match invocation.map(|it| it.field_text("macro")) {
        Some("assert") => 1,
        Some("assert_eq" | "assert_ne") => 2,
        _ => return false,
    };
    let before = successors(text.previous(), |it| it.previous());
    before
        .filter(|it| it.kind() == ",")
        .nth(operands - 1)
        .is_some()
}

/// What adding an item to a test file or a test module can do to the tests that are there. A
/// `Prefix` belongs to the next item, a `Definition` can only shadow its names, a `Group` is judged
/// by its body, a `Local` one reaches only its own file or module, and an `Other` may have any
/// effect.
fn statement(node: Node<'_>) -> Statement<'_> {
    let name = node.field_text("name");
    match node.kind() {
        "attribute_item" => Statement::Prefix,
        _ if attributes(node).into_iter().any(reaches_further) => Statement::Other,
        "use_declaration" => Statement::Import(imports(node)),
        "mod_item" => match node.field("body") {
            Some(body) => Statement::Group { name, body },
            None => Statement::Definition(vec![name]),
        },
        "function_item" | "const_item" | "static_item" | "struct_item" | "enum_item"
        | "type_item" | "macro_definition" => Statement::Definition(vec![name]),
        "inner_attribute_item" => Statement::Local,
        // An `impl` applies to the whole crate, which is this file alone only under `tests/`.
        _ => Statement::Other,
    }
}

/// Whether an attribute lets its item act on code that does not name it.
fn reaches_further(attribute: Node) -> bool {
    matches!(
        attribute_name(attribute),
        "ctor"
            | "dtor"
            | "macro_use"
            | "macro_export"
            | "global_allocator"
            | "no_mangle"
            | "unsafe"
            | "link_section"
            | "path"
    )
}

/// The names that a `use` brings in. `use a::{b, c as d}` gives `b` and `d`.
fn imports(declaration: Node<'_>) -> Vec<Imported<'_>> {
    let mut found = Vec::new();
    // Each part that is still to be read comes with the path that leads to it.
    let mut pending = Vec::new();
    if let Some(argument) = declaration.field("argument") {
        pending.push((String::new(), argument));
    }
    while let Some((prefix, node)) = pending.pop() {
        match node.kind() {
            "scoped_use_list" => {
                let prefix = format!("{prefix}{}::", node.field_text("path"));
                pending.extend(node.field("list").map(|list| (prefix, list)));
            }
            "use_list" => pending.extend(node.children().map(|it| (prefix.clone(), it))),
            kind => {
                let origin = format!("{prefix}{}", node.text());
                let name = if kind == "use_wildcard" {
                    "*"
                } else {
                    last_word(node.text())
                };
                found.push(Imported { name, origin });
            }
        }
    }
    found
}

/// An attribute that compiles its item only for tests: `#[cfg(test)]` or `#[cfg(all(test, …))]`.
static TEST_ONLY: Pattern =
    Pattern::new(r"^#!?\[\s*cfg\(\s*(?:test\s*\)|all\((?:[^()]*,)?\s*test\s*[,)])");

/// The attributes of an item, in the order of the text.
fn attributes(item: Node<'_>) -> Vec<Node<'_>> {
    let before = successors(item.previous(), |node| node.previous());
    let mut found: Vec<_> = before
        .filter(|node| !node.is_comment())
        .take_while(|node| node.kind() == "attribute_item")
        .collect();
    found.reverse();
    found
}

/// The range of an item with its attributes.
fn full_range(item: Node) -> Range<usize> {
    attributes(item).first().unwrap_or(&item).range().start..item.range().end
}

/// The last word of an attribute's path: `test` for `#[tokio::test(flavor = "…")]`.
fn attribute_name(attribute: Node<'_>) -> &str {
    last_word(
        attribute
            .text()
            .split(['(', '='])
            .next()
            .unwrap_or_default(),
    )
}

/// Whether an attribute makes its function a test, for the standard harness or a common crate.
fn marks_a_test(attribute: Node) -> bool {
    let name = attribute_name(attribute);
    matches!(
        name,
        "test" | "rstest" | "test_case" | "quickcheck" | "proptest"
    ) || name.ends_with("_test")
}

/// How an attribute skips the tests that it is on, if it does. An `Inverted` test is expected to
/// fail.
fn skip_of(attribute: Node) -> Option<Skip> {
    let text = attribute.text();
    match attribute_name(attribute) {
        "ignore" => Some(Skip::Always),
        "should_panic" => Some(Skip::Inverted),
        // `#[cfg(test)]` always holds in a test run.
        "cfg" if text.ends_with("(test)]") && !text.contains("not(") => None,
        // An `any()` of no conditions is never true.
        "cfg" if text.contains("any()") || text.contains("(false)") => Some(Skip::Always),
        "cfg" => Some(Skip::Sometimes),
        "cfg_attr" if text.contains("ignore") => Some(Skip::Sometimes),
        _ => None,
    }
}

/// The items that exist only under test, also those inside other modules and `impl` blocks.
fn inline_tests(root: Node<'_>) -> Vec<InlineTest<'_>> {
    let mut inner_attributes = root
        .children()
        .filter(|it| it.kind() == "inner_attribute_item");
    // After `#![cfg(test)]`, the whole file is tests.
    if inner_attributes.any(|attribute| TEST_ONLY.is_match(attribute.text())) {
        let nodes = root.children().collect();
        return vec![InlineTest {
            nodes,
            range: root.range(),
        }];
    }
    let mut tests = Vec::new();
    let mut scopes = vec![root];
    while let Some(scope) = scopes.pop() {
        for item in scope.children().filter(|it| it.kind() != "attribute_item") {
            let mut nodes = attributes(item);
            if nodes
                .iter()
                .any(|it| marks_a_test(*it) || TEST_ONLY.is_match(it.text()))
            {
                let range = with_doc_comments(nodes[0])..item.range().end;
                nodes.push(item);
                tests.push(InlineTest { nodes, range });
            } else if matches!(item.kind(), "mod_item" | "impl_item") {
                scopes.extend(item.field("body"));
            }
        }
    }
    tests.sort_by_key(|test| test.range.start);
    tests
}

/// Where the doc comments before a node start. They do not compile without their item.
fn with_doc_comments(node: Node) -> usize {
    let before = successors(node.previous(), |it| it.previous());
    let comments = before.take_while(|it| it.is_comment() && it.field("outer").is_some());
    comments.last().unwrap_or(node).range().start
}

/// A derive of clap's, which turns doc comments into help text that a test may check.
static USES_DOC_COMMENTS: Pattern =
    Pattern::new(r"derive\([^)]*\b(?:Parser|Args|Subcommand|ValueEnum)\b");

fn is_doc_comment(node: Node) -> bool {
    matches!(node.kind(), "line_comment" | "block_comment") && node.field("doc").is_some()
}

/// What follows the backticks, if a line of a doc comment starts or ends a code block.
fn fence(comment: Node<'_>) -> Option<&str> {
    comment.field_text("doc").trim().strip_prefix("```")
}

/// The doc comments that can change what a build or a test does.
pub fn active_comments(root: Node<'_>) -> Vec<Node<'_>> {
    let all_count = USES_DOC_COMMENTS.is_match(root.text());
    let mut is_in_block = false;
    let mut active = Vec::new();
    for comment in root.descendants().filter(|node| is_doc_comment(*node)) {
        // A block that is never closed ends with its doc comment.
        is_in_block &= comment.previous().is_some_and(is_doc_comment);
        if all_count || is_in_block || comment.text().contains("```") {
            active.push(comment);
        }
        is_in_block ^= fence(comment).is_some();
    }
    active
}

/// The doctest that starts at this comment. It has the name of the item that it documents.
fn doc_test(comment: Node) -> Option<Declaration> {
    if !is_doc_comment(comment) {
        return None;
    }
    let options = fence(comment)?;
    let earlier =
        successors(comment.previous(), |it| it.previous()).take_while(|it| is_doc_comment(*it));
    // After an odd number of fences, this one closes a block.
    if earlier.filter_map(fence).count() % 2 == 1 {
        return None;
    }
    let mut later = successors(comment.next(), |it| it.next());
    let end = later.find(|it| fence(*it).is_some() || !it.is_comment())?;
    // A `///` comment documents the item after it, and a `//!` comment the module around it.
    let item = if comment.field("outer").is_some() {
        later.find(|it| !it.is_comment() && it.kind() != "attribute_item")
    } else {
        None
    };
    let mut declaration = Declaration {
        name: item.map_or("", |it| it.field_text("name")).to_owned(),
        line: comment.line(),
        range: comment.range().start..end.range().end,
        is_found: true,
        ..Declaration::default()
    };
    declaration
        .content
        .push(comment.range().end..end.range().start);
    for option in words(options) {
        match option {
            "ignore" | "no_run" => declaration.marks.push(SkipMark::at(comment, Skip::Always)),
            "should_panic" | "compile_fail" => {
                declaration
                    .marks
                    .push(SkipMark::at(comment, Skip::Inverted));
            }
            // These change nothing here. `E0…` is the error code that a `compile_fail` expects.
            _ if option == "rust" || option.starts_with("edition") || option.starts_with("E0") => {}
            // Any other word names another language, such as `text`, and the block is not run.
            _ => declaration.is_found = false,
        }
    }
    Some(declaration)
}
