//! The settings of a run, as its timeline records them.
//!
//! The timeline is the file of a run's events, and its first line holds a [`RunConfig`]. The
//! policy, which takes the run's decisions, and the reports read the settings from there, and never
//! from the environment, so a stored run replays with the settings that it had.
//!
//! The *worker* is the agent that does the job, and the *verifier* an agent that reviews the work.
//! The *judge* answers yes/no questions about the run with probabilities, and a *warning* is a high
//! answer to one such as "is the worker stuck?".

use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use crate::secrets::Redacted;

/// The settings that the policy and the reports read. `settings/table.rs` says what each means.
///
/// Each field is filled from the setting of the same name. A new field needs a `#[serde(default)]`
/// that gives the earlier behaviour, because stored timelines lack it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct RunConfig {
    pub job: Redacted,
    pub worker: WorkerKind,
    pub model: Option<Redacted>,
    /// The user's test command.
    pub verify: Option<Redacted>,
    /// Lets a run that changes nothing finish without a verifier, if `verify` passes.
    pub allow_no_changes: bool,
    /// Lets a verifier accept a failing `verify`, if each failing test failed before the work too.
    #[serde(default)]
    pub allow_failing_baseline: bool,
    #[serde(default)]
    pub require_verifier: bool,
    /// The time between calls to the judge while the worker is busy.
    pub min_interval_seconds: Seconds,
    /// The time between calls to the judge while the worker is quiet.
    pub max_interval_seconds: Seconds,
    /// The longest that warnings are muted at the start.
    pub warmup_seconds: Seconds,
    /// Whether a warning needs a second high answer in a row.
    pub confirm_warnings: bool,
    /// The time that a worker has to recover after a message in mid-turn.
    pub steer_grace_seconds: Seconds,
    /// The silence that counts as a hang.
    pub idle_seconds: Seconds,
    /// Whether a worker is sent back if its reply is empty, promises more or admits work left.
    pub back_to_work: bool,
    /// The probability from which a reply counts as such a promise or admission.
    pub back_to_work_threshold: f64,
    pub timeout_minutes: f64,
    pub max_cost_usd: Option<f64>,
    pub max_tokens: Option<u64>,
    /// How many times a worker may be sent back for another turn.
    pub max_resumes: u64,
    /// How many fresh workers may follow one that was stopped or crashed.
    pub max_retries: u64,
    /// The remaining settings, redacted. They are kept for people, and decide nothing.
    #[serde(flatten)]
    pub others: serde_json::Map<String, serde_json::Value>,
}

impl RunConfig {
    /// How long the run may take, in milliseconds.
    pub fn deadline_ms(&self) -> u64 {
        Seconds(self.timeout_minutes * 60.0).millis()
    }
}

/// A length of time, as a setting gives it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seconds(pub f64);

impl Seconds {
    pub fn millis(self) -> u64 {
        (self.0 * 1000.0).ceil() as u64
    }

    /// This limit on silence, as it holds for a tool or a test suite. Those may be silent for much
    /// longer than a model.
    #[must_use]
    pub fn for_a_tool(self) -> Self {
        Self(self.0 * 3.0)
    }

    pub fn duration(self) -> Duration {
        Duration::from_millis(self.millis())
    }
}

/// A kind of agent: the values of the settings `worker` and `verifier-agent`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum WorkerKind {
    Claude,
    Codex,
    Pi,
    OpenCode,
    Gemini,
    /// Any agent that speaks the Agent Client Protocol.
    Acp,
    /// A command of the user's own.
    Command,
}

impl WorkerKind {
    /// Whether Foreman knows the agent's own program. A command of the user's starts the others.
    pub fn is_built_in(self) -> bool {
        !matches!(self, Self::Acp | Self::Command)
    }
}

/// What answers the questions about a run: the values of the setting `judge`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum JudgeKind {
    /// Leaves the choice to Foreman.
    Auto,
    /// TypeSafe's API, whose models give probabilities of their own.
    SystemOne,
    /// An API of OpenAI's that also gives the model's own probabilities.
    #[serde(rename = "openai-decisions")]
    #[strum(serialize = "openai-decisions")]
    OpenAiDecisions,
    /// Any server that is compatible with OpenAI's. The model states its probabilities in its
    /// reply.
    OpenAi,
    Anthropic,
    /// The worker's own agent.
    Worker,
    /// The user's `judge-command`.
    Command,
    /// Calls no model, and answers only what facts can show.
    #[serde(rename = "rules")]
    #[strum(serialize = "rules")]
    Offline,
}
