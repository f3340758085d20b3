//! New files that are no part of any job: what tools and editors leave behind.

use std::{collections::BTreeMap, fmt};

use bstr::ByteSlice;

use super::objects::Change;

const TOOL_DIRS: [&str; 4] = [".tox", ".nox", "htmlcov", ".nyc_output"];
const BACKUP_ENDINGS: [&str; 8] = [
    ".bak", ".backup", ".orig", ".rej", ".swp", ".swo", ".tmp", "~",
];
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
    Log,
    Backup,
    Worktree,
}

impl fmt::Display for Litter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::VirtualEnvironment => "a virtual environment",
            Self::ToolOutput => "the output of a tool",
            Self::Log => "a log",
            Self::Backup => "a backup or a temporary file",
            Self::Worktree => "a copy of the repository",
        })
    }
}

/// The litter among the files that `changes` add, going by their names. A directory is listed once,
/// with a final `/`.
pub fn among(changes: &[Change]) -> BTreeMap<String, Litter> {
    let added = changes.iter().filter(|change| change.old.is_none());
    let paths: Vec<_> = added.map(|change| change.path.to_str_lossy()).collect();
    let paths = paths.iter().filter(|path| !is_test_data(path));
    let mut found: BTreeMap<_, _> = paths.filter_map(|path| of_path(path)).collect();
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
            src/A.PY.ORIG notes~ tests/fixtures/a.log src/log.rs blog/a.md backup.py";
        let changes = paths.split_whitespace().map(|path| Change {
            path: path.into(),
            old: None,
            new: None,
        });
        let found = among(&changes.collect::<Vec<_>>());
        assert_eq!(
            found.into_keys().collect::<Vec<_>>().join(" "),
            "a/b.egg-info/ env/ nohup.out notes~ src/A.PY.ORIG target/"
        );
    }
}
