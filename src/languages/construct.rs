//! What a node of a syntax tree means, in words that all the languages share.
//!
//! Grammars name the same thing differently: a call is `call` in Python and `method_invocation` in
//! Java. Each language maps its node kinds to a [`Construct`], so that code which searches or edits
//! a syntax tree is written once for all of them.

use super::{
    text::{last_word, words},
    tree::Node,
};

/// The meaning of a node. Each language maps its node kinds to these.
pub enum Construct<'s> {
    /// A function, a method or a closure that has a body.
    Function(Function<'s>),
    /// The name of a class, a struct or the like.
    Type(&'s str),
    /// The name of a field, a variant, a method without a body, or an export.
    Member(&'s str),
    /// A declaration or an assignment.
    Binding {
        target: Node<'s>,
        value: Option<Node<'s>>,
    },
    /// An import, a `use` or a `require`.
    Import,
    /// A list of statements, which are its children.
    Block,
    /// Parentheses or the like, which mean the same as their only child.
    Wrapper,
    /// A conditional statement or expression.
    If {
        condition: Node<'s>,
        then: Node<'s>,
    },
    /// One arm of a `switch` or a `match`: `switch (subject) { case label: body }`.
    Case {
        subject: Option<Node<'s>>,
        label: Node<'s>,
        body: Vec<Node<'s>>,
    },
    /// A loop, with the collection that it goes over, if it has one.
    Loop(Option<Node<'s>>),
    /// A statement that catches what its body throws.
    Try,
    /// A `return`, with its value.
    Return(Option<Node<'s>>),
    /// `break` or `continue`.
    Jump,
    /// A statement that raises an error, or a panic.
    Throw,
    /// A statement that does nothing, such as `pass` or a docstring.
    NoOp,
    Call(CallExpression<'s>),
    /// An operator between two operands, such as `a < b` or `a && b`.
    Binary {
        left: Node<'s>,
        operator: Node<'s>,
        right: Node<'s>,
    },
    Literal(Literal),
    /// A string with expressions in it.
    Template,
    /// An identifier.
    Name,
    /// A list, a tuple, a map or a record that is written out.
    Collection,
    /// One entry of a map or a record.
    Pair {
        key: Node<'s>,
        value: Node<'s>,
    },
    /// A type, a decorator or an attribute: it describes code and computes no result.
    Annotation,
    Other,
}

impl<'s> Construct<'s> {
    /// Reads a node whose children are an operand, an operator and an operand.
    pub fn binary(node: Node<'s>) -> Option<Self> {
        let mut parts = node.all_children().filter(|child| !child.is_comment());
        Some(Self::Binary {
            left: parts.next()?,
            operator: parts.next()?,
            right: parts.next()?,
        })
    }
}

/// The sort of a literal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Literal {
    Text,
    Character,
    Number,
    Boolean,
    Null,
}

/// A function, a method or a closure.
#[derive(Clone, Copy)]
pub struct Function<'s> {
    pub node: Node<'s>,
    /// The function's name. A closure has the name that it is assigned to, or "".
    pub name: &'s str,
    pub parameters: Option<Node<'s>>,
    /// A block, or the expression of a closure.
    pub body: Node<'s>,
}

impl Function<'_> {
    /// The line of the function's parameters, which comes after any annotations.
    pub fn line(self) -> usize {
        self.parameters.unwrap_or(self.node).line()
    }
}

/// A call of a function, a method, a constructor or a macro.
pub struct CallExpression<'s> {
    /// All that comes before the arguments: `a.b(1).c` in `a.b(1).c(2)`.
    pub callee: &'s str,
    pub arguments: Vec<Node<'s>>,
}

impl<'s> CallExpression<'s> {
    /// A call whose arguments are the children of `list`.
    pub fn new(callee: &'s str, list: Option<Node<'s>>) -> Self {
        // A call is read again for each node inside it, so a long table of arguments is cut.
        const MAX_ARGUMENTS: usize = 32;
        let arguments = list
            .into_iter()
            .flat_map(Node::children)
            .take(MAX_ARGUMENTS)
            .collect();
        Self { callee, arguments }
    }

    /// The name of what is called: `c` in `a.b.c()`.
    pub fn name(&self) -> &'s str {
        last_word(self.callee)
    }

    /// The word before the name: `b` in `a.b.c()`, and "" in `c()`.
    pub fn receiver(&self) -> &'s str {
        words(self.callee).nth_back(1).unwrap_or_default()
    }

    /// The first word of the callee: `a` in `a.b.c()`.
    pub fn root(&self) -> &'s str {
        words(self.callee).next().unwrap_or_default()
    }

    /// The text of an argument, or "" if there are too few.
    pub fn argument(&self, index: usize) -> &'s str {
        self.arguments.get(index).map_or("", |node| node.text())
    }

    /// Whether an exit with these arguments gives the status 0. A missing argument counts, and so
    /// does Python's `None`.
    pub fn has_success_status(&self) -> bool {
        matches!(self.argument(0), "" | "0" | "None")
    }
}
