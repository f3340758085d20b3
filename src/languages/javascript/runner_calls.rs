//! The calls that declare JavaScript tests, groups and hooks, such as `it.skip("adds", …)`.
//!
//! JavaScript has no syntax for a test. Each runner has functions for it, and projects wrap those
//! in their own, so a declaration is recognised by the words of its callee and by its arguments. A
//! *group* is a `describe` block, and a *hook* is set-up code such as `beforeEach`.

use super::syntax::is_function;
use crate::languages::{
    testing::{Declaration, Skip, SkipMark},
    text::{Pattern, unquote, words},
    tree::Node,
};

/// The name of a function that declares a test, or of a project's wrapper such as `itIf` or
/// `browserTest`.
static TEST: Pattern =
    Pattern::new(r"^(?:[xf]?it|x?test|x?specify|(?:it|test)[A-Z_]\w*|[a-z]\w*Test)$");
/// The name of a function that declares a group. A leading `x` skips it, and an `f` focuses it.
static GROUP: Pattern = Pattern::new(r"^(?:[xf]?describe\w*|suite|x?context)$");
static HOOK: Pattern = Pattern::new(r"^(?:before|after)(?:Each|All)?$|^(?:setup|teardown)$");

/// What a call declares.
#[derive(Clone, Copy, PartialEq)]
pub enum RunnerCallKind {
    Test,
    Group,
    Hook,
}

/// A call that declares something to the runner.
pub struct RunnerCall<'s> {
    pub kind: RunnerCallKind,
    node: Node<'s>,
    /// All that comes before the last list of arguments.
    callee: Node<'s>,
    /// The words of the callee without its arguments: `it` and `each` for `it.each(rows)`.
    path: Vec<&'s str>,
    /// The arguments, of which there is at least one.
    arguments: Vec<Node<'s>>,
}

impl<'s> RunnerCall<'s> {
    /// The declaration that a node is, if it is one.
    pub fn of(node: Node<'s>) -> Option<Self> {
        // In `it.each(rows)(title, body)`, the outer call is the test.
        if node.kind() != "call_expression" || node.field_name() == "function" {
            return None;
        }
        let callee = node.field("function")?;
        let path = callee_path(callee);
        let kind = kind_of(&path)?;
        let arguments = node.field_children("arguments");
        let first = *arguments.first()?;
        let has_title = matches!(first.kind(), "string" | "template_string");
        let has_body = arguments.iter().skip(1).any(|it| is_function(*it));
        let is_well_known = matches!(path[0], "it" | "test" | "xit" | "describe");
        // A rarer name must show more, since `fit(points, 3)` and `runTest(a, f)` are ordinary
        // calls. A well-known one needs no body: `it("adds")` is a pending test.
        let is_test_call = if is_well_known {
            has_body || has_title
        } else {
            has_body && (has_title || !TEST.is_match(path[0]))
        };
        // A hook has no title, and `Deno.test` may be given one object or one named function.
        let declares = kind == RunnerCallKind::Hook || is_test_call || path[0] == "Deno";
        if !declares {
            return None;
        }
        Some(Self {
            kind,
            node,
            callee,
            path,
            arguments,
        })
    }

