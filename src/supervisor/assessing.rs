//! Carries out an assessment: shows the judge a snapshot of the run, and asks its questions.
//!
//! The judge is a model that answers yes/no questions with probabilities. A snapshot is the text
//! that it is shown: the job, the repository's rules, the supervised agent's recent activity and
//! the diff. The policy, which takes the decisions, asks for assessments at intervals during the
//! agent's turn, and at its end.

use std::sync::Arc;

use anyhow::Result;

use super::context::RunContext;
use crate::{
    judge::{CheckResults, QuestionPrompt},
    model::{Assessment, Event, Role, TreeState},
    observe::Snapshot,
    policy::{AssessmentOrder, RecentActivity},
    repo::Care,
    util::blocking,
};

/// Returns `Assessed`, or `Unchanged` or `SnapshotFailed` if the judge was not called.
pub(super) async fn assess(context: Arc<RunContext>, order: AssessmentOrder) -> Result<Event> {
    let AssessmentOrder {
        request,
        turn,
        work,
        skip_if_work_is,
        recent,
    } = order;
    // The work is the state of the checkout. In mid-turn the order has none, so it is read now.
    let work = match work {
        Some(work) => work,
        None => match context.capture(Care::Fast).await {
            Ok(work) => work,
            // The agent is still running, and a file can vanish while git reads it. The next
            // assessment tries again.
            Err(error) => {
                let message = context.redactor.clean_error(&error).one_line(500);
                return Ok(Event::SnapshotFailed { request, message });
            }
        },
    };
    // The judge would see nothing new.
    if skip_if_work_is.as_ref() == Some(&work) {
        return Ok(Event::Unchanged { request });
    }
    let results = check_results(&work, &recent);
    let snapshot = take_snapshot(context.clone(), recent, work.clone()).await?;
    let questions = QuestionPrompt::all(&context.start.questions);
    // The judge chooses `budget`, the number of bytes to which the snapshot is cut.
    let judgement = context
        .judge
        .ask(&|budget| snapshot.render(budget), &questions, results)
        .await;
    // The ledger is the run's count of tokens.
    if let Some(tokens) = judgement.tokens {
        context.ledger.add(Role::Judge, tokens);
    }
    Ok(Event::Assessed(Assessment {
        request,
        turn,
        work,
        judgement,
    }))
}

/// Builds the snapshot on another thread, since it reads the diff from git.
async fn take_snapshot(
    context: Arc<RunContext>,
    recent: Arc<RecentActivity>,
    work: TreeState,
) -> Result<Snapshot> {
    blocking(move || {
        let start = &context.start;
        Snapshot::new(
            &start.settings.job,
            &context.rules,
            recent,
            context.repo(),
            &work,
            &context.redactor,
        )
    })
    .await
}

/// The facts from which the `rules` judge, which has no model, gives its answers.
fn check_results(work: &TreeState, recent: &RecentActivity) -> CheckResults {
    let verify = match &recent.inspection {
        Some(inspection) if inspection.tree == work.tree => inspection.verify.as_ref(),
        // The latest result of `verify`, the user's test command, says nothing about files that
        // have changed since.
        _ => None,
    };
    CheckResults {
        has_changes: work.has_new_changes(),
        verify_failed: verify.is_some_and(|run| !run.exit.passed()),
    }
}
