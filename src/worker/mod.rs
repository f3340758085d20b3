//! Runs a coding agent for one turn. An adapter per agent turns its protocol into common events.
//!
//! Each turn is a process of its own, ended with all its descendants before the turn counts as
//! over, so nothing can change the tree after the gates have looked. A later turn resumes the
//! conversation by its id.

mod acp;
mod adapter;
pub mod brief;
mod claude;
mod codex;
mod command;
mod driver;
mod gemini;
mod opencode;
mod pi;
mod provider_error;
#[cfg(test)]
mod recordings;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Result, bail, ensure};

use self::adapter::Adapter;
pub use self::{adapter::Package, driver::Control};
use crate::model::WorkerKind;
use crate::{
    model::JudgeKind,
    settings::credentials::{ANTHROPIC_KEY, GEMINI_KEY, OPENAI_KEY},
};
use crate::{
    model::{AgentError, Capabilities, ConversationId, Spend, TurnId},
    process::ExecEnv,
    settings::{Settings, Variables},
};

#[derive(Clone)]
pub struct Worker {
    adapter: &'static dyn Adapter,
    settings: Arc<Settings>,
    exec: ExecEnv,
}

#[derive(Clone, Debug, PartialEq)]
pub enum AgentRole {
    Worker,
    /// Reads the work, and answers with JSON in this schema.
    Verifier(serde_json::Value),
    /// Answers from the prompt alone, while a worker may be running.
    Judge {
        model: Option<String>,
    },
}

#[derive(Clone, Debug)]
pub struct Request {
    pub role: AgentRole,
    pub turn: TurnId,
    pub prompt: String,
    pub dir: PathBuf,
    /// The conversation to go on with, by the agent's own id.
    pub conversation: Option<ConversationId>,
    /// What that conversation has used so far.
    pub spent: Spend,
    /// What is left of the run's cost limit.
    pub usd_left: Option<f64>,
}

impl Request {
    /// `worker-args`. Other roles get only the options in `for_all`, which choose the provider.
    fn args<'a>(&self, settings: &'a Settings, for_all: &[&str]) -> Vec<&'a String> {
        let args = &settings.worker_args.0;
        let is_for_all = |index: usize| {
            for_all.contains(&args[index].split('=').next().unwrap_or_default())
                || (index > 0 && for_all.contains(&args[index - 1].as_str()))
        };
        (0..args.len())
            .filter(|index| self.role == AgentRole::Worker || is_for_all(*index))
            .map(|index| &args[index])
            .collect()
    }

    fn model<'a>(&'a self, settings: &'a Settings) -> Option<&'a str> {
        match &self.role {
            AgentRole::Judge { model } => model.as_deref(),
            _ => settings.model.as_deref(),
        }
    }
}

/// Whole and unredacted. Private thinking never gets this far.
#[derive(Clone, Debug, PartialEq)]
pub enum Activity {
    /// The id is never empty.
    Conversation(ConversationId),
    /// Empty when output arrived but no line is complete.
    Text(String),
    ToolStarted {
        tool: String,
        input: String,
    },
    ToolFinished {
        tool: String,
        input: String,
        output: String,
        failed: bool,
    },
    /// The conversation's total.
    Spent(Spend),
    SteerDelivered,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TurnResult {
    /// Only the agent's claim.
    Replied(String),
    Failed(AgentError, String),
    Stopped,
}

fn adapter(kind: WorkerKind) -> &'static dyn Adapter {
    match kind {
        WorkerKind::Claude => &claude::Claude,
        WorkerKind::Codex => &codex::Codex,
        WorkerKind::Pi => &pi::Pi,
        WorkerKind::OpenCode => &opencode::OPENCODE,
        WorkerKind::Gemini => &gemini::GEMINI,
        WorkerKind::Acp => &acp::ANY,
        WorkerKind::Command => &command::Shell,
    }
}

impl Worker {
    /// `exec` has no model key in it. This agent's own are added from `variables`.
    pub fn new(settings: &Settings, exec: &ExecEnv, variables: &Variables) -> Self {
        let adapter = adapter(settings.worker);
        let mut exec = exec.clone();
        for (name, value) in variables
            .iter()
            .filter(|(name, value)| adapter.uses_variable(name) && !value.is_empty())
        {
            exec.set(name, value);
        }
        Self {
            adapter,
            settings: Arc::new(settings.clone()),
            exec,
        }
    }

