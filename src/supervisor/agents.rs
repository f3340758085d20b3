//! Runs one turn of an agent, and turns what it does into events for the timeline, the run's
//! record.
//!
//! The agent is either the *worker*, which does the job in the user's checkout, or the *verifier*,
//! which reviews the work in a copy and gives a verdict. An agent's output is whole and may hold
//! secrets, so all of it is redacted and shortened here before it becomes an event.
//!
//! The *policy* takes the run's decisions. Its order for a turn has an *allowance*: what has been
//! spent so far, and what is left.

use std::{convert::Infallible, sync::Arc, time::Duration};

use anyhow::Result;
use tokio::sync::mpsc;

use super::context::RunContext;
use crate::{
    evidence,
    model::{
        Actor, AgentError, AgentFailure, Event, ProviderError, TurnId, VerifierRun, VerifierVerdict,
    },
    policy::{Allowance, Prompt, TOOL_TEXT_KEPT, VerifierOrder, WorkerOrder, summarize_tool_call},
    repo::{Care, EnvSecrets},
    secrets::{Redacted, Redactor},
    util::blocking,
    worker::{
        Activity, AgentRole, Control, PromptFiles, TurnRequest, TurnResult, Worker, brief,
        preflight,
    },
};

/// How often the worker's files are recorded in mid-turn, so that a killed run loses little.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(15);
/// How many bytes of a worker's reply a timeline keeps. The limits below are in bytes too.
const REPLY_KEPT: usize = 16_000;
const COMMAND_REPLY_KEPT: usize = 4000;
/// The limit for a reply that is the job's result, and is posted as an issue. An issue takes little
/// more.
const REPORT_KEPT: usize = 45_000;
const OUTPUT_KEPT: usize = 500;
const WORKER_ERROR_KEPT: usize = 2000;
const VERIFIER_ERROR_KEPT: usize = 1000;
/// The limit for a verdict that could not be read, which the next verifier is shown.
const UNREAD_VERDICT_KEPT: usize = 8000;

/// A turn's connection to the code that started it.
pub(super) struct TurnChannels {
    /// The role and the turn that the events name.
    pub agent: Actor,
    /// Orders to stop, and messages for the agent in mid-turn.
    pub controls: mpsc::UnboundedReceiver<Control>,
    pub events: mpsc::Sender<Result<Event>>,
}

/// Runs one turn of the worker, and returns the event that ends it. An error is Foreman's own
/// failure to write the prompt's files, or to read the checkout afterwards.
pub(super) async fn run_worker(
    context: Arc<RunContext>,
    order: WorkerOrder,
    channels: TurnChannels,
) -> Result<Event> {
    let turn = order.turn;
    let mut files = context.worker.prompt_files();
    let request = TurnRequest {
        role: AgentRole::Worker,
        turn,
        prompt: prompt_text(&context, &order, &mut files)?,
        prompt_dir: files.dir(),
        dir: context.settings.working_dir(&context.repo().checkout.root),
        conversation: order.conversation,
        spent: order.allowance.spent_here,
        usd_left: order.allowance.usd_left,
    };
    let result = tokio::select! {
        result = run_turn(&context, &context.worker, &request, order.allowance, channels) => result,
        never = keep_checkpoints(&context) => match never {},
    };
    Ok(match result {
        TurnResult::Replied(reply) => {
            context.search_for_secrets(EnvSecrets::WHOLE).await?;
            let reply = recorded_reply(&context, turn, &reply);
            follow_upstream(&context).await?;
            // This records every file of the checkout as a git tree.
            let work = context.capture(Care::Exact).await?;
            Event::TurnEnded { turn, reply, work }
        }
        TurnResult::Failed(fault, message) => Event::WorkerFailed {
            turn,
            fault,
            message: shortened(&context.redactor, &message, WORKER_ERROR_KEPT),
        },
        TurnResult::Stopped => Event::WorkerStopped { turn },
    })
}

