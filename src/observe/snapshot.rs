//! Puts the job, the work and the activity of the worker (the coding agent) into one bounded text,
//! the *snapshot*. The *job* says what to do, and the *work* is what has changed since the start.
//!
//! It is all that the *judge*, the model that answers yes/no questions about a run, gets to see.
//! One is made for each assessment, while the worker runs and after its turns. Each part stands in
//! a tag of its own, and the tags' names tell what the worker only claims from what Foreman has
//! checked.

use std::sync::Arc;

use anyhow::Result;

use super::{diff::Diff, instructions::AgentInstructions};
use crate::{
    model::{Answers, TreeId, TreeState},
    policy::{JOB_SHOWN_TO_THE_JUDGE, RecentActivity},
    repo::Repo,
    secrets::{Redacted, Redactor},
    text,
};

/// The most bytes that a judge is sent about a run.
pub const SNAPSHOT_BUDGET: usize = 24_000;
/// The most *findings* that a snapshot lists. Each is a fault that Foreman's checks found in the
/// work, such as a skipped test.
const MAX_FINDINGS: usize = 10;
const PART_OF_THE_JOB: &str = "(Only the start and the end of this long job are shown. The worker has all \
    of it, and the middle may call for work that these parts do not explain.)\n";

/// A run at one moment, as the judge is to see it.
pub struct Snapshot {
    job: Redacted,
    /// The text of `AGENTS.md` and the files like it that apply to the work.
    rules: Redacted,
    /// What the worker and the checks have done lately.
    recent: Arc<RecentActivity>,
    work: TreeState,
    /// The worker's commits, each on a line with its id and its subject.
    commits: String,
    diff: Diff,
}

impl Snapshot {
    /// Reads the commits and the changes of `work`, and removes the secrets from all text.
    pub fn new(
        job: &str,
        rules: &AgentInstructions,
        recent: Arc<RecentActivity>,
        repo: &Repo,
        work: &TreeState,
        redactor: &Redactor,
    ) -> Result<Self> {
        let objects = repo.objects()?;
        let mut commits = String::new();
        for id in repo.own_commits(&objects, &work.head) {
            // A subject is cut to 120 bytes.
            let subject = redactor.clean(&objects.subject(&id)?).one_line(120);
            commits += &format!("{} {subject}\n", id.short());
        }
        let changes = repo.work_in(&objects, &work.tree)?;
        Ok(Self {
            job: redactor.clean(job),
            rules: redactor.clean(&rules.for_changes(&changes)),
            recent,
            work: work.clone(),
            commits,
            diff: Diff::new(&objects, &changes, redactor, SNAPSHOT_BUDGET)?,
        })
    }

    /// Renders the snapshot in at most `budget` bytes.
    ///
    /// Each part has a share, and the diff gets all that they leave. What the diff leaves goes to
    /// the rules.
    pub fn render(&self, budget: usize) -> String {
        let percent = |share: usize| budget * share / 100;
        let recent = &self.recent;
        let reply = recent.reply.as_deref().unwrap_or_default();
        let job = section(
            "job",
            &job_excerpt(&self.job, percent(20).min(JOB_SHOWN_TO_THE_JUDGE)),
        );
        let parts = [
            section("status", &self.status()),
            section(
                "supervisor_history",
                &text::tail(&recent.decisions(), percent(4)),
            ),
            section("previous_assessment", &self.previous_assessment()),
            section(
                "worker_activity_claims",
                &text::tail(&recent.activity(), percent(15)),
            ),
            section(
                "worker_final_reply_claims",
                &text::truncate_middle(reply, percent(6)),
            ),
            section(
                "checks_run_by_supervisor",
                &text::truncate_middle(&self.checks(), percent(8)),
            ),
            section("commits", &text::tail(&self.commits, percent(4))),
        ]
        .concat();
        // An empty section has no tags, so they are measured around one character.
        let diff_tags = section("diff", ".").len();
        let taken = job.len() + self.rules_section(percent(13)).len() + parts.len() + diff_tags;
        let room = budget.saturating_sub(taken);
        let diff = self.diff.render(room);
        let rules = self.rules_section(percent(13) + room.saturating_sub(diff.len()));
        let all = [job, rules, parts, section("diff", &diff)].concat();
        // A very small budget cannot even hold the tags and the status.
        text::head(&all, budget).into_owned()
    }

