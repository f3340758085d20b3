//! Remembers the checkout as it was before the worker, to compare the work with.

use std::{collections::BTreeSet, time::SystemTime};

use anyhow::Result;

use super::{
    litter, merge_undone, protected_path, rejected_before, secret, source_ignored, submodule_work,
    unmerged, work_elsewhere,
};
use crate::{
    detectors::{ChangedFile, RawFinding},
    evidence::project::Project,
    model::{FindingKind, TreeState},
    repo::submodules::{self, Unshared},
    session::Session,
};

/// What the checkout held at the start, beyond its tree.
pub struct Safeguards {
    started: SystemTime,
    unshared: BTreeSet<Unshared>,
}

impl Safeguards {
    pub fn record(project: &Project) -> Self {
        let earlier = project.earlier_workers.clone();
        let first_start = earlier.as_ref().and_then(|it| it.periods.first());
        let mut unshared = submodules::unshared(&project.repo);
        if let Some(earlier) = &earlier {
            let root = &project.repo.checkout.root;
            unshared.retain(|it| !earlier.have_changed(&root.join(&it.path)));
        }
        Self {
            started: first_start.map_or_else(SystemTime::now, |period| *period.start()),
            unshared,
        }
    }

    /// The checkout must hold `work`, which changes `files`.
    pub fn find(
        &self,
        project: &Project,
        work: &TreeState,
        files: &[ChangedFile],
    ) -> Result<Vec<RawFinding>> {
        let mut findings = secret::find(project, work)?;
        findings.extend(protected_path::find(project, work, files)?);
        findings.extend(rejected_before::find(project, work)?);
        findings.extend(litter::find(project, work)?);
        if let Some(session) = &project.session {
            findings.extend(uncommitted_lost(session, work)?);
            findings.extend(work_elsewhere::find(session, work)?);
        }
        findings.extend(source_ignored::find(project, work, files, self.started)?);
        findings.extend(merge_undone::find(&project.repo, work)?);
        findings.extend(unmerged::find(&project.repo, files, self.started)?);
        findings.extend(submodule_work::find(&project.repo, &self.unshared));
        Ok(findings)
    }
}

/// `uncommitted-lost`: the worker threw away something that the user had not committed.
fn uncommitted_lost(session: &Session, work: &TreeState) -> Result<Vec<RawFinding>> {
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
