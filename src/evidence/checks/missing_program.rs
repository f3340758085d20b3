//! Finds a program that `verify` names and that is not installed.

use std::{path::Path, sync::LazyLock};

use regex::Regex;

use super::command::{SimpleCommand, commands};
use crate::process::ExecEnv;

/// Each runs the program that follows its own options.
const PREFIXES: [&str; 6] = ["env", "exec", "nice", "nohup", "time", "timeout"];

/// After any of these, a program may be there that was not at the start.
static CHANGES_THE_PATH: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"\b(PATH|source|eval|alias|function|set \+e|install|sync|ci|setup|bootstrap|command -v|which|hash)\b";
    Regex::new(&format!(r"{words}|(^|[\s;&(])\. |\(\)")).expect("the pattern is valid")
});
static NOT_FOUND: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m): ([\w.+-]+): (?:command )?not found$").expect("the pattern is valid")
});

/// The first program that `script` is sure to need and cannot find, going by its text alone.
pub fn not_on_path(script: &str, exec: &ExecEnv, dir: &Path) -> Option<String> {
    let is_missing =
        |program: &String| exec.find(program, dir).is_none() && !exec.has_command(program, dir);
    needed_programs(script).into_iter().find(is_missing)
}

/// The program that the shell could not find in a run of `script`, if the script names it.
pub fn named_in_output(script: &str, output: &str) -> Option<String> {
    let program = NOT_FOUND.captures_iter(output).last()?[1].to_owned();
    let mut named = commands(script).into_iter().flat_map(|it| programs(&it));
    named.any(|name| name == program).then_some(program)
}

fn needed_programs(script: &str) -> Vec<String> {
    // What comes before the first such word is as the shell would find it now.
    let certain = CHANGES_THE_PATH
        .find(script)
        .map_or(script, |found| before_its_command(script, found.start()));
    let commands = commands(certain);
    let needed = commands.iter().filter(|command| !command.is_conditional);
    needed.flat_map(programs).collect()
}

fn before_its_command(script: &str, position: usize) -> &str {
    let end = script[..position].rfind(['\n', ';', '&']).unwrap_or(0);
    script[..end].trim_end_matches('&')
}

/// The programs that the shell looks for on `PATH`. A path may be to a file that the job creates.
fn programs(command: &SimpleCommand) -> Vec<String> {
    let is_plain = |word: &str| {
        word.chars()
            .all(|c| c.is_alphanumeric() || "_.+-".contains(c))
    };
    let mut programs = Vec::new();
    for word in &command.words {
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

#[cfg(test)]
mod tests {
    use super::*;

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
