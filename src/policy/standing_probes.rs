//! The probes that outlast the review which gave them, and that Foreman runs again after each turn.
//!
//! A *probe* is a script with which the *verifier*, the agent that reviews the work, showed a claim.
//! While one fails, the *worker*, the agent that does the job, goes back and no review is paid for. The
//! worker may *dispute* each probe once. A verifier then *withdraws* it, or upholds it.

use std::sync::LazyLock;

use regex::Regex;

use crate::{
    model::{
        Exit, Finding, FindingKind, Probe, ProbeFault, ProbeId, ProbeOutcome, ProbeRun, TreeId,
        VerifierVerdict,
    },
    secrets::Redacted,
};

/// Beyond this many, the oldest passing probes are dropped, so that a turn's checks stay short.
const MAX_STANDING: usize = 40;
const MAX_DISPUTE_BYTES: usize = 1000;

/// A line of a reply that disputes a probe. The worker is asked for the first form.
static DISPUTE: LazyLock<Regex> = LazyLock::new(|| {
    let forms =
        r"^\W*dispute\b|\b(I|we) dispute\b|\bprobe( P\d+)? is (wrong|incorrect|invalid|mistaken)";
    Regex::new(&format!("(?i){forms}")).expect("the pattern is valid")
});

/// All the standing probes of a run. Their results are those on one tree, the latest.
#[derive(Debug, Default)]
pub struct StandingProbes {
    probes: Vec<StandingProbe>,
    tree: Option<TreeId>,
    last_id: ProbeId,
    /// The faults whose probes a verifier has withdrawn while they failed, each with its reason.
    withdrawn: Vec<Finding>,
}

/// One probe that Foreman keeps running.
#[derive(Clone, Debug, PartialEq)]
pub struct StandingProbe {
    pub probe: Probe,
    /// The fault that it has shown. `None` if it has never failed in this run.
    fault: Option<Finding>,
    /// The line of a reply in which the worker has disputed it.
    dispute: Option<Redacted>,
    status: ProbeStatus,
}

/// Who is to act if a standing probe fails.
#[derive(Clone, Copy, Debug, PartialEq)]
enum ProbeStatus {
    /// The worker, who may also dispute it.
    Open,
    /// A verifier, because the worker has disputed it.
    Disputed,
    /// A verifier, because it comes from a verdict that was not accepted.
    Unsettled,
    /// The worker, whose dispute a verifier has turned down.
    Upheld,
}

impl StandingProbe {
    /// The worker's reason, while a verifier has yet to decide on it.
    pub fn open_dispute(&self) -> Option<&Redacted> {
        match self.status {
            ProbeStatus::Disputed => self.dispute.as_ref(),
            _ => None,
        }
    }

    /// Whether the worker has been told that it fails, and has not disputed it yet.
    fn is_open_to_dispute(&self) -> bool {
        self.status == ProbeStatus::Open && self.fault.is_some() && !self.probe.finds_no_fault()
    }

    fn is_for_a_verifier(&self) -> bool {
        matches!(self.status, ProbeStatus::Disputed | ProbeStatus::Unsettled)
    }

    /// The fault that it has shown, with its latest results.
    fn finding(&self) -> Option<Finding> {
        let mut finding = self.fault.clone()?;
        finding.probe = Some(Box::new(self.probe.clone()));
        Some(finding)
    }
}

impl StandingProbes {
    /// The probes of a run that goes on from an earlier one, which has left `probes`.
    pub fn inherited(probes: &[Probe]) -> Self {
        let mut standing = Self::default();
        for probe in probes {
            let id = standing.next_id();
            let probe = Probe {
                id,
                ..probe.without_results()
            };
            standing.keep(&probe, None);
        }
        standing
    }

    pub fn all(&self) -> &[StandingProbe] {
        &self.probes
    }

    /// Each probe, with its results on the latest tree if it has run there.
    pub fn with_results(&self) -> Vec<Probe> {
        self.probes.iter().map(|it| it.probe.clone()).collect()
    }

