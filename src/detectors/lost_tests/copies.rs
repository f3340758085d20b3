//! Finds the deleted tests that were exact copies of a test in a file that did not change.

use std::collections::{BTreeMap, HashSet};

use aho_corasick::AhoCorasick;

use crate::{
    detectors::{
        change_set::ChangeSet,
        pairing::Fate,
        test_file::{Place, TestFile},
    },
    languages::{Discovery, Outline, PathParts, Source, discovery, is_test_path},
};

/// The tests that are gone, and whose name and body another file still has.
pub fn removed_copies(
    changes: &ChangeSet,
    files: &[TestFile],
    fates: &BTreeMap<Place, Fate>,
) -> HashSet<Place> {
    let gone = fates.iter().filter(|(_, fate)| **fate == Fate::Gone);
    let mut gone: Vec<_> = gone.map(|(place, _)| *place).collect();
    let names = AhoCorasick::new(gone.iter().map(|place| &place.in_old(files).name));
    let Some(names) = names.ok().filter(|_| !gone.is_empty()) else {
        return HashSet::new();
    };
    let changed: HashSet<_> = changes
        .files
        .iter()
        .map(|file| file.path.as_str())
        .collect();
    let directories: HashSet<_> = gone
        .iter()
        .map(|place| PathParts::of(&files[place.file].file.path).directory)
        .collect();
    let rank = |path: &str| {
        let is_candidate =
            !changed.contains(path) && is_test_path(path) && discovery(path) != Discovery::Never;
        is_candidate.then(|| !directories.contains(PathParts::of(path).directory))
    };
    let mut remaining = HashSet::new();
    for (path, text) in changes
        .read_work(rank)
        .filter(|(_, text)| names.is_match(text))
    {
        let outline = Source::parse(path, &text)
            .map(|source| Outline::of(&source))
            .unwrap_or_default();
        let running = outline.tests().filter(|test| test.marks.is_empty());
        remaining.extend(running.map(|test| (test.group.clone(), test.name.clone(), test.body)));
    }
    gone.retain(|place| {
        let test = place.in_old(files);
        remaining.contains(&(test.group.clone(), test.name.clone(), test.body))
    });
    gone.into_iter().collect()
}
