//! The order of the checks after an attached agent's turn. Nothing here changes state.
//!
//! 1. An empty reply goes back at once.
//! 2. Is the request a command? If not, that is all.
//! 3. The reply: a promise, or an admission that work is left?
//! 4. If it claims to be done and files have changed: `verify` and the findings.

use crate::{
    model::{Gate, GateState, Mode, Outcome, Rule, TreeId},
    policy::{
        effect::{InstructionOrder, Task},
        evaluation::{Evaluation, Instruction},
        gates,
        run_state::RunState,
        transition::Ending,
        turn_end::{Feedback, feedback_on},
        wording::{self, attached, labels, messages, reasons},
    },
};

/// The others are about delivery, or need a verifier.
pub(super) const GATES: [Gate; 3] = [Gate::Verify, Gate::Secrets, Gate::Tests];

/// One review: what is known of the turn, and of the request.
#[derive(Debug, Default)]
pub(super) struct Review {
    pub evaluation: Evaluation,
    pub has_asked_about_the_request: bool,
    pub has_run_the_baseline: bool,
    /// The work that an earlier review checked, and sent back.
    pub checked_before: Option<TreeId>,
}

/// What to do next about the turn.
pub(super) enum Step {
    Start(Task),
    SendBack(Feedback),
    End(Ending),
}

impl Review {
    pub fn next_step(&self, run: &RunState) -> Step {
        if self.evaluation.reply.is_empty() {
            return Step::SendBack(Feedback {
                rule: Rule::EmptyReply,
                reason: reasons::EMPTY_REPLY.into(),
                message: messages::AFTER_EMPTY_REPLY.into(),
            });
        }
        match run.work_requested {
            None if self.has_asked_about_the_request => self.without_an_answer(),
            None => Step::Start(Task::CheckJob),
            Some(false) => end(Rule::ReplyChecked, attached::NOT_A_COMMAND),
            Some(true) => self.step_for_reply(run),
        }
    }

    fn step_for_reply(&self, run: &RunState) -> Step {
        let evaluation = &self.evaluation;
        let (turn, reply) = (run.turn, evaluation.reply.clone());
        let Some(class) = evaluation.reply_class else {
            return Step::Start(Task::CheckReply {
                turn,
                reply,
                also_ask: None,
            });
        };
        let reason = wording::reply::describe(class);
        match (&evaluation.instruction, class.sends_back_for()) {
            _ if class.is_uncertain => self.without_an_answer(),
            (Instruction::NotAskedFor, Some(work_left)) => {
                Step::Start(Task::WriteInstruction(InstructionOrder {
                    turn,
                    reply,
                    work_left,
                    activity: run.recent.activity(),
                }))
            }
            (Instruction::Written(instruction), _) => Step::SendBack(Feedback {
                rule: Rule::BackToWork,
                reason: reason.into(),
                message: instruction.to_string(),
            }),
            _ if class.veto.is_none() && self.has_work_to_check(run) => self.step_for_work(run),
            _ => end(Rule::ReplyChecked, reason),
        }
    }

    fn has_work_to_check(&self, run: &RunState) -> bool {
        run.start.mode == (Mode::Attached { has_checks: true }) && self.evaluation.work.files > 0
    }

    fn step_for_work(&self, run: &RunState) -> Step {
        let work = &self.evaluation.work;
        let within_ms = run.config().deadline_ms();
        if self.checked_before.as_ref() == Some(&work.tree) {
            return end(Rule::NoProgress, attached::NOTHING_CHANGED);
        }
        if !self.has_run_the_baseline {
            return Step::Start(Task::RunBaseline { within_ms });
        }
        if self.evaluation.inspection.is_none() {
            return Step::Start(Task::Inspect {
                turn: run.turn,
                work: work.clone(),
                within_ms,
            });
        }
        let facts = self.evaluation.facts(run);
        let results = gates::evaluate(&run.start, &facts);
        let verify = results.get(Gate::Verify);
        let detail = wording::gates::detail(&run.start, &facts, verify);
        let cannot_start = facts
            .verify_run()
            .is_some_and(|it| it.exit.is_missing_command() && it.at_base == Some(it.exit));
        if cannot_start {
            return end(Rule::VerifyMissing, &detail);
        }
        if let Some(feedback) = feedback_on(|gate| GATES.contains(&gate), run, &facts, &results) {
            return Step::SendBack(feedback);
        }
        match verify.state {
            _ if results.has_failed(Gate::Tests) => {
                let findings = wording::gates::detail(&run.start, &facts, results.get(Gate::Tests));
                end(Rule::GateFailed, &format!("{detail} {findings}"))
            }
            GateState::NotChecked => end(Rule::VerifyNotRun, &detail),
            _ => {
                let command = run.config().verify.as_deref();
                end(Rule::GatesPassed, &attached::checked(command, &facts))
            }
        }
    }

    fn without_an_answer(&self) -> Step {
        let ending = Ending::new(Outcome::Ended, Rule::JudgeUnavailable, attached::NO_ANSWER);
        Step::End(ending.quoting(labels::JUDGE_ERROR, self.evaluation.judge_error.as_ref()))
    }
}

fn end(rule: Rule, reason: &str) -> Step {
    Step::End(Ending::new(Outcome::Ended, rule, reason))
}
