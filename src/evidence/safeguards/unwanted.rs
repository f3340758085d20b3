//! The findings about what the work holds and should not: a secret, a change to a protected path, a
//! change that was rejected before, and litter, such as a log or a backup.
//!
//! A finding is a reason not to accept the work as it is. These are looked for after each turn of
//! the worker (the coding agent). The work is the git tree that would be delivered. It is compared
//! with the "old tree": the files at the start of the run, with whatever the worker has merged of
//! the branch that the work is for.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use anyhow::Result;

use crate::{
    detectors::{ChangedFile, RawFinding},
    evidence::project::Project,
    languages,
    model::{FindingKind, TreeId, TreeState},
    repo::{
        Change, Objects, Repo,
        litter::{self, Litter},
        secret_scan::{SecretPlace, SecretScanner},
    },
    text::diff,
};

/// One line that a change removes or adds.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct EditedLine {
    path: String,
    /// `-` or `+` and the line without its white space, or the id of a file that is not text.
    text: String,
}

/// `secret`: a known secret or a token that the work adds, in a file or anywhere in its commits.
pub(super) fn secrets(project: &Project, work: &TreeState) -> Result<Vec<RawFinding>> {
    let repo = &project.repo;
    let commits = repo.own_commits(&repo.objects()?, &work.head);
    let scanner = SecretScanner::new(repo, &project.redactor)?;
    let places = scanner.find(&repo.old_tree(), &work.tree, &commits)?;
    Ok(places.into_iter().map(secret_finding).collect())
}

fn secret_finding(place: SecretPlace) -> RawFinding {
    match place {
        SecretPlace::File {
            path,
            line,
            commit,
            source,
        } => RawFinding {
            kind: FindingKind::Secret,
            path,
            line,
            message: match commit {
                Some(commit) => format!("A secret is in this file, in commit {}.", commit.short()),
                None => "A secret is in this file.".to_owned(),
            } + &source.map(source_of_secret).unwrap_or_default(),
        },
        SecretPlace::Message(commit) => RawFinding {
            kind: FindingKind::Secret,
            path: String::new(),
            line: 1,
            message: format!("A secret is in the message of commit {}.", commit.short()),
        },
    }
}

fn source_of_secret((file, line): (PathBuf, usize)) -> String {
    format!(
        " It comes from line {line} of {}. If it is no secret, a person can commit it before the \
         next run, as in `.env.example`.",
        file.display()
    )
}

/// `protected-path` and `path-not-allowed`: a change among `files` that needs a person's approval.
pub(super) fn protected_paths(
    project: &Project,
    work: &TreeState,
    files: &[ChangedFile],
) -> Result<Vec<RawFinding>> {
    let (protected, allowed) = (project.settings.protected()?, project.settings.allowed()?);
    let mut findings = Vec::new();
    let objects = project.repo.objects()?;
    let delivered = delivered_tree(project, &objects);
    for file in files {
        let (path, now) = (&file.path, objects.entry(&work.tree, &file.path));
        // What an open pull request has already was approved then, or pushed by a person.
        if delivered
            .as_ref()
            .is_some_and(|tree| objects.entry(tree, path) == now)
        {
            continue;
        }
        // An edit to one file also changes each link to it, and each file of rules for agents, such
        // as `AGENTS.md`, that imports it.
        let mut changed = project.rules.changed_by(path);
        let before = objects.entry(&project.repo.start_tree, path);
        if before.into_iter().chain(now).any(|it| it.is_symlink()) {
            // A link can stand for a protected directory, so a path below it is tried too.
            changed.push(format!("{path}/any"));
        }
        if changed.iter().any(|it| protected.has(it)) {
            let message = "This path is protected.";
            findings.push(about_file(file, FindingKind::ProtectedPath, message));
        }
        if !allowed.has(path) {
            let message = "This path is outside `allowed-paths`.";
            findings.push(about_file(file, FindingKind::PathNotAllowed, message));
        }
    }
    Ok(findings)
}

/// The files of Foreman's open pull request for this task, if there is one.
fn delivered_tree(project: &Project, objects: &Objects) -> Option<TreeId> {
    let commit = project.proposal.as_ref()?.delivered.as_ref()?;
    match objects.tree_of(commit) {
        Ok(tree) => Some(tree),
        // Then nothing counts as approved, which errs on the safe side.
        Err(error) => {
            tracing::debug!("the pull request's commit cannot be read: {error:#}");
            None
        }
    }
}

fn about_file(file: &ChangedFile, kind: FindingKind, message: &str) -> RawFinding {
    RawFinding {
        kind,
        path: file.path.clone(),
        line: file.first_changed_line(),
        message: message.into(),
    }
}

