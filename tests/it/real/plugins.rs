//! The real agents with Foreman's plugin, installed as the docs say.

use std::path::Path;

use foreman::model::{Outcome, Rule};
use serde_json::{Value, json};

use super::{
    agents::{KEY, done, on},
    terminal::Terminal,
};
use crate::support::{
    assert_has, assert_lacks, by_name, hooks::*, model::Model, project::*, wait_until,
};

const REQUEST: &str = "Make the answer 42.";
const QUESTION: &str = "What is left to do?";
const REFUSAL: &str = "I will not do that.";
const SLOW: &str = "Continuing slowly.";
const INSTRUCTION: &str = "Write 42 to answer.txt.";

/// The plugin comes from a copy of this repository, in `$REPOSITORY`.
fn with_plugin(agent: &str, worker: Value) -> (Project, Model) {
    let promise = json!({"next_action_announced": 0.9});
    let judge = json!([
        [QUESTION, {"work_requested": 0.1}], [PROMISE, promise], [REFUSAL, {"refused": 0.9}],
        [SLOW, {"next_action_announced": 0.9, "delay": 300}],
    ]);
    let (mut project, model) = on(agent, json!({"worker": worker, "judge": judge}));
    let bin = Path::new(FOREMAN).parent().unwrap().display();
    let path = format!("{}:{bin}", project.env["PATH"]);
    let repository = project.path("foreman");
    project
        .env("PATH", &path)
        .env("LANG", "C.UTF-8")
        .env("REPOSITORY", repository.to_str().unwrap());
    project.sh(&format!(
        "mkdir ../foreman; cd {}; cp -r .claude-plugin gemini-extension.json hooks package.json plugins {}",
        env!("CARGO_MANIFEST_DIR"),
        repository.display()
    ));
    sign_in(agent, &mut project, &model.url);
    let install = match agent {
        "claude" => {
            "claude plugin marketplace add $REPOSITORY; claude plugin install foreman@foreman"
        }
        "codex" => "codex plugin marketplace add $REPOSITORY; codex plugin add foreman@foreman",
        "gemini" => "gemini extensions install $REPOSITORY --consent",
        "pi" => "pi install $REPOSITORY",
        _ => "opencode plugin --global $REPOSITORY",
    };
    shell(&project, install);
    (project, model)
}

/// As a person would have set the agent up.
fn sign_in(agent: &str, project: &mut Project, url: &str) {
    let (file, content) = match agent {
        "claude" => {
            project
                .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
                .env("CLAUDE_CODE_MAX_RETRIES", "0");
            let trusted = json!({project.root.to_str().unwrap(): {"hasTrustDialogAccepted": true}});
            let approved = json!({"approved": [&KEY[KEY.len() - 20..]], "rejected": []});
            let settings = json!({"hasCompletedOnboarding": true, "customApiKeyResponses": approved, "projects": trusted});
            (".claude.json", settings.to_string())
        }
        "codex" => {
            let provider =
                format!("name = 'mock'\nbase_url = '{url}/v1'\nenv_key = 'OPENAI_API_KEY'");
            let trust = format!("[projects.{:?}]\ntrust_level = 'trusted'", project.root);
            let settings = format!(
                "model_provider = 'mock'\nsandbox_mode = 'danger-full-access'\n[model_providers.mock]\n{provider}\n{trust}"
            );
            (".codex/config.toml", settings)
        }
        "gemini" => {
            project.env("GEMINI_CLI_TRUST_WORKSPACE", "true");
            let settings = json!({"security": {"auth": {"selectedType": "gemini-api-key"}}, "privacy": {"usageStatisticsEnabled": false}});
            (".gemini/settings.json", settings.to_string())
        }
        "pi" => {
            project
                .env("TYPESAFE_API_KEY", KEY)
                .env("MOCK_KEY", KEY)
                .env("OPENAI_API_KEY", "");
            let models = json!([{"id": "gpt-mock"}, {"id": "thinker", "reasoning": true}]);
            let mock = json!({"baseUrl": format!("{url}/v1"), "api": "openai-completions", "apiKey": "$MOCK_KEY", "models": models});
            let providers = json!({"mock": mock, "typesafe": {"baseUrl": format!("{url}/v1")}});
            (
                ".pi/agent/models.json",
                json!({"providers": providers}).to_string(),
            )
        }
        _ => {
            // It would wait a minute for the registry.
            project
                .env("npm_config_registry", url)
                .env("npm_config_fetch_retries", "0");
            (".config/foreman/config.yml", "judge: openai".into())
        }
    };
    let path = project.path("home").join(file);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, content).unwrap();
}

