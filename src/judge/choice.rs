//! Picks the judge's back end, once, from the settings and the keys at hand.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::{Backend, command::Shell, http::Endpoint};
use crate::model::{JudgeKind, WorkerKind};
use crate::{
    model::JudgeInfo,
    process::ExecEnv,
    settings::{
        Settings, Variables,
        credentials::{
            ANTHROPIC_KEY, GEMINI_KEY, JUDGE_KEY, OPENAI_KEY, OPENROUTER_KEY, TYPESAFE_KEY,
        },
    },
    worker::Worker,
};

pub(super) struct Provider {
    url: &'static str,
    url_variable: &'static str,
    key_variable: &'static str,
    small_model: &'static str,
}

const TYPESAFE: Provider = Provider {
    url: "https://api.typesafe.ai",
    url_variable: "TYPESAFE_BASE_URL",
    key_variable: TYPESAFE_KEY,
    small_model: "jev-latest",
};
pub(super) const ANTHROPIC: Provider = Provider {
    url: "https://api.anthropic.com",
    url_variable: "ANTHROPIC_BASE_URL",
    key_variable: ANTHROPIC_KEY,
    small_model: "claude-haiku-5-5",
};
pub(super) const OPENAI: Provider = Provider {
    url: "https://api.openai.com/v1",
    url_variable: "OPENAI_BASE_URL",
    key_variable: OPENAI_KEY,
    small_model: "gpt-6-luna",
};

impl Provider {
    /// With the provider's own variables alone.
    pub fn usual_endpoint(&self, variables: &Variables) -> Result<Endpoint> {
        let key = variables
            .get(self.key_variable)
            .with_context(|| format!("there is no key: set {}", self.key_variable))?;
        Endpoint::new(
            variables.get(self.url_variable).unwrap_or(self.url),
            Some(key),
            self.small_model,
        )
    }

    fn endpoint(&self, settings: &Settings, variables: &Variables) -> Result<Endpoint> {
        let own_url = settings
            .judge_url
            .as_deref()
            .or(variables.get(self.url_variable));
        let on_openrouter = own_url
            .and_then(|url| url::Url::parse(url).ok())
            .is_some_and(|url| url.domain() == Some("openrouter.ai"));
        let key_variable = if on_openrouter {
            OPENROUTER_KEY
        } else {
            self.key_variable
        };
        let key = variables.get(JUDGE_KEY).or(variables.get(key_variable));
        // A local server needs no key.
        ensure!(
            key.is_some() || (own_url.is_some() && !on_openrouter),
            "the judge has no key: set {key_variable} or {JUDGE_KEY} (in the action, `judge-api-key`)"
        );
        Endpoint::new(
            own_url.unwrap_or(self.url),
            key,
            settings.judge_model.as_deref().unwrap_or(self.small_model),
        )
    }
}

/// The judge on the provider that the worker already uses, if there is an API key for it.
pub(super) fn workers_provider(settings: &Settings, variables: &Variables) -> Option<JudgeKind> {
    let model = settings.model.as_deref().unwrap_or_default().to_lowercase();
    let names =
        |words: &[&str]| model.is_empty() || words.iter().any(|word| model.starts_with(word));
    let (anthropic, openai) = match settings.worker {
        WorkerKind::Claude => (true, false),
        WorkerKind::Codex => (false, true),
        WorkerKind::Pi | WorkerKind::OpenCode => {
            (names(&["anthropic/", "claude"]), names(&["openai/", "gpt"]))
        }
        WorkerKind::Gemini | WorkerKind::Acp | WorkerKind::Command => (false, false),
    };
    let has = |name| variables.get(name).is_some();
    if anthropic && has(ANTHROPIC_KEY) {
        Some(JudgeKind::Anthropic)
    } else {
        (openai && has(OPENAI_KEY)).then_some(JudgeKind::OpenAi)
    }
}

