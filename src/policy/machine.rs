//! The policy's state machine, which takes every decision of a run from its events.
//!
//! It hands each event to the current phase, and moves between the phases. What holds in every
//! phase is here too: a cancel, the deadline and the limits on spending. The *worker* is the agent
//! that does the job, and the *judge* a model that answers yes/no questions about it. An *attached*
//! run is one in a person's own agent, which Foreman only advises. The *timeline* is the record of
//! a run's events.

use super::{
    attached::Attached,
    effect::Effect,
    phases::{
        AwaitingBaseline, BackingOff, CheckingJob, Evaluating, Running, Saving, Stopping,
        TryingVerifier, ending_for,
    },
    run_state::RunState,
    transition::{Ending, EventOutcome, PhaseProgress, Transition},
    wording::{
        labels, questions,
        reasons::{self, Underway},
    },
};
use crate::{
    model::{AgentError, Conversation, Decision, Event, Probe, Rule, Start},
    timeline::Timeline,
};

/// Every decision of a run.
///
/// Give [`Policy::step`] each event in the order of the timeline, beginning with `Started`, and
/// carry out the effects that it returns, in order. Their results are the next events. Time is
/// milliseconds since the start, and passes only as events say: the policy asks to be woken with
/// [`Effect::WakeAt`]. The run is over after [`Effect::End`].
///
/// The same events always give the same effects. An agent's activity names its role and its turn,
/// and each result about the work names its turn, its tree (a state of the files) or its request,
/// so one that comes late decides nothing. Only the results about the job and the base (the code
/// before any work) name none, as a run has one of each.
#[derive(Debug)]
pub struct Policy {
    run: RunState,
    phase: Phase,
    /// The time that the last `WakeAt` asked for, until it has come. It is not asked for twice.
    wake_at: Option<u64>,
}

/// Where a run is. An attached run goes from `Attached` to `Ended`, and has no other phase.
#[derive(Debug, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
enum Phase {
    Attached(Box<Attached>),
    /// The user's test command, `verify`, runs on the base.
    Baseline(AwaitingBaseline),
    /// The judge is asked about the job, before any worker starts.
    CheckingJob(CheckingJob),
    TryingVerifier(TryingVerifier),
    Running(Box<Running>),
    Stopping(Stopping),
    /// The run waits out a failure of the model's provider.
    BackingOff(BackingOff),
    /// A turn has ended, and its reply and files are being checked.
    Evaluating(Box<Evaluating>),
    Saving(Box<Saving>),
    Ended,
}

impl Policy {
    pub fn new(start: Start) -> Self {
        let phase = if start.mode.is_attached() {
            Phase::Attached(Box::default())
        } else {
            Phase::Baseline(AwaitingBaseline)
        };
        Self {
            run: RunState::new(start),
            phase,
            wake_at: None,
        }
    }

    /// The policy as it was after the last line of `timeline`. The effects that were under way
    /// then are not asked for again.
    pub fn restore(timeline: &Timeline) -> Self {
        let mut policy = Self::new(timeline.start.clone());
        for record in &timeline.records {
            policy.step(record.at_ms, &record.event);
        }
        policy
    }

    /// The decisions that today's policy takes on the events of `timeline`, each with its time.
    pub fn replay(timeline: &Timeline) -> Vec<(u64, Decision)> {
        let mut policy = Self::new(timeline.start.clone());
        let mut decisions = Vec::new();
        for record in &timeline.records {
            for effect in policy.step(record.at_ms, &record.event) {
                if let Effect::Record(decision) = effect {
                    decisions.push((record.at_ms, decision));
                }
            }
        }
        decisions
    }

