//! Before any worker: does the judge answer, and do the repository's rules allow the job?

use crate::{
    model::{Event, Judgement, Mode, Outcome, QuestionId, Rule},
    policy::{
        effect::Task,
        reply_class::is_work_requested,
        run_state::RunState,
        transition::{Ending, Handled, Progress, Transition},
        turns,
        wording::{labels, reasons},
    },
    secrets::Redacted,
};

const CONFLICT_THRESHOLD: f64 = 0.80;

/// The judge is being asked about the job.
#[derive(Debug, Default)]
pub struct CheckingJob {
    has_asked: bool,
    /// The judge saw a conflict with the rules, and is being asked once more.
    is_confirming: bool,
}

impl CheckingJob {
    pub fn handle(&mut self, run: &mut RunState, event: &Event) -> Handled {
        match event {
            Event::JobChecked(judgement) => self.on_checked(run, judgement),
            _ => Handled::Ignored,
        }
    }

    pub fn advance(&mut self, run: &mut RunState) -> Progress {
        if !run.start.judge.reads_the_job() {
            return Progress::Leave(begin_work(run));
        }
        if !self.has_asked {
            self.has_asked = true;
            run.start_task(Task::CheckJob);
        }
        Progress::Wait(None)
    }

    fn on_checked(&mut self, run: &mut RunState, judgement: &Judgement) -> Handled {
        if judgement.rejected {
            // No run could finish with this judge, so none is paid for.
            let ending = Ending::new(Outcome::Error, Rule::JudgeRejected, reasons::JUDGE_REJECTED);
            return Handled::Leave(
                ending
                    .quoting(labels::JUDGE_ERROR, judgement.error.as_ref())
                    .into(),
            );
        }
        run.work_requested = run.work_requested.or(is_work_requested(&judgement.answers));
        if !sees_a_conflict(run, judgement) {
            return Handled::Leave(begin_work(run));
        }
        if run.config().confirm_warnings && !self.is_confirming {
            self.is_confirming = true;
            run.start_task(Task::CheckJob);
            return Handled::Noted;
        }
        let ending = Ending::escalation(
            Rule::JobConflictsWithRules,
            reasons::JOB_CONFLICTS_WITH_RULES,
        )
        .quoting(labels::JOB, Some(&run.config().job))
        .quoting(labels::RULES, Some(&run.start.rules));
        Handled::Leave(ending.into())
    }
}

fn sees_a_conflict(run: &RunState, judgement: &Judgement) -> bool {
    let answer = judgement
        .answers
        .meets(&QuestionId::JobConflictsWithRules, CONFLICT_THRESHOLD);
    run.start.mode == Mode::Work && !run.start.rules.is_empty() && answer == Some(true)
}

/// Starts the worker, or goes straight to the gates with work that is already there.
fn begin_work(run: &mut RunState) -> Transition {
    match &run.start.mode {
        Mode::Work | Mode::Attached { .. } => turns::start_first(run),
        Mode::Approved { work, .. } | Mode::GatesOnly { work } => Transition::Evaluate {
            reply: Redacted::default(),
            work: work.clone(),
        },
    }
}
