//! Remembers the checkout as it was before the worker, to compare the work with.

use std::{collections::BTreeSet, path::PathBuf, time::SystemTime};

use anyhow::Result;

use super::{protected_path, secret, source_ignored, submodule_work, uncommitted_lost};
use crate::{
    evidence::{
        detectors::{ChangedFile, RawFinding},
        project::Project,
    },
    model::TreeState,
    repo::submodules::{self, Unshared},
};

/// What the checkout held at the start, beyond its tree.
pub struct Safeguards {
    /// The patch of what the user had not committed.
    backup: Option<PathBuf>,
    started: SystemTime,
    unshared: BTreeSet<Unshared>,
}

impl Safeguards {
    /// In the user's own checkout, this also saves what they have not committed.
    pub fn record(project: &Project, is_users_checkout: bool) -> Result<Self> {
        let backup = is_users_checkout.then(|| uncommitted_lost::back_up(project));
        Ok(Self {
            backup: backup.transpose()?.flatten(),
            started: SystemTime::now(),
            unshared: submodules::unshared(&project.repo),
        })
    }

    /// The checkout must hold `work`, which changes `files`.
    pub fn find(
        &self,
        project: &Project,
        work: &TreeState,
        files: &[ChangedFile],
    ) -> Result<Vec<RawFinding>> {
        let mut findings = secret::find(project, work)?;
        findings.extend(protected_path::find(project, files)?);
        if let Some(backup) = &self.backup {
            findings.extend(uncommitted_lost::find(&project.repo, work, backup)?);
        }
        findings.extend(source_ignored::find(project, work, files, self.started)?);
        findings.extend(submodule_work::find(&project.repo, &self.unshared));
        Ok(findings)
    }
}
