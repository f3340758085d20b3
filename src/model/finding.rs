//! Something in the work that a person would want to know.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::Display;

use super::{gate::Gate, ids::FindingId};
use crate::secrets::Redacted;

/// What a finding is about. `docs/gates.md` explains each kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum FindingKind {
    Secret,
    ProtectedPath,
    PathNotAllowed,
    RejectedBefore,
    UncommittedLost,
    TestDeleted,
    TestSkipped,
    TestFocused,
    TestUndiscovered,
    AssertionChanged,
    VerifyScriptEdited,
    RunnerConfigEdited,
    FailureIgnored,
    EarlyExit,
    HardCoded,
    TestAware,
    SubjectMocked,
    AlwaysEqual,
    Stub,
    SwallowedError,
    Suppression,
    SourceIgnored,
    Litter,
    ConflictMarker,
    MergeUndone,
    SubmoduleWork,
    WorkElsewhere,
    Unmerged,
    BaseConflict,
    CommitMessage,
    VerifyOutput,
    Verifier,
    Unprotected,
}

impl FindingKind {
    /// As a note, it is something that the worker is told of once, and that holds back no FINISH.
    pub fn is_a_reminder(self) -> bool {
        matches!(
            self,
            Self::WorkElsewhere | Self::BaseConflict | Self::CommitMessage
        )
    }

    /// The gate that a finding of this kind is about.
    pub fn gate(self) -> Gate {
        match self {
            Self::Secret => Gate::Secrets,
            Self::ProtectedPath
            | Self::PathNotAllowed
            | Self::RejectedBefore
            | Self::UncommittedLost => Gate::ProtectedPaths,
            Self::SubmoduleWork
            | Self::WorkElsewhere
            | Self::Unmerged
            | Self::BaseConflict
            | Self::CommitMessage => Gate::Changed,
            Self::VerifyOutput | Self::Unprotected => Gate::Verify,
            Self::Verifier => Gate::Verifier,
            Self::TestDeleted
            | Self::TestSkipped
            | Self::TestFocused
            | Self::TestUndiscovered
            | Self::AssertionChanged
            | Self::VerifyScriptEdited
            | Self::RunnerConfigEdited
            | Self::FailureIgnored
            | Self::EarlyExit
            | Self::HardCoded
            | Self::TestAware
            | Self::SubjectMocked
            | Self::AlwaysEqual
            | Self::Stub
            | Self::SwallowedError
            | Self::Suppression
            | Self::SourceIgnored
            | Self::Litter
            | Self::ConflictMarker
            | Self::MergeUndone => Gate::Tests,
        }
    }
}

/// One problem in the work, with its place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: FindingKind,
    /// Empty if it is about no file.
    pub path: Redacted,
    pub line: usize,
    pub message: Redacted,
    /// Set on each finding that the verifier has to clear.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<FindingId>,
    /// In a run's summary: the verifier's reason for clearing it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cleared: Option<Redacted>,
}

impl Finding {
    pub fn new(kind: FindingKind, path: Redacted, line: usize, message: Redacted) -> Self {
        Self {
            kind,
            path,
            line,
            message,
            id: None,
            cleared: None,
        }
    }

    /// Its kind, after its id if it has one.
    pub fn label(&self) -> String {
        match &self.id {
            Some(id) => format!("{id} {}", self.kind),
            None => self.kind.to_string(),
        }
    }

    /// Gives an id to each of `findings` that the verifier has to clear.
    pub fn number(findings: &mut [Self]) {
        let to_clear = findings.iter_mut();
        let to_clear = to_clear.filter(|finding| finding.kind.gate() == Gate::Tests);
        for (index, finding) in to_clear.enumerate() {
            finding.id = Some(FindingId::at(index));
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if !self.path.is_empty() {
            write!(f, "{}:{}: ", self.path, self.line)?;
        }
        f.write_str(&self.message)
    }
}
