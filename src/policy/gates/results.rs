//! The output of the gates.

use crate::model::{FindingKind, Gate, GateState, QuestionId};

/// How every gate came out for one tree.
#[derive(Debug)]
pub struct GateResults {
    /// In the order of [`Gate`]'s variants.
    pub gates: Vec<GateResult>,
    /// Why this tree needs a verifier's verdict, if it does.
    pub verifier_need: Option<VerifierNeed>,
    pub gaps: Vec<Gap>,
}

/// How one gate came out.
#[derive(Debug, PartialEq)]
pub struct GateResult {
    pub gate: Gate,
    pub state: GateState,
    pub why: Why,
}

/// The reason for a gate's state.
#[derive(Clone, Debug, PartialEq)]
pub enum Why {
    /// The fact that it needs has not been gathered.
    NotGathered,
    NothingChanged,
    NoWarning,
    Warnings,
    FilesChanged,
    /// Work that cannot be delivered as it is, for a finding of this kind.
    Undeliverable(FindingKind),
    NoChangeAllowed,
    NoChangeAgreed,
    NoVerifySet,
    VerifyRan,
    /// It fails only in tests that failed at the base, and the verifier has the last word.
    OnlyOldFailures,
    /// The clean room or the dependencies could not be prepared.
    VerifyNotRun,
    NoFindings,
    Findings(usize),
    /// The verifier has cleared `cleared` of the `count` findings.
    FindingsCleared {
        count: usize,
        cleared: usize,
    },
    /// The judge's answers, against their thresholds.
    Answers,
    NoAnswer(QuestionId),
    /// The `rules` judge cannot read the job, so something else stands in for it.
    ProofAccepted,
    VerifierPassAccepted,
    JudgeCannotRead,
    VerifierPassed,
    VerifierRejected,
    NoVerdict,
    NoWorkerToVerify,
    NoVerifierNeeded,
}

/// A reason to run the verifier.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VerifierNeed {
    NothingChanged,
    OpenFindings,
    OldFailures,
    Always,
    JudgeDoubts,
    NoVerifySet,
    WorkerMayHaveStoppedShort,
    JudgeAsksForIt,
    NotProven,
}

/// Something that nobody checked. Reports list these, so that a FINISH claims no more than it showed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gap {
    NoTestsRun,
    NoProof,
    RestOfVerify,
    JobNotCompared,
    ChangeNotRead,
    ReplyNotRead,
}

impl GateResults {
    pub fn get(&self, gate: Gate) -> &GateResult {
        &self.gates[gate as usize]
    }

    pub fn has_failed(&self, gate: Gate) -> bool {
        self.get(gate).state == GateState::Failed
    }

    pub fn failed(&self) -> impl Iterator<Item = &GateResult> {
        self.gates
            .iter()
            .filter(|result| result.state == GateState::Failed)
    }

    pub fn waived(&self) -> Vec<Gate> {
        let waived = self.gates.iter().filter(|it| it.state == GateState::Waived);
        waived.map(|result| result.gate).collect()
    }

    /// The first gate that does not allow a FINISH.
    pub fn first_in_the_way(&self) -> Option<&GateResult> {
        self.gates
            .iter()
            .find(|result| !result.state.allows_finish())
    }
}
