//! Writes the workflow.

use anyhow::{Result, ensure};
use indexmap::IndexMap;

const NIGHTLY: &str = include_str!("../../templates/nightly.yml");
const ON_REQUEST: &str = include_str!("../../templates/on-request.yml");
const JOB: &str = include_str!("../../templates/job.yml");
const INDENT: &str = "          ";

/// The agents that need nothing but one key.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
}

impl Agent {
    /// The name of the repository's secret.
    pub fn secret(self) -> &'static str {
        match self {
            Self::Claude => "ANTHROPIC_API_KEY",
            Self::Codex => "OPENAI_API_KEY",
            Self::Gemini => "GEMINI_API_KEY",
        }
    }
}

/// What varies between workflows.
pub struct ProposedWorkflow<'a> {
    /// The action, as `uses` names it.
    pub action: &'a str,
    pub agent: Agent,
    /// With one, the workflow runs every night. Without, it takes its jobs from people.
    pub job: Option<&'a str>,
    /// Further inputs. An empty one is left out.
    pub inputs: IndexMap<&'static str, String>,
}

impl ProposedWorkflow<'_> {
    pub fn to_yaml(&self) -> Result<String> {
        let mut inputs = IndexMap::new();
        inputs.extend(self.job.map(|job| ("job", job.trim().to_owned())));
        inputs.extend((self.agent != Agent::Claude).then(|| ("worker", self.agent.to_string())));
        inputs.extend(self.inputs.clone());
        inputs.retain(|_, value| !value.is_empty());
        for (name, value) in &inputs {
            ensure!(
                !value.contains("${{"),
                "`{name}` holds `${{{{`, which GitHub would evaluate: put it in .github/foreman.yml"
            );
        }
        let mut lines = Vec::new();
        if self.job.is_none() {
            lines.push("job: ${{ inputs.job }}".to_owned());
        }
        if !inputs.is_empty() {
            lines.extend(yaml_serde::to_string(&inputs)?.lines().map(String::from));
        }
        let secret = self.agent.secret();
        let input = secret.to_lowercase().replace('_', "-");
        lines.push(format!(
            "{input}: ${{{{ secrets.{secret} }}}} # zizmor: ignore[secrets-outside-env]"
        ));

        let mut yaml = String::from(if self.job.is_some() {
            NIGHTLY
        } else {
            ON_REQUEST
        });
        yaml += &JOB.replace("OWNER/foreman-action@v1", self.action);
        for line in lines {
            yaml += format!("{INDENT}{line}").trim_end();
            yaml += "\n";
        }
        Ok(yaml)
    }
}
