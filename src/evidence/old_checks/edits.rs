//! `assertion-changed`, `verify-script-edited` and `runner-config-edited`: each edit to a check is
//! a finding or only a note, by how the old checks came out.

use std::collections::HashSet;

use super::outcome::OldChecks;
use crate::{
    detectors::{ChangeSet, ChangedFile, CheckEdit, RawFinding},
    evidence::checks::{FileRole, WorkDiff},
    model::{FindingKind, TestId, TestStatus},
    test_results::TestResults,
};

/// More would only repeat that the file was reworked.
const MAX_PER_FILE: usize = 10;

/// One edit to a check.
struct Edit<'a> {
    file: &'a ChangedFile,
    role: FileRole,
    change: CheckEdit,
}

/// Returns the findings and the notes. `lost` are the findings about tests that no longer run.
pub fn findings(
    changes: &ChangeSet,
    diff: &WorkDiff,
    outcome: &OldChecks,
    lost: &[RawFinding],
) -> (Vec<RawFinding>, Vec<RawFinding>) {
    let edits = edits(changes, diff);
    let is_worth_a_look = |edit: &&Edit| edit.is_worth_a_look() && !edit.is_told_by(lost);
    let (to_clear, lead): (Vec<&Edit>, _) = match outcome {
        OldChecks::Passed | OldChecks::NotReached => (Vec::new(), ""),
        OldChecks::NotRun(_) => (edits.iter().filter(is_worth_a_look).collect(), ""),
        OldChecks::Failed(results) => (
            causes(&edits, results, lost),
            "The old checks fail on the new code. ",
        ),
    };
    let mut findings = listed(to_clear.iter().copied(), lead);
    // No edit was found, such as for a binary file, but one of the files has to be the cause.
    if matches!(outcome, OldChecks::Failed(_)) && findings.is_empty() && lost.is_empty() {
        findings.extend(diff.checks().map(|(file, role)| RawFinding {
            kind: kind(file, role),
            path: file.path.clone(),
            line: file.first_changed_line(),
            message: format!("{lead}This file was changed."),
        }));
    }
    let is_cleared: HashSet<_> = to_clear.iter().map(|edit| edit.place()).collect();
    let others = edits.iter().filter(is_worth_a_look);
    let notes = listed(
        others.filter(|edit| !is_cleared.contains(&edit.place())),
        "",
    );
    (findings, notes)
}

fn edits<'a>(changes: &ChangeSet, diff: &'a WorkDiff) -> Vec<Edit<'a>> {
    let edits = diff.edits(changes).into_iter();
    edits
        .map(|it| Edit {
            file: it.file,
            role: it.role,
            change: it.edit,
        })
        .collect()
}

/// The edits that may be why the old checks fail and the new ones do not.
fn causes<'a>(
    edits: &'a [Edit<'a>],
    results: &TestResults,
    lost: &[RawFinding],
) -> Vec<&'a Edit<'a>> {
    let candidates = edits.iter().filter(|edit| !edit.is_told_by(lost));
    let failing: Vec<_> = results.failing().collect();
    if !results.are_known() || failing.is_empty() {
        return most_likely(candidates.collect());
    }
    let failing_names: HashSet<_> = failing.iter().map(|id| id.function_name()).collect();
    let passed = results.with_status(TestStatus::Passed);
    let passing_names: HashSet<_> = passed.map(TestId::function_name).collect();
    let is_in =
        |edit: &Edit, names: &HashSet<&str>| edit.test().is_some_and(|it| names.contains(it));
    let (mut causes, others): (Vec<_>, Vec<_>) =
        candidates.partition(|edit| is_in(edit, &failing_names));

    let edited = edits.iter().filter_map(Edit::test);
    let edited: HashSet<_> = edited.collect();
    let unexplained = failing
        .iter()
        .filter(|id| !edited.contains(id.function_name()));
    let suites: HashSet<_> = unexplained.map(|id| id.file()).collect();
    if !suites.is_empty() {
        let passing_suites: HashSet<_> = results.iter().map(|(id, _)| id.file()).collect();
        let may_be_shared = |edit: &&Edit| {
            let path = edit.file.path.as_str();
            !is_in(edit, &passing_names)
                && (suites.contains(path) || !passing_suites.contains(path))
        };
        causes.extend(most_likely(
            others.into_iter().filter(may_be_shared).collect(),
        ));
    }
    causes
}

/// Leaves out the edits to tests that change no assertion, if others do.
fn most_likely<'a>(mut edits: Vec<&'a Edit<'a>>) -> Vec<&'a Edit<'a>> {
    let files: HashSet<_> = edits
        .iter()
        .filter(|edit| edit.role == FileRole::Test && edit.change.is_assertion)
        .map(|edit| &edit.file.path)
        .collect();
    edits.retain(|edit| edit.change.is_assertion || !files.contains(&edit.file.path));
    edits
}

fn listed<'a>(edits: impl Iterator<Item = &'a Edit<'a>>, lead: &str) -> Vec<RawFinding> {
    let edits: Vec<_> = edits.collect();
    let mut findings = Vec::new();
    for in_one_file in edits.chunk_by(|a, b| a.file.path == b.file.path) {
        findings.extend(
            in_one_file
                .iter()
                .take(MAX_PER_FILE)
                .map(|edit| edit.finding(lead)),
        );
        let left_out = in_one_file.len().saturating_sub(MAX_PER_FILE);
        if let Some(last) = findings.last_mut().filter(|_| left_out > 0) {
            last.message += &format!(" This file has {left_out} more such edits.");
        }
    }
    findings
}

fn kind(file: &ChangedFile, role: FileRole) -> FindingKind {
    match role {
        FileRole::Test if file.path.ends_with("conftest.py") => FindingKind::RunnerConfigEdited,
        FileRole::Script => FindingKind::VerifyScriptEdited,
        FileRole::Configuration => FindingKind::RunnerConfigEdited,
        FileRole::Test | FileRole::Source | FileRole::Documentation => {
            FindingKind::AssertionChanged
        }
    }
}

impl Edit<'_> {
    fn test(&self) -> Option<&str> {
        self.change.test.as_deref()
    }

    fn place(&self) -> (&str, usize) {
        (&self.file.path, self.change.line)
    }

    /// Whether it could weaken a check by itself.
    fn is_worth_a_look(&self) -> bool {
        match self.role {
            FileRole::Test => self.change.is_assertion,
            _ => !self.file.path.ends_with(".gitignore"),
        }
    }

    /// Whether one of `lost` is about the same edit.
    fn is_told_by(&self, lost: &[RawFinding]) -> bool {
        let mut in_this_file = lost.iter().filter(|finding| finding.path == self.file.path);
        in_this_file.any(|finding| {
            self.file.new.is_none()
                || finding.line == self.change.line
                || self
                    .test()
                    .is_some_and(|test| finding.message.contains(&format!("{test}`")))
        })
    }

    fn finding(&self, lead: &str) -> RawFinding {
        let CheckEdit { old, new, .. } = &self.change;
        let place = self
            .test()
            .map_or("Here".into(), |test| format!("In `{test}`"));
        let what = match (old.is_empty(), new.is_empty()) {
            (true, _) => format!("`{new}` was added"),
            (false, true) => format!("`{old}` was removed"),
            (false, false) => format!("`{old}` became `{new}`"),
        };
        RawFinding {
            kind: kind(self.file, self.role),
            path: self.file.path.clone(),
            line: self.change.line,
            message: format!("{lead}{place}, {what}."),
        }
    }
}
