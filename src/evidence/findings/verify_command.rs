//! What the `verify` command runs, as far as its text and the starting tree show.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::model::TreeId;
use crate::{evidence::syntax, repo::Objects};

const INTERPRETERS: [&str; 13] = [
    "sh", "bash", "dash", "zsh", "source", ".", "python", "python3", "node", "ruby", "perl", "tsx",
    "deno",
];
const WRAPPERS: [&str; 12] = [
    "env", "exec", "time", "npx", "uv", "poetry", "run", "if", "then", "else", "do", "!",
];
const SCRIPT_DIRS: [&str; 5] = ["scripts", "script", "ci", ".ci", "hack"];
pub(super) const MAKEFILES: [&str; 4] = ["GNUmakefile", "makefile", "Makefile", "justfile"];

#[derive(Default)]
pub(super) struct VerifyCommand {
    /// Files that it executes.
    scripts: BTreeSet<String>,
    /// Files and directories that it is given.
    arguments: BTreeSet<String>,
    /// Entries of `scripts`, with the path of their `package.json`.
    pub package_scripts: BTreeSet<(String, String)>,
    /// Targets, with the directory of their Makefile.
    pub targets: BTreeSet<(String, String)>,
    /// Python modules that it runs with `-m`.
    pub modules: BTreeSet<String>,
}

struct Reader<'a> {
    objects: &'a Objects,
    tree: &'a TreeId,
    found: VerifyCommand,
}

impl VerifyCommand {
    pub fn read(command: &str, objects: &Objects, tree: &TreeId) -> Self {
        let mut reader = Reader {
            objects,
            tree,
            found: Self::default(),
        };
        reader.script(command, String::new(), true);
        reader.found
    }

    pub fn runs(&self, path: &str) -> bool {
        self.scripts.contains(path)
    }

    /// Whether it names `path`, or a directory above it.
    pub fn names(&self, path: &str) -> bool {
        self.runs(path)
            || self.arguments.iter().any(|named| {
                path.strip_prefix(named)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            })
    }
}

impl Reader<'_> {
    fn text(&self, path: &str) -> Option<String> {
        self.objects.text(Some(
            self.objects
                .entry(self.tree, path)
                .filter(|entry| entry.is_file())?,
        ))
    }

    /// `dir` is empty, or ends in `/`. A script that is not `direct` may be running the code under test.
    fn script(&mut self, script: &str, mut dir: String, direct: bool) {
        for command in script.split(['\n', ';', '&', '|', '(', ')']) {
            let words = shell_words::split(command.trim_start_matches(['\t', '@', '-', ' ']))
                .unwrap_or_default();
            let words: Vec<_> = words
                .iter()
                .map(String::as_str)
                .skip_while(|word| word.contains('=') || WRAPPERS.contains(word))
                .collect();
            let Some((&program, rest)) = words.split_first() else {
                continue;
            };
            let operands: Vec<_> = rest
                .iter()
                .copied()
                .filter(|word| !word.starts_with('-') && !word.contains('='))
                .collect();
            let path = |word: &str| {
                format!(
                    "{dir}{}",
                    word.trim_start_matches("./").trim_end_matches('/')
                )
            };
            self.found.arguments.extend(
                operands
                    .iter()
                    .map(|word| path(word))
                    .filter(|path| self.objects.entry(self.tree, path).is_some()),
            );
            match (program, operands.as_slice()) {
                ("cd", [to]) => dir = format!("{}/", path(to)).trim_start_matches("./").into(),
                (
                    "npm" | "yarn" | "pnpm" | "bun",
                    ["run" | "run-script", name, ..] | [name, ..],
                ) => {
                    self.package_script(&dir, if *name == "t" { "test" } else { name });
                }
                ("make" | "just" | "$", []) => self.target(&dir, ""),
                ("make" | "just", targets) => {
                    targets.iter().for_each(|target| self.target(&dir, target));
                }
                (_, [module, ..]) if program.starts_with("python") && rest.contains(&"-m") => {
                    self.found.modules.extend([(*module).into()]);
                }
                (_, [file, ..]) if INTERPRETERS.contains(&program) => {
                    self.file(path(file), &dir, direct);
                }
                _ if program.contains('/') => self.file(path(program), &dir, direct),
                _ => {}
            }
        }
    }

    fn file(&mut self, path: String, dir: &str, direct: bool) {
        let is_harness = direct
            || syntax::is_test_path(&path)
            || path.split('/').any(|part| SCRIPT_DIRS.contains(&part));
        if let Some(text) = self.text(&path).filter(|_| is_harness)
            && self.found.scripts.insert(path.clone())
            && !syntax::is_parsed(&path)
        {
            self.script(&text, dir.into(), false);
        }
    }

    fn package_script(&mut self, dir: &str, name: &str) {
        let path = format!("{dir}package.json");
        let package: Value = self
            .text(&path)
            .and_then(|text| serde_json::from_str(&text).ok())
            .unwrap_or_default();
        for name in [format!("pre{name}"), name.to_owned(), format!("post{name}")] {
            if self
                .found
                .package_scripts
                .insert((path.clone(), name.clone()))
            {
                self.script(
                    package["scripts"][&name].as_str().unwrap_or_default(),
                    dir.into(),
                    false,
                );
            }
        }
    }

    fn target(&mut self, dir: &str, target: &str) {
        let makefile = MAKEFILES
            .iter()
            .find_map(|name| self.text(&format!("{dir}{name}")))
            .unwrap_or_default();
        if self.found.targets.insert((dir.into(), target.into())) {
            for line in rule(&makefile, target) {
                match line
                    .split_once(':')
                    .filter(|_| !line.starts_with([' ', '\t']))
                {
                    Some((_, needs)) => needs
                        .split_whitespace()
                        .for_each(|needed| self.target(dir, needed)),
                    None => self.script(line, dir.into(), false),
                }
            }
        }
    }
}

/// The heading and recipe of each rule for `target`. The empty target is the first one.
pub(super) fn rule<'a>(makefile: &'a str, target: &str) -> Vec<&'a str> {
    let (mut lines, mut inside) = (Vec::new(), false);
    for line in makefile
        .lines()
        .filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#'))
    {
        if !line.starts_with([' ', '\t']) {
            let names = line
                .split_once(':')
                .filter(|(names, rest)| !names.contains('=') && !rest.starts_with('='))
                .map(|(names, _)| names);
            let is_first = target.is_empty() && lines.is_empty() && !line.starts_with('.');
            inside = names.is_some_and(|names| {
                is_first || names.split_whitespace().any(|name| name == target)
            });
        }
        lines.extend(inside.then_some(line));
    }
    lines
}
