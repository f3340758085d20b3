//! Finds the names that the source has changed, and the modules that it has moved.
//!
//! Both come from the *definitions* of the changed source files. A name was renamed if its
//! definition is gone, and a new one stands in its place. A definition has moved if it left one
//! file and came to another. A name that is only used, such as `max` or `ValueError`, is neither.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use indexmap::IndexSet;

use super::{FileInChange, FilePurpose, layout::FileLayout};
use crate::{
    detectors::Tree,
    languages::{self, DefinitionKind, PathParts, hash_of},
    text::diff::{hunks, lines_of},
};

/// A definition that has a new name.
pub struct NameChange {
    pub new: String,
    /// Whether it is a parameter or a local variable, which other files name only as an argument.
    pub is_local: bool,
    /// The file that defines it now.
    pub path: String,
    /// The names by which other files know that file, before and after the change.
    pub modules: [String; 2],
}

/// Code that has gone from one file to another: all of the file, or some of its definitions.
pub struct ModuleMove {
    from: String,
    to: String,
    /// The definitions that moved. It is empty if the whole file did.
    pub names: BTreeSet<String>,
    /// The words of the old path.
    pub from_words: HashSet<String>,
    /// The words of the new path.
    pub to_words: HashSet<String>,
    /// The words by which other files know the new module.
    pub to_modules: Vec<String>,
    /// What the old file defined or imported.
    pub contents: HashSet<String>,
    /// The names that both files define, each in its own way. A file that uses one of them may get
    /// other code from the new module than it got from the old.
    pub rivals: Vec<String>,
}

/// The renames and the moves of one change.
#[derive(Default)]
pub struct Renames {
    /// By the old name.
    pub names: BTreeMap<String, Vec<NameChange>>,
    moves: Vec<ModuleMove>,
    /// The indices of `moves`, under each word that shows a reference to be to the moved code.
    anchors: HashMap<String, Vec<usize>>,
    /// The same under the names of the new modules.
    destinations: HashMap<String, Vec<usize>>,
    /// Each directory that is gone, with a directory that one of its files has gone to.
    moved_directories: HashSet<(String, String)>,
    /// The old name of each new one.
    pub old_names: HashMap<String, String>,
    /// The words of all the paths in `moves`.
    pub path_words: HashSet<String>,
}

/// One definition in one version of a file.
#[derive(Clone)]
struct DefinedName {
    name: String,
    kind: DefinitionKind,
    /// A hash of its line without the name.
    shape: u64,
    /// The index of the changed file.
    file: usize,
}

/// The definitions in both versions of all the changed source.
#[derive(Default)]
struct DefinedNames {
    old: BTreeMap<usize, Vec<DefinedName>>,
    new: BTreeMap<usize, Vec<DefinedName>>,
    /// The words in the imports of each old version.
    imported: HashMap<usize, HashSet<String>>,
}

/// An old definition, and the new one that it has become.
type Succession = (DefinedName, DefinedName);

impl Renames {
    /// Reads the source among `files`. `moved_files` has the index of the added file that each
    /// deleted one has become, and gains the pairs that only their definitions show.
    pub fn find(
        files: &[FileInChange],
        moved_files: &mut HashMap<usize, usize>,
        work: &dyn Tree,
    ) -> Self {
        let defined = DefinedNames::read(files);
        let successions = defined.successions(moved_files);
        let mut renames = Self::default();
        let mut moved: BTreeMap<_, BTreeSet<String>> = BTreeMap::new();
        moved.extend(moved_files.iter().map(|it| ((*it.0, *it.1), [].into())));
        for (old, new) in successions {
            let (from, to) = (&files[old.file].file.path, &files[new.file].file.path);
            if from != to && moved_files.get(&old.file) != Some(&new.file) {
                let names = moved.entry((old.file, new.file)).or_default();
                names.insert(old.name.clone());
            }
            if old.name != new.name {
                renames.add_name(old, new, from, to);
            }
        }
        if moved.is_empty() {
            return renames;
        }
        let directories = directories_of(work);
        let mut taken: HashSet<usize> = moved_files.values().copied().collect();
        for ((from, to), mut names) in moved {
            let (old, new) = (files[from].file, files[to].file);
            let is_whole = old.new.is_none() && new.old.is_none();
            if is_whole && !moved_files.contains_key(&from) && taken.insert(to) {
                moved_files.insert(from, to);
                names.clear();
            }
            let mut moved = ModuleMove::new(&old.path, &new.path, names);
            moved.contents = defined.contents_of(from);
            moved.rivals = defined.in_both(from, to);
            renames.add_move(moved, &directories);
        }
        renames
    }

