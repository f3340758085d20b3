//! Tells which changed files a program wrote, for the diff that a judge (the model that assesses
//! the work) is shown.
//!
//! Such a file is labelled, and gets only the space that the source leaves over.

use crate::paths::{self, Certainty, KnownName, PathKind};

/// Whether the file is a lockfile, a tool's output or vendored code, which say little about the
/// work.
pub fn is_generated(path: &str) -> bool {
    // `along` looks up each part of the path in Foreman's table of well-known names. `Vendor/` and
    // `Generated/` are as common as its spellings in lower case.
    let lower = path.to_lowercase();
    paths::along(path).any(says_little) || (lower != path && paths::along(&lower).any(says_little))
}

/// Whether a well-known name is sure enough to be that of a generated file or directory.
fn says_little(known: KnownName) -> bool {
    // These files are tracked, so a name such as `build/` is as likely to be source.
    if known.certainty < Certainty::Usually {
        return false;
    }
    match known.kind {
        PathKind::Cache
        | PathKind::Bytecode
        | PathKind::ToolState
        | PathKind::BuildOutput
        | PathKind::Report
        | PathKind::Packages
        | PathKind::PackageMetadata
        | PathKind::ToolEnvironments
        | PathKind::Vendored
        | PathKind::Generated
        | PathKind::Lockfile => true,
        // `venv/` may be a module, and a single stray file is part of what the coding agent did.
        PathKind::Environment
        | PathKind::Worktrees
        | PathKind::Compiled
        | PathKind::Log
        | PathKind::JobOutput
        | PathKind::Backup => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::package_managers;

    #[test]
    fn every_lockfile_cache_and_directory_of_packages_is_generated() {
        for lockfile in package_managers::all().flat_map(|it| it.lockfiles) {
            assert!(is_generated(lockfile.name), "{}", lockfile.name);
        }
        for dir in package_managers::packages_dirs() {
            assert!(is_generated(&format!("{}/a.js", dir.name)), "{dir:?}");
        }
        for known in paths::all().filter(|it| it.kind == PathKind::Cache) {
            let is_certain = known.certainty >= Certainty::Usually;
            assert_eq!(is_generated(&known.example()), is_certain, "{known:?}");
        }
    }

    #[test]
    fn a_name_that_is_often_source_is_not() {
        for path in "build/a.py out/a.py coverage/a.py src/cache/a.py venv/a.py go.mod".split(' ') {
            assert!(!is_generated(path), "{path}");
        }
    }
}
