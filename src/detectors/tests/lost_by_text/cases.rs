//! Checks a table of changes and the findings that each must draw.

use crate::detectors::tests::support::{Work, assert_none, describe, summary};

/// A project of one file, and an edit to it.
pub fn file(path: &str, text: &str, from: &str, to: &str) -> Work {
    Work::on(&[(path, text)]).edit(path, from, to)
}

pub fn check<const N: usize>(cases: [(&str, Work); N]) {
    assert_none(cases.into_iter().filter_map(|(expected, work)| {
        let findings = work.lost_tests(&[], &[]);
        let is_right =
            summary(&findings) == expected && work.on_windows().lost_tests(&[], &[]) == findings;
        (!is_right).then(|| {
            format!(
                "{}\nexpected {expected:?}, got {findings:?}",
                describe(&work)
            )
        })
    }));
}
