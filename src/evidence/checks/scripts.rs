//! Finds the script files that `verify`, the user's check command, runs, through package scripts
//! and Make rules too.
//!
//! Such a script is a check, so a worker (the coding agent) that edits it has changed how its work
//! is judged. But a script may also be the code under test, which the worker is meant to edit.
//! Nothing is run here: the commands are followed through the project's files as they were before
//! the work.

use std::{collections::BTreeSet, path::Path};

use globset::Glob;
use serde_json::Value;

use super::{
    makefile::{self, MakeRule},
    shell::{SimpleCommand, commands},
};
use crate::{
    detectors::Tree,
    languages::{self, file_name},
    package_managers::NODE,
};

/// The commands that run a shell script from a file.
const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", "source", "."];
pub(super) const INTERPRETERS: [&str; 10] = [
    "python", "python3", "node", "tsx", "deno", "bun", "ruby", "perl", "php", "lua",
];
/// The files that `make` and `just` read, in the order in which they are looked for.
pub(super) const MAKEFILES: [&str; 5] = [
    "GNUmakefile",
    "makefile",
    "Makefile",
    "justfile",
    "Justfile",
];
/// A script in one of these directories serves the project, and is not its product.
const SCRIPT_DIRS: [&str; 5] = ["scripts", "script", "ci", ".ci", "hack"];
/// The words in a script's name that say that it checks something.
const CHECK_WORDS: [&str; 12] = [
    "check", "checks", "test", "tests", "runtests", "verify", "lint", "ci", "coverage", "validate",
    "runner", "harness",
];

/// The files that `verify` starts.
#[derive(Default)]
pub(super) struct ScriptsRun {
    /// The paths of the scripts that check the project.
    pub checks: BTreeSet<String>,
    /// The paths of the other files that it loads, or whose output it reads. They are under test.
    pub subjects: BTreeSet<String>,
}

/// Follows a command through a tree, which is one version of the project's files.
struct ScriptReader<'a> {
    tree: &'a dyn Tree,
    found: ScriptsRun,
    /// What has been read already. Scripts and rules may call each other in a circle.
    visited: BTreeSet<NamedScript>,
}

/// A script in a `package.json`, or a target in a Makefile.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct NamedScript {
    file: String,
    name: String,
}

/// Where a command stands.
#[derive(Clone)]
struct ScriptContext {
    /// The working directory, which is empty at the project's root, and otherwise ends in `/`.
    dir: String,
    /// Whether it is in a script file, whose commands may well start the code under test.
    is_in_a_script: bool,
}

/// The files in `tree` that `verify` runs.
pub(super) fn run_by(verify: &str, tree: &dyn Tree) -> ScriptsRun {
    let mut reader = ScriptReader {
        tree,
        found: ScriptsRun::default(),
        visited: BTreeSet::new(),
    };
    let top = ScriptContext {
        dir: String::new(),
        is_in_a_script: false,
    };
    reader.read(verify, top);
    reader.found
}

/// Whether the file's name says that it checks something, as in `run-checks.sh`.
pub(super) fn has_the_name_of_a_check(path: &str) -> bool {
    let name = file_name(path).to_lowercase();
    let mut words = name.split(['_', '-', '.']);
    words.any(|word| CHECK_WORDS.contains(&word))
}

/// Whether a file is a shell script, going by its extension or its `#!` line.
pub(super) fn is_shell_script(path: &str, text: &str) -> bool {
    let first_line = text.lines().next().unwrap_or_default();
    [".sh", ".bash", ".zsh"].iter().any(|it| path.ends_with(it))
        || (first_line.starts_with("#!") && first_line.contains("sh"))
}

