//! Decides what happens next: `(state, event, time) -> effects`. No I/O, clock or async, so
//! that replaying a timeline runs the production code.

mod ending;
mod gates;
mod loops;
mod turn_end;
mod warnings;
mod watch;

use std::collections::BTreeSet;

use indexmap::IndexMap;

pub use self::loops::LoopDetector;
use self::{turn_end::TurnEnd, warnings::Warnings, watch::Watch};
use crate::model::TreeId;
use crate::{
    model::RunConfig,
    model::{
        Action, AgentError, Decision, Event, FindingKind, Judgement, Mode, Outcome, Quote,
        REQUEST_THRESHOLD, Rule, RunSummary, Spend, Start, TreeState, VerifierRun,
        question::{JOB_CONFLICTS_WITH_RULES, WORK_REQUESTED},
    },
    secrets::Redacted,
    text,
};

const CONFLICT_THRESHOLD: f64 = 0.80;
const FIRST_BACK_OFF_MS: u64 = 15_000;
const MAX_BACK_OFF_MS: u64 = 300_000;

/// What the policy asks of the supervisor. Each result comes back as an [`Event`].
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    /// Record the decision and carry out its action.
    Decide(Decision),
    /// Ask the judge about the job.
    CheckJob,
    /// `force` sends even a snapshot that has not changed.
    Assess {
        ask: u64,
        turn: u64,
        force: bool,
    },
    /// `screen` also asks whether work was requested, which is still unknown.
    CheckReply {
        turn: u64,
        screen: bool,
    },
    Inspect {
        turn: u64,
        work: TreeState,
    },
    Prove {
        work: TreeState,
        within_ms: u64,
    },
    /// Stop everything, and save `work`, or else the checkout as it is.
    Save {
        work: Option<TreeState>,
        outcome: Outcome,
    },
    WakeAt(u64),
    End(Box<RunSummary>),
}

#[derive(Debug)]
enum Phase {
    Screening {
        conflict_pending: bool,
    },
    Working(Box<Watch>),
    /// Holds what the next worker is told.
    Stopping {
        rule: Rule,
        why: String,
    },
    BackingOff {
        until: u64,
    },
    TurnEnded(Box<TurnEnd>),
    Saving(Box<RunSummary>),
    Ended,
}

#[derive(Debug)]
pub struct Policy {
    start: Start,
    phase: Phase,
    now: u64,
    effects: Vec<Effect>,
    wake_at: Option<u64>,
    /// Counts turns over all workers, from 1.
    turn: u64,
    asks: u64,
    resumes: u64,
    retries: u64,
    outages_in_a_row: u32,
    /// The tree that the worker was last sent back with.
    resumed_tree: Option<TreeId>,
    fruitless_resumes: u64,
    /// Warnings count from the first change, commit or ended turn.
    warm: bool,
    work_requested: Option<bool>,
    warnings: Warnings,
    /// Findings about tests that a worker has been sent back for.
    sent_back_for: BTreeSet<(FindingKind, Redacted)>,
    verification: Option<VerifierRun>,
    /// What the worker last said, for a run that ends in mid-turn.
    last_words: String,
    final_figures: IndexMap<String, f64>,
}

impl Policy {
    pub fn new(start: Start) -> Self {
        Self {
            warnings: Warnings::new(&start),
            start,
            phase: Phase::Screening {
                conflict_pending: false,
            },
            now: 0,
            effects: Vec::new(),
            wake_at: None,
            turn: 0,
            asks: 0,
            resumes: 0,
            retries: 0,
            outages_in_a_row: 0,
            resumed_tree: None,
            fruitless_resumes: 0,
            warm: false,
            work_requested: None,
            sent_back_for: BTreeSet::new(),
            verification: None,
            last_words: String::new(),
            final_figures: IndexMap::new(),
        }
    }

    /// Takes each event of the timeline in order, the start included.
    pub fn step(&mut self, at_ms: u64, event: &Event) -> Vec<Effect> {
        if matches!(event, Event::Decided(_) | Event::Ended(_)) {
            return Vec::new();
        }
        self.now = self.now.max(at_ms);
        match self.phase {
            Phase::Ended => {}
            Phase::Saving(_) => self.on_saving(event),
            _ => self.on_running(event),
        }
        std::mem::take(&mut self.effects)
    }

    /// Whether a judge's warning about the current worker has ever stood.
    pub fn has_confirmed_a_warning(&self) -> bool {
        self.warnings.any_confirmed
    }

