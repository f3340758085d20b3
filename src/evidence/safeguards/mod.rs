//! The findings that come from the checkout and its history, and not from the text of the changes.
//!
//! A finding is one reason why the work, the agent's version of the project, may not be accepted as
//! it is. These are looked for each time the worker (the coding agent) ends a turn, before any
//! check runs. They ask whether the work holds what it must not (`unwanted`), whether some of it
//! would not be delivered (`missing`, `source_ignored`), and whether a merge went wrong (`merges`).

mod merges;
mod missing;
mod source_ignored;
mod unwanted;

use std::{collections::BTreeSet, sync::Mutex, time::SystemTime};

use anyhow::Result;

use crate::{
    detectors::{ChangedFile, RawFinding},
    evidence::project::Project,
    model::{TreeId, TreeState},
    repo::submodules::{self, Unshared},
    util::lock,
};

/// What the checkout held before the worker started, beyond the files that git tracks.
pub struct Safeguards {
    /// When the first worker started, in this run or in one that it resumes.
    started: SystemTime,
    /// The user's own changes inside submodules, for which the worker is not to blame.
    unshared: BTreeSet<Unshared>,
    /// The user's own ignored files, which are not new even if the worker's build rewrites them.
    ignored: BTreeSet<String>,
    /// The work that the workers of earlier runs have left in stashes, branches and worktrees.
    left_earlier: Vec<TreeId>,
    /// The work that the worker has reset, and that an earlier search has reported.
    reported_resets: Mutex<Vec<TreeId>>,
}

/// What the checkout and its history show about the work.
pub struct CheckoutFindings {
    pub findings: Vec<RawFinding>,
    /// What the worker and the verifier are told of, and what fails no gate.
    pub notes: Vec<RawFinding>,
}

impl Safeguards {
    /// Notes the state of the checkout. This must happen before the worker starts.
    pub fn record(project: &Project) -> Self {
        let mut started = SystemTime::now();
        let mut unshared = submodules::unshared(&project.repo);
        // What the workers of earlier runs did is part of the work, and not the user's.
        if let Some(earlier) = &project.earlier_workers {
            let root = &project.repo.checkout.root;
            unshared.retain(|it| !earlier.have_changed(&root.join(&it.path)));
            if let Some(first) = earlier.periods.first() {
                started = *first.start();
            }
        }
        Self {
            started,
            unshared,
            ignored: source_ignored::users_files(project),
            left_earlier: missing::left_by_earlier_runs(project),
            reported_resets: Mutex::default(),
        }
    }

    /// All findings about `work`, which changes `files`. The checkout must still hold that work.
    pub fn find(
        &self,
        project: &Project,
        work: &TreeState,
        files: &[ChangedFile],
    ) -> Result<CheckoutFindings> {
        let repo = &project.repo;
        let mut findings = unwanted::secrets(project, work)?;
        findings.extend(unwanted::protected_paths(project, work, files)?);
        findings.extend(unwanted::rejected_before(project, work)?);
        findings.extend(unwanted::litter(repo, work)?);
        let mut notes = Vec::new();
        // There is a session (the run's record on disk) only if a worker has run here, and not for
        // a check of existing work.
        if let Some(session) = &project.session {
            findings.extend(missing::uncommitted_lost(session, work)?);
            let resets = &mut lock(&self.reported_resets);
            let elsewhere = missing::work_elsewhere(session, work, &self.left_earlier, resets)?;
            findings.extend(elsewhere.findings);
            notes = elsewhere.notes;
        }
        findings.extend(source_ignored::find(project, work, files, &self.ignored)?);
        findings.extend(merges::merge_undone(repo, work)?);
        findings.extend(merges::unmerged(repo, files, self.started)?);
        findings.extend(missing::submodule_work(repo, &self.unshared));
        Ok(CheckoutFindings { findings, notes })
    }
}