impl ScriptReader<'_> {
    /// Follows each command of the shell script `script`, and each `cd` to a fixed directory.
    fn read(&mut self, script: &str, mut place: ScriptContext) {
        for command in commands(script) {
            match command.words.as_slice() {
                [cd, to] if cd == "cd" && !to.contains('$') => place.dir = dir_at(&place.dir, to),
                _ => self.read_command(&command, script, &place),
            }
        }
    }

    /// Follows `command`, which is a part of `script`.
    ///
    /// Any word may be the program, so that no list of prefixes such as `timeout` is needed.
    fn read_command(&mut self, command: &SimpleCommand, script: &str, place: &ScriptContext) {
        for (index, word) in command.words.iter().enumerate() {
            let rest = &command.words[index + 1..];
            let program = file_name(word);
            let operand = rest.iter().find(|word| !word.starts_with('-'));
            // After the first word, `.` and `source` are arguments.
            let is_shell = SHELLS.contains(&program) && (index == 0 || program.ends_with("sh"));
            if ["make", "gmake", "just"].contains(&program) {
                return self.read_make(rest, &place.dir);
            }
            if NODE.managers.iter().any(|it| it.program == program) {
                self.read_package_scripts(rest, &place.dir);
            }
            if let Some(operand) = operand
                && (is_shell || INTERPRETERS.contains(&program))
            {
                // With `-c`, or a group of options such as `-ec`, the operand is the script's text.
                // The options after the operand are the script's own.
                let mut options = rest.iter().take_while(|it| it.starts_with('-'));
                if is_shell && options.any(|it| !it.starts_with("--") && it.ends_with('c')) {
                    return self.read(operand, place.clone());
                }
                // The script is named by a variable, which may be that of a loop over a glob.
                if operand.starts_with('$') && !operand.contains('/') {
                    self.add_globs(script, place);
                }
                return self.add(operand, command, place);
            }
            if word.starts_with("./") || (index == 0 && word.contains('/')) {
                self.add(word, command, place);
            }
        }
    }

    /// Notes the file that `word` of `command` names, if it is a check, and follows its own
    /// commands.
    fn add(&mut self, word: &str, command: &SimpleCommand, place: &ScriptContext) {
        // `$(dirname "$0")/check.sh` is most likely beside the script or at the top.
        let word = match word.rfind([')', '}']) {
            Some(end) if word.starts_with('$') => word[end + 1..].trim_start_matches('/'),
            _ => word,
        };
        let path = join(&place.dir, word);
        // A word that names no text file in the tree is none of the project's scripts.
        let Some(text) = self.tree.text(&path) else {
            return;
        };
        let is_shell = is_shell_script(&path, &text) || !languages::is_code(&path);
        // A file whose output another command reads (`is_read`), or that another script starts, may
        // be the code under test.
        let is_direct = !place.is_in_a_script && !command.is_read;
        let is_a_check = has_the_name_of_a_check(&path)
            || path.split('/').any(|part| SCRIPT_DIRS.contains(&part))
            || (is_direct && (is_shell || text.contains("assert")));
        let is_loaded = ["source", "."].contains(&command.words[0].as_str());
        if !is_a_check && (command.is_read || is_loaded) {
            self.found.subjects.insert(path.clone());
        }
        if is_a_check && self.found.checks.insert(path.clone()) && is_shell {
            let mut inside = place.clone();
            inside.is_in_a_script = true;
            // A test in a directory is not followed: it runs the code under test, wherever that is
            // kept.
            if !path.contains('/') || !languages::is_test_path(&path) {
                self.read(&text, inside);
            }
        }
    }

    /// Notes the files that any glob in `script` matches, for a loop such as
    /// `for t in checks/*.sh; do sh $t; done`.
    fn add_globs(&mut self, script: &str, place: &ScriptContext) {
        let patterns = script.split([' ', ';', '\n']).filter(|it| it.contains('*'));
        // A word with a `*` that is no valid glob names no file.
        for glob in patterns.filter_map(|pattern| Glob::new(&join(&place.dir, pattern)).ok()) {
            let matcher = glob.compile_matcher();
            let matching = self.tree.paths().iter().filter(|it| matcher.is_match(it));
            self.found.checks.extend(matching.cloned());
        }
    }

    /// Follows the scripts of `package.json` that the `arguments` of npm or its like name.
    fn read_package_scripts(&mut self, arguments: &[String], dir: &str) {
        let dir = option(arguments, &["--prefix", "-C", "--dir", "--cwd"])
            .map_or(dir.to_owned(), |inner| dir_at(dir, inner));
        let path = format!("{dir}{}", NODE.manifest());
        // A missing or malformed file has no script that npm could run either.
        let text = self.tree.text(&path).unwrap_or_default();
        let package: Value = serde_json::from_str(&text).unwrap_or_default();
        for name in arguments {
            // npm 11 takes `t` for `test`, and runs `preNAME` and `postNAME` around a script.
            let name = if name == "t" { "test" } else { name };
            for name in [format!("pre{name}"), name.to_owned(), format!("post{name}")] {
                if let Some(script) = package["scripts"][&name].as_str() {
                    self.read_once(&path, &name, script, &dir);
                }
            }
        }
    }

    /// Follows the rules that `make` would run with these `arguments`, and their prerequisites.
    fn read_make(&mut self, arguments: &[String], dir: &str) {
        let dir = option(arguments, &["-C", "--directory"])
            .map_or(dir.to_owned(), |inner| dir_at(dir, inner));
        let named = option(arguments, &["-f", "--file"]);
        for name in named.into_iter().chain(MAKEFILES) {
            let path = join(&dir, name);
            if let Some(text) = self.tree.text(&path) {
                let rules = makefile::rules(&text, &|file| self.tree.text(&join(&dir, file)));
                self.read_rules(&path, &rules, arguments, &dir);
                return;
            }
        }
    }

    /// Follows those `rules` of the Makefile at `path` that `arguments` ask for.
    fn read_rules(&mut self, path: &str, rules: &[MakeRule], arguments: &[String], dir: &str) {
        self.found.checks.insert(path.into());
        let is_target = |name: &&String| rules.iter().any(|rule| rule.targets.contains(name));
        let mut wanted: Vec<_> = arguments.iter().filter(is_target).collect();
        if wanted.is_empty() {
            // The default goal is the first target that does not begin with a dot (GNU make manual,
            // "Arguments to Specify the Goals").
            wanted.extend(
                rules
                    .iter()
                    .flat_map(|rule| &rule.targets)
                    .find(|it| !it.starts_with('.')),
            );
        }
        while let Some(target) = wanted.pop() {
            let matching = rules.iter().filter(|rule| rule.targets.contains(target));
            let recipe: String = matching.clone().map(|rule| rule.recipe.as_str()).collect();
            if self.read_once(path, target, &recipe, dir) {
                wanted.extend(matching.flat_map(|rule| &rule.prerequisites));
            }
        }
    }

    /// Follows `script`, which has this `name` in `file`. Returns false if that was done before.
    fn read_once(&mut self, file: &str, name: &str, script: &str, dir: &str) -> bool {
        let is_new = self.visited.insert(NamedScript {
            file: file.into(),
            name: name.into(),
        });
        if is_new {
            let place = ScriptContext {
                dir: dir.into(),
                is_in_a_script: false,
            };
            self.read(script, place);
        }
        is_new
    }
}

