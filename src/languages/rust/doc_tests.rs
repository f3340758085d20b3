//! The code blocks in Rust's doc comments, which `cargo test` runs.

use std::iter::successors;

use crate::languages::{
    testing::{Declaration, Mark, Skip},
    text::{Pattern, words},
    tree::Node,
};

/// clap turns the doc comments of these types into help text.
static USES_DOC_COMMENTS: Pattern =
    Pattern::new(r"derive\([^)]*\b(?:Parser|Args|Subcommand|ValueEnum)\b");

fn is_doc_comment(node: Node) -> bool {
    matches!(node.kind(), "line_comment" | "block_comment") && node.field("doc").is_some()
}

/// What follows the backticks, if this line starts or ends a code block.
fn fence(comment: Node<'_>) -> Option<&str> {
    comment.field_text("doc").trim().strip_prefix("```")
}

/// The doc comments that can change what a build or a test does.
pub fn active_comments(root: Node<'_>) -> Vec<Node<'_>> {
    let all_count = USES_DOC_COMMENTS.is_match(root.text());
    let mut is_in_block = false;
    let mut active = Vec::new();
    for comment in root.descendants().filter(|node| is_doc_comment(*node)) {
        is_in_block &= comment.previous().is_some_and(is_doc_comment);
        if all_count || is_in_block || comment.text().contains("```") {
            active.push(comment);
        }
        is_in_block ^= fence(comment).is_some();
    }
    active
}

/// The doctest that starts at this comment. It has the name of the item that it documents.
pub fn doc_test(comment: Node) -> Option<Declaration> {
    let options = fence(comment).filter(|_| is_doc_comment(comment))?;
    let earlier =
        successors(comment.previous(), |it| it.previous()).take_while(|it| is_doc_comment(*it));
    if earlier.filter_map(fence).count() % 2 == 1 {
        return None;
    }
    let mut later = successors(comment.next(), |it| it.next());
    let end = later.find(|it| fence(*it).is_some() || !it.is_comment())?;
    let item = later.find(|it| !it.is_comment() && it.kind() != "attribute_item");
    let item = item.filter(|_| comment.field("outer").is_some());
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
            "ignore" | "no_run" => declaration.marks.push(Mark::at(comment, Skip::Always)),
            "should_panic" | "compile_fail" => {
                declaration.marks.push(Mark::at(comment, Skip::Inverted));
            }
            _ if option == "rust" || option.starts_with("edition") || option.starts_with("E0") => {}
            // The name of another language.
            _ => declaration.is_found = false,
        }
    }
    Some(declaration)
}
