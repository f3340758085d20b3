//! One walk over a syntax tree, the same for every language.

use std::{collections::HashMap, rc::Rc};

use tree_sitter::Node;

use super::{
    Check, Dialect, ExitCall, Function, Mark, Part, Row, Source, Token,
    tokens::{self, Callee, children, field, line},
};

/// Bounds on replacing variables by their values, which could otherwise double at each step.
const DEEPEST_INLINING: usize = 4;
const LONGEST_INLINING: usize = 2000;
const DEFINING: [&str; 9] = [
    "definition",
    "declaration",
    "declarator",
    "_item",
    "variant",
    "_spec",
    "parameter",
    "signature",
    "enum_constant",
];
const COLLECTIONS: [&str; 8] = [
    "list",
    "tuple",
    "array",
    "array_expression",
    "literal_value",
    "array_initializer",
    "element_value_array_initializer",
    "set",
];

#[derive(Clone, Default)]
struct Scope {
    function: usize,
    hides_tests: bool,
    is_test_code: bool,
    skips: Rc<Vec<Mark>>,
    guards: usize,
    in_closure: bool,
    as_program: bool,
}

struct Walk<'t, 's> {
    text: &'s str,
    source: Source,
    /// Each variable's values in order, by function and name.
    bindings: HashMap<(usize, String), Vec<Node<'t>>>,
    assertions: Vec<(usize, Vec<Node<'t>>, usize)>,
    tables: Vec<(usize, Node<'t>)>,
    returns: HashMap<usize, usize>,
}

pub(super) fn read(dialect: &Dialect, root: Node, text: &str, is_test_code: bool) -> Source {
    let source = Source {
        functions: vec![Function {
            line: 1,
            is_test_code,
            ..Function::default()
        }],
        ..Source::default()
    };
    let mut walk = Walk {
        text,
        source,
        bindings: HashMap::new(),
        assertions: Vec::new(),
        tables: Vec::new(),
        returns: HashMap::new(),
    };
    let mut stack = vec![(
        root,
        Scope {
            is_test_code,
            ..Scope::default()
        },
        false,
    )];
    while let Some((node, outer, in_assertion)) = stack.pop() {
        let mut scope = walk.enter(node, &outer);
        let mut is_assertion = false;
        for part in (dialect.parts)(node, text) {
            is_assertion |= matches!(part, Part::Assertion(_));
            if !(in_assertion && matches!(part, Part::Assertion(_))) {
                walk.take(node, part, &outer, &mut scope);
            }
        }
        // Go's assertion is an `if`, whose branches may hold more.
        let in_assertion = in_assertion || (is_assertion && node.kind() != "if_statement");
        stack.extend(
            children(node)
                .into_iter()
                .rev()
                .map(|child| (child, scope.clone(), in_assertion)),
        );
    }
    walk.finish()
}

impl<'t> Walk<'t, '_> {
    /// Notes what every language has, and returns the scope of the node's children.
    fn enter(&mut self, node: Node<'t>, outer: &Scope) -> Scope {
        let mut scope = outer.clone();
        let defined = match node.kind() {
            "assignment" | "assignment_expression" => field(node, "left", self.text)
                .rsplit('.')
                .next()
                .unwrap_or_default(),
            "pair" => field(node, "key", self.text),
            kind if DEFINING.iter().any(|ending| kind.ends_with(ending)) => {
                field(node, "name", self.text)
            }
            _ => "",
        };
        if !defined.is_empty() && !outer.is_test_code {
            self.source.defined.insert(defined.into());
        }
        let function = &mut self.source.functions[outer.function];
        match node.kind() {
            "if_statement" | "if_expression" | "while_statement" => {
                scope.guards += 1;
                let condition = field(node, "condition", self.text);
                scope.as_program |= ["__main__", "require.main", "import.meta"]
                    .iter()
                    .any(|sign| condition.contains(sign));
            }
            "try_statement" => {
                scope.guards += usize::from(
                    children(node)
                        .iter()
                        .any(|child| matches!(child.kind(), "except_clause" | "catch_clause")),
                );
            }
            "with_statement" => {
                let items = node
                    .named_child(0)
                    .map_or("", |items| tokens::text(items, self.text));
                scope.guards +=
                    usize::from(items.contains("suppress") || items.contains("AssertionError"));
            }
            "return_statement" | "return_expression" if !outer.in_closure => {
                // `return expect(x).resolves…` is how an old-style test waits.
                let returned = node
                    .named_child(0)
                    .map_or("", |value| tokens::text(value, self.text));
                *self.returns.entry(outer.function).or_default() +=
                    usize::from(!returned.contains(['.', '{']));
            }
            "function_definition"
            | "function_declaration"
            | "function_expression"
            | "function_item"
            | "arrow_function"
            | "lambda_expression"
            | "closure_expression"
            | "func_literal" => {
                // A JavaScript test's own body is a function among the arguments of the test's call.
                let call = node
                    .parent()
                    .filter(|list| list.kind() == "arguments" && function.is_test)
                    .and_then(|list| list.parent());
                let is_body = call.is_some_and(|call| line(call) == function.line);
                scope.in_closure = !is_body;
            }
            "expression_statement" => {
                let call = node.named_child(0).map(|inner| {
                    inner
                        .named_child(0)
                        .filter(|_| inner.kind().starts_with("await"))
                        .unwrap_or(inner)
                });
                if let Some((call, callee)) =
                    call.and_then(|call| Some((call, Callee::of(call, self.text)?)))
                {
                    function
                        .calls
                        .push((callee.last.into(), row(call, self.text)));
                }
            }
            kind if kind.ends_with("identifier")
                || matches!(kind, "string_fragment" | "string_content") =>
            {
                function.words.insert(tokens::text(node, self.text).into());
            }
            _ => {}
        }
        scope
    }

    fn take(&mut self, node: Node<'t>, part: Part<'t>, outer: &Scope, scope: &mut Scope) {
        let text = self.text;
        let marked = |marks: &[Node]| {
            outer
                .skips
                .iter()
                .cloned()
                .chain(marks.iter().map(|node| mark(*node, text)))
                .collect::<Vec<_>>()
        };
        let functions = &mut self.source.functions;
        match part {
            Part::Function { is_test: false, .. } if functions[outer.function].is_test => {}
            Part::Function {
                name,
                is_test,
                marks,
            } => {
                // A test defined inside a plain function runs only in JavaScript.
                let is_nested = outer.function != 0 && node.kind() != "call_expression";
                let mut skips = marked(&marks);
                if outer.guards > 0 && is_test {
                    skips.push(Mark {
                        line: line(node),
                        key: "a condition".into(),
                    });
                }
                functions.push(Function {
                    name,
                    line: line(node),
                    is_test: is_test && !outer.hides_tests && !is_nested,
                    is_test_code: is_test || outer.is_test_code,
                    skips,
                    ..Function::default()
                });
                *scope = Scope {
                    function: functions.len() - 1,
                    guards: 0,
                    in_closure: false,
                    ..scope.clone()
                };
            }
            Part::Group {
                runs_tests,
                is_test_code,
                marks,
            } => {
                scope.hides_tests |= !runs_tests;
                scope.is_test_code |= is_test_code;
                scope.skips = marked(&marks).into();
            }
            Part::Assertion(parts) => {
                let guards = outer.guards + self.returns.get(&outer.function).unwrap_or(&0);
                self.assertions.push((outer.function, parts, guards));
            }
            Part::Binding { names, value } => {
                for token in tokens::of(names, text) {
                    if let Token::Name(name) = token {
                        self.bindings
                            .entry((outer.function, name))
                            .or_default()
                            .push(value);
                    }
                }
            }
            Part::Table(rows) => self.tables.push((scope.function, rows)),
            Part::Row(values) => functions[scope.function].rows.push(row(values, text)),
            Part::Skip => functions[outer.function].skips.push(mark(node, text)),
            Part::Focus => self.source.focuses.push(line(node)),
            Part::Exit => self.source.exits.push(ExitCall {
                line: line(node),
                function: outer.function,
                conditional: outer.guards > 0,
                in_closure: outer.in_closure,
                as_program: outer.as_program,
            }),
            Part::Module { name, marks } => self.source.modules.push((name, marked(&marks))),
        }
    }

    fn finish(mut self) -> Source {
        for (function, parts, guards) in std::mem::take(&mut self.assertions) {
            let Some(first) = parts.first() else { continue };
            let written: Vec<_> = parts
                .iter()
                .flat_map(|part| tokens::of(*part, self.text))
                .collect();
            let is_variable = |token: &Token| self.value_of(token, function, *first).is_some();
            let shape = written
                .iter()
                .map(|token| {
                    if is_variable(token) {
                        Token::Blank
                    } else {
                        token.clone()
                    }
                })
                .collect();
            let mut inlined = Vec::new();
            self.inline(written, function, *first, DEEPEST_INLINING, &mut inlined);
            self.source.functions[function].checks.push(Check {
                line: line(*first),
                shape,
                inlined,
                guards,
            });
        }
        for (function, table) in std::mem::take(&mut self.tables) {
            let rows = self.rows(table, function);
            self.source.functions[function].rows.extend(rows);
        }
        // A skip outside any function, or in a function that runs before each test, skips them all.
        let functions = &mut self.source.functions;
        let is_hook = |name: &str| {
            name.is_empty()
                || ["setup", "before"]
                    .iter()
                    .any(|hook| name.to_lowercase().starts_with(hook))
        };
        let of_all: Vec<_> = functions
            .iter()
            .filter(|function| !function.is_test && is_hook(&function.name))
            .flat_map(|hook| hook.skips.clone())
            .collect();
        functions
            .iter_mut()
            .filter(|function| function.is_test)
            .for_each(|test| test.skips.extend(of_all.clone()));
        self.source
    }

    /// The value that a variable has at `place`.
    fn value_of(&self, token: &Token, function: usize, place: Node) -> Option<Node<'t>> {
        let Token::Name(name) = token else {
            return None;
        };
        let before = |values: &Vec<Node<'t>>| {
            values[..values.partition_point(|value| value.end_byte() <= place.start_byte())]
                .last()
                .copied()
        };
        // Outside any function a variable may also be given its value further down.
        let outer = || {
            self.bindings
                .get(&(0, name.clone()))
                .and_then(|values| before(values).or(values.first().copied()))
        };
        self.bindings
            .get(&(function, name.clone()))
            .and_then(before)
            .or_else(outer)
            .filter(|value| *value != place)
    }

    fn inline(
        &self,
        written: Vec<Token>,
        function: usize,
        place: Node,
        depth: usize,
        inlined: &mut Vec<Token>,
    ) {
        for token in written {
            match self.value_of(&token, function, place) {
                Some(value) if depth > 0 && inlined.len() < LONGEST_INLINING => {
                    self.inline(
                        tokens::of(value, self.text),
                        function,
                        value,
                        depth - 1,
                        inlined,
                    );
                }
                Some(_) => inlined.push(Token::Blank),
                None => inlined.push(token),
            }
        }
    }

    /// The items of the first collection in `table`, or in a variable that it names.
    fn rows(&self, table: Node<'t>, function: usize) -> Vec<Row> {
        let first_collection = |root: Node<'t>| {
            let mut found = None;
            tokens::visit(root, |node| {
                found = found.or(COLLECTIONS.contains(&node.kind()).then_some(node));
                found.is_none()
            });
            found
        };
        let variables = tokens::of(table, self.text)
            .into_iter()
            .filter_map(|token| self.value_of(&token, function, table));
        let collection = [table]
            .into_iter()
            .chain(variables)
            .find_map(first_collection);
        // Go may give a case's name by its position.
        let fields = collection
            .and_then(|rows| rows.parent())
            .map(|table| field(table, "type", self.text))
            .unwrap_or_default();
        let name_is_first = fields
            .split_once('{')
            .and_then(|(_, fields)| fields.split_whitespace().next())
            .is_some_and(is_label);
        let unnamed = |item: Node| {
            let mut row = row(item, self.text);
            if name_is_first
                && !row.values.is_empty()
                && !tokens::text(item, self.text)
                    .split('"')
                    .next()
                    .unwrap_or_default()
                    .contains(':')
            {
                row.values.remove(0);
            }
            row
        };
        collection
            .into_iter()
            .flat_map(children)
            .map(unnamed)
            .collect()
    }
}

