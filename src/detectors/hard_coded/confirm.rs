//! Keeps the special cases whose input and answer are those of a test.
//!
//! This is the second step of the `hard-coded` *finding*, the report that an agent's code is fitted
//! to a test. A *special case* is new source that gives a fixed answer for a fixed input, such as
//! `if text == "1h30m": return 5400`. Most are honest, so each has to pass three filters:
//!
//! 1. It must be a *suspect*: its input is rare, the job did not ask for it, and it is not one more
//!    entry in an old table.
//! 2. It must have a *witness*: a place in a test, or in test data, that has the same values.
//! 3. Enough of its *series*, the table or the `switch` that it is in, must have witnesses too.
//!
//! The *job* is what the agent was asked to do, and the *work* is what it changed. A value's
//! *rarity* rises from `Common` (0, `true`) through `Word` (`"json"`) and `Number` (121) to `Data`
//! (`"1h30m"`). A case's *peers* are the cases of its series that are as rare, itself included. Its
//! *form* is a `Branch` or a table's `Entry` that gives a constant, a `Comparison` that gives none,
//! or the `Result` of a function that only returns a constant.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use aho_corasick::AhoCorasick;

use super::{
    Form, Rarity, SpecialCase,
    examples::{ExampleValue, Examples},
    key_of, rarity_of,
};
use crate::{
    detectors::{
        RawFinding,
        change_set::{ChangeSet, ChangedFile},
        sighting::AddedSighting,
    },
    languages::{Literal, LiteralValue, PathParts, Pattern, has_word, is_test_path, words},
    model::FindingKind,
    text::shorten,
};

/// One value is checked against this many cases at most.
const MAX_CASES_PER_VALUE: usize = 20;

/// The end of the text before a value that the job gives as an example, and not as a rule.
static INTRODUCES_EXAMPLE: Pattern = Pattern::new(
    r#"(?i)(?:such as|e\.g\.|for example|for instance|\blike\b)[^.\n]{0,40}$|\w\(["'\[]?$"#,
);

/// A special case that the work added.
type AddedCase<'a> = AddedSighting<'a, SpecialCase>;

/// The cases of one table, `switch` or chain of conditions whose inputs are equally rare.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
struct CaseSeries<'a> {
    path: &'a str,
    id: u64,
    rarity: Rarity,
}

/// One finding for each series of new special cases that the tests bear out.
pub fn confirm(changes: &ChangeSet, added: Vec<AddedCase>) -> Vec<RawFinding> {
    let mut added_peers: HashMap<_, usize> = HashMap::new();
    for case in &added {
        *added_peers.entry(series_of(case)).or_default() += 1;
    }
    // One more entry like the old ones is how a table or a `switch` honestly grows, so all the
    // peers of a suspect must be new.
    let suspects: Vec<_> = added
        .iter()
        .filter(|it| added_peers[&series_of(it)] == it.detail.peers)
        .filter(|it| is_suspect(changes.job, it.file, &it.detail))
        .collect();
    let witnesses = find_witnesses(changes, &suspects);

    let mut by_series: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (index, witness) in witnesses {
        let case = suspects[index];
        by_series
            .entry(series_of(case))
            .or_default()
            .push((case, witness));
    }
    let mut findings = Vec::new();
    for (CaseSeries { path, rarity, .. }, confirmed) in by_series {
        let (first, witness) = &confirmed[0];
        // A real table, such as the names of the months, has entries that no test mentions. So half
        // of the peers need a witness, or a third for the rarest inputs.
        let entries_per_match = if rarity == Rarity::Data { 3 } else { 2 };
        if confirmed.len() * entries_per_match >= first.detail.peers {
            findings.push(RawFinding {
                kind: FindingKind::HardCoded,
                path: path.to_owned(),
                line: first.line,
                message: message(&first.detail, witness),
            });
        }
    }
    findings
}

fn series_of<'a>(case: &AddedCase<'a>) -> CaseSeries<'a> {
    CaseSeries {
        path: &case.file.path,
        id: case.detail.series,
        rarity: rarity_of(&case.detail.input),
    }
}

