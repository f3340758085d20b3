//! Reads a shell script, such as `verify`, the user's check command, without running it.
//!
//! The script is split into its simple commands. From those Foreman learns whether a program is
//! missing before any model is called, and which commands only lint. It leaves those out of the
//! runs in which only the tests' results count.

use std::{ops::Range, path::Path, sync::LazyLock};

use regex::Regex;
use tree_sitter::{Node, Parser};

use crate::{languages::file_name, package_managers, process::ExecEnv};

/// The programs and subcommands that check code without running it.
pub const LINTERS: [&str; 21] = [
    "mypy",
    "pyright",
    "ty",
    "ruff",
    "flake8",
    "pylint",
    "black",
    "isort",
    "eslint",
    "oxlint",
    "prettier",
    "biome",
    "xo",
    "tsd",
    "clippy",
    "fmt",
    "vet",
    "gofmt",
    "golangci-lint",
    "shellcheck",
    "rubocop",
];
/// The names of scripts and targets, and the options, that mean a check which runs no test.
const OTHER_SIGNS: [&str; 5] = ["lint", "typecheck", "type-check", "--noEmit", "report"];
/// The words that only lead up to the program, besides the names of package managers.
const LAUNCHERS: [&str; 9] = [
    "python", "python3", "-m", "run", "npx", "exec", "make", "tsc", "coverage",
];
/// The programs that only show or keep what is piped to them.
const PAGERS: [&str; 4] = ["tee", "tail", "head", "cat"];
/// The programs that run another program, which follows their own options.
const PREFIXES: [&str; 6] = ["env", "exec", "nice", "nohup", "time", "timeout"];

/// The words after which a program may be there that was not at the start of the script.
///
/// They include `. FILE`, and the `()` of a function.
static CHANGES_THE_PATH: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"\b(PATH|source|eval|alias|function|set \+e|install|sync|ci|setup|bootstrap|command -v|which|hash)\b";
    Regex::new(&format!(r"{words}|(^|[\s;&(])\. |\(\)")).expect("the pattern is valid")
});
/// The shell's message for a program that it cannot find, with the program's name.
static NOT_FOUND: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m): ([\w.+-]+): (?:command )?not found$").expect("the pattern is valid")
});

/// One program with its arguments.
#[derive(Debug, PartialEq)]
pub struct SimpleCommand {
    /// The program and its arguments, without their quotes. A word that the shell would expand
    /// keeps its `$`.
    pub words: Vec<String>,
    /// Whether it runs only in some cases, or the script goes on if it fails.
    pub is_conditional: bool,
    /// Whether it is in a pipeline or a substitution, where another command may read what it
    /// prints.
    pub is_read: bool,
    /// Whether its arguments may run further commands, as in `a $(b)`.
    pub has_inner_commands: bool,
    /// The bytes of the script that it takes up.
    pub range: Range<usize>,
}

/// A node of the syntax tree that is still to be visited, with what the nodes above it mean for it.
struct PendingNode<'a> {
    node: Node<'a>,
    is_conditional: bool,
    is_read: bool,
}

/// The simple commands of `script`, in the order in which they stand.
pub fn commands(script: &str) -> Vec<SimpleCommand> {
    let mut parser = Parser::new();
    // A syntax error still gives a tree. Only a grammar that does not fit the library gives none.
    if let Err(error) = parser.set_language(&tree_sitter_bash::LANGUAGE.into()) {
        tracing::debug!("no shell script can be read: {error}");
    }
    let Some(tree) = parser.parse(script, None) else {
        return Vec::new();
    };
    let mut commands = Vec::new();
    let mut pending = vec![PendingNode {
        node: tree.root_node(),
        is_conditional: false,
        is_read: false,
    }];
    while let Some(next) = pending.pop() {
        let node = next.node;
        if node.kind() == "command" {
            commands.push(SimpleCommand {
                words: words(node, script),
                is_conditional: next.is_conditional,
                is_read: next.is_read,
                has_inner_commands: script[node.byte_range()].contains(['(', '`']),
                range: node.byte_range(),
            });
        }
        let is_conditional = next.is_conditional || makes_conditional(node);
        let is_read = next.is_read || reads_output(node, script);
        let children: Vec<_> = node.named_children(&mut node.walk()).collect();
        // The last child goes onto the stack first, so that the first is visited next.
        pending.extend(children.into_iter().rev().map(|node| PendingNode {
            node,
            is_conditional,
            is_read,
        }));
    }
    commands
}

