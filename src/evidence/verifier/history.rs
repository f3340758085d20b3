//! Tells the verifier, the agent that reviews the work, what earlier reviews found.
//!
//! Each verifier is a fresh conversation. Without this it would start afresh and find something new
//! each time, so that the reviews would never end. A *probe* is a script that shows one claim.

use std::collections::BTreeSet;

use crate::{
    model::{Probe, ProbeId, VerifierVerdict},
    policy::StandingProbe,
};

/// Writes verdicts and probes as text. A probe is written in full only once.
#[derive(Default)]
pub(super) struct HistoryWriter {
    written: BTreeSet<ProbeId>,
}

impl HistoryWriter {
    /// The probes that Foreman keeps running, with their latest results.
    pub fn standing(&mut self, probes: &[StandingProbe]) -> String {
        let mut text = String::new();
        for standing in probes {
            text += &format!("- About: {}\n", standing.probe.claim);
            if let Some(dispute) = standing.open_dispute() {
                text += &format!("The agent disputes it: {dispute}\n");
            }
            text += &self.probe(Some(&standing.probe));
        }
        text
    }

    pub fn verdict(&mut self, verdict: &VerifierVerdict) -> String {
        let mut text = format!("pass: {}\n", verdict.pass);
        for requirement in &verdict.requirements {
            let state = if requirement.met { "met" } else { "not met" };
            text += &format!("- Requirement, called {state}: {}\n", requirement.text);
            text += &self.probe(requirement.probe.as_ref());
        }
        for finding in &verdict.findings {
            text += &format!("- Finding that blocks: {finding}\n");
            text += &self.probe(finding.probe.as_deref());
        }
        for remark in &verdict.remarks {
            text += &format!("- Remark ({}): {remark}\n", remark.kind);
            text += &self.probe(remark.probe.as_deref());
        }
        text
    }

    fn probe(&mut self, probe: Option<&Probe>) -> String {
        let Some(probe) = probe else {
            return String::new();
        };
        if !self.written.insert(probe.id) {
            return format!("Its probe is {}, above.\n", probe.id);
        }
        format!("{}\n\n", probe.transcript())
    }
}
