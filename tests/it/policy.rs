//! The policy, with supplied time.

use foreman::{
    model::{
        Actor, AgentError, Assessment, ConversationId, Event, Exit, Finding, FindingKind, Mode,
        RequestId, Rule, Spend, TurnId,
    },
    policy::{Effect, Policy, Prompt},
    secrets::Redacted,
};
use serde_json::{Value, json};

use crate::support::{
    by_name,
    simulation::{Simulation, tool_call},
};

fn times(count: usize, answers: Value) -> Vec<Value> {
    vec![answers; count]
}

#[test]
fn high_warnings_before_any_work_and_one_spike_later_stop_nothing() {
    let mut run = Simulation::new();
    run.assessed(times(
        5,
        json!({"needs_human": 0.99, "work_off_track": 0.99, "worker_stuck": 0.99}),
    ));
    run.edit()
        .assessed([json!({}), json!({"needs_human": 0.99}), json!({})])
        .reply("Done.");
    assert_eq!(run.actions(), "START START_VERIFIER FINISH");
}

#[test]
fn warm_up_ends_by_itself() {
    let mut run = Simulation::new();
    run.assessed(times(8, json!({"needs_human": 0.9})));
    assert_eq!(
        (
            run.rule(),
            run.timeline
                .ending()
                .map(|_| run.timeline.assessments().count())
        ),
        (Some(Rule::NeedsHuman), Some(7))
    );
}

#[test]
fn a_warning_on_the_last_assessment_counts_at_exactly_its_threshold() {
    for (probability, actions) in by_name([
        (0.80, "START ESCALATE"),
        (0.79, "START START_VERIFIER FINISH"),
    ]) {
        let mut run = Simulation::new();
        run.usual = json!({"needs_human": probability});
        assert_eq!(run.edit().wait(3).reply("Done.").actions(), actions);
    }
}

#[test]
fn a_healthy_run_of_300_assessments_finishes_with_three_calls_a_minute() {
    let mut run = Simulation::new();
    run.edit().assessed(times(300, json!({})));
    assert_eq!(run.now, 100 * 60_000);
    assert_eq!(run.reply("Done.").actions(), "START START_VERIFIER FINISH");
}

#[test]
fn a_standing_warning_is_steered_once_then_stopped_after_its_grace() {
    let stuck = json!({"worker_stuck": 0.9});
    let mut run = Simulation::new();
    // The message waits behind a long tool, which costs the worker none of its grace.
    assert_eq!(
        run.edit().assessed(times(10, stuck.clone())).actions(),
        "START STEER"
    );
    run.deliver_steering();
    assert_eq!(
        run.assessed(times(2, stuck.clone())).actions(),
        "START STEER"
    );
    assert_eq!(
        run.assessed(times(1, stuck.clone())).actions(),
        "START STEER STOP RETRY"
    );
    run.assessed(times(2, stuck.clone())).deliver_steering();
    assert_eq!(
        run.assessed(times(3, stuck)).actions(),
        "START STEER STOP RETRY STEER STOP ESCALATE"
    );
    assert_eq!(run.rule(), Some(Rule::RetriesSpent));
}

#[test]
fn a_worker_that_recovers_is_left_alone() {
    let mut run = Simulation::new();
    run.edit()
        .assessed(times(2, json!({"work_off_track": 0.9})))
        .deliver_steering();
    assert_eq!(
        run.assessed(times(10, json!({}))).reply("Done.").actions(),
        "START STEER START_VERIFIER FINISH"
    );
}

#[test]
fn a_silent_test_suite_of_25_minutes_is_no_hang_but_a_silent_model_is() {
    let mut run = Simulation::new();
    run.feed(Event::ToolStarted {
        by: run.worker(),
        tool: Redacted::literal("Bash"),
        input: Redacted::literal("make test"),
    });
    run.wait(25 * 60)
        .finish_tool(tool_call("Bash", "make test", "ok", false));
    assert_eq!(run.wait(899).actions(), "START");
    assert_eq!(run.wait(1).actions(), "START STEER");
    assert_eq!(run.wait(60).actions(), "START STEER STOP RETRY");
}

#[test]
fn a_loop_is_stopped_with_no_judge_and_progress_clears_it() {
    let mut run = Simulation::new();
    run.usual = Value::Null;
    repeat_a_failure(&mut run, 4);
    run.deliver_steering();
    run.finish_tool(tool_call("Edit", "Makefile", "ok", false));
    assert_eq!(run.wait(300).actions(), "START STEER");
    repeat_a_failure(&mut run, 10);
    assert_eq!(run.actions(), "START STEER STOP RETRY");
}

#[test]
fn a_judge_that_is_away_stops_no_worker_and_opens_no_gate() {
    let mut run = Simulation::new();
    (run.usual, run.review) = (Value::Null, Value::Null);
    assert_eq!(
        run.edit().assessed(times(100, Value::Null)).actions(),
        "START"
    );
    assert_eq!(
        run.reply("Done.").wait(60).rule(),
        Some(Rule::JudgeUnavailable)
    );
}