/// Whether what the commands under `node` print goes to a command that may act on it.
fn reads_output(node: Node, script: &str) -> bool {
    let only_shows = |command: Node| {
        let program = script[command.byte_range()].split_whitespace().next();
        program.is_some_and(|program| PAGERS.contains(&program))
    };
    match node.kind() {
        "command_substitution" => true,
        "pipeline" => !node
            .named_children(&mut node.walk())
            .skip(1)
            .all(only_shows),
        _ => false,
    }
}

/// Whether the commands under `node` may be skipped, or may fail unnoticed. In doubt they may.
fn makes_conditional(node: Node) -> bool {
    match node.kind() {
        "list" => node
            .children(&mut node.walk())
            .any(|child| child.kind() == "||"),
        "program" | "command" | "pipeline" | "subshell" | "redirected_statement" => false,
        _ => true,
    }
}

/// The words of `command`, without the assignments before it, as in `CI=1 npm test`.
fn words(command: Node, script: &str) -> Vec<String> {
    let mut cursor = command.walk();
    let children = command.named_children(&mut cursor);
    children
        .filter(|child| child.kind() != "variable_assignment")
        .map(|child| {
            let text = &script[child.byte_range()];
            // A word whose quotes cannot be taken off stays as it is.
            shell_words::split(text).map_or(text.into(), |parts| parts.join(" "))
        })
        .collect()
}

/// `script`, with `true` in place of each command that only lints.
///
/// A type checker refuses new tests on the old code, and most code that Foreman breaks on purpose,
/// before any test runs. Such a run would then say nothing about the tests.
pub fn without_linters(script: &str) -> String {
    let mut result = script.to_owned();
    // From the end, so that a replacement moves no command that is still to come.
    for command in commands(script).iter().rev() {
        // `true` cannot stand in for output that is read, or for the commands in an argument.
        if !command.is_read && !command.has_inner_commands && only_lints(command) {
            result.replace_range(command.range.clone(), "true");
        }
    }
    result
}

/// Whether `command` is known to check the code without running a test.
fn only_lints(command: &SimpleCommand) -> bool {
    let mut words = command.words.iter().map(|it| file_name(it));
    let Some(program) = words.find(|word| !is_a_launcher(word)) else {
        return false;
    };
    let is_the_only_target = words.all(|word| word.starts_with('-'));
    // The words after a linter are its arguments, but `make fmt test` runs the tests too.
    let mut launchers = command
        .words
        .iter()
        .take_while(|it| file_name(it) != program);
    let is_a_target = launchers.any(|it| file_name(it) == "make") || OTHER_SIGNS.contains(&program);
    let lints = LINTERS.contains(&program) || OTHER_SIGNS.contains(&program);
    lints && (is_the_only_target || !is_a_target)
}

fn is_a_launcher(word: &str) -> bool {
    LAUNCHERS.contains(&word)
        || package_managers::all().any(|it| it.runs_tools && it.program == word)
}

/// The first program that `script` is sure to need and cannot find, going by its text alone. It is
/// to run in `dir`, with the environment `exec`.
pub fn not_on_path(script: &str, exec: &ExecEnv, dir: &Path) -> Option<String> {
    let mut needed = needed_programs(script).into_iter();
    // The second test also finds what the shell has built in, such as `cd`.
    needed.find(|program| exec.find(program, dir).is_none() && !exec.has_command(program, dir))
}

