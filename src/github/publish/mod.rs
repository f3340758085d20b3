//! Sends out each report. One that fails is named in the others, which still go out.

mod pages;

use std::{fs, path::Path, time::Duration};

use anyhow::{Result, anyhow};

use self::pages::within;
use super::{
    Assignment, Check, Delivery, GitHub, artifact,
    check::{Conclusion, SUMMARY_LIMIT, annotation},
    commands,
    delivery::Pushed,
};
use crate::{
    model::{Finding, RunSummary},
    process::Account,
    report::{
        DisplayStatus,
        markdown::{self, Page},
    },
    text::{self, escape},
    timeline::Timeline,
};

const UPLOAD_TIME: Duration = Duration::from_secs(120);
const UPLOAD_TIME_AFTER_CANCEL: Duration = Duration::from_millis(1500);
const BODY_LIMIT: usize = 65_000;
const STEP_SUMMARY_LIMIT: usize = 1_000_000;
/// The runner shows no more for a step.
const MAX_LOG_ANNOTATIONS: usize = 10;

#[derive(Default)]
pub struct Outputs {
    outcome: String,
    reason: String,
    evidence: String,
    branch: String,
    pull_request_url: String,
    issue_url: String,
    check_run_url: String,
    run_dir: String,
}

impl Outputs {
    pub const NAMES: [&str; 8] = [
        "outcome",
        "reason",
        "evidence",
        "branch",
        "pull-request-url",
        "issue-url",
        "check-run-url",
        "run-dir",
    ];

    fn write(&self) -> Result<()> {
        let values = [
            &self.outcome,
            &self.reason,
            &self.evidence,
            &self.branch,
            &self.pull_request_url,
            &self.issue_url,
            &self.check_run_url,
            &self.run_dir,
        ];
        Self::NAMES
            .into_iter()
            .zip(values)
            .try_for_each(|(name, value)| commands::set("GITHUB_OUTPUT", name, value))
    }
}

struct Publication<'a> {
    github: &'a GitHub,
    assignment: &'a Assignment,
    timeline: &'a Timeline,
    ending: &'a RunSummary,
    verdict: DisplayStatus,
    pushed: Option<Pushed>,
    outputs: Outputs,
    has_artifact: bool,
}

impl GitHub {
    pub async fn publish(
        &self,
        assignment: &Assignment,
        check: Option<&Check>,
        delivery: Option<&Delivery>,
        timeline: &Timeline,
        ending: &RunSummary,
        run_dir: &Path,
    ) -> Result<()> {
        let pushed = delivery.and_then(Delivery::pushed);
        let outputs = Outputs {
            outcome: ending.outcome.to_string(),
            reason: ending.reason.clone(),
            evidence: ending
                .evidence
                .map(|evidence| evidence.to_string())
                .unwrap_or_default(),
            branch: pushed
                .as_ref()
                .map(|pushed| pushed.branch.clone())
                .or(assignment.marker.branch.clone())
                .unwrap_or_default(),
            run_dir: self
                .tolerate(
                    "The run directory was not copied",
                    self.copy_out(assignment, run_dir),
                )
                .unwrap_or_default(),
            ..Outputs::default()
        };
        let mut publication = Publication {
            github: self,
            assignment,
            timeline,
            ending,
            verdict: DisplayStatus::of(timeline),
            pushed,
            outputs,
            has_artifact: false,
        };
        // The question and the check must not wait long for the artifact, and after a cancel not at all.
        let was_tried = self
            .cancel
            .run_until_cancelled(publication.upload(run_dir, UPLOAD_TIME))
            .await
            .is_some();
        if !assignment.settings.dry_run && assignment.has_worker {
            publication.ask_or_offer().await;
        }
        publication.conclude(check).await;
        if !was_tried {
            publication.upload(run_dir, UPLOAD_TIME_AFTER_CANCEL).await;
        }
        self.tolerate(
            "The step summary was not written",
            commands::append(
                "GITHUB_STEP_SUMMARY",
                &publication.page(Page {
                    chart: true,
                    ..within(STEP_SUMMARY_LIMIT)
                }),
            ),
        );
        publication.outputs.write()
    }

