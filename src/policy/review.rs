//! One turn's review: the verifier's tries, from a stated verdict to one that counts.
//!
//! The *verifier* is the agent that reviews the work, and a *probe* is a script with which it shows a
//! claim. A verdict waits here while Foreman runs its probes. `settlement.rs` then accepts it, or refuses
//! it, and the verifier is asked again.

use std::sync::Arc;

use super::{
    effect::EarlierReview,
    run_state::RunState,
    settlement::{Settlement, dropped_requirements, settle},
    wording::reasons,
};
use crate::model::{Finding, FindingKind, Probe, VerifierRun, VerifierVerdict};

/// How often the verifier may try to give a verdict on one turn.
pub(super) const MAX_VERIFIER_RUNS: u32 = 2;

/// The verifier's tries at one turn's work.
#[derive(Debug, Default)]
pub(super) struct TurnReview {
    /// How many turns the verifier has had, less those that met an outage of the model's provider.
    pub tries: u32,
    /// The latest verdict that was refused, with the results of its probes.
    pub refused: Option<VerifierVerdict>,
    /// The latest try, while the probes of its verdict are being run.
    unsettled: Option<VerifierRun>,
}

impl TurnReview {
    /// Takes in the end of a try.
    pub fn note_ended(&mut self, run: &mut RunState, mut ended: VerifierRun) {
        if let Some(verdict) = &mut ended.verdict {
            run.probes.identify(verdict, self.refused.as_ref());
        }
        run.last_verifier_run = None;
        self.unsettled = Some(ended);
        self.settle_if_ready(run);
    }

    /// Whether a verdict waits for its probes.
    pub fn is_unsettled(&self) -> bool {
        self.unsettled.is_some()
    }

    /// Whether the latest try gave no verdict that counts, and the verifier has a try left.
    pub fn is_to_be_asked_again(&self, run: &RunState) -> bool {
        let has_no_verdict = run
            .last_verifier_run
            .as_ref()
            .is_some_and(|it| it.verdict.is_none());
        has_no_verdict && self.tries < MAX_VERIFIER_RUNS
    }

    /// The objections of the refused verdict that their probes did not bear out.
    pub fn unreproduced(&self) -> Vec<Finding> {
        let mut findings = Vec::from_iter(self.refused.iter().flat_map(|it| it.findings.clone()));
        findings.retain(|it| it.probe.as_deref().is_some_and(Probe::finds_no_fault));
        for finding in &mut findings {
            finding.kind = FindingKind::Unconfirmed;
        }
        findings
    }

    /// The probes that have to run next: those of a verdict that waits, or else the standing ones.
    pub fn probes_to_run(&self, run: &RunState) -> Vec<Probe> {
        let Some(verdict) = self.unsettled.as_ref().and_then(|it| it.verdict.as_ref()) else {
            return run.probes.to_run();
        };
        let mut probes: Vec<Probe> = Vec::new();
        for probe in verdict.probes().filter(|it| !it.has_results()) {
            if probes.iter().all(|it| it.id != probe.id) {
                probes.push(probe.clone());
            }
        }
        probes
    }

    /// Takes in `results` if they are those of [`Self::probes_to_run`], and returns whether they were.
    #[must_use]
    pub fn take_results(&mut self, run: &mut RunState, results: &[Probe]) -> bool {
        let asked = self.probes_to_run(run);
        let is_the_same =
            |asked: &Probe, result: &Probe| asked.id == result.id && result.has_results();
        if asked.len() != results.len()
            || !asked.iter().zip(results).all(|(a, b)| is_the_same(a, b))
        {
            return false;
        }
        run.probes.note_results(results);
        let verdict = self.unsettled.as_mut().and_then(|it| it.verdict.as_mut());
        for probe in verdict.into_iter().flat_map(VerifierVerdict::probes_mut) {
            if let Some(result) = results.iter().find(|it| it.id == probe.id) {
                probe.take_results_of(result);
            }
        }
        self.settle_if_ready(run);
        true
    }

    /// Makes the latest try the run's last, unless its probes have yet to run.
    fn settle_if_ready(&mut self, run: &mut RunState) {
        let has_all_results = |it: &mut VerifierRun| {
            it.verdict
                .iter()
                .flat_map(VerifierVerdict::probes)
                .all(Probe::has_results)
        };
        let Some(mut ended) = self.unsettled.take_if(has_all_results) else {
            return;
        };
        if let Some(stated) = ended.verdict.take() {
            let is_last_try = self.tries >= MAX_VERIFIER_RUNS;
            match settle(&stated, &run.probes, self.refused.as_ref(), is_last_try) {
                Settlement::Accepted(mut verdict) => {
                    if let Some(earlier) = &run.earlier_review {
                        verdict
                            .remarks
                            .extend(dropped_requirements(&earlier.verdict, &verdict));
                    }
                    run.probes.adopt(&verdict);
                    run.earlier_review = Some(EarlierReview {
                        tree: ended.tree.clone(),
                        verdict: VerifierVerdict::clone(&verdict),
                    });
                    ended.verdict = Some(*verdict);
                }
                Settlement::Refused(flaws) => {
                    run.probes.keep_regressions(&stated);
                    ended.error = Some(reasons::verdict_refused(&flaws));
                    self.refused = Some(stated);
                }
            }
            // The judge is shown the verdict that counts, and not the one that was stated.
            Arc::make_mut(&mut run.recent).verifier_run = Some(ended.clone());
        }
        run.last_verifier_run = Some(ended);
    }
}
