//! Jest, Vitest, Mocha and Node's own runner, in JavaScript or TypeScript.

use tree_sitter::{Language, Node};

use super::{
    Dialect, Discovery, Part,
    tokens::{Callee, children, exits_with_success, field, text, without_message},
};

pub(super) const DIALECT: Dialect = Dialect {
    grammar,
    discovery,
    parts,
};
const SKIPS: [&str; 6] = ["skip", "skipIf", "runIf", "todo", "failing", "fails"];

fn grammar(path: &str) -> Language {
    match path {
        _ if path.ends_with(".tsx") => tree_sitter_typescript::LANGUAGE_TSX.into(),
        _ if path.ends_with("ts") => tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
        _ => tree_sitter_javascript::LANGUAGE.into(),
    }
}

fn discovery(dirs: &[&str], name: &str) -> Discovery {
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    if dirs
        .iter()
        .any(|dir| dir.starts_with('.') || ["node_modules", "dist"].contains(dir))
    {
        Discovery::Never
    } else if stem.ends_with(".test") || stem.ends_with(".spec") || dirs.contains(&"__tests__") {
        Discovery::ByName
    } else if stem.contains("test")
        || dirs
            .iter()
            .any(|dir| ["test", "tests", "spec"].contains(dir))
    {
        Discovery::Maybe
    } else {
        Discovery::Never
    }
}

fn parts<'t>(node: Node<'t>, source: &str) -> Vec<Part<'t>> {
    let function = || {
        vec![Part::Function {
            name: field(node, "name", source).into(),
            is_test: false,
            marks: Vec::new(),
        }]
    };
    match node.kind() {
        "function_declaration" | "method_definition" => function(),
        "variable_declarator" | "assignment_expression" => {
            let names = node
                .child_by_field_name("name")
                .or(node.child_by_field_name("left"));
            match names.zip(
                node.child_by_field_name("value")
                    .or(node.child_by_field_name("right")),
            ) {
                Some((_, value)) if value.kind().contains("function") => function(),
                Some((_, value))
                    if ["require(", "await import("]
                        .iter()
                        .any(|import| text(value, source).starts_with(import)) =>
                {
                    Vec::new()
                }
                Some((names, value)) if !names.kind().ends_with("_expression") => {
                    vec![Part::Binding { names, value }]
                }
                _ => Vec::new(),
            }
        }
        "for_in_statement" => node
            .child_by_field_name("right")
            .map(Part::Table)
            .into_iter()
            .collect(),
        // Chai's `expect(x).to.be.true` calls nothing at its end.
        "member_expression" if text(node, source).starts_with("expect(") => {
            vec![Part::Assertion(vec![node])]
        }
        "call_expression" => Callee::of(node, source)
            .map(|callee| call(node, &callee, source))
            .unwrap_or_default(),
        _ => Vec::new(),
    }
}

fn call<'t>(node: Node<'t>, callee: &Callee, source: &str) -> Vec<Part<'t>> {
    let is_test = matches!(
        callee.first,
        "it" | "test" | "specify" | "xit" | "xtest" | "fit"
    );
    let is_group = matches!(
        callee.first,
        "describe" | "suite" | "context" | "xdescribe" | "fdescribe"
    ) || callee.text.starts_with("test.describe");
    let arguments = node
        .child_by_field_name("arguments")
        .map(children)
        .unwrap_or_default();
    let function = node.child_by_field_name("function");
    // In `it.each(rows)(name, body)` the outer call is the test.
    let is_head = node
        .parent()
        .is_some_and(|parent| parent.child_by_field_name("function") == Some(node));
    let has_body = arguments
        .iter()
        .any(|argument| argument.kind().contains("function"));
    let is_named = arguments
        .first()
        .is_some_and(|name| !name.kind().contains("function"));
    if (is_test || is_group) && is_head {
        let is_table = matches!(callee.last, "each" | "for");
        return arguments
            .first()
            .copied()
            .filter(|_| is_table)
            .map(Part::Table)
            .into_iter()
            .collect();
    }
    if (is_test || is_group)
        && is_named
        && (arguments.len() > 1 || callee.last == "todo")
        && (has_body || arguments[0].kind().contains("string"))
    {
        let modifiers: Vec<_> = callee
            .text
            .split(['(', '`'])
            .next()
            .unwrap_or_default()
            .split('.')
            .map(str::trim)
            .collect();
        let options = arguments
            .iter()
            .filter(|argument| argument.kind() == "object")
            .flat_map(|options| children(*options));
        let options: Vec<_> = options
            .filter(|option| field(*option, "value", source) != "false")
            .collect();
        let key = |option: &Node| field(*option, "key", source);
        let skipped =
            callee.first.starts_with('x') || modifiers.iter().any(|word| SKIPS.contains(word));
        let marks = function
            .filter(|_| skipped)
            .into_iter()
            .chain(
                options
                    .iter()
                    .copied()
                    .filter(|option| SKIPS.contains(&key(option))),
            )
            .collect();
        let focused = callee.first.starts_with('f')
            || modifiers.contains(&"only")
            || options.iter().any(|option| key(option) == "only");
        let part = if is_group {
            Part::Group {
                runs_tests: true,
                is_test_code: true,
                marks,
            }
        } else {
            Part::Function {
                name: text(arguments[0], source)
                    .trim_matches(['"', '\'', '`'])
                    .into(),
                is_test: true,
                marks,
            }
        };
        return [part]
            .into_iter()
            .chain(focused.then_some(Part::Focus))
            .collect();
    }
    let part = match callee.text {
        "this.skip" | "t.skip" | "t.todo" | "ctx.skip" | "context.skip" | "test.skip" | "skip"
        | "pending" => Some(Part::Skip),
        "process.exit" | "process.reallyExit" => {
            exits_with_success(node, source).then_some(Part::Exit)
        }
        _ if callee.is_assertion() => Some(Part::Assertion(without_message(node, source))),
        _ if callee.last == "forEach" => function
            .and_then(|member| member.child_by_field_name("object"))
            .map(Part::Table),
        _ => None,
    };
    part.into_iter().collect()
}
