//! The foot of a report: who ran, for how long, and at what cost.

use crate::{
    model::{Event, Start},
    text,
    timeline::Timeline,
};

/// Each fact with its name.
pub(super) fn facts(timeline: &Timeline) -> Vec<(&'static str, String)> {
    let start = &timeline.start;
    let mut facts = Vec::new();
    if start.mode.allows_worker() {
        facts.push(("Worker", worker(start)));
        facts.push(("Cost", cost(timeline)));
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
    match timeline.spend() {
        Some(spend) if timeline.start.worker.reports_cost => {
            format!("${:.2}, {} tokens", spend.cost_usd, spend.tokens)
        }
        Some(spend) => format!("{} tokens; this worker reports no cost", spend.tokens),
        None => "not reported by this worker".into(),
    }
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
    if failed > 0 {
        judge += &format!(", {failed} with no answer");
    }
    if tokens > 0 {
        judge += &format!(", {tokens} tokens");
    }
    judge
}
