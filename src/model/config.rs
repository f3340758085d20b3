//! The settings of a run, as its timeline records them.
//!
//! The timeline is the file of a run's events, and its first line holds a [`RunConfig`]. The policy
//! and the reports read the settings from there, and never from the environment, so a stored run
//! replays with the settings that it had.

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
    pub verify: Option<Redacted>,
    pub allow_no_changes: bool,
    #[serde(default)]
    pub allow_failing_baseline: bool,
    #[serde(default)]
    pub require_verifier: bool,
    pub min_interval_seconds: Seconds,
    pub max_interval_seconds: Seconds,
    pub warmup_seconds: Seconds,
    pub confirm_warnings: bool,
    pub steer_grace_seconds: Seconds,
    pub idle_seconds: Seconds,
    pub back_to_work: bool,
    pub back_to_work_threshold: f64,
    pub timeout_minutes: f64,
    pub max_cost_usd: Option<f64>,
    pub max_tokens: Option<u64>,
    pub max_resumes: u64,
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

/// Which agent does the job: the values of the setting `worker`.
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
    Command,
}

/// What answers the questions about a run: the values of the setting `judge`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum JudgeKind {
    Auto,
    SystemOne,
    #[serde(rename = "openai-decisions")]
    #[strum(serialize = "openai-decisions")]
    OpenAiDecisions,
    OpenAi,
    Anthropic,
    Worker,
    Command,
    /// Calls no model, and answers only what facts can show.
    #[serde(rename = "rules")]
    #[strum(serialize = "rules")]
    Offline,
}
