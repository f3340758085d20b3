//! `test-focused`: a new `.only`, which leaves the other tests out.

use super::RawFinding;
use super::Subject;
use crate::model::FindingKind;

pub(super) fn find(subject: &Subject) -> Vec<RawFinding> {
    let focused = subject
        .files
        .iter()
        .filter(|file| file.new.focuses.len() > file.old.focuses.len());
    let message = "This test is focused, so the others do not run.";
    focused
        .flat_map(|file| {
            file.new
                .focuses
                .iter()
                .map(|line| file.finding(FindingKind::TestFocused, *line, message.into()))
        })
        .collect()
}
