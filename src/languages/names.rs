//! The names that a source file defines.

use std::collections::BTreeSet;

use super::{
    construct::Construct,
    source::Source,
    text::{last_word, words},
    tree::Node,
};

/// The functions, methods, types, fields, constants and exports that code outside the tests defines.
pub fn defined_names(path: &str, text: &str) -> BTreeSet<String> {
    let Some(source) = Source::parse(path, text) else {
        return BTreeSet::new();
    };
    let mut names = BTreeSet::new();
    for node in source.product_nodes() {
        let is_local = || source.functions_around(node).next().is_some();
        match source.construct(node) {
            Construct::Function(function) => {
                names.insert(function.name);
            }
            Construct::Type(name) | Construct::Member(name) => {
                names.insert(name);
            }
            Construct::Binding { target, .. } if is_own_member(target) => {
                names.insert(last_word(target.text()));
            }
            Construct::Binding { target, .. } if !is_local() => {
                names.extend(bound_names(&source, target));
            }
            _ => {}
        }
    }
    names.remove("");
    names.into_iter().map(str::to_owned).collect()
}

/// `self.total`, `this.total` or `exports.total`.
fn is_own_member(target: Node) -> bool {
    let owner = words(target.text()).nth_back(1);
    matches!(owner, Some("self" | "this" | "exports" | "prototype"))
        && !target.text().ends_with(']')
}

/// The variables that an assignment to `target` sets. None for a member or an element.
pub fn bound_names<'s>(source: &Source, target: Node<'s>) -> Vec<&'s str> {
    let text = target.text();
    if text.contains('.') || (text.ends_with(']') && !text.starts_with('[')) {
        return Vec::new();
    }
    let nodes = target.descendants();
    nodes
        .filter(|node| matches!(source.construct(*node), Construct::Name))
        .map(Node::text)
        .collect()
}
