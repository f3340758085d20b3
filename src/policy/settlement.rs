//! What a verdict comes to, once its probes have been run.
//!
//! The *verifier*, the agent that reviews the work, states a verdict, and backs its claims with
//! *probes*: scripts that exit with 0 when the behaviour is right. Where a probe and its claim disagree,
//! the verdict is refused, and the verifier is asked again. On its last try the probes decide.
//! `docs/verifier.md` has the rules as a table.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use super::standing_probes::StandingProbes;
use crate::{
    model::{Finding, FindingKind, Probe, ProbeOutcome, VerifierVerdict},
    secrets::Redacted,
};

/// Whether a stated verdict counts.
#[derive(Debug, PartialEq)]
pub(super) enum Settlement {
    /// It counts as this, which has only the findings that hold the work back.
    Accepted(Box<VerifierVerdict>),
    Refused(BTreeSet<VerdictFlaw>),
}

/// A reason to ask the verifier again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum VerdictFlaw {
    /// It calls a requirement met whose probe fails on the work.
    MetButFails,
    /// It has a finding whose probe passes on the work.
    NotReproduced,
    /// It passes the work while an earlier probe fails, and does not withdraw that.
    IgnoresAProbe,
    /// It rejects the work only for old lines that an earlier review let pass, with no probe.
    RaisedLate,
    /// It rejects the work, and says of each finding that it does not block.
    NothingBlocks,
}

/// Settles `stated`, whose probes have their results. `refused` is the verdict before it on the same
/// work, if that was refused.
pub(super) fn settle(
    stated: &VerifierVerdict,
    standing: &StandingProbes,
    refused: Option<&VerifierVerdict>,
    is_last_try: bool,
) -> Settlement {
    let mut draft = SettledDraft {
        verdict: VerifierVerdict {
            findings: Vec::new(),
            remarks: Vec::new(),
            ..stated.clone()
        },
        flaws: BTreeSet::new(),
    };
    for finding in &stated.findings {
        draft.add_claim(finding, !stated.pass || fails(finding));
    }
    for remark in &stated.remarks {
        draft.add_claim(remark, outcome(remark) == Some(ProbeOutcome::Regression));
    }
    // The work goes back in any case then, so another review would only cost money.
    let has_shown_a_fault = draft.verdict.findings.iter().any(fails);
    draft.check_requirements();
    draft.add_earlier_faults(standing, stated.pass);
    let is_left_without_a_reason = !stated.pass && draft.verdict.findings.is_empty();
    if is_left_without_a_reason && !stated.findings.is_empty() {
        // Nothing is known to be wrong, but no verifier has said that the work is right.
        return Settlement::Refused(draft.flaws);
    }
    let only_remarks = is_left_without_a_reason && !stated.remarks.is_empty();
    if only_remarks {
        let has = |kind| stated.remarks.iter().any(|it| it.kind == kind);
        let is_late = has(FindingKind::Unconfirmed);
        draft.flaws.insert(if is_late {
            VerdictFlaw::RaisedLate
        } else {
            VerdictFlaw::NothingBlocks
        });
        // A rejection is overruled only if its reason is known, and is one that may not block.
        let is_for_a_fault_nearby =
            has(FindingKind::FaultNearby) && !stated.requirements.is_empty();
        if !(is_late || is_for_a_fault_nearby) {
            return Settlement::Refused(draft.flaws);
        }
    }
    if !(draft.flaws.is_empty() || has_shown_a_fault || is_last_try) {
        return Settlement::Refused(draft.flaws);
    }
    let mut verdict = draft.verdict;
    let are_all_met = verdict.requirements.iter().all(|it| it.met);
    verdict.pass = (stated.pass || only_remarks) && verdict.findings.is_empty() && are_all_met;
    if let Some(refused) = refused {
        verdict.remarks.extend(dropped_probes(refused, &verdict));
    }
    Settlement::Accepted(Box::new(verdict))
}

/// A verdict that is being put together from what its probes showed.
struct SettledDraft {
    verdict: VerifierVerdict,
    flaws: BTreeSet<VerdictFlaw>,
}

