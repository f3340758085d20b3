//! The policy's words: each reason, message and ending, over runs that take every way out.

use foreman::{model::*, timeline::*};
use serde_json::{Value, json};

use super::assert_snapshot;
use crate::support::simulation::tool_call;
use crate::support::{by_name, simulation::Simulation};
use foreman::secrets::Redacted;

type Scenario = (&'static str, fn(&mut Start), fn(&mut Simulation));

fn work() -> TreeState {
    TreeState {
        tree: TreeId::new("tree-0+"),
        head: CommitId::new("base"),
        files: 1,
        commits: 0,
        ..TreeState::default()
    }
}

fn finding(kind: FindingKind) -> Finding {
    let message = Redacted::literal("Something is wrong here.");
    Finding::new(kind, Redacted::literal("a.py"), 3, message)
}

fn done(run: &mut Simulation) {
    run.edit().reply("Done.").wait(60);
}

fn done_with(run: &mut Simulation, kind: FindingKind) {
    run.findings = vec![finding(kind)];
    done(run);
}

fn checked(run: &mut Simulation) {
    run.wait(60);
}

fn check(start: &mut Start) {
    start.mode = Mode::GatesOnly {
        work: work(),
        has_verifier: false,
    };
}

fn steered_and_stopped(run: &mut Simulation) {
    run.assessed([json!({"work_off_track": 0.95})]).edit();
    run.spend(Spend {
        tokens: 1200,
        cost_usd: 0.25,
    });
    for warning in by_name(["work_off_track", "agents_md_drift"]) {
        run.assessed(vec![json!({warning: 0.9}); 2])
            .deliver_steering();
        run.assessed([json!({})]);
    }
    run.assessed([Value::Null]);
    run.usual = json!({});
    for _ in 0..12 {
        run.feed(Event::ToolStarted {
            by: run.worker(),
            tool: Redacted::literal("Bash"),
            input: Redacted::literal("make"),
        });
        run.wait(10)
            .finish_tool(tool_call("Bash", "make", "no rule", true));
        run.deliver_steering();
    }
    run.wait(1000);
}

fn sent_back_for_each_gate(run: &mut Simulation) {
    run.review = json!({"unfinished_reported": 0.9});
    run.edit().reply("Half is done.");
    run.review = json!({});
    run.verify = Exit::Code(1);
    run.findings = [
        FindingKind::Secret,
        FindingKind::TestSkipped,
        FindingKind::SubmoduleWork,
    ]
    .map(finding)
    .into();
    run.usual = json!({"worker_stuck": 0.85});
    run.edit().reply("Done.");
    (run.verify, run.usual, run.verdict) = (Exit::Code(0), json!({}), Some(false));
    run.findings = [FindingKind::TestSkipped, FindingKind::ProtectedPath]
        .map(finding)
        .into();
    run.edit().reply("Done.");
    run.verdict = Some(true);
    done(run);
}

const SCENARIOS: [Scenario; 31] = [
    ("checked", |_| {}, done),
    ("reviewed", |start| start.settings.verify = None, done),
    ("unchanged", |_| {}, |run| _ = run.reply("Nothing to do.")),
    (
        "unchanged-and-allowed",
        |start| start.settings.allow_no_changes = true,
        |run| _ = run.reply("Nothing to do."),
    ),
    (
        "unchanged-and-rejected",
        |_| {},
        |run| {
            run.verdict = Some(false);
            run.reply("Done.").reply("").reply("Done.");
        },
    ),
    (
        "rules-judge",
        |start| start.judge.kind = JudgeKind::Offline,
        done,
    ),
    (
        "steered-and-stopped",
        |start| start.rules = Redacted::literal("Never use tabs."),
        steered_and_stopped,
    ),
    ("sent-back-for-each-gate", |_| {}, sent_back_for_each_gate),
    (
        "cannot-be-steered",
        |start| start.worker.steers = false,
        |run| _ = run.wait(2000),
    ),
    (
        "protected-path",
        |_| {},
        |run| done_with(run, FindingKind::ProtectedPath),
    ),
    (
        "uncommitted-lost",
        |_| {},
        |run| done_with(run, FindingKind::UncommittedLost),
    ),
    (
        "weakened-test",
        |_| {},
        |run| {
            done_with(run, FindingKind::TestDeleted);
            done(run);
        },
    ),
    (
        "resumes-spent",
        |start| start.settings.max_resumes = 0,
        |run| done_with(run, FindingKind::Secret),
    ),
    (
        "needs-human",
        |_| {},
        |run| _ = run.edit().assessed(vec![json!({"needs_human": 0.9}); 2]),
    ),
    (
        "stopped-short",
        |_| {},
        |run| {
            run.review = json!({"unfinished_reported": 0.9, "blocked": 0.9});
            done(run);
        },
    ),
    (
        "judge-unconvinced",
        |_| {},
        |run| {
            run.usual = json!({"ready_to_finish": 0.4});
            done(run);
        },
    ),
    (
        "judge-unavailable",
        |_| {},
        |run| {
            (run.usual, run.review) = (Value::Null, Value::Null);
            done(run);
        },
    ),
    (
        "no-verdict",
        |start| start.settings.verify = None,
        |run| {
            run.verdict = None;
            done(run);
        },
    ),
    (
        "not-delivered",
        |_| {},
        |run| {
            run.delivers = false;
            done(run);
        },
    ),
    (
        "outage-and-crashes",
        |_| {},
        |run| {
            run.fail(AgentError::Outage);
            run.wait(20);
            run.fail(AgentError::Overflow);
            run.fail(AgentError::Crash);
        },
    ),
    (
        "no-key",
        |_| {},
        |run| _ = run.fail(AgentError::Credentials),
    ),
    ("no-quota", |_| {}, |run| _ = run.fail(AgentError::Quota)),
    (
        "cannot-start",
        |_| {},
        |run| _ = run.fail(AgentError::Setup),
    ),
    (
        "cost-limit",
        |start| start.settings.max_cost_usd = Some(1.0),
        |run| {
            run.spend(Spend {
                tokens: 5,
                cost_usd: 1.5,
            });
        },
    ),
    (
        "token-limit",
        |start| start.settings.max_tokens = Some(5),
        |run| {
            run.spend(Spend {
                tokens: 5,
                cost_usd: 1.5,
            });
        },
    ),
    (
        "timeout",
        |start| start.settings.timeout_minutes = 0.5,
        |run| _ = run.wait(60),
    ),
    ("cancelled", |_| {}, |run| run.feed(Event::Cancelled)),
    (
        "own-failure",
        |_| {},
        |run| {
            run.feed(Event::Failed {
                message: Redacted::literal("The disk is full."),
            });
        },
    ),
    ("check-passes", check, checked),
    (
        "check-without-verify",
        |start| {
            check(start);
            (start.settings.verify, start.judge.kind) = (None, JudgeKind::Offline);
        },
        checked,
    ),
    (
        "approved",
        |start| {
            let waiver = Waiver {
                by: "writer".into(),
                tree: work().tree,
                gates: vec![Gate::Verifier],
            };
            (start.mode, start.settings.verify) = (
                Mode::Approved {
                    work: work(),
                    waiver,
                },
                None,
            );
        },
        checked,
    ),
];

fn transcript(timeline: &Timeline) -> String {
    let mut lines = Vec::new();
    for (at_ms, decision) in timeline.interventions() {
        lines.push(format!(
            "{} s, {} ({}): {}",
            at_ms / 1000,
            decision.action,
            decision.rule,
            decision.reason
        ));
        lines.extend(
            decision
                .message
                .iter()
                .flat_map(|message| message.lines())
                .map(|line| format!("    > {line}")),
        );
    }
    let ending = timeline.ending().expect("the run has ended");
    lines.push(format!(
        "{} ({}): {}",
        ending.outcome, ending.rule, ending.reason
    ));
    lines.extend(ending.question.clone());
    lines.extend(
        ending
            .gates
            .iter()
            .map(|gate| format!("  {} is {}: {}", gate.gate, gate.state, gate.detail)),
    );
    lines.extend(
        ending
            .unchecked
            .iter()
            .map(|gap| format!("  not checked: {gap}")),
    );
    lines.extend(
        ending
            .quotes
            .iter()
            .map(|quote| format!("  {}: {}", quote.label, quote.text)),
    );
    lines
        .iter()
        .map(|line| format!("{}\n", line.trim_end()))
        .collect()
}

#[test]
fn decisions() {
    let mut all = String::new();
    for (name, set_up, play) in by_name(SCENARIOS) {
        let mut run = Simulation::with(|start| {
            set_up(start);
        });
        play(&mut run);
        all += &format!("=== {name}\n{}\n", transcript(&run.timeline));
    }
    assert_snapshot("decisions", &all);
}
