//! Finds which files of code mention a name, such as that of a data file.
//!
//! Who mentions a file shows what it is for: one that only tests mention is their data. All the
//! names are looked for at once, so a tree is read one time however many files have changed.

use std::collections::{BTreeSet, HashMap, HashSet};

use aho_corasick::AhoCorasick;
use anyhow::Result;

use crate::{detectors::Tree, languages};

/// How much code one search reads, so that a huge repository cannot stall a turn.
pub(super) const MAX_SEARCHED_BYTES: usize = 256 << 20;

/// The files of code in one tree that mention each of some names.
#[derive(Default)]
pub(super) struct Mentions<'a> {
    paths_by_name: HashMap<&'a str, Vec<&'a str>>,
    /// Whether some code was not read, because [`MAX_SEARCHED_BYTES`] was reached.
    pub is_cut_short: bool,
}

impl<'a> Mentions<'a> {
    /// Searches the code of `tree` for `names`, each as a whole word. `is_a_check` picks the tests
    /// and the scripts that check the project.
    ///
    /// If no check mentions any of the names, the other code is not read, and none is found.
    pub fn find(
        tree: &'a dyn Tree,
        names: BTreeSet<&'a str>,
        is_a_check: impl Fn(&str) -> bool,
    ) -> Result<Self> {
        let mut found = Self::default();
        let names = Vec::from_iter(names.into_iter().filter(|name| !name.is_empty()));
        if names.is_empty() {
            return Ok(found);
        }
        let searcher = AhoCorasick::new(&names)?;
        let code = tree.paths().iter().filter(|it| languages::is_code(it));
        let (checks, others): (Vec<_>, Vec<_>) = code.partition(|path| is_a_check(path));
        let mut bytes_read = 0;
        for (index, path) in checks.iter().chain(&others).enumerate() {
            if index == checks.len() && found.paths_by_name.is_empty() {
                break;
            }
            if bytes_read > MAX_SEARCHED_BYTES {
                found.is_cut_short = true;
                break;
            }
            // A binary or very large file mentions nothing.
            let text = tree.text(path).unwrap_or_default();
            bytes_read += text.len();
            for name in words_in(&text, &searcher) {
                let paths = found.paths_by_name.entry(names[name]).or_default();
                paths.push(path.as_str());
            }
        }
        Ok(found)
    }

    /// The paths of the files that mention `name`.
    pub fn of(&self, name: &str) -> &[&'a str] {
        self.paths_by_name.get(name).map_or(&[], Vec::as_slice)
    }
}

/// The index of each pattern of `searcher` that is in `text`, and not as a part of a longer word.
fn words_in(text: &str, searcher: &AhoCorasick) -> HashSet<usize> {
    let is_in_a_word = |c: char| c.is_alphanumeric() || c == '_';
    let whole = searcher.find_overlapping_iter(text).filter(|found| {
        !text[..found.start()].ends_with(is_in_a_word)
            && !text[found.end()..].starts_with(is_in_a_word)
    });
    whole.map(|found| found.pattern().as_usize()).collect()
}
