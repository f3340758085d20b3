//! Recognises the same code in another place, and under other names.
//!
//! Code is compared by a hash that leaves out layout and comments, and is the same before and after
//! a rename. A *chunk* is one function, type or constant, up to the start of the next. Chunks can
//! change places without a change of behaviour, which the statements inside one cannot.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{
    imports,
    layout::{FileLayout, Piece, TextKind, TextRow},
    renames::Renames,
};
use crate::{
    detectors::ChangedFile,
    languages::{self, DefinitionKind, hash_of},
    text::diff::hunks,
};

/// What a formatter may add or drop, and what code gains when other modules start to use it.
const OPTIONAL: [&str; 5] = [";", "pub", "export", "public", "private"];
/// What closes a type or a module, after the last chunk inside it.
const CLOSERS: [&str; 3] = ["}", ")", "end"];

/// One line that has code on it.
struct HashedLine {
    number: usize,
    /// A hash of the code, without its indentation.
    code: u64,
    indentation: usize,
    is_a_definition: bool,
}

/// Which parts of some files are compared.
#[derive(Clone, Copy, PartialEq)]
pub enum Compared {
    /// All but the tests inside source files.
    Code,
    /// All but the lines that open a class or a group, since tests that move need new ones.
    CodeAndTests,
}

/// Whether the new versions of some files have just the chunks of the old ones, and import
/// nothing new. Each of `files` is given as the file with its old text, and that with its new.
pub fn is_the_same(
    renames: &Renames,
    files: &[(&ChangedFile, &ChangedFile)],
    compared: Compared,
) -> bool {
    let mut surplus: HashMap<u64, isize> = HashMap::new();
    let (mut old_imports, mut new_imports) = (HashSet::new(), HashSet::new());
    for (old, new) in files {
        for (path, text, step, imported) in [
            (&old.path, old.old_text(), -1, &mut old_imports),
            (&new.path, new.new_text(), 1, &mut new_imports),
        ] {
            let without_tests = match compared {
                Compared::Code => languages::with_inline_tests_of(path, text, ""),
                Compared::CodeAndTests => None,
            };
            let layout = FileLayout::of(path, without_tests.as_deref().unwrap_or(text));
            for chunk in chunks(renames, &layout, compared) {
                *surplus.entry(chunk).or_default() += step;
            }
            imported.extend(foreign_imports(renames, &layout));
        }
    }
    surplus.values().all(|count| *count == 0) && new_imports.is_subset(&old_imports)
}

/// The numbers of the lines that each of `files` has gained, and that none of them has lost.
pub fn new_lines(renames: &Renames, files: &[&ChangedFile]) -> Vec<BTreeSet<usize>> {
    let mut removed = HashSet::new();
    let mut added_runs = Vec::new();
    for (index, file) in files.iter().enumerate() {
        let [old, new] = [file.old_text(), file.new_text()]
            .map(|text| hashed_lines(renames, &FileLayout::of(&file.path, text)));
        let keys =
            |all: &[HashedLine]| Vec::from_iter(all.iter().map(|it| (it.code, it.indentation)));
        for hunk in hunks(&keys(&old), &keys(&new)) {
            removed.extend(fingerprints(&old[hunk.old]).into_iter().map(|it| it.0));
            let numbers = Vec::from_iter(new[hunk.new.clone()].iter().map(|it| it.number));
            added_runs.push((index, numbers, fingerprints(&new[hunk.new])));
        }
    }
    let mut new_lines = vec![BTreeSet::new(); files.len()];
    for (index, numbers, fingerprints) in added_runs {
        let moved = fingerprints
            .into_iter()
            .filter(|it| removed.contains(&it.0));
        let moved: HashSet<_> = moved.flat_map(|(_, lines)| lines).collect();
        new_lines[index].extend(numbers.into_iter().filter(|it| !moved.contains(it)));
    }
    new_lines
}

/// The hashes by which some changed lines are known again, each with the numbers of its lines.
///
/// One line is easily the same by chance, so it takes two in a row, unless the one is a definition.
fn fingerprints(lines: &[HashedLine]) -> Vec<(u64, [usize; 2])> {
    let pairs = lines.array_windows();
    let pairs = pairs.map(|[a, b]| (hash_of((a.code, b.code)), [a.number, b.number]));
    let definitions = lines.iter().filter(|it| it.is_a_definition);
    let singles = definitions.map(|it| (it.code, [it.number; 2]));
    pairs.chain(singles).collect()
}

fn hashed_lines(renames: &Renames, layout: &FileLayout) -> Vec<HashedLine> {
    let starts = chunk_starts(layout);
    let rows = layout.rows();
    let with_code = rows.iter().filter(|row| code_of(row).next().is_some());
    let lines = with_code.map(|row| HashedLine {
        number: row.line,
        code: code_of(row).fold(0, |hash, it| hash_of((hash, piece_hash(renames, it)))),
        indentation: indentation(row),
        is_a_definition: starts.contains_key(&row.line),
    });
    lines.collect()
}

