//! Ends everything that runs, and saves the work. This happens on every way out.

use std::time::Duration;

use anyhow::{Context, Result};

use super::{Parts, Supervisor};
use crate::{
    blocking,
    model::{Commit, Event, Outcome, Saved, TreeState},
    process::reaper,
    repo::{Repo, secret_scan::SecretScanner},
};

pub const PATCH: &str = "work.patch";
/// The runner allows 7.5 seconds after a cancel, and the reports need their part.
const TIME_AFTER_CANCEL: Duration = Duration::from_millis(5000);
/// A turn answers a stop sooner than this, unless it is still copying the checkout.
const STOP_WAIT: Duration = Duration::from_millis(2500);

/// Takes the work off the machine. A FINISH waits for it.
pub trait Deliver: Send + Sync {
    fn deliver(&self, repo: &Repo, work: &TreeState, outcome: Outcome) -> Result<()>;
}

impl Supervisor<'_> {
    /// `gated` is the work that the gates saw, if the run ended between turns.
    pub(super) fn save(&mut self, gated: Option<TreeState>, outcome: Outcome) {
        self.wake_at = None;
        let mut tasks = std::mem::take(&mut self.tasks);
        let (turn, cancel) = (self.turns.stop(), self.cancel.clone());
        let check_was_cut_short = self.inspected.is_some() && outcome != Outcome::Finish;
        self.spawn(|parts| async move {
            let saving = async {
                tasks.shutdown().await;
                if let Some(turn) = turn {
                    tokio::time::timeout(STOP_WAIT, turn).await.ok();
                }
                reaper::kill_orphans().await;
                let parts = parts.clone();
                blocking(move || parts.save(gated, check_was_cut_short, outcome)).await
            };
            let too_late = async {
                cancel.cancelled().await;
                tokio::time::sleep(TIME_AFTER_CANCEL).await;
            };
            let saved = tokio::select! {
                saved = saving => saved,
                () = too_late => Err(anyhow::anyhow!("the run was cancelled, and time ran out")),
            };
            Ok(Event::Saved(saved.unwrap_or_else(|error| Saved {
                work: parts.repo.last_seen().unwrap_or_default(),
                problem: Some(parts.redactor.clean_error(&error)),
                ..Saved::default()
            })))
        });
    }
}

impl Parts {
    fn save(
        &self,
        gated: Option<TreeState>,
        check_was_cut_short: bool,
        outcome: Outcome,
    ) -> Result<Saved> {
        let repo = &self.repo;
        let mut problems = Vec::new();
        let work = match gated {
            Some(work) => {
                if check_was_cut_short {
                    problems.extend(self.inspector.undo_leftovers(&work).err());
                }
                work
            }
            None => repo.capture().or_else(|error| {
                problems.push(error.context("only an earlier state of the work is saved"));
                repo.last_seen().context("the checkout could not be read")
            })?,
        };
        // Each way of saving is tried, whatever became of the other.
        let patch = SecretScanner::new(repo, &self.redactor).and_then(|scanner| {
            scanner.write_patch(&repo.start_tree, &work.tree, &self.run_dir.join(PATCH))
        });
        problems.extend(patch.err());
        problems.extend(
            self.delivery
                .as_ref()
                .and_then(|delivery| delivery.deliver(repo, &work, outcome).err()),
        );

        let objects = repo.objects()?;
        let changes = objects.changes(&repo.start_tree, &work.tree)?;
        let mut commits = Vec::new();
        for id in objects.readable_commits(&repo.base, &work.head) {
            let subject = self.redactor.clean(&objects.subject(&id)?).one_line(200);
            commits.push(Commit { id, subject });
        }
        let problems: Vec<_> = problems
            .iter()
            .map(|problem| format!("{problem:#}"))
            .collect();
        Ok(Saved {
            changed_files: changes
                .iter()
                .map(|change| self.redactor.redact(&change.name()))
                .collect(),
            commits,
            work,
            problem: (!problems.is_empty()).then(|| self.redactor.clean(&problems.join("\n"))),
        })
    }
}
