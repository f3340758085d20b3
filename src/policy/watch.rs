//! Watches an agent in mid-turn for a hang or a loop, and steers or stops one that is in trouble.
//!
//! The rules are the same for the *worker*, the agent that does the job, and for the *verifier*,
//! which reviews it. A *hang* is a long silence, and a *loop* is the same tool call coming back
//! with the same result. Either raises an *alarm*. The agent is then *steered* once, with a message
//! in mid-turn, and is stopped if the trouble outlasts a grace time. An *outage* is a failure of the
//! agent's model provider. Times are milliseconds since the start of the run.

use super::{
    effect::Task,
    loop_detection::{LoopDetector, LoopSignal},
    run_state::RunState,
    warnings::Steering,
    wording::{reasons, trouble::Trouble},
};
use crate::model::{Action, Actor, Event, Rule, ToolCall};

/// What one agent's activity has shown so far in its turn.
#[derive(Debug)]
pub(super) struct AgentWatch {
    agent: Actor,
    /// When the agent last showed a sign of life.
    active_at: u64,
    tools_running: u32,
    /// Whether the agent may be running a tool that it does not report.
    may_hide_its_tools: bool,
    /// Whether a model call of this turn has failed. An outage in an earlier turn excuses no
    /// silence in this one.
    has_seen_an_outage: bool,
    loops: LoopDetector,
    /// The alarm for a loop in the tool calls, until the agent makes progress.
    loop_alarm: Option<Alarm>,
}

/// Trouble that calls for steering or stopping an agent.
#[derive(Clone, Debug)]
pub(super) struct Alarm {
    pub trouble: Trouble,
    /// When the trouble began.
    pub since: u64,
    /// When the trouble was last seen to go on.
    pub seen_at: u64,
}

/// Where the watch stands once it has acted.
pub(super) enum WatchOutcome {
    /// The agent goes on. If there is a time, it is to be looked at again then.
    Wait(Option<u64>),
    /// The agent has been told to stop, for this rule and reason.
    Stopped { rule: Rule, reason: String },
}

impl AgentWatch {
    /// Begins to watch `agent`, whose turn starts `now`.
    pub fn new(agent: Actor, now: u64) -> Self {
        Self {
            agent,
            active_at: now,
            tools_running: 0,
            // A plain command reports no tools. As the worker it shows that it lives by the files
            // that it edits, but a verifier leaves no such sign.
            may_hide_its_tools: !agent.is_worker(),
            has_seen_an_outage: false,
            loops: LoopDetector::default(),
            loop_alarm: None,
        }
    }

    /// Takes in `event` if it is a sign of this agent's life, and returns whether it was.
    #[must_use]
    pub fn observe(&mut self, now: u64, event: &Event) -> bool {
        match event {
            Event::Output { by, .. } if *by == self.agent => {}
            Event::ToolStarted { by, .. } if *by == self.agent => {
                self.tools_running += 1;
                self.may_hide_its_tools = false;
            }
            Event::ToolFinished { by, call } if *by == self.agent => {
                self.tools_running = self.tools_running.saturating_sub(1);
                self.look_for_loop(call, now);
            }
            Event::ProviderFailed { by, .. } if *by == self.agent => self.has_seen_an_outage = true,
            _ => return false,
        }
        self.note_sign_of_life(now);
        true
    }

    pub fn note_sign_of_life(&mut self, now: u64) {
        self.active_at = now;
    }

    /// When the silence so far would become a hang. A running tool is allowed a longer one.
    pub fn hang_at(&self, run: &RunState) -> u64 {
        let idle = run.config().idle_seconds;
        let limit = if self.tools_running > 0 || self.may_hide_its_tools {
            idle.for_a_tool()
        } else {
            idle
        };
        self.active_at + limit.millis()
    }

    /// Whether the agent is waiting for a model whose provider is failing.
    pub fn is_held_up_by_an_outage(&self, run: &RunState) -> bool {
        // A running tool needs no model, so an outage does not excuse its silence.
        self.has_seen_an_outage && run.outage.error().is_some() && self.tools_running == 0
    }

