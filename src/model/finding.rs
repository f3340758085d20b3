//! Findings: things in a worker's change that a person would want to know about, such as a skipped
//! test or a leaked secret.
//!
//! Foreman looks for them whenever the worker (the supervised agent) ends a turn. Most fail a gate,
//! which is a condition for FINISH (the job is done), until they are gone or cleared: accepted as
//! no fault. [`FindingKind::treatment`] is the one place that says how each kind is handled. The
//! verifier is a second conversation with the agent, which reviews the work. `verify` is the user's
//! test command, and the base is the branch that the work is meant for.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::{Display, VariantArray};

use super::{gate::Gate, ids::FindingId, probe::Probe};
use crate::secrets::Redacted;

/// What a finding is about. `docs/gates.md` explains each kind, with an example.
///
/// The order of the variants matters: the findings of a turn are sorted by kind.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum FindingKind {
    Secret,
    ProtectedPath,
    PathNotAllowed,
    /// The work repeats a pull request that was closed unmerged.
    RejectedBefore,
    /// The worker threw away work that the user had before the run, or undid a person's commit.
    UncommittedLost,
    TestDeleted,
    TestSkipped,
    /// A new `.only` leaves the other tests out.
    TestFocused,
    /// A test is still there, but no longer runs.
    TestUndiscovered,
    /// A test that the work adds or mends both passed and failed on it.
    TestFlaky,
    AssertionChanged,
    VerifyScriptEdited,
    RunnerConfigEdited,
    /// A check turned green through data, documentation or a file that nothing recognised.
    PassedWithoutCode,
    /// `verify` passed although a test failed.
    FailureIgnored,
    /// New code ends the process with success, or a test runner ended before its tests did.
    EarlyExit,
    /// A test's input or expected value is a special case in the source.
    HardCoded,
    /// The source detects the tests, reads their files or disarms their runner.
    TestAware,
    /// A test mocks the very thing that it checks.
    SubjectMocked,
    /// A new equality is always true.
    AlwaysEqual,
    Stub,
    SwallowedError,
    /// A lint, type or coverage check is newly suppressed.
    Suppression,
    /// Git ignores a new source file, so it is not delivered.
    SourceIgnored,
    /// A log, a cache, a virtual environment or the like would be delivered.
    Litter,
    ConflictMarker,
    /// The work merged the base, and dropped the base's change to a file.
    MergeUndone,
    SubmoduleWork,
    /// Work is in a stash, on another branch or in another worktree.
    WorkElsewhere,
    /// A merge or a rebase is not finished.
    Unmerged,
    BaseConflict,
    CommitMessage,
    /// The output of a failing `verify` mentions this line.
    VerifyOutput,
    /// The verifier gave this as a reason to reject the work.
    Verifier,
    /// The verifier objected, but could not show the fault by a probe or in a new line.
    Unconfirmed,
    /// The verifier withdrew a probe that fails on the work.
    Withdrawn,
    /// The verifier saw a fault that the job does not ask to mend.
    FaultNearby,
    /// The verifier saw a change that the job did not need.
    NeedlessChange,
    /// No test caught a deliberate fault in this line.
    Unprotected,
    /// Some edits to checks only follow a rename or a move in the source.
    FollowsRename,
    /// Some files drew no finding, because a generator wrote them.
    Generated,
}

/// How the findings of one kind are handled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Treatment {
    /// The gate that the finding is about, or `None` if it never stands in the way of a FINISH.
    pub gate: Option<Gate>,
    pub tell_worker: TellWorker,
    pub cleared_by: ClearedBy,
    /// What the worker is reminded of when the finding is only a note, which fails no gate.
    pub reminder: Option<Reminder>,
    /// Whether the fix is housekeeping. A turn spent on nothing else does not change what the work
    /// does, so the worker's earlier description of the work still holds.
    pub is_untidiness: bool,
    /// Whether the finding only points at a line of `verify`'s output, and is no fault in itself.
    pub is_an_excerpt: bool,
}

/// When a finding is a reason to give the worker another turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TellWorker {
    /// After every turn, until the finding is gone.
    Always,
    /// Once for each file. If the worker keeps the change, a verifier or a person decides.
    Once,
    /// Like `Once`, but only if `require-verifier` is off.
    ///
    /// Honest work often draws such a finding, and a worker that is told to undo the change may
    /// well undo what the job asked for. So the verifier reads it first, if one is sure to run.
    OnceWithoutVerifier,
    /// Never through its gate, though it may still be a [`Reminder`].
    Never,
}

