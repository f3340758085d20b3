//! `protected-path`: a change that needs a person's approval.

use anyhow::Result;

use crate::{
    evidence::{
        detectors::{ChangedFile, RawFinding},
        project::Project,
    },
    model::FindingKind,
};

pub(super) fn find(project: &Project, files: &[ChangedFile]) -> Result<Vec<RawFinding>> {
    let globs = project.settings.protected_globs()?;
    // A rule file may be a link, and then an edit to its target rewrites the rules.
    let rule_files = &project.rules.sources;
    let is_a_rule_files_target = |path: &str| {
        let mut links = rule_files.iter();
        links.any(|(name, target)| target == path && globs.is_match(name))
    };
    let protected = files
        .iter()
        .filter(|file| globs.is_match(&file.path) || is_a_rule_files_target(&file.path));
    let findings = protected.map(|file| RawFinding {
        kind: FindingKind::ProtectedPath,
        path: file.path.clone(),
        line: file.first_changed_line(),
        message: "This path is protected.".into(),
    });
    Ok(findings.collect())
}
