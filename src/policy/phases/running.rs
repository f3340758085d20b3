//! The phase in which the worker, the agent that does the job, is in mid-turn and is being watched.
//!
//! At intervals the judge, a model, is asked for an *assessment* of the run. Three things raise an
//! alarm: a warning that the judge has confirmed, a loop in the tool calls, and a long silence.
//! `watch.rs` finds the last two, and answers all three: the worker is *steered* once, with a
//! message in mid-turn, and is stopped if that does not help. A fresh one then takes over.
//!
//! A *warning* is a high answer from the judge to a question such as "is the worker stuck?". By
//! default it is *pending* until a second in a row *confirms* it. An *outage* is a failure of the
//! agent's model provider. Times are milliseconds since the start of the run.

use crate::{
    model::{Action, Assessment, Event, JudgeKind, QuestionId, RequestId, Rule, TreeState},
    policy::{
        run_state::RunState,
        transition::{Ending, EventOutcome, PhaseProgress, Transition},
        turns,
        warnings::Steering,
        watch::{AgentWatch, Alarm, WatchOutcome},
        wording::{reasons, trouble::Trouble},
    },
};

/// The shortest time between two assessments when the worker's own agent is the judge, because the
/// two then share one quota.
const WORKER_JUDGE_INTERVAL_MS: u64 = 180_000;

/// The worker is in mid-turn, and is being watched.
#[derive(Debug)]
pub struct Running {
    watch: AgentWatch,
    /// The checkout as of the latest assessment.
    work: Option<TreeState>,
    schedule: Schedule,
}

/// Where the assessments of a turn stand.
#[derive(Debug, Default)]
struct Schedule {
    /// When the latest assessment was asked for, or else when the turn began.
    asked_at: u64,
    /// The revision of the run's recent activity at `asked_at`. It rises with each event that the
    /// judge would be shown.
    asked_revision: u64,
    was_active_since_asked: bool,
    /// The request whose answer has not come yet. There is at most one.
    awaiting: Option<RequestId>,
    answered: Option<AnsweredSnapshot>,
}

/// What the judge was shown in the latest assessment that it answered.
#[derive(Debug)]
struct AnsweredSnapshot {
    /// The revision of the run's recent activity.
    revision: u64,
    work: TreeState,
}

impl Running {
    /// Begins to watch the worker's latest turn.
    pub fn new(run: &RunState) -> Self {
        Self {
            watch: AgentWatch::new(run.worker(), run.now),
            work: None,
            schedule: Schedule {
                asked_at: run.now,
                ..Schedule::default()
            },
        }
    }

    /// Takes in the worker's activity, the end of its turn and the judge's answers. What another
    /// agent or an earlier turn does is ignored.
    pub fn handle(&mut self, run: &mut RunState, event: &Event) -> EventOutcome {
        if self.watch.observe(run.now, event) {
            self.note_activity(run, event);
            return EventOutcome::Noted;
        }
        match event {
            Event::TurnEnded { turn, reply, work } if *turn == run.turn => {
                return EventOutcome::Leave(Transition::Evaluate {
                    reply: reply.clone(),
                    work: work.clone(),
                });
            }
            Event::WorkerFailed {
                turn,
                fault,
                message,
            } if *turn == run.turn => {
                return EventOutcome::Leave(turns::after_failure(run, *fault, message));
            }
            Event::SteerDelivered { by } if *by == run.worker() => {
                run.warnings.note_steering_delivered(run.now);
            }
            // The judge was not called: there was nothing new, or the checkout could not be read.
            Event::Unchanged { request } | Event::SnapshotFailed { request, .. }
                if self.schedule.awaiting == Some(*request) =>
            {
                self.schedule.awaiting = None;
            }
            Event::Assessed(assessment) if self.schedule.awaiting == Some(assessment.request) => {
                self.on_assessed(run, assessment);
            }
            _ => return EventOutcome::Ignored,
        }
        EventOutcome::Noted
    }

    /// Acts on each alarm, asks for an assessment if one is due, and says when to look again.
    pub fn advance(&mut self, run: &mut RunState) -> PhaseProgress {
        if let Some(probability) = run.warnings.needs_human() {
            return PhaseProgress::Leave(
                Ending::escalation(Rule::NeedsHuman, reasons::needs_human(probability)).into(),
            );
        }
        // The judge has nothing new to see meanwhile.
        if self.watch.is_held_up_by_an_outage(run) {
            return progress_after(self.watch.wait_for_the_provider(run));
        }
        let mut timers = vec![self.watch.hang_at(run)];
        for alarm in self.alarms(run) {
            let warning = counts_as(&alarm.trouble);
            let mut steering = run.warnings.steering(&warning);
            let outcome = self.watch.respond(run, &alarm, &mut steering);
            run.warnings.set_steering(warning, steering);
            match progress_after(outcome) {
                PhaseProgress::Wait(until) => timers.extend(until),
                leave @ PhaseProgress::Leave(_) => return leave,
            }
        }
        timers.extend(self.schedule.assess_if_due(run));
        PhaseProgress::Wait(timers.into_iter().filter(|at| *at > run.now).min())
    }

