//! `cargo test`.

use std::ops::Range;

use tree_sitter::Node;

use super::{
    Dialect, Discovery, Part,
    tokens::{Callee, children, exits_with_success, field, text, visit},
    tree,
};

pub(super) const DIALECT: Dialect = Dialect {
    grammar: |_| tree_sitter_rust::LANGUAGE.into(),
    discovery: |_, _| Discovery::ByName,
    parts,
};

fn attributes(item: Node) -> Vec<Node> {
    let before = std::iter::successors(item.prev_named_sibling(), Node::prev_named_sibling);
    before
        .filter(|node| !node.is_extra())
        .take_while(|node| node.kind() == "attribute_item")
        .collect()
}

/// `tokio::test(flavor = …)` is `test`.
fn attribute_name<'s>(attribute: Node, source: &'s str) -> &'s str {
    let path = text(attribute, source)
        .trim_start_matches(['#', '!', '['])
        .split(['(', '=', ']'])
        .next();
    path.and_then(|path| path.rsplit("::").next())
        .unwrap_or_default()
        .trim()
}

fn is_for_tests(attribute: Node, source: &str) -> bool {
    text(attribute, source).ends_with("[cfg(test)]")
        || matches!(
            attribute_name(attribute, source),
            "test" | "rstest" | "test_case"
        )
}

fn is_skip(attribute: Node, source: &str) -> bool {
    match attribute_name(attribute, source) {
        "ignore" | "should_panic" => true,
        "cfg" => !is_for_tests(attribute, source),
        "cfg_attr" => text(attribute, source).contains("ignore"),
        _ => false,
    }
}

fn parts<'t>(node: Node<'t>, source: &str) -> Vec<Part<'t>> {
    let marks = || {
        attributes(node)
            .into_iter()
            .filter(|attribute| is_skip(*attribute, source))
            .collect()
    };
    let name = || field(node, "name", source).to_owned();
    match node.kind() {
        "function_item" => {
            let attributes = attributes(node);
            let is_test = attributes
                .iter()
                .any(|it| is_for_tests(*it, source) && attribute_name(*it, source) != "cfg");
            let cases = attributes
                .into_iter()
                .filter(|it| matches!(attribute_name(*it, source), "case" | "test_case"));
            [Part::Function {
                name: name(),
                is_test,
                marks: marks(),
            }]
            .into_iter()
            .chain(cases.map(Part::Row))
            .collect()
        }
        "mod_item" if node.child_by_field_name("body").is_none() => vec![Part::Module {
            name: name(),
            marks: marks(),
        }],
        "mod_item" => {
            let is_test_code = attributes(node)
                .iter()
                .any(|attribute| is_for_tests(*attribute, source));
            vec![Part::Group {
                runs_tests: true,
                is_test_code,
                marks: marks(),
            }]
        }
        "inner_attribute_item" if is_skip(node, source) => vec![Part::Skip],
        "let_declaration" | "const_item" | "static_item" => {
            let names = node
                .child_by_field_name("pattern")
                .or(node.child_by_field_name("name"));
            names
                .zip(node.child_by_field_name("value"))
                .map(|(names, value)| Part::Binding { names, value })
                .into_iter()
                .collect()
        }
        "for_expression" => node
            .child_by_field_name("value")
            .map(Part::Table)
            .into_iter()
            .collect(),
        "macro_invocation" if field(node, "macro", source).contains("assert") => {
            vec![Part::Assertion(operands(node, source))]
        }
        "call_expression" => match Callee::of(node, source) {
            Some(callee)
                if callee.last == "exit"
                    && !callee.text.contains('.')
                    && exits_with_success(node, source) =>
            {
                vec![Part::Exit]
            }
            Some(callee) if callee.last.starts_with("assert") => vec![Part::Assertion(vec![node])],
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}

/// The macro's name and its operands, without the message that may follow them.
fn operands<'t>(call: Node<'t>, source: &str) -> Vec<Node<'t>> {
    let mut commas_left = match field(call, "macro", source) {
        "assert" => 1,
        "assert_eq" | "assert_ne" => 2,
        _ => return vec![call],
    };
    let parts = children(call);
    let Some((arguments, name)) = parts.split_last() else {
        return vec![call];
    };
    let mut cursor = arguments.walk();
    let operands = arguments.children(&mut cursor).take_while(|token| {
        commas_left -= usize::from(token.kind() == ",");
        commas_left > 0
    });
    name.iter().copied().chain(operands).collect()
}

/// `old` with its own tests replaced by those of `new`. `None` if `new` has none.
pub fn with_tests_of(old: &str, new: &str) -> Option<String> {
    let new_tests: Vec<_> = test_items(new)?
        .into_iter()
        .map(|range| &new[range])
        .collect();
    let mut spliced = old.to_owned();
    for range in test_items(old)?.into_iter().rev() {
        spliced.replace_range(range, "");
    }
    (!new_tests.is_empty()).then(|| format!("{spliced}\n{}\n", new_tests.join("\n")))
}

/// The top-level items that exist only under test, with their attributes.
fn test_items(source: &str) -> Option<Vec<Range<usize>>> {
    let tree = tree(".rs", source)?;
    let mut ranges = Vec::new();
    visit(tree.root_node(), |node| {
        let attributes = if node.kind() == "attribute_item" || node.is_extra() {
            Vec::new()
        } else {
            attributes(node)
        };
        if let Some(first) = attributes
            .last()
            .filter(|_| attributes.iter().any(|it| is_for_tests(*it, source)))
        {
            ranges.push(first.start_byte()..node.end_byte());
        }
        node.kind() == "source_file"
    });
    Some(ranges)
}
