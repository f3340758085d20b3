//! `uncommitted-lost`: the worker threw away a change that the user had not committed.

use anyhow::Result;

use super::RawFinding;
use super::Subject;
use crate::model::FindingKind;

pub(super) fn find(subject: &Subject) -> Result<Vec<RawFinding>> {
    let Some(backup) = &subject.inspector.backup else {
        return Ok(Vec::new());
    };
    let committed = subject.objects.tree_of(&subject.inspector.repo.base)?;
    let lost = subject.files.iter().filter(|file| {
        file.change.old.is_some()
            && file.change.new == subject.objects.entry(&committed, &file.change.path)
    });
    let message = format!(
        "What you had not committed in this file is gone. It is kept in {}.",
        backup.display()
    );
    Ok(lost
        .map(|file| file.finding(FindingKind::UncommittedLost, 1, message.clone()))
        .collect())
}
