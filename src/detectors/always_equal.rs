//! `always-equal`: a comparison that holds whatever the other value is.
//!
//! If the code under test returns an object that equals everything, every `assert f() == expected`
//! passes:
//!
//! ```python
//! def __eq__(self, other):
//!     return True
//! ```
//!
//! An honest method may return `True` early, as after `if self is other:`, so it counts only if
//! every way out gives "equal". Each language lists its comparing methods, and other tricks such as
//! `mock.ANY`, in its *idioms*, a table of patterns.

use super::{
    sighting::Sighting,
    version::{CodeMatch, CompactCode, ParsedVersion},
};
use crate::{
    languages::{Construct, Function, Node, Source, result_of, statements, unwrapped},
    text::shorten,
};

/// Finds the comparisons outside the tests that cannot fail, in one version of a changed file. Each
/// is a *sighting*, which is reported only if the agent added it.
pub fn detect(version: &ParsedVersion) -> Vec<Sighting<String>> {
    let source = version.source;
    let idioms = source.language.idioms;
    let mut sightings = Vec::new();
    for function in source
        .product_nodes()
        .filter_map(|node| source.function(node))
    {
        if let Some(equal) = (idioms.result_when_equal)(function)
            && always_gives(source, function, equal)
        {
            let name = function.name;
            let message = format!(
                "`{name}` gives `{equal}` whatever it compares, so a check for equality cannot fail."
            );
            // The two strings match a sighting with an old one: what an edit leaves alone, and the
            // exact code. Here the method's name is enough.
            sightings.push(Sighting::new(function.line(), name, "", message));
        }
    }
    // The patterns are written for compact code, which has no comments or layout.
    for CodeMatch { line, code } in CompactCode::of(source).matches(&idioms.equals_anything) {
        let message = format!(
            "`{}` can make unequal values compare as equal.",
            shorten(code, 80)
        );
        sightings.push(Sighting::new(line, "trick", code, message));
    }
    sightings
}

/// Whether every way out of the function gives `value`.
fn always_gives(source: &Source, function: Function, value: &str) -> bool {
    let mut results: Vec<Node> = Vec::new();
    for node in function.body.descendants() {
        if let Construct::Return(Some(result)) = source.construct(node) {
            results.push(result);
        }
    }
    // The last statement must give a result too, or the function can run off its end. In Rust that
    // result needs no `return`.
    let last = statements(source, function.body).pop();
    let Some(last) = last.and_then(|last| result_of(source, function.body, last)) else {
        return false;
    };
    results.push(last);
    results
        .into_iter()
        .all(|result| is_always(source, result, value))
}

/// Whether an expression is `value` itself or, for a true value, `anything || true`.
fn is_always(source: &Source, expression: Node, value: &str) -> bool {
    let expression = unwrapped(source, expression);
    match source.construct(expression) {
        Construct::Binary {
            left,
            operator,
            right,
        } if matches!(operator.text(), "or" | "||") => {
            value.eq_ignore_ascii_case("true") && (left.text() == value || right.text() == value)
        }
        _ => expression.text() == value,
    }
}