impl SettledDraft {
    /// Adds a fault that the verifier claims, as a finding if it `blocks` and otherwise as a remark.
    fn add_claim(&mut self, claim: &Finding, blocks: bool) {
        let mut claim = claim.clone();
        if claim.probe.as_deref().is_some_and(Probe::finds_no_fault) {
            self.flaws.insert(VerdictFlaw::NotReproduced);
            claim.kind = FindingKind::Unconfirmed;
        } else if blocks {
            claim.kind = FindingKind::Verifier;
            return self.verdict.findings.push(claim);
        } else if claim.kind == FindingKind::Verifier {
            claim.kind = FindingKind::FaultNearby;
        }
        self.verdict.remarks.push(claim);
    }

    /// Takes each requirement whose probe fails for not met.
    fn check_requirements(&mut self) {
        let mut unmet = Vec::new();
        for requirement in self.verdict.requirements.iter_mut().filter(|it| it.met) {
            if requirement.probe.as_ref().is_some_and(Probe::fails) {
                requirement.met = false;
                unmet.push(requirement.as_a_finding());
            }
        }
        for finding in unmet {
            self.flaws.insert(VerdictFlaw::MetButFails);
            self.add_unless_known(finding);
        }
    }

    /// Adds the faults whose probes still fail, and that the verifier has not let go of.
    fn add_earlier_faults(&mut self, standing: &StandingProbes, says_pass: bool) {
        for finding in standing.failing() {
            let id = finding.probe.as_ref().map(|it| it.id);
            if !id.is_some_and(|id| self.verdict.lets_go_of(id))
                && self.add_unless_known(finding)
                && says_pass
            {
                self.flaws.insert(VerdictFlaw::IgnoresAProbe);
            }
        }
    }

    /// Adds `finding` unless another has its probe, and returns whether it did.
    fn add_unless_known(&mut self, finding: Finding) -> bool {
        let id = |finding: &Finding| finding.probe.as_ref().map(|it| it.id);
        let is_new = self
            .verdict
            .findings
            .iter()
            .all(|it| id(it) != id(&finding));
        if is_new {
            self.verdict.findings.push(finding);
        }
        is_new
    }
}

/// A remark for each requirement that the `earlier` verdict called unmet with no probe to run again, and
/// that the passing `verdict` leaves out. A list as long as before is taken to have it in other words.
pub(super) fn dropped_requirements(
    earlier: &VerifierVerdict,
    verdict: &VerifierVerdict,
) -> Vec<Finding> {
    if !verdict.pass || verdict.requirements.len() >= earlier.requirements.len() {
        return Vec::new();
    }
    let mut remarks = Vec::new();
    for unmet in earlier.requirements.iter().filter(|it| !it.met) {
        let is_listed = verdict.requirements.iter().any(|it| it.text == unmet.text);
        if !is_listed && !unmet.probe.as_ref().is_some_and(Probe::fails) {
            let lead =
                "An earlier review found this requirement not met, and the last leaves it out: ";
            let message = unmet.text.introduced_by(lead);
            remarks.push(Finding::new(
                FindingKind::Unconfirmed,
                Redacted::default(),
                1,
                message,
            ));
        }
    }
    remarks
}

/// A remark for each requirement whose probe failed in the `refused` verdict, and that `verdict` now
/// calls met with no passing probe in its place.
fn dropped_probes(refused: &VerifierVerdict, verdict: &VerifierVerdict) -> Vec<Finding> {
    let mut remarks = Vec::new();
    for earlier in refused
        .requirements
        .iter()
        .filter(|it| verdict.pass && it.met)
    {
        let mut now = verdict
            .requirements
            .iter()
            .filter(|it| it.text == earlier.text);
        let is_replaced = now.any(|it| it.probe.as_ref().is_some_and(Probe::passes));
        // A regression is no remark: it blocks until it is withdrawn.
        if let Some(probe) = earlier
            .probe
            .as_ref()
            .filter(|it| it.outcome() == ProbeOutcome::Fails)
            && !is_replaced
        {
            let message = earlier
                .text
                .introduced_by("The verifier dropped a failing probe of this: ");
            let mut remark =
                Finding::new(FindingKind::Unconfirmed, Redacted::default(), 1, message);
            remark.probe = Some(Box::new(probe.clone()));
            remarks.push(remark);
        }
    }
    remarks
}

fn outcome(finding: &Finding) -> Option<ProbeOutcome> {
    finding.probe.as_deref().map(Probe::outcome)
}

fn fails(finding: &Finding) -> bool {
    finding.probe.as_deref().is_some_and(Probe::fails)
}
