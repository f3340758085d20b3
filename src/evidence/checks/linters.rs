//! Takes the linters out of a command, for the runs in which only the tests' results count.
//!
//! A type checker refuses the new tests on the old code, and most mutants, before any test runs.

use super::command::commands;
use crate::{languages::file_name, package_managers};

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
/// The words that only lead up to the program, besides the names of package managers.
const LAUNCHERS: [&str; 9] = [
    "python", "python3", "-m", "run", "npx", "exec", "make", "tsc", "coverage",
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
        let program = words.find(|word| !is_a_launcher(word)).unwrap_or_default();
        let is_the_only_target = words.all(|word| word.starts_with('-'));
        if LINTERS.contains(&program) || (OTHER_SIGNS.contains(&program) && is_the_only_target) {
            result.replace_range(command.range.clone(), "true");
        }
    }
    result
}

fn is_a_launcher(word: &str) -> bool {
    LAUNCHERS.contains(&word)
        || package_managers::all().any(|it| it.runs_tools && it.program == word)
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
