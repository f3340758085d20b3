//! A verifier with an agent, a model, arguments or a command of its own.

use foreman::{
    model::{
        Actor, AgentError, AgentFailure, Capabilities, Event, KeyHolders, ProviderError, Role,
        Rule, Spend, Start, TokenCount, VerifierInfo, WorkerKind,
    },
    process::ExecEnv,
    secrets::Redacted,
};
use serde_json::json;

use crate::support::{
    action::Action,
    assert_has, assert_lacks, by_name, each,
    gateway::{REAL_KEY, Served, client, raw_provider},
    project::*,
    simulation::Simulation,
};

/// Stands in for Claude Code. It notes its arguments and variables, and gives `result`.
fn claude(result: &serde_json::Value) -> String {
    format!("#!/bin/sh\necho \"$*\" >>$NOTES/claude-args; env >$NOTES/claude-env; echo '{result}'")
}

fn passing_claude() -> String {
    claude(&json!({"type": "result", "is_error": false, "result": r#"{"pass": true}"#}))
}

/// Leaves on `PATH` only what the scripts need, so that no agent of the machine's is found.
fn with_bare_path(project: &mut Project) -> &mut Project {
    project.sh("mkdir ../bin; cd ../bin; for it in git sh bash cat cp chmod env grep mkdir tee; do ln -s $(command -v $it); done");
    let path = project.path("bin");
    project.env("PATH", &path.to_string_lossy())
}

fn install(project: &Project, program: &str, script: &str) {
    std::fs::write(project.path("bin").join(program), script).unwrap();
    project.sh(&format!("chmod 755 ../bin/{program}"));
}

#[test]
fn another_agent_reviews_the_work_with_its_own_model_and_arguments() {
    let mut project = Project::new();
    install(with_bare_path(&mut project), "claude", &passing_claude());
    let run = project
        .agent(&format!("{FIX}; echo Done."), "exit 1")
        .set("model", "small")
        .set("verifier-agent", "claude")
        .set("verifier-model", "large")
        .set("verifier-args", "--effort high")
        .run()
        .finishes("proven");
    let calls = project.note("claude-args");
    let [test_call, review] = calls.lines().collect::<Vec<_>>()[..] else {
        panic!("{calls}");
    };
    assert_has(test_call, &["--model large", "--tools  ", "--effort high"]);
    assert_has(review, &["--model large", "--json-schema", "--effort high"]);
    assert_has(
        &run.stderr,
        &["Verifier: claude (large).", "answered a test call"],
    );
    assert_has(&run.report(), &["claude (large)"]);
}

#[test]
fn a_rejected_key_is_found_by_doctor_and_before_the_worker_starts() {
    let mut project = Project::new();
    let rejected = json!({"type": "result", "is_error": true, "result": "Invalid API key"});
    install(with_bare_path(&mut project), "claude", &claude(&rejected));
    let run = project.set("verifier-agent", "claude").run();
    assert_has(
        &run.escalates("worker-error").report(),
        &[
            "The verifier's key",
            "No worker was started",
            "give the verifier a key",
        ],
    );
    assert_eq!(project.note("worker-1"), "");
    assert_has(
        &project.with_settings(&["doctor"]).exits(2).stdout,
        &[
            "✓ worker",
            "✗ verifier    claude failed a test call",
            "Invalid API key",
        ],
    );
}

#[test]
fn what_cannot_work_is_refused_as_the_verifiers_before_any_worker() {
    type Settings<'a> = &'a [(&'a str, &'a str)];
    let cases: [(Settings, &str); 5] = [
        (
            &[("verifier-agent", "codex")],
            "the verifier's agent `codex` is not on PATH",
        ),
        (
            &[("verifier-agent", "acp")],
            "the `acp` verifier has no command: set `verifier-command`",
        ),
        (
            &[("verifier-command", "no-such")],
            "the verifier's program `no-such` was not found",
        ),
        (
            &[("verifier-model", "large")],
            "the `command` verifier cannot be told a model",
        ),
        (
            &[("verifier-agent", "claude"), ("verifier-command", "cat")],
            "set `verifier-agent` to `command`",
        ),
    ];
    each(&cases, |(settings, words)| {
        let mut project = Project::new();
        with_bare_path(&mut project);
        for (name, value) in *settings {
            project.set(name, value);
        }
        project.run().refuses(&[words]);
        assert_eq!(project.note("worker-1"), "");
    });
}

#[test]
fn a_limit_is_refused_if_the_verifier_cannot_keep_to_it() {
    let mut project = Project::new();
    install(with_bare_path(&mut project), "claude", &passing_claude());
    project
        .set("worker", "claude")
        .set("worker-command", "")
        .set("verifier-agent", "command")
        .set("verifier-command", PASS)
        .set("max-cost-usd", "5")
        .run()
        .refuses(&["the `command` verifier reports no cost"]);
}

#[test]
fn the_action_installs_the_verifiers_agent_and_keeps_its_key_from_both_roles() {
    let mut action = Action::new(Project::new());
    std::fs::write(action.project.notes.join("agent"), passing_claude()).unwrap();
    let npm = "#!/bin/sh\necho \"$*\" >>$NOTES/npm; mkdir bin; cp $NOTES/agent bin/claude; chmod 755 bin/claude";
    install(with_bare_path(&mut action.project), "npm", npm);
    action
        .project
        .worker(&format!("env >$NOTES/worker-env; {FIX}"))
        .set("worker-version", "0.0.1")
        .set("verifier-agent", "claude")
        .set("anthropic-api-key", "dummy-key-1")
        .set("openai-api-key", "dummy-key-2");
    let step = action.dispatch().ends("FINISH", 0);
    assert_has(&action.project.note("npm"), &["claude-code@2.1."]);
    let seen = action.project.note("claude-env");
    assert_has(&seen, &["ANTHROPIC_API_KEY=foreman-verifier-"]);
    assert_lacks(&seen, &["dummy-key", "OPENAI"]);
    assert_lacks(&step.summary(), &["the verifier held"]);
    // The worker is a command, which holds every key that the gateway has no other use for.
    let seen = action.project.note("worker-env");
    assert_has(
        &seen,
        &[
            "ANTHROPIC_API_KEY=foreman-worker-",
            "OPENAI_API_KEY=dummy-key-2",
        ],
    );
    assert_lacks(&seen, &["dummy-key-1"]);
}

#[tokio::test]
async fn a_role_reaches_only_its_own_provider_through_the_gateway() {
    let served = Served::for_roles(
        &raw_provider(|_| false),
        None,
        &[],
        |role, name| match role {
            Role::Verifier => name.starts_with("ANTHROPIC_"),
            _ => name.starts_with("OPENAI_"),
        },
    );
    let mut worker = ExecEnv::default();
    served.gateway.point_at(&mut worker, Role::Worker);
    assert_lacks(&format!("{:?}", worker.env), &["ANTHROPIC", REAL_KEY]);
    let url = served.given(Role::Verifier, "ANTHROPIC_BASE_URL") + "/v1/messages";
    let call = client().post(url).body("{}");
    let call = call.header("x-api-key", served.given(Role::Worker, "OPENAI_API_KEY"));
    assert_eq!(call.send().await.unwrap().status(), 401);
}

/// A run that is waiting for the test call to its verifier, which cannot be steered.
fn with_gemini(change: impl FnOnce(&mut Start)) -> Simulation {
    Simulation::with(|start| {
        start.verifier = Some(VerifierInfo {
            agent: WorkerKind::Gemini,
            model: None,
            capabilities: Capabilities {
                steers: false,
                ..start.worker
            },
            keys: KeyHolders::default(),
        });
        change(start);
    })
}

fn end_the_test_call(run: &mut Simulation, fault: Option<AgentError>) -> &mut Simulation {
    let message = Redacted::literal("The provider said no.");
    let failure = fault.map(|fault| AgentFailure { fault, message });
    run.feed(Event::VerifierTried { failure });
    run
}

fn fail_a_call(run: &mut Simulation, lifts_in_seconds: u64) {
    let error = ProviderError {
        message: Redacted::literal("HTTP 429"),
        lifts_in_ms: Some(lifts_in_seconds * 1000),
    };
    let by = Actor::verifier(run.turn);
    run.feed(Event::ProviderFailed { by, error });
}

#[test]
fn only_a_fault_that_will_last_keeps_the_worker_from_starting() {
    for (fault, lifts_in_seconds, actions) in by_name([
        (AgentError::Setup, 0, "ESCALATE"),
        (AgentError::Quota, 100_000, "ESCALATE"),
        (AgentError::Quota, 600, "START"),
        (AgentError::Outage, 0, "START"),
    ]) {
        let mut run = with_gemini(|_| {});
        fail_a_call(&mut run, lifts_in_seconds);
        assert_eq!(end_the_test_call(&mut run, Some(fault)).actions(), actions);
    }
}

#[test]
fn a_test_call_that_fails_for_no_known_cause_is_made_once_more() {
    for (second, actions) in by_name([(None, "START"), (Some(AgentError::Crash), "ESCALATE")]) {
        let mut run = with_gemini(|_| {});
        assert_eq!(
            end_the_test_call(&mut run, Some(AgentError::Crash)).actions(),
            ""
        );
        assert_eq!(end_the_test_call(&mut run, second).actions(), actions);
    }
}

#[test]
fn the_worker_does_not_wait_for_the_verifiers_provider() {
    let mut run = with_gemini(|_| {});
    fail_a_call(&mut run, 3600);
    end_the_test_call(&mut run, Some(AgentError::Outage));
    assert_eq!(
        run.fail(AgentError::Outage).wait(20).actions(),
        "START RESUME"
    );
}

#[test]
fn a_failure_in_the_review_is_named_as_the_verifiers() {
    for (fault, rule, words) in by_name([
        (
            AgentError::Quota,
            Rule::WorkerError,
            ["The verifier's quota", "the verifier's account"],
        ),
        (
            AgentError::Outage,
            Rule::ProviderOutage,
            ["The verifier's provider", "`verifier-model`"],
        ),
    ]) {
        let mut run = with_gemini(|start| start.settings.timeout_minutes = 5.0);
        run.verifier_faults = vec![fault; 10];
        end_the_test_call(&mut run, None)
            .edit()
            .reply("Done.")
            .wait(400);
        assert_eq!(run.rule(), Some(rule));
        assert_has(&format!("{:?}", run.timeline.ending()), &words);
    }
}

#[test]
fn a_verifier_that_cannot_be_steered_is_stopped_although_the_worker_can() {
    let mut run = with_gemini(|_| {});
    run.verifier_is_slow = true;
    end_the_test_call(&mut run, None).edit().reply("Done.");
    let (by, text) = (Actor::verifier(run.turn), Redacted::default());
    run.feed(Event::Output { by, text });
    assert_eq!(
        run.wait(2800).actions(),
        "START START_VERIFIER STOP_VERIFIER START_VERIFIER"
    );
}

#[test]
fn a_worker_that_goes_around_the_gateway_counts_beside_a_verifier_that_does_not() {
    let mut run = with_gemini(|start| start.settings.max_tokens = Some(1000));
    let spend = |tokens| Spend {
        tokens,
        cost_usd: 0.0,
    };
    run.feed(Event::TokensCounted(TokenCount {
        verifier: 300,
        ..TokenCount::default()
    }));
    let (by, total) = (Actor::verifier(run.turn), spend(250));
    run.feed(Event::Spent { by, total });
    end_the_test_call(&mut run, None).spend(spend(250 + 699));
    assert_eq!(run.rule(), None);
    run.spend(spend(250 + 700));
    assert_eq!(run.rule(), Some(Rule::BudgetSpent));
    let used = run.timeline.tokens_used();
    assert_eq!((used.worker, used.verifier), (700, 300));
}
