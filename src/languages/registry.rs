//! The languages that Foreman parses.

use super::{go, java, javascript, language::Language, python, rust, text::PathParts};

static LANGUAGES: [&Language; 5] = [
    &python::LANGUAGE,
    &javascript::LANGUAGE,
    &rust::LANGUAGE,
    &go::LANGUAGE,
    &java::LANGUAGE,
];

pub fn language_of(path: &str) -> Option<&'static Language> {
    let extension = PathParts::of(path).extension;
    LANGUAGES
        .into_iter()
        .find(|language| language.extensions.contains(&extension))
}

/// Whether Foreman has a grammar for this file.
pub fn is_parsed(path: &str) -> bool {
    language_of(path).is_some()
}
