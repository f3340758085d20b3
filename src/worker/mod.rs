//! Runs a coding agent for one turn. An adapter per agent turns its protocol into common activity.
//!
//! Each turn is a process of its own, ended with all its descendants before the turn counts as
//! over, so nothing can change the tree after the gates have looked. A later turn resumes the
//! conversation by its id.
//!
//! [`Worker`] is the way in. It finds the agent's `AgentSpec` in `registry`, and `driver` runs the
//! turn: the agent's output goes to its `Protocol`, which fills an `Outbox`, and `turn` decides
//! when the turn is over. Only `driver` talks to the process.
//!
//! To add an agent, write its `AgentSpec` (see `gemini.rs` for one that speaks ACP, and `pi/` for
//! one with a protocol of its own), add a `WorkerKind`, and join the two in `registry.rs`.

pub mod brief;

mod access;
mod activity;
mod driver;
mod handle;
mod json;
mod launch;
mod outbox;
mod package;
mod protocol;
mod provider_error;
mod registry;
mod request;
mod spec;
mod turn;

// The agents.
mod acp;
mod claude;
mod codex;
mod command;
mod gemini;
mod opencode;
mod pi;

#[cfg(test)]
mod recordings;
#[cfg(test)]
mod tests;

pub use self::{
    activity::{Activity, TurnResult},
    handle::{AgentOptions, RunAgents, Worker},
    package::Package,
    registry::provider,
    request::{AgentRole, Control, TurnRequest},
};
