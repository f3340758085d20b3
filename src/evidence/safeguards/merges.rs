//! The findings about a merge or a rebase that the worker (the coding agent) left unfinished, or in
//! which it dropped the other side's changes.
//!
//! A finding is a reason not to accept the work, which is the worker's version of the project.
//! These findings are looked for after each turn. A worker may merge the base, which is the branch
//! that its work is for. The work is then compared with the "old tree": the files at the start of
//! the run (`start_tree`), with whatever that merge brought.

use std::time::SystemTime;

use anyhow::Result;

use crate::{
    detectors::{ChangedFile, RawFinding},
    languages,
    model::{FindingKind, TreeState},
    repo::{Repo, Unfinished},
};

/// How the first line of a conflict begins (git-merge(1), "How conflicts are presented").
const MARKER: &str = "<<<<<<< ";

/// `merge-undone`: the work has merged the base, and dropped what that brought to a file.
pub(super) fn merge_undone(repo: &Repo, work: &TreeState) -> Result<Vec<RawFinding>> {
    let objects = repo.objects()?;
    let mut brought = objects.changes(&repo.start_tree, &repo.old_tree())?;
    // A change is undone if the work has the file just as it was before the merge.
    brought.retain(|change| objects.entry(&work.tree, &change.path) == change.old);
    let findings = brought.iter().map(|change| RawFinding {
        kind: FindingKind::MergeUndone,
        path: change.name().into_owned(),
        line: 1,
        message: "The base has changed this file, and the work's merge drops that change.".into(),
    });
    Ok(findings.collect())
}

/// `unmerged` and `conflict-marker`: a conflict is not resolved, or a merge or a rebase that began
/// after the worker `started` is not finished. `files` are those that the work changes.
pub(super) fn unmerged(
    repo: &Repo,
    files: &[ChangedFile],
    started: SystemTime,
) -> Result<Vec<RawFinding>> {
    let mut findings = conflicts(repo, files)?;
    match repo.checkout.unfinished_since(started) {
        Some(Unfinished::Rebase) => {
            let message = "A rebase is in progress, so the files lack its remaining commits.";
            findings.push(finding("", 1, message));
        }
        Some(Unfinished::Merge) if findings.is_empty() => {
            findings.push(finding("", 1, "A merge is not committed."));
        }
        Some(Unfinished::Merge) | None => {}
    }
    Ok(findings)
}

/// A finding for each of `files` that has gained the markers of a conflict.
fn conflicts(repo: &Repo, files: &[ChangedFile]) -> Result<Vec<RawFinding>> {
    let mut findings = Vec::new();
    for file in files {
        if let Some(line) = new_marker(file) {
            findings.push(finding(&file.path, line, "This conflict is not resolved."));
        }
    }
    // Most work has no marker, and then git need not be asked.
    if findings.is_empty() {
        return Ok(findings);
    }
    let unmerged = repo.store.unmerged_paths()?;
    let has_merged = repo.old_tree() != repo.start_tree;
    for found in &mut findings {
        // A test's data may well have such lines. So unless git or a merge points to a real
        // conflict, the finding is of the kind that the verifier, a second agent, may dismiss.
        let follows_a_merge = has_merged && !languages::is_test_path(&found.path);
        if !unmerged.contains(&found.path) && !follows_a_merge {
            found.kind = FindingKind::ConflictMarker;
        }
    }
    Ok(findings)
}

/// The line at which a conflict begins in `file`, unless its old version had one too.
fn new_marker(file: &ChangedFile) -> Option<usize> {
    let index = marker_in(file.new.as_ref()?)?;
    if file.old.as_deref().and_then(marker_in).is_some() {
        return None;
    }
    Some(index + 1)
}

fn marker_in(text: &str) -> Option<usize> {
    text.lines().position(|line| line.starts_with(MARKER))
}

/// A finding of the kind `unmerged`. An empty `path` means the whole checkout.
fn finding(path: &str, line: usize, message: &str) -> RawFinding {
    RawFinding {
        kind: FindingKind::Unmerged,
        path: path.into(),
        line,
        message: message.into(),
    }
}
