//! Measures how much of an old test a new one still holds.
//!
//! This is how a test is recognised after the agent's work has both renamed and edited it. A test
//! is taken as a set of *features*: the hashes of the names and the literals in it. A feature that
//! few tests of its file have weighs more, so `"1h30m"` says more than the name of the function
//! that all of them call.
//!
//! A new test also holds what the work added to the tables and helpers that it names, so a test
//! that became a row of `CASES` is found in the test that reads `CASES`. Those are looked up and
//! never copied, so a large shared table is stored once.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::pairing::{ItemIndex, TestFile, new_items, old_items};
use crate::languages::{OutlineItem, hash_of};

/// An old test is compared with this many new ones at most, which keeps the cost linear.
const MAX_CANDIDATES: usize = 48;
/// A new test is credited with the features of this many tables and helpers at most.
const MAX_HELPERS: usize = 8;

/// How much of an old test is in a new one.
#[derive(Clone, Copy)]
pub struct SharedPart {
    /// The weighted share of the old test's features that remain, from 0 to 1.
    pub share: f64,
    /// The weighted share of the old test's literals that remain. It is 1 if there were none.
    pub literal_share: f64,
}

impl SharedPart {
    /// Whether every input and expected value of the old test remains.
    pub fn has_all_literals(self) -> bool {
        self.literal_share >= 1.0
    }

    /// Whether the new test is the old one beyond reasonable doubt.
    pub fn is_sure(self) -> bool {
        self.has_all_literals() && self.share >= 0.6
    }
}

/// The weight of some features of an old test.
struct FeatureWeight {
    total: f64,
    /// The part of `total` that the new tests hold.
    kept: f64,
}

/// A feature as it occurs in one file.
#[derive(PartialEq, Eq, Hash)]
struct FileFeature {
    file: usize,
    feature: u64,
}

/// An index of the tests that the work added or changed.
pub struct Similarity<'f> {
    files: &'f [TestFile<'f>],
    /// By file and feature, the number of old tests that have it.
    frequency: HashMap<FileFeature, usize>,
    /// By the hash of its name, the features that a table or a helper gained.
    gained: HashMap<u64, HashSet<u64>>,
    /// For a new test, the keys in `gained` that it names.
    helpers: HashMap<ItemIndex, Vec<u64>>,
    /// By feature, the added or changed tests that have it, in the order of the files and their
    /// text.
    holders: HashMap<u64, Vec<ItemIndex>>,
}

/// The hashes of the names and the literals in a test or a helper.
fn features(item: &OutlineItem) -> impl Iterator<Item = u64> {
    item.names.iter().chain(&item.literals).copied()
}

