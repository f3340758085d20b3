//! Whether a change to a test file only adds tests, so that the old ones behave as they did.
//!
//! After an edit to a test file, Foreman runs the file's old version on the new code, to see
//! whether the edit is what makes it pass. That run is not needed if the edit only adds tests. But
//! an addition can disturb the old tests too, so each added statement is examined:
//!
//! ```python
//! def test_more(): ...     # Harmless: no old test uses this name.
//! def seconds(text): ...   # Not harmless: it shadows what the old tests call.
//! def setup_module(): ...  # Not harmless: it runs before the old tests.
//! ```
//!
//! A *group* is a class, a module or a `describe` block. *Inline* tests are those inside a source
//! file, such as Rust's `#[cfg(test)] mod tests`. A path's `discovery` says whether a runner loads
//! it: `Never`, `Maybe`, or `ByName` with its default settings.

use std::{collections::HashSet, ops::Range};

use super::{
    construct::Construct,
    outline::Outline,
    paths::{discovery, is_test_path},
    source::Source,
    testing::{Discovery, Statement},
    text::{hash_of, words},
    tree::Node,
};

/// Whether `new` is `old` with nothing but new tests, and imports, helpers and constants that
/// shadow nothing. For a source file, only its inline tests are compared.
///
/// False is the safe answer, and is given for a file that is not parsed or has syntax errors.
pub fn only_adds_tests(path: &str, old: &str, new: &str) -> bool {
    let (Some(old), Some(new)) = (Source::parse(path, old), Source::parse(path, new)) else {
        return false;
    };
    if old.has_errors() || new.has_errors() {
        return false;
    }
    let is_new_file = old.tokens().next().is_none();
    if is_test_path(path) {
        // A new file without tests can only be there to be loaded in place of something else.
        let holds_tests = || Outline::of(&new).tests().next().is_some();
        if is_new_file && (discovery(path) == Discovery::Never || !holds_tests()) {
            return false;
        }
    } else if !old.has_test_code() && !new.has_test_code() {
        // Neither version has tests. That is harmless only in a language that keeps its tests in
        // source files, as Rust does, where the rest of the file is the code under test.
        return discovery(path) == Discovery::ByName;
    }
    let comparison = VersionPair {
        old: &old,
        new: &new,
        used: identifiers(&old),
        imported: imported_names(&new),
    };
    let scope = if is_new_file {
        Surroundings::NewFile
    } else {
        Surroundings::Old
    };
    comparison.only_adds(top_level(path, &old), top_level(path, &new), scope)
}

/// Where a statement is added.
#[derive(Clone, Copy, PartialEq)]
enum Surroundings {
    /// In a file or group that has old tests.
    Old,
    /// At the top level of a new file.
    NewFile,
    /// In a new class, module or `describe` block.
    NewGroup,
}

/// A statement, with the attributes before it.
struct AttributedStatement<'s> {
    node: Node<'s>,
    /// The bytes of the statement and its attributes.
    range: Range<usize>,
    statement: Statement<'s>,
}

impl AttributedStatement<'_> {
    fn is_import(&self) -> bool {
        matches!(self.statement, Statement::Import(_))
    }
}

/// The two versions of one file.
struct VersionPair<'s> {
    old: &'s Source,
    new: &'s Source,
    /// The names in the old tests. A new definition of one of them would shadow something.
    used: HashSet<&'s str>,
    /// The names that the new version imports, and those of JavaScript's global objects.
    imported: HashSet<&'s str>,
}

impl<'s> VersionPair<'s> {
    /// Whether `new` has all the statements of `old` in their order, and only harmless others.
    ///
    /// Recursion follows the nesting of groups, which the depth of the tree bounds.
    fn only_adds(
        &self,
        old: Vec<AttributedStatement<'s>>,
        new: Vec<AttributedStatement<'s>>,
        scope: Surroundings,
    ) -> bool {
        // Imports are compared name by name, since a new one often joins an old statement.
        let (old_imports, new_imports) = (imports(self.old, &old), imports(self.new, &new));
        let mut added_imports = new_imports.difference(&old_imports);
        if !old_imports.is_subset(&new_imports)
            || !added_imports.all(|import| self.is_free(import.name, scope))
        {
            return false;
        }
        let mut old = old
            .iter()
            .filter(|entry| !entry.is_import())
            .map(|entry| (outer_hash(self.old, entry), entry))
            .peekable();
        for entry in new.iter().filter(|entry| !entry.is_import()) {
            let hash = outer_hash(self.new, entry);
            let is_harmless = match old.next_if(|(old_hash, _)| *old_hash == hash) {
                Some((_, old_entry)) => self.is_same_inside(old_entry, entry),
                None => self.can_add(entry, scope),
            };
            if !is_harmless {
                return false;
            }
        }
        // An old statement that is left over was changed, moved or removed.
        old.next().is_none()
    }

    /// For two versions of a group, whether its body only gained harmless statements.
    ///
    /// Any other statement has no inside that its hash leaves out.
    fn is_same_inside(&self, old: &AttributedStatement<'s>, new: &AttributedStatement<'s>) -> bool {
        match (&old.statement, &new.statement) {
            (Statement::Group { body: old, .. }, Statement::Group { body: new, .. }) => self
                .only_adds(
                    inside(self.old, *old),
                    inside(self.new, *new),
                    Surroundings::Old,
                ),
            _ => true,
        }
    }

