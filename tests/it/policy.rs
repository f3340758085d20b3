//! The policy, with supplied time.

use foreman::{model::*, timeline::*};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::simulation::tool_call;
use crate::support::{seeded, simulation::Simulation};
use foreman::secrets::Redacted;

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
    assert_eq!(run.actions(), "START FINISH");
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
    for (probability, actions) in [(0.80, "START ESCALATE"), (0.79, "START FINISH")] {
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
    assert_eq!(run.reply("Done.").actions(), "START FINISH");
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
    run.feed(Event::SteerDelivered);
    assert_eq!(
        run.assessed(times(2, stuck.clone())).actions(),
        "START STEER"
    );
    assert_eq!(
        run.assessed(times(1, stuck.clone())).actions(),
        "START STEER STOP RETRY"
    );
    run.assessed(times(2, stuck.clone()))
        .feed(Event::SteerDelivered);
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
        .feed(Event::SteerDelivered);
    assert_eq!(
        run.assessed(times(10, json!({}))).reply("Done.").actions(),
        "START STEER FINISH"
    );
}

#[test]
fn a_silent_test_suite_of_25_minutes_is_no_hang_but_a_silent_model_is() {
    let mut run = Simulation::new();
    run.feed(Event::ToolStarted {
        tool: Redacted::literal("Bash"),
        input: Redacted::literal("make test"),
    });
    run.wait(25 * 60).feed(Event::ToolFinished(tool_call(
        "Bash",
        "make test",
        "ok",
        false,
    )));
    assert_eq!(run.wait(899).actions(), "START");
    assert_eq!(run.wait(1).actions(), "START STEER");
    assert_eq!(run.wait(60).actions(), "START STEER STOP RETRY");
}

#[test]
fn a_loop_is_stopped_with_no_judge_and_progress_clears_it() {
    let failing = |run: &mut Simulation, count| {
        for _ in 0..count {
            run.wait(10).feed(Event::ToolFinished(tool_call(
                "Bash", "make", "no rule", true,
            )));
        }
    };
    let mut run = Simulation::new();
    run.usual = Value::Null;
    failing(&mut run, 4);
    run.feed(Event::SteerDelivered);
    run.feed(Event::ToolFinished(tool_call(
        "Edit", "Makefile", "ok", false,
    )));
    assert_eq!(run.wait(300).actions(), "START STEER");
    failing(&mut run, 10);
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
        run.feed(Event::WorkerFailed {
            turn: run.turn,
            fault: AgentError::Outage,
            message: Redacted::literal("529"),
        });
        run.wait(100);
    }
    assert_eq!(
        run.edit().reply("Done.").actions(),
        "START RESUME RESUME RESUME FINISH"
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
        ask: 1,
        turn: 1,
        work: run.work.clone(),
        judgement,
    }));
    assert_eq!(run.actions(), "START RESUME");
}

#[test]
fn budgets_and_the_deadline_escalate() {
    let mut run = Simulation::with(|start| start.settings.max_cost_usd = Some(1.0));
    run.feed(Event::Spent(Spend {
        tokens: 1,
        cost_usd: 1.0,
    }));
    assert_eq!(run.rule(), Some(Rule::BudgetSpent));
    let mut run = Simulation::with(|start| start.settings.max_tokens = Some(10));
    run.feed(Event::Spent(Spend {
        tokens: 10,
        cost_usd: 0.0,
    }));
    assert_eq!(run.rule(), Some(Rule::BudgetSpent));
    assert_eq!(
        Simulation::new().assessed(times(400, json!({}))).rule(),
        Some(Rule::Timeout)
    );
}

