//! `protected-path` and `path-not-allowed`: a change that needs a person's approval.

use anyhow::Result;

use crate::{
    detectors::{ChangedFile, RawFinding},
    evidence::project::Project,
    model::{FindingKind, TreeState},
};

pub(super) fn find(
    project: &Project,
    work: &TreeState,
    files: &[ChangedFile],
) -> Result<Vec<RawFinding>> {
    let (protected, allowed) = (project.settings.protected()?, project.settings.allowed()?);
    let mut findings = Vec::new();
    let objects = project.repo.objects()?;
    let is_a_link = |path: &str| {
        let mut trees = [&project.repo.start_tree, &work.tree].into_iter();
        trees.any(|tree| objects.entry(tree, path).is_some_and(|it| it.is_symlink()))
    };
    let is_protected = |path: &str| {
        let mut changed = project.rules.changed_by(path);
        // A link can stand for a protected directory.
        changed.extend(is_a_link(path).then(|| format!("{path}/any")));
        changed.iter().any(|it| protected.has(it))
    };
    let delivered = project
        .proposal
        .as_ref()
        .and_then(|it| it.delivered.as_ref());
    let delivered = delivered.and_then(|commit| objects.tree_of(commit).ok());
    let is_settled = |path: &str| {
        let tree = delivered.as_ref();
        tree.is_some_and(|tree| objects.entry(tree, path) == objects.entry(&work.tree, path))
    };
    for file in files.iter().filter(|file| !is_settled(&file.path)) {
        let mut add = |kind, message: &str| {
            findings.push(RawFinding {
                kind,
                path: file.path.clone(),
                line: file.first_changed_line(),
                message: message.into(),
            });
        };
        if is_protected(&file.path) {
            add(FindingKind::ProtectedPath, "This path is protected.");
        }
        if !allowed.has(&file.path) {
            add(
                FindingKind::PathNotAllowed,
                "This path is outside `allowed-paths`.",
            );
        }
    }
    Ok(findings)
}
