//! `rejected-before`: the work makes the change of a pull request that was closed unmerged.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::{
    detectors::RawFinding,
    evidence::project::Project,
    languages,
    model::{FindingKind, TreeId, TreeState},
    repo::{Change, Objects},
    text::diff,
};

/// The lines that a change removes and adds, each with its file and without its white space.
type Edits = BTreeSet<(String, String)>;

pub(super) fn find(project: &Project, work: &TreeState) -> Result<Vec<RawFinding>> {
    let rejected = project.proposal.as_ref().map(|it| it.rejected.as_slice());
    let Some(rejected @ [_, ..]) = rejected else {
        return Ok(Vec::new());
    };
    let objects = project.repo.objects()?;
    let own = edits(&objects, &project.repo.old_tree(), &work.tree)?;
    let Some((path, _)) = own.first() else {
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

/// The same fix comes with another test and another note each night, so those count only alone.
fn edits(objects: &Objects, old: &TreeId, new: &TreeId) -> Result<Edits> {
    let mut changes = objects.changes(old, new)?;
    let is_source = |change: &Change| {
        languages::is_code(&change.name()) && !languages::is_test_path(&change.name())
    };
    if changes.iter().any(is_source) {
        changes.retain(is_source);
    }
    let mut edits = Edits::new();
    for change in &changes {
        let lines = changed_lines(objects, change);
        edits.extend(
            lines
                .into_iter()
                .map(|line| (change.name().into_owned(), line)),
        );
    }
    Ok(edits)
}

fn changed_lines(objects: &Objects, change: &Change) -> Vec<String> {
    let (Some(old), Some(new)) = (objects.text(change.old), objects.text(change.new)) else {
        return Vec::from_iter(change.new.map(|entry| entry.id.to_string()));
    };
    let [old, new] = [old, new].map(|text| {
        let lines = text.lines().map(|line| line.split_whitespace().collect());
        lines
            .filter(|line: &String| !line.is_empty())
            .collect::<Vec<_>>()
    });
    let mut lines = Vec::new();
    for hunk in diff::hunks(&old, &new) {
        lines.extend(old[hunk.old].iter().map(|line| format!("-{line}")));
        lines.extend(new[hunk.new].iter().map(|line| format!("+{line}")));
    }
    lines
}
