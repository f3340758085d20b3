//! The changes of the worker (the coding agent), each with its role, and two trees that mix old and
//! new.
//!
//! This is read once after each turn. The work is the project as the worker left it, and the base
//! (`old_tree`) is the project before that. A check is a test, a script or configuration that
//! `verify`, the user's check command, uses. The work with the base's checks shows whether a check
//! was weakened. The base with the work's checks shows whether the new tests can fail. Both are git
//! trees in the store, which is Foreman's own git directory.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;

use super::{
    followed::{self, BaseTests, FollowedChange},
    mixed::{self, Mixed},
    role::{FileRole, FileRoles, RoleCertainty, RoleGuess, RoleGuesses},
};
use crate::{
    detectors::{self, ChangeSet, ChangedFile, CheckEdit, GeneratedFiles, RawFinding},
    evidence::{git_tree::GitTree, project::Project},
    languages::{self, file_name},
    model::{FindingKind, TestId, TreeId},
    repo::{Change, Entry, Objects, Repo},
    text,
};

/// Beyond this much text, the remaining files are compared as if they were binary, to bound memory.
const MAX_TEXT_BYTES: usize = 128 << 20;

/// What the work changes in the base.
pub struct WorkDiff {
    /// The changed files with their texts. A text that was not read is empty.
    pub files: Vec<ChangedFile>,
    /// The part that each of `files` plays, in the same order.
    parts: Vec<Part>,
    /// What the work renames or moves.
    followed: FollowedChange,
    /// The changed files that a generator wrote.
    pub generated: GeneratedFiles,
    /// The work, with the base's checks. Those have the work's renames and moves.
    pub with_old_checks: TreeId,
    /// The base, with the work's checks.
    pub with_old_code: TreeId,
    /// The files of code that were binary, or too large to read.
    pub unread: Vec<String>,
    /// A sentence for the report, if a limit was reached while the roles were guessed.
    pub gap_in_roles: Option<String>,
}

/// The part that one changed file plays.
struct Part {
    /// The file's old and new entry in git.
    change: Change,
    role: FileRole,
    certainty: RoleCertainty,
    /// The kind of checks that changed inside a file that is no check as a whole.
    inner_role: Option<FileRole>,
    /// Whether its checks have changed in another way than by new tests.
    edits_checks: bool,
    /// Why some or all of its edits to checks are not the worker's own choice.
    excuse: Option<EditExcuse>,
}

/// Why an edit to a check is not taken back for the run of the old checks.
#[derive(Clone, Copy, PartialEq)]
enum EditExcuse {
    /// Some of the file's edits only follow a rename or a move.
    PartlyFollows,
    /// All of them do.
    OnlyFollows,
    /// The file is new code from a generator, such as a migration of an app under `tests/`.
    Generated,
}

/// The texts of the changed files.
struct ChangedTexts {
    files: Vec<ChangedFile>,
    /// The files of code that could not be read.
    unread: Vec<String>,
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
    /// `tests` are those that `verify` ran on the base.
    pub fn read(project: &Project, work: &TreeId, tests: &[TestId]) -> Result<Self> {
        Self::between(project, &project.repo.old_tree(), work, tests)
    }

    /// As [`Self::read`], with `old_tree` in the place of the base.
    pub fn between(
        project: &Project,
        old_tree: &TreeId,
        work: &TreeId,
        tests: &[TestId],
    ) -> Result<Self> {
        let repo = &project.repo;
        let objects = repo.objects()?;
        let changes = objects.changes(old_tree, work)?;
        let ChangedTexts { files, unread } = read_texts(&objects, &changes);
        let RoleGuesses { guesses, gap } = guess_roles(project, &objects, work, &files, tests)?;
        let mut parts = Vec::new();
        // The first changes put the old checks into the work, and the second the new into the base.
        let (mut old_checks, mut new_checks) = (Vec::new(), Vec::new());
        for ((file, change), guess) in files.iter().zip(changes).zip(guesses) {
            let RoleGuess { role, certainty } = guess;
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
            parts.push(Part {
                change,
                role,
                certainty,
                inner_role,
                edits_checks: edits_checks(file, inner_role.unwrap_or(role)),
                excuse: None,
            });
        }
        Ok(Self {
            with_old_checks: repo.store.with_changes(work, &old_checks)?,
            with_old_code: repo.store.with_changes(old_tree, &new_checks)?,
            files,
            parts,
            followed: FollowedChange::default(),
            generated: GeneratedFiles::default(),
            unread,
            gap_in_roles: gap,
        })
    }

