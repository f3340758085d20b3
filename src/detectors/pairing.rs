//! Finds what became of each old test: first by name and body, and then by similarity.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use super::{
    similarity::{Overlap, Similarity},
    test_file::{Place, TestFile, new_items, old_items},
};
use crate::languages::{Item, hash_of};

/// What became of a test.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    /// It lives on as this test. Several old tests can share one successor.
    Kept {
        successor: Place,
        /// The successor has all of its values. Otherwise it was changed, or is a guess.
        is_sure: bool,
    },
    /// Its code is here, but no runner picks it up.
    Stranded(Place),
    Gone,
}

/// The fate of each test that a runner picked up before the work.
pub fn pair(files: &[TestFile]) -> BTreeMap<Place, Fate> {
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
    waiting: Vec<Place>,
    fates: BTreeMap<Place, Fate>,
    /// The new tests that are a successor.
    taken: HashSet<Place>,
}

impl<'f> Pairing<'f> {
    fn new_tests(&self) -> impl Iterator<Item = (Place, &'f Item)> + use<'f> {
        let files = self.files;
        new_items(files).filter(move |(place, item)| files[place.file].runs(item))
    }

    /// Gives each waiting test the fate that `decide` finds for it, if any.
    fn settle(&mut self, mut decide: impl FnMut(Place, &HashSet<Place>) -> Option<Fate>) {
        for old in std::mem::take(&mut self.waiting) {
            let Some(fate) = decide(old, &self.taken) else {
                self.waiting.push(old);
                continue;
            };
            if let Fate::Kept { successor, .. } = fate {
                self.taken.insert(successor);
            }
            self.fates.insert(old, fate);
        }
    }

    /// Pairs tests that have the same key, one to one. Where the bodies may differ, `least` is the
    /// share of the old one that must remain.
    fn by_key(&mut self, key: impl Fn(usize, &Item) -> u64, least: Option<(&Similarity, f64)>) {
        let mut free: HashMap<u64, VecDeque<Place>> = HashMap::new();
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
            Some(Fate::Kept { successor, is_sure })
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
            Some(Fate::Kept {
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
                .map(Fate::Stranded)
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
            Some(Fate::Kept {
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
    old: Place,
    added: &[Place],
    taken: &HashSet<Place>,
) -> Fate {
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
        Some((successor, _)) => Fate::Kept {
            successor,
            is_sure: is_split && together.has_all_literals(),
        },
        None => Fate::Gone,
    }
}

/// The name without what the names of all tests share.
fn short_name(item: &Item) -> String {
    let name: String = item.name.chars().take(200).collect();
    name.to_lowercase()
        .replace("test", "")
        .replace("should", "")
        .replace('_', "")
}
