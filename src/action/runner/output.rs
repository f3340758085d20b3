//! All that the step tells the runner: annotations, masks, outputs, the step summary and saved
//! state.
//!
//! Some of it is a workflow command, a line of the form `::name key=value::data` on stdout. The
//! rest is appended to files that the runner names in variables such as `GITHUB_OUTPUT`. GitHub's
//! docs describe both, in "Workflow commands".

use std::io::Write;

use anyhow::{Context, Result};
use serde::{Serialize, de::DeserializeOwned};

use crate::{logging, report::Annotation, settings::Variables, text::escape};

/// How prominently the runner shows a message.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Level {
    Notice,
    Warning,
    Error,
}

/// Something that the main step saves for the post step, which tidies up after it.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum SavedState {
    /// The check run, until it is completed.
    Check,
    /// The path of the file that says how to give the checkout its owner and configuration back.
    Isolation,
    /// The branch that work has been pushed to.
    Branch,
}

/// Whether a post step will follow, and wait for this one if it outlasts the ten seconds that the
/// runner allows after a cancel. Both actions set the variable.
pub fn has_a_post_step(variables: &Variables) -> bool {
    variables.get("FOREMAN_HAS_POST_STEP").is_some()
}

/// Has the secrets in `variables` redacted from Foreman's log. The runner is told to mask them too,
/// in case Foreman's own redaction misses one.
pub fn hide_secrets(variables: &Variables) {
    logging::set_redactor(variables.redactor());
    // `RUNNER_NAME` shows that there is a runner. Without one to take the command out of the log,
    // it would print the secret.
    if std::env::var_os("RUNNER_NAME").is_none() {
        return;
    }
    for secret in variables.secrets() {
        send("add-mask", &secret);
    }
}

/// Shows a warning in the log and on the workflow run's page.
pub fn warn(message: &str) {
    send("warning", &escape::log(message));
}

/// Shows a message with a title in the log and on the workflow run's page.
pub fn annotate(level: Level, title: &str, message: &str) {
    send(
        &format!("{level} title={}", property(title)),
        &escape::log(message),
    );
}

/// Shows `annotation` at its line of the file.
pub fn annotate_line(level: Level, annotation: &Annotation) {
    let Annotation {
        path,
        line,
        title,
        message,
        ..
    } = annotation;
    let command = format!(
        "{level} file={},line={line},title={}",
        property(path),
        property(title)
    );
    send(&command, &escape::log(message));
}

/// Appends to the step summary.
pub fn add_to_summary(markdown: &str) -> Result<()> {
    append("GITHUB_STEP_SUMMARY", markdown)
}

pub fn set_output(name: &str, value: &str) -> Result<()> {
    set("GITHUB_OUTPUT", name, value)
}

/// Saves `value` as JSON, for the post step.
pub fn save_state(state: SavedState, value: &impl Serialize) -> Result<()> {
    set(
        "GITHUB_STATE",
        &state.to_string(),
        &serde_json::to_string(value)?,
    )
}

/// Tells the post step that there is nothing to do about `state`. The file is only appended to, so
/// the value is replaced by `null`.
pub fn clear_state(state: SavedState) -> Result<()> {
    set("GITHUB_STATE", &state.to_string(), "null")
}

/// In the post step, reads what the main step saved and did not clear.
pub fn load_state<T: DeserializeOwned>(state: SavedState, variables: &Variables) -> Option<T> {
    let json = variables.get(&format!("STATE_{state}"))?;
    // One damaged value must not keep the post step from tidying up the rest.
    serde_json::from_str::<Option<T>>(json).unwrap_or_else(|error| {
        tracing::debug!("the saved state `{state}` cannot be read: {error}");
        None
    })
}

/// Prints a workflow command.
fn send(command: &str, message: &str) {
    let line = format!("::{command}::{}\n", data(message));
    // A closed log is no reason to stop, and there is nowhere to report it.
    logging::terminal::enqueue(move || _ = std::io::stdout().write_all(line.as_bytes()));
}

/// Escapes a command's data, as actions/runner 2.336 reads it in `ActionCommand.cs`.
fn data(text: &str) -> String {
    text.replace('%', "%25")
        .replace('\r', "%0D")
        .replace('\n', "%0A")
}

/// Escapes the value of a command's property, in which `:` and `,` are separators too.
fn property(text: &str) -> String {
    data(&escape::log(text))
        .replace(':', "%3A")
        .replace(',', "%2C")
}

/// Sets `name` in the file of outputs or of state that `file_variable` names.
fn set(file_variable: &str, name: &str, value: &str) -> Result<()> {
    if !value.contains(['\n', '\r']) {
        return append(file_variable, &format!("{name}={value}\n"));
    }
    // A value of several lines ends at a delimiter. Nobody can guess this one, so the value can set
    // nothing else.
    let end = uuid::Uuid::new_v4().simple();
    append(file_variable, &format!("{name}<<{end}\n{value}\n{end}\n"))
}

/// Adds to the file that the runner names in `file_variable`, if it names one.
fn append(file_variable: &str, text: &str) -> Result<()> {
    let Some(path) = std::env::var_os(file_variable).filter(|path| !path.is_empty()) else {
        return Ok(());
    };
    let file = fs_err::OpenOptions::new()
        .append(true)
        .create(true)
        .open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write to {file_variable}"))
}

/// The names of the action's outputs.
pub const OUTPUT_NAMES: [&str; 12] = [
    "outcome",
    "reason",
    "evidence",
    "open-points",
    "branch",
    "pull-request-url",
    "issue-url",
    "check-run-url",
    "run-dir",
    "reply",
    "cost-usd",
    "tokens",
];

/// The value of each output. One that does not apply is empty.
#[derive(Default)]
pub struct Outputs {
    /// How the step ended, such as `FINISH` or `SKIPPED`.
    pub outcome: String,
    pub reason: String,
    /// How well finished work is supported: `proven`, `checked` or `reviewed`.
    pub evidence: String,
    /// How many things a person should still look at.
    pub open_points: String,
    pub branch: String,
    pub pull_request_url: String,
    pub issue_url: String,
    pub check_run_url: String,
    /// The directory with the run's reports, patch and log.
    pub run_dir: String,
    /// The coding agent's last message.
    pub reply: String,
    /// The money that the agents reported.
    pub cost_usd: String,
    /// The tokens of all roles together.
    pub tokens: String,
}

impl Outputs {
    /// Sets every output, including the empty ones.
    pub fn write(&self) -> Result<()> {
        let values: [&str; OUTPUT_NAMES.len()] = [
            &self.outcome,
            &self.reason,
            &self.evidence,
            &self.open_points,
            &self.branch,
            &self.pull_request_url,
            &self.issue_url,
            &self.check_run_url,
            &self.run_dir,
            &self.reply,
            &self.cost_usd,
            &self.tokens,
        ];
        for (name, value) in OUTPUT_NAMES.into_iter().zip(values) {
            set_output(name, value)?;
        }
        Ok(())
    }
}
