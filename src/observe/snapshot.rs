//! Puts the job, the work and the worker's activity into one bounded text.

use anyhow::Result;

use super::diff::Diff;
use crate::model::TreeId;
use crate::policy::RecentActivity;
use crate::{model::TreeState, repo::Repo, secrets::Redactor, text};
use std::sync::Arc;

pub const SNAPSHOT_BUDGET: usize = 24_000;

pub struct Snapshot {
    job: String,
    rules: String,
    recent: Arc<RecentActivity>,
    work: TreeState,
    commits: String,
    diff: Diff,
}

impl Snapshot {
    pub fn new(
        job: &str,
        rules: &str,
        recent: Arc<RecentActivity>,
        repo: &Repo,
        work: &TreeState,
        redactor: &Redactor,
    ) -> Result<Self> {
        let objects = repo.objects()?;
        let mut commits = String::new();
        for id in objects.readable_commits(&repo.base, &work.head) {
            commits += &format!(
                "{} {}\n",
                id.short(),
                redactor.clean(&objects.subject(&id)?).one_line(120)
            );
        }
        Ok(Self {
            job: redactor.clean(job).into(),
            rules: redactor.clean(rules).into(),
            recent,
            work: work.clone(),
            commits,
            diff: Diff::new(
                &objects,
                &objects.changes(&repo.start_tree, &work.tree)?,
                redactor,
                SNAPSHOT_BUDGET,
            )?,
        })
    }

    /// At most `budget` bytes. Each part has a share, and the diff gets all that they leave.
    pub fn render(&self, budget: usize) -> String {
        let share = |percent: usize| budget * percent / 100;
        let recent = &self.recent;
        let mut parts = [
            section("job", &text::truncate_middle(&self.job, share(20))),
            section(
                "repository_rules",
                &text::truncate_middle(&self.rules, share(13)),
            ),
            section("status", &self.status()),
            section(
                "supervisor_history",
                &text::tail(&recent.decisions(), share(4)),
            ),
            section("previous_assessment", &self.previous_assessment()),
            section(
                "worker_activity_claims",
                &text::tail(&recent.activity(), share(15)),
            ),
            section(
                "worker_final_reply_claims",
                &text::truncate_middle(recent.reply.as_deref().unwrap_or_default(), share(6)),
            ),
            section(
                "checks_run_by_supervisor",
                &text::truncate_middle(&self.checks(), share(8)),
            ),
            section("commits", &text::tail(&self.commits, share(4))),
        ]
        .concat();
        let frame = section("diff", ".").len();
        parts += &section(
            "diff",
            &self.diff.render(budget.saturating_sub(parts.len() + frame)),
        );
        text::head(&parts, budget).into_owned()
    }

    fn status(&self) -> String {
        let recent = &self.recent;
        let size = format!(
            "{} changed, {}.",
            text::count(self.work.files, "file"),
            text::count(self.work.commits, "commit")
        );
        if recent.turns == 0 {
            return format!("No worker is running: the work is presented as complete. {size}");
        }
        format!(
            "The worker {}. Attempt {}, turn {}, {} since the start. {size}",
            if recent.reply.is_some() {
                "has ended its turn"
            } else {
                "is still working"
            },
            recent.workers,
            recent.turns,
            text::duration(recent.elapsed_ms),
        )
    }

    fn previous_assessment(&self) -> String {
        let answers = self
            .recent
            .answers
            .iter()
            .flat_map(|answers| answers.known());
        answers
            .map(|(id, probability)| format!("{id} {probability:.2}"))
            .collect::<Vec<_>>()
            .join(", ")
    }

    fn checks(&self) -> String {
        let about = |tree: &TreeId| {
            if *tree == self.work.tree {
                "On this work"
            } else {
                "On an earlier state of the work"
            }
        };
        let mut lines = Vec::new();
        if let Some((found, verdict)) = self
            .recent
            .verifier_run
            .as_ref()
            .and_then(|found| Some((found, found.verdict.as_ref()?)))
        {
            let result = if verdict.pass {
                "passed it"
            } else {
                "rejected it"
            };
            lines.push(format!(
                "{}, an independent verifier {result}.",
                about(&found.tree)
            ));
            lines.extend(
                verdict
                    .findings
                    .iter()
                    .map(|finding| format!("- {finding}")),
            );
        }
        if let Some(inspection) = &self.recent.inspection {
            lines.extend(
                inspection
                    .findings
                    .iter()
                    .take(10)
                    .map(|finding| format!("{}: {finding}", about(&inspection.tree))),
            );
            lines.extend(inspection.verify.iter().map(|run| {
                format!(
                    "{}, {run} Its output ends:\n{}",
                    about(&inspection.tree),
                    run.output
                )
            }));
        }
        lines.join("\n")
    }
}

/// A named part of a prompt, which its content cannot close. Nothing, if there is no content.
pub fn section(name: &str, content: &str) -> String {
    match content.trim_end() {
        "" => String::new(),
        content => format!(
            "<{name}>\n{}\n</{name}>\n",
            content.replace(&format!("</{name}"), &format!("<\\{name}"))
        ),
    }
}
