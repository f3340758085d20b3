//! `submodule-work`: changes inside a submodule, which no patch or push of this repository carries.

use super::RawFinding;
use super::Subject;
use crate::model::FindingKind;
use crate::repo::submodules::{self, Unshared};

pub(super) fn find(subject: &Subject) -> Vec<RawFinding> {
    let inspector = subject.inspector;
    let mut unshared = submodules::unshared(&inspector.repo);
    unshared.retain(|found| !inspector.unshared_at_start.contains(found));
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
