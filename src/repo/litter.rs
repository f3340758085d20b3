//! Finds litter: new files that tools and editors leave behind, and that are no part of any job.
//!
//! After a turn, the worker (the coding agent) is told to remove them, and what it has removed is
//! also left out of the commits that are delivered. So a file counts only if its name or its
//! content leaves no doubt.
//!
//! The names come from `paths`, Foreman's table of well-known ones. A *marker* is an entry, such as
//! `pyvenv.cfg`, that shows what the directory around it is.

use std::{
    collections::{BTreeMap, HashSet},
    fmt,
};

use bstr::ByteSlice;

use super::objects::{Change, Objects, with_its_dirs};
use crate::paths::{self, Certainty, KnownName, PathKind};

/// How a program or a shared library begins: ELF (elf(5)), and 64-bit Mach-O.
const PROGRAM_STARTS: [&[u8]; 2] = [b"\x7fELF", b"\xcf\xfa\xed\xfe"];

/// What sort of litter a file or a directory is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Litter {
    VirtualEnvironment,
    ToolOutput,
    Compiled,
    Log,
    /// What a job in the background printed, as in `nohup.out`.
    JobOutput,
    Backup,
    Worktree,
}

impl fmt::Display for Litter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::VirtualEnvironment => "a virtual environment",
            Self::ToolOutput => "the output of a tool",
            Self::Compiled => "the output of a compiler",
            Self::Log | Self::JobOutput => "a log",
            Self::Backup => "a backup or a temporary file",
            Self::Worktree => "a copy of the repository",
        })
    }
}

/// One entry of the list of litter.
struct ListedLitter<'a> {
    /// A file, or a directory with a final `/`.
    path: &'a str,
    kind: Litter,
}

/// The litter among the files that `changes` add. A directory is listed once, with a final `/`.
pub fn among(objects: &Objects, changes: &[Change]) -> BTreeMap<String, Litter> {
    among_new_files(changes, |change| is_a_program(objects, change))
}

/// Whether the file at `path` is part of the litter that [`among`] has `listed`.
pub fn is_listed(listed: &BTreeMap<String, Litter>, path: &[u8]) -> bool {
    with_its_dirs(path).any(|it| listed.contains_key(&*it.to_str_lossy()))
}

/// Whether `path` is the `listed` file, or is in the `listed` directory.
pub fn covers(listed: &str, path: &str) -> bool {
    listed == path || (listed.ends_with('/') && path.starts_with(listed))
}

fn among_new_files(
    changes: &[Change],
    is_a_program: impl Fn(&Change) -> bool,
) -> BTreeMap<String, Litter> {
    let mut found = BTreeMap::new();
    for change in changes.iter().filter(|change| change.old.is_none()) {
        let path = change.path.to_str_lossy();
        let listed = match by_path(&path) {
            Some(listed) => listed,
            None if is_a_program(change) => ListedLitter {
                path: &path,
                kind: Litter::Compiled,
            },
            None => continue,
        };
        if !may_be_a_tests_input(&path, listed.kind) {
            found.insert(listed.path.to_owned(), listed.kind);
        }
    }
    // A directory may be known only by its marker, after some of its files have been listed.
    let dirs = found.keys().filter(|it| it.ends_with('/'));
    let dirs: HashSet<_> = dirs.map(|dir| dir.clone().into_bytes()).collect();
    found.retain(|path, _| {
        !with_its_dirs(path.as_bytes()).any(|dir| dir != path.as_bytes() && dirs.contains(dir))
    });
    found
}

/// Whether the file at `path`, which looks like litter, may be one that a test reads. The worker
/// must not be told to delete such a file.
fn may_be_a_tests_input(path: &str, kind: Litter) -> bool {
    if paths::is_in_a_dir_named_for_test_data(path) {
        return true;
    }
    // A place such as `tests/data/` may also hold code that is being edited and run, so only what
    // tests commonly read is spared there.
    matches!(kind, Litter::Log | Litter::Compiled)
        && paths::is_in_test_data(path, Certainty::Sometimes)
}

/// Whether the new file is executable, and is compiled code and not a script.
fn is_a_program(objects: &Objects, change: &Change) -> bool {
    let executable = change.new.filter(|entry| entry.is_executable());
    let Some(blob) = executable.and_then(|entry| objects.blob(entry)) else {
        return false;
    };
    let content = blob.content();
    PROGRAM_STARTS.iter().any(|it| content.starts_with(it))
}

