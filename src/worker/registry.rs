//! The list of agents.

use super::{
    acp, claude, codex, command, gemini, opencode, pi,
    spec::{AgentSpec, Provider},
};
use crate::{
    model::{JudgeKind, WorkerKind},
    settings::{
        AgentChoice, Variables,
        credentials::{ANTHROPIC_KEY, OPENAI_KEY},
    },
};

const ANTHROPIC_MODEL_PREFIXES: &[&str] = &["anthropic/", "claude"];
const OPENAI_MODEL_PREFIXES: &[&str] = &["openai/", "gpt"];

pub(super) fn spec(kind: WorkerKind) -> &'static AgentSpec {
    match kind {
        WorkerKind::Claude => &claude::SPEC,
        WorkerKind::Codex => &codex::SPEC,
        WorkerKind::Pi => &pi::SPEC,
        WorkerKind::OpenCode => &opencode::SPEC,
        WorkerKind::Gemini => &gemini::SPEC,
        WorkerKind::Acp => &acp::SPEC,
        WorkerKind::Command => &command::SPEC,
    }
}

/// The judge on the provider that the worker already uses, if there is an API key for it.
pub fn provider(choice: &AgentChoice, variables: &Variables) -> Option<JudgeKind> {
    let anthropic = variables.get(ANTHROPIC_KEY).map(|_| JudgeKind::Anthropic);
    let openai = variables.get(OPENAI_KEY).map(|_| JudgeKind::OpenAi);
    let model = choice.model.as_deref().unwrap_or_default().to_lowercase();
    match spec(choice.kind).provider {
        Provider::Anthropic => anthropic,
        Provider::OpenAi => openai,
        Provider::ByModelName if model.is_empty() => anthropic.or(openai),
        Provider::ByModelName if starts_with_any(&model, ANTHROPIC_MODEL_PREFIXES) => anthropic,
        Provider::ByModelName if starts_with_any(&model, OPENAI_MODEL_PREFIXES) => openai,
        Provider::ByModelName | Provider::Google | Provider::Unknown => None,
    }
}

fn starts_with_any(model: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| model.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use strum::VariantNames;

    use super::*;

    #[test]
    fn ci_and_the_docs_name_each_agent_at_the_version_that_the_action_installs() {
        let ci = fs_err::read_to_string(".ci/install").unwrap();
        let docs = fs_err::read_to_string("docs/agents-and-judges.md").unwrap();
        let kinds = WorkerKind::VARIANTS
            .iter()
            .map(|name| name.parse().unwrap());
        let packages = kinds.filter_map(|kind| spec(kind).package.as_ref());
        for package in packages {
            let pinned = format!("{}@{}", package.name, package.version);
            assert!(ci.contains(&pinned), ".ci/install lacks {pinned}");
            assert!(docs.contains(package.version), "the docs lack {pinned}");
        }
    }
}
