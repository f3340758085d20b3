//! The phase in which the worker, the agent that does the job, is in mid-turn and is being watched.
//!
//! At intervals the judge, a model, is asked for an *assessment* of the run. Three things raise an
//! alarm: a warning that the judge has confirmed, a loop in the tool calls, and a long silence. The
//! worker is then *steered* once, with a message in mid-turn. If the trouble outlasts a grace time,
//! the worker is stopped, and a fresh one takes over.
//!
//! A *warning* is a high answer from the judge to a question such as "is the worker stuck?". By
//! default it is *pending* until a second in a row *confirms* it. An *outage* is a failure of the
//! agent's model provider. Times are milliseconds since the start of the run.

use crate::{
    model::{
        Action, Assessment, Event, JudgeKind, QuestionId, RequestId, Rule, ToolCall, TreeState,
    },
    policy::{
        effect::Task,
        loop_detection::{LoopDetector, LoopSignal},
        run_state::RunState,
        transition::{Ending, EventOutcome, PhaseProgress, Transition},
        turns,
        warnings::Steering,
        wording::{reasons, trouble::Trouble},
    },
};

/// The shortest time between two assessments when the worker's own agent is the judge, because the
/// two then share one quota.
const WORKER_JUDGE_INTERVAL_MS: u64 = 180_000;

/// The worker is in mid-turn, and is being watched.
#[derive(Debug)]
pub struct Running {
    /// When the worker last showed a sign of life.
    active_at: u64,
    tools_running: u32,
    /// Whether a model call of this turn has failed. An outage in an earlier turn excuses no
    /// silence in this one.
    has_seen_an_outage: bool,
    /// The checkout as of the latest assessment.
    work: Option<TreeState>,
    schedule: Schedule,
    loops: LoopDetector,
    /// The alarm for a loop in the tool calls, until the worker makes progress.
    loop_alarm: Option<Alarm>,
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

/// Trouble that calls for steering or stopping the worker.
#[derive(Clone, Debug)]
struct Alarm {
    /// The warning that this counts as, since the worker is steered once for each. A hang and a
    /// loop count as `worker_stuck`.
    warning: QuestionId,
    rule: Rule,
    trouble: Trouble,
    /// When the trouble began.
    since: u64,
    /// When the trouble was last seen to go on.
    seen_at: u64,
}

impl Running {
    pub fn new(now: u64) -> Self {
        Self {
            active_at: now,
            tools_running: 0,
            has_seen_an_outage: false,
            work: None,
            schedule: Schedule {
                asked_at: now,
                ..Schedule::default()
            },
            loops: LoopDetector::default(),
            loop_alarm: None,
        }
    }

