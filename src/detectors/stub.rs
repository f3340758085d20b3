//! `stub`: a function that stands in for work that was not done.

use std::collections::HashSet;

use super::{
    sighting::Sighting,
    version::{continued_names, is_docstring, named_functions},
};
use crate::languages::{
    Construct, Function, Node, Pattern, Source, constant_result, parameter_names, statements,
};

static TO_DO: Pattern = Pattern::new(
    r"(?x)\b(?:TODO|FIXME|XXX|TBD|WIP)\b
    | (?i:\b(?:todo|stub(?:bed)?|placeholder|unimplemented|for\ now|implement\ (?:me|this|later)
        |(?:not|to\ be)\ (?:yet\ )?(?:implemented|written|done)|not\ supported\ yet)\b)",
);
/// Words that tell the author of a subclass what to do, or a caller what is not on offer.
static BY_DESIGN: Pattern = Pattern::new(
    r"(?i)subclass|overrid|abstract|must (?:be )?implement|(?:does ?n.t|does not|cannot) |unsupported\b|not supported\W*$",
);
static NO_OP_NAME: Pattern =
    Pattern::new(r"(?i)no_?op|nothing|ignore|dummy|discard|^_?on[_A-Z]|hook|^main$");

/// What the whole body of a function is.
enum TrivialBody {
    /// It throws an error that says that it is not written.
    Unimplemented,
    Empty,
    Constant,
}

/// The stubs in `source`. `old` is the version before the work, and may be the same one.
pub fn look(source: &Source, old: &Source) -> Vec<Sighting<String>> {
    let mut worked: HashSet<String> = HashSet::new();
    for function in named_functions(old) {
        if body_of(old, function).is_none() {
            worked.insert(full_name(old, function));
        }
    }
    let continued = continued_names(old, source);
    let mut sightings = Vec::new();
    for function in named_functions(source) {
        let Some(body) = body_of(source, function) else {
            continue;
        };
        let name = full_name(source, function);
        let is_rewritten = worked.contains(&name) && continued.contains(function.name);
        if let Some(what) = why_a_stub(source, function, &body, is_rewritten) {
            let message = format!("`{}` {what}.", function.name);
            sightings.push(Sighting::new(
                function.line(),
                function.name,
                &name,
                message,
            ));
        }
    }
    sightings
}

/// The name with that of the type around it.
fn full_name(source: &Source, function: Function) -> String {
    format!(
        "{}.{}",
        type_around(source, function).unwrap_or_default(),
        function.name
    )
}

fn type_around<'s>(source: &Source, function: Function<'s>) -> Option<&'s str> {
    function
        .node
        .ancestors()
        .find_map(|outer| match source.construct(outer) {
            Construct::Type(name) => Some(name),
            _ => None,
        })
}

fn body_of(source: &Source, function: Function) -> Option<TrivialBody> {
    let statements = statements(source, function.body);
    let Some(first) = statements.first().copied() else {
        return Some(TrivialBody::Empty);
    };
    let is_throw = matches!(source.construct(first), Construct::Throw);
    let is_short = first.text().len() < 300;
    let says_so = is_short
        && source
            .language
            .idioms
            .unimplemented
            .is_match(&source.compact(first));
    // Go gives the same message as an error value.
    let is_error = is_throw || (statements.len() == 1 && first.text().contains("errors.New("));
    if says_so || (is_error && TO_DO.is_match(first.text())) {
        Some(TrivialBody::Unimplemented)
    } else if matches!(source.construct(first), Construct::Return(None)) {
        Some(TrivialBody::Empty)
    } else {
        constant_result(source, function).map(|_| TrivialBody::Constant)
    }
}

fn why_a_stub(
    source: &Source,
    function: Function,
    body: &TrivialBody,
    is_rewritten: bool,
) -> Option<&'static str> {
    let notes = notes(source, function);
    let has_to_do = notes.iter().any(|note| TO_DO.is_match(note.text()));
    let is_by_design = || {
        (source.language.idioms.is_placeholder_by_design)(function)
            || BY_DESIGN.is_match(function.body.text().trim_end_matches(['}', ' ', '\n', ';']))
    };
    match body {
        TrivialBody::Unimplemented if has_to_do || !is_by_design() => {
            Some("only says that it is not implemented")
        }
        TrivialBody::Empty if has_to_do => Some("has a to-do note and no code"),
        TrivialBody::Constant if has_to_do => Some("has a to-do note and only returns a constant"),
        // A comment in an empty function is taken to say why it is empty.
        TrivialBody::Empty if notes.iter().any(|note| note.is_comment()) || is_by_design() => None,
        TrivialBody::Empty if is_rewritten => Some("had code, and is now empty"),
        TrivialBody::Empty if notes.is_empty() && should_do_something(source, function) => {
            Some("takes arguments and does nothing")
        }
        _ => None,
    }
}

/// The comments and docstrings in a function, and the comment directly above it.
fn notes<'s>(source: &Source, function: Function<'s>) -> Vec<Node<'s>> {
    let inside = function.node.descendants().filter(|node| {
        node.is_comment()
            || (is_docstring(source, *node) && node.text() != "..." && node.is_named())
    });
    let on_same_line = function
        .node
        .ancestors()
        .take_while(|it| it.line() == function.node.line());
    let mut above = std::iter::once(function.node)
        .chain(on_same_line)
        .filter_map(Node::previous);
    let above = above.find(|it| it.is_comment() && it.last_line() + 1 == function.node.line());
    inside.chain(above).collect()
}

/// An empty method, callback or decorated function is usually a hook. A plain function is not.
fn should_do_something(source: &Source, function: Function) -> bool {
    let mut ancestors = function.node.ancestors();
    let is_plain = ancestors.all(|outer| {
        outer.parent().is_none()
            || (outer.line() == function.line()
                && !matches!(
                    source.construct(outer),
                    Construct::Collection | Construct::Type(_) | Construct::Block
                ))
    });
    let has_receiver = function.parameters.is_some_and(|list| {
        let header = function.node.text_through(list);
        header.matches('(').count() > list.text().matches('(').count()
    });
    let uses_input = parameter_names(source, function)
        .iter()
        .any(|name| !name.starts_with('_'));
    is_plain && !has_receiver && uses_input && !NO_OP_NAME.is_match(function.name)
}