    /// Waits while the model's provider is failing, and stops the agent if it falls silent.
    ///
    /// An agent that gets no reply is neither hung nor stuck, and tries again by itself. If it does
    /// not, it is started again later, which counts against no limit on tries.
    pub fn wait_for_the_provider(&self, run: &mut RunState) -> WatchOutcome {
        let silent_at = self.hang_at(run);
        if run.now < silent_at {
            return WatchOutcome::Wait(Some(silent_at));
        }
        let reason = reasons::silent_since_an_outage(self.agent.role);
        self.stop(run, Rule::ProviderOutage, reason)
    }

    /// The trouble that the agent's own activity shows now: a hang, a loop or both.
    pub fn alarms(&self, run: &RunState) -> Vec<Alarm> {
        let mut alarms = Vec::new();
        let hang_at = self.hang_at(run);
        if hang_at <= run.now {
            alarms.push(Alarm {
                trouble: Trouble::Hang {
                    silence_ms: hang_at - self.active_at,
                },
                since: hang_at,
                seen_at: run.now,
            });
        }
        alarms.extend(self.loop_alarm.clone());
        alarms
    }

    /// Steers the agent, waits for its grace time to end, or stops it. `steering` is how far the
    /// message about this kind of trouble has got.
    pub fn respond(
        &self,
        run: &mut RunState,
        alarm: &Alarm,
        steering: &mut Steering,
    ) -> WatchOutcome {
        let trouble = &alarm.trouble;
        if !run.start.capabilities_of(self.agent.role).steers {
            return self.stop_for(run, trouble, reasons::CANNOT_BE_STEERED);
        }
        if *steering == Steering::NotSent {
            *steering = Steering::Queued { at: run.now };
            self.steer(run, trouble);
        }
        let told_at = match *steering {
            Steering::Delivered { at } => at,
            // A message waits for the running tool. That is no fault of the agent, unless the tool
            // hangs.
            Steering::Queued { at } if trouble.rule() == Rule::Hang => at,
            Steering::Queued { .. } | Steering::NotSent => return WatchOutcome::Wait(None),
        };
        let grace_end = told_at.max(alarm.since) + run.config().steer_grace_seconds.millis();
        // It is not enough that the time is up. The trouble must have been seen after it, or an
        // agent that has recovered would be stopped on an old answer.
        if alarm.seen_at >= grace_end {
            self.stop_for(run, trouble, reasons::STEERING_DID_NOT_HELP)
        } else {
            WatchOutcome::Wait(Some(grace_end))
        }
    }

    fn look_for_loop(&mut self, call: &ToolCall, now: u64) {
        match self.loops.observe(call) {
            LoopSignal::Nothing => {}
            LoopSignal::Progress => self.loop_alarm = None,
            LoopSignal::Loop(found) => {
                self.loop_alarm = Some(Alarm {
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

    fn steer(&self, run: &mut RunState, trouble: &Trouble) {
        let agent = self.agent;
        let action = if agent.is_worker() {
            Action::SteerWorker
        } else {
            Action::SteerVerifier
        };
        let message = trouble.advice(agent.role, &run.start);
        let decision = run.decision(action, trouble.rule(), trouble.describe(agent.role));
        run.record(decision.with_message(&message));
        run.start_task(Task::Steer { agent, message });
    }

    fn stop_for(&self, run: &mut RunState, trouble: &Trouble, because: &str) -> WatchOutcome {
        let reason = format!("{} {because}", trouble.describe(self.agent.role));
        self.stop(run, trouble.rule(), reason)
    }

    fn stop(&self, run: &mut RunState, rule: Rule, reason: String) -> WatchOutcome {
        let action = if self.agent.is_worker() {
            Action::StopWorker
        } else {
            Action::StopVerifier
        };
        run.decide(action, rule, &reason);
        run.start_task(Task::Stop(self.agent));
        WatchOutcome::Stopped { rule, reason }
    }
}
