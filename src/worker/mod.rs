//! Runs a coding agent for one turn, from a prompt to its final reply. An adapter for each agent
//! turns its protocol into activity of one common form.
//!
//! Each turn is a process of its own. That of a worker, which does the job, or of a verifier, which
//! reviews it, is ended with all its descendants before the turn counts as over, so nothing can
//! change the work after Foreman has checked it. A later turn resumes the conversation by its id.
//!
//! [`Worker`] is the way in, whether the agent does the job, reviews it or acts as the judge, which
//! answers yes/no questions about the run. It finds the agent's `AgentSpec` in `registry`, and
//! `driver` runs the turn: the agent's output goes to its `Protocol`, which fills an `Outbox`, and
//! `turn` decides when the turn is over. Only `driver` talks to the process.
//!
//! To add an agent, write its `AgentSpec` (see `gemini.rs` for one that speaks the Agent Client
//! Protocol, and `pi/` for one with a protocol of its own), add a `WorkerKind`, and join the two in
//! `registry.rs`.

pub mod brief;

mod access;
mod driver;
mod handle;
mod interface;
mod json;
mod preflight;
mod prompt_files;
mod protocol;
mod provider_error;
mod registry;
mod run_agents;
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
    handle::Worker,
    interface::{Activity, AgentRole, Control, TurnRequest, TurnResult},
    preflight::preflight,
    prompt_files::PromptFiles,
    registry::provider,
    run_agents::RunAgents,
    spec::Package,
};