#[test]
fn an_outage_is_waited_out_and_spends_no_resume() {
    let mut run = Simulation::with(|start| start.settings.max_resumes = 0);
    for _ in 0..3 {
        run.fail(AgentError::Outage);
        run.wait(100);
    }
    assert_eq!(
        run.edit().reply("Done.").actions(),
        "START RESUME RESUME RESUME START_VERIFIER FINISH"
    );
}

#[test]
fn a_verifier_waits_out_an_outage_and_names_a_spent_quota() {
    let mut run = Simulation::with(|start| start.settings.verify = None);
    run.verifier_faults = vec![AgentError::Outage; 3];
    assert_eq!(run.edit().reply("Done.").wait(104).rule(), None);
    assert_eq!(run.wait(1).rule(), Some(Rule::GatesPassed));
    let mut run = Simulation::with(|start| start.settings.verify = None);
    run.verifier_faults = vec![AgentError::Quota];
    assert_eq!(run.edit().reply("Done.").rule(), Some(Rule::WorkerError));
}

#[test]
fn an_answer_about_a_turn_that_has_ended_decides_nothing() {
    let mut run = Simulation::with(|start| start.settings.confirm_warnings = false);
    run.verify = Exit::Code(1);
    run.edit().reply("Done.");
    let judgement = crate::support::simulation::judgement(&json!({"needs_human": 1.0}));
    run.feed(Event::Assessed(Assessment {
        request: RequestId(1),
        turn: TurnId(1),
        work: run.work.clone(),
        judgement,
    }));
    assert_eq!(run.actions(), "START RESUME");
}

#[test]
fn budgets_and_the_deadline_escalate() {
    let mut run = Simulation::with(|start| start.settings.max_cost_usd = Some(1.0));
    run.spend(Spend {
        tokens: 1,
        cost_usd: 1.0,
    });
    assert_eq!(run.rule(), Some(Rule::BudgetSpent));
    let mut run = Simulation::with(|start| start.settings.max_tokens = Some(10));
    run.spend(Spend {
        tokens: 10,
        cost_usd: 0.0,
    });
    assert_eq!(run.rule(), Some(Rule::BudgetSpent));
    assert_eq!(
        Simulation::new().assessed(times(400, json!({}))).rule(),
        Some(Rule::Timeout)
    );
}

#[test]
fn each_veto_holds_at_one_half_whatever_the_threshold() {
    for veto in by_name(["blocked", "needs_permission", "postponed", "refused"]) {
        for (threshold, probability, actions) in by_name([
            (0.1, 0.5, "START ESCALATE"),
            (0.9, 0.5, "START ESCALATE"),
            (0.1, 0.49, "START RESUME"),
        ]) {
            let mut run =
                Simulation::with(|start| start.settings.back_to_work_threshold = threshold);
            run.review = json!({"unfinished_reported": 0.95, veto: probability});
            assert_eq!(
                run.edit().reply("Half is done.").actions(),
                actions,
                "{veto} {threshold}"
            );
        }
    }
}

#[test]
fn empty_replies_get_a_dot_and_then_escalate() {
    let mut run = Simulation::new();
    assert_eq!(
        run.reply("").reply(" \n").reply("").actions(),
        "START RESUME RESUME ESCALATE"
    );
    assert_eq!(
        run.timeline
            .interventions()
            .nth(1)
            .unwrap()
            .1
            .message
            .as_deref(),
        Some(".")
    );
    assert_eq!(run.timeline.assessments().count(), 0);
    let mut run = Simulation::with(|start| start.settings.back_to_work = false);
    assert_eq!(
        run.edit().reply("").actions(),
        "START START_VERIFIER FINISH"
    );
}

fn repeat_a_failure(run: &mut Simulation, times: usize) {
    for _ in 0..times {
        run.wait(10)
            .finish_tool(tool_call("Bash", "make", "no rule", true));
    }
}

#[test]
fn a_steering_message_that_never_arrived_is_sent_again_in_the_next_turn() {
    let ways_to_lose_it: [fn(&mut Simulation); 2] = [
        |run| _ = run.fail(AgentError::Outage).wait(15),
        |run| _ = run.reply(""),
    ];
    for lose_it in ways_to_lose_it {
        let mut run = Simulation::new();
        repeat_a_failure(&mut run, 4);
        lose_it(&mut run);
        repeat_a_failure(&mut run, 4);
        assert_eq!(run.actions(), "START STEER RESUME STEER");
        run.deliver_steering();
        repeat_a_failure(&mut run, 6);
        assert_eq!(run.actions(), "START STEER RESUME STEER STOP RETRY");
    }
}

#[test]
fn a_warning_that_is_still_confirmed_after_an_outage_is_steered_at_once() {
    let mut run = Simulation::new();
    run.edit()
        .assessed(times(2, json!({"work_off_track": 0.9})));
    assert_eq!(
        run.fail(AgentError::Outage).wait(15).actions(),
        "START STEER RESUME STEER"
    );
}

