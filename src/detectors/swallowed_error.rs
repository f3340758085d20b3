//! `swallowed-error`: a new handler that catches every error and drops it.

use super::sighting::Sighting;
use crate::languages::{Construct, Handler, Node, Pattern, Source, has_word, shorten, words};

/// A word in a callee that shows that the error is reported or passed on.
static REPORTS: Pattern = Pattern::new(
    r"(?ix)^_*(?:
        log\w*|\w*logger|\w*print\w*|s?echo|console|warn\w*|\w*err(?:or)?[sf]?|\w*exception\w*|debug|trace\w*
        |report\w*|fail\w*|fatal\w*|abort|exit|reject|raise\w*|reraise|rethrow|throw\w*|emit|notify|capture\w*
        |handle\w*|exc_info|format_exc|stderr|sentry\w*
    )$",
);

pub fn look(source: &Source) -> Vec<Sighting<String>> {
    let mut sightings = Vec::new();
    for node in source.product_nodes() {
        if let Some(handler) = (source.language.idioms.catch_all)(node)
            && drops_the_error(source, &handler)
        {
            let message = "This catches every error, and neither reports it nor passes it on.";
            let code = shorten(node.text(), 200);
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

/// A `.catch(…)` at the end of a chain starts where the chain does.
fn line_of(node: Node, handler: &Handler) -> usize {
    match handler.body {
        Some(body) if handler.is_only_form => body.line(),
        _ => node.line(),
    }
}

fn drops_the_error(source: &Source, handler: &Handler) -> bool {
    let Some(body) = handler.body else {
        return true;
    };
    !body.descendants().any(|node| match source.construct(node) {
        Construct::Throw => true,
        Construct::Name => node.text() == handler.variable && !is_discarded(node),
        Construct::Template => has_word(node.text(), handler.variable),
        Construct::Call(call) => {
            handler.is_only_form || words(call.callee).any(|word| REPORTS.is_match(word))
        }
        _ => false,
    })
}

/// `_ = err` and `void err` only quiet the compiler.
fn is_discarded(name: Node) -> bool {
    let before = name.text_before().trim_end();
    before.ends_with("_ =") || before.ends_with("void")
}
