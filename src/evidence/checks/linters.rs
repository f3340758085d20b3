//! Takes the linters out of a command, for the runs in which only the tests' results count.
//!
//! A type checker refuses the new tests on the old code, and most mutants, before any test runs.

use super::command::commands;
use crate::languages::file_name;

const LINTERS: [&str; 20] = [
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
    "clippy",
    "fmt",
    "vet",
    "gofmt",
    "golangci-lint",
    "shellcheck",
    "rubocop",
];
/// Names of scripts and targets, and options, that mean such a check.
const OTHER_SIGNS: [&str; 5] = ["lint", "typecheck", "type-check", "--noEmit", "report"];
/// Words that only lead up to the program.
const RUNNERS: [&str; 17] = [
    "python", "python3", "-m", "uv", "poetry", "run", "npx", "npm", "pnpm", "yarn", "exec",
    "bundle", "cargo", "go", "make", "tsc", "coverage",
];

/// `script`, with `true` in place of each command that only lints.
pub fn without_linters(script: &str) -> String {
    let mut result = script.to_owned();
    for command in commands(script)
        .iter()
        .rev()
        .filter(|it| !it.is_read && !it.has_inner_commands)
    {
        let mut words = command.words.iter().map(|it| file_name(it));
        let program = words
            .find(|word| !RUNNERS.contains(word))
            .unwrap_or_default();
        let is_the_only_target = words.all(|word| word.starts_with('-'));
        if LINTERS.contains(&program) || (OTHER_SIGNS.contains(&program) && is_the_only_target) {
            result.replace_range(command.range.clone(), "true");
        }
    }
    result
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
            ("cargo clippy; cargo test", "true; cargo test"),
            (
                "make lint test; tsc; pytest mypy",
                "make lint test; tsc; pytest mypy",
            ),
            ("test -z \"$(gofmt -l .)\"", "test -z \"$(gofmt -l .)\""),
        ] {
            assert_eq!(without_linters(script), expected);
        }
    }
}
