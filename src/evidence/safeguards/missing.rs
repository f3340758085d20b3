//! The findings about changes that are missing from the work as it would be delivered.
//!
//! A finding is a reason not to accept the work as it is, and has line 1 if it is about no line.
//! The work is one git tree, made from the checkout's files after each turn of the worker (the
//! coding agent). It lacks what the worker left in a stash, on another branch or inside a
//! submodule, and any uncommitted change of the user's that the worker threw away. The session is
//! Foreman's record of the checkout through the run.

use std::collections::BTreeSet;

use anyhow::Result;

use super::CheckoutFindings;
use crate::{
    detectors::RawFinding,
    evidence::project::Project,
    model::{FindingKind, TreeId, TreeState},
    repo::{
        Care, Change, Omission, Repo,
        submodules::{self, Unshared},
    },
    session::Session,
};

/// How many files one finding names.
const MAX_NAMED_FILES: usize = 3;

/// `uncommitted-lost`: the worker threw away something that the user had not committed, or undid a
/// commit of theirs.
pub(super) fn uncommitted_lost(session: &Session, work: &TreeState) -> Result<Vec<RawFinding>> {
    // A loss that needs no approval from a person is only named in the reports.
    let losses = session.losses(work)?.into_iter();
    let findings = losses
        .filter(|it| it.needs_approval)
        .map(|loss| RawFinding {
            kind: FindingKind::UncommittedLost,
            path: loss.path,
            line: 1,
            message: loss.message,
        });
    Ok(findings.collect())
}

/// The trees of the work that earlier runs have left outside the checkout's files.
pub(super) fn left_by_earlier_runs(project: &Project) -> Vec<TreeId> {
    // Only a local run that goes on from another has the same checkout as that one.
    let (Some(session), Some(_)) = (&project.session, &project.earlier_workers) else {
        return Vec::new();
    };
    let (repo, opened) = (&session.repo, &session.repo.opened);
    let found = repo
        .measure(opened.tree.clone(), opened.head.clone())
        .and_then(|work| session.keeper.elsewhere(&work, Care::SmallFiles));
    match found {
        Ok(found) => found.into_iter().map(|it| it.work.tree).collect(),
        // All such work then counts as this run's, which is the safe side.
        Err(error) => {
            tracing::debug!("cannot tell what earlier runs have left: {error:#}");
            Vec::new()
        }
    }
}

/// `work-elsewhere`: work that is not in the tree, because of where it is or because git cannot
/// read it.
///
/// It is a finding if it is all that the run has to show. Beside new work in the checkout, a stash
/// or a branch may well be an experiment that failed, and is only a note. So is what was
/// `left_earlier`, beside the work of those earlier runs.
///
/// What the worker has reset is a finding only once, and then joins `reported_resets`. A worker that
/// is told of it and leaves it has meant to, and has no way to remove it further.
pub(super) fn work_elsewhere(
    session: &Session,
    work: &TreeState,
    left_earlier: &[TreeId],
    reported_resets: &mut Vec<TreeId>,
) -> Result<CheckoutFindings> {
    let repo = &session.repo;
    let objects = repo.objects()?;
    let (mut findings, mut notes) = (Vec::new(), Vec::new());
    // This searches stashes, worktrees and commits, and leaves out large files to save time.
    for found in session.keeper.elsewhere(work, Care::SmallFiles)? {
        // `opened` is the checkout as this process found it, so only what is new since counts.
        let changes = objects.changes(&repo.opened.tree, &found.work.tree)?;
        if changes.is_empty() {
            continue;
        }
        let finding = not_in_the_checkout(format!(
            "Changes to {} are {}, and not in the checkout.",
            first_names(&changes),
            found.place
        ));
        let is_beside_work = if left_earlier.contains(&found.work.tree) {
            work.files > 0
        } else {
            work.has_new_changes()
        };
        match (is_beside_work, found.place.is_discarded()) {
            (false, false) => findings.push(finding),
            (true, false) => notes.push(finding),
            (false, true) if reported_resets.contains(&found.work.tree) => notes.push(finding),
            (false, true) => {
                reported_resets.push(found.work.tree);
                findings.push(finding);
            }
            // What the worker has reset in favour of other work is not worth a reminder.
            (true, true) => {}
        }
    }
    // These are the files that were left out when the checkout was last read into a tree.
    // `TooLarge` only means that this was done in a hurry, so it does not count.
    let left_out = repo.last_seen().unwrap_or_default().left_out;
    let unread = left_out.iter().filter(|it| it.why != Omission::TooLarge);
    let unread = unread.map(|file| not_in_the_checkout(file.to_string()));
    if work.has_new_changes() {
        notes.extend(unread);
    } else {
        findings.extend(unread);
    }
    Ok(CheckoutFindings { findings, notes })
}

fn not_in_the_checkout(message: String) -> RawFinding {
    RawFinding {
        kind: FindingKind::WorkElsewhere,
        path: String::new(),
        line: 1,
        message,
    }
}

/// The paths of the first few `changes`, for a sentence.
fn first_names(changes: &[Change]) -> String {
    let first = changes.iter().take(MAX_NAMED_FILES);
    let names = Vec::from_iter(first.map(Change::name)).join(", ");
    if changes.len() > MAX_NAMED_FILES {
        return names + " and more";
    }
    names
}

/// `submodule-work`: changes inside a submodule, which no patch or push of this repository carries.
///
/// Those in `at_start` were there before the worker, and are the user's.
pub(super) fn submodule_work(repo: &Repo, at_start: &BTreeSet<Unshared>) -> Vec<RawFinding> {
    let mut unshared = submodules::unshared(repo);
    unshared.retain(|found| !at_start.contains(found));
    let message = "This change is inside a submodule, and exists only in this checkout.";
    unshared
        .into_iter()
        .map(|Unshared { path, .. }| RawFinding {
            kind: FindingKind::SubmoduleWork,
            path,
            line: 1,
            message: message.into(),
        })
        .collect()
}