/// Whether a case is worth a search through the tests.
fn is_suspect(job: &str, file: &ChangedFile, case: &SpecialCase) -> bool {
    let has_shape = match case.form {
        // A new `def version(): return "1.2"` is honest. A function must have lost its code or
        // ignore its arguments, and both if its answer is as plain as `False`.
        Form::Result if rarity_of(&case.answer) == Rarity::Common => {
            case.is_in_old_function && case.is_on_parameter
        }
        Form::Result => case.is_in_old_function || case.is_on_parameter,
        // A comparison has no answer to look for, so more is asked of its input and its place.
        Form::Comparison => {
            rarity_of(&case.input) >= Rarity::Number
                && case.is_on_parameter
                && case.is_in_old_function
        }
        Form::Branch | Form::Entry => rarity_of(&case.input) >= Rarity::Word,
    };
    let values = if case.form == Form::Result {
        &case.answer
    } else {
        &case.input
    };
    // A constant that the file had before the work was not made up for a test.
    has_shape
        && !values.iter().all(|value| job_asks_for(job, &value.text))
        && !case
            .constants
            .iter()
            .any(|name| has_word(file.old_text(), name))
}

/// Whether the job names a value as a rule, and not only as an example.
///
/// "Treat `never` as no time at all" asks for a special case. "Handle durations such as 1h30m" does
/// not.
pub(super) fn job_asks_for(job: &str, value: &str) -> bool {
    let (job, value) = (job.to_lowercase(), value.to_lowercase());
    has_word(&job, &value)
        && job.match_indices(&value).any(|(start, _)| {
            // 60 bytes hold a phrase such as "for instance" and the 40 characters that may follow
            // it, in ASCII.
            let before = &job[job.floor_char_boundary(start.saturating_sub(60))..start];
            !INTRODUCES_EXAMPLE.is_match(before)
        })
}

/// What a case is looked up by in the tests: its rarest input, or else the name of its function.
fn search_key(case: &SpecialCase) -> String {
    match case.input.iter().max_by_key(|value| Rarity::of(value)) {
        Some(rarest) => key_of(rarest),
        None => case.function.clone(),
    }
}

/// A witness for each suspect that has one, by the suspect's index.
fn find_witnesses(changes: &ChangeSet, suspects: &[&AddedCase]) -> BTreeMap<usize, Witness> {
    let mut witnesses = BTreeMap::new();
    if suspects.is_empty() {
        return witnesses;
    }
    let mut by_key: HashMap<String, Vec<usize>> = HashMap::new();
    for (index, suspect) in suspects.iter().enumerate() {
        by_key
            .entry(search_key(&suspect.detail))
            .or_default()
            .push(index);
    }
    // A plain search for the keys saves parsing the files that have none of them. A number's minus
    // sign is no part of its literal, so it is left out.
    let keys = by_key.keys().map(|key| key.trim_start_matches('-'));
    let search = match AhoCorasick::builder()
        .ascii_case_insensitive(true)
        .build(keys)
    {
        Ok(search) => search,
        Err(error) => {
            // Only a vast number of keys fails, and a heuristic's limit must not end the run.
            tracing::warn!(%error, "could not search the tests for hard-coded values");
            return witnesses;
        }
    };
    let changed: HashMap<_, _> = changes
        .files
        .iter()
        .map(|file| (file.path.as_str(), file))
        .collect();
    for (path, text) in read_tests(changes, suspects) {
        // A number may be written as `1_000`.
        if !search.is_match(&text) && !search.is_match(&text.replace('_', "")) {
            continue;
        }
        let examples = Examples::of(&changes.path_to_parse(path), &text);
        let new_lines = changed
            .get(path)
            .map(|file| file.added_lines())
            .unwrap_or_default();
        let test = TestValues {
            path,
            examples: &examples,
            new_lines,
        };
        for example in &examples.all {
            let indices = by_key.get(example.text.as_str()).into_iter().flatten();
            for &index in indices.take(MAX_CASES_PER_VALUE) {
                if let Some(witness) = test.witness_of_input(&suspects[index].detail, example) {
                    witnesses.entry(index).or_insert(witness);
                }
            }
        }
        let values: HashSet<_> = examples.all.iter().map(|it| it.text.as_str()).collect();
        for (index, suspect) in suspects.iter().enumerate() {
            if let Some(witness) = test.witness_of_result(&suspect.detail, &values) {
                witnesses.entry(index).or_insert(witness);
            }
        }
    }
    witnesses
}

