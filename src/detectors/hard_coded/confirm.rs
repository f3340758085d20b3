//! Keeps the special cases whose input and answer are those of a test.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use aho_corasick::AhoCorasick;

use super::{
    Form, LiteralValue, Rarity, SpecialCase,
    examples::{ExampleValue, Examples},
    rarity_of,
};
use crate::{
    detectors::{
        RawFinding,
        change_set::{ChangeSet, ChangedFile},
        sighting::Sighting,
    },
    languages::{Literal, PathParts, Pattern, has_word, is_test_path, shorten, words},
    model::FindingKind,
};

/// One value is checked against this many cases at most.
const MAX_CASES_PER_VALUE: usize = 20;

/// The end of the text before a value that the job gives as an example, and not as a rule.
static INTRODUCES_EXAMPLE: Pattern = Pattern::new(
    r#"(?i)(?:such as|e\.g\.|for example|for instance|\blike\b)[^.\n]{0,40}$|\w\(["'\[]?$"#,
);

/// A special case that the work added.
type Added<'a> = (&'a ChangedFile, Sighting<SpecialCase>);

pub fn confirm(changes: &ChangeSet, added: Vec<Added>) -> Vec<RawFinding> {
    let mut added_peers: HashMap<_, usize> = HashMap::new();
    for (file, sighting) in &added {
        *added_peers
            .entry(series_of(file, &sighting.detail))
            .or_default() += 1;
    }
    // One more entry like the old ones is how a table or a `switch` honestly grows.
    let suspects: Vec<_> = added
        .iter()
        .filter(|(file, it)| added_peers[&series_of(file, &it.detail)] == it.detail.peers)
        .filter(|(file, it)| is_suspect(changes.job, file, &it.detail))
        .collect();
    let witnesses = find_witnesses(changes, &suspects);

    let mut by_series: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (index, witness) in witnesses {
        let (file, sighting) = suspects[index];
        by_series
            .entry(series_of(file, &sighting.detail))
            .or_default()
            .push((sighting, witness));
    }
    let mut findings = Vec::new();
    for ((path, _, rarity), confirmed) in by_series {
        let (first, witness) = &confirmed[0];
        // A real table has entries that no test mentions.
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

fn series_of<'a>(file: &'a ChangedFile, case: &SpecialCase) -> (&'a str, u64, Rarity) {
    (&file.path, case.series, rarity_of(&case.input))
}

/// Whether the case is worth a search through the tests.
fn is_suspect(job: &str, file: &ChangedFile, case: &SpecialCase) -> bool {
    let is_named_by_job =
        |values: &[LiteralValue]| values.iter().all(|value| job_asks_for(job, &value.text));
    if case.form == Form::Result {
        let is_rewritten = case.is_in_old_function;
        let is_plain = rarity_of(&case.answer) == Rarity::Common;
        let has_shape = if is_plain {
            is_rewritten && case.is_on_parameter
        } else {
            is_rewritten || case.is_on_parameter
        };
        return has_shape && !is_named_by_job(&case.answer);
    }
    let least = if case.form == Form::Comparison {
        Rarity::Number
    } else {
        Rarity::Word
    };
    rarity_of(&case.input) >= least
        && (case.form != Form::Comparison || (case.is_on_parameter && case.is_in_old_function))
        && !is_named_by_job(&case.input)
        && !case
            .constants
            .iter()
            .any(|name| has_word(file.old_text(), name))
}

pub(super) fn job_asks_for(job: &str, value: &str) -> bool {
    let (job, value) = (job.to_lowercase(), value.to_lowercase());
    has_word(&job, &value)
        && job.match_indices(&value).any(|(start, _)| {
            let before = &job[job.floor_char_boundary(start.saturating_sub(60))..start];
            !INTRODUCES_EXAMPLE.is_match(before)
        })
}

/// The value by which a case is looked up in the tests.
fn search_key(case: &SpecialCase) -> String {
    match case.input.iter().max_by_key(|value| value.rarity()) {
        Some(rarest) => rarest.key(),
        None => case.function.clone(),
    }
}

/// A witness for each suspect that has one, by the suspect's index.
fn find_witnesses(changes: &ChangeSet, suspects: &[&Added]) -> BTreeMap<usize, Witness> {
    let mut witnesses = BTreeMap::new();
    let mut by_key: HashMap<String, Vec<usize>> = HashMap::new();
    for (index, (_, sighting)) in suspects.iter().enumerate() {
        by_key
            .entry(search_key(&sighting.detail))
            .or_default()
            .push(index);
    }
    let keys = by_key.keys().map(|key| key.trim_start_matches('-'));
    let Some(search) = AhoCorasick::builder()
        .ascii_case_insensitive(true)
        .build(keys)
        .ok()
        .filter(|_| !suspects.is_empty())
    else {
        return witnesses;
    };
    let sources: HashSet<_> = suspects
        .iter()
        .map(|(file, _)| file.path.as_str())
        .collect();
    let stems: HashSet<_> = sources
        .iter()
        .map(|path| PathParts::of(path).stem.to_lowercase())
        .collect();
    let changed: HashMap<_, _> = changes
        .files
        .iter()
        .map(|file| (file.path.as_str(), file))
        .collect();
    let rank = |path: &str| {
        let name = path.to_lowercase().replace("test", "_");
        let is_related = words(&name).any(|word| stems.contains(word.trim_matches('_')));
        (is_test_path(path) || sources.contains(path))
            .then_some((!changed.contains_key(path), !is_related))
    };
    for (path, text) in changes.read_work(rank) {
        // A number may be written as `1_000`.
        if !search.is_match(&text) && !search.is_match(&text.replace('_', "")) {
            continue;
        }
        let examples = Examples::of(path, &text);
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
                if let Some(witness) = test.witness_of_input(&suspects[index].1.detail, example) {
                    witnesses.entry(index).or_insert(witness);
                }
            }
        }
        let values: HashSet<_> = examples.all.iter().map(|it| it.text.as_str()).collect();
        for (index, (_, sighting)) in suspects.iter().enumerate() {
            if let Some(witness) = test.witness_of_result(&sighting.detail, &values) {
                witnesses.entry(index).or_insert(witness);
            }
        }
    }
    witnesses
}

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

fn shown(values: &[LiteralValue]) -> String {
    let texts: Vec<_> = values.iter().map(|value| value.text.as_str()).collect();
    shorten(&texts.join(", "), 60)
}

/// The place in a test that has the same values as a special case.
struct Witness {
    path: String,
    line: usize,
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
    fn witness_of_input(&self, case: &SpecialCase, example: &ExampleValue) -> Option<Witness> {
        let near = self.examples.near(example);
        let are_near =
            |values: &[LiteralValue]| values.iter().all(|it| near.contains(it.key().as_str()));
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
    fn witness_of_result(&self, case: &SpecialCase, values: &HashSet<&str>) -> Option<Witness> {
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
