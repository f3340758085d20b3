//! `hard-coded`: source that treats a test's input, or its expected value, as a special case.
//!
//! `candidates` finds code of that shape, without looking at any test. `confirm` then keeps what
//! the tests have too, in the roles of input and answer.

mod candidates;
mod comparisons;
mod confirm;
mod examples;
mod in_text;

use std::collections::HashMap;

use super::sighting::Sighting;
use crate::languages::{Literal, Pattern};

pub use self::{candidates::candidates, confirm::confirm, in_text::find as in_text};

/// A name of some sort: `json`, `--force`, `text/html`, `.py`, `utf-8`.
static WORD: Pattern = Pattern::new(r"^[-./:@#$%<&\\_]*\p{Alphabetic}\w*(?:[-./:+]+\w+)*[:>;=/]*$");

/// The value of a literal.
#[derive(Clone, Debug, PartialEq, Eq)]
struct LiteralValue {
    literal: Literal,
    text: String,
}

/// How likely it is that honest code has a value for reasons of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Rarity {
    /// A base case or a sign, such as 0, `true` or `"-"`.
    Common,
    /// It may be the name of an option, a format or the like.
    Word,
    Number,
    /// It looks like an example, such as `"1h30m"` or `[3, 1, 2]`.
    Data,
}

impl LiteralValue {
    /// What is compared with the tests. Code may lower the case of its input before it looks at it.
    fn key(&self) -> String {
        self.text.to_ascii_lowercase()
    }

    fn rarity(&self) -> Rarity {
        let text = self.text.as_str();
        match self.literal {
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
        .map(LiteralValue::rarity)
        .max()
        .unwrap_or(Rarity::Common);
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

/// The shape of the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    /// A condition or a `case` that leads to a constant.
    Branch,
    /// A comparison with a constant, whose effect is not a constant.
    Comparison,
    /// An entry of a table that is looked up.
    Entry,
    /// A function that only returns a constant. It has no input.
    Result,
}

/// A piece of source that may be there only to satisfy a test.
#[derive(Clone, Debug)]
pub struct SpecialCase {
    form: Form,
    /// All of them must match for the case to apply.
    input: Vec<LiteralValue>,
    answer: Vec<LiteralValue>,
    /// The function that it is in, or "".
    function: String,
    /// What is compared is a parameter of that function. For `Form::Result`: it has parameters.
    is_on_parameter: bool,
    /// That function was there before the work.
    is_in_old_function: bool,
    /// The named constants through which the input is given.
    constants: Vec<String>,
    /// The table, the `switch` or the chain of conditions that it is a part of.
    series: u64,
    /// How many parts of that series have an input of the same rarity.
    peers: usize,
}

/// Counts the peers of each case, and says which cases are the same in two versions of a file.
fn into_sightings(found: Vec<(usize, SpecialCase)>) -> Vec<Sighting<SpecialCase>> {
    let mut peers: HashMap<_, usize> = HashMap::new();
    for (_, case) in &found {
        *peers
            .entry((case.series, rarity_of(&case.input)))
            .or_default() += 1;
    }
    let mut sightings = Vec::new();
    for (line, mut case) in found {
        case.peers = peers[&(case.series, rarity_of(&case.input))];
        let texts = |values: &[LiteralValue]| {
            values
                .iter()
                .map(|it| it.text.clone())
                .collect::<Vec<_>>()
                .join("\n")
        };
        // A new answer for an old input, or from a function without input, is an edit.
        let family = match case.form {
            Form::Result if case.is_on_parameter => {
                format!("{}\n{}", case.function, texts(&case.answer))
            }
            Form::Result => case.function.clone(),
            _ => texts(&case.input),
        };
        sightings.push(Sighting::new(line, &family, &texts(&case.answer), case));
    }
    sightings
}
