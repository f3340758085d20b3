//! All that is known about one tree, a state of the files, as the input of the gates.
//!
//! `verify` is the user's test command. The *judge* answers yes/no questions about the run, and the
//! *verifier* is the agent that reviews the work. A *finding* is something suspect in the change, which
//! the verifier *clears* by saying why it is no fault. A *proof* is a test that fails on the old code and
//! passes on the tree, and a *probe* is a script with which a verifier showed a claim.

use crate::{
    model::{
        Answers, Evidence, Finding, FindingKind, Gate, Inspection, NotRun, Proof, QuestionId,
        RunConfig, Start, TellWorker, TreeState, UnrunFiles, VerifierVerdict, VerifyResult,
        VerifyRun,
    },
    policy::{reply_class::ReplyClass, standing_probes::StandingProbes},
    secrets::Redacted,
};

/// All that is known about one tree. What has not been found out yet is `None`.
#[derive(Clone)]
pub struct Facts<'a> {
    pub work: &'a TreeState,
    /// The warnings that have had enough high answers in a row (two by default), each with its
    /// probability.
    pub confirmed_warnings: Vec<(&'a QuestionId, f64)>,
    /// The warnings that have had one high answer, and wait for a second.
    pub pending_warnings: Vec<&'a QuestionId>,
    /// Whether the worker gave a reply that the judge should read for work left undone.
    pub has_reply_to_check: bool,
    /// What the judge made of that reply.
    pub reply: Option<ReplyClass>,
    /// How `verify` came out before the work, if it ran there.
    pub baseline: Option<&'a VerifyResult>,
    /// The result of `verify`, and the findings of Foreman's own checks.
    pub inspection: Option<&'a Inspection>,
    /// The judge's latest answers about this tree.
    pub answers: Option<&'a Answers>,
    /// The result of the search for a proof.
    pub proof: Option<&'a Proof>,
    /// The verifier's pass or rejection of this tree.
    pub verdict: Option<&'a VerifierVerdict>,
    /// Whether a verifier has given a verdict since the turn ended, or has used up its tries.
    pub verifier_has_run: bool,
    /// The probes of all reviews so far, with their results on this tree.
    pub probes: &'a StandingProbes,
}

impl<'a> Facts<'a> {
    pub fn has_changes(&self) -> bool {
        self.work.files > 0
    }

