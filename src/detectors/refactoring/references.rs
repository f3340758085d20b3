//! Decides whether an edit to one name, path or import only follows a rename or a move.
//!
//! A *reference* is a name with its qualifiers, or a path. It follows if it leads to the same code
//! as before. Where that is in doubt it does not, and the edit is reported as any other is.

use std::collections::HashSet;

use super::{
    imports::ImportItem,
    layout::{FileLayout, Piece, TextKind, TextRow},
    renames::{ModuleMove, NameChange, Renames},
};
use crate::languages::{Pattern, is_word_character};

/// The words that say from where a path starts.
const RELATIVE_WORDS: [&str; 4] = ["..", "crate", "super", "self"];
/// The name of an assertion, or of what offers assertions.
static ASSERTION: Pattern = Pattern::new(r"(?i)^(?:assert|refute|should$|expect$)");

/// The references in the two versions of one file.
pub struct FileReferences<'a> {
    renames: &'a Renames,
    path: &'a str,
    old: &'a FileLayout<'a>,
    /// Whether the file itself has moved, so that its relative paths start elsewhere.
    has_moved: bool,
    /// Each word of the old code, after the word that it is a member of.
    old_uses: HashSet<(&'a str, &'a str)>,
    old_words: HashSet<&'a str>,
    old_imports: HashSet<&'a str>,
    new_words: HashSet<&'a str>,
    /// The tests and helpers that only the new version defines.
    new_test_names: HashSet<&'a str>,
}

/// How a reference is used.
#[derive(Clone, Copy)]
struct ReferenceUse<'a> {
    kind: TextKind,
    /// What its first word is a member of, or "".
    owner: &'a str,
    is_a_keyword_argument: bool,
    /// Whether it has the form of a path, or is imported.
    is_a_path: bool,
}