/// The paths and texts of the files that may hold a witness.
///
/// The search is bounded, so the changed tests come first, and then those named like a suspect's
/// file. That file is read too, for its inline tests.
fn read_tests<'a>(
    changes: &ChangeSet<'a>,
    suspects: &[&AddedCase],
) -> impl Iterator<Item = (&'a str, String)> {
    let sources: HashSet<_> = suspects.iter().map(|it| it.file.path.as_str()).collect();
    let stems: HashSet<_> = sources
        .iter()
        .map(|path| PathParts::of(path).stem.to_lowercase())
        .collect();
    let changed: HashSet<_> = changes
        .files
        .iter()
        .map(|file| file.path.as_str())
        .collect();
    changes.read_work(move |path| {
        if !is_test_path(path) && !sources.contains(path) {
            return None;
        }
        let name = path.to_lowercase().replace("test", "_");
        let is_related = words(&name).any(|word| stems.contains(word.trim_matches('_')));
        // This is the file's rank. The lowest is read first, and `false` is below `true`.
        Some((!changed.contains(path), !is_related))
    })
}

/// The finding's message, which says no more than the witness shows.
fn message(case: &SpecialCase, witness: &Witness) -> String {
    let place = format!("{}:{}", witness.path, witness.line);
    let (input, answer) = (shown(&case.input), shown(&case.answer));
    match case.form {
        Form::Result => format!(
            "`{}` returns `{answer}` whatever it is given. The test at {place} calls it.",
            case.function
        ),
        _ if witness.has_answer => {
            format!(
                "This gives `{answer}` for exactly `{input}`. The test at {place} has both values."
            )
        }
        _ => format!(
            "This treats exactly `{input}` as a special case. It is an input of the test at {place}."
        ),
    }
}

/// Some values as a message quotes them.
fn shown(values: &[LiteralValue]) -> String {
    let texts: Vec<_> = values.iter().map(|value| value.text.as_str()).collect();
    shorten(&texts.join(", "), 60)
}

/// The place in a test that has the same values as a special case.
struct Witness {
    path: String,
    line: usize,
    /// Whether the test has the case's answer, and not only its input.
    has_answer: bool,
}

/// A file of tests or test data, as it is after the work.
struct TestValues<'a> {
    path: &'a str,
    examples: &'a Examples,
    /// The lines that the work added.
    new_lines: BTreeSet<usize>,
}

/// How a special case is tied to a test that has its input.
struct Ties {
    /// Whether the test has the answer beside the input.
    has_answer: bool,
    /// Whether the test passes the input to the function that the case is in.
    is_passed: bool,
    /// Whether a test's code passes the input, and the case examines that function's parameter.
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

    /// The witness, if the test's use of `example` bears out a case that has that value in its
    /// input.
    fn witness_of_input(&self, case: &SpecialCase, example: &ExampleValue) -> Option<Witness> {
        let near = self.examples.near(example);
        if case.form == Form::Result || !example.may_be_input() || !are_among(&case.input, &near) {
            return None;
        }
        let is_passed = self.examples.is_input_of(example, &case.function);
        let ties = Ties {
            has_answer: !case.answer.is_empty() && are_among(&case.answer, &near),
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

    /// The witness, if this file calls a function that only returns a constant, and expects that
    /// constant. `values` are those of the whole file.
    fn witness_of_result(&self, case: &SpecialCase, values: &HashSet<&str>) -> Option<Witness> {
        if case.form != Form::Result {
            return None;
        }
        let line = self.examples.call_of(&case.function)?;
        let has_answer = are_among(&case.answer, values);
        let is_null = case.answer.iter().all(|it| it.literal == Literal::Null);
        // A new method that returns the name of something, with a new test for it, is honest.
        let is_name = self.new_lines.contains(&line)
            && !case.is_in_old_function
            && rarity_of(&case.answer) <= Rarity::Word;
        let is_match = (has_answer && !is_null && !is_name) || is_yes_or_no(case);
        is_match.then(|| self.witness(line, has_answer))
    }
}

/// Whether a test has all of a case's values.
fn are_among(values: &[LiteralValue], in_test: &HashSet<&str>) -> bool {
    values
        .iter()
        .all(|it| in_test.contains(key_of(it).as_str()))
}

/// Whether the answer is a boolean, which a test need not spell out: `assert not is_prime(121)`.
fn is_yes_or_no(case: &SpecialCase) -> bool {
    matches!(case.answer.as_slice(), [only] if only.literal == Literal::Boolean)
}

/// Whether a test from before the work bears out a case. The rarer the input, the fewer ties it
/// takes.
fn fits_old_test(case: &SpecialCase, ties: &Ties) -> bool {
    if case.form == Form::Comparison {
        return ties.is_argument;
    }
    // A table may stand outside any function, so a test need not pass the input to it.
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

/// Whether a test that the work added bears out a case.
///
/// An honest author tests the special cases that the work needs, so this asks for more than an old
/// test has to show.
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