    pub fn has_a_pending_warning(&self) -> bool {
        self.warnings.pending().next().is_some()
    }

    fn on_running(&mut self, event: &Event) {
        let deadline = self.settings().deadline_ms();
        match (event, &self.phase) {
            (Event::Cancelled, _) => self.cancel(),
            (Event::Failed { message }, _) => self.fail(message),
            _ if self.now >= deadline => self.time_out(),
            (Event::Spent(spend), _) => self.on_spent(*spend),
            (Event::Started(_), Phase::Screening { .. }) => self.begin(),
            (Event::JobChecked(judgement), &Phase::Screening { conflict_pending }) => {
                self.on_screened(judgement, conflict_pending);
            }
            (Event::TurnEnded { turn, reply, work }, Phase::Working(_)) if *turn == self.turn => {
                self.end_turn(reply, work);
            }
            (
                Event::WorkerFailed {
                    turn,
                    fault,
                    message,
                },
                Phase::Working(_),
            ) if *turn == self.turn => {
                self.on_worker_failed(*fault, message);
            }
            (_, Phase::Working(_)) => self.on_working(event),
            // The worker may end by itself just as it is stopped.
            (
                Event::WorkerStopped { turn }
                | Event::TurnEnded { turn, .. }
                | Event::WorkerFailed { turn, .. },
                Phase::Stopping { rule, why },
            ) if *turn == self.turn => self.retry(*rule, &why.clone(), None),
            (_, &Phase::BackingOff { until }) if self.now >= until => {
                let message = "Your provider was unavailable for a while. Carry on with the job.";
                let reason = "The back-off after the provider's outage is over.";
                self.start_turn(
                    Action::ResumeWorker,
                    Rule::ProviderOutage,
                    reason,
                    Some(message.into()),
                );
            }
            (_, Phase::TurnEnded(_)) => self.on_turn_ended(event),
            _ => {}
        }
        let wanted = match &self.phase {
            Phase::Working(_) => self.watch(),
            Phase::TurnEnded(_) => self.decide_turn_end(),
            &Phase::BackingOff { until } => Some(until),
            _ => None,
        };
        if !matches!(self.phase, Phase::Saving(_)) {
            self.wake(
                wanted.map_or(deadline, |wanted| wanted.min(deadline)),
                event,
            );
        }
    }

    fn wake(&mut self, at: u64, event: &Event) {
        if self.wake_at.replace(at) != Some(at) || *event == Event::Woke {
            self.effects.push(Effect::WakeAt(at));
        }
    }

    fn begin(&mut self) {
        if self.start.judge.reads_the_job() {
            self.effects.push(Effect::CheckJob);
        } else {
            self.after_screening();
        }
    }

    fn on_screened(&mut self, judgement: &Judgement, conflict_pending: bool) {
        let answers = &judgement.answers;
        self.work_requested = self
            .work_requested
            .or(answers.meets(WORK_REQUESTED, REQUEST_THRESHOLD));
        let conflict = self.start.mode == Mode::Work
            && !self.start.rules.is_empty()
            && answers.meets(JOB_CONFLICTS_WITH_RULES, CONFLICT_THRESHOLD) == Some(true);
        if !conflict {
            self.after_screening();
        } else if self.settings().confirm_warnings && !conflict_pending {
            self.phase = Phase::Screening {
                conflict_pending: true,
            };
            self.effects.push(Effect::CheckJob);
        } else {
            let quotes = vec![
                Quote::new("The job", &self.settings().job),
                Quote::new("The repository's rules", &self.start.rules),
            ];
            let reason = "The job seems to demand what the repository's rules forbid, so no worker was started.";
            self.escalate(Rule::JobConflictsWithRules, reason, quotes);
        }
    }

    fn after_screening(&mut self) {
        match self.start.mode.clone() {
            Mode::Work => {
                self.start_turn(Action::StartWorker, Rule::Start, "The run begins.", None)
            }
            Mode::Approved { work, .. } | Mode::GatesOnly { work } => self.end_turn("", &work),
        }
    }

    fn on_spent(&mut self, spend: Spend) {
        let settings = self.settings();
        let reason = match (settings.max_cost_usd, settings.max_tokens) {
            (Some(most), _) if spend.cost_usd >= most => {
                format!(
                    "The run has cost ${:.2}, and `max-cost-usd` is {most}.",
                    spend.cost_usd
                )
            }
            (_, Some(most)) if spend.tokens >= most => {
                format!(
                    "The run has used {} tokens, and `max-tokens` is {most}.",
                    spend.tokens
                )
            }
            _ => return,
        };
        self.escalate(Rule::BudgetSpent, &reason, Vec::new());
    }