impl<'a> FileReferences<'a> {
    /// Takes each version of the file at `path` with its rows.
    pub fn new(
        renames: &'a Renames,
        path: &'a str,
        (old, old_rows): (&'a FileLayout, &[TextRow<'a>]),
        (new, new_rows): (&'a FileLayout, &[TextRow<'a>]),
        has_moved: bool,
    ) -> Self {
        let mut old_uses = HashSet::new();
        for piece in code_in(old_rows) {
            let words = piece.words();
            let owners = [old.owner_of(piece)].into_iter().chain(words.clone());
            old_uses.extend(owners.zip(words));
        }
        let old_words: HashSet<_> = old_uses.iter().map(|(_, word)| *word).collect();
        let in_tests = new.definitions.iter().filter(|it| it.is_in_tests);
        let test_names = in_tests.map(|it| it.name.as_str());
        Self {
            renames,
            path,
            old,
            has_moved,
            new_words: code_in(new_rows).flat_map(Piece::words).collect(),
            new_test_names: test_names.filter(|it| !old_words.contains(it)).collect(),
            old_imports: old.imported_words().collect(),
            old_uses,
            old_words,
        }
    }

    /// Whether the edit from `old` to `new` only follows.
    pub fn follows(&self, old: &Piece, new: &Piece) -> bool {
        if !old.is_a_reference() || !new.is_a_reference() {
            return false;
        }
        let is_a_label = matches!(old.kind, TextKind::Title | TextKind::Comment)
            || self.new_test_names.contains(new.text);
        if is_a_label && self.is_named_after_a_rename(old.text, new.text) {
            return true;
        }
        let (old_words, new_words) = (old.words(), new.words());
        let usage = self.use_of(old);
        let signs = |piece: &Piece| piece.text.replace(is_word_character, "");
        match self.difference(&old_words, &new_words, usage) {
            ([], []) if signs(old) == signs(new) => true,
            ([], []) => self.has_moved && usage.is_a_path,
            (lost, gained) => self.follows_a_move(&old_words, lost, gained, usage),
        }
    }

    /// `piece`, which the new version lacks, with each name that the file no longer has renamed.
    pub fn renamed(&self, piece: &Piece) -> String {
        if piece.kind != TextKind::Code || !piece.is_a_reference() {
            return piece.text.to_owned();
        }
        let (words, usage) = (piece.words(), self.use_of(piece));
        let (mut text, mut rest) = (String::new(), piece.text);
        for (index, word) in words.iter().enumerate() {
            let (signs, after) = rest.split_once(word).unwrap_or_default();
            let changes = self.changes_of(&words, index, usage);
            let change = changes.first().filter(|_| !self.new_words.contains(word));
            text.extend([signs, change.map_or(*word, |it| &it.new)]);
            rest = after;
        }
        text
    }

    /// Whether the import of `new` gives what that of `old` gave.
    pub fn imports_the_same(&self, old: &ImportItem, new: &ImportItem) -> bool {
        let usage = ReferenceUse {
            kind: TextKind::Code,
            owner: "",
            is_a_keyword_argument: false,
            is_a_path: true,
        };
        match self.difference(old, new, usage) {
            ([], []) => true,
            (lost, gained) => self.follows_a_move(old, lost, gained, usage),
        }
    }

    /// Whether `item` is a module to which code has moved, or some of that code.
    pub fn is_a_destination(&self, item: &ImportItem) -> bool {
        let last = item.last().copied().unwrap_or_default();
        let mut moves = item.iter().flat_map(|word| self.renames.moves_to(word));
        moves.any(|it| self.is_clear(it) && (it.to_words.contains(last) || it.names.contains(last)))
    }

    /// Whether `item` is a module from which code has moved.
    pub fn is_an_origin(&self, item: &ImportItem) -> bool {
        let last = item.last().copied().unwrap_or_default();
        let mut moves = item.iter().flat_map(|word| self.renames.moves_of(word));
        moves.any(|it| it.from_words.contains(last))
    }

    /// Whether `item` brings in a name that the old code does not use.
    pub fn is_unused_by_the_old_code(&self, item: &ImportItem) -> bool {
        let name = item.last().copied().unwrap_or_default();
        name != "*" && !self.old_words.contains(name)
    }

    fn use_of(&self, piece: &Piece) -> ReferenceUse<'a> {
        ReferenceUse {
            kind: piece.kind,
            owner: self.old.owner_of(piece),
            is_a_keyword_argument: self.old.is_a_keyword_argument(piece),
            is_a_path: piece.text.contains('/'),
        }
    }

    /// What is left of both lists without the words at their ends that are the same or renamed.
    fn difference<'w>(
        &self,
        old: &'w [&'w str],
        new: &'w [&'w str],
        usage: ReferenceUse,
    ) -> (&'w [&'w str], &'w [&'w str]) {
        let matches = |(index, word): &(usize, &&str)| {
            old[*index] == **word
                || self
                    .changes_of(old, *index, usage)
                    .iter()
                    .any(|it| it.new == **word)
        };
        let start = (0..old.len()).zip(new).take_while(matches).count();
        let from_the_end = (start..old.len()).rev().zip(new[start..].iter().rev());
        let end = from_the_end.take_while(matches).count();
        (&old[start..old.len() - end], &new[start..new.len() - end])
    }

    /// The renames that the word at `index` of a reference can follow.
    fn changes_of(&self, words: &[&str], index: usize, usage: ReferenceUse) -> Vec<&'a NameChange> {
        let owner = index.checked_sub(1).map_or(usage.owner, |it| words[it]);
        let changes = self.renames.names.get(words[index]).into_iter().flatten();
        let possible = changes.filter(|change| {
            let is_meant = match usage.kind {
                _ if change.is_local => {
                    usage.kind == TextKind::Code
                        && (usage.is_a_keyword_argument || change.path == self.path)
                }
                // A string is a value, unless it names the module too, as a mock's target does.
                TextKind::Value | TextKind::Settings => change
                    .modules
                    .iter()
                    .any(|it| words[..index].contains(&&**it)),
                TextKind::Code | TextKind::Title | TextKind::Comment => true,
            };
            // If the old code had the new name already, it stood for something else.
            let is_taken = self.old_uses.contains(&(owner, &change.new))
                && owner != ")"
                && !usage.is_a_keyword_argument;
            let is_an_assertion = [owner, words[index]]
                .iter()
                .any(|it| ASSERTION.is_match(it));
            is_meant && !is_taken && !is_an_assertion
        });
        possible.collect()
    }

    /// Whether a move explains why the reference `old` has `lost` some words and `gained` others.
    fn follows_a_move(
        &self,
        old: &[&str],
        lost: &[&str],
        gained: &[&str],
        usage: ReferenceUse,
    ) -> bool {
        let is_relative = |word: &&str| usage.is_a_path && RELATIVE_WORDS.contains(word);
        if self.has_moved && lost.iter().chain(gained).all(is_relative) {
            return true;
        }
        // A number is a value, even if a file has it in its name.
        if !old.iter().any(|word| word.contains(char::is_alphabetic)) {
            return false;
        }
        let is_renamed_to = |word: &&str| {
            let old_name = self.renames.old_names.get(*word);
            old_name.is_some_and(|it| lost.contains(&it.as_str()))
        };
        let is_kept =
            |word: &&str| is_relative(word) || (lost.contains(word) && gained.contains(word));
        let mut moves = old.iter().flat_map(|word| self.renames.moves_of(word));
        moves.any(|it| {
            let is_meant = match usage.kind {
                // One word in a string is a value, even if a file had that name.
                TextKind::Value => {
                    let is_known = |word: &&&str| {
                        it.from_words.contains(**word) || it.contents.contains(**word)
                    };
                    usage.is_a_path || old.iter().filter(is_known).count() > 1
                }
                TextKind::Code if !usage.is_a_path => self.may_be_a_module(old, lost, gained),
                _ => true,
            };
            is_meant
                && self.is_clear(it)
                && lost
                    .iter()
                    .all(|word| is_kept(word) || it.from_words.contains(*word))
                && gained
                    .iter()
                    .all(|word| is_kept(word) || is_renamed_to(word) || it.to_words.contains(*word))
        })
    }

    /// Whether the words that the reference `old` has `lost` in code are a module's, and not those of
    /// a function or a variable that happens to have the same name.
    fn may_be_a_module(&self, old: &[&str], lost: &[&str], gained: &[&str]) -> bool {
        let is_taken = old.len() == 1 && gained.iter().any(|it| self.old_words.contains(it));
        let is_known = match lost.last() {
            Some(last) if old.last() == Some(last) => {
                self.old.has_bare_paths
                    || self.old_imports.contains(last)
                    || self.renames.names.contains_key(*last)
            }
            _ => true,
        };
        is_known && !is_taken && !old.iter().any(|it| ASSERTION.is_match(it))
    }

    /// Whether the file gets the same code from the new module as it got from the old.
    fn is_clear(&self, moved: &ModuleMove) -> bool {
        !moved.rivals.iter().any(|it| self.old_words.contains(&**it))
    }

    /// Whether a label differs by a renamed name inside it, as `test_calc` and `test_total` may.
    fn is_named_after_a_rename(&self, old: &str, new: &str) -> bool {
        let plain = |name: &str| name.to_lowercase().replace('_', "");
        let (old, new) = (plain(old), plain(new));
        let mut names = self.renames.all_names();
        names.any(|(from, to)| {
            let from = plain(from);
            !from.is_empty() && old.contains(&from) && old.replace(&from, &plain(to)) == new
        })
    }
}

/// The references that stand in code.
fn code_in<'r, 't>(rows: &'r [TextRow<'t>]) -> impl Iterator<Item = &'r Piece<'t>> {
    let pieces = rows.iter().flat_map(|row| &row.pieces);
    pieces.filter(|it| it.kind == TextKind::Code && it.is_a_reference())
}
