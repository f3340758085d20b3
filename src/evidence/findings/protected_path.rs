//! `protected-path`: a change that needs a person's approval.

use anyhow::Result;

use super::RawFinding;
use super::Subject;
use crate::model::FindingKind;

pub(super) fn find(subject: &Subject) -> Result<Vec<RawFinding>> {
    let globs = subject.inspector.settings.protected_globs()?;
    // A rule file may be a link, and then an edit to its target rewrites the rules.
    let sources = &subject.inspector.rules.sources;
    let is_protected = |path: &str| {
        globs.is_match(path)
            || sources
                .iter()
                .any(|(name, source)| source == path && globs.is_match(name))
    };
    let protected = subject.files.iter().filter(|file| is_protected(&file.path));
    Ok(protected
        .map(|file| {
            file.finding(
                FindingKind::ProtectedPath,
                file.first_changed_line(),
                "This path is protected.".into(),
            )
        })
        .collect())
}
