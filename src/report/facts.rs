//! How a run went, apart from its result: who ran, for how long, at what cost, and which hosts the
//! network refused.
//!
//! The Markdown and the HTML report both show these. The worker is the supervised agent, the judge
//! answers questions about it, the verifier reviews its work, and the writer words the message that
//! sends it back. All is read from the timeline, the run's record of events. The gateway is
//! Foreman's proxy to the worker's model, which holds the key and counts the tokens.

use super::cost;
use crate::{
    model::{Event, MAX_REFUSED_HOSTS, Start},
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
        facts.push(RunFact::new("Cost", cost::in_words(timeline)));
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
    let total = timeline.verify_cost();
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
