//! The tool calls of an agent that speaks the Agent Client Protocol (ACP).
//!
//! Such an agent reports a call as a series of partial updates, which [`AcpToolCall`] puts
//! together. It may also ask for permission before it makes one. Nobody is there to answer, so
//! [`AllowedTools`] answers by the agent's role. The worker does the job, the verifier reviews the
//! work, and the judge answers yes/no questions about the run. See
//! <https://agentclientprotocol.com/protocol/prompt-turn>.

use super::messages::{
    AcpToolStatus, PermissionKind, PermissionOption, ToolCallUpdate, ToolContent,
};
use crate::worker::{
    interface::AgentRole,
    json::{Id, SkipLog, ToolInput},
    protocol::ToolOutcome,
    spec::Launch,
};

/// All that is known so far of one tool call.
#[derive(Default)]
pub struct AcpToolCall {
    kind: Option<String>,
    title: String,
    status: AcpToolStatus,
    content: Vec<ToolContent>,
    arguments: Option<ToolInput>,
    exit_status: Option<i64>,
}

impl AcpToolCall {
    /// Takes in one update. A field that the update leaves out keeps its value.
    pub fn apply(&mut self, update: ToolCallUpdate, log: &mut SkipLog) {
        if let Some(kind) = update.kind.optional("tool kind", log) {
            self.kind = Some(kind);
        }
        if let Some(title) = update.title.optional("tool title", log) {
            self.title = title;
        }
        if let Some(status) = update.status.optional("tool status", log) {
            self.status = status;
        }
        if let Some(blocks) = update.content.optional("tool content", log) {
            self.content = blocks
                .into_iter()
                .filter_map(|block| block.optional("tool content", log))
                .collect();
        }
        if let Some(arguments) = update.raw_input {
            self.arguments = Some(arguments);
        }
        if let Some(output) = update.raw_output.optional("raw tool output", log) {
            self.exit_status = output.metadata.and_then(|metadata| metadata.exit);
        }
    }

    /// ACP's class for the tool, such as `execute`, which serves as its name.
    pub fn kind(&self) -> &str {
        self.kind.as_deref().unwrap_or("other")
    }

    /// Whether the call is announced but has not started, so that its input may be incomplete.
    pub fn is_pending(&self) -> bool {
        self.status == AcpToolStatus::Pending
    }

    /// What the tool was called with. If the agent gives no arguments, that is the call's title,
    /// and for an edit the new text.
    pub fn input(&self) -> String {
        if let Some(arguments) = &self.arguments {
            return arguments.to_string();
        }
        let mut lines = vec![self.title.as_str()];
        lines.extend(
            self.content
                .iter()
                .filter_map(|block| block.new_text.as_deref()),
        );
        lines.join("\n")
    }

    /// The text that the tool gave. A piece that is no text, such as a diff, is an empty line.
    pub fn output(&self) -> String {
        let mut lines = Vec::new();
        for block in &self.content {
            let text = block.content.as_ref().and_then(|it| it.text.as_deref());
            lines.push(text.unwrap_or_default());
        }
        lines.join("\n")
    }

    /// How the call ended, or `None` while it runs.
    ///
    /// A command that fails is `completed` too. OpenCode 1.19.5 gives its exit status. Gemini CLI
    /// 0.72.0 does not, so there it counts as a success.
    pub fn outcome(&self) -> Option<ToolOutcome> {
        match (self.status, self.exit_status) {
            (AcpToolStatus::Pending | AcpToolStatus::InProgress, _) => None,
            (AcpToolStatus::Completed, None | Some(0)) => Some(ToolOutcome::Succeeded),
            (AcpToolStatus::Completed | AcpToolStatus::Failed, _) => Some(ToolOutcome::Failed),
        }
    }
}

/// The tools that get permission in a turn, by ACP's names for their kinds.
#[derive(Clone, Copy)]
pub enum AllowedTools {
    All,
    Only(&'static [&'static str]),
}

impl AllowedTools {
    pub fn new(launch: &Launch) -> Self {
        match launch.request.role {
            AgentRole::Worker if launch.options.full_access => Self::All,
            // Without the setting `full-access` the worker may edit files, but not run commands or
            // fetch pages.
            AgentRole::Worker => Self::Only(&["read", "search", "think", "edit", "move", "delete"]),
            // A verifier works in a copy, where it may run the code.
            AgentRole::Verifier(_) => Self::Only(&["read", "search", "think", "execute"]),
            AgentRole::Judge { .. } => Self::Only(&[]),
        }
    }

    /// The option that allows or rejects this one call, if the agent offers it.
    pub fn choose(self, tool_kind: Option<&str>, options: Vec<PermissionOption>) -> Option<Id> {
        let wanted = if self.allows(tool_kind) {
            PermissionKind::AllowOnce
        } else {
            PermissionKind::RejectOnce
        };
        let option = options.into_iter().find(|option| option.kind == wanted)?;
        Some(option.option_id)
    }

    /// Whether a tool of this kind gets permission. One of no kind does only if all do.
    pub fn allows(self, tool_kind: Option<&str>) -> bool {
        match self {
            Self::All => true,
            Self::Only(kinds) => tool_kind.is_some_and(|kind| kinds.contains(&kind)),
        }
    }
}
