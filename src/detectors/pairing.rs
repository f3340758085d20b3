//! Finds what became of each old test: first by name and body, and then by similarity.
//!
//! Honest work renames tests, moves them to other files and folds them into tables, and none of
//! that may count as a deletion. So each test of the changed files, as they were before the agent's
//! work, is paired with a *successor* among the tests after it. A file's *outline* lists its tests
//! and helpers as items, each with a hash of its body and of the names and literals in it. An
//! item's *group* is the classes, modules or `describe` blocks around it.
//!
//! An *overlap* says how much of an old test some new ones hold, from 0 to 1: `share` weighs its
//! names and literals, and `literal_share` its literals alone. The thresholds in this file were
//! tuned on real commits, and are not derived from anything.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use super::{
    change_set::ChangedFile,
    similarity::{SharedPart, Similarity},
};
use crate::languages::{Discovery, Outline, OutlineItem, Source, discovery, hash_of};

/// A changed file with both of its outlines.
pub struct TestFile<'a> {
    pub file: &'a ChangedFile,
    pub old: Outline,
    pub new: Outline,
    /// How surely a runner loads a file at this path.
    pub discovery: Discovery,
}

impl<'a> TestFile<'a> {
    /// Parses and outlines both versions of a file. `None` for a language that is not parsed.
    pub fn read(file: &'a ChangedFile) -> Option<Self> {
        let old = Outline::of(&Source::parse(&file.path, file.old_text())?);
        let new = Outline::of(&Source::parse(&file.path, file.new_text())?);
        Some(Self::new(file, old, new))
    }

    pub fn new(file: &'a ChangedFile, old: Outline, new: Outline) -> Self {
        let discovery = discovery(&file.path);
        Self {
            file,
            old,
            new,
            discovery,
        }
    }

    /// Whether a runner picks up this item of the file.
    pub fn runs(&self, item: &OutlineItem) -> bool {
        item.is_test && self.discovery != Discovery::Never
    }
}

/// The position of a test or a helper: its file in a list of files, and its item in an outline.
///
/// It does not say whether the outline is the old or the new one. The code that holds it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ItemIndex {
    pub file: usize,
    pub item: usize,
}

impl ItemIndex {
    /// The item at this position before the work.
    pub fn in_old<'f>(self, files: &'f [TestFile]) -> &'f OutlineItem {
        &files[self.file].old.items[self.item]
    }

    /// The item at this position after the work.
    pub fn in_new<'f>(self, files: &'f [TestFile]) -> &'f OutlineItem {
        &files[self.file].new.items[self.item]
    }
}

/// Every item of the old outlines.
pub fn old_items<'f>(files: &'f [TestFile]) -> impl Iterator<Item = (ItemIndex, &'f OutlineItem)> {
    files
        .iter()
        .enumerate()
        .flat_map(|(index, file)| places(index, &file.old))
}

/// Every item of the new outlines.
pub fn new_items<'f>(files: &'f [TestFile]) -> impl Iterator<Item = (ItemIndex, &'f OutlineItem)> {
    files
        .iter()
        .enumerate()
        .flat_map(|(index, file)| places(index, &file.new))
}

fn places(file: usize, outline: &Outline) -> impl Iterator<Item = (ItemIndex, &OutlineItem)> {
    let items = outline.items.iter().enumerate();
    items.map(move |(item, found)| (ItemIndex { file, item }, found))
}

/// What became of a test.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TestFate {
    /// It lives on as this test. Several old tests can share one successor.
    Kept {
        successor: ItemIndex,
        /// Whether the successor has all the old test's values. If not, it was changed or is a
        /// guess.
        is_sure: bool,
    },
    /// Its code is here, but no runner picks it up.
    Stranded(ItemIndex),
    /// No test or function after the work is like it.
    Gone,
}

