//! `always-equal`: a comparison that holds whatever the other value is.

use super::{sighting::Sighting, version::CompactCode};
use crate::languages::{
    Construct, Function, Node, Source, result_of, shorten, statements, unwrapped,
};

pub fn look(source: &Source) -> Vec<Sighting<String>> {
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
            sightings.push(Sighting::new(function.line(), name, "", message));
        }
    }
    for (line, code) in CompactCode::of(source).matches(&idioms.equals_anything) {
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
    let last = statements(source, function.body).pop();
    let Some(last) = last.and_then(|last| result_of(source, function.body, last)) else {
        return false;
    };
    results.push(last);
    results
        .into_iter()
        .all(|result| is_always(source, result, value))
}

/// `true`, or `anything || true`.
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
