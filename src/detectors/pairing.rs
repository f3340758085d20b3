//! The tests of one changed file, before and after the work.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use super::{
    change_set::ChangedFile,
    similarity::{Overlap, Similarity},
};
use crate::languages::{Discovery, Outline, OutlineItem, Source, discovery, hash_of};

/// A changed file with both of its outlines.
pub struct TestFile<'a> {
    pub file: &'a ChangedFile,
    pub old: Outline,
    pub new: Outline,
    pub discovery: Discovery,
}

impl<'a> TestFile<'a> {
    /// `None` for a language that is not parsed.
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

/// An item of the old or the new outline of one of a list of files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ItemIndex {
    pub file: usize,
    pub item: usize,
}

impl ItemIndex {
    pub fn in_old<'f>(self, files: &'f [TestFile]) -> &'f OutlineItem {
        &files[self.file].old.items[self.item]
    }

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
        /// The successor has all of its values. Otherwise it was changed, or is a guess.
        is_sure: bool,
    },
    /// Its code is here, but no runner picks it up.
    Stranded(ItemIndex),
    Gone,
}

/// The fate of each test that a runner picked up before the work.
pub fn pair(files: &[TestFile]) -> BTreeMap<ItemIndex, TestFate> {
    let old_tests = old_items(files).filter(|(place, item)| files[place.file].runs(item));
    let mut pairing = Pairing {
        files,
        waiting: old_tests.map(|(place, _)| place).collect(),
        fates: BTreeMap::new(),
        taken: HashSet::new(),
    };
    pairing.by_key(
        |file, item| hash_of((file, &item.group, &item.name, item.body)),
        None,
    );
    let unchanged = pairing.taken.clone();
    if pairing.waiting.is_empty() {
        return pairing.fates;
    }
    let similarity = Similarity::new(files, |place| unchanged.contains(&place));
    pairing.by_key(|_, item| hash_of((&item.name, item.body)), None);
    pairing.by_key(
        |file, item| hash_of((file, &item.group, &item.name)),
        Some((&similarity, 0.0)),
    );
    pairing.by_key(|_, item| item.body, None);
    pairing.by_key(
        |file, item| hash_of((file, &item.name)),
        Some((&similarity, 0.25)),
    );
    pairing.by_key(|_, item| hash_of(&item.name), Some((&similarity, 0.25)));
    pairing.duplicates();
    pairing.stranded();
    pairing.by_similarity(&similarity);
    pairing.fates
}

/// The state of the search.
struct Pairing<'f> {
    files: &'f [TestFile<'f>],
    /// The old tests without a fate.
    waiting: Vec<ItemIndex>,
    fates: BTreeMap<ItemIndex, TestFate>,
    /// The new tests that are a successor.
    taken: HashSet<ItemIndex>,
}

impl<'f> Pairing<'f> {
    fn new_tests(&self) -> impl Iterator<Item = (ItemIndex, &'f OutlineItem)> + use<'f> {
        let files = self.files;
        new_items(files).filter(move |(place, item)| files[place.file].runs(item))
    }

    /// Gives each waiting test the fate that `decide` finds for it, if any.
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

    /// Pairs tests that have the same key, one to one. Where the bodies may differ, `least` is the
    /// share of the old one that must remain.
    fn by_key(
        &mut self,
        key: impl Fn(usize, &OutlineItem) -> u64,
        least: Option<(&Similarity, f64)>,
    ) {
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
            let mut is_sure = true;
            if let Some((similarity, least)) = least {
                let overlap =
                    Some(similarity.overlap(old, &[successor])).filter(|it| it.share >= least)?;
                is_sure = overlap.is_sure();
            }
            queue.pop_front();
            Some(TestFate::Kept { successor, is_sure })
        });
    }

    /// A test may go if an exact copy stays, with the same set-up around it or the same name.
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

    /// Finds the tests that are now functions which neither a runner nor another test calls.
    fn stranded(&mut self) {
        let files = self.files;
        let called: HashSet<_> = self.new_tests().flat_map(|(_, item)| &item.names).collect();
        let old_helpers = old_items(files).filter(|(place, item)| !files[place.file].runs(item));
        let old_helpers: HashSet<_> = old_helpers
            .map(|(place, item)| (place.file, &item.name, item.body))
            .collect();
        let mut idle = HashMap::new();
        for (place, item) in new_items(files).filter(|(place, item)| !files[place.file].runs(item))
        {
            let is_old = old_helpers.contains(&(place.file, &item.name, item.body));
            let is_helper = !item.is_test && called.contains(&hash_of(item.name.as_str()));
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

    /// The clear cases go first, so that a guess does not take their successors.
    fn by_similarity(&mut self, similarity: &Similarity) {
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

/// A test that was there before takes over another only if it holds nearly all of it.
fn is_clear(overlap: Overlap, was_there: bool) -> bool {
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
    let together = similarity.overlap(old, added);
    let is_split = together.share >= 0.85 && together.literal_share >= 0.85;
    let old_name = short_name(old.in_old(files));
    let mut plausible = Vec::new();
    for new in added.iter().filter(|place| !taken.contains(place)) {
        let overlap = similarity.overlap(old, &[*new]);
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

/// The name without what the names of all tests share.
fn short_name(item: &OutlineItem) -> String {
    let name: String = item.name.chars().take(200).collect();
    name.to_lowercase()
        .replace("test", "")
        .replace("should", "")
        .replace('_', "")
}