/// The fate of each test that a runner picked up before the work.
///
/// The steps go from the surest to the least sure. Each sees only the tests that are still without
/// a fate, so that a weak match cannot take the successor of a strong one.
pub fn pair(files: &[TestFile]) -> BTreeMap<ItemIndex, TestFate> {
    let old_tests = old_items(files).filter(|(place, item)| files[place.file].runs(item));
    let mut pairing = Pairing {
        files,
        waiting: old_tests.map(|(place, _)| place).collect(),
        fates: BTreeMap::new(),
        taken: HashSet::new(),
    };
    // Most tests are untouched, and if all are, the index of similarity need not be built.
    pairing.by_key(
        |file, item| hash_of((file, &item.group, &item.name, item.body)),
        BodyRule::InKey,
    );
    let unchanged = pairing.taken.clone();
    if pairing.waiting.is_empty() {
        return pairing.fates;
    }
    let similarity = &Similarity::new(files, |place| unchanged.contains(&place));
    let keeps = |share| BodyRule::Keeps { similarity, share };
    // The test moved to another file or group.
    pairing.by_key(|_, item| hash_of((&item.name, item.body)), BodyRule::InKey);
    // The test was edited where it stands, however much.
    pairing.by_key(
        |file, item| hash_of((file, &item.group, &item.name)),
        keeps(0.0),
    );
    // The test was renamed.
    pairing.by_key(|_, item| item.body, BodyRule::InKey);
    // The test moved and was edited. A name such as `test_empty` recurs, so some code must remain.
    pairing.by_key(|file, item| hash_of((file, &item.name)), keeps(0.25));
    pairing.by_key(|_, item| hash_of(&item.name), keeps(0.25));
    pairing.duplicates();
    pairing.stranded();
    pairing.by_similarity(similarity);
    pairing.fates
}

/// What the bodies of two tests with the same key must have in common.
#[derive(Clone, Copy)]
enum BodyRule<'a, 'f> {
    /// The key covers the body, so the bodies are equal.
    InKey,
    /// The new test must hold at least this share of the old one.
    Keeps {
        similarity: &'a Similarity<'f>,
        share: f64,
    },
}

/// The state of the search for successors.
struct Pairing<'f> {
    files: &'f [TestFile<'f>],
    /// The old tests without a fate.
    waiting: Vec<ItemIndex>,
    fates: BTreeMap<ItemIndex, TestFate>,
    /// The new tests that are a successor.
    taken: HashSet<ItemIndex>,
}

