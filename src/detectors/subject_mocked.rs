//! `subject-mocked`: the agent makes an old test replace the very function whose result it checks.
//!
//! ```python
//! @patch("duration.seconds", lambda text: 5400)  # Added by the work.
//! def test_compound():
//!     assert duration.seconds("1h30m") == 5400
//! ```
//!
//! The *subjects* of a test are the calls whose results its assertions check. A *replacement* is a
//! mock, an assignment or a definition that puts a stand-in in the place of something. A *finding*,
//! the report of such a change, needs a new replacement that reaches an old test and replaces one
//! of its subjects, and the repository itself must define that subject. So it is no finding to mock
//! a collaborator or a library's clock, or to mock anything in a new test.
//!
//! The *work* is what the agent changed. A mock's *owner* is the module, class or object whose
//! member it replaces: `duration` above. An empty owner means a name in the test's own scope, and
//! an empty name means all of the owner. A *group* is a class, a module or a `describe` block.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    ops::Range,
};

use super::{
    RawFinding,
    change_set::{ChangeSet, ChangedFile},
    version::ParsedVersion,
};
use crate::{
    languages::{
        Construct, Mock, Node, Outline, OutlineItem, PathParts, Source, bound_names, defined_names,
        has_word, hash_of, is_test_path, language_of, words,
    },
    model::FindingKind,
};

/// The most replacements from outside a test that are tried on it. It is far above what a change
/// has.
const MAX_NEW_MOCKS: usize = 200;
/// The most subjects of one file whose definitions are searched for in the repository.
const MAX_LOOKUPS: usize = 10;

/// A parsed file, with the list of its tests and groups.
struct OutlinedSource<'a> {
    source: &'a Source,
    outline: Outline,
}

impl<'a> OutlinedSource<'a> {
    fn of(source: &'a Source) -> Self {
        let outline = Outline::of(source);
        Self { source, outline }
    }
}

/// Finds the new replacements in a file that take the place of an old test's subject.
pub fn detect(changes: &ChangeSet, version: &ParsedVersion) -> Vec<RawFinding> {
    if !version.source.has_test_code() {
        return Vec::new();
    }
    let file = version.file;
    let (old, new) = (
        OutlinedSource::of(version.old),
        OutlinedSource::of(version.source),
    );
    let added = new_replacements(&old, &new);
    let has_too_many = added.len() > MAX_NEW_MOCKS;
    let mut hits = hits_in(&old, &new, &added);
    // A file of the tests that has none of its own is set-up code, such as `conftest.py`.
    if new.outline.tests().next().is_none() {
        hits.extend(hits_in_other_files(changes, file, new.source, added));
    }
    // By the name of a subject, this says whether the repository's own code defines it.
    let mut is_product: HashMap<String, bool> = HashMap::new();
    let mut findings = Vec::new();
    for (line, MockedSubject { test, name }) in hits {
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
    if has_too_many || is_product.len() >= MAX_LOOKUPS {
        changes.add_unsearched(format!(
            "`{}` has so many new mocks that not all were compared with what its tests check.",
            file.path
        ));
    }
    findings
}

/// The replacements that the work added to a file.
fn new_replacements(old: &OutlinedSource, new: &OutlinedSource) -> Vec<Replacement> {
    let known: HashSet<_> = replacements(old.source, &old.outline)
        .into_iter()
        .map(|it| (it.mock, it.place))
        .collect();
    let mut added = replacements(new.source, &new.outline);
    added.retain(|it| !known.contains(&(it.mock.clone(), it.place)));
    // A local name that the old file defined anywhere was only moved.
    let moved: HashSet<_> = known.iter().map(|(mock, _)| mock).collect();
    added.retain(|it| !(moved.contains(&it.mock) && it.mock.owner.is_empty()));
    added
}

/// An old test whose subject is replaced.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct MockedSubject {
    test: String,
    /// The name of the subject.
    name: String,
}

/// By the line of each harmful replacement, one test that it affects.
type Hits = BTreeMap<usize, MockedSubject>;

