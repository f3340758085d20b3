//! Saves the work at the end of a run, whatever the outcome: as patches, and by pushing it.
//!
//! The work in the checkout becomes `work.patch` in the run's directory. Work that the agent left
//! elsewhere, such as in a stash or on another branch, gets a patch each. If the run has a
//! *delivery*, as in the GitHub Action, the work is then pushed.
//!
//! The small files come first, and then everything is saved and pushed at once. After a cancel,
//! GitHub's runner promises only a few seconds, so the small files are pushed on their own. The rest
//! follows if the action's post step keeps the job alive for that. A step that fails is noted in the
//! report, and the others go on.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use tokio_util::sync::CancellationToken;

use super::{
    context::{DeliveryOrder, RunContext},
    patches::{self, Extent, WantedPatch},
    save_report::SaveReport,
};
use crate::{
    clock,
    model::{Event, Outcome, TreeState},
    policy::SaveOrder,
    process::{interruptible, reaper},
    repo::{Capture, Care, EnvSecrets, Omission, SMALL_FILE_BYTES, elsewhere::WorkElsewhere},
    report::PATCH_FILE,
    util::blocking,
};

/// How long saving may go on after a cancel. GitHub's runner waits 7.5 seconds before its next
/// signal (`ProcessInvoker.cs` in actions/runner), and the reports need their part of that.
const TIME_AFTER_CANCEL: Duration = Duration::from_secs(5);
/// The same, if the post step waits. It does so for a minute longer, which is left for the reports.
const TIME_WITH_A_POST_STEP: Duration = Duration::from_secs(90);

/// The saving of one run's work. `order` has the run's outcome, and the work that was checked, if
/// any.
struct Saver {
    context: Arc<RunContext>,
    order: SaveOrder,
    cancel: CancellationToken,
    /// Cancelled when the time after a cancel has run out.
    out_of_time: CancellationToken,
    /// The report is filled step by step, so that it says what was saved even if time runs out.
    report: Mutex<SaveReport>,
}

/// The work in the checkout, and the work in other places such as stashes and branches.
struct AllWork {
    checkout: Capture,
    elsewhere: Vec<WorkElsewhere>,
}

/// Waits for `stop_all`, which stops the agent and the other tasks, and then saves. A failure is
/// part of the `Saved` event, since the run must end.
pub(super) async fn save(
    context: Arc<RunContext>,
    order: SaveOrder,
    stop_all: impl Future<Output = ()>,
    cancel: CancellationToken,
) -> Result<Event> {
    let saver = Arc::new(Saver {
        context,
        order,
        cancel: cancel.clone(),
        out_of_time: CancellationToken::new(),
        report: Mutex::default(),
    });
    let saving = async {
        stop_all.await;
        // A server or a watcher that the agent left running could still be changing files.
        reaper::kill_orphans().await;
        // The worker may have left a worktree there.
        saver.context.inspector.restore_the_workers_home();
        save_all(&saver).await
    };
    let too_late = async {
        cancel.cancelled().await;
        let time = if saver.context.may_outlast_a_cancel {
            TIME_WITH_A_POST_STEP
        } else {
            TIME_AFTER_CANCEL
        };
        clock::sleep_until(clock::now() + time).await;
        saver.out_of_time.cancel();
    };
    let result = tokio::select! {
        result = saving => result,
        () = too_late => Err(anyhow!("the run was cancelled, and time ran out")),
    };
    let mut report = saver.report().clone();
    report.add_problem(result);
    Ok(Event::Saved(report.into_record(&saver.context)))
}

