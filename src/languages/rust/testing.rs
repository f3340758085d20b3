//! `cargo test`.

use super::{
    attributes::{self, attributes, full_range, inline_tests, marks_a_test, skip_of},
    doc_tests::doc_test,
    syntax::call,
};
use crate::languages::{
    testing::{Declaration, Discovery, Imported, Mark, Statement, TestPart, Testing},
    text::{PathParts, Pattern, has_word, last_word},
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
        node.kind() == "attribute_item" && matches!(attributes::name(node), "case" | "test_case")
    },
    inline_tests,
    statement,
    // Rust cannot patch a function. A test can only shadow it, which needs no idiom.
    mock: |_| None,
};

static TEST_STEM: Pattern = Pattern::new(r"^tests?$|_tests?$|^test_?(?:utils?|helpers?|support)$");

fn discovery(path: &PathParts) -> Discovery {
    if path.is_hidden() {
        Discovery::Never
    } else {
        Discovery::ByName
    }
}

/// The suite is `package::binary`, and the group is the path of the module.
fn may_hold(path: &PathParts, suite: &str, group: &str) -> bool {
    if !suite.contains("::") {
        return false;
    }
    let module = match path.stem {
        "lib" | "main" => return true,
        "mod" => last_word(path.directory),
        stem => stem,
    };
    has_word(group, module) || has_word(&suite.replace('-', "_"), &module.replace('-', "_"))
}

fn part(node: Node) -> Option<TestPart> {
    let declaration = |is_found| {
        let marks = attributes(node)
            .into_iter()
            .filter_map(|it| Some(Mark::at(it, skip_of(it)?)));
        Some(Declaration::named(node.field("name")?, full_range(node), is_found).with_marks(marks))
    };
    match node.kind() {
        "function_item" => {
            let is_nested = node.parent_kind() == "block";
            let is_test = !is_nested && attributes(node).into_iter().any(marks_a_test);
            declaration(is_test).map(TestPart::Function)
        }
        "mod_item" if node.field("body").is_none() => declaration(true).map(TestPart::Module),
        "mod_item" => declaration(true).map(TestPart::Group),
        "inner_attribute_item" => skip_of(node).map(TestPart::Skip),
        "line_comment" => doc_test(node).map(TestPart::Function),
        _ => None,
    }
}

fn is_message(text: Node) -> bool {
    let outer = text.parent().and_then(Node::parent);
    let invocation = outer.filter(|it| it.kind() == "macro_invocation");
    let operands = match invocation.map(|it| it.field_text("macro")) {
        Some("assert") => 1,
        Some("assert_eq" | "assert_ne") => 2,
        _ => return false,
    };
    let before = std::iter::successors(text.previous(), |it| it.previous());
    before
        .filter(|it| it.kind() == ",")
        .nth(operands - 1)
        .is_some()
}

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
        attributes::name(attribute),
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

fn imports(declaration: Node<'_>) -> Vec<Imported<'_>> {
    let mut found = Vec::new();
    let mut pending: Vec<_> = declaration
        .field("argument")
        .map(|it| (String::new(), it))
        .into_iter()
        .collect();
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
