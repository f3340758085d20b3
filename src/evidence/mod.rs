//! The checks that Foreman runs itself. They open the gates; a judge can only keep them shut.

mod copy;
pub mod findings;
mod locations;
mod proof;
mod syntax;
pub mod verifier;
mod verify;

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use anyhow::Result;
use bstr::BString;
use tokio::sync::OnceCell;

pub use self::copy::WorkingCopy;
use crate::{
    blocking,
    observe::Rules,
    process::Runner,
    repo::Repo,
    secrets::Redactor,
    settings::Settings,
    timeline::{Exit, Inspection, Work},
};

pub struct Inspector {
    repo: Arc<Repo>,
    settings: Settings,
    rules: Rules,
    /// Runs `verify`.
    runner: Runner,
    redactor: Redactor,
    /// Where the changes that `verify` made are kept after they are undone.
    run_dir: PathBuf,
    ignored_at_start: BTreeSet<BString>,
    unshared_at_start: BTreeSet<(String, String)>,
    verify_at_base: OnceCell<Option<Exit>>,
}

impl Inspector {
    pub fn new(
        repo: Arc<Repo>,
        settings: &Settings,
        rules: &Rules,
        runner: &Runner,
        redactor: &Redactor,
        run_dir: PathBuf,
    ) -> Result<Self> {
        Ok(Self {
            ignored_at_start: repo.ignored()?.into_iter().collect(),
            unshared_at_start: repo.unshared_in_submodules(),
            repo,
            settings: settings.clone(),
            rules: rules.clone(),
            runner: runner.clone(),
            redactor: redactor.clone(),
            run_dir,
            verify_at_base: OnceCell::new(),
        })
    }

    /// Looks for findings in `work`, and runs `verify` on it. The checkout must hold that work.
    pub async fn inspect(self: &Arc<Self>, turn: u64, work: &Work) -> Result<Inspection> {
        let (this, inspected) = (self.clone(), work.clone());
        let mut findings = blocking(move || findings::find(&this, &inspected)).await?;
        let wanted = work.files > 0 || self.settings.allow_no_changes;
        let verify = match self.settings.verify.as_deref().filter(|_| wanted) {
            Some(command) => Some(self.verify(command, work).await?),
            None => None,
        };
        if let Some(run) = verify.as_ref().filter(|run| !run.exit.passed()) {
            findings.extend(locations::find(&self.repo, &work.tree, &run.output)?);
        }
        Ok(Inspection { turn, tree: work.tree.clone(), verify, findings })
    }
}