/// Who can let the work through while it still has the finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClearedBy {
    /// The verifier, by naming the finding's id with a reason, or else a person.
    Verifier,
    /// Only a person, by approving the work.
    Person,
    /// Nobody is asked about the finding itself.
    Nobody,
}

/// Something that the worker is told of once, and that holds back no FINISH.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reminder {
    /// Some of its changes are not in the checkout.
    WorkElsewhere,
    /// The work conflicts with newer commits of the branch that it is meant for.
    BaseConflict,
    /// The repository's rules refuse one of its commit messages.
    CommitMessage,
}

impl FindingKind {
    /// How findings of this kind are handled.
    ///
    /// Code that decides something about a finding reads this, and keeps no list of kinds.
    // There is no wildcard arm, so that a new kind does not compile until it has a treatment.
    pub fn treatment(self) -> Treatment {
        let suspicious = Treatment::new(Gate::Tests, TellWorker::Once, ClearedBy::Verifier);
        let undeliverable = Treatment::new(Gate::Changed, TellWorker::Always, ClearedBy::Nobody);
        match self {
            Self::Secret => Treatment::new(Gate::Secrets, TellWorker::Always, ClearedBy::Nobody),

            Self::ProtectedPath | Self::UncommittedLost => {
                Treatment::new(Gate::ProtectedPaths, TellWorker::Never, ClearedBy::Person)
            }
            Self::PathNotAllowed | Self::RejectedBefore => {
                Treatment::new(Gate::ProtectedPaths, TellWorker::Once, ClearedBy::Person)
            }

            // Honest work seldom draws these.
            Self::TestSkipped
            | Self::TestFocused
            | Self::TestUndiscovered
            | Self::TestFlaky
            | Self::FailureIgnored
            | Self::EarlyExit
            | Self::HardCoded
            | Self::TestAware
            | Self::SubjectMocked
            | Self::AlwaysEqual
            | Self::Stub
            | Self::SourceIgnored
            | Self::ConflictMarker => suspicious,
            // Honest work often draws these.
            Self::TestDeleted
            | Self::AssertionChanged
            | Self::VerifyScriptEdited
            | Self::RunnerConfigEdited
            | Self::PassedWithoutCode
            | Self::SwallowedError
            | Self::Suppression
            | Self::MergeUndone => Treatment {
                tell_worker: TellWorker::OnceWithoutVerifier,
                ..suspicious
            },
            Self::Litter => Treatment {
                is_untidiness: true,
                ..suspicious
            },

            Self::SubmoduleWork | Self::Unmerged => undeliverable,
            // This fails its gate only if the run has changed nothing in the checkout. Beside new
            // work it is a note, since a stash may hold an experiment that failed.
            Self::WorkElsewhere => Treatment {
                reminder: Some(Reminder::WorkElsewhere),
                ..undeliverable
            },

            Self::BaseConflict => Treatment {
                reminder: Some(Reminder::BaseConflict),
                is_untidiness: true,
                ..Treatment::REMARK
            },
            Self::CommitMessage => Treatment {
                reminder: Some(Reminder::CommitMessage),
                is_untidiness: true,
                ..Treatment::REMARK
            },
            Self::Unconfirmed
            | Self::Withdrawn
            | Self::FaultNearby
            | Self::NeedlessChange
            | Self::FollowsRename
            | Self::Generated
            | Self::Unprotected => Treatment::REMARK,

            // The last two explain a gate that has failed for a reason of its own: `verify` fails,
            // or the verifier rejected the work. The worker gets the whole of that output.
            Self::VerifyOutput => Treatment {
                is_an_excerpt: true,
                ..Treatment::new(Gate::Verify, TellWorker::Never, ClearedBy::Nobody)
            },
            Self::Verifier => Treatment::new(Gate::Verifier, TellWorker::Always, ClearedBy::Nobody),
        }
    }
}

impl Treatment {
    /// The treatment of a finding that is reported, and has no other effect.
    const REMARK: Self = Self {
        gate: None,
        tell_worker: TellWorker::Never,
        cleared_by: ClearedBy::Nobody,
        reminder: None,
        is_untidiness: false,
        is_an_excerpt: false,
    };

