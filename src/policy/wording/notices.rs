//! What an escalation says about a denied tool, a hook, a limit of steps or a question.

use crate::model::NoticeKind;

/// The heading over the notice's text.
pub fn label(kind: NoticeKind) -> &'static str {
    match kind {
        NoticeKind::Question => super::labels::QUESTION,
        NoticeKind::DeniedTool => "The last call that was denied",
        NoticeKind::Hook => "What the hook said",
        NoticeKind::MaxTurns => "The agent's limit",
    }
}

/// What to add to the reason.
pub fn sentence(kind: NoticeKind) -> &'static str {
    match kind {
        NoticeKind::Question => "The worker asked a question that nobody could answer.",
        NoticeKind::DeniedTool => {
            "The agent's permissions denied it a tool: allow that in its settings, or set `full-access`."
        }
        NoticeKind::Hook => {
            "A hook in the agent's settings, such as `.claude/settings.json`, blocked it."
        }
        NoticeKind::MaxTurns => "The agent stopped at its limit of steps, such as `--max-turns`.",
    }
}
