//! The lines that some work has added, by which a person's lines and files are found after a move.

use std::collections::HashMap;

use super::lost_lines;
use crate::{
    model::TreeId,
    repo::{Change, Entry, Objects},
};

/// Each added line, trimmed, with the new file that has it, if one does.
pub(super) struct AddedLines(HashMap<String, Option<Entry>>);

impl AddedLines {
    pub fn of(objects: &Objects, changes: &[Change]) -> Self {
        let mut added = HashMap::new();
        for change in changes {
            let old = lost_lines::line_set(objects.text(change.old));
            let new = lost_lines::line_set(objects.text(change.new));
            let new_file = change.new.filter(|_| change.old.is_none());
            for line in new.into_iter().filter(|line| !old.contains(line)) {
                let place: &mut Option<Entry> = added.entry(line).or_default();
                *place = place.or(new_file);
            }
        }
        Self(added)
    }

    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn contains(&self, line: &str) -> bool {
        self.0.contains_key(line)
    }

    /// The file of a person's `change` as `work` has it, also if it was renamed and edited at once.
    pub fn version_of(&self, objects: &Objects, change: &Change, work: &TreeId) -> Option<Entry> {
        let in_place = objects.entry(work, &change.path);
        in_place.or_else(|| self.renamed(objects, &objects.text(change.new)?))
    }

    /// The new file that has taken the place of one with the text `theirs`.
    fn renamed(&self, objects: &Objects, theirs: &str) -> Option<Entry> {
        // The longest line that moved is the least likely to be in another file by chance.
        let lines = lost_lines::lines(theirs).into_iter();
        let moved = lines.filter_map(|line| Some((line.len(), (*self.0.get(line)?)?)));
        let (_, file) = moved.max_by_key(|(length, _)| *length)?;
        lost_lines::has_most_words_of(&objects.text(Some(file))?, theirs).then_some(file)
    }
}