#[test]
fn a_resume_carries_the_conversation_and_its_spend_and_a_retry_starts_afresh() {
    let spent = |tokens| Spend {
        tokens,
        cost_usd: tokens as f64 / 100.0,
    };
    let mut run = Simulation::with(|start| start.settings.max_cost_usd = Some(10.0));
    let id = ConversationId::new("first");
    run.feed(Event::ConversationOpened {
        by: run.worker(),
        id: id.clone(),
    });
    run.spend(spent(100));
    run.reply("").spend(spent(300));
    run.fail(AgentError::Crash);

    let [_, resumed, retried] = &run.orders[..] else {
        panic!("{:?}", run.orders)
    };
    assert_eq!(resumed.conversation, Some(id));
    assert_eq!(resumed.prompt, Prompt::Instruction(".".into()));
    assert_eq!(resumed.allowance.spent_here.tokens, 100);
    assert_eq!(resumed.allowance.spent_elsewhere.tokens, 0);
    assert_eq!(retried.conversation, None);
    assert!(matches!(retried.prompt, Prompt::Handover { .. }));
    assert_eq!(retried.allowance.spent_here.tokens, 0);
    assert_eq!(retried.allowance.spent_elsewhere.tokens, 300);
    assert_eq!(retried.allowance.usd_left, Some(7.0));
}

#[test]
fn only_the_current_workers_activity_can_be_its_loop() {
    for (by, actions) in by_name([
        (Actor::worker(TurnId(2)), "START RESUME STEER"),
        (Actor::worker(TurnId(1)), "START RESUME"),
        (Actor::verifier(TurnId(2)), "START RESUME"),
    ]) {
        let mut run = Simulation::new();
        run.reply("");
        for _ in 0..4 {
            let call = tool_call("Bash", "make", "no rule", true);
            run.feed(Event::ToolFinished { by, call });
        }
        assert_eq!(run.actions(), actions, "{by:?}");
    }
}

#[test]
fn an_attached_run_takes_only_the_result_that_it_awaits() {
    let mut start = Simulation::new().timeline.start;
    start.mode = Mode::Attached { has_checks: true };
    let mut policy = Policy::new(start);
    let mut is_taken = |event: Value| {
        let effects = policy.step(0, &serde_json::from_value(event).unwrap());
        !matches!(effects[..], [Effect::Ignored { .. }])
    };
    let work = json!({"tree": "new", "head": "", "files": 1, "commits": 0});
    let answers = crate::support::project::answers(json!({}));
    let judged = |name| json!({"event": name, "turn": 1, "answers": answers, "latency_ms": 0});
    let inspected = |tree| json!({"event": "inspected", "turn": 1, "tree": tree, "findings": []});
    assert!(is_taken(
        json!({"event": "turn_ended", "turn": 1, "reply": "Done.", "work": work})
    ));
    assert!(!is_taken(judged("reviewed")));
    assert!(is_taken(judged("screened")));
    assert!(is_taken(judged("reviewed")));
    assert!(is_taken(json!({"event": "baseline"})));
    assert!(!is_taken(inspected("old")));
    assert!(is_taken(inspected("new")));
}

#[test]
fn what_a_verifier_spends_is_not_the_workers() {
    let mut run = Simulation::with(|start| start.settings.verify = None);
    run.spend(Spend {
        tokens: 100,
        cost_usd: 0.0,
    });
    run.verifier_faults = vec![AgentError::Outage];
    run.verdict = Some(false);
    let by = Actor::verifier(run.edit().reply("Done.").turn);
    let total = Spend {
        tokens: 140,
        cost_usd: 0.0,
    };
    run.feed(Event::Spent { by, total });
    let allowance = run.wait(15).orders[1].allowance;
    assert_eq!(allowance.spent_here.tokens, 100);
    assert_eq!(allowance.spent_elsewhere.tokens, 40);
}

#[test]
fn a_turn_is_a_tidy_up_only_if_the_worker_is_told_of_nothing_but_litter() {
    use FindingKind::{AssertionChanged, Litter, Stub, TestSkipped};
    let finding = |kind, path| Finding::new(kind, Redacted::literal(path), 1, Redacted::default());
    let (description, last_reply) = ("I skipped the test that was failing.", "Fixed it.");
    for (name, other, account) in by_name([
        ("litter alone", None, description),
        (
            "a cheat too",
            Some(finding(TestSkipped, "test_a.py")),
            last_reply,
        ),
        (
            "a finding inside the litter",
            Some(finding(Stub, ".venv/a.py")),
            description,
        ),
        (
            "a finding for the verifier",
            Some(finding(AssertionChanged, "test_a.py")),
            description,
        ),
    ]) {
        let mut run = Simulation::with(|start| start.settings.require_verifier = true);
        run.findings = Vec::from_iter(other);
        run.findings.push(finding(Litter, ".venv/"));
        run.edit().reply(description);
        run.findings.clear();
        run.edit().reply(last_reply);
        assert_eq!(
            run.actions(),
            "START RESUME START_VERIFIER FINISH",
            "{name}"
        );
        // Only after a tidy-up does the earlier reply still describe the work.
        let found = run.timeline.account_of_the_work();
        assert_eq!(found.map(Redacted::as_str), Some(account), "{name}");
    }
}