/// The field that names a case, and checks nothing.
fn is_label(field: &str) -> bool {
    matches!(
        field.trim_end_matches(','),
        "name" | "desc" | "description" | "title"
    )
}

fn row(node: Node, text: &str) -> Row {
    let all = tokens::of(node, text);
    let is_labelled = |index: usize| {
        index >= 2
            && matches!(&all[index - 2..index], [Token::Name(key), Token::Operator(_)] if is_label(key))
    };
    let kept = (0..all.len())
        .filter(|index| matches!(all[*index], Token::Value(_)) && !is_labelled(*index));
    let mut values: Vec<_> = kept.map(|index| all[index].clone()).collect();
    // JUnit writes a row as one string of comma-separated values.
    if let ([Token::Value(csv)], "string_literal") = (values.as_slice(), node.kind()) {
        values = csv
            .split(',')
            .map(|value| Token::Value(value.trim().trim_matches('\'').into()))
            .collect();
    }
    Row {
        line: line(node),
        values,
    }
}

fn mark(node: Node, text: &str) -> Mark {
    let words = tokens::of(node, text)
        .into_iter()
        .filter_map(|token| match token {
            Token::Name(word) | Token::Member(word) | Token::Operator(word) => Some(word),
            Token::Value(truth) => matches!(truth.as_str(), "true" | "false").then_some(truth),
            Token::Call | Token::Blank => None,
        });
    let key = if node.kind().ends_with("comment") {
        tokens::text(node, text).into()
    } else {
        words.collect::<Vec<_>>().join(" ")
    };
    Mark {
        line: line(node),
        key,
    }
}