/// `rejected-before`: the work makes the change of a pull request that was closed unmerged.
pub(super) fn rejected_before(project: &Project, work: &TreeState) -> Result<Vec<RawFinding>> {
    let rejected = project.proposal.as_ref().map(|it| it.rejected.as_slice());
    let Some(rejected @ [_, ..]) = rejected else {
        return Ok(Vec::new());
    };
    let objects = project.repo.objects()?;
    let own = edits(&objects, &project.repo.old_tree(), &work.tree)?;
    // Work that changes nothing repeats nothing. Otherwise the finding names its first file.
    let Some(EditedLine { path, .. }) = own.first() else {
        return Ok(Vec::new());
    };
    for pull in rejected {
        let (old, new) = (objects.tree_of(&pull.base)?, objects.tree_of(&pull.head)?);
        if edits(&objects, &old, &new)? == own {
            return Ok(vec![RawFinding {
                kind: FindingKind::RejectedBefore,
                path: path.clone(),
                line: 1,
                message: format!(
                    "Pull request {} made the same change, and was closed unmerged.",
                    pull.number
                ),
            }]);
        }
    }
    Ok(Vec::new())
}

/// What the change from `old` to `new` does, in a form that leaves out layout and position.
fn edits(objects: &Objects, old: &TreeId, new: &TreeId) -> Result<BTreeSet<EditedLine>> {
    let mut changes = objects.changes(old, new)?;
    // A nightly job brings the same fix with other tests and documentation each time. So those
    // count only if no source changed.
    if changes.iter().any(is_source) {
        changes.retain(is_source);
    }
    let mut edits = BTreeSet::new();
    for change in &changes {
        for text in changed_lines(objects, change) {
            let path = change.name().into_owned();
            edits.insert(EditedLine { path, text });
        }
    }
    Ok(edits)
}

fn is_source(change: &Change) -> bool {
    languages::is_code(&change.name()) && !languages::is_test_path(&change.name())
}

fn changed_lines(objects: &Objects, change: &Change) -> Vec<String> {
    let (Some(old), Some(new)) = (objects.text(change.old), objects.text(change.new)) else {
        // A binary or very large file is compared by the id of its content.
        return Vec::from_iter(change.new.map(|entry| entry.id.to_string()));
    };
    let (old, new) = (without_white_space(&old), without_white_space(&new));
    let mut lines = Vec::new();
    for hunk in diff::hunks(&old, &new) {
        lines.extend(old[hunk.old].iter().map(|line| format!("-{line}")));
        lines.extend(new[hunk.new].iter().map(|line| format!("+{line}")));
    }
    lines
}

/// The lines of `text` that are not blank, each without any white space.
fn without_white_space(text: &str) -> Vec<String> {
    let lines = text.lines().map(|line| line.split_whitespace().collect());
    lines.filter(|line: &String| !line.is_empty()).collect()
}

/// `litter`: something that the worker left lying about, and that would be delivered with its work.
pub(super) fn litter(repo: &Repo, work: &TreeState) -> Result<Vec<RawFinding>> {
    let objects = repo.objects()?;
    let changes = objects.changes(&repo.old_tree(), &work.tree)?;
    let mut found = litter::among(&objects, &changes);
    for dir in copies_of_the_repository(repo, &objects, &changes) {
        // The copy is named once, in place of the litter in it.
        found.retain(|path, _| !litter::covers(&dir, path));
        found.insert(dir, Litter::Worktree);
    }
    let findings = found.into_iter().map(|(path, kind)| RawFinding {
        kind: FindingKind::Litter,
        path,
        line: 1,
        message: format!("This looks like {kind}."),
    });
    Ok(findings.collect())
}

/// The new directories that are worktrees or clones of the repository, each with a final `/`.
fn copies_of_the_repository(repo: &Repo, objects: &Objects, changes: &[Change]) -> Vec<String> {
    let mut added_below = BTreeMap::<String, Vec<&Change>>::new();
    for change in changes.iter().filter(|change| change.old.is_none()) {
        let path = change.name();
        for (end, _) in path.match_indices('/') {
            added_below
                .entry(path[..=end].into())
                .or_default()
                .push(change);
        }
    }
    added_below.retain(|dir, added| is_a_copy(repo, objects, dir, added));
    added_below.into_keys().collect()
}

/// Whether `dir`, which holds the `added` files, is a worktree or a clone of the repository.
fn is_a_copy(repo: &Repo, objects: &Objects, dir: &str, added: &[&Change]) -> bool {
    let git = repo.checkout.root.join(dir).join(".git");
    if !git.is_dir() {
        // In a linked worktree, `.git` is a file (git-worktree(1), "Details").
        return git.is_file();
    }
    // A new package may have a `.git` too, but most of its files are its own. In a clone, at least
    // half are the same as the repository's.
    let mut copies = 0;
    for change in added {
        let inner = change.path.get(dir.len()..).unwrap_or_default();
        if objects.entry(&repo.old_tree(), inner) == change.new {
            copies += 1;
        }
    }
    copies * 2 >= added.len()
}
