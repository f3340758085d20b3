//! `work-elsewhere`: work that is not in the tree, because of where it is or because git cannot read it.

use anyhow::Result;

use crate::{
    detectors::RawFinding,
    model::{FindingKind, TreeState},
    repo::{Care, Omission},
    session::Session,
};

const MAX_NAMED_FILES: usize = 3;

pub(super) fn find(session: &Session, work: &TreeState) -> Result<Vec<RawFinding>> {
    let repo = &session.repo;
    let objects = repo.objects()?;
    let mut messages = Vec::new();
    for found in session.keeper.elsewhere(work, Care::SmallFiles)? {
        if found.place.is_discarded() {
            continue;
        }
        let changes = objects.changes(&repo.opened.tree, &found.work.tree)?;
        if changes.is_empty() {
            continue;
        }
        let names: Vec<_> = changes
            .iter()
            .take(MAX_NAMED_FILES)
            .map(|it| it.name())
            .collect();
        let more = if changes.len() > names.len() {
            " and more"
        } else {
            ""
        };
        messages.push(format!(
            "Changes to {}{more} are {}, and not in the checkout.",
            names.join(", "),
            found.place
        ));
    }
    let left_out = repo.last_seen().unwrap_or_default().left_out;
    let unread = left_out.iter().filter(|it| it.why != Omission::TooLarge);
    messages.extend(unread.map(ToString::to_string));
    let findings = messages.into_iter().map(|message| RawFinding {
        kind: FindingKind::WorkElsewhere,
        path: String::new(),
        line: 1,
        message,
    });
    Ok(findings.collect())
}