    /// Takes in the end of a turn: the disputes in its `reply`, and its `tree`. Returns whether a
    /// verifier has a dispute to decide.
    pub fn note_turn_ended(&mut self, reply: &Redacted, tree: &TreeId) -> bool {
        let disputes: Vec<_> = reply
            .redacted_lines()
            .filter(|line| DISPUTE.is_match(line))
            .collect();
        let is_a_new_tree = self.tree.replace(tree.clone()).as_ref() != Some(tree);
        for standing in &mut self.probes {
            let dispute = disputes.iter().find(|it| is_about(it, standing.probe.id));
            if let Some(dispute) = dispute
                && standing.is_open_to_dispute()
            {
                standing.status = ProbeStatus::Disputed;
                standing.dispute = Some(dispute.one_line(MAX_DISPUTE_BYTES));
            }
            if is_a_new_tree {
                standing.probe = standing.probe.without_results();
            }
        }
        self.probes.iter().any(|it| it.open_dispute().is_some())
    }

    /// The probes that have not been run on the latest tree.
    pub fn to_run(&self) -> Vec<Probe> {
        let probes = self.probes.iter().map(|it| &it.probe);
        probes.filter(|it| !it.has_results()).cloned().collect()
    }

    pub fn note_results(&mut self, results: &[Probe]) {
        for result in results {
            let message = result
                .claim
                .introduced_by("An earlier review tested this: ");
            let fault = Finding::new(FindingKind::Verifier, Redacted::default(), 1, message);
            if let Some(standing) = self.probes.iter_mut().find(|it| it.probe.id == result.id) {
                standing.probe = with_a_hang_as_a_failure(result);
                if standing.probe.fails() {
                    standing.fault.get_or_insert(fault);
                }
            }
        }
    }

    /// Gives each probe of `verdict` an id. One whose script is known, here or from the `refused` verdict
    /// on the same tree, gets that id and those results, and so is not run again.
    pub fn identify(&mut self, verdict: &mut VerifierVerdict, refused: Option<&VerifierVerdict>) {
        let mut known = self.with_results();
        known.extend(
            refused
                .into_iter()
                .flat_map(VerifierVerdict::probes)
                .cloned(),
        );
        for probe in verdict.probes_mut() {
            if let Some(same) = known.iter().find(|it| it.script == probe.script) {
                probe.take_results_of(same);
            } else {
                probe.id = self.next_id();
                known.push(probe.clone());
            }
        }
    }

    /// Takes in an accepted verdict, which settles every dispute.
    pub fn adopt(&mut self, verdict: &VerifierVerdict) {
        for mut standing in std::mem::take(&mut self.probes) {
            let id = standing.probe.id;
            if !verdict.lets_go_of(id) {
                standing.status = match standing.status {
                    ProbeStatus::Disputed if standing.probe.fails() => ProbeStatus::Upheld,
                    ProbeStatus::Upheld => ProbeStatus::Upheld,
                    _ => ProbeStatus::Open,
                };
                self.probes.push(standing);
            } else if let Some(withdrawal) = verdict.withdrawn.iter().find(|it| it.id == id)
                && let Some(mut finding) = standing.finding()
                && standing.probe.fails()
            {
                finding.kind = FindingKind::Withdrawn;
                finding.cleared = Some(withdrawal.reason.clone());
                self.withdrawn.push(finding);
            }
        }
        for finding in &verdict.findings {
            if let Some(probe) = finding.probe.as_deref().filter(|it| it.fails()) {
                self.keep(probe, Some(finding.clone()));
            }
        }
        let requirements = verdict
            .requirements
            .iter()
            .filter_map(|it| it.probe.as_ref());
        for probe in requirements.filter(|it| it.passes()) {
            self.keep(probe, None);
        }
        self.drop_the_surplus();
    }

    /// Keeps the regressions that a verdict which was not accepted has shown. The next verifier may
    /// withdraw one, but cannot make it vanish by leaving it out.
    pub fn keep_regressions(&mut self, refused: &VerifierVerdict) {
        for requirement in &refused.requirements {
            if let Some(probe) = &requirement.probe
                && probe.outcome() == ProbeOutcome::Regression
            {
                self.keep(probe, Some(requirement.as_a_finding())).status = ProbeStatus::Unsettled;
            }
        }
    }

