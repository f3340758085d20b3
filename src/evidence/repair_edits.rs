//! Finds what a run does to the checks while the CI of its pull request fails.
//!
//! Elsewhere an edit to a check is a *finding*, which a reviewer has to clear, only if the old check fails
//! on the new code. Here CI has shown such a failure, which `verify`, the user's test command, may be unable
//! to repeat. And the pull request's own new tests are at stake, which the base does not have.

use anyhow::Result;

use super::{
    checks::WorkDiff,
    git_tree::GitTree,
    old_checks::{self, OldChecks},
    project::Project,
};
use crate::{
    detectors::{self, ChangeSet, RawFinding},
    model::TreeId,
};

const LEAD: &str = "CI failed before this edit. ";

/// A finding for each test that `work` takes from the pull request as CI saw it, and for each check that it
/// edits. There is none unless CI fails on a pull request of Foreman's.
pub(super) fn findings(project: &Project, work: &TreeId) -> Result<Vec<RawFinding>> {
    let failing = project
        .proposal
        .as_ref()
        .filter(|it| !it.failed_ci.is_empty());
    let Some(commit) = failing.and_then(|it| it.delivered.as_ref()) else {
        return Ok(Vec::new());
    };
    let (repo, objects) = (&project.repo, project.repo.objects()?);
    let tested = objects.tree_of(commit)?;
    let diff = WorkDiff::between(project, &tested, work, &[])?;
    let (before, after) = (
        GitTree::new(&objects, &tested),
        GitTree::new(&objects, work),
    );
    let changes = ChangeSet::new(&diff.files, &before, &after, &project.settings.job);
    let mut findings = detectors::lost_tests(&changes, &Default::default(), &Default::default());
    let unknown = OldChecks::NotRun("they belong to CI".into());
    findings.extend(old_checks::findings(&changes, &diff, &unknown, &findings).findings);
    before.finish()?;
    after.finish()?;

    // What a merge of the base branch brings, or the user's `setup` script wrote, is nobody's edit.
    let is_as_in = |one, other, path: &str| objects.entry(one, path) == objects.entry(other, path);
    let (base, old_tree) = (objects.tree_of(&repo.base)?, repo.old_tree());
    findings
        .retain(|it| !(is_as_in(work, &old_tree, &it.path) && is_as_in(&tested, &base, &it.path)));
    for finding in &mut findings {
        finding.message.insert_str(0, LEAD);
    }
    Ok(findings)
}
