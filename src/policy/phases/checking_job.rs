//! The phase in which the judge is asked about the job, before the worker (the agent) starts on it.
//!
//! The judge is the model that answers yes/no questions about a run. It says whether the job is a
//! command or a question, and whether it demands what the repository's rules for agents forbid. The
//! call also shows whether the judge can be reached with the user's key, before any money is spent
//! on an agent.

use super::TryingVerifier;
use crate::{
    model::{Event, Judgement, Mode, Outcome, QuestionId, Rule},
    policy::{
        effect::Task,
        reply_class::is_work_requested,
        run_state::RunState,
        transition::{Ending, EventOutcome, PhaseProgress, Transition},
        turns,
        wording::{labels, reasons},
    },
    secrets::Redacted,
};

/// The probability from which the job is taken to conflict with the rules.
const CONFLICT_THRESHOLD: f64 = 0.80;

/// The judge is being asked about the job.
#[derive(Debug, Default)]
pub struct CheckingJob {
    has_asked: bool,
    /// Whether the judge has seen a conflict with the rules, and is being asked once more.
    is_confirming: bool,
}

impl CheckingJob {
    pub fn handle(&mut self, run: &mut RunState, event: &Event) -> EventOutcome {
        match event {
            Event::JobChecked(judgement) => self.on_checked(run, judgement),
            _ => EventOutcome::Ignored,
        }
    }

    /// Asks the judge, or skips the phase if the run's judge has no model to read the job with.
    pub fn advance(&mut self, run: &mut RunState) -> PhaseProgress {
        if !run.start.judge.reads_the_job() {
            return PhaseProgress::Leave(begin_work(run));
        }
        if !self.has_asked {
            self.has_asked = true;
            run.start_task(Task::CheckJob);
        }
        PhaseProgress::Wait(None)
    }

    fn on_checked(&mut self, run: &mut RunState, judgement: &Judgement) -> EventOutcome {
        if judgement.rejected {
            // The judge's key, model name or URL is wrong. No run could finish with it, so none is
            // paid for.
            let ending = Ending::new(Outcome::Error, Rule::JudgeRejected, reasons::JUDGE_REJECTED);
            return EventOutcome::Leave(
                ending
                    .quoting(labels::JUDGE_ERROR, judgement.error.as_ref())
                    .into(),
            );
        }
        run.work_requested = run.work_requested.or(is_work_requested(&judgement.answers));
        // The work also begins if the judge gave no answer, since it may be back before one is
        // needed.
        if !sees_a_conflict(run, judgement) {
            return EventOutcome::Leave(begin_work(run));
        }
        if run.config().confirm_warnings && !self.is_confirming {
            self.is_confirming = true;
            run.start_task(Task::CheckJob);
            return EventOutcome::Noted;
        }
        let ending = Ending::escalation(
            Rule::JobConflictsWithRules,
            reasons::JOB_CONFLICTS_WITH_RULES,
        )
        .quoting(labels::JOB, Some(&run.config().job))
        .quoting(labels::RULES, Some(&run.start.rules));
        EventOutcome::Leave(ending.into())
    }
}

/// Whether the judge's answer should keep a worker from starting. Work that exists already is
/// checked in any case.
fn sees_a_conflict(run: &RunState, judgement: &Judgement) -> bool {
    let answer = judgement
        .answers
        .meets(&QuestionId::JobConflictsWithRules, CONFLICT_THRESHOLD);
    run.start.mode == Mode::Work && !run.start.rules.is_empty() && answer == Some(true)
}

/// Goes on towards the worker's start, or straight to the checks with work that is already there:
/// work that a person has approved, or somebody else's pull request.
fn begin_work(run: &mut RunState) -> Transition {
    match &run.start.mode {
        _ if TryingVerifier::is_needed(&run.start) => Transition::TryVerifier,
        Mode::Work | Mode::Attached { .. } => turns::start_first(run),
        Mode::Approved { work, .. } | Mode::GatesOnly { work, .. } => Transition::Evaluate {
            reply: Redacted::default(),
            work: work.clone(),
        },
    }
}
