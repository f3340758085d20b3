//! The real agents behind the gateway: installed by the real image, and on each provider.

use foreman::timeline::Timeline;
use serde_json::{Value, json};

use super::{
    agents::{KEY, done, on},
    container::{IMAGE, in_the_image},
};
use crate::support::{
    action::Action, assert_has, assert_lacks, each, gateway::REAL_KEY, model::Model, project::*,
};

/// Each with its model, the input for its key, and the variable and the end of its base URL.
const AGENTS: [[&str; 5]; 5] = [
    ["claude", "", "anthropic-api-key", "ANTHROPIC_BASE_URL", ""],
    ["codex", "", "openai-api-key", "OPENAI_BASE_URL", "/v1"],
    [
        "gemini",
        "gemini-2.5-pro",
        "gemini-api-key",
        "GOOGLE_GEMINI_BASE_URL",
        "",
    ],
    [
        "pi",
        "anthropic/claude-sonnet-4-6",
        "anthropic-api-key",
        "ANTHROPIC_BASE_URL",
        "",
    ],
    [
        "opencode",
        "",
        "anthropic-api-key",
        "ANTHROPIC_BASE_URL",
        "",
    ],
];

/// The project's own `node` and `npm` are broken, and it has a tool that only `GITHUB_PATH` names.
const SETUP: &str = r#"mkdir /opt/bin; cd /opt/bin; echo /opt/bin >>$GITHUB_PATH
printf '#!/bin/sh\nexit 1\n' | tee node >npm; printf '#!/bin/sh\necho 42\n' >the-answer; chmod +x *"#;

const SEARCH: &str = "{ id -un; env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline
    grep -rsIh --exclude-dir=node_modules 'real-ke[y]-' $HOME /tmp /etc /github $GITHUB_WORKSPACE $RUNNER_TEMP; } 2>&1 | tr '\\0' ' ' >>$NOTES/seen";

fn assert_counted(timeline: &Timeline, model: &Model, key: &str) {
    let calls = model.calls();
    let billed = |roles: &[&str]| -> u64 {
        let of_roles = calls
            .iter()
            .filter(|call| roles.contains(&call["role"].as_str().unwrap()));
        of_roles.map(|call| call["tokens"].as_u64().unwrap()).sum()
    };
    let count = timeline.token_count();
    // OpenCode also asks for a title, in each role.
    let all = billed(&["worker", "verifier", "judge", "other"]);
    assert_eq!((count.total(), count.unknown_calls), (all, 0), "{count:?}");
    assert!(count.worker >= billed(&["worker"]) && count.verifier >= billed(&["verifier"]));
    assert!(count.verifier > 0);
    assert!(
        calls
            .iter()
            .all(|call| call["key"].as_str().unwrap().contains(key))
    );
}