    /// The faults that the latest tree has.
    pub fn failing(&self) -> Vec<Finding> {
        let failing = self.probes.iter().filter(|it| it.probe.fails());
        failing.filter_map(StandingProbe::finding).collect()
    }

    /// Those of them that are not waiting for a verifier's ruling.
    pub fn failing_for_the_worker(&self) -> Vec<Finding> {
        let probes = self.probes.iter();
        let failing = probes.filter(|it| it.probe.fails() && !it.is_for_a_verifier());
        failing.filter_map(StandingProbe::finding).collect()
    }

    /// Whether a probe is disputed, or gave no result, so that only a verifier can say what holds.
    pub fn need_a_verifier(&self) -> bool {
        self.probes.iter().any(|it| {
            let has_no_result = it.probe.discarded.is_some() && !it.probe.finds_no_fault();
            has_no_result || (it.is_for_a_verifier() && it.probe.fails())
        })
    }

    /// Whether the worker may still dispute the probe `id`.
    pub fn can_be_disputed(&self, id: ProbeId) -> bool {
        let mut probes = self.probes.iter();
        probes.any(|it| it.probe.id == id && it.status == ProbeStatus::Open)
    }

    /// The faults that an earlier tree had, and the latest has not.
    pub fn fixed(&self) -> Vec<Finding> {
        let passing = self.probes.iter().filter(|it| it.probe.passes());
        passing.filter_map(StandingProbe::finding).collect()
    }

    pub fn withdrawn(&self) -> &[Finding] {
        &self.withdrawn
    }

    fn next_id(&mut self) -> ProbeId {
        self.last_id = ProbeId(self.last_id.0 + 1);
        self.last_id
    }

    /// Adds `probe` unless it stands already, and notes the `fault` that it shows.
    fn keep(&mut self, probe: &Probe, fault: Option<Finding>) -> &mut StandingProbe {
        let known = self.probes.iter().position(|it| it.probe.id == probe.id);
        let index = known.unwrap_or(self.probes.len());
        if known.is_none() {
            self.probes.push(StandingProbe {
                probe: probe.clone(),
                fault: None,
                dispute: None,
                status: ProbeStatus::Open,
            });
        }
        let standing = &mut self.probes[index];
        standing.fault = fault.or(standing.fault.take());
        standing
    }

    fn drop_the_surplus(&mut self) {
        let mut surplus = self.probes.len().saturating_sub(MAX_STANDING);
        self.probes.retain(|it| {
            let is_dropped = surplus > 0 && it.fault.is_none();
            surplus -= usize::from(is_dropped);
            !is_dropped
        });
    }
}

/// A standing probe has ended in time before. If it now hangs or floods, that is the work's doing, and
/// must not be a way out of it.
fn with_a_hang_as_a_failure(result: &Probe) -> Probe {
    let output = match (result.discarded, &result.after) {
        (Some(ProbeFault::Hung), None) => "",
        (Some(ProbeFault::Flooded), None) => "(more than is allowed)",
        _ => return result.clone(),
    };
    let stopped = ProbeRun {
        exit: Exit::Hung,
        output: Redacted::literal(output),
    };
    Probe {
        after: Some(stopped),
        ..result.without_results()
    }
}

/// Whether the dispute in `line` is about the probe `id`. One that names no probe is about them all.
fn is_about(line: &str, id: ProbeId) -> bool {
    let words = line.split(|it: char| !it.is_alphanumeric());
    let named: Vec<_> = words.filter_map(ProbeId::parse).collect();
    named.is_empty() || named.contains(&id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dispute_is_heard_in_its_usual_words_and_for_the_probes_that_it_names() {
        for (line, expected) in [
            ("DISPUTE P1: the job asks for this.", true),
            ("- **Dispute p1**: no.", true),
            ("I dispute the probe, since the job asks for it.", true),
            ("The probe P1 is wrong about zero.", true),
            ("DISPUTE P12: no.", false),
            ("I fixed what probe P1 showed.", false),
            ("The probe showed that the zero case is wrong.", false),
            ("Added the dispute form.", false),
        ] {
            let is_heard = DISPUTE.is_match(line) && is_about(line, ProbeId(1));
            assert_eq!(is_heard, expected, "{line}");
        }
    }
}
