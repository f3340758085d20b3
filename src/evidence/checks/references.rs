//! Finds the files that a project's check commands, task files and configuration refer to.
//!
//! That shows configuration which has no usual name, and programs which may be checks although
//! `scripts` could not follow `verify`, the user's check command, to them.

use std::{
    collections::{BTreeSet, HashSet},
    sync::LazyLock,
};

use regex::Regex;

use super::{configuration, scripts};
use crate::{
    detectors::Tree,
    languages::{self, file_name},
};

/// The files of task runners other than Make.
const TASK_FILES: [&str; 5] = [
    "Rakefile",
    "Taskfile.yml",
    "Taskfile.yaml",
    "tasks.py",
    "gradlew",
];

/// A file that is given to an option such as `--config`, or read into an option's value.
static IN_A_COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    let option =
        r"(?:--[\w-]*(?:config|rcfile|project|settings|rules|baseline|ignore)[\w-]*|\s-[cp])[ =]";
    let value = r#"--[\w-]+[ =]"?\$\((?:cat |< ?)"#;
    Regex::new(&format!(r#"(?:{option}|{value})["']?([\w./@-]+)"#)).expect("the pattern is valid")
});
/// A file that a configuration extends or loads.
static IN_A_CONFIGURATION: LazyLock<Regex> = LazyLock::new(|| {
    let keys = r"\bextends?|\bpreset|\bsetupFiles\w*|\bglobalSetup|\binherit_from|\brequire|\bfrom";
    Regex::new(&format!(r#"(?:{keys})["']?[\s:=(\[]*["']([\w./@-]+)["']"#))
        .expect("the pattern is valid")
});
/// The first name in one of Python's imports.
static PYTHON_IMPORT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^(?:from|import) \.?(\w+)").expect("the pattern is valid"));
/// A file that is started as a program: by an interpreter or `run`, by a variable or a substitution
/// that may stand for one, or by its path.
static STARTED: LazyLock<Regex> = LazyLock::new(|| {
    let interpreters = scripts::INTERPRETERS.join("|");
    let starter = format!(r"\b(?:{interpreters}|run)[\d.]*|\$\w+|[)}}]");
    let options = r#"["',]*[ \t]+(?:-\S+[ \t]+)*["']?(?:\$?[({]\w+[)}]/)?"#;
    let file = r"[\w./-]+\.(?:py|[cm]?[jt]s|rb|pl|php|lua)\b";
    Regex::new(&format!(r"(?:(?:{starter}){options}|[\s;&@]\./)({file})"))
        .expect("the pattern is valid")
});
/// A module that Python runs as a program.
static STARTED_MODULE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\s-m +([\w.]+)").expect("the pattern is valid"));

/// The files that the checks of a tree refer to. This finds configuration that has no usual name.
#[derive(Default)]
pub(super) struct References {
    /// Their paths from the project's root. Each may lack its extension.
    paths: HashSet<String>,
    /// The ends of their paths, for references such as `@scope/config/base.json` that go by the
    /// name of another package in the workspace.
    endings: HashSet<String>,
    /// The paths of the files that some command starts as a program.
    programs: HashSet<String>,
}

impl References {
    /// Searches `verify`, the `scripts` that it runs, and the configuration and task files of `tree`.
    pub fn find(verify: &str, scripts: &BTreeSet<String>, tree: &dyn Tree) -> Self {
        let mut found = Self::default();
        found.add_all(&IN_A_COMMAND, verify, "");
        found.add_programs(verify, "");
        for path in tree.paths() {
            let is_used = scripts.contains(path) || configuration::may_configure(path);
            if !is_used && !is_task_file(file_name(path)) {
                continue;
            }
            // A binary or very large file refers to nothing.
            let text = tree.text(path).unwrap_or_default();
            let dir = &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
            found.add_programs(&text, dir);
            if !is_used {
                continue;
            }
            found.add_all(&IN_A_COMMAND, &text, dir);
            if !scripts.contains(path) {
                found.add_all(&IN_A_CONFIGURATION, &text, dir);
            } else if !dir.is_empty() && !languages::is_test_path(path) {
                // At the top of a project, a script's neighbours are the code under test.
                found.add_all(&PYTHON_IMPORT, &text, dir);
            }
        }
        found
    }

    /// Whether a check refers to the file at `path`, and that is no source of the project's.
    pub fn contains(&self, path: &str) -> bool {
        let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
        // A reference without an extension counts only for a file below the root.
        let is_named = self.paths.contains(path)
            || (self.paths.contains(stem) && path.contains('/'))
            || self.endings.iter().any(|ending| path.ends_with(ending));
        // A configuration may load the project's own source, such as a plugin under test.
        is_named && !path.split('/').any(|part| part == "src" || part == "lib")
    }

    /// Whether some command starts the file at `path` as a program.
    pub fn starts(&self, path: &str) -> bool {
        self.programs.contains(path)
    }

    /// Adds each program that `text` starts, which is from a file in `dir`.
    fn add_programs(&mut self, text: &str, dir: &str) {
        let files = STARTED.captures_iter(text).map(|it| it[1].to_owned());
        let modules = STARTED_MODULE.captures_iter(text);
        for file in files.chain(modules.map(|it| it[1].replace('.', "/") + ".py")) {
            self.programs.insert(scripts::join(dir, &file));
            self.programs.insert(scripts::join("", &file));
        }
    }

    /// Adds each file that `pattern` captures in `text`, which is from a file in `dir`.
    fn add_all(&mut self, pattern: &Regex, text: &str, dir: &str) {
        for found in pattern.captures_iter(text) {
            match found[1].strip_prefix('@').and_then(|it| it.split_once('/')) {
                Some((_scope, in_scope)) => {
                    self.endings.insert(format!("/{in_scope}"));
                }
                // The path may be meant from the file's own directory, or from the root.
                None => {
                    self.paths.insert(scripts::join(dir, &found[1]));
                    self.paths.insert(scripts::join("", &found[1]));
                }
            }
        }
    }
}

/// Whether a file of this name holds the commands of a task runner, such as Make.
pub(super) fn is_task_file(name: &str) -> bool {
    scripts::MAKEFILES.contains(&name) || name.ends_with(".mk") || TASK_FILES.contains(&name)
}