    /// Adds the files of tests that have `moved`, to which other tests and scripts may refer.
    pub fn add_moved_tests(
        &mut self,
        files: &[FileInChange],
        moved: &HashMap<usize, usize>,
        work: &dyn Tree,
    ) {
        if moved.is_empty() {
            return;
        }
        let directories = directories_of(work);
        for (old, new) in BTreeMap::from_iter(moved) {
            let (from, to) = (&files[*old].file.path, &files[*new].file.path);
            self.add_move(ModuleMove::new(from, to, BTreeSet::new()), &directories);
        }
    }

    fn add_name(&mut self, old: DefinedName, new: DefinedName, from: &str, to: &str) {
        self.old_names.insert(new.name.clone(), old.name.clone());
        self.names.entry(old.name).or_default().push(NameChange {
            new: new.name,
            is_local: old.kind == DefinitionKind::Local,
            path: to.to_owned(),
            modules: [from, to].map(|path| module_names(path).swap_remove(0)),
        });
    }

    fn add_move(&mut self, moved: ModuleMove, directories: &HashSet<&str>) {
        let mut anchors = module_names(&moved.from);
        anchors.extend(moved.names.iter().cloned());
        // A directory that is still there may be named for the sake of its other files.
        for (end, _) in moved.from.match_indices('/') {
            let (directory, name) = (
                &moved.from[..=end],
                languages::last_word(&moved.from[..end]),
            );
            // The files that go the same way explain the same references, so one stands for them all.
            let (to, _) = moved.to.rsplit_once('/').unwrap_or_default();
            if !directories.contains(directory)
                && self.moved_directories.insert((directory.into(), to.into()))
            {
                anchors.push(name.to_owned());
            }
        }
        for anchor in anchors {
            let moves = self.anchors.entry(anchor).or_default();
            moves.push(self.moves.len());
        }
        for module in &moved.to_modules {
            let moves = self.destinations.entry(module.clone()).or_default();
            moves.push(self.moves.len());
        }
        let words = moved.from_words.union(&moved.to_words);
        self.path_words.extend(words.cloned());
        self.moves.push(moved);
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && self.moves.is_empty()
    }

    /// The moves of the code that a reference with `word` in it may be to.
    pub fn moves_of(&self, word: &str) -> impl Iterator<Item = &ModuleMove> {
        let indices = self.anchors.get(word).into_iter().flatten();
        indices.map(|index| &self.moves[*index])
    }

    /// The moves into a module of this name.
    pub fn moves_to(&self, word: &str) -> impl Iterator<Item = &ModuleMove> {
        let indices = self.destinations.get(word).into_iter().flatten();
        indices.map(|index| &self.moves[*index])
    }

    /// Each old name with its new one, of definitions and of modules.
    pub fn all_names(&self) -> impl Iterator<Item = (&str, &str)> {
        let names = self.names.iter();
        let names = names.flat_map(|(old, all)| all.iter().map(move |it| (&**old, &*it.new)));
        let stem = |path| PathParts::of(path).stem;
        names.chain(
            self.moves
                .iter()
                .map(move |it| (stem(&it.from), stem(&it.to))),
        )
    }

    /// Each rename and move in words. Those of local names come last.
    pub fn descriptions(&self) -> IndexSet<String> {
        let names = |are_local: bool| {
            self.names.iter().flat_map(move |(old, all)| {
                let wanted = all.iter().filter(move |it| it.is_local == are_local);
                wanted.map(move |it| format!("`{old}` to `{}`", it.new))
            })
        };
        let moves = self.moves.iter().map(|it| {
            let part = if it.names.is_empty() { "" } else { "part of " };
            format!("{part}`{}` to `{}`", it.from, it.to)
        });
        names(false).chain(moves).chain(names(true)).collect()
    }
}

impl ModuleMove {
    fn new(from: &str, to: &str, names: BTreeSet<String>) -> Self {
        Self {
            from: from.to_owned(),
            to: to.to_owned(),
            names,
            from_words: languages::words(from).map(String::from).collect(),
            to_words: languages::words(to).map(String::from).collect(),
            to_modules: module_names(to),
            contents: HashSet::new(),
            rivals: Vec::new(),
        }
    }
}

