//! Answers an agent that asks for permission to use a tool.

use super::messages::{PermissionKind, PermissionOption};
use crate::worker::{json::Id, launch::Launch, request::AgentRole};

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
            AgentRole::Worker => Self::Only(&["read", "search", "think", "edit", "move", "delete"]),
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

    pub fn allows(self, tool_kind: Option<&str>) -> bool {
        match self {
            Self::All => true,
            Self::Only(kinds) => tool_kind.is_some_and(|kind| kinds.contains(&kind)),
        }
    }
}
