//! The policy, when the provider fails or something holds the agent back.

use foreman::{
    model::{AgentError, Event, Exit, NoticeKind, ProviderError, Rule, Spend, TokenCount},
    secrets::Redacted,
};
use serde_json::json;

use crate::support::{assert_has, by_name, simulation::Simulation};

fn limited(lifts_in_seconds: Option<u64>) -> ProviderError {
    ProviderError {
        message: Redacted::literal("HTTP 429"),
        lifts_in_ms: lifts_in_seconds.map(|seconds| seconds * 1000),
    }
}

fn notice(run: &mut Simulation, kind: NoticeKind) {
    let (by, text) = (run.worker(), Redacted::literal("The detail."));
    run.feed(Event::Notice { by, kind, text });
}

fn ending(run: &Simulation) -> String {
    format!("{:?}", run.timeline.ending().unwrap())
}

#[test]
fn an_agent_that_keeps_retrying_is_not_stuck_and_the_ending_names_the_provider() {
    let mut run = Simulation::new();
    run.usual = json!({"worker_stuck": 0.99});
    while run.rule().is_none() {
        run.fail_a_call(limited(Some(30)));
        run.wait(600);
    }
    assert_eq!(run.actions(), "START ESCALATE");
    assert_eq!(run.rule(), Some(Rule::ProviderOutage));
    assert_has(&ending(&run), &["HTTP 429", "pauses_schedule: false"]);
}

#[test]
fn silence_after_an_error_costs_no_retry_and_after_an_answer_it_is_a_hang() {
    let mut run = Simulation::with(|start| start.settings.max_retries = 0);
    run.fail_a_call(limited(None));
    assert_eq!(run.wait(1000).actions(), "START STOP RESUME");
    run.feed(Event::TokensCounted(TokenCount {
        worker: 1,
        ..TokenCount::default()
    }));
    assert_eq!(run.wait(1000).rule(), Some(Rule::RetriesSpent));
}

#[test]
fn a_reset_is_awaited_only_if_it_comes_before_the_deadline() {
    for (fault, too_late) in by_name([
        (AgentError::Quota, Rule::WorkerError),
        (AgentError::Outage, Rule::ProviderOutage),
    ]) {
        let mut run = Simulation::new();
        run.fail_a_call(limited(Some(3600)));
        assert_eq!(run.fail(fault).wait(3600).actions(), "START");
        assert_eq!(run.wait(10).actions(), "START RESUME");
        run.fail_a_call(limited(Some(3600)));
        assert_eq!(run.fail(fault).rule(), Some(too_late));
    }
}

#[test]
fn the_limit_on_tokens_is_on_all_roles_and_the_gateways_count_outranks_the_agents() {
    let mut run = Simulation::with(|start| start.settings.max_tokens = Some(1000));
    let count = |worker, judge| {
        Event::TokensCounted(TokenCount {
            worker,
            judge,
            writer: 100,
            ..TokenCount::default()
        })
    };
    run.feed(count(500, 399));
    run.spend(Spend {
        tokens: 900,
        cost_usd: 0.0,
    });
    assert_eq!(run.rule(), None);
    run.feed(count(500, 400));
    assert_eq!(run.rule(), Some(Rule::BudgetSpent));
}

#[test]
fn what_held_the_agent_back_is_named_unless_the_work_is_done() {
    for (kind, rule, words) in by_name([
        (NoticeKind::DeniedTool, Rule::NoProgress, "`full-access`"),
        (NoticeKind::Hook, Rule::NoProgress, "A hook"),
        (NoticeKind::Question, Rule::NoProgress, "asked a question"),
        (
            NoticeKind::MaxTurns,
            Rule::WorkerStoppedShort,
            "--max-turns",
        ),
    ]) {
        let mut run = Simulation::new();
        notice(&mut run, kind);
        assert_eq!(run.edit().reply("Done.").rule(), Some(Rule::GatesPassed));

        let mut run = Simulation::new();
        run.verify = Exit::Code(1);
        notice(run.edit(), kind);
        while run.rule().is_none() {
            run.reply("Done.");
        }
        assert_eq!(run.rule(), Some(rule));
        assert_has(&ending(&run), &[words, "The detail."]);
    }
}