    /// Keeps what the rest of the run needs of `event`, which is a sign of the worker's life.
    fn note_activity(&mut self, run: &mut RunState, event: &Event) {
        match event {
            Event::Output { text, .. } if !text.is_empty() => run.last_output.clone_from(text),
            Event::ToolStarted { .. } => run.budget.note_provider_answered(),
            // The agent is alive, but has done nothing that calls for an earlier assessment.
            Event::ProviderFailed { .. } => return,
            _ => {}
        }
        self.schedule.was_active_since_asked = true;
    }

    fn on_assessed(&mut self, run: &mut RunState, assessment: &Assessment) {
        let (work, answers) = (&assessment.work, &assessment.judgement.answers);
        let asked_at = self.schedule.asked_at;
        self.schedule.note_assessed(assessment);
        // A worker that edits files in silence is not hung.
        if self.work.as_ref().is_some_and(|earlier| earlier != work) {
            self.watch.note_sign_of_life(run.now);
        }
        self.work = Some(work.clone());

        // An empty diff looks alarming to a judge, so warnings are muted until there is work to
        // look at or the warm-up is over. That counts from the baseline, the first run of the
        // tests.
        let warm_at = run.baseline_ended_at + run.config().warmup_seconds.millis();
        run.is_warmed_up |= work.has_begun() || asked_at >= warm_at;
        if run.is_warmed_up {
            run.warnings.observe(answers, asked_at, run.now);
        }
        // `advance` decides about a confirmed warning.
        if run.warnings.confirmed().next().is_some() {
            return;
        }
        let (rule, reason) = if !run.is_warmed_up && run.warnings.any_high(answers) {
            (Rule::WarmUp, reasons::MUTED_IN_WARM_UP)
        } else if run.warnings.pending().next().is_some() {
            (Rule::Unconfirmed, reasons::UNCONFIRMED)
        } else if answers.known().next().is_none() {
            (Rule::Healthy, reasons::NO_ANSWER_IN_TURN)
        } else {
            (Rule::Healthy, reasons::NO_WARNING)
        };
        run.decide(Action::Continue, rule, reason);
    }

    /// All the trouble that there is now: a hang, a loop, and the judge's confirmed warnings.
    fn alarms(&self, run: &RunState) -> Vec<Alarm> {
        let mut alarms = self.watch.alarms(run);
        alarms.extend(run.warnings.confirmed().map(|(id, raised)| Alarm {
            trouble: Trouble::Warning {
                id: id.clone(),
                probability: raised.probability,
            },
            since: raised.since,
            seen_at: raised.seen_at,
        }));
        alarms
    }
}

impl Schedule {
    /// Asks for an assessment, or else returns when the next one is due.
    fn assess_if_due(&mut self, run: &mut RunState) -> Option<u64> {
        if self.awaiting.is_some() {
            return None;
        }
        let is_urgent = needs_a_fresh_answer(run);
        let due_at = self.asked_at + self.interval_ms(run, is_urgent);
        if run.now < due_at {
            return Some(due_at);
        }
        // If nothing has happened since the last answer, the judge is called only if the files have
        // changed. To confirm or clear a warning, it is called in any case.
        let skip_if_work_is = match &self.answered {
            Some(answered) if answered.revision == run.recent.revision && !is_urgent => {
                Some(answered.work.clone())
            }
            _ => None,
        };
        self.awaiting = Some(run.assess(None, skip_if_work_is));
        self.asked_at = run.now;
        self.asked_revision = run.recent.revision;
        self.was_active_since_asked = false;
        None
    }

    /// The time between two assessments, which is longer while the worker is quiet.
    fn interval_ms(&self, run: &RunState, is_urgent: bool) -> u64 {
        let mut shortest = run.config().min_interval_seconds.millis();
        if run.start.judge.kind == JudgeKind::Worker {
            shortest = shortest.max(WORKER_JUDGE_INTERVAL_MS);
        }
        if self.was_active_since_asked || is_urgent {
            shortest
        } else {
            shortest.max(run.config().max_interval_seconds.millis())
        }
    }

    fn note_assessed(&mut self, assessment: &Assessment) {
        self.awaiting = None;
        if assessment.judgement.error.is_none() {
            self.answered = Some(AnsweredSnapshot {
                revision: self.asked_revision,
                work: assessment.work.clone(),
            });
        }
    }
}

/// Whether a warning awaits confirmation, or the worker has been steered and may have recovered.
fn needs_a_fresh_answer(run: &RunState) -> bool {
    let warnings = &run.warnings;
    warnings.pending().next().is_some()
        || warnings
            .confirmed()
            .any(|(id, _)| matches!(warnings.steering(id), Steering::Delivered { .. }))
}

/// The warning that `trouble` counts as, since the worker is steered once for each.
fn counts_as(trouble: &Trouble) -> QuestionId {
    match trouble {
        Trouble::Hang { .. } | Trouble::Loop { .. } => QuestionId::WorkerStuck,
        Trouble::Warning { id, .. } => id.clone(),
    }
}

fn progress_after(outcome: WatchOutcome) -> PhaseProgress {
    match outcome {
        WatchOutcome::Wait(until) => PhaseProgress::Wait(until),
        WatchOutcome::Stopped { rule, reason } => {
            PhaseProgress::Leave(Transition::Stop { rule, reason })
        }
    }
}