    fn on_worker_failed(&mut self, fault: AgentError, message: &str) {
        let quote = Quote::new("The worker's error", message);
        match (fatal(fault), fault) {
            (Some((rule, reason)), _) => self.escalate(rule, reason, vec![quote]),
            (None, AgentError::Outage) => {
                let wait = back_off_ms(&mut self.outages_in_a_row);
                self.phase = Phase::BackingOff {
                    until: self.now + wait,
                };
                let reason = format!(
                    "The worker's provider is unavailable. Waiting {}.",
                    text::duration(wait)
                );
                self.decide(Action::Continue, Rule::ProviderOutage, &reason, None);
            }
            (None, AgentError::Overflow) => self.retry(
                Rule::WorkerCrashed,
                "The worker's conversation overflowed the model's context.",
                Some(quote),
            ),
            (None, _) => self.retry(Rule::WorkerCrashed, "The worker crashed.", Some(quote)),
        }
    }

    /// Starts a fresh worker on the same tree, if one is left.
    fn retry(&mut self, rule: Rule, why: &str, quote: Option<Quote>) {
        if self.retries >= self.settings().max_retries {
            let reason = format!(
                "{why} No retry is left (`max-retries` is {}).",
                self.retries
            );
            return self.escalate(Rule::RetriesSpent, &reason, quote.into_iter().collect());
        }
        self.retries += 1;
        self.resumed_tree = None;
        self.fruitless_resumes = 0;
        self.warnings = Warnings::new(&self.start);
        let message = quote.map_or(why.to_owned(), |quote| format!("{why}\n{}", quote.text));
        self.start_turn(Action::RetryWorker, rule, why, Some(message));
    }

    fn start_turn(&mut self, action: Action, rule: Rule, reason: &str, message: Option<String>) {
        self.decide(action, rule, reason, message);
        self.turn += 1;
        self.phase = Phase::Working(Box::new(Watch::new(self.now)));
    }

    /// Asks for an assessment, and returns the number that its answer will carry.
    fn assess(&mut self, force: bool) -> u64 {
        self.asks += 1;
        self.effects.push(Effect::Assess {
            ask: self.asks,
            turn: self.turn,
            force,
        });
        self.asks
    }

    fn decide(&mut self, action: Action, rule: Rule, reason: &str, message: Option<String>) {
        let (reason, figures) = (reason.to_owned(), self.figures(action));
        self.effects.push(Effect::Decide(Decision {
            action,
            rule,
            reason,
            figures,
            message,
        }));
    }

    fn figures(&self, action: Action) -> IndexMap<String, f64> {
        let mut figures = self.warnings.figures();
        match &self.phase {
            Phase::TurnEnded(end) => figures.extend(end.figures()),
            Phase::Saving(_) => figures.clone_from(&self.final_figures),
            _ => {}
        }
        for (name, used) in [("resumes", self.resumes), ("retries", self.retries)] {
            if used > 0 && action != Action::Continue {
                figures.insert(name.into(), used as f64);
            }
        }
        figures
    }

    fn settings(&self) -> &RunConfig {
        &self.start.settings
    }
}

/// A fault that neither waiting nor a fresh worker would mend.
fn fatal(fault: AgentError) -> Option<(Rule, &'static str)> {
    match fault {
        AgentError::Credentials => Some((
            Rule::WorkerError,
            "The worker's key or token is missing or was rejected.",
        )),
        AgentError::Quota => Some((Rule::WorkerError, "The worker's quota or credit is spent.")),
        AgentError::Setup => Some((Rule::WorkerError, "The worker cannot run as it is set up.")),
        AgentError::Budget => Some((Rule::BudgetSpent, "The worker reached `max-cost-usd`.")),
        AgentError::Outage | AgentError::Overflow | AgentError::Crash => None,
    }
}

/// Counts one more outage, and returns how long to wait after it.
fn back_off_ms(outages_in_a_row: &mut u32) -> u64 {
    *outages_in_a_row += 1;
    (FIRST_BACK_OFF_MS << (*outages_in_a_row - 1).min(8)).min(MAX_BACK_OFF_MS)
}
