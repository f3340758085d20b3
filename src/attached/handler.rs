//! Acts on one event of a person's own agent, in the process that `foreman hook` starts for it.
//!
//! A request from the person begins a run, and ends the one before. A tool call is added to that
//! run, and may draw advice about a loop. The end of a turn leads to a *review*, Foreman's check of
//! the reply, which is slow and so is left to the caller. Whatever goes wrong, the agent goes on as
//! if Foreman were not there.
//!
//! While the agent is only to plan, none of that happens. The request is kept, since the work that
//! follows the plan is to be checked against it.

use anyhow::Result;

use super::{
    dialects,
    hook_event::{AgentMode, HookAnswer, HookCall, HookEvent, ToolUse, UserRequest},
    open_run::{OpenRun, TURN},
    review::ReplyReview,
    session::{AgentSession, SessionState},
};
use crate::{
    model::{Actor, Event},
    policy::{Effect, Notice, summarize_tool_call},
    repo::EnvSecrets,
    settings::Variables,
};

/// What an event has led to.
pub enum HookOutcome {
    /// The event has been dealt with, and this is what to tell the agent and the person.
    Answer(HookAnswer),
    /// A reply is to be reviewed. That calls models and may run tests, so it needs an async
    /// runtime.
    Review(Box<ReplyReview>),
}

/// Acts on the event of `hook`, as far as that can be done at once.
pub fn handle(hook: &HookCall) -> Result<HookOutcome> {
    let session = AgentSession::named(&hook.session)?;
    let answer = match &hook.event {
        HookEvent::Request(request) => on_request(hook, request, &session)?,
        // Foreman has seen no request in this session, so it has no run to add the event to.
        _ if !session.exists() => HookAnswer::default(),
        HookEvent::Close => {
            session.update(cancel)?;
            session.remove()?;
            HookAnswer::default()
        }
        _ if session.update(|state| follow_mode(hook, state))? == AgentMode::Planning => {
            HookAnswer::default()
        }
        HookEvent::Tool(call) => session.update(|state| on_tool(call, state))?,
        HookEvent::Stop { reply, turn } => return on_stop(session, reply, turn.as_deref()),
        // A turn that ended in an error is treated as an empty reply, which has the agent go on.
        HookEvent::ModelError => return on_stop(session, "", None),
        HookEvent::Interrupt => {
            session.update(cancel)?;
            HookAnswer::default()
        }
    };
    Ok(HookOutcome::Answer(answer))
}

/// Notes the agent's mode, and returns it. If planning has ended with no new message, as when the
/// person approves a plan in a menu, the request's run begins in earnest.
fn follow_mode(hook: &HookCall, state: &mut SessionState) -> AgentMode {
    state.mode = hook.mode.or(state.mode);
    if state.is_planning() {
        return AgentMode::Planning;
    }
    if let Some(run) = &mut state.run
        && let Err(error) = run.end_planning()
    {
        tracing::debug!("the work after the plan will not be checked: {error:#}");
        cancel(state);
    }
    AgentMode::Working
}

/// Ends the session's open run, if it has one. A review under way notices that its run is gone.
fn cancel(state: &mut SessionState) {
    state.own_message = None;
    if let Some(run) = state.run.take() {
        run.cancel();
    }
}

/// Begins a run for a message to the agent, unless that is Foreman's own last instruction.
fn on_request(
    hook: &HookCall,
    request: &UserRequest,
    session: &AgentSession,
) -> Result<HookAnswer> {
    session.create()?;
    let is_foremans_own = session.update(|state| {
        let own = state.own_message.take();
        own.is_some_and(|own| own.trim() == request.text.trim())
    })?;
    if is_foremans_own {
        return Ok(HookAnswer::default());
    }
    let (mut planned, mode) = session.update(|state| {
        let was_planning = state.is_planning();
        let planned = state.run.take_if(|_| was_planning);
        cancel(state);
        let mode = hook.mode.or(state.mode);
        let mode = mode.unwrap_or_else(|| dialects::mode_at_the_start(hook));
        (planned, *state.mode.insert(mode))
    })?;
    // This may wait for git, so it is done without the session's lock.
    let begun = OpenRun::begin(hook, request, session.dir(), mode, planned.as_mut());
    if let Some(planned) = planned {
        planned.cancel();
    }
    session.update(|state| match begun {
        Ok(mut run) => {
            if let Some(run) = &mut run {
                // A request that comes with the id of the turn under way waits behind that turn.
                run.is_queued = request.turn.is_some() && request.turn == state.turn;
            }
            // Another request may have begun a run while the lock was free.
            cancel(state);
            state.run = run;
            state.turn.clone_from(&request.turn);
            HookAnswer::default()
        }
        Err(error) => {
            let error = Variables::of_process().redactor().clean_error(&error);
            state.answer(None, Some(Notice::problem(&error)))
        }
    })
}

/// Records a finished tool call, and answers with advice if it shows a loop.
fn on_tool(call: &ToolUse, state: &mut SessionState) -> HookAnswer {
    let Some(run) = &mut state.run else {
        return HookAnswer::default();
    };
    run.has_used_a_tool = true;
    // An agent reads its queue after each tool call, so it has the request by this time.
    run.is_queued = false;
    let input = call.input_text();
    run.learn_secrets(&input, EnvSecrets::QUICK);
    let redactor = run.variables(&[&input, &call.output]).redactor();
    let event = Event::ToolFinished {
        by: Actor::worker(TURN),
        call: summarize_tool_call(
            &redactor.clean(&call.tool),
            &redactor.clean(&input),
            &redactor.clean(&call.output),
            call.failed,
        ),
    };
    // The agent must go on even if the timeline, the run's record, is damaged or gone. The effects
    // come from the policy, whose only decision about a tool call is advice on a loop.
    let effects = run.restore_and_feed(event).unwrap_or_else(|error| {
        tracing::debug!("the tool call was not recorded: {error:#}");
        Vec::new()
    });
    for effect in effects {
        if let Effect::Record(decision) = effect {
            let notice = Notice::of_decision(&decision);
            return state.answer(decision.message, notice);
        }
    }
    HookAnswer::default()
}

fn on_stop(session: AgentSession, reply: &str, turn: Option<&str>) -> Result<HookOutcome> {
    Ok(match session.update(|state| run_to_review(turn, state))? {
        Some(mut run) => {
            run.learn_secrets(reply, run.place.entries_to_search());
            HookOutcome::Review(Box::new(ReplyReview::new(session, run, reply)))
        }
        None => HookOutcome::Answer(HookAnswer::default()),
    })
}

/// The run whose request the reply of `turn` answers, or `None` if it answers no open request.
fn run_to_review(turn: Option<&str>, state: &mut SessionState) -> Option<OpenRun> {
    let is_the_earlier_turn = state.turn.as_deref() == turn;
    state.turn = turn.map(String::from);
    // The person has taken back their trust in the repository, so its code must not be run.
    if state.run.as_ref().is_some_and(OpenRun::has_lost_its_trust) {
        cancel(state);
    }
    let run = state.run.as_mut()?;
    // If the request was still queued, the turn that it waited behind is not its answer.
    let is_for_an_earlier_request = std::mem::take(&mut run.is_queued) && is_the_earlier_turn;
    if is_for_an_earlier_request {
        return None;
    }
    Some(run.clone())
}