    /// Takes in the worker's activity, the end of its turn and the judge's answers. What another
    /// agent or an earlier turn does is ignored.
    pub fn handle(&mut self, run: &mut RunState, event: &Event) -> EventOutcome {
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
            Event::Output { by, text } if *by == run.worker() => {
                self.note_activity(run.now);
                if !text.is_empty() {
                    run.last_output.clone_from(text);
                }
            }
            Event::ToolStarted { by, .. } if *by == run.worker() => {
                self.note_activity(run.now);
                self.tools_running += 1;
                run.budget.note_provider_answered();
            }
            Event::ToolFinished { by, call } if *by == run.worker() => {
                self.note_activity(run.now);
                self.tools_running = self.tools_running.saturating_sub(1);
                self.look_for_loop(call, run.now);
            }
            // The agent is alive, but has done nothing that calls for an earlier assessment.
            Event::ProviderFailed { by, .. } if *by == run.worker() => {
                self.active_at = run.now;
                self.has_seen_an_outage = true;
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
        // A running tool needs no model, so an outage does not excuse its silence.
        if self.has_seen_an_outage && run.outage.error().is_some() && self.tools_running == 0 {
            return self.wait_for_the_provider(run);
        }
        let mut timers = vec![self.hang_at(run)];
        for alarm in self.alarms(run) {
            match respond(run, &alarm) {
                PhaseProgress::Wait(until) => timers.extend(until),
                leave @ PhaseProgress::Leave(_) => return leave,
            }
        }
        timers.extend(self.schedule.assess_if_due(run));
        PhaseProgress::Wait(timers.into_iter().filter(|at| *at > run.now).min())
    }

    /// Waits while the model's provider is failing, and stops the worker if it falls silent.
    ///
    /// A worker that gets no reply is neither hung nor stuck, and the judge has nothing new to see.
    /// The agent tries again by itself. If it does not, the same worker gets another turn later,
    /// which does not count against the limit on fresh workers.
    fn wait_for_the_provider(&self, run: &mut RunState) -> PhaseProgress {
        let silent_at = self.hang_at(run);
        if run.now < silent_at {
            return PhaseProgress::Wait(Some(silent_at));
        }
        let (rule, reason) = (Rule::ProviderOutage, reasons::SILENT_SINCE_AN_OUTAGE);
        run.decide(Action::StopWorker, rule, reason);
        run.start_task(Task::Stop(run.worker()));
        PhaseProgress::Leave(Transition::Stop {
            rule,
            reason: reason.into(),
        })
    }

    fn note_activity(&mut self, now: u64) {
        self.active_at = now;
        self.schedule.was_active_since_asked = true;
    }

    fn look_for_loop(&mut self, call: &ToolCall, now: u64) {
        match self.loops.observe(call) {
            LoopSignal::Nothing => {}
            LoopSignal::Progress => self.loop_alarm = None,
            LoopSignal::Loop(found) => {
                self.loop_alarm = Some(Alarm {
                    warning: QuestionId::WorkerStuck,
                    rule: Rule::Loop,
                    trouble: Trouble::Loop {
                        found,
                        input: call.input.clone(),
                    },
                    since: self.loop_alarm.as_ref().map_or(now, |alarm| alarm.since),
                    seen_at: now,
                });
            }
        }
    }

    fn on_assessed(&mut self, run: &mut RunState, assessment: &Assessment) {
        let (work, answers) = (&assessment.work, &assessment.judgement.answers);
        let asked_at = self.schedule.asked_at;
        self.schedule.note_assessed(assessment);
        // A worker that edits files in silence is not hung.
        if self.work.as_ref().is_some_and(|earlier| earlier != work) {
            self.active_at = run.now;
        }
        self.work = Some(work.clone());

        // An empty diff looks alarming to a judge, so warnings are muted until there is work to
        // look at or the warm-up is over. That counts from the baseline, the first run of the
        // tests.
        let has_work = work.files > 0 || work.commits > 0;
        let warm_at = run.baseline_ended_at + run.config().warmup_seconds.millis();
        run.is_warmed_up |= has_work || asked_at >= warm_at;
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

    /// When the silence so far would become a hang. A running tool is allowed a longer one.
    fn hang_at(&self, run: &RunState) -> u64 {
        let idle = run.config().idle_seconds;
        let limit = if self.tools_running > 0 {
            idle.for_a_tool()
        } else {
            idle
        };
        self.active_at + limit.millis()
    }

    /// All the trouble that there is now: a hang, a loop, and the judge's confirmed warnings.
    fn alarms(&self, run: &RunState) -> Vec<Alarm> {
        let mut alarms = Vec::new();
        let hang_at = self.hang_at(run);
        if hang_at <= run.now {
            alarms.push(Alarm {
                warning: QuestionId::WorkerStuck,
                rule: Rule::Hang,
                trouble: Trouble::Hang {
                    silence_ms: hang_at - self.active_at,
                },
                since: hang_at,
                seen_at: run.now,
            });
        }
        alarms.extend(self.loop_alarm.clone());
        alarms.extend(run.warnings.confirmed().map(|(id, raised)| Alarm {
            warning: id.clone(),
            rule: Rule::Warning,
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

/// Steers the worker, waits for its grace time to end, or stops it.
fn respond(run: &mut RunState, alarm: &Alarm) -> PhaseProgress {
    if !run.start.worker.steers {
        return stop(run, alarm, reasons::CANNOT_BE_STEERED);
    }
    if run.warnings.steering(&alarm.warning) == Steering::NotSent {
        steer(run, alarm);
    }
    let told_at = match run.warnings.steering(&alarm.warning) {
        Steering::Delivered { at } => at,
        // A message waits for the running tool. That is no fault of the worker, unless the tool hangs.
        Steering::Queued { at } if alarm.rule == Rule::Hang => at,
        Steering::Queued { .. } | Steering::NotSent => return PhaseProgress::Wait(None),
    };
    let grace_end = told_at.max(alarm.since) + run.config().steer_grace_seconds.millis();
    // It is not enough that the time is up. The trouble must have been seen after it, or a worker
    // that has recovered would be stopped on an old answer.
    if alarm.seen_at >= grace_end {
        stop(run, alarm, reasons::STEERING_DID_NOT_HELP)
    } else {
        PhaseProgress::Wait(Some(grace_end))
    }
}

fn steer(run: &mut RunState, alarm: &Alarm) {
    let advice = alarm.trouble.advice(&run.start);
    run.warnings.note_steering_queued(&alarm.warning, run.now);
    run.record(
        run.decision(Action::SteerWorker, alarm.rule, alarm.trouble.describe())
            .with_message(&advice),
    );
    run.start_task(Task::Steer {
        agent: run.worker(),
        message: advice,
    });
}

fn stop(run: &mut RunState, alarm: &Alarm, because: &str) -> PhaseProgress {
    let reason = format!("{} {because}", alarm.trouble.describe());
    run.decide(Action::StopWorker, alarm.rule, &reason);
    run.start_task(Task::Stop(run.worker()));
    PhaseProgress::Leave(Transition::Stop {
        rule: alarm.rule,
        reason,
    })
}
