//! The tasks that run the agent, as worker or as verifier, and turn what it does into events.

use std::sync::Arc;

use anyhow::Result;
use tokio::sync::mpsc;

use super::context::RunContext;
use crate::{
    evidence::verifier,
    model::{Event, Spend, VerifierRun},
    policy::{Prompt, TOOL_TEXT_KEPT, VerifierOrder, WorkerOrder, summarize_tool_call},
    secrets::{Redacted, Redactor},
    settings::Settings,
    util::blocking,
    worker::{Activity, AgentRole, Control, Request, TurnResult, brief},
};

// How many bytes of each a timeline keeps.
const REPLY_KEPT: usize = 16_000;
const COMMAND_REPLY_KEPT: usize = 4000;
const OUTPUT_KEPT: usize = 500;
const WORKER_ERROR_KEPT: usize = 2000;
const VERIFIER_ERROR_KEPT: usize = 1000;

/// A turn's connection to the executor.
pub(super) struct TurnChannels {
    pub controls: mpsc::UnboundedReceiver<Control>,
    pub events: mpsc::Sender<Result<Event>>,
}

pub(super) async fn run_worker(
    context: Arc<RunContext>,
    order: WorkerOrder,
    channels: TurnChannels,
) -> Result<Event> {
    let turn = order.turn;
    let request = Request {
        role: AgentRole::Worker,
        turn,
        prompt: prompt_text(&context.settings, &order),
        dir: context.repo().checkout.root.clone(),
        conversation: order.conversation,
        spent: order.allowance.spent_here,
        usd_left: order.allowance.usd_left,
    };
    Ok(
        match run_turn(
            &context,
            &request,
            order.allowance.spent_elsewhere,
            channels,
        )
        .await
        {
            TurnResult::Replied(reply) => {
                let reply = context.redactor.clean(&reply).trimmed();
                // A command's reply is the end of all that it printed.
                let reply = if context.start.worker.resumable {
                    reply.truncate_middle(REPLY_KEPT)
                } else {
                    reply.tail(COMMAND_REPLY_KEPT)
                };
                let repo = context.repo().clone();
                Event::TurnEnded {
                    turn,
                    reply,
                    work: blocking(move || repo.capture()).await?,
                }
            }
            TurnResult::Failed(fault, message) => Event::WorkerFailed {
                turn,
                fault,
                message: shortened(&context.redactor, &message, WORKER_ERROR_KEPT),
            },
            TurnResult::Stopped => Event::WorkerStopped { turn },
        },
    )
}

fn prompt_text(settings: &Settings, order: &WorkerOrder) -> String {
    let job = brief::job(settings, order.time_left_ms);
    match &order.prompt {
        Prompt::Job => job,
        Prompt::JobAndInstruction(instruction) => brief::resumed(&job, instruction),
        Prompt::Handover { why, tried } => brief::handover(&job, why, tried),
        Prompt::Instruction(instruction) => instruction.clone(),
    }
}

pub(super) async fn run_verifier(
    context: Arc<RunContext>,
    order: VerifierOrder,
    channels: TurnChannels,
) -> Result<Event> {
    let (turn, work, allowance) = (order.turn, order.work.clone(), order.allowance);
    let inspector = context.inspector.clone();
    let (copy, prompt) =
        blocking(move || Ok((inspector.copy()?, inspector.verifier_prompt(&order)?))).await?;
    let request = Request {
        role: AgentRole::Verifier(verifier::schema()),
        turn,
        prompt,
        dir: copy.path().into(),
        conversation: None,
        spent: allowance.spent_here,
        usd_left: allowance.usd_left,
    };
    let mut ended = VerifierRun {
        turn,
        tree: work.tree.clone(),
        verdict: None,
        error: None,
        fault: None,
    };
    let why_no_verdict =
        match run_turn(&context, &request, allowance.spent_elsewhere, channels).await {
            TurnResult::Replied(reply) => {
                ended.verdict = context.inspector.read_verdict(&reply, copy.path());
                format!("Its reply holds no verdict.\n{reply}")
            }
            TurnResult::Failed(fault, message) => {
                ended.fault = Some(fault);
                message
            }
            TurnResult::Stopped => "It was stopped.".into(),
        };
    if ended.verdict.is_none() {
        ended.error = Some(shortened(
            &context.redactor,
            &why_no_verdict,
            VERIFIER_ERROR_KEPT,
        ));
    }
    // It ran in a copy, but it may know the way to the checkout.
    blocking(move || context.inspector.undo_leftovers(&work)).await?;
    Ok(Event::VerifierEnded(ended))
}

async fn run_turn(
    context: &RunContext,
    request: &Request,
    spent_elsewhere: Spend,
    channels: TurnChannels,
) -> TurnResult {
    let TurnChannels { controls, events } = channels;
    let events = &events;
    let report = |activity| async move {
        if let Some(event) = event_for(activity, request, spent_elsewhere, &context.redactor) {
            events.send(Ok(event)).await.ok();
        }
    };
    context.worker.run(request, controls, report).await
}

/// Of a verifier's activity, only what it spends is recorded.
fn event_for(
    activity: Activity,
    request: &Request,
    spent_elsewhere: Spend,
    redactor: &Redactor,
) -> Option<Event> {
    Some(match activity {
        Activity::Spent(spent_here) => Event::Spent(spent_elsewhere + spent_here),
        _ if request.role != AgentRole::Worker => return None,
        Activity::Conversation(id) => Event::ConversationOpened {
            turn: request.turn,
            id,
        },
        Activity::Text(text) => Event::Output {
            text: redactor.clean(&text).trimmed().tail(OUTPUT_KEPT),
        },
        Activity::ToolStarted { tool, input } => Event::ToolStarted {
            tool: shortened(redactor, &tool, TOOL_TEXT_KEPT),
            input: shortened(redactor, &input, TOOL_TEXT_KEPT),
        },
        Activity::ToolFinished {
            tool,
            input,
            output,
            failed,
        } => {
            let tool = shortened(redactor, &tool, TOOL_TEXT_KEPT);
            Event::ToolFinished(summarize_tool_call(
                &tool,
                &redactor.clean(&input),
                &redactor.clean(&output),
                failed,
            ))
        }
        Activity::SteerDelivered => Event::SteerDelivered,
    })
}

fn shortened(redactor: &Redactor, text: &str, limit: usize) -> Redacted {
    redactor.clean(text).trimmed().truncate_middle(limit)
}
