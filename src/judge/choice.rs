//! Picks the back end for the judge, which answers yes/no questions about a run. That happens once,
//! at the start, from the settings and the keys at hand.
//!
//! With `judge: auto` the order is: `judge-command`, TypeSafe's System One API if there is a key
//! for it, the API of the agent's own provider, the agent itself, and last the `rules` judge
//! (`Offline` here), which calls no model. In each function, `agent` is the coding agent that could
//! act as the judge, if one can run here.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::{
    backends::{Backend, command::CommandJudge, worker::AgentJudge},
    http::{ANTHROPIC, OPENAI, TYPESAFE, is_on_this_machine},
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

/// The setting `judge`, with `auto` resolved.
pub(super) fn kind(
    settings: &Settings,
    variables: &Variables,
    agent: Option<&Worker>,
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
    // The agent's key goes to a `judge-url` unasked only if that is on this machine.
    if let Some(kind) = worker::provider(&settings.agent(Role::Judge), variables)
        && url.is_none_or(is_on_this_machine)
    {
        return Ok(kind);
    }
    ensure!(
        url.is_none(),
        "`judge-url` is set, but not what kind of server it is: set `judge`"
    );
    if agent.is_some_and(Worker::can_judge) {
        Ok(JudgeKind::Worker)
    } else {
        Ok(JudgeKind::Offline)
    }
}

/// Sets up a judge of this `kind`, or says what it lacks. A `command` judge runs in `dir`, with the
/// account and the variables of `exec`.
pub(super) fn backend(
    kind: JudgeKind,
    settings: &Settings,
    variables: &Variables,
    exec: &ExecEnv,
    agent: Option<&Worker>,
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
            let Some(agent) = agent.filter(|agent| agent.can_judge()) else {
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

/// The judge that takes over if the one of this `kind` is rejected for its key, model or URL, if
/// any may.
///
/// `auto` guesses that the agent's key and server will also serve a small model to Foreman. If they
/// do not, the agent itself can still judge. A judge that the user set up has no fallback.
pub(super) fn fallback(
    kind: JudgeKind,
    settings: &Settings,
    agent: Option<&Worker>,
) -> Option<Backend> {
    let was_a_guess = settings.judge == JudgeKind::Auto
        && matches!(kind, JudgeKind::Anthropic | JudgeKind::OpenAi)
        && settings.judge_url.is_none()
        && settings.judge_model.is_none();
    let agent = agent?;
    if !was_a_guess || !agent.can_judge() {
        return None;
    }
    Some(Backend::Worker(AgentJudge {
        agent: agent.clone(),
        // The server may lack the small model, but it has the one that the agent works with.
        model: agent.choice().model.clone(),
    }))
}
