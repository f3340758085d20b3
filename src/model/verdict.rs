//! What the verifier, a model that reads the work, concluded.

use serde::{Deserialize, Serialize};

use super::{
    agent::AgentError,
    finding::Finding,
    ids::{FindingId, TreeId, TurnId},
};
use crate::secrets::Redacted;

/// The verifier's verdict on one tree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct VerifierVerdict {
    pub pass: bool,
    /// Its reasons to reject the work.
    pub findings: Vec<Finding>,
    #[serde(default)]
    pub cleared: Vec<Clearance>,
    #[serde(default)]
    pub requirements: Vec<Requirement>,
    /// For a pull request, as is `description`, which is Markdown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<Redacted>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<Redacted>,
}

impl VerifierVerdict {
    /// Why `finding` is no fault. Only a verdict that passes the work clears anything.
    pub fn reason_to_clear(&self, finding: &Finding) -> Option<&Redacted> {
        let id = finding.id.as_ref().filter(|_| self.pass)?;
        let clearance = self.cleared.iter().find(|clearance| clearance.id == *id)?;
        Some(&clearance.reason)
    }
}

/// The verifier's word that one of Foreman's findings is no fault.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Clearance {
    pub id: FindingId,
    pub reason: Redacted,
}

/// One thing that the job asks for, as the verifier reads it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Requirement {
    pub text: Redacted,
    pub met: bool,
    /// A test that the verifier cites for it.
    pub test: Option<Redacted>,
    /// Foreman saw that test pass. It cannot, if there are no results for single tests.
    pub test_passed: bool,
    /// A place in the work that the verifier cites for it, as `path:line`.
    pub line: Option<Redacted>,
}

/// One turn of the verifier, with its verdict or the reason that it gave none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VerifierRun {
    pub turn: TurnId,
    pub tree: TreeId,
    pub verdict: Option<VerifierVerdict>,
    pub error: Option<Redacted>,
    /// Set if the agent itself failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<AgentError>,
}