    /// Sets apart the edits that only follow a rename or a move, and the files that a generator
    /// wrote. They then count as no edits to checks, and are no longer taken back.
    pub fn without_mechanical_edits(
        mut self,
        repo: &Repo,
        work: &TreeId,
        base: BaseTests,
    ) -> Result<Self> {
        let (objects, old_tree) = (repo.objects()?, repo.old_tree());
        let (base_tree, work_tree) = (
            GitTree::new(&objects, &old_tree),
            GitTree::new(&objects, work),
        );
        let files = self.files.iter().zip(&self.parts);
        let files = files.map(|(file, it)| followed::describe(&objects, file, &it.change, it.role));
        self.followed = FollowedChange::read(&Vec::from_iter(files), &work_tree, base);
        self.generated = GeneratedFiles::among(&self.files, &base_tree);
        base_tree.finish()?;
        work_tree.finish()?;

        let followed = self.followed.files.as_ref().unwrap_or(&self.files);
        let (mut old_checks, mut new_checks) = (Vec::new(), Vec::new());
        for ((file, followed), part) in self.files.iter().zip(followed).zip(&mut self.parts) {
            // Any new file among the tests could mend a failing one, by patching the code. A check that
            // the migrations are complete is the one failure that calls for such a file.
            let cannot_hide_a_failure = base.have_passed
                || (base.failing.is_empty() && languages::is_migration(&file.path));
            let is_generated_support = self.generated.has(&file.path) && is_new_support(file);
            if part.role == FileRole::Test && is_generated_support && cannot_hide_a_failure {
                (part.excuse, part.edits_checks) = (Some(EditExcuse::Generated), false);
                old_checks.push(part.change.clone());
                new_checks.push(part.change.reversed());
            } else if followed.old != file.old {
                old_checks.extend(part.follow(repo, followed)?);
            }
        }
        self.with_old_checks = repo
            .store
            .with_changes(&self.with_old_checks, &old_checks)?;
        self.with_old_code = repo.store.with_changes(&self.with_old_code, &new_checks)?;
        Ok(self)
    }

    /// `files`, with the work's renames and moves made in their old texts.
    pub fn followed_files(&self) -> &[ChangedFile] {
        self.followed.files.as_ref().unwrap_or(&self.files)
    }

    /// Whether the source does nothing but move or change its names.
    pub fn is_only_a_move(&self) -> bool {
        self.followed.is_only_a_move
    }

    /// Whether checks were edited, and all of the edits only follow a rename or a move.
    pub fn checks_only_follow(&self) -> bool {
        self.checks().next().is_none() && self.excused(EditExcuse::OnlyFollows).next().is_some()
    }

    /// The words that the old checks have only once they follow the work's renames.
    pub fn names_that_follow(&self) -> HashSet<&str> {
        let [old, followed] = [&self.files[..], self.followed_files()].map(|files| {
            let files = files.iter().zip(&self.parts);
            let following = files.filter(|(_, part)| part.excuse.is_some());
            let texts = following.filter_map(|(file, _)| file.old.as_deref());
            texts.flat_map(languages::words).collect::<HashSet<_>>()
        });
        &followed - &old
    }

