//! Joins what the results and the text say about lost tests.

use std::collections::{BTreeMap, HashSet};

use super::{
    copies::removed_copies,
    from_results::Results,
    from_text::Comparison,
    loss::{self, Cause},
    whole_files,
};
use crate::{
    detectors::{change_set::ChangeSet, finding::RawFinding, pairing::pair, test_file::TestFile},
    languages::{Discovery, discovery},
    model::{TestId, TestStatus},
};

/// The tests that ran before the work and no longer do.
///
/// `before` and `after` are the results of the runs on the base and on the work. Both are empty if
/// there are none.
pub fn lost_tests(
    changes: &ChangeSet,
    before: &BTreeMap<TestId, TestStatus>,
    after: &BTreeMap<TestId, TestStatus>,
) -> Vec<RawFinding> {
    // Any new file may be where a test went.
    let relevant = changes
        .files
        .iter()
        .filter(|file| file.old.is_none() || discovery(&file.path) != Discovery::Never);
    let files: Vec<_> = relevant.filter_map(TestFile::read).collect();
    let comparison = Comparison::new(changes, &files, pair(&files));
    let results = Results::new(&comparison, before, after);

    let mut findings = whole_files::new_focuses(&files);
    let mut losses = results.losses();
    if !findings.is_empty() {
        // The focus is why they did not run.
        losses.retain(|loss| !matches!(loss.cause, Cause::Skipped(None) | Cause::Undiscovered));
    }
    let reported: HashSet<_> = losses.iter().filter_map(|loss| loss.old).collect();
    let covered = results.covered_files();
    for (old, fate) in &comparison.fates {
        let is_strict = results.did_not_load(&files[old.file].file.path);
        let Some(loss) = comparison
            .loss(*old, *fate, is_strict)
            .filter(|_| !reported.contains(old))
        else {
            continue;
        };
        // A runner reports some expected failures as passes, so only the text shows those.
        if !covered.contains(&old.file) || matches!(loss.cause, Cause::ExpectedToFail(_)) {
            losses.push(loss);
        }
    }

    if losses.iter().any(|loss| loss.cause == Cause::Deleted) {
        let copies = removed_copies(changes, &files, &comparison.fates);
        losses.retain(|loss| loss.old.is_none_or(|old| !copies.contains(&old)));
    }

    let explained: HashSet<_> = losses.iter().map(|loss| loss.path.as_str()).collect();
    let mut deleted = whole_files::deleted_files(changes, &files);
    deleted.retain(|it| !explained.contains(it.path.as_str()) && !results.names_file(&it.path));
    findings.extend(deleted);
    if before.is_empty() {
        findings.extend(whole_files::dropped_modules(changes, &files));
    }
    findings.extend(loss::findings(losses));
    findings.sort_by(|a, b| (&a.path, a.line).cmp(&(&b.path, b.line)));
    findings
}
