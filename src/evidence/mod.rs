//! Checks a tree: runs `verify`, looks for findings, tries the proof, and briefs the verifier.

mod copy;
mod findings;
mod locations;
mod proof;
mod syntax;
pub mod verifier;
mod verify;

use std::{collections::BTreeSet, path::PathBuf, sync::Arc, time::SystemTime};

use anyhow::Result;
use tokio::sync::OnceCell;

pub use self::copy::WorkingCopy;
use crate::{
    model::{Exit, Inspection, TreeState, TurnId},
    observe::AgentInstructions,
    process::ExecEnv,
    repo::{
        Repo,
        secret_scan::SecretScanner,
        submodules::{self, Unshared},
    },
    secrets::Redactor,
    settings::Settings,
    util::blocking,
};

pub struct Inspector {
    repo: Arc<Repo>,
    settings: Settings,
    rules: AgentInstructions,
    /// Runs `verify`.
    exec: ExecEnv,
    redactor: Redactor,
    /// Where the changes that `verify` made are kept after they are undone.
    run_dir: PathBuf,
    /// The patch of what the user had not committed at the start.
    backup: Option<PathBuf>,
    started: SystemTime,
    unshared_at_start: BTreeSet<Unshared>,
    verify_at_base: OnceCell<Option<Exit>>,
}

impl Inspector {
    pub fn new(
        repo: Arc<Repo>,
        settings: &Settings,
        rules: &AgentInstructions,
        exec: &ExecEnv,
        redactor: &Redactor,
        run_dir: PathBuf,
    ) -> Self {
        Self {
            backup: None,
            started: SystemTime::now(),
            unshared_at_start: submodules::unshared(&repo),
            repo,
            settings: settings.clone(),
            rules: rules.clone(),
            exec: exec.clone(),
            redactor: redactor.clone(),
            run_dir,
            verify_at_base: OnceCell::new(),
        }
    }

    /// A worker may run `git reset --hard` on changes that exist nowhere else.
    pub fn back_up_uncommitted(&mut self) -> Result<()> {
        let repo = &self.repo;
        let committed = repo.objects()?.tree_of(&repo.base)?;
        if committed == repo.start_tree {
            return Ok(());
        }
        let mut path = self.run_dir.join("start.patch");
        // The run directory may be shared, and a redacted patch could not bring a key back.
        if SecretScanner::new(repo, &self.redactor)?.scrub(&committed, &repo.start_tree)?
            != repo.start_tree
        {
            path = tempfile::Builder::new()
                .prefix("foreman-start-")
                .suffix(".patch")
                .tempfile_in(&repo.checkout.git_dir)?
                .keep()?
                .1;
        }
        repo.store
            .write_patch(&committed, &repo.start_tree, self.backup.insert(path))
    }

    /// Looks for findings in `work`, and runs `verify` on it. The checkout must hold that work.
    pub async fn inspect(self: &Arc<Self>, turn: TurnId, work: &TreeState) -> Result<Inspection> {
        let (this, inspected) = (self.clone(), work.clone());
        let mut findings = blocking(move || findings::find(&this, &inspected)).await?;
        let wanted = work.files > 0 || self.settings.allow_no_changes;
        let verify = match self.settings.verify.as_deref().filter(|_| wanted) {
            Some(command) => Some(self.verify(command, work).await?),
            None => None,
        };
        if let Some(run) = verify.as_ref().filter(|run| !run.exit.passed()) {
            findings.extend(locations::find(
                &self.repo,
                &work.tree,
                &run.output,
                &self.redactor,
            )?);
        }
        Ok(Inspection {
            turn,
            tree: work.tree.clone(),
            verify,
            findings,
        })
    }
}
