//! What the policy remembers from one phase of a run to the next.
//!
//! Every phase is given the [`RunState`], and also puts its decisions and tasks there. All of it
//! follows from the run's events, so another process can rebuild it from the timeline, the file
//! that records them. The *worker* is the agent that does the job, the *judge* a model that watches
//! it, and the *verifier* an agent that reviews the result.
//!
//! An *assessment* is one set of the judge's answers, and a *warning* is a high answer to a
//! question such as "is the worker stuck?". A *finding* is something suspect in the change, such as
//! a skipped test.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    budget::Budget,
    effect::{AssessmentOrder, EarlierReview, Effect, Task},
    outage::Outage,
    recent_activity::RecentActivity,
    standing_probes::StandingProbes,
    warnings::JudgeWarnings,
};
use crate::{
    model::{
        Action, Actor, BaselineRun, ConversationId, Decision, Event, FindingKey, FindingKind,
        NoticeKind, RequestId, Rule, RunConfig, Start, TreeId, TreeState, TurnId, VerifierRun,
        VerifyResult,
    },
    secrets::Redacted,
};

/// The state that outlasts a phase, and the effects that the current event has caused so far.
#[derive(Debug)]
pub(super) struct RunState {
    /// What is fixed for the whole run, such as its settings.
    pub start: Start,
    /// The milliseconds since the start, as of the latest event. It never runs backwards.
    pub now: u64,
    /// How the user's `verify` command came out on the old code, if it ran there.
    pub baseline: Option<VerifyResult>,
    /// The whole record of that run if it was red, for the worker to read.
    pub failing_baseline: Option<Box<BaselineRun>>,
    /// Whether `PATH` lacked a program that `verify` names, so that it did not run on the old code.
    pub was_a_program_missing: bool,
    /// When that first run of `verify` ended. `warmup-seconds` counts from then.
    pub baseline_ended_at: u64,
    /// The number of the worker's latest turn.
    pub turn: TurnId,
    /// The current worker's conversation, if its agent can resume one.
    pub conversation: Option<ConversationId>,
    /// Whether `conversation` comes from an earlier run, so that the agent may no longer have it.
    pub is_conversation_untried: bool,
    /// What has been used of the limits on turns, tokens and money.
    pub budget: Budget,
    /// Whether the agents' model provider is failing.
    pub outage: Outage,
    /// The latest notice of each kind about what held the worker back, such as a denied tool.
    pub notices: BTreeMap<NoticeKind, Redacted>,
    /// The judge's warnings about the current worker.
    pub warnings: JudgeWarnings,
    /// Whether the judge's warnings count yet. An empty diff looks alarming to a judge, so they
    /// count from the first change, commit or ended turn, or after `warmup-seconds`.
    pub is_warmed_up: bool,
    /// Whether the job is a command and not a question, once the judge has said.
    pub work_requested: Option<bool>,
    /// The latest tree whose checks a worker has been sent back with.
    pub reported_tree: Option<TreeId>,
    /// The kind and path of each finding that a worker has been sent back with.
    pub reported_findings: BTreeSet<FindingKey>,
    /// The kinds of reminder that a worker has been sent back with. A reminder is a finding that
    /// does not hold the work back, such as one about a commit message.
    pub given_reminders: BTreeSet<FindingKind>,
    /// The verifier's latest turn, for as long as it is about the current work.
    pub last_verifier_run: Option<VerifierRun>,
    /// What the next verifier is told of the last, whichever work that was about.
    pub earlier_review: Option<EarlierReview>,
    /// The verifiers' scripts that are run again after each turn.
    pub probes: StandingProbes,
    /// What the worker last said, for a run that ends in mid-turn.
    pub last_output: Redacted,
    /// What the judge is shown of the past. It is shared with the assessment under way, and so is
    /// copied only if it changes meanwhile.
    pub recent: Arc<RecentActivity>,
    /// The id of the latest request for an assessment.
    last_request: RequestId,
    effects: Vec<Effect>,
}

