//! The phase between two turns of the worker, the agent that does the job, in which its reply and
//! files are checked.
//!
//! No worker runs meanwhile. The phase asks for one check at a time, in the order that
//! `turn_end.rs` gives, until that order says to send the worker back or to end the run.
//!
//! The judge is usually a small model, which answers yes/no questions about a run with
//! probabilities. The verifier is a second conversation with the agent, which reviews the work.
//! `verify` is the user's test command. A *finding* is something suspect in the change, which the
//! verifier may *clear* as no fault.

use crate::{
    model::{Event, Gate, Rule, TreeState, VerifierRun},
    policy::{
        evaluation::{Evaluation, NextStep, TurnCheck},
        gates,
        run_state::RunState,
        transition::{Ending, EventOutcome, PhaseProgress},
        turn_end::next_step,
        turns,
        verifier_watch::VerifierWatch,
        wording::reasons::{self, Underway},
    },
    secrets::Redacted,
};

/// A turn has ended, and its reply and its tree of files are being checked.
#[derive(Debug)]
pub struct Evaluating {
    evaluation: Evaluation,
    verifier: VerifierWatch,
}

impl Evaluating {
    /// Opens the checks of `reply` and `work`, and drops a verdict that no longer holds.
    pub fn begin(run: &mut RunState, reply: &Redacted, work: TreeState) -> Self {
        // The judge's warnings, such as that the worker is stuck, are muted at the start of a run.
        // They count once a turn has ended.
        run.is_warmed_up = true;
        run.budget.note_turn_ended_with(&work.tree);
        let has_a_dispute = run.probes.note_turn_ended(reply, &work.tree);
        run.last_verifier_run
            .take_if(|earlier| has_a_dispute || !still_holds(earlier, &work));
        let evaluation = Evaluation::new(reply, work);
        Self {
            evaluation,
            verifier: VerifierWatch::default(),
        }
    }

    pub fn evaluation(&self) -> &Evaluation {
        &self.evaluation
    }

    /// The slow check that is running, for the message if the deadline cuts it short.
    pub fn underway(&self) -> Option<Underway> {
        match self.evaluation.awaiting()? {
            TurnCheck::Baseline | TurnCheck::Inspection => Some(Underway::Verify),
            TurnCheck::Verifier(_) => Some(Underway::Verifier),
            TurnCheck::Job
            | TurnCheck::Reply
            | TurnCheck::Instruction(_)
            | TurnCheck::Assessment
            | TurnCheck::Proof
            | TurnCheck::Probes => None,
        }
    }

    /// Takes in the result of the check that is under way and the verifier's activity, and ignores
    /// any other event.
    pub fn handle(&mut self, run: &mut RunState, event: &Event) -> EventOutcome {
        let awaits_the_verifier = matches!(self.underway(), Some(Underway::Verifier));
        if awaits_the_verifier && self.verifier.observe(run, event) {
            EventOutcome::Noted
        } else if self.evaluation.take(run, &self.verifier.explain(event)) {
            self.verifier = VerifierWatch::default();
            EventOutcome::Noted
        } else {
            EventOutcome::Ignored
        }
    }

    /// Asks for the next check, sends the worker back, or ends the run.
    pub fn advance(&mut self, run: &mut RunState) -> PhaseProgress {
        let evaluation = &mut self.evaluation;
        // The judge has confirmed that the job needs a person. That ends the run, unless a person
        // has already approved this very tree in spite of the judge's warnings.
        if let Some(probability) = run.warnings.needs_human()
            && gates::waiver(&run.start, &evaluation.work, Gate::Warnings).is_none()
        {
            let ending = Ending::escalation(Rule::NeedsHuman, reasons::needs_human(probability));
            return PhaseProgress::Leave(ending.into());
        }
        if evaluation.awaiting().is_some() {
            return PhaseProgress::Wait(self.verifier.advance(run));
        }
        match next_step(run, evaluation) {
            // The judge or the verifier's provider has just failed, and is given time to recover.
            NextStep::Ask(TurnCheck::Assessment | TurnCheck::Verifier(_))
                if run.now < evaluation.ask_not_before =>
            {
                PhaseProgress::Wait(Some(evaluation.ask_not_before))
            }
            NextStep::Ask(check) => {
                evaluation.ask(run, check);
                PhaseProgress::Wait(None)
            }
            NextStep::SendBack(feedback) => match evaluation.send_back(run, &feedback) {
                Ok(decision) => PhaseProgress::Leave(turns::resume(run, decision)),
                Err(ending) => PhaseProgress::Leave(ending.into()),
            },
            NextStep::End(ending) => PhaseProgress::Leave(ending.into()),
        }
    }
}

/// Whether a verifier's earlier verdict also counts for this turn.
///
/// It does if the tree is the same. Otherwise a rejected worker could end its turn again and again,
/// until some verifier passed it. Besides a dispute, there are two exceptions:
///
/// - This run has changed no file. The verifier then judged the reply, and this turn has a new one.
/// - The verdict passed the work by clearing findings. Each inspection numbers its findings afresh,
///   so its `F1` may be another finding.
fn still_holds(earlier: &VerifierRun, work: &TreeState) -> bool {
    let Some(verdict) = &earlier.verdict else {
        return false;
    };
    let has_cleared_findings = verdict.pass && !verdict.cleared.is_empty();
    earlier.tree == work.tree && work.has_new_changes() && !has_cleared_findings
}
