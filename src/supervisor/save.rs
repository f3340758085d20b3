//! Saves the work, as patches and by delivery. This happens on every way out.
//!
//! The small files come first. Large ones follow only as long as no cancel has come, since the
//! runner then allows a few seconds.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use tokio_util::sync::CancellationToken;

use super::{
    context::RunContext,
    deliver::DeliveryOrder,
    patches::{self, Extent},
    save_report::SaveReport,
};
use crate::{
    model::{Event, Outcome, TreeState},
    policy::SaveOrder,
    process::{interruptible, reaper},
    repo::{Capture, Care, Omission, SMALL_FILE_BYTES, elsewhere::WorkElsewhere},
    report::PATCH_FILE,
    util::blocking,
};

/// The runner allows 7.5 seconds after a cancel, and the reports need their part.
const TIME_AFTER_CANCEL: Duration = Duration::from_secs(5);

/// The saving of one run's work.
struct Saver {
    context: Arc<RunContext>,
    order: SaveOrder,
    cancel: CancellationToken,
    /// Filled step by step, so that it says what was saved even if time runs out.
    report: Mutex<SaveReport>,
}

/// The checkout's work, and that in other places.
struct AllWork {
    checkout: Capture,
    elsewhere: Vec<WorkElsewhere>,
}

/// Waits for `stop_all`, and then saves. A failure is part of the event, since the run must end.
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
        report: Mutex::default(),
    });
    let saving = async {
        stop_all.await;
        reaper::kill_orphans().await;
        save_all(&saver).await
    };
    let too_late = async {
        cancel.cancelled().await;
        tokio::time::sleep(TIME_AFTER_CANCEL).await;
    };
    let result = tokio::select! {
        result = saving => result,
        () = too_late => Err(anyhow!("the run was cancelled, and time ran out")),
    };
    let mut report = saver.report().clone();
    report.add_problem(result);
    Ok(Event::Saved(report.into_record(&saver.context)))
}

async fn save_all(saver: &Arc<Saver>) -> Result<()> {
    let small = blocking(on(saver, Saver::write_small_patches)).await?;
    let has_large_files = saver.report().has_large_files();
    if has_large_files {
        let whole = interruptible(&saver.cancel, on(saver, Saver::save_whole)).await;
        match whole {
            Ok(()) => return Ok(()),
            Err(error) if saver.cancel.is_cancelled() => tracing::debug!("{error:#}"),
            Err(error) => saver.report().add_problem(Err(error)),
        }
    }
    let limit = has_large_files.then_some(SMALL_FILE_BYTES);
    blocking(on(saver, move |saver| saver.deliver(&small, limit))).await
}

/// `step` as work for another thread.
fn on<T>(
    saver: &Arc<Saver>,
    step: impl FnOnce(&Saver) -> Result<T> + Send + 'static,
) -> impl FnOnce() -> Result<T> + Send + 'static {
    let saver = saver.clone();
    move || step(&saver)
}

impl Saver {
    fn write_small_patches(&self) -> Result<AllWork> {
        let repaired = self.context.session.repair(&self.context.redactor);
        self.report().add_problem(repaired);
        let all = self.gather(Care::SmallFiles)?;
        self.write_patches(&all, Extent::SmallFiles)?;
        match self.context.session.losses(&all.checkout.work) {
            Ok(losses) => self.report().losses = losses,
            Err(error) => tracing::warn!("cannot tell whether your own files are whole: {error:#}"),
        }
        Ok(all)
    }

    /// An error leaves the delivery of the small files still to do.
    fn save_whole(&self) -> Result<()> {
        let all = self.gather(Care::Exact)?;
        self.write_patches(&all, Extent::Everything(&self.cancel))?;
        let delivered = self.deliver(&all, None);
        if self.cancel.is_cancelled() {
            return delivered;
        }
        self.report().add_problem(delivered);
        Ok(())
    }

    fn gather(&self, care: Care) -> Result<AllWork> {
        let keeper = &self.context.session.keeper;
        let checkout = self.work_in_checkout(care)?;
        let found = keeper
            .elsewhere(&checkout.work, care)
            .and_then(|mut found| {
                if self.order.outcome != Outcome::Finish {
                    found.extend(keeper.undone(&checkout.work, &found)?);
                }
                Ok(found)
            });
        let elsewhere = found.unwrap_or_else(|error| {
            tracing::warn!("cannot look for work in stashes and branches: {error:#}");
            Vec::new()
        });
        Ok(AllWork {
            checkout,
            elsewhere,
        })
    }

    fn work_in_checkout(&self, care: Care) -> Result<Capture> {
        let repo = self.context.repo();
        if let Some(work) = &self.order.work {
            let mut left_out = repo.last_seen().unwrap_or_default().left_out;
            left_out.retain(|file| file.why != Omission::TooLarge);
            let work = work.clone();
            return Ok(Capture { work, left_out });
        }
        self.context.session.keeper.capture(care).or_else(|error| {
            anyhow::ensure!(care != Care::Exact, error);
            let problem = error.context("only an earlier state of the work is saved");
            self.report().add_problem(Err(problem));
            repo.last_seen().context("the checkout could not be read")
        })
    }

    /// A patch that cannot be written is no reason to hold back the delivery.
    fn write_patches(&self, all: &AllWork, extent: Extent) -> Result<()> {
        let context = &self.context;
        let mut written = vec![(None, PATCH_FILE.to_owned(), &all.checkout.work)];
        for (index, found) in all.elsewhere.iter().enumerate() {
            let kind: &str = (&found.place).into();
            let name = format!("{kind}-{}", index + 1);
            let kept = patches::keep_in_store(context, &name, &found.work);
            self.report().add_problem(kept);
            written.push((
                Some(found.place.clone()),
                format!("{name}.patch"),
                &found.work,
            ));
        }
        let mut patches = Vec::new();
        for (place, name, work) in written {
            match patches::write(context, name, work, extent) {
                Ok(patch) => patches.push((place, patch)),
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

    fn deliver(&self, all: &AllWork, max_file_bytes: Option<u64>) -> Result<()> {
        let Some(delivery) = &self.context.delivery else {
            return Ok(());
        };
        let instead = self.only_work(all);
        delivery.deliver(&DeliveryOrder {
            repo: self.context.repo(),
            redactor: &self.context.redactor,
            work: instead.map_or(&all.checkout.work, |found| &found.work),
            outcome: self.order.outcome,
            title: self.order.title.as_deref(),
            max_file_bytes,
        })?;
        self.report().delivered_instead = instead.map(|found| found.place.clone());
        Ok(())
    }

    /// If the worker left nothing new in the checkout, the most that it left anywhere else. A
    /// resumed run then goes on from that.
    fn only_work<'a>(&self, all: &'a AllWork) -> Option<&'a WorkElsewhere> {
        let TreeState { tree, .. } = &all.checkout.work;
        if self.order.outcome == Outcome::Finish || *tree != self.context.repo().opened.tree {
            return None;
        }
        let found = all.elsewhere.iter().rev();
        found.max_by_key(|it| (!it.place.is_discarded(), it.work.files))
    }

    fn report(&self) -> MutexGuard<'_, SaveReport> {
        self.report.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
