//! The list of agents: it maps each `WorkerKind` to that agent's description.
//!
//! It also says which provider's API an agent calls. With `judge: auto` or `writer: auto`, Foreman
//! uses that to borrow the agent's key for its own calls to a small model: the judge answers yes/no
//! questions about the run, and the writer words the message that sends the agent back to work.

use super::{
    acp, claude, codex, command, gemini, opencode, pi,
    spec::{AgentProvider, AgentSpec},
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

/// The kind of judge that calls the same provider as the agent and model in `choice`, if there is
/// an API key for it.
pub fn provider(choice: &AgentChoice, variables: &Variables) -> Option<JudgeKind> {
    let anthropic = variables.get(ANTHROPIC_KEY).map(|_| JudgeKind::Anthropic);
    let openai = variables.get(OPENAI_KEY).map(|_| JudgeKind::OpenAi);
    let model = choice.model.as_deref().unwrap_or_default().to_lowercase();
    match spec(choice.kind).provider {
        AgentProvider::Anthropic => anthropic,
        AgentProvider::OpenAi => openai,
        // With no model named, the agent picks one itself, so either key will do.
        AgentProvider::ByModelName if model.is_empty() => anthropic.or(openai),
        AgentProvider::ByModelName if starts_with_any(&model, ANTHROPIC_MODEL_PREFIXES) => {
            anthropic
        }
        AgentProvider::ByModelName if starts_with_any(&model, OPENAI_MODEL_PREFIXES) => openai,
        // No judge speaks Google's API, and the others are not known.
        AgentProvider::ByModelName | AgentProvider::Google | AgentProvider::Unknown => None,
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
