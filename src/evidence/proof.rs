//! Fail-to-pass proof: with the new tests, `verify` fails without the change and passes with it.

use std::{
    fs,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;

use super::{Inspector, WorkingCopy, syntax};
use crate::{
    model::{Exit, Proof, TreeState},
    repo::Change,
    util::blocking,
};

/// The two runs, and the builds that a fresh copy needs first.
const RUNS_OF_TIME_NEEDED: u32 = 4;

impl Inspector {
    /// `verify_took` is how long it ran in the checkout.
    pub async fn prove(
        self: &Arc<Self>,
        work: &TreeState,
        verify_took: Duration,
        within: Duration,
    ) -> Proof {
        let result = if verify_took * RUNS_OF_TIME_NEEDED > within {
            Ok(Err("too little time was left"))
        } else {
            self.try_proof(work, Instant::now() + within).await
        };
        let (proven, detail) = match result {
            Ok(Ok(())) => (
                true,
                "Proven: with the same tests, it fails without the change.".into(),
            ),
            Ok(Err(why)) => (false, format!("Not proven: {why}.")),
            Err(error) => {
                tracing::warn!("no proof: {}", self.redactor.clean(&format!("{error:#}")));
                (
                    false,
                    "Not proven: the checkout could not be copied.".into(),
                )
            }
        };
        Proof {
            tree: work.tree.clone(),
            proven,
            detail,
        }
    }

    async fn try_proof(
        self: &Arc<Self>,
        work: &TreeState,
        end: Instant,
    ) -> Result<Result<(), &'static str>> {
        let command = self.settings.verify.as_deref().unwrap_or_default();
        let mut change = self
            .repo
            .objects()?
            .changes(&self.repo.start_tree, &work.tree)?;
        change.retain(|change| !syntax::is_test_path(&change.name()));
        if change.is_empty() {
            return Ok(Err("only tests changed"));
        }
        let this = self.clone();
        let copy = blocking(move || this.copy()).await?;
        let began = Instant::now();
        match self
            .run_in_copy(command, &copy, end.saturating_duration_since(began))
            .await?
        {
            Exit::Code(0) => {}
            Exit::Hung => return Ok(Err("it did not end in time in a copy of the checkout")),
            _ => {
                return Ok(Err(
                    "it does not pass in a copy of the checkout, which may lack a dependency",
                ));
            }
        }
        // Without the change it may well loop for ever.
        let patience = began.elapsed() * 3 + Duration::from_secs(30);
        let this = self.clone();
        let copy = blocking(move || this.take_out(&change, &copy).map(|()| copy)).await?;
        let limit = patience.min(end.saturating_duration_since(Instant::now()));
        Ok(match self.run_in_copy(command, &copy, limit).await? {
            Exit::Code(0) => Err("it also passes without the change"),
            Exit::Hung => Err("it did not end in time without the change"),
            exit if exit.is_missing_command() => Err("it cannot run at all without the change"),
            _ => Ok(()),
        })
    }

    /// Leaves the copy with the old code and the new tests, even those that share a file.
    fn take_out(&self, change: &[Change], copy: &WorkingCopy) -> Result<()> {
        self.fill(copy)?;
        self.repo
            .store
            .undo(change, &self.repo.start_tree, copy.path())?;
        let objects = self.repo.objects()?;
        let edited = |change: &&Change| {
            [change.old, change.new]
                .iter()
                .all(|side| side.is_some_and(|entry| entry.is_file()))
        };
        for change in change
            .iter()
            .filter(edited)
            .filter(|change| change.path.ends_with(b".rs"))
        {
            let texts = objects.text(change.old).zip(objects.text(change.new));
            if let Some(spliced) =
                texts.and_then(|(old, new)| syntax::with_rust_tests_of(&old, &new))
            {
                fs::write(copy.path().join(change.relative_path()), spliced)?;
            }
        }
        Ok(())
    }
}
