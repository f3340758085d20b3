//! The reviews of an attached run: for each reply, the judge's answers and what came of them.
//!
//! An attached run is Foreman as a plugin in a person's own agent. Its main job is to have the
//! judge read each reply for work left undone, so its reports show every such review in full. The
//! judge is usually a small model, which answers yes/no questions about a run with probabilities.

use crate::{
    model::{Action, Answers, Event},
    text::{
        self,
        escape::{block, markdown_inline},
    },
    timeline::Timeline,
};

/// One reply that the judge was asked about.
pub(super) struct ReviewedReply<'a> {
    pub time: String,
    pub answers: Vec<ShownAnswer<'a>>,
    /// The reason for the last decision that followed from the answers.
    pub reason: &'a str,
    /// What the agent was told, if it was sent back.
    pub instruction: Option<&'a str>,
}

/// The judge's answer to one question about a reply.
pub(super) struct ShownAnswer<'a> {
    pub question: &'a str,
    /// The probability of a yes, or `?` if it is unknown.
    pub probability: String,
}

/// The reviews in `timeline`, the run's record of events, in order.
///
/// There are none for a run that is not attached, whose report has more important things to show.
pub(super) fn reviews(timeline: &Timeline) -> Vec<ReviewedReply<'_>> {
    let mut reviews = Vec::new();
    if !timeline.start.mode.is_attached() {
        return reviews;
    }
    // A decision belongs to the latest review until the agent's next turn ends.
    let mut is_open = false;
    for record in &timeline.records {
        match &record.event {
            Event::TurnEnded { .. } => is_open = false,
            Event::ReplyChecked(check) => {
                is_open = true;
                reviews.push(ReviewedReply {
                    time: text::clock(record.at_ms),
                    answers: shown_answers(&check.judgement.answers),
                    reason: "",
                    instruction: None,
                });
            }
            // Steering, a message to the agent in mid-turn, is about the tool calls of the next
            // turn, and not about the reply.
            Event::Decided(decision) if is_open && decision.action != Action::SteerWorker => {
                if let Some(review) = reviews.last_mut() {
                    review.reason = &decision.reason;
                    review.instruction = decision.message.as_deref();
                }
            }
            _ => {}
        }
    }
    reviews
}

fn shown_answers(answers: &Answers) -> Vec<ShownAnswer<'_>> {
    answers
        .all()
        .map(|(id, answer)| ShownAnswer {
            question: id.as_str(),
            probability: answer.map_or("?".into(), |it| format!("{it:.2}")),
        })
        .collect()
}

/// A Markdown section for each review.
pub(super) fn markdown(timeline: &Timeline) -> String {
    let mut page = String::new();
    for review in reviews(timeline) {
        page += &format!(
            "### Review at {}\n\n{}\n\n",
            review.time,
            markdown_inline(review.reason)
        );
        page += "| Question | Probability |\n| --- | --- |\n";
        for answer in &review.answers {
            let question = markdown_inline(answer.question);
            page += &format!("| {question} | {} |\n", answer.probability);
        }
        page += "\n";
        if let Some(instruction) = review.instruction {
            page += &format!("The agent was told:\n\n{}\n", block(instruction));
        }
    }
    page
}
