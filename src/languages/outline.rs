//! The tests of a file, with what is needed to recognise each of them in another version.
//!
//! To tell a deleted test from one that was renamed or moved, Foreman compares the outlines of the
//! changed files before and after an agent's work. An outline lists the tests, the helpers and
//! tables beside them, and the *groups* around them: classes, modules and `describe` blocks. It
//! keeps hashes in place of code, and never copies a helper into the tests that use it, so its size
//! is linear in the file's.

use std::{
    collections::{BTreeSet, HashSet},
    ops::{Range, RangeInclusive},
};

use super::{
    construct::Construct,
    source::Source,
    testing::{Declaration, Skip, SkipMark, TestPart},
    text::{hash_of, words},
    tree::Node,
    values::literal_value,
};

/// What a file holds for a test runner.
#[derive(Default)]
pub struct Outline {
    /// Tests, other functions and shared values, in the order of the text.
    pub items: Vec<OutlineItem>,
    /// Classes, modules and `describe` blocks. They have no hashes.
    pub groups: Vec<OutlineItem>,
    /// The modules that a Rust file brings in with `mod name;`.
    pub modules: Vec<OutlineItem>,
    /// The lines that make a runner leave out the other tests, as `it.only` does.
    pub focus_lines: Vec<usize>,
}

/// A test, a helper, a shared value or a group.
#[derive(Clone, Debug)]
pub struct OutlineItem {
    pub name: String,
    /// The names of the groups around it, from the outside in.
    pub group: Vec<String>,
    /// The line of its name.
    pub line: usize,
    /// The lines that the item covers, with its decorators or attributes.
    pub lines: RangeInclusive<usize>,
    /// The bytes of the file that the item covers.
    pub range: Range<usize>,
    /// Whether a runner picks the item up as a test, given the right file name.
    pub is_test: bool,
    /// The *marks* that skip the item, such as `@skip`: its own, and those of the groups around it.
    pub marks: Vec<SkipMark>,
    /// A hash of the item's code without its name, marks and layout.
    pub body: u64,
    /// Hashes of the identifiers in the item's code.
    pub names: BTreeSet<u64>,
    /// Hashes of the values of the item's literals, other than the messages of assertions.
    pub literals: BTreeSet<u64>,
}

impl OutlineItem {
    /// Whether the item holds an identifier or a literal with this hash.
    pub fn mentions(&self, hash: u64) -> bool {
        self.names.contains(&hash) || self.literals.contains(&hash)
    }

    pub fn is_always_skipped(&self) -> bool {
        self.marks.iter().any(|mark| mark.skip == Skip::Always)
    }
}

/// A test, helper, shared value or group, and where the walk through the file found it.
struct DeclaredScope {
    declaration: Declaration,
    role: OutlineList,
    /// The scope around this one, as an index. The first scope is the file, and is its own parent.
    parent: usize,
    /// The index of the first node after this scope, at which the walk leaves it.
    index_after: usize,
}

/// Which list of the outline a scope goes into.
#[derive(Clone, Copy, PartialEq)]
enum OutlineList {
    Item,
    Group,
    Module,
}

impl Outline {
    /// Lists what a parsed file declares.
    pub fn of(source: &Source) -> Self {
        let scopes = find_scopes(source);
        let line_starts: Vec<_> = source
            .text()
            .match_indices('\n')
            .map(|(at, _)| at + 1)
            .collect();
        let mut outline = Self::default();
        // The first scope is the file itself.
        for scope in scopes.iter().skip(1) {
            let mut item = placed_item(scope, &scopes, &line_starts);
            if scope.declaration.is_focused {
                outline.focus_lines.push(item.line);
            }
            match scope.role {
                OutlineList::Item => {
                    add_hashes(source, &scope.declaration, &mut item);
                    outline.items.push(item);
                }
                OutlineList::Group => outline.groups.push(item),
                OutlineList::Module => outline.modules.push(item),
            }
        }
        // In Python, a second `def test_a` replaces the first, which then never runs.
        if source.language.testing.allows_redefinition {
            let mut later = HashSet::new();
            for item in outline.items.iter_mut().rev() {
                item.is_test &= later.insert(hash_of((&item.group, &item.name)));
            }
        }
        outline
    }

    /// The items that a runner picks up, given the right file name.
    pub fn tests(&self) -> impl Iterator<Item = &OutlineItem> {
        self.items.iter().filter(|item| item.is_test)
    }

    /// The innermost test on a line.
    pub fn test_at(&self, line: usize) -> Option<&OutlineItem> {
        /// How many items back to look. It is enough to get past the helpers and subtests inside
        /// one test.
        const MAX_STEPS: usize = 64;
        let started = self
            .items
            .partition_point(|item| *item.lines.start() <= line);
        let mut nearest = self.items[..started].iter().rev().take(MAX_STEPS);
        nearest.find(|item| item.is_test && item.lines.contains(&line))
    }
}

