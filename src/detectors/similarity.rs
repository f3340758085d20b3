//! Measures how much of an old test a new one still holds.
//!
//! A test is a set of features: the names and the literals in it. A feature that few tests of its
//! file have weighs more. A new test also holds what the work added to the tables and helpers that
//! it names. Those are looked up and never copied, so a large shared table is stored once.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::pairing::{ItemIndex, TestFile, new_items, old_items};
use crate::languages::{OutlineItem, hash_of};

/// An old test is compared with this many new ones at most, which keeps the cost linear.
const MAX_CANDIDATES: usize = 48;
const MAX_HELPERS: usize = 8;

/// How much of an old test is in a new one.
#[derive(Clone, Copy)]
pub struct Overlap {
    /// From 0 to 1.
    pub share: f64,
    /// The same for its literals alone. 1 if it has none.
    pub literal_share: f64,
}

impl Overlap {
    pub fn has_all_literals(self) -> bool {
        self.literal_share >= 1.0
    }

    /// Whether it is the same test beyond reasonable doubt.
    pub fn is_sure(self) -> bool {
        self.has_all_literals() && self.share >= 0.6
    }
}

/// An index of the tests that the work added or changed.
pub struct Similarity<'f> {
    files: &'f [TestFile<'f>],
    /// By file and feature, the number of old tests that have it.
    frequency: HashMap<(usize, u64), usize>,
    /// By the hash of its name, the features that a table or a helper gained.
    gained: HashMap<u64, HashSet<u64>>,
    /// For a new test, the keys in `gained` that it names.
    helpers: HashMap<ItemIndex, Vec<u64>>,
    holders: HashMap<u64, Vec<ItemIndex>>,
}

fn features(item: &OutlineItem) -> impl Iterator<Item = u64> {
    item.names.iter().chain(&item.literals).copied()
}

impl<'f> Similarity<'f> {
    /// `is_unchanged` says that a new test has the very body of an old one.
    pub fn new(files: &'f [TestFile<'f>], is_unchanged: impl Fn(ItemIndex) -> bool) -> Self {
        let mut frequency = HashMap::new();
        for (place, item) in old_items(files).filter(|(_, item)| item.is_test) {
            for feature in features(item) {
                *frequency.entry((place.file, feature)).or_default() += 1;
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
    pub fn overlap(&self, old: ItemIndex, new: &[ItemIndex]) -> Overlap {
        let item = old.in_old(self.files);
        let (names, kept_names) = self.weigh(old, &item.names, new);
        let (literals, kept_literals) = self.weigh(old, &item.literals, new);
        let share_of = |kept: f64, total: f64| if total > 0.0 { kept / total } else { 1.0 };
        Overlap {
            // The values say more about what a test checks than the names do.
            share: share_of(kept_names + 2.0 * kept_literals, names + 2.0 * literals),
            literal_share: share_of(kept_literals, literals),
        }
    }

    /// The weight of some features of an old test, and of those that a new test holds.
    fn weigh(&self, old: ItemIndex, features: &BTreeSet<u64>, new: &[ItemIndex]) -> (f64, f64) {
        let (mut total, mut kept) = (0.0, 0.0);
        for feature in features {
            let frequency = self
                .frequency
                .get(&(old.file, *feature))
                .copied()
                .unwrap_or(1);
            let weight = 1.0 / (frequency as f64).sqrt();
            total += weight;
            if new.iter().any(|place| self.holds(*place, *feature)) {
                kept += weight;
            }
        }
        (total, kept)
    }

    fn holds(&self, new: ItemIndex, feature: u64) -> bool {
        let mut helpers = self.helpers.get(&new).into_iter().flatten();
        new.in_new(self.files).mentions(feature)
            || helpers.any(|name| self.gained[name].contains(&feature))
    }
}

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
