//! What the reports say beyond the timeline: the next step, the links, and the marker.

use std::sync::PoisonError;

use super::Publication;
use crate::{
    github::{
        api::query,
        marker::{Approvable, Marker},
    },
    report::{
        DisplayStatus,
        markdown::{self, Page},
    },
    text::{self, escape},
};

impl Publication<'_> {
    pub(super) fn page(&self, page: Page) -> String {
        let problems = self
            .github
            .problems
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .join("\n");
        let problems = if problems.is_empty() {
            problems
        } else {
            format!(
                "\n\n**Not everything reached GitHub:**\n\n{}",
                escape::block(&text::head(&problems, 4000))
            )
        };
        let lead = format!("{} {}{problems}", page.lead, self.links());
        markdown::render(
            self.timeline,
            Page {
                lead: lead.trim_start(),
                ..page
            },
        )
    }

    pub(super) fn news(&self) -> String {
        format!(
            "**{}** {}",
            escape::markdown_inline(&markdown::title(self.timeline)),
            self.links()
        )
    }

    /// The next step, and where things are.
    fn links(&self) -> String {
        let (workflow, outputs, marker) = (
            &self.github.workflow,
            &self.outputs,
            &self.assignment.marker,
        );
        let in_url = |branch: &str| query(branch).replace("%2F", "/");
        let compare = workflow.url(&format!(
            "compare/{}...{}",
            in_url(&marker.target),
            in_url(&outputs.branch)
        ));
        let mut links = Vec::new();
        if self.assignment.settings.dry_run {
            links.push("This is a dry run: nothing was pushed or posted.".into());
        }
        if matches!(
            self.verdict,
            DisplayStatus::CheckFailed | DisplayStatus::CheckNeutral
        ) {
            links.push(
                "**Next: look at the gates and the findings below before you merge.**".into(),
            );
        }
        if !outputs.issue_url.is_empty() {
            links.push(format!(
                "**Next: [answer the question]({}).**",
                outputs.issue_url
            ));
        }
        if !outputs.pull_request_url.is_empty() {
            links.push(format!(
                "**Next: [review the pull request]({}).**",
                outputs.pull_request_url
            ));
        } else if !outputs.branch.is_empty() {
            links.push(format!(
                "The work is on {} ([compare]({compare}?expand=1)).",
                escape::span(&outputs.branch)
            ));
        }
        links.push(match self.has_artifact {
            true => format!("[The run]({}) has the full report and the patch, as an artifact.", workflow.run_url()),
            false => format!(
                "[The run]({}) has no artifact: the report and the patch are at the step's `run-dir` output.",
                workflow.run_url()
            ),
        });
        links.join(" ")
    }

    fn approvable(&self) -> Option<Approvable> {
        let pushed = self.pushed.as_ref().filter(|pushed| pushed.is_whole)?;
        let gates = self.ending.follow_up.as_ref()?.approvable.clone();
        (!gates.is_empty()).then(|| Approvable {
            tree: pushed.tree.clone(),
            gates,
        })
    }

    pub(super) fn how_to_answer(&self) -> String {
        let approval = self.approvable().map(|approvable| {
            let gates: Vec<_> = approvable
                .gates
                .iter()
                .map(|gate| format!("“{}”", gate.title()))
                .collect();
            format!(
                ", or `/foreman approve` to waive {} for exactly this work",
                gates.join(" and ")
            )
        });
        format!(
            "**To go on, comment `/foreman` and your answer**{}.",
            approval.unwrap_or_default()
        )
    }

    pub(super) fn marker(&self) -> Marker {
        Marker {
            branch: Some(self.outputs.branch.clone()).filter(|branch| !branch.is_empty()),
            approvable: self.approvable(),
            pauses: self
                .ending
                .follow_up
                .as_ref()
                .is_some_and(|follow_up| follow_up.pauses_schedule),
            ..self.assignment.marker.clone()
        }
    }
}

pub(super) fn within<'a>(limit: usize) -> Page<'a> {
    Page {
        limit: Some(limit),
        ..Page::default()
    }
}
