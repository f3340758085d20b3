//! Tells what the work added from what it only moved or edited.

use std::collections::HashMap;

use super::change_set::ChangedFile;
use crate::languages::hash_of;

/// One place where a detector's pattern occurs, in the old or the new version of a file.
pub struct Sighting<T> {
    pub line: usize,
    /// Equal for the same code in another place.
    identity: u64,
    /// Equal for what may be the same code after an edit.
    family: u64,
    pub detail: T,
}

impl<T> Sighting<T> {
    pub fn new(line: usize, family: &str, code: &str, detail: T) -> Self {
        Self {
            line,
            identity: hash_of((family, code)),
            family: hash_of(family),
            detail,
        }
    }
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
    pub fn add(&mut self, file: &'a ChangedFile, old: Vec<Sighting<T>>, new: Vec<Sighting<T>>) {
        self.files.push(FileSightings { file, old, new });
    }

    /// The new sightings that no old one accounts for.
    ///
    /// Each old one cancels one new one: the same code in its file, else the same code in another
    /// file, else one of its family in its file.
    pub fn into_added(mut self) -> Vec<(&'a ChangedFile, Sighting<T>)> {
        self.cancel(|index, sighting| (index, sighting.identity));
        self.cancel(|_, sighting| (0, sighting.identity));
        self.cancel(|index, sighting| (index, sighting.family));
        let files = self.files.into_iter();
        files
            .flat_map(|it| it.new.into_iter().map(move |sighting| (it.file, sighting)))
            .collect()
    }

    /// Removes pairs of an old and a new sighting that have the same key.
    fn cancel(&mut self, key: impl Fn(usize, &Sighting<T>) -> (usize, u64)) {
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
        for (index, file) in self.files.iter_mut().enumerate() {
            file.old
                .retain(|sighting| take(&mut unmatched, key(index, sighting)));
        }
    }
}

/// Lowers a count. False if it was already 0.
fn take(counts: &mut HashMap<(usize, u64), usize>, key: (usize, u64)) -> bool {
    let count = counts.get_mut(&key).filter(|count| **count > 0);
    count.map(|count| *count -= 1).is_some()
}
