//! The calls whose results a test checks.

use std::collections::HashSet;

use crate::languages::{Construct, Item, Mock, Node, Source, bound_names, has_word, words};

/// Imports are searched for every subject, so only this many are kept.
const MAX_IMPORTS: usize = 200;

/// A call whose result a test checks.
pub struct Subject {
    /// Empty for a plain function.
    pub receiver: String,
    pub name: String,
}

/// The calls inside the assertions of a test, and those whose results the assertions use.
pub fn subjects(source: &Source, test: &Item) -> Vec<Subject> {
    let nodes: Vec<_> = source.nodes_in(test.range.clone()).collect();
    let mut checked: Vec<Node> = Vec::new();
    for node in &nodes {
        if !checked.last().is_some_and(|outer| outer.contains(*node)) && source.is_assertion(*node)
        {
            checked.push(*node);
        }
    }
    let used: HashSet<_> = checked.iter().flat_map(|node| words(node.text())).collect();
    let mut calls: Vec<_> = checked
        .iter()
        .flat_map(|node| node.descendants())
        .filter(|it| !source.is_assertion(*it))
        .collect();
    for node in &nodes {
        if let Construct::Binding {
            target,
            value: Some(value),
        } = source.construct(*node)
            && bound_names(source, target)
                .iter()
                .any(|name| used.contains(name))
        {
            calls.extend(value.descendants().find(|it| source.call(*it).is_some()));
        }
    }
    let mut seen = HashSet::new();
    let calls = calls.into_iter().filter_map(|node| source.call(node));
    calls
        .filter(|call| seen.insert((call.receiver(), call.name())))
        .map(|call| Subject {
            receiver: call.receiver().to_owned(),
            name: call.name().to_owned(),
        })
        .collect()
}

pub fn imports(source: &Source) -> Vec<&str> {
    let nodes = source
        .nodes()
        .filter(|node| matches!(source.construct(*node), Construct::Import));
    nodes.map(Node::text).take(MAX_IMPORTS).collect()
}

/// Whether the mock takes the place of the subject, and not of something else with its name.
pub fn replaces(mock: &Mock, subject: &Subject, imports: &[&str], source: &Source) -> bool {
    if mock.owner.is_empty() {
        // A definition in the test shadows a function, or what a method is called on.
        let is_class_or_module = mock.name.starts_with(char::is_uppercase)
            || imports.iter().any(|it| has_word(it, &mock.name));
        return (mock.name == subject.receiver && is_class_or_module)
            || (mock.name == subject.name && subject.receiver.is_empty());
    }
    if !mock.name.is_empty() && mock.name != subject.name {
        return false;
    }
    let local_name = if subject.receiver.is_empty() {
        &subject.name
    } else {
        &subject.receiver
    };
    let is_imported_from_owner = imports
        .iter()
        .any(|it| has_word(it, local_name) && has_word(it, &mock.owner));
    let is_method_of_owner = !mock.name.is_empty()
        && !subject.receiver.is_empty()
        && mock.owner.starts_with(char::is_uppercase)
        && source.text().contains(&format!("{}(", mock.owner));
    mock.owner == subject.receiver || is_imported_from_owner || is_method_of_owner
}