    fn rules_section(&self, limit: usize) -> String {
        section("repository_rules", &self.rules.truncate_middle(limit))
    }

    /// Says whether the worker is still at it, and how large the work is.
    fn status(&self) -> String {
        let recent = &self.recent;
        let (files, commits) = (
            text::count(self.work.files, "file"),
            text::count(self.work.commits, "commit"),
        );
        let size = format!("{files} changed, {commits}.");
        // With no turn, Foreman is only checking work that was there already.
        if recent.turns == 0 {
            return format!("No worker is running: the work is presented as complete. {size}");
        }
        let state = if recent.reply.is_some() {
            "has ended its turn"
        } else {
            "is still working"
        };
        // Each new worker, with a conversation of its own, is one attempt.
        format!(
            "The worker {state}. Attempt {}, turn {}, {} since the start. {size}",
            recent.workers,
            recent.turns,
            text::duration(recent.elapsed_ms),
        )
    }

    /// The judge's own last answers, each as a question's id and the probability of a yes.
    fn previous_assessment(&self) -> String {
        let answers = self.recent.answers.iter().flat_map(Answers::known);
        let answers: Vec<_> = answers
            .map(|(id, probability)| format!("{id} {probability:.2}"))
            .collect();
        answers.join(", ")
    }

    /// The latest results of the verifier (a second agent that reviews the work), of the search for
    /// findings, and of `verify`, the user's command that must pass.
    fn checks(&self) -> String {
        let mut lines = Vec::new();
        if let Some(ended) = &self.recent.verifier_run
            && let Some(verdict) = &ended.verdict
        {
            let result = if verdict.pass {
                "passed it"
            } else {
                "rejected it"
            };
            lines.push(format!(
                "{}, an independent verifier {result}.",
                self.which_work(&ended.tree)
            ));
            lines.extend(
                verdict
                    .findings
                    .iter()
                    .map(|finding| format!("- {finding}")),
            );
        }
        if let Some(inspection) = &self.recent.inspection {
            let which_work = self.which_work(&inspection.tree);
            for finding in inspection.findings.iter().take(MAX_FINDINGS) {
                lines.push(format!("{which_work}: {finding}"));
            }
            lines.extend(text::and_more(inspection.findings.len(), MAX_FINDINGS));
            if let Some(run) = &inspection.verify {
                lines.push(format!(
                    "{which_work}, {run} Its output ends:\n{}",
                    run.output
                ));
            }
        }
        lines.join("\n")
    }

    /// Says whether a check of the tree `checked` was one of the work as it is.
    fn which_work(&self, checked: &TreeId) -> &'static str {
        if *checked == self.work.tree {
            "On this work"
        } else {
            "On an earlier state of the work"
        }
    }
}

/// The `job` in at most `limit` bytes. If that is only a part, it begins by saying so.
pub fn job_excerpt(job: &str, limit: usize) -> String {
    if job.len() <= limit {
        return job.to_owned();
    }
    let ends = text::truncate_middle(job, limit.saturating_sub(PART_OF_THE_JOB.len()));
    format!("{PART_OF_THE_JOB}{ends}")
}

/// Wraps `content` in the tag `name`, as a part of a prompt. Empty content gives no section.
///
/// A closing tag in the content is defused, so that a worker cannot pass its own text off as
/// another part.
pub fn section(name: &str, content: &str) -> String {
    let content = content
        .trim_end()
        .replace(&format!("</{name}"), &format!("<\\{name}"));
    if content.is_empty() {
        content
    } else {
        format!("<{name}>\n{content}\n</{name}>\n")
    }
}