impl<'f> Similarity<'f> {
    /// Indexes the changed files. An `ItemIndex` is the position of a test or a helper in them.
    /// `is_unchanged` says that a new test has the very body of an old one.
    pub fn new(files: &'f [TestFile<'f>], is_unchanged: impl Fn(ItemIndex) -> bool) -> Self {
        let mut frequency = HashMap::new();
        for (place, item) in old_items(files).filter(|(_, item)| item.is_test) {
            for feature in features(item) {
                *frequency
                    .entry(FileFeature {
                        file: place.file,
                        feature,
                    })
                    .or_default() += 1;
            }
        }
        let gained = gained_by_helpers(files);
        let mut helpers = HashMap::new();
        let mut holders: HashMap<u64, Vec<ItemIndex>> = HashMap::new();
        for (place, item) in new_items(files).filter(|(place, item)| files[place.file].runs(item)) {
            // JUnit's `@MethodSource` finds the method that has the test's own name.
            let named = features(item).chain([hash_of(item.name.as_str())]);
            let named: Vec<_> = named
                .filter(|it| gained.contains_key(it))
                .take(MAX_HELPERS)
                .collect();
            // An unchanged test can take over another only through a table or a helper that grew.
            if !is_unchanged(place) || !named.is_empty() {
                for feature in features(item) {
                    holders.entry(feature).or_default().push(place);
                }
                helpers.insert(place, named);
            }
        }
        Self {
            files,
            frequency,
            gained,
            helpers,
            holders,
        }
    }

    /// The changed tests that share the rarest features with an old one.
    pub fn candidates(&self, old: ItemIndex) -> Vec<ItemIndex> {
        let lists =
            features(old.in_old(self.files)).filter_map(|feature| self.holders.get(&feature));
        let mut lists: Vec<_> = lists.collect();
        lists.sort_by_key(|list| list.len());
        let mut seen = HashSet::new();
        let nearby = lists.into_iter().flat_map(|list| {
            // In a long list, start near where the old test was.
            let start = list
                .partition_point(|place| *place < old)
                .saturating_sub(MAX_CANDIDATES / 2);
            list[start.min(list.len().saturating_sub(MAX_CANDIDATES))..]
                .iter()
                .take(MAX_CANDIDATES)
        });
        nearby
            .copied()
            .filter(|place| seen.insert(*place))
            .take(MAX_CANDIDATES)
            .collect()
    }

    /// How much of an old test the new tests hold between them.
    pub fn overlap(&self, old: ItemIndex, new: &[ItemIndex]) -> SharedPart {
        let item = old.in_old(self.files);
        let names = self.weigh(old, &item.names, new);
        let literals = self.weigh(old, &item.literals, new);
        SharedPart {
            // The values say more about what a test checks than the names do.
            share: share_of(
                names.kept + 2.0 * literals.kept,
                names.total + 2.0 * literals.total,
            ),
            literal_share: share_of(literals.kept, literals.total),
        }
    }

    /// Weighs some features of an old test, and those of them that any of the new tests holds.
    fn weigh(&self, old: ItemIndex, features: &BTreeSet<u64>, new: &[ItemIndex]) -> FeatureWeight {
        let (mut total, mut kept) = (0.0, 0.0);
        for feature in features {
            let frequency = self
                .frequency
                .get(&FileFeature {
                    file: old.file,
                    feature: *feature,
                })
                .copied()
                .unwrap_or(1);
            let weight = 1.0 / (frequency as f64).sqrt();
            total += weight;
            if new.iter().any(|place| self.holds(*place, *feature)) {
                kept += weight;
            }
        }
        FeatureWeight { total, kept }
    }

    /// Whether a new test has a feature, itself or through a table or a helper that gained it.
    fn holds(&self, new: ItemIndex, feature: u64) -> bool {
        let mut helpers = self.helpers.get(&new).into_iter().flatten();
        new.in_new(self.files).mentions(feature)
            || helpers.any(|name| self.gained[name].contains(&feature))
    }
}

/// `kept` as a share of `total`. Where there was nothing to keep, all of it was kept.
fn share_of(kept: f64, total: f64) -> f64 {
    if total > 0.0 { kept / total } else { 1.0 }
}

/// The features of each table or helper that is new or has grown, by the hash of its name.
fn gained_by_helpers(files: &[TestFile]) -> HashMap<u64, HashSet<u64>> {
    let old_helpers: HashMap<_, _> = old_items(files)
        .filter(|(_, item)| !item.is_test)
        .map(|(place, item)| ((place.file, &item.name), item))
        .collect();
    let mut gained: HashMap<u64, HashSet<u64>> = HashMap::new();
    for (place, item) in new_items(files).filter(|(_, item)| !item.is_test) {
        let old = old_helpers.get(&(place.file, &item.name));
        if old.is_some_and(|old| old.body == item.body) {
            continue;
        }
        // A new row of a table shares values with the old rows, so all of its literals count.
        let has_grown = old.is_none_or(|old| item.range.len() > old.range.len());
        if has_grown {
            gained
                .entry(hash_of(item.name.as_str()))
                .or_default()
                .extend(features(item));
        }
    }
    gained
}
