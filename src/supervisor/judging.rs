//! The tasks that call the judge or the writer.

use std::sync::Arc;

use anyhow::Result;

use super::context::RunContext;
use crate::{
    judge::{CheckResults, QuestionPrompt},
    model::{Assessment, Event, QuestionId, ReplyCheck, Role, TreeState, TurnId},
    observe::Snapshot,
    policy::{AssessmentOrder, InstructionOrder, RecentActivity},
    repo::Care,
    secrets::Redacted,
    util::blocking,
};

pub(super) async fn check_job(context: Arc<RunContext>) -> Result<Event> {
    let start = &context.start;
    let judge = &context.judge;
    let judgement = judge.check_job(&start.settings.job, &start.rules).await;
    count(&context, Role::Judge, judgement.tokens);
    Ok(Event::JobChecked(judgement))
}

fn count(context: &RunContext, role: Role, tokens: Option<u64>) {
    if let Some(tokens) = tokens {
        context.ledger.add(role, tokens);
    }
}

pub(super) async fn check_reply(
    context: Arc<RunContext>,
    turn: TurnId,
    reply: Redacted,
    also_ask: Option<QuestionId>,
) -> Result<Event> {
    let judgement = context
        .judge
        .check_reply(&context.start.settings.job, &reply, also_ask)
        .await;
    count(&context, Role::Judge, judgement.tokens);
    Ok(Event::ReplyChecked(ReplyCheck { turn, judgement }))
}

pub(super) async fn write_instruction(
    context: Arc<RunContext>,
    order: InstructionOrder,
) -> Result<Event> {
    let job = &context.start.settings.job;
    let written = context
        .judge
        .writer
        .write(job, &order.activity, &order.reply, order.work_left)
        .await;
    count(&context, Role::Writer, written.tokens);
    Ok(Event::InstructionWritten {
        turn: order.turn,
        instruction: written.instruction,
    })
}

pub(super) async fn assess(context: Arc<RunContext>, order: AssessmentOrder) -> Result<Event> {
    let AssessmentOrder {
        request,
        turn,
        work,
        skip_if_work_is,
        recent,
    } = order;
    let work = match work {
        Some(work) => work,
        None => match context.capture(Care::Fast).await {
            Ok(work) => work,
            // A file can vanish while git reads it.
            Err(error) => {
                let message = context.redactor.clean_error(&error).one_line(500);
                return Ok(Event::SnapshotFailed { request, message });
            }
        },
    };
    if skip_if_work_is.as_ref() == Some(&work) {
        return Ok(Event::Unchanged { request });
    }
    let results = check_results(&work, &recent);
    let snapshot = take_snapshot(context.clone(), recent, work.clone()).await?;
    let questions = QuestionPrompt::all(&context.start.questions);
    let judgement = context
        .judge
        .ask(&|budget| snapshot.render(budget), &questions, results)
        .await;
    count(&context, Role::Judge, judgement.tokens);
    Ok(Event::Assessed(Assessment {
        request,
        turn,
        work,
        judgement,
    }))
}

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

fn check_results(work: &TreeState, recent: &RecentActivity) -> CheckResults {
    let inspection = recent
        .inspection
        .as_ref()
        .filter(|inspection| inspection.tree == work.tree);
    let verify = inspection.and_then(|inspection| inspection.verify.as_ref());
    CheckResults {
        has_changes: work.files > 0,
        verify_failed: verify.is_some_and(|run| !run.exit.passed()),
    }
}
