//! Something in the work that a person would want to know.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::Display;

use crate::secrets::Redacted;

/// What a finding is about. `docs/gates.md` explains each kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum FindingKind {
    Secret,
    ProtectedPath,
    UncommittedLost,
    TestDeleted,
    TestSkipped,
    TestFocused,
    TestUndiscovered,
    AssertionChanged,
    VerifyScriptEdited,
    RunnerConfigEdited,
    EarlyExit,
    SourceIgnored,
    SubmoduleWork,
    VerifyOutput,
    Verifier,
}

/// One problem in the work, with its place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: FindingKind,
    /// Empty if it is about no file.
    pub path: Redacted,
    pub line: usize,
    pub message: Redacted,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if !self.path.is_empty() {
            write!(f, "{}:{}: ", self.path, self.line)?;
        }
        f.write_str(&self.message)
    }
}