    /// The block of the function that is passed to the call.
    pub fn body(&self) -> Option<Node<'s>> {
        let function = self.arguments.iter().find(|it| is_function(**it))?;
        function
            .field("body")
            .filter(|body| body.kind() == "statement_block")
    }

    /// The test or the group with its title, its skips and its *focus*: whether it makes the runner
    /// leave out the other tests, as `it.only` does.
    pub fn declaration(&self) -> Declaration {
        let title = self.title();
        // `true` says that the runner picks it up.
        let mut declaration = Declaration::named(title, self.node.range(), true);
        if title.kind().contains("string") {
            declaration.name = unquote(title.text()).to_owned();
        }
        declaration.line = self.node.line();
        // Whether it is called `it` or `test.skip` is no part of what it does, but the rows of
        // `it.each(rows)` are. So they replace `content[0]`, the bytes before the title, in the
        // code that two versions are compared by.
        let rows = self.callee.field("arguments");
        declaration.content[0] = rows.map_or(0..0, Node::range);
        declaration.is_focused = self.path.contains(&"only")
            || matches!(self.path[0], "fit" | "fdescribe")
            || self.option("only").is_some();
        declaration.with_marks(self.marks())
    }

    /// The node that names the test, which is usually the first argument.
    fn title(&self) -> Node<'s> {
        let first = self.arguments[0];
        // Deno also takes `{ name, fn }`, and a named function.
        if first.kind() == "object"
            && let Some(name) = self.option("name")
        {
            return name;
        }
        first.field("name").unwrap_or(first)
    }

    /// Whether the call leaves the other tests alone, as `it.only` does not.
    pub fn is_plain(&self) -> bool {
        !self.declaration().is_focused
    }

    /// The skips in the callee, as in `it.skip`, and in the options, as in `{ skip: true }`. An
    /// `Inverted` one expects the test to fail.
    fn marks(&self) -> Vec<SkipMark> {
        let mut marks = Vec::new();
        if let Some(skip) = self.skip_in_callee() {
            marks.push(SkipMark::at(self.callee, skip));
        }
        for key in ["skip", "todo", "ignore", "fails"] {
            if let Some(value) = self.option(key) {
                let skip = match value.kind() {
                    _ if key == "fails" => Skip::Inverted,
                    // A string gives the reason for the skip.
                    "true" | "string" => Skip::Always,
                    _ => Skip::Sometimes,
                };
                marks.push(SkipMark::at(value.parent().unwrap_or(value), skip));
            }
        }
        marks
    }

    /// How the words of the callee skip the test, if they do. A test without a body is skipped too.
    fn skip_in_callee(&self) -> Option<Skip> {
        let has = |names: &[&str]| self.path.iter().any(|word| names.contains(word));
        let is_pending = self.kind == RunnerCallKind::Test
            && self.arguments.len() == 1
            && self.path[0] != "Deno";
        if has(&["failing", "fails", "fail"]) {
            Some(Skip::Inverted)
        } else if has(&["skip", "todo", "fixme", "ignore"]) || self.path[0].starts_with('x') {
            // In `(isLinux ? it : it.skip)(…)`, a condition chooses the skip.
            let is_chosen = self.callee.kind() == "parenthesized_expression";
            Some(if is_chosen {
                Skip::Sometimes
            } else {
                Skip::Always
            })
        } else if self.path.iter().any(|word| word.ends_with("If")) {
            Some(Skip::Sometimes)
        } else {
            is_pending.then_some(Skip::Always)
        }
    }

    /// The value of an option such as `{ skip: true }` in the first two arguments, unless it is
    /// `false`.
    fn option(&self, key: &str) -> Option<Node<'s>> {
        let objects = self
            .arguments
            .iter()
            .take(2)
            .filter(|it| it.kind() == "object");
        let mut pairs = objects.flat_map(|object| object.children());
        let value = pairs
            .find(|pair| pair.field_text("key") == key)?
            .field("value")?;
        (value.kind() != "false").then_some(value)
    }
}

/// The words of a callee, up to its first arguments.
fn callee_path(callee: Node<'_>) -> Vec<&str> {
    /// The most words that are read. No runner chains more modifiers than this.
    const MAX_WORDS: usize = 6;
    // For `(isLinux ? it : it.skip)(…)`, the words are those of both branches.
    if let Some(choice) = callee.child_of_kind("ternary_expression") {
        let branches = [
            choice.field_text("consequence"),
            choice.field_text("alternative"),
        ];
        return branches
            .into_iter()
            .flat_map(words)
            .take(MAX_WORDS)
            .collect();
    }
    let head = callee
        .text()
        .split(['(', '`', '[', '/'])
        .next()
        .unwrap_or_default();
    words(head).take(MAX_WORDS).collect()
}

/// What a callee with these words declares, if anything.
fn kind_of(path: &[&str]) -> Option<RunnerCallKind> {
    let path = match path {
        // These are the objects on which some runners keep their functions, as in `t.test(…)`.
        ["Deno" | "QUnit" | "t" | "tap" | "Bun", rest @ ..] => rest,
        _ => path,
    };
    let (first, modifiers) = path.split_first()?;
    let is_test = TEST.is_match(first);
    // Hooks and groups may also hang on `test`, as in `test.beforeEach` and `test.describe`.
    if HOOK.is_match(first) || (is_test && modifiers.iter().any(|word| HOOK.is_match(word))) {
        Some(RunnerCallKind::Hook)
    } else if !modifiers.iter().all(|word| is_modifier(word)) {
        None
    } else if GROUP.is_match(first) || (is_test && modifiers.contains(&"describe")) {
        Some(RunnerCallKind::Group)
    } else {
        is_test.then_some(RunnerCallKind::Test)
    }
}

/// Whether a word can follow `it.` or `describe.` in a declaration.
fn is_modifier(word: &str) -> bool {
    const MODIFIERS: [&str; 17] = [
        "skip",
        "only",
        "todo",
        "fixme",
        "ignore",
        "failing",
        "fails",
        "fail",
        "skipIf",
        "runIf",
        "each",
        "for",
        "serial",
        "concurrent",
        "sequential",
        "parallel",
        "describe",
    ];
    MODIFIERS.contains(&word) || TEST.is_match(word)
}
