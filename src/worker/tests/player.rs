//! A stand-in for an agent's process, for tests of the adapters.
//!
//! A test supplies what the agent would print. The [`Player`] passes it through the adapter's
//! protocol and the state machine of a turn, as the driver does, and gives back the activity, the
//! result and what was sent to the agent.

use std::time::{Duration, Instant};

use serde_json::Value;

use crate::{
    model::{ConversationId, Role, Spend, TurnId, WorkerKind},
    process::ExecEnv,
    settings::Settings,
    worker::{
        handle::AgentOptions,
        interface::{Activity, AgentRole, TurnRequest, TurnResult},
        protocol::{Outbox, Protocol},
        registry,
        spec::Launch,
        turn::Turn,
    },
};

/// A worker's turn whose output a test supplies.
pub struct Player {
    protocol: Box<dyn Protocol>,
    out: Outbox,
    turn: Turn,
}

impl Player {
    pub fn start(kind: WorkerKind, conversation: Option<&str>) -> Self {
        let request = TurnRequest {
            role: AgentRole::Worker,
            turn: TurnId(1),
            prompt: "Go.".into(),
            prompt_dir: None,
            dir: "/repo".into(),
            conversation: conversation.map(ConversationId::new),
            spent: Spend::default(),
            usd_left: None,
        };
        let settings = Settings::default();
        let launch = Launch {
            choice: &settings.agent(Role::Worker),
            options: AgentOptions::of(&settings),
            exec: &ExecEnv::default(),
            request: &request,
            files_dir: "/files".as_ref(),
        };
        let spec = registry::spec(kind);
        let mut out = Outbox::new(spec.package);
        Self {
            protocol: (spec.start)(&launch, &mut out),
            out,
            turn: Turn::new(Duration::ZERO),
        }
    }

    /// Feeds the agent's output in chunks of this size, up to the first result.
    pub fn feed(&mut self, bytes: &[u8], chunk: usize) {
        for piece in bytes.chunks(chunk) {
            if self.turn.is_open() {
                self.protocol.stdout(piece, &mut self.out);
            }
            for progress in self.out.take_progress() {
                self.turn.on_progress(progress, Instant::now());
            }
        }
    }

    /// Feeds one message of the agent's as a whole line.
    pub fn receive(&mut self, message: &Value) {
        self.feed(format!("{message}\n").as_bytes(), usize::MAX);
    }

    pub fn steer(&mut self, message: &str) {
        self.protocol.steer(message, &mut self.out);
    }

    /// The last message to the agent.
    pub fn last_sent(&mut self) -> Value {
        let input = String::from_utf8(self.out.take_input()).unwrap();
        serde_json::from_str(input.lines().last().unwrap()).unwrap()
    }

    /// The turn's result, once it is final.
    pub fn result(&self) -> Option<TurnResult> {
        if self.turn.is_open() {
            None
        } else {
            self.turn.on_exit()
        }
    }

    /// Whether the agent has replied, but may still start again by itself.
    pub fn is_provisional(&self) -> bool {
        self.turn.is_open() && self.turn.on_exit().is_some()
    }

    /// How many lines, messages and parts of messages were skipped.
    pub fn skipped(&mut self) -> u64 {
        self.out.log().total()
    }

    pub fn into_activity(self) -> Vec<Activity> {
        self.out.finish()
    }
}