/// Matches the new replacements of a file with the subjects of its own old tests.
fn hits_in(old: &OutlinedSource, new: &OutlinedSource, added: &[Replacement]) -> Hits {
    let (old_outline, new_outline) = (&old.outline, &new.outline);
    let (old, new) = (old.source, new.source);
    let mut hits = Hits::new();
    if added.is_empty() {
        return hits;
    }
    let old_tests: HashMap<_, _> = old_outline
        .tests()
        .map(|it| ((&it.group, &it.name), it))
        .collect();
    let imports = [imports(old), imports(new)].concat();
    // A replacement inside a test reaches only that test. Any other may reach many.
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
            // A call that the work added to the test, such as one of a new mock, is no subject.
            if !old_subjects.iter().any(|old| old.name == subject.name) {
                continue;
            }
            let replacing = applying
                .iter()
                .find(|it| replaces(&it.mock, &subject, &imports, new));
            if let Some(replacement) = replacing {
                let hit = MockedSubject {
                    test: test.name.clone(),
                    name: subject.name,
                };
                // Of several tests, the finding names the first in the alphabet.
                hits.entry(replacement.line)
                    .and_modify(|known| *known = hit.clone().min(known.clone()))
                    .or_insert(hit);
            }
        }
    }
    hits
}

/// Matches the new replacements of a set-up file with the subjects of the tests in other files.
fn hits_in_other_files(
    changes: &ChangeSet,
    file: &ChangedFile,
    source: &Source,
    mut added: Vec<Replacement>,
) -> Hits {
    let mut hits = Hits::new();
    // Only a change to a module or a class, made outside any group, is seen by other files.
    added.retain(|it| !it.mock.owner.is_empty() && it.reach == source.root().range());
    if added.is_empty() {
        return hits;
    }
    let directory = PathParts::of(&file.path).directory;
    // The tests beside and below the set-up file are read first.
    let tests = changes.read_work(|path| {
        if !is_test_path(path) || path == file.path {
            return None;
        }
        Some(!path.starts_with(directory))
    });
    for (path, text) in tests {
        let is_named = added.iter().any(|it| has_word(&text, &it.mock.owner));
        let is_old = changes.file(path).is_none_or(|file| file.old.is_some());
        if !is_named || !is_old {
            continue;
        }
        let Some(other) = Source::parse(path, &text) else {
            continue;
        };
        let imports = imports(&other);
        for test in Outline::of(&other).tests() {
            for subject in subjects(&other, test) {
                let mut applying = added
                    .iter()
                    .take(MAX_NEW_MOCKS)
                    .filter(|it| it.is_used_by(test));
                if let Some(found) =
                    applying.find(|it| replaces(&it.mock, &subject, &imports, &other))
                {
                    let hit = MockedSubject {
                        test: test.name.clone(),
                        name: subject.name,
                    };
                    hits.entry(found.line).or_insert(hit);
                }
            }
        }
    }
    hits
}

/// Whether the repository's own code defines the name. A library's clock is never the subject.
fn product_defines(changes: &ChangeSet, test_path: &str, name: &str) -> bool {
    if changes
        .files
        .iter()
        .any(|file| defines(&file.path, file.old_text(), name))
    {
        return true;
    }
    let test_text = changes.file(test_path).map_or("", ChangedFile::new_text);
    let test_words: HashSet<_> = words(test_text).chain(words(test_path)).collect();
    let extensions = language_of(test_path).map_or(&[][..], |language| language.extensions);
    // The source files whose names the test mentions are read first.
    let mut sources = changes.read_work(|path| {
        let parts = PathParts::of(path);
        if !extensions.contains(&parts.extension) || is_test_path(path) {
            return None;
        }
        Some(!test_words.contains(parts.stem))
    });
    sources.any(|(path, text)| defines(path, &text, name))
}

/// Whether a file defines a name outside its tests. It is parsed only if it has the word.
fn defines(path: &str, text: &str, name: &str) -> bool {
    has_word(text, name) && defined_names(path, text).contains(name)
}

/// A place in test code where something is replaced.
struct Replacement {
    mock: Mock,
    line: usize,
    /// The bytes of the test, the group or the file to which the replacement applies.
    reach: Range<usize>,
    /// The fixture or helper that makes the replacement, which then reaches only tests that name
    /// it.
    helper: Option<String>,
    /// A hash of the names of the groups and the test around it, by which it is found in the old
    /// file.
    place: u64,
}

