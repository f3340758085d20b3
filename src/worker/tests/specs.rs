//! Tests what follows from the choice of an agent and a model: which provider and small model a
//! judge would use, and which environment variables the agent is given.

use crate::{
    model::{JudgeKind, Role, WorkerKind},
    process::ExecEnv,
    settings::{
        AgentChoice, Settings, Variables,
        credentials::{ANTHROPIC_KEY, GEMINI_KEY, OPENAI_KEY},
    },
    worker::{
        access::ModelAccess,
        handle::Worker,
        registry::{provider, spec},
    },
};

fn choice(kind: WorkerKind, model: Option<&str>) -> AgentChoice {
    AgentChoice {
        role: Role::Worker,
        kind,
        model: model.map(String::from),
        args: Vec::new(),
        inherited_args: Vec::new(),
        command: None,
        version: None,
    }
}

/// Variables in which each of `names` holds a key.
fn keys(names: &[&str]) -> Variables {
    let mut variables = Variables::default();
    for name in names {
        variables.set(name, "dummy-key");
    }
    variables
}

#[test]
fn the_provider_follows_the_agent_its_model_and_the_keys() {
    use JudgeKind::{Anthropic, OpenAi};
    use WorkerKind::{Claude, Codex, Command, Gemini, OpenCode, Pi};
    let both = keys(&[ANTHROPIC_KEY, OPENAI_KEY]);
    let openai = keys(&[OPENAI_KEY]);
    for (worker, model, variables, expected) in [
        (Claude, None, &both, Some(Anthropic)),
        (Claude, None, &openai, None),
        (Codex, Some("claude"), &both, Some(OpenAi)),
        (Pi, None, &both, Some(Anthropic)),
        (Pi, None, &openai, Some(OpenAi)),
        (Pi, Some("GPT-6"), &both, Some(OpenAi)),
        (OpenCode, Some("anthropic/x"), &both, Some(Anthropic)),
        (OpenCode, Some("anthropic/x"), &openai, None),
        (OpenCode, Some("local/x"), &both, None),
        (Gemini, None, &both, None),
        (Command, None, &both, None),
    ] {
        let found = provider(&choice(worker, model), variables);
        assert_eq!(found, expected, "{worker} on {model:?}");
    }
}

#[test]
fn the_small_model_falls_back_on_the_workers() {
    for (kind, variables, expected) in [
        (WorkerKind::Claude, keys(&[]), "haiku"),
        (WorkerKind::Gemini, keys(&[GEMINI_KEY]), "flash"),
        (WorkerKind::Gemini, keys(&[]), "large"),
        (WorkerKind::Pi, keys(&[]), "large"),
    ] {
        let settings = Settings {
            worker: kind,
            model: Some("large".into()),
            ..Settings::default()
        };
        let worker = Worker::new(Role::Judge, &settings, &ExecEnv::default(), &variables);
        assert_eq!(
            worker.small_model(&variables).as_deref(),
            Some(expected),
            "{kind} with {expected}"
        );
    }
}

#[test]
fn a_clouds_variables_pass_only_when_it_is_chosen() {
    use WorkerKind::{Claude, Gemini, OpenCode, Pi};
    let all = "AWS_SECRET_ACCESS_KEY CLOUD_ML_REGION GOOGLE_API_KEY AZURE_API_KEY GROQ_API_KEY ZAI_API_KEY TYPESAFE_API_KEY";
    for (worker, model, switch, expected, is_served) in [
        (Claude, "", "", "", true),
        (
            Claude,
            "",
            "CLAUDE_CODE_USE_BEDROCK",
            "AWS_SECRET_ACCESS_KEY",
            false,
        ),
        (
            Claude,
            "",
            "CLAUDE_CODE_USE_VERTEX",
            "CLOUD_ML_REGION GOOGLE_API_KEY",
            false,
        ),
        (
            Gemini,
            "",
            "GOOGLE_GENAI_USE_VERTEXAI",
            "CLOUD_ML_REGION GOOGLE_API_KEY",
            false,
        ),
        (Pi, "anthropic/a", "", "GROQ_API_KEY", true),
        (Pi, "zai/a", "", "GROQ_API_KEY ZAI_API_KEY", false),
        (Pi, "typesafe/a", "", "GROQ_API_KEY", false),
        (OpenCode, "azure/a", "", "AZURE_API_KEY GROQ_API_KEY", false),
    ] {
        let mut variables = keys(&[ANTHROPIC_KEY]);
        variables.set(switch, "1");
        let access = ModelAccess::new(spec(worker), &choice(worker, Some(model)), &variables);
        let passed: Vec<_> = all
            .split(' ')
            .filter(|it| access.uses_variable(it))
            .collect();
        assert_eq!(passed.join(" "), expected, "{worker} {model} {switch}");
        assert_eq!(
            access.is_served_by_gateway(&variables),
            is_served,
            "{worker} {model} {switch}"
        );
    }
}

#[test]
fn an_agent_for_many_providers_is_not_given_the_key_of_the_other_role() {
    use WorkerKind::{Claude, Codex, Command, Pi};
    let (anthropic, openai, both) = (
        ANTHROPIC_KEY,
        OPENAI_KEY,
        "ANTHROPIC_API_KEY OPENAI_API_KEY",
    );
    for (worker, verifier, expected) in [
        ((Codex, None), (Claude, None), [openai, anthropic]),
        ((Pi, Some("openai/a")), (Claude, None), [openai, anthropic]),
        (
            (Pi, Some("openai/a")),
            (Pi, Some("anthropic/b")),
            [openai, anthropic],
        ),
        ((Pi, Some("openai/a")), (Pi, Some("openai/b")), [both, both]),
        // Foreman cannot tell which provider these workers call.
        ((Pi, None), (Claude, None), [both, anthropic]),
        ((Command, None), (Claude, None), [both, anthropic]),
    ] {
        let settings = Settings {
            worker: worker.0,
            model: worker.1.map(String::from),
            verifier_agent: Some(verifier.0),
            verifier_model: verifier.1.map(String::from),
            ..Settings::default()
        };
        let variables = keys(&[ANTHROPIC_KEY, OPENAI_KEY]);
        let held = [Role::Worker, Role::Verifier].map(|role| {
            let agent = Worker::new(role, &settings, &ExecEnv::default(), &variables);
            agent.keys().agent.join(" ")
        });
        assert_eq!(held, expected, "{worker:?} {verifier:?}");
    }
}
