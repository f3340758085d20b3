//! A syntax tree in one flat list, so that no walk needs recursion and a parent is one step away.
//!
//! tree-sitter parses the text, and its tree is copied into the list at once. The files come from
//! the agent under supervision and may be broken, huge or nested thousands deep, so the time and
//! the depth are bounded. A [`Node`] is an index into the list, and is cheap to copy.

use std::{
    iter::successors,
    ops::{ControlFlow, Range},
    time::{Duration, Instant},
};

use tree_sitter::{Language, ParseOptions, ParseState, Parser, TreeCursor};

/// A node at this depth is kept as a leaf. That bounds every walk towards the root.
const MAX_DEPTH: usize = 256;
/// The time after which a parse is given up. Recovery from syntax errors can be very slow on text
/// that is not code at all.
const MAX_PARSE_TIME: Duration = Duration::from_secs(20);

/// The text of a file and its nodes, each parent before its children.
pub struct SyntaxTree {
    text: String,
    entries: Vec<StoredNode>,
    /// The grammar's names for node kinds, by their ids.
    kinds: Vec<String>,
    /// The grammar's names for fields, by their ids. The id 0 means no field.
    fields: Vec<String>,
    has_errors: bool,
}

/// What is stored for one node. Other nodes are given by their indices in the list. The root is its
/// own parent.
struct StoredNode {
    bytes: Range<u32>,
    line: u32,
    parent: u32,
    /// The sibling before it, or 0 for a first child.
    previous: u32,
    /// The index after its last descendant.
    end: u32,
    /// An index into the tree's `kinds`, as `field` is into its `fields`.
    kind: u16,
    field: u16,
    is_named: bool,
}

impl SyntaxTree {
    /// Parses a text. Syntax errors become `ERROR` nodes, and do not fail the parse.
    ///
    /// `None` if the text is too long or takes too long. Callers then treat the file as one in a
    /// language that is not parsed, since an agent's odd file must not end its supervision.
    pub fn parse(grammar: &Language, text: String) -> Option<Self> {
        // Offsets are stored in 32 bits.
        if u32::try_from(text.len()).is_err() {
            tracing::debug!(bytes = text.len(), "a file is too long to parse");
            return None;
        }
        let mut parser = Parser::new();
        if let Err(error) = parser.set_language(grammar) {
            tracing::warn!(%error, "a grammar does not fit this version of tree-sitter");
            return None;
        }
        let Some(tree) = parse_in_time(&mut parser, &text) else {
            tracing::debug!(bytes = text.len(), "a file took too long to parse");
            return None;
        };
        let kinds = (0..grammar.node_kind_count()).map(|id| grammar.node_kind_for_id(id as u16));
        let fields = (0..=grammar.field_count()).map(|id| grammar.field_name_for_id(id as u16));
        Some(Self {
            entries: flatten(tree.walk()),
            kinds: kinds.map(|name| name.unwrap_or_default().into()).collect(),
            fields: fields.map(|name| name.unwrap_or_default().into()).collect(),
            has_errors: tree.root_node().has_error(),
            text,
        })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn has_errors(&self) -> bool {
        self.has_errors
    }

    pub fn root(&self) -> Node<'_> {
        self.node(0)
    }

    /// The nodes that start in a range of bytes.
    pub fn nodes_in(&self, range: Range<usize>) -> impl Iterator<Item = Node<'_>> {
        let first_at = |offset| {
            self.entries
                .partition_point(|it| (it.bytes.start as usize) < offset)
        };
        (first_at(range.start)..first_at(range.end)).map(|index| self.node(index))
    }

    /// The node with this [`Node::index`].
    pub fn node(&self, index: usize) -> Node<'_> {
        Node { tree: self, index }
    }
}

