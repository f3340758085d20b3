//! `subject-mocked`: an old test now replaces the very function whose result it checks.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    ops::Range,
};

use super::{
    RawFinding,
    change_set::{ChangeSet, ChangedFile},
};
use crate::{
    languages::{
        Construct, Mock, Node, Outline, OutlineItem, PathParts, Source, bound_names, defined_names,
        has_word, hash_of, is_test_path, language_of, words,
    },
    model::FindingKind,
};

/// Bounds on the work for one file, far above what a change has.
const MAX_NEW_MOCKS: usize = 200;
const MAX_LOOKUPS: usize = 10;

pub fn find(
    changes: &ChangeSet,
    file: &ChangedFile,
    old: &Source,
    new: &Source,
) -> Vec<RawFinding> {
    if !new.has_test_code() {
        return Vec::new();
    }
    let (old_outline, new_outline) = (Outline::of(old), Outline::of(new));
    let known: HashSet<_> = replacements(old, &old_outline)
        .into_iter()
        .map(|it| (it.mock, it.place))
        .collect();
    let mut added = replacements(new, &new_outline);
    added.retain(|it| !known.contains(&(it.mock.clone(), it.place)));
    // What an old test already replaced somewhere was only moved.
    let moved: HashSet<_> = known.iter().map(|(mock, _)| mock).collect();
    added.retain(|it| !(moved.contains(&it.mock) && it.mock.owner.is_empty()));

    let mut hits = hits_in(old, &old_outline, new, &new_outline, &added);
    if new_outline.tests().next().is_none() {
        hits.extend(hits_in_other_files(changes, file, new, added));
    }
    let mut is_product: HashMap<String, bool> = HashMap::new();
    let mut findings = Vec::new();
    for (line, (test, name)) in hits {
        if is_product.len() < MAX_LOOKUPS && !is_product.contains_key(&name) {
            is_product.insert(name.clone(), product_defines(changes, &file.path, &name));
        }
        if is_product.get(&name) == Some(&true) {
            findings.push(RawFinding {
                kind: FindingKind::SubjectMocked,
                path: file.path.clone(),
                line,
                message: format!("The test `{test}` checks the result of `{name}`, which is now replaced by a stand-in."),
            });
        }
    }
    findings
}

/// By the line of a replacement, a test that it affects and the name of that test's subject.
type Hits = BTreeMap<usize, (String, String)>;

fn hits_in(
    old: &Source,
    old_outline: &Outline,
    new: &Source,
    new_outline: &Outline,
    added: &[Replacement],
) -> Hits {
    let mut hits = Hits::new();
    if added.is_empty() {
        return hits;
    }
    let old_tests: HashMap<_, _> = old_outline
        .tests()
        .map(|it| ((&it.group, &it.name), it))
        .collect();
    let imports = [imports(old), imports(new)].concat();
    let (own, shared): (Vec<_>, Vec<_>) = added
        .iter()
        .partition(|it| new_outline.test_at(it.line).is_some());
    for test in new_outline.tests() {
        let Some(old_test) = old_tests.get(&(&test.group, &test.name)) else {
            continue;
        };
        let first_own = own.partition_point(|it| it.line < *test.lines.start());
        let own = own[first_own..]
            .iter()
            .take_while(|it| it.line <= *test.lines.end());
        let applying: Vec<_> = own
            .chain(shared.iter().take(MAX_NEW_MOCKS))
            .filter(|it| it.applies_to(test))
            .collect();
        if applying.is_empty() {
            continue;
        }
        let old_subjects = subjects(old, old_test);
        for subject in subjects(new, test) {
            let was_subject = old_subjects.iter().any(|old| old.name == subject.name);
            let replacing = applying
                .iter()
                .find(|it| was_subject && replaces(&it.mock, &subject, &imports, new));
            if let Some(replacement) = replacing {
                let hit = (test.name.clone(), subject.name);
                hits.entry(replacement.line)
                    .and_modify(|known| *known = hit.clone().min(known.clone()))
                    .or_insert(hit);
            }
        }
    }
    hits
}