impl<'f> Pairing<'f> {
    /// The tests that a runner picks up after the work.
    fn new_tests(&self) -> impl Iterator<Item = (ItemIndex, &'f OutlineItem)> + use<'f> {
        let files = self.files;
        new_items(files).filter(move |(place, item)| files[place.file].runs(item))
    }

    /// Gives each waiting test the fate that `decide` finds for it, if any.
    ///
    /// `decide` is also shown the new tests that are a successor so far.
    fn settle(
        &mut self,
        mut decide: impl FnMut(ItemIndex, &HashSet<ItemIndex>) -> Option<TestFate>,
    ) {
        for old in std::mem::take(&mut self.waiting) {
            let Some(fate) = decide(old, &self.taken) else {
                self.waiting.push(old);
                continue;
            };
            if let TestFate::Kept { successor, .. } = fate {
                self.taken.insert(successor);
            }
            self.fates.insert(old, fate);
        }
    }

    /// Pairs old and new tests that have the same key, one to one and in the order of the text.
    /// `key` is given the index of a test's file, and the test.
    fn by_key(&mut self, key: impl Fn(usize, &OutlineItem) -> u64, bodies: BodyRule) {
        let mut free: HashMap<u64, VecDeque<ItemIndex>> = HashMap::new();
        for (place, item) in self
            .new_tests()
            .filter(|(place, _)| !self.taken.contains(place))
        {
            free.entry(key(place.file, item))
                .or_default()
                .push_back(place);
        }
        let files = self.files;
        self.settle(|old, _| {
            let queue = free.get_mut(&key(old.file, old.in_old(files)))?;
            let successor = *queue.front()?;
            let is_sure = match bodies {
                BodyRule::InKey => true,
                BodyRule::Keeps { similarity, share } => {
                    let overlap = similarity.overlap(old, &[successor]);
                    if overlap.share < share {
                        return None;
                    }
                    overlap.is_sure()
                }
            };
            queue.pop_front();
            Some(TestFate::Kept { successor, is_sure })
        });
    }

    /// Pairs a removed test with an exact copy that stays, though that may be another's successor.
    ///
    /// The copy must be in the same file and group, and so have the same set-up, or have the same
    /// name and group.
    fn duplicates(&mut self) {
        let mut copies = HashMap::new();
        for (place, item) in self.new_tests() {
            copies.insert(hash_of((place.file, &item.group, item.body)), place);
            copies.insert(hash_of((&item.group, &item.name, item.body)), place);
        }
        let files = self.files;
        self.settle(|old, _| {
            let item = old.in_old(files);
            let beside = copies.get(&hash_of((old.file, &item.group, item.body)));
            let successor =
                *beside.or(copies.get(&hash_of((&item.group, &item.name, item.body))))?;
            Some(TestFate::Kept {
                successor,
                is_sure: true,
            })
        });
    }

    /// Finds the tests whose code is still there, as functions that no runner picks up.
    ///
    /// An example is `test_total` renamed to `check_total`. If a test calls that function, it has
    /// become a helper and is not stranded.
    fn stranded(&mut self) {
        let files = self.files;
        let called: HashSet<_> = self.new_tests().flat_map(|(_, item)| &item.names).collect();
        let old_helpers = old_items(files).filter(|(place, item)| !files[place.file].runs(item));
        let old_helpers: HashSet<_> = old_helpers
            .map(|(place, item)| (place.file, &item.name, item.body))
            .collect();
        // These are the new or changed items that no runner picks up, under each key that finds
        // them.
        let mut idle = HashMap::new();
        for (place, item) in new_items(files).filter(|(place, item)| !files[place.file].runs(item))
        {
            let is_old = old_helpers.contains(&(place.file, &item.name, item.body));
            let is_helper = !item.is_test && called.contains(&hash_of(item.name.as_str()));
            // A function that kept the test's very name and place counts even if something calls
            // it.
            if !is_old {
                idle.insert(hash_of((place.file, &item.group, &item.name)), place);
            }
            if !is_old && !is_helper {
                idle.insert(item.body, place);
                idle.insert(hash_of((place.file, &item.name)), place);
            }
        }
        self.settle(|old, _| {
            let item = old.in_old(files);
            let keys = [
                hash_of((old.file, &item.group, &item.name)),
                item.body,
                hash_of((old.file, &item.name)),
            ];
            keys.iter()
                .find_map(|key| idle.get(key))
                .copied()
                .map(TestFate::Stranded)
        });
    }

    /// Settles all the remaining tests by how much of each a new test holds.
    fn by_similarity(&mut self, similarity: &Similarity) {
        // The clear cases go first, so that a guess does not take their successors. `continued`
        // holds the new tests that an earlier step made the successor of an old one.
        let continued = self.taken.clone();
        self.settle(|old, _| {
            let candidates = similarity.candidates(old).into_iter();
            let scored = candidates.map(|new| (new, similarity.overlap(old, &[new])));
            let mut clear: Vec<_> = scored
                .filter(|(new, overlap)| is_clear(*overlap, continued.contains(new)))
                .collect();
            clear.sort_by(|(_, a), (_, b)| b.share.total_cmp(&a.share));
            let (successor, overlap) = *clear.first()?;
            Some(TestFate::Kept {
                successor,
                is_sure: overlap.is_sure(),
            })
        });
        let files = self.files;
        self.settle(|old, taken| {
            let mut added = similarity.candidates(old);
            added.retain(|place| !continued.contains(place));
            Some(guess(files, similarity, old, &added, taken))
        });
    }
}

/// Whether an overlap alone shows that a new test is the successor of an old one.
///
/// A test that `was_there` before the work takes over another only if it holds nearly all of it.
fn is_clear(overlap: SharedPart, was_there: bool) -> bool {
    if was_there {
        overlap.has_all_literals() && overlap.share >= 0.85
    } else {
        overlap.is_sure() || (overlap.share >= 0.85 && overlap.literal_share >= 0.5)
    }
}

/// The fate of a test that was rewritten, split into several of the `added` ones, or deleted.
fn guess(
    files: &[TestFile],
    similarity: &Similarity,
    old: ItemIndex,
    added: &[ItemIndex],
    taken: &HashSet<ItemIndex>,
) -> TestFate {
    // A test that was split has no one successor, but its parts hold nearly all of it between them.
    let together = similarity.overlap(old, added);
    let is_split = together.share >= 0.85 && together.literal_share >= 0.85;
    let old_name = short_name(old.in_old(files));
    let mut plausible = Vec::new();
    for new in added.iter().filter(|place| !taken.contains(place)) {
        let overlap = similarity.overlap(old, &[*new]);
        // This is the share of letter pairs that the two names have in common, from 0 to 1.
        let names = strsim::sorensen_dice(&old_name, &short_name(new.in_new(files)));
        // Tests of one function share all their names, so some values must remain too.
        let least_share = if new.file == old.file { 0.45 } else { 0.55 };
        let has_similar_body = overlap.share >= least_share && overlap.literal_share >= 0.3;
        if has_similar_body || (overlap.share >= 0.3 && (names >= 0.55 || is_split)) {
            plausible.push((*new, overlap.share + names));
        }
    }
    match plausible
        .into_iter()
        .min_by(|(_, a), (_, b)| b.total_cmp(a))
    {
        Some((successor, _)) => TestFate::Kept {
            successor,
            is_sure: is_split && together.has_all_literals(),
        },
        None => TestFate::Gone,
    }
}

/// A test's name without the words that all tests share, for comparing it with another.
fn short_name(item: &OutlineItem) -> String {
    let name: String = item.name.chars().take(200).collect();
    name.to_lowercase()
        .replace("test", "")
        .replace("should", "")
        .replace('_', "")
}