    /// Takes in an event that happened at `at_ms`, and returns what to do about it, in order.
    pub fn step(&mut self, at_ms: u64, event: &Event) -> Vec<Effect> {
        // These lines of a timeline are the policy's own output.
        if matches!(event, Event::Decided(_) | Event::Ended(_)) {
            return Vec::new();
        }
        self.run.observe(at_ms, event);
        if matches!(event, Event::Woke) {
            self.wake_at = None;
        }
        match self.handle(event) {
            EventOutcome::Ignored => self.run.emit(Effect::Ignored {
                phase: (&self.phase).into(),
            }),
            EventOutcome::Noted => {}
            EventOutcome::Leave(transition) => self.enter(transition),
        }
        // A new phase may have nothing to wait for, so one event can lead through several.
        loop {
            match self.advance() {
                PhaseProgress::Leave(transition) => self.enter(transition),
                PhaseProgress::Wait(until) => break self.set_timer(until),
            }
        }
        self.run.take_effects()
    }

    /// The current worker's conversation and what it has used, if its agent can resume one.
    pub fn conversation(&self) -> Option<Conversation> {
        let allowance = self.run.budget.worker_allowance(self.run.config());
        Some(Conversation {
            id: self.run.conversation.clone()?,
            spent: allowance.spent_here,
        })
    }

    /// The verifiers' scripts that are run again after each turn, with their latest results.
    pub fn probes(&self) -> Vec<Probe> {
        self.run.probes.with_results()
    }

    /// Whether a judge's warning about the current worker, such as that it is stuck, has ever been
    /// confirmed. By default that takes two high answers in a row.
    pub fn has_confirmed_a_warning(&self) -> bool {
        self.run.warnings.any_ever_confirmed()
    }

    /// Whether the judge has raised a warning once, and it is neither confirmed nor cleared yet.
    pub fn has_a_pending_warning(&self) -> bool {
        self.run.warnings.pending().next().is_some()
    }

    /// Whether the lines of an attached run so far no longer matter for its next tool calls.
    ///
    /// The process that the agent starts for each tool call can then restore the policy from the
    /// first line and those from here on.
    pub fn has_forgotten_the_past(&self) -> bool {
        matches!(&self.phase, Phase::Attached(phase) if phase.has_forgotten_the_past())
    }

    /// Whether the deadline and the budget apply. They do not to a run that is ending, or to a
    /// person's own agent.
    fn has_limits(&self) -> bool {
        !matches!(
            self.phase,
            Phase::Attached(_) | Phase::Saving(_) | Phase::Ended
        )
    }

    fn handle(&mut self, event: &Event) -> EventOutcome {
        if self.has_limits()
            && let Some(handled) = self.handle_in_any_phase(event)
        {
            return handled;
        }
        let run = &mut self.run;
        match &mut self.phase {
            Phase::Attached(phase) => phase.handle(run, event),
            Phase::Baseline(phase) => phase.handle(run, event),
            Phase::CheckingJob(phase) => phase.handle(run, event),
            Phase::TryingVerifier(phase) => phase.handle(run, event),
            Phase::Running(phase) => phase.handle(run, event),
            Phase::Stopping(phase) => phase.handle(run, event),
            Phase::Evaluating(phase) => phase.handle(run, event),
            Phase::Saving(phase) => phase.handle(run, event),
            Phase::BackingOff(_) | Phase::Ended => EventOutcome::Ignored,
        }
    }

    /// Deals with the events that mean the same in every phase. `None` leaves `event` to the phase.
    fn handle_in_any_phase(&mut self, event: &Event) -> Option<EventOutcome> {
        if let Some(ending) = ending_for(event).or_else(|| self.timeout()) {
            return Some(EventOutcome::Leave(ending.into()));
        }
        match event {
            Event::Spent { by, total } => {
                self.run.budget.record_spend(by.role, *total);
                Some(self.check_budget())
            }
            Event::TokensCounted(count) => {
                self.run.budget.record_count(*count);
                Some(self.check_budget())
            }
            // A notice says what held an agent back, such as a denied tool. Only the worker's are
            // kept. They explain an ending that asks a person for help, and one kind, its limit of
            // steps, keeps it from being sent back.
            Event::Notice { by, kind, text } if by.is_worker() => {
                self.run.notices.insert(*kind, text.clone());
                Some(EventOutcome::Noted)
            }
            Event::ConversationOpened { by, id } if *by == self.run.worker() => {
                self.run.conversation = Some(id.clone());
                self.run.is_conversation_untried = false;
                Some(EventOutcome::Noted)
            }
            Event::Woke => Some(EventOutcome::Noted),
            _ => None,
        }
    }

