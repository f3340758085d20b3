//! The foot of a report: who ran, for how long, and at what cost.

use crate::{
    model::{Event, KeyHolders, Start, TokenCount},
    text,
    timeline::Timeline,
};

/// Each fact with its name.
pub(super) fn facts(timeline: &Timeline) -> Vec<(&'static str, String)> {
    let start = &timeline.start;
    let mut facts = Vec::new();
    if start.mode.is_attached() {
        facts.push(("Attached to", worker(start)));
    } else if start.mode.allows_worker() {
        facts.push(("Worker", worker(start)));
        facts.push(("Cost", cost(timeline)));
        facts.extend(keys(&start.keys).map(|keys| ("Keys", keys)));
    }
    facts.push(("Judge", judge(timeline)));
    facts.push(("Time", text::duration(timeline.duration_ms())));
    facts.push(("Run", start.run.to_string()));
    if let Some(earlier) = &start.continues {
        let base = start.base.short();
        facts.push(("Continues", format!("{}, on its base {base}", earlier.run)));
    }
    facts
}

fn worker(start: &Start) -> String {
    let mut worker = start.settings.worker.to_string();
    if let Some(model) = &start.settings.model {
        worker += &format!(" ({model})");
    }
    if !start.worker.steers {
        worker += ", which cannot be steered";
    }
    worker
}

fn cost(timeline: &Timeline) -> String {
    let (spend, count) = (timeline.spend(), timeline.token_count());
    if spend.is_none() && count.by_agents() == 0 && count.unknown_calls == 0 {
        return "not reported by this worker".into();
    }
    let spend = spend.unwrap_or_default();
    let tokens = tokens(&count, spend.tokens);
    if timeline.start.worker.reports_cost {
        format!("${:.2}, {tokens}", spend.cost_usd)
    } else {
        format!("{tokens}; this worker reports no cost")
    }
}

/// `reported` is the agents' own figure.
fn tokens(count: &TokenCount, reported: u64) -> String {
    let uncounted = if count.by_agents() == 0 { reported } else { 0 };
    let by_role = [
        ("worker and verifier", uncounted),
        ("worker", count.worker),
        ("verifier", count.verifier),
        ("judge", count.judge),
        ("writer", count.writer),
    ];
    let by_role = by_role.iter().filter(|(_, tokens)| *tokens > 0);
    let by_role: Vec<_> = by_role.map(|(role, it)| format!("{role} {it}")).collect();
    let mut line = format!("{} tokens", count.total(reported));
    if by_role.len() > 1 {
        line += &format!(" ({})", by_role.join(", "));
    }
    if count.unknown_calls > 0 {
        let calls = text::count(count.unknown_calls as usize, "call");
        line = format!("at least {line}, as the usage of {calls} is unknown");
    }
    line
}

fn keys(keys: &KeyHolders) -> Option<String> {
    let holders = [("the gateway", &keys.gateway), ("the worker", &keys.worker)];
    let held = holders.iter().filter(|(_, names)| !names.is_empty());
    let held: Vec<_> = held
        .map(|(holder, names)| format!("{holder} held {}", names.join(", ")))
        .collect();
    (!held.is_empty()).then(|| held.join("; "))
}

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
