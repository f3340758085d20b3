//! What the agents' specs tell the judge.

use crate::{
    model::{JudgeKind, WorkerKind},
    process::ExecEnv,
    settings::{
        Settings, Variables,
        credentials::{ANTHROPIC_KEY, GEMINI_KEY, OPENAI_KEY},
    },
    worker::{handle::Worker, registry::provider},
};

fn settings(worker: WorkerKind, model: Option<&str>) -> Settings {
    Settings {
        worker,
        model: model.map(String::from),
        ..Settings::default()
    }
}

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
        let found = provider(&settings(worker, model), variables);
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
        let worker = Worker::new(
            &settings(kind, Some("large")),
            &ExecEnv::default(),
            &variables,
        );
        assert_eq!(worker.small_model(&variables).as_deref(), Some(expected));
    }
}
