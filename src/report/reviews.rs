//! The reviews of an attached run: for each reply, the judge's answers and what came of them.

use crate::{
    model::{Action, Event},
    text::{
        self,
        escape::{block, markdown_inline},
    },
    timeline::Timeline,
};

/// One reply that the judge was asked about.
pub(super) struct Review<'a> {
    pub time: String,
    /// Each question, with its probability or `?`.
    pub answers: Vec<(&'a str, String)>,
    pub reason: &'a str,
    pub instruction: Option<&'a str>,
}

/// Empty for a supervised run, whose report has more important things to show.
pub(super) fn reviews(timeline: &Timeline) -> Vec<Review<'_>> {
    let mut reviews: Vec<Review> = Vec::new();
    let mut is_open = false;
    for record in timeline
        .records
        .iter()
        .filter(|_| timeline.start.mode.is_attached())
    {
        match (&record.event, reviews.last_mut().filter(|_| is_open)) {
            (Event::TurnEnded { .. }, _) => is_open = false,
            (Event::ReplyChecked(check), _) => {
                let answers = check.judgement.answers.all();
                let shown =
                    |answer: Option<f64>| answer.map_or("?".into(), |it| format!("{it:.2}"));
                is_open = true;
                reviews.push(Review {
                    time: text::clock(record.at_ms),
                    answers: answers
                        .map(|(id, answer)| (id.as_str(), shown(answer)))
                        .collect(),
                    reason: "",
                    instruction: None,
                });
            }
            (Event::Decided(decision), Some(review)) if decision.action != Action::SteerWorker => {
                review.reason = &decision.reason;
                review.instruction = decision.message.as_deref();
            }
            _ => {}
        }
    }
    reviews
}

pub(super) fn markdown(timeline: &Timeline) -> String {
    let mut page = String::new();
    for review in reviews(timeline) {
        page += &format!(
            "### Review at {}\n\n{}\n\n",
            review.time,
            markdown_inline(review.reason)
        );
        page += "| Question | Probability |\n| --- | --- |\n";
        for (id, answer) in &review.answers {
            page += &format!("| {} | {answer} |\n", markdown_inline(id));
        }
        page += "\n";
        page.extend(
            review
                .instruction
                .map(|it| format!("The agent was told:\n\n{}\n", block(it))),
        );
    }
    page
}
