//! How a run went, apart from its result: who ran, for how long, at what cost, and which hosts the
//! network refused.
//!
//! The Markdown and the HTML report both show these. The worker is the supervised agent, the judge
//! answers questions about it, the verifier reviews its work, and the writer words the message that
//! sends it back. All is read from the timeline, the run's record of events. The gateway is
//! Foreman's proxy to the worker's model, which holds the key and counts the tokens.

use crate::{
    model::{Event, MAX_REFUSED_HOSTS, Role, Start, TokenCount, VerifyCost},
    text::{self, escape::block},
    timeline::Timeline,
};

/// One entry in the foot of a report.
pub(super) struct RunFact {
    pub name: &'static str,
    pub value: String,
}

impl RunFact {
    fn new(name: &'static str, value: String) -> Self {
        Self { name, value }
    }
}

/// The entries for the foot of the report, in order.
pub(super) fn facts(timeline: &Timeline) -> Vec<RunFact> {
    let start = &timeline.start;
    let mut facts = Vec::new();
    // An attached run watches a person's own agent through a plugin. A run that allows no worker
    // only checks somebody else's work.
    if start.mode.is_attached() {
        facts.push(RunFact::new("Attached to", worker(start)));
    } else if start.mode.allows_verifier() {
        if start.mode.allows_worker() {
            facts.push(RunFact::new("Worker", worker(start)));
        }
        if let Some(verifier) = &start.verifier {
            facts.push(RunFact::new("Verifier", verifier.to_string()));
        }
        facts.push(RunFact::new("Cost", cost(timeline)));
        if let Some(keys) = keys(start) {
            facts.push(RunFact::new("Keys", keys));
        }
    }
    facts.push(RunFact::new("Judge", judge(timeline)));
    facts.push(RunFact::new("Time", text::duration(timeline.duration_ms())));
    facts.extend(verify_runs(timeline).map(|runs| RunFact::new("Checks", runs)));
    facts.push(RunFact::new("Run", start.run.to_string()));
    if let Some(earlier) = &start.continues {
        // The base is the commit that the work is measured from.
        let run = format!("{}, on its base {}", earlier.run, start.base.short());
        facts.push(RunFact::new("Continues", run));
    }
    facts
}

/// How often the user's `verify` command ran, and for how long. `None` if no run is recorded.
fn verify_runs(timeline: &Timeline) -> Option<String> {
    let costs = timeline.each(|event| match event {
        Event::BaselineEnded(baseline) => Some(baseline.cost),
        Event::Inspected(inspection) => Some(inspection.cost),
        Event::Proved(proof) => Some(proof.cost),
        _ => None,
    });
    let total = costs.fold(VerifyCost::default(), |total, (_, cost)| total + cost);
    (total.runs > 0).then(|| {
        let (times, took) = (
            text::count(total.runs, "time"),
            text::duration(total.duration_ms),
        );
        format!("verify ran {times}, for {took} in all")
    })
}

fn worker(start: &Start) -> String {
    let mut worker = start.settings.worker.to_string();
    if let Some(model) = &start.settings.model {
        worker += &format!(" ({model})");
    }
    // To steer a worker is to send it a message in mid-turn.
    if !start.worker.steers {
        worker += ", which cannot be steered";
    }
    worker
}

/// The run's tokens, and the money that its agents reported.
fn cost(timeline: &Timeline) -> String {
    let (start, spend, count) = (&timeline.start, timeline.spend(), timeline.tokens_used());
    if spend.is_none() && count.by_agents() == 0 && count.unknown_calls == 0 {
        return "not reported by this worker".into();
    }
    let (usd, tokens) = (spend.unwrap_or_default().cost_usd, tokens(&count));
    let reports_cost = |role| start.capabilities_of(role).reports_cost;
    match (reports_cost(Role::Worker), reports_cost(Role::Verifier)) {
        (true, true) => format!("${usd:.2}, {tokens}"),
        (true, false) => {
            format!("${usd:.2} for the worker alone, {tokens}; this verifier reports no cost")
        }
        (false, true) => {
            format!("${usd:.2} for the verifier alone, {tokens}; this worker reports no cost")
        }
        (false, false) => format!("{tokens}; this worker reports no cost"),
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

/// Who held the models' credentials, or `None` if the run had none.
fn keys(start: &Start) -> Option<String> {
    let of_verifier = start.verifier.as_ref().map(|it| it.keys.clone());
    let of_verifier = of_verifier.unwrap_or_default();
    let mut in_gateway = [start.keys.gateway.clone(), of_verifier.gateway].concat();
    in_gateway.sort();
    in_gateway.dedup();
    let mut held = Vec::new();
    for (holder, names) in [
        ("gateway", &in_gateway),
        ("worker", &start.keys.agent),
        ("verifier", &of_verifier.agent),
    ] {
        if !names.is_empty() {
            held.push(format!("the {holder} held {}", names.join(", ")));
        }
    }
    if held.is_empty() {
        return None;
    }
    Some(held.join("; "))
}

/// The judge's name, and a count of its calls.
fn judge(timeline: &Timeline) -> String {
    let calls = timeline.each(|event| match event {
        Event::JobChecked(judgement) => Some(judgement),
        Event::Assessed(assessment) => Some(&assessment.judgement),
        Event::ReplyChecked(check) => Some(&check.judgement),
        _ => None,
    });
    let calls: Vec<_> = calls.map(|(_, judgement)| judgement).collect();
    let failed = calls.iter().filter(|call| call.error.is_some()).count();
    let tokens = calls
        .iter()
        .filter_map(|call| call.tokens)
        .fold(0, u64::saturating_add);

    let mut judge = format!(
        "{}: {}",
        timeline.start.judge,
        text::count(calls.len(), "call")
    );
    let fell_back = calls.iter().filter(|call| call.fell_back).count();
    if fell_back > 0 {
        judge += &format!(", {fell_back} answered by the worker's agent in its place");
    }
    if failed > 0 {
        judge += &format!(", {failed} with no answer");
    }
    if tokens > 0 {
        judge += &format!(", {tokens} tokens");
    }
    judge
}

pub(super) const ABOUT_REFUSED_HOSTS: &str = "The network is restricted, and these hosts were refused. To allow those that the job needs, add them to the step's inputs:";

/// The input that would allow the hosts that a restricted network refused, or `None` if there are
/// none.
pub(super) fn line_to_allow(timeline: &Timeline) -> Option<String> {
    let refused = timeline.each(|event| match event {
        Event::HostRefused { host } => Some(host.as_str()),
        _ => None,
    });
    let refused: Vec<_> = refused.map(|(_, host)| host).collect();
    if refused.is_empty() {
        return None;
    }
    let mut line = format!("allowed-hosts: {}", refused.join(", "));
    if refused.len() >= MAX_REFUSED_HOSTS {
        line += " # Further hosts were not recorded.";
    }
    Some(line)
}

/// A Markdown section on the hosts that a restricted network refused, or nothing if there are none.
pub fn refused_hosts(timeline: &Timeline) -> String {
    match line_to_allow(timeline) {
        Some(line) => format!(
            "### Refused hosts\n\n{ABOUT_REFUSED_HOSTS}\n\n{}\n",
            block(&line)
        ),
        None => String::new(),
    }
}