    pub fn publish_skip(&self, reason: &str) -> Result<()> {
        commands::annotate("notice", &[("title", "Foreman: SKIPPED")], reason);
        commands::append(
            "GITHUB_STEP_SUMMARY",
            &format!("## SKIPPED\n{}\n", escape::markdown_inline(reason)),
        )?;
        Outputs {
            outcome: "SKIPPED".into(),
            reason: reason.into(),
            ..Outputs::default()
        }
        .write()
    }

    /// For a run that has no ending to report.
    pub async fn publish_error(&self, check: Option<&Check>, error: &anyhow::Error) {
        let reason =
            text::truncate_middle(&self.redactor.clean(&format!("{error:#}")), 4000).into_owned();
        let (outcome, conclusion) = if self.cancel.is_cancelled() {
            ("CANCELLED", "cancelled")
        } else {
            ("ERROR", "failure")
        };
        commands::annotate("error", &[("title", "Foreman could not go on")], &reason);
        let summary = format!(
            "## ❌ {outcome}\nForeman could not go on.\n\n{}\n[The run]({})\n",
            escape::block(&reason),
            self.workflow.run_url()
        );
        let mut outputs = Outputs {
            outcome: outcome.into(),
            reason: text::one_line(&reason, 500),
            ..Outputs::default()
        };
        if let Some(check) = check {
            let end = Conclusion {
                conclusion,
                title: "Foreman could not go on",
                summary: &summary,
                annotations: &[],
            };
            outputs.check_run_url = self.finish_check(check, &end).await.unwrap_or_default();
        }
        self.tolerate(
            "The outputs were not written",
            commands::append("GITHUB_STEP_SUMMARY", &summary).and_then(|()| outputs.write()),
        );
    }

    async fn finish_check(&self, check: &Check, end: &Conclusion<'_>) -> Option<String> {
        let url = self.tolerate(
            "The check run was not completed",
            self.complete(check, end).await,
        )?;
        self.remember("check", &());
        Some(url)
    }

    /// Later steps run outside the container, where only a path in the workspace means the same.
    fn copy_out(&self, assignment: &Assignment, run_dir: &Path) -> Result<String> {
        let runs = assignment.checkout.runs_dir();
        let target = runs.join(assignment.run().as_str());
        fs::remove_dir_all(&target).ok();
        fs::create_dir_all(&target)?;
        for entry in fs::read_dir(run_dir)? {
            let entry = entry?;
            fs::copy(entry.path(), target.join(entry.file_name()))?;
        }
        if nix::unistd::geteuid().is_root() {
            Account::owner_of(&assignment.checkout.root)?
                .take_over(runs.parent().unwrap_or(&runs))?;
        }
        Ok(target
            .strip_prefix(&self.workflow.workspace)
            .unwrap_or(&target)
            .to_string_lossy()
            .into())
    }
}