/// Walks through a file once, and lists its declarations after a first scope for the file itself.
fn find_scopes(source: &Source) -> Vec<DeclaredScope> {
    let mut scopes = vec![DeclaredScope {
        declaration: Declaration {
            // `is_found` says that a runner picks a declaration up, which the file is taken to be.
            is_found: true,
            ..Declaration::default()
        },
        role: OutlineList::Group,
        parent: 0,
        index_after: usize::MAX,
    }];
    let mut current = 0;
    for node in source.nodes() {
        while scopes[current].index_after <= node.index() {
            current = scopes[current].parent;
        }

        let (role, mut declaration) = match (source.language.testing.part)(node) {
            Some(TestPart::Function(declaration)) => (OutlineList::Item, declaration),
            Some(TestPart::Group(declaration)) => (OutlineList::Group, declaration),
            Some(TestPart::Module(declaration)) => (OutlineList::Module, declaration),
            Some(TestPart::Skip(skip)) => {
                // `if WINDOWS: pytest.skip()` skips only sometimes, though the call itself has no
                // condition.
                let is_conditional = condition_around(source, node, &scopes[current]).is_some();
                let skip = if is_conditional {
                    Skip::Sometimes
                } else {
                    skip
                };
                scopes[current]
                    .declaration
                    .marks
                    .push(SkipMark::at(node, skip));
                continue;
            }
            // A variable inside a test is a part of that test, and is not shared.
            None if scopes[current].role != OutlineList::Group => continue,
            None => match shared_value(source, node) {
                Some(declaration) => (OutlineList::Item, declaration),
                None => continue,
            },
        };
        // A test that is declared under a condition, as in `if (false) it(…)`, may not run.
        if let Some(condition) = condition_around(source, node, &scopes[current]) {
            declaration
                .marks
                .push(SkipMark::at(condition, Skip::Sometimes));
        }
        scopes.push(DeclaredScope {
            declaration,
            role,
            parent: current,
            index_after: node.index_after(),
        });
        current = scopes.len() - 1;
    }
    scopes
}

/// The condition that decides, inside `scope`, whether `node` is reached.
fn condition_around<'s>(
    source: &Source,
    node: Node<'s>,
    scope: &DeclaredScope,
) -> Option<Node<'s>> {
    let start = scope.declaration.range.start;
    let mut inside = node
        .ancestors()
        .take_while(|outer| outer.range().start >= start);
    inside.find_map(|outer| match source.construct(outer) {
        Construct::If { condition, .. } => Some(condition),
        Construct::Case { label, .. } => Some(label),
        // A `try` has no condition, so its keyword stands for one.
        Construct::Try => outer.all_children().next(),
        _ => None,
    })
}

/// A table or a constant outside the tests, which they may use.
fn shared_value(source: &Source, node: Node) -> Option<Declaration> {
    let Construct::Binding {
        target,
        value: Some(value),
    } = source.construct(node)
    else {
        return None;
    };
    // Go's Ginkgo writes a group as `var _ = Describe(…)`, which is no shared value.
    let is_group = (source.language.testing.part)(value).is_some();
    if is_group || !target.is_leaf() {
        return None;
    }
    Some(Declaration::named(target, node.range(), false))
}

/// Makes the item for a scope, with the group names and the marks of the scopes around it.
/// `line_starts` has the byte offset of each line but the first.
fn placed_item(
    scope: &DeclaredScope,
    scopes: &[DeclaredScope],
    line_starts: &[usize],
) -> OutlineItem {
    /// The most marks taken from one group. Each of its tests has a copy, and more say nothing new.
    const MAX_INHERITED_MARKS: usize = 16;
    let own = &scope.declaration;
    let line_at = |offset: usize| line_starts.partition_point(|start| *start <= offset) + 1;
    let mut item = OutlineItem {
        name: own.name.clone(),
        group: Vec::new(),
        line: own.line,
        lines: line_at(own.range.start)..=line_at(own.range.end.saturating_sub(1)),
        range: own.range.clone(),
        is_test: own.is_found,
        marks: own.marks.clone(),
        body: 0,
        names: BTreeSet::new(),
        literals: BTreeSet::new(),
    };
    let mut index = scope.parent;
    loop {
        let outer = &scopes[index];
        let marks = outer.declaration.marks.iter().take(MAX_INHERITED_MARKS);
        item.marks.extend(marks.cloned());
        if index == 0 {
            break;
        }
        // A test around this one names it as a group does, but a helper that declares tests does
        // not.
        if outer.role == OutlineList::Group || outer.declaration.is_found {
            item.group.push(outer.declaration.name.clone());
            item.is_test &= outer.declaration.is_found;
        }
        index = outer.parent;
    }
    item.group.reverse();
    item
}

/// Fills in an item's `body`, `names` and `literals` from the tokens of its declaration.
fn add_hashes(source: &Source, declaration: &Declaration, item: &mut OutlineItem) {
    let mut marks: Vec<_> = declaration.marks.iter().map(|mark| &mark.range).collect();
    marks.sort_by_key(|range| range.start);
    let mut marks = marks.into_iter().peekable();
    let mut first_depth = None;
    let ranges = declaration.content.iter();
    for token in ranges.flat_map(|range| source.tokens_in(range.clone())) {
        let start = token.node.range().start;
        // The marks are left out, so that a test is still recognised after it is skipped.
        while marks.next_if(|mark| mark.end <= start).is_some() {}
        if marks.peek().is_some_and(|mark| mark.contains(&start)) {
            continue;
        }
        // Depth counts from the item's start, so that moving it into a class changes nothing.
        let depth = token
            .block_depth
            .saturating_sub(*first_depth.get_or_insert(token.block_depth));
        item.body = hash_of((item.body, &token.text, depth));
        if let Some(value) = literal_value(source, token.node) {
            if !(source.language.testing.is_message)(token.node) {
                item.literals.insert(hash_of(value.text.as_str()));
            }
        } else if token.node.is_named() {
            item.names.extend(words(&token.text).map(hash_of));
        }
    }
}
