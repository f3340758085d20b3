//! Code as the tokens that a formatter leaves alone, and short ways into a syntax tree.

use tree_sitter::Node;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Token {
    Name(String),
    /// A member of something else, which no variable can stand for.
    Member(String),
    /// A number, a truth value, or a string without its quotes.
    Value(String),
    Operator(String),
    /// Stands where a call was.
    Call,
    /// A variable's place.
    Blank,
}

const CONSTANTS: [&str; 8] = [
    "true",
    "false",
    "True",
    "False",
    "None",
    "null",
    "nil",
    "undefined",
];

pub(super) fn of(node: Node, source: &str) -> Vec<Token> {
    let mut tokens = Vec::new();
    let mut previous = "(";
    let mut negative = false;
    visit(node, |node| {
        let (kind, text) = (node.kind(), text(node, source));
        if kind.ends_with("comment") || kind == "line_continuation" {
            return false;
        }
        let is_string = node.is_named() && (kind.contains("string") || kind.starts_with("char"));
        if node.child_count() > 0 && (!is_string || kind == "concatenated_string") {
            return true;
        }
        let follows_operand =
            previous.ends_with(|c: char| c.is_alphanumeric() || "_)]\"'".contains(c));
        if is_string {
            let unprefixed = text.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '#');
            let content = unprefixed
                .trim_end_matches('#')
                .trim_matches(['"', '\'', '`']);
            tokens.push(Token::Value(
                content.replace("\\\"", "\"").replace("\\'", "'"),
            ));
        } else if text.starts_with(|c: char| c.is_ascii_digit()) || CONSTANTS.contains(&text) {
            if negative {
                tokens.pop();
            }
            tokens.push(Token::Value(format!(
                "{}{}",
                if negative { "-" } else { "" },
                text.to_lowercase().replace('_', "")
            )));
        } else if text.starts_with(|c: char| c.is_alphabetic() || c == '_' || c == '$') {
            tokens.push(if matches!(previous, "." | "::") {
                Token::Member(text.into())
            } else {
                Token::Name(text.into())
            });
        } else if text == "("
            && follows_operand
            && matches!(tokens.last(), Some(Token::Name(name) | Token::Member(name)) if !is_keyword(name))
        {
            tokens.push(Token::Call);
        } else if !matches!(text, "" | "(" | ")" | "{" | "}" | "," | ";" | "." | "::") {
            tokens.push(Token::Operator(text.into()));
        }
        negative = text == "-" && !follows_operand;
        previous = text;
        false
    });
    tokens
}

fn is_keyword(word: &str) -> bool {
    matches!(
        word,
        "not" | "and" | "or" | "in" | "is" | "if" | "return" | "await" | "assert" | "async"
    )
}

/// Visits `root` and all below it in order, without recursion. `enter` says whether to go deeper.
pub(super) fn visit<'t>(root: Node<'t>, mut enter: impl FnMut(Node<'t>) -> bool) {
    let mut cursor = root.walk();
    loop {
        if enter(cursor.node()) && cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
        }
    }
}

pub(super) fn text<'s>(node: Node, source: &'s str) -> &'s str {
    source.get(node.byte_range()).unwrap_or_default()
}

pub(super) fn field<'s>(node: Node, name: &str, source: &'s str) -> &'s str {
    node.child_by_field_name(name)
        .map_or("", |child| text(child, source))
}

pub(super) fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk())
        .filter(|child| !child.is_extra())
        .collect()
}

pub(super) fn line(node: Node) -> usize {
    node.start_position().row + 1
}

/// What a call calls: all of it, and its first and its last word.
pub(super) struct Callee<'s> {
    pub text: &'s str,
    pub first: &'s str,
    pub last: &'s str,
}

impl<'s> Callee<'s> {
    pub fn of(call: Node, source: &'s str) -> Option<Self> {
        let arguments = call.child_by_field_name("arguments")?;
        let text = source
            .get(call.start_byte()..arguments.start_byte())?
            .trim();
        let words = || text.split(|c: char| !c.is_alphanumeric() && c != '_');
        Some(Self {
            text,
            first: words().next()?,
            last: words().next_back()?,
        })
    }

    pub fn is_assertion(&self) -> bool {
        let begins = |word: &str, prefix| {
            word.strip_prefix(prefix)
                .is_some_and(|rest: &str| !rest.starts_with(char::is_lowercase))
        };
        [self.first, self.last]
            .iter()
            .any(|word| begins(word, "assert") || *word == "expect")
            || begins(self.first, "expect")
            || self.text.starts_with("t.assert.")
            || (["check", "verify"]
                .iter()
                .any(|prefix| begins(self.last, prefix))
                && [self.last, "self"].contains(&self.first))
            || [
                "strictEqual",
                "deepEqual",
                "deepStrictEqual",
                "notStrictEqual",
                "equal",
                "ok",
                "throws",
                "rejects",
            ]
            .contains(&self.text)
    }
}

/// A call's parts, less the message that ends an `assertEqual(a, b, "message")`.
pub(super) fn without_message<'t>(call: Node<'t>, source: &str) -> Vec<Node<'t>> {
    let Some(list) = call.child_by_field_name("arguments") else {
        return vec![call];
    };
    let mut arguments = children(list);
    let name = Callee::of(call, source)
        .map(|callee| callee.last.to_lowercase())
        .unwrap_or_default();
    let operands = match name.as_str() {
        "asserttrue" | "assertfalse" | "assert" | "ok" => 1,
        _ if name.contains("equal") && !name.starts_with("to") => 2,
        _ => usize::MAX,
    };
    // testify takes the test first.
    let operands = operands.saturating_add(usize::from(
        arguments
            .first()
            .is_some_and(|first| matches!(text(*first, source), "t" | "s.T()")),
    ));
    let is_message =
        |node: &Node| node.kind().contains("string") || text(*node, source).starts_with("msg=");
    if arguments.len() > operands
        && !arguments
            .first()
            .is_some_and(|first| operands == 1 && is_message(first))
    {
        arguments.pop_if(|last| is_message(last));
    }
    children(call)
        .into_iter()
        .filter(|child| *child != list)
        .chain(arguments)
        .collect()
}

/// Whether a call's arguments are none, or a zero.
pub(super) fn exits_with_success(call: Node, source: &str) -> bool {
    matches!(
        field(call, "arguments", source).trim_matches(['(', ')', ' ']),
        "" | "0" | "None"
    )
}
