//! Takes in the events of an attached run.

use super::{
    review::{GATES, Review, Step},
    tool_watch::ToolWatch,
};
use crate::{
    model::{
        Action, Decision, Event, Finding, Inspection, Outcome, Quote, Rule, RunSummary, ToolCall,
        TreeId, VerifyResult,
    },
    policy::{
        effect::Effect,
        evaluation::{Evaluation, Instruction},
        phases::{add_gates, ending_for},
        reply_class::{ReplyClass, is_work_requested},
        run_state::RunState,
        transition::{Ending, Handled, Transition},
        turn_end::Feedback,
        wording::{self, attached, labels, reasons},
    },
};

/// The agent is at work, or the end of its turn is under review.
#[derive(Debug, Default)]
pub struct Attached {
    tools: ToolWatch,
    review: Option<Review>,
    checked_before: Option<TreeId>,
}

impl Attached {
    pub fn handle(&mut self, run: &mut RunState, event: &Event) -> Handled {
        if let Some(mut ending) = ending_for(event) {
            if ending.outcome == Outcome::Cancelled {
                ending.reason = attached::INTERRUPTED.into();
            }
            return self.end(run, ending);
        }
        match (event, &mut self.review) {
            (Event::Started(_), _) => return Handled::Noted,
            (Event::ToolFinished { call, .. }, None) => return self.watch(run, call),
            // It also replaces a review whose process was killed.
            (Event::TurnEnded { turn, reply, work }, review) => {
                run.turn = *turn;
                *review = Some(Review {
                    evaluation: Evaluation {
                        reply: reply.trimmed(),
                        work: work.clone(),
                        ..Evaluation::default()
                    },
                    checked_before: self.checked_before.clone(),
                    ..Review::default()
                });
            }
            (_, Some(review)) if is_a_result(event) => take_result(review, run, event),
            _ => return Handled::Ignored,
        }
        match self.review.as_ref().map(|review| review.next_step(run)) {
            Some(Step::Start(task)) => run.start_task(task),
            Some(Step::SendBack(feedback)) => return self.send_back(run, feedback),
            Some(Step::End(ending)) => return self.end(run, ending),
            None => {}
        }
        Handled::Noted
    }

    /// Whether the next tool call would be judged as if it were the run's first event.
    pub fn has_forgotten_the_past(&self) -> bool {
        self.review.is_none() && self.tools.is_empty()
    }

    fn watch(&mut self, run: &mut RunState, call: &ToolCall) -> Handled {
        if let Some(trouble) = self.tools.observe(call) {
            let decision = run.decision(Action::SteerWorker, Rule::Loop, trouble.describe());
            // Without the run's counters, which a hook for a tool has not read.
            run.emit(Effect::Record(
                decision.with_message(&trouble.advice(&run.start)),
            ));
        }
        Handled::Noted
    }

    fn send_back(&mut self, run: &mut RunState, feedback: Feedback) -> Handled {
        if let Some(ending) = run.budget.refuse_resume(run.config(), &feedback.reason) {
            let outcome = Outcome::Ended;
            return self.end(run, Ending { outcome, ..ending });
        }
        run.budget.count_resume();
        self.tools = ToolWatch::default();
        let evaluation = self.review.take().unwrap_or_default().evaluation;
        if let Some(inspection) = &evaluation.inspection {
            self.checked_before = Some(inspection.tree.clone());
            let findings = inspection.findings.iter();
            run.reported_findings.extend(findings.map(Finding::key));
        }
        run.record(Decision {
            figures: evaluation.figures(),
            message: Some(feedback.message),
            ..run.decision(Action::ResumeWorker, feedback.rule, feedback.reason)
        });
        Handled::Noted
    }

    fn end(&self, run: &mut RunState, ending: Ending) -> Handled {
        let mut summary = RunSummary {
            quotes: ending.quotes,
            ..RunSummary::new(ending.outcome, ending.rule, ending.reason)
        };
        if let Some(Review { evaluation, .. }) = &self.review {
            let reply = Quote::new(labels::LAST_MESSAGE, &evaluation.reply);
            summary
                .quotes
                .extend(Some(reply).filter(|it| !it.text.is_empty()));
            if evaluation.inspection.is_some() {
                add_gates(&mut summary, run, evaluation);
                summary.gates.retain(|report| GATES.contains(&report.gate));
            }
        }
        run.emit(Effect::End(Box::new(summary)));
        Handled::Leave(Transition::End)
    }
}

fn is_a_result(event: &Event) -> bool {
    matches!(
        event,
        Event::JobChecked(_)
            | Event::ReplyChecked(_)
            | Event::InstructionWritten { .. }
            | Event::BaselineEnded(_)
            | Event::Inspected(_)
    )
}

fn take_result(review: &mut Review, run: &mut RunState, event: &Event) {
    let evaluation = &mut review.evaluation;
    match event {
        Event::JobChecked(judgement) => {
            review.has_asked_about_the_request = true;
            run.work_requested = is_work_requested(&judgement.answers);
            evaluation.judge_error.clone_from(&judgement.error);
        }
        Event::ReplyChecked(check) => {
            let answers = &check.judgement.answers;
            let class = ReplyClass::of(answers, run.config().back_to_work_threshold);
            evaluation.reply_class = Some(class);
            evaluation.reply_answers = answers.clone();
            evaluation.judge_error.clone_from(&check.judgement.error);
            let reason = if class.is_uncertain {
                attached::NO_ANSWER
            } else {
                wording::reply::describe(class)
            };
            run.decide(Action::Continue, Rule::ReplyChecked, reason);
        }
        Event::InstructionWritten { instruction, .. } => {
            evaluation.instruction = instruction
                .clone()
                .map_or(Instruction::Declined, Instruction::Written);
            if instruction.is_none() {
                run.decide(
                    Action::Continue,
                    Rule::ReplyChecked,
                    reasons::WRITER_DECLINED,
                );
            }
        }
        Event::BaselineEnded(baseline) => {
            review.has_run_the_baseline = true;
            run.baseline = baseline.verify.as_ref().map(VerifyResult::from);
        }
        Event::Inspected(found) => evaluation.inspection = Some(Inspection::clone(found)),
        _ => {}
    }
}
