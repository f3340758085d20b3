//! Tells what an agent's work added from what it only moved or edited.
//!
//! A detector reports each place where its pattern occurs as a *sighting*, in both the old and the
//! new version of every changed file. Only a sighting that no old one accounts for becomes a
//! *finding*, which is reported. So an agent is not blamed for a `# noqa` that was there before,
//! even if it edits that line or moves it to another file.

use std::collections::HashMap;

use super::change_set::ChangedFile;
use crate::languages::hash_of;

/// One place where a detector's pattern occurs, in the old or the new version of a file.
pub struct Sighting<T> {
    pub line: usize,
    /// A hash that is equal for the same code in another place.
    identity: u64,
    /// A hash that is equal for what may be the same code after an edit.
    family: u64,
    /// What the detector needs to report it, which is usually the finding's message.
    pub detail: T,
}

impl<T> Sighting<T> {
    /// Records a sighting of `code`.
    ///
    /// `family` is what an edit to that code would leave alone: for the line `x = y  # noqa`, it is
    /// `noqa`.
    pub fn new(line: usize, family: &str, code: &str, detail: T) -> Self {
        Self {
            line,
            identity: hash_of((family, code)),
            family: hash_of(family),
            detail,
        }
    }
}

/// A sighting that the work added.
pub struct AddedSighting<'a, T> {
    pub file: &'a ChangedFile,
    /// A line of the file's new version.
    pub line: usize,
    pub detail: T,
}

/// What an old and a new sighting must share for the old one to account for the new one.
#[derive(PartialEq, Eq, Hash)]
struct SightingKey {
    /// The index of their file, or `None` if they may be in different files.
    file: Option<usize>,
    hash: u64,
}

/// One detector's sightings in both versions of one file.
struct FileSightings<'a, T> {
    file: &'a ChangedFile,
    old: Vec<Sighting<T>>,
    new: Vec<Sighting<T>>,
}

/// One detector's sightings in all the changed files.
pub struct Sightings<'a, T> {
    files: Vec<FileSightings<'a, T>>,
}

impl<T> Default for Sightings<'_, T> {
    fn default() -> Self {
        Self { files: Vec::new() }
    }
}

impl<'a, T> Sightings<'a, T> {
    /// Records the sightings in the old and the new version of a file.
    pub fn add(&mut self, file: &'a ChangedFile, old: Vec<Sighting<T>>, new: Vec<Sighting<T>>) {
        self.files.push(FileSightings { file, old, new });
    }

    /// The new sightings that no old one accounts for.
    ///
    /// Each old one cancels one new one: the same code in its file, else the same code in another
    /// file, else one of its family in its file.
    pub fn into_added(mut self) -> Vec<AddedSighting<'a, T>> {
        // The exact matches go first, so that the finding lands on the line that is really new.
        self.cancel(|index, it| SightingKey {
            file: Some(index),
            hash: it.identity,
        });
        self.cancel(|_, it| SightingKey {
            file: None,
            hash: it.identity,
        });
        self.cancel(|index, it| SightingKey {
            file: Some(index),
            hash: it.family,
        });
        let mut added = Vec::new();
        for FileSightings { file, new, .. } in self.files {
            added.extend(new.into_iter().map(|it| AddedSighting {
                file,
                line: it.line,
                detail: it.detail,
            }));
        }
        added
    }

    /// Removes pairs of an old and a new sighting that have the same key. `key` is also given the
    /// index of the sighting's file.
    fn cancel(&mut self, key: impl Fn(usize, &Sighting<T>) -> SightingKey) {
        let mut unmatched = HashMap::new();
        for (index, file) in self.files.iter().enumerate() {
            for sighting in &file.old {
                *unmatched.entry(key(index, sighting)).or_default() += 1;
            }
        }
        for (index, file) in self.files.iter_mut().enumerate() {
            file.new
                .retain(|sighting| !take(&mut unmatched, key(index, sighting)));
        }
        // What is left of each count is the number of old sightings that the next round may use.
        for (index, file) in self.files.iter_mut().enumerate() {
            file.old
                .retain(|sighting| take(&mut unmatched, key(index, sighting)));
        }
    }
}

/// Lowers the count of a key, and says whether there was any left to take.
fn take(counts: &mut HashMap<SightingKey, usize>, key: SightingKey) -> bool {
    match counts.get_mut(&key) {
        Some(count) if *count > 0 => {
            *count -= 1;
            true
        }
        _ => false,
    }
}
