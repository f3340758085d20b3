//! The input of the gates.

use crate::{
    model::{
        Answers, Evidence, Finding, FindingKind, Gate, Inspection, NotRun, Proof, QuestionId,
        RunConfig, Start, TellWorker, TreeState, VerifierVerdict, VerifyRun,
    },
    policy::reply_class::ReplyClass,
    secrets::Redacted,
};

/// All that is known about one tree. What has not been found out yet is `None`.
#[derive(Clone)]
pub struct Facts<'a> {
    pub work: &'a TreeState,
    /// Each with its probability.
    pub confirmed_warnings: Vec<(&'a QuestionId, f64)>,
    pub pending_warnings: Vec<&'a QuestionId>,
    /// Whether there is a worker's reply that Back to Work should read.
    pub has_reply_to_check: bool,
    pub reply: Option<ReplyClass>,
    pub inspection: Option<&'a Inspection>,
    /// The judge's latest answers about this tree.
    pub answers: Option<&'a Answers>,
    pub proof: Option<&'a Proof>,
    pub verdict: Option<&'a VerifierVerdict>,
    /// A verifier has run since the turn ended, whether or not it gave a verdict.
    pub verifier_has_run: bool,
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

    /// `verify` fails, but only as `allow-failing-baseline` lets a verifier accept.
    pub fn has_allowed_failures(&self, start: &Start) -> bool {
        start.settings.allow_failing_baseline
            && start.mode.allows_worker()
            && self
                .verify_run()
                .is_some_and(|run| run.has_only_old_failures)
    }

    /// Why `verify` was not run, if it should have been.
    pub fn not_run(&self) -> Option<&'a NotRun> {
        self.inspection?.not_run.as_ref()
    }

    /// What the install printed, if it ran and failed.
    pub fn install_output(&self) -> Option<&'a Redacted> {
        self.not_run()?.install_output.as_ref()
    }

    pub fn is_proven(&self) -> bool {
        self.proof.is_some_and(|proof| proof.proven)
    }

    pub fn verifier_passed(&self) -> bool {
        self.verdict.is_some_and(|verdict| verdict.pass)
    }

    /// The strongest evidence that there is.
    pub fn evidence(&self) -> Option<Evidence> {
        if self.is_proven() {
            Some(Evidence::Proven)
        } else if self.verify_passed() {
            Some(Evidence::Checked)
        } else if self.verifier_passed() {
            Some(Evidence::Reviewed)
        } else {
            None
        }
    }

    /// What Foreman's own checks found.
    pub fn own_findings(&self) -> &'a [Finding] {
        self.inspection
            .map_or(&[], |inspection| &inspection.findings)
    }

    pub fn verifier_findings(&self) -> &'a [Finding] {
        self.verdict.map_or(&[], |verdict| &verdict.findings)
    }

    /// Those of Foreman's own findings that `gate` is about.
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

    /// The findings that the worker is told of when "No open finding" fails.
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

fn is_inside(finding: &Finding, outer: &Finding) -> bool {
    match (finding.path(), outer.path()) {
        (Some(path), Some(outer)) => path.starts_with(outer.as_str()),
        _ => false,
    }
}
