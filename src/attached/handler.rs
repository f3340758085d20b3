//! Acts on one event of an agent. Whatever goes wrong, the agent goes on as if Foreman were not there.

use anyhow::Result;

use super::{
    hook_event::{Answer, Hook, HookEvent, Request, ToolUse},
    open_run::{OpenRun, TURN},
    review::Review,
    session::{Session, State},
};
use crate::{
    model::{Actor, Event},
    policy::{Effect, Notice, summarize_tool_call},
    settings::Variables,
};

/// What an event has led to.
pub enum Handled {
    Answer(Answer),
    /// It calls models and may run tests, so it needs a runtime.
    Review(Box<Review>),
}

pub fn handle(hook: &Hook) -> Result<Handled> {
    let session = Session::named(&hook.session)?;
    let answer = match &hook.event {
        HookEvent::Request(request) => on_request(hook, request, &session)?,
        _ if !session.exists() => Answer::default(),
        HookEvent::Tool(call) => session.update(|state| on_tool(call, state))?,
        HookEvent::Stop { reply, turn } => return on_stop(session, reply, turn.as_deref()),
        HookEvent::ModelError => return on_stop(session, "", None),
        HookEvent::Interrupt => {
            session.update(cancel)?;
            Answer::default()
        }
        HookEvent::Close => {
            session.update(cancel)?;
            session.remove()?;
            Answer::default()
        }
    };
    Ok(Handled::Answer(answer))
}

/// A review under way notices that its run is gone.
fn cancel(state: &mut State) {
    state.own_message = None;
    if let Some(run) = state.run.take() {
        run.cancel();
    }
}

fn on_request(hook: &Hook, request: &Request, session: &Session) -> Result<Answer> {
    session.create()?;
    let is_foremans_own = session.update(|state| {
        let own = state.own_message.take();
        let is_own = own.is_some_and(|own| own.trim() == request.text.trim());
        if !is_own {
            cancel(state);
        }
        is_own
    })?;
    if is_foremans_own {
        return Ok(Answer::default());
    }
    let begun = OpenRun::begin(hook, request, session.dir());
    session.update(|state| match begun {
        Ok(mut run) => {
            if let Some(run) = &mut run {
                run.is_queued = request.turn.is_some() && request.turn == state.turn;
            }
            cancel(state);
            state.run = run;
            state.turn.clone_from(&request.turn);
            Answer::default()
        }
        Err(error) => {
            let error = Variables::of_process().redactor().clean_error(&error);
            state.answer(None, Some(Notice::problem(&error)))
        }
    })
}

fn on_tool(call: &ToolUse, state: &mut State) -> Answer {
    let Some(run) = &mut state.run else {
        return Answer::default();
    };
    run.has_used_a_tool = true;
    // An agent reads its queue after each tool call.
    run.is_queued = false;
    let input = call.input_text();
    let redactor = run.variables(&[&input, &call.output]).redactor();
    let [tool, input, output] = [&call.tool, &input, &call.output].map(|it| redactor.clean(it));
    let event = Event::ToolFinished {
        by: Actor::worker(TURN),
        call: summarize_tool_call(&tool, &input, &output, call.failed),
    };
    let effects = run
        .policy_for(&event)
        .and_then(|mut policy| run.feed(&mut policy, event));
    let decision = effects
        .into_iter()
        .flatten()
        .find_map(|effect| match effect {
            Effect::Record(decision) => Some(decision),
            _ => None,
        });
    match decision {
        Some(decision) => state.answer(decision.message.clone(), Notice::of_decision(&decision)),
        None => Answer::default(),
    }
}

fn on_stop(session: Session, reply: &str, turn: Option<&str>) -> Result<Handled> {
    Ok(match session.update(|state| run_to_review(turn, state))? {
        Some(run) => Handled::Review(Box::new(Review::new(session, run, reply))),
        None => Handled::Answer(Answer::default()),
    })
}

/// `None` if the reply answers no open request.
fn run_to_review(turn: Option<&str>, state: &mut State) -> Option<OpenRun> {
    let is_the_earlier_turn = state.turn.as_deref() == turn;
    state.turn = turn.map(String::from);
    if state.run.as_ref().is_some_and(OpenRun::has_lost_its_trust) {
        cancel(state);
    }
    let run = state.run.as_mut()?;
    let is_for_an_earlier_request = std::mem::take(&mut run.is_queued) && is_the_earlier_turn;
    (!is_for_an_earlier_request).then(|| run.clone())
}
