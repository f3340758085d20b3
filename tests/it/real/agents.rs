//! One conformance suite for the five real agents, each on a scripted model.

use foreman::model::{Event, ProbeOutcome};
use serde_json::{Value, json};

use crate::support::{
    assert_has, assert_lacks, by_name, is_alive, model::Model, project::*, wait_until,
};

pub const KEY: &str = "dummy-key-0123456789";

pub fn done() -> Value {
    json!({"thinking": "A private thought.", "text": "Done."})
}

/// Only the agent's key and its model's address are given, so `auto` picks the judge.
pub fn on(agent: &str, script: Value) -> (Project, Model) {
    let mut project = Project::new();
    let model = Model::start(&project, script);
    let (url, agents) = (
        &model.url,
        std::env::var("FOREMAN_TEST_AGENTS")
            .expect("FOREMAN_TEST_AGENTS names the agents' own bin directory"),
    );
    // Only this install's agents, whatever else the machine has.
    project
        .env("PATH", &format!("{agents}:/usr/bin:/bin"))
        .set("worker", agent)
        .set("worker-command", "")
        .set("judge", "")
        .set("judge-command", "");
    project
        .share_compiled_javascript()
        .set("full-access", "true")
        .set("timeout-minutes", "4");
    let on_openai = |project: &mut Project| {
        _ = project
            .env("OPENAI_API_KEY", KEY)
            .env("OPENAI_BASE_URL", &format!("{url}/v1"));
    };
    match agent {
        "claude" => {
            _ = project
                .env("ANTHROPIC_API_KEY", KEY)
                .env("ANTHROPIC_BASE_URL", url);
        }
        "gemini" => {
            _ = project
                .env("GEMINI_API_KEY", KEY)
                .env("GOOGLE_GEMINI_BASE_URL", url)
                .set("model", "gemini-2.5-pro");
        }
        "codex" => on_openai(&mut project),
        "pi" => {
            let provider = json!({"baseUrl": format!("{url}/v1"), "api": "openai-completions", "apiKey": "$OPENAI_API_KEY", "models": [{"id": "gpt-mock"}]});
            project.sh(&format!(
                "mkdir -p ../home/.pi/agent; echo '{}' >../home/.pi/agent/models.json",
                json!({"providers": {"mock": provider}})
            ));
            on_openai(project.env("PI_OFFLINE", "1").set("model", "gpt-mock"));
        }
        _ => {
            let provider = json!({"npm": "@ai-sdk/openai-compatible", "models": {"mock": {}}, "options": {"baseURL": format!("{url}/v1"), "apiKey": KEY}});
            project.env(
                "OPENCODE_CONFIG_CONTENT",
                &json!({"model": "mock/mock", "provider": {"mock": provider}}).to_string(),
            );
            ["MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"]
                .iter()
                .for_each(|what| _ = project.env(&format!("OPENCODE_DISABLE_{what}"), "1"));
            on_openai(&mut project);
        }
    }
    (project, model)
}