fn automatic(
    settings: &Settings,
    variables: &Variables,
    worker: Option<&Worker>,
) -> Result<JudgeKind> {
    if settings.judge_command.is_some() {
        return Ok(JudgeKind::Command);
    }
    if variables.get(TYPESAFE_KEY).is_some() {
        return Ok(JudgeKind::SystemOne);
    }
    // A guess could send one provider's key to another.
    ensure!(
        variables.get(JUDGE_KEY).is_none(),
        "a key for the judge is set, but not whose it is: set `judge`"
    );
    let is_local = |url: &str| {
        url::Url::parse(url)
            .is_ok_and(|url| matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")))
    };
    if let Some(kind) = workers_provider(settings, variables)
        .filter(|_| settings.judge_url.as_deref().is_none_or(is_local))
    {
        return Ok(kind);
    }
    ensure!(
        settings.judge_url.is_none(),
        "`judge-url` is set, but not what kind of server it is: set `judge`"
    );
    Ok(if worker.is_some_and(Worker::can_judge) {
        JudgeKind::Worker
    } else {
        JudgeKind::Offline
    })
}

pub(super) fn pick(
    settings: &Settings,
    variables: &Variables,
    exec: &ExecEnv,
    worker: Option<&Worker>,
    dir: &Path,
) -> Result<(Backend, JudgeInfo)> {
    let kind = if settings.judge == JudgeKind::Auto {
        automatic(settings, variables, worker)?
    } else {
        settings.judge
    };
    let backend = match kind {
        JudgeKind::SystemOne => Backend::SystemOne(TYPESAFE.endpoint(settings, variables)?),
        JudgeKind::OpenAiDecisions => Backend::Decisions(OPENAI.endpoint(settings, variables)?),
        JudgeKind::OpenAi => Backend::OpenAi(OPENAI.endpoint(settings, variables)?),
        JudgeKind::Anthropic => Backend::Anthropic(ANTHROPIC.endpoint(settings, variables)?),
        JudgeKind::Worker => {
            let Some(worker) = worker.filter(|worker| worker.can_judge()) else {
                bail!(
                    "the `{}` worker cannot act as the judge here: choose another `judge`",
                    settings.worker
                );
            };
            let has_gemini_key = variables.get(GEMINI_KEY).is_some();
            let small = match settings.worker {
                WorkerKind::Claude => Some("haiku"),
                WorkerKind::Codex => Some(OPENAI.small_model),
                WorkerKind::Gemini if has_gemini_key => Some("flash"),
                _ => settings.model.as_deref(),
            };
            Backend::Worker(
                worker.clone(),
                settings.judge_model.as_deref().or(small).map(String::from),
            )
        }
        JudgeKind::Command => {
            let script = settings
                .judge_command
                .clone()
                .context("the `command` judge has no command: set `judge-command`")?;
            if let Some(program) = exec.missing_program(&script, dir) {
                bail!(
                    "the judge's program `{program}` was not found: install it, or correct `judge-command`"
                );
            }
            let mut exec = exec.clone();
            // In the action the command shares the worker's account, and could not keep a secret.
            if let Some(key) = variables.get(JUDGE_KEY).filter(|_| exec.account.is_none()) {
                exec.set(JUDGE_KEY, key);
            }
            Backend::Command(Shell {
                script,
                exec,
                dir: dir.into(),
            })
        }
        JudgeKind::Offline | JudgeKind::Auto => Backend::Offline,
    };
    let model = match &backend {
        Backend::SystemOne(endpoint)
        | Backend::Decisions(endpoint)
        | Backend::OpenAi(endpoint)
        | Backend::Anthropic(endpoint) => Some(endpoint.model.clone()),
        Backend::Worker(_, model) => model.clone(),
        Backend::Command(_) | Backend::Offline => None,
    };
    Ok((
        backend,
        JudgeInfo {
            kind,
            model: model.map(|model| variables.redactor().redact(&model)),
        },
    ))
}
