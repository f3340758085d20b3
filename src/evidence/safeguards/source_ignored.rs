//! The finding (a reason not to accept the work) `source-ignored`: new source that git ignores. The
//! *work* is the git tree that is delivered to the user, so it lacks such a file.
//!
//! The worker (the coding agent) may write a file that an ignore rule covers. Its code then works
//! in the checkout and nowhere else. After each turn, the ignored files that it added are searched
//! for such a one. Most are the output of tools, so a file counts only with a sign that the work
//! needs it.

use std::{
    collections::{BTreeSet, HashSet},
    path::Path,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use anyhow::Result;
use bstr::{BString, ByteSlice};
use walkdir::{DirEntry, WalkDir};

use crate::{
    detectors::{ChangedFile, RawFinding},
    evidence::project::Project,
    languages::{self, file_name},
    model::{FindingKind, TreeState},
    paths::{self, Certainty, PathKind},
    repo::{Repo, entries_of},
};

/// The extensions of data. Such a file is as often a program's output as its input, so it counts
/// only if the new code names it.
const DATA: [&str; 6] = ["json", "yaml", "yml", "toml", "csv", "txt"];
/// The extensions of source that is compiled to other code of the same name.
const COMPILED_FROM: [&str; 7] = ["ts", "tsx", "jsx", "mts", "vue", "svelte", "proto"];
const MESSAGE: &str = "git ignores this new file, so it is not part of the work, and `verify` does \
    not see it. Exempt it in `.gitignore` with a `!` line, or delete it if it is only output.";

const MESSAGE_OF_A_CHECK: &str = "git ignores this file, which the change seems to use. So a fresh \
    clone would lack it, whatever `verify` says here. Commit it, unless it is only output.";

/// What tells an ignored file that the work needs from one that a tool wrote.
struct Clues<'a> {
    /// Whether the work touches a `.gitignore`, and so may be what hides the file.
    has_new_rule: bool,
    /// The words and file names in the work's new lines of code.
    mentioned: HashSet<&'a str>,
    /// The names of the files in the work.
    delivered: HashSet<&'a str>,
}

/// The findings for `work`, which changes `files`. `old` is from [`users_files`].
pub(super) fn find(
    project: &Project,
    work: &TreeState,
    files: &[ChangedFile],
    old: &BTreeSet<String>,
) -> Result<Vec<RawFinding>> {
    let ignored = &ignored_files(project, &project.repo.ignored()?) - old;
    if ignored.is_empty() {
        return Ok(Vec::new());
    }
    let listing = project.repo.objects()?.files(&work.tree)?;
    let delivered = listing.iter().filter_map(|file| file.path.to_str().ok());
    // A new `.gitignore` may ignore itself.
    let mut changed = files.iter().map(|file| &file.path).chain(&ignored);
    let clues = Clues {
        has_new_rule: !project.is_a_local_check()
            && changed.any(|path| file_name(path) == ".gitignore"),
        mentioned: files.iter().flat_map(mentioned).collect(),
        delivered: delivered.map(file_name).collect(),
    };
    let needed = ignored.iter().filter(|path| clues.is_needed(path));
    let message = if project.is_a_local_check() {
        MESSAGE_OF_A_CHECK
    } else {
        MESSAGE
    };
    let findings = needed.map(|path| RawFinding {
        kind: FindingKind::SourceIgnored,
        path: path.clone(),
        line: 1,
        message: message.into(),
    });
    Ok(findings.collect())
}

impl Clues<'_> {
    /// Whether the work seems to need the ignored file at `path`.
    fn is_needed(&self, path: &str) -> bool {
        if is_a_tests_input(path) {
            return true;
        }
        let name = file_name(path);
        let stem = name.split('.').next().unwrap_or_default();
        let extension = name.rsplit('.').next().unwrap_or_default();
        if DATA.contains(&extension) {
            return self.mentioned.contains(name);
        }
        // A script in a directory may be a bundler's copy of one that is delivered.
        let may_be_bundled = extension.ends_with("js") && path.contains('/');
        let is_compiled = COMPILED_FROM.iter().any(|it| self.delivers(stem, it))
            || (may_be_bundled && self.delivers(stem, "js"));
        languages::is_code(path)
            && !is_compiled
            && (self.has_new_rule || self.mentioned.contains(stem))
    }

    fn delivers(&self, stem: &str, extension: &str) -> bool {
        self.delivered
            .contains(format!("{stem}.{extension}").as_str())
    }
}

/// Whether the file looks like a tool's, but lies where only a test's input would: a compiled module
/// among test data, or a package among tests.
fn is_a_tests_input(path: &str) -> bool {
    let is_compiled = path.ends_with(".pyc") && paths::is_in_test_data(path, Certainty::Sometimes);
    let mut below_tests = path.split('/').skip_while(|it| !paths::is_test_dir(it));
    is_compiled || below_tests.any(paths::is_package_dir)
}

/// The words and file names in the lines of code that `file` gains.
fn mentioned(file: &ChangedFile) -> Vec<&str> {
    let Some(text) = &file.new else {
        return Vec::new();
    };
    if !languages::is_code(&file.path) {
        return Vec::new();
    }
    let added = file.added_lines();
    let mut words = Vec::new();
    for (_, line) in (1..).zip(text.lines()).filter(|(at, _)| added.contains(at)) {
        for token in line.split(|c: char| !c.is_alphanumeric() && !"_-.".contains(c)) {
            // A token may be a file, as `rates.json` is, or a module's path, as `app.helper` is.
            words.push(token);
            words.extend(token.split('.'));
        }
    }
    words
}