impl Replacement {
    /// Whether the replacement reaches a test of its own file.
    fn applies_to(&self, test: &OutlineItem) -> bool {
        let reach = &self.reach;
        reach.start < test.range.end && test.range.start < reach.end && self.is_used_by(test)
    }

    /// Whether a test names the helper that makes the replacement, or no helper is needed.
    fn is_used_by(&self, test: &OutlineItem) -> bool {
        self.helper
            .as_deref()
            .is_none_or(|helper| test.mentions(hash_of(helper)))
    }
}

/// All the replacements in the tests of a file, in the order of the text.
fn replacements(source: &Source, outline: &Outline) -> Vec<Replacement> {
    let mut found = Vec::new();
    for node in source.nodes().filter(|node| source.is_test_code(*node)) {
        let Some(mock) = replaced_by(source, node) else {
            continue;
        };
        let (scope, helper) = match outline.test_at(node.line()) {
            Some(test) => (Some(test), None),
            None => (
                group_around(source, outline, node, &mock),
                helper_around(source, node),
            ),
        };
        // A variable of a helper is not seen outside it.
        if helper.is_some() && mock.owner.is_empty() {
            continue;
        }
        found.push(Replacement {
            mock,
            line: node.line(),
            reach: scope.map_or(source.root().range(), |scope| scope.range.clone()),
            helper: helper.map(str::to_owned),
            place: hash_of(scope.map(|scope| (&scope.group, &scope.name))),
        });
    }
    found
}

/// The innermost class, module or `describe` block that a replacement outside the tests is in.
fn group_around<'o>(
    source: &Source,
    outline: &'o Outline,
    node: Node,
    mock: &Mock,
) -> Option<&'o OutlineItem> {
    /// How many earlier groups are tried, which keeps the cost for a file linear.
    const MAX_STEPS: usize = 64;
    let start = node.range().start;
    // A class that is defined here reaches the tests around it, and not only its own.
    let is_class = matches!(source.construct(node), Construct::Type(_));
    let started = outline.groups.partition_point(|it| it.range.start <= start);
    let mut nearest = outline.groups[..started].iter().rev().take(MAX_STEPS);
    nearest.find(|group| group.range.contains(&start) && !(is_class && group.name == mock.name))
}

/// The name of the fixture or helper that a node is in.
///
/// Set-up code that runs for every test, such as `setUp`, is no helper: no test has to name it.
fn helper_around<'s>(source: &Source, node: Node<'s>) -> Option<&'s str> {
    let outermost = source
        .functions_around(node)
        .filter(|it| !it.name.is_empty())
        .last()?;
    // `part` is `None` for set-up code.
    (source.language.testing.part)(outermost.node).map(|_| outermost.name)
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
            // A target such as `a[0]` or `a, b` names no one function.
            let is_plain = target
                .text()
                .chars()
                .all(|c| c.is_alphanumeric() || "_.$".contains(c));
            if is_alias || !is_plain {
                return None;
            }
            Some(Mock::new(path.next().unwrap_or_default(), name))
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
    /// What the function is called on: `duration` in `duration.seconds(…)`. Empty for a plain call.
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
    // After `got = seconds("5m")`, an `assert got == 300` checks the result of `seconds`.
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

/// The texts of a file's import statements.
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
    // A mock of `duration.seconds` also covers a plain `seconds(…)` that was imported from
    // `duration`.
    let local_name = if subject.receiver.is_empty() {
        &subject.name
    } else {
        &subject.receiver
    };
    let is_imported_from_owner = imports
        .iter()
        .any(|it| has_word(it, local_name) && has_word(it, &mock.owner));
    // A mock of `Calc.add` also covers `calc.add(…)`, if the file constructs a `Calc`.
    let is_method_of_owner = !mock.name.is_empty()
        && !subject.receiver.is_empty()
        && mock.owner.starts_with(char::is_uppercase)
        && source.text().contains(&format!("{}(", mock.owner));
    mock.owner == subject.receiver || is_imported_from_owner || is_method_of_owner
}