    pub fn capabilities(&self) -> Capabilities {
        self.adapter.capabilities()
    }

    /// Whether the agent can be run with no tools.
    pub fn can_judge(&self) -> bool {
        self.adapter.package().is_some()
    }

    pub fn small_model(&self, variables: &Variables) -> Option<String> {
        let small = match self.settings.worker {
            WorkerKind::Claude => Some("haiku"),
            WorkerKind::Codex => Some("gpt-6-luna"),
            WorkerKind::Gemini if variables.get(GEMINI_KEY).is_some() => Some("flash"),
            _ => self.settings.model.as_deref(),
        };
        small.map(String::from)
    }

    pub fn scratch_dir(&self) -> Result<tempfile::TempDir> {
        let dir = crate::private_dir("foreman-empty-")?;
        self.exec.own(dir.path())?;
        Ok(dir)
    }

    pub fn package(&self) -> Option<Package> {
        self.adapter.package()
    }

    /// The agent's npm package, if the agent is not installed.
    pub fn missing_package(&self, dir: &Path) -> Option<Package> {
        self.adapter
            .package()
            .filter(|package| self.exec.find(package.program, dir).is_none())
    }

    /// Refuses a worker that cannot start, or a budget that it cannot keep to.
    pub fn check(&self, dir: &Path) -> Result<()> {
        let (settings, worker) = (&self.settings, self.settings.worker);
        match (self.adapter.package(), &settings.worker_command) {
            (Some(_), Some(_)) => {
                bail!(
                    "`worker-command` is set, but the worker is `{worker}`: set `worker` to `command`"
                )
            }
            (None, None) => bail!("the `{worker}` worker has no command: set `worker-command`"),
            (None, Some(command)) => {
                if let Some(program) = self.exec.missing_program(command, dir) {
                    bail!(
                        "the worker's program `{program}` was not found: install it, or correct `worker-command`"
                    );
                }
            }
            (Some(_), None) => {
                if let Some(Package {
                    program,
                    name,
                    version,
                }) = self.missing_package(dir)
                {
                    bail!(
                        "the agent `{program}` is not on PATH: install it with `npm install -g {name}@{version}`, or choose another `worker`"
                    );
                }
            }
        }
        let capabilities = self.capabilities();
        ensure!(
            capabilities.reports_cost || settings.max_cost_usd.is_none(),
            "the `{worker}` worker reports no cost, so `max-cost-usd` cannot be enforced: use {}",
            if capabilities.reports_tokens {
                "`max-tokens`"
            } else {
                "`timeout-minutes`"
            }
        );
        ensure!(
            capabilities.reports_tokens || settings.max_tokens.is_none(),
            "the `{worker}` worker reports no tokens, so `max-tokens` cannot be enforced: use `timeout-minutes`"
        );
        Ok(())
    }

    /// Output is reported no more often than this, and often enough never to look like a hang.
    fn sample_interval(&self) -> Duration {
        let shortest = (self.settings.idle_seconds.duration() / 4)
            .min(self.settings.min_interval_seconds.duration() / 2);
        shortest.clamp(Duration::from_millis(10), Duration::from_secs(1))
    }
}

/// The judge on the provider that the worker already uses, if there is an API key for it.
pub fn provider(settings: &Settings, variables: &Variables) -> Option<JudgeKind> {
    let model = settings.model.as_deref().unwrap_or_default().to_lowercase();
    let names =
        |words: &[&str]| model.is_empty() || words.iter().any(|word| model.starts_with(word));
    let (anthropic, openai) = match settings.worker {
        WorkerKind::Claude => (true, false),
        WorkerKind::Codex => (false, true),
        WorkerKind::Pi | WorkerKind::OpenCode => {
            (names(&["anthropic/", "claude"]), names(&["openai/", "gpt"]))
        }
        WorkerKind::Gemini | WorkerKind::Acp | WorkerKind::Command => (false, false),
    };
    if anthropic && variables.get(ANTHROPIC_KEY).is_some() {
        Some(JudgeKind::Anthropic)
    } else {
        (openai && variables.get(OPENAI_KEY).is_some()).then_some(JudgeKind::OpenAi)
    }
}
