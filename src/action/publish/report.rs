//! What the action has to say about a run that has ended: its report in Markdown, and its outputs.
//!
//! The report is rendered from the timeline, the record of the run's events and decisions. This
//! adds what only the action knows: where the work went, which posts have reached GitHub, and what
//! to do next. Every post and the step summary are made from one [`StepReport`].

use anyhow::{Context, Result};

use crate::{
    action::{
        failures::StepWarnings,
        plan::run_plan::RunPlan,
        runner::{output::Outputs, workflow::RunningWorkflow},
        tags::QUESTION_LINK,
    },
    delivery::{Pushed, WorkRoute},
    model::{Outcome, RunSummary},
    report::{
        DisplayStatus, JobCost,
        markdown::{self, Page},
        open_points,
    },
    text::{self, escape},
    timeline::Timeline,
};

const MAX_WARNINGS_BYTES: usize = 4000;
const NO_PULL: &str = "The work is finished and pushed, but its pull request could not be opened.";

/// What there is to say about a finished run.
///
/// Its secrets are masked already. Each page also shows the `links` and the warnings so far, so a
/// later post says more than an earlier one.
pub struct StepReport<'a> {
    pub plan: &'a RunPlan,
    /// How the run ended, from the timeline's last record.
    pub summary: &'a RunSummary,
    pub status: DisplayStatus,
    /// Where the work went, if any was pushed.
    pub pushed: Option<&'a Pushed>,
    pub links: ReportLinks,
    /// The repository's template for pull requests. Empty if it has none.
    pub template: &'a str,
    /// Whether the work is finished and pushed, but its pull request could not be opened. The
    /// outcome is then an error, whatever the timeline says.
    pub has_failed: bool,
    pub timeline: &'a Timeline,
    pub workflow: &'a RunningWorkflow,
    warnings: &'a StepWarnings,
}

/// What has reached GitHub so far.
#[derive(Default)]
pub struct ReportLinks {
    /// The issue or the comment with the run's question.
    pub issue_url: Option<String>,
    pub pull_url: Option<String>,
    /// The issue in which the setting `report-issue` keeps the coding agent's last message.
    pub report_url: Option<String>,
    pub check_url: Option<String>,
    pub has_artifact: bool,
}

impl<'a> StepReport<'a> {
    /// Fails if the timeline has no ending.
    pub fn new(
        plan: &'a RunPlan,
        template: &'a str,
        timeline: &'a Timeline,
        pushed: Option<&'a Pushed>,
        workflow: &'a RunningWorkflow,
        warnings: &'a StepWarnings,
    ) -> Result<Self> {
        let mut report = Self {
            plan,
            summary: timeline.ending().context("the timeline has no ending")?,
            status: DisplayStatus::of(timeline),
            pushed,
            links: ReportLinks::default(),
            template,
            has_failed: false,
            timeline,
            workflow,
            warnings,
        };
        // Work that went onto the pull request that the run is about needs no new one.
        if let (Some(pull), Some(pushed)) = (plan.kind.pull(), report.finished_work())
            && pushed.branch == plan.target
        {
            report.links.pull_url = Some(workflow.pull_url(pull));
        }
        Ok(report)
    }