/// The worker's `reply` as the timeline keeps it. A reply may be the job's whole result, so one that
/// has to be shortened is also written to the run directory, and begins by saying so.
fn recorded_reply(context: &RunContext, turn: TurnId, reply: &str) -> Redacted {
    let whole = context.redactor.clean(reply).trimmed();
    // An agent that keeps no conversation is a plain command, whose reply is the end of all that it
    // printed.
    let (limit, shorten): (_, fn(&Redacted, usize) -> Redacted) = if context.settings.report_issue {
        (REPORT_KEPT, Redacted::truncate_middle)
    } else if context.start.worker.resumable {
        (REPLY_KEPT, Redacted::truncate_middle)
    } else {
        (COMMAND_REPLY_KEPT, Redacted::tail)
    };
    if whole.len() <= limit {
        return whole;
    }
    let name = format!("reply-{turn}.md");
    let notice = match fs_err::write(context.session.dir.join(&name), whole.as_str()) {
        Ok(()) => format!("(Shortened. The run directory has the longer text in `{name}`.)\n\n"),
        Err(error) => {
            tracing::debug!("the whole reply was not kept: {error}");
            "(Shortened.)\n\n".into()
        }
    };
    let kept = shorten(&whole, limit - notice.len());
    context.redactor.redact(&format!("{notice}{kept}"))
}

/// Looks for new commits on the branch that the work is meant for.
///
/// This comes before the work is measured. The worker may have merged commits that are newer than
/// the run, and those are not its own work.
async fn follow_upstream(context: &RunContext) -> Result<()> {
    // A run with no delivery pushes nothing, and so has no such branch.
    let Some(delivery) = context.delivery.clone() else {
        return Ok(());
    };
    let repo = context.repo().clone();
    blocking(move || {
        delivery.follow_upstream(&repo);
        Ok(())
    })
    .await
}

/// Sends a sign of life for the agent `by` now and then, whenever it `is_waiting` for something
/// that is not its own doing. The policy would take that silence for a hang.
async fn excuse_silence(
    context: &RunContext,
    by: Actor,
    events: &mpsc::Sender<Result<Event>>,
    is_waiting: impl Fn() -> bool,
) -> Infallible {
    loop {
        // `idle-seconds` of silence is a hang, so this has to come well within that time.
        tokio::time::sleep(context.settings.idle_seconds.duration() / 4).await;
        if is_waiting() {
            send_sign_of_life(by, events).await;
        }
    }
}

async fn send_sign_of_life(by: Actor, events: &mpsc::Sender<Result<Event>>) {
    let text = Redacted::default();
    // This fails only if the run is over, and nobody wants the event.
    events.send(Ok(Event::Output { by, text })).await.ok();
}

/// Records the worker's files at intervals. Each call to the judge, the model that watches the
/// worker, does that too, but a slow judge makes those rare.
async fn keep_checkpoints(context: &RunContext) -> Infallible {
    loop {
        tokio::time::sleep(CHECKPOINT_INTERVAL).await;
        // A file can vanish while git reads it, and the next checkpoint makes up for this one.
        if let Err(error) = context.capture(Care::Fast).await {
            tracing::debug!("no checkpoint was taken: {error:#}");
        }
    }
}

