//! The changes of the worker (the coding agent), each with its role, and two trees that mix old and
//! new.
//!
//! This is read once after each turn. The work is the project as the worker left it, and the base
//! (`old_tree`) is the project before that. A check is a test, a script or configuration that
//! `verify`, the user's check command, uses. The work with the base's checks shows whether a check
//! was weakened. The base with the work's checks shows whether the new tests can fail. Both are git
//! trees in the store, which is Foreman's own git directory.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::{
    mixed::{self, Mixed},
    role::{FileRole, FileRoles},
};
use crate::{
    detectors::{self, ChangeSet, ChangedFile, CheckEdit},
    evidence::git_tree::GitTree,
    languages::{self, file_name},
    model::{TestId, TreeId},
    repo::{Change, Entry, Objects, Repo},
};

/// Beyond this much text, the remaining files are compared as if they were binary, to bound memory.
const MAX_TEXT_BYTES: usize = 128 << 20;

/// What the work changes in the base.
pub struct WorkDiff {
    /// The changed files with their texts. A text that was not read is empty.
    pub files: Vec<ChangedFile>,
    /// The part that each of `files` plays, in the same order.
    parts: Vec<Part>,
    /// The work, with the base's checks.
    pub with_old_checks: TreeId,
    /// The base, with the work's checks.
    pub with_old_code: TreeId,
    /// How many files of code were binary, or too large to read.
    pub unread: usize,
}

/// The part that one changed file plays.
struct Part {
    /// The file's old and new entry in git.
    change: Change,
    role: FileRole,
    /// The kind of checks that changed inside a file that is no check as a whole.
    inner_role: Option<FileRole>,
    /// Whether its checks have changed in another way than by new tests.
    edits_checks: bool,
}

/// The texts of the changed files.
struct ChangedTexts {
    files: Vec<ChangedFile>,
    /// How many files of code could not be read.
    unread: usize,
}

/// One edit to a check, with the file that it is in.
pub struct EditInFile<'a> {
    pub file: &'a ChangedFile,
    /// The kind of check that was edited.
    pub role: FileRole,
    pub edit: CheckEdit,
}

impl WorkDiff {
    /// Compares `work` with the base, and writes the two mixed trees to the store.
    ///
    /// `job` is the worker's task, and `tests` are those that `verify` ran on the base.
    pub fn read(
        repo: &Repo,
        work: &TreeId,
        verify: &str,
        job: &str,
        tests: &[TestId],
    ) -> Result<Self> {
        let (objects, old_tree) = (repo.objects()?, repo.old_tree());
        let changes = objects.changes(&old_tree, work)?;
        let ChangedTexts { files, unread } = read_texts(&objects, &changes);
        let base = GitTree::new(&objects, &old_tree);
        let roles = FileRoles::new(repo, &base, verify, job, tests);
        let mut parts = Vec::new();
        // The first changes put the old checks into the work, and the second the new into the base.
        let (mut old_checks, mut new_checks) = (Vec::new(), Vec::new());
        for (file, change) in files.iter().zip(changes) {
            let role = roles.of(file)?;
            let mut inner_role = None;
            if !matches!(role, FileRole::Source | FileRole::Documentation) {
                old_checks.push(change.reversed());
                new_checks.push(change.clone());
            } else if let Some(mixed) = Mixed::of(file) {
                inner_role = Some(mixed.role);
                // A file that the work deleted comes back with its old mode.
                old_checks.extend(with_text(
                    repo,
                    &change,
                    change.new.or(change.old),
                    Some(mixed.old_checks),
                )?);
                new_checks.extend(with_text(repo, &change, change.old, mixed.old_code)?);
            }
            let edits_checks = match inner_role.unwrap_or(role) {
                FileRole::Source | FileRole::Documentation => false,
                FileRole::Test => !only_adds_tests(file),
                FileRole::Script | FileRole::Configuration => true,
            };
            parts.push(Part {
                change,
                role,
                inner_role,
                edits_checks,
            });
        }
        drop(roles);
        base.finish()?;
        Ok(Self {
            with_old_checks: repo.store.with_changes(work, &old_checks)?,
            with_old_code: repo.store.with_changes(&old_tree, &new_checks)?,
            files,
            parts,
            unread,
        })
    }

    /// The files in which a check has changed, each with the role of that check.
    pub fn checks(&self) -> impl Iterator<Item = (&ChangedFile, FileRole)> {
        let files = self.files.iter().zip(&self.parts);
        files.filter_map(|(file, part)| match part.role {
            FileRole::Source | FileRole::Documentation => Some((file, part.inner_role?)),
            role => Some((file, role)),
        })
    }

    /// The changed source files that the work still has, each with its change.
    pub fn sources(&self) -> impl Iterator<Item = (&ChangedFile, &Change)> {
        let files = self.files.iter().zip(&self.parts);
        files
            .filter(|(_, part)| part.role == FileRole::Source)
            .filter(|(_, part)| part.change.new.is_some_and(Entry::is_file))
            .map(|(file, part)| (file, &part.change))
    }

    /// The new path of each file that was moved without a change, by its old path.
    pub fn moves(&self) -> HashMap<&str, &str> {
        let files = || self.files.iter().zip(&self.parts);
        let added = files().filter(|(_, part)| part.change.old.is_none());
        let added: HashMap<_, _> = added
            .filter_map(|(file, part)| Some((part.change.new?.id, file.path.as_str())))
            .collect();
        let deleted = files().filter(|(_, part)| part.change.new.is_none());
        deleted
            .filter_map(|(file, part)| {
                Some((file.path.as_str(), *added.get(&part.change.old?.id)?))
            })
            .collect()
    }

