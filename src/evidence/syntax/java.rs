//! JUnit.

use tree_sitter::Node;

use super::{
    Dialect, Discovery, Part,
    tokens::{Callee, children, exits_with_success, field, text, without_message},
};

pub(super) const DIALECT: Dialect = Dialect {
    grammar: |_| tree_sitter_java::LANGUAGE.into(),
    discovery,
    parts,
};

fn discovery(dirs: &[&str], name: &str) -> Discovery {
    if dirs.windows(2).any(|pair| pair == ["src", "main"]) || dirs.contains(&"resources") {
        Discovery::Never
    } else if name.starts_with("Test")
        || ["Test.java", "Tests.java", "TestCase.java"]
            .iter()
            .any(|ending| name.ends_with(ending))
    {
        Discovery::ByName
    } else {
        Discovery::Maybe
    }
}

fn parts<'t>(node: Node<'t>, source: &str) -> Vec<Part<'t>> {
    let modifiers = || {
        node.named_child(0)
            .filter(|child| child.kind() == "modifiers")
    };
    let annotations = || modifiers().into_iter().flat_map(children);
    let has = |keyword: &str| {
        modifiers().is_some_and(|all| {
            all.children(&mut all.walk())
                .any(|word| word.kind() == keyword)
        })
    };
    let name_of = |annotation: Node| {
        field(annotation, "name", source)
            .rsplit('.')
            .next()
            .unwrap_or_default()
    };
    let is_skip = |annotation: &Node| {
        ["Disabled", "Ignore", "Enabled"]
            .iter()
            .any(|skip| name_of(*annotation).starts_with(skip))
            || (name_of(*annotation) == "Test"
                && ["expected", "enabled"]
                    .iter()
                    .any(|option| text(*annotation, source).contains(option)))
    };
    match node.kind() {
        "method_declaration" => {
            let is_marked = annotations().any(|it| {
                matches!(
                    name_of(it),
                    "Test" | "ParameterizedTest" | "RepeatedTest" | "TestFactory"
                )
            });
            let function = Part::Function {
                name: field(node, "name", source).into(),
                is_test: is_marked && !has("private") && !has("static"),
                marks: annotations().filter(is_skip).collect(),
            };
            [function]
                .into_iter()
                .chain(
                    annotations()
                        .filter(|it| name_of(*it).ends_with("Source"))
                        .map(Part::Table),
                )
                .collect()
        }
        "class_declaration" => {
            let marks = annotations()
                .filter(is_skip)
                .chain(node.child_by_field_name("name").filter(|_| has("abstract")))
                .collect();
            vec![Part::Group {
                runs_tests: !has("private"),
                is_test_code: false,
                marks,
            }]
        }
        "variable_declarator" => {
            let binding = node
                .child_by_field_name("name")
                .zip(node.child_by_field_name("value"));
            binding
                .map(|(names, value)| Part::Binding { names, value })
                .into_iter()
                .collect()
        }
        "enhanced_for_statement" => node
            .child_by_field_name("value")
            .map(Part::Table)
            .into_iter()
            .collect(),
        "assert_statement" => vec![Part::Assertion(node.named_child(0).into_iter().collect())],
        "method_invocation" => match Callee::of(node, source) {
            Some(callee)
                if callee.last.starts_with("assum") || callee.text == "Assumptions.abort" =>
            {
                vec![Part::Skip]
            }
            Some(callee)
                if (callee.text == "System.exit" || callee.last == "halt")
                    && exits_with_success(node, source) =>
            {
                vec![Part::Exit]
            }
            Some(callee) if matches!(callee.text, "Arguments.of" | "arguments") => {
                vec![Part::Row(node)]
            }
            Some(callee) if callee.is_assertion() || callee.first == "verify" => {
                vec![Part::Assertion(without_message(node, source))]
            }
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}
