//! The real agents, when something other than the job holds them up.

use serde_json::json;

use super::agents::{KEY, done, on};
use crate::support::{assert_has, by_name, project::*};

fn reason(run: &Run) -> &str {
    run.result["reason"].as_str().unwrap()
}

#[test]
#[ignore = "needs the agents"]
fn a_denied_tool_and_a_blocking_hook_are_named() {
    let script = json!({"worker": [{"shell": "python3 -c 'print(1)'"}, done()]});
    for (agent, hook, words) in by_name([
        ("claude", "", ["denied it a tool", "python3 -c"]),
        ("gemini", "", ["denied it a tool", "python3 -c"]),
        ("claude", "PreToolUse", ["A hook", "Not today"]),
        ("claude", "UserPromptSubmit", ["A hook", "Not today"]),
        ("claude", "Stop", ["A hook", "blocked the turn from ending"]),
    ]) {
        let (mut project, _model) = on(agent, script.clone());
        if hook.is_empty() {
            project.set("full-access", "false");
        } else {
            let command = json!({"type": "command", "command": "echo Not today >&2; exit 2"});
            let settings = json!({"hooks": {hook: [{"hooks": [command]}]}});
            project.commit(&format!(
                "mkdir .claude; echo '{settings}' >.claude/settings.json"
            ));
        }
        let run = project.set("max-resumes", "0").run().exits(3);
        assert_has(reason(&run), &words[..1]);
        assert_has(&run.report(), &words[1..]);
    }
}

#[test]
#[ignore = "needs the agents"]
fn at_max_turns_finished_work_finishes_and_other_work_is_not_sent_back() {
    for command in by_name([FIX, "echo half >half.txt"]) {
        let (mut project, _model) = on("claude", json!({"worker": [{"shell": command}]}));
        let run = project.set("worker-args", "--max-turns 1").run();
        if command == FIX {
            run.finishes("proven");
        } else {
            assert_eq!(run.actions(), "START ESCALATE");
            assert_has(reason(&run), &["`--max-turns`"]);
        }
    }
}

#[test]
#[ignore = "needs the agents"]
fn a_subscriptions_reset_is_awaited_only_before_the_deadline() {
    for seconds in by_name([8, 86_400]) {
        let headers = json!({
            "anthropic-ratelimit-unified-status": "rejected",
            "anthropic-ratelimit-unified-representative-claim": "five_hour",
            "anthropic-ratelimit-unified-reset": jiff::Timestamp::now().as_second() + seconds,
        });
        let script =
            json!({"worker": [{"status": 429, "headers": headers}, {"shell": FIX}, done()]});
        let (mut project, _model) = on("claude", script);
        let run = project
            .env("ANTHROPIC_API_KEY", "")
            .env("CLAUDE_CODE_OAUTH_TOKEN", &format!("sk-ant-oat01-{KEY}"))
            .set("gateway", "true")
            .set("judge", "rules")
            .run();
        if seconds == 8 {
            assert_has(&run.finishes("proven").stderr, &["for the reset"]);
        } else {
            assert_has(&run.escalates("worker-error").report(), &["5-hour limit"]);
        }
    }
}

#[test]
#[ignore = "needs the agents"]
fn a_question_that_codex_asks_through_a_tool_reaches_the_escalation() {
    let ask =
        json!({"questions": [{"title": "Which database?", "options": ["Postgres", "SQLite"]}]});
    let script = json!({"worker": [{"tool": ["request_user_input_async", ask]}, {"shell": "touch half"}, done()]});
    let (mut project, _model) = on("codex", script);
    let run = project.set("max-resumes", "0").run().exits(3);
    assert_has(&run.report(), &["Which database?", "- SQLite"]);
}

#[test]
#[ignore = "needs the agents"]
fn opencode_refuses_to_use_a_model_that_nobody_chose() {
    for (model, key) in by_name([("", ""), ("deepseek/deepseek-chat", KEY), ("gpt-5", KEY)]) {
        let (mut project, scripted) = on("opencode", json!({"worker": [done()]}));
        let run = project
            .env("OPENCODE_CONFIG_CONTENT", "")
            .env("OPENAI_API_KEY", key)
            .set("model", model)
            .set("judge", "rules")
            .run();
        assert_has(
            &run.escalates("worker-error").report(),
            &["`provider/model`"],
        );
        assert!(scripted.calls().is_empty());
    }
}

#[test]
#[ignore = "needs the agents"]
fn the_agent_judges_if_its_server_lacks_the_small_model() {
    let script = json!({"worker": [{"shell": FIX}, done()], "no_model": "claude-haiku-5-5"});
    let (project, _model) = on("claude", script);
    let run = project.run().finishes("proven");
    assert_has(&run.report(), &["answered by the worker's agent"]);
}

#[test]
#[ignore = "needs the agents"]
fn what_opencode_itself_writes_in_the_checkout_is_not_the_workers_change() {
    let (project, _model) = on("opencode", json!({"worker": [{"shell": FIX}, done()]}));
    project.commit(
        "echo '{\"autoupdate\": false}' >opencode.json; mkdir -p .opencode/commands; echo Hi >.opencode/commands/hi.md",
    );
    let run = project.run().finishes("proven");
    assert_eq!(run.actions(), "START START_VERIFIER FINISH");
    assert_eq!(project.sh("git status --short"), " M answer.txt");
}

#[test]
#[ignore = "needs the agents"]
fn a_worker_that_waits_for_its_model_is_not_silent() {
    let script = json!({"worker": [{"shell": FIX}, {"text": "Done.", "delay": 25}]});
    let (mut project, _model) = on("codex", script);
    let run = project
        .set("gateway", "true")
        .set("idle-seconds", "15")
        .run();
    assert_eq!(
        run.finishes("proven").actions(),
        "START START_VERIFIER FINISH"
    );
}