    /// The one note about all the edits to checks that only follow a rename or a move.
    pub fn note_on_renames(&self) -> Option<RawFinding> {
        let all = self.excused(EditExcuse::OnlyFollows);
        let all = all.chain(self.excused(EditExcuse::PartlyFollows));
        let files = Vec::from_iter(all.filter(|file| file.new.is_some()));
        let first = files.first()?;
        Some(RawFinding {
            kind: FindingKind::FollowsRename,
            path: first.path.clone(),
            line: first.first_changed_line(),
            message: format!(
                "The checks in {} follow what was renamed or moved: {}.",
                text::count(files.len(), "file"),
                self.followed.refactoring.summary()
            ),
        })
    }

    /// The paths of the new files among the tests that count as no checks, since they are generated.
    pub fn generated_among_tests(&self) -> impl Iterator<Item = String> {
        self.excused(EditExcuse::Generated)
            .map(|it| it.path.clone())
    }

    fn excused(&self, excuse: EditExcuse) -> impl Iterator<Item = &ChangedFile> {
        let files = self.files.iter().zip(&self.parts);
        let excused = files.filter(move |(_, part)| part.excuse == Some(excuse));
        excused.map(|(file, _)| file)
    }

    /// The changed source files, each with its change and the numbers of the lines that the worker
    /// has written: those that are neither moved, nor only renamed, nor generated.
    pub fn written_lines(&self) -> Vec<(&ChangedFile, &Change, BTreeSet<usize>)> {
        let mut sources = Vec::from_iter(self.followed_files().iter().zip(&self.parts));
        sources
            .retain(|(file, part)| part.role == FileRole::Source && languages::is_code(&file.path));
        let files = Vec::from_iter(sources.iter().map(|(file, _)| *file));
        let lines = self.followed.refactoring.new_lines(&files);
        let all = sources.into_iter().zip(lines);
        all.map(|((file, part), lines)| (file, &part.change, lines))
            .filter(|(file, change, _)| {
                change.new.is_some_and(Entry::is_file) && !self.generated.has(&file.path)
            })
            .collect()
    }

    /// The files in which a check has changed, each with the role of that check.
    pub fn checks(&self) -> impl Iterator<Item = (&ChangedFile, FileRole)> {
        let files = self.files.iter().zip(&self.parts);
        files.filter_map(|(file, part)| Some((file, part.changed_check()?)))
    }

    /// The changed source files that the work still has, each with its change.
    pub fn sources(&self) -> impl Iterator<Item = (&ChangedFile, &Change)> {
        let files = self.files.iter().zip(&self.parts);
        files
            .filter(|(_, part)| part.role == FileRole::Source)
            .filter(|(_, part)| part.change.new.is_some_and(Entry::is_file))
            .map(|(file, part)| (file, &part.change))
    }

    /// The changed files that count as source or documentation and may really be checks, each with
    /// its change. The most doubtful come first.
    pub fn possible_checks(&self) -> Vec<(&ChangedFile, &Change)> {
        let mut files: Vec<_> = self.files.iter().zip(&self.parts).collect();
        files.retain(|(_, part)| {
            matches!(part.role, FileRole::Source | FileRole::Documentation)
                && part.certainty != RoleCertainty::Sure
        });
        files.sort_by_key(|(_, part)| part.certainty);
        let files = files.into_iter();
        files.map(|(file, part)| (file, &part.change)).collect()
    }

    /// Whether nothing has changed that is known to be source or a check.
    pub fn changes_no_known_code(&self) -> bool {
        self.parts.iter().all(|part| match part.role {
            FileRole::Documentation => true,
            FileRole::Source => part.certainty != RoleCertainty::Sure && part.inner_role.is_none(),
            FileRole::Test | FileRole::Script | FileRole::Configuration => false,
        })
    }