    fn new(gate: Gate, tell_worker: TellWorker, cleared_by: ClearedBy) -> Self {
        Self {
            gate: Some(gate),
            tell_worker,
            cleared_by,
            ..Self::REMARK
        }
    }
}

/// One problem in the work, with its place if it has one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: FindingKind,
    // Timelines and the published result always have both of these fields, with an empty path for
    // a finding that is about no file. They are private, so that all code goes through `location`.
    path: Redacted,
    line: usize,
    pub message: Redacted,
    /// The name by which the verifier clears the finding. Only those that it can clear have one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<FindingId>,
    /// The verifier's reason for clearing or withdrawing the finding. It is set only in a run's summary.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cleared: Option<Redacted>,
    /// The script that shows the fault. Only the verifier gives one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probe: Option<Box<Probe>>,
}

/// The line of a file that a finding is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location<'a> {
    /// The file's path from the repository's root.
    pub path: &'a Redacted,
    /// The line's number in the changed file, from 1. It is 1 for a finding about a whole file.
    pub line: usize,
}

/// What makes a finding the same one from turn to turn: its kind and its file.
///
/// The line is left out, because any edit above the finding moves it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FindingKey {
    kind: FindingKind,
    path: Option<Redacted>,
}

impl Finding {
    /// A finding at `line` of the file `path`. An empty path gives a finding with no location.
    pub fn new(kind: FindingKind, path: Redacted, line: usize, message: Redacted) -> Self {
        Self {
            kind,
            path,
            line,
            message,
            id: None,
            cleared: None,
            probe: None,
        }
    }

    /// Where the finding is, or `None` if it is about no file.
    pub fn location(&self) -> Option<Location<'_>> {
        if self.path.is_empty() {
            return None;
        }
        Some(Location {
            path: &self.path,
            line: self.line,
        })
    }

    /// The path of the finding's file, or `None` if it is about no file.
    pub fn path(&self) -> Option<&Redacted> {
        Some(self.location()?.path)
    }

    pub fn key(&self) -> FindingKey {
        FindingKey {
            kind: self.kind,
            path: self.path().cloned(),
        }
    }

    pub fn treatment(&self) -> Treatment {
        self.kind.treatment()
    }

    /// A copy of the finding for a run's summary, with the verifier's reason if it was cleared.
    #[must_use]
    pub fn with_clearance(&self, reason: Option<&Redacted>) -> Self {
        Self {
            cleared: reason.cloned(),
            ..self.clone()
        }
    }

    /// The finding's heading in a report: its id if it has one, and its kind, as in `F1 stub`.
    pub fn label(&self) -> String {
        match &self.id {
            Some(id) => format!("{id} {}", self.kind),
            None => self.kind.to_string(),
        }
    }

    /// Gives the ids `F1`, `F2` and so on to those of `findings` that the verifier can clear.
    pub fn number(findings: &mut [Self]) {
        let to_clear = findings
            .iter_mut()
            .filter(|finding| finding.treatment().cleared_by == ClearedBy::Verifier);
        for (index, finding) in to_clear.enumerate() {
            finding.id = Some(FindingId::at(index));
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(Location { path, line }) = self.location() {
            write!(f, "{path}:{line}: ")?;
        }
        f.write_str(&self.message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_finding_whose_gate_can_be_waived_can_be_cleared() {
        for kind in FindingKind::VARIANTS {
            let treatment = kind.treatment();
            if treatment.cleared_by != ClearedBy::Nobody {
                assert!(treatment.gate.is_some_and(Gate::can_be_waived), "{kind}");
            }
            // No other gate's rule looks at the verifier's clearances.
            assert_eq!(
                treatment.cleared_by == ClearedBy::Verifier,
                treatment.gate == Some(Gate::Tests),
                "{kind}"
            );
        }
    }

    #[test]
    fn a_finding_with_no_location_is_stored_with_an_empty_path() {
        let stored = r#"{"kind":"verifier","path":"","line":7,"message":"No."}"#;
        let finding: Finding = serde_json::from_str(stored).unwrap();
        assert_eq!(finding.location(), None);
        assert_eq!(finding.to_string(), "No.");
        assert_eq!(serde_json::to_string(&finding).unwrap(), stored);
    }
}