/// Writes the worker's prompt. That is done here because the policy knows the job only redacted.
fn prompt_text(
    context: &RunContext,
    order: &WorkerOrder,
    files: &mut PromptFiles,
) -> Result<String> {
    // These are sentences on how to hand in the work, and on which hosts can be reached.
    let mut terms = Vec::new();
    if let Some(delivery) = &context.delivery {
        terms.extend(delivery.terms());
    }
    if let Some(network) = &context.network {
        terms.push(brief::restricted_network(&network.proxy.allowed()));
    }
    terms.extend(context.inspector.not_fetched().map(String::from));
    terms.extend(context.rules.guide().map(brief::contributing_guide));
    let job = brief::job(
        &files.fit("job", &context.settings.job)?,
        &context.settings,
        terms,
        order.time_left_ms,
        order.failing_baseline.as_deref(),
    );
    // These are the repository's instructions for agents, such as `AGENTS.md`.
    let rules = &context.rules;
    let general = files.fit("rules", &rules.general())?;
    let mut job = brief::with_rules(job, &general, &rules.scoped_names());
    if let Some(proposal) = context.inspector.proposal() {
        job = brief::with_open_pulls(job, &context.redactor.clean(&proposal.open_pulls));
        job = brief::with_failed_ci(job, &context.redactor.clean(&proposal.failed_ci));
    }
    Ok(match &order.prompt {
        Prompt::Job => job,
        Prompt::Continued => brief::continued(&job),
        Prompt::JobAndInstruction(instruction) => brief::resumed(&job, instruction),
        Prompt::Handover { why, tried } => brief::handover(&job, why, tried),
        Prompt::Instruction(instruction) => files.with_whereabouts(instruction),
    })
}

/// Asks the verifier's agent for one word, and returns `VerifierTried`.
pub(super) async fn try_verifier(
    context: Arc<RunContext>,
    allowance: Allowance,
    channels: TurnChannels,
) -> Result<Event> {
    let (context, by, events) = (&*context, channels.agent, &channels.events);
    let report = |activity| send_activity(activity, by, allowance, context, events);
    let tried = preflight(
        &context.verifier,
        allowance.usd_left,
        channels.controls,
        report,
    );
    let failure = match tried.await {
        TurnResult::Failed(fault, message) => Some(AgentFailure {
            fault,
            message: shortened(&context.redactor, &message, VERIFIER_ERROR_KEPT),
        }),
        TurnResult::Replied(_) | TurnResult::Stopped => None,
    };
    Ok(Event::VerifierTried { failure })
}

/// Runs one turn of the verifier, and returns `VerifierEnded`, with a verdict or the reason that
/// there is none.
pub(super) async fn run_verifier(
    context: Arc<RunContext>,
    order: VerifierOrder,
    channels: TurnChannels,
) -> Result<Event> {
    let mut ended = VerifierRun {
        turn: order.turn,
        tree: order.work.tree.clone(),
        verdict: None,
        error: None,
        fault: None,
    };
    let (by, events) = (channels.agent, channels.events.clone());
    match review(&context, order, channels).await {
        Ok(verdict) => ended.verdict = Some(verdict),
        Err(NoVerdict { fault, why }) => {
            ended.fault = fault;
            let limit = match fault {
                Some(_) => VERIFIER_ERROR_KEPT,
                None => UNREAD_VERDICT_KEPT,
            };
            ended.error = Some(shortened(&context.redactor, &why, limit));
        }
    }
    // The inspector is in charge of the copy that the verifier worked in. Closing that may run the
    // user's `reset` command, whose time is not the verifier's.
    tokio::select! {
        () = context.inspector.end_review() => {}
        never = excuse_silence(&context, by, &events, || true) => match never {},
    }
    Ok(Event::VerifierEnded(ended))
}

/// Why a verifier's turn gave no verdict.
struct NoVerdict {
    /// How the agent itself failed, if it did.
    fault: Option<AgentError>,
    why: String,
}

impl NoVerdict {
    fn because(why: String) -> Self {
        Self { fault: None, why }
    }
}

/// Has the verifier review the work in a copy of the project, and reads its verdict.
async fn review(
    context: &RunContext,
    order: VerifierOrder,
    channels: TurnChannels,
) -> Result<VerifierVerdict, NoVerdict> {
    let (turn, allowance) = (order.turn, order.allowance);
    let review = context.inspector.begin_review(order).await;
    let review =
        review.map_err(|error| NoVerdict::because(format!("It was not started: {error:#}")))?;
    let request = TurnRequest {
        role: AgentRole::Verifier(evidence::verdict_schema()),
        turn,
        prompt: review.prompt.clone(),
        prompt_dir: review.files.dir(),
        dir: review.dir.clone(),
        conversation: None,
        spent: allowance.spent_here,
        usd_left: allowance.usd_left,
    };
    let agent = context.verifier.with_variables_of(&review.exec);
    // The verifier's silence counts from here, and not from before its copy was prepared.
    send_sign_of_life(channels.agent, &channels.events).await;
    match run_turn(context, &agent, &request, allowance, channels).await {
        TurnResult::Replied(reply) => {
            let verdict = context.inspector.read_verdict(&review, &reply).await;
            verdict.map_err(NoVerdict::because)
        }
        TurnResult::Failed(fault, why) => Err(NoVerdict {
            fault: Some(fault),
            why,
        }),
        TurnResult::Stopped => Err(NoVerdict::because("It was stopped.".into())),
    }
}