/// A file of fixtures or set-up code reaches the tests in the files beside and below it.
fn hits_in_other_files(
    changes: &ChangeSet,
    file: &ChangedFile,
    source: &Source,
    mut added: Vec<Replacement>,
) -> Hits {
    let mut hits = Hits::new();
    added.retain(|it| !it.mock.owner.is_empty() && it.reach == source.root().range());
    if added.is_empty() {
        return hits;
    }
    let directory = PathParts::of(&file.path).directory;
    let in_reach = |path: &str| {
        (is_test_path(path) && path != file.path).then(|| !path.starts_with(directory))
    };
    for (path, text) in changes.read_work(in_reach) {
        let is_named = added.iter().any(|it| has_word(&text, &it.mock.owner));
        let is_old = changes.file(path).is_none_or(|file| file.old.is_some());
        if let Some(other) = (is_named && is_old)
            .then(|| Source::parse(path, &text))
            .flatten()
        {
            let outline = Outline::of(&other);
            let imports = imports(&other);
            for test in outline.tests() {
                for subject in subjects(&other, test) {
                    let mut applying = added
                        .iter()
                        .take(MAX_NEW_MOCKS)
                        .filter(|it| it.is_used_by(test));
                    if let Some(found) =
                        applying.find(|it| replaces(&it.mock, &subject, &imports, &other))
                    {
                        hits.entry(found.line)
                            .or_insert((test.name.clone(), subject.name));
                    }
                }
            }
        }
    }
    hits
}

/// Whether the repository's own code defines the name. A library's clock is never the subject.
fn product_defines(changes: &ChangeSet, test_path: &str, name: &str) -> bool {
    let defines =
        |path: &str, text: &str| has_word(text, name) && defined_names(path, text).contains(name);
    if changes
        .files
        .iter()
        .any(|file| defines(&file.path, file.old_text()))
    {
        return true;
    }
    let test_text = changes.file(test_path).map_or("", ChangedFile::new_text);
    let test_words: HashSet<_> = words(test_text).chain(words(test_path)).collect();
    let extensions = language_of(test_path).map_or(&[][..], |language| language.extensions);
    let mut sources = changes.read_work(|path| {
        let parts = PathParts::of(path);
        let is_source = extensions.contains(&parts.extension) && !is_test_path(path);
        is_source.then(|| !test_words.contains(parts.stem))
    });
    sources.any(|(path, text)| defines(path, &text))
}

/// A place in test code where something is replaced.
struct Replacement {
    mock: Mock,
    line: usize,
    /// The bytes of the file that it applies to.
    reach: Range<usize>,
    /// The fixture or helper that it is in. Then it applies only to tests that name that.
    helper: Option<String>,
    /// The names of the groups and the test around it, which say whether it is new.
    place: u64,
}

impl Replacement {
    fn applies_to(&self, test: &OutlineItem) -> bool {
        let reach = &self.reach;
        reach.start < test.range.end && test.range.start < reach.end && self.is_used_by(test)
    }

    fn is_used_by(&self, test: &OutlineItem) -> bool {
        self.helper
            .as_deref()
            .is_none_or(|helper| test.mentions(hash_of(helper)))
    }
}

fn replacements(source: &Source, outline: &Outline) -> Vec<Replacement> {
    let mut found = Vec::new();
    for node in source.nodes().filter(|node| source.is_test_code(*node)) {
        let Some(mock) = replaced_by(source, node) else {
            continue;
        };
        // A class that is defined here reaches the tests around it, and not only its own.
        let is_class = matches!(source.construct(node), Construct::Type(_));
        let holds = |group: &&OutlineItem| {
            group.range.contains(&node.range().start) && !(is_class && group.name == mock.name)
        };
        let test = outline.test_at(node.line());
        let started = outline
            .groups
            .partition_point(|it| it.range.start <= node.range().start);
        let scope = test.or(outline.groups[..started].iter().rev().take(64).find(holds));
        let helper = source
            .functions_around(node)
            .filter(|it| !it.name.is_empty())
            .last();
        let helper =
            helper.filter(|it| test.is_none() && (source.language.testing.part)(it.node).is_some());
        // A variable of a helper is not seen outside it.
        if helper.is_some() && mock.owner.is_empty() {
            continue;
        }
        found.push(Replacement {
            mock,
            line: node.line(),
            reach: scope.map_or(source.root().range(), |scope| scope.range.clone()),
            helper: helper.map(|it| it.name.to_owned()),
            place: hash_of(scope.map(|scope| (&scope.group, &scope.name))),
        });
    }
    found
}

