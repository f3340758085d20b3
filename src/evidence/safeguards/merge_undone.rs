//! `merge-undone`: the work has merged the base, and dropped what that brought to a file.

use anyhow::Result;

use crate::{
    detectors::RawFinding,
    model::{FindingKind, TreeState},
    repo::Repo,
};

pub(super) fn find(repo: &Repo, work: &TreeState) -> Result<Vec<RawFinding>> {
    let objects = repo.objects()?;
    let mut brought = objects.changes(&repo.start_tree, &repo.old_tree())?;
    brought.retain(|change| objects.entry(&work.tree, &change.path) == change.old);
    let findings = brought.iter().map(|change| RawFinding {
        kind: FindingKind::MergeUndone,
        path: change.name().into_owned(),
        line: 1,
        message: "The base has changed this file, and the work's merge drops that change.".into(),
    });
    Ok(findings.collect())
}
