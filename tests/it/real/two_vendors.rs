//! A real worker and a real verifier of two vendors, each on a scripted model of its own.

use std::collections::BTreeSet;

use foreman::timeline::Timeline;
use serde_json::{Value, json};

use super::{
    agents::done,
    container::{IMAGE, in_the_image},
};
use crate::support::{
    action::{Action, Step},
    assert_has, assert_lacks, each,
    model::Model,
    project::*,
    runner::Runner,
};

/// An agent and its model, with the way to its provider.
#[derive(Clone, Copy, Debug)]
struct Vendor {
    agent: &'static str,
    model: &'static str,
    key_input: &'static str,
    url_variable: &'static str,
    url_end: &'static str,
}

const CLAUDE: Vendor = Vendor {
    agent: "claude",
    model: "claude-sonnet-4-6",
    key_input: "anthropic-api-key",
    url_variable: "ANTHROPIC_BASE_URL",
    url_end: "",
};
const CODEX: Vendor = Vendor {
    agent: "codex",
    model: "gpt-5",
    key_input: "openai-api-key",
    url_variable: "OPENAI_BASE_URL",
    url_end: "/v1",
};
const GEMINI: Vendor = Vendor {
    agent: "gemini",
    model: "gemini-2.5-pro",
    key_input: "gemini-api-key",
    url_variable: "GOOGLE_GEMINI_BASE_URL",
    url_end: "",
};
const PI: Vendor = Vendor {
    agent: "pi",
    model: "openai/gpt-5",
    ..CODEX
};
const OPENCODE: Vendor = Vendor {
    agent: "opencode",
    model: "openrouter/openai/gpt-5",
    key_input: "openrouter-api-key",
    url_variable: "OPENROUTER_BASE_URL",
    url_end: "/api/v1",
};

/// Shows an agent's model the variables that lead to a provider.
const SHOW_VARIABLES: &str = "env | grep -e _API_KEY -e _BASE_URL";
const WORKERS_KEY: &str = "real-key-of-one-7Hq2Zx9Lm4";
const VERIFIERS_KEY: &str = "real-key-of-two-Vb8Nc1Kd5T";

/// A step of the action, with a model server for each role.
struct TwoVendors {
    action: Action,
    workers_model: Model,
    verifiers_model: Model,
    /// It holds the log of the verifier's model.
    _other: Project,
}

