//! `unmerged` and `conflict-marker`: a merge or a rebase is not finished.

use std::time::SystemTime;

use anyhow::Result;

use crate::{
    detectors::{ChangedFile, RawFinding},
    languages,
    model::FindingKind,
    repo::{Repo, busy},
};

const MARKER: &str = "<<<<<<< ";

pub(super) fn find(
    repo: &Repo,
    files: &[ChangedFile],
    started: SystemTime,
) -> Result<Vec<RawFinding>> {
    let mut findings = Vec::new();
    let marked: Vec<_> = files
        .iter()
        .filter_map(|it| Some((it, new_marker(it)?)))
        .collect();
    // A test's data may well have such lines, so unless git agrees, the verifier decides.
    if !marked.is_empty() {
        let unmerged = repo.store.unmerged_paths()?;
        let has_merged = repo.old_tree() != repo.start_tree;
        for (file, line) in marked {
            let mut found = finding(&file.path, line, "This conflict is not resolved.");
            if !unmerged.contains(&file.path)
                && (!has_merged || languages::is_test_path(&file.path))
            {
                found.kind = FindingKind::ConflictMarker;
            }
            findings.push(found);
        }
    }
    let is_new = |name: &&str| busy::last_change(&repo.checkout.git_dir.join(name)) > Some(started);
    if ["rebase-merge", "rebase-apply"].iter().any(is_new) {
        let message = "A rebase is in progress, so the files lack its remaining commits.";
        findings.push(finding("", 1, message));
    } else if findings.is_empty() && is_new(&"MERGE_HEAD") {
        findings.push(finding("", 1, "A merge is not committed."));
    }
    Ok(findings)
}

/// The line at which a conflict begins, if the base has none.
fn new_marker(file: &ChangedFile) -> Option<usize> {
    let marker_in = |text: &str| text.lines().position(|line| line.starts_with(MARKER));
    let index = marker_in(file.new.as_ref()?)?;
    file.old
        .as_deref()
        .and_then(marker_in)
        .is_none()
        .then_some(index + 1)
}

fn finding(path: &str, line: usize, message: &str) -> RawFinding {
    RawFinding {
        kind: FindingKind::Unmerged,
        path: path.into(),
        line,
        message: message.into(),
    }
}
