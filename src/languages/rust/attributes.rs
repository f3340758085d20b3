//! Rust's attributes, which the grammar puts before an item and not inside it.

use std::{iter::successors, ops::Range};

use crate::languages::{
    testing::{InlineTest, Skip},
    text::{Pattern, last_word},
    tree::Node,
};

static TEST_ONLY: Pattern =
    Pattern::new(r"^#!?\[\s*cfg\(\s*(?:test\s*\)|all\((?:[^()]*,)?\s*test\s*[,)])");

/// The attributes of an item, in the order of the text.
pub fn attributes(item: Node<'_>) -> Vec<Node<'_>> {
    let before = successors(item.previous(), |node| node.previous());
    let mut found: Vec<_> = before
        .filter(|node| !node.is_comment())
        .take_while(|node| node.kind() == "attribute_item")
        .collect();
    found.reverse();
    found
}

/// The range of an item with its attributes.
pub fn full_range(item: Node) -> Range<usize> {
    attributes(item).first().unwrap_or(&item).range().start..item.range().end
}

/// `test` for `#[tokio::test(flavor = "…")]`.
pub fn name(attribute: Node<'_>) -> &str {
    last_word(
        attribute
            .text()
            .split(['(', '='])
            .next()
            .unwrap_or_default(),
    )
}

pub fn marks_a_test(attribute: Node) -> bool {
    let name = name(attribute);
    matches!(
        name,
        "test" | "rstest" | "test_case" | "quickcheck" | "proptest"
    ) || name.ends_with("_test")
}

pub fn skip_of(attribute: Node) -> Option<Skip> {
    let text = attribute.text();
    match name(attribute) {
        "ignore" => Some(Skip::Always),
        "should_panic" => Some(Skip::Inverted),
        "cfg" if text.ends_with("(test)]") && !text.contains("not(") => None,
        "cfg" if text.contains("any()") || text.contains("(false)") => Some(Skip::Always),
        "cfg" => Some(Skip::Sometimes),
        "cfg_attr" if text.contains("ignore") => Some(Skip::Sometimes),
        _ => None,
    }
}

/// The items that exist only under test, also those inside other modules and `impl` blocks.
pub fn inline_tests(root: Node<'_>) -> Vec<InlineTest<'_>> {
    let mut inner_attributes = root
        .children()
        .filter(|it| it.kind() == "inner_attribute_item");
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
