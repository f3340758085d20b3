//! Sets aside the objections that come too late, so that the reviews of one job end.
//!
//! A later verifier, the agent that reviews the work, could always find something to dislike in lines
//! that the first one let pass. So it may block for something new only with a *probe*, a script that
//! shows the fault, or in lines that have changed since.

use anyhow::Result;

use crate::{
    model::{Finding, FindingKind, Location, Probe, TreeId, VerifierVerdict},
    policy::{EarlierReview, VerifierOrder},
    repo::{Objects, Repo},
    text::diff::{Hunk, hunks, lines_of},
};

/// How many lines from a change a finding may point. A model often names the head of the function.
const NEAR_LINES: usize = 10;

/// Turns the late findings of `verdict` into remarks. `order` is the request that it answers.
pub fn set_late_findings_aside(
    repo: &Repo,
    order: &VerifierOrder,
    verdict: &mut VerifierVerdict,
) -> Result<()> {
    // With no change, each review is of a new reply.
    let (Some(earlier), 1..) = (&order.earlier, order.work.files) else {
        return Ok(());
    };
    let objects = repo.objects()?;
    for mut finding in std::mem::take(&mut verdict.findings) {
        let is_timely = finding.probe.is_some()
            || is_still_open(&finding, earlier, order)
            || is_in_new_lines(&objects, &finding, &earlier.tree, &order.work.tree);
        if is_timely {
            verdict.findings.push(finding);
        } else {
            finding.kind = FindingKind::Unconfirmed;
            verdict.remarks.push(finding);
        }
    }
    Ok(())
}

/// Whether `finding` may repeat one that no probe has shown to be mended, or one of Foreman's own.
fn is_still_open(finding: &Finding, earlier: &EarlierReview, order: &VerifierOrder) -> bool {
    let passes_now = |probe: &Probe| {
        let mut standing = order.probes.iter().map(|it| &it.probe);
        standing.any(|it| it.id == probe.id && it.passes())
    };
    let of_the_verifier = earlier.verdict.findings.iter();
    let unmended = of_the_verifier.filter(|it| !it.probe.as_deref().is_some_and(passes_now));
    let mut open = unmended.chain(&order.inspection.findings);
    open.any(|it| it.path().is_none() || finding.path().is_none() || it.path() == finding.path())
}

/// Whether `finding` is near a line that differs between the trees. One that names no place may be.
fn is_in_new_lines(objects: &Objects, finding: &Finding, old: &TreeId, new: &TreeId) -> bool {
    let Some(Location { path, line }) = finding.location() else {
        return old != new;
    };
    let (before, after) = (
        objects.entry(old, path.as_str()),
        objects.entry(new, path.as_str()),
    );
    if before.is_none() && after.is_none() {
        return old != new;
    }
    let (Some(old_text), Some(new_text)) = (objects.text(before), objects.text(after)) else {
        return before != after;
    };
    let hunks = hunks(&lines_of(&old_text), &lines_of(&new_text));
    // Line 1 stands for the whole file.
    let is_near = |hunk: &Hunk| {
        line == 1 || (hunk.new.start < line + NEAR_LINES && line <= hunk.new.end + NEAR_LINES)
    };
    hunks.iter().any(is_near)
}
