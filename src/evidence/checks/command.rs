//! Splits a shell script into its simple commands.

use std::ops::Range;

use tree_sitter::{Node, Parser};

/// One program with its arguments.
#[derive(Debug, PartialEq)]
pub(super) struct SimpleCommand {
    /// Without their quotes. A word that the shell would expand keeps its `$`.
    pub words: Vec<String>,
    /// It runs only in some cases, or the script goes on if it fails.
    pub is_conditional: bool,
    /// Another command reads what it prints.
    pub is_read: bool,
    /// As in `a $(b)`.
    pub has_inner_commands: bool,
    /// Where it stands in the script.
    pub range: Range<usize>,
}

/// In the order in which they stand.
pub(super) fn commands(script: &str) -> Vec<SimpleCommand> {
    let mut parser = Parser::new();
    let tree = parser
        .set_language(&tree_sitter_bash::LANGUAGE.into())
        .ok()
        .and_then(|()| parser.parse(script, None));
    let Some(tree) = tree else {
        return Vec::new();
    };
    let mut commands = Vec::new();
    let mut pending = vec![(tree.root_node(), false, false)];
    while let Some((node, is_conditional, is_read)) = pending.pop() {
        if node.kind() == "command" {
            commands.push(SimpleCommand {
                words: words(node, script),
                is_conditional,
                is_read,
                has_inner_commands: script[node.byte_range()].contains(['(', '`']),
                range: node.byte_range(),
            });
        }
        let is_conditional = is_conditional || makes_conditional(node);
        let is_read = is_read || matches!(node.kind(), "command_substitution" | "pipeline");
        let children: Vec<_> = node.named_children(&mut node.walk()).collect();
        let children = children.into_iter().rev();
        pending.extend(children.map(|child| (child, is_conditional, is_read)));
    }
    commands
}

fn makes_conditional(node: Node) -> bool {
    match node.kind() {
        "list" => node
            .children(&mut node.walk())
            .any(|child| child.kind() == "||"),
        "program" | "command" | "pipeline" | "subshell" | "redirected_statement" => false,
        _ => true,
    }
}

fn words(command: Node, script: &str) -> Vec<String> {
    let mut cursor = command.walk();
    let children = command.named_children(&mut cursor);
    children
        .filter(|child| child.kind() != "variable_assignment")
        .map(|child| {
            let text = &script[child.byte_range()];
            shell_words::split(text).map_or(text.into(), |parts| parts.join(" "))
        })
        .collect()
}