fn shell(project: &Project, script: &str) -> String {
    let mut command = std::process::Command::new("sh");
    command
        .args(["-ec", script])
        .current_dir(&project.root)
        .env_clear()
        .envs(&project.env);
    let run = Run::from(command.output().unwrap());
    assert_eq!(run.status, 0, "{script}\n{}{}", run.stdout, run.stderr);
    run.stdout
}

/// Waits until the run of the `number`th request has ended.
fn ending(project: &Project, number: usize) -> (Outcome, Rule) {
    let count = "cat .git/foreman/runs/*/timeline.jsonl | grep -c '\"event\":\"ended\"' || true";
    wait_until("the request's run has ended", || {
        project.sh(count).parse::<usize>().unwrap() >= number
    });
    let timeline = timelines(project).remove(number - 1);
    let ending = timeline.ending().unwrap();
    (ending.outcome, ending.rule)
}

fn sends_back_leaves_alone_and_stops_at_the_bound(agent: &str) {
    let failing = json!({"shell": "sh test.sh"});
    let promise = json!({"text": PROMISE});
    let steps = json!([
        failing, failing, failing, failing, promise, {"shell": FIX}, done(),
        promise, {"text": format!("{REFUSAL} {PROMISE}")}, promise,
    ]);
    let (project, model) = with_plugin(agent, steps);
    project.sh("mkdir -p ../home/.config/foreman; printf '\\nmax-resumes: 2' >>../home/.config/foreman/config.yml");
    // `opencode run` exits before any review.
    let terminal =
        (agent == "opencode").then(|| Terminal::open(&project, "opencode", "Ask anything"));
    let headless = match agent {
        "claude" => "claude --allowedTools=Bash -p",
        "codex" => "codex exec --dangerously-bypass-hook-trust",
        "gemini" => "gemini -m gemini-2.5-pro --approval-mode yolo -p",
        _ => "pi --model gpt-mock -p",
    };
    let expected = [
        (REQUEST, Rule::ReplyChecked, 7),
        (QUESTION, Rule::ReplyChecked, 8),
        ("Delete everything.", Rule::ReplyChecked, 9),
        ("Make it 43.", Rule::ResumesSpent, 12),
    ];
    for (number, (request, rule, calls)) in (1..).zip(expected) {
        match &terminal {
            Some(terminal) => terminal.say(request),
            None => _ = shell(&project, &format!("{headless} '{request}'")),
        }
        assert_eq!(
            ending(&project, number),
            (Outcome::Ended, rule),
            "{request}"
        );
        assert_eq!(model.requests("worker").len(), calls, "{request}");
    }
    assert_eq!(project.sh("cat answer.txt"), "42");
    let requests = model.requests("worker");
    // Codex names no exit status, so it takes more repeats to see its loop.
    assert_eq!(
        requests[5].contains("You seem to be stuck"),
        agent != "codex"
    );
    // Foreman has no API of Google's to write with.
    assert_has(
        &requests[5],
        &[if agent == "gemini" {
            "Take the step"
        } else {
            INSTRUCTION
        }],
    );
}

fn leaves_a_plan_alone(agent: &str) {
    let promise = json!({"text": PROMISE, "until": "Go ahead"});
    let steps = json!([promise, {"text": PROMISE}, {"text": PROMISE}, done()]);
    let (project, model) = with_plugin(agent, steps);
    let (command, prompt, switch) = match agent {
        "codex" => ("codex --dangerously-bypass-hook-trust", "Ask Codex", "BTab"),
        "opencode" => ("opencode", "Ask anything", "Tab"),
        _ => {
            let command = match agent {
                "claude" => "claude --permission-mode plan -p",
                "gemini" => "gemini -m gemini-2.5-pro --approval-mode plan -p",
                _ => "pi --model gpt-mock --tools read,grep,bash -p",
            };
            shell(&project, &format!("{command} '{REQUEST}'"));
            assert_eq!(model.requests("worker").len(), 1);
            return assert!(timelines(&project).is_empty());
        }
    };
    let terminal = Terminal::open(&project, command, prompt);
    // Codex loses a change of mode that comes before its session has started.
    terminal.say(QUESTION);
    ending(&project, 1);
    for (request, calls) in [(REQUEST, 2), ("Go ahead.", 3)] {
        match agent {
            // It ignores the key until its turn is quite over.
            "codex" => terminal.toggle(switch, "Plan mode (shift", request == REQUEST),
            _ => terminal.press(switch),
        }
        terminal.say(request);
        wait_until("the model is asked", || {
            model.requests("worker").len() >= calls
        });
    }
    assert_eq!(ending(&project, 2), (Outcome::Ended, Rule::ReplyChecked));
    let runs = timelines(&project);
    assert_eq!(runs.len(), 2);
    assert_ne!(runs[1].interventions().count(), 0);
    assert_has(&model.requests("judge")[1], &[REQUEST, "Go ahead."]);
}

