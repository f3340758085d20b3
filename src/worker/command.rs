//! Runs any shell command that the user gives as the coding agent, with `worker: command`.
//!
//! Each turn, from a prompt to its reply, runs it afresh, with the prompt on stdin and the role and
//! the turn's number in `FOREMAN_ROLE` and `FOREMAN_TURN`. As `worker` it does the job, and as
//! `verifier` it reviews the work. The end of its stdout is its reply, and an exit status other
//! than 0 is a failure. It cannot be steered, that is, sent a message in mid-turn, and reports no
//! tools or spending.

use std::process::Command;

use super::{
    interface::{AgentRole, TurnResult},
    protocol::{Outbox, Protocol},
    spec::{AgentProvider, AgentSpec, Launch},
};
use crate::{
    model::{AgentError, Capabilities, Exit},
    process::Tail,
    settings::credentials::is_model_variable,
};

pub(super) const SPEC: AgentSpec = AgentSpec {
    package: None,
    capabilities: Capabilities {
        steers: false,
        resumable: false,
        reports_cost: false,
        reports_tokens: false,
    },
    // Foreman cannot know which provider the command calls, so it gets the variables of all.
    uses_variable: is_model_variable,
    cloud_switches: &[],
    provider: AgentProvider::Unknown,
    small_model: |_| None,
    files: &[],
    command,
    start,
};

fn command(launch: &Launch) -> Command {
    let Launch { exec, request, .. } = launch;
    let role = match request.role {
        AgentRole::Worker => "worker",
        // A command is never the judge, which answers questions with no tools, since there is no
        // way to take its tools away.
        AgentRole::Verifier(_) | AgentRole::Judge { .. } => "verifier",
    };
    let mut command = exec.shell(&launch.choice.script(), &request.dir);
    command.env("FOREMAN_ROLE", role);
    // The variable counts from 1, also for a review that no worker's turn came before.
    command.env("FOREMAN_TURN", request.turn.0.max(1).to_string());
    command
}

fn start(launch: &Launch, out: &mut Outbox) -> Box<dyn Protocol> {
    out.send_line(&launch.request.prompt);
    out.close_input();
    Box::<PlainText>::default()
}

/// The protocol of a command that only prints text and exits.
#[derive(Default)]
struct PlainText {
    stdout: Tail,
}

impl Protocol for PlainText {
    fn stdout(&mut self, bytes: &[u8], out: &mut Outbox) {
        self.stdout.push(bytes);
        out.text(bytes);
    }

    fn stderr(&mut self, bytes: &[u8], out: &mut Outbox) {
        out.text(bytes);
    }

    fn exited(&mut self, exit: Exit, stderr: &str) -> TurnResult {
        let stdout = self.stdout.text();
        if exit.passed() {
            return TurnResult::Replied(stdout);
        }
        // A fresh attempt may cure a crash, but not a program that is missing.
        let cause = if exit.is_missing_command() {
            AgentError::Setup
        } else {
            AgentError::Crash
        };
        let message = format!("The command {exit}.\n{}\n{stderr}", stdout.trim_end());
        TurnResult::Failed(cause, message)
    }
}
