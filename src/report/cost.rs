//! What a run has cost, alone and together with the earlier runs of its job.
//!
//! The money is what the agents reported, and some report none. The tokens are those of every role. The
//! *worker* is the agent that does the job, the *verifier* reviews its work, the *judge* answers
//! questions about the run, and the *writer* words the message that sends a worker back.

use serde::{Deserialize, Serialize};

use crate::{
    model::{Role, TokenCount},
    text,
    timeline::Timeline,
};

/// The cost of some runs of one job. Posts on GitHub hold it, so its fields cannot change.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobCost {
    pub runs: usize,
    /// `None` if no agent reported any money.
    pub usd: Option<f64>,
    pub tokens: u64,
}

impl JobCost {
    /// The cost of the run in `timeline` alone.
    pub fn of(timeline: &Timeline) -> Self {
        let is_reported =
            reports_cost(timeline, Role::Worker) || reports_cost(timeline, Role::Verifier);
        Self {
            runs: 1,
            usd: timeline
                .spend()
                .filter(|_| is_reported)
                .map(|it| it.cost_usd),
            tokens: timeline.tokens_used().total(),
        }
    }

    /// This cost together with that of the `earlier` runs.
    #[must_use]
    pub fn after(self, earlier: Option<Self>) -> Self {
        let Some(earlier) = earlier else {
            return self;
        };
        Self {
            runs: self.runs.saturating_add(earlier.runs),
            usd: self
                .usd
                .into_iter()
                .chain(earlier.usd)
                .reduce(|one, other| one + other),
            tokens: self.tokens.saturating_add(earlier.tokens),
        }
    }
}

/// A pull request's line of Markdown on what the run in `timeline` has cost, and its job in `total`.
pub fn cost_line(timeline: &Timeline, total: JobCost) -> String {
    let mut line = format!("**Cost:** {}.", in_words(timeline));

    if total.runs > 1 && total.tokens > 0 {
        let usd = total
            .usd
            .map(|usd| format!("${usd:.2} and "))
            .unwrap_or_default();
        // A run that failed or was cancelled has left no count.
        line += &format!(
            " The job's {} runs took at least {usd}{} tokens.",
            total.runs, total.tokens
        );
    }
    line
}

/// `role`, except in a check, whose only agent is the verifier.
fn agent_for(timeline: &Timeline, role: Role) -> Role {
    if timeline.start.mode.allows_worker() {
        role
    } else {
        Role::Verifier
    }
}

/// Whether the agent in `role` reports money.
fn reports_cost(timeline: &Timeline, role: Role) -> bool {
    timeline
        .start
        .capabilities_of(agent_for(timeline, role))
        .reports_cost
}

/// The run's tokens, and the money that its agents reported.
pub(super) fn in_words(timeline: &Timeline) -> String {
    let (spend, count) = (timeline.spend(), timeline.tokens_used());
    let agent = agent_for(timeline, Role::Worker);
    if spend.is_none() && count.by_agents() == 0 && count.unknown_calls == 0 {
        return format!("not reported by this {agent}");
    }
    let (usd, tokens) = (spend.unwrap_or_default().cost_usd, tokens(&count));
    match (
        reports_cost(timeline, Role::Worker),
        reports_cost(timeline, Role::Verifier),
    ) {
        (true, true) => format!("${usd:.2}, {tokens}"),
        (true, false) => {
            format!("${usd:.2} for the worker alone, {tokens}; this verifier reports no cost")
        }
        (false, true) => {
            format!("${usd:.2} for the verifier alone, {tokens}; this worker reports no cost")
        }
        (false, false) => format!("{tokens}; this {agent} reports no cost"),
    }
}

/// The run's tokens, divided by who used them.
fn tokens(count: &TokenCount) -> String {
    let by_role = [
        ("worker", count.worker),
        ("verifier", count.verifier),
        ("judge", count.judge),
        ("writer", count.writer),
    ];
    let by_role = by_role.iter().filter(|(_, tokens)| *tokens > 0);
    let by_role: Vec<_> = by_role.map(|(role, it)| format!("{role} {it}")).collect();
    let mut line = format!("{} tokens", count.total());
    if by_role.len() > 1 {
        line += &format!(" ({})", by_role.join(", "));
    }
    if count.unknown_calls > 0 {
        let calls = text::count(count.unknown_calls as usize, "call");
        line = format!("at least {line}, as the usage of {calls} is unknown");
    }
    line
}
