//! New files that are no part of any job: what tools and editors leave behind.

use std::{collections::BTreeMap, fmt};

use bstr::ByteSlice;

use super::objects::{Change, Objects};

const TOOL_DIRS: [&str; 4] = [".tox", ".nox", "htmlcov", ".nyc_output"];
const BACKUP_ENDINGS: [&str; 8] = [
    ".bak", ".backup", ".orig", ".rej", ".swp", ".swo", ".tmp", "~",
];
const COMPILED_ENDINGS: [&str; 4] = [".o", ".class", ".gcda", ".gcno"];
/// How a program or a shared library begins: ELF, and 64-bit Mach-O.
const PROGRAM_STARTS: [&[u8]; 2] = [b"\x7fELF", b"\xcf\xfa\xed\xfe"];
/// A file in one of these may have any name.
const TEST_DATA_DIRS: [&str; 6] = [
    "fixtures",
    "__fixtures__",
    "testdata",
    "test_data",
    "test-data",
    "samples",
];

/// What sort of litter a file or a directory is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Litter {
    VirtualEnvironment,
    ToolOutput,
    Compiled,
    Log,
    Backup,
    Worktree,
}

impl fmt::Display for Litter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::VirtualEnvironment => "a virtual environment",
            Self::ToolOutput => "the output of a tool",
            Self::Compiled => "the output of a compiler",
            Self::Log => "a log",
            Self::Backup => "a backup or a temporary file",
            Self::Worktree => "a copy of the repository",
        })
    }
}

/// The litter among the files that `changes` add. A directory is listed once, with a final `/`.
pub fn among(objects: &Objects, changes: &[Change]) -> BTreeMap<String, Litter> {
    among_new_files(changes, |change| is_a_program(objects, change))
}

fn among_new_files(
    changes: &[Change],
    is_a_program: impl Fn(&Change) -> bool,
) -> BTreeMap<String, Litter> {
    let mut found = BTreeMap::new();
    for change in changes.iter().filter(|change| change.old.is_none()) {
        let path = change.path.to_str_lossy();
        if is_test_data(&path) {
            continue;
        }
        if let Some((listed, kind)) = of_path(&path) {
            found.insert(listed, kind);
        } else if is_a_program(change) {
            found.insert(path.into(), Litter::Compiled);
        }
    }
    let dirs: Vec<_> = found
        .keys()
        .filter(|it| it.ends_with('/'))
        .cloned()
        .collect();
    found.retain(|path, _| !dirs.iter().any(|dir| path != dir && path.starts_with(dir)));
    found
}

/// Whether `path` is the listed file, or is in the listed directory.
pub fn covers(listed: &str, path: &str) -> bool {
    listed == path || (listed.ends_with('/') && path.starts_with(listed))
}

fn is_a_program(objects: &Objects, change: &Change) -> bool {
    let executable = change.new.filter(|entry| entry.is_executable());
    executable
        .and_then(|entry| objects.blob(entry))
        .is_some_and(|blob| {
            let content = blob.content();
            PROGRAM_STARTS.iter().any(|it| content.starts_with(it))
        })
}

fn is_test_data(path: &str) -> bool {
    path.split('/').any(|part| TEST_DATA_DIRS.contains(&part))
}

fn of_path(path: &str) -> Option<(String, Litter)> {
    let mut dir = String::new();
    for part in path.split_inclusive('/').filter(|part| part.ends_with('/')) {
        if part == "conda-meta/" && !dir.is_empty() {
            return Some((dir, Litter::VirtualEnvironment));
        }
        dir += part;
        if TOOL_DIRS.contains(&part.trim_end_matches('/')) || part.ends_with(".egg-info/") {
            return Some((dir, Litter::ToolOutput));
        }
    }
    match path[dir.len()..].to_lowercase().as_str() {
        "pyvenv.cfg" if !dir.is_empty() => Some((dir, Litter::VirtualEnvironment)),
        "cachedir.tag" if !dir.is_empty() => Some((dir, Litter::ToolOutput)),
        ".coverage" | ".eslintcache" => Some((path.into(), Litter::ToolOutput)),
        name if name == "nohup.out" || name.ends_with(".log") => Some((path.into(), Litter::Log)),
        name if COMPILED_ENDINGS.iter().any(|ending| name.ends_with(ending)) => {
            Some((path.into(), Litter::Compiled))
        }
        name if BACKUP_ENDINGS.iter().any(|ending| name.ends_with(ending)) => {
            Some((path.into(), Litter::Backup))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_directory_is_listed_once_and_test_data_not_at_all() {
        let paths = "env/pyvenv.cfg env/lib/a.log target/CACHEDIR.TAG a/b.egg-info/PKG-INFO nohup.out \
            src/A.PY.ORIG notes~ tests/fixtures/a.log src/log.rs blog/a.md backup.py x.o go.mod";
        let changes = paths.split_whitespace().map(|path| Change {
            path: path.into(),
            old: None,
            new: None,
        });
        let found = among_new_files(&changes.collect::<Vec<_>>(), |_| false);
        assert_eq!(
            found.into_keys().collect::<Vec<_>>().join(" "),
            "a/b.egg-info/ env/ nohup.out notes~ src/A.PY.ORIG target/ x.o"
        );
    }
}
