//! `litter`: something that the worker left lying about, and that would be delivered with its work.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::{
    detectors::RawFinding,
    evidence::project::Project,
    model::{FindingKind, TreeState},
    repo::{
        Change, Objects, Repo,
        litter::{self, Litter},
    },
};

pub(super) fn find(project: &Project, work: &TreeState) -> Result<Vec<RawFinding>> {
    let (repo, objects) = (&project.repo, project.repo.objects()?);
    let changes = objects.changes(&repo.old_tree(), &work.tree)?;
    let mut found = litter::among(&objects, &changes);
    for dir in copies_of_the_repository(repo, &objects, &changes) {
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

/// The nested worktrees and clones. A new package may have a `.git` too, but has files of its own.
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
    added_below.retain(|dir, added| {
        let git = repo.checkout.root.join(dir).join(".git");
        let is_a_copy = |change: &&&Change| {
            let inner = change.path.get(dir.len()..).unwrap_or_default();
            objects.entry(&repo.old_tree(), inner) == change.new
        };
        git.is_file() || (git.is_dir() && added.iter().filter(is_a_copy).count() * 2 >= added.len())
    });
    added_below.into_keys().collect()
}