/// The path of each directory of `tree`, with a `/` at its end.
fn directories_of(tree: &dyn Tree) -> HashSet<&str> {
    let paths = tree.paths().iter();
    let above = paths.flat_map(|path| path.match_indices('/').map(|(end, _)| &path[..=end]));
    above.collect()
}

/// The words by which other files refer to the file at `path`. There is at least one, and the usual
/// one is first.
fn module_names(path: &str) -> Vec<String> {
    let parts = PathParts::of(path);
    let (own, directory) = (parts.stem, parts.directory);
    let names = match (parts.stem, parts.extension) {
        ("__init__" | "index" | "mod" | "lib", _) | (_, "go") => vec![directory, own],
        (_, "java" | "kt" | "scala" | "cs") => vec![own, directory],
        _ => vec![own],
    };
    let words = names.into_iter().map(languages::last_word);
    words.map(String::from).collect()
}

impl DefinedNames {
    fn read(files: &[FileInChange]) -> Self {
        let mut defined = Self::default();
        let is_code = |it: &FileInChange| {
            it.purpose == FilePurpose::Source && languages::is_code(&it.file.path)
        };
        if !files.iter().any(|it| is_code(it) && it.file.old.is_some()) {
            return defined;
        }
        // One version is parsed at a time, so memory does not grow with their number.
        for (index, it) in files.iter().enumerate().filter(|(_, it)| is_code(it)) {
            let old = it.layout(it.file.old_text());
            let imported = old.imported_words().map(String::from);
            defined.imported.insert(index, imported.collect());
            defined.old.insert(index, names_in(&old, index));
            let new = names_in(&it.layout(it.file.new_text()), index);
            defined.new.insert(index, new);
        }
        defined
    }

    /// Each definition that has another name or another file now, with its successor.
    fn successions(&self, moved_files: &HashMap<usize, usize>) -> Vec<Succession> {
        let (mut lost, mut gained, mut found) = (Vec::new(), Vec::new(), Vec::new());
        let arrived: HashSet<_> = moved_files.values().collect();
        for (index, old) in self.old.iter().filter(|it| !arrived.contains(it.0)) {
            let new = self.new.get(moved_files.get(index).unwrap_or(index));
            for (gone, come) in replaced_runs(old, new.map_or(&[], Vec::as_slice)) {
                let is_in_place = gone.len() == come.len()
                    && gone.iter().zip(&come).all(|(a, b)| a.kind == b.kind);
                if is_in_place {
                    found.extend(gone.iter().cloned().zip(come.iter().cloned()));
                }
                lost.extend(gone);
                gained.extend(come);
            }
        }
        // A definition that is found again in another file has moved, whatever took its place.
        let is_public = |it: &DefinedName| it.kind != DefinitionKind::Local;
        let moved = take_pairs(&mut lost, &mut gained, |it| {
            is_public(it).then(|| hash_of((&it.name, it.kind)))
        });
        let moved_names: HashSet<_> = moved.iter().map(|it| it.0.name.clone()).collect();
        found.retain(|(a, b)| !moved_names.contains(&a.name) && !moved_names.contains(&b.name));
        let settled = found.iter().flat_map(|(a, b)| [a, b]);
        let settled: HashSet<_> = settled.map(|it| (it.file, it.name.clone())).collect();
        for names in [&mut lost, &mut gained] {
            names.retain(|it| !settled.contains(&(it.file, it.name.clone())));
        }
        found.extend(take_pairs(&mut lost, &mut gained, |it| {
            let file = (!is_public(it)).then_some(it.file);
            Some(hash_of((it.shape, it.kind, file)))
        }));
        self.keep_true_renames(&mut found);
        found.extend(moved);
        found
    }

    /// Drops each rename after which a caller could be led to other code than it had.
    ///
    /// That is so if the old name is still defined, and the new one has more definitions than
    /// renames account for.
    fn keep_true_renames(&self, found: &mut Vec<Succession>) {
        // Local names cannot be mistaken for those of other files.
        let key = |it: &DefinedName, name: &str| {
            let file = (it.kind == DefinitionKind::Local).then_some(it.file);
            hash_of((name, file))
        };
        let mut others: HashMap<u64, isize> = HashMap::new();
        for it in self.new.values().flatten() {
            *others.entry(key(it, &it.name)).or_default() += 1;
        }
        for (_, new) in found.iter() {
            *others.entry(key(new, &new.name)).or_default() -= 1;
        }
        let is_defined = |key| others.get(&key).is_some_and(|count| *count > 0);
        found.retain(|(old, new)| {
            !(is_defined(key(new, &old.name)) && is_defined(key(new, &new.name)))
        });
    }

