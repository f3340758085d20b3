//! The decisions of an attached run: one request to a person's own agent, seen through a plugin.
//!
//! Foreman starts and stops no agent here, and the run has this one phase from start to end.
//! Foreman can only answer a tool call with advice, and the end of a turn with another message.
//! After a turn it checks, in this order:
//!
//! 1. Is the reply empty? Then the agent goes back at once.
//! 2. Is the request a command? If it is a question, that is all.
//! 3. Does the reply promise more work, or admit that some is left?
//! 4. If the agent claims to be done and files have changed: does the user's `verify` command pass,
//!    and is the change free of findings?
//!
//! The *judge*, a model, answers the questions in 2 and 3. A *finding* is something suspect in the
//! change, such as a skipped test. To *steer* the agent is to advise it in mid-turn. The plugin's
//! *hooks* start a new process for each tool call and each reply, which rebuilds this state from
//! the *timeline*, the run's record.

use super::{
    effect::Effect,
    evaluation::{Evaluation, Feedback, Instruction, NextStep, TurnCheck},
    gates,
    loop_detection::{LoopDetector, LoopSignal},
    phases::{add_gates, ending_for},
    run_state::RunState,
    transition::{Ending, EventOutcome, Transition},
    turn_end::feedback_on,
    wording::{self, attached, labels, reasons, trouble::Trouble},
};
use crate::model::{
    Action, Event, Gate, GateState, Mode, Outcome, Quote, Role, Rule, RunSummary, ToolCall, TreeId,
};

/// The gates, or conditions on the work, that a plugin checks. The others are about delivery, or
/// need a verifier: a second agent that reviews the work. `Tests` is the gate for findings about
/// the tests or the source.
const GATES: [Gate; 3] = [Gate::Verify, Gate::Secrets, Gate::Tests];

/// The hook for each tool call is a new process that has to read the earlier calls, so they are
/// forgotten after this many.
const REMEMBERED_CALLS: usize = 200;

/// The agent is at work, or the end of its turn is under review.
#[derive(Debug, Default)]
pub struct Attached {
    tools: ToolWatch,
    /// The review of the turn that has ended. It is `None` while the agent works.
    evaluation: Option<Evaluation>,
    /// The tree of files that an earlier review checked, and sent the agent back for.
    rejected_tree: Option<TreeId>,
}

impl Attached {
    /// Takes in an event, and acts on it at once. No timer can wake an attached run.
    pub fn handle(&mut self, run: &mut RunState, event: &Event) -> EventOutcome {
        if let Some(mut ending) = ending_for(event) {
            if ending.outcome == Outcome::Cancelled {
                ending.reason = attached::INTERRUPTED.into();
            }
            return self.end(run, ending);
        }
        let evaluation = match (event, &mut self.evaluation) {
            (Event::Started(_), _) => return EventOutcome::Noted,
            (Event::ToolFinished { call, .. }, None) => return self.watch(run, call),
            // This also replaces a review whose process was killed.
            (Event::TurnEnded { turn, reply, work }, evaluation) => {
                run.turn = *turn;
                evaluation.insert(Evaluation::new(reply, work.clone()))
            }
            (_, Some(evaluation)) => {
                if !evaluation.take(run, event) {
                    return EventOutcome::Ignored;
                }
                evaluation
            }
            (_, None) => return EventOutcome::Ignored,
        };
        match next_step(run, evaluation, self.rejected_tree.as_ref()) {
            NextStep::Ask(check) => evaluation.ask(run, check),
            NextStep::SendBack(feedback) => match evaluation.send_back(run, &feedback) {
                Ok(decision) => {
                    run.record(decision);
                    self.begin_next_turn();
                }
                // There is nobody to escalate to: the person is with the agent already.
                Err(ending) => {
                    let outcome = Outcome::Ended;
                    return self.end(run, Ending { outcome, ..ending });
                }
            },
            NextStep::End(ending) => return self.end(run, ending),
        }
        EventOutcome::Noted
    }

    /// Whether the next tool call would be judged as if it were the run's first event.
    pub fn has_forgotten_the_past(&self) -> bool {
        self.evaluation.is_none() && self.tools.calls == 0
    }

    /// Advises the agent if `call` shows that it is in a loop.
    fn watch(&mut self, run: &mut RunState, call: &ToolCall) -> EventOutcome {
        if let Some(trouble) = self.tools.observe(call) {
            let reason = trouble.describe(Role::Worker);
            let decision = run.decision(Action::SteerWorker, Rule::Loop, reason);
            // `RunState::record` would add how often the agent was sent back, which the hook for a
            // tool call has not read. A replay of the whole timeline would then give another
            // decision.
            run.emit(Effect::Record(
                decision.with_message(&trouble.advice(Role::Worker, &run.start)),
            ));
        }
        EventOutcome::Noted
    }

    fn begin_next_turn(&mut self) {
        self.tools = ToolWatch::default();
        if let Some(inspection) = self.evaluation.take().and_then(|it| it.inspection) {
            self.rejected_tree = Some(inspection.tree);
        }
    }

