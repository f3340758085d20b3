//! Puts a tool call together from its updates.

use super::messages::{ToolCallUpdate, ToolContent, ToolStatus};
use crate::worker::{
    json::{SkipLog, ToolInput},
    outbox::ToolOutcome,
};

/// All that is known so far of one tool call.
#[derive(Default)]
pub struct ToolCall {
    kind: Option<String>,
    title: String,
    status: ToolStatus,
    content: Vec<ToolContent>,
    arguments: Option<ToolInput>,
    exit_status: Option<i64>,
}

impl ToolCall {
    /// A field that the update leaves out keeps its value.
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

    pub fn kind(&self) -> &str {
        self.kind.as_deref().unwrap_or("other")
    }

    pub fn is_pending(&self) -> bool {
        self.status == ToolStatus::Pending
    }

    /// An agent that gives no arguments shows a call by its title, and an edit by its diff.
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

    pub fn output(&self) -> String {
        let texts = self
            .content
            .iter()
            .map(|block| block.content.as_ref()?.text.as_deref());
        let lines: Vec<_> = texts.map(Option::unwrap_or_default).collect();
        lines.join("\n")
    }

    /// `None` until the call has ended.
    pub fn outcome(&self) -> Option<ToolOutcome> {
        match (self.status, self.exit_status) {
            (ToolStatus::Pending | ToolStatus::InProgress, _) => None,
            (ToolStatus::Completed, None | Some(0)) => Some(ToolOutcome::Succeeded),
            (ToolStatus::Completed | ToolStatus::Failed, _) => Some(ToolOutcome::Failed),
        }
    }
}
