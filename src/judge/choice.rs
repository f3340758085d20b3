//! Picks the judge's back end, once, from the settings and the keys at hand.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::{
    backend::Backend,
    backends::{command::CommandJudge, worker::AgentJudge},
    providers::{ANTHROPIC, OPENAI, TYPESAFE, is_on_this_machine},
};
use crate::{
    model::{JudgeKind, Role},
    process::ExecEnv,
    settings::{
        Settings, Variables,
        credentials::{JUDGE_KEY, TYPESAFE_KEY},
    },
    worker::{self, Worker},
};

/// The setting `judge`, with `auto` resolved. `docs/agents-and-judges.md` gives the order.
pub(super) fn kind(
    settings: &Settings,
    variables: &Variables,
    worker: Option<&Worker>,
) -> Result<JudgeKind> {
    if settings.judge != JudgeKind::Auto {
        return Ok(settings.judge);
    }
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
    let url = settings.judge_url.as_deref();
    if let Some(kind) = worker::provider(&settings.agent(Role::Judge), variables)
        && url.is_none_or(is_on_this_machine)
    {
        return Ok(kind);
    }
    ensure!(
        url.is_none(),
        "`judge-url` is set, but not what kind of server it is: set `judge`"
    );
    if worker.is_some_and(Worker::can_judge) {
        Ok(JudgeKind::Worker)
    } else {
        Ok(JudgeKind::Offline)
    }
}

pub(super) fn backend(
    kind: JudgeKind,
    settings: &Settings,
    variables: &Variables,
    exec: &ExecEnv,
    worker: Option<&Worker>,
    dir: &Path,
) -> Result<Backend> {
    Ok(match kind {
        JudgeKind::SystemOne => Backend::SystemOne(TYPESAFE.judge_endpoint(settings, variables)?),
        JudgeKind::OpenAiDecisions => {
            Backend::OpenAiDecisions(OPENAI.judge_endpoint(settings, variables)?)
        }
        JudgeKind::OpenAi => Backend::OpenAi(OPENAI.judge_endpoint(settings, variables)?),
        JudgeKind::Anthropic => Backend::Anthropic(ANTHROPIC.judge_endpoint(settings, variables)?),
        JudgeKind::Command => Backend::Command(CommandJudge::new(settings, variables, exec, dir)?),
        JudgeKind::Worker => {
            let Some(agent) = worker.filter(|worker| worker.can_judge()) else {
                bail!(
                    "the `{}` worker cannot act as the judge here: choose another `judge`",
                    settings.agent(Role::Judge).kind
                );
            };
            let model = settings
                .judge_model
                .clone()
                .or_else(|| agent.small_model(variables));
            Backend::Worker(AgentJudge {
                agent: agent.clone(),
                model,
            })
        }
        JudgeKind::Offline | JudgeKind::Auto => Backend::Offline,
    })
}

/// `auto` guesses that the worker's key and server will also serve a small model to Foreman. If they
/// do not, the worker's own agent can still judge.
pub(super) fn fallback(
    kind: JudgeKind,
    settings: &Settings,
    worker: Option<&Worker>,
) -> Option<Backend> {
    let was_a_guess = settings.judge == JudgeKind::Auto
        && matches!(kind, JudgeKind::Anthropic | JudgeKind::OpenAi)
        && settings.judge_url.is_none()
        && settings.judge_model.is_none();
    let agent = worker.filter(|worker| was_a_guess && worker.can_judge())?;
    Some(Backend::Worker(AgentJudge {
        agent: agent.clone(),
        // The server may lack the small model, but it has the worker's.
        model: agent.choice().model.clone(),
    }))
}