    /// What was pushed, if the job is finished. Unfinished work is pushed too, but only to save it.
    pub fn finished_work(&self) -> Option<&'a Pushed> {
        match self.status {
            DisplayStatus::Finish => self.pushed,
            _ => None,
        }
    }

    /// The branch that a new pull request for the work goes into.
    pub fn target(&self) -> &'a str {
        let plan = self.plan;
        match (self.pushed.map(|pushed| &pushed.route), &plan.upstream) {
            (Some(WorkRoute::Moved(branch)), _) => branch,
            // This is the target, unless that was merged or renamed before the run.
            (_, Some(upstream)) if plan.kind.pull().is_none() => upstream,
            _ => &plan.target,
        }
    }

    /// The branch that holds the work, whether this run pushed to it or an earlier one.
    pub fn branch(&self) -> Option<&'a str> {
        match self.pushed {
            Some(pushed) => Some(&pushed.branch),
            None => self.plan.kind.saved_branch(),
        }
    }

    /// What the job has cost, this run included.
    pub fn cost_of_the_job(&self) -> JobCost {
        JobCost::of(self.timeline).after(self.plan.earlier_cost)
    }

    /// The outcome, on one line.
    pub fn title(&self) -> String {
        if self.has_failed {
            return format!("{}: {NO_PULL}", Outcome::Error);
        }
        markdown::title(self.timeline)
    }

    /// The title and the links, on one line.
    pub fn headline(&self) -> String {
        format!(
            "**{}** {}",
            escape::markdown_inline(&self.title()),
            self.next_steps()
        )
    }

    /// The whole report, with the size limit and the chart that `page` asks for. It leads with the
    /// links and the warnings.
    pub fn render(&self, page: Page) -> String {
        let mut lead = self.links_and_warnings();
        if self.has_failed {
            lead = format!("❌ **{NO_PULL}** {lead}");
        }
        markdown::render(
            self.timeline,
            Page {
                lead: &lead,
                ..page
            },
        )
    }

    /// What to do next and where things are, followed by what has not reached GitHub.
    pub fn links_and_warnings(&self) -> String {
        let mut text = self.next_steps();
        let warnings = self.warnings.text();
        if !warnings.is_empty() {
            text += "\n\n**Not everything reached GitHub:**\n\n";
            text += &escape::block(&text::head(&warnings, MAX_WARNINGS_BYTES));
        }
        text
    }

    /// The page of the workflow run.
    pub fn run_url(&self) -> String {
        self.workflow.run_url()
    }

    /// The step's outputs, except for `run-dir`, which the caller fills in.
    pub fn outputs(&self) -> Outputs {
        // How well finished work is supported: `proven`, `checked` or `reviewed`.
        let evidence = self.summary.evidence;
        let (outcome, reason) = if self.has_failed {
            (Outcome::Error, NO_PULL)
        } else {
            (self.summary.outcome, self.summary.reason.as_str())
        };
        // A script may merge on a count of 0, so a step that failed gives none.
        let open_points = if self.has_failed {
            String::new()
        } else {
            open_points(self.timeline).len().to_string()
        };
        let issue_url = self
            .links
            .issue_url
            .as_ref()
            .or(self.links.report_url.as_ref());
        let cost = JobCost::of(self.timeline);
        Outputs {
            cost_usd: cost.usd.map(|usd| format!("{usd:.4}")).unwrap_or_default(),
            tokens: cost.tokens.to_string(),
            outcome: outcome.to_string(),
            reason: reason.into(),
            reply: self
                .timeline
                .reply()
                .map(ToString::to_string)
                .unwrap_or_default(),
            evidence: evidence
                .map(|evidence| evidence.to_string())
                .unwrap_or_default(),
            open_points,
            branch: self.branch().unwrap_or_default().to_owned(),
            pull_request_url: self.links.pull_url.clone().unwrap_or_default(),
            issue_url: issue_url.cloned().unwrap_or_default(),
            check_run_url: self.links.check_url.clone().unwrap_or_default(),
            run_dir: String::new(),
        }
    }

    /// What to do next, and where things are.
    fn next_steps(&self) -> String {
        let mut sentences: Vec<String> = Vec::new();
        if self.plan.settings.dry_run {
            sentences.push("This is a dry run: nothing was pushed or posted.".into());
        }
        // These end a run that only checked somebody else's work, and found problems. Gates are the
        // conditions that the work has to meet.
        if matches!(
            self.status,
            DisplayStatus::CheckFailed | DisplayStatus::CheckNeutral
        ) {
            sentences.push(
                "**Next: look at the open points and the gates below before you merge.**".into(),
            );
        }
        if let Some(url) = &self.links.issue_url {
            sentences.push(format!("**Next: {QUESTION_LINK}({url}).**"));
        }
        if let Some(url) = &self.links.report_url {
            sentences.push(format!("[Read the reply]({url})."));
        }
        if let Some(url) = &self.links.pull_url {
            sentences.push(format!("**Next: [review the pull request]({url}).**"));
        } else if let Some(branch) = self.branch() {
            let url = self.workflow.compare_url(self.target(), branch);
            sentences.push(format!(
                "The work is on {} ([compare]({url})).",
                escape::span(branch)
            ));
        }
        let url = self.workflow.run_url();
        sentences.push(if self.links.has_artifact {
            format!("[The run]({url}) has the full report and the patch, as an artifact.")
        } else {
            format!("[The run]({url}) has no artifact: the report and the patch are at the step's `run-dir` output.")
        });
        sentences.join(" ")
    }
}

/// A plain page of at most `limit` bytes.
pub fn within<'a>(limit: usize) -> Page<'a> {
    Page {
        limit: Some(limit),
        ..Page::default()
    }
}