impl RunState {
    pub fn new(start: Start) -> Self {
        let inherited = match &start.continues {
            Some(continues) => continues.conversation.clone(),
            None => None,
        };
        let probes = start.continues.as_ref().map_or(&[][..], |it| &it.probes);
        Self {
            warnings: JudgeWarnings::new(&start),
            probes: StandingProbes::inherited(probes),
            start,
            now: 0,
            baseline: None,
            failing_baseline: None,
            was_a_program_missing: false,
            baseline_ended_at: 0,
            turn: TurnId::default(),
            is_conversation_untried: inherited.is_some(),
            budget: Budget::after(inherited.as_ref().map(|it| it.spent).unwrap_or_default()),
            conversation: inherited.map(|it| it.id),
            outage: Outage::default(),
            notices: BTreeMap::new(),
            is_warmed_up: false,
            work_requested: None,
            reported_tree: None,
            reported_findings: BTreeSet::new(),
            given_reminders: BTreeSet::new(),
            last_verifier_run: None,
            earlier_review: None,
            last_output: Redacted::default(),
            recent: Arc::default(),
            last_request: RequestId::default(),
            effects: Vec::new(),
        }
    }

    pub fn config(&self) -> &RunConfig {
        &self.start.settings
    }

    /// The worker in its latest turn.
    pub fn worker(&self) -> Actor {
        Actor::worker(self.turn)
    }

    pub fn time_left_ms(&self) -> u64 {
        self.config().deadline_ms().saturating_sub(self.now)
    }

    /// Whether a worker has been started. In a check of somebody else's work, none ever is.
    pub fn has_run_a_worker(&self) -> bool {
        self.turn != TurnId::default()
    }

    /// Whether the agent has stopped at its own limit of steps. The user set that limit, so the
    /// worker is not sent back past it.
    pub fn has_reached_max_turns(&self) -> bool {
        self.notices.contains_key(&NoticeKind::MaxTurns)
    }

    /// When the provider's limit lifts, if it has named a time and that is before the deadline.
    pub fn reset_in_time(&self) -> Option<u64> {
        let retry_at = self.outage.retry_at(self.now)?;
        if retry_at >= self.config().deadline_ms() {
            return None;
        }
        Some(retry_at)
    }

    /// Moves the time on, and keeps track of what every event says, whichever phase it comes in.
    pub fn observe(&mut self, at_ms: u64, event: &Event) {
        self.now = self.now.max(at_ms);
        self.outage.observe(self.now, event);
        Arc::make_mut(&mut self.recent).add_event(self.now, event);
    }

    /// Keeps the result of `verify` on the old code, which the work's result is compared with.
    pub fn note_baseline(&mut self, baseline: &BaselineRun) {
        self.baseline = baseline.verify.as_ref().map(VerifyResult::from);
        self.failing_baseline = baseline.has_failed().then(|| Box::new(baseline.clone()));
        self.was_a_program_missing = baseline.missing_program.is_some();
    }

    pub fn emit(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    pub fn start_task(&mut self, task: Task) {
        self.emit(Effect::Start(task));
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    /// Makes a decision, with the probabilities of the current warnings as its figures. It is not
    /// recorded yet.
    pub fn decision(&self, action: Action, rule: Rule, reason: impl Into<String>) -> Decision {
        Decision {
            action,
            rule,
            reason: reason.into(),
            figures: self.warnings.figures(),
            message: None,
        }
    }

    /// Adds `decision` to the effects. Unless it is CONTINUE, it gets the counts of resumes
    /// (further turns) and retries (fresh workers), and the judge is shown it from here on.
    pub fn record(&mut self, mut decision: Decision) {
        if decision.action != Action::Continue {
            decision.figures.extend(self.budget.figures());
            Arc::make_mut(&mut self.recent).add_decision(&decision);
        }
        self.emit(Effect::Record(decision));
    }

    /// Records a decision that has no message, and no figures of its own.
    pub fn decide(&mut self, action: Action, rule: Rule, reason: impl Into<String>) {
        self.record(self.decision(action, rule, reason));
    }

    /// Asks the judge for an assessment, and returns the id that its result will carry.
    ///
    /// `work` is the state to assess, or `None` for the checkout as it is. The judge is not called
    /// if that state equals `skip_if_work_is`.
    pub fn assess(
        &mut self,
        work: Option<TreeState>,
        skip_if_work_is: Option<TreeState>,
    ) -> RequestId {
        self.last_request = self.last_request.next();
        self.start_task(Task::Assess(AssessmentOrder {
            request: self.last_request,
            turn: self.turn,
            work,
            skip_if_work_is,
            recent: self.recent.clone(),
        }));
        self.last_request
    }
}