    fn check_budget(&self) -> EventOutcome {
        match self.run.budget.overspent(self.run.config()) {
            Some(ending) => EventOutcome::Leave(ending.into()),
            None => EventOutcome::Noted,
        }
    }

    /// The run's ending, if its deadline has passed.
    fn timeout(&self) -> Option<Ending> {
        let deadline = self.run.config().deadline_ms();
        if self.run.now < deadline {
            return None;
        }
        // If the model's provider is still failing, that is the cause to report.
        if let Some(error) = self.run.outage.error() {
            let role = self.run.outage.role();
            let reason = reasons::outage_until_the_deadline(role, deadline);
            let ending = Ending::escalation(Rule::ProviderOutage, reason)
                .asking(questions::about_the_agent(role, AgentError::Outage));
            return Some(ending.quoting(labels::PROVIDER_ERROR, Some(error)));
        }
        let underway = match &self.phase {
            Phase::Baseline(_) => Some(Underway::Verify),
            Phase::TryingVerifier(_) => Some(Underway::Verifier),
            Phase::Running(_) => Some(Underway::Worker),
            Phase::Evaluating(phase) => phase.underway(),
            Phase::Attached(_)
            | Phase::CheckingJob(_)
            | Phase::BackingOff(_)
            | Phase::Stopping(_)
            | Phase::Saving(_)
            | Phase::Ended => None,
        };
        Some(Ending::escalation(
            Rule::Timeout,
            reasons::timeout(deadline, underway),
        ))
    }

    /// Lets the phase act on what it now knows, and on the time.
    fn advance(&mut self) -> PhaseProgress {
        let run = &mut self.run;
        match &mut self.phase {
            Phase::CheckingJob(phase) => phase.advance(run),
            Phase::Running(phase) => phase.advance(run),
            Phase::BackingOff(phase) => phase.advance(run),
            Phase::Evaluating(phase) => phase.advance(run),
            Phase::Attached(_)
            | Phase::Baseline(_)
            | Phase::TryingVerifier(_)
            | Phase::Stopping(_)
            | Phase::Saving(_)
            | Phase::Ended => PhaseProgress::Wait(None),
        }
    }

    fn enter(&mut self, transition: Transition) {
        let run = &mut self.run;
        self.phase = match transition {
            Transition::CheckJob => Phase::CheckingJob(CheckingJob::default()),
            Transition::TryVerifier => Phase::TryingVerifier(TryingVerifier::begin(run)),
            Transition::Run => Phase::Running(Box::new(Running::new(run))),
            Transition::Stop { rule, reason } => Phase::Stopping(Stopping { rule, reason }),
            Transition::BackOff { until } => Phase::BackingOff(BackingOff { until }),
            Transition::Evaluate { reply, work } => {
                Phase::Evaluating(Box::new(Evaluating::begin(run, &reply, work)))
            }
            Transition::Save(ending) => {
                // A run that ends between turns reports the checks that it has got through.
                let evaluation = match &self.phase {
                    Phase::Evaluating(phase) => Some(phase.evaluation()),
                    _ => None,
                };
                Phase::Saving(Box::new(Saving::begin(run, ending, evaluation)))
            }
            Transition::End => Phase::Ended,
        };
    }

    /// Asks to be woken at `until`, and at the deadline at the latest.
    fn set_timer(&mut self, until: Option<u64>) {
        let deadline = self.run.config().deadline_ms();
        let at = until.map_or(deadline, |until| until.min(deadline));
        if self.has_limits() && self.wake_at != Some(at) {
            self.wake_at = Some(at);
            self.run.emit(Effect::WakeAt(at));
        }
    }
}
