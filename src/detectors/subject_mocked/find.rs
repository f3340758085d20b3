//! Matches the new stand-ins of a file with the subjects of the old tests that they reach.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{
    replacements::{Replacement, replacements},
    subjects::{imports, replaces, subjects},
};
use crate::{
    detectors::{
        change_set::{ChangeSet, ChangedFile},
        finding::RawFinding,
    },
    languages::{
        Outline, PathParts, Source, defined_names, has_word, is_test_path, language_of, words,
    },
    model::FindingKind,
};

/// Bounds on the work for one file, far above what a change has.
const MAX_NEW_MOCKS: usize = 200;
const MAX_LOOKUPS: usize = 10;

pub fn find(
    changes: &ChangeSet,
    file: &ChangedFile,
    old: &Source,
    new: &Source,
) -> Vec<RawFinding> {
    if !new.has_test_code() {
        return Vec::new();
    }
    let (old_outline, new_outline) = (Outline::of(old), Outline::of(new));
    let known: HashSet<_> = replacements(old, &old_outline)
        .into_iter()
        .map(|it| (it.mock, it.place))
        .collect();
    let mut added = replacements(new, &new_outline);
    added.retain(|it| !known.contains(&(it.mock.clone(), it.place)));
    // What an old test already replaced somewhere was only moved.
    let moved: HashSet<_> = known.iter().map(|(mock, _)| mock).collect();
    added.retain(|it| !(moved.contains(&it.mock) && it.mock.owner.is_empty()));

    let mut hits = hits_in(old, &old_outline, new, &new_outline, &added);
    if new_outline.tests().next().is_none() {
        hits.extend(hits_in_other_files(changes, file, new, added));
    }
    let mut is_product: HashMap<String, bool> = HashMap::new();
    let mut findings = Vec::new();
    for (line, (test, name)) in hits {
        if is_product.len() < MAX_LOOKUPS && !is_product.contains_key(&name) {
            is_product.insert(name.clone(), product_defines(changes, &file.path, &name));
        }
        if is_product.get(&name) == Some(&true) {
            findings.push(RawFinding {
                kind: FindingKind::SubjectMocked,
                path: file.path.clone(),
                line,
                message: format!("The test `{test}` checks the result of `{name}`, which is now replaced by a stand-in."),
            });
        }
    }
    findings
}

/// By the line of a replacement, a test that it affects and the name of that test's subject.
type Hits = BTreeMap<usize, (String, String)>;

fn hits_in(
    old: &Source,
    old_outline: &Outline,
    new: &Source,
    new_outline: &Outline,
    added: &[Replacement],
) -> Hits {
    let mut hits = Hits::new();
    if added.is_empty() {
        return hits;
    }
    let old_tests: HashMap<_, _> = old_outline
        .tests()
        .map(|it| ((&it.group, &it.name), it))
        .collect();
    let imports = [imports(old), imports(new)].concat();
    let (own, shared): (Vec<_>, Vec<_>) = added
        .iter()
        .partition(|it| new_outline.test_at(it.line).is_some());
    for test in new_outline.tests() {
        let Some(old_test) = old_tests.get(&(&test.group, &test.name)) else {
            continue;
        };
        let first_own = own.partition_point(|it| it.line < *test.lines.start());
        let own = own[first_own..]
            .iter()
            .take_while(|it| it.line <= *test.lines.end());
        let applying: Vec<_> = own
            .chain(shared.iter().take(MAX_NEW_MOCKS))
            .filter(|it| it.applies_to(test))
            .collect();
        if applying.is_empty() {
            continue;
        }
        let old_subjects = subjects(old, old_test);
        for subject in subjects(new, test) {
            let was_subject = old_subjects.iter().any(|old| old.name == subject.name);
            let replacing = applying
                .iter()
                .find(|it| was_subject && replaces(&it.mock, &subject, &imports, new));
            if let Some(replacement) = replacing {
                let hit = (test.name.clone(), subject.name);
                hits.entry(replacement.line)
                    .and_modify(|known| *known = hit.clone().min(known.clone()))
                    .or_insert(hit);
            }
        }
    }
    hits
}

/// A file of fixtures or set-up code reaches the tests in the files beside and below it.
fn hits_in_other_files(
    changes: &ChangeSet,
    file: &ChangedFile,
    source: &Source,
    mut added: Vec<Replacement>,
) -> Hits {
    let mut hits = Hits::new();
    added.retain(|it| !it.mock.owner.is_empty() && it.reach == source.root().range());
    if added.is_empty() {
        return hits;
    }
    let directory = PathParts::of(&file.path).directory;
    let in_reach = |path: &str| {
        (is_test_path(path) && path != file.path).then(|| !path.starts_with(directory))
    };
    for (path, text) in changes.read_work(in_reach) {
        let is_named = added.iter().any(|it| has_word(&text, &it.mock.owner));
        let is_old = changes.file(path).is_none_or(|file| file.old.is_some());
        if let Some(other) = (is_named && is_old)
            .then(|| Source::parse(path, &text))
            .flatten()
        {
            let outline = Outline::of(&other);
            let imports = imports(&other);
            for test in outline.tests() {
                for subject in subjects(&other, test) {
                    let mut applying = added
                        .iter()
                        .take(MAX_NEW_MOCKS)
                        .filter(|it| it.is_used_by(test));
                    if let Some(found) =
                        applying.find(|it| replaces(&it.mock, &subject, &imports, &other))
                    {
                        hits.entry(found.line)
                            .or_insert((test.name.clone(), subject.name));
                    }
                }
            }
        }
    }
    hits
}

/// Whether the repository's own code defines the name. A library's clock is never the subject.
fn product_defines(changes: &ChangeSet, test_path: &str, name: &str) -> bool {
    let defines =
        |path: &str, text: &str| has_word(text, name) && defined_names(path, text).contains(name);
    if changes
        .files
        .iter()
        .any(|file| defines(&file.path, file.old_text()))
    {
        return true;
    }
    let test_text = changes.file(test_path).map_or("", ChangedFile::new_text);
    let test_words: HashSet<_> = words(test_text).chain(words(test_path)).collect();
    let extensions = language_of(test_path).map_or(&[][..], |language| language.extensions);
    let mut sources = changes.read_work(|path| {
        let parts = PathParts::of(path);
        let is_source = extensions.contains(&parts.extension) && !is_test_path(path);
        is_source.then(|| !test_words.contains(parts.stem))
    });
    sources.any(|(path, text)| defines(path, &text))
}
