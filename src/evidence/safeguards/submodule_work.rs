//! `submodule-work`: changes inside a submodule, which no patch or push of this repository carries.

use std::collections::BTreeSet;

use crate::{
    detectors::RawFinding,
    model::FindingKind,
    repo::{
        Repo,
        submodules::{self, Unshared},
    },
};

pub(super) fn find(repo: &Repo, at_start: &BTreeSet<Unshared>) -> Vec<RawFinding> {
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