/// Saves the small files, and then everything. If there are large files and they cannot be saved,
/// the small ones are delivered without them.
async fn save_all(saver: &Arc<Saver>) -> Result<()> {
    let small = blocking(on(saver, Saver::write_small_patches)).await?;
    let outcome = saver.order.outcome;
    let deliver_small =
        |outcome, limit| on(saver, move |saver| saver.deliver(&small, outcome, limit));
    if !saver.report().has_large_files() {
        return blocking(deliver_small(outcome, None)).await;
    }
    let save_whole = on(saver, move |saver| saver.save_whole(outcome, &saver.cancel));
    match interruptible(&saver.cancel, save_whole).await {
        Ok(()) => return Ok(()),
        Err(error) if saver.cancel.is_cancelled() => tracing::debug!("{error:#}"),
        Err(error) => saver.report().add_problem(Err(error)),
    }
    let is_cancelled = saver.cancel.is_cancelled();
    let has_time_for_the_rest = is_cancelled && saver.context.may_outlast_a_cancel;
    // The cancel may have come during the saving. There is then no time for a hook or for
    // signatures, and the rest could not follow a signed copy onto its branch.
    let outcome = if is_cancelled {
        Outcome::Cancelled
    } else {
        outcome
    };
    let delivered = blocking(deliver_small(outcome, Some(SMALL_FILE_BYTES))).await;
    if !has_time_for_the_rest {
        return delivered;
    }
    saver.context.repo().stop_hurrying();
    let save_the_rest = |saver: &Saver| saver.save_whole(Outcome::Cancelled, &saver.out_of_time);
    // This delivers the small files too, so an earlier failure matters only if it fails as well.
    let saved = blocking(on(saver, save_the_rest)).await;
    saved.inspect_err(|_| saver.report().add_problem(delivered))
}

/// Wraps `step` as a closure that owns the saver, so that it can run on another thread.
fn on<T>(
    saver: &Arc<Saver>,
    step: impl FnOnce(&Saver) -> Result<T> + Send + 'static,
) -> impl FnOnce() -> Result<T> + Send + 'static {
    let saver = saver.clone();
    move || step(&saver)
}

impl Saver {
    /// Writes every patch without its large files, which is quick, and returns the work that it
    /// found.
    fn write_small_patches(&self) -> Result<AllWork> {
        // The agent may have deleted or damaged `.git`, and the run's directory in it.
        let repaired = self.context.session.repair(&self.context.redactor);
        self.report().add_problem(repaired);
        let all = self.gather(Care::SmallFiles)?;
        self.write_patches(&all, Extent::SmallFiles)?;
        // Losses are what the user had at the start, and the checkout now lacks. Without this list
        // the work is still saved, so a failure is only a warning.
        match self.context.session.losses(&all.checkout.work) {
            Ok(losses) => self.report().losses = losses,
            Err(error) => tracing::warn!("cannot tell whether your own files are whole: {error:#}"),
        }
        Ok(all)
    }

    /// Writes the patches again with their large files, and delivers all of the work.
    ///
    /// After an error, the small files are still to be delivered. `stop` cuts it short.
    fn save_whole(&self, outcome: Outcome, stop: &CancellationToken) -> Result<()> {
        let all = self.gather(Care::Exact)?;
        self.write_patches(&all, Extent::Everything(stop))?;
        let delivered = self.deliver(&all, outcome, None);
        // A push that a cancel cut short is worth trying again with the small files. One that
        // failed for another reason is only reported.
        if stop.is_cancelled() {
            return delivered;
        }
        self.report().add_problem(delivered);
        Ok(())
    }

    /// Finds all the work that there is to save. `care` says whether large files are read: they are
    /// with `Exact`.
    fn gather(&self, care: Care) -> Result<AllWork> {
        // The keeper reads the work into git trees, and remembers its earlier states.
        let keeper = &self.context.session.keeper;
        let checkout = self.work_in_checkout(care)?;
        // With no worker, whatever is new in a stash or on a branch is the user's own doing.
        if !self.context.start.mode.allows_worker() {
            let elsewhere = Vec::new();
            return Ok(AllWork {
                checkout,
                elsewhere,
            });
        }
        let found = keeper
            .elsewhere(&checkout.work, care)
            .and_then(|mut found| {
                // Work that the agent made and then undid may be the best that a failed run has.
                if self.order.outcome != Outcome::Finish {
                    found.extend(keeper.undone(&checkout.work, &found)?);
                }
                Ok(found)
            });
        // The work in the checkout matters most, and is saved even if this search fails.
        let elsewhere = found.unwrap_or_else(|error| {
            tracing::warn!("cannot look for work in stashes and branches: {error:#}");
            Vec::new()
        });
        Ok(AllWork {
            checkout,
            elsewhere,
        })
    }