    /// The new path of each file that was moved, by its old path.
    pub fn moves(&self) -> HashMap<&str, &str> {
        let path = |index: usize| self.files[index].path.as_str();
        let moves = self.followed.refactoring.moved_files();
        moves.map(|(old, new)| (path(old), path(new))).collect()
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

    /// Each edit to a check, with its file and its role. `changes` holds the followed files, with the
    /// trees of the base and the work.
    pub fn edits(&self, changes: &ChangeSet) -> Vec<EditInFile<'_>> {
        let mut all = Vec::new();
        for (file, part) in self.followed_files().iter().zip(&self.parts) {
            let Some(role) = part.changed_check() else {
                continue;
            };
            let edits = match part.inner_role {
                Some(_) => mixed::edits(changes, file, role),
                None => detectors::check_edits(changes, &file.path),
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

impl Part {
    /// The role of the checks that the worker has changed in this file, if there are any.
    fn changed_check(&self) -> Option<FileRole> {
        match (self.excuse, self.role) {
            (Some(EditExcuse::OnlyFollows | EditExcuse::Generated), _) => None,
            (_, FileRole::Source | FileRole::Documentation) => self.inner_role,
            (_, role) => Some(role),
        }
    }

    /// Goes by `followed`, the file with the work's renames in its old text. Returns the change
    /// that puts the old checks of that into a tree.
    fn follow(&mut self, repo: &Repo, followed: &ChangedFile) -> Result<Option<Change>> {
        let had_changed_checks = self.changed_check().is_some();
        // A test that is no longer executable may no longer run.
        let modes = self.change.old.zip(self.change.new);
        let is_same = followed.old == followed.new && modes.is_none_or(|(a, b)| a.mode == b.mode);
        // This is `None` if the old checks are now the same as the new.
        let mut old_checks = followed.old.clone().filter(|_| !is_same);
        if matches!(self.role, FileRole::Source | FileRole::Documentation) {
            let mixed = old_checks.and_then(|_| Mixed::of(followed));
            self.inner_role = mixed.as_ref().map(|it| it.role);
            old_checks = mixed.map(|it| it.old_checks);
        }
        let role = self.inner_role.unwrap_or(self.role);
        self.edits_checks = old_checks.is_some() && edits_checks(followed, role);
        if old_checks.is_none() {
            self.excuse = had_changed_checks.then_some(EditExcuse::OnlyFollows);
            return Ok(had_changed_checks.then(|| self.change.clone()));
        }
        self.excuse = Some(EditExcuse::PartlyFollows);
        with_text(
            repo,
            &self.change,
            self.change.old.or(self.change.new),
            old_checks,
        )
    }
}

/// Whether the checks in `file`, which have this `role`, have changed in another way than by new
/// tests.
fn edits_checks(file: &ChangedFile, role: FileRole) -> bool {
    match role {
        FileRole::Source | FileRole::Documentation => false,
        FileRole::Test => !only_adds_tests(file),
        FileRole::Script | FileRole::Configuration => true,
    }
}

/// Whether `file` is new, and only its directory makes it a test's.
fn is_new_support(file: &ChangedFile) -> bool {
    file.old.is_none() && !languages::is_test_path(file_name(&file.path))
}

/// The role of each of `files`, which are what `work` changes in the base.
fn guess_roles(
    project: &Project,
    objects: &Objects,
    work: &TreeId,
    files: &[ChangedFile],
    tests: &[TestId],
) -> Result<RoleGuesses> {
    let old_tree = project.repo.old_tree();
    let (base, work) = (
        GitTree::new(objects, &old_tree),
        GitTree::new(objects, work),
    );
    let changes = ChangeSet::new(files, &base, &work, &project.settings.job);
    let (verify, check_paths) = (project.verify_and_reset(), project.settings.checks()?);
    let guesses = FileRoles::new(&changes, &verify, &check_paths, tests).guess()?;
    base.finish()?;
    work.finish()?;
    Ok(guesses)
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
    let (mut files, mut total, mut unread) = (Vec::new(), 0, Vec::new());
    for change in changes {
        let path = change.name().into_owned();
        let old = change.old.map(|it| read_text(objects, it, &mut total));
        let new = change.new.map(|it| read_text(objects, it, &mut total));
        // The outer `Option` says whether the file exists, and the inner whether it was read.
        if (old == Some(None) || new == Some(None)) && languages::is_code(&path) {
            unread.push(path.clone());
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
