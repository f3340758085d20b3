//! `test-skipped`: a test that used to run is skipped, or is now expected to fail.

use std::collections::HashSet;

use super::RawFinding;
use super::suite::Comparison;
use crate::model::FindingKind;

pub(super) fn find(tests: &Comparison) -> Vec<RawFinding> {
    // One mark on a class or a file skips many tests.
    let mut seen = HashSet::new();
    let skipped = tests
        .fates
        .iter()
        .filter(|fate| fate.old.function.is_test)
        .filter_map(|fate| {
            let (old, new) = (fate.old.function, fate.successor?);
            let mark = new
                .function
                .skips
                .iter()
                .find(|mark| old.skips.iter().all(|known| known.key != mark.key))?;
            let message = format!(
                "The test `{}` is now skipped, or allowed to fail.",
                old.name
            );
            seen.insert((&new.file.path, mark.line)).then(|| {
                new.file
                    .finding(FindingKind::TestSkipped, mark.line, message)
            })
        });
    skipped.collect()
}
