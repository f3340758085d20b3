//! Any shell command as a worker: the instruction on stdin, and the end of stdout as its reply.

use std::process::Command;

use super::{
    AgentRole, Request, TurnResult,
    adapter::{Adapter, Io, Package, Protocol},
};
use crate::{
    model::{AgentError, Capabilities, Exit},
    process::{ExecEnv, Tail},
    settings::{Settings, credentials::is_model_variable},
};

pub(super) struct Shell;

impl Adapter for Shell {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            steers: false,
            resumable: false,
            reports_cost: false,
            reports_tokens: false,
        }
    }

    fn package(&self) -> Option<Package> {
        None
    }

    fn uses_variable(&self, name: &str) -> bool {
        is_model_variable(name)
    }

    fn start(
        &self,
        settings: &Settings,
        exec: &ExecEnv,
        request: &Request,
        io: &mut Io,
    ) -> (Command, Box<dyn Protocol>) {
        let mut command = exec.shell(&settings.worker_script(), &request.dir);
        command.env(
            "FOREMAN_ROLE",
            if request.role == AgentRole::Worker {
                "worker"
            } else {
                "verifier"
            },
        );
        command.env("FOREMAN_TURN", request.turn.0.max(1).to_string());
        io.input = format!("{}\n", request.prompt).into_bytes();
        io.close_input = true;
        (command, Box::<Plain>::default())
    }
}

#[derive(Default)]
struct Plain {
    stdout: Tail,
}

impl Protocol for Plain {
    fn stdout(&mut self, bytes: &[u8], io: &mut Io) {
        self.stdout.push(bytes);
        io.say(bytes);
    }

    fn stderr(&mut self, bytes: &[u8], io: &mut Io) {
        io.say(bytes);
    }

    fn exited(&mut self, exit: Exit, stderr: &str) -> TurnResult {
        if exit.passed() {
            return TurnResult::Replied(self.stdout.text());
        }
        let fault = if exit.is_missing_command() {
            AgentError::Setup
        } else {
            AgentError::Crash
        };
        TurnResult::Failed(
            fault,
            format!(
                "The command {exit}.\n{}\n{stderr}",
                self.stdout.text().trim_end()
            ),
        )
    }
}
