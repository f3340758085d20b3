//! The step's outputs, for later steps of the workflow.

use anyhow::Result;

use super::runner;

/// The names of the action's outputs.
pub const OUTPUT_NAMES: [&str; 9] = [
    "outcome",
    "reason",
    "evidence",
    "branch",
    "pull-request-url",
    "issue-url",
    "check-run-url",
    "run-dir",
    "reply",
];

/// The value of each output. One that does not apply is empty.
#[derive(Default)]
pub struct Outputs {
    pub outcome: String,
    pub reason: String,
    pub evidence: String,
    pub branch: String,
    pub pull_request_url: String,
    pub issue_url: String,
    pub check_run_url: String,
    pub run_dir: String,
    pub reply: String,
}

impl Outputs {
    pub fn write(&self) -> Result<()> {
        let values: [&str; OUTPUT_NAMES.len()] = [
            &self.outcome,
            &self.reason,
            &self.evidence,
            &self.branch,
            &self.pull_request_url,
            &self.issue_url,
            &self.check_run_url,
            &self.run_dir,
            &self.reply,
        ];
        for (name, value) in OUTPUT_NAMES.into_iter().zip(values) {
            runner::set_output(name, value)?;
        }
        Ok(())
    }
}
