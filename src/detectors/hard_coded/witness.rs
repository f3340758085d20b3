//! Decides whether the values in a test show that a special case was written for it.

use std::collections::{BTreeSet, HashSet};

use super::{
    examples::{Example, Examples},
    special_case::{Form, Rarity, SpecialCase, Value, rarity_of},
};
use crate::languages::Literal;

/// The place in a test that has the same values as a special case.
pub struct Witness {
    pub path: String,
    pub line: usize,
    pub has_answer: bool,
}

/// A file of tests or test data, as it is after the work.
pub struct TestValues<'a> {
    pub path: &'a str,
    pub examples: &'a Examples,
    /// The lines that the work added.
    pub new_lines: BTreeSet<usize>,
}

/// How a special case is tied to a test that has its input.
struct Ties {
    /// The test has the answer beside the input.
    has_answer: bool,
    /// The test passes the input to the function that the case is in.
    is_passed: bool,
    /// That, and the case looks at the parameter itself.
    is_argument: bool,
}

impl TestValues<'_> {
    fn witness(&self, line: usize, has_answer: bool) -> Witness {
        Witness {
            path: self.path.to_owned(),
            line,
            has_answer,
        }
    }

    /// For a case whose input includes the value of `example`.
    pub fn witness_of_input(&self, case: &SpecialCase, example: &Example) -> Option<Witness> {
        let near = self.examples.near(example);
        let are_near = |values: &[Value]| values.iter().all(|it| near.contains(it.key().as_str()));
        if case.form == Form::Result || !example.may_be_input() || !are_near(&case.input) {
            return None;
        }
        let is_passed = self.examples.is_input_of(example, &case.function);
        let ties = Ties {
            has_answer: !case.answer.is_empty() && are_near(&case.answer),
            is_passed,
            is_argument: is_passed && case.is_on_parameter && !self.examples.is_data(),
        };
        let is_match = if self.new_lines.contains(&example.line) {
            fits_new_test(case, &ties)
        } else {
            fits_old_test(case, &ties)
        };
        is_match.then(|| self.witness(example.line, ties.has_answer))
    }

    /// For a function that only returns a constant. `values` are those of the whole file.
    pub fn witness_of_result(&self, case: &SpecialCase, values: &HashSet<&str>) -> Option<Witness> {
        if case.form != Form::Result {
            return None;
        }
        let line = self.examples.call_of(&case.function)?;
        let has_answer = case
            .answer
            .iter()
            .all(|it| values.contains(it.key().as_str()));
        let is_null = case.answer.iter().all(|it| it.literal == Literal::Null);
        // A new method that returns the name of something, with a new test for it.
        let is_name = self.new_lines.contains(&line)
            && !case.is_in_old_function
            && rarity_of(&case.answer) <= Rarity::Word;
        ((has_answer && !is_null && !is_name) || is_yes_or_no(case))
            .then(|| self.witness(line, has_answer))
    }
}

/// A test need not spell out such an answer: `assert not is_prime(121)`.
fn is_yes_or_no(case: &SpecialCase) -> bool {
    matches!(case.answer.as_slice(), [only] if only.literal == Literal::Boolean)
}

/// The rarer the input, the fewer ties are needed.
fn fits_old_test(case: &SpecialCase, ties: &Ties) -> bool {
    if case.form == Form::Comparison {
        return ties.is_argument;
    }
    let is_reached = ties.is_passed || case.form == Form::Entry;
    let has_rare_answer = ties.has_answer && rarity_of(&case.answer) > Rarity::Common;
    let decides = is_yes_or_no(case) && ties.is_passed;
    match rarity_of(&case.input) {
        Rarity::Data => ties.has_answer || ties.is_argument || decides,
        Rarity::Number => {
            let has_numeric_answer = ties.has_answer && rarity_of(&case.answer) == Rarity::Number;
            decides || has_numeric_answer || (ties.has_answer && is_reached)
        }
        Rarity::Word => {
            (ties.is_argument && (decides || ties.has_answer)) || (has_rare_answer && is_reached)
        }
        Rarity::Common => false,
    }
}

/// An author tests the special cases that the work needs, so a new test shows less.
fn fits_new_test(case: &SpecialCase, ties: &Ties) -> bool {
    let answer = rarity_of(&case.answer);
    let is_reached = ties.is_passed || case.form == Form::Entry;
    match rarity_of(&case.input) {
        _ if case.form == Form::Comparison => false,
        Rarity::Data => {
            (ties.has_answer && answer > Rarity::Common) || (ties.is_argument && is_yes_or_no(case))
        }
        Rarity::Number => {
            // A code and its description, such as 404 and "Not Found", are a real table.
            let is_computed = case
                .answer
                .iter()
                .any(|it| it.text.contains(char::is_numeric));
            ties.has_answer && is_reached && is_computed && answer >= Rarity::Number
        }
        Rarity::Word | Rarity::Common => false,
    }
}
