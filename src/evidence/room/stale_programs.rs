//! Deletes the programs that an earlier tree has left in the room, the copy of the project in which
//! the checks run.
//!
//! Some builds stay there from one tree to the next, as Cargo's `target/` does, because their tool
//! brings them up to date. A script that starts a program from one without calling the tool would run
//! another tree's code. Only the programs that a script names are deleted, so the build stays
//! incremental.

use std::{collections::HashSet, os::unix::fs::PermissionsExt, path::Path};

use anyhow::Result;
use fs_err as fs;
use walkdir::{DirEntry, WalkDir};

use super::{builds, ignored, tracked::TrackedFiles};

/// Deletes from the builds under `root` each executable file that has one of `names`, with or without
/// an extension.
pub(super) fn remove(root: &Path, tracked: &TrackedFiles, names: &HashSet<String>) -> Result<()> {
    // A build lies beside the source. The walk follows no link, and what it cannot read no script can.
    let mut walk = WalkDir::new(root).min_depth(1).into_iter();
    while let Some(entry) = walk.next() {
        let Some(dir) = entry.ok().filter(|it| it.file_type().is_dir()) else {
            continue;
        };
        if tracked.has_dir(dir.path().strip_prefix(root)?) {
            continue;
        }
        walk.skip_current_dir();
        if is_a_kept_build(dir.path()) {
            let files = WalkDir::new(dir.path()).into_iter().flatten();
            for program in files.filter(|it| is_a_named_program(it, names)) {
                fs::remove_file(program.path())?;
            }
        }
    }
    Ok(())
}

fn is_a_kept_build(dir: &Path) -> bool {
    ignored::is_a_current_build(dir) || (!ignored::is_of_others(dir) && builds::is_configured(dir))
}

fn is_a_named_program(entry: &DirEntry, names: &HashSet<String>) -> bool {
    let name = entry.file_name().to_string_lossy();
    let stem = name.split('.').next().unwrap_or_default();
    let is_executable = || {
        let found = entry.path().symlink_metadata();
        found.is_ok_and(|it| it.permissions().mode() & 0o100 != 0)
    };
    entry.file_type().is_file() && names.contains(stem) && is_executable()
}