impl Publication<'_> {
    async fn upload(&mut self, run_dir: &Path, limit: Duration) {
        let name = format!(
            "foreman-{}-{}",
            self.assignment.marker.key,
            self.assignment.run()
        );
        let uploaded = tokio::time::timeout(
            limit,
            artifact::upload(&self.github.variables, &name, run_dir),
        )
        .await;
        let uploaded = uploaded.unwrap_or_else(|_| {
            Err(anyhow!(
                "it took too long, so upload `run-dir` in a later step"
            ))
        });
        self.has_artifact = self
            .github
            .tolerate("The artifact was not uploaded", uploaded)
            == Some(true);
    }

    async fn ask_or_offer(&mut self) {
        let (github, assignment) = (self.github, self.assignment);
        if self.verdict == DisplayStatus::Escalate {
            let escalated = async {
                let marker = self.marker().line()?;
                let body = format!(
                    "{}\n{marker}",
                    self.page(Page {
                        lead: &self.how_to_answer(),
                        asks: true,
                        ..within(BODY_LIMIT - marker.len())
                    })
                );
                github
                    .escalate(
                        assignment,
                        &body,
                        &format!("{} The description has the latest question.", self.news()),
                    )
                    .await
            };
            self.outputs.issue_url = github
                .tolerate("The question was not posted", escalated.await)
                .unwrap_or_default();
            return;
        }
        let delivered = self
            .pushed
            .as_ref()
            .filter(|_| self.verdict == DisplayStatus::Finish);
        match (delivered, assignment.marker.pull) {
            (Some(pushed), Some(number)) if pushed.branch == assignment.marker.target => {
                self.outputs.pull_request_url = github.workflow.url(&format!("pull/{number}"))
            }
            (Some(pushed), _) => {
                let closes = assignment
                    .marker
                    .job_issue
                    .map(|number| format!("Closes #{number}."))
                    .unwrap_or_default();
                let opened = github
                    .open_pull(
                        assignment,
                        pushed,
                        &self.page(Page {
                            lead: &closes,
                            ..within(BODY_LIMIT)
                        }),
                    )
                    .await;
                self.outputs.pull_request_url = github
                    .tolerate("The pull request was not opened", opened)
                    .unwrap_or_default();
            }
            (None, _) => {}
        }
        // Whoever asked gets the whole report when there is no pull request to hold it.
        let news = if delivered.is_some() || github.cancel.is_cancelled() {
            self.news()
        } else {
            self.page(within(BODY_LIMIT))
        };
        if delivered.is_some() || assignment.issue.is_some() {
            github.tolerate(
                "The issue was not updated",
                github
                    .follow_up(assignment, &news, delivered.is_some())
                    .await,
            );
        }
    }

    async fn conclude(&mut self, check: Option<&Check>) {
        let (conclusion, level) = match self.verdict {
            DisplayStatus::Finish => ("success", "notice"),
            DisplayStatus::Escalate => ("action_required", "warning"),
            DisplayStatus::CheckNeutral => ("neutral", "warning"),
            DisplayStatus::Cancelled => ("cancelled", "warning"),
            DisplayStatus::CheckFailed | DisplayStatus::Error | DisplayStatus::Running => {
                ("failure", "failure")
            }
        };
        let findings: Vec<&Finding> = self
            .ending
            .findings
            .iter()
            .filter(|finding| !finding.path.is_empty())
            .collect();
        let annotations: Vec<_> = findings
            .iter()
            .map(|finding| annotation(finding, level))
            .collect();
        let (title, summary) = (
            markdown::title(self.timeline),
            self.page(within(SUMMARY_LIMIT)),
        );
        let end = |annotations| Conclusion {
            conclusion,
            title: &title,
            summary: &summary,
            annotations,
        };
        let mut url = None;
        if let Some(check) = check {
            // The lines of a finding are lines of the work, so its annotation goes where the work is.
            let on_pushed = self
                .pushed
                .as_ref()
                .filter(|pushed| pushed.commit != check.sha)
                .map(|pushed| check.on_pushed(&pushed.commit));
            let mut here = end(if on_pushed.is_some() {
                &[]
            } else {
                &annotations
            });
            // A pull request that did not get the work must not look ready to merge.
            let marker = &self.assignment.marker;
            if marker.pull.is_some()
                && self.verdict == DisplayStatus::Finish
                && self
                    .pushed
                    .as_ref()
                    .is_some_and(|pushed| pushed.branch != marker.target)
            {
                (here.conclusion, here.title) = (
                    "action_required",
                    "The work is finished, but on a branch of its own",
                );
            }
            url = self.github.finish_check(check, &here).await;
            if let Some(check) = on_pushed {
                url = self
                    .github
                    .tolerate(
                        "The pushed commit has no check run",
                        self.github.complete(&check, &end(&annotations)).await,
                    )
                    .or(url);
            }
        }
        let in_log = if level == "failure" { "error" } else { level };
        if url.is_none() {
            for finding in findings.iter().take(MAX_LOG_ANNOTATIONS) {
                let (line, kind) = (finding.line.to_string(), finding.kind.to_string());
                commands::annotate(
                    in_log,
                    &[("file", &finding.path), ("line", &line), ("title", &kind)],
                    &finding.message,
                );
            }
        }
        if self.verdict != DisplayStatus::Finish && findings.is_empty() {
            commands::annotate(in_log, &[("title", "Foreman")], &title);
        }
        self.outputs.check_run_url = url.unwrap_or_default();
    }
}
