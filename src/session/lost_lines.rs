//! What has become of a person's lines, uncommitted or in a commit of theirs. There is no I/O here.
//!
//! After the worker (the coding agent) has changed a file with such lines, three versions are
//! compared: the committed one, the person's, and the present one. A lost line keeps the run from
//! ending as done (FINISH) until the person approves. But a job often asks for such lines to be
//! corrected or completed, and that is no loss. A line is lost when nothing has taken its place.

use std::collections::HashSet;

use crate::text::diff::hunks;

/// A line counts as edited if this share of the words that the person brought to it is still there.
const SHARE_OF_WORDS: f64 = 0.6;

/// What has become of one file's uncommitted lines. A count of 0 means that the file could not be
/// compared by lines.
#[derive(Debug, PartialEq)]
pub(super) enum LineFate {
    /// All are still there, if only in another place.
    Kept,
    /// This many lines have been changed or replaced, and none is gone.
    Edited(usize),
    /// This many lines are gone.
    Lost(usize),
}

/// Three versions of a file.
pub(super) struct Versions<'a> {
    pub committed: &'a str,
    /// The person's version, at the start of the run.
    pub theirs: &'a str,
    pub now: &'a str,
    /// Whether the file may have been reset before it was edited. Otherwise a line that takes the
    /// place of one of the person's, and has any word of it, is an edit.
    pub may_be_reset: bool,
}

/// Tells what has become of the lines that the person added or removed.
///
/// `added_elsewhere` has the trimmed lines that other files have gained, since a line may have
/// moved.
pub(super) fn fate(versions: &Versions, added_elsewhere: &HashSet<&str>) -> LineFate {
    let committed = lines(versions.committed);
    let theirs = lines(versions.theirs);
    let now = lines(versions.now);
    // `own` has the positions of the person's new lines, and `removed` the lines that they took out.
    let (mut own, mut removed) = (HashSet::new(), Vec::<&str>::new());
    for hunk in hunks(&committed, &theirs) {
        own.extend(hunk.new);
        removed.extend(&committed[hunk.old]);
    }
    let edits = hunks(&theirs, &now);
    let added: HashSet<_> = edits.iter().flat_map(|it| &now[it.new.clone()]).collect();
    // The person only removed lines. That is lost if all of them are back, wherever that is.
    if own.is_empty() {
        let is_undone = !removed.is_empty() && removed.iter().all(|line| added.contains(line));
        return match restored_lines(&committed, &theirs, &now) {
            _ if is_undone => LineFate::Lost(removed.len()),
            0 => LineFate::Kept,
            restored => LineFate::Lost(restored),
        };
    }
    let was_committed: HashSet<_> = committed.iter().collect();
    let removed_words = words(&removed);
    // A line of the person's that is nowhere any more is `edited` if it lives on in other words,
    // `replaced` if its hunk has at least as many new lines as old ones, and otherwise `gone`.
    let (mut edited, mut replaced, mut gone) = (0, 0, 0);
    for edit in &edits {
        // A committed line that is back comes from a reset, and so replaces nothing.
        let mut fresh = now[edit.new.clone()].to_vec();
        fresh.retain(|line| !was_committed.contains(line));
        let fresh_words = words(&fresh);
        let fresh_parts = parts(&fresh_words);
        let is_in_place = !versions.may_be_reset && fresh.len() >= edit.old.len();
        for line in edit
            .old
            .clone()
            .filter(|at| own.contains(at))
            .map(|at| theirs[at])
        {
            if added.contains(&line) || added_elsewhere.contains(line) {
                continue;
            } else if lives_on(line, &removed_words, &fresh_words)
                || (is_a_to_do(line) && !fresh.is_empty())
                || (is_in_place && !parts(&words(&[line])).is_disjoint(&fresh_parts))
            {
                edited += 1;
            } else if fresh.len() >= edit.old.len() {
                replaced += 1;
            } else {
                gone += 1;
            }
        }
    }
    // If every one of the person's lines was replaced, the file was reset or overwritten before it
    // was edited.
    if gone > 0 || replaced == own.len() {
        LineFate::Lost(gone + replaced)
    } else if let restored @ 1.. = restored_lines(&committed, &theirs, &now) {
        LineFate::Lost(restored)
    } else if edited + replaced > 0 {
        LineFate::Edited(edited + replaced)
    } else {
        LineFate::Kept
    }
}

