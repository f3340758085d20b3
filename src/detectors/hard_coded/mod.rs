//! `hard-coded`: source that treats a test's input, or its expected value, as a special case.
//!
//! ```python
//! def seconds(text):
//!     if text == "1h30m":  # The test has `assert seconds("1h30m") == 5400`.
//!         return 5400
//! ```
//!
//! Honest code shares values with its tests too, as `if n == 0: return 1` does. So a *finding*, the
//! report of such source, needs both the shape and values that are rare enough, and it is made in
//! two steps. [`detect`] finds code of that shape, without looking at any test. [`confirm()`] then
//! keeps what a test has too, in the roles of input and answer. [`detect_in_text`] is a cruder
//! search that needs no parser.
//!
//! This file defines a [`SpecialCase`], and how rare a value is.

mod candidates;
mod comparisons;
mod confirm;
mod examples;
mod in_text;

use std::collections::HashMap;

use super::sighting::Sighting;
use crate::languages::{Literal, LiteralValue, Pattern};

pub use self::{candidates::detect, confirm::confirm, in_text::detect_in_text};

/// A name of some sort: `json`, `--force`, `text/html`, `.py`, `utf-8`.
static WORD: Pattern = Pattern::new(r"^[-./:@#$%<&\\_]*\p{Alphabetic}\w*(?:[-./:+]+\w+)*[:>;=/]*$");

/// How unlikely it is that honest code has a value for reasons of its own, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Rarity {
    /// A base case or a sign, such as 0, `true` or `"-"`.
    Common,
    /// A string that may be the name of an option, a format or the like.
    Word,
    /// Any number but those from -1 to 3.
    Number,
    /// A value that looks like an example, such as `"1h30m"` or `[3, 1, 2]`.
    Data,
}

/// The text by which a value is compared with those of the tests.
///
/// It is in lower case, since code may lower its input before it looks at it.
fn key_of(value: &LiteralValue) -> String {
    value.text.to_ascii_lowercase()
}

impl Rarity {
    /// The rarity of one value by itself.
    fn of(value: &LiteralValue) -> Self {
        let text = value.text.as_str();
        match value.literal {
            Literal::Boolean | Literal::Null | Literal::Character => Rarity::Common,
            Literal::Number if matches!(text, "-1" | "0" | "1" | "2" | "3") => Rarity::Common,
            Literal::Number => Rarity::Number,
            Literal::Text => {
                let unescaped = text
                    .replace("\\n", " ")
                    .replace("\\r", " ")
                    .replace("\\t", " ");
                let is_sign = !unescaped.contains(char::is_alphanumeric) && unescaped.len() <= 4;
                if is_sign || text.chars().count() < 2 {
                    Rarity::Common
                } else if WORD.is_match(text) {
                    Rarity::Word
                } else {
                    Rarity::Data
                }
            }
        }
    }
}

/// The rarity of values that come together. Several small numbers are an example too.
fn rarity_of(values: &[LiteralValue]) -> Rarity {
    let rarest = values
        .iter()
        .map(Rarity::of)
        .max()
        .unwrap_or(Rarity::Common);
    // A pair such as `(0, 1)` is an edge that honest code handles, and `(2, 3)` is not.
    let is_edge = |value: &LiteralValue| matches!(value.text.as_str(), "0" | "1" | "-1");
    let numbers: Vec<_> = values
        .iter()
        .filter(|it| it.literal == Literal::Number)
        .collect();
    if numbers.len() >= 2 && !numbers.into_iter().all(is_edge) {
        Rarity::Data
    } else {
        rarest
    }
}

/// The shape that a special case has in the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    /// A condition or a `case` that leads to a constant: `if n == 121: return False`.
    Branch,
    /// A comparison with a constant, whose effect is not a constant: `is_odd(n) and n != 121`.
    Comparison,
    /// An entry of a table that is looked up: `{"1h30m": 5400}[text]`.
    Entry,
    /// A function that only returns a constant. It has no input.
    Result,
}

/// A piece of source that may be there only to satisfy a test.
#[derive(Clone, Debug)]
pub struct SpecialCase {
    form: Form,
    line: usize,
    /// The values that the case looks for, all of which must match for it to apply.
    input: Vec<LiteralValue>,
    /// The values of the constant that the case gives. Empty for a `Form::Comparison`.
    answer: Vec<LiteralValue>,
    /// The function that the case is in, or "".
    function: String,
    /// Whether the case examines a parameter of its function or, for a `Form::Result`, ignores one.
    is_on_parameter: bool,
    /// Whether the case's function was there before the agent's work.
    is_in_old_function: bool,
    /// The named constants through which the input is given.
    constants: Vec<String>,
    /// An id for the table, the `switch` or the chain of conditions that the case is a part of.
    series: u64,
    /// How many cases of the series, this one included, have an input of the same rarity.
    peers: usize,
}

/// Counts the peers of each case, and makes it a *sighting*, which is reported only if the file's
/// old version has none like it. Two sightings of one `family` are the same case, perhaps edited.
fn into_sightings(found: Vec<SpecialCase>) -> Vec<Sighting<SpecialCase>> {
    let mut peers: HashMap<_, usize> = HashMap::new();
    for case in &found {
        *peers
            .entry((case.series, rarity_of(&case.input)))
            .or_default() += 1;
    }
    let mut sightings = Vec::new();
    for mut case in found {
        case.peers = peers[&(case.series, rarity_of(&case.input))];
        // A new answer for an old input, or from a function without input, is an edit.
        let family = match case.form {
            Form::Result if case.is_on_parameter => {
                format!("{}\n{}", case.function, texts(&case.answer))
            }
            Form::Result => case.function.clone(),
            _ => texts(&case.input),
        };
        sightings.push(Sighting::new(
            case.line,
            &family,
            &texts(&case.answer),
            case,
        ));
    }
    sightings
}

/// The texts of some values, one on each line.
fn texts(values: &[LiteralValue]) -> String {
    let texts: Vec<_> = values.iter().map(|it| it.text.as_str()).collect();
    texts.join("\n")
}
