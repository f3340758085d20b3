//! The work's changes, each with its role, and the two trees that mix old and new.

use std::collections::HashMap;

use anyhow::Result;

use super::{
    examples,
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

/// Beyond this much text, the remaining files are compared as if they were binary.
const MAX_TEXT_BYTES: usize = 128 << 20;

/// What the work changes in the base.
pub struct WorkDiff {
    pub files: Vec<ChangedFile>,
    /// For each of `files`.
    parts: Vec<Part>,
    /// The work, with the base's checks.
    pub with_old_checks: TreeId,
    /// The base, with the work's checks.
    pub with_old_code: TreeId,
    /// How many source files were too large to read.
    pub unread: usize,
}

/// The part that one changed file plays.
struct Part {
    change: Change,
    role: FileRole,
    /// For a source file whose own checks changed: the role of those.
    inner_role: Option<FileRole>,
    /// Its checks have changed in another way than by new tests.
    edits_checks: bool,
}

/// One edit to a check, with the file that it is in.
pub struct EditInFile<'a> {
    pub file: &'a ChangedFile,
    /// The kind of check that was edited.
    pub role: FileRole,
    pub edit: CheckEdit,
}

impl WorkDiff {
    /// `tests` are those of the baseline.
    pub fn read(
        repo: &Repo,
        work: &TreeId,
        verify: &str,
        job: &str,
        tests: &[TestId],
    ) -> Result<Self> {
        let (objects, old_tree) = (repo.objects()?, repo.old_tree());
        let changes = objects.changes(&old_tree, work)?;
        let (files, unread) = read_texts(&objects, &changes);
        let base = GitTree::new(&objects, &old_tree);
        let roles = FileRoles::new(repo, &base, verify, job, tests);
        let (mut parts, mut old_checks, mut new_checks) = (Vec::new(), Vec::new(), Vec::new());
        for (file, change) in files.iter().zip(changes) {
            let role = roles.of(file)?;
            let mut inner_role = None;
            if !matches!(role, FileRole::Source | FileRole::Documentation) {
                old_checks.push(change.reversed());
                new_checks.push(change.clone());
            } else if let Some(mixed) = Mixed::of(file) {
                inner_role = Some(mixed.role);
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

    /// The old path and the new of each file that was moved as it is.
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

    /// Whether something has changed that any test may read, such as data or a helper.
    pub fn has_changed_test_inputs(&self) -> bool {
        self.checks().any(|(file, role)| {
            let name = file_name(&file.path);
            let is_a_test = languages::is_code(name) && languages::is_test_path(name);
            role == FileRole::Test && languages::is_test_path(&file.path) != is_a_test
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

    /// Each edit to a check, with its file and its role.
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

fn only_adds_tests(file: &ChangedFile) -> bool {
    let Some(new) = &file.new else {
        return false;
    };
    let name = file_name(&file.path);
    if file.old.is_none() && languages::is_test_path(&file.path) {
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
    let edits_an_example = examples::edits(&file.path, old, new)
        .iter()
        .any(|it| it.is_assertion);
    !edits_an_example && languages::only_adds_tests(&file.path, old, new)
}

/// The change that gives the file `entry` this text. `None` if there is no such file or text.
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

/// Also returns how many files of code could not be read.
fn read_texts(objects: &Objects, changes: &[Change]) -> (Vec<ChangedFile>, usize) {
    let (mut files, mut total, mut unread) = (Vec::new(), 0, 0);
    for change in changes {
        let path = change.name().into_owned();
        let mut is_unread = false;
        let [old, new] = [change.old, change.new].map(|entry| {
            let has_room = total <= MAX_TEXT_BYTES;
            let text = has_room.then(|| objects.text(Some(entry?))).flatten();
            is_unread |= entry.is_some() && text.is_none();
            total += text.as_ref().map_or(0, String::len);
            entry.map(|_| text.unwrap_or_default())
        });
        unread += usize::from(is_unread && languages::is_code(&path));
        files.push(ChangedFile { path, old, new });
    }
    (files, unread)
}