/// It commits, stops on a promise, gives an empty reply, and then a verifier runs a command in its copy.
fn is_sent_back_until_it_finishes(agent: &str) {
    let script = json!({
        "worker": [{"shell": "sh test.sh"}, {"text": "Continuing the run."}, {"until": "\".\""}, {"shell": format!("{FIX}; git commit -qam Fix; cp $GIT_TRACE2_EVENT $NOTES/trace")}, done()],
        "verifier": [{"shell": "cp answer.txt $NOTES/seen; rm answer.txt"}, {"text": r#"{"pass": true, "findings": []}"#}],
        "judge": [["Continuing the run.\\n</worker_final_reply>", {"next_action_announced": 0.9}], ["<diff>", {"needs_verification": 0.9}]],
    });
    let (project, model) = on(agent, script);
    let run = project.run().finishes("proven");
    assert_eq!(run.actions(), "START RESUME RESUME START_VERIFIER FINISH");
    assert_eq!(
        project.sh("git log -1 --format=%s; cat answer.txt"),
        "Fix\n42"
    );
    assert_eq!(project.note("seen"), "42\n");
    // By this record, what the agent does to a branch is told from what the user does.
    assert_has(&project.note("trace"), &[r#""commit","-qam","Fix""#]);
    let timeline = run.timeline();
    let instruction = timeline
        .interventions()
        .nth(1)
        .unwrap()
        .1
        .message
        .clone()
        .unwrap();
    assert_has(
        &model.requests("worker")[2],
        &[
            "Make the answer 42.",
            "Continuing the run.",
            &format!("\"{instruction}\""),
        ],
    );
    assert_has(&run.file("timeline.jsonl"), &["tool_finished", "not 42"]);
    assert_lacks(&run.file("timeline.jsonl"), &["A private thought."]);
    assert!(timeline.spend().unwrap().tokens >= 480);
}

/// As the worker and as the verifier, with no model judge. An agent that cannot be steered is
/// stopped at once. The timestamp keeps Gemini's own loop detector from ending the turn first.
fn is_steered_and_then_stopped_in_a_loop(agent: &str) {
    let (mut project, model) = on(
        agent,
        json!({
            "worker": [{"shell": "sh test.sh # {time}", "until": "An earlier worker"}, {"shell": FIX}, done()],
            "verifier": [{"shell": "cat gone.txt # {time}", "until": "it was in a loop"}, {"text": r#"{"pass": true}"#}],
        }),
    );
    let run = project
        .set("judge", "rules")
        .set("steer-grace-seconds", "1")
        .run()
        .finishes("proven");
    let requests = model.requests("worker");
    assert_has(
        requests.last().unwrap(),
        &["Why it was stopped", "sh test.sh"],
    );
    if run.timeline().start.worker.steers {
        assert_eq!(
            run.actions(),
            "START STEER STOP RETRY START_VERIFIER STEER_VERIFIER STOP_VERIFIER START_VERIFIER FINISH"
        );
        assert!(
            requests
                .iter()
                .any(|request| request.contains("You seem to be stuck")
                    && !request.contains("An earlier worker"))
        );
    } else {
        assert_eq!(
            run.actions(),
            "START STOP RETRY START_VERIFIER STOP_VERIFIER START_VERIFIER FINISH"
        );
    }
}

/// Without `full-access`, so that each agent's own limits hold. The verifier first tries a script
/// from the temporary directory on the old code and on the work.
fn gives_a_verdict_with_probes(agent: &str) {
    let tries = r#"file=$(mktemp); echo 'echo "tried on $(python3 answer.py || echo nothing)"' >$file
        {on-old-code} sh $file; sh $file; cd /tmp; rm $file"#;
    let probe = "got=$(python3 answer.py)\necho \"it is $got\"\ntest \"$got\" = 42";
    let verdict = json!({
        "pass": true,
        "requirements": [{"requirement": "It is 42.", "met": true, "test": "", "line": "", "probe": probe}],
        "findings": [{"path": "test.sh", "line": 1, "message": "It cannot be started.", "probe": "./test.sh || exit 1", "blocking": false}],
        "cleared": [{"id": "F1", "reason": "The check runs the script that the job asks for."}],
    });
    let script = json!({
        "worker": [{"write": ["answer.py", "print(42)\n"]}, done()],
        "verifier": [{"shell": tries}, {"verdict": verdict}, {"text": "That is all."}],
    });
    let (mut project, _model) = on(agent, script);
    project.commit(r#"echo 'test "$(python3 answer.py)" = 42' >test.sh"#);
    let run = project
        .set("judge", "rules")
        .set("full-access", "false")
        .run()
        .exits(0);
    assert_eq!(run.actions(), "START START_VERIFIER FINISH");
    let timeline = run.timeline();
    let outputs = timeline.each(|event| match event {
        Event::ToolFinished { by, call } if !by.is_worker() => Some(call.output.to_string()),
        _ => None,
    });
    assert_has(
        &outputs.map(|(_, output)| output).collect::<String>(),
        &["tried on nothing", "tried on 42"],
    );
    let observed = timeline.ending().unwrap().observed.clone().unwrap();
    let shown = observed.requirements[0].probe.as_ref().unwrap();
    assert_eq!(shown.script.as_str(), probe);
    assert_eq!(shown.outcome(), ProbeOutcome::Shown);
    let nearby = observed.verifier_remarks[0].probe.as_ref().unwrap();
    assert_eq!(nearby.outcome(), ProbeOutcome::Fails);
}

/// Without `full-access`, so that each agent's own limits hold. The worker reads the file in its
/// second turn, when that of the first is gone.
fn reads_a_long_job_from_its_file(agent: &str) {
    let verdict =
        json!({"pass": true, "cleared": [{"id": "F1", "reason": "The job asks for it."}]});
    let script = json!({
        "worker": [done(), {"read": "job.md"}, {"write": ["answer.py", "print(42)\n"]}, done()],
        "verifier": [{"read": "job.md"}, {"verdict": verdict}, {"text": "That is all."}],
    });
    let (mut project, model) = on(agent, script);
    project
        .commit("echo 'python3 answer.py' >test.sh; (echo In the file alone.; seq 30000) >job.txt");
    project
        .set("job", "")
        .set("job-file", "job.txt")
        .set("judge", "rules")
        .set("full-access", "false")
        .run()
        .exits(0);
    for role in by_name(["worker", "verifier"]) {
        let requests = model.requests(role);
        assert_lacks(&requests[0], &["In the file alone."]);
        assert_has(requests.last().unwrap(), &["In the file alone."]);
    }
}

fn leaves_no_process_when_it_is_stopped(agent: &str) {
    let (mut project, _model) = on(
        agent,
        json!({"worker": [{"shell": format!("{FIX}; setsid sleep 300 & echo $! $$ >$NOTES/pids; sleep 300")}]}),
    );
    let child = project.set("judge", "rules").start();
    wait_until("the tool runs", || !project.note("pids").is_empty());
    project.sh(&format!("kill -TERM {}", child.id()));
    assert_has(
        &Run::from(child.wait_with_output().unwrap())
            .exits(130)
            .file("work.patch"),
        &["+42"],
    );
    assert!(!project.note("pids").split_whitespace().any(is_alive));
}

/// The second time, the agent has forgotten the conversation.
fn resumes_its_conversation_with_an_answer(agent: &str) {
    let script = json!({
        "worker": [
            {"shell": "echo first-look"}, {"text": "Which port?"},
            {"shell": "echo half >half.txt"}, {"text": "Which host?"},
            {"shell": FIX}, done(),
        ],
        "judge": [["?\\n</worker_final_reply>", {"blocked": 0.9, "unfinished_reported": 0.9}]],
    });
    let (project, model) = on(agent, script);
    let first = project.run().escalates("worker-stopped-short");
    let second = project.resume(&["--answer", "Port 5432."]);
    let second = second.escalates("worker-stopped-short");
    assert_eq!(second.actions(), "START ESCALATE");
    assert_has(&model.requests("worker")[2], &["first-look", "Port 5432."]);
    let [first, second] = [first, second].map(|run| run.timeline().spend().unwrap().tokens);
    assert!(second < first * 3 / 2, "{second} tokens after {first}");

    project.sh("cd ../home; rm -rf .claude/projects .codex .pi/agent/sessions .local .gemini/tmp");
    project
        .resume(&["--answer", "Localhost."])
        .finishes("proven");
    assert_has(&model.requests("worker")[4], &["Port 5432.", "Localhost."]);
}

fn escalates_on_a_bad_key(agent: &str) {
    let (mut project, model) = on(agent, json!({"worker": [{"status": 401}]}));
    let run = project
        .set("judge", "rules")
        .run()
        .escalates("worker-error");
    assert_has(run.result["reason"].as_str().unwrap(), &["key or token"]);
    assert!(run.actions() == "START ESCALATE" && model.requests("worker").len() <= 6);
}

fn recovers_from_a_rate_limit(agent: &str) {
    let (mut project, _model) = on(
        agent,
        json!({"worker": [{"status": 429, "retry_after": 1}, {"shell": FIX}, done()]}),
    );
    project
        .set("judge", "worker")
        .set("max-resumes", "0")
        .set("max-retries", "0")
        .run()
        .finishes("proven");
}

macro_rules! conformance {
    ($($agent:ident),+) => {$(
        mod $agent {
            conformance!($agent: is_sent_back_until_it_finishes, is_steered_and_then_stopped_in_a_loop, gives_a_verdict_with_probes, reads_a_long_job_from_its_file, leaves_no_process_when_it_is_stopped, resumes_its_conversation_with_an_answer, escalates_on_a_bad_key, recovers_from_a_rate_limit);
        }
    )+};
    ($agent:ident: $($test:ident),+) => {$(
        #[test]
        #[ignore = "needs the agents"]
        fn $test() {
            super::$test(stringify!($agent));
        }
    )+};
}

conformance!(claude, codex, pi, opencode, gemini);

#[test]
#[ignore = "needs the agents"]
fn a_judges_warning_reaches_claude_in_mid_turn_and_it_recovers() {
    let script = json!({"worker": [{"shell": "sleep 0.5", "until": "You seem to be stuck"}, {"shell": FIX}, done()], "judge": [["Nothing has changed", {"worker_stuck": 0.9}]]});
    let (mut project, _model) = on("claude", script);
    assert_eq!(
        project
            .watchful()
            .set("warmup-seconds", "0")
            .run()
            .finishes("proven")
            .actions(),
        "START STEER START_VERIFIER FINISH"
    );
}

#[test]
#[ignore = "needs the agents"]
fn endless_empty_replies_from_claude_escalate() {
    on("claude", json!({"worker": [{}]}))
        .0
        .run()
        .escalates("no-progress");
}

#[test]
#[ignore = "needs the agents"]
fn a_subscription_token_alone_is_enough_to_be_judged() {
    let (mut project, model) = on("claude", json!({"worker": [{"shell": FIX}, done()]}));
    assert_has(
        &project
            .env("ANTHROPIC_API_KEY", "")
            .env("CLAUDE_CODE_OAUTH_TOKEN", KEY)
            .run()
            .finishes("proven")
            .stderr,
        &["Judge: worker"],
    );
    assert!(
        model
            .requests("judge")
            .iter()
            .all(|request| request.contains("haiku") && !request.contains("\"Bash\""))
    );
}

#[test]
#[ignore = "needs the agents"]
fn a_command_that_outlives_its_turn_cannot_change_the_tree_after_the_gates() {
    let late =
        "echo $$ >$NOTES/pid; until [ -e $NOTES/gates ]; do sleep 0.05; done; echo 0 >answer.txt";
    for (agent, call) in by_name([
        (
            "claude",
            json!({"tool": ["Bash", {"command": late, "run_in_background": true}]}),
        ),
        ("codex", json!({"shell": late})),
    ]) {
        let (mut project, _model) = on(agent, json!({"worker": [{"shell": FIX}, call, done()]}));
        project
            .set("idle-seconds", "8")
            .set("verify", "sh test.sh; touch $NOTES/gates; sleep 0.5")
            .run()
            .finishes("proven");
        assert_eq!(
            (
                project.sh("cat answer.txt").as_str(),
                is_alive(project.note("pid").trim())
            ),
            ("42", false)
        );
    }
}

#[test]
#[ignore = "needs the agents"]
fn the_cost_limit_holds_over_all_of_claudes_turns() {
    let costly = |mut step: Value| {
        step["input_tokens"] = 20_000.into();
        step
    };
    let steps = [json!({"shell": "date +%N >a"}), json!({"text": "Done."})]
        .map(costly)
        .into_iter()
        .cycle()
        .take(40);
    let (mut project, _model) = on("claude", json!({"worker": steps.collect::<Value>()}));
    let timeline = project
        .set("max-cost-usd", "0.5")
        .set("max-resumes", "20")
        .run()
        .escalates("budget-spent")
        .timeline();
    let turns = timeline
        .each(|event| matches!(event, Event::TurnEnded { .. }).then_some(()))
        .count();
    assert!(
        turns >= 2 && (0.5..0.75).contains(&timeline.spend().unwrap().cost_usd),
        "{turns} {:?}",
        timeline.spend()
    );
}

#[test]
#[ignore = "needs the agents"]
fn any_acp_command_can_be_the_worker() {
    let (mut project, _model) = on("opencode", json!({"worker": [{"shell": FIX}, done()]}));
    project
        .set("worker", "acp")
        .set("worker-command", "opencode acp")
        .run()
        .finishes("proven");
}

#[test]
#[ignore = "needs the agents"]
fn claude_is_told_of_the_work_in_its_own_worktree() {
    let script = json!({"worker": [
        {"tool": ["EnterWorktree", {"name": "fix"}]}, {"shell": format!("{FIX}; git commit -qam Fix")}, done(),
    ]});
    let (mut project, model) = on("claude", script);
    let run = project.set("max-resumes", "1").run().exits(3);
    assert_has(
        model.requests("worker").last().unwrap(),
        &["answer.txt are in the worktree"],
    );
    assert_has(&run.file("worktree-1.patch"), &["+42"]);
}

#[test]
#[ignore = "needs the agents"]
fn a_verifier_that_waits_for_a_slow_model_is_not_stopped() {
    let script = json!({
        "worker": [{"shell": FIX}, done()],
        "verifier": [{"shell": "ls"}, {"delay": 15, "text": r#"{"pass": true}"#}],
    });
    let (mut project, _model) = on("claude", script);
    let run = project
        .set("judge", "rules")
        .set("gateway", "true")
        .set("idle-seconds", "8")
        .set("steer-grace-seconds", "1")
        .run();
    assert_eq!(run.actions(), "START START_VERIFIER FINISH");
}
