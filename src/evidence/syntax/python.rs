//! pytest and unittest.

use tree_sitter::Node;

use super::{
    Dialect, Discovery, Part,
    tokens::{Callee, children, exits_with_success, field, text, without_message},
};

pub(super) const DIALECT: Dialect = Dialect {
    grammar: |_| tree_sitter_python::LANGUAGE.into(),
    discovery,
    parts,
};

fn discovery(dirs: &[&str], name: &str) -> Discovery {
    if dirs
        .iter()
        .any(|dir| dir.starts_with('.') || ["build", "dist", "venv", "node_modules"].contains(dir))
    {
        Discovery::Never
    } else if name.starts_with("test_") || name.ends_with("_test.py") {
        Discovery::ByName
    } else if name.starts_with("test") {
        Discovery::Maybe
    } else {
        Discovery::Never
    }
}

fn is_skip(code: &str) -> bool {
    let called = code.split('(').next().unwrap_or_default().to_lowercase();
    ["skip", "xfail", "expectedfailure"]
        .iter()
        .any(|word| called.contains(word))
}

fn parts<'t>(node: Node<'t>, source: &str) -> Vec<Part<'t>> {
    let decorators = || {
        let siblings = node
            .parent()
            .filter(|parent| parent.kind() == "decorated_definition")
            .map(children);
        siblings
            .into_iter()
            .flatten()
            .filter(|sibling| sibling.kind() == "decorator")
    };
    let marks = || {
        decorators()
            .filter(|decorator| is_skip(text(*decorator, source)))
            .collect()
    };
    let name = field(node, "name", source);
    match node.kind() {
        "function_definition" => {
            let is_fixture =
                decorators().any(|decorator| text(decorator, source).contains("fixture"));
            let is_test =
                name.starts_with("test") && !is_fixture && !is_redefined(node, name, source);
            let tables = decorators().filter_map(|decorator| {
                let call = decorator
                    .named_child(0)
                    .filter(|call| field(*call, "function", source).contains("parametrize"))?;
                children(call.child_by_field_name("arguments")?)
                    .get(1)
                    .copied()
                    .map(Part::Table)
            });
            [Part::Function {
                name: name.into(),
                is_test,
                marks: marks(),
            }]
            .into_iter()
            .chain(tables)
            .collect()
        }
        "class_definition" => {
            let runs_tests = name.starts_with("Test")
                || name.ends_with("Mixin")
                || !matches!(field(node, "superclasses", source), "" | "()" | "(object)");
            vec![Part::Group {
                runs_tests,
                is_test_code: false,
                marks: marks(),
            }]
        }
        "assert_statement" => vec![Part::Assertion(node.named_child(0).into_iter().collect())],
        "raise_statement" if text(node, source).contains("SkipTest") => vec![Part::Skip],
        "raise_statement"
            if matches!(
                text(node, source),
                "raise SystemExit" | "raise SystemExit(0)"
            ) =>
        {
            vec![Part::Exit]
        }
        "for_statement" => node
            .child_by_field_name("right")
            .map(Part::Table)
            .into_iter()
            .collect(),
        "assignment" => match (
            node.child_by_field_name("left"),
            node.child_by_field_name("right"),
        ) {
            (Some(left), _) if text(left, source).ends_with("__test__") => vec![Part::Skip],
            (Some(left), Some(right)) if text(left, source) == "pytestmark" => text(right, source)
                .split("mark.")
                .any(is_skip)
                .then_some(Part::Skip)
                .into_iter()
                .collect(),
            (Some(names), Some(value)) if !matches!(names.kind(), "attribute" | "subscript") => {
                vec![Part::Binding { names, value }]
            }
            _ => Vec::new(),
        },
        "call" => Callee::of(node, source)
            .and_then(|callee| call(node, &callee, source))
            .into_iter()
            .collect(),
        _ => Vec::new(),
    }
}

fn call<'t>(node: Node<'t>, callee: &Callee, source: &str) -> Option<Part<'t>> {
    match callee.text {
        "pytest.skip" | "pytest.xfail" | "pytest.importorskip" | "self.skipTest" => {
            Some(Part::Skip)
        }
        "pytest.exit" => Some(Part::Exit),
        "sys.exit" | "os._exit" | "exit" | "quit" => {
            exits_with_success(node, source).then_some(Part::Exit)
        }
        "pytest.raises" | "pytest.warns" => Some(Part::Assertion(vec![node])),
        _ => callee
            .is_assertion()
            .then(|| Part::Assertion(without_message(node, source))),
    }
}

/// A later definition of the same name replaces this one.
fn is_redefined(function: Node, name: &str, source: &str) -> bool {
    let statement = function
        .parent()
        .filter(|parent| parent.kind() == "decorated_definition")
        .unwrap_or(function);
    let Some(block) = statement.parent().filter(|_| name.starts_with("test")) else {
        return false;
    };
    let later = source
        .get(statement.end_byte()..block.end_byte())
        .unwrap_or_default();
    let indent = " ".repeat(statement.start_position().column);
    later.contains(&format!("\n{indent}def {name}("))
}