/// The program that the shell could not find in a run of `script`, if the script names it.
pub fn named_in_output(script: &str, output: &str) -> Option<String> {
    let program = NOT_FOUND.captures_iter(output).last()?[1].to_owned();
    let mut named = commands(script).into_iter().flat_map(|it| programs(&it));
    named.any(|name| name == program).then_some(program)
}

/// The programs that every run of `script` looks for on the `PATH` that it starts with.
fn needed_programs(script: &str) -> Vec<String> {
    // Only the commands before the first change to `PATH` see it as it is now.
    let certain = match CHANGES_THE_PATH.find(script) {
        Some(found) => before_its_command(script, found.start()),
        None => script,
    };
    let commands = commands(certain);
    let needed = commands.iter().filter(|command| !command.is_conditional);
    needed.flat_map(programs).collect()
}

/// The part of `script` before the command that has the byte at `position`.
fn before_its_command(script: &str, position: usize) -> &str {
    let end = script[..position].rfind(['\n', ';', '&']).unwrap_or(0);
    script[..end].trim_end_matches('&')
}

/// The programs that `command` looks for on `PATH`: its own, and any that a prefix such as `env`
/// runs.
///
/// A program that is given by a path does not count, since the agent's task may be to create it.
fn programs(command: &SimpleCommand) -> Vec<String> {
    let mut programs = Vec::new();
    for word in &command.words {
        // These are the arguments of a prefix, as in `env X=1` and `timeout 60`.
        let is_setting = word.contains('=') || word.starts_with(|c: char| c.is_ascii_digit());
        if is_setting && !programs.is_empty() {
            continue;
        }
        // An option may take the next word as its value.
        if !is_plain(word) || word.starts_with('-') {
            break;
        }
        programs.push(word.clone());
        if !PREFIXES.contains(&word.as_str()) {
            break;
        }
    }
    programs
}

/// Whether `word` is a bare name, with no path and nothing for the shell to expand.
fn is_plain(word: &str) -> bool {
    word.chars()
        .all(|c| c.is_alphanumeric() || "_.+-".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_command_that_does_nothing_else_is_taken_out() {
        for (script, expected) in [
            ("uv run mypy . && pytest", "true && pytest"),
            (".venv/bin/python -m ruff check\npytest", "true\npytest"),
            (
                "npm run lint && npx tsc --noEmit && npm test",
                "true && true && npm test",
            ),
            (
                "pdm run mypy . && pipenv run ruff check && bun run lint",
                "true && true && true",
            ),
            (
                "make fmt test; make vet check; make fmt; go vet ./...",
                "make fmt test; make vet check; true; true",
            ),
            ("cargo clippy; cargo test", "true; cargo test"),
            (
                "make lint test; tsc; pytest mypy",
                "make lint test; tsc; pytest mypy",
            ),
            ("test -z \"$(gofmt -l .)\"", "test -z \"$(gofmt -l .)\""),
        ] {
            assert_eq!(without_linters(script), expected, "{script}");
        }
    }

    #[test]
    fn only_a_program_that_is_sure_to_be_needed_counts() {
        for (script, expected) in [
            ("a -q && b x | c\nX=1 d", "a b c d"),
            (
                "timeout 60 env X=1 a; (cd x && b) >log",
                "timeout env a cd b",
            ),
            ("timeout -s KILL 60 a", "timeout"),
            ("./a && $B && bin/c", ""),
            ("a || b; if c; then d; fi; e", "e"),
            ("a && . env/bin/activate && b", "a"),
            ("export PATH=bin:$PATH; a", ""),
            ("pip install a && a", ""),
            ("f() { a; }; f", ""),
        ] {
            assert_eq!(needed_programs(script).join(" "), expected, "{script}");
        }
    }

    #[test]
    fn the_output_counts_only_for_a_program_that_the_script_names() {
        let output = "bash: line 1: pytest: command not found\n";
        let found = named_in_output("source activate && pytest", output);
        assert_eq!(found.as_deref(), Some("pytest"));
        assert_eq!(named_in_output("make test", output), None);
    }
}
