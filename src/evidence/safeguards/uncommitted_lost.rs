//! `uncommitted-lost`: the worker threw away a change that the user had not committed.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::{
    evidence::{detectors::RawFinding, project::Project},
    model::{FindingKind, TreeState},
    repo::{Repo, secret_scan::SecretScanner},
};

/// Saves those changes as a patch, if there are any. A worker may run `git reset --hard`.
pub(super) fn back_up(project: &Project) -> Result<Option<PathBuf>> {
    let repo = &project.repo;
    let committed = repo.objects()?.tree_of(&repo.base)?;
    if committed == repo.start_tree {
        return Ok(None);
    }
    let mut path = project.run_dir.join("start.patch");
    // The run directory may be shared, and a redacted patch could not bring a key back.
    let scanner = SecretScanner::new(repo, &project.redactor)?;
    if scanner.scrub(&committed, &repo.start_tree)? != repo.start_tree {
        let file = tempfile::Builder::new()
            .prefix("foreman-start-")
            .suffix(".patch")
            .tempfile_in(&repo.checkout.git_dir)?;
        path = file.keep()?.1;
    }
    repo.store
        .write_patch(&committed, &repo.start_tree, &path)?;
    Ok(Some(path))
}

pub(super) fn find(repo: &Repo, work: &TreeState, backup: &Path) -> Result<Vec<RawFinding>> {
    let objects = repo.objects()?;
    let committed = objects.tree_of(&repo.base)?;
    let mut lost = objects.changes(&repo.start_tree, &work.tree)?;
    lost.retain(|it| it.old.is_some() && it.new == objects.entry(&committed, &it.path));
    let findings = lost.iter().map(|change| RawFinding {
        kind: FindingKind::UncommittedLost,
        path: change.name().into_owned(),
        line: 1,
        message: format!(
            "What you had not committed in this file is gone. It is kept in {}.",
            backup.display()
        ),
    });
    Ok(findings.collect())
}
