//! Sends the posts to GitHub. One that fails is named in the later ones, which still go out.

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::{
    advice::{Permission, with_permission_hint},
    artifact::{self, Artifact},
    check::{Check, Completion},
    issues::{self, Purpose},
    posts::{self, PushedCompletion},
    report::Report,
    runner::{self, State},
    skip::SkipReason,
    warnings::Warnings,
};
use crate::{
    github::{Client, NewPull},
    report::DisplayStatus,
};

const LABEL_COLOR: &str = "d4a72c";
const NO_POST_STEP: &str = "The post step cannot tidy up after this run";

/// The way by which a run's reports reach GitHub. A dry run has none.
pub struct Publisher<'a> {
    client: &'a Client,
    warnings: &'a Warnings,
}

impl<'a> Publisher<'a> {
    /// `None` in a dry run, whose client is read-only.
    pub fn unless_dry_run(client: &'a Client, warnings: &'a Warnings) -> Option<Self> {
        (!client.is_read_only()).then_some(Self { client, warnings })
    }

    /// Replies to a person whose command was refused. Other skips are silent.
    pub async fn explain_skip(&self, reason: &SkipReason) {
        if let SkipReason::NothingToApprove(issue) = reason {
            let posted =
                issues::comment(self.client, *issue, Purpose::Refused, &reason.to_string()).await;
            self.warnings
                .warn_on_error("The reply was not posted", posted);
        }
    }

    pub async fn open_check(&self, check: &mut Check) {
        // Saved first, so that the post step looks for the check run even if the reply never comes.
        self.warnings
            .warn_on_error(NO_POST_STEP, runner::save_state(State::Check, check));
        let opened = check.open(self.client).await;
        self.warnings
            .warn_on_error("The check run was not opened", opened);
    }

    /// Returns the check's page.
    pub async fn complete_check(&self, check: &Check, completion: Completion) -> Option<String> {
        let completed = check.complete(self.client, completion).await;
        let url = self
            .warnings
            .warn_on_error("The check run was not completed", completed)?;
        self.warnings
            .warn_on_error(NO_POST_STEP, runner::clear_state(State::Check));
        Some(url)
    }

    pub async fn create_labels(&self, labels: &[String]) {
        for label in labels {
            let created = self.client.create_label(label, LABEL_COLOR).await;
            let created = with_permission_hint(Permission::Issues, created);
            if self
                .warnings
                .warn_on_error("Labels cannot be made", created)
                .is_none()
            {
                break;
            }
        }
    }

    /// Sends all that a finished run has to say, and notes each page in the report's `links`.
    pub async fn publish(
        &self,
        report: &mut Report<'_>,
        check: &Check,
        artifact: &Artifact<'_>,
        cancel: &CancellationToken,
    ) {
        // The artifact goes first, so that the posts can point to it. After a cancel it goes last,
        // because there may not be time for both.
        let upload = artifact.upload(report, artifact::TIMEOUT);
        let upload_has_ended = cancel.run_until_cancelled(upload).await.is_some();
        if report.status == DisplayStatus::Escalate {
            self.post_question(report).await;
        } else if report.plan.kind.has_worker() {
            self.post_result(report).await;
        }
        self.post_checks(report, check).await;
        if !upload_has_ended {
            artifact
                .upload(report, artifact::TIMEOUT_AFTER_CANCEL)
                .await;
        }
    }

    async fn post_question(&self, report: &mut Report<'_>) {
        let asked = match posts::question(report) {
            Ok(question) => issues::ask(self.client, report.plan, &question, self.warnings).await,
            Err(error) => Err(error),
        };
        report.links.issue_url = self
            .warnings
            .warn_on_error("The question was not posted", asked);
    }

    async fn post_result(&self, report: &mut Report<'_>) {
        if let Some(pull) = posts::pull_request(report) {
            let opened = self.open_pull(&pull, &report.plan.settings.labels).await;
            report.links.pull_url = self
                .warnings
                .warn_on_error("The pull request was not opened", opened);
        }
        let updated = self.update_issues(report).await;
        self.warnings
            .warn_on_error("The issue was not updated", updated);
    }

    /// Returns its page.
    async fn open_pull(&self, new: &NewPull, labels: &[String]) -> Result<String> {
        let pull =
            with_permission_hint(Permission::PullRequests, self.client.create_pull(new).await)?;
        if !labels.is_empty() {
            let labelled = self.client.add_labels(pull.number, labels).await;
            let labelled = with_permission_hint(Permission::PullRequests, labelled);
            self.warnings
                .warn_on_error("The pull request has no labels", labelled);
        }
        Ok(pull.html_url)
    }

    async fn update_issues(&self, report: &Report<'_>) -> Result<()> {
        let kind = &report.plan.kind;
        let result = posts::result_comment(report);
        if let Some(issue) = kind.started_on() {
            issues::comment(self.client, issue, Purpose::Result, &result).await?;
        }
        // An issue that is the job stays open until its pull request is merged.
        if report.finished_work().is_some() && kind.job_issue().is_none() {
            issues::close_escalations(self.client, report.plan, &result).await?;
        }
        Ok(())
    }

    async fn post_checks(&self, report: &mut Report<'_>, check: &Check) {
        let completions = posts::check_completions(report, &check.commit);
        report.links.check_url = self.complete_check(check, completions.main).await;
        if let Some(PushedCompletion { commit, completion }) = completions.pushed {
            let added = check.add_to_pushed(self.client, &commit, completion).await;
            if let Some(url) = self
                .warnings
                .warn_on_error("The pushed commit has no check run", added)
            {
                report.links.check_url = Some(url);
            }
        }
    }
}