#[test]
#[ignore = "needs Podman, the image, and npm's cache of the agents"]
fn the_image_installs_each_agent_and_it_finishes_without_ever_having_the_key() {
    each(
        &AGENTS,
        |[agent, model_name, key_input, url_variable, url_end]| {
            let mut action = Action::new(Project::new());
            // In a script, since OpenCode refuses its verifier a command that names other directories.
            std::fs::write(action.project.notes.join("search"), SEARCH).unwrap();
            let script = json!({
                "worker": [{"shell": "sh $NOTES/search; the-answer >answer.txt"}, done()],
                "verifier": [{"shell": "sh $NOTES/search"}, {"text": r#"{"pass": true, "findings": []}"#}],
            });
            let model = Model::start(&action.project, script);
            for name in ["worker-command", "judge", "judge-command"] {
                action.project.set(name, "");
            }
            action
                .project
                .set("worker", agent)
                .set("model", model_name)
                .set(key_input, REAL_KEY)
                .set("setup", SETUP)
                .set("max-tokens", "100000")
                .set("mutation-seconds", "0")
                .set("timeout-minutes", "5")
                .env(url_variable, &format!("{}{url_end}", model.url))
                .env("OPENCODE_DISABLE_MODELS_FETCH", "1")
                .env("NPM_CONFIG_OFFLINE", "true")
                .env("NPM_CONFIG_CACHE", "/npm-cache");
            let step = action.prepare("workflow_dispatch", &json!({}));
            let cache = std::env::var("FOREMAN_TEST_NPM_CACHE").expect("it names npm's cache");
            let mut podman = in_the_image(&action, &step);
            podman.args([&format!("--volume={cache}:/npm-cache"), IMAGE]);
            // The model's own log has the key.
            action.project.sh("chmod 600 ../model.log");
            let step = step
                .ended(podman.output().unwrap().into())
                .ends("FINISH", 0);

            let seen = action.project.note("seen");
            assert!(seen.starts_with("agent\n"), "{agent}: {seen}");
            assert_has(&seen, &["foreman-worker-", "foreman-verifier-"]);
            assert_lacks(&seen, &[REAL_KEY]);
            assert_has(&step.summary(), &["the gateway held"]);
            assert_lacks(&step.summary(), &["the worker held"]);
            let timeline = Timeline::read(step.run_file("timeline.jsonl").as_bytes()).unwrap();
            assert_counted(&timeline, &model, REAL_KEY);
        },
    );
}

/// With nothing but a key and a base URL.
fn on_provider(agent: &str, model_name: &str, script: Value) -> (Project, Model) {
    let (mut project, model) = on(agent, script);
    project.sh("rm -f ../home/.pi/agent/models.json");
    project
        .env
        .retain(|name, _| !name.starts_with("OPENAI_") && !name.ends_with("_CONTENT"));
    let (key, url, end) = match model_name.split('/').next().unwrap() {
        "google" => ("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", ""),
        "openai" => ("OPENAI_API_KEY", "OPENAI_BASE_URL", "/v1"),
        _ => ("OPENROUTER_API_KEY", "OPENROUTER_BASE_URL", "/api/v1"),
    };
    project
        .env(key, KEY)
        .env(url, &format!("{}{end}", model.url))
        .set("model", model_name)
        .set("gateway", "true")
        .set("judge", "rules");
    (project, model)
}

#[test]
#[ignore = "needs the agents"]
fn pi_and_opencode_reach_each_provider_through_the_gateway() {
    let cases = [
        ("pi", "google/gemini-2.5-pro"),
        ("pi", "openai/gpt-5"),
        ("pi", "openrouter/openai/gpt-5"),
        ("opencode", "google/gemini-2.5-pro"),
        ("opencode", "openrouter/openai/gpt-5"),
    ];
    each(&cases, |(agent, name)| {
        let script = json!({"worker": [{"shell": FIX}, done()]});
        let (project, model) = on_provider(agent, name, script);
        assert_counted(&project.run().finishes("proven").timeline(), &model, KEY);
    });
}

#[test]
#[ignore = "needs the agents"]
fn opencode_is_stopped_at_the_limit_and_its_silent_retries_are_shown() {
    let script = json!({"worker": [{"status": 429, "retry_after": 1}, {"shell": "date +%N >a"}]});
    let (mut project, model) = on_provider("opencode", "openrouter/openai/gpt-5", script);
    let run = project.set("max-tokens", "400").run();
    assert_has(
        &run.escalates("budget-spent").stderr,
        &["A model call failed: HTTP 429"],
    );
    assert!(model.calls().len() <= 6);
}

#[test]
#[ignore = "needs the agents"]
fn an_agent_with_an_address_of_its_own_gets_no_key_and_the_report_says_why() {
    let (mut project, model) = on("pi", json!({"worker": [{"status": 401}]}));
    let run = project.set("gateway", "true").set("judge", "rules").run();
    assert_has(
        &run.escalates("worker-error").report(),
        &["never called Foreman's gateway"],
    );
    assert_lacks(&model.calls()[0]["key"].to_string(), &[KEY]);
}
