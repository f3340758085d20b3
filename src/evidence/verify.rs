//! Runs the `verify` command.

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};

use super::{Inspector, WorkingCopy};
use crate::repo::secret_scan::SecretScanner;
use crate::{
    model::{Exit, TreeState, VerifyRun},
    process::{Captured, Child},
    util::blocking,
};

const OUTPUT_KEPT: usize = 6000;

impl Inspector {
    /// Runs it in the checkout, where the project's dependencies are.
    pub(super) async fn verify(
        self: &Arc<Self>,
        command: &str,
        work: &TreeState,
    ) -> Result<VerifyRun> {
        let began = Instant::now();
        let captured = self.run_in(command, &self.repo.checkout.root).await?;
        let took = began.elapsed();
        let (this, verified) = (self.clone(), work.clone());
        blocking(move || this.undo_leftovers(&verified)).await?;
        let at_base = match captured.exit {
            Exit::Code(0) | Exit::Hung => None,
            _ => {
                *self
                    .verify_at_base
                    .get_or_init(|| self.verify_at_base(command, work, took))
                    .await
            }
        };
        Ok(VerifyRun {
            exit: captured.exit,
            duration_ms: took.as_millis() as u64,
            output: self
                .redactor
                .clean(&captured.all.text())
                .trimmed()
                .tail(OUTPUT_KEPT),
            output_bytes: captured.all.total(),
            at_base,
        })
    }

    /// Only a help to the reader, so it may fail, and gets little more time than the real run took.
    async fn verify_at_base(
        self: &Arc<Self>,
        command: &str,
        work: &TreeState,
        took: Duration,
    ) -> Option<Exit> {
        let (this, tree) = (self.clone(), work.tree.clone());
        let copy = blocking(move || {
            let copy = this.copy()?;
            let repo = &this.repo;
            repo.store.undo(
                &repo.objects()?.changes(&repo.start_tree, &tree)?,
                &repo.start_tree,
                copy.path(),
            )?;
            Ok(copy)
        });
        let copy: WorkingCopy = copy.await.ok()?;
        let exit = self
            .run_in_copy(command, &copy, took * 3 + Duration::from_secs(30))
            .await
            .ok()?;
        Some(exit).filter(|exit| *exit != Exit::Hung)
    }

    async fn run_in(&self, command: &str, dir: &Path) -> Result<Captured> {
        let mut shell = self.exec.shell(command, dir);
        if dir != self.repo.checkout.root {
            // A shared build directory would let one tree's result stand for another's.
            shell.env_remove("CARGO_TARGET_DIR");
        }
        let mut child = Child::spawn(shell).context("cannot start `verify`")?;
        let captured = child
            .capture("", self.settings.idle_seconds.for_a_tool().duration())
            .await;
        child.end_with_descendants().await;
        Ok(captured)
    }

    pub(super) async fn run_in_copy(
        &self,
        command: &str,
        copy: &WorkingCopy,
        limit: Duration,
    ) -> Result<Exit> {
        match tokio::time::timeout(limit, self.run_in(command, copy.path())).await {
            Ok(captured) => Ok(captured?.exit),
            Err(_) => {
                crate::process::reaper::kill_orphans().await;
                Ok(Exit::Hung)
            }
        }
    }

    /// Puts the checkout back to `work`: what a check leaves behind is not the worker's work.
    pub fn undo_leftovers(&self, work: &TreeState) -> Result<()> {
        let repo = &self.repo;
        let now = repo.capture()?;
        let leftovers = repo.objects()?.changes(&work.tree, &now.tree)?;
        if leftovers.is_empty() {
            return Ok(());
        }
        // A person may have saved a file in the meantime, and that must not be lost.
        if self.exec.account.is_none() {
            let patch = (1..)
                .map(|number| self.run_dir.join(format!("leftovers-{number}.patch")))
                .find(|path| !path.exists());
            SecretScanner::new(repo, &self.redactor)?.write_patch(
                &work.tree,
                &now.tree,
                &patch.unwrap_or_default(),
            )?;
        }
        repo.store
            .undo(&leftovers, &work.tree, &repo.checkout.root)
            .context("cannot undo what `verify` left in the checkout")
    }
}