    /// The work in the checkout. If it has been checked, exactly that state is saved, whatever has
    /// changed since.
    fn work_in_checkout(&self, care: Care) -> Result<Capture> {
        let repo = self.context.repo();
        if let Some(work) = &self.order.work {
            let mut left_out = repo.last_seen().unwrap_or_default().left_out;
            // The checked work has its large files, even if a later, quicker reading left them out.
            left_out.retain(|file| file.why != Omission::TooLarge);
            let work = work.clone();
            return Ok(Capture { work, left_out });
        }
        // If the checkout cannot be read, the last state that was seen is better than nothing. The
        // pass for the large files needs no such fallback, since the small ones are saved by then.
        let captured = self.context.session.keeper.capture(care);
        self.context.secret_watch.search(EnvSecrets::QUICK);
        captured.or_else(|error| {
            anyhow::ensure!(care != Care::Exact, error);
            let problem = error.context("only an earlier state of the work is saved");
            self.report().add_problem(Err(problem));
            repo.last_seen().context("the checkout could not be read")
        })
    }

    /// Writes a patch for each piece of work. One that cannot be written is noted, and is no reason
    /// to hold back the delivery.
    fn write_patches(&self, all: &AllWork, extent: Extent) -> Result<()> {
        let context = &self.context;
        let mut wanted = vec![WantedPatch {
            name: PATCH_FILE.to_owned(),
            place: None,
            work: &all.checkout.work,
        }];
        for (index, found) in all.elsewhere.iter().enumerate() {
            let kind: &str = (&found.place).into();
            let name = format!("{kind}-{}", index + 1);
            // The store is Foreman's own git directory, which keeps a copy with no secret masked.
            let kept = patches::keep_in_store(context, &name, &found.work);
            self.report().add_problem(kept);
            wanted.push(WantedPatch {
                name: format!("{name}.patch"),
                place: Some(found.place.clone()),
                work: &found.work,
            });
        }
        let mut patches = Vec::new();
        for patch in wanted {
            match patches::write(context, patch, extent) {
                Ok(patch) => patches.push(patch),
                Err(error) if extent.is_interrupted() => return Err(error),
                Err(error) => self.report().add_problem(Err(error)),
            }
        }
        let mut report = self.report();
        let mut checkout = all.checkout.clone();
        checkout
            .left_out
            .extend(all.elsewhere.iter().flat_map(|it| it.left_out.clone()));
        report.checkout = Some(checkout);
        report.patches = patches;
        Ok(())
    }

    /// Pushes the work, if the run has a delivery. Files over `max_file_bytes` are left out.
    fn deliver(&self, all: &AllWork, outcome: Outcome, max_file_bytes: Option<u64>) -> Result<()> {
        let Some(delivery) = &self.context.delivery else {
            return Ok(());
        };
        let instead = self.only_work(all);
        let work = match instead {
            Some(found) => self.with_its_own_merges(&found.work)?,
            None => all.checkout.work.clone(),
        };
        delivery.deliver(&DeliveryOrder {
            repo: self.context.repo(),
            redactor: &self.context.redactor,
            work: &work,
            outcome,
            title: self.order.title.as_deref(),
            max_file_bytes,
            run_dir: &self.context.session.dir,
        })?;
        self.report().delivered_instead = instead.map(|found| found.place.clone());
        Ok(())
    }

    /// The work to deliver in place of the checkout's, if the run did not finish and the agent left
    /// nothing new there. A resumed run then goes on from it.
    fn only_work<'a>(&self, all: &'a AllWork) -> Option<&'a WorkElsewhere> {
        if self.order.outcome == Outcome::Finish || all.checkout.work.has_new_changes() {
            return None;
        }
        // Work that was kept beats work that was discarded, and then the most files win. The list
        // is reversed because `max_by_key` takes the last of equals.
        let found = all.elsewhere.iter().rev();
        found.max_by_key(|it| (!it.place.is_discarded(), it.work.files))
    }

    /// The work `found` elsewhere, which has the files that the run began with and its own changes,
    /// made to agree with its history on what the checkout has merged of the base since.
    fn with_its_own_merges(&self, found: &TreeState) -> Result<TreeState> {
        let (repo, mut work) = (self.context.repo(), found.clone());
        let objects = repo.objects()?;
        work.merged
            .take_if(|merged| !objects.has_in_history(&found.head, merged));
        if work.merged.is_some() {
            let changes = objects.changes(&repo.opened.tree, &found.tree)?;
            work.tree = repo
                .store
                .with_changes(&repo.tree_before_this_run()?, &changes)?;
        }
        Ok(work)
    }

    fn report(&self) -> MutexGuard<'_, SaveReport> {
        self.report.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