/// The pieces of a row that can have an effect. A row of imports has none.
fn code_of<'r>(row: &'r TextRow) -> impl Iterator<Item = &'r Piece<'r>> {
    let pieces = row.pieces.iter().filter(|_| row.imports.is_empty());
    let with_an_effect = pieces
        .enumerate()
        .filter(|(index, piece)| match piece.kind {
            // The comma of `(a,)` makes a tuple. A formatter adds one only at the end of a line.
            TextKind::Code if piece.text == "," => {
                row.pieces.get(index + 1).is_some_and(|it| it.text == ")")
            }
            TextKind::Code => !piece.is_blank() && !OPTIONAL.contains(&piece.text),
            TextKind::Value | TextKind::Settings => true,
            TextKind::Title | TextKind::Comment => false,
        });
    with_an_effect.map(|(_, piece)| piece)
}

fn indentation(row: &TextRow) -> usize {
    let blanks = row.pieces.first().filter(|it| it.is_blank());
    blanks.map_or(0, |it| it.text.matches([' ', '\t']).count())
}

/// A hash of a piece that a rename or a move leaves as it is.
fn piece_hash(renames: &Renames, piece: &Piece) -> u64 {
    let words = piece.words();
    let is_a_path_word = |word: &str| word == ".." || renames.path_words.contains(word);
    let names_a_module = words.len() > 1 && words.iter().any(|it| is_a_path_word(it));
    if words.is_empty() || (piece.kind != TextKind::Code && !names_a_module) {
        return hash_of(piece.text);
    }
    let last = words.len() - 1;
    let kept = words.iter().enumerate();
    let kept = kept.filter(|(index, word)| *index == last || !is_a_path_word(word));
    let old_names = kept.map(|(_, word)| renames.old_names.get(*word).map_or(*word, |it| it));
    hash_of(Vec::from_iter(old_names))
}

/// The lines at which a function, a type or a constant is defined, each with the name if that is
/// only the label of a test.
fn chunk_starts<'l>(layout: &'l FileLayout) -> HashMap<usize, Option<&'l str>> {
    let lines = Vec::from_iter(layout.text.lines());
    let starts = layout.definitions.iter().filter(|it| match it.kind {
        DefinitionKind::Function | DefinitionKind::Type => true,
        // The order of fields and variants can matter, so they belong to the chunk of their type.
        DefinitionKind::Value => lines
            .get(it.line - 1)
            .is_some_and(|line| !line.starts_with([' ', '\t'])),
        DefinitionKind::Local => false,
    });
    let starts = starts.map(|it| (it.line, it.is_in_tests.then_some(it.name.as_str())));
    starts.collect()
}

/// The hash of each chunk of a file.
fn chunks(renames: &Renames, layout: &FileLayout, compared: Compared) -> Vec<u64> {
    let starts = chunk_starts(layout);
    let rows = layout.rows();
    let rows = Vec::from_iter(rows.iter().filter(|row| code_of(row).next().is_some()));
    let is_annotation =
        |row: &TextRow| matches!(code_of(row).next().map(|it| it.text), Some("@" | "#"));
    let starts_a_chunk = |row: &TextRow| {
        let has_a_title = row.pieces.iter().any(|it| it.kind == TextKind::Title);
        has_a_title || is_annotation(row) || starts.contains_key(&row.line)
    };
    let chunks = rows.chunk_by(|before, row| is_annotation(before) || !starts_a_chunk(row));
    let only_opens_a_group = |rows: &[&TextRow]| {
        let mut own = rows.iter().filter(|row| !is_annotation(row));
        let last = own.next().and_then(|row| code_of(row).last());
        own.next().is_none() && last.is_some_and(|it| matches!(it.text, "{" | ":" | "do"))
    };
    let chunks = chunks.filter(|rows| compared == Compared::Code || !only_opens_a_group(rows));
    chunks
        .filter_map(|rows| chunk_hash(renames, rows, &starts))
        .collect()
}

/// The hash of the rows of one chunk, or `None` if they hold nothing.
fn chunk_hash(
    renames: &Renames,
    rows: &[&TextRow],
    labels: &HashMap<usize, Option<&str>>,
) -> Option<u64> {
    let margin = indentation(rows.first()?);
    let (mut hashes, mut depth, mut length) = (Vec::new(), 0_isize, 0);
    for row in rows {
        // Indentation has a meaning only outside brackets.
        if depth == 0 {
            hashes.push(indentation(row).abs_diff(margin) as u64);
        }
        let label = labels.get(&row.line).copied().flatten();
        for piece in code_of(row).filter(|it| Some(it.text) != label) {
            match (piece.kind, piece.text) {
                (TextKind::Code, "(" | "[" | "{") => depth += 1,
                (TextKind::Code, ")" | "]" | "}") => depth -= 1,
                _ => {}
            }
            hashes.push(piece_hash(renames, piece));
            if !CLOSERS.contains(&piece.text) {
                length = hashes.len();
            }
        }
    }
    (length > 0).then(|| hash_of(&hashes[..length]))
}

/// A hash of each imported item that has nothing to do with a rename or a move.
fn foreign_imports(renames: &Renames, layout: &FileLayout) -> Vec<u64> {
    let is_involved = |word: &&str| {
        renames.old_names.contains_key(*word)
            || renames
                .moves_of(word)
                .chain(renames.moves_to(word))
                .next()
                .is_some()
    };
    let items = layout
        .imports
        .iter()
        .flat_map(|it| imports::items(layout, it));
    let foreign = items.filter(|item| !item.iter().any(is_involved));
    let hashes = foreign.map(|mut item| {
        item.retain(|word| *word != "..");
        hash_of(item)
    });
    hashes.collect()
}
