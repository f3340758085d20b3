//! Counts what a run has used up, and says when a limit ends it.
//!
//! A *resume* gives the worker, the agent that does the job, another turn in the same conversation.
//! A *retry* starts a fresh worker on the same files. Both are limited, as are tokens and money.
//! The waits after a failure of the model's provider are counted here too.

use super::{effect::Allowance, transition::Ending, wording::reasons};
use crate::model::{ReportedTokens, Role, Rule, RunConfig, Spend, TokenCount, TreeId};

/// The run escalates, or ends with a question for a person, when this many resumes in a row have
/// changed no file.
const MAX_FRUITLESS_RESUMES: u64 = 2;
/// The wait after a first outage, or failure of the provider. It doubles with each further one, up
/// to [`MAX_BACK_OFF_MS`].
const FIRST_BACK_OFF_MS: u64 = 15_000;
const MAX_BACK_OFF_MS: u64 = 300_000;

/// The counters that keep a run from going on for ever.
#[derive(Debug, Default)]
pub(super) struct Budget {
    resumes: u64,
    retries: u64,
    /// The state of the files when the worker was last sent back, until that turn ends.
    resumed_tree: Option<TreeId>,
    /// How many resumes in a row changed no file.
    fruitless_resumes: u64,
    outages_in_a_row: u32,
    /// What all the run's agents have used, by their own reports.
    total: Spend,
    /// The tokens of `total`, by role.
    reported: ReportedTokens,
    /// The tokens that Foreman has counted itself, which outrank the agents' reports.
    counted: TokenCount,
    /// The part of `total` that the current worker's conversation used.
    by_worker: Spend,
    /// What the worker's conversation had used in earlier runs. It counts against no limit of this
    /// one.
    inherited: Spend,
}

impl Budget {
    /// The budget of a run whose worker resumes a conversation that has already used `inherited`.
    pub fn after(inherited: Spend) -> Self {
        Self {
            inherited,
            ..Self::default()
        }
    }

    /// The run's ending, if the worker cannot be sent back once more. `reason` is why it would be.
    pub fn refuse_resume(&self, config: &RunConfig, reason: &str) -> Option<Ending> {
        if self.resumes >= config.max_resumes {
            Some(Ending::escalation(
                Rule::ResumesSpent,
                reasons::no_resume_left(reason, config.max_resumes),
            ))
        } else if self.fruitless_resumes >= MAX_FRUITLESS_RESUMES {
            Some(Ending::escalation(
                Rule::NoProgress,
                reasons::no_progress(reason, MAX_FRUITLESS_RESUMES),
            ))
        } else {
            None
        }
    }

    /// The run's ending, if no retry is left. `reason` is why the last worker ended.
    pub fn refuse_retry(&self, config: &RunConfig, reason: &str) -> Option<Ending> {
        if self.retries < config.max_retries {
            return None;
        }
        let reason = reasons::no_retry_left(reason, config.max_retries);
        Some(Ending::escalation(Rule::RetriesSpent, reason))
    }

    pub fn count_resume(&mut self) {
        self.resumes += 1;
    }

    /// Counts a retry. The fresh worker starts with no fruitless resumes, and a new conversation.
    pub fn count_retry(&mut self) {
        self.retries += 1;
        self.resumed_tree = None;
        self.fruitless_resumes = 0;
        self.note_new_conversation();
    }

    /// Starts the worker's own account again. What it has used stays in the run's total.
    pub fn note_new_conversation(&mut self) {
        self.by_worker = Spend::default();
        self.inherited = Spend::default();
    }

    pub fn note_sent_back_with(&mut self, tree: &TreeId) {
        self.resumed_tree = Some(tree.clone());
    }

    /// Counts the turn as fruitless if it leaves the files as they were when it was sent back.
    pub fn note_turn_ended_with(&mut self, tree: &TreeId) {
        if self.resumed_tree.take().as_ref() == Some(tree) {
            self.fruitless_resumes += 1;
        } else {
            self.fruitless_resumes = 0;
        }
        self.note_provider_answered();
    }

    /// Counts an outage, and returns how many milliseconds to wait after it.
    pub fn count_outage(&mut self) -> u64 {
        let doubled = FIRST_BACK_OFF_MS.saturating_mul(2u64.saturating_pow(self.outages_in_a_row));
        self.outages_in_a_row += 1;
        doubled.min(MAX_BACK_OFF_MS)
    }

    /// Makes the next wait after an outage the shortest again.
    pub fn note_provider_answered(&mut self) {
        self.outages_in_a_row = 0;
    }

    /// Takes the whole run's new total. What is new in it was spent by an agent in `role`.
    pub fn record_spend(&mut self, role: Role, new_total: Spend) {
        if role == Role::Worker {
            let by_others = self.total - self.by_worker;
            self.by_worker = new_total - by_others;
        }
        self.reported.record(role, new_total.tokens);
        self.total = new_total;
    }

    pub fn record_count(&mut self, count: TokenCount) {
        self.counted = count;
    }

    /// The run's ending, if what it has spent reaches a limit.
    pub fn overspent(&self, config: &RunConfig) -> Option<Ending> {
        let cost = self.total.cost_usd;
        let tokens = self.counted.or_reported(self.reported).total();
        let reason = match (config.max_cost_usd, config.max_tokens) {
            (Some(limit), _) if cost >= limit => reasons::cost_limit(cost, limit),
            (_, Some(limit)) if tokens >= limit => reasons::token_limit(tokens, limit),
            _ => return None,
        };
        Some(Ending::escalation(Rule::BudgetSpent, reason))
    }

    /// What the worker's conversation has used so far, and what is left for its next turn.
    pub fn worker_allowance(&self, config: &RunConfig) -> Allowance {
        Allowance {
            spent_here: self.by_worker + self.inherited,
            inherited: self.inherited,
            ..self.allowance(config, self.by_worker)
        }
    }

    /// What is left for a verifier, the agent that reviews the work. Each has a new conversation.
    pub fn verifier_allowance(&self, config: &RunConfig) -> Allowance {
        self.allowance(config, Spend::default())
    }

    /// The allowance of an agent whose conversation has used `spent_here` in this run.
    fn allowance(&self, config: &RunConfig, spent_here: Spend) -> Allowance {
        Allowance {
            spent_here,
            inherited: Spend::default(),
            spent_elsewhere: self.total - spent_here,
            usd_left: config.max_cost_usd.map(|limit| limit - self.total.cost_usd),
        }
    }

    /// The counts of resumes and retries that are above zero, by name, to be stored with a
    /// decision.
    pub fn figures(&self) -> impl Iterator<Item = (String, f64)> {
        let counters = [("resumes", self.resumes), ("retries", self.retries)];
        counters
            .into_iter()
            .filter(|(_, used)| *used > 0)
            .map(|(name, used)| (name.to_owned(), used as f64))
    }
}
