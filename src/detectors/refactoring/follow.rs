//! Makes in the old version of a file those edits of the new version that only follow a rename or a
//! move, and no others.
//!
//! The two versions are lined up row by row, and then piece by piece. Wherever the new piece only
//! follows, it is taken. Everywhere else the old one stays, so a changed value is changed back.

use super::{
    FileInChange,
    imports::{self, ImportItem},
    layout::{FileLayout, Piece, TextRow},
    references::FileReferences,
    renames::Renames,
};
use crate::{
    languages::{hash_of, same_code},
    text::diff::hunks,
};

/// A block of imports with more items than this is compared as other lines are, since each item
/// meets each other.
const MAX_IMPORT_ITEMS: usize = 500;

/// The two versions of one file, and the text that is made from them.
struct Follower<'a> {
    renames: &'a Renames,
    references: FileReferences<'a>,
    old: &'a FileLayout<'a>,
    new: &'a FileLayout<'a>,
    result: String,
}

/// `old`, an earlier text of `file`, with the edits that only follow `renames`. If all of them do,
/// this is the new text. `has_moved` says that `old` had another path.
pub fn text(renames: &Renames, old: &str, file: &FileInChange, has_moved: bool) -> String {
    let (path, new) = (&file.file.path, file.file.new_text());
    if old == new || new.is_empty() {
        return old.to_owned();
    }
    let (old, new) = (&file.layout(old), &file.layout(new));
    let (old_rows, new_rows) = (old.rows(), new.rows());
    let mut follower = Follower {
        renames,
        references: FileReferences::new(
            renames,
            path,
            (old, &old_rows),
            (new, &new_rows),
            has_moved,
        ),
        old,
        new,
        result: String::new(),
    };
    follower.add_rows(&old_rows, &new_rows);
    // A formatter may have wrapped a line that a longer name made too long.
    if follower.result != old.text && same_code(path, &follower.result, new.text) {
        return new.text.to_owned();
    }
    follower.result
}

/// Cuts two lists into parts that stand in the same place, going by the `key` of each element. Two
/// elements with the same key are a part of their own.
fn aligned<'l, T>(old: &'l [T], new: &'l [T], key: impl Fn(&T) -> u64) -> Vec<(&'l [T], &'l [T])> {
    let keys = |all: &[T]| Vec::from_iter(all.iter().map(&key));
    let (mut parts, mut old_at, mut new_at) = (Vec::new(), 0, 0);
    for hunk in hunks(&keys(old), &keys(new)) {
        let same = old[old_at..hunk.old.start].chunks(1);
        parts.extend(same.zip(new[new_at..].chunks(1)));
        (old_at, new_at) = (hunk.old.end, hunk.new.end);
        parts.push((&old[hunk.old], &new[hunk.new]));
    }
    parts.extend(old[old_at..].chunks(1).zip(new[new_at..].chunks(1)));
    parts
}

/// A hash of a piece without the words that a rename or a move can change.
fn piece_key(renames: &Renames, piece: &Piece) -> u64 {
    if !piece.is_a_reference() {
        return hash_of(piece.text);
    }
    let mut words = piece.words();
    words.retain(|word| {
        !renames.names.contains_key(*word)
            && !renames.old_names.contains_key(*word)
            && !renames.path_words.contains(*word)
    });
    hash_of(words)
}

/// The same for a row. All blocks of imports have the same key.
fn row_key(renames: &Renames, row: &TextRow) -> u64 {
    let pieces = row.pieces.iter().filter(|_| row.imports.is_empty());
    pieces.fold(0, |key, piece| hash_of((key, piece_key(renames, piece))))
}

/// The comments at the ends of the imports of `row`, sorted.
fn comments<'t>(layout: &FileLayout<'t>, row: &TextRow) -> Vec<&'t str> {
    let mut comments = Vec::new();
    for import in row.imports {
        let text = layout.text[import.clone()].trim_end();
        let start = text.find("# ").or(text.find("// "));
        comments.extend(start.map(|start| &text[start..]));
    }
    comments.sort_unstable();
    comments
}

impl Follower<'_> {
    fn add_rows(&mut self, old: &[TextRow], new: &[TextRow]) {
        let renames = self.renames;
        for part in aligned(old, new, |row| row_key(renames, row)) {
            if let ([old], [new]) = part
                && let Some(imports) = self.imports(old, new)
            {
                self.result += &imports;
                continue;
            }
            let [old, new] = [part.0, part.1]
                .map(|rows| Vec::from_iter(rows.iter().flat_map(|row| &row.pieces).copied()));
            for (old, new) in aligned(&old, &new, |piece| piece_key(renames, piece)) {
                self.add_pieces(old, new);
            }
        }
    }

    fn add_pieces(&mut self, old: &[Piece], new: &[Piece]) {
        for (index, piece) in old.iter().enumerate() {
            match new.get(index).filter(|_| old.len() == new.len()) {
                Some(new) if piece.text == new.text || self.references.follows(piece, new) => {
                    self.result += new.text;
                }
                _ => self.result += &self.references.renamed(piece),
            }
        }
    }

    /// Those imports of the `new` row that take the place of the `old` row's. `None` if either row
    /// has none, or if something that the old ones gave would be missing.
    fn imports(&self, old: &TextRow, new: &TextRow) -> Option<String> {
        let old_items = old
            .imports
            .iter()
            .flat_map(|it| imports::items(self.old, it));
        let old_items = Vec::from_iter(old_items);
        if old_items.is_empty() || old_items.len() > MAX_IMPORT_ITEMS {
            return None;
        }
        // A new comment may turn a linter off for its import.
        if comments(self.new, new) != comments(self.old, old) {
            return None;
        }
        let references = &self.references;
        let is_needed = |item: &ImportItem| {
            old_items
                .iter()
                .any(|it| references.imports_the_same(it, item))
                || references.is_a_destination(item)
        };
        let (mut text, mut kept_items) = (String::new(), Vec::new());
        let mut end = new.imports.first()?.start;
        for import in new.imports {
            let items = imports::items(self.new, import);
            let (needed, extra): (Vec<_>, Vec<_>) = items.into_iter().partition(is_needed);
            // Another name from a module that is loaded anyway changes nothing for the old code.
            if !needed.is_empty()
                && extra
                    .iter()
                    .all(|it| references.is_unused_by_the_old_code(it))
            {
                text += &self.new.text[end..import.end];
                kept_items.extend(needed);
            }
            end = import.end;
        }
        let is_kept = |item: &ImportItem| {
            kept_items
                .iter()
                .any(|it| references.imports_the_same(item, it))
                || references.is_an_origin(item)
        };
        old_items.iter().all(is_kept).then_some(text)
    }
}
