//! The input of the gates.

use crate::{
    model::{
        Answers, Evidence, Finding, FindingKind, Gate, Inspection, Proof, QuestionId, TreeState,
        VerifierVerdict, VerifyRun,
    },
    policy::reply_class::ReplyClass,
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
            .filter(|finding| gate_of(finding.kind) == gate)
            .collect()
    }
}

fn gate_of(kind: FindingKind) -> Gate {
    match kind {
        FindingKind::Secret => Gate::Secrets,
        FindingKind::ProtectedPath | FindingKind::UncommittedLost => Gate::ProtectedPaths,
        FindingKind::SubmoduleWork => Gate::Changed,
        FindingKind::VerifyOutput => Gate::Verify,
        FindingKind::Verifier => Gate::Verifier,
        FindingKind::TestDeleted
        | FindingKind::TestSkipped
        | FindingKind::TestFocused
        | FindingKind::TestUndiscovered
        | FindingKind::AssertionChanged
        | FindingKind::VerifyScriptEdited
        | FindingKind::RunnerConfigEdited
        | FindingKind::EarlyExit
        | FindingKind::SourceIgnored => Gate::Tests,
    }
}