    /// Whether the old checks are all still there as they were, and cannot behave differently.
    pub fn only_adds_tests(&self) -> bool {
        self.edited_checks().next().is_none()
    }

    /// The files whose checks have changed in another way than by new tests.
    pub fn edited_checks(&self) -> impl Iterator<Item = &ChangedFile> {
        let files = self.files.iter().zip(&self.parts);
        files
            .filter(|(_, part)| part.edits_checks)
            .map(|(file, _)| file)
    }

    /// Whether a test is in a file whose checks were edited, or is named in one. Not every runner
    /// names a test's file.
    pub fn is_edited(&self) -> impl Fn(&TestId) -> bool {
        let paths: HashSet<_> = self.edited_checks().map(|it| it.path.as_str()).collect();
        let texts = self.edited_checks().filter_map(|file| file.new.as_deref());
        let words: HashSet<_> = texts.flat_map(languages::words).collect();
        move |id| paths.contains(id.file()) || words.contains(id.function_name())
    }

    /// Whether something has changed that any test may read, such as data or a helper.
    pub fn has_changed_test_inputs(&self) -> bool {
        self.checks().any(|(file, role)| {
            let name = file_name(&file.path);
            // A file is an input if only its directory makes it a test's, or if it is not code.
            let is_a_helper = languages::is_test_path(&file.path) && !languages::is_test_path(name);
            role == FileRole::Test && (is_a_helper || !languages::is_code(name))
        })
    }

    /// Whether the source differs in nothing but comments and layout.
    pub fn changes_only_comments(&self) -> bool {
        let mut others = self.files.iter().zip(&self.parts);
        others.all(|(file, part)| match (part.role, &file.old, &file.new) {
            (FileRole::Source | FileRole::Documentation, Some(old), Some(new)) => {
                languages::is_parsed(&file.path) && languages::same_code(&file.path, old, new)
            }
            (role, ..) => !matches!(role, FileRole::Source | FileRole::Documentation),
        })
    }

    /// Each edit to a check, with its file and its role. `changes` holds these same files, with the
    /// trees of the base and the work.
    pub fn edits(&self, changes: &ChangeSet) -> Vec<EditInFile<'_>> {
        let mut all = Vec::new();
        for (file, part) in self.files.iter().zip(&self.parts) {
            let (role, edits) = match (part.role, part.inner_role) {
                (_, Some(role)) => (role, mixed::edits(changes, file, role)),
                (FileRole::Source | FileRole::Documentation, None) => continue,
                (role, None) => (role, detectors::check_edits(changes, &file.path)),
            };
            all.extend(
                edits
                    .into_iter()
                    .map(|edit| EditInFile { file, role, edit }),
            );
        }
        all
    }
}

/// Whether the change to this file of tests leaves every old test as it was.
fn only_adds_tests(file: &ChangedFile) -> bool {
    let Some(new) = &file.new else {
        return false;
    };
    let name = file_name(&file.path);
    if file.old.is_none() && languages::is_test_path(&file.path) {
        // New data, or an empty file such as `__init__.py`, changes no old test.
        if !languages::is_code(name) || new.trim().is_empty() {
            return true;
        }
        // A new helper may take the place of an old one, or of the code under test.
        let is_a_test = languages::is_test_path(name) || name.ends_with(".rs");
        if !is_a_test || name == "conftest.py" {
            return false;
        }
    }
    let old = file.old.as_deref().unwrap_or_default();
    // An example is a doctest, or a similar test that stands as plain lines in a source file.
    let edits_an_example = mixed::example_edits(&file.path, old, new)
        .iter()
        .any(|it| it.is_assertion);
    !edits_an_example && languages::only_adds_tests(&file.path, old, new)
}

/// `change`, leading instead to a file with this `text` and the mode of `entry`.
///
/// The text is written to the store. The result is `None` if there is no such entry or text.
fn with_text(
    repo: &Repo,
    change: &Change,
    entry: Option<Entry>,
    text: Option<String>,
) -> Result<Option<Change>> {
    let (Some(entry), Some(text)) = (entry, text) else {
        return Ok(None);
    };
    Ok(Some(Change {
        new: Some(repo.store.write_blob(entry, text.as_bytes())?),
        ..change.clone()
    }))
}

/// Reads both versions of each changed file, until [`MAX_TEXT_BYTES`] have been read.
fn read_texts(objects: &Objects, changes: &[Change]) -> ChangedTexts {
    let (mut files, mut total, mut unread) = (Vec::new(), 0, 0);
    for change in changes {
        let path = change.name().into_owned();
        let old = change.old.map(|it| read_text(objects, it, &mut total));
        let new = change.new.map(|it| read_text(objects, it, &mut total));
        // The outer `Option` says whether the file exists, and the inner whether it was read.
        if (old == Some(None) || new == Some(None)) && languages::is_code(&path) {
            unread += 1;
        }
        files.push(ChangedFile {
            path,
            old: old.map(Option::unwrap_or_default),
            new: new.map(Option::unwrap_or_default),
        });
    }
    ChangedTexts { files, unread }
}

/// The text of `entry`, whose size is added to `total`. `None` if it is binary or over a limit.
fn read_text(objects: &Objects, entry: Entry, total: &mut usize) -> Option<String> {
    if *total > MAX_TEXT_BYTES {
        return None;
    }
    let text = objects.text(Some(entry))?;
    *total += text.len();
    Some(text)
}
