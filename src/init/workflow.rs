//! Writes the GitHub workflow that `foreman init` proposes, from the files in `templates/`.
//!
//! A workflow gives a coding agent one fixed job (its task) every night, takes its jobs from issues,
//! comments and the Actions tab, or only checks pull requests. The templates end at the action's
//! `with:`, and the inputs are appended to that.

use anyhow::{Result, ensure};
use indexmap::IndexMap;

/// The two beginnings of a workflow, with its triggers.
const NIGHTLY: &str = include_str!("../../templates/nightly.yml");
const ON_REQUEST: &str = include_str!("../../templates/on-request.yml");
/// The settings of the workflow job that follows either of those.
const JOB: &str = include_str!("../../templates/job.yml");
/// All that comes before the steps in a workflow that checks pull requests.
const CHECK: &str = include_str!("../../templates/check.yml");
/// The steps, up to the `with:` of Foreman's.
const STEPS: &str = include_str!("../../templates/steps.yml");
/// The depth of the inputs under that `with:`.
const INDENT: &str = "          ";

/// The coding agents that `foreman init` offers, since each needs nothing but one API key.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
}

impl Agent {
    /// The name of the repository secret that is to hold the agent's key.
    pub fn secret(self) -> &'static str {
        match self {
            Self::Claude => "ANTHROPIC_API_KEY",
            Self::Codex => "OPENAI_API_KEY",
            Self::Gemini => "GEMINI_API_KEY",
        }
    }
}

/// What a workflow is for.
#[derive(Clone, Copy, PartialEq)]
pub enum WorkflowPurpose<'a> {
    /// It does this job every night.
    Nightly(&'a str),
    /// It takes its jobs from people.
    OnRequest,
    /// It checks pull requests, whoever has opened them.
    Check,
}

/// What varies between workflows.
pub struct ProposedWorkflow<'a> {
    /// The action, as `uses` names it.
    pub action: &'a str,
    pub agent: Agent,
    pub purpose: WorkflowPurpose<'a>,
    /// The setting `branch-prefix`, by which the triggers know Foreman's own branches.
    pub branch_prefix: &'a str,
    /// The action's further inputs, by name. An empty one is left out.
    pub inputs: IndexMap<&'static str, String>,
}

impl ProposedWorkflow<'_> {
    /// The text of the workflow's file. It fails if an input holds an expression of GitHub's.
    pub fn to_yaml(&self) -> Result<String> {
        let inputs = self.literal_inputs()?;
        let mut lines = Vec::new();
        if self.purpose == WorkflowPurpose::OnRequest {
            // The text that a person types when starting the workflow from the Actions tab.
            lines.push("job: ${{ inputs.job }}".to_owned());
        }
        // An empty map would be written as `{}`.
        if !inputs.is_empty() {
            lines.extend(yaml_serde::to_string(&inputs)?.lines().map(String::from));
        }
        // The comment tells the linter zizmor that the key is the repository's, and no
        // environment's.
        let secret = self.agent.secret();
        let input = secret.to_lowercase().replace('_', "-");
        lines.push(format!(
            "{input}: ${{{{ secrets.{secret} }}}} # zizmor: ignore[secrets-outside-env]"
        ));

        let start = match self.purpose {
            WorkflowPurpose::Nightly(_) => [NIGHTLY, JOB].concat(),
            WorkflowPurpose::OnRequest => [ON_REQUEST, JOB].concat(),
            WorkflowPurpose::Check => CHECK.into(),
        };
        let mut yaml = self.with_its_branch_prefix(&start);
        // The template has this placeholder in its `uses:`.
        yaml += &STEPS.replace("OWNER/foreman-action@v1", self.action);
        for line in lines {
            // A blank line in a long job must not become a line of spaces.
            yaml += format!("{INDENT}{line}").trim_end();
            yaml += "\n";
        }
        Ok(yaml)
    }

    /// `template` with the project's `branch-prefix` in place of the default.
    fn with_its_branch_prefix(&self, template: &str) -> String {
        let prefix = self.branch_prefix;
        if prefix == "foreman/" {
            return template.into();
        }
        // People may use that prefix too, and a failure on their branch must not start the job. So the
        // filter takes only the form `KEY/RUN`.
        let filter = format!("{prefix}*/[0-9]*");
        // A quote is doubled in an expression and in a YAML string alike.
        let quoted = |text: &str| format!("'{}'", text.replace('\'', "''"));
        template
            .replace("'foreman/'", &quoted(prefix))
            .replace("\"foreman/**\"", &quoted(&filter))
    }

    /// The inputs that are plain text, in the order in which they are written.
    fn literal_inputs(&self) -> Result<IndexMap<&'static str, String>> {
        let mut inputs = IndexMap::new();
        if let WorkflowPurpose::Nightly(job) = self.purpose {
            inputs.insert("job", job.trim().to_owned());
        }
        // Claude is the action's default.
        if self.agent != Agent::Claude {
            inputs.insert("worker", self.agent.to_string());
        }
        inputs.extend(self.inputs.clone());
        inputs.retain(|_, value| !value.is_empty());
        for (name, value) in &inputs {
            ensure!(
                !value.contains("${{"),
                "`{name}` holds `${{{{`, which GitHub would evaluate: put it in .github/foreman.yml"
            );
        }
        Ok(inputs)
    }
}
