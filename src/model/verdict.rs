//! What the verifier concluded about the work.
//!
//! The verifier is a fresh conversation with the agent that did the job. It reads and tries the
//! change before the job counts as done. It passes or rejects one tree (a state of the files),
//! lists the job's requirements, and may clear findings: things that Foreman's own checks found
//! suspicious.

use serde::{Deserialize, Serialize};

use super::{
    agent::AgentError,
    finding::Finding,
    ids::{FindingId, TreeId, TurnId},
    probe::Probe,
};
use crate::secrets::Redacted;

/// The verifier's verdict on one tree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct VerifierVerdict {
    pub pass: bool,
    /// The verifier's reasons to reject the work.
    pub findings: Vec<Finding>,
    /// What else a person should know, such as a fault nearby. None of it blocks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<Finding>,
    /// The findings of Foreman's own checks that the verifier holds to be no fault.
    #[serde(default)]
    pub cleared: Vec<Clearance>,
    #[serde(default)]
    pub requirements: Vec<Requirement>,
    /// A title for the pull request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<Redacted>,
    /// A description for the pull request, in Markdown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<Redacted>,
}

impl VerifierVerdict {
    /// Why `finding` is no fault. Only a verdict that passes the work clears anything.
    pub fn reason_to_clear(&self, finding: &Finding) -> Option<&Redacted> {
        if !self.pass {
            return None;
        }
        // Only a finding that the verifier may clear has an id.
        let id = finding.id.as_ref()?;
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
    /// A test that the verifier cites for the requirement.
    pub test: Option<Redacted>,
    /// Whether Foreman saw the cited test pass. It cannot without a result for each test.
    pub test_passed: bool,
    /// A place in the work that the verifier cites for the requirement, as `path:line`.
    pub line: Option<Redacted>,
    /// The script that shows the requirement.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probe: Option<Probe>,
}

/// One turn of the verifier, with its verdict or the reason that it gave none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VerifierRun {
    /// The number of the turn whose work was reviewed.
    pub turn: TurnId,
    pub tree: TreeId,
    pub verdict: Option<VerifierVerdict>,
    /// Why there is no verdict.
    pub error: Option<Redacted>,
    /// How the agent itself failed, if that is why there is no verdict.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<AgentError>,
}
