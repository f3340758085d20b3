//! Saves the work, as a patch and by delivery. This happens on every way out.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Error, Result, anyhow};
use tokio_util::sync::CancellationToken;

use super::context::RunContext;
use crate::{
    model::{Commit, Event, Saved, TreeState},
    policy::SaveOrder,
    process::reaper,
    repo::secret_scan::SecretScanner,
    report::PATCH_FILE,
    util::blocking,
};

/// The runner allows 7.5 seconds after a cancel, and the reports need their part.
const TIME_AFTER_CANCEL: Duration = Duration::from_secs(5);

/// Waits for `stop_all`, and then saves. A failure is part of the event, since the run must end.
pub(super) async fn save(
    context: Arc<RunContext>,
    order: SaveOrder,
    stop_all: impl Future<Output = ()>,
    cancel: CancellationToken,
) -> Result<Event> {
    let saving = async {
        stop_all.await;
        reaper::kill_orphans().await;
        let context = context.clone();
        blocking(move || save_now(&context, &order)).await
    };
    let too_late = async {
        cancel.cancelled().await;
        tokio::time::sleep(TIME_AFTER_CANCEL).await;
    };
    let result = tokio::select! {
        result = saving => result,
        () = too_late => Err(anyhow!("the run was cancelled, and time ran out")),
    };
    let saved = result.unwrap_or_else(|error| Saved {
        work: context.repo().last_seen().unwrap_or_default(),
        problem: Some(context.redactor.clean_error(&error)),
        ..Saved::default()
    });
    Ok(Event::Saved(saved))
}

/// Each way of saving is tried, whatever became of the other.
fn save_now(context: &RunContext, order: &SaveOrder) -> Result<Saved> {
    let mut problems = Vec::new();
    let work = work_to_save(context, order, &mut problems)?;
    problems.extend(write_patch(context, &work).err());
    if let Some(delivery) = &context.delivery {
        let delivered = delivery.deliver(context.repo(), &context.redactor, &work, order.outcome);
        problems.extend(delivered.err());
    }
    let mut saved = describe(context, work)?;
    if !problems.is_empty() {
        let lines: Vec<_> = problems
            .iter()
            .map(|problem| format!("{problem:#}"))
            .collect();
        saved.problem = Some(context.redactor.clean(&lines.join("\n")));
    }
    Ok(saved)
}

fn work_to_save(
    context: &RunContext,
    order: &SaveOrder,
    problems: &mut Vec<Error>,
) -> Result<TreeState> {
    if let Some(work) = &order.work {
        return Ok(work.clone());
    }
    context.repo().capture().or_else(|error| {
        problems.push(error.context("only an earlier state of the work is saved"));
        context
            .repo()
            .last_seen()
            .context("the checkout could not be read")
    })
}

fn write_patch(context: &RunContext, work: &TreeState) -> Result<()> {
    let repo = context.repo();
    let scanner = SecretScanner::new(repo, &context.redactor)?;
    scanner.write_patch(
        &repo.start_tree,
        &work.tree,
        &context.session.dir.join(PATCH_FILE),
    )?;
    Ok(())
}

/// The files and the commits of `work`, for the reports.
fn describe(context: &RunContext, work: TreeState) -> Result<Saved> {
    let (repo, redactor) = (context.repo(), &context.redactor);
    let objects = repo.objects()?;
    let changes = objects.changes(&repo.start_tree, &work.tree)?;
    let changed_files = changes
        .iter()
        .map(|change| redactor.redact(&change.name()))
        .collect();
    let mut commits = Vec::new();
    for id in objects.readable_commits(&repo.base, &work.head) {
        let subject = redactor.clean(&objects.subject(&id)?).one_line(200);
        commits.push(Commit { id, subject });
    }
    Ok(Saved {
        work,
        changed_files,
        commits,
        problem: None,
    })
}