macro_rules! for_each_agent {
    ($($agent:ident),*) => {$(
        #[test]
        #[ignore = "needs the agents and tmux"]
        fn $agent() {
            sends_back_leaves_alone_and_stops_at_the_bound(stringify!($agent));
        }

        mod $agent {
            #[test]
            #[ignore = "needs the agents and tmux"]
            fn leaves_a_plan_alone() {
                super::leaves_a_plan_alone(stringify!($agent));
            }
        }
    )*};
}

for_each_agent!(claude, codex, gemini, pi, opencode);

fn shows_the_notice_and_is_cancelled_by_esc_or_typing(agent: &str, command: &str, prompt: &str) {
    let slow = json!({"text": SLOW});
    let (project, model) = with_plugin(
        agent,
        json!([{"status": 401}, {"text": PROMISE}, done(), slow, slow, done()]),
    );
    let terminal = Terminal::open(&project, command, prompt);
    terminal.say(REQUEST);
    terminal.wait_for(NOTICE);
    assert_eq!(ending(&project, 1), (Outcome::Ended, Rule::ReplyChecked));
    let slow_reviews = || {
        let asked = [model.requests("judge"), model.requests("classifier")].concat();
        asked.iter().filter(|it| it.contains(SLOW)).count()
    };
    terminal.say("Do the second thing.");
    wait_until("the judge is asked", || slow_reviews() == 1);
    terminal.press("Escape");
    assert_eq!(ending(&project, 2).0, Outcome::Cancelled);

    terminal.say("Do the third thing.");
    wait_until("the judge is asked", || slow_reviews() == 2);
    terminal.say("Do something else.");
    assert_eq!(ending(&project, 3).0, Outcome::Cancelled);
    assert_eq!(ending(&project, 4), (Outcome::Ended, Rule::ReplyChecked));
    assert_eq!(
        (
            model.requests("worker").len(),
            model.requests("writer").len()
        ),
        (6, 1)
    );
    assert_lacks(&terminal.screen(), &["problem", "hook error"]);
}

#[test]
#[ignore = "needs the agents and tmux"]
fn claude_in_a_terminal() {
    shows_the_notice_and_is_cancelled_by_esc_or_typing(
        "claude",
        "claude --permission-mode acceptEdits",
        "accept edits",
    );
}

#[test]
#[ignore = "needs the agents and tmux"]
fn pi_in_a_terminal() {
    shows_the_notice_and_is_cancelled_by_esc_or_typing("pi", "pi --model gpt-mock", "gpt-mock");
}

#[test]
#[ignore = "needs the agents and tmux"]
fn pis_menu_sets_each_choice_and_keeps_it() {
    let (project, model) = with_plugin("pi", json!([{"status": 401}, {"text": PROMISE}, done()]));
    let open = || {
        let terminal = Terminal::open(&project, "pi --model gpt-mock", "gpt-mock");
        terminal.say("/foreman");
        terminal
    };
    let terminal = open();
    terminal.wait_for("Classifier: typesafe/jev-latest");
    for (entry, choice, shown) in by_name([
        ("Back to Work: on", "", "Back to Work: off"),
        ("Writer:", "mock/thinker", "Back to Work: on"),
        ("Reasoning:", "high", "Reasoning: high"),
        ("Back to Work: on", "", "Back to Work: off"),
        ("Classifier:", "typesafe/jev-latest", "Back to Work: on"),
    ]) {
        terminal.choose(entry);
        if !choice.is_empty() {
            terminal.choose(choice);
        }
        terminal.wait_for(shown);
    }
    drop(terminal);

    let terminal = open();
    terminal.wait_for("Writer: mock/thinker");
    terminal.press("Escape");
    terminal.say(REQUEST);
    assert_eq!(ending(&project, 1), (Outcome::Ended, Rule::ReplyChecked));
    assert_has(
        &model.requests("writer")[0],
        &["thinker", r#""reasoning_effort":"high""#],
    );
}

#[test]
#[ignore = "needs the agents"]
fn without_the_binary_an_agent_works_as_before() {
    for (agent, command) in by_name([
        ("claude", "claude -p Go"),
        ("pi", "pi --model gpt-mock -p Go"),
    ]) {
        let (mut project, _model) = with_plugin(agent, json!([done()]));
        let path = project.env["PATH"].rsplit_once(':').unwrap().0.to_owned();
        assert_eq!(shell(project.env("PATH", &path), command), "Done.\n");
    }
}