    /// What the old version of a file defines or imports.
    fn contents_of(&self, file: usize) -> HashSet<String> {
        let imported = self.imported.get(&file).into_iter().flatten();
        let defined = public_names(&self.old, file);
        imported.chain(defined).cloned().collect()
    }

    /// The names that two files both defined before the change, or both define after it.
    fn in_both(&self, a: usize, b: usize) -> Vec<String> {
        let in_version = |version| &public_names(version, a) & &public_names(version, b);
        let names = [&self.old, &self.new].into_iter().flat_map(in_version);
        names.cloned().collect()
    }
}

fn public_names(version: &BTreeMap<usize, Vec<DefinedName>>, file: usize) -> HashSet<&String> {
    let all = version.get(&file).into_iter().flatten();
    let public = all.filter(|it| it.kind != DefinitionKind::Local);
    public.map(|it| &it.name).collect()
}

/// The definitions of one version of a file, outside its tests.
fn names_in(layout: &FileLayout, file: usize) -> Vec<DefinedName> {
    let lines = lines_of(layout.text);
    let definitions = layout.definitions.iter().filter(|it| !it.is_in_tests);
    let names = definitions.map(|it| {
        let line = lines.get(it.line - 1).copied().unwrap_or_default();
        // A minified file has all its definitions on one line, so only the start of one is read.
        let start = &line[..line.floor_char_boundary(300)];
        let others = languages::words(start).filter(|word| *word != it.name);
        DefinedName {
            name: it.name.clone(),
            kind: it.kind,
            shape: hash_of(Vec::from_iter(others)),
            file,
        }
    });
    names.collect()
}

/// Each place where the definitions of two versions of a file differ, as those that the file lost
/// there and those that it gained. Local names are compared apart from the others.
fn replaced_runs(
    old: &[DefinedName],
    new: &[DefinedName],
) -> Vec<(Vec<DefinedName>, Vec<DefinedName>)> {
    let mut runs = Vec::new();
    for are_local in [false, true] {
        let [old, new] = [old, new].map(|all| {
            let is_wanted = |it: &&DefinedName| (it.kind == DefinitionKind::Local) == are_local;
            Vec::from_iter(all.iter().filter(is_wanted))
        });
        let [old_names, new_names] =
            [&old, &new].map(|all| Vec::from_iter(all.iter().map(|it| &*it.name)));
        let mut gains: HashMap<&str, isize> = HashMap::new();
        for (names, step) in [(&old_names, -1), (&new_names, 1)] {
            for name in names {
                *gains.entry(name).or_default() += step;
            }
        }
        // A definition that only changed its place in the file is neither lost nor gained.
        let with_sign = |all: &[&DefinedName], sign| {
            let changed = all.iter().filter(|it| gains[&*it.name].signum() == sign);
            Vec::from_iter(changed.copied().cloned())
        };
        for hunk in hunks(&old_names, &new_names) {
            runs.push((with_sign(&old[hunk.old], -1), with_sign(&new[hunk.new], 1)));
        }
    }
    runs
}

/// Takes out of `lost` and `gained` the pairs that have the same `key`, where there are as many of
/// the one as of the other.
fn take_pairs(
    lost: &mut Vec<DefinedName>,
    gained: &mut Vec<DefinedName>,
    key: impl Fn(&DefinedName) -> Option<u64>,
) -> Vec<Succession> {
    let mut groups: BTreeMap<Option<u64>, (Vec<_>, Vec<_>)> = BTreeMap::new();
    for it in lost.drain(..) {
        groups.entry(key(&it)).or_default().0.push(it);
    }
    for it in gained.drain(..) {
        groups.entry(key(&it)).or_default().1.push(it);
    }
    let mut pairs = Vec::new();
    for (key, (old, new)) in groups {
        if key.is_some() && old.len() == new.len() {
            pairs.extend(old.into_iter().zip(new));
        } else {
            lost.extend(old);
            gained.extend(new);
        }
    }
    pairs
}
