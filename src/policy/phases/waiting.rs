//! The three phases of a run that only wait for one thing.
//!
//! - [`AwaitingBaseline`] comes first of all. It waits for the user's `verify` command to run on
//!   the base, the code as it is before any work.
//! - [`Stopping`] waits for a worker, the agent that does the job, that was told to stop.
//! - [`BackingOff`] waits out a failure of the worker's model provider.

use crate::{
    model::{Action, BaselineRun, Event, Mode, Rule},
    policy::{
        effect::Task,
        run_state::RunState,
        transition::{Ending, EventOutcome, PhaseProgress, Transition},
        turns,
        wording::{labels, messages, questions, reasons},
    },
};

/// The baseline, which is `verify` on the base, may take one part in this many of the run's time.
/// A suite that needs more could not run again on the work.
const BASELINE_SHARE_OF_TIME: u64 = 2;

/// Waiting for `verify` on the base. That costs no money, and may show that no run could finish.
#[derive(Debug)]
pub struct AwaitingBaseline;

impl AwaitingBaseline {
    /// Starts the baseline on the run's first event, and leaves the phase on its result.
    pub fn handle(&self, run: &mut RunState, event: &Event) -> EventOutcome {
        match event {
            Event::Started(_) => {
                let within_ms = run.time_left_ms() / BASELINE_SHARE_OF_TIME;
                run.start_task(Task::RunBaseline { within_ms });
                EventOutcome::Noted
            }
            Event::BaselineEnded(baseline) => EventOutcome::Leave(after_baseline(run, baseline)),
            _ => EventOutcome::Ignored,
        }
    }
}

fn after_baseline(run: &mut RunState, baseline: &BaselineRun) -> Transition {
    run.note_baseline(baseline);
    run.baseline_ended_at = run.now;
    let is_red = match &baseline.verify {
        Some(verify) => !verify.exit.passed(),
        None => why_no_work_can_finish(baseline).is_some(),
    };
    if run.start.needs_a_green_base && is_red {
        return Ending::escalation(Rule::BaseStillFails, reasons::BASE_STILL_FAILS).into();
    }
    // No worker is paid for if no work could finish. In the other modes the work exists already,
    // and the other checks of it are worth reporting whatever becomes of `verify`.
    match why_no_work_can_finish(baseline) {
        Some(ending) if run.start.mode == Mode::Work => ending.into(),
        _ => Transition::CheckJob,
    }
}

/// The ending for a `baseline` which shows that `verify` cannot be run, whatever a worker does.
fn why_no_work_can_finish(baseline: &BaselineRun) -> Option<Ending> {
    if let Some(program) = &baseline.missing_program {
        let reason = reasons::missing_program(program);
        return Some(Ending::escalation(Rule::VerifyMissing, reason));
    }
    let not_run = baseline.not_run.as_ref().filter(|it| it.ends_the_run)?;
    let output = not_run.output.as_ref().filter(|it| !it.is_empty());
    let ending = Ending::escalation(Rule::VerifyNotRun, reasons::no_worker_started(not_run))
        .asking(questions::about_the_obstacle(not_run))
        .quoting(labels::OBSTACLE_OUTPUT, output);
    Some(ending)
}

/// Waiting for the worker to stop, so that the next one does not work on the files beside it.
#[derive(Debug)]
pub struct Stopping {
    /// The name of the cause for which the worker was stopped.
    pub rule: Rule,
    /// The explanation of that, which the next worker is given.
    pub reason: String,
}

impl Stopping {
    /// Once the turn is over, starts a fresh worker. After an outage the same one is resumed later.
    pub fn handle(&self, run: &mut RunState, event: &Event) -> EventOutcome {
        match event {
            // The worker may end by itself just as it is stopped.
            Event::WorkerStopped { turn }
            | Event::TurnEnded { turn, .. }
            | Event::WorkerFailed { turn, .. }
                if *turn == run.turn =>
            {
                EventOutcome::Leave(match self.rule {
                    Rule::ProviderOutage => turns::back_off(run),
                    rule => turns::retry(run, rule, &self.reason, None),
                })
            }
            _ => EventOutcome::Ignored,
        }
    }
}

/// Waiting to resume the worker, or give it another turn, after an outage of its provider. That
/// resume does not count against `max-resumes`.
#[derive(Debug)]
pub struct BackingOff {
    /// The time to resume at, in milliseconds since the start of the run.
    pub until: u64,
}

impl BackingOff {
    /// Resumes the worker if the time has come.
    pub fn advance(&self, run: &mut RunState) -> PhaseProgress {
        if run.now < self.until {
            return PhaseProgress::Wait(Some(self.until));
        }
        let decision = run.decision(
            Action::ResumeWorker,
            Rule::ProviderOutage,
            reasons::BACK_OFF_IS_OVER,
        );
        PhaseProgress::Leave(turns::resume(
            run,
            decision.with_message(messages::AFTER_OUTAGE),
        ))
    }
}
