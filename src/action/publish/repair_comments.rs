//! The comments on Foreman's pull request about its failed CI: that a repair has begun, what came of it,
//! and that no round is left.
//!
//! A repair is a run that no person asked for, so these are all that explains its commits.

use anyhow::Result;

use super::issues;
use crate::{
    action::{
        failures::StepWarnings,
        plan::repair::{NoRepair, RepairRound},
        tags::Purpose,
    },
    github::GitHubClient,
    text::{self, escape},
};

/// One round of repair, and the means to comment on its pull request.
pub struct RepairComments<'a> {
    pub client: &'a GitHubClient,
    pub round: &'a RepairRound,
    pub warnings: &'a StepWarnings,
}

impl RepairComments<'_> {
    /// Says that the repair has begun in the workflow run at `run_url`. It must not begin otherwise.
    pub async fn announce(&self, run_url: &str) -> Result<(), NoRepair> {
        let RepairRound { number, limit, .. } = self.round;
        let text = format!(
            "🔧 **CI failed on {}, and Foreman is repairing it** (round {number} of {limit}). [Follow the run]({run_url}).\n\n{}",
            self.round.tag.commit,
            self.failed_jobs()
        );
        let posted = self.warnings.warn_on_error(
            "The repair was not announced",
            self.comment_once(&text).await,
        );
        match posted {
            Some(Some(_)) => Ok(()),
            Some(None) => Err(NoRepair::DealtWith),
            None => Err(NoRepair::NotAnnounced),
        }
    }

    /// Posts `result`, which says how the repair ended.
    pub async fn tell_the_result(&self, result: &str) {
        let posted =
            issues::comment(self.client, self.round.pull.into(), Purpose::Result, result).await;
        self.warnings
            .warn_on_error("The repair's result was not posted", posted);
    }

    /// Asks a person what to do. Returns the page of the question, if this step posted it.
    pub async fn ask_a_person(&self) -> Option<String> {
        let text = format!(
            "## 🙋 How should CI be mended?\n\n{}\n\n{}\n\nComment `/foreman` and what to do, and the worker gets these jobs' logs with it. \
            Or push a fix yourself, or run the jobs again if they are flaky.",
            why_a_person_is_asked(self.round),
            self.failed_jobs()
        );
        let posted = self.comment_once(&text).await;
        self.warnings
            .warn_on_error("The question was not posted", posted)?
    }

    async fn comment_once(&self, text: &str) -> Result<Option<String>> {
        issues::comment_once(
            self.client,
            self.round.pull.into(),
            &self.round.tag.about(),
            text,
        )
        .await
    }

    /// A list of the failed jobs, with a link to each.
    fn failed_jobs(&self) -> String {
        let (named, rest) = self.round.failed.named_jobs();
        let mut lines = Vec::new();
        for job in named {
            let mut line = format!("- [{}]({})", escape::span(&job.name), job.url);
            line.extend(
                job.step
                    .iter()
                    .map(|step| format!(", at the step {}", escape::span(step))),
            );
            lines.push(line);
        }
        lines.extend(rest.map(|rest| format!("- {rest}")));
        lines.join("\n")
    }
}

/// The sentence on why `round`, which is over the limit, does not begin.
pub fn why_a_person_is_asked(round: &RepairRound) -> String {
    match round.number - 1 {
        0 => "CI fails, and `max-ci-repairs` allows no repair.".into(),
        made => format!(
            "CI still fails after {}, and `max-ci-repairs` allows no more.",
            text::count(made as usize, "repair")
        ),
    }
}
