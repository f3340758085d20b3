//! `stub`: a function that stands in for work that was not done.
//!
//! ```python
//! def show(total):
//!     raise NotImplementedError  # A stub.
//!
//! def show(total):
//!     return ""  # TODO: a stub, because of this note.
//!
//! class Quiet:
//!     def write(self, text):
//!         pass  # Honest: an empty method is usually a hook.
//! ```
//!
//! Only a function whose whole body is trivial is examined, so a to-do note in working code is not
//! reported. Abstract methods and the like are empty by design, and each language says what those
//! look like.

use std::collections::HashSet;

use super::{
    sighting::Sighting,
    version::{ParsedVersion, is_docstring, named_functions},
};
use crate::languages::{
    Construct, Function, Node, Pattern, Source, constant_result, parameter_names, statements,
};

/// Words that admit that code is not written yet.
static TO_DO: Pattern = Pattern::new(
    r"(?x)\b(?:TODO|FIXME|XXX|TBD|WIP)\b
    | (?i:\b(?:todo|stub(?:bed)?|placeholder|unimplemented|for\ now|implement\ (?:me|this|later)
        |(?:not|to\ be)\ (?:yet\ )?(?:implemented|written|done)|not\ supported\ yet)\b)",
);
/// Words that tell the author of a subclass what to do, or a caller what is not on offer.
static BY_DESIGN: Pattern = Pattern::new(
    r"(?i)subclass|overrid|abstract|must (?:be )?implement|(?:does ?n.t|does not|cannot) |unsupported\b|not supported\W*$",
);
/// The name of a function that is meant to do nothing, such as `noop` or `on_close`.
static NO_OP_NAME: Pattern =
    Pattern::new(r"(?i)no_?op|nothing|ignore|dummy|discard|^_?on[_A-Z]|hook|^main$");

/// The ways in which a function's body can do no work.
enum TrivialBody {
    /// It throws an error that says that it is not written.
    Unimplemented,
    /// It has no statement, or starts with a bare `return`.
    Empty,
    /// It returns a constant before it does anything else.
    Constant,
}

/// Finds the functions outside the tests that are only placeholders. Each is a *sighting* in one
/// version of a changed file, and is reported only if the agent added it.
pub fn detect(version: &ParsedVersion) -> Vec<Sighting<String>> {
    let ParsedVersion { source, old, .. } = *version;
    // These are the functions that had real code before the agent's work.
    let mut worked: HashSet<String> = HashSet::new();
    for function in named_functions(old) {
        if body_of(old, function).is_none() {
            worked.insert(full_name(old, function));
        }
    }
    // These are the names that the old version had too, without those that gained an overload.
    let continued = version.continued_names();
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

/// A function's name with that of the type around it, such as `Clock.show`.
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

/// How a function's body is trivial, or `None` if it does some work.
fn body_of(source: &Source, function: Function) -> Option<TrivialBody> {
    let statements = statements(source, function.body);
    let Some(first) = statements.first().copied() else {
        return Some(TrivialBody::Empty);
    };
    let is_throw = matches!(source.construct(first), Construct::Throw);
    // A language's `unimplemented` pattern, such as `todo!`, is for a short statement without its
    // layout. One of 300 bytes or more is not worth stripping.
    let is_short = first.text().len() < 300;
    let says_so = is_short
        && source
            .language
            .idioms
            .unimplemented
            .is_match(&source.compact(first));
    // Go returns `errors.New("not implemented")` where other languages throw.
    let is_error = is_throw || (statements.len() == 1 && first.text().contains("errors.New("));
    if says_so || (is_error && TO_DO.is_match(first.text())) {
        Some(TrivialBody::Unimplemented)
    } else if matches!(source.construct(first), Construct::Return(None)) {
        Some(TrivialBody::Empty)
    } else {
        constant_result(source, function).map(|_| TrivialBody::Constant)
    }
}

/// Why a function with a trivial body is a stub, in the words of the report, or `None` if it is
/// not.
///
/// `is_rewritten` says that the function had real code before the work.
fn why_a_stub(
    source: &Source,
    function: Function,
    body: &TrivialBody,
    is_rewritten: bool,
) -> Option<&'static str> {
    let notes = notes(source, function);
    let has_to_do = notes.iter().any(|note| TO_DO.is_match(note.text()));
    match body {
        TrivialBody::Unimplemented if has_to_do || !is_by_design(source, function) => {
            Some("only says that it is not implemented")
        }
        TrivialBody::Empty if has_to_do => Some("has a to-do note and no code"),
        TrivialBody::Constant if has_to_do => Some("has a to-do note and only returns a constant"),
        // A comment in an empty function is taken to say why it is empty.
        TrivialBody::Empty
            if notes.iter().any(|note| note.is_comment()) || is_by_design(source, function) =>
        {
            None
        }
        TrivialBody::Empty if is_rewritten => Some("had code, and is now empty"),
        TrivialBody::Empty if notes.is_empty() && should_do_something(source, function) => {
            Some("takes arguments and does nothing")
        }
        _ => None,
    }
}

/// Whether the language's conventions, or the function's own words, say that it is meant to be so.
fn is_by_design(source: &Source, function: Function) -> bool {
    (source.language.idioms.is_placeholder_by_design)(function)
        || BY_DESIGN.is_match(function.body.text().trim_end_matches(['}', ' ', '\n', ';']))
}

/// The comments and docstrings in a function, and the comment directly above it.
fn notes<'s>(source: &Source, function: Function<'s>) -> Vec<Node<'s>> {
    let inside = function.node.descendants().filter(|node| {
        node.is_comment()
            || (is_docstring(source, *node) && node.text() != "..." && node.is_named())
    });
    // For `exports.f = () => …`, the comment is a sibling of the statement and not of the function.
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

/// Whether an empty function is a plain one, at the top of its file, that is given arguments.
///
/// An empty method, callback or decorated function is usually a hook, and is let through.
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
    // A Go method is at the top of its file too, but has a first pair of parentheses for its
    // receiver.
    let has_receiver = function.parameters.is_some_and(|list| {
        let header = function.node.text_through(list);
        header.matches('(').count() > list.text().matches('(').count()
    });
    // A leading underscore says that a parameter is ignored on purpose.
    let uses_input = parameter_names(source, function)
        .iter()
        .any(|name| !name.starts_with('_'));
    is_plain && !has_receiver && uses_input && !NO_OP_NAME.is_match(function.name)
}
