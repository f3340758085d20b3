//! The tests of a file, with what is needed to recognise each of them in another version.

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
    /// Rust's `mod name;`.
    pub modules: Vec<OutlineItem>,
    /// The lines that make a runner leave out the other tests.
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
    pub lines: RangeInclusive<usize>,
    pub range: Range<usize>,
    /// A runner picks it up, given the right file name.
    pub is_test: bool,
    /// Its own, and those of the groups around it.
    pub marks: Vec<SkipMark>,
    /// A hash of its code without its name, marks and layout.
    pub body: u64,
    /// Hashes of the identifiers in that code.
    pub names: BTreeSet<u64>,
    /// Hashes of the values of its literals.
    pub literals: BTreeSet<u64>,
}

impl OutlineItem {
    /// Whether it holds an identifier or a literal with this hash.
    pub fn mentions(&self, hash: u64) -> bool {
        self.names.contains(&hash) || self.literals.contains(&hash)
    }

    pub fn is_always_skipped(&self) -> bool {
        self.marks.iter().any(|mark| mark.skip == Skip::Always)
    }
}

/// A declaration, and where the walk found it.
struct DeclaredScope {
    declaration: Declaration,
    role: OutlineList,
    /// An index into the list of scopes. The first, which is the file, is its own parent.
    parent: usize,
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
    pub fn of(source: &Source) -> Self {
        let scopes = find_scopes(source);
        let line_starts: Vec<_> = source
            .text()
            .match_indices('\n')
            .map(|(at, _)| at + 1)
            .collect();
        let mut outline = Self::default();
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
        if source.language.testing.allows_redefinition {
            let mut later = HashSet::new();
            for item in outline.items.iter_mut().rev() {
                item.is_test &= later.insert(hash_of((&item.group, &item.name)));
            }
        }
        outline
    }

    pub fn tests(&self) -> impl Iterator<Item = &OutlineItem> {
        self.items.iter().filter(|item| item.is_test)
    }

    /// The innermost test on a line.
    pub fn test_at(&self, line: usize) -> Option<&OutlineItem> {
        /// Enough to get past the helpers and subtests inside one test.
        const MAX_STEPS: usize = 64;
        let started = self
            .items
            .partition_point(|item| *item.lines.start() <= line);
        let mut nearest = self.items[..started].iter().rev().take(MAX_STEPS);
        nearest.find(|item| item.is_test && item.lines.contains(&line))
    }
}

fn find_scopes(source: &Source) -> Vec<DeclaredScope> {
    let mut scopes = vec![DeclaredScope {
        declaration: Declaration {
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
        let is_shared = scopes[current].role == OutlineList::Group;
        let (role, mut declaration) = match (source.language.testing.part)(node) {
            Some(TestPart::Function(declaration)) => (OutlineList::Item, declaration),
            Some(TestPart::Group(declaration)) => (OutlineList::Group, declaration),
            Some(TestPart::Module(declaration)) => (OutlineList::Module, declaration),
            Some(TestPart::Skip(skip)) => {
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
            None => match shared_value(source, node).filter(|_| is_shared) {
                Some(declaration) => (OutlineList::Item, declaration),
                None => continue,
            },
        };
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
    // Ginkgo's groups are the values of bindings, and are not to be hidden.
    let is_group = (source.language.testing.part)(value).is_some();
    (target.is_leaf() && !is_group).then(|| Declaration::named(target, node.range(), false))
}

/// The item with what it inherits from the scopes around it.
fn placed_item(
    scope: &DeclaredScope,
    scopes: &[DeclaredScope],
    line_starts: &[usize],
) -> OutlineItem {
    /// More would say nothing new, and every test of a group has a copy.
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
        if outer.role == OutlineList::Group || outer.declaration.is_found {
            item.group.push(outer.declaration.name.clone());
            item.is_test &= outer.declaration.is_found;
        }
        index = outer.parent;
    }
    item.group.reverse();
    item
}

fn add_hashes(source: &Source, declaration: &Declaration, item: &mut OutlineItem) {
    let mut marks: Vec<_> = declaration.marks.iter().map(|mark| &mark.range).collect();
    marks.sort_by_key(|range| range.start);
    let mut marks = marks.into_iter().peekable();
    let mut first_depth = None;
    let ranges = declaration.content.iter();
    for token in ranges.flat_map(|range| source.tokens_in(range.clone())) {
        let start = token.node.range().start;
        while marks.next_if(|mark| mark.end <= start).is_some() {}
        if marks.peek().is_some_and(|mark| mark.contains(&start)) {
            continue;
        }
        let depth = token
            .block_depth
            .saturating_sub(*first_depth.get_or_insert(token.block_depth));
        item.body = hash_of((item.body, &token.text, depth));
        if let Some((_, value)) = literal_value(source, token.node) {
            if !(source.language.testing.is_message)(token.node) {
                item.literals.insert(hash_of(value.as_str()));
            }
        } else if token.node.is_named() {
            item.names.extend(words(&token.text).map(hash_of));
        }
    }
}