    /// Ends the run at once. Unlike a run whose agent Foreman started, it has no work to save
    /// first.
    fn end(&self, run: &mut RunState, ending: Ending) -> EventOutcome {
        let mut summary = RunSummary {
            quotes: ending.quotes,
            ..RunSummary::new(ending.outcome, ending.rule, ending.reason)
        };
        if let Some(evaluation) = &self.evaluation {
            if !evaluation.reply.is_empty() {
                let reply = Quote::new(labels::LAST_MESSAGE, &evaluation.reply);
                summary.quotes.push(reply);
            }
            if evaluation.inspection.is_some() {
                add_gates(&mut summary, run, evaluation);
                summary.gates.retain(|report| GATES.contains(&report.gate));
            }
        }
        run.emit(Effect::End(Box::new(summary)));
        EventOutcome::Leave(Transition::End)
    }
}

/// Looks for a loop in the tool calls since the turn began, or since they were last forgotten.
#[derive(Debug, Default)]
struct ToolWatch {
    calls: usize,
    loops: LoopDetector,
    /// Whether the agent has been told of a loop, and has made no progress since.
    has_steered: bool,
}

impl ToolWatch {
    /// Returns what to steer the agent about, once for each loop.
    fn observe(&mut self, call: &ToolCall) -> Option<Trouble> {
        let trouble = match self.loops.observe(call) {
            LoopSignal::Loop(found) if !self.has_steered => {
                self.has_steered = true;
                let input = call.input.clone();
                Some(Trouble::Loop { found, input })
            }
            LoopSignal::Progress => {
                self.has_steered = false;
                None
            }
            LoopSignal::Loop(_) | LoopSignal::Nothing => None,
        };
        self.calls += 1;
        if self.calls == REMEMBERED_CALLS {
            *self = Self::default();
        }
        trouble
    }
}

/// Chooses what follows from the results so far, in the order that this file's header gives.
fn next_step(run: &RunState, evaluation: &Evaluation, rejected_tree: Option<&TreeId>) -> NextStep {
    if evaluation.reply.is_empty() {
        return NextStep::SendBack(Feedback::after_empty_reply());
    }
    match run.work_requested {
        // The judge was asked whether the request is a command, and did not say.
        None if evaluation.has_checked_the_job => return end_without_an_answer(evaluation),
        None => return NextStep::Ask(TurnCheck::Job),
        Some(false) => return end(Rule::ReplyChecked, attached::NOT_A_COMMAND),
        Some(true) => {}
    }

    let Some(class) = evaluation.reply_class else {
        return NextStep::Ask(TurnCheck::Reply);
    };
    if class.is_uncertain {
        return end_without_an_answer(evaluation);
    }
    // The instruction is the message that sends the agent back. A model or a template words it, and
    // declines if it finds nothing in the request left to order.
    match (&evaluation.instruction, class.sends_back_for()) {
        (Instruction::NotAskedFor, Some(work_left)) => {
            return NextStep::Ask(TurnCheck::Instruction(work_left));
        }
        (Instruction::Written(instruction), _) => {
            return NextStep::SendBack(Feedback::back_to_work(class, instruction));
        }
        (Instruction::NotAskedFor | Instruction::Declined, _) => {}
    }

    // An agent that has refused, or has asked the person something, is left alone: that is a veto.
    // `has_checks` is set only in a repository that the person has trusted.
    let has_checks = run.start.mode == Mode::Attached { has_checks: true };
    if class.veto.is_some() || !has_checks || evaluation.work.files == 0 {
        return end(Rule::ReplyChecked, reasons::describe_reply(class));
    }
    if rejected_tree == Some(&evaluation.work.tree) {
        return end(Rule::NoProgress, attached::NOTHING_CHANGED);
    }
    step_for_work(run, evaluation)
}

/// The next step for an agent that has changed files and says that it is done.
fn step_for_work(run: &RunState, evaluation: &Evaluation) -> NextStep {
    // Each review is a new process with a new copy of the project, so each needs its own baseline:
    // a run of `verify` on the old code.
    if !evaluation.has_run_the_baseline {
        return NextStep::Ask(TurnCheck::Baseline);
    }
    if evaluation.inspection.is_none() {
        return NextStep::Ask(TurnCheck::Inspection);
    }
    let facts = evaluation.facts(run);
    let results = gates::evaluate(&run.start, &facts);
    let verify = results.get(Gate::Verify);
    let detail = wording::gates::detail(&run.start, &facts, verify);
    // `verify` could not start on the old code either, so the agent is not to blame.
    if evaluation.was_verify_always_missing(run) {
        return end(Rule::VerifyMissing, &detail);
    }
    if let Some(feedback) = feedback_on(|gate| GATES.contains(&gate), run, &facts, &results) {
        return NextStep::SendBack(feedback);
    }
    if results.has_failed(Gate::Tests) {
        // These findings are not for the agent, or it has heard of them. The person decides.
        let findings = wording::gates::detail(&run.start, &facts, results.get(Gate::Tests));
        end(Rule::GateFailed, &format!("{detail} {findings}"))
    } else if verify.state == GateState::NotChecked {
        end(Rule::VerifyNotRun, &detail)
    } else {
        let command = run.config().verify.as_deref();
        end(Rule::GatesPassed, &attached::checked(command, &facts))
    }
}

fn end_without_an_answer(evaluation: &Evaluation) -> NextStep {
    let ending = Ending::new(Outcome::Ended, Rule::JudgeUnavailable, attached::NO_ANSWER);
    NextStep::End(ending.quoting(labels::JUDGE_ERROR, evaluation.judge_error.as_ref()))
}

fn end(rule: Rule, reason: &str) -> NextStep {
    NextStep::End(Ending::new(Outcome::Ended, rule, reason))
}