    /// Whether a new statement leaves every old test as it was.
    fn can_add(&self, entry: &AttributedStatement<'s>, scope: Surroundings) -> bool {
        if self.changes_an_import(entry.node) {
            return false;
        }
        match &entry.statement {
            Statement::Definition(names) => names.iter().all(|name| self.is_free(name, scope)),
            Statement::Group { name, body } => {
                self.is_free(name, scope)
                    && self.only_adds(Vec::new(), inside(self.new, *body), Surroundings::NewGroup)
            }
            // A local statement reaches the tests of its own file or group, and no others.
            Statement::Local => scope != Surroundings::Old,
            // A hook is set-up code, which at the top level can reach the tests of every file.
            Statement::Hook => scope == Surroundings::NewGroup,
            // Attributes (prefixes) and imports never get here, and `Other` may have any effect.
            Statement::Prefix | Statement::Import(_) | Statement::Other => false,
        }
    }

    /// Whether a name can be defined without shadowing one that an old test uses. "*" is a wildcard
    /// import, which may shadow any.
    fn is_free(&self, name: &str, scope: Surroundings) -> bool {
        scope != Surroundings::Old || (name != "*" && !self.used.contains(name))
    }

    /// Whether a statement assigns to a member of another module, as `calc.add = fake` does.
    ///
    /// Such an assignment outlasts the test that makes it.
    fn changes_an_import(&self, statement: Node) -> bool {
        statement.descendants().any(|node| {
            let Construct::Binding { target, .. } = self.new.construct(node) else {
                return false;
            };
            let owner = words(target.text()).next().unwrap_or_default();
            target.text().contains(['.', '[']) && self.imported.contains(owner)
        })
    }
}

/// The outermost statements of a test file, or the inline tests of a source file.
fn top_level<'s>(path: &str, source: &'s Source) -> Vec<AttributedStatement<'s>> {
    if is_test_path(path) {
        return inside(source, source.root());
    }
    let inline_tests = (source.language.testing.inline_tests)(source.root());
    entries(source, inline_tests.into_iter().flat_map(|test| test.nodes))
}

/// The statements in the body of a group or a file.
fn inside<'s>(source: &'s Source, body: Node<'s>) -> Vec<AttributedStatement<'s>> {
    entries(source, body.all_children().filter(|node| node.is_named()))
}

/// Classifies some sibling nodes, and joins each attribute to the statement after it.
fn entries<'s>(
    source: &'s Source,
    nodes: impl Iterator<Item = Node<'s>>,
) -> Vec<AttributedStatement<'s>> {
    let mut entries = Vec::new();
    let mut prefix_start = None;
    // An ordinary comment has no tokens. One that a tool reads, such as `//go:build`, stays.
    for node in nodes.filter(|node| source.tokens_in(node.range()).next().is_some()) {
        let statement = if node.is_comment() {
            Statement::Local
        } else {
            (source.language.testing.statement)(node)
        };
        let start = prefix_start.take().unwrap_or(node.range().start);
        if matches!(statement, Statement::Prefix) {
            prefix_start = Some(start);
        } else {
            let range = start..node.range().end;
            entries.push(AttributedStatement {
                node,
                range,
                statement,
            });
        }
    }
    entries
}

/// One imported name, with all that decides what it means.
#[derive(PartialEq, Eq, Hash)]
struct AttributedImport<'e> {
    name: &'e str,
    origin: &'e str,
    /// A hash of the statement's attributes, such as `#[cfg(unix)]`.
    attributes: u64,
}

/// The names that some statements import.
fn imports<'e>(
    source: &Source,
    entries: &'e [AttributedStatement],
) -> HashSet<AttributedImport<'e>> {
    let mut imports = HashSet::new();
    for entry in entries {
        if let Statement::Import(names) = &entry.statement {
            let attributes = code_hash(source, entry.range.start..entry.node.range().start);
            imports.extend(names.iter().map(|import| AttributedImport {
                name: import.name,
                origin: &import.origin,
                attributes,
            }));
        }
    }
    imports
}

/// A hash of the statement or, for a group, of all but its body.
fn outer_hash(source: &Source, entry: &AttributedStatement) -> u64 {
    match entry.statement {
        Statement::Group { body, .. } => hash_of((
            code_hash(source, entry.range.start..body.range().start),
            code_hash(source, body.range().end..entry.range.end),
        )),
        _ => code_hash(source, entry.range.clone()),
    }
}

/// A hash of the code in a range of bytes, whatever its layout.
fn code_hash(source: &Source, range: Range<usize>) -> u64 {
    let tokens = source.tokens_in(range);
    tokens.fold(0, |hash, token| {
        hash_of((hash, token.text, token.block_depth))
    })
}

/// The words of a file's tests, without the contents of strings.
fn identifiers(source: &Source) -> HashSet<&str> {
    let leaves = source
        .nodes()
        .filter(|node| node.is_leaf() && source.is_test_code(*node));
    leaves
        .filter(|node| !node.text_before().ends_with(['"', '\'', '`']))
        .map(Node::text)
        .collect()
}

/// The names through which a file can reach state that other files share.
fn imported_names(source: &Source) -> HashSet<&str> {
    let mut names = HashSet::from(["global", "globalThis", "process"]);
    for node in source.root().children() {
        if let Statement::Import(imports) = (source.language.testing.statement)(node) {
            names.extend(imports.iter().map(|import| import.name));
        }
    }
    names
}
