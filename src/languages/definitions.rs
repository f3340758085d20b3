//! The names that a file defines, in any language.
//!
//! Foreman compares the definitions before and after an agent's change, to see which names are
//! new, renamed or moved. A parsed file gives all of them. In any other, the usual keywords and the
//! shape of a C function give the functions, the types and the constants.

use std::collections::{BTreeSet, HashSet};

use super::{
    construct::{Construct, Function},
    source::Source,
    text::{Pattern, last_word, words},
    tree::Node,
    values::bound_names,
};

/// A definition in a language that is not parsed. Each alternative captures the name.
static IN_TEXT: Pattern = Pattern::new(
    r"(?mx)^\u{feff}?(?:
        [\ \t]*(?:[a-z]+\ +)*
          (?:class|module|defmodule|interface|trait|protocol|object|record|typealias)\ +(?<type>\w+)
      | [\ \t]*(?:[a-z]+\ +)*(?:struct|enum|union)\ +(?<record>\w+)\s*[{:<]
      | [\ \t]*(?:[a-z]+\ +)*\(?(?:def|defp|defn|defun|fun|func|function|fn|sub|proc)\ +
          (?:\w+[.:])?(?<function>\w+)
      | [\ \t]*(?:[\w:<>\[\],*&?]+[\ \t]+)+[*&]*(?:\w+::)*(?<typed>\w+)\([^;(){}]*\)[\w\s]*(?:\{|=>)
      | (?<bare>\w+)\ *(?:\([^;(){}]*\)\s*\{|<-\ *function)
      | [\ \t]*(?:\#\ *define|(?:[a-z]+\ +)*const(?:\ +\w+)?)\ +(?<constant>[A-Z]\w*)
      | [\ \t]*(?<capitals>[A-Z][A-Z0-9_]+)\ =\s
      | (?:\w+\ +)+\**(?<global>\w+)(?:\[\w*\])?\ =\s
    )",
);
/// Words that stand before parentheses and a block, as the name of a function does.
const CONTROL_WORDS: [&str; 6] = ["if", "for", "foreach", "while", "switch", "catch"];

/// One name that a file defines.
#[derive(Clone, Debug)]
pub struct Definition {
    pub name: String,
    /// The line of the name, counted from 1.
    pub line: usize,
    pub kind: DefinitionKind,
    /// Whether it is in a test file, or among the tests inside a source file.
    pub is_in_tests: bool,
}

/// What a defined name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DefinitionKind {
    Function,
    Type,
    /// A constant, a field, a variant or an export.
    Value,
    /// A parameter, or a variable inside a function.
    Local,
}

/// The definitions of a parsed file, in the order of the text. A name that is set several times in
/// one function or type is listed once.
pub fn definitions(source: &Source) -> Vec<Definition> {
    let mut seen = HashSet::new();
    let mut found = Vec::new();
    for node in source.nodes() {
        for (name, kind, line) in defined_by(source, node) {
            // Anonymous functions have the empty name.
            if !name.is_empty() && seen.insert((scope_of(source, node, kind), name)) {
                found.push(Definition {
                    name: name.to_owned(),
                    line,
                    kind,
                    is_in_tests: source.is_test_code(node),
                });
            }
        }
    }
    found
}

/// The names that one node defines, each with its kind and its line.
fn defined_by<'s>(source: &Source, node: Node<'s>) -> Vec<(&'s str, DefinitionKind, usize)> {
    let line = node.line();
    match source.construct(node) {
        Construct::Function(function) => {
            let mut names = vec![(function.name, DefinitionKind::Function, function.line())];
            let parameters = own_parameters(source, function);
            names.extend(parameters.map(|name| (name, DefinitionKind::Local, function.line())));
            names
        }
        Construct::Type(name) => vec![(name, DefinitionKind::Type, line)],
        Construct::Member(name) => vec![(name, DefinitionKind::Value, line)],
        Construct::Binding { target, .. } if is_own_member(target) => {
            vec![(last_word(target.text()), DefinitionKind::Value, line)]
        }
        Construct::Binding { target, value } => {
            let is_a_function = value.is_some_and(|it| source.function(it).is_some());
            let kind = match source.functions_around(node).next() {
                _ if is_a_function => DefinitionKind::Function,
                Some(_) => DefinitionKind::Local,
                None => DefinitionKind::Value,
            };
            let names = bound_names(source, target).into_iter();
            names.map(|name| (name, kind, line)).collect()
        }
        _ => Vec::new(),
    }
}

/// The names of a function's parameters, without the names in their types and default values.
fn own_parameters<'s>(source: &Source, function: Function<'s>) -> impl Iterator<Item = &'s str> {
    let is_only_used = move |name: Node<'s>| {
        let around = [name].into_iter().chain(name.ancestors());
        let mut in_the_list = around.take_while(|it| *it != function.node);
        in_the_list.any(|it| matches!(it.field_name(), "type" | "value" | "right"))
    };
    let nodes = function.parameters.into_iter().flat_map(Node::descendants);
    let names = nodes
        .filter(move |it| matches!(source.construct(*it), Construct::Name) && !is_only_used(*it));
    names.map(Node::text)
}

/// The index of the function that holds a local name, or of the type that holds any other.
fn scope_of(source: &Source, node: Node, kind: DefinitionKind) -> Option<usize> {
    let scope = if kind == DefinitionKind::Local {
        let own = source.function(node);
        let function = own.or_else(|| source.functions_around(node).next());
        function.map(|it| it.node)
    } else {
        let mut around = node.ancestors();
        around.find(|outer| matches!(source.construct(*outer), Construct::Type(_)))
    };
    scope.map(Node::index)
}

/// Whether an assignment defines a member, as one to `self.total` or `exports.total` does.
fn is_own_member(target: Node) -> bool {
    let owner = words(target.text()).nth_back(1);
    matches!(owner, Some("self" | "this" | "exports" | "prototype"))
        && !target.text().ends_with(']')
}

/// The definitions of code that is not parsed, in the order of the text.
pub fn definitions_in_text(text: &str, is_in_tests: bool) -> Vec<Definition> {
    let groups = [
        ("type", DefinitionKind::Type),
        ("record", DefinitionKind::Type),
        ("function", DefinitionKind::Function),
        ("typed", DefinitionKind::Function),
        ("bare", DefinitionKind::Function),
        ("constant", DefinitionKind::Value),
        ("capitals", DefinitionKind::Value),
        ("global", DefinitionKind::Value),
    ];
    let (mut line, mut counted) = (1, 0);
    let mut found = Vec::new();
    for captures in IN_TEXT.regex().captures_iter(text) {
        let mut groups = groups.iter();
        if let Some((name, kind)) = groups.find_map(|it| Some((captures.name(it.0)?, it.1)))
            && !CONTROL_WORDS.contains(&name.as_str())
        {
            line += text[counted..name.start()].matches('\n').count();
            counted = name.start();
            found.push(Definition {
                name: name.as_str().to_owned(),
                line,
                kind,
                is_in_tests,
            });
        }
    }
    found
}

/// The functions, methods, types, fields, constants and exports of the code outside the tests.
pub fn defined_names(path: &str, text: &str) -> BTreeSet<String> {
    let Some(source) = Source::parse(path, text) else {
        return BTreeSet::new();
    };
    // A variable inside a function is no name that a test could use.
    let usable = definitions(&source)
        .into_iter()
        .filter(|it| !it.is_in_tests && it.kind != DefinitionKind::Local);
    usable.map(|it| it.name).collect()
}
