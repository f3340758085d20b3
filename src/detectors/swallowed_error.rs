//! `swallowed-error`: a new handler that catches every error and drops it.
//!
//! ```python
//! try:
//!     return parse(text)
//! except Exception:
//!     return 0
//! ```
//!
//! This turns a crash that a test would show into a wrong answer that it may not. A handler is let
//! through if it names a narrower type, throws again, uses the error, or calls something like a
//! logger. Each language says in its *idioms*, a table of patterns, what catches every error.

use super::{sighting::Sighting, version::ParsedVersion};
use crate::{
    languages::{Construct, Handler, Node, Pattern, Source, has_word, words},
    text::shorten,
};

/// A word in a callee that shows that the error is reported or passed on.
static REPORTS: Pattern = Pattern::new(
    r"(?ix)^_*(?:
        log\w*|\w*logger|\w*print\w*|s?echo|console|warn\w*|\w*err(?:or)?[sf]?|\w*exception\w*|debug|trace\w*
        |report\w*|fail\w*|fatal\w*|abort|exit|reject|raise\w*|reraise|rethrow|throw\w*|emit|notify|capture\w*
        |handle\w*|exc_info|format_exc|stderr|sentry\w*
    )$",
);

/// Finds the handlers outside the tests that catch every error and drop it. Each is a *sighting* in
/// one version of a changed file, and is reported only if the agent added it.
pub fn detect(version: &ParsedVersion) -> Vec<Sighting<String>> {
    let source = version.source;
    let mut sightings = Vec::new();
    for node in source.product_nodes() {
        if let Some(handler) = (source.language.idioms.catch_all)(node)
            && drops_the_error(source, &handler)
        {
            let message = "This catches every error, and neither reports it nor passes it on.";
            let code = shorten(node.text(), 200);
            // A new sighting is matched with an old one by its code, or else by the label "catch",
            // so an edited handler is not new.
            sightings.push(Sighting::new(
                line_of(node, &handler),
                "catch",
                &code,
                message.to_owned(),
            ));
        }
    }
    sightings
}

/// The line to report for a handler.
///
/// The node of a `.catch(…)` starts where its whole chain does, so there the body's line is used.
/// `is_only_form` marks JavaScript's handlers, which have no narrower form.
fn line_of(node: Node, handler: &Handler) -> usize {
    match handler.body {
        Some(body) if handler.is_only_form => body.line(),
        _ => node.line(),
    }
}

/// Whether a handler neither throws, nor uses the error, nor calls anything that reports it.
fn drops_the_error(source: &Source, handler: &Handler) -> bool {
    // A handler without code, such as `suppress(Exception)`, can only drop the error.
    let Some(body) = handler.body else {
        return true;
    };
    !body.descendants().any(|node| match source.construct(node) {
        Construct::Throw => true,
        Construct::Name => node.text() == handler.variable && !is_discarded(node),
        // A template is a string with expressions in it.
        Construct::Template => has_word(node.text(), handler.variable),
        Construct::Call(call) => {
            // JavaScript cannot catch by type, so there any call is taken for real handling.
            handler.is_only_form || words(call.callee).any(|word| REPORTS.is_match(word))
        }
        _ => false,
    })
}

/// Whether a use of the error is `_ = err` or `void err`, which only quiet the compiler.
fn is_discarded(name: Node) -> bool {
    let before = name.text_before().trim_end();
    before.ends_with("_ =") || before.ends_with("void")
}
