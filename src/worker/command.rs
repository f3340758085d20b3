//! Any shell command as a worker: the instruction on stdin, and the end of stdout as its reply.

use std::process::Command;

use super::{
    activity::TurnResult,
    launch::Launch,
    outbox::Outbox,
    protocol::Protocol,
    request::AgentRole,
    spec::{AgentSpec, Provider},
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
    uses_variable: is_model_variable,
    cloud_switches: &[],
    provider: Provider::Unknown,
    small_model: |_| None,
    files: &[],
    command,
    start,
};

fn command(launch: &Launch) -> Command {
    let Launch { exec, request, .. } = launch;
    let role = match request.role {
        AgentRole::Worker => "worker",
        AgentRole::Verifier(_) | AgentRole::Judge { .. } => "verifier",
    };
    let mut command = exec.shell(&launch.choice.script(), &request.dir);
    command.env("FOREMAN_ROLE", role);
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
        let cause = if exit.is_missing_command() {
            AgentError::Setup
        } else {
            AgentError::Crash
        };
        let message = format!("The command {exit}.\n{}\n{stderr}", stdout.trim_end());
        TurnResult::Failed(cause, message)
    }
}