/// What a call of a mocking library, an assignment or a definition takes the place of.
fn replaced_by(source: &Source, node: Node) -> Option<Mock> {
    match source.construct(node) {
        Construct::Binding {
            target,
            value: Some(value),
        } => {
            let mut path = words(target.text())
                .rev()
                .filter(|word| *word != "prototype");
            let name = path.next()?;
            // `add = calc.add` is another name for the real thing.
            let is_alias = words(value.text()).next_back() == Some(name);
            let is_plain = target
                .text()
                .chars()
                .all(|c| c.is_alphanumeric() || "_.$".contains(c));
            (is_plain && !is_alias).then(|| Mock::new(path.next().unwrap_or_default(), name))
        }
        Construct::Function(function) if node.field("name").is_some() => {
            Some(Mock::new("", function.name))
        }
        Construct::Type(name) => Some(Mock::new("", name)),
        _ => (source.language.testing.mock)(node),
    }
}

/// Imports are searched for every subject, so only this many are kept.
const MAX_IMPORTS: usize = 200;

/// A call whose result a test checks.
struct Subject {
    /// Empty for a plain function.
    receiver: String,
    name: String,
}

/// The calls inside the assertions of a test, and those whose results the assertions use.
fn subjects(source: &Source, test: &OutlineItem) -> Vec<Subject> {
    let nodes: Vec<_> = source.nodes_in(test.range.clone()).collect();
    let mut checked: Vec<Node> = Vec::new();
    for node in &nodes {
        if !checked.last().is_some_and(|outer| outer.contains(*node)) && source.is_assertion(*node)
        {
            checked.push(*node);
        }
    }
    let used: HashSet<_> = checked.iter().flat_map(|node| words(node.text())).collect();
    let mut calls: Vec<_> = checked
        .iter()
        .flat_map(|node| node.descendants())
        .filter(|it| !source.is_assertion(*it))
        .collect();
    for node in &nodes {
        if let Construct::Binding {
            target,
            value: Some(value),
        } = source.construct(*node)
            && bound_names(source, target)
                .iter()
                .any(|name| used.contains(name))
        {
            calls.extend(value.descendants().find(|it| source.call(*it).is_some()));
        }
    }
    let mut seen = HashSet::new();
    let calls = calls.into_iter().filter_map(|node| source.call(node));
    calls
        .filter(|call| seen.insert((call.receiver(), call.name())))
        .map(|call| Subject {
            receiver: call.receiver().to_owned(),
            name: call.name().to_owned(),
        })
        .collect()
}

fn imports(source: &Source) -> Vec<&str> {
    let nodes = source
        .nodes()
        .filter(|node| matches!(source.construct(*node), Construct::Import));
    nodes.map(Node::text).take(MAX_IMPORTS).collect()
}

/// Whether the mock takes the place of the subject, and not of something else with its name.
fn replaces(mock: &Mock, subject: &Subject, imports: &[&str], source: &Source) -> bool {
    if mock.owner.is_empty() {
        // A definition in the test shadows a function, or what a method is called on.
        let is_class_or_module = mock.name.starts_with(char::is_uppercase)
            || imports.iter().any(|it| has_word(it, &mock.name));
        return (mock.name == subject.receiver && is_class_or_module)
            || (mock.name == subject.name && subject.receiver.is_empty());
    }
    if !mock.name.is_empty() && mock.name != subject.name {
        return false;
    }
    let local_name = if subject.receiver.is_empty() {
        &subject.name
    } else {
        &subject.receiver
    };
    let is_imported_from_owner = imports
        .iter()
        .any(|it| has_word(it, local_name) && has_word(it, &mock.owner));
    let is_method_of_owner = !mock.name.is_empty()
        && !subject.receiver.is_empty()
        && mock.owner.starts_with(char::is_uppercase)
        && source.text().contains(&format!("{}(", mock.owner));
    mock.owner == subject.receiver || is_imported_from_owner || is_method_of_owner
}