/// The outermost part of `path` that is litter, going by names alone.
fn by_path(path: &str) -> Option<ListedLitter<'_>> {
    let mut parent = "";
    for part in path.split_inclusive('/') {
        let name = part.trim_end_matches('/');
        let is_dir = part.ends_with('/');
        // A marker at the root does not make the whole repository litter.
        if !parent.is_empty()
            && let Some(marked) = paths::of_marker(name, is_dir)
        {
            let kind = match marked {
                PathKind::Environment => Litter::VirtualEnvironment,
                _ => Litter::ToolOutput,
            };
            return Some(ListedLitter { path: parent, kind });
        }
        let so_far = &path[..parent.len() + part.len()];
        let kind = if is_dir {
            paths::of_dir(name).and_then(by_name)
        } else {
            let of_file = |name: &str| paths::of_file(name).and_then(by_name);
            of_file(name).or_else(|| of_file(&name.to_lowercase()))
        };
        if let Some(kind) = kind {
            return Some(ListedLitter { path: so_far, kind });
        }
        parent = so_far;
    }
    None
}

/// The litter that a well-known name stands for, if the name can mean nothing else.
fn by_name(known: KnownName) -> Option<Litter> {
    if known.certainty != Certainty::Always {
        return None;
    }
    match known.kind {
        PathKind::Cache
        | PathKind::ToolState
        | PathKind::Report
        | PathKind::PackageMetadata
        | PathKind::ToolEnvironments => Some(Litter::ToolOutput),
        PathKind::Bytecode | PathKind::Compiled => Some(Litter::Compiled),
        PathKind::Environment => Some(Litter::VirtualEnvironment),
        PathKind::Worktrees => Some(Litter::Worktree),
        PathKind::Log => Some(Litter::Log),
        PathKind::JobOutput => Some(Litter::JobOutput),
        PathKind::Backup => Some(Litter::Backup),
        // Some projects commit these on purpose.
        PathKind::BuildOutput
        | PathKind::Packages
        | PathKind::Vendored
        | PathKind::Generated
        | PathKind::Lockfile => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The litter among these new files, with spaces between the paths.
    fn listed(paths: &str) -> String {
        let changes = paths.split_whitespace().map(|path| Change {
            path: path.into(),
            old: None,
            new: None,
        });
        let found = among_new_files(&changes.collect::<Vec<_>>(), |_| false);
        found.into_keys().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_directory_is_listed_once_and_test_data_not_at_all() {
        let paths = "env/pyvenv.cfg env/lib/a.log target/CACHEDIR.TAG a/b.egg-info/PKG-INFO nohup.out \
            src/A.PY.ORIG notes~ tests/fixtures/a.log src/log.rs blog/a.md backup.py x.o go.mod \
            scripts/conda-meta";
        assert_eq!(
            listed(paths),
            "a/b.egg-info/ env/ nohup.out notes~ src/A.PY.ORIG target/ x.o"
        );
    }

    #[test]
    fn the_data_of_tests_is_exempt_and_the_tests_themselves_are_not() {
        let data =
            "tests/data/access.log src/test/resources/a.log goldens/a.log Tests/Fixtures/a.o";
        assert_eq!(listed(data), "");
        let litter = "data/access.log tests/nohup.out tests/test_a.py.orig";
        assert_eq!(listed(litter), litter);
    }

    #[test]
    fn only_a_directory_that_is_named_for_test_data_spares_backups_and_environments() {
        let litter = "src/test/resources/a.orig tests/data/a.py.rej tests/data/nohup.out";
        assert_eq!(listed(litter), litter);
        assert_eq!(listed("tests/data/env/pyvenv.cfg"), "tests/data/env/");
        let data = "samples/a.orig test_data/a.rej tests/fixtures/env/pyvenv.cfg";
        assert_eq!(listed(data), "");
    }

    #[test]
    fn every_certain_cache_is_litter_and_no_doubtful_name_is() {
        for known in paths::all() {
            let is_litter = !listed(&known.example()).is_empty();
            if known.certainty != Certainty::Always {
                assert!(!is_litter, "{known:?}");
            } else if known.kind == PathKind::Cache {
                assert!(is_litter, "{known:?}");
            }
        }
        assert_eq!(listed("tsconfig.tsbuildinfo"), "tsconfig.tsbuildinfo");
        assert_eq!(
            listed(".eslintcache .nyc_output/a.json test/fixtures/.nyc_output/a.json"),
            ".eslintcache .nyc_output/"
        );
    }
}
