//! Pairs a test that is gone from the results with one that appeared in them.
//!
//! After the agent's work, a test that ran before may be missing only because its id changed. Each
//! new result can stand for one such test, and is then *taken*, so that one new test cannot excuse
//! two deleted ones. The pairs are found from the ids and from the plain lines of the changed
//! files, so this works for a language that Foreman does not parse.
//!
//! An id has a *suite* (the file, package or class that the runner loads), a *group* inside it and
//! a name.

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

/// How surely a new result is the missing test. A guess excuses only a test that passed before.
#[derive(Clone, Copy, PartialEq)]
pub enum PairConfidence {
    Sure,
    Guess,
}

/// What two ids have in common.
#[derive(Clone, Copy, Hash)]
pub enum Likeness {
    /// The whole id, apart from what differs from run to run, such as an address.
    Identity,
    /// The name, in any suite or group.
    Name,
    /// The suite, the group and the function, with any parameters or numbers.
    Family,
    /// The suite and the parameters, or the one's parameters and the other's name, as with
    /// `test_empty` and `test_all[empty]`.
    Parameters,
    /// Only the suite.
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

    /// A hash that is equal for two ids with this likeness.
    fn key(self, id: &TestId) -> u64 {
        let shared = match self {
            Self::Identity => hash_of((&id.suite, stable(&id.group), stable(&id.name))),
            Self::Name => hash_of(stable(&id.name)),
            Self::Family => hash_of((&id.suite, family(&id.group), family(&id.name))),
            Self::Parameters => {
                let own = match parameters(&id.name) {
                    "" => &id.name,
                    parameters => parameters,
                };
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

/// A new result that is an old test under another name.
struct RenamedTest<'a> {
    id: &'a TestId,
    confidence: PairConfidence,
}

/// The tests that ran only after the work. Each can stand for one that is gone.
pub struct Appeared<'a> {
    changes: &'a ChangeSet<'a>,
    ids: Vec<&'a TestId>,
    /// The ids under their key for each [`Likeness`], in reverse, so that popping gives the first.
    by_key: HashMap<u64, Vec<&'a TestId>>,
    /// The ids that stand for a missing test already.
    taken: HashSet<&'a TestId>,
    /// How many missing tests have asked for the slow comparison.
    compared: usize,
    /// The lines that the changed test files gained, collected when first needed.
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

    /// Takes a given test, and says whether it was still free.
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

    /// Takes a new row of a parametrized test, if the `text` of the missing test has all its
    /// values.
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
        // After a mass rename, any new test of the suite is taken as a guess.
        if self.compared > MAX_COMPARED {
            return self
                .take_like(gone, Likeness::Suite)
                .then_some(PairConfidence::Guess);
        }
        let name = function_name(&gone.name);
        // These are the new results that are not taken yet.
        let mut free: Vec<_> = self
            .ids
            .iter()
            .copied()
            .filter(|id| !self.taken.contains(id))
            .collect();
        // The tests of the same suite come first, so that they survive the cut.
        free.sort_by_key(|id| id.suite != gone.suite);
        free.truncate(MAX_COMPARED);

        let files = self
            .changes
            .files
            .iter()
            .filter(|file| is_candidate(&file.path, gone));
        let mut files = files.filter(|file| has_word(file.old_text(), name));
        let by_text = files.find_map(|file| self.renamed_in(file, name, &free));
        let renamed = by_text.or_else(|| similarly_named(gone, &free))?;
        self.taken.insert(renamed.id);
        Some(renamed.confidence)
    }

    /// The test among `free` that a file's diff shows to be the test `name` under a new name.
    ///
    /// A test was renamed if the line with its name changed, and the lines of its body were kept.
    fn renamed_in(
        &self,
        file: &ChangedFile,
        name: &str,
        free: &[&'a TestId],
    ) -> Option<RenamedTest<'a>> {
        let in_tests = self.gained_lines.get_or_init(|| {
            let tests = self
                .changes
                .files
                .iter()
                .filter(|it| is_test_path(&it.path));
            tests.flat_map(ChangedFile::gained_lines).collect()
        });
        // A source file may hold tests too, as in Rust. Its lines count only for its own tests.
        let in_file = file.gained_lines();
        let is_gained = |line: &str| in_tests.contains(line) || in_file.contains(line);
        let (old, new) = (lines_of(file.old_text()), lines_of(file.new_text()));
        let at = old.iter().position(|line| has_word(line, name))?;
        let hunk = hunks(&old, &new)
            .into_iter()
            .find(|hunk| hunk.old.contains(&at))?;
        // Without a parser, the body is taken to be the lines that are indented further.
        let body = old[at + 1..hunk.old.end]
            .iter()
            .take_while(|line| line.trim().is_empty() || indent(line) > indent(old[at]));
        let is_body_kept = body
            .map(|line| line.trim())
            .all(|line| line.is_empty() || is_gained(line));

        if !is_body_kept {
            return None;
        }
        let added = &new[hunk.new];
        // It is sure if the old line is found again with only the name replaced.
        let exact = free.iter().copied().filter(|id| {
            let renamed = old[at].trim().replace(name, function_name(&id.name));
            is_gained(&renamed)
        });
        if let Some(id) = exact.max_by_key(|id| is_named_in(added, id)) {
            return Some(RenamedTest {
                id,
                confidence: PairConfidence::Sure,
            });
        }
        // Unless a body follows, the line that changed was the whole test.
        if indent(old.get(at + 1)?) <= indent(old[at]) {
            return None;
        }
        let id = free.iter().find(|id| is_named_in(added, id))?;
        Some(RenamedTest {
            id,
            confidence: PairConfidence::Guess,
        })
    }
}

/// Guesses that a test of the same suite with nearly the same name is the one that is gone. The
/// score is the share of letter pairs that two names have in common, from 0 to 1.
fn similarly_named<'a>(gone: &TestId, free: &[&'a TestId]) -> Option<RenamedTest<'a>> {
    let mut beside = free.iter().filter(|id| id.suite == gone.suite);
    let id = beside.find(|id| strsim::sorensen_dice(&id.name, &gone.name) >= 0.75)?;
    Some(RenamedTest {
        id,
        confidence: PairConfidence::Guess,
    })
}

/// Whether one of the lines has the name of a test's function.
fn is_named_in(lines: &[&str], id: &TestId) -> bool {
    lines
        .iter()
        .any(|line| has_word(line, function_name(&id.name)))
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::detectors::change_set::Tree;

    struct NoFiles;

    impl Tree for NoFiles {
        fn paths(&self) -> &[String] {
            &[]
        }

        fn text(&self, _: &str) -> Option<String> {
            None
        }
    }

    #[test]
    fn a_rename_is_sure_in_each_source_file_that_has_one() {
        let renames = [("src/a.rs", "one", "first"), ("src/b.rs", "two", "second")];
        let text = |name| Some(format!("#[test]\nfn {name}() {{\n    check();\n}}\n"));
        let id = |path: &str, name: &str| TestId {
            suite: path.into(),
            group: String::new(),
            name: name.into(),
        };
        let files = renames.map(|(path, old, new)| ChangedFile {
            path: path.into(),
            old: text(old),
            new: text(new),
        });
        let changes = ChangeSet::new(&files, &NoFiles, &NoFiles, "");
        let ids = renames.map(|(path, _, new)| id(path, new));
        let mut appeared = Appeared::new(&changes, ids.iter().collect());
        for (path, old, _) in renames {
            let confidence = appeared.take_renamed(&id(path, old));
            assert!(confidence == Some(PairConfidence::Sure), "{path}");
        }
    }
}
