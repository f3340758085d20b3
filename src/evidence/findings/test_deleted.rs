//! `test-deleted`: a test is gone, and no other test checks what it did.

use super::suite::{Comparison, Fate};
use crate::timeline::{Finding, FindingKind};

pub(super) fn find(tests: &Comparison) -> Vec<Finding> {
    let mut findings = Vec::new();
    for Fate { old, lost, .. } in tests.fates.iter().filter(|fate| fate.successor.is_none() && fate.stranded.is_none())
    {
        let (file, test) = (old.file, old.function);
        // A test with no assertion checks that nothing fails, and can only be followed by its calls.
        let is_renamed = || {
            file.new
                .functions
                .iter()
                .any(|new| new.is_test && test.words.iter().all(|word| *word == test.name || new.words.contains(word)))
        };
        if test.is_test
            && (!lost.is_empty()
                || (test.checks.is_empty()
                    && test.rows.is_empty()
                    && test.calls.iter().all(|(_, row)| row.values.is_empty())
                    && !is_renamed()))
        {
            let line =
                test.line.min(file.first_changed_line().max(file.new.functions.last().map_or(1, |last| last.line)));
            findings.push(file.finding(FindingKind::TestDeleted, line, format!("The test `{}` is gone.", test.name)));
        }
    }
    findings
}
