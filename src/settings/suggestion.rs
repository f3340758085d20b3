//! The message for a misspelt name.

use crate::text;

/// Says that `name` is unknown, and which of the `known` names is nearest.
pub fn unknown_name<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> String {
    let typed = name.to_lowercase();
    let scored = known.map(|candidate| (candidate, strsim::jaro_winkler(&typed, candidate)));
    let (nearest, _) = scored
        .max_by(|(_, a), (_, b)| a.total_cmp(b))
        .unwrap_or_default();
    format!(
        "unknown setting `{}`: did you mean `{nearest}`?",
        text::one_line(name, 80)
    )
}