    pub fn verify_run(&self) -> Option<&'a VerifyRun> {
        self.inspection?.verify.as_ref()
    }

    pub fn verify_passed(&self) -> bool {
        self.verify_run().is_some_and(|run| run.exit.passed())
    }

    /// Whether `verify` fails, but only in tests that failed before the work too, and
    /// `allow-failing-baseline` lets a verifier accept that.
    pub fn has_allowed_failures(&self, start: &Start) -> bool {
        start.settings.allow_failing_baseline
            && self
                .verify_run()
                .is_some_and(VerifyRun::has_only_allowable_failures)
    }

    /// Whether `verify` fails, and shows no failure that it did not show before the work.
    ///
    /// This is looser than what `allow-failing-baseline` demands, since it lets no work finish:
    /// where no test is named, the same exit status is enough.
    pub fn fails_as_the_base_did(&self) -> bool {
        let (Some(run), Some(base)) = (self.verify_run(), self.baseline) else {
            return false;
        };
        let has_no_new_failure = match (&run.tests, &base.tests) {
            (Some(now), Some(before)) if now.failed == 0 => before.failed == 0,
            (Some(now), Some(before)) => {
                now.failed <= before.failed
                    && now.failing.iter().all(|test| before.failing.contains(test))
            }
            (None, None) => true,
            (Some(_), None) | (None, Some(_)) => false,
        };
        run.has_only_old_failures || (run.at_base == Some(run.exit) && has_no_new_failure)
    }

    /// Why `verify` was not run, if it should have been.
    pub fn not_run(&self) -> Option<&'a NotRun> {
        self.inspection?.not_run.as_ref()
    }

    /// Why `verify` was not run, if the work has broken the install or `reset`.
    pub fn broken_preparation(&self) -> Option<&'a NotRun> {
        self.not_run().filter(|it| it.is_for_the_worker())
    }

    pub fn is_proven(&self) -> bool {
        let has_a_proof = self.proof.is_some_and(|proof| proof.proven);
        (has_a_proof || self.is_proven_by_a_probe()) && !self.may_pass_without_code()
    }

    pub fn is_proven_by_a_probe(&self) -> bool {
        let breaks_verify = |run: &VerifyRun| !run.exit.passed() && !run.has_only_old_failures;
        self.verdict.is_some_and(VerifierVerdict::has_a_proof)
            && !self.verify_run().is_some_and(breaks_verify)
    }

    /// Whether a probe fails that the worker has not disputed.
    pub fn has_a_probe_for_the_worker(&self) -> bool {
        !self.probes.failing_for_the_worker().is_empty()
    }

    /// Whether a check turned green without a change to the code, and no verifier has said that this
    /// is right. The change may be to the check itself, so until then it proves nothing.
    pub fn may_pass_without_code(&self) -> bool {
        let findings = self.findings_of_kind(FindingKind::PassedWithoutCode);
        findings.iter().any(|it| self.reason_to_clear(it).is_none())
    }

    pub fn verifier_passed(&self) -> bool {
        self.verdict.is_some_and(|verdict| verdict.pass)
    }

    /// The changed files that `verify` was not seen to run, if that leaves the work unchecked.
    pub fn unrun(&self) -> Option<&'a UnrunFiles> {
        self.proof?.unrun.as_ref()
    }

    /// The strongest evidence that there is for the work.
    pub fn evidence(&self) -> Option<Evidence> {
        if self.is_proven() {
            Some(Evidence::Proven)
        } else if self.verify_passed() && self.unrun().is_none() {
            Some(Evidence::Checked)
        } else if self.verifier_passed() {
            Some(Evidence::Reviewed)
        } else {
            None
        }
    }

    /// What Foreman's own checks found, as opposed to the verifier.
    pub fn own_findings(&self) -> &'a [Finding] {
        self.inspection
            .map_or(&[], |inspection| &inspection.findings)
    }

    /// The verifier's reasons to reject this tree, or else the earlier faults that it still has.
    pub fn verifier_findings(&self) -> Vec<Finding> {
        match self.verdict {
            Some(verdict) => verdict.findings.clone(),
            None => self.probes.failing(),
        }
    }

    /// The findings of Foreman's own checks that `gate` is about.
    pub fn findings_for(&self, gate: Gate) -> Vec<&'a Finding> {
        self.own_findings()
            .iter()
            .filter(|finding| finding.treatment().gate == Some(gate))
            .collect()
    }

    pub fn findings_of_kind(&self, kind: FindingKind) -> Vec<&'a Finding> {
        let findings = self.own_findings().iter();
        findings.filter(|finding| finding.kind == kind).collect()
    }

    /// The verifier's reason why `finding` is no fault, if it gave one.
    pub fn reason_to_clear(&self, finding: &Finding) -> Option<&'a Redacted> {
        self.verdict?.reason_to_clear(finding)
    }

    /// The findings of `gate` that the worker should hear of before a verifier or a person does.
    pub fn findings_for_the_worker(&self, gate: Gate, config: &RunConfig) -> Vec<&'a Finding> {
        let mut findings = self.findings_for(gate);
        findings.retain(|finding| match finding.treatment().tell_worker {
            TellWorker::Always | TellWorker::Once => true,
            TellWorker::OnceWithoutVerifier => !config.require_verifier,
            TellWorker::Never => false,
        });
        findings
    }

    /// The findings that the worker is told of when `Gate::Tests`, titled "No open finding", fails.
    pub fn open_findings(&self, config: &RunConfig) -> OpenFindings<'a> {
        let (untidy, mut suspicious): (Vec<_>, Vec<_>) = self
            .findings_for_the_worker(Gate::Tests, config)
            .into_iter()
            .partition(|finding| finding.treatment().is_untidiness);
        // The packages in a virtual environment draw findings of their own, which go when it does.
        suspicious.retain(|finding| !untidy.iter().any(|litter| is_inside(finding, litter)));
        OpenFindings { suspicious, untidy }
    }
}

/// The findings of the gate "No open finding", divided by what the worker is asked to do.
pub struct OpenFindings<'a> {
    /// Changes that can make the checks pass without the job being done, to be undone.
    pub suspicious: Vec<&'a Finding>,
    /// Files that were left behind, to be deleted.
    pub untidy: Vec<&'a Finding>,
}

impl OpenFindings<'_> {
    pub fn are_only_untidy(&self) -> bool {
        self.suspicious.is_empty() && !self.untidy.is_empty()
    }
}

/// Whether `finding` is in the file or directory that `outer` names. The path of a directory ends
/// in `/`.
fn is_inside(finding: &Finding, outer: &Finding) -> bool {
    match (finding.path(), outer.path()) {
        (Some(path), Some(outer)) => {
            path == outer || (outer.ends_with('/') && path.starts_with(outer.as_str()))
        }
        _ => false,
    }
}
