//! What the verifier concluded about the work.
//!
//! The verifier is a fresh conversation with the agent that did the job. It reads and tries the
//! change before the job counts as done. It passes or rejects one tree (a state of the files),
//! lists the job's requirements, and may clear findings: things that Foreman's own checks found
//! suspicious.

use serde::{Deserialize, Serialize};

use super::{
    agent::AgentError,
    finding::{Finding, FindingKind},
    ids::{FindingId, ProbeId, TreeId, TurnId},
    probe::{Probe, ProbeOutcome},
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
    /// The earlier probes that the verifier holds to be wrong.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withdrawn: Vec<Withdrawal>,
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

    /// Every probe of the verdict. Those that may hold the work back come first.
    pub fn probes(&self) -> impl Iterator<Item = &Probe> {
        let findings = self.findings.iter().chain(&self.remarks);
        let requirements = self.requirements.iter().filter_map(|it| it.probe.as_ref());
        findings
            .filter_map(|it| it.probe.as_deref())
            .chain(requirements)
    }

    /// As [`Self::probes`], to be changed.
    pub fn probes_mut(&mut self) -> impl Iterator<Item = &mut Probe> {
        let findings = self.findings.iter_mut().chain(&mut self.remarks);
        let requirements = self
            .requirements
            .iter_mut()
            .filter_map(|it| it.probe.as_mut());
        findings
            .filter_map(|it| it.probe.as_deref_mut())
            .chain(requirements)
    }

    /// Whether it withdraws the earlier probe `id`, or gives it for a fault that does not block.
    pub fn lets_go_of(&self, id: ProbeId) -> bool {
        let shows_it = |it: &Finding| {
            it.probe
                .as_ref()
                .is_some_and(|it| it.id == id && it.fails())
        };
        let is_withdrawn = self.withdrawn.iter().any(|it| it.id == id);
        (is_withdrawn || self.remarks.iter().any(shows_it)) && !self.findings.iter().any(shows_it)
    }

    /// Whether it passes the work, with requirements that were each shown or kept by a probe.
    pub fn has_run_each_requirement(&self) -> bool {
        let was_run = |requirement: &Requirement| {
            let outcome = requirement.probe.as_ref().map(Probe::outcome);
            matches!(outcome, Some(ProbeOutcome::Shown | ProbeOutcome::Kept))
        };
        self.pass && !self.requirements.is_empty() && self.requirements.iter().all(was_run)
    }

    /// Whether it passes the work, with a requirement whose probe only the new source passes.
    pub fn has_a_proof(&self) -> bool {
        let mut probes = self.requirements.iter().filter_map(|it| it.probe.as_ref());
        self.pass && probes.any(|it| it.is_proof && it.outcome() == ProbeOutcome::Shown)
    }
}

/// The verifier's word that an earlier probe is wrong.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Withdrawal {
    pub id: ProbeId,
    pub reason: Redacted,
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

impl Requirement {
    /// The reason to reject work that does not meet it.
    pub fn as_a_finding(&self) -> Finding {
        let message = self.text.introduced_by("This requirement is not met: ");
        let mut finding = Finding::new(FindingKind::Verifier, Redacted::default(), 1, message);
        finding.probe = self.probe.clone().map(Box::new);
        finding
    }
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