/// The value of the option with one of these names, given as `NAME=VALUE` or as `NAME VALUE`.
fn option<'a>(arguments: &'a [String], names: &[&str]) -> Option<&'a str> {
    arguments.iter().enumerate().find_map(|(index, word)| {
        let (name, value) = word.split_once('=').unwrap_or((word, ""));
        match value {
            _ if !names.contains(&name) => None,
            "" => arguments.get(index + 1).map(String::as_str),
            value => Some(value),
        }
    })
}

/// The path from the tree's root of `path`, as it is seen from `dir`.
pub(super) fn join(dir: &str, path: &str) -> String {
    let mut parts = Vec::new();
    for part in Path::new(dir)
        .join(path)
        .iter()
        .filter_map(|part| part.to_str())
    {
        match part {
            "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part.to_owned()),
        }
    }
    parts.join("/")
}

/// As [`join`], for a directory: the result is empty at the root, and otherwise ends in `/`.
fn dir_at(dir: &str, path: &str) -> String {
    match join(dir, path) {
        top if top.is_empty() => top,
        inner => inner + "/",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Files(Vec<String>);

    const FILES: [(&str, &str); 9] = [
        ("app.sh", "echo 3"),
        ("app.py", "print(3)"),
        ("go.sh", "sh app.sh; . ci/steps.sh"),
        ("ci/steps.sh", "true"),
        (
            "ci/Makefile",
            "all:\n\t@$(MAKE) unit\nunit:\n\tcd .. && sh go.sh\nrun:\n\tsh ../app.sh\n",
        ),
        (
            "package.json",
            r#"{"scripts": {"test": "node check.js", "start": "sh app.sh"}}"#,
        ),
        ("check.js", ""),
        ("cases/a.sh", ""),
        ("cases/b.sh", ""),
    ];

    impl Tree for Files {
        fn paths(&self) -> &[String] {
            &self.0
        }

        fn text(&self, path: &str) -> Option<String> {
            let found = FILES.iter().find(|(name, _)| *name == path);
            found.map(|(_, text)| (*text).into())
        }
    }

    #[test]
    fn the_checks_are_found_and_the_code_under_test_is_not() {
        let tree = Files(FILES.map(|(path, _)| path.to_owned()).into());
        for (verify, expected) in [
            ("timeout 600 sh go.sh", "ci/steps.sh go.sh"),
            ("bash -ec 'cd ci && ./steps.sh'", "ci/steps.sh"),
            ("bash go.sh --doc", "ci/steps.sh go.sh"),
            ("bash go.sh -c", "ci/steps.sh go.sh"),
            ("bash --norc go.sh", "ci/steps.sh go.sh"),
            ("make -C ci", "ci/Makefile ci/steps.sh go.sh"),
            ("CI=1 npm run test", "check.js"),
            (
                "for t in cases/*.sh; do sh $t; done",
                "cases/a.sh cases/b.sh",
            ),
            ("test \"$(sh app.sh)\" = 3; python3 app.py", ""),
            ("shellcheck app.sh", ""),
            ("sh go.sh 2>&1 | tee log | tail", "ci/steps.sh go.sh"),
            ("sh app.sh | tee log | grep 3", ""),
        ] {
            let found = Vec::from_iter(run_by(verify, &tree).checks);
            assert_eq!(found.join(" "), expected, "{verify}");
        }
    }
}
