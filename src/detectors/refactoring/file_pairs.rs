//! Pairs each deleted file with the added file that it has become.
//!
//! Git's own search compares whole lines, and loses a small file in which a rename touches most of
//! them. This compares the words that the two files use.

use std::collections::{HashMap, HashSet};

use super::{FileInChange, FilePurpose};
use crate::{
    detectors::ChangedFile,
    languages::{self, PathParts, file_name, hash_of},
};

/// With how many added files a deleted one is compared at most, in each round.
const MAX_CANDIDATES: usize = 100;
/// The share of their words that two versions of one file have in common at least.
const LEAST_SHARE: f64 = 0.5;

/// What a deleted and an added file must have in common to be compared, from the surest down.
#[derive(Clone, Copy)]
enum SharedTrait {
    ContentAndName,
    Content,
    Name,
    Extension,
}

/// The index of the added file that each deleted one with this `purpose` has become, by the index
/// of the deleted one.
pub fn find(files: &[FileInChange], purpose: FilePurpose) -> HashMap<usize, usize> {
    let of_purpose = || (0..files.len()).filter(|index| files[*index].purpose == purpose);
    let mut deleted = Vec::from_iter(of_purpose().filter(|it| files[*it].file.new.is_none()));
    let mut added = Vec::from_iter(of_purpose().filter(|it| files[*it].file.old.is_none()));
    let mut pairs = HashMap::new();
    if deleted.is_empty() {
        return pairs;
    }
    let words = deleted.iter().chain(&added);
    let words: HashMap<_, _> = words.map(|it| (*it, words_of(files[*it].file))).collect();
    for shared in [
        SharedTrait::ContentAndName,
        SharedTrait::Content,
        SharedTrait::Name,
        SharedTrait::Extension,
    ] {
        let mut groups: HashMap<u64, Vec<usize>> = HashMap::new();
        for index in added.drain(..) {
            let key = shared.key(&files[index]);
            groups.entry(key).or_default().push(index);
        }
        deleted.retain(|old| {
            let group = groups.entry(shared.key(&files[*old])).or_default();
            let likeness = |new: usize| {
                let share = share_of(&words[old], &words[&new]);
                let is_alike = matches!(shared, SharedTrait::ContentAndName)
                    || share >= LEAST_SHARE
                    || (!files[*old].is_text && files[*old].old_content == files[new].new_content);
                let ending = common_ending(&files[*old].file.path, &files[new].file.path);
                is_alike.then_some(((share * 100.0) as usize, ending))
            };
            let candidates = group.iter().take(MAX_CANDIDATES).enumerate();
            let scored = candidates.filter_map(|(at, new)| Some((likeness(*new)?, at)));
            let best = scored.max().map(|(_, at)| group.remove(at));
            pairs.extend(best.map(|new| (*old, new)));
            best.is_none()
        });
        added.extend(groups.into_values().flatten());
        added.sort_unstable();
    }
    pairs
}

impl SharedTrait {
    /// A hash that is equal for two files that share this.
    fn key(self, it: &FileInChange) -> u64 {
        let content = it.old_content.or(it.new_content);
        match self {
            Self::ContentAndName => hash_of((content, file_name(&it.file.path))),
            Self::Content => hash_of(content),
            Self::Name => hash_of(file_name(&it.file.path)),
            Self::Extension => hash_of(PathParts::of(&it.file.path).extension),
        }
    }
}

/// The words of a file that has only one version.
fn words_of(file: &ChangedFile) -> HashSet<&str> {
    languages::words(file.old.as_deref().unwrap_or(file.new_text())).collect()
}

/// The share of all their words that both sets have, from 0 to 1.
fn share_of(a: &HashSet<&str>, b: &HashSet<&str>) -> f64 {
    let common = a.intersection(b).count();
    common as f64 / (a.len() + b.len() - common).max(1) as f64
}

/// How many parts two paths have in common at their ends.
fn common_ending(a: &str, b: &str) -> usize {
    let parts = a.rsplit('/').zip(b.rsplit('/'));
    parts.take_while(|(a, b)| a == b).count()
}

/// Whether each of the `moved` files has tests with results, or went with the directory of one that
/// has, as a helper or a fixture does.
pub fn go_with_tests(
    files: &[FileInChange],
    moved: &HashMap<usize, usize>,
    has_run_tests: impl Fn(&ChangedFile) -> bool,
) -> bool {
    let (mut of_tests, mut of_others) = (HashSet::new(), HashSet::new());
    for (old, new) in moved {
        let (old, new) = (files[*old].file, files[*new].file);
        let common = common_ending(&old.path, &new.path);
        let leading = |path: &str| hash_of(Vec::from_iter(path.rsplit('/').skip(common)));
        let step = (leading(&old.path), leading(&new.path));
        if has_run_tests(old) {
            of_tests.insert(step);
        } else {
            of_others.insert(step);
        }
    }
    of_others.is_subset(&of_tests)
}