impl TwoVendors {
    /// `preflight` is how the verifier's model answers the test call.
    fn new(worker: Vendor, verifier: Vendor, preflight: &Value) -> Self {
        let (mut action, other) = (Action::new(Project::new()), Project::new());
        let script = json!({
            "worker": [{"shell": format!("{SHOW_VARIABLES}; {FIX}")}, done()],
            "verifier": [{"shell": SHOW_VARIABLES}, {"text": r#"{"pass": true}"#}],
            "preflight": preflight,
        });
        let workers_model = Model::start(&action.project, script.clone());
        let verifiers_model = Model::start(&other, script);
        for (vendor, model, key) in [
            (worker, &workers_model, WORKERS_KEY),
            (verifier, &verifiers_model, VERIFIERS_KEY),
        ] {
            let url = format!("{}{}", model.url, vendor.url_end);
            action
                .project
                .set(vendor.key_input, key)
                .env(vendor.url_variable, &url);
        }
        action
            .project
            .set("worker", worker.agent)
            .set("worker-command", "")
            .set("model", worker.model)
            .set("verifier-agent", verifier.agent)
            .set("verifier-model", verifier.model)
            .set("judge", "rules")
            .set("judge-command", "")
            .set("max-tokens", "100000")
            .set("mutation-seconds", "0")
            .set("timeout-minutes", "5")
            .env("OPENCODE_DISABLE_MODELS_FETCH", "1")
            .env("NPM_CONFIG_OFFLINE", "true");
        Self {
            action,
            workers_model,
            verifiers_model,
            _other: other,
        }
    }

    /// Runs the step with the agents that are installed for the tests.
    fn dispatch(&mut self) -> Step {
        let agents = std::env::var("FOREMAN_TEST_AGENTS").expect("it names the agents' directory");
        self.action
            .project
            .env("PATH", &format!("{agents}:/usr/bin:/bin"));
        self.action.dispatch()
    }

    /// Each role called its own provider alone, never had a real key, and was billed exactly.
    fn assert_kept_apart(&self, step: &Step) {
        let timeline = Timeline::read(step.run_file("timeline.jsonl").as_bytes()).unwrap();
        let count = timeline.tokens_used();
        let base_url = regex::Regex::new(r"_BASE_URL=http://127\.0\.0\.1:[\w/]+").unwrap();
        for (role, other_role, model, key, counted) in [
            (
                "worker",
                "verifier",
                &self.workers_model,
                WORKERS_KEY,
                count.worker,
            ),
            (
                "verifier",
                "worker",
                &self.verifiers_model,
                VERIFIERS_KEY,
                count.verifier,
            ),
        ] {
            let mut billed = 0;
            for call in model.calls() {
                assert_has(&call["key"].to_string(), &[key]);
                assert_ne!(call["role"], other_role);
                billed += call["tokens"].as_u64().unwrap();
            }
            assert_eq!((role, counted), (role, billed));
            let seen = model.requests(role).pop().unwrap();
            assert_lacks(&seen, &["real-key-", &format!("foreman-{other_role}-")]);
            let urls = base_url.find_iter(&seen).map(|url| url.as_str());
            assert_eq!(BTreeSet::from_iter(urls).len(), 1, "{seen}");
            assert_lacks(&step.summary(), &[&format!("the {role} held")]);
        }
    }
}

#[test]
#[ignore = "needs the agents"]
fn each_agent_reviews_the_work_of_another_vendors_through_the_gateway() {
    let pairs = [
        (CODEX, CLAUDE),
        (CLAUDE, CODEX),
        (PI, GEMINI),
        (CLAUDE, PI),
        (CODEX, OPENCODE),
    ];
    each(&pairs, |&(worker, verifier)| {
        let mut run = TwoVendors::new(worker, verifier, &json!({"text": "OK"}));
        let step = run.dispatch().ends("FINISH", 0);
        run.assert_kept_apart(&step);
        assert_has(&step.log, &["answered a test call"]);
        assert_has(
            &step.summary(),
            &[&format!("{} ({})", verifier.agent, verifier.model)],
        );
    });
}

#[test]
#[ignore = "needs the agents"]
fn a_bad_key_or_model_of_each_verifier_is_found_before_the_worker_is_paid() {
    let mut cases = Vec::new();
    for verifier in [CLAUDE, CODEX, GEMINI, PI, OPENCODE] {
        cases.push((verifier, 401, "key or token is missing or was rejected"));
        cases.push((verifier, 404, "No worker was started"));
    }
    each(&cases, |&(verifier, status, words)| {
        let worker = if verifier.agent == "claude" {
            CODEX
        } else {
            CLAUDE
        };
        let mut run = TwoVendors::new(worker, verifier, &json!({"status": status}));
        let step = run.dispatch().ends("ESCALATE", 3);
        assert_has(&step.output("reason"), &["The verifier", words]);
        assert!(run.workers_model.calls().is_empty());
    });
}

#[test]
#[ignore = "needs Podman, the image, and npm's cache of the agents"]
fn the_image_installs_both_agents() {
    let mut run = TwoVendors::new(CODEX, CLAUDE, &json!({"text": "OK"}));
    run.action.project.env("NPM_CONFIG_CACHE", "/npm-cache");
    let step = run.action.prepare("workflow_dispatch", &json!({}));
    let cache = std::env::var("FOREMAN_TEST_NPM_CACHE").expect("it names npm's cache");
    let mut podman = in_the_image(&run.action, &step);
    podman.args([&format!("--volume={cache}:/npm-cache"), IMAGE]);
    let step = step
        .ended(podman.output().unwrap().into())
        .ends("FINISH", 0);
    assert_has(
        &step.log,
        &["Installing @openai/codex", "Installing @anthropic-ai"],
    );
    run.assert_kept_apart(&step);
}

#[test]
#[ignore = "needs root, sudo, and npm's cache of the agents"]
fn the_host_action_installs_both_agents() {
    let mut run = TwoVendors::new(CLAUDE, CODEX, &json!({"text": "OK"}));
    let cache = std::env::var("FOREMAN_TEST_NPM_CACHE").expect("it names npm's cache");
    let earlier_steps = format!("mkdir home/runner/.npm; cp -r {cache}/_cacache home/runner/.npm");
    let mut runner = Runner::new(&mut run.action, &earlier_steps);
    runner.env("NPM_CONFIG_CACHE", "/home/runner/.npm");
    let step = runner.run().ends("FINISH", 0);
    assert_has(
        &step.log,
        &["Installing @openai/codex", "Installing @anthropic-ai"],
    );
    run.assert_kept_apart(&step);
}
