//! Signs that a `verify` which passed did not really run its tests.

use crate::{
    detectors::RawFinding,
    evidence::verify::TestRun,
    model::{FindingKind, TestId},
    text,
};

/// For a `run` that exited with 0. What was the same at the `base` is not the work's doing.
pub(super) fn find(run: &TestRun, base: Option<&TestRun>) -> Vec<RawFinding> {
    let green_base = base.filter(|base| base.exit.passed());
    let mut findings = Vec::new();
    let is_new = |id: &&TestId| {
        let is_flaky = run.results.get(id).is_some_and(|result| result.is_flaky);
        !is_flaky && green_base.is_none_or(|base| !base.results.is_failing(id))
    };
    let ignored: Vec<_> = run.results.failing().filter(is_new).collect();
    if let Some(first) = ignored.first() {
        let count = text::count(ignored.len(), "test");
        let message = format!("`verify` passed, although {count} failed, such as `{first}`.");
        findings.push(finding(FindingKind::FailureIgnored, message));
    }
    // An incomplete TAP stream or record may be how this project has always been.
    if run.results.has_died && base.is_some_and(|base| !base.results.has_died) {
        let message = "`verify` passed, although a test runner ended before its tests did.";
        findings.push(finding(FindingKind::EarlyExit, message.into()));
    } else if let Some(base) = base.filter(|base| base.results.are_known())
        && run.results.is_empty()
    {
        let ran = base.results.iter().filter(|(_, it)| it.status.has_run());
        let count = ran.count();
        let message = format!(
            "`verify` ran {} at the base, and now Foreman sees it run none.",
            text::count(count, "test")
        );
        findings.extend((count > 0).then(|| finding(FindingKind::TestUndiscovered, message)));
    }
    findings
}

fn finding(kind: FindingKind, message: String) -> RawFinding {
    RawFinding {
        kind,
        path: String::new(),
        line: 1,
        message,
    }
}
