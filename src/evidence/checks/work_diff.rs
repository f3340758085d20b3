//! The work's changes, each with its role, and the two trees that mix old and new.

use std::{
    cell::Cell,
    collections::{HashMap, HashSet},
};

use anyhow::Result;

use super::{
    configuration,
    role::{Role, role},
    scripts,
};
use crate::{
    evidence::{
        detectors::{ChangedFile, CheckEdit},
        git_tree::GitTree,
        languages,
    },
    model::TreeId,
    repo::{Change, Entry, Objects, Repo},
};

/// Beyond this much text, the remaining files are compared as if they were binary.
const MAX_TEXT_BYTES: usize = 128 << 20;
/// Each search reads the whole tree.
const MAX_SEARCHES: usize = 30;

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
    role: Role,
    /// For a source file whose own checks changed: the role of those.
    inner_role: Option<Role>,
    /// Its checks have changed in another way than by new tests.
    edits_checks: bool,
}

impl WorkDiff {
    pub fn read(repo: &Repo, work: &TreeId, verify: &str, job: &str) -> Result<Self> {
        let objects = repo.objects()?;
        let changes = objects.changes(&repo.start_tree, work)?;
        let (files, unread) = read_texts(&objects, &changes);
        let scripts = scripts::run_by(verify, &GitTree::new(&objects, &repo.start_tree));
        let searches = Cell::new(0);
        // A file that the job names is what the job is about.
        let is_only_used_by_tests = |name: &str| {
            searches.set(searches.get() + 1);
            searches.get() <= MAX_SEARCHES && !job.contains(name) && only_tests_mention(repo, name)
        };
        let (mut parts, mut old_checks, mut new_checks) = (Vec::new(), Vec::new(), Vec::new());
        for (file, change) in files.iter().zip(changes) {
            let role = role(file, &scripts, is_only_used_by_tests);
            let mut inner_role = None;
            if !matches!(role, Role::Source | Role::Documentation) {
                old_checks.push(change.reversed());
                new_checks.push(change.clone());
            } else if let Some(mixed) = Mixed::of(file) {
                inner_role = Some(mixed.role);
                old_checks.extend(with_text(repo, &change, change.new, mixed.old_checks)?);
                new_checks.extend(with_text(repo, &change, change.old, mixed.old_code)?);
            }
            let edits_checks = match inner_role.unwrap_or(role) {
                Role::Source | Role::Documentation => false,
                Role::Test => !only_adds_tests(file),
                Role::Script | Role::Configuration => true,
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
            with_old_code: repo.store.with_changes(&repo.start_tree, &new_checks)?,
            files,
            parts,
            unread,
        })
    }

    /// The files in which a check has changed, each with the role of that check.
    pub fn checks(&self) -> impl Iterator<Item = (&ChangedFile, Role)> {
        let files = self.files.iter().zip(&self.parts);
        files.filter_map(|(file, part)| match part.role {
            Role::Source | Role::Documentation => Some((file, part.inner_role?)),
            role => Some((file, role)),
        })
    }

    /// The changed source files that the work still has, each with its change.
    pub fn sources(&self) -> impl Iterator<Item = (&ChangedFile, &Change)> {
        let files = self.files.iter().zip(&self.parts);
        files
            .filter(|(_, part)| part.role == Role::Source)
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
            let name = file.path.rsplit('/').next().unwrap_or_default();
            let is_a_test = languages::is_code(name) && languages::is_test_path(name);
            role == Role::Test && languages::is_test_path(&file.path) != is_a_test
        })
    }

    /// Whether the source differs in nothing but comments and layout.
    pub fn changes_only_comments(&self) -> bool {
        let mut others = self.files.iter().zip(&self.parts);
        others.all(|(file, part)| match (part.role, &file.old, &file.new) {
            (Role::Source | Role::Documentation, Some(old), Some(new)) => {
                languages::is_parsed(&file.path) && languages::same_code(&file.path, old, new)
            }
            (role, ..) => !matches!(role, Role::Source | Role::Documentation),
        })
    }

    /// False for an edit to a manifest that is about something else, such as a dependency.
    pub fn is_in_the_checks(&self, file: &ChangedFile, edit: &CheckEdit) -> bool {
        let [old, new] = [&file.old, &file.new].map(|text| text.as_deref().unwrap_or_default());
        let Some(with_old_checks) = configuration::merge(&file.path, new, old) else {
            return true;
        };
        let words = |text: &str| -> HashSet<String> {
            let parts = text.split(|c: char| !c.is_alphanumeric());
            parts
                .filter(|word| !word.is_empty())
                .map(String::from)
                .collect()
        };
        // The merge may have changed the layout, so words are counted.
        let count = |text: &str, word: &str| text.matches(word).count();
        let (before, after) = (words(&edit.old), words(&edit.new));
        let mut differing = before.symmetric_difference(&after).peekable();
        differing.peek().is_none()
            || differing.any(|word| count(new, word) != count(&with_old_checks, word))
    }
}

fn only_adds_tests(file: &ChangedFile) -> bool {
    let Some(new) = &file.new else {
        return false;
    };
    let name = file.path.rsplit('/').next().unwrap_or_default();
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
    languages::only_adds_tests(&file.path, file.old.as_deref().unwrap_or_default(), new)
}

/// A source file that holds checks too, in the two mixtures of its versions.
struct Mixed {
    role: Role,
    /// `None` where that is the same as the version that gives the code.
    old_checks: Option<String>,
    old_code: Option<String>,
}

impl Mixed {
    /// `None` unless the file's checks have changed.
    fn of(file: &ChangedFile) -> Option<Self> {
        let [old, new] = [&file.old, &file.new].map(|text| text.as_deref().unwrap_or_default());
        let with_inline_tests = |code: &str, tests: &str| {
            let own = languages::with_inline_tests_of(&file.path, code, code);
            let other = languages::with_inline_tests_of(&file.path, code, tests)?;
            (!languages::same_code(&file.path, own.as_deref().unwrap_or(code), &other))
                .then_some(other)
        };
        let mut mixed = Self {
            role: Role::Test,
            old_checks: with_inline_tests(new, old),
            old_code: with_inline_tests(old, new),
        };
        if mixed.old_checks.is_none() {
            mixed = Self {
                role: if configuration::changes_scripts(old, new) {
                    Role::Script
                } else {
                    Role::Configuration
                },
                old_checks: configuration::merge(&file.path, new, old),
                old_code: configuration::merge(&file.path, old, new),
            };
        }
        (mixed.old_checks.is_some() && file.new.is_some()).then_some(mixed)
    }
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

fn only_tests_mention(repo: &Repo, name: &str) -> bool {
    let mut users = repo.store.files_that_mention(&repo.start_tree, name);
    users.retain(|path| languages::is_code(path));
    // A test in a shell script may well read the job's result from a file.
    let is_a_test = |path: &String| languages::is_test_path(path) && languages::is_parsed(path);
    !users.is_empty() && users.iter().all(is_a_test)
}
