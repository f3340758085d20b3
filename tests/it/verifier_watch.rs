//! A verifier that loops, hangs or is only slow, with supplied time.

use foreman::{
    model::{Actor, Event, NoticeKind, ProviderError, Rule, Spend, Start},
    policy::{Effect, Policy, Task},
    report,
    secrets::Redacted,
};
use serde_json::json;

use crate::support::{
    assert_has, assert_lacks,
    simulation::{Simulation, assert_replays, tool_call},
};

const IDLE: u64 = 100;

/// A run whose verifier has been asked for, and whose copy is still being prepared.
fn reviewing(change: impl FnOnce(&mut Start)) -> Simulation {
    let mut run = Simulation::with(|start| {
        start.settings.idle_seconds.0 = IDLE as f64;
        change(start);
    });
    run.verifier_is_slow = true;
    run.edit().reply("Done.");
    run
}

fn verifier(run: &Simulation) -> Actor {
    Actor::verifier(run.turn)
}

fn shows_life(run: &mut Simulation) {
    let (by, text) = (verifier(run), Redacted::default());
    run.feed(Event::Output { by, text });
}

fn begins(run: &mut Simulation, command: &'static str) {
    run.feed(Event::ToolStarted {
        by: verifier(run),
        tool: Redacted::literal("Bash"),
        input: Redacted::literal(command),
    });
}

fn fails(run: &mut Simulation, command: &'static str) {
    let (by, call) = (verifier(run), tool_call("Bash", command, "no rule", true));
    run.feed(Event::ToolFinished { by, call });
}

fn repeats_a_failure(run: &mut Simulation, times: usize) {
    for _ in 0..times {
        begins(run.wait(20), "make lint");
        fails(run, "make lint");
    }
}

/// The actions since the first verifier was asked for.
fn actions(run: &Simulation) -> String {
    let all = run.actions();
    let later = all.strip_prefix("START START_VERIFIER").unwrap();
    later.trim().replace("_VERIFIER", "")
}

#[test]
fn a_slow_install_tool_or_model_is_no_hang() {
    let mut run = reviewing(|_| {});
    shows_life(run.wait(10 * IDLE));
    begins(run.wait(3 * IDLE - 1), "make test");
    fails(run.wait(3 * IDLE - 1), "make test");
    for _ in 0..10 {
        shows_life(run.wait(IDLE - 1));
    }
    assert_eq!(actions(run.end_review()), "FINISH");
}

#[test]
fn a_hang_costs_a_try_and_the_next_verifier_and_the_person_are_told() {
    let mut run = reviewing(|_| {});
    shows_life(&mut run);
    begins(&mut run, "npm start");
    assert_eq!(actions(run.wait(3 * IDLE)), "STEER");
    assert_eq!(actions(run.wait(60)), "STEER STOP START");
    let told = run.reviews[1].last_error.clone().unwrap();
    assert_has(&told, &["It hung", "npm start"]);

    // The second has a clock and a steering message of its own.
    shows_life(run.wait(10 * IDLE));
    begins(&mut run, "ls");
    fails(&mut run, "ls");
    run.wait(IDLE + 60);
    assert_eq!(actions(&run), "STEER STOP START STEER STOP ESCALATE");
    let ending = run.timeline.ending().unwrap();
    assert_eq!(ending.rule, Rule::NoVerdict);
    assert_has(&ending.quotes[0].text, &["It hung, and was stopped."]);
    assert_replays(&run.timeline);
}

#[test]
fn a_loop_is_stopped_only_if_it_outlasts_the_steering() {
    let steered = || {
        let mut run = reviewing(|_| {});
        shows_life(&mut run);
        repeats_a_failure(&mut run, 4);
        run.feed(Event::SteerDelivered { by: verifier(&run) });
        run
    };
    assert_eq!(actions(steered().wait(90).end_review()), "STEER FINISH");
    let mut run = steered();
    repeats_a_failure(&mut run, 3);
    assert_eq!(actions(&run), "STEER STOP START");
    let told = run.reviews[1].last_error.clone().unwrap();
    assert_has(&told, &["in a loop", "make lint"]);
}

#[test]
fn silence_after_an_outage_costs_no_try() {
    let mut run = reviewing(|_| {});
    for _ in 0..3 {
        shows_life(&mut run);
        let error = ProviderError {
            message: Redacted::literal("Overloaded"),
            lifts_in_ms: None,
        };
        let by = verifier(&run);
        run.feed(Event::ProviderFailed { by, error });
        run.wait(4 * IDLE);
    }
    let actions = actions(run.end_review());
    assert_eq!(actions, "STOP START STOP START STOP START FINISH");
}

#[test]
fn the_budget_ends_a_review() {
    let mut run = reviewing(|start| start.settings.max_cost_usd = Some(1.0));
    shows_life(&mut run);
    let total = Spend {
        tokens: 1,
        cost_usd: 1.0,
    };
    let by = verifier(&run);
    run.feed(Event::Spent { by, total });
    assert_eq!(run.rule(), Some(Rule::BudgetSpent));
}

#[test]
fn its_activity_is_never_taken_for_the_workers() {
    let mut run = Simulation::new();
    run.verifier_is_slow = true;
    // A judge with doubts is asked again after the verdict.
    run.usual = json!({"ready_to_finish": 0.1});
    let by = Actor::verifier(run.edit().reply("Done.").turn);
    let text = Redacted::literal("The reader's words");
    run.feed(Event::Output { by, text });
    let (kind, text) = (NoticeKind::DeniedTool, Redacted::literal("Write"));
    run.feed(Event::Notice { by, kind, text });
    repeats_a_failure(&mut run, 4);
    run.end_review();

    let mut policy = Policy::new(run.timeline.start.clone());
    let records = run.timeline.records.iter();
    let effects = records.flat_map(|record| policy.step(record.at_ms, &record.event));
    let shown = effects.filter_map(|effect| match effect {
        Effect::Start(Task::Assess(order)) => {
            Some(order.recent.activity() + &order.recent.decisions())
        }
        _ => None,
    });
    let shown = shown.last().unwrap();
    assert_has(&shown, &["START_VERIFIER"]);
    assert_lacks(&shown, &["make lint", "reader's", "STEER"]);
    let ending = format!("{:?}", run.timeline.ending().unwrap());
    assert_lacks(&ending, &["denied", "reader"]);
    let page = report::html(&run.timeline, b"").unwrap();
    assert_has(&page, &["verifier Bash: make lint", "verifier was denied"]);
    assert_lacks(&page, &["worker   "]);
}