/// Runs the parser, and stops it after [`MAX_PARSE_TIME`].
fn parse_in_time(parser: &mut Parser, text: &str) -> Option<tree_sitter::Tree> {
    let started = Instant::now();
    let mut stop_when_late = |_: &ParseState| {
        if started.elapsed() > MAX_PARSE_TIME {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    parser.parse_with_options(
        &mut |offset, _| text.as_bytes().get(offset..).unwrap_or_default(),
        None,
        Some(ParseOptions::new().progress_callback(&mut stop_when_late)),
    )
}

/// Lists the nodes under a cursor in the order of the text, each parent before its children.
fn flatten(mut cursor: TreeCursor) -> Vec<StoredNode> {
    let mut entries: Vec<StoredNode> = Vec::new();
    // These are the ancestors of the cursor's node, whose ends are not known yet.
    let mut open: Vec<u32> = Vec::new();
    let mut previous = 0;
    loop {
        let node = cursor.node();
        let index = entries.len() as u32;
        entries.push(StoredNode {
            bytes: node.start_byte() as u32..node.end_byte() as u32,
            line: node.start_position().row as u32 + 1,
            parent: open.last().copied().unwrap_or_default(),
            previous,
            end: index + 1,
            kind: node.kind_id(),
            field: cursor.field_id().map_or(0, u16::from),
            is_named: node.is_named(),
        });
        if open.len() < MAX_DEPTH && cursor.goto_first_child() {
            open.push(index);
            previous = 0;
            continue;
        }
        previous = index;
        // A last child completes its parent, and perhaps several ancestors with it.
        while !cursor.goto_next_sibling() {
            let Some(parent) = open.pop() else {
                return entries;
            };
            cursor.goto_parent();
            entries[parent as usize].end = entries.len() as u32;
            previous = parent;
        }
    }
}

/// One node of a [`SyntaxTree`]. Only nodes of the same tree can be compared.
#[derive(Clone, Copy)]
pub struct Node<'s> {
    tree: &'s SyntaxTree,
    index: usize,
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl<'s> Node<'s> {
    fn entry(self) -> &'s StoredNode {
        &self.tree.entries[self.index]
    }

    /// The node's position among all nodes, in the order of the text.
    pub fn index(self) -> usize {
        self.index
    }

    /// The index of the first node that follows this one and is not inside it.
    pub fn index_after(self) -> usize {
        self.entry().end as usize
    }

    /// The grammar's name for this sort of node, such as `if_statement` or `,`.
    pub fn kind(self) -> &'s str {
        // tree-sitter gives error nodes an id outside the grammar's own.
        let kind = self.tree.kinds.get(usize::from(self.entry().kind));
        kind.map_or("ERROR", String::as_str)
    }

    /// The name under which the parent holds this node, such as `condition`, or "".
    pub fn field_name(self) -> &'s str {
        let name = self.tree.fields.get(usize::from(self.entry().field));
        name.map_or("", String::as_str)
    }

    /// The bytes of the file that the node covers.
    pub fn range(self) -> Range<usize> {
        self.entry().bytes.start as usize..self.entry().bytes.end as usize
    }

    pub fn text(self) -> &'s str {
        self.tree.text.get(self.range()).unwrap_or_default()
    }

    /// The text from the start of this node to the end of `last`.
    pub fn text_through(self, last: Node) -> &'s str {
        let range = self.range().start..last.range().end;
        self.tree.text.get(range).unwrap_or_default()
    }

    /// All of the file that comes before this node.
    pub fn text_before(self) -> &'s str {
        self.tree.text.get(..self.range().start).unwrap_or_default()
    }

    /// All of the file that comes after this node.
    pub fn text_after(self) -> &'s str {
        self.tree.text.get(self.range().end..).unwrap_or_default()
    }

    /// The line on which the node starts, counted from 1.
    pub fn line(self) -> usize {
        self.entry().line as usize
    }

    /// The line on which the node ends. It is found by reading all of the node's text.
    pub fn last_line(self) -> usize {
        self.line() + self.text().trim_end().matches('\n').count()
    }

    /// Whether the grammar has a rule for this node. Keywords and punctuation have none.
    pub fn is_named(self) -> bool {
        self.entry().is_named
    }

    pub fn is_comment(self) -> bool {
        self.kind().ends_with("comment")
    }

    pub fn is_leaf(self) -> bool {
        self.index_after() == self.index + 1
    }

    /// Whether `other` is this node or lies inside it.
    pub fn contains(self, other: Node) -> bool {
        (self.index..self.index_after()).contains(&other.index)
    }

    pub fn parent(self) -> Option<Self> {
        if self.index == 0 {
            return None;
        }
        Some(self.tree.node(self.entry().parent as usize))
    }

    pub fn parent_kind(self) -> &'s str {
        self.parent().map_or("", Self::kind)
    }

    /// The nodes around this one, from its parent to the root.
    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        successors(self.parent(), |node| node.parent())
    }

    /// This node and everything inside it, in the order of the text.
    pub fn descendants(self) -> impl DoubleEndedIterator<Item = Self> {
        (self.index..self.index_after()).map(move |index| self.tree.node(index))
    }

    /// The sibling before this node, which may be punctuation or a comment.
    pub fn previous(self) -> Option<Self> {
        let index = self.entry().previous as usize;
        (index > 0).then(|| self.tree.node(index))
    }

    /// The sibling after this node, which may be punctuation or a comment.
    pub fn next(self) -> Option<Self> {
        let index = self.index_after();
        (index < self.parent()?.index_after()).then(|| self.tree.node(index))
    }

    /// The children, including keywords, punctuation and comments.
    pub fn all_children(self) -> impl Iterator<Item = Self> {
        let first = (!self.is_leaf()).then(|| self.tree.node(self.index + 1));
        successors(first, |child| child.next())
    }

    /// The children, without keywords, punctuation and comments.
    pub fn children(self) -> impl Iterator<Item = Self> {
        self.all_children()
            .filter(|child| child.is_named() && !child.is_comment())
    }

    pub fn first_child(self) -> Option<Self> {
        self.children().next()
    }

    pub fn child_of_kind(self, kind: &str) -> Option<Self> {
        self.all_children().find(|child| child.kind() == kind)
    }

    /// The child that the grammar holds under this name, such as the `body` of a function.
    pub fn field(self, name: &str) -> Option<Self> {
        self.all_children().find(|child| child.field_name() == name)
    }

    /// The text of a field, or "" if it is absent.
    pub fn field_text(self, name: &str) -> &'s str {
        self.field(name).map_or("", Self::text)
    }

    /// The children of a field, such as the arguments of a call.
    pub fn field_children(self, name: &str) -> Vec<Self> {
        self.field(name)
            .into_iter()
            .flat_map(Self::children)
            .collect()
    }
}
