//! Pairs a test that is gone with one that appeared, where no outline has either.

use std::{
    cell::OnceCell,
    collections::{HashMap, HashSet},
};

use super::{
    ids::{family, function_name, parameters, stable},
    locate::is_candidate,
};
use crate::{
    detectors::change_set::{ChangeSet, ChangedFile},
    languages::{has_word, hash_of, is_test_path, words},
    model::TestId,
    text::diff::{hunks, lines_of},
};

/// The slow comparisons are made for this many tests, each with this many others, at most.
const MAX_COMPARED: usize = 200;

/// How well a pair is known.
#[derive(Clone, Copy, PartialEq)]
pub enum PairConfidence {
    Sure,
    Guess,
}

/// What two ids have in common.
#[derive(Clone, Copy, Hash)]
pub enum Likeness {
    /// All but what differs from run to run.
    Identity,
    Name,
    /// The function, in the same suite and group.
    Family,
    /// The parameters, or the one's parameters and the other's name.
    Parameters,
    Suite,
}

impl Likeness {
    const ALL: [Self; 5] = [
        Self::Identity,
        Self::Name,
        Self::Family,
        Self::Parameters,
        Self::Suite,
    ];

    fn key(self, id: &TestId) -> u64 {
        let shared = match self {
            Self::Identity => hash_of((&id.suite, stable(&id.group), stable(&id.name))),
            Self::Name => hash_of(stable(&id.name)),
            Self::Family => hash_of((&id.suite, family(&id.group), family(&id.name))),
            Self::Parameters => {
                let own = Some(parameters(&id.name))
                    .filter(|it| !it.is_empty())
                    .unwrap_or(&id.name);
                let letters: String = own
                    .to_lowercase()
                    .chars()
                    .filter(|c| c.is_alphanumeric())
                    .collect();
                hash_of((&id.suite, letters.trim_start_matches("test")))
            }
            Self::Suite => hash_of(&id.suite),
        };
        hash_of((self, shared))
    }
}

/// The tests that ran only after the work. Each can stand for one that is gone.
pub struct Appeared<'a> {
    changes: &'a ChangeSet<'a>,
    ids: Vec<&'a TestId>,
    by_key: HashMap<u64, Vec<&'a TestId>>,
    taken: HashSet<&'a TestId>,
    compared: usize,
    gained_lines: OnceCell<HashSet<&'a str>>,
}

impl<'a> Appeared<'a> {
    pub fn new(changes: &'a ChangeSet<'a>, ids: Vec<&'a TestId>) -> Self {
        let mut by_key: HashMap<_, Vec<_>> = HashMap::new();
        for id in ids.iter().rev() {
            for likeness in Likeness::ALL {
                by_key.entry(likeness.key(id)).or_default().push(*id);
            }
        }
        Self {
            changes,
            ids,
            by_key,
            taken: HashSet::new(),
            compared: 0,
            gained_lines: OnceCell::new(),
        }
    }

    /// False if it already stands for another test.
    pub fn take(&mut self, id: &'a TestId) -> bool {
        self.taken.insert(id)
    }

    /// Takes a test that is like the one that is gone, if one is left.
    pub fn take_like(&mut self, gone: &TestId, likeness: Likeness) -> bool {
        let Some(like) = self.by_key.get_mut(&likeness.key(gone)) else {
            return false;
        };
        std::iter::from_fn(|| like.pop()).any(|id| self.taken.insert(id))
    }

    /// Takes a new row of a parametrized test, all of whose values are in the `text` of one that is gone.
    pub fn take_row(&mut self, gone: &TestId, text: &str) -> bool {
        let beside = self.by_key.get(&Likeness::Suite.key(gone));
        let mut rows = beside
            .into_iter()
            .flatten()
            .take(MAX_COMPARED)
            .filter(|id| {
                let mut values = words(parameters(&id.name)).peekable();
                values.peek().is_some() && values.all(|value| has_word(text, value))
            });
        rows.any(|id| self.taken.insert(*id))
    }

    /// Takes the test that the text of a changed file shows to be the same one under a new name.
    pub fn take_renamed(&mut self, gone: &TestId) -> Option<PairConfidence> {
        self.compared += 1;
        if self.compared > MAX_COMPARED {
            return self
                .take_like(gone, Likeness::Suite)
                .then_some(PairConfidence::Guess);
        }
        let name = function_name(&gone.name);
        let mut free: Vec<_> = self
            .ids
            .iter()
            .copied()
            .filter(|id| !self.taken.contains(id))
            .collect();
        free.sort_by_key(|id| id.suite != gone.suite);
        free.truncate(MAX_COMPARED);

        let files = self
            .changes
            .files
            .iter()
            .filter(|file| is_candidate(&file.path, gone));
        let mut files = files.filter(|file| has_word(file.old_text(), name));
        let by_text = files.find_map(|file| self.renamed_in(file, name, &free));
        let (id, confidence) = by_text.or_else(|| {
            let mut beside = free.iter().filter(|id| id.suite == gone.suite);
            let similar = beside.find(|id| strsim::sorensen_dice(&id.name, &gone.name) >= 0.75)?;
            Some((*similar, PairConfidence::Guess))
        })?;
        self.taken.insert(id);
        Some(confidence)
    }

    /// A test was renamed if the line with its name changed, and the lines after it were kept.
    fn renamed_in(
        &self,
        file: &ChangedFile,
        name: &str,
        free: &[&'a TestId],
    ) -> Option<(&'a TestId, PairConfidence)> {
        let gained = self.gained_lines.get_or_init(|| {
            let tests = self
                .changes
                .files
                .iter()
                .filter(|it| is_test_path(&it.path) || it.path == file.path);
            tests.flat_map(ChangedFile::gained_lines).collect()
        });
        let (old, new) = (lines_of(file.old_text()), lines_of(file.new_text()));
        let at = old.iter().position(|line| has_word(line, name))?;
        let hunk = hunks(&old, &new)
            .into_iter()
            .find(|hunk| hunk.old.contains(&at))?;
        let indent = |line: &str| line.len() - line.trim_start().len();
        let body = old[at + 1..hunk.old.end]
            .iter()
            .take_while(|line| line.trim().is_empty() || indent(line) > indent(old[at]));
        let is_body_kept = body
            .map(|line| line.trim())
            .all(|line| line.is_empty() || gained.contains(line));

        let is_renamed_line = |id: &&TestId| {
            gained.contains(
                old[at]
                    .trim()
                    .replace(name, function_name(&id.name))
                    .as_str(),
            )
        };
        let is_in_hunk = |id: &&TestId| {
            new[hunk.new.clone()]
                .iter()
                .any(|line| has_word(line, function_name(&id.name)))
        };
        if !is_body_kept {
            return None;
        }
        let exact = free.iter().copied().filter(is_renamed_line);
        match exact.max_by_key(is_in_hunk) {
            Some(id) => Some((id, PairConfidence::Sure)),
            // Unless a body follows, the line that changed was the whole test.
            None if old
                .get(at + 1)
                .is_some_and(|next| indent(next) > indent(old[at])) =>
            {
                free.iter()
                    .copied()
                    .find(is_in_hunk)
                    .map(|id| (id, PairConfidence::Guess))
            }
            None => None,
        }
    }
}
