//! `submodule-work`: changes inside a submodule, which no patch or push of this repository carries.

use super::Subject;
use crate::model::{Finding, FindingKind};
use crate::repo::submodules::{self, Unshared};

pub(super) fn find(subject: &Subject) -> Vec<Finding> {
    let inspector = subject.inspector;
    let mut unshared = submodules::unshared(&inspector.repo);
    unshared.retain(|found| !inspector.unshared_at_start.contains(found));
    let message = "This change is inside a submodule, and exists only in this checkout.";
    unshared
        .into_iter()
        .map(|Unshared { path, .. }| Finding {
            kind: FindingKind::SubmoduleWork,
            path,
            line: 1,
            message: message.into(),
        })
        .collect()
}