#[test]
fn each_veto_holds_at_one_half_whatever_the_threshold() {
    for veto in ["blocked", "needs_permission", "postponed", "refused"] {
        for (threshold, probability, actions) in [
            (0.1, 0.5, "START ESCALATE"),
            (0.9, 0.5, "START ESCALATE"),
            (0.1, 0.49, "START RESUME"),
        ] {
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
    assert_eq!(run.edit().reply("").actions(), "START FINISH");
}

#[derive(Clone, Debug)]
enum Move {
    Wait(u64),
    Edit,
    Reply(&'static str),
    Judge(Value),
    ReplyCheck(Value),
    Verify(bool),
    Finding(Option<FindingKind>),
    VerifierVerdict(Option<bool>),
    Fail(AgentError),
    Deliver(bool),
    /// An earlier event comes again, out of its time.
    Echo(prop::sample::Index),
    Feed(Event),
}

fn moves() -> impl Strategy<Value = Move> {
    use prop::sample::select;
    let answers = |ids: &'static [&'static str]| {
        let changed = prop::collection::vec(
            (select(ids), prop::option::weighted(0.9, 0.0..=1.0f64)),
            0..3,
        );
        prop_oneof![9 => changed.prop_map(|changes| changes.into_iter().map(|(id, answer)| (id, json!(answer))).collect()), 1 => Just(Value::Null)]
    };
    let failing_step = Event::ToolFinished(tool_call("Bash", "make", "no", true));
    prop_oneof![
        3 => (0..400u64).prop_map(Move::Wait),
        3 => Just(Move::Edit),
        3 => select(&["Done.", "Done.", ""][..]).prop_map(Move::Reply),
        2 => answers(&["ready_to_finish", "tests_sufficient", "needs_verification", "worker_stuck", "needs_human", "agents_md_drift"]).prop_map(Move::Judge),
        2 => answers(&REPLY_QUESTIONS).prop_map(Move::ReplyCheck),
        2 => any::<bool>().prop_map(Move::Verify),
        2 => prop::option::of(select(&[FindingKind::Secret, FindingKind::ProtectedPath, FindingKind::TestSkipped][..])).prop_map(Move::Finding),
        2 => any::<Option<bool>>().prop_map(Move::VerifierVerdict),
        1 => select(&[AgentError::Outage, AgentError::Crash, AgentError::Overflow][..]).prop_map(Move::Fail),
        1 => prop::bool::weighted(0.8).prop_map(Move::Deliver),
        1 => any::<prop::sample::Index>().prop_map(Move::Echo),
        3 => select(vec![Event::SteerDelivered, Event::Woke, failing_step]).prop_map(Move::Feed),
    ]
}

proptest! {
    #![proptest_config(seeded(400))]
    #[test]
    fn any_run_ends_within_its_budgets_and_never_finishes_with_a_gate_shut(
        moves in prop::collection::vec(moves(), 0..50), has_verify: bool, steers: bool, max_resumes in 0..4u64, max_retries in 0..3u64,
    ) {
        let mut run = Simulation::with(|start| {
            start.settings.verify.take_if(|_| !has_verify);
            (start.worker.steers, start.settings.max_resumes, start.settings.max_retries) = (steers, max_resumes, max_retries);
            start.settings.timeout_minutes = 30.0;
        });
        for step in moves {
            match step {
                Move::Wait(seconds) => _ = run.wait(seconds),
                Move::Edit => _ = run.edit(),
                Move::Reply(reply) => _ = run.reply(reply).wait(60),
                Move::Judge(answers) => run.usual = answers,
                Move::ReplyCheck(answers) => run.review = answers,
                Move::Verify(passes) => run.verify = Exit::Code((!passes).into()),
                Move::Finding(kind) => run.findings = kind.map(|kind| Finding { kind, path: Redacted::literal("a"), line: 1, message: Redacted::default() }).into_iter().collect(),
                Move::VerifierVerdict(verdict) => run.verdict = verdict,
                Move::Fail(fault) => run.feed(Event::WorkerFailed { turn: run.turn, fault, message: Redacted::default() }),
                Move::Deliver(delivers) => run.delivers = delivers,
                Move::Echo(index) => match index.get(&run.timeline.records).event.clone() {
                    Event::Decided(_) | Event::Ended(_) => {}
                    event => run.feed(event),
                },
                Move::Feed(event) => run.feed(event),
            }
        }
        let timeline = &run.wait(30 * 60).timeline;
        let ended = timeline.records.iter().position(|record| matches!(record.event, Event::Ended(_))).expect("it ends");
        prop_assert!(timeline.records[ended].at_ms <= 30 * 60_000);
        let count = |action| timeline.interventions().filter(|(_, it)| it.action == action && it.rule != Rule::ProviderOutage).count() as u64;
        prop_assert!(count(Action::ResumeWorker) <= max_resumes && count(Action::RetryWorker) <= max_retries);
        prop_assert!(count(Action::Finish) + count(Action::Escalate) == 1);
        let recorded: Vec<_> = timeline.each(|event| if let Event::Decided(decision) = event { Some(decision.clone()) } else { None }).collect();
        prop_assert_eq!(foreman::calibrate::decisions(timeline), recorded);
        if count(Action::Finish) == 1 {
            assert_gates_were_open(&Timeline { records: timeline.records[..ended].into(), ..timeline.clone() }, has_verify);
        }
    }
}

/// From the facts in the timeline, and not from the policy's own report of its gates.
fn assert_gates_were_open(timeline: &Timeline, has_verify: bool) {
    let inspection = timeline
        .last(|event| {
            if let Event::Inspected(found) = event {
                Some(found)
            } else {
                None
            }
        })
        .unwrap();
    let verified = timeline.last(|event| {
        if let Event::VerifierEnded(found) = event {
            Some(found)
        } else {
            None
        }
    });
    let verdict = verified
        .filter(|found| found.tree == inspection.tree)
        .and_then(|found| found.verdict.as_ref())
        .map(|verdict| verdict.pass);
    let answers = &timeline.assessments().last().unwrap().1.judgement.answers;
    assert!(
        inspection.findings.is_empty()
            && verdict != Some(false)
            && timeline.saved().unwrap().problem.is_none()
    );
    assert!(
        ["worker_stuck", "needs_human", "agents_md_drift"]
            .iter()
            .all(|id| answers.get(id) < Some(0.8))
    );
    if inspection.tree.as_str() == "tree-0" {
        return assert_eq!(verdict, Some(true));
    }
    assert!(
        [
            "ready_to_finish",
            "requirements_satisfied",
            "tests_sufficient"
        ]
        .iter()
        .all(|id| answers.get(id) >= Some(0.75))
    );
    assert!(
        inspection
            .verify
            .as_ref()
            .is_none_or(|run| run.exit.passed())
    );
    assert!(
        verdict == Some(true)
            || (has_verify && answers.meets("needs_verification", 0.65) == Some(false))
    );
}
