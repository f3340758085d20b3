//! What a statement of a JavaScript test file can do to the tests beside it.

use super::{
    runner_calls::{Kind, RunnerCall},
    syntax::{call, is_function, is_require},
};
use crate::languages::{
    testing::{Imported, Statement},
    text::{last_word, unquote},
    tree::Node,
};

pub fn statement(node: Node<'_>) -> Statement<'_> {
    match node.kind() {
        "import_statement" => import(node),
        "function_declaration"
        | "class_declaration"
        | "interface_declaration"
        | "type_alias_declaration"
            if !runs_code(node) =>
        {
            Statement::Definition(vec![node.field_text("name")])
        }
        "lexical_declaration" | "variable_declaration" => variables(node),
        "expression_statement" => node.first_child().map_or(Statement::Other, expression),
        _ => Statement::Other,
    }
}

fn expression(node: Node<'_>) -> Statement<'_> {
    if node.kind() == "string" {
        return Statement::Local;
    }
    let Some(runner_call) = RunnerCall::of(node).filter(RunnerCall::is_plain) else {
        return Statement::Other;
    };
    match (runner_call.kind, runner_call.body()) {
        (Kind::Test, _) => Statement::Definition(Vec::new()),
        (Kind::Group, Some(body)) => Statement::Group { name: "", body },
        (Kind::Group, None) => Statement::Other,
        (Kind::Hook, _) => Statement::Hook,
    }
}

fn import(node: Node<'_>) -> Statement<'_> {
    // An import of no names is there for its side effects.
    let Some(clause) = node.child_of_kind("import_clause") else {
        return Statement::Other;
    };
    Statement::Import(imported(clause, unquote(node.field_text("source"))))
}

/// The names that an import clause or the target of a `require` binds.
fn imported<'s>(names: Node<'s>, module: &str) -> Vec<Imported<'s>> {
    let bound = names.descendants().filter(|node| {
        let is_renamed = node.field_name() == "name"
            && node.parent().is_some_and(|it| it.field("alias").is_some());
        matches!(
            node.kind(),
            "identifier" | "shorthand_property_identifier_pattern"
        ) && !is_renamed
    });
    bound
        .map(|name| {
            let parent = name.parent().unwrap_or(name);
            let original = parent
                .field("name")
                .or(parent.field("key"))
                .filter(|_| name != names);
            Imported {
                name: name.text(),
                origin: format!(
                    "{module} {} {}",
                    parent.kind(),
                    original.map_or("", Node::text)
                ),
            }
        })
        .collect()
}

fn variables(declaration: Node<'_>) -> Statement<'_> {
    let mut imports = Vec::new();
    let mut names = Vec::new();
    for declarator in declaration.children() {
        let Some(target) = declarator.field("name") else {
            return Statement::Other;
        };
        match declarator.field("value") {
            Some(value) if is_require(value) => {
                imports.extend(imported(target, &value.text().replace('\'', "\"")));
            }
            Some(value) if runs_code(value) => return Statement::Other,
            _ if target.is_leaf() => names.push(last_word(target.text())),
            _ => return Statement::Other,
        }
    }
    match (imports.is_empty(), names.is_empty()) {
        (true, _) => Statement::Definition(names),
        (false, true) => Statement::Import(imports),
        (false, false) => Statement::Other,
    }
}

/// Whether evaluating the node calls or assigns anything. The body of a function does not run yet.
fn runs_code(node: Node) -> bool {
    let mut skip_until = 0;
    for inner in node.descendants() {
        if inner.index() < skip_until {
            continue;
        }
        if is_function(inner) {
            skip_until = inner.index_after();
        } else if inner.kind().ends_with("assignment_expression")
            || call(inner)
                .is_some_and(|call| !matches!(call.callee, "Map" | "Set" | "Date" | "RegExp"))
        {
            return true;
        }
    }
    false
}