/// Runs the agent until its turn ends, and sends its activity as events meanwhile.
async fn run_turn(
    context: &RunContext,
    agent: &Worker,
    request: &TurnRequest,
    allowance: Allowance,
    channels: TurnChannels,
) -> TurnResult {
    let TurnChannels {
        agent: by,
        controls,
        events,
    } = channels;
    let events = &events;
    let report = |activity| send_activity(activity, by, allowance, context, events);
    // Some agents print nothing until their model's reply is whole.
    let awaits_its_model = || context.ledger.is_awaiting_a_reply(by.role);
    tokio::select! {
        result = agent.run(request, controls, report) => result,
        never = excuse_silence(context, by, events, awaits_its_model) => match never {},
    }
}

async fn send_activity(
    activity: Activity,
    by: Actor,
    allowance: Allowance,
    context: &RunContext,
    events: &mpsc::Sender<Result<Event>>,
) {
    if matches!(activity, Activity::Text(_) | Activity::ToolFinished { .. }) {
        context.secret_watch.search_if_affordable();
    }
    if let Some(event) = event_for(activity, by, allowance, context) {
        // This fails only if the run is over, and nobody wants the event.
        events.send(Ok(event)).await.ok();
    }
}

/// The event that records `activity`, or `None` if it is not recorded. `by` is the agent's role and
/// turn.
fn event_for(
    activity: Activity,
    by: Actor,
    allowance: Allowance,
    context: &RunContext,
) -> Option<Event> {
    let redactor = &context.redactor;
    Some(match activity {
        Activity::Spent(spent_here) => Event::Spent {
            by,
            total: allowance.run_total(spent_here),
        },
        // The gateway, the proxy for the agent's model calls, has reported this failure already.
        // But only the agent knows when a subscription's limit is reset.
        Activity::ProviderFailed {
            resets_in: None, ..
        } if context.agent_of(by).has_called_gateway() => return None,
        Activity::ProviderFailed { message, resets_in } => Event::ProviderFailed {
            by,
            error: ProviderError {
                message: shortened(redactor, &message, OUTPUT_KEPT),
                lifts_in_ms: resets_in.and_then(|wait| wait.as_millis().try_into().ok()),
            },
        },
        // A verifier's conversation is never resumed.
        Activity::Conversation(_) if !by.is_worker() => return None,
        Activity::Conversation(id) => Event::ConversationOpened { by, id },
        Activity::Text(text) => Event::Output {
            by,
            text: redactor.clean(&text).trimmed().tail(OUTPUT_KEPT),
        },
        Activity::ToolStarted { tool, input } => Event::ToolStarted {
            by,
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
            let (input, output) = (redactor.clean(&input), redactor.clean(&output));
            let call = summarize_tool_call(&tool, &input, &output, failed);
            Event::ToolFinished { by, call }
        }
        Activity::SteerDelivered => Event::SteerDelivered { by },
        Activity::Notice(kind, text) => Event::Notice {
            by,
            kind,
            text: shortened(redactor, &text, WORKER_ERROR_KEPT),
        },
    })
}

/// Redacts `text` and then shortens it. In the other order, a cut could leave half a secret that is
/// not recognised.
fn shortened(redactor: &Redactor, text: &str, limit: usize) -> Redacted {
    redactor.clean(text).trimmed().truncate_middle(limit)
}