/// The ignored files that no worker made. This must be called before the worker starts.
pub(super) fn users_files(project: &Project) -> BTreeSet<String> {
    // If git cannot list them, the same error ends the first search for findings.
    let tops = project.repo.ignored_at_start().unwrap_or_default();
    let mut files = ignored_files(project, tops);
    if let Some(earlier) = &project.earlier_workers {
        files.retain(|path| !earlier.have_changed(&project.repo.checkout.root.join(path)));
    }
    // Nothing was seen of how the change was made, so any file that is newer than its base may be
    // a part of it.
    if project.is_a_local_check() {
        let began = time_of_the_base(&project.repo);
        files.retain(|path| project.repo.last_change(path.as_bytes()) < began);
    }
    files
}

fn time_of_the_base(repo: &Repo) -> Option<SystemTime> {
    let seconds = repo
        .objects()
        .ok()?
        .commit(&repo.base)
        .ok()?
        .time()
        .seconds();
    Some(UNIX_EPOCH + Duration::from_secs(seconds.try_into().ok()?))
}

/// The files in and below the ignored `tops`, outside the directories of tools.
fn ignored_files(project: &Project, tops: &[BString]) -> BTreeSet<String> {
    let root = &project.repo.checkout.root;
    let is_wanted = |entry: &DirEntry| {
        !entry.path().starts_with(&project.run_dir) && !is_tool_output(entry, root)
    };
    let mut paths = BTreeSet::new();
    for top in tops {
        let entries = WalkDir::new(root.join(top.to_path_lossy())).follow_root_links(false);
        // Ignored files may vanish or be closed to Foreman, as a service's are. None of those is
        // source that the worker wrote.
        for entry in entries.into_iter().filter_entry(is_wanted).flatten() {
            if entry.file_type().is_file()
                && let Ok(path) = entry.path().strip_prefix(root)
            {
                paths.insert(path.to_string_lossy().into());
            }
        }
    }
    paths
}

/// Whether the entry is, or is in, a directory that a tool fills.
fn is_tool_output(entry: &DirEntry, root: &Path) -> bool {
    let is_dir = entry.file_type().is_dir();
    let mut dir = entry.path().strip_prefix(root).unwrap_or(Path::new(""));
    if !is_dir {
        dir = dir.parent().unwrap_or(dir);
    }
    let (mut is_below_src, mut is_below_tests) = (false, false);
    let mut so_far = root.to_owned();
    for name in dir {
        so_far.push(name);
        let name = name.to_string_lossy();
        if is_below_tests && paths::is_package_dir(&name) {
            return is_installed(&so_far);
        }
        is_below_tests |= paths::is_test_dir(&name);
        if is_a_tools_dir(&name, is_below_src) {
            return true;
        }
        is_below_src |= name == "src";
    }
    // A marker is a file that shows what its directory is, as `pyvenv.cfg` does.
    is_dir && paths::by_marker(|name| entry.path().join(name).exists()).is_some()
}

/// Whether a package manager has filled this directory of packages. Each leaves hidden records there.
fn is_installed(dir: &Path) -> bool {
    let mut names = entries_of(dir).into_iter().map(|it| it.file_name());
    names.any(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// Whether an ignored directory of this name is a tool's.
fn is_a_tools_dir(name: &str, is_below_src: bool) -> bool {
    // Tools mark their directories in these ways, as with `.next` and `_build`.
    if name.starts_with(['.', '_']) && name != "__tests__" {
        return true;
    }
    let Some(known) = paths::of_dir(name) else {
        return false;
    };
    match known.kind {
        // Below `src`, a directory such as `build` is source that an ignore rule hit by accident.
        PathKind::BuildOutput => !is_below_src,
        PathKind::Packages | PathKind::PackageMetadata | PathKind::Report | PathKind::Generated => {
            true
        }
        // A doubtful name, such as `cache` or `third_party`, must not hide a finding.
        _ => known.certainty == Certainty::Always,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_compiled_module_or_a_package_among_tests_is_an_input() {
        for path in ["tests/data/old.pyc", "test/app/node_modules/a/package.json"] {
            assert!(is_a_tests_input(path), "{path}");
        }
        for path in ["src/a.pyc", "node_modules/a/test/a.js", "fixtures/a.log"] {
            assert!(!is_a_tests_input(path), "{path}");
        }
    }

    #[test]
    fn caches_and_packages_are_a_tools_and_doubtful_names_are_not() {
        for known in paths::all().filter(|it| it.is_dir) {
            let is_certain = known.kind == PathKind::Cache && known.certainty == Certainty::Always;
            if is_certain || known.kind == PathKind::Packages {
                assert!(is_a_tools_dir(known.pattern, true), "{known:?}");
            }
        }
        for name in "cache third_party venv worktrees bin data __tests__".split(' ') {
            assert!(!is_a_tools_dir(name, false), "{name}");
        }
        assert!(is_a_tools_dir("out", false) && !is_a_tools_dir("out", true));
    }
}