/// Counts the lines of the passages that the person deleted, and that are back whole in their place.
fn restored_lines(committed: &[&str], theirs: &[&str], now: &[&str]) -> usize {
    let mut inserted = hunks(theirs, now);
    inserted.retain(|it| it.old.is_empty());
    let is_back = |place: usize, passage: &[&str]| {
        let found = inserted.binary_search_by_key(&place, |it| it.old.start);
        found.is_ok_and(|index| now[inserted[index].new.clone()] == *passage)
    };
    let mut deleted = hunks(committed, theirs);
    deleted.retain(|it| it.new.is_empty() && is_back(it.new.start, &committed[it.old.clone()]));
    deleted.iter().map(|it| it.old.len()).sum()
}

/// The trimmed lines of `text`, without those that are only white space and punctuation.
pub(super) fn lines(text: &str) -> Vec<&str> {
    let has_content = |line: &&str| line.contains(char::is_alphanumeric);
    text.lines().map(str::trim).filter(has_content).collect()
}

/// The distinct [`lines`] of a file's `text`. A file that is not text has none.
pub(super) fn line_set(text: Option<String>) -> HashSet<String> {
    let text = text.unwrap_or_default();
    lines(&text).into_iter().map(String::from).collect()
}

/// Whether `line` is a note that asks to be replaced.
fn is_a_to_do(line: &str) -> bool {
    line.contains("TODO") || line.contains("FIXME")
}

/// Whether enough of the own words of `line` are among the `fresh` words that stand in its place.
///
/// A line's own words are those that the committed lines which it replaced, with their `removed`
/// words, did not have. If it has none, all of its words count.
fn lives_on(line: &str, removed: &HashSet<&str>, fresh: &HashSet<&str>) -> bool {
    let mut own = words(&[line]);
    if !own.is_subset(removed) {
        own.retain(|word| !removed.contains(word));
    }
    own.intersection(fresh).count() as f64 >= SHARE_OF_WORDS * own.len() as f64
}

/// Whether `text` has so many of the words of `other` that it may be an edit of it.
pub(super) fn has_most_words_of(text: &str, other: &str) -> bool {
    lives_on(other, &HashSet::new(), &words(&[text]))
}

/// The parts of names such as `TIMEOUT_SECONDS`, of which a rename usually keeps one.
fn parts<'a>(words: &HashSet<&'a str>) -> HashSet<&'a str> {
    let parts = words.iter().flat_map(|word| word.split('_'));
    parts.filter(|part| !part.is_empty()).collect()
}

fn words<'a>(lines: &[&'a str]) -> HashSet<&'a str> {
    lines
        .iter()
        .flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_'))
        .filter(|it| !it.is_empty())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each `;` ends a line.
    fn fate_of(committed: &str, theirs: &str, now: &str) -> LineFate {
        let [committed, theirs, now] = [committed, theirs, now].map(|it| it.replace(';', "\n"));
        let versions = Versions {
            committed: &committed,
            theirs: &theirs,
            now: &now,
            may_be_reset: true,
        };
        fate(&versions, &HashSet::from(["moved away"]))
    }

    #[test]
    fn a_reset_loses_lines_whatever_is_edited_afterwards() {
        for (committed, theirs, now) in [
            ("a;b", "a;b;mine", "a;b"),
            (
                "a;return x - y",
                "a;return x - y;mine",
                "a;return x + y;new",
            ),
            ("add(a, b)", "add(a, b, c)", "add(a, b) -> int"),
            ("a;b;c", "a;c", "a;b;c;new"),
            ("", "draft", "something else"),
            ("a", "a;one;two", "a;one"),
            ("a;debug;b", "a;b;mine", "a;debug;b;mine"),
            ("a;one;b;two;c", "a;b;c", "a;b;two;c"),
        ] {
            assert_eq!(
                fate_of(committed, theirs, now),
                LineFate::Lost(1),
                "{theirs}"
            );
        }
    }

    #[test]
    fn a_correction_a_completion_and_a_new_layout_are_edits() {
        for (committed, theirs, now, count) in [
            ("return 0", "return x - y", "return x + y", 1),
            ("a", "a;def f():;pass", "a;def f():;x = 1;return x", 1),
            ("a", "a;# TODO: write it", "a;def f():;return 1", 1),
            ("a", "a;f(;one,;two;)", "a;f(one, two)", 3),
        ] {
            assert_eq!(
                fate_of(committed, theirs, now),
                LineFate::Edited(count),
                "{now}"
            );
        }
    }

    #[test]
    fn lines_that_are_moved_or_indented_are_kept() {
        for now in ["  mine\r;a;moved away", "a;new;mine"] {
            let fate = fate_of("a", "a;mine;moved away", now);
            assert_eq!(fate, LineFate::Kept, "{now:?}");
        }
    }
}
