//! The calls behind Back to Work: the questions about a job, and those about a final reply.

use super::{Answered, Facts, Judge, QuestionPrompt};
use crate::{
    model::{
        REPLY_QUESTIONS, ReplyCheck, ReplyClass,
        question::{JOB_CONFLICTS_WITH_RULES, WORK_REQUESTED},
    },
    observe::section,
    text,
};

pub struct FinalReply<'a> {
    pub turn: u64,
    pub job: &'a str,
    pub reply: &'a str,
    /// For the writer alone.
    pub activity: &'a str,
}

impl Judge {
    /// Asks whether the job is a command, and whether the rules forbid it.
    pub async fn screen(&self, job: &str, rules: &str) -> Answered {
        let ids: &[&str] = if rules.is_empty() {
            &[WORK_REQUESTED]
        } else {
            &[WORK_REQUESTED, JOB_CONFLICTS_WITH_RULES]
        };
        let state = |budget| self.state(&[("job", job), ("repository_rules", rules)], budget);
        self.ask(&state, &QuestionPrompt::built_in(ids), Facts::default())
            .await
    }

    /// `screen` adds the question whether the job is a command.
    pub async fn review(&self, ended: &FinalReply<'_>, threshold: f64, screen: bool) -> ReplyCheck {
        let ids: Vec<_> = REPLY_QUESTIONS
            .into_iter()
            .chain(screen.then_some(WORK_REQUESTED))
            .collect();
        let state = |budget| {
            self.state(
                &[("job", ended.job), ("worker_final_reply", ended.reply)],
                budget,
            )
        };
        let judgement = self
            .ask(&state, &QuestionPrompt::built_in(&ids), Facts::default())
            .await
            .judgement;
        let reading = ReplyClass::of(&judgement.answers, threshold);
        let mut review = ReplyCheck {
            turn: ended.turn,
            judgement,
            reason: reading.to_string(),
            instruction: None,
        };
        if reading.sends_back() {
            review.instruction = self.write_instruction(ended, reading).await;
            if review.instruction.is_none() {
                review.reason +=
                    " The writer found nothing inside the job to order, so the gates decide.";
            }
        }
        review
    }

    /// The parts, each with an equal share of `budget`.
    pub(super) fn state(&self, parts: &[(&str, &str)], budget: usize) -> String {
        let share = (budget / parts.len()).saturating_sub(100);
        parts
            .iter()
            .map(|(name, content)| {
                section(
                    name,
                    &text::truncate_middle(&self.redactor.clean(content), share),
                )
            })
            .collect()
    }
}
