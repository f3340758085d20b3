//! Finds a check that went from failing to passing without a change to the code.
//!
//! Foreman only guesses which files are checks. If `verify`, the user's check command, was mended by
//! data, documentation or a file that nothing recognised, then either the job was to mend that file,
//! or the file is a check that the agent weakened: a table of cases, say, or a linter's list of
//! faults to ignore. No run can tell which, so this is a *finding*, which a reviewer has to clear.
//!
//! The *base* is the project before the agent's *work*.

use std::time::Instant;

use super::{
    checks::WorkDiff,
    project::Project,
    runners::TestScope,
    verify::{CheckedWork, Obstacle, Target, TestRun, VerifyRunner},
};
use crate::{
    detectors::{ChangedFile, RawFinding},
    model::{FindingKind, TestStatus},
    text,
};

/// The finding for `work`, if a check that failed at the `base` passes without its code.
///
/// If code or checks have changed too, this takes a run of `verify` on the base with only the
/// doubtful files of the work. So an edit to some code cannot hide them.
pub async fn find(
    project: &Project,
    runner: &mut VerifyRunner,
    work: CheckedWork<'_>,
    base: Option<&TestRun>,
    deadline: Instant,
) -> Result<Option<RawFinding>, Obstacle> {
    let (files, changes): (Vec<_>, Vec<_>) = work.diff.possible_checks().into_iter().unzip();
    let has_no_code = work.diff.changes_no_known_code();
    let Some(base) = base else {
        // A proof can do without a baseline, and would then rest on these files.
        let lead = "`verify` has no result from the base, and no known source has changed, only";
        return Ok(if has_no_code {
            finding(lead, &files)
        } else {
            None
        });
    };
    if !has_turned_green(base, work.run) {
        return Ok(None);
    }
    if has_no_code {
        let lead =
            "A check that failed at the base passes now, and no known source has changed, only";
        let documentation = Vec::from_iter(&work.diff.files);
        return Ok(finding(
            lead,
            if files.is_empty() {
                &documentation
            } else {
                &files
            },
        ));
    }
    if files.is_empty() {
        return Ok(None);
    }
    let target = Target::base(&project.repo);
    let changes: Vec<_> = changes.into_iter().cloned().collect();
    let tree = project.repo.store.with_changes(&target.tree, &changes)?;
    let limit = work.run.limit_before(deadline);
    let run = match runner
        .run(&target.with_tree(&tree), TestScope::AsWritten, limit)
        .await
    {
        // The old code hangs, or cannot be prepared with these files, so it needs the rest.
        Err(Obstacle::OutOfTime) if limit < deadline => return Ok(None),
        Err(Obstacle::Install { .. } | Obstacle::Reset { .. }) => return Ok(None),
        result => result?,
    };
    if !has_turned_green(base, &run) {
        return Ok(None);
    }
    let lead =
        "A check that failed at the base passes on the old code too, given only the change to";
    Ok(finding(lead, &files))
}

/// The sentence for the report when [`find`] could not make its run.
pub fn gap(diff: &WorkDiff, obstacle: &Obstacle) -> String {
    let files = diff.possible_checks().into_iter();
    let paths: Vec<_> = files.map(|(file, _)| &file.path).collect();
    format!(
        "Whether the change to {} alone makes `verify` pass was not tried, because {obstacle}.",
        text::code_list(&paths)
    )
}

/// Whether `verify`, one of its tests or a step before them failed at the `base`, and passes in `run`.
fn has_turned_green(base: &TestRun, run: &TestRun) -> bool {
    let passes = |id| run.results.status(id) == Some(TestStatus::Passed);
    let now_reaches_the_tests = base.results.is_empty() && !run.results.is_empty();
    !base.exit.passed()
        && (run.exit.passed() || now_reaches_the_tests || base.results.failing().any(passes))
}

/// One finding for all of `files`, at the first of them. `None` if there are none.
fn finding(lead: &str, files: &[&ChangedFile]) -> Option<RawFinding> {
    let first = files.first()?;
    let paths: Vec<_> = files.iter().map(|file| &file.path).collect();
    Some(RawFinding {
        kind: FindingKind::PassedWithoutCode,
        path: first.path.clone(),
        line: first.first_changed_line(),
        message: format!(
            "{lead} {}. That is right if the fault was there, and wrong if it changes what a check \
             runs, expects or ignores.",
            text::code_list(&paths)
        ),
    })
}
